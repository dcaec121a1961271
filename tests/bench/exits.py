"""The row that counts the exits whose probe is single-stepped, and the calls with no result."""

import json
from pathlib import Path
from typing import Any

from measure import run
from tools import RUNS, Bench, need

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
SQL = """create table t(a integer primary key, b text); create index i on t(b);
with recursive c(x) as (select 1 union all select x + 1 from c where x < 300)
insert into t select x, hex(x * 77) from c;
select group_concat(upper(b)), sum(a) from t where b like '%3%';"""


def rust_program() -> Path:
    """Nearly all of it is Rust's standard library."""
    Path("hello.rs").write_text('fn main() { println!("hello"); }')
    run(need("rustc"), "-O", "hello.rs")
    return Path("hello").resolve()


def listed_functions(bench: Bench, file: Path) -> list[dict[str, Any]]:
    run(bench.tracer, "list", "--json", "-f", f"{file}:*", file, stdout=Path("list.json"))
    functions: list[dict[str, Any]] = json.loads(Path("list.json").read_text())["functions"]
    return functions


def row_exits(bench: Bench) -> None:
    files = {"gofmt": lambda: need("gofmt").resolve(),
             "libapt-pkg": lambda: next(LIBRARIES.glob("libapt-pkg.so.*")),
             "libsqlite3": lambda: LIBRARIES / "libsqlite3.so.0", "a Rust program": rust_program}
    for name, find in files.items():
        functions = listed_functions(bench, find())
        uretprobes = sum(function["exit"] == "uretprobe" for function in functions)
        exits, stepped = (sum(f[key] for f in functions) for key in ("exits", "stepped_exits"))
        some = sum(f["stepped_exits"] > 0 for f in functions)
        every = sum(0 < f["stepped_exits"] == f["exits"] for f in functions)
        bench.report.line({"file": name, "functions": f"{len(functions):,}",
                           "with a uretprobe": f"{uretprobes / len(functions):.0%}",
                           "with a stepped exit": f"{some / len(functions):.0%}",
                           "with no other": f"{every / len(functions):.0%}",
                           "exit probes that are stepped": f"{stepped / exits:.0%}"})

    bench.record_all(1, "--max-overhead", "off", "-f", "libsqlite3:*", "--", need("sqlite3"), ":memory:", SQL)
    lines = [json.loads(line) for part in RUNS.glob("*/node0/trace/*/calls*.jsonl")
             for line in part.read_text().splitlines()]
    ends = [line for line in lines if line["p"] == "out"]
    tails = sum(line.get("why") == "tail call" for line in ends)
    bench.report.line({"calls of": "libsqlite3, filling and searching a table of 300 rows",
                       "ended as `tail call`": f"{tails / len(ends):.0%}"})
