"""Traces a generated program, and compares the record with what the program passes."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import Record, Workspace
from signatures.program import Function, Program, differences

SELECTION = ["-f", "*probed*", "-x", "*.func*", "-x", "*.deferwrap*", "-x", "std::*", "-x", "core::*",
             "-x", "main::same*", "-x", "*.shim}}", "-x", "*.__await_suspend_wrapper*"]


@dataclass
class Tally:
    """A value is one argument or result. It counts as marked if any part of it is."""

    values: int = 0
    false: list[str] = field(default_factory=list)
    marked: list[str] = field(default_factory=list)
    read_by_gdb: list[str] = field(default_factory=list)  # those of the marked that gdb gets right
    # Those of them that DWARF gives as a constant which nothing confirms. gdb shows every such
    # constant, also one that was assigned to the parameter, so it is right there only by chance.
    constants: int = 0
    gdb_readings: int = 0  # right ones, of any value of a function that has a marker
    gdb_crashed: bool = False  # gdb 16 does on Rust programs, and gdb 13 on some unions with a long double
    used: list[str] = field(default_factory=list)  # said to be optimized out, though they are used


def owner(name: str) -> str:
    """The generated function that a traced one is, or is a part of."""
    match = re.search(r"probed\d+", name)
    assert match, name
    return match[0]


def values_of(call: Record) -> dict[str, Any]:
    return call["k"] | {"r": call.get("r", {"?": call.get("why")})}


def read_with_gdb(work: Workspace, program: str, listed: list[Record], names: set[str],
                  tally: Tally) -> dict[str, list[Record]]:
    """What gdb reads at each of its stops in those functions."""
    wanted = [function for function in listed if owner(function["name"]) in names]
    work.write("wanted.json", json.dumps({f["symbol"]: int(f["address"], 16) for f in wanted}))
    done = work.run("gdb", "-batch", "-nx", "-iex", "set auto-load off", "-x",
                    Path(__file__).with_name("read_with_gdb.py"), program)
    if re.search("A (fatal error|problem) internal to GDB", done.stderr):
        tally.gdb_crashed = True
        return defaultdict(list)
    assert done.returncode == 0, done.stderr
    readings = json.loads((work.path / "gdb.json").read_text())
    stops = defaultdict(list)
    for function in wanted:
        stops[owner(function["name"])] += readings[function["symbol"]]
    return stops


def false_in_later_parts(function: Function, parts: list[Record]) -> list[str]:
    """A coroutine's parts return nothing, and any parameter that they show is unchanged."""
    expected = function.arguments | {"r": None}
    return [what for part in parts for name, shown in values_of(part).items() if name in expected
            for kind, what in differences(expected[name], shown, f"{part['fn']} {name}")
            if kind == "false"]


def is_read_rightly(stops: list[Record], name: str, value: Any) -> bool:
    return any(name in stop and not any(differences(value, stop[name], "")) for stop in stops)


def compare(work: Workspace, program: Program, compiler: str, label: str, tally: Tally) -> None:
    binary = work.build(program.source(), compiler, program.FILE)
    run = work.record(*SELECTION, "--max-value", 100000, "--", binary)
    assert run.status == 0, run.stderr
    calls = defaultdict(list)
    for call in run.calls:
        calls[owner(call["fn"])].append(call)

    marked = []
    for function in program.functions:
        call, *parts = calls[function.name]
        assert function.coroutine or not parts, calls[function.name]
        tally.false += [f"{label}: {what}" for what in false_in_later_parts(function, parts)]
        for name, value in (function.arguments | {"r": function.result}).items():
            shown = values_of(call).get(name, {"?": "no name"})
            found = dict(differences(value, shown, f"{label}: {function.name} {name}"))
            tally.values += 1
            if "false" in found:
                tally.false.append(found["false"])
            elif found:
                marked.append((function.name, name, value, found["unread"]))
                if name in function.needed and "optimized out" in found["unread"]:
                    tally.used.append(found["unread"])

    listed = json.loads(work.tracer("list", "--json", *SELECTION, binary).stdout)["functions"]
    constants = {(owner(function["name"]), value["name"]) for function in listed
                 for value in function["arguments"] if "constant" in (value["why"] or "")}
    stops = read_with_gdb(work, binary, listed, {name for name, *_ in marked}, tally) if marked else {}
    for function, name, value, what in marked:
        tally.marked.append(what)
        if is_read_rightly(stops[function], name, value):
            tally.read_by_gdb.append(what)
            tally.constants += (function, name) in constants
    tally.gdb_readings += sum(is_read_rightly(stops.get(function.name, []), name, value)
                              for function in program.functions
                              for name, value in function.arguments.items())
