"""A crash or a hang that is foreseen costs little, and hides nothing else."""

from types import SimpleNamespace

import pytest

from gpuconform.checks import evidence, known
from gpuconform.report.model import DeviceInfo
from gpuconform.runner.job import Target
from gpuconform.runner.options import RunOptions
from gpuconform.verdict.policy.waivers import is_surveyed
from gpuconform_suite.shared import foreseen

ABORTING_COMPILER = """
    from gpuconform_suite.shared.forms import Form
    from gpuconform_suite.shared.table import Table

    FORMS = {n: Form(f"x + {n}", ("int",), "int") for n in (1001, 1002, 1003, 1004)}
    TABLE = Table(FORMS.values())

    @pytest.mark.parametrize("n", FORMS)
    def test_form(opencl, n, monkeypatch):
        build = type(opencl).kernel
        def abort_on_one(device, source, name):
            return os.abort() if "x + 1003" in source.text else build(device, source, name)
        monkeypatch.setattr(type(opencl), "kernel", abort_on_one)
        assert_exact(TABLE.run(opencl, FORMS[n], [np.ones((3, 1), np.int32)]), n + 1, "the sums")
"""


def test_a_form_that_aborts_the_compiler_leaves_the_others_to_be_judged(shell):
    """The check that first builds the program is lost with it."""
    shell(*shell.own_checks(ABORTING_COMPILER, "opencl"))
    outcomes = [result.outcome for result in shell.results().values()]
    assert outcomes == ["crash", "pass", "crash", "pass"]


def test_only_a_known_wait_is_cut_short(monkeypatch):
    monkeypatch.setattr(foreseen, "known_issue", lambda *_: None)
    assert foreseen.patience(10) == 10
    monkeypatch.setattr(foreseen, "known_issue", lambda *_: "It hangs.")
    assert foreseen.patience(10) < 1


@pytest.mark.parametrize(
    ("backend", "sub_case", "is_disruptive", "launches"),
    [
        ("opencl", "int4", False, False),
        ("opencl", "%#v4hhx", False, False),
        ("opencl", "int", False, True),
        ("opencl", "int4", True, True),
        ("cuda", "int4", False, True),
    ],
)
def test_a_known_fault_of_a_gpu_waits_for_disruptive(
    monkeypatch, backend, sub_case, is_disruptive, launches
):
    gpu = DeviceInfo(
        id=f"{backend}-nvidia-0a51f830",
        backend=backend,
        name="NVIDIA L4",
        model="NVIDIA L4",
        driver_version="590.44",
        family="nvidia",
        kind="gpu",
    )
    monkeypatch.setattr(known, "current_target", lambda: Target(backend=backend, info=gpu))
    monkeypatch.setattr(foreseen, "current_device", lambda: SimpleNamespace(identity=gpu))
    monkeypatch.setattr(foreseen, "suite_options", lambda: RunOptions(disruptive=is_disruptive))
    evidence.begin("runtime.printf_of[int]")
    assert foreseen.may_launch(sub_case) == launches
    assert not is_surveyed(gpu)
