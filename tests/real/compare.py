"""Runs real programs traced and untraced, and compares their output, status and files."""

import argparse
import difflib
import hashlib
import json
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = sorted(script.stem for script in (HERE / "programs").glob("*.sh"))
# One of the tracer's own messages, which share standard error with the program's.
TRACER_MESSAGE = re.compile(r"^tracer: .*\n(?:  .*\n)*", re.M)
LINES_SHOWN = 30


@dataclass
class Outcome:
    status: int | None  # none if it passed the time limit
    seconds: float
    seen: list[str]  # all that must not depend on tracing, as lines of text
    messages: list[str]
    calls: int
    gaps: int


def describe_files(folder: Path) -> list[str]:
    return [f"file {file.relative_to(folder)} {stat.filemode(file.stat().st_mode)} "
            f"{hashlib.sha256(file.read_bytes()).hexdigest()}"
            for file in sorted(folder.rglob("*")) if file.is_file()]


def run_script(script: Path, place: Path, variables: dict[str, str], limit: float) -> int | None:
    with (place / "stdout").open("w") as stdout, (place / "stderr").open("w") as stderr:
        shell = subprocess.Popen(
            ["sh", "-c", '. "$0"; . "$1"', HERE / "prelude.sh", script], cwd=place / "work",
            env=variables, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr,
            start_new_session=True)
    try:
        return shell.wait(limit)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()


@dataclass
class Runner:
    tracer: Path
    limit: float
    place: Path  # every run uses the same path, since programs print it and put it in their files

    def run(self, program: str, flags: str | None) -> Outcome:
        """With `flags` of None, the program is not traced."""
        shutil.rmtree(self.place, ignore_errors=True)
        work, scratch, runs = (self.place / name for name in ("work", "scratch", "runs"))
        work.mkdir(parents=True)
        scratch.mkdir()
        scratch.chmod(0o777)
        start = time.monotonic()
        status = run_script(HERE / "programs" / f"{program}.sh", self.place, {
            "PATH": os.environ["PATH"], "HOME": str(scratch), "LANG": "C.UTF-8",
            "INPUTS": str(HERE / "inputs"), "SCRATCH": str(scratch), "TRACER_DATA_ROOT": str(runs),
            "TRACER": "" if flags is None else str(self.tracer), "TRACER_FLAGS": flags or "",
        }, self.limit)
        seconds = time.monotonic() - start

        stdout, stderr = ((self.place / name).read_text(errors="backslashreplace")
                          for name in ("stdout", "stderr"))
        seen = [*(f"stdout {line}" for line in stdout.splitlines()),
                *(f"stderr {line}" for line in TRACER_MESSAGE.sub("", stderr).splitlines()),
                f"status {status}", *describe_files(work)]
        summaries = [json.loads(file.read_text()) for file in runs.rglob("summary.json")]
        return Outcome(status, seconds, seen, TRACER_MESSAGE.findall(stderr),
                       sum(summary["calls"] for summary in summaries),
                       sum(summary["gaps"] for summary in summaries))


def show_lines(lines: list[str]) -> None:
    for line in lines[:LINES_SHOWN]:
        print(f"    {line}")
    if len(lines) > LINES_SHOWN:
        print(f"    and {len(lines) - LINES_SHOWN} more lines")


def judge(alone: Outcome, traced: Outcome, flags: str) -> str:
    if traced.status is None:
        return "TOO SLOW"
    if traced.seen != alone.seen:
        return "DIFFERENT"
    # With no flags, a stripped program may have nothing to trace.
    return "same" if traced.calls or not flags else "NOTHING TRACED"


def check(runner: Runner, program: str, choices: list[str], keep: Path) -> bool:
    alone = runner.run(program, None)
    if alone.status is None:
        print(f"{program:<10}TOO SLOW UNTRACED; raise LIMIT")
        return False
    if alone.status != 0:
        print(f"{program:<10}FAILS UNTRACED; `make deps test-real` installs what it needs")
        show_lines([line for line in alone.seen if not line.startswith("file ")][-LINES_SHOWN:])
        return False
    passed = True
    for number, flags in enumerate(choices):
        traced = runner.run(program, flags)
        verdict = judge(alone, traced, flags)
        print(f"{program:<10}{flags or 'no flags':<18}{alone.seconds:>7.1f} s{traced.seconds:>7.1f} s"
              f"{traced.calls:>12,}{traced.gaps:>6}  {verdict}", flush=True)
        show_lines("".join(dict.fromkeys(traced.messages)).splitlines())
        if verdict == "DIFFERENT":
            show_lines(list(difflib.unified_diff(alone.seen, traced.seen, "untraced", "traced", n=1,
                                                 lineterm="")))
        if verdict != "same":
            passed = False
            kept = keep / f"{program}-{number}"
            shutil.rmtree(kept, ignore_errors=True)
            keep.mkdir(parents=True, exist_ok=True)
            subprocess.run(["mv", runner.place, kept], check=True)
            print(f"    the traced run is kept in {kept}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracer", type=Path, required=True)
    parser.add_argument("--keep", type=Path, required=True, help="for the runs that fail")
    parser.add_argument("--limit", type=float, required=True, help="seconds for one run of one")
    parser.add_argument("--flags", action="append", required=True, help="one way to trace each")
    parser.add_argument("programs", nargs="*", help=" ".join(PROGRAMS))
    arguments = parser.parse_args()
    if os.geteuid() != 0 or set(arguments.programs) - set(PROGRAMS):
        raise SystemExit(f"run it as root, with any of these programs: {' '.join(PROGRAMS)}")

    print(f"{'program':<10}{'traced with':<18}{'alone':>9}{'traced':>9}{'calls':>12}{'gaps':>6}")
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="real-") as top:
        os.chmod(top, 0o755)
        runner = Runner(arguments.tracer.resolve(), arguments.limit, Path(top) / "run")
        results = [check(runner, program, arguments.flags, arguments.keep)
                   for program in arguments.programs or PROGRAMS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
