"""The usual compiler options, under which every built-in must still build and make sense."""

from dataclasses import replace

from gpuconform.checks import pick
from gpuconform.loader import Source
from gpuconform.report.model import ProfileName
from gpuconform.target import OPENCL_C, Dialect
from gpuconform_suite.numerics import plan
from gpuconform_suite.numerics.approximate import APPROXIMATE, REDUCED
from gpuconform_suite.numerics.exact import EXACT, ROUNDED
from gpuconform_suite.numerics.trial import Trial

OPTIONS: dict[str, ProfileName] = {
    "fast_math": "smoke",
    "relaxed": "standard",
    "unoptimised": "standard",
    "unsafe_math": "full",
}
"""A dialect's build options, and the shallowest profile that has room for each."""


def under(options: str, dialect: Dialect) -> list[Trial]:
    """Return every scalar single-precision operation, or in smoke the common ones."""
    header = Source("").with_options(*getattr(dialect.options, options).split())
    operations = [*APPROXIMATE, *REDUCED, *ROUNDED, *EXACT]
    operations = pick([o for o in operations if o.name in plan.COMMON], operations, operations)
    checks = plan.together(((o, "float", [1]) for o in operations), dialect, header)
    return [trial for trials in checks.values() for trial in trials]


def correctly_rounded() -> list[Trial]:
    header = Source("").with_options("-cl-fp32-correctly-rounded-divide-sqrt")
    operations = [o for o in APPROXIMATE if o.limits and o.limits.double == 0]
    exact = [(replace(o, limits=None), "float", [1, 4]) for o in operations]
    return [trial for (trial,) in plan.together(exact, OPENCL_C, header).values()]
