"""A run's progress: live bars on a terminal, plain lines in a log."""

import time
from typing import Self

from rich import progress as bars
from rich.console import Console
from rich.table import Column
from rich.text import Text

from gpuconform.report.model import CheckResult
from gpuconform.report.text import printable

_LINE_EVERY_SECONDS = 10
_LEAST_DONE = 0.05
"""Less says too little of the pace."""


class ConsoleProgress:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(20),
            bars.TaskProgressColumn(),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.fields[left]}"),
            bars.TextColumn(
                "{task.fields[check]}", markup=False, table_column=Column(no_wrap=True, ratio=1)
            ),
            console=console,
            expand=True,
            transient=True,
            refresh_per_second=2,
            disable=not console.is_interactive,
        )
        self._tasks: dict[str, bars.Task] = {}
        self._reported: set[tuple[str, str]] = set()
        self._last_line = time.monotonic()
        self._began = 0.0

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._bars.stop()

    def planned(self, device_id: str, work: float) -> None:
        number = self._bars.add_task(device_id, total=work or 1, check="", left="")
        self._tasks[device_id] = self._bars.tasks[number]
        self._began = time.monotonic()

    def advanced(self, device_id: str, work: float) -> None:
        self._bars.update(self._tasks[device_id].id, advance=work)

    def started(self, device_id: str, check_id: str) -> None:
        task, left = self._tasks[device_id], self._time_left()
        self._bars.update(task.id, check=printable(check_id))
        for each in self._tasks.values():
            self._bars.update(each.id, left=left)
        if self._bars.disable and time.monotonic() > self._last_line + _LINE_EVERY_SECONDS:
            parts = [f"{task.percentage:.0f}%", left, f"at {check_id}"]
            self.say(f"{device_id}: {', '.join(filter(None, parts))}")

    def _time_left(self) -> str:
        """Of the whole run, at its pace so far. Repeats of what was doubtful come on top."""
        tasks = self._tasks.values()
        done = sum(task.completed for task in tasks) / sum(task.total or 1 for task in tasks)
        if not _LEAST_DONE <= done < 1 - 1e-6:
            return ""
        seconds = (time.monotonic() - self._began) * (1 / done - 1)
        return f"about {seconds / 60:.0f} min left" if seconds >= 60 else "under 1 min left"

    def finished(self, device_id: str, result: CheckResult) -> None:
        self._bars.update(self._tasks[device_id].id, check="")
        is_news = result.outcome not in ("pass", "skip") and not result.known_issue
        summary = result.message.partition("\n")[0][:200]
        # One fault of the set-up may strike hundreds of checks, which the verdict counts.
        news = device_id, summary if result.outcome == "error" else result.id
        if is_news and news not in self._reported:
            self._reported.add(news)
            self.say(f"{device_id}: {result.outcome.upper()} {result.id}: {summary}")

    def say(self, message: str) -> None:
        self._last_line = time.monotonic()
        self._console.print(Text(printable(message)), soft_wrap=True)


class SideProgress:
    """Progress that says which side of ``ab`` it is of."""

    def __init__(self, progress: ConsoleProgress, side: str) -> None:
        self._progress = progress
        self._side = side

    def planned(self, device_id: str, work: float) -> None:
        self._progress.planned(f"{self._side} {device_id}", work)

    def advanced(self, device_id: str, work: float) -> None:
        self._progress.advanced(f"{self._side} {device_id}", work)

    def started(self, device_id: str, check_id: str) -> None:
        self._progress.started(f"{self._side} {device_id}", check_id)

    def finished(self, device_id: str, result: CheckResult) -> None:
        self._progress.finished(f"{self._side} {device_id}", result)

    def say(self, message: str) -> None:
        self._progress.say(f"{self._side} {message}")
