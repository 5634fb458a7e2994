"""Commands that report many tests, and what must never pass or leak."""

import json
import sys

import pytest

from gpuconform.custom.figures import FigureError, result_value
from gpuconform.custom.manifest import ResultEntry
from gpuconform.custom.output import Transcript
from gpuconform.custom.reported import dcgmi_diag, gpu_burn
from support.reports import host, report, run, save

RUN = ("run", "--device", "host", "--only", "custom", "--custom", "own.toml")


def table(*rows):
    lines = ["|-----  Metadata  ---+----|", "| DCGM Version | 3.3.9 |"]
    lines += ["+-----  Deployment  ---+----+", "| Denylist | Pass |", "+-----  Hardware  ---+----+"]
    return "\n".join([*lines, *(f"| {name} | {result} |" for name, result in rows)])


@pytest.mark.parametrize(
    ("rows", "failed"),
    [
        ([("GPU Memory", "Pass - All"), ("Info", "Fail-safe"), ("EUD", "Skip - All")], []),
        ([("memory", "Pass"), ("", "GPU0: Pass"), ("", "GPU1: Pass")], []),
        ([("GPU Memory", "Skip - All")], ["the GPUs' own tests"]),
        ([], ["the GPUs' own tests"]),
        ([("GPU Memory", "Fail - All"), ("Warning", "GPU 0: a call failed")], ["GPU Memory"]),
        ([("GPU Memory", "Pass - GPUs: 0, 1"), ("", "Fail - GPU: 2")], ["GPU Memory"]),
        ([("GPU Memory", "Pass - GPU: 0"), ("", "Skip - GPU: 1")], ["GPU Memory"]),
        ([("GPU Memory", "Warn - All")], ["GPU Memory"]),
        ([("GPU Memory", "Aborted")], ["GPU Memory"]),
        (
            [("memory", "Pass"), ("", "GPU0: Pass"), ("Info: GPU0", "x"), ("", "GPU1: Skip")],
            ["memory"],
        ),
    ],
)
def test_dcgm_needs_evidence_for_every_gpu(rows, failed):
    assert [test.name for test in dcgmi_diag(table(*rows)) if test.outcome == "fail"] == failed


@pytest.mark.parametrize(
    ("second", "verdict", "outcome"),
    [
        ((90, 180, 270), "OK", "pass"),
        ((90, 180, 270), "FAULTY", "fail"),
        ((90, 90, 90), "OK", "fail"),
        ((90, 180, -1), "OK", "fail"),
        ((0, 0, 0), "OK", "fail"),
    ],
)
def test_gpu_burn_needs_progress_on_every_gpu(second, verdict, outcome):
    lines = [
        f"{share}%  proc'd: {first} (9 Gflop/s) - {own} (9 Gflop/s)   errors: 0 - 0   temps: 60 C"
        for share, first, own in zip((16.7, 58.3, 100.0), (90, 180, 270), second, strict=True)
    ]
    lines += ["Killing processes with SIGKILL (force kill)", "\tGPU 0: OK", f"\tGPU 1: {verdict}"]
    assert [test.outcome for test in gpu_burn("\n".join(lines))] == ["pass", outcome]


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ({"json": "losses"}, '{"losses": [0.5, NaN]}'),
        ({"json": "run"}, '{"run": {"a": [{"b": -Infinity}]}}'),
        ({"json": "loss"}, '{"ok": true, "loss": 1}\n{"ok": false, "loss": nan}'),
        ({"json": "loss"}, '{"loss": 1}\n{"loss": 0.'),
        ({"regex": r"loss ([\d.]+)"}, "step 1 loss 0.5\nstep 2 loss nan\n"),
    ],
)
def test_a_good_figure_does_not_stand_in_for_a_later_bad_one(source, output):
    transcript = Transcript(filter(None, [source.get("regex")]))
    transcript.add(transcript.stdout, output.encode())
    transcript.close()
    with pytest.raises(FigureError):
        result_value(ResultEntry(name="loss", **source), transcript)


