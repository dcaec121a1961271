"""`tracer report` in the formats that are text: text, tree, stacks, processes, graph, csv and tags."""

import csv
import io
import json
import os
import pty
import re

import pytest
from queries import counting, names, printed, trace
from viewers import HOSTILE, Story, hostile, shop

TEXT_FORMATS = ["text", "tree", "stacks", "processes", "graph", "tags", "csv"]


def report(work, records, name="text", *words):
    return printed(work, "report", records, "--format", name, *words)


def test_text_leads_with_what_matters(work):
    assert report(work, shop()) == """\
Run 20261225T080000Z-00000000: ./shop -v
6 calls of 5 functions in 1.00ms; SIGSEGV in thread 10.10 (shop); exit status 139

Never returned: 2 calls, innermost first
  thread 10.10 (shop) got SIGSEGV
     300us  wait(5, true)  [call 12]
     900us  main(argc=2)  [call 4]

Failed: 2 calls
  parse(text="?") raised Bad: digit  in serve  tag 7  [shop.c:7, call 9]
  store(at={x=1}) = -2  tag 7  [call 13]

Functions by total and self time
       calls   total    self     p50     p90     p99     max  function
           1   400us   250us   400us   400us   400us   400us  serve
           1   180us   180us   180us   180us   180us   180us  store  1 failed
           2   150us   150us  50.0us   100us   100us   100us  parse  1 failed
           1       -       -       -       -       -       -  main  1 open
           1       -       -       -       -       -       -  wait  1 open

Slowest calls
     400us  serve(id=18446744073709551615) = 0  tag 7  [call 5]
     180us  store(at={x=1}) = -2  tag 7  [call 13]
     100us  parse(text="GET /cart") = 1.5  tag 7  [shop.c:7, call 6]
    50.0us  parse(text="?") raised Bad: digit  in serve  tag 7  [shop.c:7, call 9]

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
    assert "thread 10.11 (w) and 1 more blocked in futex: 0x7f10 < take (bank.c:12)" in text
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


def test_structs_give_way_to_strings(work):
    story = Story()
    story.enter("take", 1, k={"lock": {"@": "0x10000", "words": list(range(99))}, "who": "x" * 60})
    assert f'take(lock=&{{…}}, who="{"x" * 60}")' in report(work, story)


def test_a_cut_line_keeps_what_was_asked_for(work):
    story = Story()
    texts = {f"text{n}": "x" * 50 for n in range(6)}
    signature = f"void take(struct big *big, {', '.join('char *' + name for name in texts)})"
    story.lines.append({"p": "fn", "fn": "take", "file": "/shop", "sig": signature})
    big = {"words": list(range(99)), "id": 4242}
    story.enter("take", 1, k={"big": big, **texts, "key": "what --read adds"}, tag=4242)
    assert re.search(r'take\(…, text0="x+…, …, key="what --read adds", tag=4242\)', report(work, story))


@pytest.mark.parametrize("name, short", [
    ("std::_Hashtable<" + "std::pair<int, long>, " * 9 + "void>::rehash<unsigned>",
     "std::_Hashtable<…>::rehash<unsigned>"),
    ("geo::Grid<" + "long, " * 20 + "int>::operator<<", "geo::Grid<…>::operator<<"),
    ("github.com/" + "some/deep/path/" * 9 + "router.(*Manager).buildHandler",
     "github.com/some/d…/some/deep/path/router.(*Manager).buildHandler"),
    ("<app::Map<" + "alloc::string::String, " * 5 + "u8> as core::fmt::Debug>::fmt",
     "<app::Map<…> as core::fmt::Debug>::fmt"),
], ids=["c++", "operator", "go", "rust"])
def test_a_long_name_keeps_the_functions_own(work, name, short):
    story = Story()
    story.call(name, 1, 2)
    head, _, tail = short.partition("…")
    assert re.search(f"1.00us  {re.escape(head)}….*{re.escape(tail)}\n", report(work, story))


@pytest.mark.parametrize("signature, shown", [
    ("int f(int, int b, long, int d)", "f(1, b=2, 3, d=4)"),
    ("void f(std::map<int, b>, int (*b)(int, int), struct d *, d d[2])", "f(1, b=2, 3, d=4)"),
    ("int f(int b, int d, int, int)", "f(b=2, d=4, 1, 3)"),
    ("fn f(b: fn(u8) -> u8, (u8, u8), u8, d: &[u8])", "f(b=2, 1, 3, d=4)"),
])
def test_arguments_are_in_the_order_of_the_parameters(work, signature, shown):
    story = Story()
    story.lines.append({"p": "fn", "fn": "f", "file": "/shop", "sig": signature})
    story.call("f", 1, 2, a=[1, 3], k={"b": 2, "d": 4})
    assert shown in report(work, story, "tree") and shown in report(work, story)


def test_raw_registers_that_look_like_addresses_are_in_hex(work):
    story = Story()
    story.lines.append({"p": "fn", "fn": "raw", "file": "/lib.so"})
    story.call("raw", 1, 2, {"r": 0x55d0c0de1000}, a=[0x7ffc00001000, 70000, -1])
    story.call("typed", 3, 4, a=[2**40])
    text = report(work, story, "tree")
    assert "raw(0x7ffc00001000, 70000, -1) = 0x55d0c0de1000" in text and f"typed({2**40})" in text


def test_a_recursion_counts_once(work):
    story = Story()
    with story.within("fib", 0, 100), story.within("fib", 10, 90), story.within("via", 20, 80):
        with story.within("fib", 30, 70):
            story.call("fib", 40, 60)
    assert re.search(r" 4 +100us .* fib\n", report(work, story))
    assert "fib\n  -> fib  2 calls, 80.0us" in report(work, story, "graph")
    fib = json.loads(printed(work, "trace-stats", story))["by_function"][0]
    assert (fib["total_seconds"], fib["duration_seconds"]["total"]) == (100e-6, 240e-6)
    story.lines.pop()
    assert re.search(r" 4 +80.0us .* fib  1 open\n", report(work, story))


@pytest.mark.parametrize("end", [90, None])
def test_a_call_that_is_muted_still_holds_its_callees(work, end):
    story = Story()
    main = story.enter("main", 0)
    hot = story.enter("hot", 10, par=main)
    inner = story.enter("inner", 20, par=hot)
    story.leave(hot, 30, why="muted")
    if end:
        story.leave(inner, end)
        story.leave(main, 100)
        assert re.search(r" 100us +20.0us .* main\n", report(work, story))
    assert "hot() ended unseen (muted)\n      inner()" in report(work, story, "tree")
    assert "stack 2" not in report(work, story, "chrome")


def test_the_slowest_calls_are_the_outliers(work):
    story = Story()
    for n in range(20):
        story.call("idle", n * 1e6, n * 1e6 + 999_000 + n, th="10.11")
    with story.within("main", 0, 21e6):
        for n in range(21):
            start, slow = n * 1e6, 400_000 * (n == 7)
            with story.within("serve", start, start + 999_999):
                with story.within("handle", start, start + 30 + slow + 200_000 * (n == 9), a=[n]):
                    story.call("query", start + 10, start + 20 + slow, a=[n])
    section = report(work, story).split("Slowest calls\n")[1].split("\n\n")[0]
    assert re.findall(r"s  (\w+\(\d*\)).*usually (.*)", section) == [
        ("query(7)", "10.0us"), ("handle(9)", "30.0us")]
    assert len(section.splitlines()) == 2


def test_stacks_are_whole(work):
    story = Story()
    frames = [{"pc": "0x10", "fn": f"level{n}", "file": "/lib/libc.so.6"} for n in range(30)]
    for n in range(8):
        story.line("stack", 1, th=f"10.{20 + n}", syscall="futex", frames=frames[n:])
    for n in range(30):
        story.stack.append(story.enter("down", 2, a=[n]))
    assert "`tracer report --format stacks` shows these whole" in report(work, story)
    text = report(work, story, "stacks")
    assert (text.count("down("), text.count("at level29 (libc.so.6)\n")) == (30, 8)


def test_processes(work):
    story = Story()
    story.line("proc", 100, ev="fork", pid=11, ppid=10, name="shop")
    story.line("proc", 110, ev="exec", pid=11, name="sh", cmd=["sh", "-c", "cc a.c"])
    story.line("proc", 120, ev="exec", pid=11, name="cc", cmd=["cc", "a.c"])
    story.line("proc", 200, ev="fork", pid=12, ppid=11, name="cc")
    story.call("parse", 210, 220, {"x": "Bad"}, th="12.12")
    story.line("proc", 300, ev="exit", pid=12, rc=139, sig="SIGSEGV")
    story.line("proc", 400, ev="exit", pid=11, rc=1)
    story.line("proc", 500, ev="fork", pid=11, ppid=10, name="shop")
    story.line("proc", 600, ev="exit", pid=11, rc=0)
    assert report(work, story, "processes") == """\
     pid     start     time      calls  status     command
      10      +0ns    600us          0  not ended  shop -v
      11    +100us    300us          0  exit 1       cc a.c  (after sh)
      12    +200us    100us          1  SIGSEGV        cc a.c  (fork)  1 call failed
      11    +500us    100us          0  exit 0       shop -v  (fork)
