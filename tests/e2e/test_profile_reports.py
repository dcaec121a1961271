"""Reports on where the time went, from records of known samples and waits."""

import json
import random
import shutil
import subprocess

import pytest
from harness import TRACER
from profiles import LOCKED, Sampled, crashed, frames, server, stuck
from queries import printed, trace
from viewers import HOSTILE, Story, report, require, shop

MS = 10**6


def section(text, title):
    """The lines under a heading, with the heading, and with single spaces."""
    found, = (part for part in text.split("\n\n") if part.startswith(title))
    return [" ".join(line.split()) for line in found.splitlines()]


def folded(work, records, *words, **options):
    lines = printed(work, "report", records, "--format", "folded", *words, **options).splitlines()
    return {stack: int(time) / MS for stack, time in (line.rsplit(" ", 1) for line in lines)}


def test_the_text_leads_with_where_the_time_went(work):
    text = printed(work, "report", server())
    assert text.index("On CPU") < text.index("Waiting") < text.index("Idle") < text.index("Functions")
    assert section(text, "On CPU") == [
        "On CPU: 500ms, from 100 samples",
        "self time total function",
        "50.0% 250ms 50.0% hash (shop.c:3) < scan < serve < main",
        "31.0% 155ms 31.0% audit (shop.c:1)",
        "10.0% 50.0ms 10.0% [kernel] under write < scan < serve < main",
        "9.0% 45.0ms 9.0% parse (shop.c:7) < serve < main",
        "60% under main > serve > scan",
        "thread 10.10 (shop) 69%, thread 10.11 (auditor) 31%"]
    assert section(text, "Waiting") == [
        "Waiting: 402ms, summed over threads",
        "280ms for a lock, in futex: pthread_mutex_lock < take (shop.c:12) < serve < main",
        "1 wait of thread 10.10 (shop); woken by thread 10.11 (auditor)",
        "120ms for the disk, in fsync: save (shop.c:1) < audit",
        "1 wait of thread 10.11 (auditor)",
        "2.00ms for a CPU",
        "1 wait of thread 10.10 (shop)"]
    assert section(text, "Idle") == [
        "Idle: 2 threads that hardly ran",
        "1.60s thread 10.12 (shop) and 1 more in futex: pthread_cond_wait < pool (shop.c:1)"]
    assert text.endswith(
        "  sudo tracer run -f scan -f take -f audit -f save --sample 200 -- ./shop 'it'\\''s'\n")


def test_a_slow_call_says_where_its_own_time_went(work):
    slowest = section(printed(work, "report", server()), "Slowest")
    waited = slowest.index(next(line for line in slowest if "serve(id=10)" in line))
    assert "(blocked for 280ms)" in slowest[waited] and "queued" not in slowest[waited]
    assert slowest[waited + 1] == ("280ms waiting for a lock, in futex: pthread_mutex_lock < take (shop.c:12) "
                                   "< serve < main; woken by thread 10.11 (auditor)")
    assert slowest[2].startswith("300ms on CPU, 83% in hash (shop.c:3) < scan")


def test_trace_gives_the_time_off_the_cpu(work):
    call, = trace(work, server(), "--tag", "10")["records"]
    assert (call["blocked"], call["queued"]) == (0.28, 0.002)
    assert "blocked" not in trace(work, server(), "--tag", "10", "--stable")["records"][0]


def test_code_with_no_symbols_is_told_apart_by_its_callers(work):
    story = Sampled()
    story.samples("main;?;match;?;?", 3)
    story.samples("main;sort;?", 1)
    for frame in (frame for line in story.lines for frame in line.get("frames", ()) if frame["fn"] == "?"):
        del frame["fn"], frame["src"]
    assert section(printed(work, "report", story), "On CPU")[2:4] == [
        "75.0% 15.0ms 75.0% [shop] under match < main", "25.0% 5.00ms 25.0% [shop] under sort < main"]


