"""The server that the hooks in each of the program's processes report to."""

import os
import re
import socketserver
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from gpuconform.custom.recordings import AnyLaunch
from gpuconform.recording import link
from gpuconform.recording.cuda import capture as cuda
from gpuconform.recording.cuda import shim
from gpuconform.recording.link import Caller, UnrecordableError
from gpuconform.recording.opencl import capture as opencl
from gpuconform.recording.opencl import layer
from gpuconform.recording.spool import Spool

_INDICES = layer.DISPATCH | shim.INDICES


class Recorder(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, folder: Path, spool: Spool) -> None:
        link.create_slots(folder)
        super().__init__(str(folder / "socket"), _Conversation)
        self._folder, self._spool = folder, spool
        self._opencl, self._cuda = opencl.Follower(), cuda.Follower()
        self._launches: dict[int, dict[int, AnyLaunch]] = defaultdict(dict)
        self._missed = {0: ("other kernels", "there are too many distinct launches")}
        self.environments: dict[tuple[str, str], dict[str, str]] = {}
        """By device and driver, the variables under which the program found them."""
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def attend(self, caller: Caller) -> None:
        api = self._cuda if caller.function in shim.INDICES else self._opencl
        if caller.function not in api.launchers:
            caller.answer(api.follow(caller))
            return
        slot, has_shape, variant = caller.more[:3]
        name = api.name(caller)
        why = api.why_untold if has_shape else f"it has over {link.SHAPES} shapes"
        self._missed.setdefault(slot, (name, why))
        if variant < link.VARIANTS:
            try:
                launch = api.capture(caller, self._spool)
                device = launch.origin.name, launch.origin.driver
                self.environments.setdefault(device, _variables_of(caller.pid))
                self._launches[slot][variant] = launch
            except (UnrecordableError, OSError) as error:
                self._missed[slot] = name, str(error)
        caller.answer(0)

    def finish(self) -> Iterator[AnyLaunch]:
        """Stop, and yield the launches. Those of one shape are numbered in their order."""
        self.shutdown()
        self.server_close()
        counts, seen = link.launch_counts(self._folder), Counter[str]()
        for slot in counts.keys() - self._launches.keys():
            self._spool.leave_out(*self._missed.get(slot, self._missed[0]), counts[slot])
        for slot, variants in list(self._launches.items()):
            for _, launch in sorted(variants.items()):
                seen[launch.id] += 1
                launch.id += f"-{seen[launch.id]}" * (seen[launch.id] > 1)
                launch.count = counts[slot] / len(variants)
                yield launch


def _variables_of(pid: int) -> dict[str, str]:
    """Khronos's loader cuts ``OCL_ICD_FILENAMES`` up where it lies, so that is undone."""
    block = os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes())
    entries = re.sub(r"\0(?=[^=\0]+\0)", ":", block).split("\0")
    return {name: text for name, _, text in (each.partition("=") for each in entries) if name}


class _Conversation(socketserver.BaseRequestHandler):
    server: Recorder

    def handle(self) -> None:
        with suppress(UnrecordableError, OSError, psutil.Error):  # The program goes on without us.
            self.server.attend(Caller(self.request, _INDICES))
