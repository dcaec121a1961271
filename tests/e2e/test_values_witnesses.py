"""Programs about which DWARF, the calling convention or the code misleads, each by itself."""

import json
from typing import Any

import pytest
from harness import Workspace
from toolchains import major_version, newest

pytestmark = pytest.mark.bpf

GONE = {"?": "optimized out"}
PRELUDE = """
#define KEEP __attribute__((noinline))
volatile long sink;
static void ignore(const void *p) { (void)p; }
void (*volatile escape)(const void *) = ignore;
"""


def build(work: Workspace, source: str, command: str, name: str = "main.c") -> str:
    """`command` may start with "newest", for a compiler that is not Debian's."""
    first, *rest = command.split()
    words = [str(newest(rest[0])), *rest[1:]] if first == "newest" else [first, *rest]
    return work.build(source, " ".join([*words, "-g"]), name)


def trace(work: Workspace, program: str, pattern: str = "*t_*") -> list[tuple[Any, Any]]:
    run = work.record("-f", pattern, "--", program)
    assert run.status == 0, run.stderr
    return [(call["k"], call.get("r", call.get("why"))) for call in run.calls]


@pytest.mark.parametrize("command", ["clang -O2", "newest clang -O2"])
def test_a_dropped_argument_does_not_shift_the_others(work: Workspace, command: str) -> None:
    program = build(work, PRELUDE + """
        static KEEP void t_store(long id, long count) { escape(""); escape(&count); escape(&id); }
        int main(int argc, char **argv) { t_store(1000, argc + 6); }""", command)
    assert trace(work, program, "t_*") == [({"id": GONE, "count": 7}, None)]


@pytest.mark.parametrize("command", ["gcc -O2 -flto", "newest gcc -O2"])
def test_a_constant_counts_only_if_the_calls_confirm_it(work: Workspace, command: str) -> None:
    program = build(work, PRELUDE + """
        static KEEP void t_kept(int size, int n) { sink = size; sink = n; }
        static KEEP void t_default(int size, int n) { if (!size) size = 16; sink = size; sink = n; }
        int main(int argc, char **argv) { t_kept(7, argc); t_default(0, argc); }""", command)
    assert trace(work, program, "t_*") == [({"size": 7, "n": 1}, None), ({"size": GONE, "n": 1}, None)]


@pytest.mark.parametrize("command", ["gcc -O2", "newest gcc -O2",
                                     "newest gcc -O2 -flto -flto-partition=max",
                                     "clang -O2 -flto -fuse-ld=lld"])
def test_a_dropped_result_is_not_what_the_register_holds(work: Workspace, command: str) -> None:
    program = build(work, PRELUDE + """
        static KEEP long t_dropped(long *p) { *(volatile long *)p = 1; return *p + 8; }
        static KEEP long t_used(long n) { sink = n; return n + 8; }
        int main(int argc, char **argv) {
            long cell, kept = sink;
            t_dropped(&cell);
            sink = kept;
            sink = t_used(argc);
        }""", command)
    assert [result for _, result in trace(work, program, "t_*")] == [GONE, 9]


@pytest.mark.parametrize("command", ["clang++ -O2", "newest clang++ -O0"])
def test_the_parts_of_a_coroutine_return_nothing(work: Workspace, command: str) -> None:
    program = build(work, "#include <coroutine>\n" + PRELUDE + """
        struct Task {
            struct promise_type {
                Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
                std::suspend_always initial_suspend() { return {}; }
                std::suspend_always final_suspend() noexcept { return {}; }
                void return_void() {}
                void unhandled_exception() {}
            };
            std::coroutine_handle<> handle;
        };
        KEEP Task t_count(long from) { sink = from; co_return; }
        int main(int argc, char **) { Task t = t_count(argc + 4); escape(&t); t.handle.resume(); }
        """, f"{command} -std=c++20 -static-libstdc++", "main.cpp")
    run = work.record("-f", "t_count", "-f", "t_count.resume", "--", program)
    whole, resumed = run.calls
    assert whole["k"] == {"from": 5}
    assert resumed["r"] is None
    assert all(value == 5 or "?" in value for value in resumed["k"].values())


@pytest.mark.parametrize("command", ["g++ -O0", "g++ -O2", "newest g++ -O0"])
def test_classes_whose_passing_dwarf_does_not_show(work: Workspace, command: str) -> None:
    program = build(work, PRELUDE + """
        template <bool B> struct Box { long v; ~Box() requires B { sink = 0; } ~Box() = default; };
        struct Copy { long v; Copy(long v) : v(v) {} Copy(const Copy &o, int = 0) : v(o.v) {} };
        struct Plain { long v; Plain(long v) : v(v) {} Plain(const Plain &o, int) : v(o.v) {} };
        #define TWICE(name, type) __attribute__((noipa)) type name(type x, long n) { return {x.v + n}; }
        TWICE(t_trivial, Box<false>) TWICE(t_destroyed, Box<true>)
        TWICE(t_copied, Copy) TWICE(t_plain, Plain)
        int main() { t_trivial({1}, 20); t_destroyed({1}, 20); t_copied(1, 20); t_plain(1, 20); }
        """, f"{command} -std=c++20 -static-libstdc++", "main.cpp")
    assert trace(work, program, "t_*") == [({"x": {"v": 1}, "n": 20}, {"v": 21})] * 4


