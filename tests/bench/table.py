"""Prints results as Markdown tables, and keeps the goals that they are held to."""

import math
import statistics
from dataclasses import dataclass, field


def number(value: float) -> str:
    """Three significant digits, but no more than three decimals."""
    decimals = min(3, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{max(0, decimals)}f}"


def spread(values: list[float], unit: str = "") -> str:
    """The median, with the least and the most."""
    low, middle, high = map(number, (min(values), statistics.median(values), max(values)))
    figure = f"{middle}{unit}" if unit in ("", "%") else f"{middle} {unit}"
    return figure if low == high else f"{figure} ({low}–{high})"


@dataclass
class Report:
    headings: list[str] = field(default_factory=list)
    met: int = 0
    missed: list[str] = field(default_factory=list)

    def line(self, cells: dict[str, str]) -> None:
        """A line with other headings than the last begins a new table."""
        if list(cells) != self.headings:
            self.headings = list(cells)
            print(f"\n| {' | '.join(cells)} |\n|{'---|' * len(cells)}")
        print(f"| {' | '.join(cells.values())} |", flush=True)

    def goal(self, what: str, values: list[float], least: float = -math.inf,
             most: float = math.inf) -> None:
        value = statistics.median(values)
        if value < least:
            self.missed.append(f"{what}: {number(value)}, under {number(least)}")
        elif value > most:
            self.missed.append(f"{what}: {number(value)}, over {number(most)}")
        else:
            self.met += 1

    def finish(self) -> None:
        print(f"\nGoals: {self.met} met, {len(self.missed)} missed")
        for miss in self.missed:
            print(f"  MISSED {miss}")
