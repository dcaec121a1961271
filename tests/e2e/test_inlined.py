"""A function that is named exactly is recorded at each of its inlined copies."""

import json
from typing import Any

import pytest
from harness import Recording, Workspace

pytestmark = pytest.mark.bpf


def entries(run: Recording, name: str) -> list[Any]:
    marks = [mark for mark in run.lines("mark") if mark["name"] == name]
    assert all(mark["inlined"] for mark in marks)
    return [mark["k"] for mark in marks]


def assert_exact_or_marked(found: list[Any], expected: list[Any]) -> None:
    assert len(found) == len(expected)
    for ours, theirs in zip(found, expected):
        assert ours.keys() == theirs.keys()
        assert all(value == theirs[name] or "?" in value for name, value in ours.items()), found


COPIES = r"""
#include <stdio.h>
#define INLINE static inline __attribute__((always_inline))
volatile int sink;
INLINE void note(const char *who, int amount) { printf("%s %d\n", who, amount); }
INLINE void store(int value) { sink = value; }
INLINE void drain(volatile int *left) {
    do
        sink = 1;
    while (--*left > 0);
}
__attribute__((noinline)) void outer(int n) {
    note("first", n);
    if (n > 100) note("never", n);
    for (int i = 0; i < n; i++) note("loop", i);
}
__attribute__((noinline)) void unrolled(void) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) store(i + 10);
}
__attribute__((noinline)) void drains(volatile int *left) { drain(left); }
int main(int argc, char **argv) {
    outer(argc + 1);
    unrolled();
    volatile int left = 5;
    drains(&left);
    drains(&left);
}
"""
NOTES = [{"who": "first", "amount": 2}, {"who": "loop", "amount": 0}, {"who": "loop", "amount": 1}]


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2", "gcc -Os", "gcc -O2 -flto", "clang -O0",
                                      "clang -O2"])
def test_once_for_each_entry(work: Workspace, compiler: str) -> None:
    run = work.record("-f", "note", "-f", "store", "-f", "drain", "--",
                      work.build(COPIES, f"{compiler} -g"))
    assert (run.status, run.stdout) == (0, "first 2\nloop 0\nloop 1\n")
    assert_exact_or_marked(entries(run, "note"), NOTES)
    assert [entry["amount"] for entry in entries(run, "note")] == [2, 0, 1]
    assert entries(run, "store") == [{"value": value} for value in (10, 11, 12, 13)]
    assert len(entries(run, "drain")) == 2
    assert "all calls of note were inlined" in run.stderr and "matches" not in run.stderr


def test_copies_lie_beneath_calls_and_take_options(work: Workspace) -> None:
    program = work.build(COPIES)
    run = work.record("-f", "outer", "-f", "note", "--read", "note:twice=amount * 2", "--redact", "who",
                      "--", program)
    assert [(mark["par"], mark["k"]) for mark in run.lines("mark")] == [
        (run.calls[0]["id"], {"who": {"?": "redacted"}, "amount": n, "twice": 2 * n})
        for n in (2, 0, 1)]
    run = work.record("-f", "note", "--where", "note:amount == 1", "--where", "outer:n == 9", "--", program)
    assert (run.calls, [entry["amount"] for entry in entries(run, "note")]) == ([], [1])
    assert not work.record("-f", "not*", "-f", "outer", "--", program).lines("mark")
    assert not work.record("-f", "note", "-f", "outer", "-x", "no*", "--", program).lines("mark")
    listing = json.loads(work.tracer("list", "--json", "-f", "note", program).stdout)
    assert {(mark["name"], mark["inlined"]) for mark in listing["marks"]} == {("note", True)}


def test_header_function_in_several_units_of_a_static_child(work: Workspace) -> None:
    work.write("box.h", """
        extern volatile long sink;
        namespace geo { template <class T> struct Box { T side; void grow(T by) { sink = side += by; } }; }""")
    work.write("other.cpp", '#include "box.h"\nvoid other(long n) { geo::Box<long>{1}.grow(n); }')
    program = work.build("""
        #include "box.h"
        volatile long sink;
        void other(long);
        int main(int argc, char **) { geo::Box<int>{1}.grow(argc + 4); other(argc + 6); }""",
                         "g++ -O2 -g -static other.cpp", "main.cpp")
    run = work.record("-f", "geo::Box::grow", "--", "sh", "-c", f"{program}; true")
    assert [(mark["name"], mark["k"]["by"]) for mark in run.lines("mark")] == [
        ("geo::Box<int>::grow", 5), ("geo::Box<long>::grow", 7)]


def test_fortified_wrapper_is_no_second_call(work: Workspace) -> None:
    program = work.build("#include <unistd.h>\nint main() { char c[4]; return read(0, c, 4); }",
                         "gcc -O2 -g -D_FORTIFY_SOURCE=2 -static")
    run = work.record("-f", "read", "--", program)
    assert (len(run.calls_of("read")), run.lines("mark")) == (1, [])


@pytest.mark.parametrize(("compiler", "file", "name", "source"), [
    ("rustc -O -g", "main.rs", "main::show", """
        #[inline(always)] fn show(n: usize) { std::hint::black_box(n); println!("{n}"); }
        fn main() { for n in 0..std::env::args().count() + 2 { show(n) } }"""),
    ("go build", "main.go", "main.show", """package main
        import "os"
        func show(n int) { println(n) }
        func main() { for n := 0; n < len(os.Args)+2; n++ { show(n) } }"""),
], ids=["rust", "go"])
def test_other_languages(work: Workspace, compiler: str, file: str, name: str, source: str) -> None:
    run = work.record("-f", name, "--", work.build(source, compiler, file))
    assert_exact_or_marked(entries(run, name), [{"n": n} for n in range(3)])
