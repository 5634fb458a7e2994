"""How a layer and a batch are divided among the multiprocessors of a GPU."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from gpuconform.device import Dim3, Launch, divide_ceil
from gpuconform.gemm.hardware import Hardware
from gpuconform.gemm.styles.pipelined import BlockProduct

THREADS = 256
_UNITS = (8, 12, 16, 24, 32, 64)
_ROWS = (1, 2, 4, 8, 16, 32, 64)
_DEPTHS = (512, 256, 128, 64, 32, 16)
_MOST_UNROLLED = 2**16  # Units by rows by depth: longer code outgrows the instruction cache.
_FEWEST_CORES = 8


class Tiling(NamedTuple):
    """The parameters of kernels/pipelined/sequence.cu."""

    gates: int
    units: int
    rows: int
    """A block owns so many units of the cell, for so many sequences of the batch."""
    thread_units: int
    thread_rows: int
    depth: int
    stages: int
    resident: bool

    @property
    def work_group(self) -> tuple[int, int, int]:
        down, across = self.units // self.thread_units, self.rows // self.thread_rows
        return down, across, THREADS // (down * across)

    @property
    def defines(self) -> dict[str, int]:
        return dict(zip(("GROUP_0", "GROUP_1", "LOCAL_SPLIT"), self.work_group, strict=True)) | {
            "TILE_0": self.gates * self.thread_units,
            "TILE_1": self.thread_rows,
            "DEPTH": self.depth,
            "STAGES": self.stages,
            "A_DEPTH_MAJOR": 1,
            "B_DEPTH_MAJOR": 1,
            "GATES": self.gates,
            "RESIDENT": int(self.resident),
        }

    def launch(self, width: int, batch: int) -> Launch:
        blocks = Dim3(divide_ceil(width, self.units), divide_ceil(batch, self.rows))
        return Launch(blocks, Dim3(THREADS))

    def shared_bytes(self, width: int) -> int:
        block = BlockProduct(self.work_group, (self.gates * self.units, self.rows), self.depth)
        weights, states = (block.tile_floats(side, depth_major=True) for side in (0, 1))
        kept = divide_ceil(width, self.depth) if self.resident else self.stages
        return 4 * (kept * weights + max(self.stages * states, block.sum_floats))

    def fits(self, hardware: Hardware, width: int, batch: int) -> bool:
        across, down, _ = self.launch(width, batch).blocks
        return (
            across * down <= hardware.cores
            and self.depth % (4 * self.work_group[2]) == 0
            and self.shared_bytes(width) <= hardware.opt_in_memory
        )

    @property
    def cost(self) -> float:
        """Roughly a block's clock cycles for each step of depth: its products, then its loads."""
        lines = self.gates * self.units
        return lines * max(self.rows, 4) / 128 + (self.rows + lines * (not self.resident)) / 8


def serves(hardware: Hardware) -> bool:
    """The copies need capability 8.0, and a few multiprocessors cannot hold a layer's weights."""
    cooperates = "cooperative_launch" in hardware.capabilities
    return cooperates and hardware.compute_capability >= (8, 0) and hardware.cores >= _FEWEST_CORES


def best_tiling(hardware: Hardware, gates: int, width: int, batch: int) -> Tiling | None:
    fitting = (each for each in _tilings(gates, width) if each.fits(hardware, width, batch))
    return min(fitting, key=lambda each: each.cost, default=None)


def _tilings(gates: int, width: int) -> Iterator[Tiling]:
    for units, rows, depth, resident in product(_UNITS, _ROWS, _DEPTHS, (True, False)):
        is_large = units * rows > 4 * THREADS
        thread_tile = 3 if units % 3 == 0 else 1 + is_large, min(rows, 8 if is_large else 4)
        if depth <= max(width, 256) and units * rows * depth <= _MOST_UNROLLED:
            yield Tiling(gates, units, rows, *thread_tile, depth, 2 if resident else 3, resident)
