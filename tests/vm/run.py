"""Runs tests on other kernels, under QEMU's software emulation, over this machine's root."""

import argparse
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import compilers
import kernel

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parents[1]
TOOLS = {"qemu-system-x86_64": "qemu-system-x86", "busybox": "busybox-static", "cpio": "cpio"}
# Emulation is 20 to 50 times slower than the machine.
PATIENCE_SECONDS = 600
KERNEL_COMPLAINT = re.compile(r"\] (BUG:|WARNING:|Oops|kernel BUG)")


@dataclass
class Job:
    """What to run in each guest."""

    tracer: Path
    cache: Path
    command: list[str]

    def environment(self) -> dict[str, str]:
        return {
            "TRACER_BINARY": str(self.tracer),
            "TRACER_TEST_PATIENCE": str(PATIENCE_SECONDS),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTHONPYCACHEPREFIX": str(self.cache / "bytecode"),
        }

    def prepare_pytest(self) -> None:
        """Finds a wrong argument before any boot, and compiles the tests' Python for the guests."""
        inherited = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
        done = subprocess.run([*self.command, "--collect-only"], cwd=PROJECT, text=True,
                              capture_output=True, env=inherited | self.environment())
        if done.returncode:
            raise SystemExit(done.stdout + done.stderr)

    def boot_files(self, scratch: Path) -> dict[str, bytes]:
        settings = {"scratch": scratch, "project": PROJECT, "tracer": self.tracer,
                    "compilers": " ".join(compilers.COMPILERS)}
        # With CI set, a test that can't use BPF fails and is not skipped.
        variables = self.environment() | {
            "CI": "true", "HOME": "/tmp", "TMPDIR": str(scratch), "LANG": "C.UTF-8",
            "PATH": "/run/compilers:/usr/sbin:/usr/bin:/sbin:/bin"}
        command = ["env", *(f"{name}={value}" for name, value in variables.items()), *self.command]
        return {
            "init": (HERE / "init").read_bytes(),
            "compile-on-host": (HERE / "compile-on-host").read_bytes(),
            "settings": "".join(f"{name}={shlex.quote(str(value))}\n"
                                for name, value in settings.items()).encode(),
            "job": f"cd {shlex.quote(str(PROJECT))} && {shlex.join(command)}\n".encode(),
        }


def qemu_command(image: Path, initramfs: Path, preemption: str, exchange: Path,
                 bell: int) -> list[str]:
    options = "console=ttyS0 loglevel=1 panic=-1 mitigations=off tsc=reliable cryptomgr.notests"
    return [
        "qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio",
        "-accel", "tcg", "-cpu", "max,la57=off", "-smp", "2", "-m", "3G",
        "-kernel", str(image), "-initrd", str(initramfs),
        "-append", f"{options} preempt={preemption}",
        "-virtfs", "local,path=/,mount_tag=root,security_model=none,readonly=on,multidevs=remap",
        "-virtfs", f"local,path={exchange},mount_tag=exchange,security_model=none",
        "-device", "virtio-serial", "-chardev", f"socket,id=bell,fd={bell}",
        "-device", "virtserialport,chardev=bell",
    ]


def boot(job: Job, series: str, preemption: str, directory: Path) -> Path:
    """Runs the job in one guest. Returns the directory that has its status and logs."""
    linux = kernel.fetch(series, job.cache)
    scratch, exchange = directory / "scratch", directory / "exchange"
    exchange.mkdir()
    initramfs = kernel.make_initramfs(linux, job.boot_files(scratch), directory / "initramfs")
    print(f"==== {linux.image.name}, preempt={preemption} ====", flush=True)
    ours, theirs = socket.socketpair()
    command = qemu_command(linux.image, initramfs, preemption, exchange, theirs.fileno())
    with ours, subprocess.Popen(command, stdin=subprocess.DEVNULL,
                                pass_fds=[theirs.fileno()]) as qemu:
        theirs.close()
        try:
            compilers.serve(ours, exchange, scratch)
        finally:
            qemu.kill()
    return exchange


def judge(exchange: Path) -> tuple[bool, str]:
    if not (exchange / "kernel.log").exists():
        return False, "the guest stopped before the tests ended"
    for line in (exchange / "kernel.log").read_text(errors="replace").splitlines():
        if KERNEL_COMPLAINT.search(line):
            return False, f"the kernel complained: {line}"
    totals = (exchange / "tests.log").read_text(errors="replace").splitlines()[-1].strip("= ")
    return (exchange / "status").read_text().strip() == "0", totals


def test_kernel(job: Job, name: str) -> tuple[bool, str]:
    series, _, preemption = name.partition(":")
    preemption = preemption or "voluntary"
    logs = job.cache / f"logs-{series}-{preemption}"
    with tempfile.TemporaryDirectory(prefix="vm-", dir="/tmp") as directory:
        exchange = boot(job, series, preemption, Path(directory))
        shutil.rmtree(logs, ignore_errors=True)
        logs.mkdir()
        for log in exchange.glob("*.log"):
            shutil.copy(log, logs)
        passed, detail = judge(exchange)
    verdict = f"{'PASS' if passed else 'FAIL'}  Linux {series}, preempt={preemption}: {detail}"
    return passed, verdict if passed else f"{verdict}\n      see {logs}"


def kernel_name(text: str) -> str:
    series, _, preemption = text.partition(":")
    if series not in kernel.RELEASES or preemption not in ("", "none", "voluntary", "full"):
        raise argparse.ArgumentTypeError(
            f"'{text}' is not {'|'.join(kernel.RELEASES)}[:none|voluntary|full]")
    return text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracer", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True, help="for kernels and logs")
    parser.add_argument("--kernel", type=kernel_name, action="append", required=True)
    parser.add_argument("--no-pytest", action="store_true", help="the words are a whole command")
    parser.add_argument("words", nargs="+", help="pytest's arguments")
    arguments = parser.parse_args()
    if missing := [package for tool, package in TOOLS.items() if not shutil.which(tool)]:
        raise SystemExit(f"this needs {' '.join(missing)}: run `sudo .ci/packages install vm`")

    pytest = [sys.executable, "-m", "pytest", "-v", "-rsfE", "--tb=short", "-p", "no:cacheprovider"]
    job = Job(arguments.tracer.resolve(), arguments.cache.resolve(), arguments.words)
    if not arguments.no_pytest:
        job.command = pytest + job.command
        job.prepare_pytest()
    results = [test_kernel(job, name) for name in arguments.kernel]
    print("", *(verdict for _, verdict in results), sep="\n")
    return 0 if all(passed for passed, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
