"""The program is not harmed: not by tracing, and not by the tracer's death."""

import os
import pty
import random
import signal
import time

import pytest
from harness import TRACER, Workspace

pytestmark = pytest.mark.bpf

# Each round passes every kind of gate, takes signals, and checks its own results.
BUSY = r"""
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t signals;
static long (*volatile onward)(long);
static void count(int number) { signals++; }

__attribute__((noipa)) long descend(long n) { return n ? onward(n - 1) + n : 0; }
__attribute__((noipa)) double half(double x) { return x / 2; }

static int round_is_right(int poller) {
    int status = 0, before = signals;
    pid_t child = fork();
    if (child == 0) {
        while (signals == before) usleep(100);
        execl("./prog", "prog", "leaf", NULL);
    }
    kill(child, SIGRTMIN);
    void *library = dlopen("libm.so.6", RTLD_NOW);
    struct epoll_event event;
    return library && !dlclose(library) && epoll_wait(poller, &event, 1, 1) == 0 &&
           waitpid(child, &status, WUNTRACED) == child && status == 42 << 8 && half(5) == 2.5;
}

int main(int argc, char **argv) {
    onward = descend;
    if (argc > 1) return descend(100) == 5050 ? 42 : 1;
    signal(SIGRTMIN, count);
    int poller = epoll_create1(0), wrong = 0;
    do wrong += !round_is_right(poller);
    while (poll(&(struct pollfd){0, POLLIN}, 1, 0) == 0);
    printf("%d wrong\n", wrong);
}
"""


def test_killing_the_tracer_at_random_moments(work: Workspace) -> None:
    """TRACER_KILLS sets how many times."""
    program = work.start(work.build(BUSY))
    moments = random.Random(1)
    for _ in range(int(os.environ.get("TRACER_KILLS", "10"))):
        live = work.attach(program.pid, "--no-chrome")
        time.sleep(moments.uniform(0, 0.1))
        live.process.kill()
        live.process.communicate()
    assert program.communicate("\n", timeout=60) == ("0 wrong\n", "")


def test_suspended_tracer_holds_no_thread(work: Workspace) -> None:
    program = work.start(work.build(BUSY))
    # A process group with no parent in its session could not be suspended.
    live = work.attach(program.pid, "--no-chrome", preexec_fn=os.setpgrp)
    for _ in range(5):
        time.sleep(0.03)
        live.process.send_signal(signal.SIGCONT)
        time.sleep(0.03)
        live.process.send_signal(signal.SIGTSTP)
        os.waitid(os.P_PID, live.process.pid, os.WSTOPPED)
    assert program.communicate("\n", timeout=60) == ("0 wrong\n", "")


def test_address_sanitizer_build(work: Workspace) -> None:
    program = work.build(r"""
        #include <stdlib.h>
        #include <string.h>
        __attribute__((noinline)) char *leak(const char *text) { return strdup(text); }
        __attribute__((noinline)) int peek(char *text, int at) { return text[at]; }
        int main(int argc, char **argv) { return peek(leak("abc"), argc > 1 ? 9 : 3); }
        """, "gcc -O1 -g -fsanitize=address")
    for words, finding, frames in (([], "detected memory leaks", ["leak"]),
                                   (["overflow"], "heap-buffer-overflow", ["peek", "main"])):
        plain = work.run(program, *words)
        run = work.record("-q", "--", program, *words)
        assert run.status == plain.returncode != 0 and finding in run.stderr
        assert all(f" in {name} " in run.stderr for name in frames)
        assert [call["fn"] for call in run.calls] == ["main", "leak", "peek"]


