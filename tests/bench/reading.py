"""The row for the reports that hold a whole run: their memory, and how their time grows."""

from pathlib import Path

from measure import Finished, Word, run
from table import number
from tools import Bench, Row

SMALL, LARGE = 2_000_000, 20_000_000
# Four threads each serve requests, with three calls beneath each. In the changed run every request
# is on another thread, and one in ten thousand has another result.
RECORD = r"""
function enter(id, parent, name) {
    printf "{\"p\":\"in\",\"t\":\"2026-12-25T08:00:%02d.%06d000Z\",\"id\":%d%s,\"th\":\"10.%d\",", \
        id / 1000000, id % 1000000, id, parent ? ",\"par\":" parent : "", thread
    printf "\"fn\":\"%s\",\"a\":[],\"k\":{\"request\":%d,\"path\":\"/cart/items\"}}\n", name, request
}
function leave(id, name, result, micros) {
    printf "{\"p\":\"out\",\"id\":%d,\"fn\":\"%s\",\"r\":%d,\"d\":0.%06d000}\n", id, name, result, micros
}
BEGIN {
    for (request = 0; request < calls / 4; request++) {
        thread = 10 + int(request / (1 + changed)) % 4
        id = 4 * request + 1
        enter(id, 0, "serve")
        for (step = 1; step < 4; step++) {
            enter(id + step, id, "step" step)
            leave(id + step, "step" step, changed && step == 2 && request % 10000 == 0, 1)
        }
        leave(id, "serve", 0, 4)
    }
}
"""


def generate(calls: int, changed: bool) -> Path:
    path = Path(f"{calls}-{changed}.jsonl.zst")
    run("sh", "-c", 'awk -v calls="$1" -v changed="$2" "$3" | zstd -q -1', "sh", calls, int(changed), RECORD,
        stdout=path, limit=900)
    return path


def row_whole(bench: Bench) -> None:
    def cpu(finished: Finished) -> float:
        return finished.own_cpu + finished.children_cpu

    files = {calls: (generate(calls, False), generate(calls, True)) for calls in (SMALL, LARGE)}
    # diff's exit status is 1 where the runs differ.
    commands: list[tuple[str, str, float]] = [("tree", '"$0" report --format tree "$1"', 100),
                                              ("diff", '"$0" diff "$1" "$2"; [ $? = 1 ]', 250)]
    for name, script, most in commands:
        command: tuple[Word, ...] = ("sh", "-c", script, bench.tracer)
        small, large = (run(*command, *files[calls], limit=900) for calls in (SMALL, LARGE))
        growth = cpu(large) / cpu(small) / (LARGE / SMALL)
        bench.report.goal(f"whole, {name}'s megabytes at 2 million calls", [small.megabytes], most=most)
        bench.report.goal(f"whole, {name}'s time a call at 20 million, to 2", [growth], most=1.5)
        bench.report.line({"report": f"`{name}`",
                           "2 million calls": f"{number(cpu(small))} s, {small.megabytes:.0f} MB",
                           "20 million": f"{number(cpu(large))} s, {large.megabytes:.0f} MB"})
    for pair in files.values():
        for path in pair:
            path.unlink()


ROWS: dict[str, Row] = {"whole": row_whole}
