"""What the kernel does for --where and --under: which exits go with which entries, on any stack."""

import signal

import pytest
from harness import Recording, Workspace, wait_for
from programs import breakpoints, start_server, tell
from test_closing_links import say, start_loop
from test_where import KEEP

pytestmark = pytest.mark.bpf

# The options and the environment for each way in which an exit can be seen.
EXITS = pytest.mark.parametrize("options, env", [
    ((), {}), ((), {"TRACER_DISABLE": "session_links"}), (("--exits", "ret"), {}),
], ids=["sessions", "uretprobes", "ret"])


def tree(run: Recording) -> list[str]:
    """Each call as `parent>name(first argument)=how it ended`."""
    return [f"{call['parent'] or ''}>{call['fn'].removeprefix('main.')}({next(iter(call['k'].values()))})="
            f"{call.get('r', 'x' if 'x' in call else call.get('why', 'open'))}".removeprefix("main.")
            for call in run.calls]


@EXITS
def test_a_rejected_call_sends_nothing(work: Workspace, options: tuple[str, ...], env: dict[str, str]) -> None:
    server = start_server(work)
    live = work.attach(server.pid, "-f", "work", "--under", "hold", "--where", "hold:ticket == 7",
                       "--where", "work:i == 1", "--ring-size", "4k", *options, env=env)
    # With the tracer stopped, the ring has room for some 50 events.
    live.process.send_signal(signal.SIGSTOP)
    for command in ["w 500", *["h 1", "w 2", "r"] * 100, "h 7", "w 500", "r", "w 500"]:
        tell(server, command)
    live.process.send_signal(signal.SIGCONT)
    run = live.finish(signal.SIGINT)
    assert tree(run) == [">hold(7)=7", "hold>work(1)=3"]
    assert run.summary["lost"] == 0


def test_a_session_link_sets_no_uretprobe_for_a_rejected_call(work: Workspace) -> None:
    program = work.build(KEEP + r"""
#include <stdio.h>
KEEP long peek(int i, long *slot) { USE(i); return *slot; }
int main(void) {
    for (int i = 0; i < 3; i++) {
        long *stack;
        __asm__ volatile("mov %%rsp, %0" : "=r"(stack));
        printf("%d", (unsigned long)(peek(i, stack - 1) - (long)main) > 4096);
    }
}""")
    words = ("-f", "peek", "--where", "peek:i == 1", "--", program)
    assert work.record(*words, env={"TRACER_DISABLE": "session_links"}).stdout == "111"
    if "with sessions" not in work.tracer("doctor").stdout:
        pytest.skip("this kernel has no session links")
    assert work.record(*words).stdout == "010"


@EXITS
def test_recursion_and_tail_calls(work: Workspace, options: tuple[str, ...], env: dict[str, str]) -> None:
    program = work.build(KEEP + """
KEEP int odd(int n);
KEEP int leaf(int n) { USE(n); return n; }
KEEP int even(int n) { int r = n ? odd(n - 1) : 0; USE(r); return r + 1; }
KEEP int odd(int n) { int r = even(n - 1) + leaf(n); USE(r); return r; }
KEEP int forward(int n) { return leaf(n + 1); }
KEEP int begin(int n) { return even(n + 1); }
int main(void) { leaf(9); even(6); even(80); forward(1); forward(2); leaf(9); begin(1); odd(1); }""")
    words = ("-f", "leaf", "-f", "odd", *options)
    run = work.record(*words[4:], "-f", "even", "--where", "even:n == 4 || n == 0", "--", program, env=env)
    assert tree(run) == [">even(4)=7", "even>even(0)=1"] * 2 + [">even(0)=1"] * 2
    run = work.record(*words, "--under", "even", "--where", "even:n == 4 || n == 0", "--", program, env=env)
    assert tree(run) == [">even(4)=7", "even>odd(3)=6", "odd>odd(1)=2", "odd>even(0)=1", "odd>leaf(1)=1",
                         "odd>leaf(3)=3"] * 2 + [">even(0)=1"] * 2
    run = work.record(*words, "--under", "forward", "--where", "forward:n == 2", "--", program, env=env)
    assert tree(run) == ([">forward(2)=tail call", ">leaf(3)=3"] if options else
                         [">forward(2)=3", "forward>leaf(3)=3"])
    # With ret probes the call is followed into a callee that is not traced.
    run = work.record(*words, "--under", "begin", "--", program, env=env)
    assert tree(run) == [">begin(1)=3", "begin>odd(1)=2", "odd>leaf(1)=1"]


