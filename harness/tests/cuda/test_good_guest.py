"""Runs on machines that are small, in use, or set up so that a check could not fail."""

import os

import pytest

from gpuconform.backends.status import MemoryTakenError
from gpuconform.report.model import Missing
from gpuconform.runner.budget import cgroup_limits
from support import cuda_standin
from support.commands import Shell
from support.nvml_standin import Machine

SMOKE = ["run", "--device", "cuda", "--profile", "smoke", "--out", "run"]
GREEDY = """
@pytest.mark.parametrize("mebibytes", [1, 128])
def test_takes(device, mebibytes): device.allocate(mebibytes << 20).read(np.uint8, 1)
"""
HOPPER = """
extern "C" __global__ void fence(int *out) {
    asm volatile("" ::: "memory");
    *out = __CUDA_ARCH_SPECIFIC__;
}
"""


@pytest.fixture
def shell(tmp_path):
    """A stand-in of its own, whose folder counts the contexts."""
    shell = Shell(tmp_path)
    variables = cuda_standin.environment(tmp_path / "driver", small_work=1)
    shell.variables |= dict(variables.items() - os.environ.items())
    return shell


def most(shell, series):
    return len(list((shell.folder / "driver").glob(f"{series}-*")))


def said(finished):
    return " ".join(finished.stdout.split())


@pytest.mark.parametrize(("gpus", "workers"), [(1, 3), (4, 2)])
def test_the_budget_bounds_the_contexts_of_workers_and_their_pools(shell, gpus, workers):
    machine = {"STANDIN_DEVICES": str(gpus), "STANDIN_MEMORY_MIB": "81920"}
    selection = ["--only", "compiler,loading", "-k", "barriers or loading.slot"]
    finished = shell(*SMOKE, *selection, GPUCONFORM_WORKERS=str(workers), **machine)
    assert finished.returncode == 0, finished.stdout
    assert 1 < most(shell, "processes") <= workers


def test_a_gpu_in_use_gets_one_context_and_keeps_its_memory(shell, tmp_path):
    machine = Machine(tmp_path, "desktop")
    machine.start(4242, "C")
    shell.variables |= machine.variables(shell.variables) | {"GPUCONFORM_WORKERS": "8"}
    selection = ["--only", "compiler,runtime", "-k", "barriers or new_process"]
    finished = shell(*SMOKE, *selection, "--profile", "standard", "-k", "retries or new_process")
    assert "speed not tested" in said(finished)
    assert most(shell, "contexts-on-0") == 1
    assert shell.results()["new_process_works_and_ends_in_order"].missing == Missing.FREE_MEMORY

    shell(*shell.own_checks(GREEDY, device="cuda", out="greedy"))
    assert [each.missing for each in shell.results("greedy").values()] == [
        None,
        Missing.FREE_MEMORY,
    ]


def ask_for_too_much(driver):
    device = driver.open_device(0)
    with pytest.raises(MemoryTakenError):
        device.runtime.managed(device.description.device_memory_size + 1)
    return device.runtime.managed(2**20)[1].size


def test_managed_memory_is_never_oversubscribed(over_standin):
    assert over_standin(ask_for_too_much) == 2**20


def test_ordering_does_not_pass_under_blocking_launches(shell):
    selection = ["--only", "concurrency", "-k", "one_stream or barrier"]
    finished = shell(*SMOKE, *selection, CUDA_LAUNCH_BLOCKING="1")
    assert shell.results()["one_stream_runs_in_order"].missing == Missing.ASYNCHRONY
    assert "ordering not tested" in said(finished)
    assert "CUDA_LAUNCH_BLOCKING=1" in said(finished)


def test_a_refused_watch_for_xid_errors_is_said(shell, tmp_path):
    machine = Machine(tmp_path, "desktop")
    shell.variables |= machine.variables(shell.variables)
    for out, is_said in (("watched", False), ("refused", True)):
        finished = shell(*shell.own_checks("def test_it(cuda): pass", device="cuda", out=out))
        assert ("were not watched: NVML refused" in said(finished)) == is_said
        machine.refuse("nvmlDeviceRegisterEvents")


def test_untested_collectives_are_in_the_headline(shell):
    finished = shell(*SMOKE, "--only", "interconnect", "-k", "nccl or matrix", STANDIN_DEVICES="2")
    assert "collectives not tested" in shell.load().info.verdict.headline
    assert "NCCL is not installed" in said(finished)


def test_a_leak_of_lazily_loaded_code_fails(shell):
    selection = ["--only", "stability", "-k", "device_memory_is_returned and program"]
    assert (
        shell(*SMOKE, *selection, STANDIN_LEAKS_CODE="1", STANDIN_MEMORY_MIB="4096").returncode == 1
    )
    assert shell.results()["device_memory_is_returned[program]"].signature.kind == "leak"


@pytest.mark.parametrize(("architecture", "outcome"), [("90", "pass"), ("100", "skip")])
def test_a_users_kernel_names_its_target(shell, tmp_path, architecture, outcome):
    (tmp_path / "fence.cu").write_text(HOPPER)
    (tmp_path / "own.toml").write_text(
        '[[kernel]]\nname = "fence"\ncuda = "fence.cu"\ncuda_options = ["-arch=sm_90a"]\n'
        'groups = 1\ngroup_size = 1\narguments = [{kind = "output", type = "int32", shape = 1}]'
    )
    shell(*SMOKE, "--only", "custom", "--custom", "own.toml", STANDIN_ARCHITECTURE=architecture)
    assert shell.results()["kernel[fence-cuda]"].outcome == outcome


@pytest.mark.parametrize(
    ("membership", "files", "limits"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, []),
        ("0::/", {"cpu.max": "250000 100000", "memory.max": str(8 << 30)}, [8, 2]),
        ("0::/slurm/job/step", {"slurm/job/memory.max": str(3 << 30)}, [3]),
        (
            "4:memory:/docker/1\n3:cpu,cpuacct:/docker/1",
            {
                "memory/memory.limit_in_bytes": str(6 << 30),
                "cpu,cpuacct/cpu.cfs_quota_us": "400000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
            [6, 4],
        ),
    ],
)
def test_limits_of_both_versions_of_cgroups(tmp_path, membership, files, limits):
    for name, text in (files | {"self": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(cgroup_limits(tmp_path, tmp_path / "self")) == limits
