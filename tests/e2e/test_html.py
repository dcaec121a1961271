"""The HTML report, in real browsers."""

import pytest
from profiles import Sampled, crashed, server, stuck
from viewers import BROWSERS, Story, hostile, report, run_script, shop

every_browser = pytest.mark.parametrize("browser", BROWSERS)


def browse(work, path, *actions, browser="chromium", dark=False):
    """What the page shows at first, and after each action of tests/viewers/report.js."""
    words = [word for action in actions for word in action]
    seen = run_script(work, "report.js", path, *words, browser=browser, dark=dark)
    assert seen["problems"] == []
    return seen["views"]


def names(view):
    return [row[0] for row in view["table"]]


def holds(text, *parts):
    return all(part in text for part in parts)


@every_browser
def test_every_view_answers(work, browser):
    first, clicked, fitted, whole, by_calls, slowest, found, stepped, tagged, flame, failure = browse(
        work, report(work, shop(), "html"),
        ("call", "serve"), ("fit", "parse"), ("press", "0"), ("click", "#sort-count"),
        ("click", "tbody tr"), ("search", "/CART"), ("press", "Enter"), ("search", "tag:7"),
        ("flame", 1), ("click", "#attention button[title^=store]"), browser=browser)

    assert first["title"] == "./shop -v" and holds(first["facts"], "exit 139", "6 calls")
    assert holds(first["attention"], "2 calls never returned", "3 failures", "SIGSEGV",
                 'parse → "Bad: digit"', "12 events lost")
    assert first["attention"].index("wait(5, true)") < first["attention"].index("main(argc: 2)")
    assert holds(first["details"], "wait", "never returned", "main(argc: 2)")
    assert first["tracks"] == ["shop", "worker"] and first["colors"] > 10
    assert first["table"][2] == [
        "parse", "2", "1", "150 µs", "150 µs", "50.0 µs", "100 µs", "100 µs", ""]

    assert holds(clicked["details"], "serve", "400 µs", f"id: {2**64 - 1}", "parsed(n: 3)")
    assert 100_000 < fitted["span"] < 120_000 and whole["span"] == first["span"]
    assert names(first)[0] == "serve" and names(by_calls)[0] == "parse"
    assert holds(slowest["details"], '"GET /cart"', "1.5", "shop.c:7")
    assert found["matches"].startswith("1 found") and names(found) == ["parse"]
    assert stepped["matches"] == "1 of 1"
    assert tagged["matches"].startswith("5 found")
    assert (first["flame"], flame["flame"]) == ("all", "main")
    assert holds(failure["details"], "store", "failed", "at: {x: 1}", "-2", "10.11")


def test_hostile_text_stays_text(work):
    path = report(work, hostile(), "html")
    assert "onerror" not in path.read_text()
    for view in browse(work, path, ("click", "tbody tr:nth-child(2)"), ("search", "<img")):
        assert view["foreign"] == 0
        for text in (view["title"], view["attention"], view["details"], str(names(view))):
            assert "<img src=x onerror=alert(1)>" in text
            assert "\u202e" not in text and "\x1b" not in text


def test_a_run_with_no_calls(work):
    view, = browse(work, report(work, Story(), "html"))
    assert view["attention"] == "No calls" and view["table"] == [] and not view["green"]


def test_it_leads_with_stacks_and_hangs(work):
    story = Story()
    frames = [{"pc": "0x10", "fn": "pthread_mutex_lock", "file": "/lib/libc.so.6"}]
    frames += [{"pc": "0x20", "fn": f"level{n}", "src": "/src/bank.c", "line": n} for n in range(1, 20)]
    story.line("stack", 1, th="10.10", syscall="read", frames=frames[5:6])
    for thread in "10.11", "10.12":
        story.line("stack", 1, th=thread, syscall="futex", frames=frames)
    with story.within("flush", 2, 2002) as flush:
        story.line("hang", 1002, id=flush, fn="flush", th="10.10", d=0.001, syscall="fsync")
    first, _, opened = browse(work, report(work, story, "html"),
                              ("tabTo", "blocked in futex"), ("press", "Enter"))
    assert not first["green"] and first["selected"] == "flush"
    assert holds(first["attention"], "thread 10.11 (shop) and 1 more waits for a lock",
                 "blocked in futex: pthread_mutex_lock < level1 (bank.c:1)",
                 "1 call hung, then ended", "was blocked in fsync")
    assert first["attention"].index("futex") < first["attention"].index("blocked in read")
    assert "level19" not in first["attention"] and "level19 (bank.c:19)" in opened["attention"]


