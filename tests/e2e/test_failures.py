"""Failure traces, snapshots and their caps."""

import re
from pathlib import Path
from typing import Any

import msgpack
import pytest
from harness import TRACER, Recording, Word, Workspace
from storage import CRASH, NODE, STEPS, TRACE_CRASH, TRACE_STEPS, arguments_of, query, record_in

pytestmark = pytest.mark.bpf

INPUTS = NODE / "store/inputs"
DEPTH = "depth cap reached — raise --debug-cache-depth to dump more"
SIZE = "size exceeded TRACER_DEBUG_CACHE_MAX"
WRITE = "write failed — check that the debug dir is writable"


def crash(work: Workspace, *words: Word, **options: Any) -> Recording:
    if not (work.path / "prog").exists():
        work.build(CRASH)
    return work.record(*TRACE_CRASH, *words, "--", "./prog", 70, **options)


def snapshots(work: Workspace, place: str | Path = INPUTS) -> dict[str, Any]:
    """By name, after checking the names with xxhsum."""
    files = sorted((work.path / place).iterdir())
    sums = work.run("xxhsum", "-H1", *files).stdout.splitlines()
    assert [f"{line.split()[0]}.pkt" for line in sums] == [file.name for file in files]
    return {file.stem: msgpack.unpackb(file.read_bytes()) for file in files}


def markers(run: Recording) -> list[str | None]:
    return [argument["marker"] for argument in arguments_of(run)]


def test_a_crash_is_traced_innermost_first(work: Workspace) -> None:
    run = crash(work)
    average, divide = run.calls
    n, d, label, _, _ = (argument["hash"] for argument in arguments_of(run))
    trace = f"""SIGFPE in thread {divide["th"]} (innermost first):
  frame 0 divide (main.c:3) call {divide["id"]}
    arg[0] n :: int = 70 -> {INPUTS}/{n}.pkt
    arg[1] d :: int = 0 (hash={d}, {DEPTH})
  frame 1 average (main.c:4) call {average["id"]}
    arg[0] label :: const char * = "marks" (hash={label}, {DEPTH})
    arg[1] sum :: int = 70 -> {INPUTS}/{n}.pkt
    arg[2] count :: int = 0 (hash={d}, {DEPTH})"""
    assert f"tracer: {trace}\n" in run.stderr
    assert (run.status, run.summary["status"], run.summary["error"]) == (136, "fail", trace)
    assert snapshots(work) == {n: 70}

    (failure,) = run.summary["failures"]
    assert (failure["cause"], failure["fatal"], failure["thread"]) == ("SIGFPE", True, divide["th"])
    frame = failure["frames"][0]
    assert (frame["call_id"], frame["function"]) == (divide["id"], "divide")
    assert frame["source"].endswith("main.c:3")
    assert frame["arguments"] == [
        {"name": "n", "type": "int", "value": 70, "hash": n, "path": f"{INPUTS}/{n}.pkt",
         "marker": None},
        {"name": "d", "type": "int", "value": 0, "hash": d, "path": None, "marker": DEPTH}]
    assert query(work, "load", frame["arguments"][0]["path"]) == query(work, "load", n) == 70


def test_a_large_value_follows_the_trace(work: Workspace) -> None:
    program = work.build(f'int fail(const char *text) {{ return -1; }} int main() {{ fail("{"x" * 90}"); }}',
                         "gcc -g")
    said = work.record("--fail-if", "fail:ret<0", "--", program).stderr
    assert "text :: const char * -> " in said and f'innermost values: text="{"x" * 90}"' in said


def test_a_stored_snapshot_is_not_rewritten_and_uses_no_depth(work: Workspace) -> None:
    crash(work)
    (first,) = (work.path / INPUTS).iterdir()
    before = first.stat()
    assert markers(crash(work)) == [None, None, DEPTH, None, None]
    assert (first.stat().st_ino, first.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)

    first.write_bytes(b"?")
    crash(work)
    assert sorted(snapshots(work).values()) == [0, 70]