def manifest(shell, argv, more=""):
    text = f'[[command]]\nname = "own"\nargv = {json.dumps(argv)}\nrepeats = 1\n{more}'
    (shell.folder / "own.toml").write_text(text)


SUITE = """
import os, pytest
def test_known(): assert False
def test_fine(): pass
@pytest.mark.skipif(os.environ["MOOD"] == "skips", reason="no GPU")
def test_new(): assert os.environ["MOOD"] != "fails"
if os.environ["MOOD"] == "drops": del test_new
"""


def test_each_test_of_a_users_suite_is_judged_alone(shell):
    (shell.folder / "test_mine.py").write_text(SUITE)
    manifest(shell, [sys.executable, "-m", "pytest", "--junitxml=out.xml"], 'junit = "out.xml"')
    assert shell(*RUN, "--out", "old", MOOD="good").returncode == 1
    for mood, status in {"good": 0, "fails": 1, "skips": 1, "drops": 3}.items():
        finished = shell(*RUN, "--out", mood, "--baseline", "old", MOOD=mood)
        assert (finished.returncode, "test_new" in finished.stdout) == (status, bool(status))
    manifest(shell, ["true"], 'junit = "out.xml"')
    assert "did not write out.xml" in shell(*RUN, "--out", "stale").stdout


def test_an_edit_to_what_a_script_imports_is_a_change(shell):
    (shell.folder / "train.py").write_text("from model import loss\nprint('loss', loss)")
    manifest(shell, [sys.executable, "-B", "train.py"])
    for out, loss in {"old": 1, "new": 2}.items():
        (shell.folder / "model.py").write_text(f"loss = {loss}")
        shell(*RUN, "--out", out)
    gated = shell("gate", "old", "new")
    assert (gated.returncode, "model.py" in gated.stdout) == (3, True)


def test_no_secret_reaches_a_report(shell):
    secrets = ["a1b2c3d4e5f6g7", "correct-horse", "Zq81-unnamed-77Lp"]
    script = 'echo "$@" $DB_PW $WHATEVER; exit 1'
    manifest(shell, ["sh", "-c", script, "sh", "--hf-token", secrets[0]])
    finished = shell(*RUN, "--out", "run", DB_PW=secrets[1], WHATEVER=secrets[2])
    files = [path.read_text() for path in (shell.folder / "run").rglob("*") if path.is_file()]
    assert "--hf-token ***" in finished.stdout
    assert [each for each in secrets if each in "".join([finished.stdout, *files])] == []


def test_a_foreign_runs_manifests_need_trust(shell):
    manifest(shell, ["touch", "ran"])
    shell(*RUN, "--out", "theirs", XDG_DATA_HOME=str(shell.folder / "their-home"))
    (shell.folder / "ran").unlink()
    again = [*RUN[:-2], "--baseline", "theirs", "--out", "ours"]
    refused = shell(*again)
    assert (refused.returncode, "own.toml" in refused.stdout) == (2, True)
    assert not (shell.folder / "ran").exists()
    assert shell(*again, "--trust").returncode == 0
    assert (shell.folder / "ran").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ("compare", "run", "--out", "run/devices/host.json"),
        ("metrics", "run", "--out", "run/artifacts/a/b.prom"),
        ("gate", "run", "run", "--out", "link"),
        ("health", "run", "--out", "run/devices"),
        ("run", "--device", "host", "--out", "run/again"),
        ("qualify", "--out", "run/q"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_no_output_goes_into_a_stored_run(shell, arguments):

    folder = save(run(report(host())), shell.folder / "run")
    (shell.folder / "link").symlink_to(folder / "devices")
    before = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    refused = shell(*arguments)
    assert (refused.returncode, "stored run" in refused.stdout) == (2, True)
    assert {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")} == before
