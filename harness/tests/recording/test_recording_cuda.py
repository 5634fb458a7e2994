"""Recording programs that reach the stand-in as CuPy and Numba reach a driver."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from gpuconform.custom.recordings import load_recordings
from support import cuda_standin
from support.commands import Shell

# CuPy's arrays need the CUDA runtime, which starts only on a real driver. Its launches do not.
PROGRAM = '''
import ctypes, struct, sys, threading
import numpy as np
from cuda.bindings import driver as api
del sys.modules["cupy"]
from cupy_backends.cuda.api import driver as cupy
from gpuconform.backends.cuda import nvrtc, raw
from gpuconform.loader import Source

SOURCE = Source("""
struct Array { int size; float *data; };
__constant__ float factor;
extern "C" __global__ void scale(Array in, float *out, float addend)
{ if (threadIdx.x < in.size) out[threadIdx.x] = in.data[threadIdx.x] * factor + addend; }
extern "C" __global__ void total(float *in, float *out) { atomicAdd(out, in[threadIdx.x]); }
extern "C" __global__ void follow(float **list) { **list = 1; }
""")
def launch(function, name, threads, *values):
    copies = [ctypes.create_string_buffer(each) for each in values]
    addresses = (ctypes.c_void_p * len(copies))(*map(ctypes.addressof, copies))
    function(name, threads, ctypes.addressof(addresses))
def by_cupy(name, threads, given):
    cupy.launchKernel(cupy.moduleGetFunction(module, name), 1, 1, 1, threads, 1, 1, 0, 0, given, 0)
def by_numba(name, threads, given):
    shape = api.CUlaunchConfig()
    shape.gridDimX = shape.gridDimY = shape.gridDimZ = shape.blockDimY = shape.blockDimZ = 1
    shape.blockDimX = threads
    kernel = raw.call("cuLibraryGetKernel", library, name.encode())
    raw.call("cuLaunchKernelEx", shape, raw.call("cuKernelGetFunction", kernel), given, 0)
def upload(array):
    address = int(raw.call("cuMemAlloc", array.nbytes))
    raw.call("cuMemcpyHtoD", address, array, array.nbytes)
    return address

raw._invoke("cuInit", 0)
values = np.random.default_rng(0).random(128, "f4")
pool, sums = upload(values), upload(np.zeros(1, "f4"))
module = cupy.moduleLoadData(nvrtc.to_cubin(SOURCE, (9, 0)))
ptx = nvrtc.to_ptx(SOURCE, (9, 0)).encode() + b"\\0"
library = raw.call("cuLibraryLoadData", ptx, [], [], 0, [], [], 0)
raw.call("cuMemcpyHtoD", cupy.moduleGetGlobal(module, "factor"), np.float32([3]), 4)
word = struct.Struct("Q").pack
for addend in 1, 1, 2:
    given = struct.pack("iP", 64, pool), word(pool + 256), struct.pack("f", addend)
    launch(by_cupy, "scale", 64, *given)
thread = threading.Thread(target=launch, args=[by_numba, "total", 32, word(pool), word(sums)])
thread.start(), thread.join()
launch(by_cupy, "follow", 1, word(upload(np.uint64([sums]))))
raw.call("cuMemcpyDtoH", after := np.empty(128, "f4"), pool, 512)
print("right:", np.allclose(after[64:], values[:64] * 3 + 2))
'''
NUMBA = """
import os
import numpy as np
from gpuconform.backends.cuda import raw
from numba import cuda
from support.cuda_standin.tracing import record_cubins_of_numba

record_cubins_of_numba()
raw._invoke("cuInit", 0)
raw.call("cuCtxSynchronize")

@cuda.jit
def halve(x):
    x[cuda.grid(1)] /= 2

halve[2, 32](cuda.to_device(np.random.default_rng(0).random(64)))
os._exit(0)  # The stand-in does not survive Numba's clean-up.
"""
RUN = ["run", "--device", "cuda", "--profile", "smoke", "--only", "custom", "--custom", "own"]
CHECKS = [*RUN, "-k", "test_launch["]


def recorded_in(folder, program):
    shell = Shell(folder)
    variables = cuda_standin.environment(folder / "standin")
    variables["PYTHONPATH"] += f"{os.pathsep}{Path(__file__).parents[1]}"
    shell.variables |= dict(variables.items() - os.environ.items())
    (folder / "program.py").write_text(program)
    return shell, shell("record", "--out", "own", "--", sys.executable, "program.py")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return recorded_in(tmp_path_factory.mktemp("recorded"), PROGRAM)


def outcomes(shell, out):
    return [(name.split("-")[0], each.outcome) for name, each in shell.results(out).items()]


def test_distinct_launches_are_kept_with_their_pointers_and_variables(recorded):
    shell, ended = recorded
    assert (ended.returncode, "right: True" in ended.stdout) == (0, True), ended.stdout
    assert "left out, as its memory holds addresses: 1 call of follow" in ended.stdout
    first, second, total = load_recordings([shell.folder / "own"])[0].index.launches
    assert (first.count + second.count, total.count) == (3, 1)
    assert [each.pointers for each in first.arguments] == [[(8, 0, 0)], [(0, 0, 256)], []]
    assert [(each.symbol, each.tolerance.atol) for each in first.memories] == [
        ("", 0),
        ("factor", 0),
    ]
    assert 0 < total.memories[1].tolerance.atol < 1e-3


def test_each_launch_is_a_check_and_a_benchmark(recorded):
    shell, _ = recorded
    assert shell(*RUN, "-k", "test_launch", "--out", "good").returncode == 0
    assert [outcome for _, outcome in outcomes(shell, "good")] == ["pass"] * 6
    assert len(shell.load("good").devices[0].benchmarks) == 3


def test_each_launch_fails_alone_and_is_exported_alone(recorded):
    shell, _ = recorded
    bad = {"STANDIN_FAULT_scale": "lost", "STANDIN_FAULT_total": "crash"}
    assert shell(*CHECKS, "--out", "bad", **bad).returncode == 1
    assert [outcome for _, outcome in outcomes(shell, "bad")] == ["fail", "fail", "crash"]
    failed = next(iter(shell.results("bad").values()))
    assert "argument 0 of scale: 64 of 128 elements are wrong; at [64]" in failed.message
    shell("replay", "bad", failed.id, "--export", "alone.py", **bad)
    for variables, status in ((bad, 1), ({}, 0)):
        command = [sys.executable, "-I", shell.folder / "alone.py"]
        assert subprocess.run(command, env=shell.variables | variables).returncode == status


def test_a_cubin_is_skipped_on_another_architecture(recorded):
    shell, _ = recorded
    assert shell(*CHECKS, "--out", "other", STANDIN_ARCHITECTURE="120").returncode == 0
    assert [outcome for _, outcome in outcomes(shell, "other")] == ["skip", "skip", "pass"]


@pytest.mark.skipif(not find_spec("numba_cuda"), reason="numba-cuda is not installed")
def test_a_kernel_of_numba(tmp_path):
    shell, ended = recorded_in(tmp_path, NUMBA)
    assert ended.returncode == 0, ended.stdout
    shell(*CHECKS, "--out", "good")
    (launch,) = load_recordings([tmp_path / "own"])[0].index.launches
    shell(*CHECKS, "--out", "bad", **{f"STANDIN_FAULT_{launch.symbol}": "lost"})
    both = outcomes(shell, "good") + outcomes(shell, "bad")
    assert both == [("launch[halve", "pass"), ("launch[halve", "fail")]
