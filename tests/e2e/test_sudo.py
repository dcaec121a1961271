"""Recording for an ordinary user, whom sudo names in SUDO_UID and SUDO_GID."""

import os
import pwd
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import TRACER, Workspace
from storage import (CRASH, NODE, STEPS, TRACE_CRASH, arguments_of, record_in, start_steps,
                     wait_for_returns)

pytestmark = pytest.mark.bpf

USER = pwd.getpwnam("nobody")
SUDO = {"SUDO_UID": str(USER.pw_uid), "SUDO_GID": str(USER.pw_gid), "SUDO_USER": USER.pw_name,
        "HOME": "/root", "USER": "root", "LOGNAME": "root"}
AS_USER = ("setpriv", f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}", "--clear-groups")


@pytest.fixture
def home() -> Iterator[Workspace]:
    """The user's own directory; they can't reach pytest's."""
    with tempfile.TemporaryDirectory(prefix="tracer-sudo-") as path:
        os.chown(path, USER.pw_uid, USER.pw_gid)
        workspace = Workspace(Path(path))
        workspace.build(CRASH)
        yield workspace
        workspace.end_processes()


def make_as_user(home: Workspace, directory: Path) -> None:
    assert home.run(*AS_USER, "mkdir", "-p", directory).returncode == 0


def plant_link(home: Workspace, link: str | Path, target: Path) -> None:
    make_as_user(home, Path(link).parent)
    assert home.run(*AS_USER, "ln", "-s", target, link).returncode == 0


def test_the_program_is_the_callers(home: Workspace) -> None:
    run = home.record("-f", "getenv", "--", "cat", "/proc/self/status", "/proc/self/environ",
                      env=SUDO | {"KEPT": "yes"})
    *lines, environment = run.stdout.split("\n", run.stdout.count("\n", 0, run.stdout.index("\0")))
    status = {line.split(":")[0]: line.split()[1:] for line in lines}
    assert status["Uid"] == [str(USER.pw_uid)] * 4
    assert status["Gid"] == [str(USER.pw_gid)] * 4
    assert set(map(int, status["Groups"])) == set(os.getgrouplist(USER.pw_name, USER.pw_gid))
    assert int(status["CapPrm"][0], 16) == int(status["CapEff"][0], 16) == 0
    assert {f"HOME={USER.pw_dir}", "USER=nobody", "LOGNAME=nobody", "KEPT=yes"} <= set(
        environment.split("\0"))


def test_the_program_inherits_none_of_the_runs_files(home: Workspace) -> None:
    run = home.record("-f", "getenv", "-o", "copy", "--", "ls", "/proc/self/fd", env=SUDO)
    assert run.stdout.split() == ["0", "1", "2", "3"]


def test_the_callers_groups_count_for_the_program_and_the_files(home: Workspace) -> None:
    if home.run("unshare", "--mount", "true").returncode:
        pytest.skip("a mount namespace is not allowed here")
    home.write("group", "team:x:54321:nobody\n")
    (home.path / "shared").mkdir()
    os.chown(home.path / "shared", 0, 54321)
    (home.path / "shared").chmod(0o770)
    done = home.run("unshare", "--mount", "sh", "-ec", 'mount --bind group /etc/group; "$@"', "sh",
                    TRACER, "run", "--log-dir", "shared", "-f", "getenv", "--", "id", "-G",
                    env=SUDO)
    assert "54321" in done.stdout.split(), done.stderr
    assert len(list(home.path.glob("shared/*/summary.json"))) == 1


def test_every_file_is_the_callers_and_private(home: Workspace) -> None:
    before = set(home.path.iterdir())
    words = (*TRACE_CRASH, "--print-graph", "--rotate-size", 1, "--compress", "-o", "copy")
    home.record(*words, "--", "./prog", 1, env=SUDO, umask=0)
    record_in(home, "logs", *words, "--log-dir", "logs", "--", "./prog", 1, env=SUDO, umask=0)
    home.record(*words, "--debug-dir", "debug", "--", "./prog", 1, env=SUDO, umask=0)
    made = set(home.path.rglob("*")) - before
    assert {".pkt", ".zst", ".txt", ".json"} <= {path.suffix for path in made}
    for path in made:
        status = path.lstat()
        assert (status.st_uid, status.st_gid) == (USER.pw_uid, USER.pw_gid), path
        if not path.is_symlink():
            assert stat.S_IMODE(status.st_mode) == (0o700 if path.is_dir() else 0o600), path


