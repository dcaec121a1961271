"""Rows for CPU samples: how true they are and what they cost, beside perf."""

import json
import re
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from measure import Failed, Trial, Word, cell, ratios, run, running
from table import number, spread
from tools import PERF_RECORD, PROGRAMS, RUNS, Bench, Row, forget_recordings, need
from whole_programs import MOST_MEGABYTES, Command, clang, python

KNOWN_SPLIT = {"long_calls": 50, "short_calls": 30, "tiny_calls": 20}
# With none of perf's defaults changed: 4,000 samples a second.
PLAIN_PERF = ("perf", "record", "-q", "--call-graph", "dwarf", "--no-buildid-cache", "-o", "perf.data")
PERF_DATA, OUTPUT = Path("perf.data"), Path("sampling.out")
WORK_SECONDS = 5
COMPARED_HZ = 4000
HIGHEST_HZ = 10000
SAMPLES_IN_AN_HOUR = 199 * 3600

Shares = dict[str, float]


def go_server(times: int) -> list[Word]:
    run(need("go"), "build", "-o", "server", PROGRAMS / "server.go")
    return ["./server", 4000 * times]


def read_samples() -> Iterator[tuple[float, Any]]:
    """Each sample of the last recording: its seconds, and its `frames` line."""
    for part in RUNS.rglob("calls*.jsonl"):
        stacks = {}
        with part.open() as lines:
            for line in map(json.loads, lines):
                if line["p"] == "frames":
                    stacks[line["id"]] = line
                elif line["p"] == "sample":
                    yield line["d"], stacks[line["stack"]]


def plain_name(name: str) -> str:
    """The two tools choose differently among a function's aliases and suffixes."""
    name = re.sub(r"\[.*\]|\(anonymous namespace\)::|@.*|\.(abi0|isra|part|constprop|cold)\b.*", "", name)
    return re.sub(r"^_*(GI_+)?(libc_)?", "", name).replace("cfree", "free")


def percentages(amounts: Counter[str]) -> Shares:
    return {name: 100 * amount / amounts.total() for name, amount in amounts.items()}


def our_shares() -> Shares:
    """Of the time in user space, by the function that holds the code, as perf counts it."""
    microseconds: Counter[str] = Counter()
    for seconds, stack in read_samples():
        frame = next(frame for frame in stack["frames"] if "inlined" not in frame)
        if frame.get("fn") not in ("[kernel]", "[tracer]"):
            microseconds[plain_name(frame.get("fn", ""))] += round(seconds * 1e6)
    return percentages(microseconds)


def perf_shares() -> Shares:
    run("perf", "script", "-i", PERF_DATA, "--hide-call-graph", "-F", "ip,sym", stdout=OUTPUT)
    samples = [line.split(None, 1) for line in OUTPUT.read_text().splitlines()]
    return percentages(Counter(plain_name(name) for address, name in samples if int(address, 16) < 1 << 63))


def top_ten(shares: Shares) -> set[str]:
    return set(sorted(filter(None, shares), key=shares.__getitem__)[-10:])


def row_split(bench: Bench) -> None:
    run("gcc", "-O2", "-g", "-fomit-frame-pointer", "-fno-ipa-icf", "-o", "split", PROGRAMS / "split.c")
    command: list[Word] = ["./split", 3000]

    def worst_error(shares: Shares) -> float:
        return max(abs(shares.get(name, 0) - share) for name, share in KNOWN_SPLIT.items())

    def probed() -> float:
        if not bench.record("--no-chrome", "--", *command).summary["calls"]:
            raise Failed("no calls", "the default probes were not on")
        return worst_error(our_shares())

    def under_perf() -> float:
        run(*PERF_RECORD, "--", *command)
        return worst_error(perf_shares())

    ours, perf = Trial(probed), bench.peer("perf", under_perf)
    bench.interleave(3, ours, perf)
    bench.report.goal("split, the largest error in points", ours.values(), most=6)
    bench.report.line({"row": "`split`", "largest error, in points": spread(ours.values()),
                       "`perf record -F 199`, with no probes": cell(perf, "")})


def own_seconds(command: list[Word], *before: Word) -> float:
    """As a shell times the program, so without the start and the end of a tool."""
    run(*before, "bash", "-c", f'TIMEFORMAT=%R; {{ time "$@" 2>/dev/null; }} 2>{OUTPUT}', "bash", *command)
    return float(OUTPUT.read_text())


def compare_top_ten(name: str, command: list[Word], bench: Bench) -> str:
    """Places 10 and 11 are often within chance of each other, so the goal is on the shares."""
    run(*PLAIN_PERF, "--", *command)
    theirs = perf_shares()
    bench.record("--no-calls", "--no-chrome", "--sample", COMPARED_HZ, "--", *command)
    ours = our_shares()
    difference = max(abs(ours.get(each, 0) - theirs.get(each, 0)) for each in top_ten(ours) | top_ten(theirs))
    bench.report.goal(f"{name}, points between the top ten's shares and perf's", [difference], most=2)
    return f"{len(top_ten(ours) & top_ten(theirs))} of 10, within {number(difference)} points"


