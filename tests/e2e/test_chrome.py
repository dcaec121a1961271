"""The Chrome trace, and `tracer merge`."""

import json
import random

import pytest
from viewers import HOSTILE, Story, hostile, report, run_script, shop


def events(path, phase, category=None):
    found = json.loads(path.read_text())["traceEvents"]
    return [e for e in found if e["ph"] == phase and category in (None, e["cat"])]


def tracks(path):
    """The calls on each track, by the track's name, in order of entry."""
    names = {(e["pid"], e["tid"]): e["args"]["name"]
             for e in events(path, "M") if e["name"] == "thread_name"}
    found = {}
    for event in sorted(events(path, "X"), key=lambda e: e["ts"]):
        found.setdefault(names[event["pid"], event["tid"]], []).append(event["name"])
    return found


def test_calls_have_their_times_and_values(work):
    path = report(work, shop(), "chrome")
    calls = sorted(events(path, "X"), key=lambda e: e["ts"])
    for call in calls:
        del call["args"]["id"]
    assert [(e["name"], e["tid"], e["ts"], round(e["dur"]), e["args"]) for e in calls] == [
        ("main", 10, 100, 900, {"args": {"argc": 2}, "in_flight": True}),
        ("serve", 10, 200, 400, {"args": {"id": 2**64 - 1}, "result": 0, "tag": 7}),
        ("parse", 10, 210, 100, {"args": {"text": "GET /cart"}, "result": 1.5, "tag": 7}),
        ("parse", 10, 330, 50,
         {"args": {"text": "?"}, "raised": "Bad: digit", "tag": 7, "failed": True}),
        ("wait", 10, 700, 300, {"args": {"[0]": 5, "[1]": True}, "in_flight": True}),
        ("store", 11, 720, 180, {"args": {"at": {"x": 1}}, "result": -2, "tag": 7, "failed": True}),
    ]
    assert [(e["name"], e["ts"], e["args"]) for e in events(path, "i", "mark")] == [
        ("parsed", 320, {"args": {"n": 3}, "tag": 7})]
    assert [(b["name"], b["ts"], e["ts"]) for b, e in zip(events(path, "b"), events(path, "e"))] == [
        ("tag 7", 200, 600), ("tag 7", 720, 900)]


def test_says_what_happened_to_the_recording(work):
    story = shop()
    story.line("muted", 1100, fn="parse", calls=2, rate=9)
    story.line("paused", 1200)
    story.line("paused", 1200, again=True)
    story.line("resumed", 1300)
    story.line("gap", 1400, d=0.002, pid=10, file="libz.so", why="late")
    path = report(work, story, "chrome")
    assert [(e["name"], e["ts"]) for e in events(path, "i", "tracer") if e["ts"]] == [
        ("12 events lost", 910), ("SIGSEGV", 1000), ("muted parse", 1100), ("paused", 1200),
        ("resumed", 1300), ("libz.so not probed for 2.00ms", 1400)]
    other = json.loads(path.read_text())["otherData"]
    assert other["origin"] == "2026-12-25T08:00:00.000000000Z"
    assert all(word in " ".join(other["notes"]) for word in ("lost", "muted", "gap", "pause"))


def test_devtools_imports_it(work):
    assert run_script(work, "devtools.js", report(work, shop(), "chrome")) == [
        {"process": "shop", "name": "shop",
         "paths": [["main"], ["main", "serve"], ["main", "serve", "parse"],
                   ["main", "serve", "parse"], ["main", "wait"]]},
        {"process": "shop", "name": "worker", "paths": [["store"]]}]


