"""The two forms in which NVIDIA ships its PTX compiler. Neither needs a GPU."""

import ctypes
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gpuconform.backends.status import DriverError, DriverUnavailableError
from gpuconform.target.statuses import CuStatus


class RefusedError(DriverError):
    """The compiler did not translate a module. A driver would say so with this status."""

    def __init__(self, call: str, log: str) -> None:
        super().__init__(call, CuStatus.INVALID_PTX, log)


class Ptxas:
    """The assembler of a CUDA toolkit."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def version(self) -> str:
        said = subprocess.run([self.path, "--version"], capture_output=True, text=True).stdout
        if not (found := re.search(r"^ptxas.*\bV(\d+\.\d+\.\d+)", said, re.DOTALL)):
            raise DriverUnavailableError(f"{self.path} is not ptxas")
        return found[1]

    def compile(self, ptx: str, options: Sequence[str]) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in.ptx").write_text(ptx)
            command = [str(self.path), *options, "in.ptx", "-o", "out.cubin"]
            ended = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if ended.returncode:
                raise RefusedError("ptxas", ended.stderr or f"exit status {ended.returncode}")
            return Path(folder, "out.cubin").read_bytes()


class Jit:
    """A driver's ``libnvidia-ptxjitcompiler``."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._library = ctypes.CDLL(str(path))
        if not hasattr(self._library, "nvPTXCompilerCreate"):
            raise DriverUnavailableError(f"{path} does not export nvPTXCompilerCreate")

    def version(self) -> str:
        if not (found := re.search(r"\.so\.(\d+\.[\d.]+)$", self.path.name)):
            raise DriverUnavailableError(f"the name of {self.path} lacks the driver's version")
        return found[1]

    def compile(self, ptx: str, options: Sequence[str]) -> bytes:
        library, handle, text = self._library, ctypes.c_void_p(), ptx.encode()
        words = (ctypes.c_char_p * len(options))(*map(str.encode, options))
        if library.nvPTXCompilerCreate(ctypes.byref(handle), ctypes.c_size_t(len(text)), text):
            raise RefusedError("nvPTXCompilerCreate", "")
        try:
            if library.nvPTXCompilerCompile(handle, len(words), words):
                log = self._fetch(handle, "ErrorLog").rstrip(b"\0").decode(errors="replace")
                raise RefusedError("nvPTXCompilerCompile", log)
            return self._fetch(handle, "CompiledProgram")
        finally:
            library.nvPTXCompilerDestroy(ctypes.byref(handle))

    def _fetch(self, handle: ctypes.c_void_p, what: str) -> bytes:
        size = ctypes.c_size_t()
        self._library[f"nvPTXCompilerGet{what}Size"](handle, ctypes.byref(size))
        data = ctypes.create_string_buffer(size.value + 1)  # A log's size omits its final zero.
        self._library[f"nvPTXCompilerGet{what}"](handle, data)
        return data.raw[: size.value]


def compiler_at(path: Path) -> Ptxas | Jit:
    return Jit(path) if ".so" in path.suffixes else Ptxas(path)
