"""--mark: checkpoints at source lines and at USDT probes."""

import signal

import pytest
from harness import wait_for
from toolchains import newest

pytestmark = pytest.mark.bpf


def line_of(source, comment):
    return next(n for n, text in enumerate(source.split("\n"), 1) if text.endswith(comment))


LOOP = r"""
#include <stdio.h>

__attribute__((noinline)) long sum(const char *label, int count) { // entry
    long total = 0;
    for (int i = 0; i < count; i++) {
        // no code
        printf("%s %d %ld\n", label, i, total); // body
        total += i + 10;
    }
    return total;
}

int main(int argc, char **argv) { return sum(argv[1], argc + 1) != 33; }
"""


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2", "clang -O0", "clang -O1"])
def test_line_with_variables(work, compiler):
    program = work.build(LOOP, f"{compiler} -g")
    mark = f"main.c:{line_of(LOOP, '// body')}=step,i,total,label"
    run = work.record("-f", "sum", "--mark", mark, "--", program, "n")
    assert (run.status, run.stdout) == (0, "n 0 0\nn 1 10\nn 2 21\n")
    assert [(line["name"], line["par"], line["k"]) for line in run.lines("mark")] == [
        ("step", run.calls[0]["id"], {"i": i, "total": total, "label": "n"})
        for i, total in enumerate([0, 10, 21])]


def test_mark_on_the_first_line_lies_inside_the_call(work):
    program = work.build(LOOP, "gcc -O2 -g -fcf-protection=full")
    mark = f"main.c:{line_of(LOOP, '// entry')}"
    run = work.record("-f", "sum", "--mark", mark, "--", program, "n")
    assert [(line["name"], line["par"]) for line in run.lines("mark")] == [
        (mark, run.calls[0]["id"])]


def test_line_without_code_moves_on_and_says_so(work):
    program = work.build(LOOP, "gcc -O0 -g")
    line = line_of(LOOP, "// no code")
    run = work.record("--mark", f"main.c:{line},i", "--", program, "n")
    assert [mark["k"]["i"] for mark in run.lines("mark")] == [0, 1, 2]
    assert f"its mark is at line {line + 1}" in run.stderr


QUOTA_H = r"""
static volatile int seen;
static inline __attribute__((always_inline)) void check_quota(int user)
{
    seen = user; // both
}
"""
QUOTA_C = r"""
#include "quota.h"
int main(int argc, char **argv) {
    for (int user = 0; user < argc + 2; user++)
        check_quota(user + 1000); // both
}
"""


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2", "gcc -O2 -flto", "clang -O0",
                                      "clang -O1"])
def test_inlined_line_with_the_same_number_as_its_call(work, compiler):
    line = line_of(QUOTA_H, "// both")
    assert line == line_of(QUOTA_C, "// both")
    work.write("quota.h", QUOTA_H)
    # gcc 14 unrolls the loop, and gives `user` no location in the first copy.
    program = work.build(QUOTA_C, f"{compiler} -g -fno-unroll-loops")
    run = work.record("-f", "main", "--mark", f"quota.h:{line},user", "--", program)
    assert [mark["k"]["user"] for mark in run.lines("mark")] == [1000, 1001, 1002]


# Each `n` has a range of its own. A comment gives the values that its line sees.
SAME_NAMES = r"""
#define INLINE __attribute__((always_inline))
volatile int seen, n = 9;
static inline INLINE void leaf(int n) {
    seen = n; // 111 211 3001
}
static inline INLINE void branch(int n) {
    leaf(n + 100); // 11 111
    seen = n; // 11 111
}
static inline INLINE void global() {
    seen = n; // 9
}
int main(int n, char **) {
    branch(n + 10); // 1
    branch(n + 110); // 1
    for (int n = 50; n < seen - 59; n++)
        seen = n; // 50
    seen = n; // 1
    auto lambda = [](int n) INLINE {
        seen = n; // 2001
    };
    lambda(n + 2000); // 1
    leaf(n + 3000); // 1
    global(); // 1
    seen = n; // 1
}
"""


@pytest.mark.parametrize("compiler", ["g++ -O0", "g++ -O2", "g++ -O2 -flto", "clang++ -O0", "new"])
def test_each_line_sees_its_own_variable_of_that_name(work, compiler):
    compiler = f"{newest('g++')} -O2" if compiler == "new" else compiler
    expected = {str(number): [int(word) for word in text.split("//")[1].split()]
                for number, text in enumerate(SAME_NAMES.split("\n"), 1) if "//" in text}
    program = work.build(SAME_NAMES, f"{compiler} -g", "main.cpp")
    run = work.record("-f", "main", *(f"--mark=main.cpp:{line}={line},n" for line in expected),
                      "--", program)
    assert {line: [mark["k"]["n"] for mark in run.lines("mark") if mark["name"] == line]
            for line in expected} == expected


