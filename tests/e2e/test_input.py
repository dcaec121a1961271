"""The forms in which records reach the commands that read them."""

import gzip
import json
import os

import pytest
from harness import TRACER
from queries import compact, counting, names, printed, trace
from viewers import Story, hostile, shop


def without_path(answer):
    return answer | {"path": None}


def respelled(story, **options):
    return "".join(json.dumps(line, **options) + "\n" for line in story.lines)


def keys_reversed(story):
    return "".join(json.dumps(dict(reversed(line.items()))) + "\n" for line in story.lines)


def zstd(work, text):
    work.write("plain", text)
    work.shell("zstd -qf plain")
    return (work.path / "plain.zst").read_bytes()


@pytest.mark.parametrize("story", [shop, hostile, lambda: counting(6000)])
@pytest.mark.parametrize("spell", [
    respelled,
    keys_reversed,
    lambda story: respelled(story, separators=(" \t, ", " : ")),
    lambda story: respelled(story, indent=2),
    lambda story: "\ufeff" + respelled(story, indent="\t").replace("\n", "\r\n"),
    lambda story: "\ufeff" + compact(story).replace("\n", "\r\n"),
    lambda story: "\n \n" + compact(story).replace("\n", " \n\n\t"),
    lambda story: compact(story).rstrip(),
    lambda story: compact(story).replace("\n", "\r"),
    lambda story: compact(story).replace('"fn":', '"new":[{}],"f\\u006e":') + '{"p":"new"}\n{}\n',
])
def test_other_spellings_give_the_same_answer(work, story, spell):
    expected = trace(work, work.write("a.jsonl", compact(story())), "--tail", 9)
    answer = trace(work, work.write("b.jsonl", spell(story())), "--tail", 9)
    assert without_path(answer) == without_path(expected)
    assert answer["malformed"] == 0


def test_standard_input_and_compressed_files(work):
    text = compact(counting(6000))
    expected = without_path(trace(work, work.write("a.jsonl", text), "--tail", 3))
    assert expected["calls_parsed"] == 6000
    assert without_path(trace(work, "-", "--tail", 3, stdin=text)) == expected
    # Two frames, then plain text, as `cat calls*.jsonl*` gives.
    mixed = zstd(work, text[:1000]) + zstd(work, text[1000:-500]) + text[-500:].encode()
    (work.path / "b.jsonl.zst").write_bytes(mixed)
    assert without_path(trace(work, "b.jsonl.zst", "--tail", 3)) == expected


