"""A signal sent to `tracer run` reaches the program once, however it was sent."""

import ctypes
import os
import pty
import signal
import termios
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest
from harness import PATIENCE, TRACER, Word, Workspace, wait_for

pytestmark = pytest.mark.bpf

# Prints its pid and its parent's, then each signal that it gets. Those named by its arguments keep
# their default action.
LISTENER = r"""
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    __attribute__((noipa)) void got(int number, int value) { dprintf(1, "%d %d\n", number, value); }
    int main(int argc, char **argv) {
        sigset_t set;
        sigfillset(&set);
        while (*++argv)
            sigdelset(&set, atoi(*argv));
        sigprocmask(SIG_SETMASK, &set, NULL);
        if (getenv("OWN_GROUP"))
            setpgid(0, 0);
        dprintf(1, "%d %d\n", getpid(), getppid());
        if (getenv("TELL_PARENT"))
            kill(getppid(), SIGUSR1);
        for (siginfo_t info;;)
            if (sigwaitinfo(&set, &info) > 0)
                got(info.si_signo, info.si_code == SI_QUEUE ? info.si_value.sival_int : 0);
    }
    """
# It is queued, and delivered after all others, so it marks the end of those sent before it.
LAST = signal.SIGRTMAX
CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, LAST})


def blocks(pid: int, number: int) -> bool:
    mask = Path(f"/proc/{pid}/status").read_text().partition("SigBlk:")[2].split()[0]
    return bool(int(mask, 16) >> (number - 1) & 1)


def state(pid: int) -> str:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


class Job:
    """The listener under `tracer run`, in a process group of its own as a shell would start it."""

    def __init__(self, work: Workspace) -> None:
        self.work = work
        self.program = 0

    def start(self, *defaults: int, prefix: tuple[Word, ...] = (), **options: Any) -> None:
        self.process = self.work.start(
            *prefix, TRACER, "run", "-q", "-f", "got", "--", self.work.build(LISTENER),
            *map(int, defaults), **(options or {"process_group": 0}))
        self.program, self.tracer = self.read()

    def read(self) -> tuple[int, int]:
        assert self.process.stdout
        first, second = self.process.stdout.readline().split()
        return int(first), int(second)

    def received(self) -> list[tuple[int, int]]:
        os.kill(self.tracer, LAST)
        return list(iter(self.read, (LAST, 0)))

    def stop_signal(self) -> int:
        """The signal that a shell would report as having stopped the job."""
        flags = os.WSTOPPED | os.WNOHANG
        return int(wait_for(lambda: os.waitid(os.P_PID, self.tracer, flags), "a stop").si_status)


@pytest.fixture
def job(work: Workspace) -> Iterator[Job]:
    made = Job(work)
    yield made
    if made.program:
        with suppress(ProcessLookupError):
            os.kill(made.program, signal.SIGKILL)


@pytest.mark.parametrize("env", [{}, {"OWN_GROUP": "1"}], ids=["same group", "own group"])
def test_every_signal_arrives_once(job: Job, env: dict[str, str]) -> None:
    job.start(env=env, process_group=0)
    for number in CATCHABLE:
        for send in (os.kill, os.killpg, os.kill):
            send(job.tracer, number)
            assert (job.read(), job.received()) == ((number, 0), []), send
    os.kill(job.program, signal.SIGKILL)
    assert job.process.wait(PATIENCE) == 128 + signal.SIGKILL


def test_real_time_signals_keep_their_count_order_and_values(job: Job) -> None:
    job.start()
    number = signal.SIGRTMIN + 3
    for value in range(1, 301):
        assert ctypes.CDLL(None).sigqueue(job.tracer, number, ctypes.c_void_p(value)) == 0
        (os.kill if value % 3 else os.killpg)(job.tracer, number)
    values = [value for _, value in job.received()]
    assert [value for value in values if value] == list(range(1, 301))
    assert values.count(0) == 300


