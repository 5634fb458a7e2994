"""What ``run`` makes of its options."""

import json

import pytest

PASSING = "def test_passes(): pass"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--only", "gem"], "no area 'gem'"),
        (["--device", "tpu"], "'tpu' selects no device"),
        (["--require", "gpu=none"], "gpu=none"),
        (["--seed", "-1"], "--seed"),
        (["--timeout", "nan"], "--timeout"),
        (["--baseline", "nowhere"], "nowhere"),
        (["--policy", "nowhere.toml"], "nowhere.toml"),
        (["--workload", "nowhere.csv"], "nowhere.csv"),
        (["--device", "host", "--only", "launch", "-k", "a and"], "-k"),
    ],
)
def test_bad_usage_names_the_cause_and_leaves_nothing(shell, arguments, cause):
    process = shell("run", *arguments)
    assert process.returncode == 2
    assert cause in process.stdout
    assert not (shell.folder / "reports").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("import no_such_module", "no_such_module"), ("", "no tests")],
)
def test_a_user_file_that_gives_no_check_is_bad_input(shell, text, cause):
    process = shell(*shell.own_checks(text))
    assert process.returncode == 2
    assert cause in process.stdout


def test_a_closed_log_changes_no_verdict(shell):
    process = shell.start(*shell.own_checks(PASSING))
    process.stdout.close()
    assert process.wait() == 0
    assert shell.results()["passes"].outcome == "pass"


def test_a_run_never_overwrites_another(shell):
    assert shell(*shell.own_checks(PASSING)).returncode == 0
    first = shell.load().info.run_id
    assert shell(*shell.own_checks(PASSING)).returncode == 2
    assert shell.load().info.run_id == first


@pytest.mark.parametrize("demand", [["--require", "host=2"], ["--expect-driver", "999"]])
def test_an_unmet_demand_fails(shell, demand):
    process = shell(*shell.own_checks(PASSING), *demand)
    assert process.returncode == 1
    assert demand[0] in process.stdout


@pytest.mark.parametrize("selection", [["--device", "opencl-gone-gpu0"], ["--device", "host"]])
def test_an_empty_selection_is_no_pass(shell, selection):
    assert (
        shell("run", *selection, "--only", "launch", "-k", "nothing_is_called_this").returncode == 3
    )


def test_only_allowed_variables_are_recorded_and_pytest_settings_stay_out(shell):
    (shell.folder / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")
    variables = {"NVIDIA_API_KEY": "hunter2", "POCL_DEVICES": "basic", "PYTEST_ADDOPTS": "--nope"}
    assert shell(*shell.own_checks(PASSING), **variables).returncode == 0
    files = [path for path in (shell.folder / "run").rglob("*") if path.is_file()]
    assert {"run.json", "index.html", "summary.md", "junit.xml"} <= {path.name for path in files}
    assert not any(b"hunter2" in path.read_bytes() for path in files)
    stored = json.loads((shell.folder / "run" / "run.json").read_text())
    assert stored["environment"]["variables"]["POCL_DEVICES"] == "basic"
