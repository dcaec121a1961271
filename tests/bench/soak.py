"""soak.py TRACER [MINUTES]: stays attached to a busy redis on loopback, rotating and pausing, and
checks that memory and descriptors stay flat. Then two minutes' counts must equal redis's own."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

TRACER = str(Path(sys.argv[1]).resolve())
MINUTES = float(sys.argv[2]) if len(sys.argv) > 2 else 20


def output(*command: str) -> str:
    return subprocess.check_output(command, text=True)


@contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def ctl(request: str) -> Any:
    return json.loads(output(TRACER, "ctl", "--json", request))


@contextmanager
def attached(pid: int, *options: str) -> Iterator[int]:
    with running(TRACER, "attach", "-q", "--pid", str(pid), "--no-chrome", "--compress",
                 "--rotate-size", "32m", *options) as tracer:
        while subprocess.run([TRACER, "ctl", "status"], capture_output=True).returncode:
            time.sleep(0.1)
        yield tracer.pid


def load(port: str) -> None:
    output("redis-benchmark", "-h", "127.0.0.1", "-p", port, "-n", "20000", "-c", "4", "-t", "set,get")


def footprint(pid: int) -> tuple[int, int]:
    """Kilobytes of private memory, and open descriptors."""
    match = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert match
    return int(match[1]), len(os.listdir(f"/proc/{pid}/fd"))


def soak(pid: int, port: str) -> bool:
    samples = []
    with attached(pid, "-f", "*Command", "--max-overhead", "off", "--rotate-keep", "3",
                  "--hang-after", "1s") as tracer:
        end = time.monotonic() + 60 * MINUTES
        while time.monotonic() < end:
            load(port)
            output("redis-cli", "-h", "127.0.0.1", "-p", port, "bgsave")
            ctl("pause")
            samples.append(footprint(tracer))
            ctl("resume")
        status = ctl("stop")
    quarter = len(samples) // 4
    early, late = (sorted(part)[len(part) // 2] for part in (samples[quarter:2 * quarter], samples[-quarter:]))
    print(f"{status['calls']:,} calls, {status['lost']} lost, {status['part']} parts, {len(samples)} pauses")
    print(f"second quarter: {early[0]} kB, {early[1]} descriptors; last: {late[0]} kB, {late[1]}")
    return late[0] <= early[0] * 1.1 and late[1] <= early[1] + 2


def counts_agree(pid: int, port: str) -> bool:
    redis = ("redis-cli", "-h", "127.0.0.1", "-p", port)
    output(*redis, "config", "resetstat")
    with attached(pid, "-f", "setCommand", "-f", "getCommand"):
        end = time.monotonic() + 6 * MINUTES
        while time.monotonic() < end:
            load(port)
        ctl("stop")
    ours = {row["name"]: row["count"] for row in json.loads(output(TRACER, "trace-stats"))["by_function"]}
    theirs = {f"{name}Command": int(count) for name, count in re.findall(
        r"cmdstat_([sg]et):calls=(\d+)", output(*redis, "info", "commandstats"))}
    print(f"recorded {ours}; redis counted {theirs}")
    return ours == theirs


def main() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    for name in [name for name in os.environ if name.startswith("SUDO_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        with running("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "") as server:
            time.sleep(1)
            return 0 if all([soak(server.pid, port), counts_agree(server.pid, port)]) else 1


sys.exit(main())
