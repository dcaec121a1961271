"""What a call costs that --where or --under rejects."""

from measure import Failed, Trial, Word, cell, ratios, run
from named import calls_program, each_call
from tools import RUNS, Bench, Row, forget_recordings

CALLS = 1_000_000


def row_rejected(bench: Bench) -> None:
    calls = calls_program()

    def ours(function: str, *options: str, before: tuple[Word, ...] = ()) -> Trial[float]:
        def measure() -> float:
            forget_recordings()
            finished = run(*before, bench.tracer, "run", "--no-chrome", "-f", function, *options, "--",
                           calls, function, CALLS, 1)
            if '"p":"in"' in "".join(part.read_text() for part in RUNS.rglob("calls*.jsonl")):
                raise Failed("a call was recorded", finished.stderr)
            return each_call(finished)
        return Trial(measure)

    def bpftrace(function: str, condition: str) -> Trial[float] | None:
        script = f'uprobe:{calls}:{function} /{condition}/ {{ printf("%d %llu\\n", tid, nsecs); }}'
        return bench.peer(bench.bpftrace,
                          lambda: each_call(bench.run_bpftrace(script, calls, function, CALLS, 1)))

    floor = Trial(lambda: each_call(run(bench.empty_probes, "add", calls, "add", CALLS, 1)))
    number = ("add", "--where", "add:a < 0")
    lines = [
        ("`--where`, a number", ours(*number), bpftrace("add", "(int64)arg0 < 0"), True),
        ("`--where`, a string", ours("describe", "--where", 'describe:text == "user:1000"'),
         bpftrace("describe", 'str(arg0) == "user:1000"'), True),
        ("`--under`", ours("add", "--under", "describe"), None, False),
        ("`--where`, a number, with no session links",
         ours(*number, before=("env", "TRACER_DISABLE=session_links")), None, False),
    ]
    bench.interleave(9, floor, *(trial for _, own, peer, _ in lines for trial in (own, peer)))
    for label, own, peer, has_goals in lines:
        to_peer = peer.values() if peer and not peer.failure else None
        if has_goals:
            bench.report.goal(f"rejected, {label}, to an empty pair",
                              ratios(own.values(), floor.values()), most=0.8)
        if to_peer:
            bench.report.goal(f"rejected, {label}, to bpftrace", ratios(own.values(), to_peer), most=1.2)
        bench.report.line({"rejected by": label, "a call": cell(own, "µs"),
                           "to an empty pair": cell(own, "", floor.values()),
                           "bpftrace": cell(peer, "µs") if peer else "",
                           "to bpftrace": cell(own, "", to_peer) if to_peer else ""})


ROWS: dict[str, Row] = {"rejected": row_rejected}
