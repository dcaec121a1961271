"""`tracer trace` and `tracer trace-stats`, with the filters."""

import json
import random
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import TRACER, wait_for
from queries import compact, counting, names, printed, trace
from viewers import HOSTILE, Story, hostile, shop


def stats(work, records, *words):
    return json.loads(printed(work, "trace-stats", records, *words))


def test_calls_are_listed_as_they_complete(work):
    answer = trace(work, shop())
    assert names(answer["records"]) == ["parse", "parse", "serve", "store"]
    first, raised, serve, store = answer["records"]
    assert first == {
        "index": 0, "started": "2026-12-25T08:00:00.000210000Z", "call_id": 6, "name": "parse",
        "args": [], "kwargs": {"text": "GET /cart"}, "outcome_kind": "result", "outcome": 1.5,
        "failed": False, "why": None, "duration": 0.0001, "cpu": None, "thread": "10.10",
        "parent": serve["call_id"], "tag": 7}
    assert (raised["outcome_kind"], raised["outcome"], raised["failed"]) == (
        "raised", "Bad: digit", True)
    assert serve["kwargs"] == {"id": 2**64 - 1}
    assert (store["outcome_kind"], store["failed"]) == ("result", True)
    assert names(answer["in_flight"]) == ["main", "wait"]
    assert answer["in_flight"][1]["args"] == [5, True]
    assert [answer[key] for key in ("ok", "calls_parsed", "matched", "returned", "lost")] == [
        True, 4, 4, 4, 12]


def test_a_call_that_ended_unseen_has_no_outcome_or_duration(work):
    story = Story()
    story.call("f", 1, 900, {"why": "lost"})
    story.call("f", 901, 903, {"why": "tail call"})
    lost, tail = trace(work, story, "--outcome", "unknown")["records"]
    assert (lost["outcome"], lost["why"], lost["duration"]) == (None, "lost", None)
    assert tail["duration"] == 2e-6
    assert stats(work, story)["duration_seconds"]["max"] == 2e-6


@pytest.mark.parametrize("words, indexes", [
    (["-f", "ARS"], [0, 1]),
    (["-f", "^s.*e$"], []),
    (["-f", "^S.*e$", "--regex"], [2, 3]),
    (["-c", "/cart"], [0]),
    (["-c", "digit"], [1]),
    (["-c", '"x":1'], [3]),
    (["-c", "^GET.*t$", "--regex"], [0]),
    (["--outcome", "result"], [0, 2, 3]),
    (["--outcome", "raised"], [1]),
    (["--outcome", "failed"], [1, 3]),
    (["--min-duration", "180us"], [2, 3]),
    (["--thread", "10.11"], [3]),
    (["--thread", "11"], [3]),
    (["--thread", "worker"], [3]),
    (["--thread", "10.1"], []),
    (["--tag", "7"], [0, 1, 2, 3]),
    (["--tag", "8"], []),
    (["--since", "320us", "--until", "0.0005"], [1, 2]),
    (["--since", "2026-12-25T09:00:00.0007+01:00"], [3]),
    (["-f", "parse", "--outcome", "result"], [0]),
])
def test_filters(work, words, indexes):
    answer = trace(work, shop(), *words)
    assert [record["index"] for record in answer["records"]] == indexes
    assert len(answer["in_flight"]) == 2
    assert stats(work, shop(), *words)["total_calls"] == len(indexes)


@pytest.mark.parametrize("words, message", [
    (["-f", "(", "--regex"], "not a regular expression"),
    (["--since", "noon"], "--since: 'noon' is not a time"),
    (["--since", "2", "--until", "1"], "is after --until"),
    (["--cursor", "7"], "not a cursor"),
    (["--tail", "0"], "--tail"),
    (["--outcome", "fine"], "result|raised|failed|unknown"),
])
def test_a_bad_question_gets_an_error_as_json(work, words, message):
    done = work.tracer("trace", shop().save(work), *words)
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["ok"]) == (2, False)
    assert all(word in answer["error"] for word in message.split("|"))


@pytest.mark.parametrize("words, expected", [
    ([], range(450)),
    (["--stable"], range(450)),
    (["--tail", 300, "--limit", 200], range(150, 450)),
    (["--tail", 300, "--limit", 200, "--stable"], range(150, 450)),
])
def test_cursors_page_through_every_match_once(work, words, expected):
    path = counting(450).save(work)
    pages = [trace(work, path, *words)]
    while pages[-1]["next_cursor"]:
        pages.append(trace(work, path, *words, "--cursor", pages[-1]["next_cursor"]))
    assert (pages[0]["matched"], pages[0]["returned"]) == (450, 200)
    assert [record["outcome"] for page in pages for record in page["records"]] == list(expected)


def test_limit_and_tail(work):
    path = counting(5000).save(work)
    assert [r["outcome"] for r in trace(work, path, "--limit", 0)["records"]] == list(range(5000))
    assert [r["outcome"] for r in trace(work, path, "--tail", 2)["records"]] == [4998, 4999]
    assert trace(work, path, "--limit", 5000)["next_cursor"] is None


