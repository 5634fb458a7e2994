"""Running the suite twice, as deeply as the time allows."""

import math
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from gpuconform.areas import declared
from gpuconform.errors import GpuconformError, InputError
from gpuconform.process.child import Stop
from gpuconform.report.anonymous import RUNNER
from gpuconform.report.model import ProfileName
from gpuconform.report.store import Run, load_run
from gpuconform.runner.options import RunOptions
from gpuconform.verdict.qualification import Pair

_BENCHMARKS = "benchmarks"
_STANDARD_IN_SMOKES = 8
"""At most so many times longer than the smoke profile, by the times in docs/reference/checks.md."""
_SHARE_FOR_RUNS = 0.95
"""The rest is for stopping a run, and writing the archive."""
_AMPLE_MINUTES = 5
_GRACE_SECONDS = 30


def smoke_parts(asked: RunOptions, minutes: float) -> dict[str, list[str]]:
    """Where the whole smoke profile may not fit, the cheapest areas get a pair of runs first."""
    if asked.areas or minutes >= _AMPLE_MINUTES:
        return {"smoke": asked.areas}
    by_cost = sorted(asked.selected_areas, key=lambda area: declared()[area].cost)
    half = len(by_cost) // 2
    return {"smoke-quick": by_cost[:half], "smoke-rest": by_cost[half:]}


class _OutOfTimeError(Exception):
    pass


class Twice:
    """Each run is ``gpuconform run`` in a process of its own, as it will be around an upgrade."""

    def __init__(self, asked: RunOptions, policy: Path | None, scratch: Path, stop: Stop) -> None:
        self.pairs: dict[str, Pair] = {}
        self.left_out: list[str] = []
        self._asked = asked
        self._scratch = scratch
        self._stop = stop
        self._options = [f"--device={selector}" for selector in asked.devices]
        self._options += [f"--runner={RUNNER}", *([f"--policy={policy}"] if policy else [])]
        self._deadline = math.inf

    def run(self, minutes: float | None) -> None:
        """Within a bound, the smoke profile goes first, and its time shows what else fits."""
        areas = self._asked.areas
        if minutes is None:
            self._attempt("standard", "standard", areas)
            return
        started = time.monotonic()
        self._deadline = started + 60 * minutes * _SHARE_FOR_RUNS
        for name, chosen in smoke_parts(self._asked, minutes).items():
            if not self._attempt(name, "smoke", chosen):
                return
        spent, left = time.monotonic() - started, self._deadline - time.monotonic()
        if left >= _STANDARD_IN_SMOKES * spent:
            self._attempt("standard", "standard", areas)
            return
        needed = math.ceil((1 + _STANDARD_IN_SMOKES) * spent / _SHARE_FOR_RUNS / 60)
        self.left_out.append(f"not run: the standard profile, which needs --minutes {needed}")
        if left >= spent and _BENCHMARKS in self._asked.selected_areas:
            self._attempt(_BENCHMARKS, "standard", [_BENCHMARKS])

    def _attempt(self, name: str, profile: ProfileName, areas: list[str]) -> bool:
        options = [f"--profile={profile}", *(f"--only={area}" for area in areas)]
        try:
            # A first run that takes more than half of the time leaves none for the second.
            halfway = (time.monotonic() + self._deadline) / 2
            first = self._one(f"{name}-first", options, halfway)
            gated = [*options, f"--baseline={first.folder}"]
            self.pairs[name] = Pair(first, self._one(f"{name}-repeat", gated, self._deadline))
        except _OutOfTimeError:
            which = ", ".join(areas) or "every area"
            self.left_out.append(f"stopped at the time limit: the {profile} profile of {which}")
        return name in self.pairs

    def _one(self, name: str, options: list[str], deadline: float) -> Run:
        folder = self._scratch / name
        print(f"qualify: the run {name}", file=sys.stderr, flush=True)
        command = [sys.executable, "-P", "-m", "gpuconform", "run", "--no-gate", f"--out={folder}"]
        process = subprocess.Popen([*command, *self._options, *options], stdout=subprocess.DEVNULL)
        try:
            while process.poll() is None:
                self._stop.check()
                if time.monotonic() > deadline:
                    raise _OutOfTimeError
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.2)
        finally:
            _end(process)
        self._stop.check()
        if not (folder / "run.json").exists():
            kind = InputError if process.returncode == 2 else GpuconformError
            raise kind(f"the run {name} did not start")
        return load_run(folder)


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
