"""The whole stack of a thread: at a fatal signal, and at the entry of a function with --stack."""

import pytest
from harness import Record, Recording, Workspace

pytestmark = pytest.mark.bpf

CRASHES = r"""
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
static inline int field(volatile int *record) { return record[4]; }
KEEP int look_up(int *record, const char *secret) { return field(record) + 1; }
KEEP int check(int n) { assert(n > 0); return n; }
KEEP int odd(long n);
KEEP int even(long n) { return odd(n + 1) + 1; }
KEEP int odd(long n) { return even(n + 1) + 1; }
KEEP int handle(const char *mode, int id) {
    return (strstr(mode, "abort") ? check(-id) : strstr(mode, "deep") ? even(0) : look_up(0, "hush")) + 1;
}
void *serve(void *mode) { return (void *)(long)(handle(mode, 7) + 1); }
KEEP void last_words(int number) { abort(); }
int main(int argc, char **argv) {
    if (strstr(argv[1], "handler")) {
        sigaltstack(&(stack_t){malloc(1 << 16), 0, 1 << 16}, 0);
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = last_words, .sa_flags = SA_ONSTACK}, 0);
    }
    if (strstr(argv[1], "sent")) return kill(getpid(), SIGSEGV) + 1;
    pthread_t thread;
    if (strstr(argv[1], "thread")) return pthread_create(&thread, 0, serve, argv[1]) + pause();
    return serve(argv[1]) != 0;
}
"""


def crash(work: Workspace, mode: str, *words: str) -> tuple[Recording, Record]:
    run = work.record(*words, "--", work.build(CRASHES, "gcc -O2 -g -pthread"), mode)
    (line,) = [line for line in run.lines("proc") if line["ev"] == "signal"]
    return run, line


def own(frames: list[Record]) -> list[str]:
    return [frame["fn"] for frame in frames if frame.get("src", "").endswith("main.c")]


def test_fault_gives_lines_the_address_and_the_traced_calls(work: Workspace) -> None:
    run, line = crash(work, "null", "-f", "handle", "-f", "look_up", "--redact", "secret")
    handle, look_up = run.calls
    assert (run.status, line["addr"]) == (139, "0x10") and "cut" not in line
    assert [(frame["fn"], frame["line"], frame.get("call")) for frame in line["frames"][:4]] == [
        ("field", 9, None), ("look_up", 10, look_up["id"]), ("handle", 16, handle["id"]), ("serve", 18, None)]
    assert "  its stack, with the fault at address 0x10:\n    field (main.c:9)\n    look_up(record=" in run.stderr
    assert '    handle(mode="null", id=7) (main.c:16)\n    serve (main.c:18)\n' in run.stderr
    assert "hush" not in run.stderr + (run.directory / "summary.json").read_text()
    (failure,) = run.summary["failures"]
    assert (failure["address"], failure["stack_overflow"]) == ("0x10", False)
    assert [frame["call_id"] for frame in failure["stack"][:3]] == [None, look_up["id"], handle["id"]]


def test_crash_of_a_thread_in_a_child_with_nothing_traced(work: Workspace) -> None:
    work.build(CRASHES, "gcc -O2 -g -pthread")
    run = work.record("-f", "no_such_function", "--", "sh", "-c", "./prog thread; true")
    (line,) = [line for line in run.lines("proc") if line["ev"] == "signal"]
    assert own(line["frames"]) == ["field", "look_up", "handle", "serve"] and not run.calls
    assert line["th"] != f"{line['pid']}.{line['pid']}"


def test_abort_has_no_address(work: Workspace) -> None:
    run, line = crash(work, "abort", "-f", "check")
    assert line["sig"] == "SIGABRT" and "addr" not in line
    assert own(line["frames"]) == ["check", "handle", "serve", "main"]
    assert "\n    check(n=-7) (main.c:11)\n" in run.stderr and "abort (libc.so.6)" in run.stderr


def test_signal_that_was_sent_has_no_address(work: Workspace) -> None:
    _, line = crash(work, "sent", "-f", "handle")
    assert "addr" not in line and own(line["frames"]) == ["main"]


@pytest.mark.parametrize("mode", ["deep", "deep thread"])
def test_stack_overflow_is_named_and_folded(work: Workspace, mode: str) -> None:
    run, line = crash(work, mode, "-f", "handle")
    assert set(own(line["frames"])) == {"even", "odd"} and line["cut"]
    assert "its stack, which overflowed at address" in run.stderr and "… those 2 frames " in run.stderr
    assert run.stderr.count("even (main.c") <= 3 and run.summary["failures"][0]["stack_overflow"]


def test_handler_on_another_stack_leads_back_to_the_fault(work: Workspace) -> None:
    _, line = crash(work, "handler", "-f", "handle")
    assert own(line["frames"]) == ["last_words", "field", "look_up", "handle", "serve", "main"]


CALLERS = r"""
#include <fcntl.h>
#define KEEP __attribute__((noipa))
KEEP int load(const char *path) { return open(path, O_RDONLY) < 0 ? -1 : 0; }
KEEP int read_config(void) { return load("main.c") + 1; }
KEEP int read_cache(void) { return load("missing") + 1; }
int main(void) {
    for (volatile int i = 0; i < 300; i++) read_config();
    return read_cache() * 2;
}
"""


def callers_of(run: Recording, name: str) -> list[list[str]]:
    """Each `frames` line must come before its first use in the part."""
    stacks: dict[int, list[str]] = {}
    found = []
    for line in run.records:
        if line["p"] == "meta":
            stacks.clear()
        elif line["p"] == "frames":
            stacks[line["id"]] = own(line["frames"])
        elif line["p"] == "in" and line["fn"] == name:
            found.append(stacks[line["stack"]])
    return found


@pytest.mark.parametrize("words", [(), ("-f", "read_*"), ("-f", "read_*", "--rotate-size", "16k")])
def test_stack_gives_the_callers_traced_or_not(work: Workspace, words: tuple[str, ...]) -> None:
    run = work.record("--stack", "load", *words, "--", work.build(CALLERS))
    assert sorted(callers_of(run, "load")) == [["load", "read_cache", "main"]] + [
        ["load", "read_config", "main"]] * 300
    assert not any("stack" in call for call in run.calls if call["fn"] != "load")


def test_report_groups_the_calls_by_caller(work: Workspace) -> None:
    work.record("-f", "open", "--stack", "open", "--fail-if", "open:ret<0", "--", work.build(CALLERS))
    text = work.tracer("report", "--format", "callers").stdout
    assert "open: 301 calls from 2 stacks\n  300 calls, " in text
    assert "    from load (main.c:4)\n         read_config (main.c:5)\n         main (main.c:8)\n" in text
    failed = text[text.index("  1 call, "):]
    assert "1 failed: open(" in failed and '"missing"' in failed and "ENOENT" in failed
    assert "read_cache (main.c:6)" in failed


def test_report_without_stacks_says_how_to_get_them(work: Workspace) -> None:
    work.record("-f", "load", "--", work.build(CALLERS))
    assert "record with --stack FUNC" in work.tracer("report", "--format", "callers").stdout
