"""What a call costs among many processes that run the same file."""

import signal
import subprocess
from contextlib import ExitStack
from functools import partial

from measure import Trial, cell, ratios, run, running, wait_until
from tools import PROGRAMS, Bench, Row, forget_recordings

CALLS = 300_000


def each_call(bench: Bench, count: int, by_exe: bool) -> float:
    with ExitStack() as stack:
        family = stack.enter_context(subprocess.Popen(
            ["./siblings", str(count), str(CALLS)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        stack.callback(family.send_signal, signal.SIGKILL)
        assert family.stdout and family.stdout.readline() == "ready\n"
        scope = ("--exe", "siblings") if by_exe else ("--pid", str(family.pid))
        tracer = stack.enter_context(running(bench.tracer, "attach", *scope, "--no-chrome", "-f", "add"))
        wait_until("the attach", lambda: "attached" in tracer.stderr.read_text())
        nanoseconds = float(family.communicate("go\n")[0])
        tracer.finish(interrupt=True)
    forget_recordings()
    return nanoseconds / 1000


def row_siblings(bench: Bench) -> None:
    run("gcc", "-O2", "-g", "-fcf-protection=none", "-o", "siblings", PROGRAMS / "siblings.c")
    lines = [(by_exe, count, Trial(partial(each_call, bench, count, by_exe)))
             for by_exe, count in ((True, 0), (True, 200), (False, 200))]
    bench.interleave(5, *(trial for _, _, trial in lines))
    alone = lines[0][2].values()
    bench.report.goal("siblings, --exe among 200 to alone", ratios(lines[1][2].values(), alone), most=1.5)
    for by_exe, count, trial in lines:
        bench.report.line({"attached with": "`--exe`" if by_exe else "`--pid` of their parent",
                           "processes": str(count + 1), "a call": cell(trial, "µs"),
                           "to one process": cell(trial, "", alone)})


ROWS: dict[str, Row] = {"siblings": row_siblings}