def test_signal_to_the_tracer_and_then_its_group_arrives_once(job: Job) -> None:
    """As `timeout` sends it. The tracer is stopped so that no delay of ours separates the two."""
    job.start()
    os.kill(job.tracer, signal.SIGSTOP)
    job.stop_signal()
    os.kill(job.tracer, signal.SIGTERM)
    os.killpg(job.tracer, signal.SIGTERM)
    assert job.read() == (signal.SIGTERM, 0)
    os.kill(job.tracer, signal.SIGCONT)
    assert job.received() == [(signal.SIGCONT, 0)]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_signal_from_timeout_arrives_once(job: Job, number: int) -> None:
    job.start(prefix=("timeout", "-s", int(number), "1000"))
    job.process.send_signal(signal.SIGALRM)  # its time is up
    got = [job.read(), *job.received()]
    assert got.count((number, 0)) == 1


def test_searching_by_name_finds_only_the_tracer(job: Job) -> None:
    job.start()
    children = Path(f"/proc/{job.tracer}/task/{job.tracer}/children").read_text().split()
    witness, = (Path("/proc", pid) for pid in children if int(pid) != job.program)
    wait_for(lambda: not (witness / "exe").exists(), "the witness to hide its executable")
    assert "tracer" not in (witness / "cmdline").read_text() + (witness / "comm").read_text()


def test_terminal_signals_arrive_once(job: Job) -> None:
    ours, theirs = pty.openpty()
    with open(ours, "wb", buffering=0) as keyboard, open(theirs) as terminal:
        job.start(prefix=("setsid", "-c"), stdin=terminal)
        for key, number in ((b"\x03", signal.SIGINT), (b"\x1c", signal.SIGQUIT),
                            (b"\x1a", signal.SIGTSTP)):
            keyboard.write(key)
            assert job.read() == (number, 0)
            assert job.received() == []
        termios.tcsetwinsize(keyboard, (30, 90))
        assert job.received() == [(signal.SIGWINCH, 0)]
    # Only the session's leader, here the tracer, is told of a hang-up.
    assert {job.read(), job.read()} == {(signal.SIGHUP, 0), (signal.SIGCONT, 0)}
    assert job.received() == []


def test_signal_to_the_parent_does_not_come_back(job: Job) -> None:
    job.start(env={"TELL_PARENT": "1"}, process_group=0)
    wait_for(lambda: state(job.program) == "S", "the program to listen")
    assert job.received() == []


def test_hang_up_is_passed_on_under_nohup(job: Job) -> None:
    job.start(prefix=("nohup",))
    os.kill(job.tracer, signal.SIGHUP)
    assert job.received() == [(signal.SIGHUP, 0)]


def test_job_stops_and_continues_as_one(job: Job) -> None:
    job.start(signal.SIGTSTP, signal.SIGTTIN)
    targets = (job.tracer, -job.tracer, job.program)
    for stopped, number in zip(targets, (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTSTP)):
        for continued in targets:
            os.kill(stopped, number)
            assert job.stop_signal() == number
            assert state(job.program) == "T"
            os.kill(continued, signal.SIGCONT)
            assert job.received() == [(signal.SIGCONT, 0)]
            wait_for(lambda: blocks(job.tracer, number), "the tracer to run again")
    os.killpg(job.tracer, signal.SIGTSTP)
    job.stop_signal()
    os.kill(job.program, signal.SIGKILL)
    assert job.process.wait(PATIENCE) == 128 + signal.SIGKILL


def test_group_that_was_stopped_is_continued_through_the_tracer(job: Job) -> None:
    job.start()
    os.killpg(job.tracer, signal.SIGSTOP)
    job.stop_signal()
    os.kill(job.tracer, signal.SIGCONT)
    assert job.received() == [(signal.SIGCONT, 0)]


def test_recording_goes_on_while_the_program_alone_is_stopped(job: Job) -> None:
    job.start()
    os.kill(job.program, signal.SIGSTOP)
    wait_for(lambda: state(job.program) == "T", "the program to stop")
    assert "recording" in job.work.tracer("ctl", "status").stdout


def test_attach_ends_in_good_order_and_passes_nothing_on(work: Workspace) -> None:
    sleeper = work.start("sleep", "1000")
    live = work.attach(sleeper.pid, "-f", "libc:getpid")
    for number in (signal.SIGWINCH, signal.SIGUSR1, signal.SIGPIPE):
        live.process.send_signal(number)
    assert "recording" in work.tracer("ctl", "status").stdout
    run = live.finish(signal.SIGALRM)
    assert run.status == 0 and run.lines("end")
    assert sleeper.poll() is None
