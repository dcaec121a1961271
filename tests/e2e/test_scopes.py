"""Attaching to several processes, to all that run a file, and to all in a cgroup.

Each file and cgroup here is made by its test, so no other process of the machine is probed.
"""

import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Recording, Workspace, wait_for
from programs import SERVER, breakpoints, start_server, tell

pytestmark = pytest.mark.bpf

# Maps the file, and at each line of input says whether the mapping holds the file's bytes.
MAPPER = r"""
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv) {
    int fd = open(argv[1], O_RDONLY);
    long size = lseek(fd, 0, SEEK_END);
    char *copy = malloc(size), line[16];
    char *map = mmap(0, size, PROT_READ | (argc > 2 ? PROT_EXEC : 0), MAP_PRIVATE, fd, 0);
    pread(fd, copy, size, 0);
    setlinebuf(stdout);
    do {
        puts(memcmp(map, copy, size) ? "changed" : "ok");
        if (!fgets(line, sizeof line, stdin)) break;
        if (line[0] == 'f' && fork()) return wait(0), 0;
        if (line[0] == 's') munmap(map + (size -= 4096) / 4096 * 4096, 8192), size = size / 4096 * 4096;
    } while (1);
}
"""


def another(work: Workspace, *prefix: str, program: str = "./prog") -> subprocess.Popen[str]:
    server = work.start(*prefix, program)
    assert server.stdout.readline() == "ok\n"
    return server


def start_mapper(work: Workspace, *words: str) -> subprocess.Popen[str]:
    work.write("mapper.c", MAPPER)
    work.shell("test -e mapper || gcc -w -o mapper mapper.c")
    mapper = work.start("./mapper", "prog", *words)
    assert mapper.stdout.readline() == "ok\n"
    return mapper


def results(run: Recording) -> dict[int, list[int]]:
    by_process: dict[int, list[int]] = {}
    for call in run.calls:
        by_process.setdefault(int(call["th"].split(".")[0]), []).append(call["r"])
    return by_process


def link_pids(tracer: int) -> list[int]:
    """The process that each of the tracer's uprobe links is for; 0 is all."""
    pids = []
    for info in Path(f"/proc/{tracer}/task").glob("*/fdinfo/*"):
        try:
            fields = dict(line.partition(":\t")[::2] for line in info.read_text().splitlines())
        except OSError:
            continue
        if "probe_multi" in fields.get("link_type", "") and "pid" in fields:
            pids.append(int(fields["pid"]))
    return pids


@pytest.mark.parametrize("form", ["repeated", "list"])
def test_several_pids_are_recorded_until_the_last_ends(work: Workspace, form: str) -> None:
    first, second, other = start_server(work), another(work), another(work)
    words = (["-p", first.pid, "-p", second.pid, "-p", first.pid] if form == "repeated"
             else ["-p", f"{first.pid} {second.pid}"])
    live = work.start_tracer("attach", *words, "-f", "work")
    for server in (first, second, other):
        tell(server, "w 1")
    assert breakpoints(other.pid) == 0
    first.communicate("")
    wait_for(lambda: [r for r in live.records() if r.get("ev") == "exit"], "the first exit")
    tell(second, "w 2")
    second.communicate("")
    run = live.finish()
    assert results(run) == {first.pid: [1], second.pid: [1, 1, 3]}
    assert f"attached to processes {first.pid}, {second.pid}: 1 function" in run.stderr


def test_an_option_that_is_wrong_for_the_second_program_is_refused(work: Workspace) -> None:
    sleeper, server = work.start("sleep", "60"), start_server(work)
    done = work.tracer("attach", "-p", sleeper.pid, "-p", server.pid, "-f", "work", "--read", "work:x=nope")
    assert done.returncode and "nope" in done.stderr and not work.runs()


def test_exe_takes_present_and_future_processes_of_that_file_only(work: Workspace) -> None:
    present = start_server(work)
    work.shell("cp prog copy; ln prog link")
    live = work.start_tracer("attach", "--exe", "prog", "-f", "work")
    later, linked, copy = another(work), another(work, program="./link"), another(work, program="./copy")
    for count, server in enumerate((present, later, linked, copy), 1):
        tell(server, f"w {count}")
    assert breakpoints(copy.pid) == 0
    assert set(link_pids(live.process.pid)) <= {0} or live.finish(signal.SIGINT).by_perf_events
    run = live.finish(signal.SIGINT)
    assert results(run) == {present.pid: [1], later.pid: [1, 3], linked.pid: [1, 3, 5]}
    assert "every process on this machine that runs prog" in run.stderr and not run.lines("gap")
    assert breakpoints(present.pid) == breakpoints(later.pid) == 0 and run.summary["pid"] is None


def test_exe_waits_for_a_first_process_and_outlives_it(work: Workspace) -> None:
    work.build("""
        #include <sys/wait.h>
        #include <unistd.h>
        __attribute__((noipa)) int work(int n) { return n; }
        int main(void) { work(1); if (fork()) wait(0); else work(2); }""")
    live = work.start_tracer("attach", "--exe", work.path / "prog", "-f", "work")
    work.shell("./prog; ./prog; ./prog")
    run = live.finish(signal.SIGINT)
    assert sorted(results(run).values()) == [[1]] * 3 + [[2]] * 3 and not run.lines("gap")


