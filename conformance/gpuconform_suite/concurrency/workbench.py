"""Commands over a few buffers, with a model of what they do when run one by one."""

import itertools
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from gpuconform.backends import KernelDevice
from gpuconform.backends.runtime import Event, Memory, Placement, Stream, runtime_of
from gpuconform.checks import assert_exact
from gpuconform.device import Dim3
from gpuconform_suite.shared.advance import Advance

BUFFERS = 3
KINDS = ("kernel", "copy", "fill", "write", "read", "box_copy", "box_write", "box_read")
_WORDS = 128
_NBYTES = 4 * _WORDS
_EXTENT = Dim3(_NBYTES // 8, 4, 2)
_DENSE = Placement(Dim3(0, 0, 0), _EXTENT.x, _EXTENT.y)


class Command(NamedTuple):
    """An operation on a whole buffer. Copies and kernels read the buffer after it, cyclically."""

    kind: str
    buffer: int = 0
    stream: int = 0

    @property
    def uses(self) -> set[int]:
        reads_next = self.kind in ("kernel", "copy", "box_copy")
        return {self.buffer, (self.buffer + reads_next) % BUFFERS}


def scripts() -> st.SearchStrategy[list[Command]]:
    number = st.integers(0, BUFFERS - 1)
    command = st.builds(Command, st.sampled_from(KINDS), number, number)
    return st.lists(command, min_size=2, max_size=24)


def long_script() -> list[Command]:
    """Return a script in which each kind follows each other, and every result is read."""
    scatter = random.Random(0)
    script = []
    for kinds in itertools.product(KINDS, KINDS):
        buffer = scatter.randrange(BUFFERS)
        script += [Command(kind, buffer, scatter.randrange(BUFFERS)) for kind in (*kinds, "read")]
    return script


class Workbench:
    """Device buffers, and a pinned slot for each command. The model has a row for each."""

    def __init__(self, device: KernelDevice, script: list[Command]) -> None:
        self._device = device
        self.script = script
        self.salt = 0
        """Varies what kernels and fills write."""
        shape = (BUFFERS + len(script), _WORDS)
        self._model = np.random.default_rng(0).integers(2**32, None, shape, np.uint32)
        self._buffers = [device.upload(row) for row in self._model[:BUFFERS]]
        self._slots = runtime_of(device).pinned(len(script) * _NBYTES).reshape(-1, _NBYTES)
        self._slots[:] = self._model[BUFFERS:].view(np.uint8)
        self._memory: list[Memory] = [*self._buffers, *self._slots]
        # A first launch may compile, or wait for the whole device: that is not for a held stream.
        with runtime_of(device).stream() as stream:
            Advance(_WORDS, rounds=0).enqueue(device, stream, self._buffers[0], self._buffers[0])

    def enqueue(self, stream: Stream, step: int) -> None:
        kind, (target, source) = self.script[step].kind, self._ends(step)
        if kind == "kernel":
            self._advance(step).enqueue(
                self._device, stream, self._buffers[target], self._buffers[source]
            )
        elif kind == "fill":
            stream.fill(self._buffers[target], self._word(step).tobytes(), 0, _NBYTES)
        elif kind.startswith("box"):
            stream.copy_box(self._memory[target], self._memory[source], _EXTENT, _DENSE, _DENSE)
        else:
            stream.copy(self._memory[target], self._memory[source], _NBYTES)

    def expect_one_pass(self) -> None:
        """Take the model through the script."""
        for step, command in enumerate(self.script):
            target, source = self._ends(step)
            if command.kind == "kernel":
                self._model[target] = self._advance(step).result(self._model[source])
            else:
                is_fill = command.kind == "fill"
                self._model[target] = self._word(step) if is_fill else self._model[source]

    def verify(self) -> None:
        what = f"[step, word] on the host after {self._summary()}"
        assert_exact(self._slots.view(np.uint32), self._model[BUFFERS:], what)
        for number, buffer in enumerate(self._buffers):
            what = f"buffer {number} after {self._summary()}"
            assert_exact(buffer.read(np.uint32), self._model[number], what)

    def _summary(self) -> str:
        return (
            ", ".join(command.kind for command in self.script)
            if len(self.script) <= 8
            else f"{len(self.script)} commands"
        )

    def _ends(self, step: int) -> tuple[int, int]:
        """Return the rows of the model that a step writes and reads."""
        kind, buffer, _ = self.script[step]
        slot = BUFFERS + step
        if kind.endswith("read"):
            return slot, buffer
        return buffer, slot if kind.endswith("write") else (buffer + 1) % BUFFERS

    def _word(self, step: int) -> np.uint32:
        return np.uint32(0x01020304 * (step + self.salt + 1) % 2**32)

    def _advance(self, step: int) -> Advance:
        return Advance(_WORDS, increment=int(self._word(step)))


def enqueue_with_events(bench: Workbench, streams: Sequence[Stream]) -> None:
    """Spread the script over streams, with each command waiting for those that share a buffer."""
    last_use: dict[int, Event] = {}
    for step, command in enumerate(bench.script):
        stream = streams[command.stream % len(streams)]
        stream.wait_for(
            *dict.fromkeys(last_use[number] for number in sorted(command.uses & last_use.keys()))
        )
        bench.enqueue(stream, step)
        last_use |= dict.fromkeys(command.uses, stream.mark())
