import pytest

from gpuconform.errors import InputError
from gpuconform.report.model import Telemetry
from gpuconform.verdict import Policy, gate, judge_fleet
from gpuconform.verdict.fleet.thinning import thinned
from gpuconform.verdict.policy.exemption import Exemption
from support.reports import benchmark, check, gpu, host, report, run, save
from support.verdicts import blocking, warnings


def runner(number, driver, model="NVIDIA L4", outcome="pass", ratio=1, noise=0.005, **fields):
    device = gpu(number, name=model, model=model, driver_version=driver)
    timing = benchmark(seconds=ratio * 1e-3, noise=noise, seed=f"{number}-{driver}")
    built = report(device, [check(outcome=outcome)], [timing], **fields)
    return run(built, runner=f"node-{number}")


@pytest.fixture
def fleet(tmp_path):
    """Judge runners, given for each what differs before and after the upgrade."""

    def write(count, before=lambda n: {}, after=lambda n: {}):
        for n in range(count):
            save(runner(n, "570.1", **before(n)), tmp_path / "old" / f"job-{n}")
            save(runner(n, "580.1", **before(n) | after(n)), tmp_path / "new" / "ci" / f"{-n}")

    def judge(*args, policy=None, **kwargs):
        if args:
            write(*args, **kwargs)
        return judge_fleet(tmp_path / "old", tmp_path / "new", policy or Policy())

    return judge


def test_healthy_fleet_is_go(fleet):
    verdict = fleet(6)
    assert verdict.headline == "GO: NVIDIA L4 (cuda, 570.1 → 580.1); 6 runners"
    assert verdict.reasons == verdict.groups[0].reasons == []


def test_one_model_regressing_leaves_the_other_go(fleet):
    verdict = fleet(
        8,
        before=lambda n: {"model": "NVIDIA L4" if n % 2 else "NVIDIA T4"},
        after=lambda n: {"outcome": "fail" if n % 2 else "pass"},
    )
    decisions = [(group.model, group.decision) for group in verdict.groups]
    assert decisions == [("NVIDIA L4", "NO-GO"), ("NVIDIA T4", "GO")]
    assert verdict.decision == "NO-GO"
    assert "4 of 4 runners" in verdict.reasons[0].message


@pytest.mark.parametrize("sickness", [{"outcome": "crash"}, {"ratio": 2}, {"died": "gone"}])
def test_one_sick_runner_is_not_blamed_on_the_driver(fleet, sickness):
    verdict = fleet(8, after=lambda n: sickness if n == 5 else {})
    assert (verdict.decision, blocking(verdict)) == ("INCONCLUSIVE", ["runner-sick"])
    assert verdict.reasons[0].runners == ["node-5"]
    assert (verdict.runners[0].name, verdict.runners[0].decision) == ("node-5", "NO-GO")


def test_two_runners_are_too_few_to_call_one_sick(fleet):
    assert fleet(2, after=lambda n: {"outcome": "fail"} if n else {}).decision == "NO-GO"


def test_runner_that_lost_its_gpu_stays_in_its_group(fleet, tmp_path):
    fleet(4)
    save(run(report(host()), runner="node-0"), tmp_path / "new" / "ci" / "0")
    (group,) = [group for group in fleet().groups if group.backend == "cuda"]
    assert (group.runners, blocking(group)) == (4, ["runner-sick"])


def test_pooling_sees_a_slowdown_that_single_runners_miss(fleet):
    noisy, slower = {"noise": 0.04}, {"ratio": 1.07}
    verdict = fleet(60, before=lambda n: noisy, after=lambda n: slower)
    assert verdict.decision == "NO-GO"
    assert sum(runner.decision == "NO-GO" for runner in verdict.runners) <= 1
    assert "pooled over 60 runners" in verdict.reasons[0].message
    assert verdict.groups[0].speeds[0].ratio == pytest.approx(1.07, abs=0.01)


def test_pooled_slowdown_within_the_threshold_is_a_warning(fleet):
    verdict = fleet(10, after=lambda n: {"ratio": 1.03})
    assert (verdict.decision, warnings(verdict.groups[0])) == ("GO", ["remark"])


