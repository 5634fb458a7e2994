"""A solution: the parameters from which a kernel is generated."""

from typing import Annotated, Literal

import msgspec

from gpuconform.gemm import types
from gpuconform.gemm.predicates import Predicate
from gpuconform.gemm.types import Types

StyleName = Literal[
    "LocalTile", "TensorCore", "AsyncTile", "WarpGroup", "RegisterTile", "ColumnStream"
]
LARGEST_PARAMETER = 8192
Size = Annotated[int, msgspec.Meta(ge=1, le=LARGEST_PARAMETER)]


class Solution(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    rename="pascal",
    omit_defaults=True,
    forbid_unknown_fields=True,
):
    """The names in a library file are these in PascalCase, as in Tensile."""

    index: int = 0
    types_name: str = msgspec.field(name="Types")
    style: StyleName
    work_group: tuple[Size, Size, Size] = (1, 1, 1)
    """Work-items along m and n, and LocalSplitU: how many slices of a group share a sum."""
    thread_tile: tuple[Size, Size]
    register_tile: tuple[Size, Size] = (1, 1)
    """On CPUs, the part of the thread tile that is in registers at a time."""
    depth_u: Size
    vector_width: Size = 1
    global_split_u: Size = 1
    cluster_split_u: Size = 1
    """How many blocks of a cluster share a sum."""
    stages: Size = 1
    """The length of the ring of tiles, in the styles that let it be chosen."""
    hardware_predicate: Predicate | None = None
    problem_predicate: Predicate | None = None

    @property
    def types(self) -> Types:
        return types.named(self.types_name)

    @property
    def macro_tile(self) -> tuple[int, int]:
        return self.work_group[0] * self.thread_tile[0], self.work_group[1] * self.thread_tile[1]

    @property
    def threads(self) -> int:
        return self.work_group[0] * self.work_group[1] * self.work_group[2]

    @property
    def shares(self) -> int:
        """Among how many groups each sum is divided."""
        return self.global_split_u * self.cluster_split_u

    @property
    def name(self) -> str:
        """Names every parameter that shapes the kernel."""
        parts = [self.style, self.types_name, "MT{}x{}x{}".format(*self.macro_tile, self.depth_u)]
        if self.threads > 1:
            parts.append("WG{}x{}x{}".format(*self.work_group))
        if self.register_tile != (1, 1):
            parts.append("RT{}x{}".format(*self.register_tile))
        parts.append(f"VW{self.vector_width}")
        if self.global_split_u > 1:
            parts.append(f"GSU{self.global_split_u}")
        if self.cluster_split_u > 1:
            parts.append(f"CSU{self.cluster_split_u}")
        if self.stages > 1:
            parts.append(f"S{self.stages}")
        return "_".join(parts)
