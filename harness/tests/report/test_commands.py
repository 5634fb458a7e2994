"""``gate``, ``compare`` and ``fleet``, as a user calls them."""

import json
import subprocess
import sys

import pytest

from support.reports import check, gpu, report, run, save
from support.scenes import BROKEN, failure, save_fleet

HEAVY = {"numpy", "numba", "scipy", "pyopencl", "cupy", "cuda", "pytest", "hypothesis"}


def gpuconform(*arguments, python=()):
    command = [sys.executable, *python, "-m", "gpuconform", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def store(folder, result=None, driver="580.65.06", **fields):
    results = [result or check(BROKEN)]
    return save(run(report(gpu(driver_version=driver), results), **fields), folder)


@pytest.fixture
def baseline(tmp_path):
    return store(tmp_path / "runs/old", driver="570.86.15")


@pytest.mark.parametrize(
    ("fields", "word", "status"),
    [({}, "GO", 0), ({"result": failure()}, "NO-GO", 1), ({"complete": False}, "INCONCLUSIVE", 3)],
)
def test_gate_exits_as_it_judges_and_changes_no_run(tmp_path, baseline, fields, word, status):
    candidate = store(tmp_path / "runs/new", **fields)
    stored = contents(tmp_path / "runs")
    done = gpuconform("gate", baseline, candidate, "--out", tmp_path / "out")
    assert done.returncode == status
    assert done.stdout.startswith(f"{word}: nvidia 570.86.15 → 580.65.06")
    assert contents(tmp_path / "runs") == stored
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert written == {"gate.json", "gate.md", "gate.xml", "gate.html"}


def test_gate_takes_several_baselines_prints_only_json_and_loads_nothing_heavy(tmp_path, baseline):
    runs = [baseline, store(tmp_path / "also", driver="570.86.15"), store(tmp_path / "new")]
    done = gpuconform("gate", *runs, "--json", "--out", tmp_path, python=["-X", "importtime"])
    folders = {side["folder"] for side in json.loads(done.stdout)["baselines"]}
    assert folders == set(map(str, runs[:2]))
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "msgspec" in imported
    assert not imported & HEAVY


def test_bad_input_exits_2_and_names_the_cause(tmp_path, baseline):
    candidate = store(tmp_path / "new")
    (tmp_path / "file").touch()
    for arguments, cause in [
        (["gate", baseline, tmp_path / "absent"], "absent is not a run folder"),
        (["gate", baseline, candidate, "--out", baseline], "is a stored run"),
        (["gate", baseline, candidate, "--out", tmp_path / "file"], "cannot write"),
        (["compare", baseline, "--out", baseline / "index.html"], "is a stored run"),
        (["compare", baseline, "--out", tmp_path / "table.xlsx"], ".html, .md, .csv"),
    ]:
        done = gpuconform(*arguments)
        assert done.returncode == 2
        assert cause in done.stderr
        assert "Traceback" not in done.stderr


def test_compare_gives_no_verdict_and_writes_each_format(tmp_path, baseline):
    candidate = store(tmp_path / "new", failure())
    shown = gpuconform("compare", baseline, candidate)
    assert shown.returncode == 0
    assert BROKEN in shown.stdout
    starts = {"a.html": "<!doctype html>", "a.md": "# 2 devices", "a.csv": "section,item"}
    gpuconform("compare", baseline, candidate, *(f"--out={tmp_path / name}" for name in starts))
    for name, start in starts.items():
        assert (tmp_path / name).read_text().startswith(start)


def test_fleet_names_the_model_that_regressed_and_the_runner_that_is_missing(tmp_path):
    before = save_fleet(tmp_path / "old", "570.86.15", runners=5)
    after = save_fleet(tmp_path / "new", "580.65.06", runners=4, slowdown=1.5)
    done = gpuconform("fleet", before, after, "--out", tmp_path / "out")
    assert done.returncode == 1
    for text in (done.stdout, (tmp_path / "out/fleet.md").read_text()):
        assert "NO-GO NVIDIA L4 (cuda, 570.86.15 → 580.65.06)" in text
        assert "runner-4" in text
        assert text.partition("\n")[2].count("pooled over") == 1
