"""Parts: closing, compressing and deleting them, and reading across them."""

import pytest
from harness import Workspace, wait_for
from storage import STEPS, TRACE_STEPS, more_steps, parse_lines, query, start_steps

pytestmark = pytest.mark.bpf


@pytest.fixture(autouse=True)
def program(work: Workspace) -> None:
    work.build(STEPS)


def numbers(work: Workspace) -> list[int]:
    trace = query(work, "trace", "-f", "step", "--limit", 0)
    assert trace["malformed"] == 0
    return [call["kwargs"]["n"] for call in trace["records"]]


def test_each_part_can_be_read_alone(work: Workspace) -> None:
    run = work.record(*TRACE_STEPS, "--rotate-size", "32k", "--", "./prog", 1000)
    *closed, current = sorted(run.directory.glob("calls*"))
    assert len(closed) > 3
    assert current.name == "calls.jsonl"
    for number, part in enumerate(closed, 1):
        lines = parse_lines(part.read_bytes())
        assert part.name == f"calls.{number:06}.jsonl"
        assert 32 * 1024 <= part.stat().st_size < 33 * 1024
        assert (lines[0]["p"], lines[0]["part"], lines[-1]["p"]) == ("meta", number, "rotated")
        assert {line["fn"] for line in lines if line["p"] == "fn"} == {"serve", "step"}
        assert query(work, "trace", part)["in_flight"][0]["name"] == "serve"
    assert [call["k"]["n"] for call in run.calls_of("step")] == numbers(work) == list(range(1000))


def test_closed_parts_are_compressed(work: Workspace) -> None:
    run = work.record(*TRACE_STEPS, "--rotate-size", "256k", "--compress", "-o", "copy.jsonl", "--",
                      "./prog", 4000)
    *closed, current = sorted(run.directory.glob("calls*"))
    assert {part.suffix for part in closed} == {".zst"}
    joined = work.run("zstd", "-dc", *closed).stdout + current.read_text()
    assert joined == (work.path / "copy.jsonl").read_text()
    assert numbers(work) == list(range(4000))


@pytest.mark.parametrize("words", [(), ("--compress",)])
def test_a_hung_call_outlives_its_first_part(work: Workspace, words: tuple[str, ...]) -> None:
    live = start_steps(work, 1000, "--rotate-size", "16k", "--rotate-keep", 2, *words)
    wait_for(lambda: numbers(work)[-1:] == [999], "the last call")
    wait_for(lambda: len(list(live.directory.glob("calls.0*"))) == 2, "old parts to go")
    (hung,) = query(work, "trace")["in_flight"]
    assert (hung["name"], hung["kwargs"]["count"]) == ("serve", 1000)

    run = live.finish()
    last = parse_lines((run.directory / "calls.jsonl").read_bytes())[0]["part"]
    kept = sorted(int(part.name.split(".")[1]) for part in run.directory.glob("calls.0*"))
    assert kept == [last - 2, last - 1]


def test_a_reader_misses_and_repeats_nothing_while_parts_rotate(work: Workspace) -> None:
    live = start_steps(work, 100, "--rotate-size", "4k", "--compress")
    for _ in range(10):
        more_steps(live)
        seen = numbers(work)
        assert seen == list(range(len(seen)))
    assert live.finish().status == 0
    assert numbers(work) == list(range(1100))
