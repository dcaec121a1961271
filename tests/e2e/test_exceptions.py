"""Calls that end by an exception, a panic or the end of their thread say so, and say which."""

import pytest

pytestmark = pytest.mark.bpf

CXX_COMPILERS = ["g++ -O0", "g++ -O2", "clang++ -O0", "clang++ -O2"]
CXX_RUNTIMES = ["g++ -O2 -static-libstdc++ -static-libgcc", "g++ -O2 -static",
                "clang++ -O2 -stdlib=libc++"]


def outcomes(run, name):
    return [call["x"] if "x" in call else call["r"] for call in run.calls_of(name)]


CXX_TYPES = r"""
#include <cstdio>
#include <exception>
#include <fstream>
#include <future>
#include <new>
#include <stdexcept>
#include <string>
#include <system_error>

struct Tag { long id = 7; virtual ~Tag() {} };
struct Other { long more = 8; virtual ~Other() {} };
struct Both : Tag, Other {};
namespace app {
struct Derived : std::out_of_range { using out_of_range::out_of_range; };
struct Second : Both, std::runtime_error { using runtime_error::runtime_error; };
struct Virtual : Tag, virtual std::logic_error { Virtual() : logic_error("shared base") {} };
struct Literal : std::exception { const char *what() const noexcept override { return "fixed"; } };
struct Computed : std::runtime_error {
    Computed() : runtime_error("not the message") {}
    const char *what() const noexcept override { return std::getenv("NOTHING") ?: "computed"; }
};
template <typename T> struct Plain { const char *text = "not a message"; };
}

extern "C" __attribute__((noinline)) int fail(int kind) {
    switch (kind) {
    case 0: throw std::invalid_argument("bad digit");
    case 1: throw app::Derived("too far");
    case 2: throw app::Second("second base");
    case 3: throw app::Virtual();
    case 4: throw app::Literal();
    case 5: throw app::Computed();
    case 6: throw app::Plain<int>();
    case 7: throw 42;
    case 8: throw "just text";
    case 9: throw std::bad_alloc();
    case 10: std::rethrow_exception(std::make_exception_ptr(std::domain_error("stored")));
    case 11: throw std::runtime_error(std::string(5000, 'x'));
    case 12: throw std::future_error(std::future_errc::no_state);
    case 13: std::ifstream("/no/such/file").exceptions(std::ios::failbit);
    }
    return kind;
}

int main() {
    for (volatile int kind = 0; kind <= 14; kind = kind + 1) {
        try {
            std::printf("%d\n", fail(kind));
        } catch (const std::exception &error) {
            std::puts(error.what());
        } catch (...) {
            std::puts("-");
        }
    }
}
"""


@pytest.mark.parametrize("compiler", CXX_COMPILERS + CXX_RUNTIMES)
def test_cxx_types_and_messages(work, compiler):
    program = work.build(CXX_TYPES, f"{compiler} -g -pthread", "main.cpp")
    run = work.record("-f", "fail", "--", program)
    assert (run.status, run.stdout) == (0, work.shell(program))
    *known, long, future, stream, returned = outcomes(run, "fail")
    assert known == [
        "std::invalid_argument: bad digit", "app::Derived: too far", "app::Second: second base",
        "app::Virtual: shared base", "app::Literal: fixed", "app::Computed", "app::Plain<int>",
        "int", "char const*: just text", "std::bad_alloc: std::bad_alloc",
        "std::domain_error: stored"]
    assert long.startswith("std::runtime_error: xxxx") and long.endswith("x…")
    assert future.endswith("future_error: " + run.stdout.splitlines()[12])
    assert stream.endswith("failure: " + run.stdout.splitlines()[13])
    assert returned == 14