@pytest.mark.parametrize(("name", "value", "expected"), [
    ("debug-cache-depth", "2", [None, None, DEPTH, None, None]),
    ("debug-cache-depth", "0", [None] * 5),
    ("debug-cache-max", "5", [None, DEPTH, SIZE, None, DEPTH]),
])
@pytest.mark.parametrize("by_variable", [False, True])
def test_caps(work: Workspace, name: str, value: str, expected: list[str | None],
              by_variable: bool) -> None:
    variable = "TRACER_" + name.upper().replace("-", "_")
    if by_variable:
        run = crash(work, env={variable: value})
    else:
        run = crash(work, f"--{name}", value, env={variable: "1"})
    assert markers(run) == expected
    assert set(snapshots(work)) == {item["hash"] for item in arguments_of(run) if item["path"]}
    assert all(f", {marker})" in run.stderr for marker in expected if marker)


def test_a_failed_write_uses_no_depth_and_stops_nothing(work: Workspace) -> None:
    run = crash(work, "--debug-dir", "main.c")
    assert markers(run) == [WRITE] * 5
    assert len(re.findall(rf"\(hash=[0-9a-f]{{16}}, {WRITE}\)", run.stderr)) == 5
    assert run.stderr.count("main.c: Not a directory") == 1
    assert (run.status, run.records[-1]["p"]) == (136, "end")


def test_an_unreadable_argument_is_not_serialized(work: Workspace) -> None:
    work.build("""__attribute__((noipa)) int first(const char *text) { return *text; }
                  int main(void) { return first((const char *)16) + 1; }""")
    run = work.record("-f", "first", "--", "./prog")
    assert "arg[0] text :: const char * = <fault> (serialize failed)\n" in run.stderr
    assert arguments_of(run)[0]["hash"] is None


def test_the_three_places_in_their_order(work: Workspace) -> None:
    work.build(CRASH)
    words = (*TRACE_CRASH, "--log-dir", "logs", "--", "./prog", 70)
    first = record_in(work, "logs", "--debug-dir", "debug", *words)
    assert list(snapshots(work, "debug/inputs").values()) == [70]
    assert not (first.directory / "debug").exists()
    assert query(work, "load", "--log-dir", "logs", arguments_of(first)[0]["hash"]) == 70
    second = record_in(work, "logs", *words)
    assert list(snapshots(work, second.directory / "debug/inputs").values()) == [70]
    assert not (work.path / INPUTS).exists()


def test_snapshot_none_shows_values_and_writes_nothing(work: Workspace) -> None:
    run = crash(work, "--snapshot", "none")
    assert 'arg[0] label :: const char * = "marks"\n' in run.stderr
    assert not list(work.path.rglob("*.pkt"))


def test_concurrent_runs_share_every_snapshot(work: Workspace) -> None:
    work.build(STEPS)
    tracers = [work.start(TRACER, "run", "-f", "step", "--snapshot", "all", "--max-value", 4, "--",
                          "./prog", 200) for _ in range(3)]
    assert [tracer.communicate()[0] for tracer in tracers] == ["200\n"] * 3
    stored = snapshots(work)
    assert len(stored) == 201
    assert len(work.runs()) == 3
    for directory in work.runs():
        calls = Recording(directory, 0, "", "").calls
        assert [[stored[name] for name in call["snap"]] for call in calls] == [
            [n, "some text that takes up room in the records"] for n in range(200)]


def test_a_redacted_value_reaches_no_file_or_message(work: Workspace) -> None:
    run = crash(work, "--redact", "label", "--debug-cache-depth", 0)
    assert {"?": "redacted"} in snapshots(work).values()
    assert "marks" not in run.stderr
    files = [file for file in (work.path / ".tracer").rglob("*") if file.is_file()]
    assert not [file for file in files if b'marks"' in file.read_bytes()]
    assert "marks" not in snapshots(work).values()


