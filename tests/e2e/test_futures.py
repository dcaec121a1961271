"""The polls of a Rust future, and the resumptions of a C++ coroutine, as one call."""

import json
import signal
from collections import Counter, defaultdict

import pytest
from harness import Record, Recording, Workspace, wait_for
from toolchains import major_version, newest

pytestmark = pytest.mark.bpf


def reported(work: Workspace, *words: str) -> dict[str, list[Record]]:
    """The calls that reports show, by name and in order of entry; those in flight come last."""
    answer = json.loads(work.tracer("trace", "--limit", 0, *words).stdout)
    calls = defaultdict(list)
    for call in sorted(answer["records"], key=lambda call: call["call_id"]) + answer["in_flight"]:
        calls[call["name"].removeprefix("main::")].append(call)
    return calls


def polls_by_future(run: Recording, name: str) -> list[list[Record]]:
    futures = defaultdict(list)
    for call in run.calls:
        if name in call["fn"] and "fut" in call:
            futures[call["fut"]].append(call)
    return list(futures.values())


# Each round of polls runs on a new thread. The boxes of later requests use the same memory again.
RUST = r"""
use std::{future::Future, hint::black_box, io::BufRead, pin::Pin, sync::Arc, task::*, thread, time::Duration};
struct Yield(u32);
impl Future for Yield {
    type Output = ();
    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        if self.0 == 0 { Poll::Ready(()) } else { self.0 -= 1; Poll::Pending }
    }
}
type Task<T> = Pin<Box<dyn Future<Output = T> + Send>>;
#[inline(never)] fn note(id: u32) -> u32 { black_box(id) }
async fn lookup(key: String, rounds: u32) -> Result<usize, String> {
    Yield(rounds).await;
    if key == "/2" { Err(format!("no {}", key)) } else { Ok(key.len()) }
}
async fn handle(id: u32, path: String) -> u64 {
    let found: Task<_> = black_box(Box::pin(lookup(path, if id == 3 { 5 } else { 1 })));
    let size = found.await.unwrap_or(0);
    Yield(1).await;
    (100 * note(id)) as u64 + size as u64
}
struct Idle;
impl Wake for Idle { fn wake(self: Arc<Self>) {} }
fn round(tasks: &mut Vec<Task<u64>>) {
    let waker = Waker::from(Arc::new(Idle));
    thread::scope(|scope| { scope.spawn(|| {
        tasks.retain_mut(|task| task.as_mut().poll(&mut Context::from_waker(&waker)).is_pending())
    }); });
    thread::sleep(Duration::from_millis(20));
}
fn main() {
    let mut tasks: Vec<Task<u64>> = vec![];
    for line in std::io::stdin().lock().lines() {
        for word in line.unwrap().split(' ') {
            match word {
                "poll" => round(&mut tasks),
                "finish" => while !tasks.is_empty() { round(&mut tasks) },
                "leak" => std::mem::forget(tasks.pop()),
                "drop" => tasks.clear(),
                id => tasks.push(Box::pin(handle(id.parse().unwrap(), format!("/{}", id)))),
            }
        }
        println!("ok");
    }
}
"""


def build_rust(work: Workspace, compiler: str = "rustc") -> str:
    compiler = compiler.replace("older", str(newest("rustc"))) if "older" in compiler else compiler
    return work.build(RUST, f"{compiler} -g --edition 2021", "main.rs")


RUST_WORDS = ("-f", "main::lookup", "-f", "main::note", "--tag", "main::handle:id")


@pytest.mark.parametrize("compiler", [
    "rustc", "rustc -O", "rustc -C symbol-mangling-version=v0", "older", "older -O"])
