"""`tracer report` in the formats that are text: text, tree, graph, csv and tags."""

import csv
import io
import os
import pty
import re

import pytest
from queries import counting, printed
from viewers import Story, hostile, shop

TEXT_FORMATS = ["text", "tree", "graph", "tags", "csv"]


def report(work, records, name="text", *words):
    return printed(work, "report", records, "--format", name, *words)


def test_text_leads_with_what_matters(work):
    assert report(work, shop()) == """\
Run 20261225T080000Z-00000000: ./shop -v
6 calls of 5 functions in 1.00ms; SIGSEGV in thread 10.10 (shop); exit status 139; \
the record breaks off before the run's end

Never returned: 2 calls, innermost first
  thread 10.10 (shop) got SIGSEGV
     300us  wait(5, true)  [call 12]
     900us  main(argc=2)  [call 4]

Failed: 2 calls
  parse(text="?") raised Bad: digit  in serve  [shop.c:7, call 9]
  store(at={x=1}) = -2  [call 13]

Functions by total and self time
       calls   total    self     p50     p90     p99     max  function
           1   400us   250us   400us   400us   400us   400us  serve
           1   180us   180us   180us   180us   180us   180us  store  1 failed
           2   150us   150us  50.0us   100us   100us   100us  parse  1 failed
           1       -       -       -       -       -       -  main  1 open
           1       -       -       -       -       -       -  wait  1 open

Slowest calls
     400us  serve(id=18446744073709551615) = 0  [call 5]
     180us  store(at={x=1}) = -2  [call 13]
     100us  parse(text="GET /cart") = 1.5  [shop.c:7, call 6]
    50.0us  parse(text="?") raised Bad: digit  in serve  [shop.c:7, call 9]

Missing from the record
  12 events lost: the ring was full (see --ring-size)

Durations include the probes' cost: about 1.00us a call, 2.00us in all.
"""


def test_text_says_where_threads_are(work):
    story = Story()
    frames = [{"pc": "0x7f10"}, {"pc": "0x10", "fn": "take", "src": "/src/bank.c", "line": 12}]
    for thread in "10.11", "10.12":
        story.line("stack", 1, th=thread, name="w", syscall="futex", frames=frames)
    slow = story.enter("flush", 2, th="10.13")
    stuck = story.enter("lock", 3, k={"id": 4})
    story.line("hang", 1002, id=slow, fn="flush", th="10.13", d=0.001, syscall="fsync")
    story.line("hang", 1003, id=stuck, fn="lock", th="10.10", d=0.001, syscall="read", frames=frames)
    story.leave(slow, 2002)
    text = report(work, story)
    assert "thread 10.10 (shop) blocked in read: 0x7f10 < take (bank.c:12)\n    2.00ms  lock(id=4)" in text
    assert "thread 10.11 (shop) and 1 more blocked in futex: 0x7f10 < take (bank.c:12)" in text
    assert re.search(r"Hung, then ended: 1 call\n +2.00ms  flush\(\).*\n +was blocked in fsync", text)


def test_text_stays_on_one_screen_and_keeps_the_top_self_time(work):
    story = Story()
    for n in range(300):
        story.enter(f"wait{n % 2}", n, th=f"10.{n}")
        with story.within(f"outer{n}", 1000, 2000, {"x": "Bad"}):
            story.call(f"inner{n}", 1000, 1999 - (n != 77) * 500)
    text = report(work, story)
    assert len(text.splitlines()) <= 55
    assert re.search(r"999us  inner77\n", text)
    assert "… and 294 more threads, in wait0, wait1" in text
    assert "… and 294 more: see `tracer trace --outcome failed`" in text


def test_a_long_argument_leaves_room_for_the_next(work):
    story = Story()
    story.enter("take", 1, k={"lock": {"@": "0x10000", "words": list(range(99))}, "who": "me"})
    assert re.search(r'take\(lock=&\{words=\[0, 1, .*…, who="me"\)', report(work, story))


def test_tree(work):
    assert report(work, shop(), "tree") == """\
thread 10.10 (shop)
  main(argc=2) never returned  open for 900us
    serve(id=18446744073709551615) = 0  400us
      parse(text="GET /cart") = 1.5  100us
      * parsed(n=3)
      parse(text="?") raised Bad: digit  50.0us
    wait(5, true) never returned  open for 300us
thread 10.11 (worker)
  store(at={x=1}) = -2 (failed)  180us
note: 12 events lost: the ring was full (see --ring-size)
"""
    assert report(work, shop(), "tree", "-f", "parse|main", "--regex").splitlines()[1:3] == [
        "  main(argc=2) never returned  open for 900us", '    parse(text="GET /cart") = 1.5  100us']


def test_tree_folds_loops_but_not_what_stands_out(work):
    assert report(work, counting(1000), "tree").splitlines()[3:] == [
        "  step(n=2) = 2  1.00us",
        "  … 996 more calls of step, 996us in all, the longest 1.00us",
        "  step(n=999) = 999  1.00us"]
    story = Story()
    for n in range(100):
        story.call("get", n, n)
        with story.within("put", n, n, a=[n]):
            story.call("check", n, n, {"x": "Full"} if n == 50 else None)
    text = report(work, story, "tree")
    assert "… 46 more rounds of get, put," in text
    assert "  put(50) = null  0ns\n    check() raised Full" in text
    assert len(text.splitlines()) < 35


