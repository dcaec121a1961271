"""Runs a project's program under gdb or under the tracer, in the same surroundings."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from compare import RESULT, Values
from projects import INPUTS, Project

# What is reached this often in the unoptimised build is left out, since gdb is slow.
MOST_HITS = 150
LOAD_ADDRESS = 0x555555554000  # of a position-independent program, without randomisation
# Every run has the same addresses, and the allocator fills new memory with a pattern.
SAME_ADDRESSES = ["/usr/bin/setarch", "-R"]
SAME_ENVIRONMENT = ["/usr/bin/env", "-i",
                    "GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=1"]


def place_at(address: int) -> str:
    """An address of the program's file, as gdb's `break` takes it."""
    return f"*{LOAD_ADDRESS + address:#x}"


def values_of(hit: dict[str, Any]) -> Values:
    return dict(hit.get("k", {})) | ({RESULT: hit["r"]} if "r" in hit else {})


def watch(project: Project, program: Path, kind: str, places: list[str],
          most_hits: int, cache: str | None = None) -> dict[str, list[Values]]:
    """What gdb sees at the first hits of each place; see witness.py. The answer is cached."""
    cache = cache or kind
    output, asked = program.with_name(f"{cache}.json"), program.with_name(f"{cache}-request.json")
    witness = Path(__file__).with_name("witness.py")
    request = json.dumps({"kind": kind, "places": places, "most_hits": most_hits,
                          "output": str(output),
                          "depends_on": [path.read_text()
                                         for path in (witness, INPUTS / project.input)]})
    if not (output.exists() and asked.read_text() == request):
        output.unlink(missing_ok=True)
        asked.write_text(request)
        with tempfile.TemporaryDirectory() as directory, \
                program.with_name("gdb.log").open("w") as log:
            shutil.copy(INPUTS / project.input, directory)
            subprocess.run(
                ["gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex",
                 "set debuginfod enabled off", "-ex", "set print frame-arguments none", "-ex",
                 f"set exec-wrapper {' '.join(SAME_ENVIRONMENT)}", "-x", witness, "--args", program,
                 project.input], cwd=directory, env=os.environ | {"WITNESS_REQUEST": str(asked)},
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=True)
    return {place: [values_of(hit) for hit in hits]
            for place, hits in json.loads(output.read_text()).items()}


def record(tracer: Path, project: Project, program: Path,
           options: list[str]) -> tuple[list[dict[str, Any]], str]:
    """The lines that the tracer records, and what it says."""
    with tempfile.TemporaryDirectory() as directory:
        shutil.copy(INPUTS / project.input, directory)
        done = subprocess.run(
            [*SAME_ADDRESSES, *SAME_ENVIRONMENT, tracer, "run", "--no-chrome", "--snapshot", "none",
             "--max-value", "4000", "--data-root", "runs", *options, "--", program, project.input],
            cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        if done.returncode:
            raise RuntimeError(f"tracing {program} failed:\n{done.stderr}")
        [path] = Path(directory).glob("runs/*/*/trace/*/calls.jsonl")
        return [json.loads(line) for line in path.read_bytes().splitlines()], done.stderr
