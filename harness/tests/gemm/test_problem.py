import pytest

from gpuconform.gemm import GemmError, GemmProblem, Op, Status, types
from gpuconform.gemm.problem import Tensor
from gpuconform.gemm.types import Element


@pytest.mark.parametrize(
    ("kind", "op_a", "op_b", "indices"),
    [
        (types.FLOAT, Op.N, Op.N, "Ailk_Bljk"),
        (types.FLOAT, Op.T, Op.T, "Alik_Bjlk"),
        (types.FLOAT, Op.C, Op.C, "Alik_Bjlk"),
        (types.COMPLEX_FLOAT, Op.C, Op.N, "AlikC_Bljk"),
        (types.COMPLEX_DOUBLE, Op.T, Op.C, "Alik_BjlkC"),
    ],
)
def test_identifier(kind, op_a, op_b, indices):
    identifier = GemmProblem(kind, 2, 3, 4, op_a, op_b).contraction.identifier
    assert identifier == f"Contraction_l_{indices}_Cijk_Dijk"


def test_tensors_are_described_as_stored():
    problem = GemmProblem(types.FLOAT, 2, 3, 4, Op.T, Op.T, lda=9, ldc=5, batch=7)
    assert problem.a == Tensor(4, 2, 7, 9, 18)
    assert problem.b == Tensor(3, 4, 7, 3, 12)
    assert problem.d == problem.c == Tensor(2, 3, 7, 5, 15)


@pytest.mark.parametrize(("beta", "category"), [(0, 0), (1.0, 1), (-1, -12345), (1 + 1j, -12345)])
def test_beta_category(beta, category):
    assert GemmProblem(types.COMPLEX_FLOAT, 1, 1, 1, beta=beta).beta_category == category


def test_complex_work_is_four_times_real():
    assert GemmProblem(types.FLOAT, 2, 3, 5, batch=7).flops == 2 * 210
    assert GemmProblem(types.COMPLEX_FLOAT, 2, 3, 5, batch=7).flops == 8 * 210


def test_unknown_combination_is_not_implemented():
    with pytest.raises(GemmError, match="f16_r/f32_r/f32_r") as refusal:
        types.combination(Element.F16, Element.F32, Element.F32)
    assert refusal.value.status == Status.NOT_IMPLEMENTED
