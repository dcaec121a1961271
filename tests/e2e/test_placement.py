"""Moved probes and uretprobes record what probes on the first instruction and each `ret` do.

With TRACER_TEST_THOROUGH=1 this covers thousands of functions, and takes some minutes.
"""

import json
import os
import re

import pytest
from random_program import random_program

pytestmark = pytest.mark.bpf

THOROUGH = bool(os.environ.get("TRACER_TEST_THOROUGH"))
thorough = pytest.mark.skipif(not THOROUGH, reason="set TRACER_TEST_THOROUGH=1")
ROUNDS = 5


def record(work, words, *options, moved=True, **more):
    # Two variables of one length, so that the program's stack lies at the same address.
    env = {"TRACER_YY_MOVED_PROBES" if moved else "TRACER_NO_MOVED_PROBES": "1"}
    run = work.record("--max-overhead", "off", "--no-chrome", "--ring-size", "256m", *options,
                      *words, env=env | more.pop("env", {}), **more)
    if run.by_perf_events and run.summary["skipped"]:
        pytest.skip("without multi-uprobe links, too few of the functions are taken")
    assert not run.lines("lost") and not run.lines("gap"), run.stderr
    return run


def without_addresses(value):
    return re.sub(r"0x[0-9a-f]{6,}", "ADDRESS", json.dumps(value))


def story(call, keys):
    return {key: without_addresses(call[key]) for key in keys if key in call}


def compare(work, *words, keys=("k", "r"), **more):
    """Records the command in three ways, and returns the default one."""
    plain = record(work, words, "--exits", "ret", moved=False, **more)
    moved = record(work, words, "--exits", "ret", **more)
    usual = record(work, words, **more)
    assert (plain.status, plain.stdout) == (moved.status, moved.stdout) == (0, usual.stdout)
    assert [c["fn"] for c in plain.calls] == [c["fn"] for c in moved.calls]
    assert [c["fn"] for c in plain.calls] == [c["fn"] for c in usual.calls]
    outcome = ("fn", "x", "why", "open", *keys)
    for expected, by_ret, by_default in zip(plain.calls, moved.calls, usual.calls):
        assert story(by_ret, (*outcome, "parent")) == story(expected, (*outcome, "parent"))
        # A uretprobe sees the end of a call that left by a jump.
        known = set(outcome) - {"r", "x", "why", "open"} if "why" in expected else outcome
        assert story(by_default, known) == story(expected, known)
        assert expected.get("why", "tail call") == "tail call"
    return usual


def count_stepped(work, env):
    totals = json.loads(work.tracer("list", "--json", "./prog", env=env).stdout)["totals"]
    return totals["stepped_entries"] + totals["stepped_exits"]


COMPILERS = [
    "gcc -O2 -fstack-protector-strong -fcf-protection=full",
    "clang -O2 -fstack-protector-all",
    "gcc -Os -no-pie -fno-pie",
    "gcc -O0",
    *(pytest.param(compiler, marks=thorough) for compiler in [
        "gcc -O1 -fno-omit-frame-pointer", "gcc -O2", "gcc -O3 -march=native",
        "gcc -O2 -static -fstack-protector-all", "gcc -O2 -fPIC -fno-plt -fstack-clash-protection",
        "gcc -O2 -fno-asynchronous-unwind-tables", "gcc -O2 -fpatchable-function-entry=5",
        "clang -O0", "clang -O1 -fno-omit-frame-pointer", "clang -Oz",
        "clang -O3 -march=native -fcf-protection=full", "clang -O2 -no-pie -fno-pie"]),
]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_generated_programs(work, compiler):
    count = 500 if THOROUGH else 60
    source = random_program(sum(compiler.encode()), count, ROUNDS)
    program = work.build(source, f"{compiler} -g -w -fwrapv")
    run = compare(work, "-f", "prog:f[0-9]*", "-f", "next_call", "--", program)
    if "-O0" not in compiler:
        assert count_stepped(work, {}) < count_stepped(work, {"TRACER_NO_MOVED_PROBES": "1"})

    # What the program printed is a witness that shares no code with the tracer.
    outermost = [call for before, call in zip(run.calls, run.calls[1:])
                 if before["fn"] == "next_call"]
    printed = [json.loads(line) for line in run.stdout.splitlines()]
    assert [call["fn"] for call in outermost] == [f"f{i // ROUNDS}" for i in range(count * ROUNDS)]
    returned = [(call, result) for call, result in zip(outermost, printed) if "r" in call]
    assert len(returned) > len(printed) / 2
    for call, result in returned:
        assert call["r"] == result or "?" in call["r"], call


SQL = """create table t(a integer primary key, b text); create index i on t(b);
insert into t values (1, 'one'), (2, 'two'), (3, null);
select group_concat(upper(b)), sum(a) / 2.0 from t where b like '%o%';"""


def test_stripped_library(work):
    run = compare(work, "-f", "libsqlite3:*", "--", "sqlite3", ":memory:", SQL, keys=())
    assert len({call["fn"] for call in run.calls}) > 200


CXX = r"""
#include <iostream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <vector>
namespace app {
[[gnu::noinline]] int parse(const std::string &word) {
    if (word.size() > 3) throw std::length_error(word);
    try { return std::stoi(word); } catch (const std::invalid_argument &) { return -1; }
}
[[gnu::noinline]] long total(const std::map<int, std::string> &words, bool twice) {
    long sum = 0;
    for (const auto &word : words) sum += word.first;
    return twice ? sum + total(words, false) : sum;
}
}
int main() {
    std::istringstream input("12 x 7 toolong 300");
    std::map<int, std::string> words;
    for (std::string word; input >> word;)
        try { words[app::parse(word)] = word; } catch (const std::exception &e) { std::cout << e.what(); }
    std::cout << app::total(words, true) << "\n";
}
"""


@pytest.mark.parametrize("compiler", ["g++ -O2 -fstack-protector-strong", "clang++ -O2"])
def test_cxx_and_its_library(work, compiler):
    program = work.build(CXX, f"{compiler} -g", "main.cpp")
    run = compare(work, "-f", "app::*", "--", program)
    assert [call.get("r", call.get("x")) for call in run.calls_of("app::parse")] == [
        12, -1, 7, "std::length_error: toolong", 300]
    if THOROUGH:
        compare(work, "-f", "app::*", "-f", "libstdc++:std::*", "--", program, keys=())


GO = """
package main

import (
	"fmt"
	"go/format"
)

func main() {
	text, err := format.Source([]byte("package p\\nfunc f(a,b int)int{if a>b{return a};return -b}"))
	fmt.Println(string(text), err)
}
"""


def test_go(work):
    work.write("main.go", GO)
    work.shell("go build -o prog main.go")
    run = compare(work, "-f", "go/scanner.*", "-f", "go/parser.*", "-f", "text/tabwriter.*",
                  "--max-value", "40", "--", "./prog")
    assert len({call["fn"] for call in run.calls}) > 50


@thorough
def test_python(work):
    run = compare(work, "-f", "python3.11:*", "--", "/usr/bin/python3", "-S", "-c",
                  "print(sorted({str(n): n for n in range(50)}.items())[:2])",
                  keys=(), env={"PYTHONHASHSEED": "0"})
    assert len({call["fn"] for call in run.calls}) > 300