RECURSION = """
__attribute__((noipa)) int down(int depth) { return depth ? down(depth - 1) + 1 : *(int *)8; }
__attribute__((noipa)) int begin(int depth) { return down(depth) + 1; }
int main(void) { return begin(9); }
"""


@pytest.mark.parametrize(("words", "env", "shown"), [
    ((), {}, 3),
    ((), {"TRACER_DEBUG_RECURSION_CAP": "1"}, 1),
    (("--debug-recursion-cap", "10"), {}, 10),
    (("--debug-recursion-cap", "0"), {"TRACER_DEBUG_RECURSION_CAP": "1"}, 10),
])
def test_the_recursion_cap(work: Workspace, words: tuple[str, ...], env: dict[str, str],
                           shown: int) -> None:
    program = work.build(RECURSION, "gcc -O0 -g")
    run = work.record("-f", "down", "-f", "begin", *words, "--", program, env=env)
    (failure,) = run.summary["failures"]
    assert [(frame["frame"], frame["function"]) for frame in failure["frames"]] == [
        *((number, "down") for number in range(shown)), (10, "begin")]
    assert failure["frames_omitted"] == 10 - shown
    said = re.findall(r"recursion cap reached: (\d+) more calls of down", run.stderr)
    assert said == ([str(10 - shown)] if shown < 10 else [])


def test_an_exception_is_one_failure_and_its_message_stays_text(work: Workspace) -> None:
    program = work.build(r"""
        #include <stdexcept>
        __attribute__((noipa)) int parse(int digit) { throw std::range_error("bad\n\033[2J"); }
        __attribute__((noipa)) int load(int line) { return parse(line + 1) + 1; }
        int main() { try { return load(4); } catch (const std::exception &) { return 0; } }
        """, "g++ -O2 -g", "main.cpp")
    run = work.record("-f", "parse", "-f", "load", "--", program)
    (failure,) = run.summary["failures"]
    assert (failure["cause"], failure["fatal"]) == ("std::range_error: bad\n\x1b[2J", False)
    assert [argument["value"] for argument in arguments_of(run)] == [5, 4]
    assert "tracer: std::range_error: bad\\x0a\\x1b[2J in thread" in run.stderr
    assert run.status == 0


def test_a_flood_is_bounded_and_hides_neither_a_rare_failure_nor_the_crash(work: Workspace) -> None:
    program = work.build("""
        __attribute__((noipa)) int common(int n) { return -1; }
        __attribute__((noipa)) int rare(int n) { return -2; }
        __attribute__((noipa)) int fatal(int *p) { return *p; }
        int main(void) {
            for (int i = 0; i < 20000; i++)
                common(i);
            return rare(7) + fatal(0);
        }""", "gcc -O0 -g")
    run = work.record("-f", "common", "-f", "rare", "-f", "fatal", "--fail-if", "ret<0", "--",
                      program)
    kept = run.summary["failures"]
    assert len(kept) + run.summary["failures_omitted"] == 20002
    assert [failure["frames"][0]["function"] for failure in kept[-3:]] == [
        "common", "rare", "fatal"]
    assert run.summary["error"].startswith("SIGSEGV")
    assert re.findall(r"frame 0 (\w+)", run.stderr) == ["common"] * 3 + ["rare", "fatal"]
    assert "19,997 of 20,002 failures were left out" in run.stderr
    assert (run.directory / "summary.json").stat().st_size < 100_000
    assert (run.directory / "log").stat().st_size < 1_000_000
    assert len(snapshots(work)) < 1100


def test_quiet_keeps_traces_off_standard_error(work: Workspace) -> None:
    work.build(STEPS)
    run = work.record("-q", *TRACE_STEPS, "--", "./prog", -10)
    assert (run.stderr, len(run.summary["failures"])) == ("", 10)
