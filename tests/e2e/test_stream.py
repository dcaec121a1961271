"""`-o`: the copy of the records that goes to a file or a pipe."""

import os
import signal

import pytest
from harness import Workspace, wait_for
from storage import STEPS, TRACE_STEPS, more_steps, parse_lines, start_steps, wait_for_returns

pytestmark = pytest.mark.bpf


@pytest.fixture(autouse=True)
def program(work: Workspace) -> None:
    work.build(STEPS)
    os.mkfifo(work.path / "fifo")


def test_a_file_is_replaced_by_an_exact_copy(work: Workspace) -> None:
    copy = work.write("copy.jsonl", "old\n" * 100_000)
    assert work.tracer("run", "-o", copy, "--", "./missing").returncode == 127
    assert copy.read_text() == "old\n" * 100_000
    run = work.record(*TRACE_STEPS, "-o", copy, "--", "./prog", 100)
    assert copy.read_bytes() == (run.directory / "calls.jsonl").read_bytes()


def test_a_reader_that_comes_late_gets_everything(work: Workspace) -> None:
    live = start_steps(work, 100, "-o", "fifo")
    wait_for_returns(live, 100)
    reader = work.start("sh", "-c", "cat fifo > copy.jsonl")
    copy = work.path / "copy.jsonl"
    wait_for(lambda: copy.exists() and b'"n":99' in copy.read_bytes(), "the stream")
    run = live.finish()
    assert (run.status, reader.wait()) == (0, 0)
    assert copy.read_bytes() == (run.directory / "calls.jsonl").read_bytes()


def test_a_fifo_that_nobody_opens(work: Workspace) -> None:
    run = work.record(*TRACE_STEPS, "-o", "fifo", "--", "./prog", 100)
    assert (run.status, len(run.calls)) == (0, 101)
    assert "nothing opened fifo" in run.stderr


def test_a_reader_that_leaves(work: Workspace) -> None:
    reader = work.start("head", "-n", 1, "fifo")
    live = start_steps(work, 100, "-o", "fifo")
    assert '"p":"meta"' in reader.communicate()[0]
    more_steps(live)
    run = live.finish()
    assert (run.status, len(run.calls)) == (0, 201)
    assert run.stderr.count("the reader of fifo has closed it") == 1


def test_a_stalled_reader_is_told_what_it_missed(work: Workspace) -> None:
    with open(os.open(work.path / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        run = work.record(*TRACE_STEPS, "-o", "fifo", "--", "./prog", 10_000)
        *got, skipped = parse_lines(reader.read())
    assert (run.status, len(run.calls)) == (0, 10_001)
    assert got == run.records[:len(got)]
    assert (skipped["p"], skipped["lines"]) == ("skipped", len(run.records) - len(got))
    assert f"{skipped['lines']:,} lines were skipped" in run.stderr


def test_a_reader_that_falls_behind_is_given_the_rest(work: Workspace) -> None:
    work.build("""
        #include <stdio.h>
        #include <string.h>
        __attribute__((noipa)) int step(const char *text) { return *text; }
        int main(void) {
            static char text[4000];
            memset(text, 1, sizeof text - 1); // six bytes each in JSON
            for (int i = 0; i < 1000; i++)
                step(text);
            return getchar() > 0;
        }""")
    fifo = os.open(work.path / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    live = work.start_tracer("run", "-f", "step", "--max-value", 4000, "-o", "fifo", "--", "./prog")
    wait_for(lambda: "too slow" in live.log.read_text(), "the backlog to fill")
    reader = work.start("sh", "-c", "cat fifo > copy.jsonl")
    copy = work.path / "copy.jsonl"
    wait_for(lambda: copy.exists() and b'"skipped"' in copy.read_bytes(), "the stream to go on")
    run = live.finish()
    os.close(fifo)
    reader.wait()

    stored = iter(run.records)
    for line in parse_lines(copy.read_bytes()):
        if line["p"] == "skipped":
            assert all(next(stored) for _ in range(line["lines"]))
        else:
            assert line == next(stored)
    assert next(stored, None) is None
    assert parse_lines(copy.read_bytes())[-1]["p"] == "end"


def test_attach_streams_to_standard_output(work: Workspace) -> None:
    target = work.start("./prog", 5, "wait")
    assert target.stdin and target.stdout
    target.stdout.readline()
    live = work.attach(target.pid, "-f", "step", "-o", "-")
    print(file=target.stdin, flush=True)
    wait_for_returns(live, 5)
    run = live.finish(signal.SIGINT)
    assert run.stdout == (run.directory / "calls.jsonl").read_text()


def test_a_copy_that_cannot_be_written_is_said_and_harms_nothing(work: Workspace) -> None:
    run = work.record("-q", *TRACE_STEPS, "-o", "/dev/full", "--", "./prog", 100)
    assert (run.stdout, len(run.calls)) == ("100\n", 101)
    assert run.stderr.count("can't write /dev/full: No space left on device") == 1
