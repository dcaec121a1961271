"""--slower-than and --last: which calls reach the record, and what it says of the others."""

import json
import re
import signal
import subprocess
import time
from typing import Any

import pytest
from harness import Live, Recording, Workspace, pair_calls, wait_for
from programs import tell
from queries import printed, trace
from sampled import samples_in
from viewers import Story

bpf = pytest.mark.bpf

# Obeys one command a line, and answers each with "ok". Requests are numbered from 0.
#   q N   N quick requests           s N   one that sleeps for N ms     f N   N that fail
#   d N   N levels of recursion      h 0   hold() obeys commands until r
#   k N   N children that end at once      c 0   crashes in a request   x N   exits in one
SERVER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static long requests;
static int serve(void);

__attribute__((noipa)) long parse(long id) { return id + 1; }

__attribute__((noipa)) int query(char how, long n) {
    if (how == 's')
        usleep(n * 1000);
    if (how == 'c')
        *(volatile int *)n = 1;
    if (how == 'x')
        exit(n);
    return how == 'f' ? -1 : 0;
}

__attribute__((noipa)) int handle(long id, char how, long n, const char *secret) {
    long next = parse(id);
    return query(how, n) * 0 + (next < 0); // MARK
}

__attribute__((noipa)) long descend(long n) { return n ? parse(descend(n - 1)) : 0; }

__attribute__((noipa)) int hold(long ticket) {
    puts("ok");
    return serve() + (int)ticket;
}

static int serve(void) {
    char line[64], how;
    for (long n; fgets(line, sizeof line, stdin) && sscanf(line, "%c %ld", &how, &n) == 2; puts("ok")) {
        if (how == 'h')
            hold(n);
        else if (how == 'd')
            descend(n);
        else if (how == 'k')
            while (n--) {
                if (!fork())
                    _exit(0);
                wait(NULL);
            }
        else
            for (long i = how == 'q' || how == 'f' ? n : 1; i; i--)
                handle(requests++, how, n, "hunter2");
    }
    return 0;
}

