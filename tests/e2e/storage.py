"""Programs and checks shared by the tests of what a run leaves on disk."""

import json
from pathlib import Path
from typing import Any

from harness import Live, Record, Recording, Word, Workspace, wait_for

NODE = Path(".tracer/__local/node0")

# `prog N [wait]`: N calls of step() inside one of serve(); then, with `wait`, N more for each line
# of input. step() returns -1 for a negative number, so `prog -N` is N failures.
STEPS = r"""
#include <stdio.h>
#include <stdlib.h>
__attribute__((noipa)) int step(int n, const char *text) { return n < 0 ? -1 : *text; }
__attribute__((noipa)) int serve(int count, int wait) {
    char line[16];
    int n = 0, total = 0;
    do {
        for (int i = 0; i < abs(count); i++, n++)
            total += step(count < 0 ? -1 - n : n,
                          "some text that takes up room in the records") != 0;
        printf("%d\n", total);
        fflush(stdout);
    } while (wait && fgets(line, sizeof line, stdin));
    return 0;
}
int main(int argc, char **argv) { return serve(atoi(argv[1]), argc > 2); }
"""
TRACE_STEPS = ("-f", "step", "-f", "serve", "--fail-if", "step:ret<0")

# `prog N`: dies of SIGFPE in divide(N, 0).
CRASH = r"""
#include <stdlib.h>
__attribute__((noipa)) int divide(int n, int d) { return n / d; }
__attribute__((noipa)) int average(const char *label, int sum, int count) {
    return divide(sum, count) + *label;
}
int main(int argc, char **argv) { return average("marks", atoi(argv[1]), argc - 2); }
"""
TRACE_CRASH = ("-f", "divide", "-f", "average")


def start_steps(work: Workspace, count: int, *words: Word, **options: Any) -> Live:
    """Records STEPS, and returns once it has made its first calls and is waiting for input."""
    live = work.start_tracer("run", *TRACE_STEPS, *words, "--", "./prog", count, "wait", **options)
    assert live.process.stdout
    assert live.process.stdout.readline() == f"{abs(count)}\n"
    return live


def more_steps(live: Live) -> None:
    assert live.process.stdin and live.process.stdout
    live.process.stdin.write("\n")
    live.process.stdin.flush()
    assert live.process.stdout.readline()


def wait_for_returns(live: Live, count: int) -> None:
    wait_for(lambda: sum(line["p"] == "out" for line in live.records()) >= count, "the records")


def parse_lines(content: bytes) -> list[Record]:
    """Insists on whole lines."""
    assert content.endswith(b"\n")
    return [json.loads(line) for line in content.splitlines()]


def query(work: Workspace, *words: Word, **options: Any) -> Any:
    done = work.tracer(*words, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def states(work: Workspace, *words: Word) -> dict[str, str]:
    return {run["run_id"]: run["state"] for run in query(work, "runs", "--json", *words)["runs"]}


def arguments_of(recording: Recording, failure: int = 0) -> list[Record]:
    """Those of every frame of one failure, innermost first."""
    frames = recording.summary["failures"][failure]["frames"]
    return [argument for frame in frames for argument in frame["arguments"]]


def record_in(work: Workspace, parent: str, *words: Word, **options: Any) -> Recording:
    """`tracer run WORDS`, whose run directory is expected in `parent`."""
    before = set(work.path.glob(f"{parent}/*"))
    done = work.tracer("run", *words, **options)
    made = set(work.path.glob(f"{parent}/*")) - before
    assert len(made) == 1, done.stderr
    return Recording(made.pop(), done.returncode, done.stdout, done.stderr)
