"""Rows in which the functions are named, and the rows for planning and reading."""

import json
import re
import shutil
import time
from functools import cache, partial
from pathlib import Path

from exits import row_exits
from measure import Finished, Trial, Word, cell, ratios, run, running, wait_until
from table import spread
from tools import PROGRAMS, RUNS, Bench, Row, debug_python, printing_script

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


@cache
def calls_program(protection: str = "none") -> str:
    name = f"./calls-{protection}"
    run("gcc", "-O2", "-g", "-pthread", f"-fcf-protection={protection}", "-o", name, PROGRAMS / "calls.c")
    return name


def each_call(finished: Finished) -> float:
    """Microseconds, as the program itself measured them."""
    match = re.search(r"ns a call: ([\d.]+)", finished.stderr)
    assert match, finished.stderr
    return float(match[1]) / 1000


def row_call(bench: Bench) -> None:
    count, calls = 300_000, calls_program()

    def ours(program: str, function: str, times: int, *options: str) -> Trial[float]:
        return Trial(lambda: each_call(bench.record_all(
            times, *options, "-f", function, "--", program, function, times, 1)))

    script = printing_script(calls, "add")
    floor = Trial(lambda: each_call(run(bench.empty_probes, "add", calls, "add", count, 1)))
    integers = ours(calls, "add", count)
    bpftrace = bench.peer(bench.bpftrace, lambda: each_call(
        bench.run_bpftrace(script, calls, "add", count, 1)))
    lines: list[tuple[str, Trial[float] | None, float | None]] = [
        ("an empty uprobe and uretprobe: the kernel's own cost", floor, None),
        ("`tracer`, two integers and a result", integers, 1.35),
        ("the same, built with `-fcf-protection=full`", ours(calls_program("full"), "add", count), 1.35),
        ("`tracer`, a 64-byte string and a pointer to a struct", ours(calls, "describe", count), 1.7),
        ("`tracer`, two integers, with a single-stepped probe on the `ret`",
         ours(calls, "add", count // 10, "--exits", "ret"), None),
        ("bpftrace, printing the same integers", bpftrace, None),
        ("uftrace", bench.peer("uftrace", lambda: each_call(run(
            "uftrace", "record", "--no-libcall", "-P", "^add$", "-A", "add@arg1,arg2", "-R",
            "add@retval", calls, "add", count, 1))), None),
        ("ltrace", bench.peer("ltrace", lambda: each_call(run(
            "ltrace", "-L", "-x", "add", "-o", "ltrace.out", calls, "add", count // 200, 1))), None),
    ]
    bench.interleave(21, *(trial for _, trial, _ in lines))
    for label, trial, goal in lines:
        if trial and goal:
            bench.report.goal(f"call, {label}, to an empty pair",
                              ratios(trial.values(), floor.values()), most=goal)
        bench.report.line({"probe": label, "a call": cell(trial, "µs"),
                           "to an empty pair": cell(trial, "", floor.values()),
                           "to `tracer`'s two integers": cell(trial, "", integers.values())})


def row_map(bench: Bench) -> None:
    run("g++", "-O2", "-g", "-o", "maps-cxx", PROGRAMS / "maps.cc")
    run("go", "build", "-o", "maps-go", PROGRAMS / "maps.go")
    run("rustc", "-O", "-g", "-o", "maps-rust", PROGRAMS / "maps.rs")
    count = 2000

    def whole(program: str, function: str) -> float:
        return each_call(bench.record_all(count, "--depth", "3", "--capture-max", "16k", "--max-value", "4000",
                                          "-f", function, "--", program, count))

    trials = {label: Trial(partial(whole, program, function)) for label, program, function in (
        ("`std::map<std::string, int>`", "./maps-cxx", "ordered"),
        ("`std::unordered_map<std::string, int>`", "./maps-cxx", "hashed"),
        ("Go's `map[string]int`", "./maps-go", "main.count"),
        ("Rust's `HashMap<String, i32>`", "./maps-rust", "maps::count"))}
    bench.interleave(5, *trials.values())
    for label, trial in trials.items():
        bench.report.goal(f"map, microseconds with {label}", trial.values(), most=100)
        bench.report.line({"map of 100 entries": label, "a call": cell(trial, "µs")})


def stepped_share(bench: Bench, file: Path, *prefix: str) -> float:
    run(*prefix, bench.tracer, "list", "--json", "-f", f"{file}:*", file, stdout=Path("list.json"))
    functions = [f for f in json.loads(Path("list.json").read_text())["functions"] if f["exported"]]
    return len([f for f in functions if f["entry"] == "stepped"]) / len(functions)


def row_placement(bench: Bench) -> None:
    for file in (LIBRARIES / "libsqlite3.so.0", LIBRARIES / "libcrypto.so.3", Path("/usr/bin/python3")):
        name = file.resolve().name.partition(".so")[0]
        first = stepped_share(bench, file, "env", "TRACER_NO_MOVED_PROBES=1")
        moved = stepped_share(bench, file)
        bench.report.goal(f"placement, {name}, to the first instruction", [moved / first], most=0.75)
        bench.report.line({"file": name, "at the first instruction": f"{first:.0%}",
                           "as placed": f"{moved:.0%}"})


def show(bench: Bench, row: str, work: str, ours: str, peer: str = "") -> None:
    bench.report.line({"row": f"`{row}`", "work": work, "`tracer`": ours, "peer": peer})


def show_seconds(bench: Bench, row: str, work: str, ours: Trial[float], peer_name: str,
                 peer: Trial[float] | None, goal: float) -> None:
    if peer and not peer.failure:
        bench.report.goal(f"{row}, to {peer_name}", ratios(ours.values(), peer.values()), most=goal)
    show(bench, row, work, spread(ours.values(), "s"), f"{peer_name}: {cell(peer, 's')}")


def row_flood(bench: Bench) -> None:
    for threads, words in ((1, "one thread"), (2, "two threads")):
        recording = bench.record("-f", "add", "--", calls_program(), "add", 10_000_000, threads)
        lost, megabytes = recording.summary["lost"], recording.finished.megabytes
        bench.report.goal(f"flood, events lost from {words}", [lost], most=0)
        bench.report.goal(f"flood, megabytes with {words}", [megabytes], most=150)
        show(bench, "flood", f"10 million calls flat out, from {words}",
             f"{lost:,} lost; {megabytes:.0f} MB resident, ring included")


def row_sqlite(bench: Bench) -> None:
    inserts = "".join(f"insert into t values({n});\n" for n in range(100_000))
    Path("load.sql").write_text("create table t(n);\n" + inserts)
    command = [shutil.which("sqlite3") or "sqlite3", "-init", "load.sql", ":memory:", ".quit"]
    script = printing_script(LIBRARIES / "libsqlite3.so.0", "sqlite3_step")
    alone = Trial(lambda: run(*command).seconds)
    ours = Trial(lambda: bench.record_all(100_000, "-f", "sqlite3_step", "--", *command).seconds
                 - alone.values()[-1])
    bpftrace = bench.peer(bench.bpftrace,
                          lambda: bench.run_bpftrace(script, *command).seconds - alone.values()[-1])
    bench.interleave(5, alone, ours, bpftrace)
    show_seconds(bench, "sqlite", "time added to 100,000 statements with `sqlite3_step` traced", ours,
                 "bpftrace", bpftrace, 1)


def row_many(bench: Bench) -> None:
    names = [f"f{n}" for n in range(5000)]
    Path("many.c").write_text(
        "".join(f"long {name}(long n) {{ return n + 1; }}\n" for name in names)
        + "int main(void) {" + "".join(f"{name}(1);" for name in names) + "}")
    run("gcc", "-g", "-o", "many", "many.c")
    script = "".join(f'{kind}:./many:f100* {{ printf("%s\\n", probe); }}'
                     for kind in ("uprobe", "uretprobe"))
    ours = Trial(lambda: bench.record("--", "./many").finished.seconds)
    bpftrace = bench.peer(bench.bpftrace, lambda: bench.run_bpftrace(script, "./many").seconds)
    bench.interleave(5, ours, bpftrace)
    show_seconds(bench, "many", "5,000 functions, start to finish", ours, "bpftrace, for 11", bpftrace, 1)


def row_planning(bench: Bench) -> None:
    def seconds(tracer: Path, file: Path) -> float:
        return run(tracer, "list", "-f", f"{file}:*", file, stdout=Path("list.txt")).own_cpu

    for file in (debug_python(), bench.tracer):
        ours = Trial(partial(seconds, bench.tracer, file))
        baseline = Trial(partial(seconds, bench.baseline, file)) if bench.baseline else None
        bench.interleave(15, ours, baseline)
        show_seconds(bench, f"planning {file.name}", "CPU time to plan and list every function, with its values",
                     ours, "the baseline", baseline, 1.2)


def time_to_first_line(pattern: str, *command: Word) -> float:
    output = Path("first.out")
    with running(*command, stdout=output) as process:
        wait_until("the first event", lambda: pattern in output.read_text(), pause=0.001)
        seconds = time.monotonic() - process.start
        process.finish(interrupt=True)
    return seconds


def row_first(bench: Bench) -> None:
    python = debug_python()
    script = "import time\nwhile True: sorted([]); time.sleep(0.001)"
    with running(python, "-c", script) as busy:
        ours = Trial(partial(time_to_first_line, '"p":"in"', bench.tracer, "attach", "--pid", busy.pid,
                             "-f", "builtin_sorted", "-o", "-"))
        bpftrace = bench.peer(bench.bpftrace, partial(
            time_to_first_line, "called", bench.bpftrace, "-B", "none", "-p", busy.pid, "-e",
            f'uprobe:{python}:builtin_sorted {{ printf("called %p\\n", arg0); }}'))
        bench.interleave(21, ours, bpftrace)
    show_seconds(bench, "first", f"to the first event, attaching to one function of {python.name}", ours,
                 "bpftrace", bpftrace, 1)


def row_stats(bench: Bench) -> None:
    def recorded(calls: int) -> Path:
        bench.record_all(calls, "--rotate-size", "8g", "-f", "add", "--", calls_program(), "add", calls, 1)
        (file,) = RUNS.glob("*/node0/trace/*/calls.jsonl")
        return file.rename(f"{calls}.jsonl")

    def trace_stats(file: Path) -> Finished:
        """The file is read first, since a machine may not keep gigabytes in its cache for long."""
        run("cat", file)
        return run(bench.tracer, "trace-stats", file)

    small, large = recorded(2_000_000), recorded(20_000_000)
    query = (f"select fn, count(*), sum(d), min(d), max(d) from read_json('{small}') "
             "where p = 'out' group by fn")
    ours, ours_large = Trial(lambda: trace_stats(small).seconds), Trial(lambda: trace_stats(large).seconds)
    duckdb = bench.peer("duckdb", lambda: run("duckdb", "-c", query).seconds)
    bench.interleave(5, ours_large, ours, duckdb)
    show_seconds(bench, "stats", f"`trace-stats` on 2 million calls ({small.stat().st_size / 1e6:.0f} MB)",
                 ours, "DuckDB's group-by", duckdb, 0.5)
    show(bench, "stats", "the same on 20 million", spread(ours_large.values(), "s"))
    show(bench, "stats", "its memory for each",
         " and ".join(f"{trace_stats(file).megabytes:.0f} MB" for file in (small, large)))
    small.unlink()
    large.unlink()


ROWS: dict[str, Row] = {"call": row_call, "placement": row_placement, "exits": row_exits,
                        "map": row_map, "flood": row_flood,
                        "sqlite": row_sqlite, "many": row_many, "planning": row_planning,
                        "first": row_first, "stats": row_stats}