def test_a_cut_compressed_file_gives_what_it_has_and_a_damaged_one_an_error(work):
    packed = zstd(work, compact(counting(6000)))
    (work.path / "cut.zst").write_bytes(packed[:len(packed) // 2])
    answer = trace(work, "cut.zst")
    assert 0 < answer["calls_parsed"] < 6000
    assert answer["malformed"] == 1
    (work.path / "bad.zst").write_bytes(packed[:4] + b"\xff" * 50)
    assert "can't decompress bad.zst" in work.tracer("trace", "bad.zst").stderr


def test_malformed_lines_are_counted_and_skipped(work):
    bad = ['{"p":"out","id":4,"r":01}', "[1]", "7", "text", '{"p":"in"} x', '{"a":"\t"}', "\0\0", "{"]
    lines = compact(shop()).splitlines()
    text = "\n".join(lines[:6] + bad + lines[6:] + ['{"p":"out","id":4,"fn":"main","r":'])
    answer = trace(work, work.write("a.jsonl", text))
    assert (answer["malformed"], answer["calls_parsed"]) == (len(bad) + 1, 4)
    assert names(answer["in_flight"]) == ["main", "wait"]


def test_bytes_that_are_not_utf8_become_text(work):
    (work.path / "a.jsonl").write_bytes(compact(shop()).encode().replace(b"cart", b"caf\xe9"))
    assert trace(work, "a.jsonl")["records"][0]["kwargs"] == {"text": "GET /caf\\xe9"}


def test_numbers_are_exact(work):
    story = Story()
    values = [2**64 - 1, -2**63, 2**53 + 1, 2**127, 0.1, 5e-324]
    story.call("f", 0, 1, {"r": values})
    story.lines[-2]["id"] = story.lines[-1]["id"] = 2**63 + 1
    story.lines.insert(-1, story.lines[-2] | {"id": 2**63})
    answer = trace(work, work.write("a.jsonl", compact(story)))
    assert (answer["records"][0]["call_id"], answer["records"][0]["outcome"]) == (2**63 + 1, values)
    assert answer["in_flight"][0]["call_id"] == 2**63


@pytest.mark.parametrize("torn", ["", '{"p":"out","id":4,"f'])
def test_appended_runs_keep_their_ids_apart(work, torn):
    later = Story(node=1)
    later.lines += [{"p": "fn", "fn": "other"}] * 2
    later.call("other", 0, 1)
    assert later.lines[-1]["id"] == shop().lines[4]["id"]
    answer = trace(work, work.write("a.jsonl", compact(shop()) + torn + compact(later)))
    assert names(answer["records"]) == ["parse", "parse", "serve", "store", "other"]
    assert names(answer["in_flight"]) == ["main", "wait"]
    assert answer["malformed"] == bool(torn)
    assert trace(work, "-", stdin=compact(shop()) * 2)["calls_parsed"] == 8


def test_ouroboros_files(work):
    entry = {"p": "in", "t": "2026-08-28T23:39:45.166", "ci": -1, "th": "28.129949101195776", "k": ""}
    lines = [entry | {"id": "e668-1", "fn": "report", "a": "'x'", "k": "n=2"},
             entry | {"id": "e668-2", "fn": "average", "a": "[]"},
             {"p": "out", "id": "e668-2", "fn": "average", "x": "ZeroDivisionError: no", "d": 2e-06},
             {"p": "out", "id": "e668-1", "fn": "report", "r": "20.0", "d": 6.8e-05},
             {"p": "out", "id": "e668-0", "fn": "earlier", "d": 1},
             entry | {"id": "e668-3", "fn": "hangs", "a": "1, 2"}]
    path = work.write("debug.info", "".join(json.dumps(line) + "\n" for line in lines))
    answer = trace(work, path)
    average, report, earlier = answer["records"]
    assert [report[key] for key in ("started", "call_id", "args", "outcome", "duration", "cpu")] == [
        "2026-08-28T23:39:45.166", "e668-1", "'x'", "20.0", 6.8e-05, None]
    assert (average["outcome_kind"], average["parent"]) == ("raised", "e668-1")
    assert (earlier["outcome_kind"], earlier["started"]) == ("unknown", None)
    assert names(answer["in_flight"]) == ["hangs"]
    assert "report('x', n=2)" in printed(work, "report", path, "--format", "tree")


@pytest.mark.parametrize("content, message", [
    (b"name,count\nf,1\n", "is not a trace"),
    (b'{"traceEvents":[]}\n', "is not a trace"),
    (b'[{"p":"in"}]\n', "jq -c"),
    (b"\x7fELF\2\1\1", "it is a program"),
    (gzip.compress(b'{"p":"in"}\n'), "gzip"),
    ('{"p":"in"}\n'.encode("utf-16"), "UTF-16"),
    ('{"p":"in"}\n'.encode("utf-16le"), "UTF-16"),
    (b'{"p":"meta","v":2}\n', "format version 2, which is newer"),
    (b'{"p":"meta","v":"1"}\n', "version is not a number"),
    (b'{"p":"end"}\n{"p":"in","a":' + b"[" * 100000 + b"\n", "line 2 is nested deeper than"),
], ids=range(10))
def test_what_is_no_trace_is_named(work, content, message):
    (work.path / "input").write_bytes(content)
    for command in "trace", "report":
        done = work.tracer(command, "input")
        assert done.returncode == 2
        assert message in done.stderr


@pytest.mark.parametrize("source, message", [
    ("cat /dev/zero", "line 1 is longer than the limit of 64 MiB"), ("yes", "is not a trace")])
def test_endless_junk_is_refused(work, source, message):
    assert message in work.run("sh", "-c", f"{source} | {TRACER} trace -").stderr


def test_an_empty_file_has_no_calls(work):
    assert trace(work, work.write("a.jsonl", ""))["calls_parsed"] == 0


def rotated_parts(count, calls_each=2):
    """`hung` is open throughout, `slow` until the second part ends, and a function is muted."""
    story, parts = Story(), []
    meta = story.lines[0]
    open_ids = [story.enter("hung", 1, k={"on": "lock"}), story.enter("slow", 2)]
    story.line("muted", 3, fn="hot", calls=50000, rate=1)
    entries, muted = story.lines[-3:-1], story.lines[-1]
    for part in range(1, count + 1):
        start = len(story.lines) if parts else 0
        if parts:
            story.lines += [meta | {"part": part}, muted | {"again": True}]
            story.lines += [line | {"p": "open"} for line in entries if line["id"] in story.open]
        for n in range(calls_each):
            story.call("step", part * 10, part * 10 + 1, {"r": part * 10 + n % 10})
        if part == 2:
            story.leave(open_ids[1], 29)
        story.line("rotated" if part < count else "end", part * 10 + 9)
        parts.append("".join(json.dumps(line) + "\n" for line in story.lines[start:]))
    return parts


def save_parts(work, parts):
    for number, text in enumerate(parts[:-1], 1):
        work.write(f"run/calls.{number:06}.jsonl", text)
    return work.write("run/calls.jsonl", parts[-1]).parent


def outcomes(answer):
    return [record["why"] or record["outcome"] for record in answer["records"]]


def test_parts_are_joined(work):
    run = save_parts(work, rotated_parts(4))
    work.shell("zstd -q --rm run/calls.000001.jsonl; zstd -q run/calls.000002.jsonl;"
               "ln run/calls.jsonl run/calls.000004.jsonl")
    answer = trace(work, run)
    assert outcomes(answer) == [10, 11, 20, 21, None, 30, 31, 40, 41]
    assert names(answer["in_flight"]) == ["hung"]
    assert (answer["muted"], len(answer["omissions"])) == (["hot"], 1)


def test_a_hung_call_outlives_its_part_and_so_does_a_cursor(work):
    run = save_parts(work, rotated_parts(4))
    cursor = trace(work, run, "--limit", 6)["next_cursor"]
    work.shell("rm run/calls.000001.jsonl run/calls.000002.jsonl")
    answer = trace(work, run, "--cursor", cursor)
    assert outcomes(answer) == [31, 40, 41]
    assert [(item["name"], item["kwargs"]) for item in answer["in_flight"]] == [
        ("hung", {"on": "lock"})]
    assert answer["muted"] == ["hot"]
    assert "2 parts of the run deleted" in printed(work, "report", run)


def test_a_call_that_ended_in_a_deleted_part_does_not_look_hung(work):
    run = save_parts(work, rotated_parts(3))
    (run / "calls.000002.jsonl").unlink()
    answer = trace(work, run)
    assert outcomes(answer) == [10, 11, 30, 31, "missing lines"]
    assert names(answer["in_flight"]) == ["hung"]


def test_nor_does_one_across_lines_that_a_stream_skipped(work):
    story = Story()
    story.enter("maybe", 1)
    story.line("skipped", 2, lines=9)
    story.enter("hung", 3)
    answer = trace(work, story)
    assert (names(answer["records"]), names(answer["in_flight"])) == (["maybe"], ["hung"])
    assert "9 lines lost" in answer["omissions"][0]


def test_a_rotation_while_reading_is_followed(work):
    first, second, third = rotated_parts(3, calls_each=20000)
    ending = first.rindex('{"p": "rotated"')
    run = save_parts(work, [first[:ending]])
    process = work.start(TRACER, "report", run, "--format", "otlp")
    # The full pipe now holds the reader in the first part.
    header = os.read(process.stdout.fileno(), 1).decode()
    with (run / "calls.jsonl").open("a") as newest:
        newest.write(first[ending:])
    (run / "calls.jsonl").unlink()
    (run / "calls.000002.jsonl.zst").write_bytes(zstd(work, second))
    work.write("run/calls.jsonl", third)
    names = [span["name"] for line in (header + process.communicate()[0]).splitlines()
             for resource in json.loads(line)["resourceSpans"] for span in resource["scopeSpans"][0]["spans"]]
    assert names.count("step") == 60000 and names[-1] == "hung"
