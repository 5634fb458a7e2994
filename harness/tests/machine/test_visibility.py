"""The variables that show a process one device, and the cores that it is kept on."""

import os
import subprocess

import pytest

from gpuconform.device import pci
from gpuconform.runner import visibility
from gpuconform.runner.job import Target
from support.reports import cpu, gpu

SECOND = Target(backend="opencl", index=1, variables={"OCL_ICD_VENDORS": "x.icd"})
SLICES = {"GPU-aa11": ["MIG-1", "MIG-2"], "GPU-bb22": []}


@pytest.mark.parametrize(
    ("environ", "chosen"),
    [
        ({}, "1"),
        ({"ROCR_VISIBLE_DEVICES": "4, GPU-beef"}, "GPU-beef"),
        ({"ROCR_VISIBLE_DEVICES": "4,5,6", "GPU_DEVICE_ORDINAL": "0,2"}, "6"),
        ({"ROCR_VISIBLE_DEVICES": "4"}, None),
    ],
)
def test_rocm_is_narrowed_within_what_was_allotted(environ, chosen):
    variables = visibility.proposed(SECOND, gpu(family="amd", uuid=None), environ)
    assert variables.get("ROCR_VISIBLE_DEVICES") == chosen


def test_programs_get_the_device_under_test():
    on_cuda = visibility.variables_for(Target(backend="cuda", index=3), gpu(uuid="ab" * 16))
    assert on_cuda == {"CUDA_VISIBLE_DEVICES": "GPU-abababab-abab-abab-abab-abababababab"}
    on_cpu = visibility.variables_for(SECOND, cpu())
    assert (on_cpu["PYOPENCL_CTX"], on_cpu["CUDA_VISIBLE_DEVICES"]) == ("0:1", "")
    narrow = Target(backend="opencl", index=1, narrowing={"ROCR_VISIBLE_DEVICES": "1"})
    on_rocm = visibility.variables_for(narrow, gpu(family="amd"))
    assert on_rocm == {"ROCR_VISIBLE_DEVICES": "1", "PYOPENCL_CTX": "0:0"}


@pytest.mark.parametrize(
    ("visible", "names", "doubtful"),
    [
        (None, ["MIG-1", "MIG-2", "GPU-bb22"], False),
        ("MIG-2", ["MIG-2"], False),
        ("GPU-aa", ["MIG-1", "MIG-2"], False),
        ("MIG-1,-1,MIG-2", ["MIG-1"], False),
        ("0", ["0"], True),
    ],
)
def test_slices_outside_the_allotment_stay_out(visible, names, doubtful):
    environ = {"CUDA_VISIBLE_DEVICES": visible} if visible else {}
    assert visibility.allotted(SLICES, environ) == names
    assert visibility.may_hide_slices(names) == doubtful


@pytest.mark.parametrize("node", [0, 1, None], ids=["allowed", "forbidden", "unknown"])
def test_process_is_bound_to_the_cores_of_its_node_that_it_may_use(tmp_path, monkeypatch, node):
    allowed = os.sched_getaffinity(0)
    for name in (f"node0/cpu{max(allowed)}", "node0/cpu9000", "node0/cpulist", "node1/cpu9001"):
        (tmp_path / name).mkdir(parents=True)
    cores_of = pci.cores_of
    monkeypatch.setattr(pci, "cores_of", lambda number: cores_of(number, tmp_path))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        pci.bind(process.pid, node)
        assert os.sched_getaffinity(process.pid) == ({max(allowed)} if node == 0 else allowed)
