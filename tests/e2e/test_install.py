"""`make install`, `make uninstall` and `make deb`."""

import os
import stat
from pathlib import Path

import pytest
from harness import ROOT, TRACER, Workspace, pair_calls, read_records

PROGRAM = "int twice(int n) { return 2 * n; }\nint main(void) { return twice(21) != 42; }\n"


def make(work: Workspace, *words: str) -> None:
    done = work.run("make", "-C", ROOT, f"BUILD={os.path.relpath(TRACER.parent, ROOT)}", *words,
                    umask=0o077)
    assert done.returncode == 0, done.stderr


def files_under(root: Path) -> set[str]:
    return {str(file.relative_to(root)) for file in root.rglob("*") if not file.is_dir()}


def check_records_alone(work: Workspace, tracer: Path) -> None:
    """It records, and reports, with the checkout hidden and nothing at all on PATH."""
    work.build(PROGRAM, "gcc -g")
    work.write("alone.sh", f"""
        mount -t tmpfs hidden '{ROOT}'
        PATH=/nowhere
        '{tracer}' run -- ./prog
        '{tracer}' report --format html -o report.html""")
    work.shell("unshare --mount sh -e alone.sh")
    calls = pair_calls(read_records(work.runs().pop()))
    assert [(c["k"], c["r"]) for c in calls if c["fn"] == "twice"] == [({"n": 21}, 42)]
    assert "<script" in (work.path / "report.html").read_text()


def test_install_and_uninstall(work: Workspace) -> None:
    stage = work.path / "a stage"
    neighbour = work.write("a stage/opt/t/bin/other", "")
    make(work, "install", f"DESTDIR={stage}", "PREFIX=/opt/t")
    assert files_under(stage / "opt/t") >= {
        "bin/tracer", "share/man/man1/tracer.1", "share/bash-completion/completions/tracer",
        "share/zsh/site-functions/_tracer", "share/doc/tracer/docs/commands.md",
        "share/doc/tracer/docs/contributing/architecture.md"}
    assert all(file.stat().st_mode & stat.S_IROTH for file in (stage / "opt/t/share").rglob("*"))
    assert work.run(stage / "opt/t/bin/tracer", "--version").stdout.startswith("tracer ")
    make(work, "uninstall", f"DESTDIR={stage}", "PREFIX=/opt/t")
    assert files_under(stage) == {str(neighbour.relative_to(stage))}


@pytest.mark.bpf
def test_package(work: Workspace) -> None:
    make(work, "deb", f"DEB_DIR={work.path}")
    fields = dict(line.split(": ", 1) for line in work.shell(
        "dpkg-deb --field tracer_*.deb Version Depends Recommends").splitlines())
    assert work.tracer("--version").stdout == f"tracer {fields['Version']}\n"
    depends = {entry.split()[0] for entry in fields["Depends"].split(", ")}
    assert {"libc6", "libbpf1"} <= depends
    assert fields["Recommends"] == "libdebuginfod1" and "libdebuginfod1" not in depends
    for line in work.shell("dpkg-deb --contents tracer_*.deb").splitlines():
        mode, owner, *_ = line.split()
        assert mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--") and owner == "root/root", line

    work.shell("dpkg-deb --extract tracer_*.deb root")
    assert (work.path / "root/usr/share/zsh/vendor-completions/_tracer").exists()
    assert work.shell("man -M root/usr/share/man -w tracer").endswith("/tracer.1.gz\n")
    check_records_alone(work, work.path / "root/usr/bin/tracer")
