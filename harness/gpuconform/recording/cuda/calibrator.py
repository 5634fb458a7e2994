"""Replaying new CUDA launches on the GPU that ran them."""

import sys
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path

from gpuconform.backends.cuda import driver
from gpuconform.backends.cuda.recorded import Replay, build, is_model_of
from gpuconform.custom.recordings import CudaLaunch, Origin, read_data
from gpuconform.recording import element_types
from gpuconform.recording.cuda import code
from gpuconform.recording.replays import Replays


class Calibrator:
    def __init__(self, origin: Origin, folder: Path) -> None:
        for device in map(driver.open_device, range(driver.list_devices().devices)):
            if is_model_of(device, origin):
                break
        else:
            sys.exit(f"no {origin.name} is listed")
        self._device, self._folder, self._read = device, folder, partial(read_data, folder)
        self._built = lru_cache(4)(partial(build, device))

    def steps(self, launch: CudaLaunch) -> Iterator[CudaLaunch]:
        """Yield the launch each time more is known, since a bolder replay may end the process."""
        image = self._read(launch.code)
        for memory in launch.memories:
            found = element_types.of_data(self._read(memory.after))
            memory.type, memory.holds_integers_too = found
        replay = Replay(launch, self._built(image))
        replays = Replays(launch, self._folder, code.is_fixed(image, launch.symbol))
        replays.repeat(self._device, replay)
        replays.judge()
        yield launch
        replays.shake(replay, [not each.symbol for each in launch.memories])
        replays.judge()
        yield launch