def test_speedscope_imports_it(work):
    imported = run_script(work, "speedscope.js", report(work, shop(), "chrome"), browser="chromium")
    names = [frame["name"].split()[0] for frame in imported["shared"]["frames"]]
    assert imported["warnings"] == []
    assert {p["name"]: " ".join(e["type"] + names[e["frame"]] for e in p["events"])
            for p in imported["profiles"]} == {
        "shop (pid 10), shop (tid 10)":
            "Omain Oserve Oparse Cparse Oparse Cparse Cserve Owait Cwait Cmain",
        "shop (pid 10), worker (tid 11)": "Ostore Cstore"}


def test_fibers_and_goroutines_get_tracks(work):
    story = Story()
    first, second = story.enter("first", 10), story.enter("second", 20)
    story.call("migrated", 30, 40, par=first, th="10.11")
    story.leave(first, 50)
    story.call("later", 60, 70)
    story.leave(second, 80)
    for goroutine in range(1, 301):
        story.call("handle", 100 + goroutine, 100.5 + goroutine, go=goroutine)
    found = tracks(report(work, story, "chrome"))
    assert found.pop("shop") == ["first", "migrated", "later"]
    assert found.pop("shop (stack 2) [10]") == ["second"]
    assert found.pop("other goroutines") == ["handle"] * 100
    assert found == {f"goroutine {n}": ["handle"] for n in range(1, 201)}


def test_interleaved_stacks_with_tied_times_nest_for_a_viewer(work):
    chance, story, now, expected = random.Random(1), Story(), 0.1, []
    stacks = [[] for _ in range(8)]
    for _ in range(3000):
        now += chance.choice((0, 0, 0.001, 0.7))
        which = chance.randrange(len(stacks))
        stack = stacks[which]
        if stack and chance.random() < 0.5:
            story.leave(stack.pop(), now)
            continue
        keys = ({"par": stack[-1]} if stack else {}) | ({"go": which} if which > 4 else {})
        stack.append(story.enter(f"f{len(story.lines)}", now, **keys))
        expected.append([f"f{number}" for number in stack])
    threads = run_script(work, "devtools.js", report(work, story, "chrome"))
    assert sorted(path for thread in threads for path in thread["paths"]) == sorted(expected)


def test_a_call_that_outlives_its_caller_moves_aside(work):
    story = Story()
    with story.within("caller", 10, 30):
        callee = story.enter("callee", 20)
    story.leave(callee, 40)
    assert tracks(report(work, story, "chrome")) == {
        "shop": ["caller"], "shop (stack 2) [10]": ["callee"]}


def test_a_large_run_loses_its_shortest_calls_but_a_window_is_whole(work):
    story, value = Story(), "x" * 100_000
    story.call("brief_failure", 1, 1.001, {"x": "no"})
    for i in range(2100):
        story.call("big", 5000 * (i + 1), 5000 * (i + 1) + (1000 if i % 2 else 10), k={"v": value})
    story.enter("stuck", 11e6)
    records = story.save(work)
    path = work.path / "trace.json"

    done = work.tracer("report", records, "--format", "chrome", "-o", path)
    assert 180e6 < path.stat().st_size < 200e6
    trace = json.loads(path.read_text())
    kept = [(e["name"], e["dur"]) for e in trace["traceEvents"] if e["ph"] == "X"]
    left_out = trace["otherData"]["calls_left_out"]
    assert kept.count(("big", 1000)) == 1050 and len(kept) + left_out == 2102
    assert {"brief_failure", "stuck"} < {name for name, _ in kept}
    assert f"leaves out {left_out} calls of up to 10.0us" in done.stderr
    assert trace["otherData"]["notes"][0] in done.stderr

    done = work.tracer("report", records, "--format", "chrome", "-o", path, "--since", "1ms")
    assert done.stderr == "" and len(events(path, "X")) == 2101
    records.unlink()
    path.unlink()


def test_hostile_text_stays_text(work):
    path = report(work, hostile(), "chrome")
    inner, outer = events(path, "X")
    assert (inner["name"], inner["args"]["result"]) == (HOSTILE, HOSTILE)
    assert outer["args"]["args"] == {HOSTILE: [HOSTILE]}
    assert list(tracks(path)) == [HOSTILE]


