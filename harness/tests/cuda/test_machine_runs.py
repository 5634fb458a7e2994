"""Runs on machines with several GPUs, MIG slices and Xid errors, over both stand-ins."""

from types import SimpleNamespace

import pytest

from gpuconform.runner.discovery.devices import discover
from gpuconform.runner.schedule.watch import failure_near
from gpuconform.target import backend_named
from gpuconform_suite.stability import test_old_binaries as old_binaries
from support.nvml_standin import Machine
from support.reports import gpu

SEES = """
from gpuconform.backends import load_driver
from gpuconform.checks.context import current_target

def tell():
    note("sees", [load_driver("cuda").list_devices().devices, current_target().peers])

def test_by_itself(cuda): tell()

@alone()
def test_with_peers(cuda): tell()
"""
CRASHES = """
def test_faults(cuda):
    Path(os.environ["NVML_STANDIN"]).with_name("xids").write_text("31\\n")
    os.abort()

def test_goes_on(cuda): assert True
"""


def test_worker_sees_only_its_own_gpu_unless_its_check_is_alone(shell):
    assert shell(*shell.own_checks(SEES, device="cuda"), STANDIN_DEVICES="2").returncode == 0
    seen = [{c.id: c.details["sees"] for c in report.checks} for report in shell.load().devices]
    assert seen == [
        {"custom.by_itself": [1, []], "custom.with_peers": [2, [peer]]} for peer in (1, 0)
    ]


def test_crash_keeps_its_xid(shell, tmp_path):
    shell.variables |= Machine(tmp_path, "desktop").variables(shell.variables)
    finished = shell(*shell.own_checks(CRASHES, device="cuda"))
    (report,) = shell.load().devices
    assert [(e.kind, e.number, e.check) for e in report.events] == [("xid", 31, "custom.faults")]
    assert "the GPU logged Xid 31 (memory page fault)" in " ".join(finished.stdout.split())
    assert report.device.machine["power limit"] == "140 W"


@pytest.mark.parametrize("allotted", [None, ["a2", "a0"]], ids=["by NVML", "by a scheduler"])
def test_every_allotted_slice_gets_a_process_of_its_own(standin, tmp_path, monkeypatch, allotted):
    def named(byte):
        return "MIG-" + "-".join(byte * count for count in (4, 2, 2, 2, 6))

    variables = standin(devices=3, mig="1g.10gb")
    variables |= Machine(tmp_path, "sliced").variables(variables)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if allotted:
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(map(named, allotted))
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    found = discover(["cuda"]).devices
    assert [(f.info.uuid, f.target.variables, f.target.peers) for f in found] == [
        (byte * 16, {"CUDA_VISIBLE_DEVICES": named(byte)}, [])
        for byte in allotted or ["a0", "a1", "a2"]
    ]


def test_refused_cubin_of_the_baseline_is_no_go(shell):
    run = [
        "run",
        "--device",
        "cuda",
        "--profile",
        "smoke",
        "--only",
        "stability",
        "-k",
        "saved_bin",
    ]
    assert shell(*run, "--out", "old", STANDIN_CUBIN_EDITION="1").returncode == 0
    variables = {"STANDIN_CUBIN_EDITION": "2"}
    finished = shell(*run, "--baseline", "old", "--out", "new", **variables)
    assert finished.returncode == 1, finished.stdout
    assert "saved_binary_runs_or_is_refused passed, and now" in " ".join(finished.stdout.split())


@pytest.mark.parametrize(
    ("backend", "version", "must"),
    [("cuda", "580.1", True), ("cuda", "535.1", False), ("opencl", "580.1", False)],
)
def test_only_a_later_cuda_driver_must_load_an_old_binary(monkeypatch, backend, version, must):
    monkeypatch.setattr(old_binaries, "baseline_devices", lambda: [gpu(driver_version="570.1")])
    device = SimpleNamespace(identity=gpu(driver_version=version), backend=backend_named(backend))
    assert old_binaries.must_load_old_binaries(device) == must


@pytest.mark.parametrize(("moment", "check"), [(10.4, "second"), (9.1, "first"), (30, None)])
def test_error_belongs_to_the_nearest_failure_of_any_worker(moment, check):
    assert failure_near(moment, [(9.0, "first"), (10.5, "second")]) == check
