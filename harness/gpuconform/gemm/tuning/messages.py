"""What a search reports as it goes."""

from msgspec import Struct

from gpuconform.gemm.solution import Solution


class Leader(Struct, tag=True):
    """The fastest verified solution so far for one problem."""

    architecture: str
    problem: int
    solution: Solution
    gflops: float


class Rejected(Struct, tag=True):
    solution: str
    reason: str


class CodeObject(Struct, tag=True):
    name: str
    image: bytes


class Searched(Struct, tag=True):
    candidates: int


Report = Leader | Rejected | CodeObject | Searched
