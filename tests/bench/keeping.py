"""Rows for --slower-than and --last: what a call costs, and how much is written and held."""

import json
import os
from pathlib import Path

from measure import Finished, Trial, ratios, run
from named import calls_program, each_call
from table import spread
from tools import RUNS, Bench, Row

# BENCH_CALLS makes the rows smaller, to see that they run.
MANY_CALLS = int(os.environ.get("BENCH_CALLS", 10_000_000))
LAST_SIZE_MEGABYTES = 256


def record_calls(bench: Bench, count: int, *options: str) -> Finished:
    return bench.record_all(count, *options, "-f", "add", "--", calls_program(), "add", count, 1)


def run_directory() -> Path:
    (directory,) = RUNS.glob("*/node0/trace/*")
    return directory


def row_kept_call(bench: Bench) -> None:
    count = MANY_CALLS // 5

    def trial(*options: str) -> Trial[Finished]:
        return Trial(lambda: record_calls(bench, count, *options))

    trials = {"recorded": trial(), "`--slower-than 50ms`": trial("--slower-than", "50ms"),
              "`--last 1s`": trial("--last", "1s")}
    bench.interleave(9, *trials.values())
    recorded = [each_call(finished) for finished in trials["recorded"].values()]
    for label, measured in trials.items():
        times = [each_call(finished) for finished in measured.values()]
        own = [finished.own_cpu / count * 1e6 for finished in measured.values()]
        if label != "recorded":
            bench.report.goal(f"kept-call, {label}, to a recorded call", ratios(times, recorded), most=1)
        bench.report.line({"a call": label, "costs the program": spread(times, "µs"),
                           "to a recorded one": spread(ratios(times, recorded)), "and the tracer": spread(own, "µs")})


def show(bench: Bench, row: str, work: str, result: str) -> None:
    bench.report.line({"row": f"`{row}`", "work": work, "result": result})


def row_slower(bench: Bench) -> None:
    bench.record("--slower-than", "50ms", "-f", "add", "--", calls_program(), "add", MANY_CALLS, 1)
    size = sum(file.stat().st_size for file in run_directory().iterdir())
    run(bench.tracer, "trace-stats", run_directory(), stdout=Path("stats.json"))
    counted = json.loads(Path("stats.json").read_text())["total_calls"]
    bench.report.goal("slower, megabytes written", [size / 1e6], most=1)
    bench.report.goal("slower, calls that were not counted", [abs(MANY_CALLS - counted)], most=0)
    show(bench, "slower", f"{MANY_CALLS:,} calls with `--slower-than 50ms`",
         f"{size / 1e3:,.0f} kB of files; {counted:,} counted")


def row_last(bench: Bench) -> None:
    without = record_calls(bench, MANY_CALLS // 10).megabytes
    finished = record_calls(bench, MANY_CALLS, "--last", "10s")
    with min(run_directory().glob("calls*")).open() as lines:
        window = next(json.loads(line) for line in lines if line.startswith('{"p":"window"'))
    bench.report.goal("last, megabytes more than without it", [finished.megabytes - without],
                      most=LAST_SIZE_MEGABYTES)
    show(bench, "last", f"`--last 10s` at {2 / each_call(finished):.2f} million events a second",
         f"{finished.megabytes:.0f} MB resident, {without:.0f} MB without it; a window of {window['d']:.1f} s")


ROWS: dict[str, Row] = {"kept-call": row_kept_call, "slower": row_slower, "last": row_last}
