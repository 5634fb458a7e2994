"""Values are copied when set, belong to one kernel object, and persist across launches."""

from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.backends import ClStatus, DriverError, KernelDevice
from gpuconform.checks import Guarded, assert_exact, backends, clause, examples, observe, skip_for
from gpuconform.device import Dim3, Launch
from gpuconform_suite.arguments.programs import PASSING

if TYPE_CHECKING:
    from gpuconform.backends.opencl.device import OpenCLDevice
    from gpuconform.backends.opencl.kernel import OpenCLKernel
    from gpuconform.backends.opencl.raw_kernel import RawKernel

pytestmark = clause("OpenCL API, Setting Kernel Arguments", cuda="CUDA Driver API, cuLaunchKernel")

ONE_ITEM = Launch(Dim3(1), Dim3(1))
COLUMNS = ("small", "word", "lanes", "source")
OUT, ROW, FIRST_COLUMN, WORD = 0, 1, 2, 3


class Step(NamedTuple):
    kernel: int
    action: str
    """``launch``, or the parameter to set."""
    number: int


steps = st.builds(
    Step,
    st.integers(0, 1),
    st.sampled_from(["launch", "launch", *COLUMNS]),
    st.integers(0, 2**32 - 1),
)


class Modelled:
    """A ``remember`` kernel, beside the row that its next launch must write."""

    def __init__(self, device: KernelDevice, out: Guarded) -> None:
        self.kernel = device.load(device.spec_for(PASSING, "remember"))
        self.row = [0] * len(COLUMNS)
        self._sources: list[object] = []  # Launches that are still queued read them.
        self.kernel.set_argument(OUT, out.buffer)
        for column in COLUMNS:
            self.set(column, 0)

    def set(self, column: str, number: int) -> None:
        index = COLUMNS.index(column)
        self.row[index] = number % 256 if column == "small" else number
        lanes = [number ^ 7, 1, 2, 4] if column == "lanes" else [self.row[index]]
        value = np.array(lanes, np.uint8 if column == "small" else np.uint32)
        if column == "source":
            self._sources.append(source := self.kernel.device.upload(value) if number else None)
            self.kernel.set_argument(FIRST_COLUMN + index, source)
        else:
            self.kernel.set_argument(FIRST_COLUMN + index, value)
        value.fill(0xEB)

    def launch(self, row: int) -> list[int]:
        self.kernel.set_argument(ROW, np.uint32(row))
        self.kernel.enqueue(ONE_ITEM)
        return list(self.row)


@examples(smoke=8, standard=60, full=600)
@given(history=st.lists(steps, min_size=4, max_size=40))
def test_arguments_persist_across_launches(device: KernelDevice, history: list[Step]) -> None:
    """Launches are not waited for, so each must keep the values that it was enqueued with."""
    history = [*history, Step(0, "launch", 0), Step(1, "launch", 0)]
    launches = sum(step.action == "launch" for step in history)
    out = Guarded(device, np.uint32, (launches, len(COLUMNS)))
    kernels = Modelled(device, out), Modelled(device, out)
    expected: list[list[int]] = []
    for step in history:
        if step.action == "launch":
            expected.append(kernels[step.kernel].launch(len(expected)))
        else:
            kernels[step.kernel].set(step.action, step.number)
    assert_exact(out.read(), expected, f"each launch's {', '.join(COLUMNS)}")


def prepared(device: "OpenCLDevice", word: int) -> tuple[Modelled, Guarded, "RawKernel"]:
    out = Guarded(device, np.uint32, len(COLUMNS))
    model = Modelled(device, out)
    call = cast("OpenCLKernel", model.kernel).unvalidated
    call.set_arg(WORD, 4, np.uint32(word).tobytes())
    return model, out, call


@backends("opencl")
def test_driver_copies_a_value_when_it_is_set(device: "OpenCLDevice") -> None:
    model, out, _ = prepared(device, 0xC0FFEE)
    model.launch(0)
    assert_exact(out.read(), [0, 0xC0FFEE, 0, 0], "the arguments, after their memory was cleared")


@backends("opencl")
def test_refused_value_leaves_the_previous_one(device: "OpenCLDevice") -> None:
    """The rule came with OpenCL 3.0; an earlier driver may unset the argument instead."""
    model, out, call = prepared(device, 0xC0FFEE)
    try:
        call.set_arg(WORD, 8, bytes(8))
    except DriverError:
        pass
    else:
        skip_for("a refusal of a wrong size")
    try:
        model.launch(0)
    except DriverError as error:
        if device.version >= (3, 0) or error.status != ClStatus.INVALID_KERNEL_ARGS:
            raise
        observe("previous_value", "unset")
    else:
        assert_exact(out.read(), [0, 0xC0FFEE, 0, 0], "the arguments after a refused call")
