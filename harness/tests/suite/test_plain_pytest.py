"""The suite under plain pytest, from the root."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.drivers import DEBIAN_POCL

ROOT = Path(__file__).parents[3]
pytestmark = pytest.mark.skipif(not Path(DEBIAN_POCL).exists(), reason="needs pocl-opencl-icd")
OWN = """
from gpuconform.checks import sub_case
def fail(): assert 1 == 2, "the marker"
def test_passes(device): pass
def test_parts(device):
    for name, body in {"first": fail, "second": lambda: None, "third": fail}.items():
        sub_case(name, body)
def test_later(device): fail()
"""


@pytest.fixture
def run_pytest(tmp_path):
    def run(*arguments, typed=None):
        command = [sys.executable, "-m", "pytest", "-o", f"cache_dir={tmp_path}/cache", "-ra"]
        command += ["--device", "opencl", "--profile", "smoke", *map(str, arguments)]
        variables = os.environ | {"OCL_ICD_VENDORS": DEBIAN_POCL, "COLUMNS": "200"}
        return subprocess.run(
            command, cwd=ROOT, env=variables, input=typed, capture_output=True, text=True
        )

    return run


def test_known_issues_are_xfails_even_those_that_crash(run_pytest):
    finished = run_pytest("conformance", "--profile=standard", "-k", "launch. and refused")
    assert finished.returncode == 0, finished.stdout
    assert "null_kernel_is_refused - it would end this process" in finished.stdout
    assert "must return CL_INVALID_GLOBAL_OFFSET" in finished.stdout


def test_an_id_selects_its_check(run_pytest):
    finished = run_pytest("conformance", "-k", "benchmarks.launch_latency or a[b=1]")
    assert " 1 passed" in finished.stdout


def test_sub_cases_are_subtests_and_pytests_options_work(run_pytest, tmp_path):
    (tmp_path / "test_own.py").write_text(OWN)
    own = ["-p", "gpuconform.checks.plugin", tmp_path / "test_own.py"]
    whole = run_pytest(*own).stdout
    assert [name for name in ("first", "second", "third") if f"SUBFAILED[{name}]" in whole] == [
        "first",
        "third",
    ]
    assert "rerun previous 2 failures" in run_pytest(*own, "--lf").stdout
    assert "test_later" not in run_pytest(*own, "-x").stdout
    assert "(Pdb) 42" in run_pytest(*own, "--pdb", typed="p 6 * 7\nq\n").stdout


def test_pytest_benchmark_compares_two_runs(shell):
    for out in ("old", "new"):
        shell(
            "run",
            "--device",
            "opencl",
            "--profile",
            "smoke",
            "--only",
            "benchmarks",
            "-k",
            "launch_",
            "--out",
            out,
        )
    files = [f"{out}/benchmarks/opencl-pocl-cpu0.json" for out in ("old", "new")]
    command = [sys.executable, "-m", "pytest_benchmark", "compare", *files]
    table = subprocess.check_output(command, cwd=shell.folder, text=True)
    assert table.count("\nbenchmarks.launch_latency") == 2


def test_list_gives_ids_with_their_area_clause_and_profile(shell):
    listed = json.loads(shell("list", "--only", "launch", "--backend", "opencl", "--json").stdout)
    assert {"smoke"} < {each["profile"] for each in listed}
    assert all(each["clause"] and each["area"] == "launch" for each in listed)
    line = shell("list", "-k", "runtime.compiler_option_keeps_the_result[LOG_VERBOSE=1]").stdout
    assert line.split("\t")[1:4:2] == ["runtime", "cuda"]