def test_waiver_is_of_use_if_any_runner_of_a_large_fleet_needs_it(fleet):
    policy = Policy(waivers=(Exemption(check="launch.*", reason="agreed"),))
    verdict = fleet(50, after=lambda n: {"outcome": "fail"} if n == 9 else {}, policy=policy)
    assert (verdict.decision, verdict.reasons) == ("GO", [])


def test_waiver_covers_a_pooled_slowdown(fleet):
    policy = Policy(waivers=(Exemption(check="benchmarks.*", device="*L4", reason="agreed"),))
    verdict = fleet(5, after=lambda n: {"ratio": 2}, policy=policy)
    assert (verdict.decision, verdict.reasons) == ("GO", [])


def test_noise_over_many_runners_raises_no_alarm(fleet):
    verdict = fleet(150, before=lambda n: {"noise": 0.1})
    assert verdict.decision == "GO"
    assert set(warnings(verdict.groups[0])) == {"speed-unclear"}


@pytest.mark.parametrize(("busy", "decision"), [(1, "GO"), (6, "INCONCLUSIVE")])
def test_quiet_majority_answers_for_busy_runners(fleet, busy, decision):
    disturbed = {"telemetry": [Telemetry(other_processes=2)], "ratio": 2}
    assert fleet(8, after=lambda n: disturbed if n < busy else {}).decision == decision


def test_device_that_was_always_slow_stands_out(fleet):
    verdict = fleet(8, before=lambda n: {"ratio": 1.4} if n == 2 else {})
    (reason,) = verdict.groups[0].reasons
    assert (verdict.decision, reason.code, reason.runners) == ("GO", "outlier", ["node-2"])


def test_runners_on_one_side_only_are_named(fleet, tmp_path):
    save(runner(7, "570.1"), tmp_path / "old" / "silent")
    save(runner(8, "580.1", model="NVIDIA T4"), tmp_path / "new" / "stranger")
    verdict = fleet(3)
    named = [(reason.code, reason.runners) for reason in verdict.reasons]
    assert named == [("runner-missing", ["node-7"]), ("no-baseline", ["node-8"])]
    assert verdict.decision == "INCONCLUSIVE"


@pytest.mark.parametrize("name", ["new/ci/0/run.json", "old/job-0/devices/cuda-l4-0.json"])
def test_corrupt_report_is_named_and_does_not_stop_the_rest(fleet, tmp_path, name):
    fleet(4)
    (tmp_path / name).write_text('{"format": 1, "comp')
    verdict = fleet()
    assert verdict.decision == "INCONCLUSIVE"
    assert name in verdict.reasons[0].message
    assert [(group.decision, group.runners) for group in verdict.groups] == [("GO", 3)]


def test_later_run_of_a_runner_does_not_hide_an_earlier_one(fleet, tmp_path):
    save(runner(0, "580.1", outcome="fail"), tmp_path / "new" / "a-first-try")
    assert fleet(1).decision == "NO-GO"


def test_many_alike_baselines_are_thinned_but_an_odd_one_still_excuses(tmp_path):
    olds = [runner(0, "570.1", outcome="fail" if day == 3 else "pass") for day in range(1, 29)]
    for day, old in enumerate(olds, 1):
        old.info.started, old.info.run_id = f"2001-02-{day:02}T00:00:00+00:00", f"day-{day}"
        save(old, tmp_path / "old" / str(day))
    days = sorted(int(each.info.run_id[4:]) for each in thinned(olds, Policy().speed))
    assert days == [1, 3, *range(22, 29)]
    new = runner(0, "580.1", outcome="fail")
    save(new, tmp_path / "new")
    verdict = judge_fleet(tmp_path / "old", tmp_path / "new", Policy())
    assert verdict.decision == gate(olds, new, Policy()).decision == "GO"


def test_folder_without_runs_is_bad_input(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    with pytest.raises(InputError, match="there is no run under"):
        judge_fleet(tmp_path, tmp_path, Policy())
