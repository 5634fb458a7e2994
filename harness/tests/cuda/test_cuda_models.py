"""The CUDA models over the stand-in: they pass, find a fault, shrink it and export it."""

import re
import subprocess
import sys

import pytest

ONLY_ON_A_GPU = r"tensor_map|\[(conditions|choices|seams_and_protection)\]"


def test_models_pass_or_skip_for_what_the_stand_in_lacks(traced):
    outcomes = traced("--profile", "standard", "runtime/cuda_models")["outcomes"]
    expected = {n: "skipped" if re.search(ONLY_ON_A_GPU, n) else "passed" for n in outcomes}
    assert len(expected) == 21
    assert {name: ended for name, (ended, _) in outcomes.items()} == expected


@pytest.mark.parametrize(
    ("check", "fault", "calls"),
    [
        (
            "streams_keep_their_order_with[new_streams_and_events]",
            "FAULT_advance",
            "cuLaunchKernel",
        ),
        ("nested_graph_follows_its_tree[child_graphs]", "FAULT_advance", "cuGraphAddKernelNode"),
        ("memory_follows_transfers[rectangles]", "LAST_ROW", "cuMemcpy2D"),
    ],
)
def test_fault_shrinks_to_one_call_and_exports(shell, check, fault, calls):
    bad = {f"STANDIN_{fault}": "lost"}
    selection = ["--device", "cuda", "--only", "runtime", "-k", check, "--out", "run"]
    assert shell("run", *selection, **bad).returncode == 1
    assert shell("replay", "run", "--export", "script.py", **bad).returncode == 1
    assert (shell.folder / "script.py").read_text().count(f"('{calls}") == 1
    for variables, status in ((bad, 1), ({}, 0)):
        command, variables = [sys.executable, "script.py"], shell.variables | variables
        script = subprocess.run(command, cwd=shell.folder, env=variables, capture_output=True)
        assert script.returncode == status, script