def test_a_very_deep_tree(work):
    story = Story()
    for depth in range(30000):
        story.stack.append(story.enter("down", 1, a=[depth]))
    assert "[30000] down(29999)" in report(work, story, "tree")
    assert "… and 29,994 more callers" in report(work, story)


def test_graph(work):
    assert report(work, shop(), "graph") == """\
(no traced caller)
  -> main  1 call, 900us, 1 never returned
  -> store  1 call, 180us, 1 failed
main
  -> serve  1 call, 400us
  -> wait  1 call, 300us, 1 never returned
serve
  -> parse  2 calls, 150us, 1 failed
note: 12 events lost: the ring was full (see --ring-size)
"""


def test_csv(work):
    rows = list(csv.DictReader(io.StringIO(report(work, shop(), "csv"))))
    assert [row["name"] for row in rows] == ["parse", "parse", "serve", "store", "wait", "main"]
    assert rows[3] == {
        "started": "2026-12-25T08:00:00.000720000Z", "call_id": "13", "parent": "",
        "thread": "10.11", "cpu": "", "name": "store", "args": "[]", "kwargs": '{"at":{"x":1}}',
        "outcome_kind": "result", "outcome": "-2", "failed": "true", "duration": "0.000180000",
        "self": "0.000180000", "tag": "7"}
    assert (rows[5]["outcome_kind"], rows[5]["duration"]) == ("in_flight", "")


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =cmd|'x'!A0", '=a,"b"'])
def test_csv_holds_no_formula(work, formula):
    story = Story()
    story.call(formula, 0, 1, {"r": formula}, tag=formula, th=formula)
    row = next(csv.DictReader(io.StringIO(report(work, story, "csv"))))
    assert {row[key] for key in ("name", "outcome", "tag", "thread")} == {"'" + formula}


def test_tags(work):
    story = Story()
    for request, wait in (1, 100), (2, 300):
        start = request * 1000
        with story.within("accept", start, start + 20, tag=request) as call:
            story.line("mark", start + 10, par=call, th="10.10", name="queued", tag=request)
        story.call("idle", start + 30, start + 40)
        start += 10 + wait
        with story.within("work", start - 5, start + 45, th="10.11", tag=request) as call:
            story.line("mark", start, par=call, th="10.11", name="taken", k={"n": 1}, tag=request)
    text = report(work, story, "tags")
    assert text.startswith("""\
Stages over 2 tags
    count      min      p50      p90      p99      max  stage
        2    155us    155us    355us    355us    355us  first to last
        2   20.0us   20.0us   20.0us   20.0us   20.0us  in accept
        2   50.0us   50.0us   50.0us   50.0us   50.0us  in work
        2    100us    100us    300us    300us    300us  queued -> taken

tag 1  155us
     +0ns  10.10  accept() = null  20.0us
  +10.0us  10.10    * queued()
   +105us  10.11  work() = null  50.0us
   +110us  10.11    * taken(n=1)  100us after queued

tag 2  355us
""")
    assert "tag 1 " not in report(work, story, "tags", "--tag", 2)
    assert "no tagged calls" in report(work, counting(1), "tags")


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_every_format_says_what_the_record_lacks(work, name):
    story = shop()
    story.line("muted", 1001, fn="hot", calls=50000, rate=1e6)
    story.line("gap", 1002, d=0.004, pid=10, why="late")
    story.line("paused", 2000)
    story.line("resumed", 9000)
    done = work.tracer("report", story.save(work), "--format", name, "-f", "nothing")
    said = done.stderr if name == "csv" else done.stdout
    for words in "12 events lost", "hot was muted after 50,000", "1 gap of 4.00ms", "1 pause of 7.00ms":
        assert words in said


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_hostile_text_cannot_steer_a_terminal(work, name):
    done = work.tracer("report", hostile().save(work), "--format", name)
    assert "<img src=x" in done.stdout
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]|\n.?.?.?.?\\[2J", done.stdout + done.stderr)


@pytest.mark.parametrize("env, coloured", [
    ({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour_on_a_terminal(work, env, coloured):
    ours, theirs = pty.openpty()
    work.tracer("report", shop().save(work), stdout=theirs,
                env={"TERM": "xterm", "NO_COLOR": ""} | env)
    assert (b"\x1b[" in os.read(ours, 4096)) == coloured
    os.close(ours)
    os.close(theirs)


def test_a_failed_report_leaves_the_old_file(work):
    work.write("out.txt", "old")
    assert work.tracer("report", work.write("junk", "junk\n"), "-o", "out.txt").returncode == 2
    assert sorted(path.name for path in work.path.iterdir()) == ["junk", "out.txt"]
    assert (work.path / "out.txt").read_text() == "old"
    assert printed(work, "report", shop(), "-o", "out.txt") == ""
    assert (work.path / "out.txt").read_text() == report(work, shop())
    done = work.tracer("report", shop().save(work), "-o", "/dev/full")
    assert (done.returncode, "No space left" in done.stderr) == (2, True)


def test_a_report_never_replaces_its_own_input(work):
    path = shop().save(work)
    before = path.read_text()
    for run in path, path.parent:
        assert "holds the records" in work.tracer("report", run, "-o", path).stderr
    assert path.read_text() == before


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_under_sudo_the_file_is_the_callers(work):
    work.path.chmod(0o777)
    printed(work, "report", shop(), "-o", "out.txt", env={"SUDO_UID": "65534", "SUDO_GID": "65534"})
    status = (work.path / "out.txt").stat()
    assert (status.st_uid, status.st_mode & 0o777) == (65534, 0o600)
