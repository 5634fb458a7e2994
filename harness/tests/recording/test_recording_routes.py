"""Launches that come by other routes than one source in one thread, and their export."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace as Fields

import numpy as np
import pytest

from gpuconform.custom.recordings import Memory, load_recordings, read_data, write_data
from gpuconform.recording.link import library_named
from gpuconform.recording.opencl.sources import with_headers
from gpuconform.recording.replays import Replays
from support.commands import Shell
from support.drivers import DEBIAN_POCL

START = """
import subprocess, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import numpy as np, pyopencl as cl

context = cl.create_some_context(False)
queue, values = cl.CommandQueue(context), np.random.default_rng(0).random(64, "f4")
def buffer():
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
"""
PROGRAM = '''
FACTOR = """
#ifndef FACTOR
#define FACTOR 3.0f
#define SCALE 3
#endif
"""
if sys.argv[1:]:
    program = cl.Program(context, context.devices, [Path("cache").read_bytes()]).build()
    def work(_):
        own = cl.CommandQueue(context)
        cl.Kernel(program, "cached")(own, (64,), (8,), buffer())
        own.finish()
    list(ThreadPoolExecutor(4).map(work, range(12)))
    sys.exit()
CACHED = "kernel void cached(global float *x) { x[get_global_id(0)] *= FACTOR; }"
Path("cache").write_bytes(cl.Program(context, FACTOR + CACHED).build().binaries[0])
children = [subprocess.Popen([sys.executable, __file__, "child"]) for _ in range(2)]
parts = FACTOR + "float4 scaled(float4 x) { return x * SCALE; }", """
float4 scaled(float4 x);
kernel void linked(read_only image2d_t from, sampler_t how, write_only image2d_t to)
{ int2 at = (int2)(get_global_id(0), 0); write_imagef(to, at, scaled(read_imagef(from, how, at))); }
"""
program = cl.link_program(context, [cl.Program(context, each).compile() for each in parts])
source = cl.image_from_array(context, values.reshape(1, 16, 4), 4)
target = cl.image_from_array(context, np.zeros((1, 16, 4), "f4"), 4, "w")
how = cl.Sampler(context, False, cl.addressing_mode.CLAMP, cl.filter_mode.NEAREST)
program.linked(queue, (16,), (8,), source, how, target).wait()
sys.exit(sum(child.wait() for child in children))
'''
HAZARDS = '''
program = cl.Program(context, """
#define HOW CLK_FILTER_LINEAR
kernel void scale(global float *x) { x[get_global_id(0)] *= 3.0f; }
kernel void unwritten(global int *x, local volatile int *y) { x[get_global_id(0)] = y[100]; }
""").build()
program.scale(queue, (64,), (8,), buffer())
program.unwritten(queue, (64,), (8,), buffer(), cl.LocalMemory(512)).wait()
'''
IL = """
from gpuconform.backends.opencl import raw
from gpuconform_suite.shared import spirv
program = cl._cl._create_program_with_il(context, spirv.module(0, 64).tobytes())
factor = np.uint32(11).tobytes()
raw.call("clSetProgramSpecializationConstant", program.int_ptr, spirv.FACTOR_ID, 4, factor)
cl.Program(program).build().affine(queue, (64,), None, buffer(), np.uint32(7)).wait()
"""
NATIVE = """
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>
int main(void)
{
    const char *source = "kernel void native(global int *x) { x[0] = 1; }";
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, 0);
    strtok(getenv("OCL_ICD_FILENAMES"), ":"); /* As the loader by Khronos does. */
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, 0);
    cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, 0);
    cl_program program = clCreateProgramWithSource(context, 1, &source, 0, 0);
    clBuildProgram(program, 0, 0, 0, 0, 0);
    cl_kernel kernel = clCreateKernel(program, "native", 0);
    cl_mem x = clCreateBuffer(context, CL_MEM_READ_WRITE, 4, 0, 0);
    clSetKernelArg(kernel, 0, sizeof x, &x);
    return clEnqueueTask(queue, kernel, 0, 0, 0) || clFinish(queue);
}
"""
IL_DRIVER = os.environ.get("GPUCONFORM_TEST_SPIRV_DRIVER")
RUN = ["run", "--device", "opencl", "--profile", "smoke", "--only", "custom", "--custom", "own"]
RUN += ["-k", "test_launch[", "--out", "run"]


def launches_of(shell, program):
    (shell.folder / "program.py").write_text(START + program)
    ended = shell("record", "--out", "own", "--", sys.executable, "program.py")
    assert ended.returncode == 0, ended.stdout
    return load_recordings([shell.folder / "own"])[0].index.launches


def status_of_script(shell, **variables):
    command = [sys.executable, "-I", shell.folder / "alone.py"]
    return subprocess.run(command, env=os.environ | shell.variables | variables).returncode


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("routes"))
    return shell, launches_of(shell, PROGRAM)


def test_threads_of_children_launch_a_binary_that_the_parent_cached(recorded):
    shell, (cached, _) = recorded
    assert (cached.name, cached.count) == ("cached", 24)
    source = load_recordings([shell.folder / "own"])[0].read(cached.program.units[0].data)
    assert b"kernel void cached" in source


def test_one_ulp_in_a_product_fails_and_a_linked_program_with_images_is_exported(recorded):
    shell, (cached, linked) = recorded
    bad = {"POCL_EXTRA_BUILD_FLAGS": "-DFACTOR=3.0000002f -DSCALE=4"}
    assert shell(*RUN, **bad).returncode == 1
    assert shell.results()[f"launch[{cached.id}]"].outcome == "fail"
    shell("replay", "run", f"custom.launch[{linked.id}]", "--export", "alone.py", **bad)
    assert (status_of_script(shell, **bad), status_of_script(shell)) == (1, 0)


def test_unwritten_local_memory_is_not_judged_and_no_filter_loosens_other_kernels(shell):
    scale, unwritten = launches_of(shell, HAZARDS)
    assert scale.memories[0].tolerance.atol < 1e-4
    assert unwritten.unjudged


@pytest.mark.parametrize(
    ("source", "macros", "is_found"),
    [
        (b'#define NAME "a.h"\n#include NAME', {}, True),
        (b"#include NAME", {b"NAME": b'\\"a.h\\"'}, True),
        (b"#include QUOTED(FOLDER/a.h)", {b"FOLDER": b"."}, True),
        (b'#define NAME "b.h"\n#define NAME "a.h"\n#include NAME', {}, False),
    ],
)
def test_a_macro_may_name_a_header(tmp_path, source, macros, is_found):
    (tmp_path / "a.h").write_text("int a;")
    assert (b"int a;" in with_headers(source, [tmp_path], {}, macros)) == is_found


@pytest.mark.parametrize(
    ("seen", "expected"), [([1, 0], [1, 0]), ([1, 7], [1, 0]), ([2, 7], [2, 7])]
)
def test_what_another_thread_wrote_meanwhile_is_not_expected(tmp_path, seen, expected):
    (tmp_path / "data").mkdir()
    before, after = (write_data(tmp_path, bytes(each)) for each in ([0, 0], seen))
    launch = Fields(
        memories=[Memory(size=2, before=before, after=after)], origin=Fields(kind="cpu")
    )
    replay = Fields(run=lambda _: [np.uint8([1, 0])], fill=id, enqueue=None)
    replays = Replays(launch, tmp_path, is_fixed=True)
    replays.repeat(Fields(time=lambda _: 1.0), replay)
    assert list(read_data(tmp_path, launch.memories[0].after)) == expected


@pytest.mark.skipif(not Path(DEBIAN_POCL).exists(), reason="it needs Debian's PoCL and its headers")
def test_a_native_program_in_the_setting_of_nvidias_images(shell):
    """Their loader has no layers, and a variable lists their drivers."""
    name = "libOpenCL.so.1"
    command = ["cc", "-xc", "-", f"-l:{name}", "-o", shell.folder / "native"]
    subprocess.run(command, input=NATIVE, text=True, check=True)
    loader = library_named(name, dict(os.environ)).read_bytes()
    (shell.folder / name).write_bytes(loader.replace(b"OPENCL_LAYERS", b"OPENCL_NOTHIN"))
    (shell.folder / "vendors").mkdir()
    shell.variables |= {
        "LD_LIBRARY_PATH": str(shell.folder),
        "OCL_ICD_VENDORS": str(shell.folder / "vendors"),
        "OCL_ICD_FILENAMES": f"libabsent.so:{Path(DEBIAN_POCL).read_text().strip()}",
    }
    ended = shell("record", "--out", "own", "--", "./native")
    assert "own holds 1 distinct" in ended.stdout


@pytest.mark.skipif(not IL_DRIVER, reason="GPUCONFORM_TEST_SPIRV_DRIVER names no driver")
def test_il_is_kept_with_its_constants_and_exported(shell):
    shell.variables["OCL_ICD_VENDORS"] = IL_DRIVER
    (launch,) = launches_of(shell, IL)
    assert (launch.program.units[0].is_il, launch.unjudged) == (True, "")
    index = shell.folder / "own" / "recording.json"
    index.write_text(index.read_text().replace('"0b000000"', '"0c000000"'))
    assert shell(*RUN).returncode == 1
    shell("replay", "run", f"custom.launch[{launch.id}]", "--export", "alone.py")
    assert status_of_script(shell) == 1
    script = shell.folder / "alone.py"
    script.write_text(script.read_text().replace(r"b'\x0c\x00\x00\x00'", r"b'\x0b\x00\x00\x00'"))
    assert status_of_script(shell) == 0
