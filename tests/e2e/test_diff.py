"""`tracer diff`."""

import json
import random
import re
from contextlib import nullcontext

import pytest
from viewers import Story, hostile


def run_diff(work, a, b, *words):
    return work.tracer("diff", a.save(work, "a.jsonl"), b.save(work, "b.jsonl"), *words)


def diff(work, a, b, *words):
    done = run_diff(work, a, b, "--json", "--limit", 0, *words)
    answer = json.loads(done.stdout)
    assert done.returncode == (1 if answer["differences"] else 0), done.stderr
    return answer


def found(work, a, b, *words):
    return [(item["kind"], item["name"]) for item in diff(work, a, b, *words)["differences"]]


def calling(*calls):
    """main makes these calls, 10 µs apart: each a name and its arguments."""
    story = Story()
    with story.within("main", 0, 10 * len(calls) + 20):
        for n, (name, *arguments) in enumerate(calls, 1):
            story.call(name, 10 * n, 10 * n + 1, a=arguments)
    return story


def pool(seed, spoil=None):
    """Three workers, to which 40 jobs are dealt at random, in a process of its own."""
    dice, story, pid = random.Random(seed), Story(node=seed), seed * 100
    workers = {th: story.enter("worker", 1, th=th, a=[hex(dice.getrandbits(46))])
               for th in dice.sample([f"{pid}.{pid + n}" for n in (1, 2, 3)], 3)}
    for job in range(40):
        th, at = dice.choice(list(workers)), 10 * job + dice.random()
        with story.within("run", at, at + 5, th=th, par=workers[th], a=[job % 25],
                          k={"queue": {"@": hex(dice.getrandbits(46)), "size": 40}}):
            story.call("hash", at + 1, at + 2, {"r": -1 if job == spoil else job % 25}, th=th)
    for call in workers.values():
        story.leave(call, 500)
    story.call("getpid", 501, 502, {"r": pid}, th=f"{pid}.{pid}")
    return story


@pytest.mark.parametrize("seed", range(2, 7))
def test_addresses_ids_timing_and_the_dealing_of_work_make_no_difference(work, seed):
    assert found(work, pool(1), pool(seed)) == []
    assert found(work, pool(1), pool(seed, spoil=20)) == [("result", "hash")]


def test_threads_are_matched_by_what_they_do(work):
    def run(order, last):
        story = Story()
        for tid, role in enumerate(order, 20):
            with story.within("worker", tid, 100, th=f"10.{tid}"):
                for n in range(3):
                    story.call("step", 50, 51, th=f"10.{tid}", a=[role, n])
                story.call("finish", 52, 53, th=f"10.{tid}", a=[role + last])
        return story

    changes = diff(work, run("abc", "."), run("cab", "!"))["differences"]
    assert [(item["a"]["args"], item["b"]["args"]) for item in changes] == [
        ([role + "."], [role + "!"]) for role in "abc"]


@pytest.mark.parametrize("calls", [
    [("f", n) for n in range(3000)], [("f",), ("g",)] * 1500, [("f",)] * 3000])
def test_one_inserted_call_shows_as_one(work, calls):
    more = calls[:1000] + [("f", "new")] + calls[1000:]
    assert found(work, calling(*calls), calling(*more)) == [("only_b", "f")]
    assert found(work, calling(*more), calling(*calls)) == [("only_a", "f")]


def test_scattered_insertions_show_as_that_many(work):
    dice = random.Random(1)
    calls = [("f", dice.randrange(50)) for _ in range(6000)]
    more = list(calls)
    for _ in range(600):
        more.insert(dice.randrange(len(more)), dice.choice(calls))
    assert found(work, calling(*calls), calling(*more)) == [("only_b", "f")] * 600


def test_the_cause_comes_before_what_it_led_to(work):
    def run(good):
        story = Story()
        with story.within("main", 0, 100, {"r": int(not good)}):
            with story.within("load", 10, 50, {"r": 0} if good else {"x": "Bad"}, k={"path": "a"}):
                story.call("parse", 20, 30, {"r": 7 if good else -1}, k={"text": "7"})
            with story.within("save" if good else "complain", 60, 70):
                story.call("write", 61, 62)
        return story

    done = run_diff(work, run(True), run(False))
    assert done.returncode == 1
    assert done.stdout.split("\n", 2)[2].startswith("""\
5 differences, the first divergence first

parse: different result
  A  parse(text="7") = 7  [call 4]
  B  parse(text="7") = -1  [call 4]
  in load(path="a") < main < thread 10.10 (shop)

load: different outcome
""")
    assert "complain: only in B, with 1 call beneath it" in done.stdout
    assert found(work, run(True), run(False)) == [
        ("result", "parse"), ("outcome", "load"), ("only_a", "save"), ("only_b", "complain"),
        ("result", "main")]
    assert diff(work, run(True), run(False))["differences"][0]["callers"] == ["load", "main"]
    assert found(work, run(True), run(False), "-f", "load") == [("outcome", "load")]
    assert "… and 4 more" in run_diff(work, run(True), run(False), "--limit", 1).stdout


