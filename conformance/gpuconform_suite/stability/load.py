"""The two loads of a soak. Both compare on the device, so that it never waits for the host."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuconform.backends import Buffer, DriverError, KernelDevice
from gpuconform.checks import NonconformanceError, assert_exact, sized, skip_for, suite_options
from gpuconform.gemm import GemmProblem, types
from gpuconform.gemm.verify import Data
from gpuconform.report.model import Missing
from gpuconform_suite.shared.gemm.routes import ROUTES
from gpuconform_suite.shared.gemm.running import judge, whole_problem
from gpuconform_suite.stability.programs import SOAK

_MIB = 2**20
_ODD = 0x9E3779B1
"""An odd step gives every word of a block its own value."""
_WORDS_READ_BY_THE_HOST = 1024


class Tally:
    """What the comparing kernels found."""

    def __init__(self, device: KernelDevice) -> None:
        self.buffer = device.upload(np.zeros(3, np.uint32))

    def require_clean(self, what: str, expected_at: Callable[[int], int]) -> None:
        wrong, index, value = map(int, self.buffer.read(np.uint32))
        if wrong:
            expected, actual = f"{expected_at(index):#010x}", f"{value:#010x}"
            message = f"{what}: {wrong} words are wrong; at word {index}: expected {expected}"
            raise NonconformanceError(
                "wrong-value", f"{message}, got {actual}", expected=expected, actual=actual
            )


def _sweep(device: KernelDevice, name: str, words: int, *arguments: Buffer | np.uint32) -> None:
    """A CPU is fastest with a work-item for each word, and a GPU with several for each."""
    items = sized(device, min(words, 2**18), cpu=words, interpreter=64)
    device.kernel(SOAK, name).launch_over(items, *arguments, group=256)


class Products:
    """One float GEMM, again and again. The host judges the first; the others must equal it."""

    def __init__(self, device: KernelDevice) -> None:
        self._device = device
        side = sized(device, 4096, small_gpu=1024, cpu=512, emulator=32)
        self.problem = GemmProblem(types.FLOAT, side, side, side)
        # A sum of small integers is the same in any order, so even a split sum repeats exactly.
        trial = whole_problem(device, "selected", self.problem, Data.INTEGERS)
        prepared = ROUTES["selected"].prepare(device, self.problem, trial.operands)
        self._multiply, self._result = prepared.enqueue, trial.operands.d.buffer
        self._blank = self._copy_of_result()
        self._multiply()
        judge(trial, prepared.truncating)
        self._right = self._copy_of_result()
        self._tally = Tally(device)
        self.enqueue(1)  # So that no compilation is timed.
        self.verify()

    def enqueue(self, times: int) -> None:
        words = self._result.nbytes // 4
        compared = self._tally.buffer, self._result, self._right, np.uint32(words)
        for _ in range(times):
            self._result.copy_from(self._blank)
            self._multiply()
            _sweep(self._device, "check_equal", words, *compared)

    def verify(self) -> None:
        self._tally.require_clean(
            f"repeats of {self.problem.label}",
            lambda index: int(self._right.read(np.uint32, 1, 4 * index)[0]),
        )

    def _copy_of_result(self) -> Buffer:
        copy = self._device.allocate(self._result.nbytes)
        copy.copy_from(self._result)
        return copy


class Pattern(NamedTuple):
    """Word ``i`` is ``start + i * step``, modulo 2³²."""

    start: int
    step: int

    def at(self, index: int) -> int:
        return (self.start + index * self.step) % 2**32


def pattern_for(sweep: int, block: int) -> Pattern:
    """Alternate a pattern with its inverse: the address, a walking one, and alternating bits."""
    turn, is_inverse = divmod(sweep, 2)
    addressed = Pattern((block * 2**26 + turn) * _ODD % 2**32, _ODD)
    walking = Pattern(1 << (turn // 3 + block) % 32, 0)
    pattern = (addressed, walking, Pattern(0x55555555, 0))[turn % 3]
    return Pattern(~pattern.start % 2**32, -pattern.step % 2**32) if is_inverse else pattern


class MemoryWalk:
    """Blocks of the free memory, each of which holds a pattern until the walk comes round again."""

    def __init__(self, device: KernelDevice) -> None:
        self._device = device
        self._tally = Tally(device)
        self._blocks: list[Buffer] = []
        self.steps = 0
        share = 0.95 if suite_options().disruptive else sized(device, 0.75, small_gpu=0.5)
        wanted = int(share * (device.free_memory() - device.reserved_bytes))
        wanted = sized(device, wanted, cpu=min(wanted, 256 * _MIB), emulator=min(wanted, 2**15))
        size = sized(device, 256 * _MIB, small_gpu=64 * _MIB, cpu=8 * _MIB, emulator=2**13)
        self._words = min(size, device.description.allocation_size_limit or size) // 4
        while self.nbytes + 4 * self._words <= wanted and self._add_block():
            pass
        if not self._blocks:
            skip_for(Missing.FREE_MEMORY)

    @property
    def nbytes(self) -> int:
        return 4 * self._words * len(self._blocks)

    @property
    def blocks(self) -> int:
        return len(self._blocks)

    def step(self) -> None:
        """Verify the next block, and give it its next pattern."""
        sweep, number = divmod(self.steps, self.blocks)
        block, held = self._blocks[number], pattern_for(sweep, number)
        what = f"block {number} of {self.blocks} in sweep {sweep}"
        numbers = map(np.uint32, (self._words, *held))
        _sweep(self._device, "check_pattern", self._words, self._tally.buffer, block, *numbers)
        self._tally.require_clean(what, held.at)
        # The host reads a part too, so that the device is not the only witness.
        first = self.steps * _WORDS_READ_BY_THE_HOST % (self._words - _WORDS_READ_BY_THE_HOST + 1)
        expected = [held.at(first + index) for index in range(_WORDS_READ_BY_THE_HOST)]
        part = block.read(np.uint32, len(expected), 4 * first)
        assert_exact(part, expected, f"{what}, from word {first}")
        self._write(block, pattern_for(sweep + 1, number))
        self.steps += 1

    def _add_block(self) -> bool:
        """OpenCL may find that there is no room only when a buffer is first used."""
        try:
            block = self._device.allocate(4 * self._words)
            self._write(block, pattern_for(0, self.blocks))
            self._device.synchronize()
        except DriverError as error:
            if not error.out_of_memory:
                raise
            return False
        self._blocks.append(block)
        return True

    def _write(self, block: Buffer, pattern: Pattern) -> None:
        numbers = map(np.uint32, (self._words, *pattern))
        _sweep(self._device, "write_pattern", self._words, block, *numbers)
