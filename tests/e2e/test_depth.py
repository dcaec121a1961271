"""What --depth and `err` do at their limits, and with the other options and the reports."""

import json
from pathlib import Path
from typing import Any

import msgpack
import pytest
from harness import Recording, Workspace
from test_values import without_addresses

pytestmark = pytest.mark.bpf

GO = """
package main
import ("errors"; "fmt"; "os"; "strconv")
type node struct { id int; next *node }
type user struct { name, password string }
type point struct { x, y int }
type refusal struct { code int; who *user; password string; done chan int; cause error }
func (r *refusal) Error() string { return "never shown" }
type status int
func (s status) Error() string { return "never shown" }
var sink any
//go:noinline
func chain(v *node) { sink = v }
//go:noinline
func anything(v any) { sink = v }
//go:noinline
func users(v map[user]*user, header map[string]string) { sink = v; sink = header }
//go:noinline
func unordered(names map[string]int, points map[point]int, pointers map[*point]int) {
    sink = names; sink = points; sink = pointers
}
//go:noinline
func load(which int) (int, error) {
    _, missing := os.Open("/no/such")
    circle := &refusal{}; circle.cause = circle
    return which, []error{nil, fmt.Errorf("config: %w", missing), status(404),
        &refusal{7, &user{"ann", "hunter2"}, "hunter2", make(chan int), missing}, circle,
        errors.New(strconv.Quote(string(make([]byte, 300))))}[which]
}
func main() {
    chain(&node{1, &node{2, &node{3, &node{4, nil}}}})
    itself := map[string]any{"a": 1}; itself["self"] = itself
    huge := map[int]int{}
    for i := 0; i < 200000; i++ { huge[i] = -i }
    ann := user{"ann", "hunter2"}
    for _, v := range []any{itself, huge, map[string]int{"?": 1, "b": 2}, &ann,
                            map[string]any{"password": "hunter2"}} { anything(v) }
    users(map[user]*user{ann: &ann}, map[string]string{"password": "hunter2", "host": "h"})
    names, points, pointers := map[string]int{}, map[point]int{}, map[*point]int{}
    for i := 0; i < 40; i++ {
        names[strconv.Itoa(i)] = i; points[point{i, -i}] = i; pointers[&point{}] = i
    }
    if len(os.Args) > 1 { names["17"] = 0 }
    unordered(names, points, pointers)
    for which := 0; which < 6; which++ { load(which) }
}
"""


@pytest.fixture(scope="module")
def go(tmp_path_factory: pytest.TempPathFactory) -> Path:
    work = Workspace(tmp_path_factory.mktemp("go"))
    return work.path / work.build(GO, "go build", "main.go")


def values(run: Recording) -> list[Any]:
    assert run.status == 0, run.stderr
    return [without_addresses(call["k"]["v"]) for call in run.calls]


def test_depth_counts_pointers(work: Workspace, go: Path) -> None:
    for depth in (1, 2, 3):
        expected: Any = "ADDRESS"
        for number in range(depth, 0, -1):
            expected = {"id": number, "next": expected}
        assert values(work.record("-f", "main.chain", "--depth", depth, "--", go)) == [expected]
    for wrong in ("0", "33"):
        refused = work.tracer("run", "--depth", wrong, "--", go)
        assert refused.returncode and "--depth must be from 1 to 32" in refused.stderr


def test_cycles_and_huge_maps_are_cut(work: Workspace, go: Path) -> None:
    run = work.record("-f", "main.anything", "--depth", "2", "--max-value", "100000", "--", go)
    itself, huge, reserved, *_ = values(run)
    assert [call.get("lossy") for call in run.calls[:3]] == [["v"], ["v"], None]
    assert itself["a"] == itself["self"]["a"] == 1 and '"\\u2026": true' in json.dumps(itself)
    assert huge.pop("…") and 200 < len(huge) <= 256
    assert all(value == -int(key) for key, value in huge.items())
    assert list(huge) == sorted(huge, key=int)
    # As an object, it would look like a marker.
    assert reserved == [["?", 1], ["b", 2]]


def test_redaction_reaches_into_maps_and_errors(work: Workspace, go: Path) -> None:
    run = work.record("-f", "main.users", "-f", "main.anything", "-f", "main.load", "--depth", "3",
                      "--redact", "pass*", "--snapshot", "all", "--", go)
    hidden = {"name": "ann", "password": {"?": "redacted"}}
    assert without_addresses(run.calls_of("main.users")[0]["k"]) == {
        "v": [[hidden, hidden]], "header": {"host": "h", "password": {"?": "redacted"}}}
    assert "password: <redacted>" in run.calls_of("main.load")[3]["err"]
    files = [file for file in (work.path / ".tracer").rglob("*") if file.is_file()]
    assert not [file for file in files if b"hunter2" in file.read_bytes()]


def test_order_makes_no_difference(work: Workspace, go: Path) -> None:
    options = ["-f", "main.unordered", "--depth", "2", "--snapshot", "all", "--max-value", "4000"]
    first, second = (work.record(*options, "--", go) for _ in range(2))
    assert first.calls[0]["snap"] == second.calls[0]["snap"]
    [stored] = (work.path / ".tracer").rglob(f"*{first.calls[0]['snap'][0][-12:]}*")
    assert msgpack.unpackb(stored.read_bytes()) == first.calls[0]["k"]["names"] == {
        str(i): i for i in range(40)}
    assert work.tracer("diff", first.directory, second.directory).returncode == 0

    changed = work.tracer("diff", first.directory, work.record(*options, "--", go, "change").directory)
    assert changed.returncode == 1 and "names.17" in changed.stdout

    # Each run then has entries of its own.
    options = ["-f", "main.anything", "--depth", "2"]
    first, second = (work.record(*options, "--", go) for _ in range(2))
    assert work.tracer("diff", first.directory, second.directory).returncode == 0


