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
GITHUB_STEPS, GITHUB_FLEET = (
    {step.get("name"): step for step in GITHUB["jobs"][job]["steps"]} for job in ("test", "fleet")
)

STAND_INS = {
    "bin/gpuconform": """
        printf '%s\\n' "$@" > "calls/$1-${SLURMD_NODENAME:-here}"
        [[ $1 != run ]] && exit "$FLEET_STATUS"
        while [[ $1 != --out ]]; do shift; done
        [[ $RUN_STATUS == killed ]] && exit 1
        [[ $RUN_STATUS != 1 ]] || echo "NO-GO: 570 to 580: wrong results"
        mkdir -p "$2" && touch "$2/index.html"
        exit "$RUN_STATUS"
    """,
    ".venv/bin/tox": 'shift; exec gpuconform run "$@"',
    ".tox/run/bin/gpuconform": 'exec gpuconform "$@"',
    "bin/pip": "exit 1",
    "bin/python3": "exit 1",
    "bin/kubectl": """
        case "$1 $2" in
            create*) job=$(mktemp -u jobs/XXXXXX); cat > "$job.yaml"; echo "${job#*/}";;
            "get nodes") echo n1 n2;;
            "get job") echo Complete;;
            "get pods") grep -q judge- "jobs/${4#*=}.yaml" &&
                echo "$JUDGE_CODE" || echo "$NODE_CODE";;
        esac
    """,
    "bin/scontrol": 'echo "$*" >> calls/scontrol',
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
    "IMAGE": "gpuconform:test",
    "CLAIM": "results",
    "GPUS": "8",
    "NODE_CODE": "0",
    "JUDGE_CODE": "0",
}


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("calls", "jobs", "my checks", "checks"):
        (tmp_path / name).mkdir()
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
        ({"NODES": r"n1 idle\nn2 inval\n"}, 3),
        ({"NODES": r"n1 maint\n"}, 3),
        ({"NODES": r"n1 allocated$\n"}, 3),
        ({"NODES": r"n1 reserved\n"}, 3),
        ({"NODES": r"n1 maint\nn2 reserved\n", "SBATCH_RESERVATION": "upgrade"}, 0),
        ({"NODES": r"n1 idle~\nn2 planned\n"}, 0),
        ({"RUN_STATUS": "3"}, 3),
        ({"RUN_STATUS": "killed"}, 3),
        ({"NODES": ""}, 2),
        ({"DRIVER": ""}, 2),
        ({"OUT": "calls"}, 2),
        ({"BASELINE": "absent"}, 2),
    ],
    ids=str,
)
def test_slurm_records_a_baseline_only_if_every_node_passes(shell, variables, status):
    assert shell(PARTITION, **variables) == status


@pytest.mark.parametrize(
    ("script", "node"),
    [
        (
            f"{GITHUB_STEPS['Test the devices']['run']}\n{GITHUB_FLEET['Judge the fleet']['run']}",
            "here",
        ),
        (f"{GITLAB['test']['script'][0]}\n{GITLAB['fleet']['script'][0]}", "here"),
        (PARTITION, "n1"),
        (f'POLICY= {PARTITION} --policy "$POLICY"', "n1"),
        (f'POLICY= {PARTITION} --policy="$POLICY"', "n1"),
    ],
    ids=["github", "gitlab", "slurm", "slurm argument", "slurm argument="],
)
def test_the_policy_reaches_the_runs_and_the_fleet(shell, tmp_path, script, node):
    (tmp_path / "old/runs").mkdir(parents=True)
    given = {"POLICY": "my policy.toml", "CUSTOM": "my checks", "CANARY": "n1", "NODES": "n1 idle"}
    assert shell(script, BASELINE="old", **given) == 0
    run, fleet = (parsed(tmp_path / "calls" / name) for name in (f"run-{node}", "fleet-here"))
    assert [str(each["policy"]) for each in (run, fleet)] == ["my policy.toml"] * 2
    assert (list(map(str, run["custom"])), list(fleet["runner"])) == (["my checks"], ["n1"])


@pytest.mark.parametrize(
    "script",
    [
        GITHUB_STEPS["Install"]["run"],
        GITHUB_FLEET["Install, and fetch the runs"]["run"],
        GITLAB["test"]["before_script"][0],
        GITLAB["fleet"]["before_script"][0],
    ],
    ids=["github", "github fleet", "gitlab", "gitlab fleet"],
)
def test_a_failed_install_is_inconclusive(shell, script):
    assert shell(script, GITHUB_STEP_SUMMARY="job.md") == 3


