"""Recording a training step, in the Python that GPUCONFORM_TEST_TORCH names."""

import json
import os
import subprocess

import pytest

PYTHON = os.environ.get("GPUCONFORM_TEST_TORCH")
PROGRAM = """
import torch
torch.set_num_threads(1)
weights = torch.randn(80, 80, requires_grad=True)
(weights @ weights).tanh().relu().sum().backward()
"""
PHASES = """
import torch
model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh())
optimiser = torch.optim.SGD(model.parameters(), 0.1)
for _ in range(200):
    model(torch.ones(2, 4)).sum().backward()
    optimiser.step()
batch = torch.ones(3, 4)
with torch.inference_mode():
    for _ in range(5000):
        model.eval()(batch)
print("then", int((batch + 1).sum()))
torch.compile(model, backend="eager")(batch)
"""
LIBRARIES = """
import torch
torch.set_num_threads(1)
torch.manual_seed(0)
torch.nn.LSTM(8, 16)(torch.randn(5, 4, 8))[0].square().sum().backward()
square = torch.randn(40, 40)
torch.linalg.eigh(square @ square.T)
torch.linalg.svd(square)
torch.randn(80, 80).to(torch.float8_e4m3fn).float()
"""
needs_torch = pytest.mark.skipif(not PYTHON, reason="GPUCONFORM_TEST_TORCH names no Python")


@needs_torch
def test_operators_pass_unless_their_error_has_grown(shell):
    assert shell("record", "--out", "own", "--", PYTHON, "-c", PROGRAM).returncode == 0
    path = shell.folder / "own" / "recording.json"
    index = json.loads(path.read_text())
    tanh = next(each for each in index["launches"] if each["name"] == "aten.tanh.default")
    tanh["outputs"][0]["atol"] = 1e-12
    path.write_text(json.dumps(index))
    selection = ["--device", "host", "--only", "custom", "--custom", "own"]
    assert shell("run", "--profile", "smoke", *selection, "--out", "run").returncode == 1
    outcomes = {name.partition("-")[0]: each.outcome for name, each in shell.results().items()}
    assert [name for name in outcomes if outcomes[name] == "fail"] == ["operator[tanh"]
    assert outcomes["operator[tanh_backward"] == outcomes["operator_time[mm"] == "pass"
    assert outcomes["operator[randn"] == "skip"
    relu = next(each for each in index["launches"] if each["name"] == "aten.relu.default")
    assert (relu["outputs"][0]["atol"], outcomes["operator[relu"]) == (0, "pass")

    shell("replay", "run", f"custom.operator[{tanh['id']}]", "--export", "alone.py")
    script = shell.folder / "alone.py"
    assert subprocess.run([PYTHON, "-I", script]).returncode == 1
    script.write_text(script.read_text().replace('"atol":1e-12', '"atol":1e-5'))
    assert subprocess.run([PYTHON, "-I", script]).returncode == 0


@needs_torch
def test_repeated_steps_are_sampled_and_a_later_phase_is_not_missed(shell):
    ended = shell("record", "--out", "own", "--", PYTHON, "-c", PHASES)
    assert "steps that repeat are only sampled" in ended.stdout
    assert "global hooks" not in ended.stdout
    assert (ended.returncode, "then 24" in ended.stdout) == (0, True)
    index = json.loads((shell.folder / "own" / "recording.json").read_text())
    tanhs = (each for each in index["launches"] if each["name"] == "aten.tanh.default")
    counts = {each["call"]["arguments"][0]["shape"][0]: each["count"] for each in tanhs}
    assert counts == {2: pytest.approx(200, abs=2), 3: pytest.approx(5000, abs=2)}
    assert sum(each["count"] for each in index["left_out"]) > 3000


@needs_torch
def test_other_kernels_raise_no_alarm(shell):
    assert shell("record", "--out", "own", "--", PYTHON, "-c", LIBRARIES).returncode == 0
    selection = ["--device", "host", "--only", "custom", "--custom", "own", "-k", "not _time["]
    others = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"}
    assert shell("run", "--profile", "smoke", *selection, "--out", "run", **others).returncode == 0
    outcomes = {name.partition("-")[0]: each.outcome for name, each in shell.results().items()}
    assert shell.results()["pytorch[own]"].observations["kernels"] == "DEFAULT"
    assert (
        outcomes["operator[_linalg_svd"] == outcomes["operator[mkldnn_rnn_layer_backward"] == "pass"
    )