def test_the_caller_needs_no_root_afterwards(home: Workspace) -> None:
    shutil.copy(TRACER, home.path / "tracer")
    home.build(STEPS)
    live = start_steps(home, -3, env=SUDO)
    wait_for_returns(live, 3)
    assert "recording" in home.run(*AS_USER, "./tracer", "runs").stdout
    rotated = home.run(*AS_USER, "./tracer", "ctl", "rotate")
    assert rotated.returncode == 0, rotated.stderr
    live.finish()
    assert '"matched":4' in home.run(*AS_USER, "./tracer", "trace").stdout.replace(" ", "")
    assert home.run(*AS_USER, "./tracer", "gc", "--keep", 0).stdout.startswith(
        "removed 1 run and 3 snapshots")


@pytest.mark.parametrize("flag", ["--data-root", "--log-dir", "-o"])
def test_root_writes_nowhere_that_the_caller_cannot(home: Workspace, flag: str) -> None:
    (home.path / "roots").mkdir(0o755)
    done = home.tracer("run", flag, "roots/new", "--", "./prog", 1, env=SUDO)
    assert done.returncode == 125
    assert "Permission denied" in done.stderr
    assert flag == "-o" or f"as nobody, not as root: give {flag}" in done.stderr
    assert not list((home.path / "roots").iterdir())
    assert not (home.path / ".tracer").exists()


@pytest.mark.parametrize(("link", "words", "starts"), [
    (".tracer", (), False),
    (".tracer/__local", (), False),
    (NODE, (), False),
    (NODE / "trace", (), False),
    (NODE / "store", (), True),
    (NODE / "store/inputs", (), True),
    (".tracer/__local/__host__", (), True),
    (".tracer/__local/__host__/graphs", ("--print-graph",), True),
    ("logs", ("--log-dir", "logs/"), False),
    ("debug", ("--debug-dir", "debug"), True),
    ("debug/inputs", ("--debug-dir", "debug"), True),
    ("debug/runs", ("--debug-dir", "debug"), True),
    ("copy", ("-o", "copy"), False),
], ids=str)
def test_a_planted_link_is_not_followed(home: Workspace, link: str | Path, words: tuple[str, ...],
                                        starts: bool) -> None:
    # The user may write there, so only refusing the link keeps it empty.
    target = home.path / "target"
    make_as_user(home, target)
    plant_link(home, link, target / "file" if "-o" in words else target)
    done = home.tracer("run", *TRACE_CRASH, *words, "--", "./prog", 1, env=SUDO)
    assert f"{link} is a symbolic link" in done.stderr
    assert ("SIGFPE" in done.stderr) == starts
    assert not list(target.iterdir())


def test_a_link_under_a_snapshots_name_is_replaced(home: Workspace) -> None:
    path = arguments_of(home.record(*TRACE_CRASH, "--", "./prog", 1, env=SUDO))[0]["path"]
    (home.path / path).unlink()
    plant_link(home, path, home.path / "target")
    home.record(*TRACE_CRASH, "--", "./prog", 1, env=SUDO)
    assert (home.path / path).read_bytes() == b"\1"
    assert not (home.path / "target").exists()


def test_root_follows_only_its_own_links_on_the_way_to_a_data_root(home: Workspace) -> None:
    (home.path / "target").mkdir()
    plant_link(home, "users", home.path / "target")
    (home.path / "roots").symlink_to("target")
    assert home.tracer("run", "--data-root", "users/data", "--", "./prog", 1).returncode == 125
    assert not list((home.path / "target").iterdir())
    record_in(home, "target/data/__local/node0/trace", "--data-root", "roots/data", "--",
              "./prog", 1)
