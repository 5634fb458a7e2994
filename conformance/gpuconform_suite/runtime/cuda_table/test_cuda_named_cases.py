"""The cases of the table that are checks of their own, since baselines know them by these ids."""

import pytest

from gpuconform.checks import CudaDevice, clause, made_of
from gpuconform_suite.runtime.cuda_table.calls import require_all
from gpuconform_suite.runtime.cuda_table.cases import cases_named
from gpuconform_suite.shared.advance import SOURCE

pytestmark = clause("CUDA Driver API, Memory Management")


@clause("CUDA Driver API, Error Handling")
@made_of(SOURCE)  # Its revision was derived from this.
def test_statuses_have_their_names(cuda: CudaDevice) -> None:
    require_all(cuda, cases_named("statuses_have_their_names"))


def test_copies_without_a_stream(cuda: CudaDevice) -> None:
    require_all(cuda, cases_named("copies_without_a_stream"))


@pytest.mark.parametrize("bits", [8, 16, 32])
def test_pitched_memory_is_filled_by_rows(cuda: CudaDevice, bits: int) -> None:
    require_all(cuda, cases_named(f"pitched_memory_is_filled_by_rows[{bits}]"))


@clause("CUDA Driver API, cuPointerGetAttribute")
def test_pointer_tells_its_allocation(cuda: CudaDevice) -> None:
    require_all(cuda, cases_named("pointer_tells_its_allocation"))