int main(void) {
    setlinebuf(stdout);
    puts("ok");
    return serve();
}
"""
TRACED = ("-f", "handle", "-f", "parse", "-f", "query", "-f", "hold", "-f", "descend", "--fail-if", "query:ret<0")
MARK_LINE = next(n for n, line in enumerate(SERVER.split("\n"), 1) if "MARK" in line)
# No call in these tests is this slow by chance, however loaded the machine is.
NEVER = "1h"


def start(work: Workspace, *words: str | int) -> Live:
    live = work.start_tracer("run", *TRACED, *words, "--", work.build(SERVER, "gcc -O0 -g"))
    assert live.process.stdout.readline() == "ok\n"
    return live


def obey(work: Workspace, commands: str, *words: str | int) -> Recording:
    return work.record(*TRACED, *words, "--", work.build(SERVER, "gcc -O0 -g"),
                       stdin=commands.replace(", ", "\n") + "\n")


def ctl(work: Workspace, word: str) -> Any:
    done = work.tracer("ctl", "--json", word)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def requests(records: list[dict[str, Any]]) -> list[int]:
    return [call["k"]["id"] for call in pair_calls(records) if call["fn"] == "handle"]


def by_function(work: Workspace, records: Any, *words: str) -> dict[str, Any]:
    return {item["name"]: item for item in json.loads(printed(work, "trace-stats", records, *words))["by_function"]}


def check_whole(records: list[dict[str, Any]]) -> None:
    """Every line comes while the call that it names is open, and after what it refers to."""
    open_calls, described, stacks = set(), set(), set()
    for line in records:
        if line["p"] == "meta":
            open_calls, described, stacks = set(), set(), set()
        assert line.get("par") in open_calls | {None}, line
        assert line.get("stack") in stacks | {None}, line
        if line["p"] == "fn":
            described.add(line["fn"])
        elif line["p"] == "frames":
            stacks.add(line["id"])
        elif line["p"] in ("in", "open"):
            assert line["fn"] in described
            open_calls.add(line["id"])
        elif line["p"] == "out":
            open_calls.remove(line["id"])


# ---- --slower-than ----

@bpf
def test_slow_and_failed_calls_are_kept_with_their_callers(work: Workspace) -> None:
    run = obey(work, "q 500, s 400, q 500, f 1, q 500", "--slower-than", "300ms", "--tag", "handle:id",
               "--redact", "secret", "--live")
    check_whole(run.records)
    assert [(call["fn"], call["parent"], call["tag"], call.get("fail")) for call in run.calls] == [
        ("handle", None, 500, None), ("query", "handle", 500, None),
        ("handle", None, 1001, None), ("query", "handle", 1001, True)]
    assert "hunter2" not in json.dumps(run.records)
    assert run.lines("meta")[0]["filter"] == run.summary["filter"] == ["--slower-than 300ms"]
    assert (run.summary["calls"], run.summary["calls_kept"]) == (4506, 4)
    assert len(re.findall(r"\d +handle\(", run.stderr)) == 2 and "parse(" not in run.stderr
    assert "4,506 calls in" in run.stderr and ", 4 kept" in run.stderr

    stats = by_function(work, run.directory)
    assert {name: (item["count"], item["failed"]) for name, item in stats.items()} == {
        "handle": (1502, 0), "parse": (1502, 0), "query": (1502, 1)}
    assert stats["query"]["duration_seconds"]["p50"] < 0.001
    assert stats["query"]["duration_seconds"]["max"] == run.calls[1]["d"]
    text = printed(work, "report", run.directory)
    assert "4,506 calls of 3 functions (4 recorded)" in text and "4,502 of 4,506 completed calls only counted" in text
    assert "1,502 calls" in printed(work, "report", run.directory, "--format", "dot")


@bpf
def test_totals_are_what_the_calls_add_up_to(work: Workspace) -> None:
    """With a window that holds everything, one record has both."""
    run = obey(work, "q 2000, d 30, f 3, d 7", "--last", NEVER)
    counted = by_function(work, work.write("totals.jsonl", "".join(
        json.dumps(line) + "\n" for line in run.records if line["p"] not in ("in", "out"))))
    recorded = by_function(work, work.write("calls.jsonl", "".join(
        json.dumps(line) + "\n" for line in run.records if line["p"] != "totals")))
    assert counted == recorded and counted["descend"]["count"] == 39
    assert counted["descend"]["total_seconds"] < counted["descend"]["duration_seconds"]["total"]


@bpf
def test_a_call_that_has_been_open_that_long_outlives_the_tracer(work: Workspace) -> None:
    server = work.start(work.build(SERVER, "gcc -O0 -g"))
    server.stdout.readline()
    live = work.attach(server.pid, *TRACED, "--slower-than", "300ms")
    tell(server, "q 20")
    tell(server, "h 7")
    wait_for(lambda: {"in", "totals"} <= {line["p"] for line in live.records()}, "the open call and the totals")
    run = live.finish(signal.SIGKILL)
    assert [(call["fn"], call["k"], call["open"]) for call in run.calls] == [("hold", {"ticket": 7}, True)]
    assert "the count stops at 2" in printed(work, "report", run.directory)


@bpf
@pytest.mark.parametrize("options", [("--slower-than", NEVER), ("--slower-than", NEVER, "--last", NEVER)])
@pytest.mark.parametrize(("command", "status"), [("c 0", 139), ("x 3", 3)])
def test_calls_that_never_return_are_kept(work: Workspace, options: tuple[str, ...], command: str,
                                          status: int) -> None:
    run = obey(work, f"q 9, h 1, q 1, {command}", *options)
    check_whole(run.records)
    assert run.status == status
    assert [(call["fn"], call["open"]) for call in run.calls] == [("hold", True), ("handle", True), ("query", True)]
    assert run.lines("end")[0]["in_flight"] == 3


@bpf
def test_a_hang_keeps_its_call_and_a_mark_goes_with_its_call(work: Workspace) -> None:
    run = obey(work, "q 50, s 600, q 50", "--slower-than", NEVER, "--hang-after", "300ms",
               "--mark", f"main.c:{MARK_LINE}=parsed")
    check_whole(run.records)
    assert requests(run.records) == [50]
    assert [line["fn"] for line in run.lines("hang")] == ["handle", "query"]
    assert [(mark["name"], mark["par"]) for mark in run.lines("mark")] == [("parsed", run.calls[0]["id"])]


@bpf
@pytest.mark.parametrize("option", ["--slower-than", "--last"])
def test_only_kept_calls_have_snapshots(work: Workspace, option: str) -> None:
    live = start(work, option, NEVER if option == "--slower-than" else "300ms", "--snapshot", "all")
    tell(live.process, "q 200")
    time.sleep(0.4)
    tell(live.process, "f 1")
    run = live.finish()
    named = {name for call in run.calls for name in call["snap"]}
    assert requests(run.records) == [200]
    assert {file.stem for file in work.path.glob(".tracer/**/*.pkt")} == named


@bpf
def test_a_forking_server_does_not_list_every_child(work: Workspace) -> None:
    run = obey(work, "k 1100, f 1", "--slower-than", NEVER)
    children = [line for line in run.lines("proc") if line["ev"] == "fork"]
    unlisted = run.lines("end")[0]["unlisted"]
    assert len(children) + unlisted == 1100 and unlisted > 50
    assert len([line for line in run.lines("proc") if line["ev"] == "exit"]) == len(children) + 1
    assert f"not listed: {unlisted}" in printed(work, "report", run.directory)


@bpf
@pytest.mark.parametrize("words", [("--slower-than", "300ms"), ("--slower-than", "300ms", "--last", NEVER)])
def test_a_slow_call_has_its_callers_and_its_waits(work: Workspace, words: tuple[str, ...]) -> None:
    run = obey(work, "q 300, s 350, s 400, q 300", *words, "--stack", "query", "--sample", 199,
               "--where", "query:n!=350")
    (query,) = run.calls_of("query")
    stacks = {line["id"]: [frame.get("fn") for frame in line["frames"]] for line in run.lines("frames")}
    assert {"handle", "serve", "main"} <= set(stacks[query["stack"]])
    asleep = sum(line["d"] for line in run.lines("wait") if line.get("par") == query["id"] and line["state"] == "sleep")
    assert query["blocked"] > 0.39 and asleep > 0.39
    assert by_function(work, run.directory)["query"]["count"] == 601
    assert len(run.lines("meta")[0]["filter"]) == len(words) // 2 + 1


SPINNER = r"""
#include <stdlib.h>
#include <time.h>

