"""Which CUDA packages tox installs."""

import json
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

from gpuconform.report.model import Acceptance
from gpuconform.store.shelf import Store
from support.reports import gpu, report, run, save

ROOT = Path(__file__).parents[3]
OLD = {"cuda-bindings": "12.8.0", "cupy": "13.4.1", "nvrtc": "12.8.93", "cublas": "12.8.4.1"}


@pytest.fixture
def dependencies(standin, tmp_path):
    """What the real tox would install into an environment, on the stand-in's machine."""

    def ask(*arguments, environment="run", **settings):
        command = ["-m", "tox", "config", "--workdir", tmp_path, "-e", environment, "-k", "deps"]
        shown = subprocess.check_output(
            [sys.executable, *command, "--", *arguments],
            cwd=ROOT,
            env=standin(**settings),
            text=True,
        )
        return {word for word in shown.split() if re.match(r"\w.*[=<]", word)}

    return ask


def baseline_with(folder, toolchain):
    devices = folder / "devices"
    devices.mkdir()
    (devices / "a-damaged.json").write_text("{")
    (devices / "b-host.json").write_text(json.dumps({"device": {"toolchain": {"numba": "0.61"}}}))
    (devices / "c-gpu.json").write_text(json.dumps({"device": {"toolchain": toolchain}}))
    return f"--baseline={folder}"


@pytest.mark.parametrize(
    ("machine", "cupy"),
    [
        ({}, ["cupy-cuda13x"]),
        ({"api_version": 12080}, ["cupy-cuda12x"]),
        ({"architecture": 70}, ["cupy-cuda12x"]),
        ({"init": "crash"}, ["cupy-cuda12x"]),
        ({"devices": 0}, []),
        ({"environment": "gate"}, []),
    ],
    ids=str,
)
def test_packages_suit_the_machine(dependencies, machine, cupy):
    assert [pin.partition("==")[0] for pin in dependencies(**machine) if "cupy" in pin] == cupy


def test_the_accepted_baseline_keeps_its_versions_too(dependencies, tmp_path):
    store, built = Store(str(tmp_path / "store")), run(report(gpu(toolchain=OLD)), runner="gpu 1")
    built.folder = save(built, tmp_path / "run")
    store.accept(built, Acceptance(by="us", at="2026-01-05"))
    assert "cuda-bindings==12.8.0" in dependencies("--store", store.location, "--runner", "gpu 1")


def test_baseline_keeps_its_versions_on_a_newer_driver(dependencies, tmp_path):
    assert dependencies("--profile", "smoke", baseline_with(tmp_path, OLD)) == {
        "cuda-bindings==12.8.0",
        "cupy-cuda12x==13.4.1",
        "nvidia-cublas-cu12==12.8.4.1",
        "nvidia-cuda-nvrtc-cu12==12.8.93",
    }


def test_baseline_may_be_named_by_its_run_file(dependencies, tmp_path):
    baseline_with(tmp_path, OLD)
    (tmp_path / "run.json").touch()
    assert "cupy-cuda12x==13.4.1" in dependencies("--baseline", tmp_path / "run.json")


def test_baseline_that_the_driver_cannot_use_is_passed_over(dependencies, tmp_path):
    baseline = baseline_with(tmp_path, {"cuda-bindings": "13.0.1"})
    assert dependencies(baseline, api_version=12080) == dependencies(api_version=12080)


def test_only_versions_are_taken_from_a_baseline(dependencies, tmp_path):
    toolchain = {"cuda-bindings": "13.0.1", "cupy": "14.0.0\nother==1.0", "nvrtc": "13.0"}
    expected = {"cuda-bindings==13.0.1", "nvidia-cuda-nvrtc==13.0.*"}
    assert dependencies(baseline_with(tmp_path, toolchain)) == expected


@pytest.mark.parametrize(
    ("python", "numpy", "kept"),
    [
        (platform.python_version(), "2.1.3", {"numpy==2.1.3", "numba==0.61.2"}),
        (platform.python_version(), "1.26.4", set()),
        ("3.8.10", "2.1.3", set()),
        (platform.python_version(), "2.1\n--index-url=x", set()),
    ],
)
def test_baseline_keeps_its_libraries_where_it_can(dependencies, tmp_path, python, numpy, kept):
    libraries = {"numpy": numpy, "numba": "0.61.2", "hypothesis": "6.1"}
    recorded = {"environment": {"system": {"python": python}, "libraries": libraries}}
    (tmp_path / "run.json").write_text(json.dumps(recorded))
    assert dependencies("--baseline", tmp_path, devices=0) == kept


def test_several_gpus_get_nccl(dependencies, tmp_path):
    assert not any("nccl" in pin for pin in dependencies())
    assert any(pin.startswith("nvidia-nccl-cu13") for pin in dependencies(devices=2))
    baseline = baseline_with(tmp_path, OLD | {"nccl": "2.28.3"})
    assert "nvidia-nccl-cu12==2.28.3" in dependencies(baseline, devices=2)


def test_a_baseline_does_not_bring_back_a_numpy_that_numba_cuda_cannot_use(dependencies, tmp_path):
    system, libraries = {"python": platform.python_version()}, {"numpy": "2.5.0"}
    recorded = {"environment": {"system": system, "libraries": libraries}}
    (tmp_path / "run.json").write_text(json.dumps(recorded))
    pins = dependencies(baseline_with(tmp_path, OLD | {"numba-cuda": "0.30.4"}))
    assert {pin for pin in pins if "numpy" in pin} == {"numpy<2.5"}
