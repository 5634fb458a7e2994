"""The area on NVIDIA's real compilers, which are interpreted, and on the stand-in."""

import os
import subprocess
import sys

import pytest

from gpuconform.backends import DriverUnavailableError
from gpuconform.backends.sass.compilers import RefusedError
from gpuconform.backends.sass.driver import SassDevice, list_devices, open_device
from gpuconform.runner.options import DEFAULT_SEED
from gpuconform.verdict.policy.exemption import names
from gpuconform.verdict.policy.rules import known_issues
from gpuconform_suite.ptx.generator import THEMES, draw
from gpuconform_suite.ptx.judging import InterpretedBench, Unjudged
from gpuconform_suite.ptx.shrinking import cause, shrunk
from support import cuda_standin
from support.commands import Shell
from support.nvidia_compilers import COMPILERS

PTXAS, _, JIT = (compiler.path for compiler in COMPILERS)
needs_compilers = pytest.mark.skipif(
    not (PTXAS and JIT), reason="NVIDIA's compilers are not installed: see .ci/run"
)
SMOKE = "run", "--profile", "smoke", "--only", "ptx"


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


@pytest.fixture(scope="module")
def standin(tmp_path_factory):
    variables = cuda_standin.environment(tmp_path_factory.mktemp("standin"), small_work=1)
    return dict(variables.items() - os.environ.items())


def test_every_theme_passes_on_the_stand_in(shell, standin):
    finished = shell(*SMOKE, "--device", "cuda", "--out", "run", **standin)
    assert finished.returncode == 0, finished.stdout
    assert [result.outcome for result in shell.results().values()] == ["pass"] * len(THEMES)


def test_kernel_that_does_nothing_fails_on_the_stand_in(shell, standin):
    arguments = *SMOKE, "--device", "cuda", "-k", "long", "--out", "run"
    assert shell(*arguments, STANDIN_FAULT_program3="lost", **standin).returncode == 1
    assert [case.name for case in shell.results()["generated[long]"].sub_cases] == ["program 3"]


@needs_compilers
@pytest.mark.parametrize(
    ("architecture", "optimised"), [(80, True), (90, True), (90, False), (100, True)]
)
def test_interpreter_agrees_with_the_oracle_but_for_known_faults(architecture, optimised):
    themes = [name for name, theme in THEMES.items() if theme.architecture <= architecture]
    programs = [draw(theme, 0, number) for theme in themes for number in range(10)]
    bench = InterpretedBench(SassDevice(JIT, architecture), optimised)
    failures = [each for each in zip(programs, bench.outcomes(programs), strict=True) if each[1]]
    assert [outcome for _, outcome in failures if isinstance(outcome, Unjudged)] == []
    known = [issue.status for issue in known_issues() if issue.check == "ptx.generated[*]"]
    causes = [cause(*failure) for failure in shrunk(bench.outcomes, failures)]
    assert [each for each in causes if not any(names(status, each) for status in known)] == []


@needs_compilers
def test_fault_counts_only_if_the_program_is_right_unoptimised():
    programs = [draw("arithmetic", DEFAULT_SEED, 606), draw("short", DEFAULT_SEED, 255)]
    optimised_only, always = InterpretedBench(SassDevice(JIT, 90)).confirmed(programs)
    assert optimised_only.kind == "wrong-value"
    assert always == Unjudged("wrong-value when unoptimised too")


@needs_compilers
def test_refused_module_is_narrowed_to_its_program():
    device = SassDevice(JIT, 80)
    with pytest.raises(RefusedError, match="version"):
        device.build("nonsense")
    programs = [draw("bits", 0, 0), draw("packed", 0, 0), draw("bits", 0, 1)]
    outcomes = InterpretedBench(device).outcomes(programs)
    assert [each and each.kind for each in outcomes] == [None, "refused", None]


@needs_compilers
def test_known_fault_is_exported_with_no_gpu(shell, standin):
    arguments = *SMOKE, "--device", "sass", "-k", "bits", "--out"
    new = {"GPUCONFORM_PTX_COMPILER": str(JIT.parent)}
    assert shell(*arguments, "new", **new).returncode == 0
    assert shell.results("new")["generated[bits]"].known_issue
    assert "interpreted" in shell("replay", "new", "--export", "fault.py", **new).stdout
    script = [sys.executable, shell.folder / "fault.py"]
    ran = subprocess.run(script, env=os.environ | standin, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout.splitlines()[-1]) == (0, "not reproduced"), ran.stderr


@needs_compilers
def test_ptxas_is_a_compiler_too():
    device = SassDevice(PTXAS, 90)
    assert device.identity.driver_version == "12.2.140"
    assert InterpretedBench(device).outcomes([draw("long", 0, 0)]) == [None]
    with pytest.raises(DriverUnavailableError, match="too old for sm_100"):
        SassDevice(PTXAS, 100)


@pytest.mark.parametrize(
    ("compiler", "targets", "complaint"),
    [
        ("absent", "sm_90", "No such file"),
        (".", "sm_90", "holds 0 files"),
        (sys.executable, "sm_90", "is not ptxas"),
        (".", "sm_35", "must list some of"),
    ],
)
def test_wrong_setting_is_named(monkeypatch, tmp_path, compiler, targets, complaint):
    monkeypatch.setenv("GPUCONFORM_PTX_COMPILER", str(tmp_path / compiler))
    monkeypatch.setenv("GPUCONFORM_PTX_TARGETS", targets)
    with pytest.raises(DriverUnavailableError, match=complaint):
        open_device(list_devices().devices - 1)
