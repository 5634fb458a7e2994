"""The CUDA and OpenCL implementation: one kernel source for the steps, our GEMM for the rest."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import msgspec
import numpy as np

from gpuconform.backends import Argument, Buffer, Kernel, KernelDevice
from gpuconform.device import Dim3, Launch, divide_ceil
from gpuconform.gemm import Gemm, GemmProblem, Operand, Plan, types
from gpuconform.loader import Source
from gpuconform.rnn.attributes import (
    SIGMOID_MAX,
    SIGMOID_MIN,
    Activation,
    Array,
    FloatType,
    RnnError,
    Step,
    Variant,
)
from gpuconform.rnn.engine import Call, Choice, Engine, Operands

KERNEL_NAME = "rnn_step"
# The same for every width: some drivers compile a kernel again for each group size.
GROUP_SIZE = 256
GEMM_TYPES = {"float32": types.FLOAT, "float64": types.DOUBLE}
NUMBERS = {
    member.name: number for members in (Step, Activation) for number, member in enumerate(members)
}


def recipe(step: Step, variant: Variant) -> list[int]:
    """The fields of the kernel's `Recipe`."""
    members = (step, variant.gate, variant.candidate, variant.cell)
    return [*(NUMBERS[member.name] for member in members), int(variant.peephole)]


def cell_source(step: Step, variant: Variant, *, specialised: bool) -> Source:
    """Unless it is specialised, the source depends on the type alone."""
    fixed = {"FIXED_RECIPE": ", ".join(map(str, recipe(step, variant)))} if specialised else {}
    return Source.from_fixture(
        "rnn/cell.kernel",
        REAL=GEMM_TYPES[variant.dtype.name].name,
        SIGMOID_MIN=f"({SIGMOID_MIN}f)",
        SIGMOID_MAX=f"({SIGMOID_MAX}f)",
        **NUMBERS,
        **fixed,
    )


@dataclass(frozen=True)
class DeviceMatrix:
    """A window on a buffer that holds rows of `stride` elements."""

    buffer: Buffer
    dtype: FloatType
    stride: int
    rows: range
    columns: range

    def __getitem__(self, window: tuple[slice, slice], /) -> "DeviceMatrix":
        return replace(self, rows=self.rows[window[0]], columns=self.columns[window[1]])

    @property
    def offset(self) -> int:
        """Of the first element, in elements."""
        return self.rows.start * self.stride + self.columns.start

    @property
    def byte_offset(self) -> int:
        return self.offset * self.dtype.itemsize

    @property
    def operand(self) -> Operand:
        return Operand(self.buffer, self.offset)


