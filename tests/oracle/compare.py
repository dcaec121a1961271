"""Compares the tracer's values with a witness's, and its calls with those of another build."""

import json
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

# A call's values by name. The result is under RESULT.
Values = dict[str, Any]
RESULT = "(result)"
CUT = "…"


class Verdict(Enum):
    SAME = "same"
    DIFFERENT = "different"
    MARKER = "marker"


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    findings: list[str] = field(default_factory=list)

    def find(self, column: str, symbol: str, name: str, ours: Any, theirs: Any) -> None:
        self.counts[column] += 1
        self.findings.append(f"{column}: {symbol} {name}\n  tracer:  {json.dumps(ours)}\n"
                             f"  witness: {json.dumps(theirs)}\n")


def is_marker(value: Any) -> bool:
    return isinstance(value, dict) and "?" in value


def address_of(value: Any) -> int | None:
    """The address that the tracer gives for a pointer, if it gives one."""
    text = value.get("@") if isinstance(value, dict) else value
    if isinstance(text, str) and text.startswith("0x") and len(text) > 12:
        return int(text, 16)
    return None


def may_be_null(target: Any) -> bool:
    """A pointer to a null smart pointer is recorded as null itself."""
    return target is None or is_marker(target)


def same_if(condition: bool) -> Verdict:
    return Verdict.SAME if condition else Verdict.DIFFERENT


def same_scalar(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, str) and isinstance(theirs, str) and ours.endswith(CUT):
        return theirs.startswith(ours[:-1])
    if isinstance(theirs, float) and isinstance(ours, int | float) and ours != theirs:
        # The tracer writes a `float` with only as many digits as it needs.
        return abs(ours) < 1e38 and bool(struct.unpack("f", struct.pack("f", ours))[0] == theirs)
    return bool(ours == theirs)


def verdicts(ours: Any, theirs: Any, follow: bool, same_run: bool) -> Iterator[Verdict]:
    """One for each number or string that the witness knows.

    Pointers are followed only with `follow`. Addresses mean something only with `same_run`; else
    all that is compared is whether a pointer is null.
    """
    if is_marker(theirs):
        return
    if isinstance(theirs, dict) and "@" in theirs:
        if is_marker(ours):
            # A pointer may rightly lead nowhere, as that to an empty Rust value does.
            dangling = ours["?"] == "fault" and is_marker(theirs.get("*", {"?": "not followed"}))
            yield from () if dangling else [Verdict.MARKER]
            return
        address = address_of(ours)
        if address and same_run:
            yield same_if(address == theirs["@"])
        elif ours is not None or not may_be_null(theirs.get("*", CUT)):
            yield same_if(ours is not None)
        if follow and "*" in theirs and not (address and isinstance(ours, str)):
            yield from verdicts(ours, theirs["*"], follow, same_run)
    elif is_marker(ours):
        yield Verdict.MARKER
    elif isinstance(theirs, dict) and isinstance(ours, dict):
        for name in theirs:
            if name in ours:
                yield from verdicts(ours[name], theirs[name], follow, same_run)
            elif CUT not in ours:
                yield Verdict.DIFFERENT
    elif isinstance(theirs, list) and isinstance(ours, list):
        if CUT not in ours[-1:] + theirs[-1:]:
            yield same_if(len(ours) == len(theirs))
        for our_item, their_item in zip(ours, theirs):
            if CUT not in (our_item, their_item):
                yield from verdicts(our_item, their_item, follow, same_run)
    else:
        yield same_if(same_scalar(ours, theirs))


def judge(ours: Any, theirs: Any, follow: bool = False, same_run: bool = False) -> Verdict | None:
    """The worst that can be said of any part; None if the witness knows none."""
    found = Counter(verdicts(ours, theirs, follow, same_run))
    return next((v for v in (Verdict.DIFFERENT, Verdict.MARKER, Verdict.SAME) if found[v]), None)


def as_recorded(theirs: Any) -> Any:
    """A witness's value as the tracer would write it, so that two witnesses can be compared."""
    if isinstance(theirs, list):
        return [as_recorded(item) for item in theirs]
    if not isinstance(theirs, dict):
        return theirs
    if "@" not in theirs:
        return {name: as_recorded(item) for name, item in theirs.items()}
    return as_recorded(theirs["*"]) if "*" in theirs else f"{theirs['@']:#014x}"


def differing(ours: Values, theirs: Values) -> list[str]:
    return [name for name in ours if name in theirs and
            Verdict.DIFFERENT in verdicts(ours[name], theirs[name], follow=False, same_run=False)]


def pair_calls(ours: list[Values], theirs: list[Values]) -> dict[int, int]:
    """Gives as many of our calls as possible an equal call of their own, as indexes.

    An optimiser inlines, drops and reorders calls, so the n-th of one build need not be the n-th of
    another. This is the usual search for augmenting paths in a bipartite graph.
    """
    owners: dict[int, int] = {}
    equal: dict[tuple[int, int], bool] = {}

    def place(our: int, tried: set[int]) -> bool:
        for their in sorted(set(range(len(theirs))) - tried, key=lambda i: (i in owners, i)):
            if (our, their) not in equal:
                equal[our, their] = not differing(ours[our], theirs[their])
            if equal[our, their] and their not in tried:
                tried.add(their)
                if their not in owners or place(owners[their], tried):
                    owners[their] = our
                    return True
        return False

    for our in range(len(ours)):
        place(our, set())
    return {our: their for their, our in owners.items()}
