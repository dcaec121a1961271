"""What a record lacks is said by everything that reads it."""

import json

import pytest
from queries import printed, trace
from viewers import Story, shop

FORMATS = "text tree stacks processes graph tags csv chrome flame folded dot otlp".split()
READERS = [("report", "--format", name) for name in FORMATS] + [
    ("trace",), ("trace", "--stable"), ("trace-stats",), ("diff", "calls.jsonl")]


def omissions(work, records):
    return trace(work, records)["omissions"]


@pytest.mark.parametrize("reader", READERS, ids=" ".join)
def test_every_reader_says_all_of_it(work, reader):
    story = shop()
    story.lines[0]["filter"] = ["--under serve", "--slower-than 5ms"]
    story.line("muted", 1001, fn="hot", calls=50000, rate=1e6)
    story.line("unprobed", 1001, file="/lib/libbig.so", n=1200)
    story.line("unprobed", 1001, file="/bin/late")
    story.line("gap", 1002, d=0.004, pid=10, why="late")
    story.line("gap", 1003, pid=11, why="too many open files")
    story.line("paused", 2000)
    story.line("resumed", 9000)
    story.end = None
    done = work.tracer(reader[0], story.save(work), *reader[1:], "-f", "nothing")
    assert done.returncode == 0
    for words in ("12 events lost", "hot was muted after 50,000", "1 gap of 4.00ms", "1 pause of 7.00ms",
                  "1,200 functions not probed, to keep the cost down, in libbig.so",
                  "1 program not probed, to keep the cost down: late", "--max-overhead off", "-f NAME",
                  "1 gap that never closed", "too many open files", "the record breaks off",
                  "calls were filtered, and only some are recorded: --under serve --slower-than 5ms"):
        assert words in done.stdout + done.stderr
    empty = work.tracer(reader[0], work.write("calls.jsonl", ""), *reader[1:])
    assert "the record is empty" in empty.stdout + empty.stderr


def test_thousands_of_muted_functions_take_one_line(work):
    story = Story()
    for n in range(3000):
        story.line("muted", 1, fn=f"f{n}", calls=9, rate=1)
    answer = trace(work, story)
    assert len(answer["muted"]) == 3000
    assert answer["omissions"] == [
        "3,000 functions were muted, so their later calls are not recorded: f0, f1, f2 and 2,997 more "
        "(-f NAME keeps one, --max-overhead off all)"]


@pytest.mark.parametrize("parts", [[1, 2, 3], [1, 3], [3]])
def test_unprobed_functions_add_up_once(work, parts):
    story, lines = Story(), []
    for part in 1, 2, 3:
        said = [story.lines[0] | {"part": part}]
        said += [{"p": "unprobed", "file": "/big", "n": 10**n, "again": True} for n in range(1, part)]
        said += [{"p": "unprobed", "file": "/big", "n": 10**part}]
        lines += said * (part in parts)
    story.lines = lines
    assert trace(work, story)["unprobed"] == [{"file": "/big", "functions": 1110}]


def test_the_cost_in_all_is_the_runs_own_figure(work):
    story = shop()
    story.end = {"overhead": 0.58}
    assert "about 1.00us a call, 580ms in all." in printed(work, "report", story)
    story.lines = story.lines[:2]
    assert "The probes cost 580ms in all." in printed(work, "report", story)


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_the_summary_tells_of_failures_in_missing_lines(work, mark):
    def failure(call_id, value):
        frame = {"call_id": call_id, "function": "handle", "arguments": [{"name": "id", "value": value}]}
        return {"cause": "handle returned -1", "fatal": False, "thread": "10.10", "frames": [frame]}

    story = Story()
    story.call("handle", 1, 2, {"r": -1, "fail": True})
    summary = {"store_error": "No space left", "failures": [failure(900, 5000), failure(2, 6000)]}
    work.write("run/summary.json", mark + json.dumps(summary, indent=2).replace("\n", "\r\n"))
    story.end = None
    run = story.save(work, "run/calls.jsonl").parent
    assert omissions(work, run) == [
        "the record breaks off before the run's end: No space left",
        "a failure that only summary.json still has: handle returned -1, in handle(id=5000)"]
    assert "1 failure in missing lines" in printed(work, "report", run).splitlines()[1]


def test_a_whole_record_lacks_nothing(work):
    story = Story()
    story.call("fine", 1, 2)
    assert omissions(work, story) == []