def test_reads_an_ouroboros_file_from_a_pipe(work):
    lines = [{"p": "in", "t": "2026-12-25T08:00:00.001", "id": "a", "th": "1.1", "fn": "f",
              "a": "1, 2", "k": ""},
             {"p": "out", "id": "a", "fn": "f", "r": "3", "d": 0.5}]
    done = work.tracer("report", "-", "--format", "chrome",
                       stdin="".join(json.dumps(line) + "\n" for line in lines))
    call = json.loads(done.stdout)["traceEvents"][0]
    assert (call["ts"], call["dur"]) == (0, 500_000)
    assert call["args"] == {"id": "a", "args": {"positional": "1, 2"}, "result": "3"}


@pytest.fixture
def nodes(work):
    """Two nodes whose processes have the same id."""
    stories = [Story(node=0, start=500), Story(node=1, start=100)]
    stories[0].call("ask", 600, 900, tag="r1")
    stories[1].call("answer", 700, 800, tag="r1")
    stories[1].call("idle", 810, 820)
    stories[1].line("lost", 830, n=4)
    for node, story in enumerate(stories):
        story.save(work, f".tracer/c/node{node}/trace/{story.run}/calls.jsonl")
    return [story.run for story in stories]


def test_merge_puts_nodes_on_one_clock(work, nodes):
    done = work.tracer("merge", "--cluster", "c", *nodes)
    path = work.path / done.stdout.strip()
    assert path.parent == work.path / ".tracer/c/__host__/trace", done.stderr
    assert [(e["name"], e["ts"]) for e in events(path, "X")] == [
        ("ask", 500), ("answer", 600), ("idle", 710)]
    assert "node1 db1: 4 events lost" in json.loads(path.read_text())["otherData"]["notes"][0]
    assert run_script(work, "devtools.js", path) == [
        {"process": "node0 db0: shop [10]", "name": "shop [10]", "paths": [["ask"]]},
        {"process": "node1 db1: shop [10]", "name": "shop [10]", "paths": [["answer"], ["idle"]]}]


def test_merge_filters_and_writes_where_asked(work, nodes):
    assert work.tracer("merge", "--cluster", "c", *nodes, "--tag", "r1", "-o", "m").returncode == 0
    assert [e["name"] for e in events(work.path / "m", "X")] == ["ask", "answer"]
    assert not (work.path / ".tracer/c/__host__").exists()


def test_merge_leaves_nothing_after_a_bad_input(work, nodes):
    work.write("notes.txt", "not a trace\n")
    for bad in ("notes.txt", "no-such-run"):
        done = work.tracer("merge", "--cluster", "c", nodes[0], bad)
        assert done.returncode == 2 and bad in done.stderr
        assert not list(work.path.glob(".tracer/c/__host__/trace/*"))


@pytest.mark.bpf
def test_a_recording_ends_by_writing_a_trace_that_devtools_imports(work):
    program = work.build("""
        #include <pthread.h>
        #include <unistd.h>
        int twice(int n) { return 2 * n; }
        void *helper(void *unused) { twice(21); return 0; }
        void leave(int status) { _exit(status); }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, helper, 0);
            pthread_join(thread, 0);
            leave(0);
        }""", "gcc -O0 -g -pthread")
    path = work.record("--sample", "off", "--", program).directory / "trace.json"
    assert [(t["process"], t["paths"]) for t in sorted(run_script(work, "devtools.js", path),
                                                       key=lambda thread: thread["paths"])] == [
        ("prog", [["helper"], ["helper", "twice"]]), ("prog", [["main"], ["main", "leave"]])]
    calls = {event["name"]: event["args"] for event in events(path, "X")}
    assert (calls["twice"]["args"], calls["twice"]["result"]) == ({"n": 21}, 42)
    assert calls["leave"]["in_flight"]
