"""``gpuconform ab``, with a variable in place of a driver."""

import json

import pytest
from typer.testing import CliRunner

from gpuconform.cli import app
from gpuconform.errors import InputError

CHECKS = """
    pytestmark = backends("host")

    def test_sees_its_own_side_alone():
        assert ("ONLY_OLD" in os.environ) == (os.environ["PAUSE"] == "0.002")

    @primary()
    def test_pause(measure):
        with open("turns", "a") as file:
            file.write("AB"["ONLY_OLD" not in os.environ])
        # No clock is read, so the machine's load can neither add turns nor blur the verdict.
        sys.modules[type(measure).__module__].control = lambda: 1e-4
        measure(lambda: float(os.environ["PAUSE"]), unit="ms", parameters={}, reading=True)
"""


def test_the_sides_take_turns_and_leave_two_runs_that_gate_alike(shell):
    _, _, _, *selection = shell.own_checks(CHECKS)
    old = "--baseline-env", "PAUSE=0.002", "--baseline-env", "ONLY_OLD="
    finished = shell("ab", *old, "--candidate-env", "PAUSE=0.02", "--pairs", 4, *selection)

    assert finished.returncode == 1, finished.stdout
    assert (shell.folder / "turns").read_text() == "ABBA" * 5
    for side in ("baseline", "candidate"):
        assert shell.load(f"run/{side}").complete
        assert {result.outcome for result in shell.results(f"run/{side}").values()} == {"pass"}
        assert (shell.folder / "run" / side / "index.html").exists()
    verdict = json.loads(shell("gate", "run/baseline", "run/candidate", "--json").stdout)
    assert verdict["headline"] == shell.load("run/candidate").info.verdict.headline
    assert [r["subject"] for r in verdict["reasons"] if r["effect"] == "no-go"] == ["custom.pause"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--baseline-env", "/opt/old/libpocl.so"], "takes NAME=VALUE"),
        (["--candidate-env", "=1"], "takes NAME=VALUE"),
        (["--candidate-env", "A=1", "--candidate-env", "A=2"], "sets A twice"),
        (["--out", __file__], "never overwrites"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(arguments, message):
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, ["ab", *arguments], catch_exceptions=False)
