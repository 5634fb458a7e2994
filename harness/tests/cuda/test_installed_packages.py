"""The stand-in beneath the packages of this environment. tox.ini has those that users get."""

import re
import sys
from importlib import metadata
from pathlib import Path

import pytest
from cuda.bindings import driver

from gpuconform.backends import DriverError
from gpuconform.backends.cuda import headers, nvrtc, raw
from support.drivers import DEBIAN_POCL
from support.nvml_standin import Machine

INSTALLED = {distribution.name for distribution in metadata.distributions()}
MAJOR = int(metadata.version("cuda-bindings").partition(".")[0])
pytestmark = pytest.mark.skipif(
    not INSTALLED & {"nvidia-cufft", "nvidia-cufft-cu12"}, reason="it needs a whole CUDA extra"
)
needs_numba = pytest.mark.skipif("numba-cuda" not in INSTALLED, reason="none for this Python")
ONLY_ON_A_GPU = re.compile(r"test_cuda_table|tensor_map|mappings_show|\[(conditions|choices)\]")
CUPY_KERNEL = """
#include <cupy/carray.cuh>
#include <cupy/complex.cuh>
#include <cub/block/block_reduce.cuh>
extern "C" __global__ void total(CArray<float, 1, true, true> in, complex<float> *out) {
    float sum = cub::BlockReduce<float, 128>().Sum(in[ptrdiff_t(threadIdx.x)]);
    if (!threadIdx.x) *out = sum;
}
"""


@pytest.fixture(autouse=True)
def driver_of_the_extra(monkeypatch):
    monkeypatch.setenv("STANDIN_API_VERSION", "13000" if MAJOR == 13 else "12090")


def test_run_passes_and_is_go_against_itself(shell, tmp_path):
    shell.variables |= Machine(tmp_path, "desktop").variables(shell.variables)
    areas = "loading,description,launch,memory,libraries,custom"
    run = ["run", "--device", "cuda", "--profile", "smoke", "--only", areas]
    for arguments in (["--out", "old"], ["--baseline", "old", "--out", "run"]):
        finished = shell(*run, *arguments, STANDIN_SMALL_WORK="1")
        assert finished.returncode == 0, finished.stdout
    assert shell.load().devices[0].device.machine["GSP firmware"][0].isdigit()


def test_driver_api_checks_pass(traced):
    outcomes = traced("--profile", "standard", "images", "runtime")["outcomes"]
    others = {name: each for name, each in outcomes.items() if each[0] != "passed"}
    assert len(outcomes) - len(others) > 100
    assert {name: each for name, each in others.items() if not ONLY_ON_A_GPU.search(name)} == {}
    assert {ended for ended, _ in others.values()} == {"skipped"}


@needs_numba
def test_numba_compiles_and_runs_its_kernels(traced):
    outcomes = traced("libraries/test_numba.py")["outcomes"]
    assert list(outcomes.values()) == [["passed", ""]] * 4


@needs_numba
def test_a_launch_by_numba_that_faults_is_the_drivers(traced):
    outcomes = traced("libraries/test_numba.py", "-k", "atomics", STANDIN_FAULT="700")["outcomes"]
    ((_, message),) = outcomes.values()
    assert "DriverError: a call by Numba" in message


def test_cupy_compiles_with_its_own_headers(monkeypatch):
    from cupy.cuda import compiler

    target = "-arch=sm_90", "cubin"  # To choose one, CuPy would ask a GPU.
    monkeypatch.setattr(compiler, "_get_arch_for_options_for_nvrtc", lambda _: target)
    from cupy import _core

    own = Path(_core.__file__).with_name("include")
    folders = [own, *own.glob("cupy/_cccl/*"), *headers.folders(nvrtc.version())]
    options = _core.core.assemble_cupy_compiler_options(("--std=c++17",))
    options += tuple(f"-I{folder}" for folder in folders)
    cubin, _ = compiler.compile_using_nvrtc(CUPY_KERNEL, options, arch="90")
    assert b"total" in cubin


def test_a_status_that_is_newer_than_the_bindings_is_kept(monkeypatch):
    monkeypatch.setattr(driver, "cuDriverGetVersion", lambda: (driver.CUresult(12345),))
    with pytest.raises(DriverError) as raised:
        raw.call("cuDriverGetVersion")
    assert (raised.value.status, raised.value.backend) == (12345, "cuda")


@pytest.mark.skipif(sys.version_info < (3, 15), reason="numba-cuda holds NumPy back here")
def test_opencl_and_the_host_pass_with_the_newest_numpy(shell):
    devices = ["--device", "opencl", "--device", "host"]
    finished = shell("run", "--profile", "smoke", *devices, OCL_ICD_VENDORS=DEBIAN_POCL)
    assert finished.returncode == 0, finished.stdout