CXX_PATHS = r"""
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#define TRACED extern "C" __attribute__((noinline))

TRACED int inner(int n) {
    if (n == 1) throw std::runtime_error("first");
    if (n == 2) throw std::range_error("second");
    return n;
}

TRACED int contained(int n) {
    try { return inner(n); } catch (const std::range_error &) { return -2; }
}

struct Guard { int n; ~Guard() { std::printf("%d\n", contained(n + 1)); } };

TRACED int guarded(int n) { Guard guard{n}; return inner(n) + 1; }

TRACED int rethrows(int n) {
    try { return guarded(n) + 1; } catch (...) { std::printf("%d\n", inner(n + 4)); throw; }
}

TRACED int replaces(int n) {
    try { return rethrows(n) + 1; } catch (const std::exception &) { throw std::length_error("last"); }
}

extern "C" int through_c(int (*callback)(int), int n);

int main(int argc, char **) {
    try { through_c(replaces, argc); } catch (const std::exception &e) { std::puts(e.what()); }
    return contained(argc - 1) != 0;
}
"""


@pytest.mark.parametrize("compiler", CXX_COMPILERS)
def test_cxx_rethrow_through_c_and_during_unwinding(work, compiler):
    work.write("c.c", "int through_c(int (*callback)(int), int n) { return callback(n) + 1; }")
    work.shell("gcc -O2 -g -c c.c")
    program = work.build(CXX_PATHS, f"{compiler} -g c.o", "main.cpp")
    run = work.record("-x", "Guard::*", "--", program)
    assert (run.status, run.stdout) == (0, "-2\n5\nlast\n")
    first, last = "std::runtime_error: first", "std::length_error: last"
    assert [(call["fn"], call["parent"], call.get("x", call.get("r"))) for call in run.calls] == [
        ("main", None, 0), ("through_c", "main", last), ("replaces", "through_c", last),
        ("rethrows", "replaces", first), ("guarded", "rethrows", first),
        ("inner", "guarded", first), ("contained", "guarded", -2),
        ("inner", "contained", "std::range_error: second"), ("inner", "rethrows", 5),
        ("contained", "main", 0), ("inner", "contained", 0)]


THREAD_EXIT = r"""
#include <pthread.h>
#include <stdio.h>

__attribute__((noinline)) int tidy(long n) { return printf("tidy %ld\n", n) + 1; }
static void cleanup(void *n) { tidy((long)n); }

__attribute__((noinline)) int leave(long n) {
    if (n == 1) pthread_exit(NULL);
    if (n == 2) pthread_cancel(pthread_self());
    pthread_testcancel();
    return (int)n;
}

__attribute__((noinline)) int hold(long n) {
    int result;
    pthread_cleanup_push(cleanup, (void *)n);
    result = leave(n);
    pthread_cleanup_pop(0);
    return result + 1;
}

static void *start(void *n) { return (void *)(long)hold((long)n); }

int main(void) {
    for (long n = 1; n <= 3; n++) {
        pthread_t thread;
        pthread_create(&thread, NULL, start, (void *)n);
        pthread_join(thread, NULL);
    }
}
"""


@pytest.mark.parametrize("compiler", ["gcc -O2", "clang -O0", "gcc -O2 -static", "g++ -O2"])
def test_thread_exit_and_cancellation(work, compiler):
    program = work.build(THREAD_EXIT, f"{compiler} -g -pthread")
    run = work.record("-f", "hold", "-f", "leave", "-f", "tidy", "--", program)
    assert (run.status, run.stdout) == (0, "tidy 1\ntidy 2\n")
    assert outcomes(run, "leave") == ["thread exit", "thread exit", 3]
    assert outcomes(run, "hold") == ["thread exit", "thread exit", 4]
    assert [(call["parent"], call["r"]) for call in run.calls_of("tidy")] == [("hold", 8)] * 2


RUST = r"""
use std::panic;

#[inline(never)]
fn fail(kind: usize) -> usize {
    match kind {
        0 => panic!("plain text"),
        1 => panic!("kind {} é", kind),
        2 => panic::panic_any((kind, kind)),
        3 => panic::resume_unwind(Box::new(String::from("resumed"))),
        4 => vec![1, 2][kind],
        _ => kind,
    }
}

fn main() {
    for kind in std::env::args().count() - 1..6 {
        println!("{}", panic::catch_unwind(|| fail(kind)).is_ok());
    }
}
"""


