"""Under a long call with busy callees, links still close: ours, and those of other tracers."""

import signal
import subprocess

import pytest
from harness import Workspace, wait_for
from programs import breakpoints, start_server

pytestmark = pytest.mark.bpf

# Each line of input is answered with "ok": "s" starts a thread that serves until "q", and "f" forks
# short children. `serve` ends in a tail call.
LOOP = r"""
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int done;
__attribute__((noipa)) long handle(long n) { return n + 1; }
__attribute__((noipa)) long finish(long served) { return served ? 7 : 0; }
__attribute__((noipa)) long serve(void) {
    long served = 0;
    for (; !done; usleep(2000)) served = handle(served);
    return finish(served);
}
__attribute__((noipa)) void *run(void *unused) { return (void *)(serve() + 1); }

int main(void) {
    pthread_t thread;
    setlinebuf(stdout);
    for (char line[8]; puts("ok"), fgets(line, sizeof line, stdin);) {
        if (*line == 's') pthread_create(&thread, 0, run, 0);
        if (*line == 'q') done = 1, pthread_join(thread, 0);
        for (int i = 0; *line == 'f' && i < 300; i++) fork() ? wait(0) : (_exit(0), 0);
    }
}
"""
NAMES = ("-f", "run", "-f", "serve", "-f", "handle")


def say(server: subprocess.Popen[str], letter: str) -> None:
    server.stdin.write(letter + "\n")
    server.stdin.flush()
    assert server.stdout.readline() == "ok\n"


def start_loop(work: Workspace) -> subprocess.Popen[str]:
    work.write("loop.c", LOOP)
    work.shell("gcc -O2 -g -o loop loop.c")
    server = work.start("./loop")
    server.stdout.readline()
    return server


def test_forks_pauses_and_other_tracers_go_on_and_the_record_stays_exact(work: Workspace) -> None:
    server, stranger = start_loop(work), start_server(work)
    live = work.attach(server.pid, *NAMES)
    say(server, "s")
    wait_for(lambda: len(live.records()) > 20, "calls")
    other = work.tracer("attach", "--pid", stranger.pid, "--duration", "1ms", "--data-root", "other")
    assert other.returncode == 0
    say(server, "f")
    say(server, "q")
    run = live.finish(signal.SIGINT)
    handled = run.calls_of("handle")
    assert [call["r"] for call in handled] == list(range(1, len(handled) + 1))
    assert {call["parent"] for call in handled} == {"serve"}
    assert [call["r"] for call in run.calls_of("serve") + run.calls_of("run")] == [7, "0x8"]


@pytest.mark.parametrize("verb", ["pause", "stop"])
def test_steering_returns_with_the_probes_gone(work: Workspace, verb: str) -> None:
    server = start_loop(work)
    live = work.attach(server.pid, *NAMES)
    say(server, "s")
    wait_for(lambda: len(live.records()) > 20, "calls")
    assert work.tracer("ctl", verb).returncode == 0
    assert breakpoints(server.pid) == 0


def test_killed_tracer_ends_and_leaves_no_probe(work: Workspace) -> None:
    server = start_loop(work)
    live = work.attach(server.pid, *NAMES)
    say(server, "s")
    wait_for(lambda: len(live.records()) > 20, "calls")
    live.finish(signal.SIGKILL)
    assert breakpoints(server.pid) == 0


def test_uretprobe_of_one_process_is_not_set_in_another_that_it_would_kill(work: Workspace) -> None:
    """The kernel runs every process's link at a hit, and so sets every process's uretprobes."""
    work.write("through.c", "int through(int (*call)(int), int n) { return call(n) + 1; }")
    work.write("thrower.cc", r"""
        #include <cstdio>
        extern "C" int through(int (*)(int), int);
        int main() { try { through([](int n) -> int { throw n; }, 5); } catch (int n) { printf("%d\n", n); } }""")
    work.write("plain.c", """
        #include <stdlib.h>
        int through(int (*)(int), int);
        int main(void) { return through(abs, -1) != 2 || system("./thrower"); }""")
    work.shell("gcc -O2 -g -shared -fPIC -o libthrough.so through.c;"
               "g++ -o thrower thrower.cc ./libthrough.so; gcc -o plain plain.c ./libthrough.so")
    run = work.record("-f", "through", "--", "./plain")
    assert (run.status, run.stdout) == (0, "5\n")
    assert run.calls[0]["r"] == 2 and run.calls[1]["x"].startswith("int")
