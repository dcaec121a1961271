"""Which threads are sampled, what a sample stands for, and which call it belongs to."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from harness import Workspace, wait_for
from sampled import SPIN, assert_whole, samples_in, samples_of, seconds

pytestmark = pytest.mark.bpf

FAST = ("--sample", "999")

SPLIT = SPIN + r"""
#include <string.h>
__attribute__((noipa)) void parse(int ms) { SPIN(ms); }
__attribute__((noipa)) void render(int ms) { SPIN(ms); }
__attribute__((noipa)) int serve(int user) { parse(user * 20); render(user * 60); return user; }
int main(void) {
    char secret[64];
    for (int i = 0; i < 60; i++) secret[i] = "KEPT-ON-THE-STACK-"[i % 18];
    __asm__ volatile("" :: "r"(secret) : "memory");
    return serve(1) + serve(4) - 5;
}
"""


def test_by_default_samples_have_whole_stacks_through_pending_uretprobes(work: Workspace) -> None:
    run = work.record("--", work.build(SPLIT))
    assert run.lines("meta")[0]["sample_hz"] == 199 and len(run.calls_of("render")) == 2
    assert seconds(samples_of(run, "parse")) == pytest.approx(0.1, rel=0.35)
    assert seconds(samples_of(run, "render")) == pytest.approx(0.3, rel=0.25)
    assert_whole(samples_of(run, "render"), "serve", "main", "_start")
    assert run.summary["samples"] == len(run.lines("sample")) and run.summary["lost_samples"] == 0
    assert f"and {run.summary['samples']} samples" in run.stderr
    for file in (work.path / ".tracer").rglob("*"):
        assert not file.is_file() or b"KEPT-ON-THE" not in file.read_bytes()


def test_a_sample_belongs_to_the_open_call_and_its_tag(work: Workspace) -> None:
    run = work.record(*FAST, "-f", "serve", "-f", "render", "--tag", "serve:user", "--",
                      work.build(SPLIT))
    calls = {call["id"]: call for call in run.calls}
    for name, parent in ("parse", "serve"), ("render", "render"):
        own = [sample for sample in samples_of(run, name) if sample.names[0] == name]
        assert {calls[sample.line["par"]]["fn"] for sample in own} == {parent}
        assert all(sample.line["tag"] == calls[sample.line["par"]]["tag"] for sample in own)
    slow = [sample for sample in samples_of(run) if sample.line.get("tag") == 4]
    assert seconds(slow) == pytest.approx(0.32, rel=0.25)


def test_choosing_functions_turns_sampling_off(work: Workspace) -> None:
    program = work.build(SPIN + "int main(void) { SPIN(30); }")
    for words in ("-f", "main"), ("--sample", "off"):
        run = work.record(*words, "--", program)
        assert "sample_hz" not in run.lines("meta")[0] and not run.lines("sample")
        assert len(run.calls_of("main")) == 1


def test_no_calls_leaves_the_code_alone_and_bills_the_samples(work: Workspace) -> None:
    source = SPIN + r"""
        #include <stdio.h>
        #include <string.h>
        int main(void) {
            SPIN(100);
            char line[512];
            for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
                if (strstr(line, "uprobes")) return 1;
            return *(volatile unsigned char *)main == 0xcc;
        }"""
    run = work.record("--no-calls", "--sample", "5000", "--max-overhead", "off", "--", work.build(source))
    assert run.status == 0 and not run.lines("in") and not run.lines("fn")
    assert run.summary["overhead_seconds"] > len(samples_of(run, "main")) * 2e-6
    assert "call" not in run.stderr


@pytest.mark.parametrize("words, complaint", [
    (["--sample", "0"], "neither off nor a rate"), (["--sample", "fast"], "neither off nor a rate"),
    (["--sample", "10001"], "1 to 10000"), (["--no-calls", "--sample", "off"], "record nothing"),
    (["--no-calls", "-f", "main"], "needs probes"), (["--no-calls", "--mark", "a.c:1"], "needs probes")])
def test_bad_options(work: Workspace, words: list[str], complaint: str) -> None:
    done = work.tracer("run", *words, "--", "true")
    assert done.returncode != 0 and complaint in done.stderr and not work.runs()


def test_time_in_the_kernel_and_in_probes_is_not_the_functions(work: Workspace) -> None:
    source = SPIN + r"""
        #include <sys/syscall.h>
        #include <unistd.h>
        __attribute__((noipa)) long probed(long n) { return n + 1; }
        __attribute__((noipa)) void calls(void) {
            for (double end = cpu_ms() + 150; cpu_ms() < end;) for (int i = 0; i < 200; i++) probed(i);
        }
        __attribute__((noipa)) void reads(void) {
            static char bytes[1 << 16];
            for (double end = cpu_ms() + 100; cpu_ms() < end;) syscall(SYS_getrandom, bytes, sizeof bytes, 0);
        }
        int main(void) { calls(); reads(); return 0; }"""
    run = work.record(*FAST, "-f", "probed", "--no-chrome", "--", work.build(source))
    assert seconds(samples_of(run, "[kernel]", "reads")) > 0.8 * seconds(samples_of(run, "reads"))
    assert seconds(samples_of(run, "[tracer]", "calls")) > 0.8 * seconds(samples_of(run, "calls"))
    assert_whole(samples_of(run, "[tracer]"), "calls", "main")


def test_processes_shorter_than_a_period_are_sampled(work: Workspace) -> None:
    work.build(SPIN + "__attribute__((noipa)) void brief(void) { SPIN(3); } int main(void) { brief(); return 0; }")
    run = work.record("--no-calls", "--sample", "99", "--", "sh", "-c", "for i in $(seq 200); do ./prog; done")
    assert 0.2 < seconds(samples_of(run, "brief")) < 1.3
    assert_whole(samples_of(run, "brief"), "main", "_start")


def descriptions(pid: int) -> list[str]:
    """What the kernel says of each file that the process has open."""
    found = []
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found.append(os.readlink(path) + Path(f"/proc/{pid}/fdinfo/{path.name}").read_text())
    return found


def test_no_calls_watches_no_system_call_and_still_tells_of_each_program(work: Workspace) -> None:
    if b"btf_trace_sched_exit_tp" not in Path("/sys/kernel/btf/vmlinux").read_bytes():
        pytest.skip("before Linux 6.16, waits need the tracepoints of system calls")
    work.shell("mkdir inner")
    live = work.start_tracer("run", "--no-calls", "--", "sh", "-c",
                             "cd inner; for i in 1 2 3; do /bin/true $i; done; echo ready; read line")
    assert live.process.stdout and live.process.stdout.readline() == "ready\n"
    tracepoints = re.findall(r"tp_name:\s+(\w+)", "".join(descriptions(live.process.pid)))
    assert "sched_switch" in tracepoints and not {"sys_enter", "sys_exit"} & set(tracepoints)
    run = live.finish()
    assert [(line["cmd"], line["cwd"]) for line in run.lines("proc") if line["ev"] == "exec"][1:] \
        == [(["/bin/true", str(i)], str(work.path / "inner")) for i in (1, 2, 3)]
    assert not run.lines("gap")


PING_PONG = SPIN + r"""
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>
static int there[2], back[2];
static void *answer(void *unused) {
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;) {}
    return unused;
}
#define PHASE(name, step) __attribute__((noipa)) void name(void) { \
    double start = cpu_ms(); \
    for (char byte; !poll(&(struct pollfd){0, POLLIN}, 1, 0);) { step; } \
    getchar(), printf("%f\n", (cpu_ms() - start) / 1000), fflush(stdout); }
