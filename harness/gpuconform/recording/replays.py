"""Replaying one new launch, to learn how each of its memories can be judged."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from gpuconform.backends.interface import KernelDevice
from gpuconform.custom.recordings import Launch, read_data, write_data
from gpuconform.recording import tolerances
from gpuconform.recording.tolerances import Array
from gpuconform.tolerance import differing

_REPEATS = {"cpu": 3, "gpu": 16}
"""A GPU's order varies by chance, and may stay the same for a few launches."""
_FEW = 3
_UNFAITHFUL = "a replay does not give what the program got"


class Replay(Protocol):
    def run(self, contents: Sequence[Array]) -> list[Array]: ...

    def fill(self, contents: Sequence[Array]) -> None: ...

    def enqueue(self) -> None: ...


class Replays:
    def __init__(self, launch: Launch, folder: Path, is_fixed: bool) -> None:
        """``is_fixed`` says that nothing in its code leaves a driver a choice."""
        self._launch, self._folder, self._is_fixed = launch, folder, is_fixed
        self.before = [np.frombuffer(read_data(folder, m.before), m.type) for m in launch.memories]
        self.after = [np.frombuffer(read_data(folder, m.after), m.type) for m in launch.memories]
        self.least = [0.0] * len(self.after)
        """For each memory, an error that is allowed whatever the replays show."""
        self.has_free_zeros = False
        """Whether the standard leaves the sign of a zero open, as in ``fmin``."""
        self._others: list[list[Array]] = []
        self._shaken: list[list[Array]] = []
        self._are_copies = [False] * len(self.after)
        self._is_unfaithful = False

    def repeat(self, device: KernelDevice, replay: Replay) -> None:
        repeats = _REPEATS[self._launch.origin.kind]
        for _ in range(repeats):
            self.add(replay.run(self.before))
        are_same = (_is_same(each, self._others[0]) for each in self._others)
        self._is_unfaithful = len(self._others) == repeats and all(are_same)
        if self._is_unfaithful:
            self._leave_out_foreign_writes(self._others[0])
        seconds = []
        for _ in range(_FEW):
            replay.fill(self.before)
            seconds.append(device.time(replay.enqueue))
        self._launch.seconds = min(seconds)

    def add(self, results: list[Array]) -> None:
        """Take in a replay on the recorded inputs."""
        if not _is_same(results, self.after):
            self._others.append(results)

    def shake(self, replay: Replay, may_move: Sequence[bool]) -> None:
        """Replay with the floats of these memories moved a little, unless every bit is fixed."""
        if self._shaken or self._is_exact:
            return
        generator, are_copies = np.random.default_rng(0), []
        for _ in range(_FEW):
            moved = [
                tolerances.jittered(old, generator) if is_free else old
                for old, is_free in zip(self.before, may_move, strict=True)
            ]
            results = replay.run(moved)
            self._shaken.append(list(map(_without_jitter, results, moved, self.before, self.after)))
            written = zip(results, self.before, self.after, strict=True)
            are_copies.append([tolerances.is_copied(*each, moved) for each in written])
        self._are_copies = list(map(all, zip(*are_copies, strict=True)))

    def judge(self) -> None:
        """Give the launch the tolerances that the replays so far call for."""
        launch = self._launch
        for index, memory in enumerate(launch.memories):
            before, after = self.before[index], self.after[index]
            others = [each[index] for each in self._others]
            is_copy = self._are_copies[index] and _is_same(others, [after] * len(others))
            if (self._is_exact or is_copy) and not self.least[index]:
                memory.tolerance = tolerances.exact(after, self.before, self.has_free_zeros)
            else:
                seen = [after, *others, *(each[index] for each in self._shaken)]
                memory.tolerance = tolerances.learn(before, after, seen, self.least[index])
        written = [each for each in launch.memories if each.before != each.after]
        launch.unjudged = ""
        if written and not any(each.tolerance for each in written):
            varies = "its results depend on order, on rounding or on unwritten memory"
            launch.unjudged = _UNFAITHFUL if self._is_unfaithful else varies

    def _leave_out_foreign_writes(self, results: list[Array]) -> None:
        """Another thread or queue may have written elsewhere in its memory while it ran."""
        for result, before, after in zip(results, self.before, self.after, strict=True):
            if (differing(result, after) & differing(result, before)).any():
                return
        if not _is_same(results, self.before):
            self.after, self._others, self._is_unfaithful = results, [], False
            for memory, result in zip(self._launch.memories, results, strict=True):
                memory.after = write_data(self._folder, result.tobytes())

    @property
    def _is_exact(self) -> bool:
        return self._is_fixed and not self._others


def _is_same(ours: Sequence[Array], theirs: Sequence[Array]) -> bool:
    return all(a.tobytes() == b.tobytes() for a, b in zip(ours, theirs, strict=True))


def _without_jitter(result: Array, moved: Array, before: Array, after: Array) -> Array:
    """What the kernel left alone has not moved, although we moved it."""
    bits = f"u{result.itemsize}"
    is_untouched = (result.view(bits) == moved.view(bits)) & (before.view(bits) == after.view(bits))
    return np.where(is_untouched, after, result)
