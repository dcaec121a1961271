"""`tracer attach`: joining and leaving a running process, and finding where it is stuck."""

import json
import signal
from pathlib import Path

import pytest
from harness import TRACER, Workspace, read_records, wait_for
from programs import SERVER, breakpoints, start_server, tell

pytestmark = pytest.mark.bpf


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_detach_leaves_the_process_as_it_was(work: Workspace, stop: int) -> None:
    server = start_server(work)
    live = work.attach(server.pid, "-f", "work", "-f", "hold")
    assert breakpoints(server.pid) > 0
    tell(server, "w 3")
    tell(server, "h 9")
    run = live.finish(stop)
    assert run.status == 0 and breakpoints(server.pid) == 0
    assert [(call["fn"], call.get("r")) for call in run.calls] == [
        ("work", 1), ("work", 3), ("work", 5), ("hold", None)]
    assert run.records[-1]["p"] == "end" and run.records[-1]["in_flight"] == 1
    assert (run.summary["status"], run.summary["exit_code"]) == ("ok", None)
    tell(server, "r")
    tell(server, "w 3")


def test_duration_ends_it(work: Workspace) -> None:
    server = start_server(work)
    assert work.tracer("attach", "--pid", server.pid, "--duration", "50ms").returncode == 0
    tell(server, "w 1")


def test_open_call_is_not_said_to_last_while_the_probes_come_out(work: Workspace) -> None:
    server = start_server(work)
    live = work.attach(server.pid, "-f", "hold")
    tell(server, "h 41")
    run = live.finish(signal.SIGINT)
    assert run.records[-1]["in_flight"] == 1 and run.records[-1]["t"] == run.summary["finished_at"]


def test_stuck_call_shows_while_recording(work: Workspace) -> None:
    server = start_server(work)
    work.attach(server.pid, "-f", "hold")
    tell(server, "h 41")
    (stuck,) = wait_for(lambda: json.loads(work.tracer("trace").stdout)["in_flight"], "the call")
    assert (stuck["name"], stuck["kwargs"]) == ("hold", {"ticket": 41})


@pytest.mark.parametrize("disabled", ["", "thread_reports"])
def test_blocked_thread_is_shown_at_attach(work: Workspace, disabled: str) -> None:
    server = start_server(work)
    tell(server, "h 1")
    wait_for(lambda: open(f"/proc/{server.pid}/syscall").read().startswith("0 "), "the read")
    run = work.attach(server.pid, env={"TRACER_DISABLE": disabled}).finish(signal.SIGINT)
    (stack,) = run.lines("stack")
    names = [frame.get("fn") for frame in stack["frames"]]
    assert stack["syscall"] == "read" and names.index("hold") < names.index("_start")
    assert "is blocked in read:" in run.stderr and "hold (main.c:" in run.stderr


def test_hang_names_the_call_its_callers_and_its_place(work: Workspace) -> None:
    server = start_server(work)
    live = work.attach(server.pid, "-f", "hold", "-f", "work", "--hang-after", "200ms")
    tell(server, "h 7")
    tell(server, "h 8")
    wait_for(lambda: "hang: hold(ticket=8)" in live.log.read_text(), "the hang")
    run = live.finish(signal.SIGINT)
    assert "called from hold(ticket=7)\n  the thread is blocked in read:" in run.stderr
    assert [hang["id"] for hang in run.lines("hang")] == [call["id"] for call in run.calls]
    assert [frame.get("fn") for frame in run.lines("hang")[-1]["frames"]].count("hold") == 2


def test_step_of_the_wall_clock_changes_no_order_or_duration(work: Workspace) -> None:
    work.write("step.c", """
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int clock_gettime(clockid_t clock, struct timespec *time) {
            int result = syscall(SYS_clock_gettime, clock, time);
            if (clock == CLOCK_REALTIME && access("stepped", F_OK) == 0) time->tv_sec -= 86400;
            return result;
        }""")
    work.shell("gcc -shared -fPIC -o step.so step.c")
    server = start_server(work)
    live = work.attach(server.pid, "-f", "hold", "-f", "work",
                       env={"LD_PRELOAD": "./step.so", "ASAN_OPTIONS": "verify_asan_link_order=0"})
    tell(server, "h 1")
    work.write("stepped", "")
    tell(server, "w 1")
    tell(server, "r")
    run = live.finish(signal.SIGINT)
    outer, inner = run.calls
    assert run.records[0]["t"] < outer["t"] < inner["t"] < run.records[-1]["t"]
    assert 0 < inner["d"] < outer["d"] < 3600


def test_times_are_right_from_inside_a_time_namespace(work: Workspace) -> None:
    if not Path("/proc/self/timens_offsets").exists():
        pytest.skip("THIS KERNEL HAS NO TIME NAMESPACES")
    done = work.run("unshare", "--time", "--monotonic", "86400", "--fork",
                    TRACER, "run", "-f", "work", "--", work.build(SERVER), stdin="w 1\n")
    assert done.returncode == 0, done.stderr
    times = [line["t"] for line in read_records(work.runs().pop()) if line["p"] in ("meta", "in", "end")]
    assert len(times) == 3 and times == sorted(times)


def test_two_tracers_on_one_process(work: Workspace) -> None:
    server = start_server(work)
    first = work.attach(server.pid, "-f", "work")
    second = work.attach(server.pid, "-f", "work", "--exits", "ret")
    tell(server, "w 100")
    results = [call["r"] for call in first.finish(signal.SIGINT).calls]
    tell(server, "w 100")
    assert results == list(range(1, 200, 2))
    assert [call["r"] for call in second.finish(signal.SIGINT).calls] == 2 * results


@pytest.mark.parametrize("words,message", [
    ([], "needs --pid"), (["--pid", "4194305"], "there is no process 4194305"),
    (["--pid", "0"], "there is no process 0"), (["--pid", "self"], "not a whole number"),
])
def test_bad_process(work: Workspace, words: list[str], message: str) -> None:
    done = work.tracer("attach", *words)
    assert done.returncode == 2 and message in done.stderr
    assert not list(work.path.iterdir())
