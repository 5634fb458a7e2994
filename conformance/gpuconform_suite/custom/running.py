"""Loading and launching one case of a manifest."""

import math
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from gpuconform.backends import Argument, Kernel, KernelDevice
from gpuconform.backends.cuda import nvrtc
from gpuconform.checks import (
    Guarded,
    NonconformanceError,
    evidence,
    require_memory,
    skip_for,
    suite_options,
)
from gpuconform.custom import Case, Input, ManifestError, Output
from gpuconform.custom.includes import folders_in, with_folders_from
from gpuconform.custom.inputs import by_name, headers_of
from gpuconform.device import LaunchError
from gpuconform.loader import Format, Source
from gpuconform.report.text import listed

_ENTRY = re.compile(rb"(?:\.entry\s+|\0\.text\.)([\w$]+)")


def load(device: KernelDevice, case: Case) -> Kernel:
    """Hand the driver this form of the kernel, with nothing to fall back on."""
    if case.form in ("ptx", "cubin"):
        symbol = _entry(case.symbol, case.program)
        return device.build(Format(case.form), case.program).kernel(symbol)
    target = nvrtc.named_target(case.options) if case.form == "cuda" else None
    if target and not target.runs_on(device.description.cuda_compute_capability or (0, 0)):
        skip_for(f"the instructions of compute_{target}")
    options = with_folders_from(Path(suite_options().working_folder), case.options)
    text = case.program.decode("utf-8-sig", errors="replace")
    headers = headers_of(text, [case.folder, *folders_in(options)])
    evidence.current().inputs = by_name(headers, case.folder)
    if headers:
        link = Path(tempfile.mkdtemp(), "headers")  # Drivers disagree on how to quote a space.
        link.symlink_to(case.folder)
        options += (f"-I{link}",)
    source, whole = (
        Source(text, options, prelude=False),
        "\n".join([text, *headers.values(), *options]),
    )
    if "##" not in whole and not _is_named_in(case.symbol, whole):
        raise ManifestError(f"the source of {case.name} has no kernel {case.symbol}: give `symbol`")
    if case.form == "cuda":
        architecture = nvrtc.target_for(device.description.cuda_compute_capability or (0, 0))
        ptx, symbol = nvrtc.with_entry(source, case.symbol, architecture)
        if symbol != case.symbol:
            return device.build(Format.PTX, ptx.encode()).kernel(symbol)
    return device.kernel(source, case.symbol)


def _is_named_in(symbol: str, text: str) -> bool:
    return symbol.startswith("_Z") or symbol.partition("<")[0].rpartition("::")[2] in text


def _entry(symbol: str, program: bytes) -> str:
    """Find a kernel of PTX or of a cubin by its own name, or by the one that C++ has mangled."""
    entries: list[str] = sorted({name.decode() for name in _ENTRY.findall(program)})
    if symbol in entries or not entries:
        return symbol
    mangled = [name for name in entries if name.startswith(f"_Z{len(symbol)}{symbol}")]
    if len(mangled) != 1:
        raise ManifestError(
            f"there is no kernel {symbol}: set `symbol` to one of {listed(entries, 20)}"
        )
    return mangled[0]


def run(kernel: Kernel, case: Case) -> dict[int, NDArray[Any]]:
    """Launch on fresh buffers, and return each output by its argument's index."""
    launch, outputs = prepare(kernel, case)
    launch()
    return {index: guarded.read() for index, guarded in outputs.items()}


def prepare(kernel: Kernel, case: Case) -> tuple[Callable[[], None], dict[int, Guarded]]:
    """Return a function that launches the kernel on fresh buffers, and the outputs among them."""
    device = kernel.device
    outputs: dict[int, Guarded] = {}
    arguments: list[Argument] = []
    for index, value in enumerate(case.arguments):
        if isinstance(value, Output):
            outputs[index] = _guarded(device, value)
            arguments.append(outputs[index].buffer)
        else:
            arguments.append(device.upload(value.array) if isinstance(value, Input) else value)
    passed = kernel.without_local_memory(arguments)

    def launch() -> None:
        try:
            kernel.launch(case.launch, *passed)
        except LaunchError as error:  # A new driver can lower the kernel's limits.
            raise NonconformanceError("launch-does-not-fit", str(error)) from None

    return launch, outputs


def _guarded(device: KernelDevice, output: Output) -> Guarded:
    nbytes = math.prod(output.shape) * output.dtype.itemsize
    require_memory(device, nbytes, largest=nbytes)
    if output.initial is None:
        return Guarded(device, output.dtype, output.shape)
    return Guarded.holding(device, output.initial)
