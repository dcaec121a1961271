"""The folded, flame and dot reports."""

import shutil
from xml.etree import ElementTree

import pytest
from viewers import Story, hostile, report, require, run_script, shop

SVG = "{http://www.w3.org/2000/svg}"
SELF_TIMES = {"main": 200_000, "main;serve": 250_000, "main;serve;parse": 150_000,
              "main;wait": 300_000, "store": 180_000}


def folded(path):
    return {line.rpartition(" ")[0]: int(line.split()[-1]) for line in path.read_text().splitlines()}


def texts(element):
    return [text.text for text in element.iter(SVG + "text")]


def test_folded_has_self_times_that_speedscope_reads(work):
    path = report(work, shop(), "folded")
    assert folded(path) == SELF_TIMES
    imported = run_script(work, "speedscope.js", path, browser="chromium")
    assert imported["profiles"][0]["endValue"] == sum(SELF_TIMES.values())
    assert {f["name"] for f in imported["shared"]["frames"]} == {
        "main", "serve", "parse", "wait", "store"}


def test_folded_keeps_the_callers_of_selected_calls_and_warns_of_losses(work):
    done = work.tracer("report", shop().save(work), "--format", "folded", "-f", "parse")
    assert done.stdout == "main;serve;parse 150000\n" and "12 events lost" in done.stderr


def test_folded_gives_no_time_to_a_call_whose_end_was_lost(work):
    story = Story()
    story.call("lost", 0, 50, {"why": "lost"})
    story.call("jumped", 60, 70, {"why": "tail call"})
    assert folded(report(work, story, "folded")) == {"jumped": 10_000}


def test_folded_bounds_deep_recursion_and_keeps_its_time(work):
    story = Story()
    for depth in range(1500):
        story.stack.append(story.enter("f", depth))
    story.line("end", 1500)
    found = folded(report(work, story, "folded"))
    assert len(found) == 1001 and found["f;" * 1000 + "[further calls]"] == 500_000


def test_folded_keeps_a_hostile_name_in_one_frame(work):
    outer, inner = folded(report(work, hostile(), "folded"))
    assert outer == "outer" and inner.count(";") == 1 and "\x1b" not in inner


def test_flame_bars_are_as_wide_as_their_time_and_lie_under_their_callers(work):
    picture = ElementTree.parse(report(work, shop(), "flame")).getroot()
    bars = {g.findtext(SVG + "title"): g.find(SVG + "rect").attrib for g in picture.iter(SVG + "g")}
    left, top, width = (float(bars["all (1.08ms, 100.0%)"][key]) for key in ("x", "y", "width"))
    assert {title: (round((float(bar["x"]) - left) / (width + 1) * 1080),
                    round((float(bar["width"]) + 1) / (width + 1) * 1080),
                    (float(bar["y"]) - top) / 18) for title, bar in bars.items()} == {
        "all (1.08ms, 100.0%)": (0, 1080, 0),
        "main (900us, 83.3%, 1 call)": (0, 900, 1),
        "serve (400us, 37.0%, 1 call)": (0, 400, 2),
        "parse (150us, 13.9%, 2 calls)": (0, 150, 3),
        "wait (300us, 27.8%, 1 call)": (400, 300, 2),
        "store (180us, 16.7%, 1 call)": (900, 180, 1)}
    assert any("12 events lost" in text for text in texts(picture))


def draw(work, story):
    dot = require(shutil.which("dot"), "GRAPHVIZ")
    done = work.run(dot, "-Tsvg", report(work, story, "dot"))
    assert (done.returncode, done.stderr) == (0, "")
    return ElementTree.fromstring(done.stdout)


def parts(picture, kind):
    return {g.findtext(SVG + "title"): texts(g) for g in picture.findall(f".//*[@class='{kind}']")}


def test_graphviz_draws_the_call_graph(work):
    picture = draw(work, shop())
    nodes = parts(picture, "node")
    assert sorted(nodes.values()) == [
        ["main", "1 call, 200us self", "1 never returned"],
        ["parse", "2 calls, 150us self", "1 failed"],
        ["serve", "1 call, 250us self"],
        ["store", "1 call, 180us self", "1 failed"],
        ["wait", "1 call, 300us self", "1 never returned"]]
    assert {tuple(nodes[end][0] for end in ends.split("->")): "".join(label).split()
            for ends, label in parts(picture, "edge").items()} == {
        ("main", "serve"): ["1×", "400us"], ("main", "wait"): ["1×", "300us"],
        ("serve", "parse"): ["2×", "150us"]}
    assert any("12 events lost" in text for text in texts(picture))


def test_dot_keeps_the_functions_that_matter_most(work):
    story = Story()
    story.call("fails", 0, 0.5, {"x": "no"})
    for i in range(1, 401):
        story.call(f"f{i}", 1000 * i, 1001 * i)
    picture = draw(work, story)
    assert {label[0] for label in parts(picture, "node").values()} == {
        "fails", *(f"f{i}" for i in range(102, 401))}
    assert any("only the 300" in text for text in texts(picture))


@pytest.mark.parametrize("name", ["flame", "dot"])
def test_hostile_text_stays_text(work, name):
    picture = (draw(work, hostile()) if name == "dot"
               else ElementTree.parse(report(work, hostile(), name)).getroot())
    assert not any(element.tag.endswith(("script", "img")) for element in picture.iter())
    assert any(text.startswith("</script><img src=x onerror=alert(1)>") for text in texts(picture))
    assert sum('>"\\N &amp; ]]>' in text for text in texts(picture)) == 2


def test_a_run_with_no_calls(work):
    assert report(work, Story(), "folded").read_text() == ""
    assert "no calls" in texts(ElementTree.parse(report(work, Story(), "flame")).getroot())
    assert parts(draw(work, Story()), "node") == {}