def test_a_program_that_only_sleeps_is_not_called_idle(work):
    story = Sampled()
    story.wait("main;retry:5", 0, 900_000, syscall="clock_nanosleep", waker="77.78")
    text = printed(work, "report", story)
    assert "Idle" not in text and "-f retry " in text
    assert section(text, "Waiting")[1:] == ["900ms in clock_nanosleep: retry (shop.c:5) < main",
                                            "1 wait of thread 10.10 (shop); woken by thread 77.78 (not traced)"]


@pytest.mark.parametrize("filters, expected", [
    (("--tag", "3"), {"main;serve;parse": 5}),
    (("-f", "scan"), {"main;serve;scan;hash": 250, "main;serve;scan;write;[kernel]": 50}),
    (("-f", "serve", "--min-duration", "300ms"),
     {"main;serve;scan;hash": 250, "main;serve;scan;write;[kernel]": 50}),
    (("-f", "save"), {"start_thread;audit;save;fsync;[waiting for the disk, in fsync]": 120}),
    (("-c", '"id":4'), {"main;serve;parse": 5}),
    (("--thread", "10.12", "--since", "0.1", "--until", "0.35"),
     {"start_thread;pool;pthread_cond_wait;[waiting in futex]": 250}),
    (("--outcome", "failed"), {}),
], ids=lambda value: " ".join(value) if isinstance(value, tuple) else "")
def test_filters_choose_the_samples(work, filters, expected):
    assert folded(work, server(), "--samples", "wall", *filters) == expected


