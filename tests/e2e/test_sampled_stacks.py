"""The stacks of samples: how far they reach, and what their frames are called."""

import pytest
import toolchains
from harness import Recording, Workspace
from sampled import SPIN, assert_whole, samples_of, seconds

pytestmark = pytest.mark.bpf


def profile(work: Workspace, *command: str) -> Recording:
    run = work.record("--no-calls", "--sample", "1999", "--", *command)
    assert run.status == 0, run.stderr
    return run


def line_of(source: str, text: str) -> int:
    return source[:source.index(text)].count("\n") + 1


LIBRARY = r"""
static __attribute__((noipa)) int hidden(void (*visit)(void)) { visit(); return 1; }
int each(void (*visit)(void)) { return hidden(visit) + 1; }
"""
CALLER = SPIN + r"""
#include <alloca.h>
extern "C" int each(void (*)());
namespace shop {
template <class T> struct Cart {
    static inline __attribute__((always_inline)) void add() {
        SPIN(60);
    }
};
void visit() {
    Cart<int>::add(); // inlined
}
}
int main(int count, char **) {
    volatile char *room = (char *)alloca(count * 100);
    return *room = each(shop::visit) - 2;
}
"""


@pytest.mark.parametrize("compiler", ["g++", "clang++ -fuse-ld=lld"])
def test_through_a_stripped_library_with_inlined_frames(work: Workspace, compiler: str) -> None:
    work.write("each.c", LIBRARY)
    work.write("main.cc", CALLER)
    work.shell("gcc -O2 -s -shared -fPIC -o libeach.so each.c\n"
               f"{compiler} -O2 -g -fomit-frame-pointer -o prog main.cc -L. -leach -Wl,-rpath,$PWD")
    spinning = [sample for sample in samples_of(profile(work, "./prog"), "shop::visit")
                if sample.names[0] == "shop::Cart<int>::add"]
    assert len(spinning) > 20
    assert_whole(spinning, "shop::visit", "?", "each", "main", "_start")
    inner, outer, hidden = spinning[0].frames[:3]
    assert inner["inlined"] and inner["pc"] == outer["pc"] and "inlined" not in outer
    assert (inner["line"], outer["line"]) == (line_of(CALLER, "SPIN(60)"), line_of(CALLER, "// inlined"))
    assert inner["src"].endswith("main.cc") and hidden["file"] == str(work.path / "libeach.so")


def test_through_signal_frames_the_vdso_and_stubs(work: Workspace) -> None:
    source = SPIN + r"""
        #include <pthread.h>
        #include <signal.h>
        #include <stdlib.h>
        __attribute__((noipa)) void reads_clock(void) {
            struct timespec now;
            for (double end = cpu_ms() + 60; cpu_ms() < end;)
                for (int i = 0; i < 5000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
        }
        void inner(int number) { SPIN(30); }
        void outer(int number) { SPIN(30); raise(SIGUSR2); __asm__ volatile(""); }
        void *thread_main(void *unused) {
            sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, 0);
            sigaction(SIGUSR1, &(struct sigaction){.sa_handler = outer, .sa_flags = SA_ONSTACK}, 0);
            signal(SIGUSR2, inner);
            raise(SIGUSR1);
            return 0;
        }
        int main(void) {
            reads_clock();
            pthread_t thread;
            return pthread_create(&thread, 0, thread_main, 0) || pthread_join(thread, 0);
        }"""
    run = profile(work, work.build(source))
    assert_whole(samples_of(run, "inner"), "outer", "thread_main")
    assert_whole(samples_of(run, "outer"), "thread_main")
    in_vdso = [sample for sample in samples_of(run) if sample.frames[0].get("file") == "[vdso]"]
    assert len(in_vdso) > 10
    assert_whole(in_vdso, "main")
    assert_whole(samples_of(run))


@pytest.mark.parametrize("disabled", ["", "resume_tracepoint"])
@pytest.mark.parametrize("layout, padding", [("separate-code", 1), ("noseparate-code", 1),
                                             ("noseparate-code", 5 << 20)])
def test_code_that_was_unloaded_keeps_its_own_names(work: Workspace, layout: str, padding: int,
                                                    disabled: str) -> None:
    """The loader maps code at a fixed address, at any, or at one that suits huge pages."""
    for name in "first", "other":
        work.write(f"{name}.c", SPIN + f"__attribute__((noipa)) void {name}(void) {{ SPIN(4); }}\n"
                                       f"const char padding[{padding}] = {{1}};\n"
                                       f"int run(void) {{ {name}(); return 0; }}")
        work.shell(f"gcc -O2 -shared -fPIC -Wl,-z,{layout} -o {name}.so {name}.c")
    source = r"""
        #include <dlfcn.h>
        __attribute__((noipa)) void use(const char *path) {
            void *library = dlopen(path, RTLD_NOW);
            ((int (*)(void))dlsym(library, "run"))();
            dlclose(library);
        }
        __attribute__((noipa)) int use_first(void) { use("./first.so"); return 0; }
        __attribute__((noipa)) int use_other(void) { use("./other.so"); return 0; }
        int main(void) { for (int i = 0; i < 8; i++) use_first(), use_other(); }"""
    run = work.record("--no-calls", "--sample", "1999", "--", work.build(source),
                      env={"TRACER_DISABLE": disabled})
    for name in "first", "other":
        assert seconds(samples_of(run, name)) > 0.016
        assert all(sample.passes(f"use_{name}", "main") for sample in samples_of(run, name))


