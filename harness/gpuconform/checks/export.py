"""Writing the driver calls of one check as a script that needs no gpuconform."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from gpuconform.backends.status import DriverError, status_name
from gpuconform.backends.transcript import CALLS, Complaint, Transcript
from gpuconform.checks.assertions import NonconformanceError
from gpuconform.checks.context import current_device
from gpuconform.runner.job import Planned
from gpuconform_fixtures import ROOT

_is_exporting = False


def is_exporting() -> bool:
    """Tell whether this process's calls are being recorded. Those of any other are not."""
    return _is_exporting


@contextmanager
def exporting(
    path: str | None, check: Planned, failure: Callable[[], BaseException | None]
) -> Iterator[None]:
    """Record the block, if there is a path. The bindings stay patched, so nothing may follow."""
    if path is None:
        yield
        return
    global _is_exporting
    _is_exporting, device = True, current_device()
    identity = device.identity
    facts = [
        check.id,
        check.clause,
        f"Recorded on {identity.name}, driver {identity.driver_version}",
    ]
    with Path(path).open("w", encoding="utf-8") as file:
        transcript = Transcript(file)
        for part in ("common", identity.backend):
            transcript.write((ROOT / "scripts" / f"{part}.py.in").read_text(encoding="utf-8"))
        transcript.write(f"print({chr(10).join(facts)!r}, flush=True)\n{CALLS}")
        module = import_module(f"{device.backend.package}.transcribe")
        transcriber = module.Transcriber(device, transcript)
        yield
        transcriber.close()
        error = failure()
        summary = str(error).partition("\n")[0].partition("; shrunk to")[0]
        transcript.write(f"print('The failure was:', {summary!r})")
        if isinstance(error, NonconformanceError) and error.signature.kind == "timeout":
            transcript.write("conclude(False)")  # A script that gets this far has not hung.
        else:
            transcript.finish(getattr(error, "element", None), _complaint(error))


def _complaint(error: BaseException | None) -> Complaint:
    if isinstance(error, DriverError):
        return Complaint(error.status, is_of_status=True)
    if not isinstance(error, NonconformanceError):
        return Complaint()
    if error.signature.kind == "accepted":
        return Complaint(0, is_of_status=True)
    statuses = current_device().backend.statuses
    by_name = {status_name(each): int(each) for each in statuses or ()}
    if error.signature.kind == "wrong-status" and error.signature.status in by_name:
        return Complaint(by_name[error.signature.status], is_of_status=True)
    return Complaint(actual=error.actual or "")
