"""Which operations are tried at which types and widths, and which share a program."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from gpuconform.checks import pick
from gpuconform.loader import Source
from gpuconform_suite.numerics.approximate import APPROXIMATE, REDUCED
from gpuconform_suite.numerics.exact import ARITHMETIC, EXACT, REMAINDERS, ROUNDED
from gpuconform_suite.numerics.expressions import EXPRESSIONS
from gpuconform_suite.numerics.forms import ALL_WIDTHS
from gpuconform_suite.numerics.operation import FLOATS, Operation
from gpuconform_suite.numerics.table import Table
from gpuconform_suite.numerics.trial import Trial

Checks = dict[str, list[Trial]]
"""Trials by the id of their check."""

CUDA_HALF = Source.from_fixture("numerics/cuda_half.h")
COMMON = ("pow", "exp", "log", "sin", "sqrt", "divide")
"""The functions that get most attention where a profile cannot afford it for all."""
# Small enough that repeating one check compiles little else.
_BATCH = 160


def together(
    entries: Iterable[tuple[Operation, str, Sequence[int]]],
    cuda: bool,
    header: Source | None = None,
    batch: int = 800,
) -> Checks:
    """Put operations, each at a type and some widths, into one table."""
    planned = [(operation, operation.forms(t, widths, cuda)) for operation, t, widths in entries]
    table = Table((form for _, forms in planned for form in forms), header, batch)
    checks: Checks = defaultdict(list)
    for operation, forms in planned:
        if forms:
            checks[f"{operation.name}-{forms[0].operands[0]}"].append(
                Trial(operation, forms, table)
            )
    return dict(checks)


def built_ins(cuda: bool) -> Checks:
    """Every operator and built-in function."""
    checks: Checks = {}
    for type_name in FLOATS:
        checks |= _cuda_built_ins(type_name) if cuda else _opencl_built_ins(type_name)
    return checks


def alone(cuda: bool) -> Checks:
    """Scalar functions with a kernel each, which a compiler can vectorise across work-items."""
    checks: Checks = {}
    for operation in APPROXIMATE:
        if operation.name in pick(("pow",), COMMON, (operation.name,)):
            for type_name in pick(["float"], ["float"], ["float", "double"]):
                checks |= together([(operation, type_name, [1])], cuda)
    return checks


def wide_remainders() -> list[Trial]:
    checks = together(((operation, "double", (8, 16)) for operation in REMAINDERS), cuda=False)
    return [trial for trials in checks.values() for trial in trials]


def expressions(cuda: bool) -> Checks:
    header = Source.from_fixture("numerics/strict.h")
    entries = [(e, t, [1] if cuda else [1, 4]) for t in FLOATS for e in EXPRESSIONS]
    return together(entries, cuda, header.with_options("--fmad=false") if cuda else header)


def _opencl_built_ins(type_name: str) -> Checks:
    operations = [*APPROXIMATE, *REDUCED, *ROUNDED, *EXACT]
    entries = [(operation, type_name, _widths(operation, type_name)) for operation in operations]
    return together(entries, cuda=False, batch=_BATCH)


def _widths(operation: Operation, type_name: str) -> Sequence[int]:
    """As many as each profile can afford to compile."""
    if operation in REDUCED:
        return pick((1,), (1, 4), ALL_WIDTHS)
    if type_name == "float":
        return pick(ALL_WIDTHS if operation.name in COMMON else (1, 4), ALL_WIDTHS, ALL_WIDTHS)
    costly = operation.limits and operation.name not in COMMON
    return pick((1,), (1, 2, 4) if costly else ALL_WIDTHS, ALL_WIDTHS)


def _cuda_built_ins(type_name: str) -> Checks:
    """CUDA's vectors have no arithmetic, but for pairs of halves."""
    if type_name != "half":
        return together(((o, type_name, [1]) for o in [*APPROXIMATE, *ROUNDED, *EXACT]), True)
    *operators, fma = ARITHMETIC
    operations = [*operators, replace(fma, cuda="__hfma$n(x, y, z)")]
    return together(((o, "half", [1, 2]) for o in operations), True, CUDA_HALF)
