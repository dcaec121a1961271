"""Rows that time a whole program: alone, under `tracer run`, and under its peers."""

import os
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import Trial, Word, cell, ratios, run
from table import spread
from tools import PERF_RECORD, Bench, Recording, Row, build_with_functions, debug_python, need

# Prepares a program, and returns the command that does its work so many times.
Command = Callable[[int], list[Word]]

MOST_MEGABYTES = 400
LATEST_FIRST_EVENT_SECONDS = 1.5
# A smaller difference between two runs' CPU times may be chance.
LEAST_JUDGED_SECONDS = 0.2

PYTHON_SOURCE = """\
import json, sys
order = {"id": 7, "items": [{"name": "bolt", "cents": n} for n in range(20)]}
for _ in range(int(sys.argv[1])):
    json.loads(json.dumps(order))
"""
CLANG_SOURCE = """\
#include <map>
#include <regex>
#include <string>
std::map<std::string, int> count_words(const std::string &text) {
    std::map<std::string, int> counts;
    std::regex word("[a-z]+");
    for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
        counts[at->str()]++;
    return counts;
}
"""


def python(times: int) -> list[Word]:
    Path("loop.py").write_text(PYTHON_SOURCE)
    return [debug_python(), "loop.py", 5000 * times]


def clang(times: int) -> list[Word]:
    Path("words.cc").write_text(CLANG_SOURCE)
    return [need("clang++"), "-O2", "-c", *["words.cc"] * times]


def node(_times: int) -> list[Word]:
    return [need("node"), "-e", "1"]


def make(times: int) -> list[Word]:
    project = Path("project")
    project.mkdir(exist_ok=True)
    parts = [f"part{n}" for n in range(40 * times)]
    for part in parts:
        (project / f"{part}.c").write_text(f"long {part}(long n) {{ return n + 1; }}\n")
    (project / "Makefile").write_text("all:" + "".join(f" {part}.o" for part in parts) + "\n")
    return ["/usr/bin/make", "-s", "-j2", "-B", "-C", project]


def warm(times: int) -> list[Word]:
    return [build_with_functions("warm", 400, steps=500), 2000 * times]


def traefik(_times: int) -> list[Word]:
    toolchains = Path(os.environ.get("TOOLCHAINS") or Path.home() / ".cache/toolchains")
    return [need(toolchains / "go/bin/traefik"), "version"]


def short(times: int) -> list[Word]:
    Path("short.sh").write_text("/bin/true\n" * 500 * times)
    return ["/bin/sh", "short.sh"]


def workers(times: int) -> list[Word]:
    return [build_with_functions("workers", 1000), 100 * times]


@dataclass
class Workload:
    command: Command
    flags: tuple[str, ...] = ()
    # The goal for the traced time is this many times the time alone, and then the extra seconds.
    factor: float = 1.33
    extra_seconds: float = 2.5
    has_events: bool = True  # shells, build tools and compilers get no default choice
    one_process: bool = True  # bpftrace follows no children
    seconds: float | None = None  # repeats the work to fill about this long, in one round


def judge_stated_cost(bench: Bench, name: str, stated: list[float], added: list[float]) -> None:
    if not stated:
        bench.report.missed.append(f"{name}: the summary has no overhead_seconds")
    elif max(statistics.median(stated), statistics.median(added)) >= LEAST_JUDGED_SECONDS:
        bench.report.goal(f"{name}, the CPU seconds added, to those stated",
                          ratios(added, [max(seconds, 1e-6) for seconds in stated]), least=0.5, most=2)


def judge_footprint(bench: Bench, name: str, recordings: list[Recording],
                    has_events: bool = True) -> dict[str, str]:
    """Holds the tracer to the goals that all programs share, and returns their cells."""
    megabytes = [each.finished.own_megabytes for each in recordings]
    first = [each.first_event for each in recordings]
    has_first = max(first) < float("inf")
    bench.report.goal(f"{name}, the tracer's megabytes", megabytes, most=MOST_MEGABYTES)
    if has_first:
        bench.report.goal(f"{name}, seconds to the first event", first, most=LATEST_FIRST_EVENT_SECONDS)
    elif has_events:
        bench.report.missed.append(f"{name}: nothing was recorded")
    return {"first event": spread(first, "s") if has_first else "none",
            "memory": f"{max(megabytes):.0f} MB",
            "calls": f"{statistics.median_low(each.summary['calls'] for each in recordings):,}"}


def measure(name: str, workload: Workload, bench: Bench) -> None:
    command = workload.command(1)
    run(*command)  # fills the page cache
    expected = run(*command).seconds
    if workload.seconds:
        command = workload.command(round(workload.seconds / expected))
        expected = workload.seconds
    limit = bench.limit or 2 * expected + 15

    alone = Trial(lambda: run(*command))
    traced = Trial(lambda: bench.record(*workload.flags, "--", *command, limit=limit))
    perf = bench.peer("perf", lambda: run(*PERF_RECORD, "--", *command, limit=limit).seconds)
    bpftrace = None
    if workload.one_process and not workload.seconds:
        bpftrace = bench.peer(bench.bpftrace, lambda: run(
            *bench.bpftrace_counting(Path(str(command[0]))), "-c", " ".join(map(str, command)),
            limit=limit).seconds)
    bench.interleave(1 if workload.seconds else 5, alone, traced, perf, bpftrace)

    plain = [each.seconds for each in alone.values()]
    recordings = traced.values()
    seconds = [each.finished.seconds for each in recordings]
    added = [each.finished.children_cpu - base.own_cpu - base.children_cpu
             for each, base in zip(recordings, alone.values())]
    stated = [each.summary["overhead_seconds"] for each in recordings
              if "overhead_seconds" in each.summary]
    bench.report.goal(f"{name}, seconds", seconds,
                      most=workload.factor * statistics.median(plain) + workload.extra_seconds)
    judge_stated_cost(bench, name, stated, added)
    bench.report.line({
        "row": f"`{name}`", "alone": spread(plain, "s"), "`tracer`": spread(seconds, "s"),
        "`perf record`": cell(perf, "s"), "bpftrace": cell(bpftrace, "s"),
        **judge_footprint(bench, name, recordings, workload.has_events),
        "CPU added": spread(added, "s"), "stated": spread(stated, "s") if stated else "none"})


def rows(workloads: dict[str, Workload]) -> dict[str, Row]:
    return {name: partial(measure, name, workload) for name, workload in workloads.items()}


ROWS = rows({
    "python": Workload(python),
    "clang": Workload(clang),
    "node": Workload(node),
    "make": Workload(make, has_events=False, one_process=False),
    "warm": Workload(warm),
    "traefik": Workload(traefik),
    "traefik-all": Workload(traefik, ("-f", "*")),
    "workers": Workload(workers, one_process=False),
    "short": Workload(short, has_events=False, one_process=False),
    "short-unselected": Workload(short, ("-f", "no_such_function"), factor=2, extra_seconds=0,
                                 has_events=False, one_process=False),
})
MINUTE_ROWS = rows({
    f"minute-{command.__name__}": Workload(command, factor=1.3, extra_seconds=0, seconds=60,
                                           has_events=command is not make)
    for command in (python, clang, make, warm)})
