"""Loading and launching one case of a manifest."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from gpuconform.backends import Argument, Kernel, KernelDevice
from gpuconform.backends.cuda import nvrtc
from gpuconform.checks import Guarded, NonconformanceError, require_memory, skip_for, suite_options
from gpuconform.custom import Case, Input, Output
from gpuconform.custom.includes import with_folders_from
from gpuconform.device import LaunchError
from gpuconform.loader import Format, Source


def load(device: KernelDevice, case: Case) -> Kernel:
    """Hand the driver this form of the kernel, with nothing to fall back on."""
    if case.form in ("ptx", "cubin"):
        return device.build(Format(case.form), case.program).kernel(case.symbol)
    target = nvrtc.named_target(case.options) if case.form == "cuda" else None
    if target and not target.runs_on(device.description.cuda_compute_capability or (0, 0)):
        skip_for(f"the instructions of compute_{target}")
    options = with_folders_from(Path(suite_options().working_folder), case.options)
    text = case.program.decode("utf-8-sig", errors="replace")
    return device.kernel(Source(text, options, prelude=False), case.symbol)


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
