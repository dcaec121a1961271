"""`tracer gc`: what goes, and what must stay."""

import os
import shutil
import signal
import time
from pathlib import Path

import msgpack
import pytest
from harness import Word, Workspace, wait_for
from storage import (NODE, STEPS, TRACE_STEPS, record_in, start_steps, states, wait_for_returns)

pytestmark = pytest.mark.bpf

INPUTS = NODE / "store/inputs"


@pytest.fixture(autouse=True)
def program(work: Workspace) -> None:
    work.build(STEPS)


def fail(work: Workspace, count: int, *words: Word) -> Path:
    """A run whose snapshots are the numbers -1 to -count."""
    return work.record(*TRACE_STEPS, *words, "--", "./prog", -count).directory


def gc(work: Workspace, *words: Word) -> str:
    done = work.tracer("gc", *words)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def stored(work: Workspace, place: str | Path = INPUTS) -> set[int]:
    values = [msgpack.unpackb(file.read_bytes()) for file in (work.path / place).glob("*.pkt")]
    return {-value for value in values if isinstance(value, int) and value < 0}


def test_keep_takes_old_runs_with_their_links_graphs_and_snapshots(work: Workspace) -> None:
    fail(work, 5, "--print-graph")
    new = fail(work, 2, "--print-graph")
    other_node = fail(work, 3, "--node", 1)
    assert gc(work, "--keep", 1).startswith("removed 1 run and 3 snapshots")
    assert work.runs() == {new, other_node}
    assert stored(work) == {1, 2}
    assert stored(work, ".tracer/__local/node1/store/inputs") == {1, 2, 3}
    assert {file.name for file in work.path.glob(".tracer/__local/__host__/*/*")} == {
        f"trace_{new.name}.json", f"graph_{new.name}.txt", f"trace_{other_node.name}.json"}
    gc(work, "--keep", 0)
    assert not list((work.path / INPUTS).iterdir())


def test_older_than_counts_from_the_last_record(work: Workspace) -> None:
    old, new = fail(work, 1), fail(work, 1)
    two_days_ago = time.time() - 2 * 86400
    os.utime(old / "calls.jsonl", (two_days_ago, two_days_ago))
    gc(work, "--older-than", "3d")
    gc(work, "--older-than", "1d", "--keep", 2)
    assert work.runs() == {old, new}
    gc(work, "--older-than", "1d")
    assert work.runs() == {new}


def test_a_recording_and_then_a_killed_run_keep_all_their_snapshots(work: Workspace) -> None:
    fail(work, 200)
    live = start_steps(work, -150)
    wait_for_returns(live, 150)
    assert "kept 1 run (1 recording)" in gc(work, "--keep", 0)
    assert stored(work) == set(range(1, 151))

    live.process.send_signal(signal.SIGKILL)
    wait_for(lambda: states(work) == {live.directory.name: "interrupted"}, "the lock to go")
    gc(work, "--keep", 1)
    assert stored(work) == set(range(1, 151))
    gc(work, "--keep", 0)
    assert (work.runs(), stored(work)) == (set(), set())


def test_a_debug_dir_is_shared_with_runs_of_other_data_roots(work: Workspace) -> None:
    record_in(work, "other/__local/node0/trace", "--data-root", "other", "--debug-dir", "debug",
              *TRACE_STEPS, "--", "./prog", -2)
    fail(work, 4, "--debug-dir", "debug")
    gc(work, "--keep", 0, "--debug-dir", "debug")
    assert stored(work, "debug/inputs") == {1, 2}
    shutil.rmtree(work.path / "other")
    gc(work, "--keep", 0, "--debug-dir", "debug")
    assert not list(work.path.glob("debug/*/*"))


def test_only_runs_are_removed_from_a_log_dir_and_no_link_is_followed(work: Workspace) -> None:
    in_data_root = fail(work, 1)
    run = record_in(work, "logs", "--log-dir", "logs", *TRACE_STEPS, "--", "./prog", -2)
    precious = work.write("logs/notes/precious", "text")
    (run.directory / "link").symlink_to(precious.parent)
    (work.path / "logs/20200101T000000Z-00000000").symlink_to(precious.parent)
    gc(work, "--keep", 0, "--log-dir", "logs")
    assert not run.directory.exists()
    assert precious.read_text() == "text"
    assert (work.runs(), stored(work)) == ({in_data_root}, {1})


def test_what_a_killed_gc_set_aside_is_settled(work: Workspace) -> None:
    fail(work, 1)
    (snapshot,) = (work.path / INPUTS).iterdir()
    snapshot.rename(snapshot.with_suffix(".gc"))
    snapshot.with_name("0123456789abcdef.gc").write_bytes(b"\1")
    gc(work, "--keep", 1)
    assert list((work.path / INPUTS).iterdir()) == [snapshot]


def test_gc_wants_to_be_told_what_to_keep(work: Workspace) -> None:
    run = fail(work, 1)
    for words in ((), ("--keep", "-1"), ("--keep", ""), ("--older-than", "soon")):
        assert work.tracer("gc", *words).returncode == 2
    assert work.runs() == {run}