@pytest.mark.parametrize("flags", ["-g", "-O"])
def test_rust_panics(work, flags):
    program = work.build(RUST, f"rustc {flags} --crate-name app", "main.rs")
    run = work.record("-f", "app::fail", "--", program)
    assert (run.status, run.stdout) == (0, "false\n" * 5 + "true\n")
    assert [call.get("x") for call in run.calls] == [
        "panic: plain text", "panic: kind 1 é", "panic", "panic: resumed",
        "panic: index out of bounds: the len is 2 but the index is 4", None]


GO = r"""
package main

import (
	"errors"
	"fmt"
	"io"
	"runtime"
)

type custom struct{ text string }

func (c *custom) Error() string { return "computed " + c.text }

var numbers = []int{1, 2}
var table map[int]int
var pointer *int
var anything interface{} = "text"

//go:noinline
func fail(kind int) int {
	switch kind {
	case 0: panic("plain text")
	case 1: panic(errors.New("an error"))
	case 2: panic(fmt.Errorf("wrapped: %w", io.EOF))
	case 3: panic(-kind)
	case 4: return numbers[kind]
	case 5: return len(numbers[kind:])
	case 6: return numbers[-kind]
	case 7: table[kind] = 1
	case 8: return *pointer
	case 9: return anything.(int)
	case 10: return 1 / (kind - 10)
	case 11: panic(&custom{"not the message"})
	case 12: runtime.Goexit()
	}
	return kind
}

//go:noinline
func guarded(kind int) (result int) {
	defer func() { fmt.Println(recover()); result = -1 }()
	return fail(kind)
}

func main() {
	for kind := 0; kind <= 12; kind++ {
		done := make(chan bool)
		go func(kind int) { defer close(done); guarded(kind) }(kind)
		<-done
	}
	fail(0)
}
"""


# lld leaves the addresses in a file's data to its relocations.
STRIPPED_BY_LLD = "-buildmode=pie -ldflags='-s -w -linkmode=external -extldflags=-fuse-ld=lld'"


@pytest.mark.parametrize("flags", ["", "-ldflags='-s -w'", "-buildmode=pie", STRIPPED_BY_LLD],
                         ids=["plain", "stripped", "pie", "lld"])
def test_go_panics(work, flags):
    program = work.build(GO, f"go build {flags}", "main.go")
    run = work.record("-f", "main.fail", "-f", "main.guarded", "--", program)
    assert run.status == 2 and "panic: plain text" in run.stderr
    printed = ["panic: " + line for line in run.stdout.splitlines()]
    failed = run.calls_of("main.fail")
    assert [call["x"] for call in failed[:13]] == printed[:11] + [
        "panic: (*main.custom)", "thread exit"]
    assert [call.get("x") for call in run.calls_of("main.guarded")] == [None] * 12 + ["thread exit"]
    assert len({call["go"] for call in failed}) == 14 and failed[-1]["go"] == 1
    assert run.summary["failures"]


THROWING_HANDLER = r"""
#include <csignal>
#include <cstdio>
#include <stdexcept>

__attribute__((noinline)) static void refuse(const char *why) { throw std::domain_error(why); }
static void on_signal(int number) { if (number == SIGFPE) refuse("by zero"); }

extern "C" __attribute__((noinline)) int divide(int n, int d) { return n / d; }
int (*volatile operation)(int, int) = divide;

int main() {
    struct sigaction action = {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_NODEFER;
    sigaction(SIGFPE, &action, nullptr);
    for (int d : {2, 0, 3})
        try { printf("%d\n", operation(6, d)); } catch (std::exception &e) { puts(e.what()); }
}
"""


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-plt", "-O2 -no-pie -fno-pie", "-O2 -static"])
def test_exception_from_a_signal_handler_passes_a_function_that_calls_nothing(work, flags):
    program = work.build(THROWING_HANDLER, f"g++ -g -fnon-call-exceptions {flags}", "main.cpp")
    run = work.record("-f", "divide", "--", program)
    assert (run.status, run.stdout) == (0, "3\nby zero\n2\n")
    assert outcomes(run, "divide") == [3, "std::domain_error: by zero", 2]
