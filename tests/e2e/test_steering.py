"""A recording that goes on: `tracer ctl`, the cap on overhead, and what is shown meanwhile."""

import json
import os
import pty
import re
import signal
import subprocess
from typing import Any

import pytest
from harness import TRACER, Workspace, wait_for
from programs import SERVER, breakpoints, start_server, tell

pytestmark = pytest.mark.bpf


def ctl(work: Workspace, *words: str) -> Any:
    done = work.tracer("ctl", "--json", *words)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_pause_removes_the_probes_and_ends_open_calls(work: Workspace) -> None:
    server = start_server(work)
    live = work.attach(server.pid, "-f", "work", "-f", "hold")
    tell(server, "h 1")
    assert ctl(work, "pause")["state"] == "paused"
    assert breakpoints(server.pid) == 0
    tell(server, "w 50")
    assert ctl(work, live.directory.name[:20], "resume")["state"] == "recording"
    tell(server, "r")
    tell(server, "w 2")
    status = ctl(work, "stop")
    assert (status["state"], status["calls"], status["in_flight"]) == ("stopped", 3, 0)
    run = live.finish()
    assert [call.get("why", call.get("r")) for call in run.calls] == ["paused", 1, 3]
    assert len(run.lines("paused")) == len(run.lines("resumed")) == 1
    assert "is not recording" in work.tracer("ctl", "status").stderr


def test_started_paused_and_stopped_early(work: Workspace) -> None:
    live = work.start_tracer("run", "--paused", "-f", "work", "--", work.build(SERVER))
    live.process.stdout.readline()
    tell(live.process, "w 9")
    assert "state      paused" in work.tracer("ctl", "status").stdout
    ctl(work, "resume")
    tell(live.process, "w 1")
    ctl(work, "stop")
    assert json.loads(work.tracer("runs", "--json").stdout)["runs"][0]["state"] == "finished"
    tell(live.process, "w 9")
    run = live.finish()
    assert (run.status, len(run.calls)) == (0, 1)


def test_rotate_restates_what_is_open(work: Workspace) -> None:
    server = start_server(work)
    live = work.attach(server.pid, "-f", "hold")
    tell(server, "h 6")
    assert ctl(work, "rotate")["part"] == 2
    lines = [json.loads(line) for line in (live.directory / "calls.jsonl").read_text().splitlines()]
    assert [line["p"] for line in lines] == ["meta", "proc", "proc", "fn", "open"]
    assert lines[-1]["k"] == {"ticket": 6}


def test_client_that_is_slow_to_ask_holds_up_nobody(work: Workspace) -> None:
    live = work.attach(start_server(work).pid)
    client = ("import socket; s = socket.socket(socket.AF_UNIX); s.connect('control');"
              "print(flush=True); input(); s.send(b'status'); print(s.recv(999).decode())")
    slow = work.start("/usr/bin/python3", "-Ic", client, cwd=live.directory)
    slow.stdout.readline()
    assert ctl(work, "pause")["state"] == "paused"
    assert json.loads(slow.communicate("\n")[0])["state"] == "paused"


def test_only_the_owner_may_steer(work: Workspace) -> None:
    live = work.attach(start_server(work).pid)
    live.directory.chmod(0o755)
    (live.directory / "control").chmod(0o777)
    client = ("import socket; s = socket.socket(socket.AF_UNIX); s.connect('control');"
              "print(s.recv(200).decode())")
    done = work.run("setpriv", "--reuid=65534", "/usr/bin/python3", "-Ic", client, cwd=live.directory)
    assert "only the run's owner and root" in done.stdout
    assert ctl(work, "status")["state"] == "recording"


HOT = r"""
#include <stdio.h>
__attribute__((noipa)) long hot(long n) { return n + 1; }
__attribute__((noipa)) long batch(long round, long size) {
    long total = 0;
    while (size--) total = hot(total);
    return total + round;
}
int main(int argc, char **argv) {
    long total = 0, rounds = argc > 1 ? 200 : 20000;
    for (long round = 0; round < rounds; round++) total += batch(round, argc > 1 ? 400 : 10000);
    printf("%ld\n", total);
}
"""


def test_hot_function_is_muted_and_the_rest_stays_exact(work: Workspace) -> None:
    run = work.record("--no-chrome", "--max-overhead", "5", "--", work.build(HOT))
    assert run.stdout == "399990000\n"
    assert run.summary["muted"] == ["hot"] and "muted hot" in run.stderr
    assert run.lines("muted")[0]["calls"] >= 50000
    assert [call["r"] for call in run.calls_of("batch")] == list(range(10000, 30000))
    assert not [call for call in run.calls if call["open"]]
    assert "muted" in work.tracer("report").stdout


@pytest.mark.parametrize("words", [["-f", "hot", "--max-overhead", "1"], ["--max-overhead", "off"]])
def test_what_is_never_muted(work: Workspace, words: list[str]) -> None:
    run = work.record("--no-chrome", *words, "--", work.build(HOT), "short")
    assert run.summary["muted"] == [] and run.summary["calls"] >= 80000


def test_live_tree(work: Workspace) -> None:
    server = start_server(work)
    live = work.attach(server.pid, "--live", "-f", "work", "-f", "hold")
    tell(server, "h 4")
    wait_for(lambda: "hold(ticket=4) {\n" in live.log.read_text(), "the open call")
    tell(server, "w 1")
    tell(server, "r")
    text = live.finish(signal.SIGINT).stderr
    assert re.search(rf"{server.pid}    work\(i=0\)( {{\n.*}} work)? = 1  .*\n *\d+  }} hold = 4 ", text)


def test_live_tree_never_waits_for_its_reader(work: Workspace) -> None:
    work.build(SERVER)
    tracer = work.start(TRACER, "run", "-q", "--live", "--no-chrome", "-f", "work", "--", "./prog")
    tracer.stdout.readline()
    tell(tracer, "w 60000")
    assert ctl(work, "status")["calls"] == 60000
    assert "not shown; the record has them" in tracer.communicate()[1]


def test_status_line_on_a_terminal(work: Workspace) -> None:
    server = start_server(work)
    ours, theirs = pty.openpty()
    work.start(TRACER, "attach", "--pid", server.pid, "-f", "work", stderr=theirs,
               stdout=subprocess.DEVNULL, env={"TERM": "xterm"})
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        seen = b""
        while b"tracer: attached" not in seen:
            seen += terminal.read(4096)
        tell(server, "w 1234")
        while not re.search(rb"\rtracer: 1,234 calls, [\d,]+/s, 0 lost, [\d.]+ KB written", seen):
            seen += terminal.read(4096)