def test_gitlab_publishes_the_gates_junit_where_there_is_one(shell, tmp_path):
    folder = tmp_path / "runs/gpu 01"
    folder.mkdir(parents=True)
    for name in ("junit", "gate"):
        (folder / f"{name}.xml").write_text(name)
        shell(GITLAB["test"]["after_script"][0])
        assert (tmp_path / GITLAB["test"]["artifacts"]["reports"]["junit"]).read_text() == name


def test_slurm_is_not_go_while_a_node_without_a_baseline_is_out(shell, tmp_path):
    (tmp_path / "old/runs/n1").mkdir(parents=True)
    assert shell(PARTITION, BASELINE="old", NODES=r"n1 idle\nn2 inval\n") == 3


@pytest.mark.parametrize(
    ("state", "run_status", "status", "update"),
    [
        ("drained gpuconform: upgrade", "0", 0, "State=RESUME"),
        ("drained gpuconform: upgrade", "1", 1, "State=DRAIN Reason=gpuconform: NO-GO: 570 to"),
        ("down gpuconform: upgrade", "3", 3, "State=DRAIN Reason=gpuconform: exit status 3"),
        ("draining gpuconform: upgrade", "0", 2, None),
        ("drained a fan is broken", "0", 2, None),
    ],
)
def test_slurm_resumes_a_node_only_on_go(shell, tmp_path, state, run_status, status, update):
    script, calls = f"'{RECIPES}/slurm/resume.sh'", tmp_path / "calls"
    assert shell(script, NODE="n1", NODES=state, RUN_STATUS=run_status) == status
    if update:
        assert (calls / "scontrol").read_text().startswith(f"update NodeName=n1 {update}")
        assert parsed(calls / "run-here")["gated"]
    else:
        assert not any(calls.iterdir())


def test_a_night_insists_on_the_store_and_expects_no_driver(shell, tmp_path):
    for script in (GITHUB_STEPS["Test the devices"]["run"], GITLAB["test"]["script"][0]):
        assert shell(script, DRIVER="", GATED="yes") == 0
        options = parsed(tmp_path / "calls/run-here")
        assert (options["gated"], options["expect_driver"]) == (True, None)


def test_a_pipeline_accepts_its_run_in_its_users_name(shell, tmp_path):
    given = {"ACCEPT": "1", "REASON": "it's $fine", "GITHUB_ACTOR": "us", "GITLAB_USER_LOGIN": "us"}
    for script in (GITHUB_STEPS["Accept the run"]["run"], GITLAB["test"]["script"][0]):
        assert shell(script, POLICY="my policy.toml", **given) == 0
        options = parsed(call := tmp_path / "calls/accept-here")
        assert (options["by"], options["reason"]) == ("us", "it's $fine")
        assert str(options["policy"]) == "my policy.toml"
        call.unlink()


CLUSTER = f"'{RECIPES}/kubernetes/cluster.sh'"


@pytest.mark.parametrize(("baseline", "command"), [("", "health"), ("old", "fleet")])
def test_kubernetes_gives_each_node_a_job_and_judges_them(shell, tmp_path, baseline, command):
    (tmp_path / "old/runs/n1").mkdir(parents=True)
    assert shell(CLUSTER, BASELINE=baseline, POLICY="policy.toml", CUSTOM="checks") == 0
    for path in tmp_path.glob("jobs/*.yaml"):
        (container,) = yaml.safe_load(path.read_text())["spec"]["template"]["spec"]["containers"]
        given = {each["name"]: each["value"] for each in container["env"]}
        assert shell(container["command"][2], SLURMD_NODENAME=given.get("NODE", ""), **given) == 0
    first, second, judged = (
        parsed(tmp_path / "calls" / name) for name in ("run-n1", "run-n2", f"{command}-here")
    )
    assert (second["runner"], list(second["require"])) == ("n2", ["cuda=8"])
    assert list(map(str, first["baseline"] or ())) == ["old/runs/n1"] * bool(baseline)
    assert str(first["policy"]) == str(judged["policy"]) == "policy.toml"


@pytest.mark.parametrize(
    ("variables", "status"),
    [
        ({"JUDGE_CODE": "1", "NODE_CODE": "1"}, 1),
        ({"JUDGE_CODE": "137"}, 3),
        ({"NODE_CODE": ""}, 3),
        ({"OUT": 'a" b'}, 2),
        ({"GPUS": ""}, 2),
    ],
    ids=str,
)
def test_kubernetes_is_no_go_only_on_a_verdict(shell, variables, status):
    assert shell(CLUSTER, **variables) == status