@pytest.mark.parametrize("rights", [[], ["executable"]])
def test_a_bystander_that_maps_the_file_later_reads_its_own_bytes(work: Workspace, rights: list[str]) -> None:
    server = start_server(work)
    live = work.start_tracer("attach", "--exe", "prog", "-f", "work")
    mapper = start_mapper(work, *rights)
    for command in ("split", "fork", "split"):
        tell(mapper, command)
    tell(server, "w 1")
    run = live.finish(signal.SIGINT)
    tell(mapper, "again")
    assert results(run) == {server.pid: [1]} and not run.lines("gap")
    assert {line["pid"] for line in run.lines("proc")} == {server.pid}


def test_a_bystander_that_has_the_file_mapped_already_reads_its_own_bytes(work: Workspace) -> None:
    server = start_server(work)
    mapper = start_mapper(work)
    live = work.start_tracer("attach", "--exe", "prog", "-f", "work")
    tell(mapper, "again")
    tell(server, "w 1")
    assert 0 not in link_pids(live.process.pid)
    mapper.communicate("")
    wait_for(lambda: server.pid not in link_pids(live.process.pid), "the link to be shared")
    tell(server, "w 2")
    assert results(live.finish(signal.SIGINT)) == {server.pid: [1, 1, 3]}


def test_killing_the_tracer_takes_a_shared_link_out(work: Workspace) -> None:
    servers = [start_server(work), another(work)]
    live = work.start_tracer("attach", "--exe", "prog", "-f", "work")
    assert all(breakpoints(server.pid) for server in servers)
    live.process.kill()
    wait_for(lambda: not any(breakpoints(server.pid) for server in servers), "the probes to go")


@pytest.fixture
def cgroup(work: Workspace) -> Iterator[Path]:
    """A new cgroup with two below it: `inside`, which has one more, and `outside`."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [Path(mount[1]) for mount in mounts if mount[2] == "cgroup2" and os.access(mount[1], os.W_OK)]
    if not roots:
        pytest.skip("no writable cgroup2 hierarchy")
    own = roots[0] / f"tracer-test-{os.getpid()}"
    made = [own, own / "inside", own / "inside/below", own / "outside"]
    for directory in made:
        directory.mkdir()
    yield own
    work.end_processes()
    for directory in reversed(made):
        directory.rmdir()


def within(cgroup: Path) -> list[str]:
    return ["sh", "-c", f'echo $$ > {cgroup}/cgroup.procs && exec "$0"']


def test_cgroup_takes_those_that_are_in_it_or_come_later(work: Workspace, cgroup: Path) -> None:
    work.build(SERVER)
    present, stranger = another(work, *within(cgroup / "inside")), another(work, *within(cgroup / "outside"))
    live = work.start_tracer("attach", "--cgroup", cgroup / "inside", "-f", "work")
    later = another(work, *within(cgroup / "inside/below"))
    for server in (present, later, stranger):
        tell(server, "w 1")
    assert breakpoints(stranger.pid) == 0

    (cgroup / "inside/cgroup.procs").write_text(str(stranger.pid))
    (cgroup / "outside/cgroup.procs").write_text(str(present.pid))
    wait_for(lambda: breakpoints(stranger.pid) and not breakpoints(present.pid), "the probes to move")
    tell(stranger, "w 2")
    tell(present, "w 3")
    run = live.finish(signal.SIGINT)
    assert results(run) == {present.pid: [1], later.pid: [1], stranger.pid: [1, 3]}
    assert [(gap["pid"], gap["why"]) for gap in run.lines("gap")] == [(present.pid, "it left the cgroup")]


def test_an_empty_cgroup_gives_its_first_program_the_default_choice(work: Workspace, cgroup: Path) -> None:
    work.build(SERVER)
    live = work.start_tracer("attach", "--cgroup", cgroup / "inside")
    tell(another(work, *within(cgroup / "inside")), "w 2")
    assert [call["r"] for call in live.finish(signal.SIGINT).calls_of("work")] == [1, 3]


@pytest.mark.parametrize("words, message", [
    ([], "needs --pid PID, --exe PATH or --cgroup PATH"),
    (["--exe", "prog", "--pid", "1"], "takes one --exe, one --cgroup, or any number of --pid"),
    (["--exe", "prog", "--exe", "prog"], "takes one --exe"),
    (["--exe", "missing"], "can't read 'missing': No such file"),
    (["--exe", "main.c"], "'main.c' is not a program"),
    (["--exe", "prog", "--no-follow"], "--no-follow goes only with --pid"),
    (["--cgroup", "."], "'.' is not a cgroup"),
    (["--pid", "12x"], "12x"),
    (["--pid", ""], "--pid"),
])
def test_a_wrong_scope_is_refused(work: Workspace, words: list[str], message: str) -> None:
    work.build("int main(void) {}")
    done = work.tracer("attach", *words)
    assert done.returncode and message in done.stderr and not work.runs()
