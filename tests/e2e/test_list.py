"""`tracer list`, and through it what the options choose. Nothing here records."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import TRACER


def listed(work, *words):
    done = work.tracer("list", "--json", *words)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def names(work, *words):
    return sorted(function["name"] for function in listed(work, *words)["functions"])


def refused(work, *words):
    done = work.tracer("list", *words)
    assert (done.returncode, done.stdout) == (2, "")
    return done.stderr


C = r"""
#include <stdio.h>
#define KEEP __attribute__((noipa))
int lib_price(int net);
static inline __attribute__((always_inline)) int folded(int n) { return printf("%d\n", n); }
KEEP int leaf(const char *text, int n) { return text[n]; }
KEEP long depth(long n) { return n ? printf("%ld\n", depth(n - 1)) + 1 : 0; }
KEEP int original(void) { return 3; }
int nickname(void) __attribute__((alias("original")));
int main(int argc, char **argv) { return leaf(*argv, 0) + depth(argc) + lib_price(folded(argc)); }
"""


@pytest.fixture
def program(work):
    work.write("src/price.c", "int lib_price(int net) { return net + 1; }\n"
                              "int lib_unused(void) { return 0; }")
    work.shell("gcc -O2 -g -shared -fPIC -o libprice-1.so src/price.c")
    work.write("main.c", C)
    work.shell("gcc -O2 -g -o prog main.c -L. -lprice-1 -Wl,-rpath,'$ORIGIN'")
    return "./prog"


def test_shows_signature_source_exit_and_cost(work, program):
    listing = listed(work, program, "-f", "leaf", "-f", "depth")
    leaf, depth = (next(f for f in listing["functions"] if f["name"] == name)
                   for name in ("leaf", "depth"))
    assert leaf["signature"] == "int leaf(const char *text, int n)"
    assert (Path(leaf["source"]).name, leaf["line"]) == ("main.c", 6)
    assert (leaf["exit"], depth["exit"]) == ("uretprobe", "ret")
    assert "itself" in depth["why"] and depth["exits"] > 0 and depth["cost"] > 0
    assert listing["totals"]["stepped_entries"] == sum(
        function["entry"] == "stepped" for function in (leaf, depth))

    text = work.tracer("list", program, "-f", "leaf").stdout
    assert "uretprobe" in text and "main.c:6" in text and leaf["signature"] in text
    forced = listed(work, program, "-f", "leaf", "--exits", "ret")["functions"][0]
    assert (forced["exit"], forced["why"]) == ("ret", "--exits ret")


@pytest.mark.parametrize(("words", "expected"), [
    ("-f lib_price -f le?f", "leaf lib_price"),
    ("-f * -x main -x libprice:*unused -x original", "depth leaf lib_price"),
    ("-f libprice:*", "lib_price lib_unused"),
    ("-f ./libprice-1.so:*price", "lib_price"),
    ("-f nickname", "nickname"),
    ("-f nick* -f original", "original"),
    ("-f puts -f putc*", "puts"),
    ("-f libc:putcha?", "putchar"),
    ("--source src/*.c -f leaf", "leaf lib_price lib_unused"),
    ("--source src", "lib_price lib_unused"),
    ("-x nickname", "depth leaf main"),
])
def test_selection(work, program, words, expected):
    assert names(work, program, *words.split()) == expected.split()


def test_order_of_type_sources(work, program):
    def signature(*words):
        return listed(work, program, *words)["functions"][0]["signature"]

    work.write("api.h", "int lib_price(int from_header); int puts(const char *from_header);")
    assert signature("-f", "lib_price", "--header", "api.h") == "int lib_price(int net)"
    assert signature("--signature", "int lib_price(int mine)") == "int lib_price(int mine)"
    assert "from_header" in signature("-f", "puts", "--header", "api.h")
    assert signature("-f", "puts").startswith("int puts(const char *")
    work.shell("strip libprice-1.so")
    assert signature("-f", "lib_price") is None
    assert "from_header" in signature("-f", "lib_price", "--header", "api.h")


def test_a_name_of_the_program_leaves_private_namesakes_in_libc_alone(work):
    program = work.build("void cleanup(void) {} int main() {}", "gcc")
    assert names(work, program, "-f", "cleanup") == ["cleanup"]


def test_libc_types_are_not_given_to_a_namesake(work):
    program = work.build("double read(double x) { return x; } int main() {}", "gcc -fno-builtin")
    assert listed(work, program, "-f", "prog:read")["functions"][0]["signature"] is None


@pytest.mark.parametrize(("words", "said"), [
    ("-f lib_pirce", "did you mean lib_price (libprice-1.so)"),
    ("-f libpr:lib_price", "none of those files is libpr"),
    ("-f putcha?", "a glob reaches the language's runtime only by name"),
    ("-f libc:", "names no function"),
    ("--source nothing.c", "no function's source file matches 'nothing.c'"),
    ("-f leaf --mark main.c", "expected FILE:LINE"),
    ("-f leaf --mark main.c:6x", "not a line's number"),
    ("-f leaf --mark main.c:6,nothing", "there is no variable 'nothing'"),
    ("-f leaf --mark usdt:python", "expected usdt:PROVIDER:NAME"),
    ("--pid 1", "either a FILE or --pid"),
])
def test_mistakes_are_explained(work, program, words, said):
    assert said in refused(work, program, *words.split())


def test_partial_misses_and_skips_are_listed(work, program):
    listing = listed(work, program, "-f", "leaf", "-f", "nothing", "-f", "prog:_start",
                     "--mark", "main.c:6=here", "--mark", "main.c:999")
    assert listing["unmatched"] == ["nothing", "main.c:999"]
    assert [skipped["name"] for skipped in listing["skipped"]] == ["_start"]
    assert [mark["name"] for mark in listing["marks"]] == ["here"]


def test_library_script_process_and_other_files(work, program):
    assert names(work, "libprice-1.so") == ["lib_price", "lib_unused"]
    work.write("script", f"#!{work.path}/prog\n")
    assert names(work, "script", "-f", "leaf") == ["leaf"]
    process = work.start("sh", "-c", "echo ready; read line")
    process.stdout.readline()
    assert names(work, "--pid", process.pid, "-f", "libc:getpid") == ["getpid"]
    assert "ELF" in refused(work, "main.c")
    assert "no-such-file" in refused(work, "./no-such-file")


def test_needs_no_root(work):
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        tracer = shutil.copy(TRACER, directory)
        user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        done = work.run(tracer, "list", "/bin/sh", "-f", "getpid", cwd=directory, **user)
    assert done.returncode == 0 and "getpid" in done.stdout


def test_names_cannot_steer_the_terminal(work, program):
    work.run("objcopy", "--strip-debug", "--redefine-sym", "leaf=le\x1b[2Jaf", "prog")
    assert "le\\x1b[2Jaf" in work.tracer("list", program).stdout
    assert "le\x1b[2Jaf" in names(work, program)


CXX = r"""
#include <stdexcept>
#include <string>
#include <vector>
#define KEEP __attribute__((noinline))
namespace geo {
struct Vec {
    int x;
    KEEP int operator*(int n) const { return x * n; }
    KEEP int operator+(int n) const { return x + n; }
    KEEP int operator[](int n) const { return x - n; }
    KEEP bool operator<(int n) const { return x < n; }
    KEEP int operator<<(int n) const { return x << n; }
};
template <typename T> struct Box { template <typename U> KEEP U get(U u) { return u; } };
KEEP int area(int a) { return a; }
KEEP int area(int a, int b) { return a * b; }
}
std::vector<std::string> words{"one"};
int main(int n, char **argv) {
    if (n > 5) throw std::runtime_error(words[0]);
    geo::Vec v{n};
    return v * 1 + (v + 2) + v[3] + (v < 4) + (v << 5) + geo::area(n) + geo::area(n, n) +
           geo::Box<int>().get(n) + *geo::Box<long>().get(*argv);
}
"""
OPERATORS = [f"geo::Vec::operator{sign}" for sign in ("*", "+", "<", "<<", "[]")]
GETS = ["geo::Box<int>::get<int>", "geo::Box<long>::get<char*>"]


def test_cxx_names(work):
    program = work.build(CXX, "g++ -g", "main.cpp")
    for name in OPERATORS + GETS:
        assert names(work, program, "-f", name) == [name]
    assert names(work, program, "-f", "geo::Vec::op*") == OPERATORS
    assert names(work, program, "-f", "geo::Box::get") == GETS
    assert names(work, program, "-f", "geo::Box<int>::get") == GETS[:1]
    assert names(work, program, "-f", "geo::area") == ["geo::area"] * 2
    assert names(work, program, "-f", "_ZN3geo4areaEii") == ["geo::area"]
    assert "did you mean geo::area" in refused(work, program, "-f", "area")


@pytest.mark.parametrize("compiler", ["g++ -g", "clang++", "g++ -g -static", "g++ -static"])
def test_default_in_cxx(work, compiler):
    program = work.build(CXX, compiler, "main.cpp")
    assert names(work, program) == GETS + OPERATORS + ["geo::area", "geo::area", "main"]


RUST = """
struct Stack<T>(Vec<T>);
impl<T> Stack<T> { fn push(&mut self, item: T) { self.0.push(item) } }
impl<T> std::fmt::Display for Stack<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result { write!(f, "{}", self.0.len()) }
}
fn main() { let mut stack = Stack(vec![]); stack.push(1); println!("{}", stack); }
"""


@pytest.mark.parametrize("flags", ["-g", "-C symbol-mangling-version=v0"])
def test_rust_names_and_default(work, flags):
    program = work.build(RUST, f"rustc {flags} --crate-name app", "main.rs")
    chosen = [names(work, program, "-f", f"app::{name}")
              for name in ("main", "Stack::push", "Stack::fmt")]
    assert [len(one) for one in chosen] == [1, 1, 1]
    assert names(work, program) == sorted(name for one in chosen for name in one)


@pytest.mark.parametrize("flags", ["", "-ldflags='-s -w'"])
def test_go_names_and_default(work, flags):
    work.write("go.mod", "module shop\ngo 1.18\n")
    work.write("store/store.go", """package store
        type Cart struct{ N int }
        //go:noinline
        func (c *Cart) Add(n int) { c.N += n }""".replace("  ", ""))
    work.write("main.go", """package main
        import ("fmt"; "shop/store")
        func main() { cart := &store.Cart{}; cart.Add(1); fmt.Println(cart) }""")
    work.shell(f"go build -buildvcs=false {flags} -o prog .")
    add = "shop/store.(*Cart).Add"
    assert names(work, "prog") == ["main.main", add]
    assert names(work, "prog", "-f", "store.(*Cart).Add") == [add]
    assert names(work, "prog", "--source", "store.go") == [add]
    assert "assembly" in listed(work, "prog", "-f", "runtime.memmove")["skipped"][0]["why"]
