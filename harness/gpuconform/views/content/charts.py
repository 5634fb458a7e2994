"""The geometry of the benchmark charts. Positions run from 0 to 1."""

import math
from collections import defaultdict
from dataclasses import dataclass

from gpuconform.report.figures import Figure
from gpuconform.report.text import counted, number, pairs
from gpuconform.views.content.document import Bar, Cell

Measured = dict[str, dict[str, Figure]]
"""Figures by device label and benchmark id."""

_WIDEST_LINEAR_RANGE = 100


@dataclass(frozen=True)
class BarChart:
    title: str
    caption: str
    bars: dict[str, Cell]


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    title: str


@dataclass(frozen=True)
class LineChart:
    title: str
    caption: str
    x_ticks: dict[str, float]
    y_ticks: dict[str, float]
    lines: dict[str, list[Point]]
    """By device label. Every device has an entry, so that it keeps its colour between charts."""


def bar_charts(measured: Measured) -> list[BarChart]:
    """Draw each benchmark with a bar for each device, and a dot for each process."""
    by_benchmark: Measured = defaultdict(dict)
    for label, figures in measured.items():
        for benchmark_id, figure in figures.items():
            by_benchmark[benchmark_id][label] = figure
    return [_bar_chart(title, by_device) for title, by_device in by_benchmark.items()]


def line_chart(title: str, series: dict[str, dict[int, Figure]]) -> LineChart:
    """Draw a rate against a size, whose axis is logarithmic."""
    sizes = sorted({size for points in series.values() for size in points})
    figures = [figure for points in series.values() for figure in points.values()]
    x_axis = _Axis(sizes[0] / 1.2, sizes[-1] * 1.2, logarithmic=True)
    y_axis, y_values = _value_axis([figure.value for figure in figures])
    lines = {
        label: [
            Point(x_axis.position(size), y_axis.position(figure.value), f"{size}: {figure}")
            for size, figure in sorted(points.items())
        ]
        for label, points in series.items()
    }
    scale = ", logarithmic" if y_axis.logarithmic else ""
    return LineChart(
        title,
        f"{figures[0].benchmark.unit}{scale}, by m",
        _spaced({str(size): x_axis.position(size) for size in sizes}),
        {number(value): y_axis.position(value) for value in y_values},
        lines,
    )


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    logarithmic: bool = False

    def position(self, value: float) -> float:
        if self.logarithmic:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def _value_axis(values: list[float]) -> tuple[_Axis, list[float]]:
    low, high = min(values), max(values)
    if high > _WIDEST_LINEAR_RANGE * low:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        ticks = [10.0**power for power in powers]
        return _Axis(ticks[0], ticks[-1], logarithmic=True), ticks
    decade = 10.0 ** math.floor(math.log10(high / 5))
    step = next(decade * factor for factor in (1, 2, 5, 10, 20) if decade * factor * 5 >= high)
    ticks = [step * index for index in range(math.ceil(high / step) + 1)]
    return _Axis(0, ticks[-1]), ticks


def _spaced(ticks: dict[str, float]) -> dict[str, float]:
    """Drop the labels that would run into the one before."""
    kept: dict[str, float] = {}
    for label, position in ticks.items():
        if position - max(kept.values(), default=-1) > 0.09:
            kept[label] = position
    return kept


def _bar_chart(title: str, by_device: dict[str, Figure]) -> BarChart:
    highest = max(max(*f.by_process, f.benchmark.peak or 0) for f in by_device.values())
    axis = _Axis(0, 1.02 * highest)
    first = next(iter(by_device.values())).benchmark
    alike = all(figure.benchmark.parameters == first.parameters for figure in by_device.values())
    caption = [
        pairs(first.parameters) if alike else "sizes differ",
        "higher is better" if first.work else "lower is better",
        "primary" if first.primary else "",
    ]
    bars = {label: _bar(figure, axis, alike) for label, figure in by_device.items()}
    return BarChart(title, " · ".join(filter(None, caption)), bars)


def _bar(figure: Figure, axis: _Axis, alike: bool) -> Cell:
    low, high = min(figure.by_process), max(figure.by_process)
    processes = counted(len(figure.by_process), "process")
    notes = [f"{number(low)} to {number(high)} in {processes}" if low < high else processes]
    if peak := figure.benchmark.peak:
        notes.append(f"{figure.value / peak:.0%} of peak")
    if not alike:
        notes.append(pairs(figure.benchmark.parameters))
    bar = Bar(
        value=axis.position(figure.value),
        span=(axis.position(low), axis.position(high)),
        dots=sorted({round(axis.position(value), 2) for value in figure.by_process}),
        limit=axis.position(peak) if peak else None,
    )
    return Cell(str(figure), note=" · ".join(notes), bar=bar)
