"""The rows for the reports that hold a whole run or a profile: their memory, and how their time grows."""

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


def cpu(finished: Finished) -> float:
    return finished.own_cpu + finished.children_cpu


def row_whole(bench: Bench) -> None:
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


# Samples and waits of four threads, in parts. One in ten has a stack that is new to its part: 30 frames,
# of which the inner 12 are random, so that the stacks never stop being different.
SAMPLES = r"""
BEGIN {
    for (n = 0; n < samples; n++) {
        if (n % 500000 == 0)
            printf "{\"p\":\"meta\",\"v\":1,\"run\":\"r\",\"part\":%d,\"sample_hz\":199}\n", n / 500000 + 1
        if (n % 10 == 0) {
            printf "{\"p\":\"frames\",\"id\":%d,\"frames\":[", ++id
            for (depth = 0; depth < 30; depth++) {
                f = depth < 12 ? int(rand() * 2000) : depth
                printf "%s{\"pc\":\"0x%x\",\"fn\":\"f%d\",\"file\":\"/app\",\"src\":\"app.c\",\"line\":%d}", \
                    depth ? "," : "", f, f / 4, f
            }
            print "]}"
        }
        printf "{\"p\":\"%s\",\"t\":\"2026-12-25T08:00:%02d.%06d000Z\",\"th\":\"10.%d\",\"stack\":%d,\"d\":0.005%s}\n", \
            n % 5 ? "sample" : "wait", n / 1000000, n % 1000000, 10 + n % 4, id, \
            n % 5 ? "" : ",\"state\":\"sleep\",\"syscall\":\"futex\",\"waker\":\"10.10\""
    }
}
"""
FEW_SAMPLES, MANY_SAMPLES = 1_000_000, 3_000_000


def row_profile(bench: Bench) -> None:
    paths = [Path(f"{samples}-samples.jsonl.zst") for samples in (FEW_SAMPLES, MANY_SAMPLES)]
    for samples, path in zip((FEW_SAMPLES, MANY_SAMPLES), paths):
        run("sh", "-c", 'awk -v samples="$1" "$2" | zstd -q -1', "sh", samples, SAMPLES, stdout=path, limit=900)
    for name in "text", "pprof", "html":
        small, large = (run(bench.tracer, "report", path, "--format", name, "-o", "report", limit=900)
                        for path in paths)
        bench.report.goal(f"profile, {name}'s memory at 3 million samples, to 1", [large.megabytes / small.megabytes],
                          most=1.5)
        bench.report.line({"report": f"`{name}`",
                           "1 million samples": f"{number(cpu(small))} s, {small.megabytes:.0f} MB",
                           "3 million": f"{number(cpu(large))} s, {large.megabytes:.0f} MB"})
    for path in *paths, Path("report"):
        path.unlink()


ROWS: dict[str, Row] = {"whole": row_whole, "profile": row_profile}
