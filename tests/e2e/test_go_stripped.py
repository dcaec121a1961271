"""Go with no DWARF: what the runtime's own tables give, and --signature in Go's syntax."""

import json
import re
import struct
from collections.abc import Iterator
from typing import Any

import pytest
from harness import Workspace
from signatures.compare import SELECTION, owner, values_of
from signatures.go import GoProgram
from signatures.program import Single, differences, single
from test_values_random import BATCH, SEED, SIGNATURES
from toolchains import newest

pytestmark = pytest.mark.bpf

each_go = pytest.mark.parametrize("go", ["go", "newest"])


def build_stripped(work: Workspace, go: str, source: str) -> str:
    """The newer one is also position-independent."""
    command = "go build" if go == "go" else f"{newest('go')} build -buildmode=pie"
    return work.build(source, f"CGO_ENABLED=0 {command} -ldflags='-s -w'", "main.go")


SHOP = """
package main

import (
	"errors"
	"fmt"
	"time"
)

type Point struct{ X, Y int32 }
type Store struct {
	name     string
	password string
}
type Getter interface {
	Get(key string, limit int) (float64, error)
}

var sink any
var getter Getter = &Store{"db", "hunter2"}

//go:noinline
func (s *Store) Get(key string, limit int) (float64, error) { return 1.5, errors.New("too many") }

//go:noinline
func mixed(a int, s string, f float64, b bool, n int16) { sink = fmt.Sprint(a, s, f, b, n) }

//go:noinline
func ignores(ticket int) { sink = fmt.Sprint() }

//go:noinline
func area(w, h float64) float64 { return w * h }

//go:noinline
func none() { sink = fmt.Sprint() }

//go:noinline
func first[T any](items []T, at int) T { sink = fmt.Sprint(at); return items[at] }

//go:noinline
func wait(d time.Duration, p *Point, more ...string) (ok bool, err error) {
	sink = p
	return true, errors.New("late")
}

func main() {
	mixed(-7, "hello", 2.5, true, -9)
	ignores(7)
	area(1.5, 4)
	none()
	first([]string{"x", "y"}, 1)
	getter.Get("k", 9)
	wait(time.Second, &Point{3, -4}, "a", "b")
}
"""


@each_go
def test_the_tables_give_arguments_and_a_signature_gives_the_rest(work: Workspace, go: str) -> None:
    program = build_stripped(work, go, SHOP)
    calls = {call["fn"]: call for call in work.record("--redact", "password", "--", program).calls}
    number, text, *rest = calls["main.mixed"]["a"]
    assert (number, text["text"], text["len"], rest) == (-7, "hello", 5, [2.5, 1, -9])
    assert calls["main.ignores"]["a"] in ([7], [{"?": "unused"}])
    assert calls["main.area"]["a"] == [1.5, 4]
    assert calls["main.none"]["a"] == []
    assert calls["main.first[...]"]["a"][1] == 1
    method = calls["main.(*Store).Get"]
    store, *rest = method["a"]
    assert (store["name"], store["password"], rest) == ("db", {"?": "redacted"}, ["k", 9])
    assert method["r"] == [1.5, "too many"]

    run = work.record(
        "--signature", "func wait(d time.Duration, p *Point, more ...string) (ok bool, err error)",
        "--signature", "func main.first(items []string, at int) string",
        "--signature", "func (s *Store) Get(key string, limit int) (float64, error) {",
        "--fail-if", "main.wait:ret!=nil", "--tag", "main.wait:p.Y", "--", program)
    first, get, wait = run.calls
    assert (first["k"], first["r"]) == ({"items": ["x", "y"], "at": 1}, "y")
    assert (get["k"]["s"]["name"], get["k"]["key"]) == ("db", "k")
    del wait["k"]["p"]["@"]
    assert wait["k"] == {"d": 10**9, "p": {"X": 3, "Y": -4}, "more": ["a", "b"]}
    assert (wait["r"], wait["fail"], wait["tag"]) == ([True, "late"], True, -4)

    for signature, complaint in {
        "func mixed(a int)": "the arguments of main.mixed take 40 bytes in the program, but 8",
        "func mixed(a Missing)": "no description of the type 'Missing'",
        "func mixed(a int": "expected ',' or ')'",
        "func mixed(a [x]int)": "expected ']' or a number",
        "func mixed(a " + "*" * 1000 + "int)": "nested too deeply",
        "main.mixed(a int)": "in Go's syntax it is 'func main.",
    }.items():
        done = work.tracer("run", "--signature", signature, "--", program)
        assert done.returncode and complaint in done.stderr, done.stderr