@pytest.mark.parametrize("spoil, said", [
    (lambda story: setattr(story, "end", None), "the record breaks off"),
    (lambda story: story.lines.append({"p": "exec", "cmd": ["a"], "rc": 3}), "exited with status 3"),
], ids=["cut", "status"])
def test_it_is_green_only_when_all_is_well(work, spoil, said):
    story = Story()
    story.call("fine", 1, 2)
    spoil(story)
    view, = browse(work, report(work, story, "html"))
    assert said in view["attention"] and not view["green"]


def test_it_opens_on_the_call_that_crashed(work):
    story = Story()
    story.enter("main", 1)
    for thread in range(11, 40):
        story.enter("idle", 2, th=f"10.{thread}")
    for depth in range(20):
        story.stack.append(story.enter("work" if depth < 19 else "divide", 9000 + depth, th="10.50"))
    story.line("proc", 9025, ev="signal", pid=10, th="10.50", sig="SIGFPE")
    first, more = browse(work, report(work, story, "html"), ("click", "#details .more"))
    assert (first["selected"], first["selectedInView"]) == ("divide", True)
    assert "got SIGFPE" in first["details"] and first["span"] < 500_000
    assert first["attention"].index("got SIGFPE") < first["attention"].index("main()")
    assert "and 7 more" in first["details"] and more["details"].count("work()") == 19


def test_search_finds_what_the_page_shows(work):
    story = shop()
    story.lines.append({"p": "fn", "fn": "raw", "file": "/lib.so"})
    story.call("raw", 1, 2, a=[0x7f00deadbeef], th="10.12", tag={"id": 5, "who": "Al"})
    story.call("upper", 3, 4, th="10.12", tag="AB")
    story.call("lower", 5, 6, th="10.12", tag="ab")
    asked = {'parse(text: "GET /cart") → 1.5': "parse", "{x: 1}": "store", "argc=2": "main",
             "wait(5, true)": "wait", "#13": "store", "5": "serve", "0x7f00dead": "raw",
             'tag:{id: 5, who: "Al"}': "raw", "TAG:ab": "lower", "tag:AB": "upper"}
    _, *views, either = browse(work, report(work, story, "html"),
                               *[("searchAndEnter", text) for text in asked], ("search", "tag:aB"))
    assert [view["selected"] for view in views] == list(asked.values())
    assert (views[-1]["matches"], either["matches"]) == ("1 of 1", "2 found ↵")


def test_a_filtered_report_has_the_real_callers(work):
    story = Story()
    with story.within("step", 0, 100, a=[1]):
        with story.within("between", 10, 90):
            story.call("step", 20, 30, {"x": "Bad"}, a=[2])
    story.call("other", 200, 300)
    view, = browse(work, report(work, story, "html", "-f", "step"))
    assert view["details"].index("between()") < view["details"].index("step(1)")
    assert names(view) == ["step"]


@every_browser
def test_the_address_keeps_the_view(work, browser):
    first, _, _, _, before, reloaded, chosen, back = browse(
        work, report(work, shop(), "html"), ("search", "parse"), ("fit", "parse"), ("flame", 1),
        ("click", "#sort-count"), ("reload", ""), ("click", "#attention button[title^=store]"),
        ("back", ""), browser=browser)
    kept = "selected", "span", "matches", "flame", "table", "details"
    assert all(before[key] != first[key] for key in kept) and chosen["selected"] == "store"
    for view in reloaded, back:
        assert [view[key] for key in kept] == [before[key] for key in kept]


@every_browser
def test_the_keyboard_in_a_narrow_dark_window(work, browser):
    _, narrow, _, up, down, along, across, _, flame, _, sorted_, _, slowest, phone = browse(
        work, report(work, shop(), "html"), ("width", 900),
        ("tabTo", "timeline"), ("press", "ArrowUp"), ("press", "ArrowDown"), ("press", "ArrowRight"),
        ("press", "PageDown"), ("tabTo", "flame"), ("press", "ArrowDown ArrowDown"),
        ("tabTo", "Calls"), ("press", "Enter"), ("tabTo", "parse"), ("press", "Enter"), ("width", 600),
        browser=browser, dark=True)
    assert narrow["background"] == "rgb(18, 21, 28)"
    assert not any(view["overflows"] or view["covered"] for view in (narrow, phone))
    assert [view["selected"] for view in (up, down, along, across, slowest)] == [
        "main", "serve", "wait", "store", "parse"]
    assert flame["flame"] == "serve" and names(sorted_)[0] == "parse"


@pytest.mark.parametrize("browser, share", [("chromium", 0.05), ("firefox", 0.995)])
def test_a_file_that_was_cut_says_so(work, browser, share):
    path = report(work, shop(), "html")
    path.write_bytes(path.read_bytes()[:int(path.stat().st_size * share)])
    view, = run_script(work, "report.js", path, browser=browser)["views"]
    assert "its file was cut short" in view["body"]