def test_a_rust_future_is_one_call(work: Workspace, compiler: str) -> None:
    run = work.record(*RUST_WORDS, "--fail-if", "main::lookup:err", "--", build_rust(work, compiler),
                      stdin="1 2 3 finish 4 finish\n")
    futures = polls_by_future(run, "handle")
    assert [len(polls) for polls in futures] == [3, 3, 7, 3]
    for id, polls in enumerate(futures, 1):
        assert len({poll["th"] for poll in polls}) == len(polls)
        assert all((poll["k"], poll["tag"]) == ({"id": id, "path": f"/{id}"}, id) for poll in polls)
        assert [poll.get("done", False) for poll in polls] == [False] * (len(polls) - 1) + [True]
    assert sorted((call["k"]["id"], call["tag"]) for call in run.calls_of("main::note")) == [
        (id, id) for id in (1, 2, 3, 4)]

    calls = reported(work)
    assert [(call["outcome"], call["polls"]) for call in calls["handle"]] == [
        (102, 3), (200, 3), (302, 7), (402, 3)]
    assert [call["parent"] for call in calls["lookup"]] == [call["call_id"] for call in calls["handle"]]
    assert [call.get("err") for call in calls["lookup"] if call["failed"]] == ["no /2"]
    slow = calls["handle"][2]
    assert slow["busy"] == pytest.approx(sum(poll["d"] for poll in futures[2]), abs=1e-8)
    assert slow["suspended"] > 6 * 0.02
    assert slow["busy"] + slow["suspended"] == pytest.approx(slow["duration"], abs=1e-8)
    tree = work.tracer("report", "--format", "tree", "--tag", 3).stdout
    assert tree.count("handle") == 1 and '  async main::handle(id=3, path="/3") = 302  ' in tree
    assert "in 7 polls, suspended for" in tree and "\n    main::note(id=3)" in tree
    assert sum(map(len, reported(work, "--polls", "-f", "handle::{").values())) == 16
    assert "missing lines" not in work.tracer("report").stdout


def test_a_dropped_future_is_not_joined_with_the_next_in_its_place(work: Workspace) -> None:
    run = work.record(*RUST_WORDS, "--", build_rust(work), stdin="5 poll drop 6 finish 7 poll leak\n")
    assert [[poll["tag"] for poll in polls] for polls in polls_by_future(run, "handle")] == [
        [5], [6, 6, 6], [7]]
    assert [(call["kwargs"]["id"], call.get("outcome_kind"), call.get("why"))
            for call in reported(work)["handle"]] == [
        (5, "unknown", "dropped"), (6, "result", None), (7, None, None)]
    assert 'async main::handle(id=7, path="/7")' in work.tracer("report", "--format", "stacks").stdout


def test_a_future_that_began_before_the_attach_has_no_arguments_or_duration(work: Workspace) -> None:
    server = work.start(build_rust(work))

    def tell(words: str) -> None:
        server.stdin.write(words + "\n")
        server.stdin.flush()
        assert server.stdout.readline() == "ok\n"

    tell("1 poll")
    live = work.attach(server.pid, *RUST_WORDS)
    tell("finish 2 poll")
    wait_for(lambda: any(line.get("tag") == 2 for line in live.records()), "the second request")
    assert work.tracer("ctl", "pause").returncode == 0
    tell("finish 4 poll")
    assert work.tracer("ctl", "resume").returncode == 0
    tell("finish")
    live.finish(signal.SIGINT)
    absent = {"?": "absent"}
    assert [(call["kwargs"]["id"], call["outcome"], call["duration"])
            for call in reported(work)["handle"]] == [(absent, 102, None), (2, None, None),
                                                      (absent, 402, None)]


def test_slower_than_goes_by_the_whole_life_of_a_future(work: Workspace) -> None:
    work.record(*RUST_WORDS, "--slower-than", "100ms", "--", build_rust(work), stdin="3 finish\n")
    [call] = reported(work)["handle"]
    assert (call["kwargs"], call["outcome"], call["polls"]) == ({"id": 3, "path": "/3"}, 302, 7)
    assert call["duration"] > 6 * 0.02


def test_where_is_refused_on_an_async_function(work: Workspace) -> None:
    done = work.tracer("run", "--where", "main::handle:id==1", "--", build_rust(work))
    assert done.returncode != 0 and "only its first poll has its arguments" in done.stderr


def test_every_view_takes_futures(work: Workspace) -> None:
    work.record("--sample", "off", "--tag", "main::handle:id", "--", build_rust(work),
                stdin="1 2 3 finish 5 poll\n")
    for format in ("text", "tree", "graph", "tags", "csv", "chrome", "folded", "dot", "otlp"):
        done = work.tracer("report", "--format", format)
        assert done.returncode == 0 and "main::handle" in done.stdout, format
        assert "handle::{{closure}}" not in done.stdout, format
    events = json.loads(work.tracer("report", "--format", "chrome").stdout)["traceEvents"]
    assert Counter(event["args"]["polls"] for event in events
                   if event["name"] == "async main::handle") == {3: 2, 7: 1, 1: 1}


