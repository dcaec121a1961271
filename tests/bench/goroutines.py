"""The row for listing the goroutines of a process."""

from pathlib import Path

from measure import Failed, Trial, cell, run, running, wait_until
from tools import PROGRAMS, RUNS, Bench, Row, forget_recordings

COUNT = 10_000


def row_goroutines(bench: Bench) -> None:
    run("go", "build", "-o", "goroutines", PROGRAMS / "goroutines.go")
    output = Path("goroutines.out")
    with running("./goroutines", COUNT, stdout=output) as server:
        wait_until("the goroutines are parked", output.read_text)

        def attach() -> float:
            forget_recordings()
            finished = run(bench.tracer, "attach", "--pid", server.pid, "--no-calls", "--duration", "1ms")
            (part,) = RUNS.rglob("calls.jsonl")
            if part.read_text().count('"created_by":"main.main"') != COUNT:
                raise Failed("some were not listed", finished.stderr)
            return finished.seconds

        ours = Trial(attach)
        bench.interleave(5, ours)
    bench.report.line({"goroutines": f"{COUNT:,}", "`attach`, start to finish": cell(ours, "s")})
    bench.report.goal("listing 10,000 goroutines, in seconds", ours.values(), most=2)


ROWS: dict[str, Row] = {"goroutines": row_goroutines}
