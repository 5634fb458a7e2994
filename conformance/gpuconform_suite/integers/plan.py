"""Which integer operations are tried at which types and widths, and in which program."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpuconform.backends import KernelDevice
from gpuconform.checks import pick
from gpuconform.loader import Source
from gpuconform_suite.integers.built_ins import CUDA_ONLY, OPENCL_ONLY
from gpuconform_suite.integers.operation import SCALAR, Operation
from gpuconform_suite.integers.operators import ON_THREE_LANES, OPERATORS
from gpuconform_suite.numerics.forms import ALL_WIDTHS, INTEGERS
from gpuconform_suite.numerics.table import Batch, Table

UNOPTIMISED = {False: "-cl-opt-disable", True: "--device-debug"}
"""The option that turns the optimiser off, by whether the backend is CUDA."""

# The smoke profile has room for one vector width at some types.
_SMOKE_WIDTHS = {"int": (1, 4), "uint": (1, 4), "uchar": (1, 16)}


class Trial(NamedTuple):
    operation: Operation
    forms: Batch
    table: Table

    def run(self, device: KernelDevice, seed: int | None) -> None:
        operands, expected = self.operation.cases(
            self.forms[0].operands[0], device.is_simulator, seed
        )
        self.table.judge_each(device, self.forms, operands, lambda got: got.assert_exact(expected))


def optimised(cuda: bool) -> dict[str, list[Trial]]:
    """Trials by operation and type."""
    checks = defaultdict(list)
    for trial in _trials_for(
        cuda, lambda t: pick(_SMOKE_WIDTHS.get(t, SCALAR), ALL_WIDTHS, ALL_WIDTHS)
    ):
        checks[f"{trial.operation.name}-{trial.forms[0].operands[0]}"].append(trial)
    return dict(checks)


def unoptimised(cuda: bool) -> dict[str, list[Trial]]:
    """Trials by operation."""
    checks = defaultdict(list)
    header = Source("").with_options(UNOPTIMISED[cuda])
    for trial in _trials_for(cuda, lambda _: pick(SCALAR, SCALAR, ALL_WIDTHS), header):
        checks[trial.operation.name].append(trial)
    return dict(checks)


def on_three_lanes() -> list[Trial]:
    return _trials(ON_THREE_LANES, lambda _: ALL_WIDTHS)


def _trials_for(
    cuda: bool, widths: Callable[[str], Sequence[int]], header: Source | None = None
) -> list[Trial]:
    operations = [*OPERATORS, *(CUDA_ONLY if cuda else OPENCL_ONLY)]
    return _trials(operations, (lambda _: SCALAR) if cuda else widths, header)


def _trials(
    operations: Sequence[Operation],
    widths: Callable[[str], Sequence[int]],
    header: Source | None = None,
) -> list[Trial]:
    planned = [
        (operation, operation.forms(type_name, widths(type_name)))
        for operation in operations
        for type_name in INTEGERS
        if pick(operation.in_smoke, True, True)
    ]
    table = Table((form for _, forms in planned for form in forms), header, batch=500)
    return [Trial(operation, forms, table) for operation, forms in planned if forms]
