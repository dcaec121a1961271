"""Arguments and results of C and C++ functions, across compilers."""

import re
from typing import Any

import pytest
from harness import Recording, Workspace

pytestmark = pytest.mark.bpf

C_COMPILERS = ["gcc -g -O0", "gcc -gdwarf-4 -O2", "clang -g -O0", "clang -g -O2"]
CXX_COMPILERS = ["g++ -g -O0", "g++ -g -O2", "clang++ -g -O0", "clang++ -stdlib=libc++ -g -O2"]
PRELUDE = """
#define KEEP __attribute__((noinline, weak))
#define USE(x) __asm__ volatile("" : : "r"(&(x)) : "memory")
"""


def without_addresses(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_addresses(item) for key, item in value.items() if key != "@"}
    if isinstance(value, list):
        return [without_addresses(item) for item in value]
    return "ADDRESS" if isinstance(value, str) and re.fullmatch("0x[0-9a-f]{6,}", value) else value


def seen(run: Recording) -> list[tuple[str, Any, Any]]:
    assert run.status == 0, run.stderr
    return [(call["fn"], without_addresses(call["k"]), without_addresses(call["r"]))
            for call in run.calls]


C_KINDS = PRELUDE + r"""
#include <stdarg.h>
#include <stdint.h>
struct tagged { int kind; union { int whole; float real; }; struct { short x, y; }; };
struct names { const char *all[3]; char full[4]; uint8_t bytes[3]; int grid[2][2]; };
struct flexible { int count; int items[]; };
struct opaque;
struct nothing {};
KEEP int t_anonymous(struct tagged t) { USE(t); return 0; }
KEEP int t_arrays(struct names *n) { USE(n); return 0; }
KEEP int t_pointers(struct flexible *f, struct opaque *o, int *i, char **v,
                    int (*g)(struct names *)) {
    USE(f); USE(o); USE(i); USE(v); USE(g); return 0;
}
KEEP int t_empty(int a, struct nothing n, int b) { USE(a); USE(b); return 0; }
KEEP unsigned __int128 t_wide(__int128 n) { return -n; }
KEEP long double t_extended(long double x, __float128 q) { USE(q); return x / 10; }
KEEP float t_small(double tiny, double zero, float big) { USE(tiny); USE(zero); return big; }
KEEP int t_variadic(const char *format, double scale, ...) {
    va_list rest; va_start(rest, scale); USE(format); USE(scale); return va_arg(rest, int);
}
KEEP int t_reassigned(int a, int b, int n) { a = b; n--; USE(a); return n; }
int main(void) {
    int i = 1; char *v = "v";
    t_anonymous((struct tagged){1, {.real = 1}, {2, 3}});
    t_arrays(&(struct names){{"a", 0, "c"}, "full", {1, 0, 2}, {{1, 2}, {3, 4}}});
    t_pointers(&(struct flexible){0}, (struct opaque *)&i, &i, &v, t_arrays);
    t_empty(1, (struct nothing){}, 2);
    t_wide(-((__int128)1 << 100));
    t_extended(1, 2.5);
    t_small(5e-324, -0.0, 3.4028235e38f);
    t_variadic("%d", 0.5, 7);
    t_reassigned(1, 2, 3);
}
"""


@pytest.mark.parametrize("compiler", C_COMPILERS)
def test_c_types(work: Workspace, compiler: str) -> None:
    run = work.record("-f", "t_*", "--", work.build(C_KINDS, compiler))
    *calls, (_, reassigned, _) = seen(run)
    assert calls == [
        ("t_anonymous", {"t": {"kind": 1, "whole": 0x3F800000, "real": 1.0, "x": 2, "y": 3}}, 0),
        ("t_arrays", {"n": {"all": ["a", None, "c"], "full": "full", "bytes": [1, 0, 2],
                            "grid": [[1, 2], [3, 4]]}}, 0),
        ("t_pointers", {"f": {"count": 0, "items": {"?": "unknown length"}},
                        **dict.fromkeys("oivg", "ADDRESS")}, 0),
        ("t_empty", {"a": 1, "n": {}, "b": 2}, 0),
        ("t_wide", {"n": -2**100}, 2**100),
        ("t_extended", {"x": 1.0, "q": 2.5}, 0.1),
        ("t_small", {"tiny": 5e-324, "zero": -0.0, "big": 3.4028235e38}, 3.4028235e38),
        ("t_variadic", {"format": "%d", "scale": 0.5}, 7),
    ]
    assert reassigned["a"] in (1, {"?": "optimized out"})
    assert (reassigned["b"], reassigned["n"]) == (2, 3)


