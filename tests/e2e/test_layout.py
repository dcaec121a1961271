"""Where a run's files go, how a run is named, and what is left after a fault."""

import json
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest
from harness import TRACER, Workspace, wait_for
from storage import (NODE, STEPS, TRACE_STEPS, parse_lines, query, record_in, start_steps, states,
                     wait_for_returns)

pytestmark = pytest.mark.bpf


@pytest.fixture(autouse=True)
def program(work: Workspace) -> None:
    work.build(STEPS)


def test_the_default_layout(work: Workspace) -> None:
    run = work.record(*TRACE_STEPS, "--print-graph", "--", "./prog", 3)
    name = run.directory.name
    assert re.fullmatch(r"\d{8}T\d{6}Z-[0-9a-f]{8}", name)
    assert run.directory == work.path / NODE / "trace" / name
    assert {file.name for file in run.directory.iterdir()} == {
        "calls.jsonl", "trace.json", "summary.json", "log"}
    assert run.records[0] | {"t": ""} == {
        "p": "meta", "v": 1, "run": name, "t": "", "host": socket.gethostname(),
        "cluster": "__local", "node": 0, "part": 1}
    assert (run.summary["run_id"], run.summary["status"]) == (name, "ok")

    (work.path / ".tracer").rename(work.path / "moved")
    host = work.path / "moved/__local/__host__"
    assert json.loads((host / f"trace/trace_{name}.json").read_text())
    assert "step" in (host / f"graphs/graph_{name}.txt").read_text()


def test_variables_place_a_run_and_flags_beat_them(work: Workspace) -> None:
    env = {"TRACER_DATA_ROOT": "a/b", "TRACER_CLUSTER_ID": "east", "TRACER_NODE": "3"}
    record_in(work, "a/b/east/node3/trace", "--", "./prog", 1, env=env)
    run = record_in(work, "c/west/node12/trace", "--data-root", "c", "--cluster", "west",
                    "--node", 12, "--", "./prog", 1, env=env)
    assert (run.records[0]["cluster"], run.records[0]["node"]) == ("west", 12)
    assert not (work.path / ".tracer").exists()


def test_a_log_dir_holds_the_run(work: Workspace) -> None:
    run = record_in(work, "logs", *TRACE_STEPS, "--log-dir", "logs", "--", "./prog", 2)
    link = work.path / f".tracer/__local/__host__/trace/trace_{run.directory.name}.json"
    assert link.resolve() == run.directory / "trace.json"
    assert not (work.path / NODE / "trace").exists()
    assert states(work, "--log-dir", "logs") == {run.directory.name: "finished"}
    assert query(work, "trace", env={"TRACER_LOG_DIR": "logs"})["matched"] == 3


def test_every_way_to_name_a_run(work: Workspace) -> None:
    old = work.record(*TRACE_STEPS, "--node", 1, "--", "./prog", 1).directory
    new = work.record(*TRACE_STEPS, "--", "./prog", 2).directory
    records = old / "calls.jsonl"
    for name in (old.name, old.name[:-2], old, records):
        assert query(work, "trace", name)["matched"] == 2
    assert query(work, "trace", "-", stdin=records.read_text())["matched"] == 2
    assert query(work, "trace")["matched"] == 3
    assert query(work, "trace", "--node", 1)["matched"] == 2

    ambiguous = work.tracer("trace", "2")
    assert ambiguous.returncode == 2
    assert old.name in ambiguous.stderr and new.name in ambiguous.stderr
    assert "tracer runs" in work.tracer("trace", "1999").stderr


def test_runs_lists_oldest_first_even_in_a_copy(work: Workspace) -> None:
    assert query(work, "runs", "--json") == {"ok": True, "runs": []}
    names = [work.record(*TRACE_STEPS, "--node", node, "--", "./prog", count).directory.name
             for node, count in ((1, 2), (0, -4))]
    shutil.copytree(work.path / ".tracer", work.path / "copy", copy_function=shutil.copyfile)
    runs = query(work, "runs", "--json", "--data-root", "copy")["runs"]
    assert [(run["run_id"], run["node"], run["command"], run["calls"], run["failures"])
            for run in runs] == [(names[0], 1, ["./prog", "2"], 3, 0),
                                 (names[1], 0, ["./prog", "-4"], 5, 4)]
    assert list(states(work, "--node", 1)) == names[:1]
    rows = [line.split() for line in work.tracer("runs").stdout.splitlines()[1:]]
    assert [row[:4] for row in rows] == [[names[0], "1", "finished", "0"],
                                         [names[1], "0", "finished", "0"]]


