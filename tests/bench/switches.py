"""The row for what recording waits costs: a program that does little but switch threads."""

from pathlib import Path
from statistics import median

from measure import Trial, Word, cell, ratios, run, running, wait_until
from table import number, spread
from tools import PROGRAMS, RUNS, Bench, Row, forget_recordings

ROUND_TRIPS = 50_000
SWITCHES = 2 * ROUND_TRIPS
WANTED_RATE = 100_000
OUTPUT = Path("switches.out")


def own_seconds(steps: int, *before: Word) -> float:
    """As the program timed itself, so without the start and the end of a tool."""
    run(*before, "./switches", ROUND_TRIPS, steps, stdout=OUTPUT)
    return float(OUTPUT.read_text())


def steps_for_rate() -> int:
    """The work between two switches that makes WANTED_RATE of them a second."""
    trial_steps = 2000
    bare, worked = (median(own_seconds(steps) for _ in range(5)) for steps in (0, trial_steps))
    return max(0, round(trial_steps * (SWITCHES / WANTED_RATE - bare) / (worked - bare)))


def beside_tracer(bench: Bench) -> float:
    forget_recordings()
    with running(bench.tracer, "run", "--no-calls", "--", "sleep", "600"):
        wait_until("the tracer records", lambda: any(
            '"exec"' in part.read_text() for part in RUNS.glob("*/node0/trace/*/calls.jsonl")))
        return own_seconds(0)


def row_switches(bench: Bench) -> None:
    run("gcc", "-O2", "-g", "-pthread", "-o", "switches", PROGRAMS / "switches.c")
    steps = steps_for_rate()
    sizes: list[float] = []

    def recorded() -> float:
        forget_recordings()
        seconds = own_seconds(steps, bench.tracer, "run", "--no-calls", "--")
        sizes.append(sum(part.stat().st_size for part in RUNS.rglob("calls*.jsonl")) / 1e3 / seconds)
        return seconds

    alone, traced = Trial(lambda: own_seconds(steps)), Trial(recorded)
    perf = bench.peer("perf", lambda: own_seconds(
        steps, "perf", "record", "-q", "--call-graph", "dwarf", "-e", "cpu-clock", "-F", 199,
        "-e", "context-switches/period=1/", "-o", "/dev/null", "--"))
    bare, beside = Trial(lambda: own_seconds(0)), Trial(lambda: beside_tracer(bench))
    bench.interleave(21, alone, traced, perf, bare, beside)

    slowdown = ratios(traced.values(), alone.values())
    added = [(on - off) / SWITCHES * 1e9 for on, off in zip(beside.values(), bare.values())]
    bench.report.line({"switches a second": number(SWITCHES / median(alone.values())),
                       "`--no-calls`, times alone": spread(slowdown),
                       "record": spread(sizes, "kB/s"),
                       "`perf record` of each switch": cell(perf, "", alone.values()),
                       "added to a switch of an untraced process": spread(added, "ns")})
    bench.report.goal("100,000 switches a second, times alone", slowdown, most=1.1)


ROWS: dict[str, Row] = {"switches": row_switches}
