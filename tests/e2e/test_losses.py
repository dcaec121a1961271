"""A full ring: each lost event is counted and placed, and nothing false is left behind."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

import pytest
from harness import Live, Recording, Workspace, wait_for
from programs import start_server, tell

pytestmark = pytest.mark.bpf


@contextmanager
def stalled(live: Live) -> Iterator[None]:
    os.kill(live.process.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, live.process.pid, os.WSTOPPED)
    yield
    os.kill(live.process.pid, signal.SIGCONT)


def lost(run: Recording) -> int:
    total = sum(line["n"] for line in run.lines("lost"))
    assert total == run.summary["lost"] == run.records[-1]["lost"]
    return total


def attach_small(work: Workspace) -> tuple[subprocess.Popen[str], Live]:
    server = start_server(work)
    return server, work.attach(server.pid, "-f", "work", "-f", "hold", "--ring-size", "4k")


def test_every_event_is_recorded_or_counted(work: Workspace) -> None:
    server, live = attach_small(work)
    tell(server, "h 1")
    wait_for(lambda: any(line["p"] == "in" for line in live.records()), "the entry")
    with stalled(live):
        tell(server, "w 1000")
    wait_for(lambda: any(line["p"] == "lost" for line in live.records()), "the loss")
    tell(server, "r")
    run = live.finish(signal.SIGINT)
    assert lost(run) + len(run.calls) + sum("r" in call for call in run.calls) == 2002
    assert {line["th"] for line in run.lines("lost")} == {f"{server.pid}.{server.pid}"}
    assert run.calls[0]["r"] == 1, "a call above all that was lost keeps its own exit"


def test_lost_exit_of_a_thread_that_then_idles_is_no_hang(work: Workspace) -> None:
    server, live = attach_small(work)
    with stalled(live):
        tell(server, "h 1")
        tell(server, "w 1000")
        tell(server, "r")
    wait_for(lambda: any(line.get("why") == "lost" and line["fn"] == "hold"
                         for line in live.records()), "the call's end")
    assert live.finish(signal.SIGINT).summary["in_flight"] == 0


def test_no_exit_is_paired_with_another_entry(work: Workspace) -> None:
    program = work.build("""
        #include <pthread.h>
        #include <string.h>
        static char text[3000];
        __attribute__((noipa)) long inner(long n, const char *text) { return -n; }
        __attribute__((noipa)) long outer(long n) { return inner(n, n % 16 ? "" : text) - n; }
        static void *spin(void *first) {
            for (long n = (long)first; n < (long)first + 30000; n++) outer(n);
            return 0;
        }
        int main(void) {
            pthread_t other;
            memset(text, 'x', sizeof text - 1);
            pthread_create(&other, 0, spin, (void *)1000000);
            spin(0);
            pthread_join(other, 0);
        }""", "gcc -O2 -g -pthread")
    run = work.record("-f", "inner", "-f", "outer", "--ring-size", "4k", "--no-chrome", "--", program)
    assert lost(run) > 0 and run.summary["in_flight"] == 0
    by_id = {call["id"]: call for call in run.calls}
    for call in run.calls:
        n = call["k"]["n"]
        assert call.get("why") == "lost" or call["r"] == (-n if call["fn"] == "inner" else -2 * n)
        assert "par" not in call or by_id[call["par"]]["k"]["n"] == n
        assert call["fn"] == "outer" or call["k"]["text"] == ("" if n % 16 else "x" * 200 + "…")


# Each line of input makes it lose events: "t" on a thread that then exits, "x" before an exec by a
# thread that is not the main one, and anything else on the main thread.
LOSER = r"""
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
__attribute__((noipa)) int work(int n) { return n + 1; }
static void *flood(void *then_exec) {
    for (int n = 0; n < 1000; n++) work(n);
    if (then_exec) execl("./prog", "prog", NULL);
    return NULL;
}
int main(void) {
    pthread_t other;
    for (char line[8]; puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin);) {
        if (*line != 't' && *line != 'x') flood(NULL);
        else pthread_create(&other, NULL, flood, *line == 'x' ? line : NULL), pthread_join(other, NULL);
    }
}
"""


@pytest.mark.parametrize("steps", ["t", "mmxmm"])
def test_losses_of_threads_that_end_are_counted_once(work: Workspace, steps: str) -> None:
    program = work.start(work.build(LOSER, "gcc -O2 -g -pthread"))
    program.stdout.readline()
    live = work.attach(program.pid, "-f", "work", "--ring-size", "4k")
    for done, step in enumerate(steps, 1):
        with stalled(live):
            program.stdin.write(step + "\n")
            program.stdin.flush()
            program.stdout.readline()
        wait_for(lambda: sum(line["n"] if line["p"] == "lost" else line["p"] == "in" or "r" in line
                             for line in live.records()) >= 2000 * done, "each event's line")
        assert work.tracer("ctl", "status").returncode == 0  # so the exec has been seen to
    run = live.finish(signal.SIGINT)
    assert lost(run) + len(run.calls) + sum("r" in call for call in run.calls) == 2000 * len(steps)
    assert all("th" in line for line in run.lines("lost"))
