"""OpenCL's geometric functions and blends, in single precision."""

import numpy as np
import pytest

from gpuconform.checks import (
    OpenCLDevice,
    assert_within,
    clause,
    fingerprint,
    made_of,
    sized,
    skip_for,
    sub_case,
)
from gpuconform_suite.numerics import samples
from gpuconform_suite.numerics.claims import claims_of
from gpuconform_suite.numerics.geometry import FORMULAS, Formula
from gpuconform_suite.shared.forms import Form
from gpuconform_suite.shared.table import Table

TABLE = Table(form for formula in FORMULAS.values() for form in formula.forms())


@clause("OpenCL C, Geometric Functions; Common Functions; Relative Error as ULPs")
@made_of(TABLE.content(form for formula in FORMULAS.values() for form in formula.forms()))
@pytest.mark.parametrize("formula", FORMULAS.values(), ids=list(FORMULAS))
def test_formula(opencl: OpenCLDevice, formula: Formula) -> None:
    if claims_of(opencl, "float").embedded:
        skip_for("the full profile")
    drawn = samples.draw(samples.everyday, "float", 48 * sized(opencl, 128, interpreter=8), None)

    def check(form: Form) -> None:
        operands = [values.reshape(-1, form.width) for values in drawn]
        wide = [values.astype(np.float64) for values in operands]
        exact, actual = formula.reference(*wide), TABLE.run(opencl, form, operands)
        what = f"`{form.text}` at width {form.width}"
        fingerprint(what, actual)
        bound = formula.bound(exact, form.width, *wide)
        assert_within(actual, exact, bound, what, dict(zip("xyz", operands, strict=True)))

    for form in formula.forms():
        sub_case(form.label, check, form)