def test_a_million_calls(work):
    records = Story().save(work)
    with records.open("a") as file:
        file.writelines(
            f'{{"p":"in","t":"2026-12-25T08:00:01.{i:06}Z","id":{i},"th":"10.10","fn":"step",'
            f'"k":{{"n":{i}}}}}\n{{"p":"out","id":{i},"fn":"step","r":0,"d":5e-7}}\n'
            for i in range(1_000_000))
    first, found, shown = browse(work, report(work, records, "html"),
                                 ("search", "987654"), ("press", "Enter"))
    records.unlink()
    assert first["table"][0][:2] == ["step", "1,000,000"] and first["green"]
    assert found["matches"].startswith("1 found")
    assert "n: 987654" in shown["details"] and shown["span"] < 10_000


@every_browser
def test_it_shows_where_the_time_went(work, browser):
    first, _, disk, call, wait, reloaded, hot, wall = browse(
        work, report(work, server(), "html"),
        ("tabTo", "for the disk"), ("press", "Enter"), ("call", "scan"), ("wait", "shop"), ("reload", ""),
        ("click", "#attention .share"), ("click", "#flame-wall"), browser=browser)
    assert first["attention"].startswith("On CPU: 500 ms") and first["flameTops"] == ["serve"]
    assert holds(first["attention"], "hash (shop.c:3) < scan", "50.0% · 250 ms", "Waiting: 402 ms",
                 "woken by thread 10.11 (auditor)", "Idle: 2 threads", "sudo tracer run -f scan")
    assert holds(call["details"], "250 ms\non CPU in hash", "50.0 ms\non CPU in [kernel] under write")
    assert holds(wait["details"], "waiting for a lock", "280 ms", "thread 10.11 (auditor)", "serve(id: 10)",
                 "take (shop.c:12)")
    assert reloaded["details"] == wait["details"]
    assert hot["matches"] == "only in samples" and hot["flameTops"] == wall["flameTops"] == ["main", "start_thread"]
    assert holds(disk["details"], "waiting for the disk, in fsync", "120 ms", "save (shop.c:1)")


def test_samples_alone_from_the_keyboard(work):
    story = server()
    story.lines = [line for line in story.lines if line["p"] not in ("in", "out")]
    first, sample, other, narrow = browse(work, report(work, story, "html"), ("press", "t ArrowRight"),
                                     ("press", "PageDown"), ("width", 900))
    assert first["flameTops"] == ["main", "start_thread"] and not first["green"] and first["colors"] > 10
    assert "on CPU in parse" in sample["details"] and "on CPU in audit" in other["details"]
    assert not narrow["overflows"]


def test_filters_narrow_the_profile(work):
    view, = browse(work, report(work, server(), "html", "-f", "serve", "--min-duration", "300ms"))
    assert "On CPU: 300 ms" in view["attention"] and "Waiting" not in view["attention"]
    assert view["tracks"] == ["shop"]


def test_it_leads_with_crashes_and_deadlocks(work):
    story = crashed()
    stuck(story, 11, 12)
    stuck(story, 12, 11)
    first, chosen = browse(work, report(work, story, "html"), ("click", "#attention ol button"))
    assert first["attention"].startswith("Crashed") and "serve" in chosen["details"]
    assert holds(first["attention"], "got SIGSEGV at address 0x18", "first (shop.c:4, inlined)",
                 "serve(id=7) (shop.c:20)", "Deadlock", "waits for mutex 0xc, held by thread 10.12 (shop)")


def test_it_shows_what_came_back_and_who_called(work):
    story = Sampled()
    story.call("read", 1, 900, {"r": 2, "o": {"buf": "hi"}, "blocked": 0.0008, "queued": 0.00005},
               stack=story.stack_id("main;load:31;read"))
    story.call("open", 1000, 1010, {"r": -1, "errno": "ENOENT", "fail": True})
    story.call("load", 1020, 1030, {"r": [0, {"type": "x"}], "err": "a.db: no such file", "fail": True})
    first, read, found, label = browse(work, report(work, story, "html"), ("call", "read"),
                                       ("search", 'with buf: "hi"'), ("search", "blocked"))
    assert "open → -1 ENOENT" in first["attention"] and 'ERRNO\n"ENOENT"' in first["details"]
    assert 'load → error "a.db: no such file"' in first["attention"]
    assert holds(read["details"], 'OUTPUTS\nbuf: "hi"', "Blocked\n800 µs", "Queued\n50.0 µs", "load (shop.c:31)")
    assert found["matches"].startswith("1 found") and label["matches"].startswith("0 found")
