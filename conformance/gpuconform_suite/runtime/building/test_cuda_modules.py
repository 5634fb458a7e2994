"""Modules and libraries load by every route, and keep their variables and names apart."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from gpuconform.backends.cuda import fatbin, nvrtc
from gpuconform.backends.optional import MissingLibraryError
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    Guarded,
    assert_equal,
    assert_exact,
    clause,
    made_of,
    skip_for,
)
from gpuconform.device import Dim3, Launch
from gpuconform_suite.runtime.cuda_linking import own_cubin, ptx_image
from gpuconform_suite.runtime.programs import NAMED, NAMES, variables
from gpuconform_suite.shared.cuda_features import require_version

pytestmark = [clause("CUDA Driver API, Module Management"), made_of(variables())]

_WEIGHTS = (1, 2, 3, 4)


def assert_weighs(
    cuda: CudaDevice, kernel: Any, launches: int = 0, weights: Any = _WEIGHTS, stamp: int = 0
) -> None:
    out = Guarded(cuda, np.uint32, 64)
    cuda.api.launch(kernel, Launch(Dim3(1), Dim3(64)), cuda.stream, cuda.api.pack(out.buffer))
    expected = (100 + launches) * np.resize(weights, 64) + stamp
    assert_exact(out.read(), expected, f"the output after {launches} earlier launches")


@contextmanager
def unloading(cuda: CudaDevice, module: Any) -> Iterator[Any]:
    """Give the module's kernel."""
    yield cuda.api.cuModuleGetFunction(module, b"weigh")
    cuda.api.cuModuleUnload(module)


def test_module_loads_from_a_file(cuda: CudaDevice, tmp_path: Path) -> None:
    path = tmp_path / "a module.ptx"
    path.write_text(cuda.ptx_for(variables()), encoding="utf-8")
    with unloading(cuda, cuda.api.cuModuleLoad(bytes(path))) as kernel:
        assert_weighs(cuda, kernel)


def test_each_module_has_its_own_variables(cuda: CudaDevice) -> None:
    api, image = cuda.api, ptx_image(cuda, variables())
    module, other_module = api.cuModuleLoadData(image), api.cuModuleLoadData(image)
    with unloading(cuda, module) as kernel, unloading(cuda, other_module) as other:
        assert_weighs(cuda, kernel)
        weights = api.buffer_at(*api.cuModuleGetGlobal(module, b"weights"))
        assert_equal(weights.nbytes, 16, "the size of a constant array")
        weights.write(np.array([9, 8, 7, 6], np.uint32))
        assert_weighs(cuda, kernel, launches=1, weights=(9, 8, 7, 6))
        assert_weighs(cuda, other)
        launches = api.buffer_at(*api.cuModuleGetGlobal(module, b"launches"))
        assert_exact(launches.read(np.uint32), 102, "a variable that two launches raised")


@STANDARD
@pytest.mark.parametrize(
    "setting",
    [
        *(f"OPTIMIZATION_LEVEL={level}" for level in range(5)),
        "MAX_REGISTERS=32",
        "GENERATE_LINE_INFO=1",
        "LOG_VERBOSE=1",
    ],
)
def test_compiler_option_keeps_the_result(cuda: CudaDevice, setting: str) -> None:
    option, value = setting.split("=")
    options = 1, [f"CU_JIT_{option}"], [int(value)]
    module = cuda.api.cuModuleLoadDataEx(ptx_image(cuda, variables()), *options)
    with unloading(cuda, module) as kernel:
        assert_weighs(cuda, kernel)


@STANDARD
@clause("CUDA Programming Guide, Application Compatibility")
@pytest.mark.parametrize("contents", ["ptx", "cubin", "foreign_cubin_and_ptx"])
def test_fat_binary_gives_the_code_that_suits(cuda: CudaDevice, contents: str) -> None:
    ptx = {nvrtc.target_for(cuda.capability): cuda.ptx_for(variables(stamp=1))}
    cubins = {}
    if contents == "cubin":
        ptx, cubins = {}, {cuda.capability: own_cubin(cuda, variables(stamp=1))}
    elif contents == "foreign_cubin_and_ptx":
        foreign = next(c for c in nvrtc.capabilities() if c[0] != cuda.capability[0])
        cubins = {foreign: nvrtc.to_cubin(variables(stamp=2), foreign)}
    try:
        image = fatbin.pack(ptx, cubins)
    except MissingLibraryError as error:
        skip_for(error.name)
    with unloading(cuda, cuda.api.cuModuleLoadFatBinary(image)) as kernel:
        assert_weighs(cuda, kernel, stamp=1)


@clause("CUDA Driver API, Library Management")
@pytest.mark.parametrize("origin", ["memory", pytest.param("file", marks=STANDARD)])
def test_library_runs_by_each_kind_of_handle(cuda: CudaDevice, origin: str, tmp_path: Path) -> None:
    """A kernel, its function and the function of the library's module share their variables."""
    api, image, path = cuda.api, ptx_image(cuda, variables()), tmp_path / "library.ptx"
    path.write_bytes(image)
    no_options: tuple[Any, ...] = [], [], 0, [], [], 0
    if origin == "file":
        library = api.cuLibraryLoadFromFile(bytes(path), *no_options)
    else:
        library = api.cuLibraryLoadData(image, *no_options)
    kernel = api.cuLibraryGetKernel(library, b"weigh")
    assert_weighs(cuda, int(kernel))
    assert_weighs(cuda, api.cuKernelGetFunction(kernel), launches=1)
    in_module = api.cuModuleGetFunction(api.cuLibraryGetModule(library), b"weigh")
    assert_weighs(cuda, in_module, launches=2)
    launches = api.buffer_at(*api.cuLibraryGetGlobal(library, b"launches"))
    assert_exact(launches.read(np.uint32), 103, "a variable that three launches raised")
    registers = "CU_FUNC_ATTRIBUTE_NUM_REGS"
    assert_equal(
        api.cuKernelGetAttribute(registers, kernel, cuda.handle),
        api.cuFuncGetAttribute(registers, in_module),
        "the kernel's registers, which are those of its function",
    )
    api.cuLibraryUnload(library)


@made_of(NAMED)
def test_long_and_similar_names_find_their_kernels(cuda: CudaDevice) -> None:
    for number, name in enumerate(NAMES):
        out = Guarded(cuda, np.uint32, 1)
        cuda.kernel(NAMED, name).launch_over(1, out.buffer, group=1)
        assert_exact(out.read(), number, f"the kernel whose name ends in {name[-8:]}")


@STANDARD
@made_of(NAMED)
def test_module_lists_its_kernels(cuda: CudaDevice) -> None:
    require_version(cuda, 12, 4)
    api, module = cuda.api, cuda.kernel(NAMED, NAMES[0]).program.handle
    functions = api.cuModuleEnumerateFunctions(api.cuModuleGetFunctionCount(module), module)
    listed = sorted(api.cuFuncGetName(function).decode() for function in functions)
    assert_equal(listed, sorted(NAMES), "the names of the module's kernels")