def test_pipeline_with_job_control(work: Workspace) -> None:
    work.write("jobs.sh", r"""
        set -m
        yes | head -n 2 | tr y n
        sh -c 'kill -STOP $$; echo resumed' | cat &
        until ps -o stat= -p "$(jobs -p)" | grep -q T; do sleep 0.01; done
        kill -CONT %1; wait
        sh -c 'kill -TSTP $$; exit 5'
        echo "stopped with $?"
        fg > /dev/null
        echo "ended with $?"
        """)

    def output(*prefix: str) -> str:
        ours, theirs = pty.openpty()
        with open(ours), open(theirs) as terminal:
            return work.run("setsid", "-cw", *prefix, "bash", "jobs.sh", stdin=None, stderr=terminal,
                            preexec_fn=lambda: os.dup2(theirs, 0)).stdout

    expected = "n\nn\nresumed\nstopped with 148\nended with 5\n"
    assert output(str(TRACER), "run", "-q", "-f", "execve", "--") == output() == expected


def test_unread_page_of_a_userfaultfd_is_never_waited_for(work: Workspace) -> None:
    program = work.build(r"""
        #include <linux/userfaultfd.h>
        #include <stdio.h>
        #include <sys/ioctl.h>
        #include <sys/mman.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        __attribute__((noipa)) int given(const char *text) { return text != NULL; }
        int main(void) {
            int fd = syscall(SYS_userfaultfd, 0);
            char *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            struct uffdio_register range = {{(long)page, 4096}, UFFDIO_REGISTER_MODE_MISSING};
            if (ioctl(fd, UFFDIO_API, &(struct uffdio_api){UFFD_API}) || ioctl(fd, UFFDIO_REGISTER, &range))
                return 1;
            printf("%d\n", given(page));
        }""")
    run = work.record("-f", "given", "--", program)
    assert (run.stdout, run.calls[0]["k"]) == ("1\n", {"text": {"?": "fault"}})


FIBERS = r"""
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

void hop(void **save, void *to);
__asm__(".text; .globl hop; .type hop, @function; hop:"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
        "mov %rsp, (%rdi); mov %rsi, %rsp;"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret; .size hop, . - hop");

static void *home, *fibers[2], *stacks[2][4096] __attribute__((aligned(16)));
static int current;
static sigjmp_buf escape;

__attribute__((noinline, weak)) int rest(int id) { hop(&fibers[id], home); return id + 10; }
__attribute__((noinline, weak)) int job(int id) { return rest(id) + 100; }
static void begin(void) { printf("%d\n", job(current)); hop(&fibers[current], home); }
__attribute__((noinline, weak)) int turn(int id) { hop(&home, fibers[current = id]); return id; }

__attribute__((noinline, weak)) void bail(int number) { siglongjmp(escape, 1); }
__attribute__((noinline, weak)) int risky(void) { return raise(SIGUSR1) + 1; }
__attribute__((noinline, weak)) int guarded(void) { return sigsetjmp(escape, 1) ? -1 : risky() + 1; }

int main(void) {
    for (int id = 0; id < 2; id++) stacks[id][4094] = begin, fibers[id] = &stacks[id][4088];
    turn(1), turn(0), turn(1), turn(0);
    char alternate[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = bail, .sa_flags = SA_ONSTACK}, NULL);
    printf("%d\n", guarded());
}
"""


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2", "clang -O0", "clang -O2"])
def test_hand_written_fibers_and_a_jump_out_of_a_handler(work: Workspace, compiler: str) -> None:
    run = work.record("-x", "hop", "-x", "begin", "--", work.build(FIBERS, f"{compiler} -g"))
    assert run.stdout == "111\n110\n-1\n"
    assert [(c["fn"], c["parent"], c.get("r", c.get("x"))) for c in run.calls] == [
        ("main", None, 0),
        ("turn", "main", 1), ("job", None, 111), ("rest", "job", 11),
        ("turn", "main", 0), ("job", None, 110), ("rest", "job", 10),
        ("turn", "main", 1), ("turn", "main", 0),
        ("guarded", "main", -1), ("risky", "guarded", "longjmp"), ("bail", None, "longjmp")]
