"""Checks the inlined copies of an optimised build: how often each function begins, and with what."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

import calls
from compare import RESULT, Tally, Values, Verdict, differing, judge, pair_calls
from projects import Project
from runs import record, values_of

COLUMNS = ["functions", "too many", "too few", "entries", "values", "differ", "markers"]


def find_truth(project: Project, program: Path, _optimised: list[Path]) -> dict[str, list[Values]]:
    """Every call of each function, by symbol."""
    return calls.find_truth(project, program, [program], "all-calls")


def by_source_name(tracer: Path, program: Path,
                   truth: dict[str, list[Values]]) -> dict[str, list[Values]]:
    """Leaves out a name of which any overload's calls are not all known."""
    listing = json.loads(subprocess.check_output(
        [tracer, "list", "--json", program], stderr=subprocess.DEVNULL))
    symbols = defaultdict(set)
    for function in listing["functions"]:
        symbols[function["name"]].add(calls.source_symbol(function["symbol"]))
    return {name: [call for symbol in sorted(own) for call in truth[symbol]]
            for name, own in symbols.items() if own <= truth.keys()}


def check_build(tracer: Path, project: Project, program: Path,
                truth: dict[str, list[Values]]) -> Tally:
    named = by_source_name(tracer, program.parent.with_name(
        program.parent.name.rsplit("-", 1)[0] + "-O0") / program.name, truth)
    lines, _ = record(tracer, project, program, [f"--function={program}:{name}" for name in named])
    # A call of the second part of a function is already counted where its first was inlined.
    parts = {(line["fn"], line.get("alt")) for line in lines
             if line["p"] == "fn" and ".part." in line["sym"]}
    marks, whole = defaultdict(list), defaultdict[str, int](int)
    for line in lines:
        if line["p"] == "mark":
            marks[line["name"]].append(values_of(line))
        elif line["p"] == "in" and (line["fn"], line.get("alt")) not in parts:
            whole[line["fn"]] += 1
    tally = Tally()
    for name in sorted(marks.keys() & named.keys() - set(project.unsteady)):
        ours = marks[name]
        theirs = [{key: call[key] for key in call if key != RESULT} for call in named[name]]
        tally.counts["functions"] += 1
        count = len(ours) + whole[name]
        if count != len(theirs):
            tally.find("too many" if count > len(theirs) else "too few", name, "entries", count,
                       len(theirs))
        pairs = pair_calls(ours, theirs)
        for i, entry in enumerate(ours):
            true_entry = (theirs[pairs[i]] if i in pairs
                          else min(theirs, key=lambda other: len(differing(entry, other))))
            tally.counts["entries"] += 1
            for key in entry.keys() & true_entry.keys():
                verdict = judge(entry[key], true_entry[key])
                tally.counts["values"] += verdict is not None
                tally.counts["markers"] += verdict is Verdict.MARKER
                if verdict is Verdict.DIFFERENT:
                    tally.find("differ", name, key, entry[key], true_entry[key])
    return tally
