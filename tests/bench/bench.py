"""The tracer's speed, beside other tools in the same run, as the tables of docs/performance.md."""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import filtering
import goroutines
import keeping
import named
import outputs
import reading
import sampling
import servers
import siblings
import switches
import whole_programs
from measure import Failed
from tools import Bench, Missing, Row

GROUPS: dict[str, dict[str, Row]] = {"programs": whole_programs.ROWS, "minute": whole_programs.MINUTE_ROWS,
                                     "servers": servers.ROWS | siblings.ROWS,
                                     "named": named.ROWS | outputs.ROWS | goroutines.ROWS,
                                     "keeping": filtering.ROWS | keeping.ROWS, "reading": reading.ROWS,
                                     "sampling": sampling.ROWS | switches.ROWS, "hour": sampling.HOUR_ROWS}
ROWS = {name: row for group in GROUPS.values() for name, row in group.items()}
USUAL_GROUPS = ["programs", "sampling", "servers", "named", "keeping", "reading"]


def version(program: str) -> str:
    if not shutil.which(program):
        return "(not installed)"
    said = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    match = re.search(r"\d+(\.\d+)+", said)
    return match[0] if match else "(no version)"


def describe_machine(bench: Bench) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{os.cpu_count()} cores of {model[1] if model else 'a CPU'}, Linux {platform.release()}"
    peers = ["perf", str(bench.bpftrace), "uftrace", "ltrace", "duckdb"] if bench.with_peers else []
    return "; ".join([machine, *(f"{Path(peer).name} {version(peer)}" for peer in peers)])


def parse_arguments() -> argparse.Namespace:
    choices = "; ".join(f"{name} ({' '.join(group)})" for name, group in GROUPS.items())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracer", type=Path, required=True)
    parser.add_argument("--empty-probes", type=Path, required=True)
    parser.add_argument("--bpftrace", type=Path, default=Path("/usr/bin/bpftrace"))
    parser.add_argument("--peers", choices=("yes", "no"), default="yes")
    parser.add_argument("--rounds", type=int, help="in place of each row's own number")
    parser.add_argument("--limit", type=float, help="seconds for one run of a whole program")
    parser.add_argument("--baseline", type=Path, help="an earlier tracer, for the planning row")
    parser.add_argument("rows", nargs="*", default=USUAL_GROUPS, help=choices)
    arguments = parser.parse_args()
    if os.geteuid() != 0 or set(arguments.rows) - set(ROWS) - set(GROUPS):
        raise SystemExit(f"run it as root, with any of these groups or rows: {choices}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    bench = Bench(arguments.tracer.resolve(), arguments.empty_probes.resolve(),
                  arguments.bpftrace.resolve(), arguments.peers == "yes", arguments.rounds,
                  arguments.limit, arguments.baseline and arguments.baseline.resolve())
    for name in [name for name in os.environ if name.startswith(("SUDO_", "MAKE", "MFLAGS", "TRACER_"))]:
        del os.environ[name]
    os.umask(0o022)
    print(describe_machine(bench))
    status = 0
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)
        os.chdir(scratch)
        for name in [name for word in arguments.rows for name in GROUPS.get(word, [word])]:
            try:
                ROWS[name](bench)
            except Missing as missing:
                print(f"SKIPPED {name}: {missing}", file=sys.stderr)
            except Failed as failure:
                print(f"FAILED {name}: {failure}", file=sys.stderr)
                bench.report.missed.append(f"{name}: {failure.brief}")
                status = 1
    bench.report.finish()
    return status


if __name__ == "__main__":
    sys.exit(main())
