"""What tox gives a user's workloads, asked for as the manual says."""

import os
import subprocess
import sys
from pathlib import Path

from gpuconform.runner.setting import outside_tox

ROOT = Path(__file__).parents[3]


def test_variables_and_packages_can_be_added(tmp_path):
    (requirements := tmp_path / "my needs.txt").write_text("torch")
    options = ["--workdir", tmp_path, "-x", "testenv.pass_env+=WANDB_*", "-k", "deps", "pass_env"]
    shown = subprocess.check_output(
        [sys.executable, "-m", "tox", "config", *options],
        cwd=ROOT,
        env={**os.environ, "GPUCONFORM_REQUIREMENTS": str(requirements)},
        text=True,
    )
    assert {"NCCL_*", "PYTORCH_*", "HF_*", "WANDB_*", "CUDA_*"} <= set(shown.split())
    assert "my needs.txt" in shown.replace("\\", "")


def test_a_command_finds_the_users_python_first():
    variables = {"TOX_ENV_DIR": "/p/.tox/run", "PATH": "/p/.tox/run/bin:/conda/bin:/usr/bin"}
    assert outside_tox(variables)["PATH"] == "/conda/bin:/usr/bin:/p/.tox/run/bin"
