"""Reports that earlier versions stored keep opening, and the manual's walk-through stays true."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
REFERENCE = ROOT / "reports" / "reference"
RUNS = sorted(path.parent for path in REFERENCE.glob("*/run.json"))


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_each_opens_but_is_no_baseline_for_itself(shell, run):
    process = shell("gate", run, run)
    assert (process.returncode, "the candidate itself" in process.stdout) == (3, True)


def test_all_compare(shell):
    assert len(RUNS) >= 7
    assert shell("compare", *RUNS, "--out", "all.html").returncode == 0
    assert "Oclgrind Simulator" in (shell.folder / "all.html").read_text()


def test_pocl_5_breaks_the_local_memory_query(shell):
    process = shell("gate", REFERENCE / "pocl-3.1", REFERENCE / "pocl-5.0", "--json")
    assert process.returncode == 1
    assert "arguments.local_memory_query_counts_arguments" in process.stdout


def test_pocl_7_fixes_it_and_is_go_with_the_manuals_waiver(shell):
    (policy,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    (shell.folder / "policy.toml").write_text(policy)
    upgrade = ("gate", REFERENCE / "pocl-5.0", REFERENCE / "pocl-7.1")
    assert shell(*upgrade).returncode == 1
    waived = shell(*upgrade, "--policy", "policy.toml")
    assert waived.returncode == 0
    assert re.search(r"fixed: .*local_memory_query_counts_arguments", waived.stdout)
