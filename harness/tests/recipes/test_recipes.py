"""The recipes' shell runs for real, over stand-ins that record how gpuconform is called."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import typer
import yaml

from gpuconform.cli import app

RECIPES = Path(__file__).parents[3] / "recipes"
GITHUB = yaml.safe_load((RECIPES / "github-actions.yml").read_text())
GITLAB = yaml.safe_load((RECIPES / "gitlab-ci.yml").read_text())
GITHUB_STEPS = {step.get("name"): step for step in GITHUB["jobs"]["test"]["steps"]}

STAND_INS = {
    "bin/gpuconform": """
        printf '%s\\n' "$@" > "calls/$1-${SLURMD_NODENAME:-here}"
        [[ $1 == fleet ]] && exit "$FLEET_STATUS"
        while [[ $1 != --out ]]; do shift; done
        mkdir -p "$2" && touch "$2/index.html"
        exit "$RUN_STATUS"
    """,
    ".venv/bin/tox": 'shift; exec gpuconform run "$@"',
    "bin/sinfo": 'printf "$NODES"',
    "bin/sbatch": """
        while [[ $1 != *.sbatch ]]; do
            [[ $1 == --nodelist ]] && export SLURMD_NODENAME=$2
            shift
        done
        exec bash "$@"
    """,
}
VARIABLES = {
    "GPU_RUNNER": "gpu 01",
    "REQUIRE": "cuda=8",
    "DRIVER": "580.65.06",
    "PARTITION": "gpu",
    "OUT": "new",
    "NODES": r"n1 idle\nn2 mixed\n",
    "RUN_STATUS": "0",
    "FLEET_STATUS": "0",
}


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "calls").mkdir()
    for name, body in STAND_INS.items():
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/bash\n{body}")
        path.chmod(0o755)

    def run(script, **variables):
        environment = VARIABLES | variables | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
        command = ["bash", "-ec", script]
        return subprocess.run(command, cwd=tmp_path, env=environment, check=False).returncode

    return run


def parsed(call):
    """Return the options of a recorded call, as the real command line reads them."""
    name, *arguments = call.read_text().splitlines()
    return typer.main.get_command(app).commands[name].make_context(name, arguments).params


@pytest.mark.parametrize("has_baseline", [False, True])
@pytest.mark.parametrize(
    "script",
    [GITHUB_STEPS["Test the devices"]["run"], GITLAB["test"]["script"][0]],
    ids=["github", "gitlab"],
)
def test_a_runner_pins_devices_and_driver_and_hands_on_the_status(
    shell, tmp_path, script, has_baseline
):
    if has_baseline:
        (tmp_path / "baselines/gpu 01").mkdir(parents=True)
    assert shell(script, RUN_STATUS="3") == 3
    options = parsed(tmp_path / "calls/run-here")
    assert (options["runner"], options["expect_driver"]) == ("gpu 01", "580.65.06")
    assert list(options["require"]) == ["cuda=8"]
    assert list(map(str, options["baseline"] or ())) == ["baselines/gpu 01"] * has_baseline


def test_the_job_summary_prefers_the_gate(shell, tmp_path):
    folder = tmp_path / "runs/gpu 01"
    folder.mkdir(parents=True)
    for name in ("summary", "gate"):
        (folder / f"{name}.md").write_text(f"{name};")
        shell(GITHUB_STEPS["Show the verdict"]["run"], GITHUB_STEP_SUMMARY="job.md")
    assert (tmp_path / "job.md").read_text() == "summary;gate;"


def test_reports_are_uploaded_after_a_failure_too():
    steps = [step for job in GITHUB["jobs"].values() for step in job["steps"]]
    uploads = [step for step in steps if "upload-artifact" in step.get("uses", "")]
    assert [step["if"] for step in uploads] == ["always()"] * 2
    assert [GITLAB[job]["artifacts"]["when"] for job in ("test", "fleet")] == ["always"] * 2


@pytest.mark.skipif(shutil.which("actionlint") is None, reason="actionlint is not on PATH")
def test_actionlint_accepts_the_workflow():
    assert (
        subprocess.run(["actionlint", RECIPES / "github-actions.yml"], check=False).returncode == 0
    )


PARTITION = f"'{RECIPES}/slurm/partition.sh' --profile smoke"


def test_slurm_tests_every_node_and_exits_as_the_fleet_does(shell, tmp_path):
    (tmp_path / "old/runs/n1").mkdir(parents=True)
    assert shell(PARTITION, BASELINE="old", RUN_STATUS="1", FLEET_STATUS="3") == 3
    first, second, fleet = (
        parsed(tmp_path / "calls" / name) for name in ("run-n1", "run-n2", "fleet-here")
    )
    assert (first["runner"], second["runner"], first["profile"]) == ("n1", "n2", "smoke")
    assert list(map(str, first["baseline"])) == ["old/runs/n1"]
    assert not second["baseline"]
    assert (str(fleet["baselines"]), str(fleet["candidates"])) == ("old/runs", "new/runs")


@pytest.mark.parametrize(
    ("variables", "status"),
    [
        ({}, 0),
        ({"RUN_STATUS": "1"}, 1),
        ({"NODES": r"n1 idle\nn2 drained\n"}, 3),
        ({"NODES": r"n1 idle*\n"}, 3),
        ({"NODES": ""}, 2),
        ({"DRIVER": ""}, 2),
        ({"OUT": "calls"}, 2),
        ({"BASELINE": "absent"}, 2),
    ],
    ids=str,
)
def test_slurm_records_a_baseline_only_if_every_node_passes(shell, variables, status):
    assert shell(PARTITION, **variables) == status
