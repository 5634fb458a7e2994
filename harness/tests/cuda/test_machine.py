"""What is read of NVIDIA GPUs apart from CUDA: device nodes, variables and NVML."""

import os
from types import SimpleNamespace
from unittest.mock import create_autospec

import pynvml
import pytest

from gpuconform.backends.cuda import nvml
from gpuconform.report.model import Telemetry
from gpuconform.runner import nvidia

UUID = "0123456789abcdef0123456789abcdef"
DASHED = "01234567-89ab-cdef-0123-456789abcdef"
UNSUPPORTED = pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)


@pytest.fixture
def answer(monkeypatch):
    """Start an NVML that supports nothing, and return a way to make one function answer."""

    def replace(name, effect):
        function = getattr(pynvml, name)
        monkeypatch.setattr(pynvml, name, create_autospec(function, side_effect=effect))

    def unsupported(_name):
        raise UNSUPPORTED

    monkeypatch.setattr(nvml, "_started", lambda: True)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer", unsupported)
    return replace


def processes(*ids):
    return lambda _device: [SimpleNamespace(pid=pid) for pid in ids]


def test_only_gpu_nodes_count(tmp_path):
    for name in ("nvidia0", "nvidia11", "nvidiactl", "nvidia-uvm"):
        (tmp_path / name).touch()
    (tmp_path / "nvidia2").symlink_to("gone")
    assert [node.name for node in nvidia.accessible_device_nodes(tmp_path)] == [
        "nvidia0",
        "nvidia11",
    ]


@pytest.mark.parametrize(
    ("cuda", "container", "hidden", "restricted"),
    [
        (None, None, False, False),
        (None, "all", False, False),
        (None, "void", False, False),
        (None, "0,1", False, True),
        (None, "none", True, True),
        ("", "all", True, True),
        ("-1", None, True, True),
        ("NoDevFiles", None, True, True),
        ("1,-1", None, False, True),
        (f"MIG-{DASHED}", None, False, True),
    ],
)
def test_visibility_variables(cuda, container, hidden, restricted):
    variables = {"CUDA_VISIBLE_DEVICES": cuda, "NVIDIA_VISIBLE_DEVICES": container}
    environ = {name: value for name, value in variables.items() if value is not None}
    assert nvidia.hidden_by_variables(environ) == hidden
    assert nvidia.restricted_by_variables(environ) == restricted


def test_absent_nvml_gives_unknowns(monkeypatch):
    monkeypatch.setattr(nvml, "_started", lambda: False)
    with nvml.Monitor(UUID) as monitor:
        assert Telemetry(**monitor.reading()) == Telemetry()
    assert nvml.other_clients(UUID) is None


@pytest.mark.parametrize(
    ("ids", "own_contexts", "others"),
    [
        ((), 0, 0),
        ((os.getpid(), 0), 0, 1),
        ((0,), 0, 1),
        ((0,), 1, 0),
        ((0, 0, 0), 1, 2),
        ((), 1, 0),
    ],
    ids=["idle", "same-namespace", "tenant", "only-us", "all-ids-alike", "list-hidden"],
)
def test_other_clients(answer, ids, own_contexts, others):
    answer("nvmlDeviceGetHandleByUUID", {f"GPU-{DASHED}": "gpu"}.get)
    answer("nvmlDeviceGetComputeRunningProcesses", processes(*ids))
    assert nvml.other_clients(UUID, own_contexts) == others


def test_monitor_of_a_mig_instance(answer):
    def xid(number, instance):
        return SimpleNamespace(eventData=number, gpuInstanceId=instance)

    answer("nvmlDeviceGetHandleByUUID", {f"MIG-{DASHED}": "instance"}.get)
    answer("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", {"instance": "gpu"}.get)
    answer("nvmlDeviceGetGpuInstanceId", {"instance": 1}.get)
    answer("nvmlDeviceGetClockInfo", [1980, 2619])
    answer("nvmlDeviceGetTemperature", lambda device, _sensor: {"gpu": 71}[device])
    answer("nvmlDeviceGetCurrentClocksThrottleReasons", [0x01 | 0x04 | 0x20 | 0x40])
    answer("nvmlDeviceGetTotalEccErrors", [40, 1, 43, 1])
    answer("nvmlEventSetCreate", ["events"])
    answer("nvmlEventSetWait_v2", [xid(31, 2), xid(13, 1), xid(79, 2**32 - 1), *[UNSUPPORTED] * 2])
    answer("nvmlEventSetFree", [None])
    with nvml.Monitor(UUID) as monitor:
        assert Telemetry(**monitor.reading()) == Telemetry(
            sm_clock_mhz=1980,
            memory_clock_mhz=2619,
            temperature_c=71,
            throttling=["power-cap", "thermal"],
            ecc_corrected=3,
            ecc_uncorrected=0,
            xid_errors=[13, 79],
        )
