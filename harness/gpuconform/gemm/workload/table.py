"""CSV files: any line that names the columns m, n and k starts a table."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from gpuconform.gemm.workload.calls import LAYOUT_FIELDS, Call, Fields, UnusableError, field_name

_DELIMITERS = ",;\t|"
_SOLUTION_NUMBER = re.compile(r"^\s*\[\d+\]:")  # hipblaslt-bench puts it before the header.
_COMMA_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_SUMMARY = re.compile(r"((grand|sub)[ -]?)?(totals?|sum|average|avg|mean)\W*( ?\(.*\))?")
_MAY_DECIDE = re.compile(r"trans|type|prec|batch|layout|order|major|format|\bop")
_DECIDES_NOTHING = re.compile(r"(scale|bias|activation|aux|init|compute_input)\w*type")


class Header(NamedTuple):
    delimiter: str
    titles: list[str]
    names: list[str | None]

    @classmethod
    def parse(cls, line: str) -> Self | None:
        for delimiter in _DELIMITERS:
            if line.count(delimiter) >= 2:
                titles = _cells(_SOLUTION_NUMBER.sub("", line), delimiter)
                if {"m", "n", "k"} <= set(names := [field_name(title) for title in titles]):
                    return cls(delimiter, titles, names)
        return None

    @property
    def ignored(self) -> list[str]:
        return [
            title for title, name in zip(self.titles, self.names, strict=True) if title and not name
        ]

    @property
    def misunderstood(self) -> list[str]:
        """The titles that look like a transpose, a type or a batch, and that we cannot read."""
        return [t for t in self.ignored if _MAY_DECIDE.search(t) and not _DECIDES_NOTHING.match(t)]

    def left_empty(self, fields: Fields) -> list[str]:
        """Return the titles of the columns for which a row falls back on the default."""
        named = zip(self.titles, self.names, strict=True)
        return [title for title, name in named if name and name not in fields]

    def fields(self, line: str) -> Fields:
        """Return the cells of a row that are not empty."""
        cells = _cells(line, self.delimiter)
        if self.delimiter == ",":
            cells = [c.replace(",", "") if _COMMA_GROUPED.fullmatch(c) else c for c in cells]
        fields = {
            name: cell for name, cell in zip(self.names, cells, strict=False) if name and cell
        }
        if len(cells) < 2 or not any(cells):
            raise UnusableError("the line is no GEMM record", line)
        if any(_SUMMARY.fullmatch(cell) for cell in cells if cell[:1].isalpha()):
            raise UnusableError("the row sums up others", line)
        known = [name for name in self.names if name]
        if len(set(known)) < len(known):
            raise UnusableError("two columns of the header mean the same")
        if any(cells[len(self.names) :]):
            raise UnusableError("a row has more cells than the header")
        return fields


def write_table(path: Path, calls: Iterable[Call]) -> None:
    columns = ("m", "n", "k", *LAYOUT_FIELDS, "batch", "beta")
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["types", "op_a", "op_b", *columns, "count"])
        for problem, times in calls:
            kind = [problem.types.name, problem.op_a.name, problem.op_b.name]
            writer.writerow([*kind, *(getattr(problem, name) for name in columns), times])


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip().strip("'") for cell in cells]
