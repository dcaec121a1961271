"""bench.py TRACER EMPTY_PROBES [ROW...]: the tracer's speed, beside other tools in the same run."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from measure import Finished, Trial, Word, against, has_peer, medians, run, show

HERE = Path(__file__).resolve().parent
TRACER, EMPTY_PROBES = (Path(word).resolve() for word in sys.argv[1:3])
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


def record(*words: Word) -> tuple[Finished, Any]:
    """`tracer run`, and its summary. The files stay until the next."""
    shutil.rmtree(".tracer", ignore_errors=True)
    finished = run(TRACER, "run", *words)
    (summary,) = Path(".tracer").glob("*/node0/trace/*/summary.json")
    return finished, json.loads(summary.read_text())


def record_all(calls: int, *words: Word) -> Finished:
    finished, summary = record("--no-chrome", *words)
    if summary["lost"] or summary["calls"] < calls:
        raise SystemExit(f"events were lost: {finished.stderr}")
    return finished


def bpftrace(script: str, command: str) -> Finished:
    return run("bpftrace", "-e", script, "-c", command, stdout=Path("bpftrace.out"))


def each_call(finished: Finished) -> float:
    match = re.search(r"ns a call: ([\d.]+)", finished.stderr)
    assert match, finished.stderr
    return float(match[1])


def build_calls() -> None:
    for name, protection in (("calls", "none"), ("calls-cet", "full")):
        run("gcc", "-O2", "-g", "-pthread", f"-fcf-protection={protection}", "-o", name,
            HERE / "calls.c")


def row_call() -> None:
    """One call, a million times"""
    count = 1_000_000

    def ours(program: str, function: str, calls: int, *options: str) -> float:
        return each_call(record_all(calls, *options, "-f", function, "--", program, function, calls, 1))

    trials: dict[str, Trial] = {
        "floor": lambda: each_call(run(EMPTY_PROBES, "add", "./calls", "add", count, 1)),
        "integers": partial(ours, "./calls", "add", count),
        "cet": partial(ours, "./calls-cet", "add", count),
        "pointers": partial(ours, "./calls", "describe", count),
        "ret": partial(ours, "./calls", "add", count // 10, "--exits", "ret"),
    }
    if has_peer("bpftrace"):
        script = ('uprobe:./calls:add { printf("%d %llu in %ld %ld\\n", tid, nsecs, arg0, arg1); }'
                  'uretprobe:./calls:add { printf("%d %llu out %ld\\n", tid, nsecs, retval); }')
        trials["bpftrace"] = lambda: each_call(bpftrace(script, f"./calls add {count // 10} 1"))
    if has_peer("uftrace"):
        trials["uftrace"] = lambda: each_call(run(
            "uftrace", "record", "--no-libcall", "-P", "^add$", "-A", "add@arg1,arg2", "-R",
            "add@retval", "./calls", "add", count, 1))
    if has_peer("ltrace"):
        trials["ltrace"] = lambda: each_call(run(
            "ltrace", "-L", "-x", "add", "-o", "ltrace.out", "./calls", "add", count // 200, 1))
    cost = medians(trials, 9)

    show("an empty uprobe and uretprobe", f"{cost['floor']:,.0f} ns")
    for key, label, goal in (("integers", "two integers and a result", 1.35),
                             ("cet", "the same with -fcf-protection=full", 1.35),
                             ("pointers", "a 64-byte string and a pointer to a struct", 1.7),
                             ("ret", "two integers, with a stepped probe on the ret", None)):
        show(label, f"{cost[key]:,.0f} ns", against(cost[key] / cost["floor"], "empty", goal))
    for peer, goal in (("bpftrace", 0.1), ("uftrace", None), ("ltrace", None)):
        if peer in cost:
            show(f"{peer}, two integers and a result", f"{cost[peer]:,.0f} ns",
                 "tracer: " + against(cost["integers"] / cost[peer], peer, goal))


def row_flood() -> None:
    """10 million calls flat out"""
    for threads in (1, 2):
        finished, summary = record("-f", "add", "--", "./calls", "add", 10_000_000, threads)
        verdict = "met" if not summary["lost"] and finished.megabytes < 150 else "MISSED"
        show(f"from {threads} thread{'s' * (threads > 1)}", f"{finished.megabytes:.0f} MB",
             f"{summary['lost']:,} events lost (goal none, under 150 MB: {verdict})")


def stepped_share(file: Path, *prefix: str) -> float:
    run(*prefix, TRACER, "list", "--json", "-f", f"{file}:*", file, stdout=Path("list.json"))
    functions = [f for f in json.loads(Path("list.json").read_text())["functions"] if f["exported"]]
    return len([f for f in functions if f["entry"] == "stepped"]) / len(functions)


def row_placement() -> None:
    """Exported functions whose entry probe is single-stepped"""
    for file in (LIBRARIES / "libsqlite3.so.0", LIBRARIES / "libcrypto.so.3", Path("/usr/bin/python3")):
        first, moved = stepped_share(file, "env", "TRACER_NO_MOVED_PROBES=1"), stepped_share(file)
        show(file.resolve().name, f"{moved:.0%}",
             against(moved / first, f"the {first:.0%} at the first instruction", 0.75))


def row_sqlite() -> None:
    """sqlite3 running 100,000 statements, with sqlite3_step traced: time added"""
    inserts = "".join(f"insert into t values({n});\n" for n in range(100_000))
    Path("load.sql").write_text("create table t(n);\n" + inserts)
    command = [shutil.which("sqlite3") or "sqlite3", "-init", "load.sql", ":memory:", ".quit"]
    trials: dict[str, Trial] = {
        "plain": lambda: run(*command).seconds,
        "tracer": lambda: record_all(100_000, "-f", "sqlite3_step", "--", *command).seconds,
    }
    if has_peer("bpftrace"):
        site = f"{LIBRARIES}/libsqlite3.so.0:sqlite3_step"
        script = (f'uprobe:{site} {{ printf("%d %llu in %p\\n", tid, nsecs, arg0); }}'
                  f'uretprobe:{site} {{ printf("%d %llu out %d\\n", tid, nsecs, retval); }}')
        trials["bpftrace"] = lambda: bpftrace(script, " ".join(command)).seconds
    seconds = medians(trials, 5)
    added = {name: value - seconds["plain"] for name, value in seconds.items()}
    show_pair(added, "tracer, start to finish", "bpftrace", "bpftrace, start to finish", 0.2)


def show_pair(seconds: dict[str, float], ours: str, peer: str, theirs: str, goal: float) -> None:
    note = against(seconds["tracer"] / seconds[peer], peer, goal) if peer in seconds else ""
    show(ours, f"{seconds['tracer']:.3f} s", note)
    if peer in seconds:
        show(theirs, f"{seconds[peer]:.3f} s")


def row_many() -> None:
    """Start to finish with many functions"""
    names = [f"f{n}" for n in range(5000)]
    Path("many.c").write_text(
        "".join(f"long {name}(long n) {{ return n + 1; }}\n" for name in names)
        + "int main(void) {" + "".join(f"{name}(1);" for name in names) + "}")
    run("gcc", "-g", "-o", "many", "many.c")
    trials: dict[str, Trial] = {"tracer": lambda: record("--", "./many")[0].seconds}
    if has_peer("bpftrace"):
        script = "".join(f'{kind}:./many:f100* {{ printf("%s\\n", probe); }}'
                         for kind in ("uprobe", "uretprobe"))
        trials["bpftrace"] = lambda: bpftrace(script, "./many").seconds
    show_pair(medians(trials, 5), "tracer, 5,000 functions", "bpftrace", "bpftrace, 11 functions", 1)


def time_to_first_line(pattern: str, *command: Word) -> float:
    start = time.monotonic()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as process:
        assert process.stdout
        next(line for line in process.stdout if pattern in line)
        seconds = time.monotonic() - start
        process.terminate()
        process.communicate()
    return seconds


def row_first() -> None:
    """Attaching to python3.11d: time to the first event of one function"""
    python = shutil.which("python3.11d") or shutil.which("python3-dbg")
    if not python:
        print("  (skipping: python3-dbg is not installed)")
        return
    script = "import time\nfor _ in range(300_000): sorted([]); time.sleep(0.001)"
    with subprocess.Popen([python, "-c", script]) as busy:
        trials: dict[str, Trial] = {"tracer": partial(
            time_to_first_line, '"p":"in"', TRACER, "attach", "--pid", busy.pid, "-f", "builtin_sorted",
            "-o", "-")}
        if has_peer("bpftrace"):
            trials["bpftrace"] = partial(
                time_to_first_line, "called", "bpftrace", "-B", "none", "-p", busy.pid, "-e",
                f'uprobe:{python}:builtin_sorted {{ printf("called %p\\n", arg0); }}')
        try:
            show_pair(medians(trials, 21), "tracer", "bpftrace", "bpftrace", 1)
        finally:
            busy.kill()


def row_stats() -> None:
    """trace-stats on 2 million calls"""
    def recorded(calls: int) -> Path:
        record_all(calls, "--rotate-size", "8g", "-f", "add", "--", "./calls", "add", calls, 1)
        (file,) = Path(".tracer").glob("*/node0/trace/*/calls.jsonl")
        return file.rename(f"{calls}.jsonl")

    def trace_stats(file: Path) -> Finished:
        """The file is read first, since a machine may not keep gigabytes in its cache for long."""
        run("cat", file)
        return run(TRACER, "trace-stats", file)

    small, large = recorded(2_000_000), recorded(20_000_000)
    trials: dict[str, Trial] = {"large": lambda: trace_stats(large).seconds,
                                "tracer": lambda: trace_stats(small).seconds}
    if has_peer("duckdb"):
        query = (f"select fn, count(*), sum(d), min(d), max(d) from read_json('{small}') "
                 "where p = 'out' group by fn")
        trials["duckdb"] = lambda: run("duckdb", "-c", query).seconds
    seconds = medians(trials, 5)
    show_pair(seconds, f"tracer, {small.stat().st_size / 1e6:.0f} MB", "duckdb", "duckdb's group-by", 0.5)
    show("tracer, ten times as many", f"{seconds['large']:.3f} s",
         against(seconds["large"] / seconds["tracer"], "the time"))
    show("tracer's memory", f"{trace_stats(small).megabytes:.0f} MB",
         f"{trace_stats(large).megabytes:.0f} MB for ten times as many")


def main() -> None:
    rows = {name[4:]: row for name, row in globals().items() if name.startswith("row_")}
    unknown = set(sys.argv[3:]) - set(rows)
    if unknown or os.geteuid() != 0:
        raise SystemExit(f"run it as root, with any of these rows: {' '.join(rows)}")
    for name in [name for name in os.environ if name.startswith("SUDO_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        build_calls()
        for name in sys.argv[3:] or rows:
            print(rows[name].__doc__, flush=True)
            rows[name]()


main()
