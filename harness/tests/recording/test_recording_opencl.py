"""Recording a real program, and replaying it on a driver whose own options make it go wrong."""

import stat
import subprocess
import sys

import pytest

from gpuconform.custom.recordings import load_recordings
from support.commands import Shell

PROGRAM = '''
import os, sys
import numpy as np, pyopencl as cl

SOURCE = """
#include "step.h"
kernel void add(global int *low, global int *high, local int *spare, int amount)
{
    int i = get_global_id(0);
    spare[get_local_id(0)] = low[i] + amount + STEP;
    high[i] = spare[get_local_id(0)];
}
kernel void enlist(global int *count, global int *list)
{
#ifdef CRASH
    *(volatile global int *)(size_t)*count = 1;
#endif
    list[atomic_inc(count)] = get_global_id(0) + 1;
}
"""
print("#ifndef STEP", "#define STEP 1", "#endif", sep=os.linesep, file=open("step.h", "w"))
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
binaries = cl.Program(context, SOURCE).build("-I .").binaries
os.remove("step.h")
program = cl.Program(context, context.devices, binaries).build()
def buffer(array):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array.astype("i4"))
whole, add = buffer(np.arange(2048) * int(sys.argv[1])), program.add
for _ in range(5):
    add(queue, (64,), (8,), whole[:256], whole[4096:4352], cl.LocalMemory(32), np.int32(7))
program.enlist(queue, (64,), (8,), buffer(np.zeros(1)), buffer(np.zeros(64)))
result = np.empty(2048, "i4")
cl.enqueue_copy(queue, result, whole)
print("result", result[1025], flush=True)
os.kill(os.getpid(), 9)
'''
RUN = ["run", "--device", "opencl", "--profile", "smoke", "--only", "custom", "-k", "test_launch["]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("recorded"))
    (shell.folder / "program.py").write_text(PROGRAM)
    return shell, shell("record", "--out", "own", "--", sys.executable, "program.py", "1")


def by_kernel(results):
    return {name.partition("[")[2].partition("-")[0]: each for name, each in results.items()}


def test_a_killed_program_keeps_its_results_and_leaves_a_private_recording(recorded):
    shell, ended = recorded
    assert ended.returncode == 128 + 9
    assert "result 9" in ended.stdout
    assert stat.S_IMODE((shell.folder / "own").stat().st_mode) == 0o700
    add, enlist = load_recordings([shell.folder / "own"])[0].index.launches
    assert (add.count, [each.offset for each in add.arguments[:2]]) == (5, [0, 4096])
    assert [memory.tolerance.any_order for memory in enlist.memories] == [False, True]


def test_each_launch_fails_alone_and_is_exported_alone(recorded):
    shell, _ = recorded
    assert shell(*RUN, "--custom", "own", "--out", "old").returncode == 0
    bad = {"POCL_EXTRA_BUILD_FLAGS": "-DSTEP=2 -DCRASH"}
    assert shell(*RUN, "--out", "new", "--baseline", "old", **bad).returncode == 1
    results = by_kernel(shell.results("new"))
    assert results["enlist"].outcome == "crash"
    assert "argument 0 (low) of add: 64 of" in results["add"].message
    assert "at [1024]: expected 8, got 9" in results["add"].message
    shell("replay", "new", results["add"].id, "--export", "alone.py", **bad)
    for variables, status in ((bad, 1), ({}, 0)):
        command = ["env", *map("=".join, (shell.variables | variables).items()), sys.executable]
        assert subprocess.run([*command, shell.folder / "alone.py"]).returncode == status


def test_recording_again_on_a_bad_driver_is_no_go_ahead(recorded):
    shell, _ = recorded
    assert shell(*RUN, "--custom", "own", "--out", "before").returncode == 0
    bad = {"POCL_EXTRA_BUILD_FLAGS": "-DSTEP=2"}
    shell("record", "--out", "again/own", "--", sys.executable, "program.py", "1", **bad)
    gate = shell(*RUN, "--custom", "again/own", "--out", "after", "--baseline", "before", **bad)
    assert shell.results("after").keys() == shell.results("before").keys()
    assert gate.returncode == 3
    assert "was edited" in gate.stdout


def test_other_files_are_never_replaced_and_an_empty_recording_is_no_success(shell):
    (shell.folder / "mine").mkdir()
    (shell.folder / "mine" / "notes").touch()
    assert shell("record", "--out", "mine", "--", "true").returncode == 2
    assert shell("record", "--out", "empty", "--", "true").returncode == 3
    assert [path.name for path in shell.folder.iterdir()] == ["mine"]