STEPS = r"""
#include <sys/sdt.h>
volatile int seen;
static inline __attribute__((always_inline)) int check(int user, long bytes)
{ // 3
    long limit = 2500; // 4
    if (bytes > limit) // 5
        seen = user;
    return 1;
}
__attribute__((noipa)) int serve(int user) { // 0
    long bytes = user * 1000L; // 1
    int ok = check(user, bytes); // 2
    STAP_PROBE(app, served);
    return ok; // 6
}
int main(int argc, char **argv) { return serve(argc) + serve(argc + 2) != 2; }
"""


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2", "gcc -O2 -flto"])
def test_marks_at_one_address_keep_the_order_of_the_source(work, compiler):
    program = work.build(STEPS, f"{compiler} -g")
    marks = [f"--mark=main.c:{line_of(STEPS, f'// {step}')}={step}" for step in "5206413"]
    run = work.record("-f", "serve", "--mark=usdt:app:served", *marks, "--", program)
    # Unoptimised, the calling line has code only after the call.
    order = "013452" if "-O0" in compiler else "012345"
    assert [[mark["name"] for mark in run.lines("mark") if mark["par"] == call["id"]]
            for call in run.calls] == [[*order, "app:served", "6"]] * 2


MACROS = r"""
volatile int seen, other;
__attribute__((noipa, cold)) void complain(int n) { other = n; }
static inline void store(int n) {
    seen = n;
}
#define LOG(n) do { seen = n; store(n); if (other < 0) { complain(n); seen = 0; } seen = n; } while (0)
int main(void) {
    for (int i = 0; i < 3; i++) {
        other = -i;
        LOG(i); // macro
    }
}
"""


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2", "gcc -O3 -funroll-loops", "clang -O0"])
def test_macro_of_several_statements_is_one_pass(work, compiler):
    program = work.build(MACROS, f"{compiler} -g")
    run = work.record("-f", "main", "--mark", f"main.c:{line_of(MACROS, '// macro')},i", "--",
                      program)
    assert [mark["k"]["i"] for mark in run.lines("mark")] == [0, 1, 2]


JOINED = r"""
volatile int seen;
__attribute__((noipa)) void count_down(volatile int *left) {
    seen = 0;
    int first = 1; // before the loop
    do seen = first;
    while (--*left);
}
int main(void) { count_down(&(int){3}); }
"""


def test_mark_that_may_fire_on_other_paths_says_so(work):
    line = line_of(JOINED, "// before the loop")
    run = work.record("-f", "count_down", "--mark", f"main.c:{line}", "--",
                      work.build(JOINED, "gcc -Os -g"))
    assert f"main.c:{line} where paths join" in run.stderr


GO = r"""
package main

import "fmt"

//go:noinline
func work(n int) {
	fmt.Println(n) // body
}

func main() {
	for n := 1; n <= 2; n++ {
		done := make(chan bool)
		go func(n int) { work(n); close(done) }(n)
		<-done
	}
}
"""


def test_go_mark_belongs_to_its_goroutine(work):
    program = work.build(GO, "go build", "main.go")
    run = work.record("-f", "main.work", "--mark", f"main.go:{line_of(GO, '// body')},n", "--",
                      program)
    assert [(mark["par"], mark["go"], mark["k"]) for mark in run.lines("mark")] == [
        (call["id"], call["go"], {"n": n}) for n, call in zip([1, 2], run.calls, strict=True)]


USDT = r"""
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short shop_sale_semaphore;

__attribute__((noinline)) void sell(short change, unsigned long price) {
    if (shop_sale_semaphore) STAP_PROBE3(shop, sale, change, price, 7);
}

int main(int argc, char **argv) { sell(-argc, 1UL << 40); sell(argc, argc); }
"""


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2 -s", "clang -O2"])
def test_usdt_arguments_and_semaphore(work, compiler):
    run = work.record("--mark", "usdt:shop:sale", "--", work.build(USDT, compiler))
    assert [(mark["name"], mark["a"]) for mark in run.lines("mark")] == [
        ("shop:sale", [-1, 1 << 40, 7]), ("shop:sale", [1, 1, 7])]


