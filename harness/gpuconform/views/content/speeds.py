"""Benchmark ratios with their intervals, drawn against the threshold."""

import math

from gpuconform.report.figures import in_unit
from gpuconform.report.states import Tone
from gpuconform.report.text import number
from gpuconform.report.verdict import Speed
from gpuconform.speed.model import Status
from gpuconform.views.content.document import Bar, Cell, Table, cells

_TONES: dict[Status, Tone] = {
    "slower": "bad",
    "unclear": "warn",
    "faster": "good",
    "same": "plain",
}
_WIDEST_AXIS = 4.0
_LEGEND = "The solid mark is no change, and the dashed one is the threshold."


def speed_tables(speeds: list[tuple[str, Speed]], threshold: float, replicates: str) -> list[Table]:
    """Tabulate (place, speed) pairs worst first, with the judged benchmarks apart."""
    header = ["Benchmark", "Status", "Change in time", "Baseline", "Candidate", replicates]
    caption = (
        "A benchmark is slower when its whole interval lies beyond the threshold, "
        f"{percent_change(threshold)}."
    )
    ordered = sorted(speeds, key=lambda item: (list(_TONES).index(item[1].status), -item[1].ratio))
    judged = [(name, speed) for name, speed in ordered if speed.judged]
    others = [(name, speed) for name, speed in ordered if not speed.judged]
    return [
        Table("Speed", header, _rows(judged, threshold), caption, _LEGEND),
        Table("Speed, not judged", header, _rows(others, threshold), caption, _LEGEND, folded=True),
    ]


def percent_change(ratio: float) -> str:
    return f"{ratio - 1:+z.1%}"


def times_as_fast(speed: float) -> str:
    """Say a ratio of speeds in words, which leave no doubt about its direction."""
    factor = max(speed, 1 / speed)
    if round(factor, 2) == 1:
        return "as fast"
    return f"{number(factor)}× {'faster' if speed > 1 else 'slower'}"


def _rows(speeds: list[tuple[str, Speed]], threshold: float) -> list[list[Cell]]:
    ratios = [r for _, speed in speeds for r in (speed.ratio, speed.low, speed.high) if r]
    widest = max((abs(math.log(ratio)) for ratio in ratios), default=0.0)
    reach = max(min(widest, math.log(_WIDEST_AXIS)), 2 * math.log(threshold), 0.01) * 1.05
    return [_row(name, speed, threshold, reach) for name, speed in speeds]


def _row(place: str, speed: Speed, threshold: float, reach: float) -> list[Cell]:
    def position(ratio: float) -> float:
        return min(max(0.5 + math.log(ratio) / (2 * reach), 0), 1)

    span, interval = None, "no interval"
    if speed.low and speed.high:
        span = position(speed.low), position(speed.high)
        interval = f"{percent_change(speed.low)} to {percent_change(speed.high)}"
    tone = _TONES[speed.status] if speed.judged else "muted"
    bar = Bar(
        value=position(speed.ratio), filled=False, span=span, origin=0.5, limit=position(threshold)
    )
    return cells(
        Cell(speed.id, note=place),
        Cell(speed.status, tone),
        Cell(percent_change(speed.ratio), tone, interval, bar),
        _figure(speed, speed.baseline_seconds),
        _figure(speed, speed.candidate_seconds),
        f"{speed.baseline_count} → {speed.candidate_count}",
    )


def _figure(speed: Speed, seconds: float) -> str:
    return f"{number(in_unit(seconds, speed.unit, speed.work))} {speed.unit}"
