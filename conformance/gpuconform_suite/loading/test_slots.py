"""The same kernel gives the same result through every slot of a loader spec."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from gpuconform.backends import KernelDevice
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    OpenCLDevice,
    assert_equal,
    backends,
    clause,
    made_of,
    note,
    pick,
)
from gpuconform.loader import MultiKernelLoaderSpec as Spec
from gpuconform.loader import Source, compress_ptx
from gpuconform_fixtures import KERNELS
from gpuconform_suite.loading.programs import ARITY, NAME, assert_scrambles, binary, scramble

pytestmark = [
    clause("OpenCL API, Program Objects", cuda="CUDA Driver API, Module Management"),
    made_of(scramble(), KERNELS / "loading/options.h"),
]


def text(device: KernelDevice) -> str:
    return scramble().full_text


def ptx(device: CudaDevice) -> str:
    return device.ptx_for(scramble())


def toolkit_cubin(device: CudaDevice) -> bytes:
    """Return a cubin from NVRTC, which bypasses the driver's compiler, if NVRTC knows the GPU."""
    from gpuconform.backends.cuda import nvrtc

    target = nvrtc.target_for(device.capability)
    usable = target[0] == device.capability[0] and nvrtc.version()[0] <= device.version[0]
    note("compiled_by", "NVRTC" if usable else "the driver")
    return nvrtc.to_cubin(scramble(), target) if usable else binary(device)


def saved(path: Path, content: str | bytes) -> Path:
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


Fill = Callable[[Spec, Any, Path], Spec]
OPENCL_SLOTS: dict[str, Fill] = {
    "text_in_memory": lambda spec, dev, _: spec.add_opencl_text_in_memory(text(dev)),
    "text_on_disk": lambda spec, dev, at: spec.add_opencl_text_on_disk(saved(at, text(dev))),
    "binary_on_disk": lambda spec, dev, at: spec.add_opencl_binary_on_disk(saved(at, binary(dev))),
}
CUDA_SLOTS: dict[str, Fill] = {
    "ptx_in_memory": lambda spec, dev, _: spec.add_cuda_ptx_in_memory(ptx(dev)),
    "compressed_ptx_in_memory": lambda spec, dev, _: spec.add_cuda_compressed_ptx_in_memory(
        compress_ptx(ptx(dev))
    ),
    "ptx_on_disk": lambda spec, dev, at: spec.add_cuda_ptx_on_disk(saved(at, ptx(dev))),
    "cubin_in_memory": lambda spec, dev, _: spec.add_cuda_cubin_in_memory(toolkit_cubin(dev)),
    "cubin_on_disk": lambda spec, dev, at: spec.add_cuda_cubin_on_disk(saved(at, binary(dev))),
}


@pytest.mark.parametrize(
    "fill",
    [
        *(pytest.param(f, id=name, marks=backends("opencl")) for name, f in OPENCL_SLOTS.items()),
        *(pytest.param(f, id=name, marks=backends("cuda")) for name, f in CUDA_SLOTS.items()),
    ],
)
def test_slot_loads_and_runs(device: KernelDevice, fill: Fill, tmp_path: Path) -> None:
    kernel = device.load(fill(Spec(NAME), device, tmp_path / NAME))
    assert_equal(kernel.arity, ARITY, "the number of arguments")
    assert_scrambles(kernel)


def test_binary_survives_a_round_trip(device: KernelDevice) -> None:
    again = device.build(device.binary_format, binary(device)).binary()
    assert_scrambles(device.build(device.binary_format, again).kernel(NAME))


def test_binaries_with_one_symbol_stay_apart(device: KernelDevice) -> None:
    programs = [device.build(device.binary_format, binary(device, stamp)) for stamp in (0, 1)]
    for stamp, program in enumerate(programs):
        assert_scrambles(program.kernel(NAME), stamp)


@clause("OpenCL API, Compiler Options: Preprocessor Options")
def test_options_reach_the_compiler(opencl: OpenCLDevice, tmp_path: Path) -> None:
    """Beyond smoke, the same text is built with a second value, which a cache must notice."""
    saved(tmp_path / "hundreds.h", "#define HUNDREDS 3\n")
    source = Source.from_fixture("loading/options.h", "loading/scramble.kernel")
    for tens in pick([7], [7, 8], [7, 8]):
        options = f"-I {tmp_path}", f"-D TENS={tens}", "-D BARE"
        assert_scrambles(opencl.kernel(source.with_options(*options), NAME), 301 + 10 * tens)


@STANDARD
def test_programs_with_one_symbol_stay_apart(device: KernelDevice) -> None:
    """A driver's cache must tell programs apart that differ in one character."""
    kernels = {stamp: device.kernel(scramble(stamp), NAME) for stamp in (0, 1)}
    for stamp, kernel in kernels.items():
        assert_scrambles(kernel, stamp)


def test_ptx_table_gives_the_newest_usable_entry(cuda: CudaDevice) -> None:
    keys = (1, 0), cuda.capability, (cuda.capability[0] + 1, 0)
    table = [(key, cuda.ptx_for(scramble(stamp))) for stamp, key in enumerate(keys)]
    kernel = cuda.load(Spec(NAME, ARITY).add_cuda_ptx_in_memory(table))
    note("origin", kernel.origin)
    assert_scrambles(kernel, stamp=1)