class DeviceEngine(Engine[DeviceMatrix]):
    """Specialised, it is quick to run; otherwise it is quick to prepare.

    Specialised, each step and variant is a program, and each bound call has a kernel object with
    its arguments set. Otherwise one kernel serves a type, and takes its arguments at each launch.
    """

    def __init__(self, device: KernelDevice, *, specialise: bool = True) -> None:
        self.device = device
        self.specialises = specialise
        self._gemm = Gemm(device)
        self.hardware = self._gemm.hardware
        self._plans: dict[GemmProblem, Plan] = {}
        self._lock = threading.Lock()
        kind = "specialised kernels" if specialise else "one kernel for each type"
        self.choice = Choice(device.identity.backend, f"{kind} on {device.identity.name}")

    def empty(self, rows: int, columns: int, dtype: FloatType) -> DeviceMatrix:
        self._require_type(dtype)
        buffer = self.device.allocate(rows * columns * dtype.itemsize)
        return DeviceMatrix(buffer, dtype, columns, range(rows), range(columns))

    def write(self, target: DeviceMatrix, values: Array) -> None:
        target.buffer.write(values.ravel(), target.byte_offset)

    def read(self, source: DeviceMatrix) -> Array:
        values = np.empty((len(source.rows), source.stride), source.dtype)
        source.buffer.read_into(values, source.byte_offset)
        return values

    def compile(self, step: Step, variant: Variant) -> Callable[[Operands[DeviceMatrix]], Call]:
        self._require_type(variant.dtype)
        source = cell_source(step, variant, specialised=self.specialises)
        shared = self.device.kernel(source, KERNEL_NAME)
        group = min(GROUP_SIZE, shared.group_size_limit)

        def bind(operands: Operands[DeviceMatrix]) -> Call:
            launch, arguments = _step_launch(operands, recipe(step, variant), group)
            if not self.specialises:
                return partial(self._in_turn, shared.launch, launch, *arguments)
            kernel = self.own_kernel(source, KERNEL_NAME)
            kernel.set_arguments(*arguments)
            return partial(kernel.enqueue, launch)

        return bind

    def own_kernel(self, source: Source, name: str) -> Kernel:
        """Return a kernel object that is not shared, from the program that the device keeps."""
        return self.device.kernel(source, name).program.kernel(name)

    def projection(self, weights: Array) -> Callable[[DeviceMatrix, DeviceMatrix], Call]:
        return partial(self._bind_product, self.upload(weights))

    def broadcast(self, row: Array, target: DeviceMatrix) -> Call:
        """Each copy doubles the rows that are filled, which needs no kernel."""
        first = self.upload(row.reshape(1, -1)).buffer
        buffer, start, size = target.buffer, target.byte_offset, len(target.rows) * row.nbytes

        def copy_rows() -> None:
            buffer.copy_from(first, row.nbytes, start)
            filled = row.nbytes
            while filled < size:
                buffer.copy_from(buffer, min(filled, size - filled), start + filled, start)
                filled *= 2

        return copy_rows

    def _bind_product(
        self, weights: DeviceMatrix, source: DeviceMatrix, target: DeviceMatrix, beta: int = 1
    ) -> Call:
        """GEMM is column-major, and so sees targetᵀ = weightsᵀ · sourceᵀ + β targetᵀ."""
        problem = GemmProblem(
            GEMM_TYPES[weights.dtype.name],
            m=len(target.columns),
            n=len(target.rows),
            k=len(source.columns),
            ldb=source.stride,
            ldc=target.stride,
            beta=beta,
        )
        with self._lock:
            if problem not in self._plans:
                self._plans[problem] = self._repeatable_plan(problem)
        plan, operands = self._plans[problem], (weights.operand, source.operand, target.operand)
        if self.specialises:
            return plan.bind(*operands)
        return partial(self._in_turn, plan.run, *operands)

    def _in_turn(self, launch: Callable[..., None], *arguments: object) -> None:
        """No other thread may set a shared kernel's arguments before it is enqueued."""
        with self._lock:
            launch(*arguments)

    def _repeatable_plan(self, problem: GemmProblem) -> Plan:
        """GlobalSplitU adds partial sums atomically, in an order that changes from run to run."""
        plan = self._gemm.plan(problem)
        if plan.solution.global_split_u == 1:
            return plan
        return self._gemm.plan(problem, msgspec.structs.replace(plan.solution, global_split_u=1))

    def _require_type(self, dtype: FloatType) -> None:
        if dtype == np.float64 and "fp64" not in self.device.capabilities:
            raise RnnError(f"{self.device.identity.name} has no float64")


def _step_launch(
    operands: Operands[DeviceMatrix], fields: list[int], group: int
) -> tuple[Launch, list[Argument]]:
    gates, previous, peephole, hidden, cell = operands
    groups_per_row = divide_ceil(hidden.stride, group)
    arguments: list[Argument] = []
    for matrix in (gates, previous, hidden, cell):
        arguments += [matrix.buffer, np.uint32(matrix.rows.start)]
    arguments += [peephole.buffer, np.uint32(hidden.stride), np.uint32(groups_per_row)]
    arguments += map(np.int32, fields)
    return Launch(Dim3(groups_per_row * len(hidden.rows)), Dim3(group)), arguments