"""
    assert "exit 0" not in report(work, story, "processes", "-f", "parse")


@pytest.mark.parametrize("patterns, expected", [
    (["geo::*"], ["geo::Box<int>::get<char>", "geo::area"]),
    (["geo::Box::get"], ["geo::Box<int>::get<char>"]),
    (["main.(*T).Run", "http.G?t"], ["main.(*T).Run", "net/http.Get"]),
    (["libgeo:*"], ["geo::area"]),
    (["_ZN3geo4areaEv"], ["geo::area"]),
    (["AREA"], ["geo::area"]),
])
def test_functions_are_named_as_when_recording(work, patterns, expected):
    story = Story()
    story.lines.append({"p": "fn", "fn": "geo::area", "file": "/lib/libgeo.so.1", "sym": "_ZN3geo4areaEv"})
    for name in "geo::Box<int>::get<char>", "geo::area", "main.(*T).Run", "main.(*UT).Run", "net/http.Get":
        story.call(name, 1, 2)
    assert names(trace(work, story, *[f"-f{pattern}" for pattern in patterns])["records"]) == expected


@pytest.mark.parametrize("name", ["tree", "tags", "chrome", "otlp"])
def test_a_mark_goes_with_its_call(work, name):
    story = Story()
    story.line("mark", 1, th="10.10", name="loose", tag=1)
    for n, length in enumerate([10, 500, 10]):
        with story.within("handle", n * 1000, n * 1000 + length, tag=n) as call:
            story.line("mark", n * 1000 + 5, par=call, th="10.10", name=f"step{n}", tag=n)
    assert set(re.findall(r"step\d|loose", report(work, story, name, "--min-duration", "100us"))) == {"step1"}
    assert "loose" in report(work, story, name, "-f", "loose")


def test_a_fold_shows_the_slow_call_and_the_rare_error(work):
    story = Story()
    for n in range(100):
        story.call("read", n * 1000, n * 1000 + (900 if n == 40 else 2), {"r": -1 if n == 70 else 5}, a=[n])
    assert report(work, story, "tree").splitlines()[4:] == [
        "  … 37 more calls of read, 74.0us in all, the longest 2.00us",
        "  read(40) = 5  900us",
        "  … 29 more calls of read, 58.0us in all, the longest 2.00us",
        "  read(70) = -1  2.00us",
        "  … 28 more calls of read, 56.0us in all, the longest 2.00us",
        "  read(99) = 5  2.00us"]


def test_a_tree_too_large_for_memory_reads_the_same(work):
    story = counting(30_000)
    story.call("last", 400_000, 400_001, k={"text": "x" * 20})
    assert report(work, story, "tree").splitlines()[-3:] == [
        "  … 29,996 more calls of step, 30.0ms in all, the longest 1.00us",
        "  step(n=29999) = 29999  1.00us", f'  last(text="{"x" * 20}") = null  1.00us']
    done = work.tracer("report", "calls.jsonl", "--format", "tree", env={"TMPDIR": "absent"})
    assert (done.returncode, "set TMPDIR" in done.stderr) == (2, True)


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
def test_hostile_text_cannot_steer_a_terminal(work, name):
    story = hostile()
    story.enter(HOSTILE, 96)
    done = work.tracer("report", story.save(work), "--format", name)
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
