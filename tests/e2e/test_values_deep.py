"""--depth and `err`, against programs that print their own values: see the folder `deep`."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

import pytest
from harness import Recording, Workspace
from toolchains import newest

pytestmark = pytest.mark.bpf

PROGRAMS = Path(__file__).parent / "deep"
WHOLE = ["--depth", "8", "--capture-max", "1m", "--max-value", "1000000"]
CRATES = Path("/usr/share/cargo/registry")


def canonical(value: Any, printed: Any) -> Any:
    """Without addresses, and sorted wherever the program says that the order means nothing."""
    if isinstance(printed, dict) and "unordered" in printed:
        items = value["unordered"] if value is printed else value
        assert isinstance(items, list)
        return sorted(json.dumps(canonical(item, None), sort_keys=True) for item in items)
    if isinstance(value, dict):
        inner = printed if isinstance(printed, dict) else {}
        return {key: canonical(item, inner.get(key)) for key, item in value.items() if key != "@"}
    if isinstance(value, list):
        inner = printed if isinstance(printed, list) and len(printed) == len(value) else None
        return [canonical(item, inner[i] if inner else None) for i, item in enumerate(value)]
    return value


def check(run: Recording, only_errors: bool = False) -> None:
    """Each call's `v`, or else its `err`, is the line that the program printed before it."""
    assert run.status == 0 and not run.lines("lost"), run.stderr
    lines = [json.loads(line) for line in run.stdout.splitlines()]
    assert run.calls and (only_errors or len(run.calls) == len(lines))
    wrong = []
    for call, printed in zip(run.calls, lines[-len(run.calls):]):
        seen = call["k"]["v"] if "v" in call["k"] else call.get("err")
        if canonical(seen, printed) != canonical(printed, printed):
            wrong.append(f"{call['fn']}: {json.dumps(seen):.300} is not {json.dumps(printed):.300}")
        if "v" not in call["k"]:
            assert call.get("fail", False) == (printed is not None), call
    assert not wrong, "\n".join(wrong)


def check_both_depths(work: Workspace, traced: str, failing: str) -> None:
    check(work.record("-f", traced, "-f", failing, "--fail-if", "err", *WHOLE, "--", "./prog"))
    check(work.record("-f", failing, "--fail-if", "err", "--", "./prog"), only_errors=True)


@pytest.mark.parametrize("age, flags", [("old", ""), ("new", "-buildmode=pie")])
def test_go(work: Workspace, age: str, flags: str) -> None:
    shutil.copytree(PROGRAMS, work.path / "source", ignore=shutil.ignore_patterns("*.cc"))
    work.write("source/go.mod", "module values\ngo 1.19\n")
    work.shell(f"cd source; CGO_ENABLED=0 {newest('go') if age == 'new' else 'go'} build {flags} -o ../prog")
    check_both_depths(work, "main.t[A-Z]*", "main.fail")


@pytest.mark.parametrize("age", ["usual", "old"])
def test_rust(work: Workspace, age: str) -> None:
    rustc = f"{newest('rustc') if age == 'old' else 'rustc'} -g --cap-lints allow"
    anyhow = next(CRATES.glob("anyhow-1.*"))
    work.shell(f"""{rustc} --edition 2018 --crate-type lib --crate-name anyhow --cfg 'feature="std"' \
                   {anyhow}/src/lib.rs
                   {rustc} --edition 2021 --extern anyhow=libanyhow.rlib -o prog {PROGRAMS}/values.rs""")
    check_both_depths(work, "values::traced*", "values::fail*")


@pytest.mark.parametrize("compiler", ["g++ -std=c++23", "clang++ -std=c++20 -stdlib=libc++", "new libc++"])
def test_cxx(work: Workspace, compiler: str) -> None:
    if compiler == "new libc++":
        root = newest("libc++").parents[1]
        compiler = (f"{newest('clang++')} -std=c++23 -stdlib=libc++ -nostdinc++ "
                    f"-isystem {root}/include/c++/v1 -L{root}/lib -Wl,-rpath,{root}/lib")
    work.shell(f"{compiler} -g -o prog {PROGRAMS}/values.cc")
    check(work.record("-f", "traced*", *WHOLE, "--", "./prog"))
