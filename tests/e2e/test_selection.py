"""Each call of a chosen function is recorded once, under its source name.

What the options choose is tested without recording, in test_list.py.
"""

from collections import Counter

import pytest

pytestmark = pytest.mark.bpf


def counts(run):
    return Counter(call["fn"] for call in run.calls)


SPLIT = r"""
#include <stdio.h>
#define WORK(n) for (int i = 0; i < n; i++) { printf("%d\n", i); printf("%d\n", n); fflush(stdout); }

int report(int n) {
    if (__builtin_expect(n <= 0, 1)) return 0;
    WORK(n) WORK(n) WORK(n) WORK(n) WORK(n)
    return n;
}

__attribute__((noipa)) int inlines_the_test(int n) { return report(n) + report(n - 9); }
int tell(int n) __attribute__((alias("report")));
int (*volatile whole)(int) = report;

int main(int argc, char **argv) { return whole(argc) + whole(0) + inlines_the_test(argc + 1) != 3; }
"""


@pytest.mark.parametrize("exits", ["auto", "ret"])
@pytest.mark.parametrize("flags", ["", "-fno-optimize-sibling-calls"])
def test_part_clone_is_not_a_second_call(work, flags, exits):
    program = work.build(SPLIT, f"gcc -O2 -g {flags}")
    assert "report.part.0" in work.shell("nm prog")
    run = work.record("-f", "report", "--exits", exits, "--", program)
    assert run.status == 0
    assert [(call["k"], call["parent"], call["open"]) for call in run.calls] == [
        ({"n": n}, None, False) for n in (1, 0, 2)]
    assert [call["r"] for call in run.calls[:2]] == [1, 0]
    assert "some calls of report were inlined" in run.stderr


@pytest.mark.parametrize("more", [[], ["-f", "report"]])
def test_part_clone_follows_the_alias_that_was_asked_for(work, more):
    run = work.record("-f", "tell", *more, "--exits", "ret", "--", work.build(SPLIT, "gcc -O2 -g"))
    assert [(call["fn"], call["k"]["n"]) for call in run.calls] == [("tell", n) for n in (1, 0, 2)]


def test_libc_ifunc_is_traced_under_its_own_name(work):
    program = work.build("""
        #include <string.h>
        int main(int argc, char **argv) { return strlen(argv[1]) != 6; }""", "gcc -O0 -g")
    run = work.record("-f", "libc:strlen", "--", program, "needle")
    assert [call["r"] for call in run.calls_of("strlen") if "needle" in call["k"].values()] == [6]


STRIPPED = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    char *copy = malloc(strlen(argv[0]) + 1);
    strcpy(copy, argv[0]);
    puts(copy);
    fflush(stdout);
    return write(1, "own\n", 4) != 4;
}
"""


def test_stripped_program_gives_only_its_own_library_calls(work):
    run = work.record("--", work.build(STRIPPED, "gcc -O0 -s"))
    assert (run.status, run.stdout) == (0, "./prog\nown\n")
    # libc's own write, beneath fflush, is not the program's.
    assert [call["fn"] for call in run.calls] == ["puts", "fflush", "write"]
    assert list(run.calls[0]["k"].values()) == ["./prog"]
    assert "is stripped, so chose its calls of" in run.stderr


def test_inlining_within_a_library_hides_none_of_a_stripped_programs_calls(work):
    work.write("lib.c", """
        int twice(int n) { return 2 * n; }
        int odd(int n) { return twice(n) + 1; }""")
    work.write("main.c", "int twice(int); int main(void) { return twice(0); }")
    work.shell("gcc -O2 -g -shared -fPIC -fno-semantic-interposition -o libtwice.so lib.c")
    work.shell("gcc -O0 -s -o prog main.c ./libtwice.so")
    run = work.record("--", "./prog")
    assert [call["fn"] for call in run.calls] == ["twice"]
    assert "inlined" not in run.stderr


def test_each_main_program_has_its_own_default(work):
    work.write("child.c", "int in_child(void) { return 0; } int main() { return in_child(); }")
    work.shell("gcc -O0 -g -o child child.c")
    program = work.build("""
        #include <unistd.h>
        int main(void) { return execl("./child", "child", NULL); }""", "gcc -O0 -s")
    assert counts(work.record("--", program)) == {"execl": 1, "main": 1, "in_child": 1}


def test_missing_name_is_reported_at_the_start_and_the_end(work):
    program = work.build("int total(void) { return 0; } int main() { return total(); }", "gcc -g")
    run = work.record("-f", "totl", "-f", "main", "--", program)
    assert run.status == 0 and counts(run) == {"main": 1}
    assert "did you mean total" in run.stderr and run.stderr.count("totl") == 2


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_name_waits_for_a_library_that_is_loaded_later(work, compiler):
    work.write("plugin.c", "int plug(int n) { return n + 1; }")
    work.shell(f"{compiler} -g -shared -fPIC -o plugin.so plugin.c")
    program = work.build("""
        #include <dlfcn.h>
        int main(void) {
            int (*plug)(int) = (int (*)(int))dlsym(dlopen("./plugin.so", RTLD_NOW), "plug");
            return plug(1) != 2;
        }""", compiler)
    run = work.record("-f", "plug", "--", program)
    assert (run.status, [call["r"] for call in run.calls]) == (0, [2])
    assert run.stderr.count("'plug'") == 1


def test_an_option_on_a_function_selects_it(work):
    program = work.build("int risky(void) { return -1; } int main() { risky(); }", "gcc -g")
    run = work.record("-f", "main", "--fail-if", "risky:ret<0", "--", program)
    assert [call.get("fail") for call in run.calls] == [None, True]


GO = r"""
package main

type T struct{ n int }
type BigT struct{ n int }

//go:noinline
func (t *T) Run() int { return t.n }

//go:noinline
func (t *BigT) Run() int { return t.n }

//go:noinline
func Same[V any](v V) V { return v }

func main() { println((&T{1}).Run(), (&BigT{2}).Run(), Same(3), Same("four")) }
"""


def test_go_methods_generics_and_wrappers(work):
    program = work.build(GO, "go build", "main.go")
    run = work.record("-f", "main.(*T).Run", "-f", "main.Same", "-f", "runtime.args", "--", program)
    # Assembly reaches runtime.args through a wrapper of the same name.
    assert counts(run) == {"main.(*T).Run": 1, "main.Same[...]": 2, "runtime.args": 1}
