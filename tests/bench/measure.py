"""Running commands, and comparing them in interleaved rounds."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Word = str | int | Path
Trial = Callable[[], float]


@dataclass
class Finished:
    seconds: float
    megabytes: float  # the most that was resident
    stderr: str


def run(*command: Word, stdout: Path | None = None) -> Finished:
    """Runs a command that must succeed."""
    with open(stdout or os.devnull, "w") as output:
        start = time.monotonic()
        process = subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL,
                                   stdout=output, stderr=subprocess.PIPE, text=True)
        assert process.stderr
        stderr = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{stderr}")
    return Finished(time.monotonic() - start, usage.ru_maxrss / 1024, stderr)


def has_peer(name: str) -> bool:
    if not shutil.which(name):
        print(f"  (skipping {name}: it is not installed)")
    return bool(shutil.which(name))


def medians(trials: dict[str, Trial], rounds: int) -> dict[str, float]:
    """Each trial runs once a round, so that all meet the same changes in the machine's load."""
    results: dict[str, list[float]] = {name: [] for name in trials}
    for _ in range(rounds):
        for name, trial in trials.items():
            results[name].append(trial())
    return {name: statistics.median(values) for name, values in results.items()}


def show(label: str, figure: str, note: str = "") -> None:
    print(f"  {label:<52}{figure:>12}  {note}".rstrip(), flush=True)


def against(ratio: float, peer: str, goal: float | None = None) -> str:
    verdict = "" if goal is None else f" (goal {goal:g}: {'met' if ratio <= goal else 'MISSED'})"
    return f"{ratio:.2f} x {peer}{verdict}"
