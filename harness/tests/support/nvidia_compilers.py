"""The compilers inside real NVIDIA drivers, which need no GPU. .ci/run installs them."""

import ctypes
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuconform.backends.cuda import nvrtc, ptx_version

# Only relocatable code offers a function to another module, or takes a variable from one.
_UNLINKED = re.compile(r"^\.(visible \.func|extern \.global|extern \.const)\b", re.MULTILINE)


class RefusedError(Exception):
    """The message is the compiler's log."""


@dataclass
class Compiler:
    name: str
    pattern: str
    cuda: tuple[int, int]
    target: tuple[int, int]

    @cached_property
    def path(self):
        folder = os.environ.get("GPUCONFORM_TEST_COMPILERS")
        return next(Path(folder).glob(self.pattern), None) if folder else None

    def options_for(self, ptx):
        """Syntax, versions and resources are all checked without the costly optimiser."""
        options = ["--gpu-name=sm_{}{}".format(*self.target), "--opt-level=0"]
        return [*options, "--compile-only"] if _UNLINKED.search(ptx) else options

    def ptx_for(self, source):
        """Return what the backend would hand to a driver of this CUDA version."""
        ptx = nvrtc.to_ptx(source, self.target)
        return ptx_version.at_most(ptx, ptx_version.newest_for(self.cuda))


class Ptxas(Compiler):
    def assemble(self, ptx):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in.ptx").write_text(ptx)
            command = [self.path, *self.options_for(ptx), "in.ptx", "-o", "out.cubin"]
            finished = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if finished.returncode:
                raise RefusedError(finished.stderr)
            return Path(folder, "out.cubin").read_bytes()


class Jit(Compiler):
    def assemble(self, ptx):
        library, handle, text = ctypes.CDLL(str(self.path)), ctypes.c_void_p(), ptx.encode()
        words = self.options_for(ptx)
        options = (ctypes.c_char_p * len(words))(*map(str.encode, words))

        def fetch(what):
            size = ctypes.c_size_t()
            library[f"nvPTXCompilerGet{what}Size"](handle, ctypes.byref(size))
            data = ctypes.create_string_buffer(size.value + 1)
            library[f"nvPTXCompilerGet{what}"](handle, data)
            return data

        assert not library.nvPTXCompilerCreate(
            ctypes.byref(handle), ctypes.c_size_t(len(text)), text
        )
        try:
            if library.nvPTXCompilerCompile(handle, len(options), options):
                raise RefusedError(fetch("ErrorLog").value.decode())
            return fetch("CompiledProgram").raw
        finally:
            library.nvPTXCompilerDestroy(ctypes.byref(handle))


_JIT = "*/cuda-compat/libnvidia-ptxjitcompiler.so."
COMPILERS = [
    Ptxas("ptxas-12.2", "12.2/nvidia/cuda_nvcc/bin/ptxas", (12, 2), (7, 5)),
    Jit("driver-575", f"{_JIT}575.*", (12, 9), (9, 0)),
    Jit("driver-595", f"{_JIT}595.*", (13, 2), (12, 0)),
]
