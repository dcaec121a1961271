"""With no -f, a run takes the programs that the user means, and as much of them as it can pay for.

The order of the functions is tested without recording, in test_ranking.py.
"""

import os
import re

import pytest
from toolchains import newest

pytestmark = pytest.mark.bpf

APP = "__attribute__((noipa)) int work(void) { return 0; } int main(void) { return work(); }"


def called(run):
    return {call["fn"] for call in run.calls}


def passed_over(run):
    return re.search(r"chose nothing in (.*?), as ", run.stderr)[1]


def test_make_gives_the_programs_that_it_built(work):
    work.write("app.c", APP)
    work.write("Makefile", "test:\n\tgcc -g -o app app.c && ./app && cat app.c >/dev/null")
    run = work.record("--", "make", "-s", "test")
    assert run.status == 0 and called(run) == {"main", "work"}
    assert re.search(r"chose \S*/app's own 2 functions", run.stderr)
    assert "make" in passed_over(run).split(", ") and "--max-overhead off" in run.stderr


def test_the_report_tells_of_programs_that_had_no_probes(work):
    run = work.record("--", "sh", "-c", "sleep 0.5; sleep 0; /bin/false; /bin/true")
    assert not run.calls
    report = work.tracer("report").stdout
    rows = report.split("Programs by time")[1].splitlines()[2:]
    runs = {row.split(None, 3)[3]: int(row.split()[0]) for row in rows if row.startswith(" ")}
    assert runs["sleep 0.5"] == 2 and "sleep 0" not in runs
    assert [command.endswith("false  1 failed") for command in runs if "failed" in command] == [True]
    assert "Programs" not in work.tracer("report", "--min-duration", "1s").stdout


def test_go_test_gives_the_tests_and_not_the_toolchain(work):
    work.write("go.mod", "module example.com/app\ngo 1.19")
    work.write("app.go", "package app\n//go:noinline\nfunc Sum(a, b int) int { return a + b }")
    work.write("app_test.go", 'package app\nimport "testing"\n'
                              "func TestSum(t *testing.T) { if Sum(1, 2) != 3 { t.Fail() } }")
    run = work.record("--", newest("go"), "test", "-vet=off", "-count=1", env={"GOPROXY": "off"})
    assert run.status == 0, run.stdout
    assert {name for name in called(run) if not name.startswith("main.")} == {
        "example.com/app.TestSum", "example.com/app.Sum"}


@pytest.mark.parametrize("command", [
    ["timeout", "60", "git", "hash-object", "start"],
    ["env", "A=b", "git", "hash-object", "start"],
    ["sh", "-c", "mkdir made; git hash-object start; rmdir made"],
    ["./start"],
], ids=lambda command: command[0])
def test_an_installed_program_that_the_command_names_is_meant(work, command):
    os.chmod(work.write("start", "#!/bin/sh\nmkdir made\ngit hash-object start\nrmdir made\n"), 0o755)
    run = work.record("--", *command)
    assert run.status == 0 and any("start" in call["k"].values() for call in run.calls)
    assert not called(run) & {"mkdir", "rmdir", "execvp", "execve"}
    assert "git" not in passed_over(run)


def test_a_small_installed_command_is_meant_when_it_is_the_command(work):
    assert "mkdir" in called(work.record("--", "mkdir", "made"))


@pytest.mark.parametrize("options", [["--max-overhead", "off"], ["-f", "mkdir"]])
def test_the_flags_that_are_offered_reach_a_program_that_was_passed_over(work, options):
    command = ["--", "sh", "-c", "mkdir -p made; :"]
    run = work.record(*command)
    assert not run.calls and "mkdir" in passed_over(run)
    run = work.record(*options, *command)
    assert "mkdir" in called(run) and "chose nothing" not in run.stderr


def test_a_program_with_too_many_functions_keeps_its_outer_ones(work):
    groups, each = 50, 50
    source = ['#define PADDING asm(".nops 500");']
    for group in range(groups):
        leaves = [f"leaf_{group}_{n}" for n in range(each)]
        source += [f"void {leaf}(void) {{ PADDING }}" for leaf in leaves]
        source.append(f"void step_{group}(void) {{ {'(); '.join(leaves)}(); }}")
    source.append(f"int main(void) {{ {' '.join(f'step_{n}();' for n in range(groups))} }}")
    program = work.build("\n".join(source), "gcc -O0")
    last = f"leaf_{groups - 1}_{each - 1}"
    outer = {"main", *(f"step_{n}" for n in range(groups))}

    run = work.record("--", program)
    assert called(run) >= outer and last not in called(run)
    said = re.search(r"chose ([\d,]+) of .* left out about ([\d,]+) more.*--max-overhead off", run.stderr)
    assert sum(int(count.replace(",", "")) for count in said.groups()) == len(outer) + groups * each

    listing = work.tracer("list", program)
    assert last in listing.stdout and "a run may take only the best ranked" in listing.stderr

    run = work.record("-f", "*", "-f", last, "--", program)
    assert called(run) >= outer | {last} and "left out" in run.stderr
