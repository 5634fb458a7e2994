"""Saying that a run will fail as soon as that is certain."""

from collections.abc import Callable

from gpuconform.process.child import Stop
from gpuconform.report.model import CheckResult
from gpuconform.report.store import Run

Certain = Callable[[Run, str | None, CheckResult | None], str | None]
"""Returns why one device's result, or else the devices themselves, must fail the run."""


class Alarm:
    """It sounds once. With ``stop``, it then ends the run."""

    def __init__(
        self, run: Run, certain: Certain, say: Callable[[str], None], stop: Stop | None
    ) -> None:
        self._run, self._certain, self._say, self._stop = run, certain, say, stop
        self._has_sounded = False

    def consider(self, device_id: str | None = None, result: CheckResult | None = None) -> None:
        if not self._has_sounded and (why := self._certain(self._run, device_id, result)):
            self._has_sounded = True
            self._say(why)
            if self._stop:
                self._stop.request("--fail-fast ended it at the first certain failure")
