"""D = α·op(A)·op(B) + β·C, over shapes, layouts and scalars.

In every check, padding and guards must stay untouched, and the NaNs that fill the inputs'
padding, and C where β is 0, must not reach D.
"""

from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gpuconform.backends import KernelDevice
from gpuconform.checks import clause, examples, fingerprint, made_of, revision, sized
from gpuconform.gemm import GemmProblem, Op
from gpuconform.gemm.types import HALF, Types
from gpuconform.gemm.verify import Data, Trial
from gpuconform_suite.gemm.cases import (
    DEPTH_MAJOR,
    FREE_MAJOR,
    UNALIGNED,
    Case,
    Extent,
    cases,
    run_case,
)
from gpuconform_suite.shared.gemm.parameters import routes_and_types
from gpuconform_suite.shared.gemm.routes import GEMM_CONTENT
from gpuconform_suite.shared.gemm.running import run_trial

pytestmark = made_of(*GEMM_CONTENT, FREE_MAJOR, DEPTH_MAJOR, UNALIGNED)


@clause("IEEE 754: a sum or product that is representable is exact")
@examples(smoke=3, standard=12, full=150)
@pytest.mark.parametrize(("route", "types"), list(routes_and_types()))
@given(case=cases(whole_scalars=True))
@example(case=FREE_MAJOR)
@example(case=DEPTH_MAJOR)
@example(case=UNALIGNED)
def test_integers_are_exact(device: KernelDevice, route: str, types: Types, case: Case) -> None:
    run_case(device, route, types, case, Data.INTEGERS)


@clause("The rounding error of an inner product, summed in any order")
@examples(smoke=3, standard=8, full=150)
@pytest.mark.parametrize(("route", "types"), list(routes_and_types(integers=False)))
@given(case=cases(whole_scalars=False))
@example(case=UNALIGNED)
def test_error_is_bounded(device: KernelDevice, route: str, types: Types, case: Case) -> None:
    run_case(device, route, types, case, Data.RANDOM)


@clause("BLAS: with α = 0 or k = 0, D is βC and neither A nor B is read")
@examples(smoke=3, standard=8, full=100)
@pytest.mark.parametrize(("route", "types"), list(routes_and_types(["tiled"])))
@given(case=cases(whole_scalars=True), zero=st.sampled_from(["alpha", "k", "m", "n", "batch"]))
@example(case=DEPTH_MAJOR, zero="alpha")
@example(case=FREE_MAJOR, zero="k")
def test_empty_products(
    device: KernelDevice, route: str, types: Types, case: Case, zero: str
) -> None:
    """With m, n or the batch 0, nothing at all is written."""
    nothing = Extent(0, 0)
    emptied = {
        "alpha": replace(case, alpha=(0, 0)),
        "k": replace(case, k=nothing),
        "m": replace(case, m=nothing),
        "n": replace(case, n=nothing),
        "batch": replace(case, batch=0),
    }
    run_case(device, route, types, emptied[zero], Data.INTEGERS)


@clause("The rounding error of an inner product, summed in any order")
@pytest.mark.parametrize(
    ("route", "types"),
    [
        pytest.param(*each.values, id=each.id, marks=[*each.marks, revision(2)])
        if HALF in each.values
        else each
        for each in routes_and_types(["large", "tiled", "cublas"], integers=False)
    ],
)
def test_fixed_inputs(device: KernelDevice, route: str, types: Types) -> None:
    """The fingerprint lets a gate see results drift while they stay within the bound."""
    m, n, k = sized(device, (136, 120, 504), interpreter=(12, 10, 24))
    if types is HALF:
        k = 24  # The bound on a long sum in half precision exceeds the sum.
    problem = GemmProblem(types, m, n, k, Op.T, Op.N, alpha=0.7, beta=-1.3)
    fingerprint("D", run_trial(device, route, Trial(device, problem, Data.RANDOM)).result)
