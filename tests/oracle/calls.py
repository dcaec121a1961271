"""Checks the arguments and results of an optimised build's calls."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from compare import Tally, Values, Verdict, as_recorded, differing, judge, pair_calls
from projects import Project
from runs import MOST_HITS, place_at, record, values_of, watch

SAMPLED_CALLS = 8
COLUMNS = ["functions", "calls", "extra", "values", "false", "markers", "sampled markers",
           "gdb reads", "followed", "memory differs"]


def source_symbol(symbol: str) -> str:
    """What a symbol has in common with that of its function in any other build."""
    symbol = re.sub(r"17h[0-9a-f]{16}E.*", "E", symbol)
    clone = r"\.(isra|constprop|part|lto_priv|llvm|specialized|argprom|\d+)\b"
    return re.sub(f"({clone})+$", "", symbol)


def functions_of(program: Path) -> dict[str, int]:
    """The address of each symbol that is the start of a function."""
    lines = subprocess.check_output(["nm", "--defined-only", program], text=True).splitlines()
    return {symbol: int(address, 16) for address, kind, symbol in map(str.split, lines)
            if kind in "tTW" and ".cold" not in symbol}


def find_truth(project: Project, program: Path, optimised: list[Path],
               cache: str = "calls") -> dict[str, list[Values]]:
    """Every call of the functions that an optimised build also has, by source symbol."""
    wanted = {source_symbol(symbol) for other in optimised for symbol in functions_of(other)}
    symbols = {address: symbol for symbol, address in functions_of(program).items()
               if source_symbol(symbol) in wanted}
    seen = watch(project, program, "calls", sorted(f"'{s}'" for s in symbols.values()), MOST_HITS,
                 cache)
    truth: dict[str, list[Values]] = defaultdict(list)
    for symbol, address in functions_of(program).items():
        if address in symbols:
            truth[source_symbol(symbol)] += seen[f"'{symbols[address]}'"]
    return {symbol: calls for symbol, calls in truth.items() if 0 < len(calls) < MOST_HITS}


def record_calls(tracer: Path, project: Project, program: Path,
                 symbols: list[str]) -> dict[str, list[Values]]:
    lines, _ = record(tracer, project, program, [f"--function={program}:{s}" for s in symbols])
    functions = {(line["fn"], line.get("alt")): line for line in lines if line["p"] == "fn"}
    ends = {line["id"]: line for line in lines if line["p"] == "out"}
    calls = defaultdict(list)
    for line in lines:
        if line["p"] == "in":
            function = functions[line["fn"], line.get("alt")]
            if "sig" in function and Path(function["file"]).name == program.name:
                calls[function["sym"]].append(values_of(line | ends.get(line["id"], {})))
    return calls


def check_passed(tally: Tally, symbol: str, ours: list[Values], truth: list[Values]) -> None:
    """What was passed and returned: numbers, members of what is passed by value, null or not."""
    pairs = pair_calls(ours, truth)
    unpaired = [call for i, call in enumerate(truth) if i not in pairs.values()] or truth
    # An optimised build may call one function for another with the same code, or have its own copy
    # of a library's. The unoptimised build then has no such call to compare with.
    extra = [i for i in range(len(ours)) if i not in pairs][:max(0, len(ours) - len(truth))]
    for i, call in enumerate(ours):
        if i in extra:
            tally.find("extra", symbol, "call", call, None)
            continue
        true_call = (truth[pairs[i]] if i in pairs
                     else min(unpaired, key=lambda other: len(differing(call, other))))
        tally.counts["calls"] += 1
        for name in call.keys() & true_call.keys():
            verdict = judge(call[name], true_call[name])
            tally.counts["values"] += verdict is not None
            tally.counts["markers"] += verdict is Verdict.MARKER
            if verdict is Verdict.DIFFERENT:
                tally.find("false", symbol, name, call[name], true_call[name])


def check_sampled(tally: Tally, symbol: str, ours: list[Values], seen: list[Values],
                  truth: list[Values]) -> None:
    """What pointers lead to, and markers, in the calls that gdb saw in the same build."""
    markers: dict[str, list[bool]] = defaultdict(list)
    example = {}
    for call, by_gdb in zip(ours, seen):
        equals = [other for other in truth if not differing(call, other)]
        for name, value in call.items():
            known = [other[name] for other in equals if name in other]
            gdb_value = by_gdb.get(name, {"?": "absent"})
            if known and judge(value, known[0]) is Verdict.MARKER:
                example[name] = value, gdb_value
                markers[name].append(any(
                    judge(as_recorded(gdb_value), other, follow=True) is Verdict.SAME
                    for other in known))
            elif known and '"*"' in json.dumps(known[0]):
                tally.counts["followed"] += 1
                if all(judge(value, other, follow=True) is Verdict.DIFFERENT for other in known):
                    # The optimiser leaves out stores that nothing reads.
                    vouched = judge(value, gdb_value, follow=True, same_run=True) is Verdict.SAME
                    tally.find("memory differs" if vouched else "false", symbol, name, value,
                               known[0])
    for name, read_rightly in markers.items():
        tally.counts["sampled markers"] += len(read_rightly)
        # What is left in a register can be right once by chance.
        for _ in read_rightly if all(read_rightly) else ():
            tally.find("gdb reads", symbol, name, *example[name])


def check_build(tracer: Path, project: Project, program: Path,
                truth: dict[str, list[Values]]) -> Tally:
    addresses = functions_of(program)
    aliases = defaultdict(set)
    for symbol, address in addresses.items():
        aliases[address].add(source_symbol(symbol))
    symbols = {address: symbol for symbol, address in addresses.items()
               if aliases[address] <= truth.keys()}
    places = {address: place_at(address) for address in sorted(symbols)}
    seen = watch(project, program, "calls", list(places.values()), SAMPLED_CALLS)
    tally = Tally()
    for symbol, ours in record_calls(tracer, project, program, list(symbols.values())).items():
        address = addresses[symbol]
        if address in symbols:
            true_calls = [call for alias in sorted(aliases[address]) for call in truth[alias]]
            tally.counts["functions"] += 1
            check_passed(tally, symbol, ours, true_calls)
            check_sampled(tally, symbol, ours, seen[places[address]], true_calls)
    return tally
