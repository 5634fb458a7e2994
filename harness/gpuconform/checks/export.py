"""Writing the driver calls of one check as a script that needs no gpuconform."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from gpuconform.backends.transcript import Transcript
from gpuconform.checks.context import current_device
from gpuconform.masking import masked
from gpuconform.runner.job import Planned
from gpuconform_fixtures import ROOT


@contextmanager
def exporting(
    path: str | None, check: Planned, failure: Callable[[], BaseException | None]
) -> Iterator[None]:
    """Record the block, if there is a path. The bindings stay patched, so nothing may follow."""
    if path is None:
        yield
        return
    device = current_device()
    identity = device.identity
    facts = {
        "CHECK": check.id,
        "CLAUSE": check.clause,
        "RECORDED_ON": f"{identity.name}, driver {identity.driver_version}",
    }
    with Path(path).open("w", encoding="utf-8") as file:
        transcript = Transcript(file)
        for part in ("common", identity.backend):
            transcript.write((ROOT / "scripts" / f"{part}.py.in").read_text(encoding="utf-8"))
        for name, value in facts.items():
            transcript.write(f"{name} = {value!r}")
        transcript.write(
            'print(CHECK, CLAUSE, f"Recorded on {RECORDED_ON}", sep="\\n", flush=True)\n'
        )
        module = import_module(f"{device.backend.package}.transcribe")
        transcriber = module.Transcriber(device, transcript)
        yield
        transcriber.close()
        transcript.write(f"\nprint('The failure was:', {masked(str(failure()))!r})")
        transcript.finish(getattr(failure(), "element", None))
