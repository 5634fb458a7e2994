"""Every sub-case runs, whatever became of the others; and a quirk keeps a check from running."""

import json

import pytest

from support import hangs
from support.commands import Shell

CHECKS = """
    def test_parts():
        sub_case("wrong", assert_exact, np.arange(8), [0, 1, 2, 3, 4, 5, 0, 0], "the words")
        sub_case("crashing", os.abort)
        sub_case("right", lambda: None)
        sub_case("hanging", hang)
        sub_case("last", lambda: None)

    def test_hangs_here(): hang()
"""
QUIRK = '[[waiver]]\ncheck = "custom.hangs_here"\nskip = true\nreason = "It hangs."\n'


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("sub_cases"), hangs.PROGRAM)
    (shell.folder / "policy.toml").write_text(QUIRK)
    shell.output = shell(*shell.own_checks(hangs.HANG + CHECKS), "--policy", "policy.toml")
    return shell


def test_all_run_and_each_is_stored(finished):
    result = finished.results()["parts"]
    outcomes = {case.name: case.outcome for case in result.sub_cases}
    assert outcomes == {"wrong": "fail", "crashing": "crash", "hanging": "timeout"}
    assert result.passed_sub_cases == ["right", "last"]
    assert (result.outcome, result.signature.extent.share) == ("fail", 0.25)
    assert result.sub_cases[0].recurrence == "steady"


def test_one_can_be_replayed(finished):
    replay = finished(
        "replay", "run", "custom.parts", "--sub-case=wrong", "--custom", "test_own.py"
    )
    assert (replay.returncode, "crashing" in replay.stdout) == (1, False)


def test_a_quirk_is_a_skip_with_its_reason(finished):
    result = finished.results()["hangs_here"]
    assert (result.outcome, result.message) == ("skip", "It hangs.")
    assert "matched nothing" not in finished.output.stdout


def test_a_run_with_a_baseline_leads_with_the_gate_in_every_view(shell):
    source = "def test_flag(): assert not os.environ.get('BREAK')"
    (shell.folder / "policy.toml").write_text('expect_driver = "9999"')
    assert shell(*shell.own_checks(source, out="old")).returncode == 0
    options = "--baseline", "old", "--policy", "policy.toml"
    assert shell(*shell.own_checks(source, out="new"), *options).returncode == 1
    views = {path.name: path.read_text() for path in (shell.folder / "new").glob("*.*")}
    assert json.loads(views["run.json"])["verdict"]["decision"] == "NO-GO"
    assert "NO-GO" in views["summary.md"].splitlines()[0]
    assert "<failure" in views["junit.xml"]
    assert "NO-GO" in views["index.html"]
    assert 'href="gate.html"' in views["index.html"]


def test_a_users_conftest_cannot_filter_the_shipped_checks(shell):
    (shell.folder / "mine").mkdir()
    (shell.folder / "mine" / "test_mine.py").write_text("def test_mine(): pass")
    (shell.folder / "conftest.py").write_text(
        "def pytest_collection_modifyitems(items):\n"
        "    items[:] = [item for item in items if 'mine' in item.name]"
    )
    selection = "--device", "host", "--only", "launch,custom", "--custom", "mine"
    assert shell("run", "--profile", "smoke", *selection, "--out", "run").returncode == 0
    assert {"mine", "library_ceiling_is_exact"} <= shell.results().keys()


def test_a_wider_fault_in_a_known_issue_fails_and_is_no_go(shell):
    arguments = (
        "run",
        "--profile",
        "smoke",
        "--device",
        "opencl",
        "-k",
        "exact[frexp or accuracy[add-",
    )
    assert shell(*arguments, "--out", "old").returncode == 0
    broken = {"POCL_EXTRA_BUILD_FLAGS": "-D_cl_frexp=_cl_lgamma_r"}
    assert shell(*arguments, "--out", "new", **broken).returncode == 1
    verdict = json.loads(shell("gate", "old", "new", "--json").stdout)
    no_go = {reason["subject"] for reason in verdict["reasons"] if reason["effect"] == "no-go"}
    assert "numerics.exact[frexp-double]" in no_go
