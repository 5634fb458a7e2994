"""GEMM rate by size: benchmarks that differ in nothing but scale make one curve."""

import math
from collections import defaultdict

from gpuconform.report.figures import Figure
from gpuconform.report.model import Benchmark
from gpuconform.report.text import pairs
from gpuconform.views.content.charts import LineChart, Measured, line_chart
from gpuconform.views.content.document import Cell, Table, cells

Curves = dict[str, dict[str, dict[int, Figure]]]
"""Figures by the curve's title, the device's label and m."""

GEMM_TITLE = "GEMM rate by size"
_DIMENSIONS = ("m", "n", "k")


def _curves(measured: Measured) -> Curves:
    """Return the curves along which some device has several sizes, or else every lone point."""
    curves: Curves = defaultdict(lambda: {label: {} for label in measured})
    for label, figures in measured.items():
        for figure in figures.values():
            if title := _curve_title(figure.benchmark):
                curves[title][label][figure.benchmark.parameters["m"]] = figure
    swept = {
        title: series for title, series in curves.items() if max(map(len, series.values())) > 1
    }
    return swept or curves


def gemm_charts(measured: Measured) -> list[LineChart]:
    curves = _curves(measured).items()
    return [line_chart(title, series) for title, series in curves if len(_sizes(series)) > 1]


def gemm_table(measured: Measured) -> Table:
    rows = [
        cells(Cell(f"m={size}", note=title), *(points.get(size, "–") for points in series.values()))
        for title, series in _curves(measured).items()
        for size in _sizes(series)
    ]
    return Table(GEMM_TITLE, ["Size", *measured], rows)


def _sizes(series: dict[str, dict[int, Figure]]) -> list[int]:
    return sorted({size for points in series.values() for size in points})


def _curve_title(benchmark: Benchmark) -> str | None:
    sizes = [benchmark.parameters.get(name, 0) for name in _DIMENSIONS]
    has_sizes = all(isinstance(size, int) and size > 0 for size in sizes)
    if not ("gemm" in benchmark.id and benchmark.work and has_sizes):
        return None
    shape = ":".join(str(size // math.gcd(*sizes)) for size in sizes)
    others = {k: v for k, v in benchmark.parameters.items() if k not in _DIMENSIONS}
    parts = ["square" if shape == "1:1:1" else f"m:n:k={shape}", pairs(others)]
    return ", ".join(filter(None, parts))