# `handle` waits to be started, and `fire` starts at once and frees itself.
CXX = r"""
#include <coroutine>
#include <string>
#include <thread>
#include <vector>
using Handle = std::coroutine_handle<>;
std::vector<Handle> ready;
struct Yield : std::suspend_always { void await_suspend(Handle self) { ready.push_back(self); } };
struct Task {
    struct promise_type {
        long value = 0;
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_value(long given) { value = given; }
        void unhandled_exception() {}
    };
    Handle handle;
};
struct Detached {
    struct promise_type {
        Detached get_return_object() { return {}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
};
__attribute__((noinline)) int note(int id) { asm volatile("" : "+r"(id)); return id; }
Task handle(int id, std::string path) {
    co_await Yield{};
    id = note(id) * 100;
    co_await Yield{};
    co_return id + path.size();
}
Detached fire(int id) {
    co_await Yield{};
    note(id);
}
void round() {
    std::thread([] { for (Handle each : std::vector<Handle>(std::move(ready))) each.resume(); }).join();
}
// Calls through these can't be inlined.
Task (*volatile start_handle)(int, std::string) = handle;
Detached (*volatile start_fire)(int) = fire;
int main() {
    for (int id = 1; id <= 3; id++) {
        Handle task = start_handle(id, "/" + std::to_string(id)).handle;
        ready = {task};
        start_fire(10 + id);
        round();
        if (id == 2)
            ready.clear();
        while (!ready.empty())
            round();
        task.destroy();
    }
}
"""


@pytest.mark.parametrize("level", ["-O0", "-O2", "-O2 -fno-pie -no-pie"])
@pytest.mark.parametrize("compiler", ["g++", "clang++", "newest g++", "newest clang++"])
def test_a_cxx_coroutine_is_one_call(work: Workspace, compiler: str, level: str) -> None:
    command = newest(compiler.split()[1]) if "newest" in compiler else compiler
    program = work.build(CXX, f"{command} {level} -g -std=c++20 -pthread", "main.cc")
    run = work.record("-f", "note", "--tag", "handle:path", "--tag", "fire:id", "--", program)
    assert sorted((call["k"]["id"], call["tag"]) for call in run.calls_of("note")) == [
        (1, "/1"), (3, "/3"), (11, 11), (12, 12), (13, 13)]
    for id, polls in enumerate(polls_by_future(run, "handle"), 1):
        assert len({poll["th"] for poll in polls}) == (2 if id == 2 else 4)
        assert all(poll["k"] == {"id": id, "path": f"/{id}"} for poll in polls)

    calls = reported(work)
    assert [(call["kwargs"]["id"], call.get("outcome_kind"), call.get("why"), call["polls"])
            for call in calls["handle"]] == [
        (1, "result", None, 4), (2, "unknown", "dropped", 2), (3, "result", None, 4)]
    results = [call["outcome"] for call in calls["handle"][::2]]
    # Later ones describe no promise once they have optimised.
    unknown = "clang" in compiler and major_version(command) > 14 and level != "-O0"
    assert results == ([{"?": "not captured"}] * 2 if unknown else [{"value": 102}, {"value": 302}])
    assert [(call["kwargs"], call.get("outcome_kind"), call.get("polls")) for call in calls["fire"]] == [
        ({"id": id}, "result", 2) for id in (11, 12, 13)]
    assert set(calls) == {"handle", "fire", "note"}


@pytest.mark.parametrize("compiler, attribute", [
    ("g++", ""), ("clang++", "__attribute__((always_inline))")])
def test_a_coroutine_whose_ramp_was_inlined(work: Workspace, compiler: str, attribute: str) -> None:
    source = CXX.replace("start_fire(10 + id)", "fire(note(10 + id))").replace(
        "Detached fire", f"{attribute} static Detached fire").replace("(int) = fire;", "(int);")
    run = work.record("-f", "fire", "--", work.build(source, f"{compiler} -O2 -g -std=c++20", "main.cc"))
    assert not run.lines("mark") and not run.calls_of("fire")
    assert [(call["kwargs"], call["outcome_kind"], call["duration"] > 0)
            for call in reported(work)["fire"]] == [({"id": id}, "result", True) for id in (11, 12, 13)]
