"""The ways by which a check or a benchmark has a problem computed."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

from gpuconform.backends import KernelDevice
from gpuconform.backends.cuda.cublas import CublasUnavailableError
from gpuconform.checks import current_dialect, note, observe, require, sized, skip_for
from gpuconform.gemm import Gemm, GemmProblem, NoSolutionError, Plan
from gpuconform.gemm.library import generic_library
from gpuconform.gemm.operands import Operands
from gpuconform.gemm.types import Types
from gpuconform.gemm.vendor import CublasGemm
from gpuconform.target import CUDA_C
from gpuconform_fixtures import KERNELS, ROOT


def _libraries() -> list[Path]:
    """What only CUDA can select is no part of the other backends' checks."""
    files = sorted((ROOT / "libraries").glob("*/*.yaml"))
    if current_dialect() is CUDA_C:
        return [*files, KERNELS / "pipelined"]
    return [file for file in files if not file.parent.name.startswith("sm_")]


GEMM_CONTENT = KERNELS / "gemm", _libraries


class Prepared(NamedTuple):
    enqueue: Callable[[], None]
    truncating: bool
    """Whether tensor cores may be at work."""


class Route(Protocol):
    def tile(self, device: KernelDevice, types: Types) -> tuple[int, int, int]:
        """Return the m, n and k around whose multiples a kernel is most likely to go wrong."""

    def prepare(self, device: KernelDevice, problem: GemmProblem, operands: Operands) -> Prepared:
        """Build what is needed, and record which solution that is."""


class Selected:
    """Whatever the device's libraries select for each problem."""

    def tile(self, device: KernelDevice, types: Types) -> tuple[int, int, int]:
        return 128, 128, 32

    def prepare(self, device: KernelDevice, problem: GemmProblem, operands: Operands) -> Prepared:
        return _prepared(_select(_handle(device, generic=False), problem), operands)


class Pinned(NamedTuple):
    """The solution that is selected for one size, put to work on problems of every size."""

    sizes: tuple[int, int, int]
    generic: bool = False
    """Whether only the generic library is asked, whose kernels are those of GPUs."""
    interpreted_sizes: tuple[int, int, int] | None = None

    def tile(self, device: KernelDevice, types: Types) -> tuple[int, int, int]:
        solution = self._select(device, types).solution
        return *solution.macro_tile, solution.depth_u * solution.global_split_u

    def prepare(self, device: KernelDevice, problem: GemmProblem, operands: Operands) -> Prepared:
        solution = self._select(device, problem.types).solution
        return _prepared(_handle(device, self.generic).plan(problem, solution), operands)

    def _select(self, device: KernelDevice, types: Types) -> Plan:
        sizes = sized(device, self.sizes, interpreter=self.interpreted_sizes)
        return _select(_handle(device, self.generic), GemmProblem(types, *sizes))


class Vendor:
    """cuBLAS."""

    def tile(self, device: KernelDevice, types: Types) -> tuple[int, int, int]:
        return 128, 128, 64

    def prepare(self, device: KernelDevice, problem: GemmProblem, operands: Operands) -> Prepared:
        try:
            enqueue = _cublas(device).bind(problem, operands.a, operands.b, operands.d)
        except CublasUnavailableError:
            skip_for("cuBLAS")

        def enqueue_or_skip() -> None:
            try:
                enqueue()
            except CublasUnavailableError:
                skip_for(f"support in cuBLAS for {problem.label}")

        return Prepared(enqueue_or_skip, truncating=problem.types.input.size < 4)


ROUTES: dict[str, Route] = {
    "large": Pinned((4096, 4096, 4096), interpreted_sizes=(256, 256, 256)),
    "skinny": Pinned((2048, 1, 2048)),
    "tiled": Pinned((256, 256, 256), generic=True),
    "split": Pinned((64, 8, 65536), generic=True),
    "selected": Selected(),
    "cublas": Vendor(),
}


@cache
def _handle(device: KernelDevice, generic: bool) -> Gemm:
    return Gemm(device, [generic_library()] if generic else None)


@cache
def _cublas(device: KernelDevice) -> CublasGemm:
    return CublasGemm(device)


def _select(handle: Gemm, problem: GemmProblem) -> Plan:
    """Select, and record the choice, so that a gate sees if it differs from the baseline's."""
    if problem.types.is_double:
        require(handle.device, "fp64")
    try:
        plan = handle.plan(problem)
    except NoSolutionError as error:
        note("selection", error.cause)
        skip_for(f"what a GEMM solution for {problem.types.name} needs")
    observe("solution", plan.solution.name)
    observe("library", plan.selection.library)
    note("selection", "; ".join(plan.selection.steps))
    return plan


def _prepared(plan: Plan, operands: Operands) -> Prepared:
    return Prepared(lambda: plan.run(*operands), plan.truncates)
