"""Types for code with no debug information: --signature, --header and the calls of libc."""

import pytest
from harness import Workspace

pytestmark = pytest.mark.bpf

HEADER = """
#include <stdint.h>
#define NAME_SIZE (2 * 4)
typedef struct shelf shelf;
typedef enum { SMALL = 1 << 0, LARGE = 1 << 4 } size;
typedef struct { char name[NAME_SIZE]; unsigned fresh : 1; size size; } item;
struct point { int32_t x, y; };
int shop_put(shelf *, const item *what, struct point where);
int64_t shop_total(int count, const int16_t prices[count]);
"""

LIBRARY = """
#include "shop.h"
int shop_put(shelf *s, const item *what, struct point where) { return what->size - where.y; }
int64_t shop_total(int count, const int16_t prices[count]) { return prices[0] + prices[1]; }
"""

PROGRAM = """
#include "shop.h"
int main(void) {
    shop_put(0, &(item){"tea", 1, LARGE}, (struct point){-1, 20});
    shop_total(2, (int16_t[]){-300, 5});
}
"""


@pytest.fixture
def shop(work: Workspace) -> str:
    work.write("include/shop.h", HEADER)
    work.write("shop.c", LIBRARY)
    work.shell("gcc -O2 -s -shared -fPIC -Iinclude -o libshop.so shop.c")
    return work.build(PROGRAM, "gcc -s -Iinclude -Wl,--no-as-needed,-rpath,. libshop.so")


@pytest.mark.parametrize("header", ["include/shop.h", "shop.h"])
def test_a_header_types_a_whole_library(work: Workspace, shop: str, header: str) -> None:
    run = work.record("--header", header, "-f", "shop_*", "--", shop, env={"CPATH": "include"})
    put, total = run.calls
    del put["k"]["what"]["@"]
    assert put["a"] == [None]
    assert put["k"] == {"what": {"name": "tea", "fresh": 1, "size": "LARGE"},
                        "where": {"x": -1, "y": 20}}
    assert put["r"] == -4
    assert (total["k"], total["r"]) == ({"count": 2, "prices": [-300, 5]}, -295)


def test_a_signature_defines_its_own_types(work: Workspace, shop: str) -> None:
    signature = "int shop_put(shelf *shelf, const char *name, struct { int x; unsigned y; } at)"
    (put,) = work.record("--signature", signature, "--", shop).calls
    assert put["k"] == {"shelf": None, "name": "tea", "at": {"x": -1, "y": 20}}


def test_a_signature_beats_a_header_and_uses_its_types(work: Workspace, shop: str) -> None:
    (put,) = work.record("--signature", "int shop_put(long none, void *p, struct point at)",
                         "--header", "include/shop.h", "--", shop).calls
    assert (put["k"]["none"], put["k"]["at"]) == (0, {"x": -1, "y": 20})


def test_libc_is_known_and_its_empty_buffers_are_not_read(work: Workspace) -> None:
    program = work.build(r"""
        #include <unistd.h>
        int main(void) {
            char stale[] = "stale";
            return write(1, "ab\0cdef", 4) + read(0, stale, 5) != 4;
        }""", "gcc -s")
    run = work.record("--", program)
    assert run.calls_of("write")[0]["k"] == {"fd": 1, "buf": "ab\0c", "count": 4}
    assert run.calls_of("read")[0]["k"]["buf"].startswith("0x")


@pytest.mark.parametrize(("words", "message"), [
    (["--signature", "int f(const char *s long n)"],
     "expected ',' or ')'\n  int f(const char *s long n)\n" + " " * 22 + "^"),
    (["--signature", "int f(point p)"], "unknown type 'point'"),
    (["--header", "broken.h"], "broken.h:2:"),
    (["--header", "absent.h"], "absent.h"),
])
def test_a_mistake_starts_nothing(work: Workspace, words: list[str], message: str) -> None:
    work.write("broken.h", "int f(void);\nint g(int a,, int b);\n")
    done = work.tracer("run", *words, "--", "touch", "started")
    assert done.returncode == 125
    assert message in done.stderr
    assert not (work.path / "started").exists()
    assert not work.runs()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16", "utf-16le"])
def test_a_header_as_windows_saves_it(work: Workspace, shop: str, encoding: str) -> None:
    (work.path / "saved.h").write_text("// café\n" + HEADER.rstrip(), encoding, newline="\r\n")
    clean, saved = (work.tracer("list", shop, "-f", "shop_*", "--header", header)
                    for header in ("include/shop.h", "saved.h"))
    if "16" in encoding:
        assert "it is UTF-16 text" in saved.stderr
    else:
        assert saved.stdout == clean.stdout and "struct point where" in clean.stdout


def test_a_missing_compiler_is_explained(work: Workspace, shop: str) -> None:
    done = work.tracer("list", shop, "--header", "include/shop.h", env={"CC": "no-such-compiler"})
    assert done.returncode == 2
    assert "no C compiler could be run" in done.stderr