PHASE(before, SPIN(1))
PHASE(switching, write(there[1], &byte, 1); read(back[0], &byte, 1))
PHASE(after, SPIN(1))
int main(void) {
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    pthread_t other;
    if (pipe(there) || pipe(back) || sched_setaffinity(0, sizeof one, &one)) return 1;
    pthread_create(&other, 0, answer, 0);
    before(), switching(), after();
    return 0;
}
"""


def test_a_program_that_switches_rapidly_is_sampled_without_clocks(work: Workspace) -> None:
    live = work.start_tracer("run", "--no-calls", "--sample", "100", "--",
                             work.build(PING_PONG, "gcc -O2 -g -w -D_GNU_SOURCE"))
    assert live.process.stdin and live.process.stdout
    spent = {}
    for phase, has_clocks in ("before", True), ("switching", False), ("after", True):
        wait_for(lambda: any("[perf_event]" in text for text in descriptions(live.process.pid)) == has_clocks,
                 f"clocks {has_clocks} in {phase}")
        wait_for(lambda: len([sample for sample in samples_in(live.records()) if sample.passes(phase)]) > 60,
                 f"samples in {phase}")
        print(file=live.process.stdin, flush=True)
        spent[phase] = float(live.process.stdout.readline())
    run = live.finish()
    for phase, truth in spent.items():
        assert seconds([s for s in samples_of(run) if s.passes(phase)]) == pytest.approx(truth, rel=0.4)


FAMILY = SPIN + r"""
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#define WORKER(name) __attribute__((noipa)) void *name(void *wait) { if (wait) getchar(); SPIN(80); return 0; }
WORKER(old_thread) WORKER(new_thread) WORKER(new_process)
int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, old_thread, "");
    puts("ready"), fflush(stdout);
    pthread_join(thread, 0);
    pthread_create(&thread, 0, new_thread, 0);
    pthread_join(thread, 0);
    if (!fork()) new_process(0), _exit(0);
    wait(0);
    puts("done"), fflush(stdout);
    return getchar() < 0;
}
"""


def start_family(work: Workspace) -> subprocess.Popen[str]:
    process = work.start(work.build(FAMILY))
    assert process.stdout and process.stdout.readline() == "ready\n"
    return process


def let_work(process: subprocess.Popen[str]) -> None:
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


@pytest.mark.parametrize("disabled", ["", "perf_events", "ticks"])
def test_attach_samples_threads_and_children_and_no_one_else(work: Workspace, disabled: str) -> None:
    process, other = start_family(work), start_family(work)
    live = work.attach(process.pid, "--no-calls", *FAST, env={"TRACER_DISABLE": disabled})
    let_work(other)
    let_work(process)
    run = live.finish(signal.SIGINT)
    for name in "old_thread", "new_thread", "new_process":
        assert seconds(samples_of(run, name)) == pytest.approx(0.08, rel=0.6)
        assert_whole(samples_of(run, name))
    assert {int(line["th"].split(".")[0]) for line in run.lines("sample")} \
        == {line["pid"] for line in run.lines("proc")}
    assert ("unavailable" in run.stderr) == bool(disabled)


def test_no_follow_samples_threads_but_not_children(work: Workspace) -> None:
    run = work.record("--no-calls", "--no-follow", *FAST, "--", work.build(FAMILY), stdin="\n\n")
    assert samples_of(run, "new_thread")
    assert not any(sample.passes("new_process") for sample in samples_of(run))


def test_calls_are_recorded_where_nothing_can_sample(work: Workspace) -> None:
    without = {"TRACER_DISABLE": "perf_events,ticks"}
    run = work.record("--", work.build(SPIN + "int main(void) { SPIN(30); }"), env=without)
    assert run.calls_of("main") and not run.lines("sample") and "no samples are taken" in run.stderr
    said = work.tracer("doctor", env=without).stdout
    assert "perf events" in said and "where the CPU time goes" in said


def test_nothing_is_sampled_while_paused(work: Workspace) -> None:
    source = SPIN + r"""
        #include <stdio.h>
        #define PHASE(name) __attribute__((noipa)) void name(void) { \
            getchar(); SPIN(50); puts("done"); fflush(stdout); }
        PHASE(before) PHASE(during) PHASE(after)
        int main(void) { before(); during(); after(); return 0; }"""
    process = work.start(work.build(source))
    live = work.attach(process.pid, "--no-calls", *FAST)
    for request in "pause", "resume", "status":
        let_work(process)
        work.tracer("ctl", request)
    run = live.finish()
    spun = {sample.names[0] for sample in samples_of(run)}
    assert {"before", "after"} <= spun and "during" not in spun
    kinds = [line["p"] for line in run.records]
    assert "sample" not in kinds[kinds.index("paused"):kinds.index("resumed")]


def test_each_part_gives_the_stacks_that_it_uses(work: Workspace) -> None:
    run = work.record("--no-calls", *FAST, "--rotate-size", "8k", "--", work.build(SPLIT))
    parts = [[json.loads(line) for line in part.read_text().splitlines()]
             for part in run.directory.glob("calls*.jsonl")]
    assert len(parts) > 3 and sum(len(samples_in(part)) for part in parts) == len(samples_of(run))
    assert all(part[0]["sample_hz"] == 999 for part in parts)


def test_dropped_samples_are_counted(work: Workspace) -> None:
    source = SPIN + r"""
        #include <stdio.h>
        #include <string.h>
        int main(void) {
            char large[300000];
            memset(large, getchar(), sizeof large);
            __asm__ volatile("" :: "r"(large) : "memory");
            SPIN(200);
            puts("done"), fflush(stdout);
            return getchar() < 0;
        }"""
    process = work.start(work.build(source))
    live = work.attach(process.pid, "--no-calls", *FAST)
    live.process.send_signal(signal.SIGSTOP)
    let_work(process)
    live.process.send_signal(signal.SIGCONT)
    wait_for(lambda: any(line["p"] == "lost" for line in live.records()), "the loss")
    run = live.finish(signal.SIGINT)
    dropped = sum(line["samples"] for line in run.lines("lost"))
    assert dropped == run.summary["lost_samples"] > 0 and "dropped" in run.stderr
    assert all(line["n"] == 0 for line in run.lines("lost"))
