"""Compilers and programs that are newer than Debian's. `make toolchains` installs them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("TOOLCHAINS", Path.home() / ".cache/toolchains"))
PROGRAMS = {
    "gcc": "gcc/bin/x86_64-conda-linux-gnu-gcc",
    "g++": "gcc/bin/x86_64-conda-linux-gnu-g++",
    "clang": "llvm/bin/clang",
    "clang++": "llvm/bin/clang++",
    "libc++": "libcxx/lib/libc++.so.1",
    "go": "go/bin/go",
    "gofmt": "go/bin/gofmt",
    "rustc": "rust/bin/rustc",  # this one is older
    "zig": "zig/bin/x86_64-conda-linux-gnu-zig",
    "traefik": "go/bin/traefik",
}


def newest(name: str) -> Path:
    """Without the program the test is skipped, or fails in a CI that could have installed it."""
    program = ROOT / PROGRAMS[name]
    if not program.exists():
        give_up = pytest.fail if os.environ.get("CI") and shutil.which("micromamba") else pytest.skip
        give_up(f"CONDA-FORGE'S {name} IS MISSING: see `make toolchains`")
    return program


def major_version(compiler: str | Path) -> int:
    said = subprocess.run([compiler, "-dumpversion"], capture_output=True, text=True, check=True)
    return int(said.stdout.partition(".")[0])
