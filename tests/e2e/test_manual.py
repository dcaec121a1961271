"""The help, the manual page, the command reference and the completions agree with the program."""

import os
import pty
import re
import select
import shlex
import subprocess
from collections.abc import Iterator
from functools import cache

import pytest
from harness import ROOT, TRACER, Workspace, wait_for

MANUAL = TRACER.parent / "manual"
FLAG = r"--[a-z][a-z-]*"
RUN_ID = "20260101T000000Z-0123abcd"


@cache
def help_of(*command: str) -> str:
    return subprocess.check_output([TRACER, *command, "--help"], text=True)


def commands() -> list[str]:
    return re.findall(r"^  ([a-z-]+)  +[a-z]", help_of(), re.M)


def flags_of(command: str) -> dict[str, str]:
    """Each flag in the help, and what it calls its value."""
    return dict(re.findall(rf"^  (?:-\w,|   ) ({FLAG}) ?(\S*)", help_of(command), re.M))


def test_committed_reference_is_current() -> None:
    assert (ROOT / "docs/commands.md").read_text() == (MANUAL / "tracer.markdown").read_text(), \
        "docs/commands.md is out of date: run `make docs`"


def test_every_flag_in_the_help_is_taken(work: Workspace) -> None:
    assert {"run", "attach", "report", "doctor"} <= set(commands())
    for command in commands():
        words = [f"{flag}=1" if value else flag for flag, value in flags_of(command).items()]
        assert work.tracer(command, *words, "--help").returncode == 0
        assert "has no option" in work.tracer(command, "--no-such-flag", "--help").stderr


def test_every_option_that_the_code_reads_is_offered_and_the_reverse() -> None:
    code = "".join(file.read_text() for file in (ROOT / "cli").glob("*.c"))
    read = {key.lower().replace("_", "-") for key in re.findall(r"\barguments,\s+OPT_(\w+)", code)}
    assert read == {flag[2:] for command in commands() for flag in flags_of(command)}


def test_every_variable_is_in_the_reference() -> None:
    code = "".join(file.read_text() for top in ("cli", "user") for file in (ROOT / top).rglob("*.c")
                   if file.parent.name != "manual")
    reference = (MANUAL / "tracer.markdown").read_text()
    assert set(re.findall(r'"(TRACER_\w+)"', code)) == set(re.findall(r"`(TRACER_\w+)`", reference))


def test_every_example_parses(work: Workspace) -> None:
    for command in commands():
        examples = re.findall(r"^  (?:sudo )?tracer (.*)", help_of(command), re.M)
        assert any(example.split()[0] == command for example in examples)
        for example in examples:
            name, *words = shlex.split(re.split(" [|&>]+ ", example)[0])
            done = work.tracer(name, "--help", *words)
            assert done.returncode == 0, f"{example}: {done.stderr}"


def test_manual_page_has_every_command_and_flag(work: Workspace) -> None:
    done = work.run("man", "--warnings", "-l", MANUAL / "tracer.man",
                    env={"MANWIDTH": "80", "LC_ALL": "C.UTF-8"})
    assert (done.returncode, done.stderr) == (0, "")
    assert re.findall(r"^   tracer (\S+)$", done.stdout, re.M) == commands()
    flags = {flag for command in commands() for flag in flags_of(command)}
    assert set(re.findall(rf"^ {{7}}(?:-\w, )?({FLAG})", done.stdout, re.M)) >= flags
    assert set(re.findall(FLAG, done.stdout)) == flags | {"--help", "--version"}


# ---- Completion, by pressing Tab in the real shells ----

# Each binds Ctrl-T to printing the line between two markers.
SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"""source {MANUAL}/tracer.bash
        bind -x '"\\C-t": echo "<""<$READLINE_LINE>"">"'"""),
    "zsh": (["zsh", "-f", "-i"], """fpath=($PWD/functions $fpath); autoload compinit; compinit -uD
        show() { print -r -- "<""<$BUFFER>"">" }; zle -N show; bindkey -e; bindkey '^T' show"""),
}

COMPLETIONS = {
    "doc": "doctor",
    "run --hang": "run --hang-after",
    "run --exits r": "run --exits ret",
    "run --user nobod": "run --user nobody",
    "run -f libc:open --no-f": "run -f libc:open --no-follow",
    "run --data-root els": "run --data-root elsewhere",
    "run -q -- sha256s": "run -q -- sha256sum",
    "run -- cat not": "run -- cat notes.txt",
    "run -- cat --no-f": "run -- cat --no-f",
    "report --format ht": "report --format html",
    "report --format=ht": "report --format=html",
    "report -o not": "report -o notes.txt",
    "report not": "report notes.txt",
    "report --data-root elsewhere 2": f"report --data-root elsewhere {RUN_ID}",
    "ctl pau": "ctl pause",
    "load not": "load notes.txt",
    "gc --keep not": "gc --keep not",
}


class Terminal:
    def __init__(self, work: Workspace, command: list[str]) -> None:
        self.fd, theirs = pty.openpty()
        work.start("setsid", "--ctty", *command, stdin=theirs, stdout=theirs, stderr=theirs, env={
            "PATH": f"{TRACER.parent}:/usr/bin:/bin", "TERM": "vt100", "HOME": str(work.path)})
        os.close(theirs)

    def type(self, keys: str) -> str:
        """Returns what the shell next prints between the markers."""
        os.write(self.fd, keys.encode())
        seen = bytearray()

        def marked() -> re.Match[bytes] | None:
            while select.select([self.fd], [], [], 0)[0]:
                seen.extend(os.read(self.fd, 4096))
            return re.search(rb"<<(.*)>>", seen)

        return wait_for(marked, f"the answer to {keys!r}")[1].decode()


@pytest.fixture(params=SHELLS)
def terminal(work: Workspace, request: pytest.FixtureRequest) -> Iterator[Terminal]:
    command, setup = SHELLS[request.param]
    work.write("functions/_tracer", (MANUAL / "tracer.zsh").read_text())
    work.write("setup", setup + "\nPS1='<''<ready>''>'\nunready() { PS1='$ '; echo '<''<set>''>'; }")
    terminal = Terminal(work, command)
    terminal.type("source ./setup\n")
    terminal.type("unready\n")
    yield terminal
    os.close(terminal.fd)


def test_completion(work: Workspace, terminal: Terminal) -> None:
    work.write("notes.txt", "")
    work.write(f"elsewhere/__local/node0/trace/{RUN_ID}/calls.jsonl", "")
    completed = {typed: terminal.type(f"\x15tracer {typed}\t\x14") for typed in COMPLETIONS}
    assert {typed: line.removeprefix("tracer ").rstrip(" =/")
            for typed, line in completed.items()} == COMPLETIONS
