"""The recipes for slow and hanging programs: one recording and one report explain each."""

import re
import signal

import pytest
from harness import wait_for

pytestmark = pytest.mark.bpf

BANK = r"""
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#define NAMED __attribute__((noipa))

pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
pthread_barrier_t both;
volatile long sink;

NAMED void checksum(long milliseconds) {
    struct timespec now;
    do {
        for (int i = 0; i < 200000; i++)
            sink += i;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while (now.tv_sec * 1000 + now.tv_nsec / 1000000 < milliseconds);
}

NAMED void *audit(void *then) {
    pthread_setname_np(pthread_self(), "auditor");
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&both);
    checksum(then ? 0 : 300);
    if (then)
        pthread_mutex_lock(then);
    pthread_mutex_unlock(&accounts);
    return NULL;
}

NAMED int transfer(int id) {
    pthread_mutex_lock(&accounts);
    pthread_mutex_unlock(&accounts);
    return id;
}

NAMED void *idle(void *unused) {
    for (;;)
        pause();
}

NAMED void spin(void) {
    while (!sink)
        continue;
}

int main(int argc, char **argv) {
    pthread_t thread;
    int deadlocks = !strcmp(argv[1], "deadlock");
    pthread_barrier_init(&both, NULL, 2);
    pthread_create(&thread, NULL, idle, NULL);
    if (!strcmp(argv[1], "spin"))
        spin();
    for (int id = 0; id < 9; id++)
        transfer(id);
    pthread_mutex_lock(&ledger);
    pthread_create(&thread, NULL, audit, deadlocks ? &ledger : NULL);
    pthread_barrier_wait(&both);
    return transfer(9) != 9;
}
"""


@pytest.fixture
def bank(work):
    return work.build(BANK, "gcc -O2 -g -D_GNU_SOURCE -pthread", "bank.c")


def report(work, *words):
    done = work.tracer("report", *words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_lock_contention(work, bank):
    work.record("-f", "transfer", "--sample", 199, "--", bank, "contend")
    text = report(work)
    assert re.search(r"function\n.*checksum \(bank.c:\d+\) < audit\n", text), text
    assert re.search(r"transfer\(id=9\).*blocked.*\n.*waiting for a lock, in futex: pthread_mutex_lock < "
                     r"transfer \(bank.c:\d+\) < main; woken by thread \S+ \(auditor\)", text), text
    assert re.search(r"Idle: 1 thread that hardly ran\n.*in pause: idle", text), text
    assert "checksum" not in report(work, "-f", "transfer", "--min-duration", "100ms")

    words = text.splitlines()[-1].split()
    assert words[:3] == ["sudo", "tracer", "run"]
    assert work.record(*words[3:]).calls_of("checksum")[0]["k"] == {"milliseconds": 300}


def test_a_deadlock(work, bank):
    process = work.start(bank, "deadlock")
    tasks = work.path / f"/proc/{process.pid}/task"
    wait_for(lambda: [(task / "stat").read_text().split()[2] for task in tasks.iterdir()] == ["S"] * 3,
             "all threads to sleep")
    work.attach(process.pid, "--no-calls", "--duration", "200ms").finish()
    text = report(work)
    assert text.split("\n\n")[1].startswith("Deadlock: 2 threads wait for each other"), text
    assert re.search(r"\(prog\) waits for mutex accounts, held by thread \S+ \(auditor\)\n.*transfer", text), text
    assert re.search(r"\(auditor\) waits for mutex ledger, held by thread \S+ \(prog\)\n.*audit", text), text


def test_a_spinning_thread(work, bank):
    process = work.start(bank, "spin")
    live = work.attach(process.pid, "--no-calls")
    wait_for(lambda: sum(line["p"] == "sample" for line in live.records()) > 20, "samples")
    live.finish(signal.SIGINT)
    text = report(work)
    assert re.search(r"function\n.*spin \(bank.c:\d+\) < main\n", text), text
    assert f"sudo tracer attach --pid {process.pid} -f spin" in text.splitlines()[-1]