LEAVING = """
KEEP int leaf(int n) { USE(n); return n; }
KEEP int risky(int n) { leaf(n); if (n % 2) LEAVE; return n; }
KEEP int serve(int n) { TRY(risky(1)); int r = leaf(10 * n); r += risky(n); USE(r); return r; }
KEEP int idle(int n) { volatile char below[512] = {0}; return leaf(n) + below[0]; }
int main(void) { for (volatile int n = 1; n <= 6; n++) { TRY(serve(n)); idle(-n); } }
"""
JUMPS = """
#include <setjmp.h>
static jmp_buf *target;
#define LEAVE longjmp(*target, 1)
#define TRY(call) { jmp_buf here, *outer = target; target = &here; if (!setjmp(here)) call; target = outer; }
"""
THROWS = "#define LEAVE throw 1\n#define TRY(call) try { call; } catch (int) {}\n"


@EXITS
@pytest.mark.parametrize("prelude, compiler", [(JUMPS, "gcc"), (THROWS, "g++")], ids=["longjmp", "throw"])
def test_calls_that_are_left_without_returning(work: Workspace, options: tuple[str, ...], env: dict[str, str],
                                               prelude: str, compiler: str) -> None:
    program = work.build(KEEP + prelude + LEAVING, f"{compiler} -O2 -g")
    run = work.record("--under", "serve", "--where", "serve:n == 2 || n == 3", "--where", "risky:n > 1",
                      *options, "--", program, env=env)
    assert tree(run) == [
        ">serve(2)=22", "serve>leaf(1)=1", "serve>leaf(20)=20", "serve>risky(2)=2", "risky>leaf(2)=2",
        ">serve(3)=x", "serve>leaf(1)=1", "serve>leaf(30)=30", "serve>risky(3)=x", "risky>leaf(3)=3"]


def test_a_fiber_takes_its_root_to_another_thread(work: Workspace) -> None:
    program = work.build(KEEP + """
#include <pthread.h>
#include <ucontext.h>
static ucontext_t home, fibers[2];
static char stacks[2][1 << 16];
KEEP int leaf(int n) { USE(n); return n; }
KEEP int serve(int n) { leaf(n); swapcontext(&fibers[n], &home); return leaf(10 + n) + 1; }
static void start(int n) { serve(n); leaf(-1); }
static void *resume(void *none) {
    for (int n = 0; n < 2; n++) { swapcontext(&home, &fibers[n]); leaf(-2); }
    return none;
}
int main(void) {
    for (int n = 0; n < 2; n++) {
        getcontext(&fibers[n]);
        fibers[n].uc_stack = (stack_t){.ss_sp = stacks[n], .ss_size = sizeof stacks[n]};
        fibers[n].uc_link = &home;
        makecontext(&fibers[n], (void (*)(void))start, 1, n);
    }
    pthread_t other;
    resume(0);
    pthread_create(&other, 0, resume, 0);
    pthread_join(other, 0);
}""")
    run = work.record("-f", "leaf", "--under", "serve", "--where", "serve:n == 0", "--", program)
    assert tree(run) == [">serve(0)=11", "serve>leaf(0)=0", "serve>leaf(10)=10"]


def test_goroutines_that_share_threads_grow_and_panic(work: Workspace) -> None:
    work.write("main.go", """package main
import ("runtime"; "sync")
//go:noinline
func leaf(n int) int { return n }
//go:noinline
func grow(depth int) int { var room [256]int; if depth == 0 { return 0 }; return grow(depth-1) + room[depth] }
//go:noinline
func serve(n int) int {
    leaf(n); runtime.Gosched(); grow(200); runtime.Gosched()
    if n%2 == 1 { panic("odd") }
    return leaf(-n)
}
func try(n int) { defer func() { recover() }(); serve(n) }
//go:noinline
func after(depth int) int { if depth == 0 { return leaf(1000) }; return after(depth-1) + 1 }
func main() {
    var all sync.WaitGroup
    for n := 0; n < 50; n++ { all.Add(1); go func(n int) { try(n); after(9); all.Done() }(n) }
    all.Wait()
}""")
    work.shell("go build -o prog main.go")
    run = work.record("-f", "main.leaf", "--under", "main.serve", "--where", "main.serve:n == 20 || n == 31",
                      "--", "./prog")
    assert sorted(tree(run)) == [">serve(20)=-20", ">serve(31)=x", "serve>leaf(-20)=-20", "serve>leaf(20)=20",
                                 "serve>leaf(31)=31"]


