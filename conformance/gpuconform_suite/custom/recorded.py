"""Listing the launches of recordings as checks and benchmarks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pytest

from gpuconform.checks import note, primary, revision, suite_options
from gpuconform.custom.recordings import Recorded, Recording, by_check_id, load_recordings

Kind = TypeVar("Kind", bound=Recorded)
_GATING_KERNEL, _GATING_LAUNCH = 0.01, 0.05
"""Shares of the program's time."""


@dataclass(frozen=True)
class Entry(Generic[Kind]):
    id: str
    recording: Recording
    launch: Kind
    share: float
    is_gating: bool

    def as_check(self, *marks: pytest.MarkDecorator) -> Any:
        return pytest.param(self, id=self.id, marks=[revision(self.launch.revision), *marks])

    def as_benchmark(self, *marks: pytest.MarkDecorator) -> Any:
        """Whether it gates is part of its revision, so that none stops gating unnoticed."""
        own = [revision(self.launch.revision + self.is_gating), *[primary()] * self.is_gating]
        return pytest.param(self, id=self.id, marks=[*own, *marks])

    def note_share(self) -> None:
        """The verdict weighs the benchmarks of a program by these."""
        note("recording", self.recording.folder.name)
        note("kernel", self.launch.name)
        note("share", self.share)


def entries(kind: type[Kind]) -> Iterator[Entry[Kind]]:
    recordings = load_recordings(suite_options().custom)
    shares = {each: each.shares() for each in recordings}
    gating = {each: _gating(each, shares[each]) for each in recordings}
    for name, (recording, launch) in by_check_id(recordings).items():
        if isinstance(launch, kind):
            is_gating = launch.id in gating[recording]
            yield Entry(name, recording, launch, shares[recording][launch.id], is_gating)


def _gating(recording: Recording, shares: dict[str, float]) -> set[str]:
    """Choose the heavy launches, and the heaviest of each kernel that matters."""
    by_kernel = defaultdict(list)
    for launch in recording.index.launches:
        by_kernel[launch.name].append(launch.id)
    kernels = [ids for ids in by_kernel.values() if sum(shares[i] for i in ids) >= _GATING_KERNEL]
    heaviest = {max(ids, key=shares.__getitem__) for ids in kernels}
    return heaviest | {name for name, share in shares.items() if share >= _GATING_LAUNCH}
