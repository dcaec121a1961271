"""One budget covers all that the program pays, and the record says what was given up for it."""

import fcntl
import json
import os
import statistics
from pathlib import Path

import pytest
from harness import TRACER, Recording, Workspace, wait_for
from programs import breakpoints

pytestmark = pytest.mark.bpf


def with_functions(count: int, main: str) -> str:
    """A program with a table of that many small functions."""
    names = [f"f{n}" for n in range(count)]
    return ("#include <stdio.h>\n#include <stdlib.h>\n#include <sys/wait.h>\n#include <time.h>\n#include <unistd.h>\n"
            + "".join(f"long {name}(long n) {{ return n + 1; }}\n" for name in names)
            + f"long (*table[])(long) = {{{', '.join(names)}}};\nenum {{ COUNT = {count} }};\n" + main)


def results(run: Recording, name: str) -> list[int]:
    return [call["r"] for call in run.calls_of(name)]


def test_flat_profile_is_cut_at_once_and_the_outer_calls_stay(work: Workspace) -> None:
    program = work.build(with_functions(400, """
        long phase(long number) {
            long total = 0;
            for (long i = 0; i < 10000000; i++) total = table[i % COUNT](total);
            return total + number;
        }
        int main(void) { for (long number = 0; number < 5; number++) phase(number); }"""), "gcc -g")
    run = work.record("--no-chrome", "--ring-size", "256m", "--", program)
    lines = [json.loads(line) for line in work.shell(
        f"""grep -E '"(phase|main)"|"p":"muted"' {run.directory}/calls.jsonl""").splitlines()]
    assert [line["r"] for line in lines if line["p"] == "out"] == [*range(10000000, 10000005), 0]
    times = [line["t"] for line in lines if line["p"] == "muted"]
    # The last few may fit the limit.
    assert len(run.summary["muted"]) == len(times) > 380 and times.count(times[0]) > 300
    assert f"{len(times)} functions muted" in run.stderr and "--max-overhead off" in run.stderr


def test_run_that_fits_the_allowance_is_whole(work: Workspace) -> None:
    program = work.build(with_functions(100, """
        int main(void) { for (long i = 0; i < 20000; i++) table[i % COUNT](i); }"""), "gcc -g")
    run = work.record("--no-chrome", "--max-overhead", "1", "--", program)
    assert (run.summary["calls"], run.summary["muted"], run.summary["unprobed"]) == (20001, [], 0)


def test_named_function_past_the_limit_is_kept_and_its_cost_is_said(work: Workspace) -> None:
    program = work.build(with_functions(1, """
        int main(void) { while (clock() < 3 * CLOCKS_PER_SEC) for (int i = 0; i < 1000; i++) f0(i); }"""), "gcc -g")
    run = work.record("--no-chrome", "--rotate-size", "4m", "--rotate-keep", "1", "-f", "f0", "--", program)
    assert run.summary["muted"] == [] and "more than --max-overhead 25 allows" in run.stderr


def test_traps_that_record_nothing_are_on_the_bill(work: Workspace) -> None:
    """A library's own calls of a stripped program's import trap, and are left out of the record."""
    work.write("inner.c", "long tiny(long n) { return n; } void often(void) { for (int i = 0; i < 20000; i++) tiny(i); }")
    work.shell("gcc -O2 -fPIC -shared -o inner.so inner.c")
    work.write("main.c", "long tiny(long); void often(void); int main(void) { tiny(1), often(); }")
    work.shell("gcc -O2 -s -o prog main.c ./inner.so")
    run = work.record("--", "./prog")
    (cost,) = [line["cost"] for line in run.lines("fn") if line["fn"] == "tiny"]
    assert len(run.calls_of("tiny")) == 1
    assert run.summary["overhead_seconds"] == run.lines("end")[0]["overhead"] >= 20000 * cost


