"""The HTML report, in a real browser."""

from viewers import Story, hostile, report, run_script, shop


def browse(work, path, *actions):
    """What the page shows at first, and after each action of tests/viewers/report.js."""
    words = [word for action in actions for word in action]
    seen = run_script(work, "report.js", path, *words, browser=True)
    assert seen["problems"] == []
    return seen["views"]


def names(view):
    return [row[0] for row in view["table"]]


def holds(text, *parts):
    return all(part in text for part in parts)


def test_every_view_answers(work):
    first, clicked, fitted, whole, by_calls, slowest, found, stepped, tagged, flame, failure = browse(
        work, report(work, shop(), "html"),
        ("call", "serve"), ("fit", "parse"), ("press", "0"), ("click", "th:has-text('Calls')"),
        ("click", "tbody tr"), ("search", "/CART"), ("press", "Enter"), ("search", "tag:7"),
        ("flame", 1), ("click", "#attention button:has-text('store')"))

    assert first["title"] == "./shop -v" and holds(first["facts"], "exit 139", "6 calls")
    assert holds(first["attention"], "2 calls never returned", "3 failures", "SIGSEGV",
                 'parse → "Bad: digit"', "12 events lost")
    assert first["attention"].index("wait(5, true)") < first["attention"].index("main(argc: 2)")
    assert holds(first["details"], "wait", "never returned", "main(argc: 2)")
    assert first["tracks"] == ["shop", "worker"] and first["colors"] > 10
    assert first["table"][2] == [
        "parse", "2", "1", "150 µs", "150 µs", "50.0 µs", "100 µs", "100 µs", ""]

    assert holds(clicked["details"], "serve", "400 µs", f"id: {2**64 - 1}")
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
    assert view["attention"] == "No calls" and view["table"] == []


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
    assert first["table"][0][:2] == ["step", "1,000,000"] and "none failed" in first["attention"]
    assert found["matches"].startswith("1 found")
    assert "n: 987654" in shown["details"] and shown["span"] < 10_000
