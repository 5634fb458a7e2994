"""What is read of NVIDIA GPUs apart from CUDA: device nodes, variables and NVML."""

import os

import pynvml
import pytest

from gpuconform.backends.cuda import management, nvml, nvml_facts
from gpuconform.report.model import Telemetry
from gpuconform.runner import visibility
from support.nvml_standin import Machine, answers

UUID = "a0" * 16
DASHED = "a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0"
OURS = (os.getpid(), "C")


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Return a way to put this process on a machine of some kind."""

    def install(kind):
        made = Machine(tmp_path, kind)
        answers.install(pynvml, made.file, monkeypatch.setattr)
        return made

    monkeypatch.setattr(management, "_started", lambda: True)
    monkeypatch.setattr(nvml_facts, "_MODULE_VERSION", tmp_path / "version")
    return install


def test_only_gpu_nodes_count(tmp_path):
    for name in ("nvidia0", "nvidia11", "nvidiactl", "nvidia-uvm"):
        (tmp_path / name).touch()
    (tmp_path / "nvidia2").symlink_to("gone")
    assert [node.name for node in visibility.accessible_device_nodes(tmp_path)] == [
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
    assert visibility.hidden_by_variables(environ) == hidden
    assert visibility.restricted_by_variables(environ) == restricted


def test_absent_nvml_gives_unknowns(monkeypatch):
    monkeypatch.setattr(management, "_started", lambda: False)
    with nvml.Monitor(UUID) as monitor:
        assert Telemetry(**monitor.reading()) == Telemetry()
    assert nvml.other_clients(UUID) is nvml.free_memory(UUID) is None
    assert nvml_facts.facts(UUID) == nvml.slices() == {}


@pytest.mark.parametrize(
    ("processes", "others"),
    [
        pytest.param([OURS], 0, id="idle display server"),
        pytest.param([(7, "C")], 0, id="ourselves, from a container"),
        pytest.param([], 0, id="list hidden"),
        pytest.param([OURS, (7, "C")], 1, id="tenant"),
        pytest.param([(0, "C")] * 3, 2, id="all ids alike"),
        pytest.param([OURS, (7, "C+G", "browser")], 0, id="idle browser"),
        pytest.param([OURS, (7, "G", "game", 60)], 1, id="busy game"),
        pytest.param([OURS, (7, "C", "nvidia-cuda-mps-server")], 0, id="idle MPS server"),
        pytest.param([(7, "C"), (8, "M")], 0, id="ourselves through MPS, from a container"),
        pytest.param(
            [(7, "C", "nvidia-cuda-mps-server"), (8, "M+C"), (9, "M")], 1, id="MPS tenant"
        ),
    ],
)
def test_only_other_work_disturbs_a_benchmark(machine, processes, others):
    desktop = machine("desktop")
    for process in processes:
        desktop.start(*process)
    with nvml.Monitor(UUID) as monitor:
        assert monitor.reading()["other_processes"] == others


def test_idle_display_server_is_still_a_client_that_a_fault_could_end(machine):
    machine("desktop")
    assert nvml.other_clients(UUID) == 1


def test_throttling_that_is_over_shows_in_the_counters(machine):
    desktop = machine("desktop")
    with nvml.Monitor(UUID) as monitor:
        assert monitor.reading()["throttling"] == []
        desktop.set(clocks_event_reasons_counters_sw_therm_slowdown="67000000 us")
        reading = Telemetry(**monitor.reading())
    assert (reading.throttling, reading.throttled_shares) == (["thermal"], {"thermal": 1})
    assert reading.ecc_corrected is None


def test_monitor_of_a_mig_instance(machine):
    server = machine("sliced")
    with nvml.Monitor(UUID) as monitor:
        server.set(dram_correctable="43", clocks_event_reason_sw_power_cap="Active")
        for event in [(31, 4), (13, 3), (79,)]:
            server.log_xid(*event)
        assert Telemetry(**monitor.reading()) == Telemetry(
            sm_clock_mhz=1200,
            memory_clock_mhz=1500,
            temperature_c=30,
            pcie_generation=4,
            pcie_width=16,
            throttling=["power-cap"],
            ecc_corrected=3,
            ecc_uncorrected=0,
            xid_errors=[13, 79],
            other_processes=0,
        )
    assert nvml.free_memory(UUID) == 9000 << 20


def test_facts_of_an_idle_desktop_gpu(machine, tmp_path):
    machine("desktop")
    (tmp_path / "version").write_text("NVRM version: NVIDIA UNIX Open Kernel Module for x86_64")
    assert nvml_facts.facts(UUID) == {
        "kernel module": "open",
        "VBIOS": "95.02.11.00.07",
        "GSP firmware": "595.45.04",
        "persistence mode": "on",
        "power limit": "140 W",
        "clock lock": "none",
        "PCIe generation": "4",
        "PCIe width": "16",
        "remapped rows": "0 correctable, 0 uncorrectable",
    }


def test_facts_of_a_slice_are_those_of_its_gpu(machine):
    machine("sliced").set(**{"applications_clocks/sm_clock": "900 MHz"})
    facts = nvml_facts.facts(UUID)
    assert facts["clock lock"] == "900 MHz, memory 1500 MHz"
    assert (facts["active NVLinks"], facts["GSP firmware"]) == ("2", "off")
    assert "remapped rows" not in facts


def test_a_thermal_counter_that_repeats_the_power_caps_is_no_throttling(machine):
    desktop = machine("desktop")
    with nvml.Monitor(UUID) as monitor:
        counters = (
            f"clocks_event_reasons_counters_sw_{n}" for n in ("power_cap", "therm_slowdown")
        )
        desktop.set(**dict.fromkeys(counters, "9967000000 us"))
        assert monitor.reading()["throttling"] == ["power-cap"]


@pytest.mark.parametrize(
    ("process", "used", "sign"),
    [
        (None, 300, None),
        ((7, "C"), 300, "1 other process uses it"),
        (None, 9216, "9.0 GiB of its memory are in use"),
        ((7, "G"), 2000, None),
    ],
    ids=["idle", "listed", "in another container", "desktop"],
)
def test_another_program_is_noticed(machine, process, used, sign):
    desktop = machine("desktop")
    desktop.set(used=f"{used} MiB", type="")  # Without its display server.
    if process:
        desktop.start(*process)
    assert nvml.other_use(UUID) == sign
