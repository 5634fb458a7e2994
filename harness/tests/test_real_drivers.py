"""The whole product, on Debian's drivers."""

import shutil
from pathlib import Path

import pytest

from gpuconform.report.model import AREAS
from support.commands import Shell
from support.drivers import DEBIAN_POCL, INTEL_GPU, OCLGRIND, RUSTICL

pytestmark = pytest.mark.skipif(
    not all(Path(driver).exists() for driver in (DEBIAN_POCL, OCLGRIND, RUSTICL)),
    reason="needs the packages pocl-opencl-icd, oclgrind and mesa-opencl-icd",
)


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    """One run over three drivers, with Oclgrind watching our kernels for races as well."""
    shell = Shell(tmp_path_factory.mktemp("drivers"))
    vendors = shell.folder / "vendors"
    vendors.mkdir()
    for driver in (DEBIAN_POCL, RUSTICL):
        shutil.copy(driver, vendors)
    (vendors / "oclgrind.icd").write_text(OCLGRIND)
    variables = {"RUSTICL_ENABLE": "llvmpipe", "OCLGRIND_DATA_RACES": "1"}
    arguments = ["run", "--profile", "smoke", "--out", "run"]
    return shell(*arguments, OCL_ICD_VENDORS=str(vendors), **variables), shell.load()


def test_one_run_reports_on_each_driver(smoke):
    process, run = smoke
    assert process.returncode == 0, process.stdout
    families = {report.device.family for report in run.devices}
    assert families == {"pocl", "oclgrind", "rusticl", "numba"}
    for report in run.devices:
        if report.device.backend == "opencl":
            passed = {check.area for check in report.checks if check.outcome == "pass"}
            assert passed == set(AREAS) - {"interconnect", "ptx"}


def test_oclgrind_finds_no_undefined_behaviour_in_our_kernels(smoke):
    (simulated,) = (report for report in smoke[1].devices if report.device.simulator)
    complaints = (
        "Invalid read",
        "Invalid write",
        "data race",
        "divergence",
        "Unaligned",
        "Entity:",
    )
    flagged = [c for c in simulated.checks if any(words in c.stderr for words in complaints)]
    assert {check.id: check.stderr for check in flagged} == {}


def test_the_same_driver_is_go_and_a_vanished_one_is_not(shell):
    run = ["run", "--profile", "smoke", "--only", "launch", "--out"]
    assert shell(*run, "before").returncode == 0
    same = shell(*run, "same", "--baseline", "before")
    assert (same.returncode, "driver unchanged" in same.stdout) == (0, True)

    (shell.folder / "empty").mkdir()
    shell(*run, "hidden", OCL_ICD_VENDORS=str(shell.folder / "empty"))
    hidden = shell("gate", "before", "hidden")
    assert (hidden.returncode, hidden.stdout.startswith("NO-GO")) == (1, True)


@pytest.mark.skipif(not Path(INTEL_GPU).exists(), reason="needs the package intel-opencl-icd")
def test_a_first_run_on_intels_gpu_driver_tells_harm_from_leniency(shell):
    """It simulates a Tiger Lake: queries, refusals and builds are real, and nothing runs."""
    simulated = {"NEOReadDebugKeys": "1", "SetCommandStreamReceiver": "1"}
    shell.variables |= simulated | {"OCL_ICD_VENDORS": INTEL_GPU, "ProductFamilyOverride": "tgllp"}
    selection = ["--only", "description,arguments,launch", "-k", "refus or query or minimum"]
    finished = shell("run", "--device", "gpu", "--profile", "smoke", *selection, "--out", "run")
    first_lines = " ".join(finished.stdout.partition("\nFAIL: ")[2].split("\n")[:6])
    said = " ".join(first_lines.split())
    assert "1 can harm a valid program: arguments.local_memory_query_counts_arguments" in said
    assert "serves as a baseline" in said
    assert not any(result.outcome == "error" for result in shell.results().values())
    assert {path.name for path in shell.folder.iterdir()} == {"locks", "run"}
