"""Compiling CUDA C with NVRTC, which needs neither a driver nor a GPU."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from gpuconform.backends.cuda import headers
from gpuconform.backends.status import ToolchainError
from gpuconform.loader import Source

Capability = tuple[int, int]

_TARGET_OPTION = re.compile(r"(?:-arch|--gpu-architecture)[= ](?:sm|compute)_(\d+)(\d)([af]?)")


class NamedTarget(NamedTuple):
    """A target such as ``compute_90a``, which a source names among its options."""

    capability: Capability
    suffix: str
    """``a`` has the instructions of one compute capability alone, and ``f`` of one family."""

    def runs_on(self, device: Capability) -> bool:
        if self.suffix == "a":
            return device == self.capability
        return device >= self.capability and (not self.suffix or device[0] == self.capability[0])

    def __str__(self) -> str:
        return "{}{}{}".format(*self.capability, self.suffix)


class CompileError(ToolchainError):
    """NVRTC refused a program. The message holds its log."""


def to_ptx(source: Source, capability: Capability) -> str:
    with _compiled(source, "compute", capability) as program:
        return _fetch(program, "PTX").rstrip(b"\0").decode()


def to_cubin(source: Source, capability: Capability) -> bytes:
    with _compiled(source, "sm", capability) as program:
        return _fetch(program, "CUBIN")


def with_entry(source: Source, name: str, capability: Capability) -> tuple[str, str]:
    """Return PTX, and its entry for a name such as ``twice``, ``ops::add`` or ``times<3>``."""
    if re.search(rf"\.entry\s+{re.escape(name)}(?![\w$])", ptx := to_ptx(source, capability)):
        return ptx, name
    with _compiled(source, "compute", capability, name.encode()) as program:
        (lowered,) = _call("nvrtcGetLoweredName", program, name.encode())
        return _fetch(program, "PTX").rstrip(b"\0").decode(), lowered.decode()


def named_target(options: Sequence[str]) -> NamedTarget | None:
    found = next(filter(None, map(_TARGET_OPTION.fullmatch, reversed(options))), None)
    return found and NamedTarget((int(found[1]), int(found[2])), found[3])


def version() -> tuple[int, int]:
    major, minor = _call("nvrtcVersion")
    return major, minor


def capabilities() -> list[Capability]:
    """Return the compute capabilities that this NVRTC can target, oldest first."""
    (numbers,) = _call("nvrtcGetSupportedArchs")
    return sorted(divmod(number, 10) for number in numbers)


def target_for(device: Capability) -> Capability:
    """Return the newest target whose PTX the device runs, even if it is newer than NVRTC."""
    targets = [capability for capability in capabilities() if capability <= device]
    if not targets:
        raise ToolchainError(
            "NVRTC {}.{} cannot compile for compute capability {}.{}: ".format(*version(), *device)
            + "install gpuconform[cuda12]"
        )
    return targets[-1]


@contextmanager
def _compiled(source: Source, kind: str, capability: Capability, *names: bytes) -> Iterator[Any]:
    architecture = f"{kind}_{named_target(source.options) or NamedTarget(capability, '')}"
    own = [option for option in source.options if not _TARGET_OPTION.fullmatch(option)]
    # The source's own folders come first, so that its headers win over ours of the same name.
    options = [f"--gpu-architecture={architecture}", *own]
    options += [f"--include-path={folder}" for folder in headers.folders(version())]
    if version() >= (12, 9):
        options.append("--no-cache")  # Or it would start the driver, to share the driver's cache.
    (program,) = _call("nvrtcCreateProgram", source.full_text.encode(), b"kernel.cu", 0, [], [])
    try:
        for name in names:
            _call("nvrtcAddNameExpression", program, name)
        encoded = [option.encode() for option in options]
        (status,) = _api().nvrtcCompileProgram(program, len(encoded), encoded)
        if status:
            log = _fetch(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            log = f"{log.strip()}\n{headers.advice(log, version())}"
            raise CompileError(f"NVRTC returned {status.name} for {architecture}\n{log}".strip())
        yield program
    finally:
        _call("nvrtcDestroyProgram", program)


def _fetch(program: Any, what: str) -> bytes:
    (size,) = _call(f"nvrtcGet{what}Size", program)
    output = bytearray(size)
    _call(f"nvrtcGet{what}", program, output)
    return bytes(output)


def _call(name: str, *arguments: Any) -> list[Any]:
    status, *results = getattr(_api(), name)(*arguments)
    if status:
        raise ToolchainError(f"{name} returned {status.name}")
    return list(results)


@cache
def _api() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()  # The first call loads the library.
    except (ImportError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise ToolchainError(
            f"cannot load NVRTC ({reason}): install gpuconform[cuda12] or gpuconform[cuda13]"
        ) from None
    return nvrtc
