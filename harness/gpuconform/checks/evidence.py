"""What a check records beside its outcome."""

import hashlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from gpuconform.checks.context import current_target, suite_options
from gpuconform.errors import GpuconformError
from gpuconform.report import store
from gpuconform.report.model import Benchmark, CheckResult, DeviceInfo, DeviceReport, StoredOutput


@dataclass
class Evidence:
    check_id: str = ""
    observations: dict[str, Any] = field(default_factory=dict)
    error_shares: dict[str, float] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)
    artifacts: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    benchmark: Benchmark | None = None
    metrics: list[Benchmark] = field(default_factory=list)
    """In place of ``benchmark``, for a command."""
    outputs: dict[str, StoredOutput] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    telling: dict[str, bool] = field(default_factory=dict)
    """For each bounded comparison, whether zeros or flipped signs would ever have failed it."""


_current = Evidence()


def begin(check_id: str) -> Evidence:
    """Start collecting for another check."""
    global _current
    _current = Evidence(check_id)
    return _current


def current() -> Evidence:
    return _current


def observe(name: str, value: object) -> None:
    """Record behaviour that the standard leaves open. It must be steady between runs."""
    _current.observations[name] = _as_json(value)


def note(name: str, value: object) -> None:
    """Record a fact for the reader, which no gate compares."""
    _current.details[name] = _as_json(value)


def note_anything(name: object, value: object) -> None:
    """Note a value, or its text where JSON cannot hold it."""
    try:
        plain = _as_json(value)
        msgspec.json.encode(plain)
    except (AttributeError, TypeError, ValueError, RecursionError):
        plain = str(value).encode(errors="backslashreplace").decode()
    _current.details[str(name)] = plain


def record_error_share(name: str, share: float) -> None:
    """Keep the largest share of an error bound that was used under this name."""
    finite = float(share) if np.isfinite(share) else sys.float_info.max
    _current.error_shares[name] = max(finite, _current.error_shares.get(name, 0.0))


def record_bound(name: str, rejects_zero: bool) -> None:
    """Record whether a bound that was applied under this name would have failed zeros."""
    _current.telling[name] = rejects_zero or _current.telling.get(name, False)


def forget_bounds() -> None:
    _current.telling.clear()


def require_telling_bounds() -> None:
    """Raise if a bound of this check was always so wide that it could not tell right from zero."""
    if loose := [name for name, telling in _current.telling.items() if not telling]:
        raise GpuconformError(f"the bound on {loose[0]} accepts zeros, and so proves nothing")


def fingerprint(name: str, output: NDArray[Any]) -> None:
    """Hash an output on fixed inputs, so that a gate sees results drift while they conform."""
    data = np.ascontiguousarray(output).tobytes()
    _current.fingerprints[name] = hashlib.sha256(data).hexdigest()[:16]


def save_artifact(name: str, data: bytes) -> None:
    """Keep bytes in the run folder, for a later run that has this one as its baseline."""
    if folder := suite_options().run_folder:
        _current.artifacts[name] = store.save_artifact(Path(folder), data)


def save_output(name: str, output: NDArray[Any], comparison: StoredOutput) -> None:
    """Keep an array that every gate compares with the baseline's array of this name."""
    save_artifact(name, output.tobytes())
    _current.outputs[name] = comparison


def baseline_artifacts(
    name: str, check_id: str | None = None, revision: int | None = None, is_code: bool = False
) -> Iterator[bytes]:
    """Yield what this check, or another, saved under a name on this device in each baseline."""
    for folder, device_id in current_target().baselines:
        if is_code and folder in suite_options().untrusted:
            continue
        result = _baseline_results(folder, device_id).get(check_id or _current.check_id)
        if result and name in result.artifacts and revision in (None, result.revision):
            yield store.load_artifact(Path(folder), result.artifacts[name])


def baseline_devices() -> list[DeviceInfo]:
    """Return this device as each baseline saw it."""
    return [r.device for place in current_target().baselines for r in _baseline_reports(*place)]


@cache
def _baseline_reports(folder: str, device_id: str) -> list[DeviceReport]:
    return [r for r in store.load_run(Path(folder)).devices if r.device.id == device_id]


@cache
def _baseline_results(folder: str, device_id: str) -> dict[str, CheckResult]:
    return {c.id: c for report in _baseline_reports(folder, device_id) for c in report.checks}


def _as_json(value: object) -> Any:
    return msgspec.to_builtins(value, enc_hook=lambda item: item.tolist(), str_keys=True)
