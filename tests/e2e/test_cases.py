"""Small programs, each of a shape that has crashed, fooled or escaped tracers.

A case is a folder under cases/ whose case.json has these keys:

    about           what it shows
    build           a shell command, run in a copy of the folder
    trace, run      the tracer's options; the program's command line
    attach          the program prints a line, is attached to, and goes on when it reads one.
                    `before_attach` is a shell command, and `pid` one that prints whom to attach to
    stdout, exit    what the program prints and returns, traced or not
    count           the exact number of calls, by function
    calls           calls that must appear, in order unless `unordered`. Objects are compared on the
                    given keys; {"~": REGEX}, {"any": [...]} and {"absent": true} are patterns
    in_flight       the functions of the calls that never end
    unknown_ok      calls may end with `why`
    nowhere         text that may be in no file of the run, nor on standard error
    gcc_only        clang can't build it
"""

import json
import re
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import pytest
from harness import PATIENCE, Recording, Workspace

pytestmark = pytest.mark.bpf

FOLDER = Path(__file__).parent / "cases"
CASES = {file.parent.name: json.loads(file.read_text())
         for file in sorted(FOLDER.glob("*/case.json"))}


def matches(want: Any, got: Any) -> bool:
    if isinstance(want, dict):
        if "~" in want:
            return isinstance(got, str) and re.search(want["~"], got) is not None
        if "any" in want:
            return any(matches(one, got) for one in want["any"])
        return isinstance(got, dict) and all(
            key not in got if value == {"absent": True} else key in got and matches(value, got[key])
            for key, value in want.items())
    if isinstance(want, list):
        return isinstance(got, list) and len(want) == len(got) and all(map(matches, want, got))
    if isinstance(want, float):
        return type(got) in (int, float) and want == got
    return type(want) is type(got) and want == got


def attach(work: Workspace, case: dict[str, Any], env: dict[str, str]) -> Recording:
    program = work.start(*case["run"])
    ready = program.stdout.readline()
    pid = program.pid
    if "pid" in case:
        pid = int(work.shell(case["pid"].replace("$PID", str(pid))))
    work.shell(case.get("before_attach", "true"))
    live = work.attach(pid, *case["trace"], env=env)
    rest, _ = program.communicate("\n", timeout=PATIENCE)
    run = live.finish()
    assert run.status == 0, run.stderr
    return Recording(run.directory, program.returncode, ready + rest, run.stderr)


def copy_case(work: Workspace, name: str) -> None:
    shutil.copytree(FOLDER / name, work.path, dirs_exist_ok=True)


def check(work: Workspace, name: str, build: str, env: dict[str, str]) -> None:
    case = CASES[name]
    work.shell(build)
    env = env | {"RUST_BACKTRACE": "0"}
    if case.get("attach"):
        run = attach(work, case, env)
    else:
        run = work.record(*case["trace"], "--", *case["run"], env=env)

    assert (run.status, run.stdout) == (case.get("exit", 0), case["stdout"]), run.stderr
    assert not run.lines("lost") and not run.lines("gap")
    counts = Counter(call["fn"] for call in run.calls)
    assert {function: counts[function] for function in case["count"]} == case["count"]
    rest = list(run.calls)
    for want in case.get("calls", []):
        at = next((i for i, call in enumerate(rest) if matches(want, call)), None)
        assert at is not None, f"no call like {want} in {rest[:8]}"
        del rest[at if case.get("unordered") else 0:at + 1]
    assert sorted(c["fn"] for c in run.calls if c["open"]) == sorted(case.get("in_flight", []))
    assert case.get("unknown_ok") or not [call for call in run.calls if "why" in call]
    files = [file for file in (work.path / ".tracer").rglob("*") if file.is_file()]
    written = run.stderr.encode() + b"".join(file.read_bytes() for file in files)
    assert not [secret for secret in case.get("nowhere", []) if secret.encode() in written]


@pytest.mark.parametrize("name", CASES)
def test_case(work: Workspace, name: str) -> None:
    copy_case(work, name)
    check(work, name, CASES[name]["build"], {})


def keep_calls_with_clang(work: Workspace) -> None:
    """clang has no `noipa`, but assumes nothing about a weak function."""
    for file in work.path.glob("*.c*"):
        text = file.read_text().replace("((noipa)) static", "((noinline, used)) static")
        text = text.replace("((noipa))", "((noinline, weak))")
        file.write_text(text.replace("[[gnu::noipa]]", "[[gnu::noinline, gnu::weak]]"))


@pytest.mark.parametrize("name,compiler,level", [
    (name, compiler, level) for name, case in CASES.items()
    if name.startswith(("safe-", "find-")) and re.search(r"\bg(cc|\+\+) ", case["build"])
    for compiler, level in (("gcc", "-O0"), ("clang", "-O0"), ("clang", "-O2"))
    if compiler == "gcc" or not case.get("gcc_only")])
def test_case_with_other_compilers(work: Workspace, name: str, compiler: str, level: str) -> None:
    copy_case(work, name)
    # A case asks for -O1 to keep its recursion, which more would turn into a loop.
    build = CASES[name]["build"].replace("-O2", level)
    build = build.replace("-O1", f"{level} -fno-optimize-sibling-calls")
    if compiler == "clang":
        keep_calls_with_clang(work)
        build = build.replace("gcc ", "clang ").replace("g++ ", "clang++ ")
    check(work, name, build, {})


@pytest.mark.parametrize("feature,name", [
    *(("multi_links", name) for name in (
        "basic-attach", "basic-endbr", "find-dlopen", "find-fork", "find-fork-exec",
        "safe-mutual-recursion", "safe-throw")),
    *(("uretprobes", name) for name in ("basic-nested", "basic-threads", "safe-tail-call")),
    ("thread_reports", "basic-attach"),
])
def test_case_without_a_kernel_feature(work: Workspace, feature: str, name: str) -> None:
    copy_case(work, name)
    check(work, name, CASES[name]["build"], {"TRACER_DISABLE": feature})
