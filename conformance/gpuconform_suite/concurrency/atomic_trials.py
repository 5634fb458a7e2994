"""Running atomics on the device, and judging what they returned."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpuconform.backends import Kernel
from gpuconform.checks import Guarded, NonconformanceError, assert_exact
from gpuconform.device import Dim3, Launch
from gpuconform_suite.concurrency.atomic_operations import CODES, NEW_VALUE, Words

_GROUP = 64
_MIXED_BITS = 0x5A3C96E1C35A0F87
# Alone, these soon stop changing the cell, and then no update is left to lose.
_SATURATING = ("min", "max", "and", "or")
_FIRST_PASSES, _MOST_PASSES = 8, 2**14


class Work(NamedTuple):
    """The cells' first values, and each operation by step and work-item."""

    initial: Words
    codes: Words
    operand: Words
    compared: Words


class Outcome(NamedTuple):
    final: Words
    returned: Words
    changes: Words


@dataclass
class Trial:
    """One operation on one type, in global or local memory."""

    kernel: Kernel
    operation: str
    dtype: np.dtype[Any]
    in_local: bool

    @property
    def group(self) -> int:
        return min(_GROUP, self.kernel.group_size_limit)

    def check_alone(self) -> None:
        """Give each work-item a cell of its own, and each pair of edge values a work-item."""
        edges = self._edge_values()
        pairs = np.stack(np.meshgrid(edges, edges)).reshape(2, -1)
        items = 4 * pairs.shape[1] // self.group * self.group
        old, operand = (np.resize(side, (1, items)) for side in pairs)
        # One in three compares equal; the others differ in the lowest bit or the highest.
        flips = self._from_bits([0, 1, self._highest_bit])
        compared = old ^ np.resize(flips, old.shape)
        codes = np.full(old.shape, CODES[self.operation], np.uint8)
        cell_count = self.group if self.in_local else old.size
        final, returned, _ = self._run(Work(old[0], codes, operand, compared), cell_count)
        inputs = {"old": old[0], "operand": operand[0], "compared": compared[0]}
        assert_exact(returned[0], old[0], f"what {self.operation} returned", inputs)
        new = NEW_VALUE[self.operation](old, operand, compared)[0]
        assert_exact(final, new, f"the cell after {self.operation}", inputs)

    def check_contended(self, groups: int, steps: int, seed: int) -> None:
        """Let all work-items fight over one cell (in local memory, one a group).

        In whatever order they come, each value that a cell takes must be seen exactly once: by
        the next operation, or at the end. A lost update makes two operations see the same one.
        """
        work = self._contention(groups, steps, seed)
        final, returned, _ = self._run(work)
        new = NEW_VALUE[self.operation](returned, work.operand, work.compared)
        left = np.where(work.codes == CODES[self.operation], new, work.operand)
        if not np.array_equal(_by_cell(left, work.initial), _by_cell(returned, final)):
            raise self._not_atomic(left.size)

    def check_sustained(self, cpu_seconds: float) -> None:
        """Keep up the fight on a CPU, whose threads overlap only in a long launch.

        That is too many operations to record, but their changes must add up to the cell's.
        """
        work, passes = self._contention(groups=64, steps=4, seed=0), _FIRST_PASSES
        deadline = time.process_time() + cpu_seconds
        while (started := time.process_time()) < deadline:
            final, _, changes = self._run(work, passes=passes)
            if changes.sum(dtype=self.dtype, keepdims=True) != final - work.initial:
                raise self._not_atomic(passes * work.codes.size)
            spent = max(time.process_time() - started, 1e-4)
            passes = min(int(passes * (deadline - started) / spent) + 1, _MOST_PASSES)

    def _not_atomic(self, count: int) -> NonconformanceError:
        return NonconformanceError(
            "not-atomic",
            f"no order of {count} contended {self.operation} operations gives the values that "
            "they returned and left: an update was lost or miscomputed",
        )

    def _contention(self, groups: int, steps: int, seed: int) -> Work:
        generator = np.random.default_rng(seed)
        shape = (steps, groups * self.group)
        codes = np.full(shape, CODES[self.operation], np.uint8)
        if self.operation in _SATURATING:
            codes[1::2] = CODES["xchg"]
        initial = self._random_values(generator, (groups if self.in_local else 1,))
        return Work(initial, codes, *self._random_values(generator, (2, *shape)))

    def _run(self, work: Work, cell_count: int = 1, passes: int = 1) -> Outcome:
        device = self.kernel.device
        steps, items = work.codes.shape
        outputs = (
            Guarded.holding(device, work.initial),
            Guarded(device, self.dtype, (steps, items)),
            Guarded(device, self.dtype, items),
        )
        self.kernel.launch(
            Launch(Dim3(items // self.group), Dim3(self.group)),
            *(output.buffer for output in outputs),
            *map(device.upload, (work.codes, work.operand, work.compared)),
            *map(np.uint32, (steps, passes, cell_count, self.dtype.kind == "i", self.in_local)),
        )
        return Outcome(*(output.read() for output in outputs))

    @property
    def _highest_bit(self) -> int:
        return 1 << 8 * self.dtype.itemsize - 1

    def _edge_values(self) -> Words:
        if self.operation.startswith("float"):
            return self._from_floats([0, 1, -1, 0.5, 3, -1024, 2**20, 1.25, -7.75, 100])
        top, middle = self._highest_bit, 1 << 4 * self.dtype.itemsize
        return self._from_bits([0, 1, 2, -1, -2, top, top - 1, middle, middle - 1, _MIXED_BITS])

    def _random_values(self, generator: np.random.Generator, shape: tuple[int, ...]) -> Words:
        if self.operation.startswith("float"):  # Every partial sum is a small integer, so exact.
            return self._from_floats(generator.integers(-3, 4, shape, np.int8))
        limits = np.iinfo(self.dtype)
        values: Words = generator.integers(limits.min, limits.max, shape, self.dtype, endpoint=True)
        if self.operation == "cmpxchg":  # Four values, so that a quarter of the attempts succeed.
            values &= self.dtype.type(limits.max // 2 + 2)
        return values

    def _from_bits(self, values: list[int]) -> Words:
        wrapped = [value % (2 * self._highest_bit) for value in values]
        return np.array(wrapped, f"u{self.dtype.itemsize}").view(self.dtype)

    def _from_floats(self, values: Any) -> Words:
        return np.asarray(values, f"f{self.dtype.itemsize}").view(self.dtype)


def _by_cell(per_step: Words, per_cell: Words) -> Words:
    """Return each cell's values, sorted: those of its work-items' steps, and one more."""
    steps = per_step.reshape(len(per_step), per_cell.size, -1).swapaxes(0, 1)
    return np.sort(np.column_stack([steps.reshape(per_cell.size, -1), per_cell]))