CXX_KINDS = PRELUDE + r"""
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>
using std::string, std::vector;
struct Base { int id = 1; };
struct Other { int id = 2; short extra = 3; };
struct Derived : Base, Other { virtual ~Derived() {} string name = "derived"; };
struct Empty {};
struct Owner { int n; KEEP ~Owner() { USE(n); } };
struct Item { string name; vector<int> sizes; };
struct Tree { vector<Tree> children; };
KEEP int t_bases(const Derived &d) { USE(d); return 0; }
KEEP Empty t_empty(Empty e, int after) { USE(after); return e; }
KEEP Owner t_hidden(Owner o, int after) { return Owner{o.n + after}; }
KEEP string t_string(string s, const string *p, std::string_view v) { return s + *p + string(v); }
KEEP vector<string> t_strings(const vector<string> &all) { return {all.back()}; }
KEEP int t_items(vector<Item> items, const vector<char> &bytes) {
    USE(items); USE(bytes); return 0;
}
KEEP int t_tree(const Tree &tree) { USE(tree); return 0; }
KEEP std::optional<int> t_optional(std::optional<string> s) { USE(s); return {}; }
KEEP int t_owned(std::unique_ptr<Base> u, const char &c, std::array<int, 2> a) {
    USE(u); USE(c); USE(a); return 0;
}
KEEP int t_members(int Base::*data, void (Base::*method)(), int after) {
    USE(data); USE(method); USE(after); return 0;
}
volatile long total;
template <typename... T> KEEP void t_pack(T... all) { total = (all + ...); }
template void t_pack(int, long);
int main() {
    string middle("nul\0inside, and too long to be inline", 37);
    t_bases(Derived());
    t_empty({}, 4);
    t_hidden({5}, 6);
    t_string("short", &middle, "view");
    t_strings({"", "one", "a string that lives on the heap"});
    t_items({{"a", {1, 2}}, {"b", {}}}, {'x', 'y'});
    t_tree({{{{{{{{{}}}}}}}, {}}});
    t_optional("some");
    t_owned(std::make_unique<Base>(), 'c', {7, 8});
    t_members(&Base::id, nullptr, 9);
    t_pack(1, 2L);
}
"""


@pytest.mark.parametrize("compiler", CXX_COMPILERS)
def test_cxx_types(work: Workspace, compiler: str) -> None:
    run = work.record("-f", "t_*", "--", work.build(CXX_KINDS, f"{compiler} -std=c++17", "main.cc"))
    *calls, (_, members, _), _ = seen(run)
    middle = "nul\0inside, and too long to be inline"
    heap = "a string that lives on the heap"
    deep = {"children": [{"children": [{"children": [{"children": ["…"]}]}]}, {"children": []}]}
    assert calls == [
        ("t_bases", {"d": {"id": 1, "Other::id": 2, "extra": 3, "name": "derived"}}, 0),
        ("t_empty", {"e": {}, "after": 4}, {}),
        ("t_hidden", {"o": {"n": 5}, "after": 6}, {"n": 11}),
        ("t_string", {"s": "short", "p": middle, "v": "view"}, f"short{middle}view"),
        ("t_strings", {"all": ["", "one", heap]}, [heap]),
        ("t_items", {"items": [{"name": "a", "sizes": [1, 2]}, {"name": "b", "sizes": []}],
                     "bytes": "xy"}, 0),
        ("t_tree", {"tree": deep}, 0),
        ("t_optional", {"s": "some"}, None),
        ("t_owned", {"u": {"id": 1}, "c": "ADDRESS", "a": [7, 8]}, 0),
    ]
    assert members["after"] == 9
    assert run.calls[-1]["a"] + list(run.calls[-1]["k"].values()) == [1, 2]


