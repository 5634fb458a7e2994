"""CSV files: any line that names the columns m, n and k starts a table."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from gpuconform.gemm.workload.calls import LAYOUT_FIELDS, Call, Fields, UnusableError, field_name

_DELIMITERS = ",;\t|"


class Header(NamedTuple):
    delimiter: str
    titles: list[str]
    names: list[str | None]

    @classmethod
    def parse(cls, line: str) -> Self | None:
        for delimiter in _DELIMITERS:
            if line.count(delimiter) >= 2:
                titles = _cells(line, delimiter)
                if {"m", "n", "k"} <= set(titles):
                    return cls(delimiter, titles, [field_name(title) for title in titles])
        return None

    @property
    def ignored(self) -> list[str]:
        return [
            title for title, name in zip(self.titles, self.names, strict=True) if title and not name
        ]

    def fields(self, line: str) -> Fields:
        """Return the cells of a row that are not empty."""
        cells = _cells(line, self.delimiter)
        fields = {
            name: cell for name, cell in zip(self.names, cells, strict=False) if name and cell
        }
        if len(cells) < 2 or not any(cells):
            raise UnusableError("the line is no GEMM record", line)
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