__attribute__((noipa)) void spin(double seconds) {
    for (clock_t end = clock() + seconds * CLOCKS_PER_SEC; clock() < end;)
        for (volatile int i = 0; i < 20000; i++) {}
}

__attribute__((noipa)) void quick(void) { spin(0.002); }
__attribute__((noipa)) void early(void) { spin(0.3); }
__attribute__((noipa)) void late(void) { spin(0.1); }

int main(int argc, char **argv) {
    for (int i = atoi(argv[1]); i; i--)
        quick();
    if (argc > 2) {
        early();
        nanosleep(&(struct timespec){0, 900000000}, NULL);
        late();
    }
    exit(0);
}
"""


def functions_sampled(run: Recording) -> set[str]:
    return {name for sample in samples_in(run.records) for name in sample.names}


def check_every_stack_is_used(run: Recording) -> None:
    assert {line["id"] for line in run.lines("frames")} == {line.get("stack") for line in run.records} - {None}


@bpf
def test_samples_are_thinned_and_still_add_up(work: Workspace) -> None:
    run = work.record("-f", "main", "-f", "quick", "--sample", 1000, "--slower-than", NEVER, "--",
                      work.build(SPINNER, "gcc -O0 -g"), 750)
    (main,) = run.calls
    samples = [line for line in run.lines("sample") if line.get("par") == main["id"]]
    assert {line.get("par") for line in run.lines("sample")} <= {main["id"], None}
    assert 1.2 < sum(line["d"] for line in samples) < 1.9 and len(samples) < 900
    check_every_stack_is_used(run)
    assert "quick" in functions_sampled(run)


# ---- --last ----

@bpf
def test_the_window_has_its_samples_and_only_their_stacks(work: Workspace) -> None:
    run = work.record("--no-calls", "--sample", 499, "--last", "800ms", "--", work.build(SPINNER, "gcc -O0 -g"), 0, "phases")
    check_whole(run.records)
    check_every_stack_is_used(run)
    assert functions_sampled(run) & {"early", "late"} == {"late"}


@bpf
def test_each_failure_and_request_writes_its_window(work: Workspace) -> None:
    live = start(work, "--last", "500ms")
    tell(live.process, "h 1")
    for _ in range(2):
        tell(live.process, "q 100")
        time.sleep(0.6)
        tell(live.process, "q 2\nf 1")
        live.process.stdout.readline()
    wait_for(lambda: len(requests(live.records())) == 6, "both windows")
    assert "still in memory" in printed(work, "report", live.directory)
    tell(live.process, "q 1")
    assert ctl(work, "dump")["state"] == "recording"
    assert requests(live.records())[-1] == 206
    tell(live.process, "r\nq 100")
    live.process.stdout.readline()
    time.sleep(0.6)
    run = live.finish()

    check_whole(run.records)
    assert requests(run.records) == [100, 101, 102, 203, 204, 205, 206]
    assert [(call["fn"], call["open"]) for call in run.calls if not call["parent"]] == [("hold", False)]
    assert not any(call["open"] for call in run.calls)
    windows = run.lines("window")
    assert [(line["why"], line["calls"]) for line in windows] == [
        ("failure", 300), ("failure", 300), ("dump", 0), ("end", 300)]
    assert windows[0]["d"] == 0.5
    assert by_function(work, run.directory)["handle"]["count"] == 307
    assert printed(work, "report", run.directory, "--format", "chrome").count("were written") == 4
    assert "4 windows of" in printed(work, "report", run.directory)


@bpf
@pytest.mark.parametrize(("command", "words", "why"), [("c 0", (), "failure"), ("x 0", (), "end"),
                                                       ("s 900", ("--hang-after", "100ms"), "hang")])
def test_the_window_before_trouble(work: Workspace, command: str, words: tuple[str, ...], why: str) -> None:
    live = start(work, "--last", "700ms", *words)
    tell(live.process, "q 100")
    time.sleep(0.8)
    live.process.stdin.write(f"q 3\n{command}\n")
    run = live.finish()
    check_whole(run.records)
    assert requests(run.records) == [100, 101, 102, 103]
    assert run.lines("window")[0]["why"] == why
    assert run.calls[-1]["open"] == (why != "hang")


@bpf
def test_a_storm_of_failures_does_not_hide_the_crash(work: Workspace) -> None:
    live = start(work, "--last", "300ms")
    tell(live.process, "f 3000")
    time.sleep(0.4)
    live.process.stdin.write("q 1\nc 0\n")
    run = live.finish()
    check_whole(run.records)
    windows = run.lines("window")
    assert 25 <= len(windows) < 50 and requests(run.records)[-2:] == [3000, 3001]
    assert sum(line.get("suppressed", 0) for line in windows) + len(windows) == 3002
    failed = [call for call in run.calls if call.get("fail")]
    assert sum(line.get("failed", 0) for line in windows) + len(failed) == 3000
    assert sum(line["calls"] for line in windows) + len(run.calls) == run.summary["calls"]
    assert "failures or hangs came too often" in printed(work, "report", run.directory)


@bpf
def test_a_window_that_does_not_fit_is_cut_and_says_so(work: Workspace) -> None:
    run = obey(work, "h 1, q 30000", "--last", NEVER, "--last-size", "1m", "--no-chrome")
    kept = requests(run.records)
    # More than would fit as plain text, and with none missing.
    assert 3000 < len(kept) < 30000 and kept == list(range(30000 - len(kept), 30000))
    assert run.calls[0]["fn"] == "hold" and not any(call["open"] for call in run.calls)
    assert run.lines("window")[0]["full"] and "--last-size" in run.stderr


@bpf
@pytest.mark.parametrize("words", [("--last", NEVER), ("--slower-than", NEVER)])
def test_each_part_and_the_stream_are_whole(work: Workspace, words: tuple[str, ...]) -> None:
    live = start(work, *words, "--rotate-size", "16k", "-o", "copy.jsonl")
    tell(live.process, "h 1")
    for command in "q 200", "f 200":
        tell(live.process, command)
        ctl(work, "dump")
    ctl(work, "rotate")
    run = live.finish()
    check_whole(run.records)
    parts = sorted(run.directory.glob("calls*"))
    assert len(parts) > 4
    assert (work.path / "copy.jsonl").read_text() == "".join(part.read_text() for part in parts)
    for records in run.directory, parts[-1]:
        assert by_function(work, records)["parse"]["count"] == 400
    assert trace(work, parts[2])["in_flight"][0]["name"] == "hold"


@bpf
def test_a_large_window_waits_for_the_reader_of_a_stream(work: Workspace) -> None:
    work.shell("mkfifo pipe")
    reader = work.start("sh", "-c", "exec <pipe; sleep 0.5; wc -c", stdin=subprocess.DEVNULL)
    run = obey(work, "q 40000", "--last", NEVER, "--no-chrome", "-o", "pipe")
    assert int(reader.stdout.read()) == (run.directory / "calls.jsonl").stat().st_size > 20 << 20


@bpf
def test_dump_needs_something_held_back(work: Workspace) -> None:
    live = start(work)
    done = work.tracer("ctl", "dump")
    assert done.returncode and "without --last" in done.stderr
    assert live.finish().status == 0


@pytest.mark.parametrize(("words", "message"), [
    (("--last", "0"), "more than 0"), (("--slower-than", "0"), "more than 0"), (("--last", "soon"), "--last"),
    (("--last-size", "4m"), "needs --last"), (("--last", "1", "--last-size", "4k"), "1m or more")])
def test_bad_options_are_refused(work: Workspace, words: tuple[str, ...], message: str) -> None:
    done = work.tracer("run", *words, "--", "true")
    assert done.returncode == 125 and message in done.stderr and not work.runs()


# ---- Reading totals ----

def counted_story(node: int = 0, usual: int = 1000) -> Story:
    story = Story(node)
    story.lines[0]["filter"] = ["--slower-than 1ms"]
    story.call("get", 1, 2001)
    for calls in 10, 5000:
        story.line("totals", calls, fn="get", calls=calls, d=(calls - 1) * usual / 1e9 + 0.002, self=0.001,
                   min=usual / 1e9, max=0.002, hist=[[usual, calls - 1], [2_000_000, 1]])
    story.line("totals", 5000, fn="put", calls=2, d=3e-6, self=3e-6, min=1e-6, max=2e-6, hist=[[1000, 1], [2000, 1]])
    return story


def test_totals_answer_only_the_filters_that_they_can(work: Workspace) -> None:
    story = counted_story()
    assert {name: item["count"] for name, item in by_function(work, story).items()} == {"get": 5000, "put": 2}
    assert list(by_function(work, story, "-f", "put")) == ["put"]
    answer = json.loads(printed(work, "trace-stats", story, "--thread", "10"))
    assert answer["total_calls"] == 1 and "these filters can't judge them" in answer["omissions"][1]
    assert "usually 1.00us" in printed(work, "report", story)


def test_totals_of_appended_runs_add_up(work: Workspace) -> None:
    text = "".join(counted_story(node).save(work).read_text() for node in (0, 1))
    assert by_function(work, work.write("both.jsonl", text))["get"]["count"] == 10000


def test_diff_times_the_calls_that_were_only_counted(work: Workspace) -> None:
    done = work.tracer("diff", counted_story().save(work, "a.jsonl"), counted_story(usual=9000).save(work, "b.jsonl"),
                       "--timing")
    assert done.returncode == 0 and re.search(r"get.*\n", done.stdout.partition("lower")[2])


@pytest.mark.parametrize("keys", [{"hist": [[1, 2**63], [2**64 - 1, 2**40], "x", [], [1.5, 2]]}, {"hist": 7},
                                  {"calls": 2**64 - 1, "raised": 2**64 - 1, "unknown": 9}, {"min": 9, "max": 0}])
def test_nonsense_in_totals_is_survived(work: Workspace, keys: dict[str, Any]) -> None:
    story = counted_story()
    story.lines[-1].update(keys)
    assert by_function(work, story)["get"]["count"] == 5000
    assert "get" in printed(work, "report", story)
