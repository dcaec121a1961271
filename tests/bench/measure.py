"""Running commands under a time limit, and comparing them in interleaved rounds."""

import os
import re
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from table import spread

Word = str | int | Path
Result = TypeVar("Result")

LIMIT_SECONDS = 300
POLL_SECONDS = 0.02


class Failed(Exception):
    """A command did not succeed. `brief` fits a table's cell."""

    def __init__(self, brief: str, detail: str) -> None:
        super().__init__(f"{brief}: {detail}")
        self.brief = brief


@dataclass
class Finished:
    started: float  # since the epoch
    seconds: float
    own_cpu: float
    children_cpu: float
    own_megabytes: float  # the most that was resident, as last seen before it ended
    megabytes: float  # the same of the process or any of its children, exactly
    stderr: str


class Process:
    """A command in a process group of its own."""

    def __init__(self, command: tuple[Word, ...], stdout: Path | None, stderr: Path) -> None:
        self.words = [str(word) for word in command]
        self.stderr = stderr
        self.started, self.start = time.time(), time.monotonic()
        with open(stdout or os.devnull, "w") as output, stderr.open("w") as errors:
            self.child = subprocess.Popen(self.words, stdin=subprocess.DEVNULL, stdout=output,
                                          stderr=errors, start_new_session=True)
        self.pid = self.child.pid

    def read(self, file: str) -> str:
        return Path(f"/proc/{self.pid}/{file}").read_text()

    def watch(self, limit: float) -> float:
        """Waits until the process is a zombie, and returns its peak of resident megabytes."""
        deadline, peak = time.monotonic() + limit, 0.0
        with os.fdopen(os.pidfd_open(self.pid)) as ended:
            while time.monotonic() < deadline:
                if match := re.search(r"VmHWM:\s+(\d+)", self.read("status")):
                    peak = int(match[1]) / 1024
                if select.select([ended], [], [], POLL_SECONDS)[0]:
                    return peak
        raise Failed(f"over {limit:.0f} s", " ".join(self.words))

    def finish(self, limit: float = LIMIT_SECONDS, interrupt: bool = False) -> Finished:
        """Waits for it to succeed, after a Ctrl-C if `interrupt` is set."""
        if interrupt:
            os.kill(self.pid, signal.SIGINT)
        own_megabytes = self.watch(limit)
        seconds = time.monotonic() - self.start
        ticks = [int(field) for field in self.read("stat").rpartition(")")[2].split()[11:15]]
        _, status, usage = os.wait4(self.pid, 0)
        self.child.returncode = os.waitstatus_to_exitcode(status)
        stderr = self.stderr.read_text(errors="replace")
        if self.child.returncode not in (0, -signal.SIGINT if interrupt else 0):
            raise Failed("fails", f"{' '.join(self.words)}\n{stderr[-2000:]}")
        hertz = os.sysconf("SC_CLK_TCK")
        return Finished(self.started, seconds, sum(ticks[:2]) / hertz, sum(ticks[2:]) / hertz,
                        own_megabytes, usage.ru_maxrss / 1024, stderr)


@contextmanager
def running(*command: Word, stdout: Path | None = None) -> Iterator[Process]:
    """Whatever is left of the command's process group is killed at the end."""
    with tempfile.NamedTemporaryFile() as stderr:
        process = Process(command, stdout, Path(stderr.name))
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.child.wait()


def run(*command: Word, stdout: Path | None = None, limit: float = LIMIT_SECONDS) -> Finished:
    with running(*command, stdout=stdout) as process:
        return process.finish(limit)


def wait_until(what: str, is_so: Callable[[], object], limit: float = 60,
               pause: float = POLL_SECONDS) -> None:
    deadline = time.monotonic() + limit
    while not is_so():
        if time.monotonic() > deadline:
            raise Failed(f"over {limit:.0f} s", f"waiting until {what}")
        time.sleep(pause)


class Trial(Generic[Result]):
    """One thing to measure, and its result in each round. After a failure it is not tried again."""

    def __init__(self, measure: Callable[[], Result]) -> None:
        self.measure = measure
        self.results: list[Result] = []
        self.failure: Failed | None = None

    def try_once(self) -> None:
        if not self.failure:
            try:
                self.results.append(self.measure())
            except Failed as failure:
                self.failure = failure

    def values(self) -> list[Result]:
        """The results of a trial that must not have failed."""
        if self.failure:
            raise self.failure
        return self.results


def cell(trial: Trial[float] | None, unit: str, base: list[float] | None = None) -> str:
    """A peer's results, each divided by the same round's `base`, or why there are none."""
    if not trial:
        return "not run"
    if trial.failure:
        return trial.failure.brief
    return spread(ratios(trial.results, base) if base else trial.results, unit)


def ratios(values: list[float], base: list[float]) -> list[float]:
    return [value / other for value, other in zip(values, base, strict=True)]