@pytest.mark.parametrize("command", ["rustc", "rustc -O"])
def test_a_closure_takes_its_captures_first(work: Workspace, command: str) -> None:
    program = build(work, """
        use std::hint::black_box;
        fn same<T>(closure: T) -> T { closure }
        fn main() {
            let (k, text) = (black_box(100), black_box(String::from("abc")));
            let borrows = same(#[inline(never)] |a: i32, b: i32| a + b + k);
            black_box(borrows(black_box(11), black_box(22)));
            let consumes = same(#[inline(never)] move |x: f64, n: usize| { drop(text); x * n as f64 });
            black_box(consumes(black_box(1.5), black_box(4)));
        }""", command, "main.rs")
    assert trace(work, program, "main::main::{{closure}}") == [
        ({"a": 11, "b": 22}, 133), ({"x": 1.5, "n": 4}, 6.0)]


@pytest.mark.parametrize("command, result", [("clang -O0", {"?": "unknown type"}),
                                             ("newest clang -O2", -6), ("newest gcc -O0", -6)])
def test_integers_of_any_width(work: Workspace, command: str, result: Any) -> None:
    program = build(work, PRELUDE + """
        KEEP _BitInt(40) t_take(_BitInt(40) a, unsigned _BitInt(7) b, _BitInt(13) c) {
            sink = b; sink = c; return a - 5;
        }
        int main(int argc, char **argv) { sink = t_take(-argc, argc + 99, -argc - 4000); }""", command)
    arguments: dict[str, Any] = {"a": -1, "b": 100, "c": -4001}
    if command == "clang -O0" and major_version("clang") == 19:  # see the limits in docs/values.md
        arguments |= {"a": result, "c": result}
    assert trace(work, program, "t_*") == [(arguments, result)]


@pytest.mark.parametrize("command", ["gcc -O0", "gcc -O2", "clang -O0", "clang -O2"])
def test_microsofts_convention(work: Workspace, command: str) -> None:
    program = build(work, PRELUDE + """
        struct pair { long low, high; };
        struct floats { float x, y; };
        #define MS __attribute__((ms_abi, noinline, weak))
        MS struct pair t_mixed(long a, double b, struct pair c, int d, float e) {
            return (struct pair){a + c.low + d, b * e + c.high};
        }
        MS struct floats t_none(void) { escape(""); return (struct floats){1.5, 2.5}; }
        int main(void) { t_mixed(1, 2.0, (struct pair){3, 4}, 5, 6.0f); t_none(); }""", command)
    assert trace(work, program, "t_*") == [
        ({"a": 1, "b": 2.0, "c": {"low": 3, "high": 4}, "d": 5, "e": 6.0}, {"low": 9, "high": 16}),
        ({}, {"x": 1.5, "y": 2.5})]


@pytest.mark.parametrize("command", ["gfortran -O0", "gfortran -O2 -fno-inline -fno-ipa-cp -fno-ipa-sra"])
def test_fortran(work: Workspace, command: str) -> None:
    program = build(work, """
        module m
        contains
          real function t_scale(n, x, v)
            integer, intent(in) :: n, v(3)
            real, value :: x
            t_scale = x * n + sum(v)
          end function
        end module
        program demo
          use m
          print *, t_scale(21, 2.5, [1, 2, 3])
        end program""", command, "main.f90")
    assert trace(work, program, "*t_scale") == [({"n": 21, "x": 2.5, "v": [1, 2, 3]}, 58.5)]


def test_ada(work: Workspace) -> None:
    work.write("main.adb", """
        procedure Main is
           function Scale (N : Integer; X : Float) return Float is
           begin
              return Float (N) * X;
           end Scale;
           function Split (N : Integer; Rest : out Integer) return Integer is
           begin
              Rest := N mod 4;
              return N / 4;
           end Split;
           F : Float := Scale (21, 2.5);
           R : Integer;
           Q : Integer := Split (23, R);
        begin
           null;
        end Main;""")
    work.shell("gnatmake -q -g main.adb -o prog")
    scale, (arguments, result) = trace(work, "./prog", "main__s*")
    assert scale == ({"n": 21, "x": 2.5}, 52.5)
    assert arguments == {"n": 23, "rest": {"?": "unknown location"}}
    assert result == {"?": "unknown location"}


