"""The usual compiler options, under which every built-in must still build and make sense."""

from dataclasses import replace
from typing import NamedTuple

from gpuconform.checks import pick
from gpuconform.loader import Source
from gpuconform.report.model import ProfileName
from gpuconform_suite.numerics import plan
from gpuconform_suite.numerics.approximate import APPROXIMATE, REDUCED
from gpuconform_suite.numerics.exact import EXACT, ROUNDED
from gpuconform_suite.numerics.trial import Trial


class Options(NamedTuple):
    opencl: str
    cuda: str
    profile: ProfileName
    """The shallowest profile that has room for it."""


OPTIONS = {
    "fast_math": Options("-cl-fast-relaxed-math", "--use_fast_math", "smoke"),
    "relaxed": Options(
        "-cl-mad-enable -cl-denorms-are-zero -cl-no-signed-zeros -cl-finite-math-only",
        "--ftz=true --prec-div=false --prec-sqrt=false",
        "standard",
    ),
    "unoptimised": Options("-cl-opt-disable", "--device-debug", "standard"),
    "unsafe_math": Options("-cl-unsafe-math-optimizations", "--ftz=true --fmad=false", "full"),
}


def under(options: Options, cuda: bool) -> list[Trial]:
    """Every scalar single-precision operation, or in smoke the common ones, in one program."""
    header = Source("").with_options(*(options.cuda if cuda else options.opencl).split())
    operations = [*APPROXIMATE, *REDUCED, *ROUNDED, *EXACT]
    operations = pick([o for o in operations if o.name in plan.COMMON], operations, operations)
    checks = plan.together(((o, "float", [1]) for o in operations), cuda, header)
    return [trial for trials in checks.values() for trial in trials]


def correctly_rounded() -> list[Trial]:
    header = Source("").with_options("-cl-fp32-correctly-rounded-divide-sqrt")
    operations = [o for o in APPROXIMATE if o.limits and o.limits.double == 0]
    exact = [(replace(o, limits=None), "float", [1, 4]) for o in operations]
    return [trial for (trial,) in plan.together(exact, False, header).values()]