def is_marker(shown: Any) -> bool:
    return isinstance(shown, dict) and "?" in shown


def agrees(types: dict[str, str], kind: str, expected: Any, shown: Any) -> bool:
    """Whether each scalar that is shown has the bits that were passed."""
    if is_marker(shown):
        return True
    kind = types.get(kind, kind)
    if "int" in kind and kind.isalnum():
        return isinstance(shown, int) and (shown - expected) % (1 << int(kind.split("int")[1])) == 0
    if kind.startswith("float"):
        number = expected.number if isinstance(expected, Single) else expected
        codes = "fi" if kind == "float32" else "dq"
        if isinstance(shown, int):  # on the stack
            return struct.pack(codes[0], number) == struct.pack(codes[1], shown)
        return number == (single(shown) if kind == "float32" else shown)
    if kind == "bool":
        return shown == int(expected)
    if kind == "string" and isinstance(shown, dict):
        return shown["text"] == expected
    if kind == "error":
        return not isinstance(shown, list) and shown == expected or (
            is_marker(shown[0]) or (shown[0] == 0) == (expected is None))
    if kind == "string" or kind.startswith("[]"):
        return len(shown) < 2 or is_marker(shown[1]) or shown[1] == len(expected)
    if kind == "complex128":
        members = ["float64"] * 2
    elif kind.startswith("["):
        members = [kind.split("]", 1)[1]] * len(expected)
    else:
        members, expected = re.findall(r"m\d+ ([^; ]+)", kind), list(expected.values())
    if isinstance(shown, dict):  # a struct that looks like a string
        shown = [shown["ptr"], shown["len"]]
    return (len(shown) == len(members) or is_marker(shown[-1])) and all(
        agrees(types, *three) for three in zip(members, expected, shown))


def with_declarations(types: dict[str, str], text: str) -> str:
    for name in reversed(types):
        if re.search(rf"\b{name}\b", text):
            text = f"type {name} {types[name]}; {text}"
    return text


def programs() -> Iterator[GoProgram]:
    return (GoProgram(seed, BATCH, frozenset()) for seed in range(SEED, SEED + SIGNATURES // BATCH))


@each_go
def test_no_value_of_a_random_signature_is_false(work: Workspace, go: str) -> None:
    for program in programs():
        binary = build_stripped(work, go, program.source())
        types = dict(text.split(" ", 2)[1:] for text in program.declarations if text)

        listed = json.loads(work.tracer("list", "--json", *SELECTION, binary).stdout)["functions"]
        placed = {function["name"] for function in listed if function["arguments"]}
        assert len(placed) > 0.6 * len(listed)
        shown = []
        for call in work.record(*SELECTION, "--max-value", 100000, "--", binary).calls:
            if call["fn"] in placed:
                passed = program.passed[owner(call["fn"])]
                assert len(call["a"]) == len(passed) or is_marker(call["a"][-1]), call
                for (kind, value), argument in zip(passed, call["a"]):
                    assert agrees(types, kind.name, value.shown, argument), (kind, value, call)
                shown += call["a"]
        assert sum(map(is_marker, shown)) < 0.25 * len(shown)

        options = [word for text in program.signatures.values()
                   for word in ("--signature", with_declarations(types, text))]
        calls = work.record(*options, "--max-value", 100000, "--", binary).calls
        assert len(calls) == len(program.functions)
        for function, call in zip(program.functions, calls):
            assert not list(differences(function.arguments | {"r": function.result},
                                        values_of(call), function.name))
