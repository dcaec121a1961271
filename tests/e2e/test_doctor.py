"""`tracer doctor`, held to what recording really does under the same limits."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import TRACER, Word, Workspace, pair_calls, read_records

pytestmark = pytest.mark.bpf

PROGRAM = "int twice(int n) { return 2 * n; }\nint main(void) { return twice(21) != 42; }\n"
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")

# usage: filter CALL_NUMBER kill|refuse COMMAND...
FILTER = r"""
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, atoi(argv[1]), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, *argv[2] == 'k' ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) ||
           execvp(argv[3], argv + 3);
}
"""
BPF, PTRACE = 321, 101


@pytest.fixture
def work() -> Iterator[Workspace]:
    """A directory, with a tracer in it, that any user can reach."""
    with tempfile.TemporaryDirectory(prefix="tracer-doctor-") as path:
        workspace = Workspace(Path(path))
        workspace.path.chmod(0o777)
        shutil.copy(TRACER, workspace.path / "tracer")
        workspace.build(PROGRAM, "gcc -g")
        yield workspace
        workspace.end_processes()


@dataclass
class Diagnosis:
    status: int
    text: str

    def health(self, topic: str) -> str | None:
        line = re.search(rf"^(\w+) +{re.escape(topic)}  ", self.text, re.M)
        return line[1] if line else None


def doctor(work: Workspace, *prefix: Word) -> Diagnosis:
    done = work.run(*prefix, "./tracer", "doctor")
    for problem in re.findall(r"^(?:limited|missing|BROKEN) .*\n(?: .*\n)*", done.stdout, re.M):
        assert "lost: " in problem and "fix: " in problem
    return Diagnosis(done.returncode, done.stdout)


def records(work: Workspace, *prefix: Word) -> bool:
    shutil.rmtree(work.path / ".tracer", ignore_errors=True)
    done = work.run(*prefix, "./tracer", "run", "-f", "twice", "--", "./prog")
    return done.returncode == 0 and [
        call["r"] for call in pair_calls(read_records(work.runs().pop()))] == [42]


def with_capabilities(*names: str) -> tuple[str, ...]:
    listed = ",".join(f"+{name}" for name in names)
    return (*NOBODY, f"--inh-caps={listed}", f"--ambient-caps={listed}")


def least_capabilities(work: Workspace) -> tuple[str, ...]:
    has_links = doctor(work).health("multi-uprobe links") == "ok"
    return ("bpf", "perfmon") if has_links else ("sys_admin",)


def test_root(work: Workspace) -> None:
    found = doctor(work)
    assert found.status == 0 and "Recording works here" in found.text
    assert [found.health(topic) for topic in ("BTF", "privileges", "trial probes")] == ["ok"] * 3
    assert not (work.path / ".tracer").exists()


def test_ordinary_user(work: Workspace) -> None:
    found = doctor(work, *NOBODY)
    assert found.status == 0 and "with sudo" in found.text
    assert (found.health("privileges"), found.health("trial probes")) == ("missing", "untried")
    assert not records(work, *NOBODY)


def test_the_named_capabilities_are_enough_and_each_is_needed(work: Workspace) -> None:
    least = least_capabilities(work)
    found = doctor(work, *with_capabilities(*least))
    assert (found.status, found.health("trial probes")) == (0, "ok")
    assert found.health("CAP_SYS_PTRACE") == found.health("real-time threads") == "limited"
    assert records(work, *with_capabilities(*least))
    for lacking in least:
        fewer = with_capabilities("sys_nice", *(name for name in least if name != lacking))
        assert doctor(work, *fewer).health("privileges") == "missing"
        assert not records(work, *fewer)


def test_without_multi_uprobe_links_it_takes_sys_admin(work: Workspace) -> None:
    old = ("env", "TRACER_DISABLE=multi_links")
    found = doctor(work, *old, *with_capabilities("bpf", "perfmon"))
    assert (found.status, found.health("multi-uprobe links")) == (0, "limited")
    assert "have CAP_SYS_ADMIN" in found.text
    refused = work.run(*old, *with_capabilities("bpf", "perfmon"), "./tracer", "run", "./prog")
    assert refused.returncode == 125 and "CAP_SYS_ADMIN" in refused.stderr
    assert records(work, *old, *with_capabilities("sys_admin"))


def after(script: str) -> tuple[str, ...]:
    return ("unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh")


@pytest.mark.parametrize("topic,prefix", [
    ("privileges", ("setpriv", "--bounding-set=-bpf,-sys_admin")),
    ("user namespace", ("unshare", "--user", "--map-root-user")),
    ("/proc", ("unshare", "--pid", "--fork")),
    ("/sys", after("mount -t tmpfs none /sys")),
    ("BTF", after("mount -t tmpfs none /sys/kernel/btf")),
    ("seccomp", ("./filter", BPF, "refuse")),
    ("seccomp", ("./filter", BPF, "kill")),
])
def test_where_not_even_root_can_record(work: Workspace, topic: str,
                                        prefix: tuple[Word, ...]) -> None:
    work.write("filter.c", FILTER)
    work.shell("gcc -o filter filter.c")
    # LeakSanitizer needs its own /proc.
    prefix = ("env", "ASAN_OPTIONS=detect_leaks=0", *prefix)
    found = doctor(work, *prefix)
    assert (found.status, found.health(topic)) == (2, "BROKEN"), found.text
    assert not records(work, *prefix)


def test_ordinary_user_learns_that_sudo_would_not_help(work: Workspace) -> None:
    found = doctor(work, *NOBODY, "--bounding-set=-bpf,-sys_admin")
    assert (found.status, found.health("privileges")) == (2, "BROKEN")


@pytest.mark.parametrize("topic,prefix", [
    ("pid namespace", ("unshare", "--pid", "--fork", "--mount-proc")),
    ("seccomp", ("env", "ASAN_OPTIONS=detect_leaks=0", "./filter", PTRACE, "refuse")),
    ("real-time threads", ("prlimit", "--rtprio=0", "setpriv", "--bounding-set=-sys_nice")),
    ("uretprobes", ("env", "TRACER_DISABLE=uretprobes")),
])
def test_limits_that_leave_recording_possible(work: Workspace, topic: str,
                                              prefix: tuple[Word, ...]) -> None:
    work.write("filter.c", FILTER)
    work.shell("gcc -o filter filter.c")
    found = doctor(work, *prefix)
    assert (found.status, found.health(topic)) == (0, "limited"), found.text
    assert records(work, *prefix)


def test_what_each_capability_adds_to_attach(work: Workspace) -> None:
    least = least_capabilities(work)
    work.write("lib.c", "int idle(void) { return 0; }")
    work.write("wait.c", '#include <stdio.h>\nint idle(void);\n'
                         'int main(void) { puts(""); fflush(stdout); getchar(); return idle(); }')
    work.shell("gcc -shared -fPIC -o libidle.so lib.c; gcc -o wait wait.c ./libidle.so")
    program = work.start("./wait")
    program.stdout.readline()
    (work.path / "libidle.so").unlink()

    def attach(*more: str) -> str:
        return work.run(*with_capabilities(*least, *more), "./tracer", "attach", "--pid",
                        program.pid, "-f", "main", "-f", "idle", "--duration", "1ms").stderr

    assert "attached" not in attach()
    said = attach("sys_ptrace")
    assert ": 1 function" in said and "is blocked" not in said
    said = attach("sys_ptrace", "dac_read_search")
    assert "is blocked" in said and (": 2 functions" in said) == ("sys_admin" in least)
    assert ": 2 functions" in attach("sys_ptrace", "dac_read_search", "checkpoint_restore")
