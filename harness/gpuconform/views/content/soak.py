"""What is said of a soak: the rate, clocks and temperature over time."""

from gpuconform.report.soak import Interval, timeline_of
from gpuconform.report.store import Run
from gpuconform.report.text import number
from gpuconform.views.content.document import Bar, Cell, Table, cells

_HEADER = ["Time", "GEMM", "Core clock", "Memory clock", "Temperature", "Throttling"]


def soak_summary(run: Run) -> list[Cell]:
    return [
        Cell(f"{report.device.id}: {_in_brief(timeline)}")
        for report in run.devices
        if (timeline := timeline_of(report))
    ]


def soak_tables(run: Run) -> list[Table]:
    """One table for each device, with bars on one scale for all."""
    timelines = {report.device.id: timeline_of(report) for report in run.devices}
    fastest = max((each.gflops for line in timelines.values() for each in line), default=0)
    caption = "The rate includes the comparison of each result."
    return [
        Table(f"Soak of {name}", _HEADER, [_row(each, fastest or 1) for each in line], caption)
        for name, line in timelines.items()
    ]


def _in_brief(timeline: list[Interval]) -> str:
    rates = [each.gflops for each in timeline]
    text = f"soaked {_clock(timeline[-1])}, {number(min(rates))} to {number(max(rates))} GFLOP/s"
    hottest = max(each.temperature_c or 0 for each in timeline)
    return f"{text}, up to {hottest} °C" if hottest else text


def _row(interval: Interval, fastest: float) -> list[Cell]:
    gauges = [
        (interval.sm_clock_mhz, "MHz"),
        (interval.memory_clock_mhz, "MHz"),
        (interval.temperature_c, "°C"),
    ]
    return cells(
        _clock(interval),
        Cell(f"{number(interval.gflops)} GFLOP/s", bar=Bar(value=interval.gflops / fastest)),
        *(Cell("unknown", "muted") if at is None else f"{at} {unit}" for at, unit in gauges),
        ", ".join(interval.throttling),
    )


def _clock(interval: Interval) -> str:
    minutes, seconds = divmod(round(interval.seconds), 60)
    return f"{minutes}:{seconds:02}"
