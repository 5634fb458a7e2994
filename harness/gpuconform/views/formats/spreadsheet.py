"""A comparison as CSV, with a column for each device and numbers left as numbers."""

import csv
import io
from collections.abc import Iterator

from gpuconform.compare.comparison import Comparison
from gpuconform.report.text import one_line, pairs
from gpuconform.views.content.properties import split_properties

_Row = list[str | float | None]
_FORMULA_STARTS = ("=", "+", "-", "@")


def render_csv(comparison: Comparison) -> str:
    output = io.StringIO()
    csv.writer(output).writerows(map(_field, row) for row in _rows(comparison))
    return output.getvalue()


def _field(value: str | float | None) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, float):
        return f"{value:.6g}"
    text = one_line(value or "")
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def _rows(comparison: Comparison) -> Iterator[_Row]:
    columns = comparison.columns
    yield ["section", "item", "unit", *comparison.labels]
    yield ["device", "name", "", *(column.device.name for column in columns)]
    yield ["device", "driver", "", *(column.device.driver_version for column in columns)]
    yield ["device", "runner", "", *(column.run.info.runner for column in columns)]
    yield ["device", "run", "", *(str(column.run.folder) for column in columns)]
    differing, shared = split_properties([column.device for column in columns])
    for name, values in (differing | shared).items():
        yield ["property", name, "", *values]
    for check_id, results in comparison.outcomes().items():
        yield ["check", check_id, "", *(result.outcome if result else None for result in results)]
    for benchmark_id in comparison.benchmark_ids():
        yield from _benchmark_rows(comparison, benchmark_id)


def _benchmark_rows(comparison: Comparison, name: str) -> Iterator[_Row]:
    found = [column.figures.get(name) for column in comparison.columns]
    for unit in dict.fromkeys(figure.benchmark.unit for figure in found if figure):
        values = (f.value if f and f.benchmark.unit == unit else None for f in found)
        yield ["benchmark", name, unit, *values]
    yield ["parameters", name, "", *(pairs(f.benchmark.parameters) if f else None for f in found)]
    reference = comparison.reference
    speeds = (column.speed_against(reference, name) for column in comparison.columns)
    yield ["speed", name, f"times as fast as {reference.label}", *speeds]
