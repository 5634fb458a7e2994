"""What a run tells whoever is watching."""

from typing import Protocol

from gpuconform.report.model import CheckResult


class Progress(Protocol):
    def planned(self, device_id: str, steps: int) -> None:
        """The device has this many more checks and measurements ahead of it."""

    def started(self, device_id: str, check_id: str) -> None: ...

    def finished(self, device_id: str, result: CheckResult) -> None: ...

    def say(self, message: str) -> None: ...
