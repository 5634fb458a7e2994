"""Replaying new launches on the driver that ran them, to learn how each can be judged."""

import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gpuconform.backends import DriverError
from gpuconform.backends.opencl import driver
from gpuconform.backends.opencl.device import OpenCLDevice
from gpuconform.backends.opencl.recorded import Array, Replay, build
from gpuconform.custom.recordings import KernelLaunch, Program, read_data
from gpuconform.process.orphans import die_with
from gpuconform.recording import tolerances
from gpuconform.recording.opencl import element_types, liberties

_SECONDS = 300
_REPEATS = 3
_ARG_TYPE_NAME, _ARG_NAME = 0x1198, 0x119A
_FILTER_LINEAR = 0x1141
_FILTER_PRECISION = 2**-6
_UNFAITHFUL = "a replay does not give what the program got"


class _Calibrator:
    def __init__(self, device: OpenCLDevice, folder: Path) -> None:
        self._device, self._read = device, partial(read_data, folder)
        self._built = lru_cache(4)(self._build)

    def steps(self, launch: KernelLaunch) -> Iterator[KernelLaunch]:
        """Yield the launch each time more is known, since a bolder replay may end the process."""
        units = [unit for unit in launch.program.units if not unit.is_il]
        source = "\n".join(self._read(unit.data).decode(errors="replace") for unit in units)
        replay = self._replay(launch, "")
        self._name_types(launch, replay, source)
        before = [np.frombuffer(self._read(each.before), each.type) for each in launch.memories]
        after = [np.frombuffer(self._read(each.after), each.type) for each in launch.memories]
        seen = [replay.run(before) for _ in range(_REPEATS)]
        launch.seconds = min(self._seconds(replay, before) for _ in range(_REPEATS))
        is_filtered = "CLK_FILTER_LINEAR" in source
        is_filtered |= any(each.sampler[2] == _FILTER_LINEAR for each in launch.arguments)
        yield _with_tolerances(launch, before, after, seen, is_filtered)
        generator = np.random.default_rng(0)
        for _ in range(_REPEATS):
            moved = [
                old if memory.holds_integers_too else tolerances.jittered(old, generator)
                for memory, old in zip(launch.memories, before, strict=True)
            ]
            seen.append(list(map(_without_jitter, replay.run(moved), moved, before, after)))
        if launch.local_size is None and re.search(r"get_(local|group|num_groups)", source):
            with suppress(DriverError):  # The size of its groups is the driver's to choose.
                seen.append(replay.run(before, [1] * len(launch.global_size)))
        yield _with_tolerances(launch, before, after, seen, is_filtered)
        has_doubles = "cl_khr_fp64" in launch.origin.extensions
        options = launch.program.units[0].options
        rounding = liberties.rounding_otherwise(source, options, has_doubles)
        sizes = zip(launch.global_size, launch.local_size or (), strict=False)
        may_reverse = launch.origin.kind == "cpu" and not any(a % b for a, b in sizes)
        order = liberties.running_backwards(source) if may_reverse else ""
        for prefix in (rounding + order, order) if units else ():
            with suppress(DriverError):
                seen.append(self._replay(launch, prefix).run(before))
                break
        yield _with_tolerances(launch, before, after, seen, is_filtered)

    def _replay(self, launch: KernelLaunch, prefix: str) -> Replay:
        return Replay(
            self._device, launch, self._built(msgspec.json.encode(launch.program), prefix)
        )

    def _build(self, encoded: bytes, prefix: str) -> Any:
        program = msgspec.json.decode(encoded, type=Program)
        return build(self._device, program, self._read, prefix, "-cl-kernel-arg-info")

    def _seconds(self, replay: Replay, before: list[Array]) -> float:
        replay.fill(before)
        started = time.perf_counter()
        replay.enqueue()
        self._device.synchronize()
        return time.perf_counter() - started

    def _name_types(self, launch: KernelLaunch, replay: Replay, source: str) -> None:
        declared = [""] * len(launch.memories)
        for index, argument in enumerate(launch.arguments):
            with suppress(DriverError):  # IL need not keep them.
                ask = partial(self._device.api.text, "clGetKernelArgInfo", replay.kernel, index)
                argument.name = ask(_ARG_NAME)
                if argument.kind == "memory":
                    declared[argument.memory] += f" {ask(_ARG_TYPE_NAME)}"
        for memory, names in zip(launch.memories, declared, strict=True):
            if memory.image:
                memory.type = element_types.of_image(memory.image)
            else:
                found = element_types.of_buffer(names, source, self._read(memory.after))
                memory.type, memory.holds_integers_too = found


def _without_jitter(result: Array, moved: Array, before: Array, after: Array) -> Array:
    """What the kernel left alone has not moved, although we moved it."""
    bits = f"u{result.itemsize}"
    is_untouched = (result.view(bits) == moved.view(bits)) & (before.view(bits) == after.view(bits))
    return np.where(is_untouched, after, result)


def _with_tolerances(
    launch: KernelLaunch,
    before: list[Array],
    after: list[Array],
    seen: list[list[Array]],
    is_filtered: bool,
) -> KernelLaunch:
    for index, memory in enumerate(launch.memories):
        least = float(element_types.is_normalised(memory.image))
        if is_filtered and after[index].dtype.kind == "f":
            least = _FILTER_PRECISION * float(np.abs(np.nan_to_num(after[index])).max())
        elif is_filtered:
            least = max(least, _FILTER_PRECISION * float(after[index].max()))
        replays = [each[index] for each in seen]
        memory.tolerance = tolerances.learn(before[index], after[index], replays, least)
    written = [each for each in launch.memories if each.before != each.after]
    launch.unjudged = ""
    if written and not any(each.tolerance for each in written):
        is_steady = len({b"".join(map(bytes, each)) for each in seen[:_REPEATS]}) == 1
        is_other = is_steady and list(map(bytes, seen[0])) != list(map(bytes, after))
        launch.unjudged = _UNFAITHFUL if is_other else "its results depend on order or on rounding"
    return launch


def _main(folder: Path, scratch: Path) -> None:
    launches = msgspec.json.decode((scratch / "waiting").read_bytes(), type=list[KernelLaunch])
    wanted = launches[0].origin.name, launches[0].origin.driver
    for index in range(driver.list_devices().devices):
        device = driver.open_device(index)
        names = device.handle.name, device.handle.driver_version
        if tuple(each.strip() for each in names) == wanted:
            break
    else:
        sys.exit(f"no {wanted[0]} with driver {wanted[1]} is listed")
    calibrator = _Calibrator(device, folder)
    with (scratch / "done").open("ab", buffering=0) as done:

        def tell(place: int, result: KernelLaunch | str) -> None:
            done.write(msgspec.json.encode((place, result)) + b"\n")

        for place, launch in enumerate(launches):
            tell(place, "its replay crashes or hangs on the driver that recorded it")
            signal.alarm(_SECONDS)
            try:
                for step in calibrator.steps(launch):
                    tell(place, step)
            except DriverError as error:
                tell(place, f"in its replay, {error.call} returned {error.name}")


if __name__ == "__main__":
    die_with(int(sys.argv[3]))
    _main(Path(sys.argv[1]), Path(sys.argv[2]))
