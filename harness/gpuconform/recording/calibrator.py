"""The child process that replays new launches on the driver that ran them."""

import signal
import sys
from importlib import import_module
from pathlib import Path

import msgspec

from gpuconform.backends import DriverError
from gpuconform.custom.recordings import AnyLaunch
from gpuconform.process.orphans import die_with

_SECONDS = 300


def _main(folder: Path, scratch: Path) -> None:
    launches = msgspec.json.decode((scratch / "waiting").read_bytes(), type=list[AnyLaunch])
    api = import_module(f"gpuconform.recording.{launches[0].__struct_config__.tag}.calibrator")
    calibrator = api.Calibrator(launches[0].origin, folder)
    with (scratch / "done").open("ab", buffering=0) as done:

        def tell(place: int, result: AnyLaunch | str) -> None:
            done.write(msgspec.json.encode((place, result)) + b"\n")

        for place, launch in enumerate(launches):
            tell(place, "its replay crashes or hangs on the driver that recorded it")
            signal.alarm(_SECONDS)
            try:
                for step in calibrator.steps(launch):
                    tell(place, step)
            except DriverError as error:
                tell(place, f"in its replay, {error.call} returned {error.name}")
                if launch.origin.kind == "gpu":  # The error may have cost it the context.
                    return


if __name__ == "__main__":
    die_with(int(sys.argv[3]))
    _main(Path(sys.argv[1]), Path(sys.argv[2]))
