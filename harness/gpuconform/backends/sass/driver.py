"""A compiler and an architecture as a device."""

import os
import subprocess
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
from numpy.typing import NDArray

from gpuconform.backends.interface import Device, Listing
from gpuconform.backends.sass.compilers import Jit, RefusedError, compiler_at
from gpuconform.backends.sass.machine import PARAMETERS_AT, MachineCode, kernels_in
from gpuconform.backends.status import DriverUnavailableError, ToolchainError
from gpuconform.device import DescriptionBuilder, Identity
from gpuconform.target.ptx_compiler import COMPILER_VARIABLE, TARGETS_VARIABLE

_DISASSEMBLER = "nvidia-cuda-nvdisasm"
_JIT_NAME = "libnvidia-ptxjitcompiler.so.*.*"
_EMPTY_MODULE = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry none() { ret; }\n"


class SassDevice(Device):
    is_simulator = True

    def __init__(self, compiler: Path, architecture: int) -> None:
        self.architecture = architecture
        self._disassembler = _disassembler()
        try:
            self._compiler = compiler_at(compiler)
            version = self._compiler.version()
            self._compiler.compile(_EMPTY_MODULE, [f"--gpu-name=sm_{architecture}"])
        except RefusedError as error:
            message = f"{compiler} is too old for sm_{architecture} or for PTX 8.0: {error}"
            raise DriverUnavailableError(message) from None
        except OSError as error:
            raise DriverUnavailableError(f"{COMPILER_VARIABLE}: {error}") from None
        name = f"sm_{architecture}, interpreted"
        self.identity = Identity(
            backend="sass",
            family=f"sm{architecture}",
            kind="accelerator",
            name=name,
            model=name,
            driver_version=version,
            driver_details={"compiler": "JIT" if isinstance(self._compiler, Jit) else "ptxas"},
        )
        builder = DescriptionBuilder().set(
            device_vendor="NVIDIA", name=name, driver_version=version
        )
        self.description = builder.build()
        self.capabilities = frozenset()

    def build(self, ptx: str, optimised: bool = True) -> dict[str, MachineCode]:
        """Compile a module as a driver does, and return its kernels by name."""
        options = [f"--gpu-name=sm_{self.architecture}", *([] if optimised else ["--opt-level=0"])]
        image = self._compiler.compile(ptx, options)
        with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
            Path(cubin.name).write_bytes(image)
            command = [self._disassembler, "--print-code", "--no-dataflow", cubin.name]
            ended = subprocess.run(command, capture_output=True, text=True)
        if ended.returncode:
            raise ToolchainError(f"nvdisasm cannot read what the compiler made: {ended.stderr}")
        return kernels_in(ended.stdout, image)

    def launch(
        self, code: MachineCode, threads: int, arrays: list[NDArray[Any]], word: int
    ) -> None:
        """Run one block of a kernel that takes pointers to the arrays, and a word."""
        code.run(self.architecture, threads, [array.data.cast("B") for array in arrays], word)

    def queries(self) -> dict[str, Any]:
        return {}

    def toolchain(self) -> dict[str, str]:
        return {"nvdisasm": metadata.version(_DISASSEMBLER)}

    def free_memory(self) -> int:
        return psutil.virtual_memory().available


def list_devices() -> Listing:
    note = "No GPU runs this compiler's machine code: the results are interpreted."
    return Listing(len(_architectures()), (note,))


def open_device(index: int) -> SassDevice:
    path = Path(os.environ[COMPILER_VARIABLE])
    if path.is_dir():
        # A driver package has a second, of 32 bits, in a folder of its own.
        libraries = list(path.glob(_JIT_NAME)) or path.rglob(_JIT_NAME)
        found = {library.resolve() for library in libraries}
        if len(found) != 1:
            raise DriverUnavailableError(f"{path} holds {len(found)} files {_JIT_NAME}, not one")
        path = found.pop()
    return SassDevice(path.resolve(), _architectures()[index])


def _architectures() -> list[int]:
    known = {f"sm_{number}": number for number in PARAMETERS_AT}
    names = (os.environ.get(TARGETS_VARIABLE) or "sm_90").replace(",", " ").split()
    if not names or not set(names) <= known.keys():
        raise DriverUnavailableError(f"{TARGETS_VARIABLE} must list some of {', '.join(known)}")
    return sorted({known[name] for name in names})


def _disassembler() -> str:
    try:
        files = metadata.files(_DISASSEMBLER) or []
    except metadata.PackageNotFoundError:
        raise DriverUnavailableError(
            "nvdisasm is not installed: install gpuconform[sass]"
        ) from None
    return next(str(file.locate()) for file in files if file.name == "nvdisasm")