GUARDED = r"""
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>
__attribute__((section(".probes"))) volatile unsigned short app_tick_semaphore;
int tick(int n) {
    if (app_tick_semaphore) STAP_PROBE1(app, tick, n);
    return app_tick_semaphore != 0;
}
__attribute__((constructor)) static void early(void) { tick(0); }
"""
TICKER = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef PLUGIN
#define tick ((int (*)(int))dlsym(dlopen("./libtick.so", RTLD_NOW), "tick"))
#else
int tick(int);
#endif
int main(int argc, char **argv) {
    for (int n = 1; getchar() == '\n'; n++) {
        printf("%d\n", tick(n));
        fflush(stdout);
    }
    if (argc == 1) return 0;
    if (!fork()) _exit(!tick(10));
    wait(0);
    execl(argv[0], argv[0], NULL);
}
"""
TICK_LIBRARY = "gcc -O2 -fuse-ld=lld -fPIC -shared -o libtick.so tick.c"


# These linkers map the file's page that holds the semaphore twice.
@pytest.mark.parametrize("script", [
    "gcc -O2 -fuse-ld=lld -o prog main.c tick.c",
    "gcc -O2 -fuse-ld=lld -static -o prog main.c tick.c",
    "gcc -O2 -fuse-ld=mold -o prog main.c tick.c",
    f"{TICK_LIBRARY}; gcc -o prog main.c ./libtick.so",
    f"{TICK_LIBRARY}; gcc -DPLUGIN -o prog main.c"],
    ids=["lld", "static", "mold", "library", "plugin"])
def test_usdt_semaphore_from_the_first_constructor_on(work, script):
    work.write("tick.c", GUARDED)
    work.write("main.c", TICKER)
    work.shell(script)
    run = work.record("-f", "main", "--mark", "usdt:app:tick", "--", "./prog", "again",
                      stdin="\n\n")
    assert (run.status, run.stdout) == (0, "1\n1\n")
    after_exec = [] if "PLUGIN" in script else [0]
    assert [mark["a"][0] for mark in run.lines("mark")] == [0, 1, 2, 10, *after_exec]


def test_usdt_semaphore_is_lowered_after_an_attach(work):
    work.write("tick.c", GUARDED)
    program = work.start(work.build(TICKER, "gcc -O2 -fuse-ld=lld tick.c"))

    def tick():
        print(file=program.stdin, flush=True)
        return int(program.stdout.readline())

    assert tick() == 0
    live = work.attach(program.pid, "-f", "tick", "--mark", "usdt:app:tick")
    assert tick() == 1
    assert [mark["a"] for mark in live.finish(signal.SIGINT).lines("mark")] == [[2]]
    wait_for(lambda: tick() == 0, "the semaphore to be lowered")


OPERANDS = r"""
#include <pthread.h>
#include <sys/sdt.h>
#define PROBE(...) STAP_PROBEV(app, value, __VA_ARGS__)
struct pair { char low; short high; } pairs[4] = {[3] = {-1, -2}};
int table[8] = {10, 11, 12, 13, 14, 15, 16, 17};
static long twin = 1;
static __thread int own = 70, row[4] __attribute__((aligned(64))) = {80, 81, 82, 83};
__thread char exported;
double ratio = 0.25;
void other_file(void);

__attribute__((noinline)) void *probe(void *argument) {
    long i = (long)argument;
    own += i; row[i] += 100; exported = -i; twin += i;
    __asm__ volatile("" ::: "memory");
    PROBE(table[i], table[5], pairs[i | 1].high, twin, -7);
    PROBE(own, row[i], row[1], exported);
    PROBE(ratio, i * 1.5, (float)i / 4);
    return 0;
}

int run(void) {
    pthread_t thread;
    probe((void *)2);
    pthread_create(&thread, 0, probe, (void *)3);
    pthread_join(thread, 0);
    other_file();
    return 0;
}
"""
OTHER_FILE = r"""
#include <sys/sdt.h>
static long twin = 500;
void other_file(void) {
    twin++;
    __asm__ volatile("" ::: "memory");
    STAP_PROBE1(app, value, twin);
}
"""
LIBRARY = "-fPIC -shared -o libprobes.so"


@pytest.mark.parametrize("compiler", [
    "gcc -O2", "gcc -O2 -fno-pie -no-pie", "gcc -O2 -fPIC -fuse-ld=lld", "gcc -O2 -static",
    "gcc -O2 -masm=intel", "gcc -O2 -masm=intel -fno-pie -no-pie", "clang -O2",
    f"gcc -O2 {LIBRARY}", f"gcc -O2 -ftls-model=initial-exec {LIBRARY}"])
def test_usdt_operands(work, compiler):
    work.write("probes.c", "#define SDT_USE_VARIADIC\n" + OPERANDS)
    work.write("other.c", OTHER_FILE)
    work.write("main.c", "int run(void); int main(void) { return run(); }")
    work.shell(f"{compiler} -g probes.c other.c; gcc -o prog main.c ./libprobes.so"
               if LIBRARY in compiler else f"{compiler} -g -o prog probes.c other.c main.c")
    run = work.record("-f", "run", "--mark", "usdt:app:value", "--", "./prog")
    assert [mark["a"] for mark in run.lines("mark")] == [
        [12, 15, -2, 3, -7], [72, 182, 81, -2], [0.25, 3.0, 0.5],
        [13, 15, -2, 6, -7], [73, 183, 81, -3], [0.25, 4.5, 0.75], [501]]


def test_usdt_operand_whose_symbol_is_gone(work):
    program = work.build("""#include <sys/sdt.h>
        long count = 5;
        int main(int argc, char **argv) { STAP_PROBE3(app, value, count, 2.5, argc); }""",
                         "gcc -O2 -s")
    [mark] = work.record("--mark", "usdt:app:value", "--", program).lines("mark")
    assert mark["a"] == [{"?": "unknown location"}, {"?": "unknown location"}, 1]


def test_usdt_in_python(work):
    script = "import gc; gc.disable(); gc.collect(1); gc.collect(0); gc.collect(1)"
    run = work.record("-f", "PyGC_Collect", "--mark", "usdt:python:gc__start", "--",
                      "/usr/bin/python3", "-S", "-c", script)
    generations = "".join(str(mark["a"][0]) for mark in run.lines("mark"))
    assert run.status == 0 and "101" in generations
