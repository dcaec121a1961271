"""Waits from the scheduler's tracepoints, and `blocked` and `queued` on calls."""

import signal
from pathlib import Path

import pytest
from harness import Record, Recording, Workspace, wait_for
from programs import start_server, tell

pytestmark = pytest.mark.bpf

WAITS = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
int there[2], back[2];
double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}
KEEP int nap(int ms) { return usleep(ms * 1000) + 1; }
KEEP int take(void) { return pthread_mutex_lock(&lock) + 1; }
KEEP int request(int id) { return take() + 1; }
KEEP int compute(int ms) {
    for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + ms / 1e3; seconds(CLOCK_THREAD_CPUTIME_ID) < end;);
    return 1;
}
KEEP int nothing(void) { return 1; }
KEEP int exchange(void) { char c = 0; return write(there[1], &c, 1) + read(back[0], &c, 1); }
KEEP int chatter(int rounds) { while (rounds--) exchange(); return 1; }
KEEP int save(void) {
    static char block[1 << 20];
    int fd = open("saved", O_WRONLY | O_CREAT, 0600);
    return write(fd, block, sizeof block) + fsync(fd);
}
volatile int waiter;
int sleeps_on_lock(void) {
    char text[64];
    sprintf(text, "/proc/self/task/%d/syscall", waiter);
    int fd = open(text, O_RDONLY), is = read(fd, text, 4) == 4 && !memcmp(text, "202 ", 4);
    return close(fd), is;
}
void *requester(void *unused) { waiter = gettid(); request(7); return 0; }
void *rival(void *unused) { for (;;); }
void *echo(void *unused) { for (char c; read(there[0], &c, 1) == 1;) write(back[1], &c, 1); return 0; }
ucontext_t outer, fiber;
KEEP int in_fiber(void) { nap(20); swapcontext(&fiber, &outer); return 1; }
int main(int argc, char **argv) {
    pthread_t thread;
    if (!strcmp(argv[1], "lock")) {
        pthread_mutex_lock(&lock);
        pthread_create(&thread, 0, requester, 0);
        while (!sleeps_on_lock()) usleep(1000);
        nap(200);
        pthread_mutex_unlock(&lock);
        pthread_join(thread, 0);
        for (int i = 0; i < 20; i++) nothing();
    } else if (!strcmp(argv[1], "rival")) {
        cpu_set_t one = {0};
        CPU_SET(sched_getcpu(), &one);
        sched_setaffinity(0, sizeof one, &one);
        pthread_create(&thread, 0, rival, 0);
        compute(60);
    } else if (!strcmp(argv[1], "chatter")) {
        pipe(there), pipe(back);
        pthread_create(&thread, 0, echo, 0);
        chatter(5000);
        struct rusage usage;
        getrusage(RUSAGE_THREAD, &usage);
        printf("%ld\n", usage.ru_nvcsw);
    } else if (!strcmp(argv[1], "fiber")) {
        getcontext(&fiber);
        fiber.uc_stack = (stack_t){malloc(1 << 20), 0, 1 << 20};
        fiber.uc_link = &outer;
        makecontext(&fiber, (void (*)(void))in_fiber, 0);
        swapcontext(&outer, &fiber);
        nap(50);
        swapcontext(&outer, &fiber);
    } else {
        save();
    }
}
"""
NANOSECOND = 1e-9


def record(work: Workspace, mode: str, *words: str, disabled: str = "") -> Recording:
    program = work.build(WAITS, "gcc -O2 -g -w -pthread")
    return work.record("--sample", 199, *words, "--", program, mode, env={"TRACER_DISABLE": disabled})


def functions(run: Recording, wait: Record) -> list[str]:
    stacks = {line["id"]: line["frames"] for line in run.lines("frames")}
    return [frame.get("fn") for frame in stacks.get(wait.get("stack"), [])]


def total(waits: list[Record], *states: str) -> float:
    return sum(wait["d"] for wait in waits if wait["state"] in states)


@pytest.mark.parametrize("disabled", ["", "resume_tracepoint"])
def test_wait_has_its_call_tag_stack_and_waker(work: Workspace, disabled: str) -> None:
    run = record(work, "lock", "-f", "request", "-f", "take", "-f", "nap", "--tag", "request:id",
                 disabled=disabled)
    (request,), (take,), (nap,) = (run.calls_of(name) for name in ("request", "take", "nap"))
    (wait,) = [line for line in run.lines("wait")
               if line.get("par") == take["id"] and line.get("syscall") == "futex"]
    assert (wait["state"], wait["waker"], wait["tag"], wait["th"]) == ("sleep", nap["th"], 7, take["th"])
    assert [name for name in functions(run, wait) if name in ("take", "request", "requester")] == [
        "take", "request", "requester"]
    assert 0.1 < wait["d"] <= take["blocked"] <= request["blocked"] < request["d"]

    # A timer ends this one, whichever thread its interrupt finds running.
    (sleep,) = [line for line in run.lines("wait")
                if line.get("par") == nap["id"] and line.get("syscall") == "clock_nanosleep"]
    assert "waker" not in sleep and "nap" in functions(run, sleep)
    assert sleep["d"] == pytest.approx(nap["blocked"], abs=1e-3) and sleep["d"] > 0.1


def test_call_that_never_sleeps_is_not_blocked(work: Workspace) -> None:
    calls = record(work, "lock", "-f", "nothing").calls
    assert len(calls) == 20 and not any("blocked" in call for call in calls[1:])


def test_time_is_split_into_running_and_queued(work: Workspace) -> None:
    run = record(work, "rival", "-f", "compute")
    (call,) = run.calls
    assert call["queued"] > 0.02 and call["d"] - call["queued"] - call.get("blocked", 0) >= 0.055
    waits = [wait for wait in run.lines("wait") if wait.get("par") == call["id"]]
    assert total(waits, "queued") == pytest.approx(call["queued"], abs=0.005)
    assert all("syscall" not in wait for wait in waits if wait["state"] == "queued")


def test_short_waits_are_summed_and_nothing_is_lost(work: Workspace) -> None:
    run = record(work, "chatter", "-f", "chatter")
    (call,) = run.calls
    waits = [wait for wait in run.lines("wait") if wait["th"] == call["th"]]
    assert total(waits, "sleep", "disk") >= call["blocked"] - len(waits) * NANOSECOND
    assert total(waits, "queued") >= call["queued"] - len(waits) * NANOSECOND
    sleeps = sum(wait.get("n", 1) for wait in waits if wait["state"] != "queued")
    assert 0.9 * int(run.stdout) <= sleeps <= int(run.stdout) + 10
    sums = [wait for wait in waits if "n" in wait and wait.get("par") == call["id"]]
    assert sums and all("chatter" in functions(run, wait) for wait in sums)
    assert len(waits) < 600 + 500 * call["d"]


def test_parked_fiber_is_not_charged_with_its_threads_waits(work: Workspace) -> None:
    run = record(work, "fiber", "-f", "in_fiber", "-f", "nap")
    fiber, inner, outer = run.calls
    assert inner["blocked"] <= fiber["blocked"] < inner["blocked"] + outer["blocked"]


def test_wait_for_the_disk(work: Workspace) -> None:
    if work.shell("stat -f -c %T .").strip() in ("tmpfs", "ramfs", "v9fs"):
        pytest.skip("the scratch directory is on no disk")
    run = record(work, "save", "-f", "save")
    assert any(wait["state"] == "disk" and wait.get("syscall") == "fsync" and "save" in functions(run, wait)
               for wait in run.lines("wait"))


def wait_for_read(pid: int) -> None:
    wait_for(lambda: Path(f"/proc/{pid}/syscall").read_text().startswith("0 "), "the read")


def test_waits_in_progress_at_the_attach_and_at_the_end(work: Workspace) -> None:
    server = start_server(work)
    wait_for_read(server.pid)
    live = work.attach(server.pid, "-f", "hold", "--sample", 199)
    tell(server, "h 5")
    wait_for_read(server.pid)
    run = live.finish(signal.SIGINT)
    first, *_, last = [wait for wait in run.lines("wait") if wait.get("syscall") == "read" and "n" not in wait]
    assert "open" not in first and "hold" not in functions(run, first) and first["t"] >= run.records[0]["t"]
    assert last["open"] and last["par"] == run.calls[0]["id"] and "hold" in functions(run, last)


def test_wait_that_spans_parts_is_counted_once(work: Workspace) -> None:
    server = start_server(work)
    live = work.attach(server.pid, "-f", "hold", "--sample", 199, "--hang-after", "1200ms")
    tell(server, "h 5")
    wait_for(lambda: "hang:" in live.log.read_text(), "the call to be old")
    assert work.tracer("ctl", "rotate").returncode == 0
    wait_for(lambda: '"open":true' in (live.directory / "calls.jsonl").read_text(), "the open wait")
    tell(server, "r")
    wait_for_read(server.pid)
    run = live.finish(signal.SIGINT)
    (call,) = run.calls
    waits = [wait for wait in run.lines("wait") if wait.get("par") == call["id"] and wait["state"] == "sleep"]
    assert any(wait.get("open") for wait in waits)
    assert total(waits, "sleep") == pytest.approx(call["blocked"], abs=0.005)


def test_time_at_a_gate_is_shown_as_the_tracers(work: Workspace) -> None:
    work.build(WAITS, "gcc -O2 -g -w -pthread")
    run = work.record("--sample", 199, "-f", "nap", "--", "sh", "-c", "./prog lock; true")
    held = [wait for wait in run.lines("wait") if functions(run, wait)[:1] == ["[tracer]"]]
    assert any(wait["state"] == "sleep" for wait in held) and not any("waker" in wait for wait in held)


def test_no_waits_without_sampling(work: Workspace) -> None:
    run = work.record("-f", "nap", "--", work.build(WAITS, "gcc -O2 -g -w -pthread"), "lock")
    assert not run.lines("wait") and "blocked" not in run.calls[0]


def test_without_the_tracepoints_the_rest_is_recorded_and_that_is_said(work: Workspace) -> None:
    run = record(work, "lock", "-f", "nap", disabled="scheduler")
    assert "waits are not recorded" in run.stderr
    assert not run.lines("wait") and "blocked" not in run.calls[0]
    doctor = work.tracer("doctor", env={"TRACER_DISABLE": "scheduler"}).stdout
    assert "scheduler tracepoints" in doctor and "`blocked`" in doctor
