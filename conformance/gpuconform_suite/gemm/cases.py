"""Problems as Hypothesis draws them: in plain values that hold for any device and solution."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from hypothesis import strategies as st

from gpuconform.backends import KernelDevice
from gpuconform.checks import sized
from gpuconform.device import divide_ceil
from gpuconform.gemm import GemmProblem, Op
from gpuconform.gemm.types import Types
from gpuconform.gemm.verify import Data
from gpuconform.gemm.verify.trial import Outcome, Trial
from gpuconform_suite.shared.gemm.routes import ROUTES
from gpuconform_suite.shared.gemm.running import run_trial

_ALIGNMENT = 16  # Elements: enough for every vector load.
_PRIMES = (2, 3, 5, 7, 13, 31, 61, 97, 139, 251)


class Extent(NamedTuple):
    """A size, as so many of the solution's tiles and so many elements more."""

    tiles: int
    more: int


@dataclass(frozen=True)
class Case:
    m: Extent
    n: Extent
    k: Extent
    operations: str = "NN"
    batch: int = 1
    aligned: bool = True
    """Whether every column starts where vector loads may; else ``padding`` is taken as it is."""
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)
    """Beyond the rows of A, B, C and D, between their batches, and before their first element."""
    shared_b: bool = False
    """Whether one B serves the whole batch."""
    in_place: bool = True
    alpha: tuple[float, float] = (1, 0)
    beta: tuple[float, float] = (0, 0)
    seed: int = 0

    def problem(self, types: Types, tile: tuple[int, int, int], largest: int) -> GemmProblem:
        """Tiles count as at most ``largest`` elements long, and so do the elements beyond them."""
        m, n, k = (
            max(extent.tiles * min(edge, largest) + min(extent.more, largest), 0)
            for extent, edge in zip((self.m, self.n, self.k), tile, strict=True)
        )
        op_a, op_b = (Op[letter] for letter in self.operations)
        alpha, beta = (complex(*x) if types.is_complex else x[0] for x in (self.alpha, self.beta))
        dense = GemmProblem(types, m, n, k * types.packing, op_a, op_b, batch=self.batch)
        return self._padded(replace(dense, alpha=alpha, beta=beta))

    def shifts(self, types: Types) -> tuple[int, int, int]:
        a, b, _, d = (0, 0, 0, 0) if self.aligned else self.padding
        return a * types.packing, b * types.packing, d

    def _padded(self, dense: GemmProblem) -> GemmProblem:
        granule = dense.types.packing * (_ALIGNMENT if self.aligned else 1)
        lds, strides = [], []
        for tensor, padding in zip((dense.a, dense.b, dense.c, dense.d), self.padding, strict=True):
            lds.append((divide_ceil(tensor.rows, granule) + padding) * granule)
            strides.append(lds[-1] * tensor.columns + padding * granule)
        c = 3 if self.in_place else 2
        return replace(
            dense,
            lda=lds[0],
            ldb=lds[1],
            ldc=lds[c],
            ldd=lds[3],
            stride_a=strides[0],
            stride_b=0 if self.shared_b else strides[1],
            stride_c=strides[c],
            stride_d=strides[3],
        )


def extents(most_tiles: int) -> st.SearchStrategy[Extent]:
    """One, primes, anything small, and sizes at and around the edges of tiles."""
    small = st.just(1) | st.sampled_from(_PRIMES) | st.integers(1, 70)
    around_edges = st.builds(Extent, st.integers(1, most_tiles), st.integers(-1, 1))
    return st.builds(Extent, st.just(0), small) | around_edges


def cases(whole_scalars: bool) -> st.SearchStrategy[Case]:
    part = st.integers(-3, 3) if whole_scalars else st.integers(-2000, 2000).map(lambda x: x / 997)
    scalar = st.tuples(part.filter(bool), part)
    return st.builds(
        Case,
        m=extents(2),
        n=extents(2),
        k=extents(5),
        operations=st.text("NTC", min_size=2, max_size=2),
        batch=st.integers(1, 3),
        aligned=st.booleans(),
        padding=st.tuples(*[st.integers(0, 3)] * 4),
        shared_b=st.booleans(),
        in_place=st.booleans(),
        alpha=st.just((1, 0)) | scalar,
        beta=st.sampled_from([(0, 0), (1, 0)]) | scalar,
        seed=st.integers(0, 2**16),
    )


# However few examples are drawn, these reach whole tiles and edges of both layouts of A and B.
_BEYOND_A_TILE = (Extent(1, 3), Extent(1, 1), Extent(4, 1))
FREE_MAJOR = Case(*_BEYOND_A_TILE, "NT", padding=(1, 0, 0, 1))
DEPTH_MAJOR = Case(*_BEYOND_A_TILE, "CN", in_place=False, alpha=(-2, 1), beta=(3, -1))
UNALIGNED = Case(
    Extent(0, 19), Extent(0, 7), Extent(1, 1), "TC", 2, False, (1, 3, 0, 2), beta=(1, 0)
)


def run_case(device: KernelDevice, route: str, types: Types, case: Case, data: Data) -> Outcome:
    if route == "cublas":
        case = _as_cublas_takes(case, types)
    longest_edge = sized(device, 384, interpreter=8)
    problem = case.problem(types, ROUTES[route].tile(device, types), longest_edge)
    shifts = (0, 0, 0) if route == "cublas" else case.shifts(types)
    trial = Trial(device, problem, data, case.seed, in_place=case.in_place, shifts=shifts)
    return run_trial(device, route, trial)


def _as_cublas_takes(case: Case, types: Types) -> Case:
    """cuBLAS has no separate D, and promises int8 only for aligned TN with plain scalars."""
    case = replace(case, in_place=True)
    if not types.is_integer:
        return case
    m, n, k = (Extent(x.tiles, 16 * divide_ceil(x.more, 16)) for x in (case.m, case.n, case.k))
    beta = (int(case.beta[0] != 0), 0)
    return replace(case, m=m, n=n, k=k, operations="TN", aligned=True, alpha=(1, 0), beta=beta)