def test_marks_and_signal_handlers_count_only_beneath(work: Workspace) -> None:
    program = work.build(KEEP + """#include <signal.h>
static volatile int current;
KEEP int leaf(int n) {
    USE(n); // line 6
    return n;
}
static void handle(int number) { leaf(current); }
KEEP int serve(int n) { current = n; raise(SIGUSR1); return n; }
int main(void) {
    char high[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = high, .ss_size = sizeof high}, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, 0);
    for (int n = 0; n < 3; n++) { serve(n); current = -1; raise(SIGUSR1); }
}""", "gcc -g")
    run = work.record("-f", "leaf", "--under", "serve", "--where", "serve:n == 1", "--mark", "main.c:6,n",
                      "--", program)
    assert tree(run) == [">serve(1)=1", ">leaf(1)=1"]
    assert [mark["k"] for mark in run.lines("mark")] == [{"n": 1}]


def test_with_no_function_named_it_takes_the_library_of_its_own(work: Workspace) -> None:
    work.write("lib.c", KEEP + "KEEP static int inner(int n) { USE(n); return n; }\n"
               "int outer(int n) { return inner(n) + 1; } int other(int n) { return inner(n) + 2; }")
    work.write("main.c", "int outer(int), other(int); int main(void) { other(1); outer(2); other(3); }")
    work.shell("gcc -O2 -g -shared -fPIC -o libown.so lib.c; gcc -g -o prog main.c -L. -lown -Wl,-rpath,$PWD")
    for pattern in ("outer", "out*"):
        assert tree(work.record("--under", pattern, "--", "./prog")) == [">outer(2)=3", "outer>inner(2)=2"]


def test_open_calls_end_although_the_budget_replaces_their_links(work: Workspace) -> None:
    server = start_server(work)
    live = work.attach(server.pid, "-f", "wor*", "-f", "hol*", "--where", "hol*:ticket > 1",
                       "--where", "wor*:i < 0")
    tell(server, "h 7")

    def muted() -> bool:
        tell(server, "w 100000")
        return any(record["p"] == "muted" for record in live.records())

    wait_for(muted, "the budget's cut")
    wait_for(lambda: breakpoints(server.pid) == 1, "the old links to close")
    for command in ("r", "h 1", "r", "h 8", "r"):
        tell(server, command)
    assert tree(live.finish(signal.SIGINT)) == [">hold(7)=7", ">hold(8)=8"]


@pytest.mark.parametrize("disabled", ["", "session_links"])
@pytest.mark.parametrize("condition", ["n & 1", "n == 1"])
def test_links_close_under_a_long_call_with_filtered_callees(work: Workspace, condition: str,
                                                             disabled: str) -> None:
    server, stranger = start_loop(work), start_server(work)
    live = work.attach(server.pid, "--under", "serve", "-f", "handle", "--where", f"handle:{condition}",
                       "--where", "serve:!done", env={"TRACER_DISABLE": disabled})
    say(server, "s")
    wait_for(lambda: any(record["p"] == "out" for record in live.records()), "a call")
    other = work.tracer("attach", "--pid", stranger.pid, "--duration", "1ms", "--data-root", "other")
    assert other.returncode == 0
    say(server, "q")
    run = live.finish(signal.SIGINT)
    handled = run.calls_of("handle")
    assert [call["r"] for call in handled] == list(range(2, 2 * len(handled) + 1, 2))
    assert [call["r"] for call in run.calls_of("serve")] == [7]


def test_a_killed_tracer_leaves_no_probe_of_a_session_link(work: Workspace) -> None:
    server = start_loop(work)
    live = work.attach(server.pid, "-f", "serve", "--where", "serve:!done", "--where", "handle:n & 1")
    say(server, "s")
    wait_for(lambda: len(live.records()) > 20, "calls")
    live.finish(signal.SIGKILL)
    assert breakpoints(server.pid) == 0
    say(server, "q")
