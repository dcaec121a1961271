"""The tracer and its peers, as the rows use them."""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from measure import LIMIT_SECONDS, Failed, Finished, Trial, Word, run
from table import Report

PROGRAMS = Path(__file__).resolve().parent / "programs"
RUNS = Path(".tracer")

# At the tracer's own rate. Debian's programs have no frame pointers, so their stacks need DWARF.
PERF_RECORD = ("perf", "record", "-q", "-F", "199", "--call-graph", "dwarf", "--no-buildid-cache",
               "-o", "perf.data")


class Missing(Exception):
    """A row needs a program that is not installed."""


def need(program: str | Path) -> Path:
    if not (found := shutil.which(program)):
        raise Missing(f"{program} is not installed")
    return Path(found)


def debug_python() -> Path:
    return need("python3-dbg").resolve()


@dataclass
class Recording:
    finished: Finished
    summary: Any
    first_event: float  # seconds from the command's start to its first call or sample
    file_megabytes: float


def first_event_time(part: Path) -> float:
    with part.open() as lines:
        for event in map(json.loads, lines):
            if event["p"] in ("in", "sample"):
                return datetime.fromisoformat(event["t"]).timestamp()
    return float("inf")


def read_recording(finished: Finished) -> Recording:
    (summary,) = RUNS.glob("*/node0/trace/*/summary.json")
    parts = list(summary.parent.glob("calls*.jsonl"))
    return Recording(finished, json.loads(summary.read_text()),
                     min(map(first_event_time, parts)) - finished.started,
                     sum(part.stat().st_size for part in parts) / 1e6)


def forget_recordings() -> None:
    shutil.rmtree(RUNS, ignore_errors=True)


def printing_script(file: str | Path, function: str) -> str:
    """Has bpftrace print both ends of each call, with two arguments and the result."""
    return (f'uprobe:{file}:{function} {{ printf("%d %llu in %ld %ld\\n", tid, nsecs, arg0, arg1); }}'
            f'uretprobe:{file}:{function} {{ printf("%d %llu out %ld\\n", tid, nsecs, retval); }}')


def build_with_functions(program: str, count: int, steps: int = 0) -> str:
    """Builds programs/PROGRAM.c with the functions of functions.h, each a loop of `steps` steps."""
    Path("functions.c").write_text(
        '#include "functions.h"\n'
        + "".join(f"long f{n}(long n) {{ for (int i = 0; i < {steps}; i++) n ^= i + {n}; return n; }}\n"
                  for n in range(count))
        + f"long (*const functions[])(long) = {{{', '.join(f'f{n}' for n in range(count))}}};\n"
        + f"const int function_count = {count};\n")
    run("gcc", "-g", "-I", PROGRAMS, "-o", program, PROGRAMS / f"{program}.c", "functions.c")
    return f"./{program}"


@dataclass
class Bench:
    tracer: Path
    empty_probes: Path
    bpftrace: Path
    with_peers: bool
    rounds: int | None  # in place of each row's own number
    limit: float | None  # the same for the seconds that one run of a whole program may take
    baseline: Path | None  # an earlier `tracer`, to compare with
    report: Report = field(default_factory=Report)

    def record(self, *words: Word, limit: float = LIMIT_SECONDS) -> Recording:
        """`tracer run`. The files stay until the next."""
        forget_recordings()
        return read_recording(run(self.tracer, "run", *words, limit=limit))

    def record_all(self, calls: int, *words: Word) -> Finished:
        recording = self.record("--no-chrome", *words)
        if recording.summary["lost"] or recording.summary["calls"] < calls:
            raise Failed("lost events", recording.finished.stderr)
        return recording.finished

    def peer(self, program: str | Path, measure: Callable[[], float]) -> Trial[float] | None:
        return Trial(measure) if self.with_peers and shutil.which(program) else None

    def run_bpftrace(self, script: str, *command: Word) -> Finished:
        return run(self.bpftrace, "-e", script, "-c", " ".join(map(str, command)),
                   stdout=Path("bpftrace.out"))

    def bpftrace_counting(self, file: Path) -> tuple[Word, ...]:
        """The nearest that bpftrace has to no flags: it counts the entries of every function. Its
        limit on their number stays, since that is there to protect the machine."""
        return (self.bpftrace, "-e", f'uprobe:{os.path.realpath(file)}:* {{ @[reg("ip")] = count(); }}')

    def interleave(self, rounds: int, *trials: Trial[Any] | None) -> None:
        """Each trial runs once a round, so that all meet the same changes in the machine's load."""
        for _ in range(self.rounds or rounds):
            for trial in filter(None, trials):
                trial.try_once()


Row = Callable[[Bench], None]