def test_a_cut_stack_says_why(work: Workspace) -> None:
    source = SPIN + r"""
        #include <string.h>
        __attribute__((noipa)) int deep(int depth) {
            if (depth) { volatile int below = deep(depth - 1); return below; }
            SPIN(10);
            return 0;
        }
        #define FRAME(name, size, used) __attribute__((noipa)) void name(void) { \
            char bytes[size]; memset(bytes, 1, used); __asm__ volatile("" :: "r"(bytes) : "memory"); SPIN(20); }
        FRAME(large, 400000, 400000) FRAME(hollow, 100000, 1) FRAME(huge, 900000, 900000)
        int main(void) { hollow(); large(); huge(); return deep(2000); }"""
    run = work.record("--no-calls", "--sample", "499", "--", work.build(source))

    def cuts(name: str) -> set[str | None]:
        return {sample.cut for sample in samples_of(run) if sample.names[0] == name}

    assert cuts("large") == cuts("hollow") == {None}
    assert cuts("huge") == {"the stack is larger than what is copied of it"}
    assert "it is deeper than 512 frames" in cuts("deep")


JIT = SPIN + r"""
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
void callback(void) { SPIN(40); }
int main(int count, char **words) {
    // push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret
    static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
    char *memory = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];
    memcpy(memory, code, sizeof code);
    mprotect(memory, 4096, PROT_READ | PROT_EXEC);
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen("names", "w");
    if (count > 1 ? symlink(words[1], path) : !(map = fopen(path, "w"))) return 1;
    fprintf(map, "nonsense\n\n0 ffffffffffffffff all\n%lx\n%*s\n", (long)memory, 200000, "long");
    fprintf(map, "%lx 8 replaced\n%lx 8 JS:*draw \"x\"\33[2J\xff\n%lx 8 unfinis", (long)memory, (long)memory, (long)memory);
    fclose(map);
    ((void (*)(void (*)(void)))memory)(callback);
    puts(path), fflush(stdout);
    getchar();
    return unlink(path);
}
"""


@pytest.mark.parametrize("linked", [False, True])
def test_jit_frames_are_named_by_the_processes_own_map(work: Workspace, linked: bool) -> None:
    live = work.start_tracer("run", "--no-calls", "--sample", "999", "--", work.build(JIT),
                             *[work.path / "names"] * linked)
    assert live.process.stdout and live.process.stdout.readline().startswith("/tmp/perf-")
    work.tracer("ctl", "pause")
    run = live.finish()
    assert_whole(samples_of(run, "callback"), "?" if linked else 'JS:*draw "x"\33[2J\\xff', "main")
    assert "\33" not in work.tracer("report").stdout


def test_rust(work: Workspace) -> None:
    source = """
        #[inline(always)]
        fn mix(n: u64) -> u64 { std::hint::black_box(n).wrapping_mul(31) % 1009 }
        #[inline(never)]
        fn total(count: u64) -> u64 { (0..count).map(mix).sum() }
        fn main() { std::thread::spawn(|| total(40_000_000)).join().unwrap(); }"""
    run = profile(work, work.build(source, "rustc -O -g", "app.rs"))
    assert_whole(samples_of(run, "app::total"))
    mixing = samples_of(run, "app::mix", "app::total")[0]
    frame = mixing.frames[mixing.names.index("app::mix")]
    assert frame["inlined"] and frame["line"] == line_of(source, "fn mix")


GO = """package main
import "time"
var sink uint64
type cart struct{ step uint64 }
func mix(n, step uint64) uint64 { return n * 31 % step % 1009 % (step + 1) }
func (c *cart) add(n uint64) { sink += mix(n, c.step) }
//go:noinline
func total(c *cart) {
    for n := uint64(0); n < 100000; n++ {
        c.add(n) // inlined
    }
}
func main() {
    for start := time.Now(); time.Since(start) < 200*time.Millisecond; { total(&cart{7919}) }
}
"""


@pytest.mark.parametrize("flags", ["", "-ldflags='-s -w'", "-buildmode=pie -ldflags='-s -w'"])
@pytest.mark.parametrize("newest", [False, True])
def test_go_with_inlined_frames(work: Workspace, newest: bool, flags: str) -> None:
    go = toolchains.newest("go") if newest else "go"
    run = profile(work, work.build(GO, f"{go} build {flags}", "app.go"))
    assert_whole(samples_of(run, "main.total"), "main.main", "runtime.main")
    mixing = samples_of(run, "main.mix")[0]
    frames = mixing.frames[mixing.names.index("main.mix"):][:3]
    assert [(frame["fn"], frame["line"], "inlined" in frame) for frame in frames] == [
        ("main.mix", line_of(GO, "func mix"), True), ("main.(*cart).add", line_of(GO, "func (c"), True),
        ("main.total", line_of(GO, "// inlined"), False)]