def test_samples_belong_to_their_calls_in_any_order(work):
    """Random trees of calls, whose samples are written late, and read through a pipe."""
    rng, story, expected, late = random.Random(15), Sampled(), {}, []

    def call(start, length, chosen):
        name = rng.choice("abc")
        chosen |= name == "a" and length >= 2000
        with story.within(name, start, start + length) as number:
            leaf = f"leaf{rng.randrange(20)}"
            late.append((leaf, start, number))
            if chosen:
                expected[leaf] = expected.get(leaf, 0) + 5
            count = rng.randrange(4) if length > 100 else 0
            for n in range(count):
                call(start + n * (length // count), rng.randrange(length // count), chosen)
        while late and rng.random() < 0.5:
            leaf, at, parent = late.pop(0)
            story.samples(leaf, 1, at, par=parent)

    for n in range(40):
        call(n * 20_000, 20_000, False)
    for leaf, at, parent in late:
        story.samples(leaf, 1, at, par=parent)
    story.samples("stray", 1, par=10**9)
    done = work.run("sh", "-c", 'cat "$1" | "$0" report - --format folded --samples cpu '
                    "--regex -f '^a$' --min-duration 2ms", TRACER, story.save(work))
    assert done.stdout == "".join(f"{leaf} {time * MS}\n" for leaf, time in sorted(expected.items()))


def test_where_flame_graphs_come_from(work):
    assert set(folded(work, server())) == {"serve", "serve;scan"}
    on_cpu = folded(work, server(), "--samples", "cpu")
    wall = folded(work, server(), "--samples", "wall")
    assert (sum(on_cpu.values()), sum(wall.values())) == (500, 2502)
    story = server()
    story.lines = [line for line in story.lines if line["p"] not in ("in", "out")]
    assert folded(work, story) == on_cpu
    picture = report(work, story, "flame", "--samples", "wall").read_text()
    assert "2.50s on a CPU or waiting" in picture and "[waiting for a lock, in futex] (280ms" in picture


@pytest.mark.parametrize("words, said", [(("--format", "flame", "--samples", "cpu"), "has no samples"),
                                         (("--samples", "cpu"), "--samples is for --format flame"),
                                         (("--format", "flame", "--samples", "all"), "cpu")])
def test_samples_that_can_not_be_had(work, words, said):
    done = work.tracer("report", shop().save(work), *words)
    assert done.returncode == 2 and said in done.stderr


def test_stacks_across_parts_and_runs(work):
    story = Sampled()
    story.samples("main;one", 1)
    story.lines.append(story.lines[0] | {"part": 2})
    story.stacks.clear()
    story.samples("main;one", 2)
    other = Sampled(node=1)
    other.line("sample", 0, th="10.10", stack=1, d=0.005)
    other.stack_id("lib;two", cut="no unwind table")
    other.samples("lib;two", 1)
    other.line("lost", 5, n=0, samples=7)
    story.lines += [{"p": "end"}, *other.lines]
    assert folded(work, story) == {"main;one": 15, "[no stack]": 5, "[cut stack];lib;two": 5}
    text = printed(work, "report", story)
    assert "7 samples dropped" in text and "the stack is cut in 2 samples" in text and "events lost" not in text


def pprof(work, path, *words):
    done = work.run(require(shutil.which("go"), "GO"), "tool", "pprof", *words, path)
    assert done.returncode == 0 and "ymboliz" not in done.stderr, done.stderr
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def test_go_tool_pprof_reads_it(work):
    story = server()
    story.line("lost", 5, n=0, samples=7)
    top = pprof(work, report(work, story, "pprof", "--samples", "cpu"), "-top", "-lines")
    assert top[0] == "File: shop" and top[1].startswith("7 samples dropped") and "Type: cpu" in top
    assert "250ms 50.00% 50.00% 250ms 50.00% hash /src/shop.c:3 (inline)" in top
    wall = pprof(work, report(work, story, "pprof", "--samples", "wall", "--tag", "10"), "-top")
    assert any(line.startswith("280ms 99.29%") and line.endswith("[waiting for a lock, in futex]") for line in wall)
    calls = pprof(work, report(work, story, "pprof"), "-top", "-sample_index=calls")
    assert "11 91.67% 91.67% 12 100% serve" in calls


def test_waits_in_the_chrome_trace(work):
    story = server()
    story.wait(LOCKED, 790_000, 3000, syscall="futex", n=40, waker="10.11")
    events = json.loads(report(work, story, "chrome").read_text())["traceEvents"]
    track = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    lock, = (e for e in events if e["name"] == "waiting for a lock, in futex")
    assert (track[lock["tid"]], lock["ts"], round(lock["dur"])) == ("shop [10] waits", 500_100, 280_000)
    assert lock["args"]["waker"] == "10.11" and "take (shop.c:12)" in lock["args"]["at"]
    assert [e["args"]["blocked"] for e in events if "blocked" in e.get("args", {})] == [0.28]
    start, finish = (e for e in events if e["ph"] in "sf")
    assert (track[start["tid"]], finish["tid"], start["id"]) == ("auditor [11] waits", lock["tid"], finish["id"])
    assert start["ts"] == finish["ts"] and 780_099 < finish["ts"] < lock["ts"] + lock["dur"]
    assert [e["args"]["waits"] for e in events if e["name"].startswith("short waits")] == [40]

    work.tracer("merge", story.save(work, "a.jsonl"), story.save(work, "b.jsonl"), "--tag", "10", "-o", "m.json")
    merged = json.loads((work.path / "m.json").read_text())["traceEvents"]
    assert len({(e["pid"], e["tid"]) for e in merged if e["cat"] == "wait"}) == 2
    assert len({e["id"] for e in merged if e["ph"] == "s"}) == 2


def test_diff_compares_profiles(work):
    paths = []
    for name, steady, scan, wait in ("a", 100, 20, 50_000), ("b", 108, 90, 10_000):
        story = Sampled()
        story.samples("main;steady", steady)
        story.samples(f"main;scan:{scan}", scan)
        story.wait(LOCKED, 0, wait, syscall="futex")
        paths.append(story.save(work, name))
    text = printed(work, "diff", *paths, "--timing")
    assert section(text, "On CPU") == [
        "On CPU: 600ms in A, 990ms in B. Waiting: 50.0ms in A, 10.0ms in B", "change in A in B where",
        "+350ms 100ms 450ms on CPU in scan",
        "-40.0ms 50.0ms 10.0ms waiting for a lock, in futex: pthread_mutex_lock < take < serve < main"]
    assert "No function is slower" not in text
    profile = json.loads(printed(work, "diff", *paths, "--timing", "--json"))["profile"]
    assert profile["changes"][0] == {"kind": "cpu", "name": "scan", "a": 0.1, "b": 0.45}
    assert "not compared: in A, the samples and waits" in printed(work, "diff", *paths)
    assert "Only A has samples" in printed(work, "diff", paths[0], Story().save(work), "--timing")


def test_a_cycle_of_mutexes_is_a_deadlock(work):
    story = Story()
    for thread, holder in (14, 11), (15, 11), (11, 12), (12, 13), (13, 11), (16, 17):
        stuck(story, thread, holder)
    story.line("stack", 1, th="10.17", running=True, frames=frames("main;spin:8"))
    text = printed(work, "report", story)
    deadlock = section(text, "Deadlock: 3 threads wait for each other")
    assert deadlock[1::2] == [f"thread 10.{a} (shop) waits for mutex {hex(b)}, held by thread 10.{b} (shop)"
                              for a, b in ((11, 12), (12, 13), (13, 11))]
    assert "take (shop.c:12)" in deadlock[2] and "thread 10.14 (shop) and 1 more blocked in futex" in text
    assert "thread 10.17 (shop) running: spin (shop.c:8)" in text


@pytest.mark.parametrize("returns", [False, True])
def test_a_thread_that_moved_on_is_in_no_deadlock(work, returns):
    story = Story()
    first = story.enter("transfer", 1, th="10.11")
    stuck(story, 11, 12, "hang", 1000, id=first, fn="transfer", d=0.001)
    if returns:
        story.leave(first, 2000)
    stuck(story, 12, 11, "hang", 9000, id=story.enter("transfer", 3000, th="10.12"), fn="transfer", d=0.006)
    assert ("Deadlock: 2 threads" in printed(work, "report", story)) != returns


def test_a_crash_has_its_stack_with_arguments(work):
    assert section(printed(work, "report", crashed()), "Crashed")[1:] == [
        "thread 10.10 (shop) got SIGSEGV at address 0x18", "at first (shop.c:4, inlined)", "at lookup (shop.c:9)",
        "at walk (shop.c:30)", "… and 39 more frames of the same", "at serve(id=7) (shop.c:20) [call 2]",
        "at main (shop.c:1)"]
    assert printed(work, "report", crashed(), "--format", "stacks").count("at walk") == 40


def test_the_next_command_is_safe_to_paste(work):
    story, name = Sampled(), "$(touch x)'`a`\"; *"
    story.samples("main", 20)
    story.lines[2]["frames"][0]["fn"] = name
    words = ["./a b", "", HOSTILE, "~", "=x", "\\é!"]
    story.lines.append({"p": "exec", "cmd": words, "rc": 0})
    text = printed(work, "report", story)
    assert "\x1b" not in text and "\u202e" not in text
    echoed = subprocess.run(["bash", "-c", "sudo() { printf '%s\\0' \"$@\"; };" + text.splitlines()[-1]],
                            capture_output=True, cwd=work.path, check=True).stdout.decode()
    assert echoed.split("\0")[:-1] == ["tracer", "run", "-f", name, "--sample", "200", "--", *words]

    story.lines[1]["ev"] = "attach"
    story.lines.pop()
    assert "sudo tracer attach --pid 10 -f " in printed(work, "report", story).splitlines()[-1]


@pytest.mark.parametrize("name", ["text", "stacks", "folded", "flame", "pprof", "chrome", "html"])
def test_damaged_lines_harm_no_report(work, name):
    rng, story = random.Random(name), server()
    stuck(story, 11, 11)
    story.lines += crashed().lines[2:]
    story.lines.append({"p": "frames", "id": 1, "frames": frames(";".join(f"f{n}" for n in range(3000)))})
    story.samples("main;serve;parse:7", 1)
    junk = [None, -1, 2**64 - 1, 1e308, "", HOSTILE, [], [1, None], {}, [{"fn": HOSTILE, "src": HOSTILE}], True]
    for line in story.lines[2:] * 3:
        story.lines.append({key: rng.choice(junk) if key != "p" and rng.random() < 0.3 else value
                            for key, value in line.items()})
    written = report(work, story, name, *["--samples", "wall"] * (name in ("folded", "flame", "pprof")))
    if name != "pprof":
        assert "\x1b" not in written.read_text()
    if name == "chrome":
        assert json.loads(written.read_text())["traceEvents"]
