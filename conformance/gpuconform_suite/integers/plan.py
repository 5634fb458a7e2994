"""Which integer operations are tried at which types and widths, and in which program."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpuconform.backends import KernelDevice
from gpuconform.checks import pick, reaches, sized
from gpuconform.checks.oracle import once_for_all_devices
from gpuconform.loader import Source
from gpuconform.scalars import INTEGERS, WIDTHS
from gpuconform.target import CUDA_C, OPENCL_C, Dialect
from gpuconform_suite.integers.built_ins import CUDA_ONLY, OPENCL_ONLY
from gpuconform_suite.integers.operation import SCALAR, Operation, draw
from gpuconform_suite.integers.operators import ON_THREE_LANES, OPERATORS
from gpuconform_suite.shared.samples import FIXED
from gpuconform_suite.shared.table import Batch, Table

_OWN_OPERATIONS = {OPENCL_C: OPENCL_ONLY, CUDA_C: CUDA_ONLY}
# The smoke profile has room for one vector width at some types.
_SMOKE_WIDTHS = {"int": (1, 4), "uint": (1, 4), "uchar": (1, 16)}


class Trial(NamedTuple):
    operation: Operation
    forms: Batch
    table: Table

    def content(self) -> object:
        return self.table.content(self.forms), draw(self.forms[0].operands[0], 2, True, FIXED)

    def run(self, device: KernelDevice, seed: int | None) -> None:
        few = sized(device, False, interpreter=True)
        operation, given = self.operation, (self.forms[0].operands[0], few, seed)
        key = operation.name, self.forms, few, seed
        operands, expected = once_for_all_devices(key, lambda: operation.cases(*given))
        self.table.judge_each(device, self.forms, operands, lambda got: got.assert_exact(expected))


def optimised(dialect: Dialect) -> dict[str, list[Trial]]:
    """Return the trials by operation and type."""
    checks = defaultdict(list)
    for trial in _trials_for(dialect, lambda t: pick(_SMOKE_WIDTHS.get(t, SCALAR), WIDTHS, WIDTHS)):
        checks[f"{trial.operation.name}-{trial.forms[0].operands[0]}"].append(trial)
    return dict(checks)


def unoptimised(dialect: Dialect) -> dict[str, list[Trial]]:
    """Return the trials by operation."""
    checks = defaultdict(list)
    header = Source("").with_options(dialect.options.unoptimised)
    for trial in _trials_for(dialect, lambda _: pick(SCALAR, SCALAR, WIDTHS), header):
        checks[trial.operation.name].append(trial)
    return dict(checks)


def on_three_lanes() -> list[Trial]:
    return _trials(ON_THREE_LANES, lambda _: WIDTHS)


def _trials_for(
    dialect: Dialect, widths: Callable[[str], Sequence[int]], header: Source | None = None
) -> list[Trial]:
    operations = [*OPERATORS, *_OWN_OPERATIONS.get(dialect, ())]
    return _trials(operations, lambda t: [w for w in widths(t) if w in dialect.widths], header)


def _trials(
    operations: Sequence[Operation],
    widths: Callable[[str], Sequence[int]],
    header: Source | None = None,
) -> list[Trial]:
    planned = [
        (operation, operation.forms(type_name, widths(type_name)))
        for operation in operations
        for type_name in INTEGERS
        if reaches(operation.profile)
    ]
    table = Table((form for _, forms in planned for form in forms), header, batch=500)
    return [Trial(operation, forms, table) for operation, forms in planned if forms]
