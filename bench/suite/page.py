"""The parts of docs/performance.md that are written by the benchmark. The page is the only record."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sections import SECTIONS
from table import Table, figure


class Comparison(NamedTuple):
    """One column of pairs."""

    device: str
    title: str
    ratios: dict[str, float]


class Page:
    """Each part lies between `<!-- NAME -->` and `<!-- end -->`."""

    def __init__(self, path: Path) -> None:
        self.path, self.text = path, path.read_text()

    def _span(self, name: str) -> slice:
        pattern = rf"<!-- {name} -->\n(.*?)<!-- end -->"
        if not (found := re.search(pattern, self.text, re.DOTALL)):
            raise LookupError(f"{self.path} has no part {name}")
        return slice(*found.span(1))

    def __getitem__(self, name: str) -> str:
        return self.text[self._span(name)]

    def __setitem__(self, name: str, text: str) -> None:
        span = self._span(name)
        self.text = f"{self.text[: span.start]}{text.strip()}\n{self.text[span.stop :]}"
        self.path.write_text(self.text)

    def comparisons(self) -> Iterator[Comparison]:
        for section in SECTIONS:
            table = Table.last_in(self[section.name])
            for heading in section.compared if table.rows else ():
                title = f"{section.title}: {heading}"
                yield Comparison(section.device, title, table.ratios(heading))

    def rank_losses(self) -> None:
        """A row for each column in which a peer wins a case, with the worst first."""
        rows = []
        for device, title, ratios in self.comparisons():
            if lost := [case for case, ratio in ratios.items() if ratio < 1]:
                worst = min(lost, key=ratios.__getitem__)
                count = f"{len(lost)} of {len(ratios)}"
                rows.append(
                    [device.upper(), title, count, worst, figure(ratios[worst])]
                )
        rows.sort(key=lambda row: float(row[-1]))
        headings = ["Device", "Job", "Cases lost", "The worst", "Its ratio"]
        self["losses"] = Table(headings, rows).markdown()
