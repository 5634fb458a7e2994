"""Faults put in front of the source, as a bad driver's header would, fail the right trial."""

from dataclasses import replace

import numpy as np
import pytest

from gpuconform.backends import DriverError
from gpuconform.checks import NonconformanceError
from gpuconform.loader import Source
from gpuconform.target import OPENCL_C
from gpuconform_suite.numerics import judge, plan
from gpuconform_suite.numerics.approximate import APPROXIMATE
from gpuconform_suite.numerics.exact import EXACT, ROUNDED
from gpuconform_suite.numerics.expressions import EXPRESSIONS
from gpuconform_suite.shared.samples import FIXED
from gpuconform_suite.shared.table import Outputs

OPERATIONS = [*APPROXIMATE, *ROUNDED, *EXACT, *EXPRESSIONS]
STRICT = Source.from_fixture("numerics/strict.h")


@pytest.fixture(autouse=True)
def _quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def trials(name, type_name, header=STRICT, width=1, body=None):
    chosen = [replace(o, body=body or o.body) for o in OPERATIONS if o.name == name]
    (found,) = plan.together([(o, type_name, [width]) for o in chosen], OPENCL_C, header).values()
    return found


def run(device, found, part):
    for trial in found:
        trial.run(device, part, FIXED)


@pytest.mark.parametrize(
    ("name", "type_name", "width", "part", "body"),
    [
        ("exp", "float", 1, "ordinary", "x > 10 && x < 10.5f ? exp(x) * 1.0000006f : exp(x)"),
        ("log", "double", 1, "ordinary", "log(x) * (x > 1e200 ? 1 + 0x1p-50 : 1)"),
        ("pow", "float", 8, "ordinary", "$T p = pow(x, y); p.s5 *= 1.000003f; *out = p;"),
        ("atan", "float", 3, "special", "$T a = atan(x); a.s2 += 0.0f; *out = a;"),
        ("hypot", "float", 1, "special", "isnan(y) ? y : hypot(x, y)"),
        ("fma", "double", 1, "ordinary", "x * y + z"),
        ("rint", "float", 1, "all", "round(x)"),
    ],
)
def test_a_subtly_wrong_built_in_fails(opencl, name, type_name, width, part, body):
    run(opencl, trials(name, type_name, width=width), part)
    with pytest.raises(NonconformanceError):
        run(opencl, trials(name, type_name, width=width, body=body), part)


@pytest.mark.parametrize("name", ["sum_order", "compensated_sums", "signed_zeros", "non_finite"])
def test_fast_math_that_nobody_asked_for_fails(opencl, name):
    with pytest.raises(NonconformanceError):
        run(opencl, trials(name, "float", STRICT.with_options("-cl-fast-relaxed-math")), "all")


def test_a_built_in_that_does_not_build_hides_no_other(opencl):
    chosen = [(o, "float", [1]) for o in EXACT if o.name in ("ceil", "floor", "trunc")]
    checks = plan.together(chosen, False, Source("#undef floor\n#define floor(x) missing"))
    run(opencl, checks["ceil-float"] + checks["trunc-float"], "all")
    with pytest.raises(DriverError, match="missing"):
        run(opencl, checks["floor-float"], "all")


def test_a_flushed_result_is_allowed_only_where_subnormals_are_not_claimed():
    x = np.array([2.0**-70], np.float32)
    outputs = Outputs("x * x", [x], np.array([[-0.0]], np.float32), np.ones(1), np.zeros(1))
    judge.require_exact(outputs, x * x, flushes=True)
    with pytest.raises(NonconformanceError):
        judge.require_exact(outputs, x * x, flushes=False)