def row_profile(name: str, make_command: Command, bench: Bench) -> None:
    command = make_command(1)
    run(*command)  # fills the page cache
    command = make_command(max(1, round(WORK_SECONDS / run(*command).seconds)))
    whole: list[float] = []
    megabytes: dict[str, list[float]] = {"ours": [], "plain": [], "slow": []}

    def sampled() -> float:
        forget_recordings()
        seconds = own_seconds(command, bench.tracer, "run", "--no-calls", "--")
        whole.append(100 * statistics.mean("cut" not in stack for _, stack in read_samples()))
        megabytes["ours"].append(sum(file.stat().st_size for file in RUNS.rglob("*")) / 1e6)
        return seconds

    def under_perf(key: str, record: tuple[str, ...]) -> float:
        seconds = own_seconds(command, *record, "--")
        megabytes[key].append(PERF_DATA.stat().st_size / 1e6)
        return seconds

    alone, traced = Trial(partial(own_seconds, command)), Trial(sampled)
    plain_perf = bench.peer("perf", partial(under_perf, "plain", PLAIN_PERF))
    slow_perf = bench.peer("perf", partial(under_perf, "slow", PERF_RECORD))
    bench.interleave(5, alone, traced, plain_perf, slow_perf)
    report = Trial(lambda: run(bench.tracer, "report").seconds)
    perf_report = bench.peer("perf", lambda: run("perf", "report", "--stdio", "-i", PERF_DATA,
                                                 limit=bench.limit or 120).seconds)
    bench.interleave(1, report, perf_report)

    slowdown = ratios(traced.values(), alone.values())
    bench.report.goal(f"{name}, times alone", slowdown, most=1.03)
    bench.report.goal(f"{name}, percent of stacks that are whole", whole, least=99)
    if megabytes["plain"]:
        bench.report.goal(f"{name}, the files' size to perf's",
                          [statistics.median(megabytes["ours"]) / statistics.median(megabytes["plain"])],
                          most=1 / 20)
    if perf_report and perf_report.results:
        bench.report.goal(f"{name}, the report's time to perf's",
                          ratios(report.values(), perf_report.results), most=1)
    ours, plain, slow = (spread(sizes, "MB") if sizes else "not run" for sizes in megabytes.values())
    bench.report.line({
        "row": f"`{name}`", "`--no-calls`, times alone": spread(slowdown),
        "`perf record`": cell(plain_perf, "", alone.values()),
        "with `-F 199`": cell(slow_perf, "", alone.values()), "whole stacks": spread(whole, "%"),
        "perf's top ten": compare_top_ten(name, command, bench) if plain_perf else "not run",
        "files": ours, "perf's": plain, "perf's with `-F 199`": slow,
        "report": cell(report, "s"), "`perf report`, of `-F 199`": cell(perf_report, "s")})


def row_hour(bench: Bench) -> None:
    """An hour's samples of one busy CPU, taken at the highest rate, of one compiler after another."""
    forget_recordings()
    loop = 'while :; do "$@"; done'
    sizes = []
    with running(bench.tracer, "run", "--no-calls", "--no-chrome", "--sample", HIGHEST_HZ, "--max-overhead",
                 "off", "--rotate-keep", 1, "--", "sh", "-c", loop, "sh", *clang(1)) as tracer:
        end = time.monotonic() + (bench.limit or SAMPLES_IN_AN_HOUR / HIGHEST_HZ)
        while time.monotonic() < end:
            time.sleep(0.2)
            sizes += [int(size) / 1024 for size in re.findall(r"RssAnon:\s+(\d+)", tracer.read("status"))]
    forget_recordings()
    quarter = len(sizes) // 4
    early, late = statistics.median(sizes[quarter:2 * quarter]), statistics.median(sizes[-quarter:])
    bench.report.goal("samples-hour, memory in the last quarter to the second", [late / early], most=1.15)
    bench.report.goal("samples-hour, the tracer's megabytes", [max(sizes)], most=MOST_MEGABYTES)
    bench.report.line({"row": "`samples-hour`", "memory in the second quarter": f"{early:.0f} MB",
                       "in the last": f"{late:.0f} MB", "at most": f"{max(sizes):.0f} MB"})


ROWS: dict[str, Row] = {
    "split": row_split,
    "samples-python": partial(row_profile, "samples-python", python),
    "samples-clang": partial(row_profile, "samples-clang", clang),
    "samples-go": partial(row_profile, "samples-go", go_server),
}
HOUR_ROWS: dict[str, Row] = {"samples-hour": row_hour}
