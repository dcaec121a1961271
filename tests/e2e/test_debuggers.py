"""Debuggers, strace and crash handlers work under the tracer, which says what that cost."""

import signal

import pytest
from harness import PATIENCE, Workspace, pair_calls, wait_for
from programs import breakpoints, start_server, tell

pytestmark = pytest.mark.bpf

TICKS = r"""
#include <stdio.h>
__attribute__((noinline)) int work(int n) { return n + 1; }
int main(void) { int sum = 0; for (int i = 0; i < 3; i++) sum += work(i); printf("sum %d\n", sum); }
"""


def test_gdb_stops_in_a_selected_function(work: Workspace) -> None:
    program = work.build(TICKS, "gcc -g")
    gdb = ["gdb", "-q", "-nx", "-batch", "-ex", "break work", "-ex", "run", *["-ex", "continue"] * 3, program]
    run = work.record("-f", f"{work.path}/prog:work", "--", *gdb)
    assert run.stdout.count("Breakpoint 1, work (n=") == 3 and "sum 6" in run.stdout
    assert not run.calls and "a debugger has it" in run.lines("gap")[0]["why"]
    assert "its calls are not recorded" in run.stderr


def test_strace_shows_only_the_programs_own_system_calls(work: Workspace) -> None:
    program = work.build(TICKS, "gcc -g")

    def names(file: str) -> list[str]:
        return [line.split("(")[0] for line in (work.path / file).read_text().splitlines()]

    work.shell(f"strace -o plain {program}")
    run = work.record("-f", f"{work.path}/prog:work", "--", "strace", "-o", "traced", program)
    assert run.stdout == "sum 6\n" and names("traced") == names("plain")


def test_probes_go_while_a_stranger_debugs_and_come_back_after(work: Workspace) -> None:
    server = start_server(work)
    live = work.attach(server.pid, "-f", "work")
    tell(server, "w 1")
    gdb = work.start("gdb", "-q", "-nx", "-batch", "-p", server.pid, "-ex", "break work",
                     "-ex", "shell touch ready", "-ex", "continue", "-ex", "delete")
    wait_for((work.path / "ready").exists, "gdb")
    server.stdin.write("w 1\n")
    server.stdin.flush()
    assert "Breakpoint 1, work (i=" in gdb.communicate()[0] and server.stdout.readline() == "ok\n"
    wait_for(lambda: breakpoints(server.pid), "the probes to come back")
    assert len(pair_calls(live.records())) == 1

    def records_again() -> bool:
        """The first link puts the breakpoint there, and calls are recorded from the last on."""
        tell(server, "w 1")
        return len(pair_calls(live.records())) > 1

    wait_for(records_again, "a call")
    tell(server, "w 2")
    run = live.finish(signal.SIGINT)
    *single, last = [call["r"] for call in run.calls]
    assert set(single) == {1} and last == 3 and len(run.lines("gap")) == 1


@pytest.mark.parametrize("by_exe", [False, True])
def test_probes_of_a_sibling_do_not_swallow_a_breakpoint(work: Workspace, by_exe: bool) -> None:
    debugged, other = start_server(work), work.start("./prog")
    assert other.stdout.readline() == "ok\n"
    scope = ["--exe", "prog"] if by_exe else ["--pid", f"{debugged.pid},{other.pid}"]
    live = work.start_tracer("attach", *scope, "-f", "work")
    gdb = work.start("gdb", "-q", "-nx", "-batch", "-p", debugged.pid, "-ex", "break work",
                     "-ex", "shell touch ready", "-ex", "continue", "-ex", "delete")
    wait_for((work.path / "ready").exists, "gdb")
    debugged.stdin.write("w 1\n")
    debugged.stdin.flush()
    assert "Breakpoint 1, work (i=" in gdb.communicate(timeout=PATIENCE)[0]
    assert debugged.stdout.readline() == "ok\n"
    wait_for(lambda: breakpoints(debugged.pid) and breakpoints(other.pid), "the probes to come back")
    tell(other, "w 2")
    run = live.finish(signal.SIGINT)
    assert [call["r"] for call in run.calls] == [1, 3]
    assert {gap["pid"] for gap in run.lines("gap")} == {debugged.pid, other.pid}


@pytest.mark.alone
@pytest.mark.parametrize("request_name", ["PTRACE_SEIZE", "PTRACE_ATTACH"])
@pytest.mark.parametrize("child", ["pause()", 'execl("./prog", "prog", "wait", NULL)'])
def test_parent_attaches_to_its_new_child(work: Workspace, request_name: str, child: str) -> None:
    program = work.build(r"""
        #include <signal.h>
        #include <stdio.h>
        #include <sys/ptrace.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            int failed = 0;
            if (argc > 1) pause();
            for (int i = 0; i < 10; i++) {
                pid_t child = fork();
                if (!child) CHILD;
                usleep(i * 100);
                failed += ptrace(REQUEST, child, 0, 0) != 0;
                kill(child, SIGKILL);
                for (int status = 0; waitpid(child, &status, 0) > 0 && !WIFSIGNALED(status);) {}
            }
            printf("%d failed\n", failed);
        }""".replace("CHILD", child).replace("REQUEST", request_name))
    assert work.record("--", program).stdout == "0 failed\n"


def test_crash_handler_attaches_to_its_parent(work: Workspace) -> None:
    program = work.build(r"""
        #include <signal.h>
        #include <stdio.h>
        #include <sys/prctl.h>
        #include <sys/ptrace.h>
        #include <sys/wait.h>
        #include <unistd.h>
        __attribute__((noipa)) int crash(int *nowhere) { return *nowhere; }
        static void handle(int number) {
            prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
            if (fork()) wait(0), _exit(3);
            pid_t parent = getppid();
            if (ptrace(PTRACE_ATTACH, parent, 0, 0) || waitpid(parent, 0, __WALL) < 0) _exit(1);
            dprintf(1, "%02lx\n", ptrace(PTRACE_PEEKTEXT, parent, crash, 0) & 0xff);
            _exit(ptrace(PTRACE_DETACH, parent, 0, 0) != 0);
        }
        int main(void) { signal(SIGSEGV, handle); return crash(0); }""", "gcc -g -fcf-protection=none")
    run = work.record("--", program)
    assert (run.status, run.stdout) == (3, work.run(program).stdout) == (3, "55\n")