def test_workers_get_only_the_probes_that_can_be_paid_for(work: Workspace) -> None:
    program = work.build(with_functions(2000, """
        long job(long n) { return -n; }
        int main(void) {
            int done[2];
            job(pipe(done));
            for (long n = 1; n <= 60; n++) if (!fork()) close(done[1]), job(n), _exit(read(done[0], &n, 1));
            close(done[1]);
            while (wait(0) > 0) {}
        }"""), "gcc -g")
    run = work.record("--", program)
    assert sorted(results(run, "job")) == list(range(-60, 1)) and not run.lines("gap")
    assert 0 < run.summary["unprobed"] == sum(line["n"] for line in run.lines("unprobed")) <= 2000
    assert "not probed" in run.stderr
    assert work.record("--max-overhead", "off", "-f", "f1?", "--", program).summary["unprobed"] == 0


def test_short_processes_with_nothing_selected_are_recorded_without_a_stop(work: Workspace) -> None:
    """A thread that is stopped at a gate gives up its CPU, and the program counts that."""
    work.build(r"""
        #include <stdio.h>
        #include <sys/resource.h>
        int main(void) { struct rusage used; getrusage(RUSAGE_SELF, &used); printf("%ld\n", used.ru_nvcsw); }""")
    script = "for i in $(seq 40); do ./prog 'a b' $i; done; mkdir in; cd in; ../prog last"
    usual = min(map(int, work.shell(script + "; cd ..; rmdir in").split()))
    run = work.record("-f", "no_such_function", "--", "sh", "-c", script)
    switches = list(map(int, run.stdout.split()))
    assert switches[0] > usual and statistics.median(switches[1:40]) == usual
    execs = [(line["exe"], line["cmd"], line["cwd"]) for line in run.lines("proc")
             if line["ev"] == "exec" and line["name"] == "prog"]
    here, program = str(work.path), str(work.path / "prog")
    assert execs == [*((program, ["./prog", "a b", str(i)], here) for i in range(1, 41)),
                     (program, ["../prog", "last"], here + "/in")]


def test_program_that_was_idle_is_judged_again_once_it_is_rebuilt(work: Workspace) -> None:
    work.write("idle.c", "int main(void) {}")
    work.write("busy.c", "int wanted(void) { return 7; } int main(void) { wanted(); }")
    work.shell("gcc -o idle idle.c; gcc -g -o busy busy.c")
    run = work.record("-f", "wanted", "--", "sh", "-c", "cp idle prog; ./prog; ./prog; cat busy > prog; ./prog; true")
    assert results(run, "wanted") == [7]


def differing_bytes(pid: int, library: str) -> int:
    """How many bytes of the library's code in the process are not the file's."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    span, _, offset, *_, path = next(line for line in lines if " r-xp " in line and library in line).split()
    start, end = (int(address, 16) for address in span.split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
        memory.seek(start)
        file.seek(int(offset, 16))
        return sum(a != b for a, b in zip(memory.read(end - start), file.read(end - start)))


@pytest.mark.parametrize("name,has_probes", [("no_such_function", False), ("leaf", True)])
def test_no_probe_goes_where_no_traced_call_needs_it(work: Workspace, name: str, has_probes: bool) -> None:
    server = work.start(work.build(r"""
        #include <cstdio>
        extern "C" __attribute__((noipa)) int leaf(int n) { return n + 1; }
        int main() { try { throw leaf(1); } catch (int) { puts("ok"), fflush(stdout), getchar(); } }""",
                                   "g++ -O2 -g", "main.cc"))
    server.stdout.readline()
    work.attach(server.pid, "-f", name)
    assert bool(breakpoints(server.pid)) == has_probes
    assert [differing_bytes(server.pid, library) for library in ("libc.so", "ld-linux", "libgcc_s")] == [0] * 3


def test_program_does_not_wait_for_the_tracers_standard_error(work: Workspace) -> None:
    """Each crash gives the tracer something to say, and each fork needs it."""
    program = work.build(r"""
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        __attribute__((noipa)) int job(int n) { abort(); }
        int main(void) {
            for (int n = 0; n < 20; n++) fork() ? wait(0) : job(n);
            fclose(fopen("done", "w"));
        }""")
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    tracer = work.start(TRACER, "run", "-f", "job", "--", program, stderr=writer)
    os.close(writer)
    wait_for((work.path / "done").exists, "the program's end")
    with open(reader, "rb") as said:
        assert b"20 calls" in said.read() and tracer.wait() == 0
    run = Recording(work.runs().pop(), 0, "", "")
    assert [call["k"]["n"] for call in run.calls] == list(range(20)) and not run.lines("gap")
