"""OpenTelemetry spans."""

import json
import re

from viewers import EPOCH, HOSTILE, Story, hostile, report, run_script, shop


def attributes(holder):
    return {item["key"]: item["value"] for item in holder["attributes"]}


def export(work, story):
    """The spans in order of start, each with its resource, once the schema has accepted them."""
    path = report(work, story, "otlp")
    spans = [span | {"resource": attributes(resource["resource"])}
             for line in path.read_text().split("\n")[:-1]
             for resource in json.loads(line)["resourceSpans"]
             for span in resource["scopeSpans"][0]["spans"]]
    assert run_script(work, "otlp.js", path) == len(spans) == len({s["spanId"] for s in spans})
    return sorted(spans, key=lambda span: span["startTimeUnixNano"])


def test_a_number_that_no_double_holds_is_a_string(work):
    story = Story()
    story.call("f", 1, 2, a=["1.1e4932", "3e-4932", "5e-324"])
    path = story.save(work)
    path.write_text(re.sub(r'"([\d.]+e-?\d+)"', r"\1", path.read_text()))
    found = attributes(export(work, path)[0])
    assert [found[f"tracer.arg.{n}"] for n in range(3)] == [
        {"stringValue": "1.1e4932"}, {"stringValue": "3e-4932"}, {"doubleValue": 5e-324}]


def test_calls_become_spans(work):
    main, serve, parse, raised, wait, store = export(work, shop())
    assert (parse["name"], parse["startTimeUnixNano"], parse["endTimeUnixNano"]) == (
        "parse", str(EPOCH + 210_000), str(EPOCH + 310_000))
    assert parse["resource"]["service.name"] == {"stringValue": "shop"}
    assert attributes(parse).items() >= {
        "code.file.path": {"stringValue": "shop.c"}, "code.line.number": {"intValue": "7"},
        "tracer.arg.text": {"stringValue": "GET /cart"}, "tracer.result": {"doubleValue": 1.5},
    }.items()
    assert attributes(wait).items() >= {
        "tracer.arg.0": {"intValue": "5"}, "tracer.arg.1": {"boolValue": True},
        "tracer.in_flight": {"boolValue": True}}.items()
    assert attributes(serve)["tracer.arg.id"] == {"stringValue": str(2**64 - 1)}
    assert attributes(store)["tracer.arg.at"] == {"stringValue": '{"x":1}'}
    assert [(e["name"], attributes(e)["tracer.arg.n"]) for e in serve["events"]] == [
        ("parsed", {"intValue": "3"})]
    assert "status" not in parse and store["status"] == {"code": 2, "message": "returned -2"}
    assert raised["status"]["message"] == "Bad: digit" and raised["events"][0]["name"] == "exception"

    assert serve["traceId"] == parse["traceId"] == store["traceId"] != main["traceId"]
    assert (wait["traceId"], wait["parentSpanId"]) == (main["traceId"], main["spanId"])
    assert parse["parentSpanId"] == serve["spanId"] and "parentSpanId" not in serve
    assert serve["links"] == [{"traceId": main["traceId"], "spanId": main["spanId"]}]


def test_equal_tags_form_one_trace_across_nodes(work):
    traces = []
    for node in (0, 1):
        story = Story(node)
        story.call("same", 1, 2, tag="r1")
        story.call("other", 3, 4, tag=f"n{node}")
        story.call("untagged", 5, 6)
        story.line("mark", 7, th="10.10", name="outside", a=[], k={}, tag="r1")
        traces.append([span["traceId"] for span in export(work, story)])
    assert [a == b for a, b in zip(*traces)] == [True, False, False, True]
    assert traces[0][0] == traces[0][3]


def test_a_long_run_is_split_into_requests_that_a_collector_takes(work):
    story = Story()
    with story.within("loop", 0, 9000) as loop:
        for i in range(1, 8001):
            story.call("step", i, i + 0.5, k={"text": "x" * 300}, th=f"{10 + i % 2}.10")
            story.line("mark", i + 0.7, par=loop, th="10.10", name="again", a=[], k={})
    spans = export(work, story)
    lines = (work.path / "report.otlp").read_bytes().splitlines()
    assert len(spans) == 8001 and len(lines) > 1 and max(map(len, lines)) < 4 << 20
    assert len(spans[0]["events"]) + spans[0]["droppedEventsCount"] == 8000


def test_hostile_text_stays_text(work):
    outer, inner = export(work, hostile())
    assert inner["name"] == outer["status"]["message"] == outer["events"][0]["name"] == HOSTILE
    assert json.loads(attributes(outer)[f"tracer.arg.{HOSTILE}"]["stringValue"]) == [HOSTILE]
