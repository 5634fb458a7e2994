"""Commands through the real command line, on two stand-in GPUs."""

import json
import os
import shutil

import pytest

from gpuconform import verdict
from gpuconform.report.store import load_run
from support import cuda_standin
from support.commands import Shell

TOKEN = "tok-51d0a7c93be84f26"
MANIFEST = """
[[command]]
name = "train"
argv = ["sh", "-c", "echo rate ${RATE:-1000} wait 5 loss ${LOSS:-0.5}"]
repeats = 2
metrics = [
    { name = "rate", regex = 'rate (\\S+)', unit = "samples/s", better = "higher" },
    { name = "wait", regex = 'wait (\\S+)', unit = "ms", better = "lower" },
]
results = [{ name = "loss", regex = 'loss (\\S+)', rtol = 1e-3 }]

[[command]]
name = "each"
argv = ["sh", "-c", "echo sees $CUDA_VISIBLE_DEVICES; [ -z $LOSS ] || kill -SEGV $$"]
repeats = 1
results = [{ name = "sees", regex = 'sees (.+)' }]

[[command]]
name = "all"
argv = ["sh", "-c", "echo {device_count} $CUDA_VISIBLE_DEVICES $HF_TOKEN >> ran; cat ran"]
scope = "machine"
repeats = 1
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("commands"))
    standin = cuda_standin.environment(shell.folder / "standin", devices=2)
    shell.variables |= dict(standin.items() - os.environ.items()) | {"HF_TOKEN": TOKEN}
    (shell.folder / "own.toml").write_text(MANIFEST)
    run = "run", "--only", "custom", "--custom", "own.toml"
    old = shell(*run, "--out", "old", "--device", "cuda", "-k", "command")
    assert old.returncode == 0, old.stdout
    shell.ran = (shell.folder / "ran").read_text()
    first = shell.load("old").devices[0].device.id
    shell(*run, "--out", "new", "--device", first, "-k", "train or each", RATE="500", LOSS="0.51")
    return shell


def test_each_gpu_is_shown_alone_and_the_machine_runs_once(runs):
    reports = runs.load("old").devices
    seen = [c.details["sees"] for r in reports for c in r.checks if c.id.endswith("[each]")]
    assert [text[4:].replace("-", "") for text in seen] == [r.device.uuid for r in reports]
    assert runs.ran == f"2 {','.join(seen)} {TOKEN}\n"


def test_each_repeat_is_a_process_of_each_metric(runs):
    stored = {b.id: b.samples for b in runs.load("old").devices[1].benchmarks}
    assert stored["custom.command[train].wait"] == [[0.005]] * 2
    assert len(stored["custom.command[each]"]) == 1


def test_a_token_in_the_output_is_masked(runs):
    assert runs.results("old")["command[all]"].stderr.endswith(" ***")
    assert not any(TOKEN.encode() in p.read_bytes() for p in (runs.folder / "old").rglob("*.*"))


def gate(old, new, policy=None):
    """The figures are only printed, so the load of this machine must not bear on them."""
    for report in (*old.devices, *new.devices):
        report.telemetry = []
        for benchmark in report.benchmarks:
            benchmark.controls = []
    return verdict.gate([old], new, policy or verdict.Policy())


def no_go(old, new, policy=None):
    reasons = gate(old, new, policy).reasons
    return {(r.subject, r.code) for r in reasons if r.effect == "no-go"}


def test_a_slowdown_a_changed_result_and_a_crash_are_no_go(runs):
    assert no_go(runs.load("old"), runs.load("new")) == {
        ("custom.command[train].rate", "slower"),
        ("custom.command[train]", "numeric-drift"),
        ("custom.command[each]", "check-regressed"),
    }
    assert runs.results("new")["command[each]"].signature.status == "SIGSEGV"


def test_the_same_figures_are_go(runs, tmp_path):
    twin = shutil.copytree(runs.folder / "old", tmp_path / "twin")
    run_id = json.loads((twin / "run.json").read_text())["run_id"]
    for path in twin.rglob("*.json"):
        path.write_text(path.read_text().replace(run_id, "twin"))
    assert gate(runs.load("old"), load_run(twin)).decision == "GO"


def test_a_metric_can_have_a_threshold_of_its_own(runs, tmp_path):
    (tmp_path / "policy.toml").write_text(
        '[[speed.benchmark]]\nid = "*[train].rate"\nthreshold = 0.99'
    )
    policy = verdict.load_policy(tmp_path / "policy.toml")
    assert "slower" not in {code for _, code in no_go(runs.load("old"), runs.load("new"), policy)}
    assert policy.speed.of("custom.command[train].wait").threshold == 0.05
