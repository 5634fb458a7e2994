"""The server that the layer in each of the program's processes reports to."""

import socketserver
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from gpuconform.backends.opencl.raw import as_text
from gpuconform.custom.recordings import KernelLaunch
from gpuconform.recording.opencl import layer
from gpuconform.recording.opencl.capture import capture
from gpuconform.recording.opencl.layer import Caller, UnrecordableError
from gpuconform.recording.opencl.sources import Programs
from gpuconform.recording.spool import Spool

_KERNEL_NAME, _KERNEL_PROGRAM = 0x1190, 0x1194


class Recorder(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, folder: Path, spool: Spool) -> None:
        super().__init__(str(folder / "socket"), _Conversation)
        self._folder, self._spool, self._programs = folder, spool, Programs()
        self._launches: dict[int, dict[int, KernelLaunch]] = defaultdict(dict)
        self._missed = {0: ("other kernels", "there are too many distinct launches")}
        self.environments: dict[tuple[str, str], dict[str, str]] = {}
        """By device and driver, the variables under which the program found them."""
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def attend(self, caller: Caller) -> None:
        if caller.function != "clEnqueueNDRangeKernel":
            caller.answer(self._programs.follow(caller))
            return
        slot, has_shape, variant = caller.more[:3]
        kernel = caller.arguments[1]
        name = as_text(caller.query("clGetKernelInfo", kernel, _KERNEL_NAME))
        why = "a user event was pending" if has_shape else f"it has over {layer.SHAPES} shapes"
        self._missed.setdefault(slot, (name, why))
        if variant < layer.VARIANTS:
            program = caller.number("clGetKernelInfo", kernel, _KERNEL_PROGRAM)
            try:
                launch = capture(caller, name, self._programs.of(caller, program), self._spool)
                device = launch.origin.name, launch.origin.driver
                self.environments.setdefault(device, psutil.Process(caller.pid).environ())
                self._launches[slot][variant] = launch
            except (UnrecordableError, OSError) as error:
                self._missed[slot] = name, str(error)
        caller.answer(0)

    def finish(self) -> Iterator[KernelLaunch]:
        """Stop, and yield the launches. Those of one shape are numbered in their order."""
        self.shutdown()
        self.server_close()
        counts, seen = layer.launch_counts(self._folder), Counter[str]()
        for slot in counts.keys() - self._launches.keys():
            self._spool.leave_out(*self._missed.get(slot, self._missed[0]), counts[slot])
        for slot, variants in list(self._launches.items()):
            for _, launch in sorted(variants.items()):
                seen[launch.id] += 1
                launch.id += f"-{seen[launch.id]}" * (seen[launch.id] > 1)
                launch.count = counts[slot] / len(variants)
                yield launch


class _Conversation(socketserver.BaseRequestHandler):
    server: Recorder

    def handle(self) -> None:
        with suppress(UnrecordableError, OSError, psutil.Error):  # The program goes on without us.
            self.server.attend(Caller(self.request))
