"""OpenCL's geometric functions and blends, in single precision."""

import numpy as np
import pytest

from gpuconform.backends import KernelDevice
from gpuconform.checks import assert_within, backends, clause, fingerprint, skip_for, sub_case
from gpuconform_suite.numerics import samples
from gpuconform_suite.numerics.claims import claims_of
from gpuconform_suite.numerics.forms import Form
from gpuconform_suite.numerics.geometry import FORMULAS, Formula
from gpuconform_suite.numerics.table import Table

TABLE = Table(form for formula in FORMULAS.values() for form in formula.forms())


@backends("opencl")
@clause("OpenCL C, Geometric Functions; Common Functions; Relative Error as ULPs")
@pytest.mark.parametrize("formula", FORMULAS.values(), ids=list(FORMULAS))
def test_formula(device: KernelDevice, formula: Formula) -> None:
    if claims_of(device, "float").embedded:
        skip_for("the full profile")
    drawn = samples.draw(samples.everyday, "float", 48 * (8 if device.is_simulator else 128), None)

    def check(form: Form) -> None:
        operands = [values.reshape(-1, form.width) for values in drawn]
        wide = [values.astype(np.float64) for values in operands]
        exact, actual = formula.reference(*wide), TABLE.run(device, form, operands)
        what = f"`{form.text}` at width {form.width}"
        fingerprint(what, actual)
        bound = formula.bound(exact, form.width, *wide)
        assert_within(actual, exact, bound, what, dict(zip("xyz", operands, strict=True)))

    for form in formula.forms():
        sub_case(form.label, check, form)
