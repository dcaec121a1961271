"""Checks an optimised build's marks: how often each line is passed, and its variables there."""

import random
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from compare import Tally, Values, Verdict, differing, judge, pair_calls
from projects import Project
from runs import MOST_HITS, place_at, record, values_of, watch

SAMPLED_LINES = 600
COLUMNS = ["lines", "too many", "too few", "passes", "values", "differ", "markers"]


def is_statement(source: list[str], line: int) -> bool:
    """Whether the line holds one whole statement, and so starts at the same point in any build."""
    before, text = (re.sub(r"/\*.*?\*/|//.*", "", t).strip() for t in source[line - 2:line])
    return (text.endswith(";") and text.count(";") == 1 and before.endswith((";", "{", "}"))
            and not re.match(r"}|(for|while|do|case|default|break|continue|goto)\b", text))


def line_starts(program: Path) -> dict[str, list[int]]:
    """For each FILE:LINE of the project's own, its first address in each function."""
    sources = {path.name: path for path in (program.parents[1] / "sources").rglob("*.c*")
               if path.suffix in (".c", ".cpp")}
    texts = {name: path.read_text(errors="replace").split("\n") for name, path in sources.items()}
    functions = {int(line.split()[0], 16) for line in subprocess.check_output(
        ["nm", "--defined-only", program], text=True).splitlines()}
    table = subprocess.check_output(["objdump", "--dwarf=decodedline", "--wide", program],
                                    text=True)
    starts: dict[str, dict[int, int]] = defaultdict(dict)
    function = 0
    for file, line, text in re.findall(r"^(?:\S*/)?(\S+) +(\d+) +(0x\w+)", table, re.MULTILINE):
        address = int(text, 16)
        function = address if address in functions else function
        if file in texts and 1 < int(line) <= len(texts[file]) \
                and is_statement(texts[file], int(line)):
            starts[f"{file}:{line}"].setdefault(function, address)
    return {line: list(addresses.values()) for line, addresses in starts.items()}


def find_truth(project: Project, program: Path, _optimised: list[Path]) -> dict[str, list[Values]]:
    """The variables at every pass of some lines."""
    starts = line_starts(program)
    lines = random.Random(0).sample(sorted(starts), min(SAMPLED_LINES, len(starts)))
    seen = watch(project, program, "lines", [place_at(a) for line in lines for a in starts[line]],
                 MOST_HITS)
    truth = {line: [hit for a in starts[line] for hit in seen[place_at(a)]] for line in lines}
    return {line: passes for line, passes in truth.items()
            if 0 < len(passes) < MOST_HITS and line.partition(":")[0] not in project.unsteady}


def record_marks(tracer: Path, project: Project, program: Path,
                 truth: dict[str, list[Values]]) -> dict[str, list[Values]]:
    """The passes of each line that has code of its own in this build."""
    names = {line: set(passes[0]).intersection(*passes) for line, passes in truth.items()}
    while True:
        options = [",".join([f"--mark={line}", *sorted(names[line])]) for line in names]
        try:
            lines, said = record(tracer, project, program, ["--function=main", *options])
            break
        except RuntimeError as error:
            # A variable that the optimiser left no trace of is refused like a misspelt one.
            absent = re.search(r"no variable '(.*?)'.*\n +([^,]+),", str(error))
            if not absent:
                raise
            names[absent[2]].remove(absent[1])
    moved = re.findall(r"(\S+) has no code", said) + re.findall(r"ever matched '([^,']+)", said)
    passes: dict[str, list[Values]] = {line: [] for line in names if line not in moved}
    for line in lines:
        if line["p"] == "mark" and line["name"] in passes:
            passes[line["name"]].append(values_of(line))
    return passes


def check_build(tracer: Path, project: Project, program: Path,
                truth: dict[str, list[Values]]) -> Tally:
    tally = Tally()
    for line, ours in record_marks(tracer, project, program, truth).items() if truth else ():
        theirs = truth[line]
        tally.counts["lines"] += 1
        if len(ours) != len(theirs):
            tally.find("too many" if len(ours) > len(theirs) else "too few", line, "passes",
                       len(ours), len(theirs))
        pairs = pair_calls(ours, theirs)
        for i, hit in enumerate(ours):
            true_hit = (theirs[pairs[i]] if i in pairs
                        else min(theirs, key=lambda other: len(differing(hit, other))))
            tally.counts["passes"] += 1
            for name in hit:
                verdict = judge(hit[name], true_hit[name])
                tally.counts["values"] += verdict is not None
                tally.counts["markers"] += verdict is Verdict.MARKER
                if verdict is Verdict.DIFFERENT:
                    tally.find("differ", line, name, hit[name], true_hit[name])
    return tally
