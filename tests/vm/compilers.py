"""Compiles for the guest, where a compiler would take most of each test's time.

The guest's compile-on-host leaves a command and a copy of its directory in the exchange directory,
and rings. The command runs here under the same path, so that debug information is true there.
"""

import shutil
import socket
import subprocess
import tarfile
from pathlib import Path

COMPILERS = ("gcc", "g++", "clang", "clang++", "go", "rustc")


def file_times(directory: Path) -> dict[Path, int]:
    return {file: file.lstat().st_mtime_ns for file in directory.rglob("*") if not file.is_dir()}


def compile_once(exchange: Path, scratch: Path) -> int:
    place, *command = (exchange / "command").read_text().split("\0")[:-1]
    directory = Path(place).resolve()
    if not directory.is_relative_to(scratch) or command[0] not in COMPILERS:
        raise ValueError(f"the guest may compile only under {scratch}, not in {directory}")
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    subprocess.run(["tar", "-xf", exchange / "inputs.tar", "-C", directory], check=True)
    before = file_times(directory)
    with (exchange / "stdout").open("w") as stdout, (exchange / "stderr").open("w") as stderr:
        status = subprocess.call(command, cwd=directory, stdin=subprocess.DEVNULL, stdout=stdout,
                                 stderr=stderr)
    with tarfile.open(exchange / "outputs.tar", "w") as outputs:
        for file, time in file_times(directory).items():
            if before.get(file) != time:
                outputs.add(file, str(file.relative_to(directory)))
    return status


def serve(bell: socket.socket, exchange: Path, scratch: Path) -> None:
    """Returns when the guest is gone."""
    while bell.recv(1):
        bell.sendall(b"%d\n" % compile_once(exchange, scratch))
