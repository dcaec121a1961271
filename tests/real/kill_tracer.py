"""kill_tracer.py TRACER SERVER TIMES: kills the tracer with SIGKILL while it traces a busy server's
`main` and loop. Each time, all the server's code must be its files' again within a second, and the
server must go on to answer and to return from both functions."""

import os
import random
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

BOUND_SECONDS = 1
PATIENCE_SECONDS = 30
LONGEST_DELAY_SECONDS = 0.3
# Taken in turn. Functions that are named are never muted, so with them the server is always trapping.
CHOICES: tuple[list[str], ...] = (
    [], ["-f", "main", "-f", "serve", "-f", "handle", "-f", "libc:poll"])


class Failure(Exception):
    pass


def changed_files(pid: int) -> list[str]:
    """The files whose code in the process differs from what is on disk."""
    changed = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, permissions, offset, _, inode, *path = line.split(maxsplit=5)
            if "x" not in permissions or inode == "0":
                continue
            start, end = (int(address, 16) for address in span.split("-"))
            with open(f"/proc/{pid}/map_files/{start:x}-{end:x}", "rb") as file:
                own = os.pread(file.fileno(), end - start, int(offset, 16))
            if os.pread(memory.fileno(), len(own), start) != own:
                changed += path
    return changed


def read_line(stream: IO[bytes]) -> str:
    if not select.select([stream], [], [], PATIENCE_SECONDS)[0]:
        raise Failure("the server does not answer")
    if not (line := stream.readline()):
        raise Failure("the server has died")
    return line.decode().strip()


def expect(stream: IO[bytes], wanted: str) -> None:
    if (line := read_line(stream)) != wanted:
        raise Failure(f"the server said '{line}', not '{wanted}'")


def kill_and_watch(tracer: subprocess.Popen[bytes], delay: float) -> float:
    """Returns the seconds from the kill until the server's code was its own."""
    assert tracer.stdin and tracer.stdout
    server = int(read_line(tracer.stdout))
    if not changed_files(server):
        raise Failure("the server has no probes to begin with")
    time.sleep(delay)
    tracer.kill()
    killed = time.monotonic()
    while True:
        changed = changed_files(server)
        seconds = time.monotonic() - killed
        if seconds > BOUND_SECONDS:
            raise Failure(f"after {seconds:.2f} s, probes were left in {changed or 'it until now'}")
        if not changed:
            break
        time.sleep(0.005)
    tracer.stdin.write(b"?")
    expect(tracer.stdout, "right")
    tracer.stdin.close()
    expect(tracer.stdout, "ended")
    return seconds


def try_once(command: list[str], delay: float) -> float:
    with tempfile.TemporaryDirectory() as scratch, subprocess.Popen(
            command, cwd=scratch, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            start_new_session=True) as tracer:
        try:
            return kill_and_watch(tracer, delay)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(tracer.pid, signal.SIGKILL)


def main() -> None:
    tracer, server = (str(Path(word).resolve()) for word in sys.argv[1:3])
    delays = random.Random(1)
    seconds = []
    for number in range(int(sys.argv[3])):
        command = [tracer, "run", "-q", "--user", "root", *CHOICES[number % len(CHOICES)], "--", server]
        delay = delays.uniform(0, LONGEST_DELAY_SECONDS)
        try:
            seconds.append(try_once(command, delay))
        except (Failure, OSError) as failure:
            raise SystemExit(f"kill {number + 1}, {delay:.3f} s into `{' '.join(command)}`:\n  {failure}")
    print(f"{len(seconds)} kills: the server's code was its own again after "
          f"{statistics.median(seconds):.3f} s (median), and at most {max(seconds):.3f} s")


if __name__ == "__main__":
    main()