def test_zig_passes_a_hidden_argument(work: Workspace) -> None:
    work.write("main.zig", """
        noinline fn twice(n: i32, small: u3) i32 { return 2 * n + small; }
        noinline fn check(n: i32) !void { if (twice(n, 5) != 47) return error.Wrong; }
        export fn main() c_int { check(21) catch return 1; return 0; }
        pub const panic = @import("std").debug.no_panic;""")
    work.shell(f"{newest('zig')} build-obj -fllvm -fPIC -fno-stack-check --global-cache-dir cache main.zig\n"
               "gcc -o prog main.o")
    assert trace(work, "./prog", "main.twice") == [({"n": 21, "small": 5}, 47)]


@pytest.mark.parametrize("command", [
    "clang -O1 -pg -mfentry", "newest clang -O2 -pg -mfentry", "gcc -O0 -pg",
    "gcc -O2 -mfunction-return=thunk -fcf-protection=none"])
def test_sleds_and_thunks_hide_nothing(work: Workspace, command: str) -> None:
    program = build(work, PRELUDE + """
        static KEEP int t_area(int side, double scale) { sink = side; return side * side * scale; }
        int main(int argc, char **argv) { sink = t_area(argc + 2, argc * 2.0); }""", command)
    [call] = work.record("--exits", "ret", "-f", "t_area", "--", program).calls
    assert (call["k"], call["r"]) == ({"side": 3, "scale": 2.0}, 18)


def test_an_address_on_the_stack_is_not_taken_for_the_value(work: Workspace) -> None:
    program = build(work, PRELUDE + """
        struct Owner { long a, b; ~Owner() { sink = 0; } };
        KEEP long t_last(long a, long b, long c, long d, long e, long f, Owner o) {
            return a + b + c + d + e + f + o.a + o.b;
        }
        int main(int n, char **) { sink = t_last(n, n, n, n, n, n, {n + 1L, n + 2L}); }
        """, "clang++ -O2", "main.cpp")
    [(arguments, result)] = trace(work, program, "t_*")
    assert (arguments["o"], result) == ({"a": 2, "b": 3}, 11)


def test_a_mark_in_the_prologue_shows_no_stale_slot(work: Workspace) -> None:
    program = build(work, """volatile long sink;
        void store(long n)
        {
            sink = n;
        }
        int main(void) { store(41); }""", "gcc -O0")
    run = work.record("--mark", "main.c:3=early,n", "--mark", "main.c:4=late,n", "-f", "store", "--", program)
    first, second = (mark["k"]["n"] for mark in run.lines("mark"))
    assert first in (41, {"?": "disputed location"}) and second == 41


def is_marker(value: Any) -> bool:
    return isinstance(value, dict) and "?" in value


@pytest.mark.parametrize("command", ["clang -O2", "newest clang -O2"])
def test_a_leaf_that_makes_its_frame_with_a_push(work: Workspace, command: str) -> None:
    program = build(work, PRELUDE + """
        #define USE(x) do { volatile __auto_type copy = (x); } while (0)
        KEEP __attribute__((ms_abi)) void t_leaf(long a, long b, long c, long d, int e, int f, int g, int h) {
            __asm__ volatile("" ::: "rsi");
            USE(e); USE(f); USE(g); USE(h);
        }
        int main(int argc, char **argv) { t_leaf(argc, argc, argc, argc, argc + 4, argc + 5, argc + 6, argc + 7); }""", command)
    [(arguments, _)] = trace(work, program, "t_*")
    assert [arguments[name] for name in "efgh"] == [5, 6, 7, 8]


def test_an_argument_that_is_exchanged_with_a_dropped_constant(work: Workspace) -> None:
    program = build(work, """
        use std::hint::black_box;
        #[inline(never)] fn t_swap(mut a: i64, mut b: i64) {
            black_box("first"); std::mem::swap(&mut a, &mut b); black_box(&a); black_box(&b);
        }
        #[inline(never)] fn t_keep(a: i64, b: i64) { black_box(&a); black_box(&b); }
        fn main() { t_swap(black_box(1), 1000); t_keep(1000, black_box(2)); }""", "rustc -O", "main.rs")
    (swapped, _), (kept, _) = trace(work, program, "main::t_*")
    assert all(is_marker(swapped[name]) or swapped[name] == value for name, value in (("a", 1), ("b", 1000)))
    assert kept == {"a": GONE, "b": 2}


