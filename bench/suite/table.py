"""Tables of figures, and their form in Markdown."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

#: The headings, and then a row for each case.
Rows = Iterator[list[str]]

_PAIR = re.compile(r"[\d.]+ / [\d.]+, ([\d.]+)")


def figure(value: float) -> str:
    """To three significant digits, or to the nearest whole if it has more."""
    decimals = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{value:.{min(max(decimals, 0), 6)}f}"


def pair(ours: float, theirs: float) -> str:
    """Both costs, and how many times ours the peer's is."""
    return f"{figure(ours)} / {figure(theirs)}, {figure(theirs / ours)}"


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]

    @classmethod
    def last_in(cls, text: str) -> "Table":
        lines = [
            [cell.strip() for cell in line.strip("|").split("|")]
            for line in text.splitlines()
            if line.startswith("|")
        ]
        rules = [place for place, cells in enumerate(lines) if cells[0] == "---"]
        if not rules:
            return cls([], [])
        return cls(lines[rules[-1] - 1], lines[rules[-1] + 1 :])

    def ratios(self, heading: str) -> dict[str, float]:
        """Those of the pairs in a column, by case."""
        column = self.headings.index(heading)
        found = ((row[0], _PAIR.fullmatch(row[column])) for row in self.rows)
        return {case: float(match[1]) for case, match in found if match}

    def markdown(self) -> str:
        lines = [f"| {' | '.join(cells)} |" for cells in [self.headings, *self.rows]]
        lines.insert(1, "|" + "---|" * len(self.headings))
        return "\n".join(lines)