@pytest.mark.parametrize("a, b, keys, alike", [
    ("0x55d0c0de1000", "0x7f3a00001230", {}, True),
    ("0x55d0c0de1000", None, {}, False),
    ("0x1", "0x2", {}, False),
    ("0x55d0c0de1000", "0x7f3a00001230", {"literal": ["0x55d0c0de1000", "0x7f3a00001230"]}, False),
    (0x55d0c0de1230, 0x5612aaaa0230, {}, True),
    (0x55d0c0de1230, 0x55d0c0de1231, {}, False),
    (2**64 - 1, 2**64 - 2, {}, False),
    (-2**63, -2**63 + 1, {}, False),
    (2**100, 2**100 + 1, {}, False),
    (1, 1.0, {}, True),
    (1, "1", {}, False),
    (0.5, {"?": "unread"}, {}, True),
    ({"x": 1, "y": 2}, {"y": 2, "x": 1}, {}, True),
    ({"x": 1}, {"x": 1, "y": 2}, {}, False),
    ([1, 2], [1], {}, False),
])
def test_which_values_are_alike(work, a, b, keys, alike):
    stories = Story(), Story()
    for story, value in zip(stories, (a, b)):
        story.call("f", 0, 1, a=[value], **keys)
    assert found(work, *stories) == ([] if alike else [("arguments", "f")])


def test_wide_registers_of_a_function_with_no_types_are_not_compared(work):
    def run(*registers):
        story = calling(("f", *registers))
        story.lines.insert(2, {"p": "fn", "fn": "f", "file": "/lib.so"})
        return story

    assert found(work, run(1, 22962379316), run(1, 23061250123)) == []
    answer = diff(work, run(1, 2), run(-1, 2))
    assert answer["differences"][0]["at"] == "args[0]"
    assert "1 function with no types" in answer["not_compared"][0]


def test_a_difference_deep_in_a_long_value_is_pointed_out(work):
    a, b = (calling(("f", {"rows": [0, "é" * 170 + end]})) for end in "xy")
    assert re.search(r'at args\[0\]\.rows\[1\]: …é+x" in A, …é+y" in B', run_diff(work, a, b).stdout)


@pytest.mark.parametrize("distinct", [True, False])
@pytest.mark.parametrize("lines, said", [
    ([("lost", 205, {"th": "10.10", "n": 20})], "20 events lost"),
    ([("paused", 105, {}), ("resumed", 205, {})], "1 pause"),
    ([("gap", 105, {"d": 1e-4, "pid": 10})], "1 gap"),
])
def test_what_a_record_lacks_is_named_and_not_compared(work, lines, said, distinct):
    calls = [("f", n * distinct) for n in range(40)]
    holed, extra = calling(*calls, ("last", 2)), Story()
    for kind, at, keys in lines:
        extra.line(kind, at, **keys)
    holed.lines[23:43] = extra.lines[2:]
    answer = diff(work, calling(*calls, ("last", 1)), holed)
    assert [item["name"] for item in answer["differences"]] == ["last"]
    assert f"in B, {said}" in answer["not_compared"][0]
    assert "10 calls" in answer["not_compared"][1]


def test_a_muted_function_is_not_compared(work):
    muted = calling(*[("hot",)] * 3, ("cold", 1))
    muted.line("muted", 35, fn="hot", calls=3)
    done = run_diff(work, calling(*[("hot",)] * 9, ("cold", 1)), muted)
    assert done.returncode == 0
    assert "not compared: in B, hot was muted" in done.stdout


@pytest.mark.parametrize("distinct", [True, False])
@pytest.mark.parametrize("kept", [2, 3, 44, 45])
def test_what_follows_a_cut_is_not_compared(work, kept, distinct):
    calls = [("f", n * distinct) for n in range(40)]
    cut = calling(("first", 2), *calls)
    cut.lines, cut.end = cut.lines[:kept], None
    for runs in (calling(("first", 1), *calls), cut), (cut, calling(("first", 1), *calls)):
        answer = diff(work, *runs)
        assert [item["name"] for item in answer["differences"]] == ["first"] * (kept > 3)
        assert "the record breaks off" in answer["not_compared"][0]


