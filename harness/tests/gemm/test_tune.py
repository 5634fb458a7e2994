from dataclasses import replace

import numpy as np
import pytest

from gpuconform.gemm import Gemm, GemmProblem, types
from gpuconform.gemm.library import generic_library, load_library
from gpuconform.gemm.styles.base import Style
from gpuconform.gemm.tuning.messages import Rejected
from gpuconform.gemm.tuning.search import Search
from gpuconform.gemm.verify import Data, Trial
from support.commands import Shell

PROBLEM = GemmProblem(types.FLOAT, 96, 1, 64)


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "shapes.csv").write_text("m,n,k\n96,1,64\n")
    return Shell(tmp_path)


def tune(shell, *more):
    return shell("tune", "--device", "opencl", "--workload", "shapes.csv", "--out", "tuned", *more)


def test_a_tuned_library_is_used_with_its_code_objects(shell, opencl):
    done = tune(shell, "--seconds", "1", "--code-objects")
    assert done.returncode == 0, done.stdout
    folder = shell.folder / "tuned"

    def run():
        trial = Trial(opencl, PROBLEM, Data.INTEGERS)
        plan = Gemm(opencl, [load_library(folder)]).plan(PROBLEM)
        plan.run(*trial.operands)
        assert trial.outcome().fault is None
        return plan.program.origin

    assert run().startswith("code object")
    (code_object,) = folder.glob("*.co")
    code_object.write_bytes(np.arange(64).tobytes())
    assert run().startswith("generated source, since code object")

    before = (folder / "TensileLibrary.yaml").read_bytes()
    again = tune(shell)
    assert (again.returncode, (folder / "TensileLibrary.yaml").read_bytes()) == (2, before)
    assert "already holds a library" in again.stdout


@pytest.mark.parametrize(("option", "value"), [("--seconds", "nan"), ("--workload", "absent")])
def test_bad_input_is_refused(shell, option, value):
    done = tune(shell, option, value)
    assert done.returncode == 2
    assert value in done.stdout


def test_a_wrong_candidate_never_leads(opencl, monkeypatch):
    sound = Style.source

    def broken(style, problem):
        source = sound(style, problem)
        return replace(source, text=source.text.replace("*d = narrow(value);", "*d = 1;"))

    monkeypatch.setattr(Style, "source", broken)
    search = Search(Gemm(opencl, [generic_library()]), [PROBLEM], seconds=0.01)
    assert [type(report) for report in search.run()] == [Rejected]
    assert not search.leaders
