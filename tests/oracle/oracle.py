"""Checks the values that the tracer records in real, optimised programs.

usage: oracle.py TRACER CACHE [WORD...]      words pick the rows whose names hold them all

The truth is the same deterministic run, built without optimisation and watched by gdb.
docs/values.md has the method. Fails if any argument or result is false.
"""

import sys
from collections import Counter
from pathlib import Path
from types import ModuleType
from typing import Any

import calls
import inlined
import marks
from projects import PROJECTS, Compiler, Project, build, compilers_for


def print_row(check: ModuleType, name: str, cells: list[Any]) -> None:
    print(f"{name:<32}" + "".join(f"{cell:>{len(column) + 2}}"
                                  for cell, column in zip(cells, check.COLUMNS)), flush=True)


def check_compiler(check: ModuleType, tracer: Path, cache: Path, project: Project,
                   compiler: Compiler, words: list[str]) -> Counter[str]:
    total: Counter[str] = Counter()
    rows = {name: f"{project.name} {compiler.name} {name}" for name in compiler.optimised}
    chosen = [name for name, row in rows.items() if set(words) <= {check.__name__, *row.split()}]
    if not chosen:
        return total
    programs = {name: build(cache, project, compiler, name, flags)
                for name, flags in compiler.optimised.items()}
    unoptimised = build(cache, project, compiler, "O0", compiler.unoptimised)
    truth = check.find_truth(project, unoptimised, list(programs.values()))
    for name in chosen:
        tally = check.check_build(tracer, project, programs[name], truth)
        programs[name].with_name(f"{check.__name__}.txt").write_text("".join(tally.findings))
        print_row(check, rows[name], [tally.counts[column] for column in check.COLUMNS])
        total += tally.counts
    return total


def run_check(check: ModuleType, tracer: Path, cache: Path, words: list[str]) -> Counter[str]:
    print_row(check, check.__name__, check.COLUMNS)
    total = sum((check_compiler(check, tracer, cache, project, compiler, words)
                 for project in PROJECTS for compiler in compilers_for(project)), Counter[str]())
    print_row(check, "all", [total[column] for column in check.COLUMNS])
    return total


def main() -> int:
    tracer, cache = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
    total = sum((run_check(check, tracer, cache, sys.argv[3:])
                 for check in (calls, marks, inlined)), Counter[str]())
    print(f"The findings are in {cache}/*/*/calls.txt, marks.txt and inlined.txt")
    return 1 if total["false"] or not total["values"] else 0


if __name__ == "__main__":
    sys.exit(main())