def test_what_follows_a_cut_in_a_pool_is_not_compared(work):
    cut = pool(2)
    cut.lines, cut.end = cut.lines[:100], None
    assert found(work, pool(1), cut) == []


def test_a_function_that_one_run_left_unprobed_is_not_compared(work):
    def run(probed, extra):
        story = Story()
        story.lines += [{"p": "fn", "fn": name, "file": file, "sig": "void f(void)"} for name, file in
                        [("leaf", "/lib.so")] + [("middle", "/shop")] * probed + [("extra", "/lib.so")] * extra]
        if not probed:
            story.line("unprobed", 1, file="/shop", n=1)
        with story.within("middle", 10, 20) if probed else nullcontext():
            story.call("leaf", 11, 12)
        if extra:
            story.call("extra", 30, 31)
        return story

    assert found(work, run(True, False), run(False, False)) == []
    assert found(work, run(False, False), run(True, True)) == [("only_b", "extra")]


def test_a_hash_seed_is_no_difference_and_others_can_be_ignored(work):
    def run(seed, items=1):
        story = Story()
        table = {"base": {"hash_builder": {"k0": seed, "k1": seed}, "table": {"items": items}}}
        story.call("size", 1, 2, k={"m": table})
        story.call("log", 3, 4, {"r": {"created_at": seed}}, k={"now": seed, "key": {"k0": items}})
        return story

    assert found(work, run(1), run(2)) == [("arguments", "log")]
    ignore = "--ignore", "now", "--ignore", "*_at"
    assert found(work, run(1), run(2), *ignore) == []
    assert found(work, run(1), run(2, 2), *ignore) == [("arguments", "size"), ("arguments", "log")]
    assert diff(work, run(1), run(1), "--ignore", "nwo")["not_compared"] == [
        "parameters and members named nwo, but neither run has any"]


def test_the_first_differences_of_many_are_kept(work):
    a, b = (calling(*[("f", n, run) for n in range(500)]) for run in "ab")
    answer = json.loads(run_diff(work, a, b, "--json", "--limit", 3).stdout)
    assert (answer["total"], [item["a"]["args"][0] for item in answer["differences"]]) == (500, [0, 1, 2])


def test_timing_puts_the_function_that_slowed_down_first(work):
    def run(delay):
        story = Story()
        with story.within("main", 0, 9000 + delay):
            story.call("steady", 0, 4000 + delay / 100)
            story.call("query", 5000, 6000 + delay)
        return story

    answer = diff(work, run(0), run(8000), "--timing")
    assert [item["name"] for item in answer["slower"]] == ["query", "main"]
    assert (answer["slower"][0]["a"]["mean"], answer["slower"][0]["b"]["mean"]) == (0.001, 0.009)
    assert re.search(r"1.00ms +9.00ms.* query\n", run_diff(work, run(0), run(8000), "--timing").stdout)
    assert diff(work, run(8000), run(0), "--timing")["slower"] == []


def test_hostile_text_cannot_steer_a_terminal(work):
    text = run_diff(work, hostile(), Story()).stdout
    assert "<img" in text
    assert not re.search("[\x1b\u202e]", text)


def test_errors(work):
    assert "no run to compare" in work.tracer("diff").stderr
    assert "name two runs" in work.tracer("diff", Story().save(work)).stderr
    done = work.tracer("diff", "--json", "missing", "missing")
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (2, False)


@pytest.mark.bpf
def test_the_last_two_runs_of_a_real_program(work):
    program = work.build("""
        #include <pthread.h>
        #include <stdint.h>
        #include <stdlib.h>
        #define TRACED __attribute__((noipa))
        struct job { int n; struct job *self; };
        TRACED void *keep(struct job *job, uintptr_t where) { return job; }
        TRACED void *work(void *n) {
            struct job job = {(int)(long)n, &job};
            for (int i = 0; i < 50; i++) keep(&job, (uintptr_t)&job);
            return malloc(1);
        }
        TRACED int label(const char *text) { return text[0]; }
        int main(void) {
            pthread_t threads[4];
            for (long n = 0; n < 4; n++) pthread_create(&threads[n], NULL, work, (void *)n);
            for (int n = 0; n < 4; n++) pthread_join(threads[n], NULL);
            return !label(getenv("LABEL"));
        }
    """)
    for _ in range(2):
        work.record("--", program, env={"LABEL": "0x7f0012340000"})
    done = work.tracer("diff")
    assert (done.returncode, "no differences" in done.stdout) == (0, True), done.stdout
    work.record("--", program, env={"LABEL": "0x7f0012350000"})
    assert "1 difference\n\nlabel: different arguments" in work.tracer("diff").stdout
