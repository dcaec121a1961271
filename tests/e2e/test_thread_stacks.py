"""Where threads are at attach and at --hang-after: running ones, mutex holders and deadlocks."""

import signal
import subprocess
from pathlib import Path

import pytest
from harness import Record, Recording, Workspace, wait_for

pytestmark = pytest.mark.bpf

THREADS = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
pthread_mutex_t locks[3];
pthread_barrier_t all_hold;
int count, timed;
volatile int spins;
KEEP void spin_forever(void) { for (;;) spins++; }
KEEP int transfer(long from, long to) {
    pthread_mutex_lock(&locks[from]);
    pthread_barrier_wait(&all_hold);
    struct timespec later = {time(0) + 1000};
    return (timed ? pthread_mutex_timedlock(&locks[to], &later) : pthread_mutex_lock(&locks[to])) + 1;
}
KEEP int take(pthread_mutex_t *lock) { return pthread_mutex_lock(lock) + 1; }
KEEP int busy(pthread_mutex_t *lock) { take(lock); pthread_barrier_wait(&all_hold); spin_forever(); }
void *in_cycle(void *i) { transfer((long)i, ((long)i + 1) % count); return 0; }
void *taker(void *lock) { take(lock); return 0; }
void *spinner(void *lock) { busy(lock); return 0; }
int main(int argc, char **argv) {
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    if (strstr(argv[1], "robust")) pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    if (strstr(argv[1], "inherit")) pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    if (strstr(argv[1], "recursive")) pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
    timed = !!strstr(argv[1], "timed");
    count = atoi(argv[2]);
    pthread_mutex_t *heap = malloc(sizeof *heap);
    pthread_mutex_init(heap, &kind);
    for (int i = 0; i < 3; i++) pthread_mutex_init(&locks[i], &kind);
    pthread_t thread;
    getchar();
    if (strstr(argv[1], "cycle")) {
        pthread_barrier_init(&all_hold, 0, count);
        for (long i = 0; i < count; i++) pthread_create(&thread, 0, in_cycle, (void *)i);
    } else {
        pthread_barrier_init(&all_hold, 0, 2);
        pthread_create(&thread, 0, strstr(argv[1], "exited") ? taker : spinner, heap);
        strstr(argv[1], "exited") ? pthread_join(thread, 0) : pthread_barrier_wait(&all_hold);
        for (int i = 0; i < count; i++) pthread_create(&thread, 0, taker, heap);
    }
    pause();
}
"""


def start(work: Workspace, mode: str, count: int, *before: str) -> subprocess.Popen[str]:
    program = work.start(*before, work.build(THREADS, "gcc -O2 -g -pthread"), mode, count)
    if not before:
        wait_for(lambda: Path(f"/proc/{program.pid}/syscall").read_text().startswith("0 "), "main")
    return program


def let_go(program: subprocess.Popen[str], pid: int, waiters: int) -> None:
    """Returns once that many threads sleep on a mutex, and not at the barrier."""
    assert program.stdin
    program.stdin.write("\n")
    program.stdin.flush()

    def on_mutex(task: Path) -> bool:
        words = (task / "syscall").read_text().split()
        return words[0] == "202" and (words[2] == "0x86" or int(words[3], 16) & 0x80000002 != 0
                                      and words[2] != "0x109")

    def waiting() -> bool:
        try:
            return sum(map(on_mutex, Path(f"/proc/{pid}/task").iterdir())) == waiters
        except OSError:
            return False

    wait_for(waiting, "the threads to block")


def survey(work: Workspace, mode: str, count: int) -> Recording:
    program = start(work, mode, count)
    let_go(program, program.pid, count)
    return work.attach(program.pid, "-f", "main").finish(signal.SIGINT)


def names(line: Record) -> list[str]:
    return [frame.get("fn") for frame in line["frames"]]


@pytest.mark.parametrize("kind", ["plain", "robust", "inherit", "recursive"])
def test_running_holder_and_its_waiters_at_attach(work: Workspace, kind: str) -> None:
    run = survey(work, kind, 3)
    (holder,) = [line for line in run.lines("stack") if line.get("running")]
    assert names(holder)[:3] == ["spin_forever", "busy", "spinner"] and "syscall" not in holder
    waiters = [line for line in run.lines("stack") if "mutex" in line]
    assert [line["holder"] for line in waiters] == [holder["th"]] * 3
    assert not any("deadlock" in line or "mutex_name" in line for line in waiters)
    assert f"thread {holder['th']} (prog) is running:\n    spin_forever (main.c:" in run.stderr
    assert (f"and 2 more are blocked in futex on mutex {waiters[0]['mutex']}, "
            f"which thread {holder['th']} holds:") in run.stderr
    assert run.stderr.count("taker (main.c:") == 1 and "deadlock" not in run.stderr


def test_running_thread_is_mentioned_where_its_registers_cannot_be_read(work: Workspace) -> None:
    program = start(work, "plain", 1)
    let_go(program, program.pid, 1)
    live = work.attach(program.pid, "-f", "main", env={"TRACER_DISABLE": "thread_reports"})
    (line,) = [line for line in live.finish(signal.SIGINT).lines("stack") if line.get("running")]
    assert line["frames"] == [] and line["cut"]


@pytest.mark.parametrize("kind, count", [("plain", 1), ("plain", 3), ("robust", 2)])
def test_cycle_is_named_a_deadlock(work: Workspace, kind: str, count: int) -> None:
    run = survey(work, f"cycle {kind}", count)
    cycle = {line["th"]: line for line in run.lines("stack") if line.get("deadlock")}
    assert {line["mutex_name"] for line in cycle.values()} == {*["locks", "locks+40", "locks+80"][:count]}
    assert {line["holder"] for line in cycle.values()} == set(cycle)
    assert run.stderr.count("tracer: deadlock: ") == 1
    assert run.stderr.count(") waits for mutex locks") == count


def test_cycle_that_will_time_out_is_no_deadlock(work: Workspace) -> None:
    run = survey(work, "cycle timed", 2)
    assert sum("holder" in line for line in run.lines("stack")) == 2
    assert "deadlock" not in run.stderr


def test_holder_that_has_exited(work: Workspace) -> None:
    run = survey(work, "exited", 1)
    (waiter,) = [line for line in run.lines("stack") if "mutex" in line]
    assert waiter["holder_exited"] and "held when it exited" in run.stderr


def test_holders_in_another_pid_namespace_get_the_tracers_ids(work: Workspace) -> None:
    program = start(work, "cycle", 2, "unshare", "--pid", "--fork", "--kill-child")
    child = wait_for(lambda: work.run("pgrep", "-P", program.pid).stdout, "the child")
    let_go(program, int(child), 2)
    run = work.attach(int(child), "-f", "main").finish(signal.SIGINT)
    one, other = [line for line in run.lines("stack") if line.get("deadlock")]
    assert (one["holder"], other["holder"]) == (other["th"], one["th"])


def test_hangs_tell_a_deadlock_once(work: Workspace) -> None:
    program = start(work, "cycle", 2)
    live = work.attach(program.pid, "-f", "transfer", "--hang-after", "1s")
    let_go(program, program.pid, 2)
    wait_for(lambda: live.log.read_text().count("hang: transfer(") == 2, "both hangs")
    run = live.finish(signal.SIGINT)
    one, other = run.lines("hang")
    assert (one["holder"], other["holder"]) == (other["th"], one["th"]) and other["deadlock"]
    assert run.stderr.count("deadlock: 2 threads wait for each other") == 1


def test_hang_gives_the_holder_of_the_mutex_and_a_shared_stack_once(work: Workspace) -> None:
    program = start(work, "plain", 3)
    live = work.attach(program.pid, "-f", "taker", "--hang-after", "1s")
    let_go(program, program.pid, 3)
    wait_for(lambda: live.log.read_text().count("hang: taker(") == 3, "the hangs")
    run = live.finish(signal.SIGINT)
    holders = {line["th"] for line in run.lines("stack") if "spin_forever" in names(line)}
    assert {line["holder"] for line in run.lines("hang")} == holders and len(holders) == 1
    assert "holds the mutex, and is running:\n    spin_forever" in run.stderr
    assert run.stderr.count("    take (main.c:") == 1 and "as above, 3 times now" in run.stderr


def test_hang_of_a_running_call_is_unwound_through_its_uretprobe(work: Workspace) -> None:
    program = start(work, "plain", 0)
    live = work.attach(program.pid, "-f", "busy", "--hang-after", "1s")
    let_go(program, program.pid, 0)
    wait_for(lambda: "hang: busy(" in live.log.read_text(), "the hang")
    (hang,) = live.finish(signal.SIGINT).lines("hang")
    assert hang["running"] and names(hang)[:3] == ["spin_forever", "busy", "spinner"]
