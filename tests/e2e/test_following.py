"""Children, execs, libraries and namespaces: no call is missed, or a gap says so."""

from collections import Counter

import pytest
from harness import TRACER, Workspace, pair_calls, read_records, wait_for
from programs import SERVER, breakpoints, start_server, tell

pytestmark = pytest.mark.bpf

SPAWNER = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char *again[] = {"./prog", "leaf", NULL};

__attribute__((noipa)) int note(const char *what) { return (int)strlen(what); }
__attribute__((noipa)) void *replace(void *unused) { execv(again[0], again); abort(); }

int main(int argc, char **argv) {
    const char *how = argv[1];
    pid_t child;
    pthread_t thread;
    note(how);
    if (!strcmp(how, "vfork") && vfork() == 0) execv(again[0], again);
    if (!strcmp(how, "raw") && syscall(SYS_fork) == 0) note("leaf");
    if (!strcmp(how, "posix_spawn")) posix_spawn(&child, again[0], NULL, NULL, again, environ);
    if (!strcmp(how, "system")) return system("./prog leaf");
    if (!strcmp(how, "exec")) replace(NULL);
    if (!strcmp(how, "thread_exec")) pthread_create(&thread, NULL, replace, NULL), pause();
    if (!strcmp(how, "storm"))
        for (int i = 0; i < 200; i++)
            if (fork() == 0) _exit(note("leaf"));
    while (wait(NULL) > 0) {}
}
"""


@pytest.mark.parametrize("how,link", [
    *((how, "") for how in ("vfork", "raw", "posix_spawn", "system", "exec", "thread_exec")),
    ("vfork", "-static"), ("raw", "-static")])
def test_every_way_to_a_new_program(work: Workspace, how: str, link: str) -> None:
    program = work.build(SPAWNER, f"gcc -O2 -g -pthread {link}")
    run = work.record("-f", "note", "-f", "replace", "--", program, how)
    assert run.status == 0 and not run.lines("gap")
    assert [(c["k"]["what"], c["r"]) for c in run.calls_of("note")] == [(how, len(how)), ("leaf", 4)]
    assert [call["why"] for call in run.calls_of("replace")] == ["exec"] * ("exec" in how)


@pytest.mark.parametrize("disabled", ["", "realtime", "ptrace"])
def test_each_child_is_recorded_or_has_a_gap(work: Workspace, disabled: str) -> None:
    run = work.record("-f", "note", "--", work.build(SPAWNER), "storm",
                      env={"TRACER_DISABLE": disabled})
    children = {line["pid"] for line in run.lines("proc") if line["ev"] == "fork"}
    recorded = {int(call["th"].split(".")[0]) for call in run.calls[1:] if call["r"] == 4}
    gaps = {gap["pid"] for gap in run.lines("gap")}
    assert len(children) == 200 and children == recorded | gaps
    # Without multi-uprobe links, children can wait for their probes for longer than they are held.
    assert disabled or not gaps or run.by_perf_events


STOP_TRACER = r"""
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
__attribute__((noipa)) int note(int n) { return n + 1; }
static int is_stopped(pid_t pid) {
    char path[32], state = 0;
    sprintf(path, "/proc/%d/stat", pid);
    FILE *stat = fopen(path, "r");
    fscanf(stat, "%*d (%*[^)]) %c", &state);
    fclose(stat);
    return state == 'T';
}
static void stop(pid_t tracer) {
    kill(tracer, SIGSTOP);
    // Until the stop takes effect the tracer could seize a thread, which then never wakes it.
    while (!is_stopped(tracer)) usleep(1000);
}
"""


def test_child_that_is_found_only_as_it_exits_has_a_gap(work: Workspace) -> None:
    run = work.record("-f", "note", "--", work.build(STOP_TRACER + """
        int main(void) {
            pid_t tracer = getppid();
            stop(tracer);
            if (fork() == 0) {
                note(1);
                // Giving this back keeps it half dead while the tracer catches up.
                mmap(0, 256 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
                kill(tracer, SIGCONT);
                _exit(0);
            }
            wait(0);
        }"""))
    (child,) = [line["pid"] for line in run.lines("proc") if line["ev"] == "fork"]
    assert not run.calls and child in {gap["pid"] for gap in run.lines("gap")}


def test_program_that_came_and_went_unseen_has_a_gap(work: Workspace) -> None:
    """By the time the tracer looks, the process is back in a file that has all its probes."""
    program = work.build(STOP_TRACER + """
        int main(int argc, char **argv) {
            note(argc);
            if (argc == 1) stop(getppid()), execl("./copy", "copy", "2", NULL);
            if (argc == 2) execl("./prog", "prog", "2", "3", NULL);
            kill(getppid(), SIGCONT);
            getchar();
        }""")
    work.shell("cp prog copy")
    live = work.start_tracer("run", "-f", "note", "--", program)
    wait_for(lambda: [line.get("ev") for line in live.records()].count("exec") == 3, "three execs")
    run = live.finish()
    assert [call["r"] for call in run.calls] == [2, 4]
    assert "it could not be held after its exec" in {gap["why"] for gap in run.lines("gap")}
    assert [(line["name"], line["exe"]) for line in run.lines("proc") if line["ev"] == "exec"] == [
        ("prog", str(work.path / "prog")), ("copy", ""), ("prog", str(work.path / "prog"))]


def test_no_follow_leaves_children_without_breakpoints(work: Workspace) -> None:
    program = work.build(SERVER.replace("setlinebuf(stdout);", """
        setlinebuf(stdout);
        int fork(void), wait(int *), child = fork();
        if (child) return fprintf(stderr, "child %d\\n", child), work(20), wait(NULL) < 0;"""))
    live = work.start_tracer("run", "-q", "--no-follow", "-f", "work", "--", program)
    live.process.stdout.readline()
    child = int(wait_for(lambda: live.log.read_text().split(), "the child")[1])
    wait_for(lambda: breakpoints(child) == 0, "the breakpoints to go")
    tell(live.process, "w 5")
    assert [call["r"] for call in live.finish().calls] == [41]


def test_attach_takes_existing_descendants_and_no_stranger(work: Workspace) -> None:
    stranger = start_server(work)
    parent = work.start("sh", "-c", "sh -c './prog; true'; true")
    parent.stdout.readline()
    live = work.attach(parent.pid, "-f", "work")
    assert "and 2 descendants" in live.log.read_text()
    tell(stranger, "w 5")
    tell(parent, "w 2")
    assert breakpoints(stranger.pid) == 0
    parent.stdin.close()
    assert [call["r"] for call in live.finish().calls] == [1, 3]


def test_library_rebuilt_in_place_between_two_loads(work: Workspace) -> None:
    work.write("one.c", "int answer(int n) { return n + 1; }")
    work.write("two.c", "long pad(long a) { return a * 12345678901; }"
                        "int answer(int n) { return n * 100; }")
    work.shell("for n in one two; do gcc -O2 -g -shared -fPIC -o $n.so $n.c; done")
    program = work.build(r"""
        #include <dlfcn.h>
        #include <stdio.h>
        #include <stdlib.h>
        static void use(const char *copy) {
            void *library = system(copy) ? NULL : dlopen("./plugin.so", RTLD_NOW);
            printf("%d\n", ((int (*)(int))dlsym(library, "answer"))(7));
            dlclose(library);
        }
        int main(void) { use("cat one.so > plugin.so"), use("cat two.so > plugin.so"); }""")
    run = work.record("-f", "answer", "--", program)
    assert run.stdout == "8\n700\n"
    assert [call["r"] for call in run.calls] == [8, 700]


THROWING_PLUGIN = """
static int thrower(int n) { throw n; }
extern "C" int guarded(int (*through)(int (*)(int), int)) {
    try { return through(thrower, 5); } catch (int n) { return -n; }
}
"""


def test_library_that_throws_arrives_under_cheap_probes(work: Workspace) -> None:
    work.write("plugin.cc", THROWING_PLUGIN)
    work.shell("g++ -O2 -shared -fPIC -o plugin.so plugin.cc")
    program = work.build(r"""
        #include <dlfcn.h>
        #include <stdio.h>
        static int same(int n) { return n; }
        __attribute__((noipa)) int through(int (*call)(int), int n) { return call(n) + 1; }
        int main(void) {
            through(same, 1);
            int (*guarded)(void *) = dlsym(dlopen("./plugin.so", RTLD_NOW), "guarded");
            printf("%d\n", guarded(through));
        }""")
    run = work.record("-f", "through", "--", program)
    assert run.stdout == "-5\n"
    assert run.calls[0]["r"] == 2 and run.calls[1]["x"].startswith("int")


def test_probes_that_cannot_be_made_safe_are_removed(work: Workspace) -> None:
    """Once the main thread has gone, no link can be replaced."""
    work.write("plugin.cc", THROWING_PLUGIN)
    work.shell("g++ -O2 -shared -fPIC -o plugin.so plugin.cc")
    program = work.build(r"""
        #include <dlfcn.h>
        #include <pthread.h>
        #include <stdio.h>
        __attribute__((noipa)) int through(int (*call)(int), int n) { return call(n) + 1; }
        static void *work(void *main_thread) {
            pthread_join((pthread_t)main_thread, NULL);
            int (*guarded)(void *) = dlsym(dlopen("./plugin.so", RTLD_NOW), "guarded");
            printf("%d\n", guarded(through));
            return NULL;
        }
        int main(void) {
            pthread_t other;
            pthread_create(&other, NULL, work, (void *)pthread_self());
            pthread_exit(NULL);
        }""")
    run = work.record("-f", "through", "--", program)
    assert (run.status, run.stdout) == (0, "-5\n")
    assert run.lines("gap") and not [call for call in run.calls if call["open"]]


@pytest.mark.parametrize("disabled", ["", "multi_links"])
def test_calls_after_the_main_thread_exits_are_recorded_or_have_a_gap(work: Workspace,
                                                                      disabled: str) -> None:
    program = work.build(r"""
        #include <pthread.h>
        #include <unistd.h>
        static pthread_barrier_t entered;
        __attribute__((noipa)) int outlive(pthread_t main_thread) {
            pthread_barrier_wait(&entered);
            return pthread_join(main_thread, NULL) + 1;
        }
        __attribute__((noipa)) int later(int n) { return n + 1; }
        static void *work(void *main_thread) {
            int n = outlive((pthread_t)main_thread);
            while (access("/proc/self/exe", F_OK) == 0) {} // until it has given up its memory
            return later(n), NULL;
        }
        int main(void) {
            pthread_t other;
            pthread_barrier_init(&entered, NULL, 2);
            pthread_create(&other, NULL, work, (void *)pthread_self());
            pthread_barrier_wait(&entered);
            pthread_exit(NULL);
        }""")
    run = work.record("-f", "outlive", "-f", "later", "--", program, env={"TRACER_DISABLE": disabled})
    assert run.status == 0 and run.summary["in_flight"] == 0
    if run.by_perf_events:
        assert run.lines("gap") and "its probes end with it" in run.stderr
    else:
        assert [call["r"] for call in run.calls] == [1, 2] and not run.lines("gap")


def test_tail_call_that_is_pending_when_calls_go_deep_still_ends(work: Workspace) -> None:
    program = work.build("""
        static int (*volatile onward)(int);
        __attribute__((noipa)) int descend(int n) { return n ? onward(n - 1) + 1 : 0; }
        __attribute__((noipa)) int untraced(int n) { return descend(n) + 1; }
        __attribute__((noipa)) int jumper(int n) { return untraced(n + 1); }
        int main(void) { onward = descend; return jumper(99) != 101; }""")
    run = work.record("-f", "jumper", "-f", "descend", "--", program)
    assert [call["r"] for call in run.calls] == [101, *range(100, -1, -1)]


def test_tracer_inside_a_pid_namespace_with_reused_pids(work: Workspace) -> None:
    work.build(SPAWNER)
    script = "for i in 1 2 3 4 5; do echo 499 > /proc/sys/kernel/ns_last_pid; ./prog $i; done"
    done = work.run("unshare", "--pid", "--fork", "--mount-proc", "--kill-child",
                    TRACER, "run", "-f", "note", "--", "sh", "-c", script)
    assert done.returncode == 0, done.stderr
    calls = pair_calls(read_records(work.runs().pop()))
    assert [(call["k"]["what"], call["r"]) for call in calls] == [(str(i), 1) for i in range(1, 6)]
    # The tracer's own threads draw on the same numbers.
    (thread, uses), *_ = Counter(call["th"] for call in calls).most_common()
    assert uses > 1 and 500 <= int(thread.split(".")[0]) < 600


def test_thread_churn(work: Workspace) -> None:
    program = work.build("""
        #include <pthread.h>
        __attribute__((noipa)) void *task(void *n) { return n; }
        int main(void) {
            for (long round = 0; round < 500; round++) {
                pthread_t threads[4];
                for (long i = 0; i < 4; i++) pthread_create(&threads[i], 0, task, (void *)(4 * round + i + 1));
                for (long i = 0; i < 4; i++) pthread_join(threads[i], 0);
            }
        }""", "gcc -O2 -g -pthread")
    run = work.record("-f", "task", "--", program)
    assert sorted(int(call["r"], 16) for call in run.calls) == list(range(1, 2001))
    assert all(call["r"] == call["k"]["n"] for call in run.calls)


def test_goroutine_churn(work: Workspace) -> None:
    work.write("main.go", """package main
        import ("runtime"; "sync")
        //go:noinline
        func task(n int) int { runtime.Gosched(); return -n }
        func main() {
            var all sync.WaitGroup
            for n := 0; n < 3000; n++ { all.Add(1); go func(n int) { task(n); all.Done() }(n) }
            all.Wait()
        }""")
    work.shell("go build -o prog main.go")
    run = work.record("-f", "main.task", "--", "./prog")
    assert sorted(call["k"]["n"] for call in run.calls) == list(range(3000))
    assert all(call["r"] == -call["k"]["n"] and call["parent"] is None for call in run.calls)
    assert len({call["go"] for call in run.calls}) == 3000


def test_process_whose_main_thread_has_exited_is_not_passed_over_in_silence(work: Workspace) -> None:
    program = work.build("""
        #include <pthread.h>
        #include <unistd.h>
        static void *idle(void *unused) { pause(); return unused; }
        int main(void) { pthread_t t; pthread_create(&t, 0, idle, 0); pthread_exit(0); }""")
    process = work.start(program)
    wait_for(lambda: ") Z " in open(f"/proc/{process.pid}/stat").read(), "the main thread's exit")
    done = work.tracer("attach", "--pid", process.pid, "--duration", "10ms")
    assert "main thread" in done.stderr and "has exited" in done.stderr