@pytest.mark.parametrize("compiler", C_COMPILERS)
def test_another_convention_gives_no_false_value(work: Workspace, compiler: str) -> None:
    program = work.build(PRELUDE + """
        KEEP __attribute__((ms_abi)) long windows(long a, long b, long c) { return a * b - c; }
        int main(void) { return windows(2, 3, 6); }""", compiler)
    [(_, arguments, result)] = seen(work.record("-f", "windows", "--", program))
    for name, passed in {"a": 2, "b": 3, "c": 6}.items():
        assert arguments[name] == passed or "?" in arguments[name]
    assert result == 0


@pytest.mark.parametrize("compiler", ["gcc -g -O3", "clang -g -O2"])
def test_what_optimisers_do_to_local_functions(work: Workspace, compiler: str) -> None:
    program = work.build("""
        #include <stdio.h>
        #define LOCAL static __attribute__((noinline))
        struct big { long a, b, c; };
        LOCAL int t_ignored(int n) { printf("%d", n); return n + 100; }
        LOCAL struct big t_big(long n) { printf("%ld", n); return (struct big){n, n + 1, n + 2}; }
        int main(int argc, char **argv) {
            t_ignored(argc);
            struct big big = t_big(argc);
            printf("%p", &big);
        }""", compiler)
    ignored, big = seen(work.record("-f", "t_*", "--", program))
    assert ignored[1] == {"n": 1} and ignored[2] in (101, {"?": "optimized out"})
    assert big == ("t_big", {"n": 1}, {"a": 1, "b": 2, "c": 3})


@pytest.mark.parametrize("compiler", C_COMPILERS)
def test_an_alignment_that_dwarf_does_not_state(work: Workspace, compiler: str) -> None:
    program = work.build(PRELUDE + """
        struct three { long a, b, c; };
        struct __attribute__((packed)) loose { long double x; long y, z; };
        struct __attribute__((aligned(32))) strict { long n; };
        KEEP void take(struct three t, struct loose l, struct strict s) { USE(t); USE(l); USE(s); }
        int main(void) {
            take((struct three){1, 2, 3}, (struct loose){4, 5, 6}, (struct strict){7});
        }
        """, compiler)
    [call] = work.record("-f", "take", "--", program).calls
    assert call["k"] == {"t": {"a": 1, "b": 2, "c": 3}, "l": {"x": 4.0, "y": 5, "z": 6},
                         "s": {"n": 7}}


def test_without_types_the_registers_are_shown(work: Workspace) -> None:
    program = work.build(PRELUDE + """
        KEEP long six(long a, long b, long c, long d, long e, long f) {
            return a + b + c + d + e - f;
        }
        int main(void) { six(1, -2, 3, 4, 5, 6); }""", "gcc -O2")
    [call] = work.record("-f", "six", "--", program).calls
    assert (call["a"], call["k"], call["r"]) == ([1, -2, 3, 4, 5, 6], {}, 5)


def test_constant_assigned_to_a_parameter_is_not_taken_for_its_argument(work: Workspace) -> None:
    program = work.build("""
        #include <stdio.h>
        static __attribute__((noinline)) int reset(int level, int other) {
            level = 7;
            return printf("%d %d\\n", level, other);
        }
        int main(int argc, char **argv) { return reset(argc + 40, argc) + reset(argc, argc + 1) < 0; }
        """, "clang -O2 -g")
    calls = work.record("-f", "reset", "--", program).calls
    assert [call["k"] for call in calls] == [
        {"level": {"?": "optimized out"}, "other": other} for other in (1, 2)]


def test_string_whose_nul_is_the_first_byte_that_a_read_meets(work: Workspace) -> None:
    program = work.build(PRELUDE + r"""
        #include <string.h>
        static char pages[8192] __attribute__((aligned(4096)));
        KEEP int say(const char *text) { USE(text); return 0; }
        int main(void) { return say("") + say(strcpy(pages + 4096 - 3, "end")); }""")
    assert [call["k"]["text"] for call in work.record("-f", "say", "--", program).calls] == ["", "end"]
