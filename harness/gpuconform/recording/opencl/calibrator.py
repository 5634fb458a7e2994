"""Replaying new OpenCL launches on the driver that ran them."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gpuconform.backends import DriverError
from gpuconform.backends.opencl import driver
from gpuconform.backends.opencl.recorded import Array, Replay, build
from gpuconform.custom.recordings import KernelLaunch, Memory, Origin, Program, read_data
from gpuconform.recording import element_types
from gpuconform.recording.opencl import exactness, liberties
from gpuconform.recording.replays import Replays

_ARG_TYPE_NAME, _ARG_NAME = 0x1198, 0x119A
_FILTER_LINEAR = 0x1141
_FILTER_PRECISION = 2**-6


class Calibrator:
    def __init__(self, origin: Origin, folder: Path) -> None:
        for device in map(driver.open_device, range(driver.list_devices().devices)):
            names = device.handle.name, device.handle.driver_version
            if tuple(each.strip() for each in names) == (origin.name, origin.driver):
                break
        else:
            sys.exit(f"no {origin.name} with driver {origin.driver} is listed")
        self._device, self._folder, self._read = device, folder, partial(read_data, folder)
        self._built = lru_cache(4)(self._build)

    def steps(self, launch: KernelLaunch) -> Iterator[KernelLaunch]:
        """Yield the launch each time more is known, since a bolder replay may end the process."""
        program = launch.program
        units = [unit for unit in program.units if not unit.is_il]
        source = "\n".join(self._read(unit.data).decode(errors="replace") for unit in units)
        options = " ".join([*(unit.options for unit in program.units), program.link_options or ""])
        replay = self._replay(launch, "")
        self._name_types(launch, replay, source)
        code = exactness.Code(source if units == program.units else "", options)
        is_fixed = code.is_fixed(launch.name)
        if len(program.units) == 1 and not units:
            is_fixed = exactness.is_fixed_il(self._read(program.units[0].data), options)
        replays = Replays(launch, self._folder, is_fixed)
        replays.has_free_zeros = code.has_free_zeros(launch.name)
        is_filtered = "CLK_FILTER_LINEAR" in source and any(m.image for m in launch.memories)
        is_filtered |= any(each.sampler[2] == _FILTER_LINEAR for each in launch.arguments)
        contents = zip(launch.memories, replays.after, strict=True)
        replays.least = [_least(memory, after, is_filtered) for memory, after in contents]
        replays.repeat(self._device, replay)
        replays.judge()
        yield launch
        may_move = [not each.holds_integers_too for each in launch.memories]
        if launch.local_size is None and re.search(r"get_(local|group|num_groups)", source):
            with suppress(DriverError):  # The size of its groups is the driver's to choose.
                replays.add(replay.run(replays.before, [1] * len(launch.global_size)))
        with suppress(DriverError):
            liberties.litter(self._device)
            replays.add(replay.run(replays.before))
        replays.shake(replay, may_move)
        replays.judge()
        yield launch
        has_doubles = "cl_khr_fp64" in launch.origin.extensions
        rounding = liberties.rounding_otherwise(source, options, has_doubles)
        rounding *= not is_fixed
        sizes = zip(launch.global_size, launch.local_size or (), strict=False)
        may_reverse = launch.origin.kind == "cpu" and not any(a % b for a, b in sizes)
        order = liberties.running_backwards(source) if may_reverse else ""
        for prefix in filter(None, (rounding + order, order) if units else ()):
            with suppress(DriverError):
                replays.add(self._replay(launch, prefix).run(replays.before))
                break
        replays.shake(replay, may_move)
        replays.judge()
        yield launch

    def _replay(self, launch: KernelLaunch, prefix: str) -> Replay:
        return Replay(
            self._device, launch, self._built(msgspec.json.encode(launch.program), prefix)
        )

    def _build(self, encoded: bytes, prefix: str) -> Any:
        program = msgspec.json.decode(encoded, type=Program)
        return build(self._device, program, self._read, prefix, "-cl-kernel-arg-info")

    def _name_types(self, launch: KernelLaunch, replay: Replay, source: str) -> None:
        declared = [""] * len(launch.memories)
        for index, argument in enumerate(launch.arguments):
            with suppress(DriverError):  # IL need not keep them.
                ask = partial(self._device.api.text, "clGetKernelArgInfo", replay.kernel, index)
                argument.name = ask(_ARG_NAME)
                if argument.kind == "memory":
                    declared[argument.memory] += f" {ask(_ARG_TYPE_NAME)}"
        # A few values may pass for another type, so all of one declared type are seen together.
        alike = defaultdict(list)
        for memory, names in zip(launch.memories, declared, strict=True):
            alike[names, memory.size % 8].append(memory.after)
        for memory, names in zip(launch.memories, declared, strict=True):
            if memory.image:
                memory.type = element_types.of_image(memory.image)
            else:
                is_pooled = names.strip() not in ("", "void*") and memory.size % 8 == 0
                digests = alike[names, 0] if is_pooled else [memory.after]
                found = element_types.of_buffer(names, source, b"".join(map(self._read, digests)))
                memory.type, memory.holds_integers_too = found


def _least(memory: Memory, after: Array, is_filtered: bool) -> float:
    """Images are converted and filtered with a precision that the driver chooses."""
    least = float(element_types.is_normalised(memory.image))
    if is_filtered and after.dtype.kind == "f":
        return _FILTER_PRECISION * float(np.abs(np.nan_to_num(after)).max())
    return max(least, _FILTER_PRECISION * float(after.max())) if is_filtered else least
