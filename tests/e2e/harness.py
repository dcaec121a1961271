"""Builds small programs, runs the real tracer on them, and reads what it wrote."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jsonschema

ROOT = Path(__file__).resolve().parents[2]
TRACER = Path(os.environ.get("TRACER_BINARY", ROOT / "build" / "tracer")).resolve()
# Only a hang ever waits this long.
PATIENCE = float(os.environ.get("TRACER_TEST_PATIENCE", "120"))

SCHEMA = json.loads((ROOT / "docs" / "records.schema.json").read_text())

Record = dict[str, Any]
Word = str | int | Path


def wait_for(condition: Callable[[], Any], what: str) -> Any:
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def pair_calls(records: list[Record]) -> list[Record]:
    """Calls in entry order: each `in` with its `out` folded in, `open`, and its `parent`'s name."""
    calls: dict[int, Record] = {}
    for record in records:
        if record["p"] == "in":
            assert record["id"] not in calls, f"an id is used twice: {record}"
            parent = calls.get(record.get("par", -1), {}).get("fn")
            calls[record["id"]] = {**record, "open": True, "parent": parent}
        elif record["p"] == "out":
            assert calls.get(record["id"], {}).get("open"), f"no open call for {record}"
            assert sum(key in record for key in ("r", "x", "why")) == 1, record
            calls[record["id"]].update(record, open=False)
    return list(calls.values())


def check_schema(records: list[Record]) -> None:
    """Checks one line of each shape, and that the schema knows its kind and all its keys."""
    validator = jsonschema.Draft202012Validator(SCHEMA)
    for record in {(record["p"], *record): record for record in records}.values():
        validator.validate(record)
        known = SCHEMA["$defs"]["in" if record["p"] == "open" else record["p"]]["properties"]
        assert set(record) - {"p"} <= set(known), record


def read_records(directory: Path) -> list[Record]:
    """The whole lines of a run's uncompressed parts."""
    parts = sorted(directory.glob("calls*.jsonl"))
    records = [json.loads(line) for part in parts for line in part.read_bytes().split(b"\n")[:-1]]
    check_schema(records)
    return records


@dataclass
class Recording:
    """A finished run."""

    directory: Path
    status: int
    stdout: str
    stderr: str

    @cached_property
    def records(self) -> list[Record]:
        return read_records(self.directory)

    @cached_property
    def calls(self) -> list[Record]:
        return pair_calls(self.records)

    @cached_property
    def summary(self) -> Any:
        return json.loads((self.directory / "summary.json").read_text())

    @cached_property
    def by_perf_events(self) -> bool:
        """Whether the kernel lacked multi-uprobe links, so that few functions were taken unnamed."""
        return "no multi-uprobe links" in (self.directory / "log").read_text()

    def lines(self, kind: str) -> list[Record]:
        return [record for record in self.records if record["p"] == kind]

    def calls_of(self, name: str) -> list[Record]:
        return [call for call in self.calls if call["fn"] == name]


@dataclass
class Live:
    """A tracer that is still recording."""

    process: subprocess.Popen[str]
    directory: Path
    log: Path

    def records(self) -> list[Record]:
        return read_records(self.directory)

    def finish(self, signal: int | None = None) -> Recording:
        if signal:
            self.process.send_signal(signal)
        stdout, _ = self.process.communicate(timeout=PATIENCE)
        stderr = self.log.read_text(errors="replace")
        return Recording(self.directory, self.process.returncode, stdout, stderr)


class Workspace:
    """A scratch directory, in which every command runs, and the processes started there."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.processes: list[subprocess.Popen[str]] = []

    def write(self, name: str, text: str) -> Path:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)
        return self.path / name

    def start(self, *command: Word, env: dict[str, str] | None = None,
              **options: Any) -> subprocess.Popen[str]:
        """Starts a process whose streams are pipes. `env` adds to the environment."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SUDO_")}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            [str(word) for word in command], env=inherited | (env or {}), text=True,
            errors="replace", **({"cwd": self.path} | pipes | options))
        self.processes.append(process)
        return process

    def run(self, *command: Word, stdin: str = "",
            **options: Any) -> subprocess.CompletedProcess[str]:
        process = self.start(*command, **options)
        stdout, stderr = process.communicate(stdin, timeout=PATIENCE)
        self.processes.remove(process)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def shell(self, script: str) -> str:
        """Runs a script that must succeed, and returns what it printed."""
        done = self.run("sh", "-ec", script)
        assert done.returncode == 0, f"{script}\n{done.stderr}"
        return done.stdout

    def build(self, source: str, compiler: str = "gcc -O2 -g", name: str = "main.c") -> str:
        """Compiles one file to ./prog."""
        self.write(name, source)
        self.shell(f"{compiler} -o prog {name}")
        return "./prog"

    def tracer(self, *words: Word, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.run(TRACER, *words, **options)

    def runs(self) -> set[Path]:
        return {file.parent for file in self.path.glob(".tracer/*/node*/trace/*/calls.jsonl")}

    def record(self, *words: Word, **options: Any) -> Recording:
        """`tracer run WORDS`, to its end."""
        before = self.runs()
        done = self.tracer("run", *words, **options)
        made = self.runs() - before
        assert len(made) == 1, f"no run was made: {done.stderr}"
        return Recording(made.pop(), done.returncode, done.stdout, done.stderr)

    def start_tracer(self, command: str, *words: Word, **options: Any) -> Live:
        """Starts `tracer run` or `tracer attach`; an attach is in place on return."""
        before = self.runs()
        log = self.path / f"tracer-{len(self.processes)}.err"
        with log.open("w") as stderr:
            process = self.start(TRACER, command, *words, stderr=stderr, **options)

        def started() -> set[Path]:
            ended = process.poll() is not None
            ready = command != "attach" or "tracer: attached" in log.read_text(errors="replace")
            made = self.runs() - before if ready else set()
            assert made or not ended, log.read_text(errors="replace")
            return made

        return Live(process, wait_for(started, "the tracer to start").pop(), log)

    def attach(self, pid: int, *words: Word, **options: Any) -> Live:
        return self.start_tracer("attach", "--pid", pid, *words, **options)

    def end_processes(self) -> None:
        for process in reversed(self.processes):
            process.kill()
            process.wait()
