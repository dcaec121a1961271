"""`tracer run`: starting a program, its streams, signals and status, and starts that fail."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import ROOT, TRACER, Workspace, wait_for
from programs import SERVER, start_server, tell

pytestmark = pytest.mark.bpf

ADD = """
#include <stdio.h>
__attribute__((noipa)) int add(int a, int b) { return a + b; }
int main(int argc, char **argv) {
    fprintf(stderr, "to stderr\\n");
    printf("%d\\n", add(argc, getchar()));
    return 3;
}
"""


def test_record_summary_and_streams(work: Workspace) -> None:
    run = work.record("-f", "add", "--", work.build(ADD), "x", stdin="A")
    assert (run.status, run.stdout) == (3, "67\n")
    assert run.stderr.startswith("to stderr\n") and run.directory.name in run.stderr
    assert [(c["fn"], c["k"], c["r"]) for c in run.calls] == [("add", {"a": 2, "b": 65}, 67)]
    assert [line["p"] for line in run.records if line["p"] != "proc"] == [
        "meta", "fn", "in", "out", "exec", "end"]
    assert run.lines("exec") == [{"p": "exec", "cmd": ["./prog", "x"], "rc": 3}]
    assert [line["ev"] for line in run.lines("proc")] == ["thread", "exec", "exit"]
    assert run.lines("fn")[0]["sig"] == "int add(int a, int b)"
    expected = {"status": "fail", "exit_code": 3, "command": ["./prog", "x"], "error": None,
                "run_id": run.directory.name, "calls": 1, "in_flight": 0, "lost": 0, "muted": []}
    assert {key: run.summary[key] for key in expected} == expected
    assert json.loads((run.directory / "trace.json").read_text())


def test_quiet_says_nothing(work: Workspace) -> None:
    run = work.record("-q", "--no-chrome", "--", work.build(ADD))
    assert run.stderr == "to stderr\n"
    assert not (run.directory / "trace.json").exists()


def test_program_inherits_nothing_of_the_tracer(work: Workspace) -> None:
    script = "ls /proc/$$/fd; ulimit -n; nice; exec grep -E 'Sig(Blk|Ign)' /proc/$$/status"
    assert work.record("--", "sh", "-c", script).stdout == work.run("sh", "-c", script).stdout


def test_closing_standard_output_is_seen_at_once(work: Workspace) -> None:
    live = work.start_tracer("run", "--", "sh", "-c", "echo last; exec >&-; read line")
    assert live.process.stdout.read() == "last\n"
    assert live.process.poll() is None


def test_signal_to_the_tracer_reaches_the_program(work: Workspace) -> None:
    live = work.start_tracer("run", "-f", "hold", "--", work.build(SERVER))
    live.process.stdout.readline()
    tell(live.process, "h 5")
    live.process.send_signal(signal.SIGTERM)
    live.process.wait()
    run = live.finish()
    assert run.status == 128 + signal.SIGTERM
    assert re.search(r"SIGTERM in thread .*\n  frame 0 hold ", run.summary["error"])
    assert [call["open"] for call in run.calls] == [True]


def test_script_is_traced_through_its_interpreter(work: Workspace) -> None:
    work.build(ADD)
    work.write("script", f"#!{work.path}/prog\n").chmod(0o755)
    run = work.record("--", "./script")
    assert [call["fn"] for call in run.calls] == ["main", "add"]


def test_name_that_never_matches_is_said_twice(work: Workspace) -> None:
    run = work.record("-f", "addd", "--", work.build(ADD))
    assert run.status == 3
    assert run.stderr.index("did you mean add") < run.stderr.index("to stderr")
    assert "nothing ever matched 'addd'" in run.stderr
    assert run.summary["unmatched"] == ["addd"]


def test_captured_output_is_passed_on_and_bounded(work: Workspace) -> None:
    run = work.record("-q", "--capture-output", "--", "sh", "-c", "seq 100000; echo oops >&2")
    assert run.stdout == "".join(f"{n}\n" for n in range(1, 100001))
    assert run.stderr == "oops\n"
    (line,) = run.lines("exec")
    assert line["err"] == "oops\n"
    start, left_out, end = re.split(r"\n… (\d+) bytes left out …\n", line["out"])
    assert (start, end) == (run.stdout[:32768], run.stdout[-32768:])
    assert int(left_out) == len(run.stdout) - 65536


def test_captured_output_survives_a_killed_tracer(work: Workspace) -> None:
    live = work.start_tracer("run", "--capture-output", "--", work.build(SERVER))
    live.process.stdout.readline()
    live.process.kill()
    live.process.wait()
    tell(live.process, "w 3")


@pytest.mark.parametrize("prepare,words,status,message", [
    ("", ["--", "./nothing"], 127, "No such file"),
    ("cp /bin/true here", ["--", "here"], 127, "write ./here"),
    ("touch plain", ["--", "./plain"], 126, "Permission denied"),
    ("echo hello > text; chmod +x text", ["--", "./text"], 125, "not an ELF file"),
    ("echo '#!/no/such' > s; chmod +x s", ["--", "./s"], 127, "the interpreter of ./s"),
    ("echo 'int main(){}' > a.c; gcc a.c -Wl,-I,/no/loader", ["--", "./a.out"], 127, "can't run"),
    ("touch file", ["--data-root", "file/below", "--", "true"], 125, "--data-root"),
    ("", ["--signature", "int f(", "--", "touch", "ran"], 125, "^"),
    ("", ["--user", "nobody-at-all", "--", "true"], 125, "no user 'nobody-at-all'"),
    ("", ["-o", "-", "--", "true"], 125, "only with attach"),
    ("", ["--max-overhead", "lots", "--", "true"], 125, "'lots'"),
    ("", ["--bogus", "--", "true"], 125, "no option --bogus"),
])
def test_failed_start_leaves_nothing(work: Workspace, prepare: str, words: list[str], status: int,
                                     message: str) -> None:
    work.shell(prepare)
    before = set(work.path.iterdir())
    done = work.tracer("run", *words)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert set(work.path.iterdir()) == before


def test_without_root_it_says_to_use_sudo(work: Workspace) -> None:
    with tempfile.TemporaryDirectory() as public:
        os.chmod(public, 0o777)
        done = work.run(shutil.copy(TRACER, public), "run", "--", "true", user=65534, cwd=public)
        assert done.returncode == 125
        assert "needs root" in done.stderr and "sudo" in done.stderr
        assert os.listdir(public) == [TRACER.name]


def test_descendants_are_recorded_after_the_program_ends(work: Workspace) -> None:
    work.build(SERVER)
    live = work.start_tracer("run", "-f", "work", "--", "sh", "-c", "exec 3<&0; ./prog <&3 & exit 4")
    live.process.stdout.readline()
    wait_for(lambda: "still recording 1 descendant" in live.log.read_text(), "the notice")
    tell(live.process, "w 2")
    run = live.finish()
    assert (run.status, [call["r"] for call in run.calls]) == (4, [1, 3])


def test_demo(work: Workspace) -> None:
    work.shell(f"gcc -g -o shop {ROOT}/tests/demo/shop.c")
    done = work.run(ROOT / "tests/demo/demo.sh", TRACER, "./shop", stderr=subprocess.STDOUT)
    assert done.returncode == 0
    assert 'parse_number(text="l5") = 0' in done.stdout


def test_bpf_functions_keep_small_stacks(work: Workspace) -> None:
    """From 64 bytes on, some kernels use a per-CPU stack, which preemption would corrupt."""
    code = work.shell(f"llvm-objdump -d {Path(TRACER).parent}/bpf/*.bpf.o")
    assert max(int(depth, 0) for depth in re.findall(r"r10 - (\w+)", code)) <= 48


def test_recording_thread_leaves_the_cpu_that_the_program_is_busy_on(work: Workspace) -> None:
    cpus = os.sched_getaffinity(0)
    if len(cpus) < 2:
        pytest.skip("there is only one CPU")
    server = start_server(work)
    os.sched_setaffinity(server.pid, {min(cpus)})
    live = work.attach(server.pid, "-f", "work", "--no-chrome", "--rotate-size", "8m",
                       "--rotate-keep", 1)
    server.stdin.write(f"w {10**12}\n")
    server.stdin.flush()
    wait_for(lambda: os.sched_getaffinity(live.process.pid) == cpus - {min(cpus)}, "it to leave")
    server.send_signal(signal.SIGSTOP)
    wait_for(lambda: os.sched_getaffinity(live.process.pid) == cpus, "it to come back")