def test_a_command_line_cannot_steer_the_terminal(work: Workspace) -> None:
    work.record("--", "./prog", "1\x1b[2J\nforged")
    table = work.tracer("runs").stdout
    assert "\x1b" not in table
    assert len(table.splitlines()) == 2


@pytest.mark.parametrize("words", [
    ("--", "./missing"),
    ("--signature", "int broken(", "--", "./prog", "1"),
    ("-o", "missing/copy.jsonl", "--", "./prog", "1"),
    ("-o", "copy.jsonl", "--", "./main.c"),
])
def test_a_failed_start_leaves_nothing(work: Workspace, words: tuple[str, ...]) -> None:
    done = work.tracer("run", "--data-root", "deep/root", *words)
    assert done.returncode in (125, 126, 127)
    assert done.stdout == ""
    assert {file.name for file in work.path.iterdir()} == {"main.c", "prog"}


def test_a_data_root_that_cannot_be_written(work: Workspace) -> None:
    done = work.tracer("run", "--data-root", "main.c/runs", "--", "./prog", 1)
    assert (done.returncode, done.stdout) == (125, "")
    assert "main.c: Not a directory" in done.stderr
    assert "--data-root" in done.stderr


def test_a_killed_tracer_leaves_a_run_that_reads(work: Workspace) -> None:
    live = start_steps(work, 50)
    wait_for_returns(live, 50)
    name = live.directory.name
    assert states(work) == {name: "recording"}
    live.process.send_signal(signal.SIGKILL)
    wait_for(lambda: states(work) == {name: "interrupted"}, "the lock to go")

    assert query(work, "runs", "--json")["runs"][0]["command"] == ["./prog", "50", "wait"]
    trace = query(work, "trace")
    assert (trace["matched"], trace["malformed"]) == (50, 0)
    assert [call["name"] for call in trace["in_flight"]] == ["serve"]
    assert "serve" in work.tracer("report").stdout
    assert live.process.communicate("\n")[0] == "100\n"


def record_on_small_disk(work: Workspace, *words: str) -> tuple[str, str, Path]:
    """Returns what was printed, with the exit status last; what was said; and a copy of the run."""
    (work.path / "disk").mkdir()
    if work.run("unshare", "--mount", "mount", "-t", "tmpfs", "none", "disk").returncode:
        pytest.skip("mounting a tmpfs is not allowed here")
    script = """mount -t tmpfs -o size=512k none disk
                "$@"; echo $?; cp -a disk kept"""
    done = work.run("unshare", "--mount", "sh", "-c", script, "sh", TRACER, "run", "--data-root",
                    "disk", *TRACE_STEPS, *words, "--", "./prog", 8000)
    return done.stdout, done.stderr, next(work.path.glob("kept/__local/node0/trace/*"))


@pytest.mark.parametrize("words", [(), ("--rotate-size", "64k")])
def test_a_full_disk_ends_the_record_in_whole_lines(work: Workspace,
                                                    words: tuple[str, ...]) -> None:
    printed, said, run = record_on_small_disk(work, "-o", "copy.jsonl", *words)
    assert printed == "8000\n125\n"
    assert "No space left on device" in said
    assert "No space left on device" in (run / "log").read_text()
    assert json.loads((run / "summary.json").read_text())["status"] == "fail"

    stored = b"".join(part.read_bytes() for part in sorted(run.glob("calls*")))
    streamed = (work.path / "copy.jsonl").read_bytes()
    assert 1000 < len(parse_lines(stored)) < len(parse_lines(streamed))
    assert streamed.startswith(stored)
    assert query(work, "trace-stats", run)["malformed"] == 0


def test_a_file_size_limit_is_a_write_error(work: Workspace) -> None:
    done = work.run("prlimit", "--fsize=100000", TRACER, "run", *TRACE_STEPS, "--", "./prog", 2000)
    assert (done.returncode, done.stdout) == (125, "2000\n")
    assert "File too large" in done.stderr
    assert len(parse_lines((work.runs().pop() / "calls.jsonl").read_bytes())) > 500