@pytest.mark.parametrize("command", ["gcc -O2 -fipa-cp-clone", "newest clang -O2"])
def test_the_result_of_an_altered_ms_abi_function(work: Workspace, command: str) -> None:
    program = build(work, PRELUDE + """
        volatile long double stored = 2.5;
        static KEEP __attribute__((ms_abi)) long double t_wide(long kept, long constant) {
            sink = kept + constant;
            return stored;
        }
        int main(int argc, char **argv) { stored = t_wide(argc, 3); }""", command)
    [(_, result)] = trace(work, program, "t_*")
    assert is_marker(result) or result == 2.5


def test_what_is_overwritten_after_a_branch_need_not_have_been_passed(work: Workspace) -> None:
    program = build(work, PRELUDE + """
        struct __attribute__((packed)) pair { char first; long second; };
        struct pair other = {5, 6};
        KEEP __attribute__((ms_abi)) void t_replace(struct pair given) {
            volatile long copy;
            if (sink) copy = 1;
            given = other;
            copy = given.first, copy = given.second;
        }
        int main(int argc, char **argv) { t_replace((struct pair){argc, argc + 1}); }""", "newest clang -O2")
    [(arguments, _)] = trace(work, program, "t_*")
    assert arguments["given"] in (GONE, {"first": 1, "second": 2})


@pytest.mark.parametrize("command", ["clang -O0", "newest clang -O0"])
def test_widths_that_dwarf_leaves_out(work: Workspace, command: str) -> None:
    program = build(work, """
        struct __attribute__((packed)) bits { unsigned char low : 7; unsigned whole : 32; };
        void t_widths(struct bits bits, _BitInt(65) narrow, _BitInt(126) wide) {}
        int main(void) { t_widths((struct bits){1, 1000}, -5, -6); }""", command)
    [(arguments, _)] = trace(work, program, "t_*")
    assert arguments["bits"]["low"] == 1
    for shown, value in (arguments["bits"]["whole"], 1000), (arguments["narrow"], -5), (arguments["wide"], -6):
        assert shown == value or (is_marker(shown) and not command.startswith("newest"))


def test_a_mark_does_not_show_the_constant_that_a_variable_began_with(work: Workspace) -> None:
    program = build(work, """#include <sstream>
        volatile double sink;
        __attribute__((noinline)) void decode(const char *text, double &out) {
            double value = 0;
            std::istringstream in(text);
            if (!(in >> value)) return;
            sink = 1;
            out = value;
        }
        int main() { double out; decode("2.5", out); }""", "clang++ -O2", "main.cpp")
    [mark] = work.record("-f", "main", "--mark", "main.cpp:7,value", "--", program).lines("mark")
    assert is_marker(mark["k"]["value"]) or mark["k"]["value"] == 2.5


def test_a_bool_that_is_neither_true_nor_false_is_invalid(work: Workspace) -> None:
    """gcc can give a bool the place of a whole byte, of which it is one bit."""
    program = build(work, PRELUDE + """
        struct flags { _Bool set, unset, never_written; };
        KEEP void t_show(struct flags *flags) { escape(flags); }
        int main(void) { unsigned char bytes[] = {1, 0, 106}; t_show((struct flags *)bytes); }""", "gcc -O0")
    [call] = work.record("-f", "t_show", "--", program).calls
    assert {name: value for name, value in call["k"]["flags"].items() if name != "@"} \
        == {"set": True, "unset": False, "never_written": {"?": "invalid"}}


def test_list_shows_places_and_evidence(work: Workspace) -> None:
    program = build(work, PRELUDE + """
        struct mixed { long n; double x; };
        KEEP double whole(struct mixed m, const char *text) { escape(text); return m.n * m.x; }
        static KEEP long trimmed(long id, long count) { escape(&count); escape(&id); return sink; }
        int main(int argc, char **argv) {
            trimmed(1000, argc);
            return whole((struct mixed){argc, 2}, argv[0]);
        }""", "clang -O2")
    listed = {function["name"]: function["arguments"] + function["results"] for function
              in json.loads(work.tracer("list", "--json", program).stdout)["functions"]}
    assert [(value["name"], value["location"], value["marker"]) for value in listed["whole"]] == [
        ("m", "0:rdi, 8:xmm0", None), ("text", "rsi", None), (None, "xmm0", None)]
    assert listed["whole"][1]["evidence"] == ["convention", "dwarf"]
    dropped, count, result = listed["trimmed"]
    assert (dropped["location"], dropped["evidence"]) == (None, []) and dropped["marker"]
    second = "code" if major_version("clang") == 14 else "prologue"
    assert (count["location"], count["evidence"]) == ("rdi", ["dwarf", second])
    assert (result["marker"], result["why"]) == ("optimized out", "no caller reads it")
    lines = [line.split() for line in work.tracer("list", program).stdout.splitlines()]
    assert ["count", "rdi", "dwarf", "+", second] in lines
    assert "r - <optimized out>: no caller reads it".split() in lines
