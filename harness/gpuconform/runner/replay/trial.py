"""Running a script for the vendor, to see that it shows its fault before it is handed over."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from gpuconform.process.child import Stop
from gpuconform.report.model import CheckResult
from gpuconform.runner.discovery.prober import Found
from gpuconform.runner.environment import child_environment

_HANG_SECONDS, _TRIAL_SECONDS = 30, 300
_OF_DATA = ("wrong-value", "inaccurate", "miscompiled", "assertion", "out-of-bounds", "not-atomic")


@dataclass(frozen=True)
class Trial:
    device: Found
    stop: Stop
    good: Mapping[str, str]
    """The variables that select a driver without the fault, if one is installed."""
    objections: list[str]
    """Why each script was turned down."""

    def tells_apart(self, script: Path, outcome: str = "fail") -> bool:
        """Tell whether a script ends so on this driver, and finds nothing on the good one."""
        if self._ending(script, outcome, {}) != outcome:
            self.objections.append("the script that was tried did not show it here")
            return False
        on_good = self._ending(script, "pass", self.good) if self.good else "pass"
        if on_good != "pass":
            how = "could not run" if on_good == "error" else "also found a fault"
            self.objections.append(f"its script {how} on the driver of --good-env")
        return on_good == "pass"

    def _ending(self, script: Path, awaited: str, variables: Mapping[str, str]) -> str:
        self.stop.check()
        target = self.device.target
        with (
            tempfile.TemporaryDirectory(prefix="gpuconform-", ignore_cleanup_errors=True) as cache,
            subprocess.Popen(
                [sys.executable, "-P", str(script), str(target.index)],
                env={**child_environment(target, Path(cache)), **variables},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            ) as process,
        ):
            try:
                status = process.wait(_HANG_SECONDS if awaited == "timeout" else _TRIAL_SECONDS)
            except subprocess.TimeoutExpired:
                parent = psutil.Process(process.pid)
                for each in [*parent.children(recursive=True), parent]:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
                return "timeout"
        return "crash" if status < 0 else {0: "pass", 1: "fail"}.get(status, "error")


def tests_the_fault(script: str, result: CheckResult) -> bool:
    """A script that only finds everything as it was may find that on a sound driver too.

    It does so if the fault lay in another process, a callback or a time, none of which it records.
    """
    test = script.rstrip().rpartition("\n")[2]
    if not test.startswith("judge_answers(") or result.ending != "fail":
        return True
    has_outputs = not test.endswith(", [])")
    if not has_outputs:
        return not test.startswith("judge_answers({}")
    is_of_data = bool(result.signature and result.signature.kind in _OF_DATA)
    return is_of_data and result.area != "runtime"