def test_the_list_in_flight_is_bounded(work):
    story = Story()
    for n in range(250):
        story.enter("wait", n, a=[n], th=f"10.{n}")
    answer = trace(work, story)
    assert [item["args"][0] for item in answer["in_flight"]] == list(range(200))
    assert answer["in_flight_truncated"]


def test_stable_output_is_the_same_for_like_runs(work):
    def run(seed):
        dice, story = random.Random(seed), Story(node=seed)
        threads = [1, 2, 3] * 4
        dice.shuffle(threads)
        for at, thread in enumerate(threads):
            address = hex(dice.getrandbits(46))
            story.call("work", at + seed, at + seed + 0.5, {"r": address}, th=f"10.{seed}{thread}",
                       k={"job": {"@": address, "n": thread}, "text": "0xdeadbeef"},
                       literal=["0xdeadbeef"])
        return printed(work, "trace", story.save(work, f"{seed}.jsonl"), "--stable")

    assert run(1) == run(2)
    record = json.loads(run(1))["records"][0]
    assert (record["outcome"], record["kwargs"]["text"]) == ("(address)", "0xdeadbeef")


def test_hostile_text_comes_back_as_it_was(work):
    text = printed(work, "trace", hostile())
    assert "\x1b" not in text
    inner, outer = json.loads(text)["records"]
    assert (inner["name"], inner["outcome"], outer["kwargs"]) == (
        HOSTILE, HOSTILE, {HOSTILE: [HOSTILE]})
    assert trace(work, hostile(), "-c", '>"\\N')["matched"] == 2
    assert stats(work, hostile())["muted"] == [HOSTILE]


def test_totals(work):
    answer = stats(work, shop())
    assert names(answer["by_function"]) == ["parse", "serve", "store"]
    assert answer["by_function"][0] == {
        "name": "parse", "count": 2, "result": 1, "raised": 1, "failed": 1, "unknown": 0,
        "total_seconds": 150e-6, "self_seconds": 150e-6,
        "duration_seconds": {"min": 50e-6, "max": 100e-6, "mean": 75e-6, "total": 150e-6,
                             "count": 2, "p50": 50e-6, "p90": 100e-6, "p99": 100e-6}}
    assert answer["by_function"][1]["self_seconds"] == 250e-6
    assert answer["by_thread"] == [{"thread": "10.10", "count": 3, "functions": 2, "cpus": []},
                                   {"thread": "10.11", "count": 1, "functions": 1, "cpus": []}]
    assert answer["duration_seconds"]["total"] == 730e-6
    assert answer["timespan"] == {"first": "2026-12-25T08:00:00.000200000Z",
                                  "last": "2026-12-25T08:00:00.000720000Z", "seconds": 520e-6}
    assert names(answer["in_flight"]) == ["main", "wait"]


def test_percentiles_of_many_calls_are_within_one_percent(work):
    dice, story = random.Random(1), Story()
    durations = [round(dice.lognormvariate(3, 2), 3) + 0.001 for _ in range(5000)]
    for n, duration in enumerate(durations):
        story.call(f"f{n % 70}" if n % 2 else "hot", 0, duration, ci=n % 3 * 100)
    answer = stats(work, story)
    for percent in 50, 90, 99:
        exact = sorted(durations)[5000 * percent // 100 - 1] / 1e6
        assert answer["duration_seconds"][f"p{percent}"] == pytest.approx(exact, rel=0.01)
    assert answer["by_thread"] == [
        {"thread": "10.10", "count": 5000, "functions": 36, "cpus": [0, 100, 200]}]


def test_functions_of_one_name_are_counted_apart(work):
    story = Story()
    for alt in 0, 1, 1:
        story.call("measure", 0, 1, **({"alt": alt} if alt else {}))
    assert [(item["count"], item.get("alt")) for item in stats(work, story)["by_function"]] == [
        (2, 1), (1, None)]


@pytest.mark.parametrize("words", [
    ["trace", "--tail", 5], ["trace", "--limit", 0], ["trace", "--stable"], ["trace-stats"],
    ["report"]])
def test_memory_does_not_grow_with_the_input(work, words):
    calls = compact(counting(2000)).split("\n", 2)[2]
    process = work.start(TRACER, *words, "-", stdout=subprocess.DEVNULL,
                         env={"ASAN_OPTIONS": "quarantine_size_mb=0"})

    def peak_kilobytes_after(repeats):
        process.stdin.write(calls * repeats)
        process.stdin.flush()
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    early = peak_kilobytes_after(10)
    assert peak_kilobytes_after(100) < early + 2000
    assert process.communicate()[1] == ""


@pytest.mark.bpf
def test_a_stuck_call_shows_while_the_program_hangs(work):
    program = work.build("""
        #include <unistd.h>
        __attribute__((noipa)) int wait_for(const char *what, int tries) { return pause() + tries; }
        int main(void) { return wait_for("the lock", 3) > 0; }
    """)
    live = work.start_tracer("run", "-f", "wait_for", "--", program)
    stuck = wait_for(lambda: trace(work, live.directory)["in_flight"], "the call")
    assert [(item["name"], item["kwargs"]) for item in stuck] == [
        ("wait_for", {"what": "the lock", "tries": 3})]
    text = printed(work, "report", live.directory.name)
    assert "still recording" in text
    assert "Not yet returned: 1 call" in text
    live.finish(signal.SIGTERM)
