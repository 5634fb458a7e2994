"""Which operations are tried at which types and widths, and which share a program."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from gpuconform.checks import pick
from gpuconform.loader import Source
from gpuconform.scalars import FLOATS, WIDTHS
from gpuconform.target import CUDA_C, OPENCL_C, Dialect
from gpuconform_suite.numerics.approximate import APPROXIMATE, REDUCED
from gpuconform_suite.numerics.exact import ARITHMETIC, EXACT, REMAINDERS, ROUNDED
from gpuconform_suite.numerics.expressions import EXPRESSIONS
from gpuconform_suite.numerics.operation import Operation
from gpuconform_suite.numerics.trial import RANGE_REDUCING, Trial
from gpuconform_suite.shared.table import Table

Checks = dict[str, list[Trial]]
"""Trials by the id of their check."""

CUDA_HALF = Source.from_fixture("numerics/cuda_half.h")
COMMON = ("pow", "exp", "log", "sin", "sqrt", "divide")
"""The functions that get most attention where a profile cannot afford it for all."""
_LONG = {*RANGE_REDUCING, *(operation.name for operation in REMAINDERS)}
"""Mesa inlines these into each lane, and needs minutes for a program with several such vectors."""


def together(
    entries: Iterable[tuple[Operation, str, Sequence[int]]],
    dialect: Dialect,
    header: Source | None = None,
) -> Checks:
    """Put operations, each at a type and some widths, into one table."""
    planned = [(operation, operation.forms(t, widths, dialect)) for operation, t, widths in entries]
    long = (forms for operation, forms in planned if operation.name in _LONG)
    bulky = (form for forms in long for form in forms if form.width > 2)
    table = Table((form for _, forms in planned for form in forms), header, bulky=bulky)
    checks: Checks = defaultdict(list)
    for operation, forms in planned:
        if forms:
            checks[f"{operation.name}-{forms[0].operands[0]}"].append(
                Trial(operation, forms, table)
            )
    return dict(checks)


def built_ins(dialect: Dialect) -> Checks:
    """Every operator and built-in function."""
    of_type = {OPENCL_C: _opencl_built_ins, CUDA_C: _cuda_built_ins}[dialect]
    return {name: trials for type_name in FLOATS for name, trials in of_type(type_name).items()}


def alone(dialect: Dialect) -> Checks:
    """Scalar functions with a kernel each, which a compiler can vectorise across work-items."""
    checks: Checks = {}
    for operation in APPROXIMATE:
        if operation.name in pick(("pow",), COMMON, (operation.name,)):
            for type_name in pick(["float"], ["float"], ["float", "double"]):
                checks |= together([(operation, type_name, [1])], dialect)
    return checks


def wide_remainders() -> list[Trial]:
    checks = together(((operation, "double", (8, 16)) for operation in REMAINDERS), OPENCL_C)
    return [trial for trials in checks.values() for trial in trials]


def expressions(dialect: Dialect) -> Checks:
    header = Source.from_fixture("numerics/strict.h")
    widths = [width for width in (1, 4) if width in dialect.widths]
    entries = [(expression, t, widths) for t in FLOATS for expression in EXPRESSIONS]
    return together(entries, dialect, header.with_options(*dialect.options.no_contraction.split()))


def _opencl_built_ins(type_name: str) -> Checks:
    operations = [*APPROXIMATE, *REDUCED, *ROUNDED, *EXACT]
    entries = [(operation, type_name, _widths(operation, type_name)) for operation in operations]
    return together(entries, OPENCL_C)


def _widths(operation: Operation, type_name: str) -> Sequence[int]:
    """As many as each profile can afford to compile."""
    if operation in REDUCED:
        return pick((1,), (1, 4), WIDTHS)
    if type_name == "float":
        return pick(WIDTHS if operation.name in COMMON else (1, 4), WIDTHS, WIDTHS)
    costly = operation.limits and operation.name not in COMMON
    return pick((1,), (1, 2, 4) if costly else WIDTHS, WIDTHS)


def _cuda_built_ins(type_name: str) -> Checks:
    """CUDA's vectors have no arithmetic, but for pairs of halves."""
    if type_name != "half":
        return together(((o, type_name, [1]) for o in [*APPROXIMATE, *ROUNDED, *EXACT]), CUDA_C)
    *operators, fma = ARITHMETIC
    operations = [*operators, replace(fma, body="__hfma$n(x, y, z)")]
    return together(((o, "half", [1, 2]) for o in operations), CUDA_C, CUDA_HALF)
