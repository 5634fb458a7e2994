"""Writing an interpreted launch as calls of the CUDA driver, so that a GPU can confirm it."""

from typing import Any
from unittest.mock import patch

from numpy.typing import NDArray

from gpuconform.backends.sass.driver import SassDevice
from gpuconform.backends.sass.machine import MachineCode
from gpuconform.backends.transcript import Transcript


class Transcriber:
    """Only the last launch is written: no launch depends on an earlier one."""

    def __init__(self, device: SassDevice, transcript: Transcript) -> None:
        self._transcript = transcript
        self._build = patch.object(device, "build", wraps=device.build).start()
        self._launch = device.launch
        self._last: tuple[str, str, int, list[tuple[NDArray[Any], bytes]], int] | None = None
        patch.object(device, "launch", self._launching).start()

    def close(self) -> None:
        if not self._last:
            return
        ptx, name, threads, arrays, word = self._last
        script = self._transcript
        script.write(f"program1 = create('cuModuleLoadData', {script.text(ptx)}.encode())")
        script.write(f"kernel1 = create('cuModuleGetFunction', program1, {name.encode()!r})")
        buffers = {script.new_name("buffer"): each for each in arrays}
        for buffer, (_, before) in buffers.items():
            script.write(f"{buffer} = create('cuMemAlloc', {len(before)})")
            script.write(f"call('cuMemcpyHtoD', {buffer}, {script.literal(before)}, {len(before)})")
        values = [*(f"struct.pack('Q', {each})" for each in buffers), f"struct.pack('I', {word})"]
        shape, parameters = f"1, 1, 1, {threads}, 1, 1, 0", f"parameters({', '.join(values)})"
        script.write(f"call('cuLaunchKernel', kernel1, {shape}, stream, {parameters}, None)")
        script.write("call('cuStreamSynchronize', stream)")
        for buffer, (array, before) in buffers.items():
            if array.tobytes() != before:
                script.write(f"call('cuMemcpyDtoH', {script.host(array)}, {buffer}, {len(before)})")

    def _launching(
        self, code: MachineCode, threads: int, arrays: list[NDArray[Any]], word: int
    ) -> None:
        before = [(array, array.tobytes()) for array in arrays]
        self._last = self._build.call_args.args[0], code.name, threads, before, word
        self._launch(code, threads, arrays, word)