def test_errors_in_records_and_reports(work: Workspace, go: Path) -> None:
    run = work.record("-f", "main.load", "--fail-if", "main.load:err", "--live", "--", go)
    missing = "open /no/such: no such file or directory"
    texts = [call.get("err") for call in run.calls]
    assert texts[:4] == [
        None, f"config: {missing}", "main.status(404)",
        '*main.refusal{code: 7, who: &{name: "ann", password: "hunter2"}, password: "hunter2", '
        f"done: <pointer>, cause: {missing}}}"]
    assert texts[4].count("refusal") > 3 and texts[4].endswith("…") and texts[5].endswith("…")
    assert ["err" in call.get("lossy", []) for call in run.calls] == [False] * 4 + [True] * 2
    assert [call.get("fail", False) for call in run.calls] == [False] + [True] * 5

    shown = f"[1, error(config: {missing})]"
    assert f"= {shown}" in run.stderr and f"main.load returned {shown}" in run.stderr
    for words in (["report"], ["report", "--format", "tree"]):
        assert f"= {shown}" in work.tracer(*words).stdout
    assert work.tracer("report", "--format", "csv").stdout.splitlines()[2].endswith(f",config: {missing}")

    refused = work.tracer("run", "--fail-if", "main.chain:err", "--", go)
    assert refused.returncode and "returns nothing" in refused.stderr


BROKEN = r"""
#include <cstring>
#include <list>
#include <map>
#include <unordered_set>
#include <unistd.h>
template <class T> __attribute__((noipa)) void traced(const T &v) {}
// Overwrites a word of an object.
static void put(const void *object, int word, const void *value) {
    memcpy((char *)object + 8 * word, &value, 8);
}
int main() {
    std::list<int> list{1, 2, 3};
    put(&list, 2, (void *)4);  // a size that is one too many
    traced(list);
    put(&list, 2, (void *)-1);
    put(&list.back(), -2, (char *)&list.front() - 16);  // a circle
    traced(list);
    std::unordered_set<long> set{5, 6};
    put(&*set.begin(), -1, (void *)0x7000);  // a next node that is not mapped
    traced(set);
    std::map<long, int> map{{1, 1}, {2, 2}};
    put(&*map.begin(), -3, (char *)&*map.begin() - 32);  // its own parent
    put(&*map.begin(), -1, nullptr);
    traced(map);
    traced(*(std::map<long, int> *)0x7000);
    _exit(0);
}
"""


def test_broken_containers_are_marked(work: Workspace) -> None:
    program = work.build(BROKEN, "g++ -g", "main.cc")
    run = work.record("-f", "traced*", "--depth", "2", "--max-value", "100000", "--", program)
    short, circle, unmapped, tree, nowhere = values(run)
    assert short == [1, 2, 3, "…"]
    assert circle[:4] == [1, 2, 3, 1] and circle[-1] == "…" and len(circle) <= 1025
    assert {"?": "fault"} in unmapped and len(unmapped) == 2
    assert tree == {"1": 1, "…": True}
    assert nowhere == {"?": "fault"}


RUST = """
use std::{collections::HashMap, hint::black_box, io, sync::Arc, task::Poll};
#[derive(Debug)] enum Small { Busy, Gone }
#[inline(never)] fn t_read(path: &str) -> io::Result<u64> { Ok(std::fs::metadata(path)?.len()) }
#[inline(never)] fn t_lookup(name: &str) -> io::Result<()> {
    Err(String::from_utf8(vec![255]).map_or_else(|_| io::Error::new(io::ErrorKind::Other, name), |_| panic!()))
}
#[inline(never)] fn t_small(gone: bool) -> Result<u8, Small> { black_box(Err(if gone { Small::Gone } else { Small::Busy })) }
#[inline(never)] fn t_poll(text: &str) -> Poll<Result<i32, Box<dyn std::error::Error>>> {
    Poll::Ready(text.parse().map_err(Box::from))
}
#[inline(never)] fn t_shared(v: &Arc<HashMap<String, u8>>) -> usize { black_box(v).len() }
fn main() {
    black_box(&(t_read(black_box("/no/such")), t_lookup(black_box("no host")), black_box(t_small(black_box(true))).is_ok(),
                t_poll(black_box("x")), t_poll(black_box("1"))));
    black_box(t_shared(&Arc::new(HashMap::from([("a".to_string(), 1)]))));
}
"""


def test_optimised_rust(work: Workspace) -> None:
    program = work.build(RUST, "rustc --edition 2021 -g -O", "main.rs")
    run = work.record("-f", "main::t_*", "--depth", "2", "--where", 'main::t_shared:v["a"]==1', "--", program)
    assert [call.get("err") for call in run.calls] == [
        "No such file or directory (os error 2)", "no host", "main::Small::Gone",
        "invalid digit found in string", None, None]
    assert run.calls[0]["r"] == {"Err": "No such file or directory (os error 2)"}
    assert run.calls[-1]["k"] == {"v": {"a": 1}}
