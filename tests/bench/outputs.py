"""The row for what is read at a call's exit, and for a mark at an inlined copy."""

import os

from measure import Trial, cell, run
from named import each_call
from tools import PROGRAMS, Bench, Row

# BENCH_CALLS makes the row smaller, to see that it runs.
CALLS = int(os.environ.get("BENCH_CALLS", 300_000))


def row_outputs(bench: Bench) -> None:
    run("gcc", "-O2", "-g", "-fcf-protection=none", "-o", "outputs", PROGRAMS / "outputs.c")

    def trial(function: str, *options: str) -> Trial[float]:
        return Trial(lambda: each_call(bench.record(
            *options, "-f", function, "--", "./outputs", function, CALLS).finished))

    plain = trial("divide")
    trials = {
        "two integers, a pointer and a result": plain,
        "the same with `--outputs`": trial("divide", "--outputs"),
        "the same with `--read-exit`": trial("divide", "--read-exit", "divide:rest=*rest"),
        "`read` of 16 bytes, system call included": trial("read"),
        "that with `--outputs`": trial("read", "--outputs"),
        "`lseek` that fails, with its `errno`": trial("lseek"),
        "an inlined copy, on a single-stepped instruction": trial("inlined"),
    }
    bench.interleave(5, *trials.values())
    for label, measured in trials.items():
        bench.report.line({"a call": label, "takes": cell(measured, "µs"),
                           "to the first": cell(measured, "", plain.values())})


ROWS: dict[str, Row] = {"outputs": row_outputs}
