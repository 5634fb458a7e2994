"""``gpuconform qualify``: its judgement, its anonymous copies, and the command."""

import json
import tarfile

import pytest

from gpuconform.cli.twice import smoke_parts
from gpuconform.report.anonymous import Anonymiser
from gpuconform.report.model import AREAS, Environment, Selection
from gpuconform.report.store import load_run
from gpuconform.report.verdict import Decision
from gpuconform.runner.options import RunOptions
from gpuconform.verdict import Policy, gate
from gpuconform.verdict.qualification import Pair, qualify
from support.reports import benchmark, check, gpu, report, run

UUID = "5c1f09ab77e24d0c9a3b6e8f01d2c4b7"
DASHED = "5c1f09ab-77e2-4d0c-9a3b-6e8f01d2c4b7"


def judged(first, repeat):
    return qualify([Pair(run(first), run(repeat))], Policy())


def timed(noise, seed, seconds=1e-3):
    return report(benchmarks=[benchmark(seconds=seconds, noise=noise, seed=seed)])


@pytest.mark.parametrize(
    ("first", "repeat", "headline"),
    [
        ("pass", "pass", "QUALIFIED: two runs pass"),
        ("pass", "fail", "NOT QUALIFIED: launch.covers passed, and now"),
        ("fail", "pass", "NOT QUALIFIED: failed in the first run and passed in the second"),
        ("fail", "fail", "NOT QUALIFIED: two runs gate to GO, but do not pass alone"),
        ("pass", "error", "INCONCLUSIVE"),
    ],
)
def test_both_runs_must_pass_and_agree(first, repeat, headline):
    verdict = judged(*(report(checks=[check(outcome=outcome)]) for outcome in (first, repeat)))
    assert verdict.headline.startswith(headline)
    assert "unknown" in verdict.speed_summary


def test_a_short_limit_divides_the_areas_and_the_verdict_names_those_left_out():
    quick, rest = smoke_parts(RunOptions(runner="any"), 1).values()
    assert sorted([*quick, *rest]) == sorted(AREAS)
    runs = (run(report(), selection=Selection(areas=quick)) for _ in range(2))
    assert "; not tested: " in qualify([Pair(*runs)], Policy()).headline


def test_a_false_alarm_disqualifies():
    assert judged(timed(0.005, 1), timed(0.005, 2, 1.3e-3)).decision is Decision.NO_GO


@pytest.mark.parametrize("noise", [0.005, 0.03])
def test_gates_do_show_the_slowdown_that_is_promised(noise):
    def shown(seed):
        (promise,) = judged(timed(noise, seed), timed(noise, seed + 100)).sensitivities
        slower = timed(noise, seed + 200, 1e-3 * promise.ratio)
        return gate([run(timed(noise, seed + 300))], run(slower), Policy()).decision

    assert [shown(seed) for seed in range(20)].count(Decision.NO_GO) >= 17


def test_copies_name_no_host_user_or_gpu_and_still_gate(tmp_path):
    def named():
        device = gpu(id=f"cuda-{UUID[:8]}", uuid=UUID, queries={"UUID_KHR": [92, 31], "WARP": 32})
        log = f"GPU.example.org: GPU-{DASHED} {UUID} in /home/ada/work"
        variables = {"CUDA_VISIBLE_DEVICES": f"GPU-{DASHED}"}
        built = report(device, [check(stderr=log)])
        return run(built, runner="gpu.example.org", environment=Environment(variables=variables))

    runs = [named(), named()]
    anonymiser = Anonymiser(runs, ["gpu.example.org"], {"/home/ada": "~"})
    first, repeat = (anonymiser.copy(each, tmp_path / str(at)) for at, each in enumerate(runs))
    stored = "".join(f"{path.name} {path.read_text()}" for path in tmp_path.rglob("*.json"))
    assert [name for name in (UUID[:8], "example", "ada", "UUID_KHR") if name in stored] == []
    device = first.devices[0].device
    assert (device.id, device.kind, device.queries) == ("cuda-gpu0", "gpu", {"WARP": 32})
    assert gate([first], repeat, Policy()).decision is Decision.GO


def test_command_leaves_one_archive_of_runs_that_open(shell):
    finished = shell("qualify", "--device=host", "--only=launch", "--out=out/new.tar.gz")
    assert finished.returncode == 0, finished.stdout
    assert [path.name for path in (shell.folder / "out").iterdir()] == ["new.tar.gz"]
    with tarfile.open(shell.folder / "out" / "new.tar.gz") as archive:
        archive.extractall(shell.folder / "unpacked", filter="data")
    root = shell.folder / "unpacked"
    assert json.loads((root / "qualification.json").read_text())["decision"] == "GO"
    assert load_run(root / "standard").complete
    assert (root / "standard" / "repeat" / "gate.md").exists()
    again = shell("qualify", "--out=out/new.tar.gz")
    assert (again.returncode, "File exists" in again.stdout) == (2, True)


def test_too_little_time_is_inconclusive(shell):
    finished = shell("qualify", "--minutes=0.001")
    assert (finished.returncode, "more --minutes" in finished.stdout) == (3, True)
