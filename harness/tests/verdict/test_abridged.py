"""The short cuts of ``fleet`` and ``health`` change no verdict, and vouch for no other bytes."""

import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuconform.report import digest, folders, store
from gpuconform.report.model import Examples, Fault, RecordedVerdict
from gpuconform.report.verdict import Decision
from gpuconform.verdict import Policy, judge_fleet, judge_health
from gpuconform.verdict.abridged import Abridged, LeftOut, abridged
from gpuconform.verdict.fleet import pool, runners
from gpuconform.verdict.health import samples
from gpuconform.verdict.policy.expectation import Expectation
from support.reports import benchmark, check, gpu, report, run, save, with_sub_cases

REFERENCE = Path(__file__).parents[3] / "reports/reference"
NAMES = [f"{area}.rule_{number}" for area in ("launch", "memory", "custom") for number in range(9)]
FATES = {
    "fails": lambda name: check(name, "fail"),
    "crashes": lambda name: check(name, "crash"),
    "is skipped": lambda name: check(name, "skip"),
    "is revised": lambda name: check(name, revision=2),
    "has other bits": lambda name: check(name, fingerprints={"out": "2"}),
    "has other examples": lambda name: check(name, examples=Examples(count=1, digest="2")),
    "observes": lambda name: check(name, observations={"capability.peer_access.a": False}),
    "has sub-cases": lambda name: with_sub_cases(name, a=0, b=3),
    "passes three sub-cases": lambda name: check(name, passed_sub_cases=["a", "b", "c"]),
    "is lost": lambda name: None,
}


def rejected(built):
    fault = Fault(code="numeric-drift", message="", device="cuda-l4-0", subject=NAMES[4])
    built.info.verdict = RecordedVerdict(
        decision="NO-GO", headline="", baselines=["earlier"], faults=[fault]
    )


def slowed(built):
    built.devices[0].benchmarks[0] = benchmark(seconds=2e-3)


def misread(built):
    built.devices[0].benchmarks[0].samples[:2] = [[0.0], [1e-9, 1e-3]]


def promoted(built):
    built.devices[0].benchmarks[1].primary = True


def with_fewer_gpus(built):
    built.info.expected_devices.remove(built.devices.pop().device.id)


def of_a_smaller_suite(built):
    del built.info.expected_checks["cuda"][14:]
    for each in built.devices:
        del each.checks[14:]


MISHAPS = [rejected, slowed, misread, promoted, with_fewer_gpus, of_a_smaller_suite]
sides = st.tuples(
    st.lists(
        st.tuples(
            st.sampled_from(list(FATES)),
            st.integers(0, len(NAMES) - 1),
            st.sampled_from([1, 1, 3, 20]),
            st.sampled_from([(0,), (0, 1)]),
        ),
        max_size=2,
    ),
    st.lists(st.sampled_from(MISHAPS), max_size=1),
    st.booleans(),
)
FLOOR = Expectation(benchmark=("benchmarks.other", NAMES[5]), at_least="1 GFLOP/s")


def side(folder, driver, runner, changes=(), mishaps=(), has_digest=True):
    plain = {"fingerprints": {"out": "1"}, "examples": Examples(count=1, digest="1")}
    plain["passed_sub_cases"] = ["a", "b"]
    reports = []
    for number in range(2):
        results = {name: check(name, seconds=number + runner, **plain) for name in NAMES}
        for fate, first, count, gpus in changes:
            results |= {name: FATES[fate](name) for name in NAMES[first:][:count] if number in gpus}
        measured = [benchmark(seed=runner), benchmark("benchmarks.other", primary=False)]
        device = gpu(number, driver_version=driver, uuid=f"{2 * runner + number + 1:032x}")
        reports.append(report(device, filter(None, results.values()), measured))
    built = run(*reports, runner=f"runner-{runner}")
    for mishap in mishaps:
        mishap(built)
    save(built, folder / str(runner))
    if has_digest:
        digest.save_digest(folder / str(runner))


def verdicts(root, policy):
    return judge_fleet(root / "old", root / "new", policy), judge_health([root / "new"], policy)


def from_whole_runs(root, policy):
    def whole(runs, _):
        return Abridged(runs, dict.fromkeys(("cuda", "opencl"), LeftOut()))

    with (
        mock.patch.object(folders, "load_digested", store.load_run),
        mock.patch.multiple(runners, load_digested=store.load_run, abridged=whole),
        mock.patch.object(pool, "abridged", whole),
        mock.patch.object(samples, "abridged", whole),
    ):
        return verdicts(root, policy)


@settings(max_examples=120, deadline=None)
@given(old=sides, new=sides, runner=st.integers(0, 1), floors=st.sampled_from([(), (), (FLOOR,)]))
def test_verdicts_are_those_of_the_whole_runs(old, new, runner, floors):
    """Runner 1 is new, and so is judged against the pool."""
    with tempfile.TemporaryDirectory() as scratch:
        root, policy = Path(scratch), Policy(expect=floors)
        side(root / "old", "570.1", 0, *old)
        side(root / "new", "580.1", runner, *new)
        assert verdicts(root, policy) == from_whole_runs(root, policy)


@pytest.mark.parametrize(("old", "new"), [("pocl-3.1", "pocl-7.1"), ("cuda-580", "cuda-580")])
def test_verdicts_on_real_reports_are_those_of_the_whole_runs(tmp_path, old, new):
    for name, source in {"old": old, "new": new}.items():
        real = store.load_run(REFERENCE / source)
        real.info.run_id = real.devices[0].run_id = name
        digest.save_digest(save(real, tmp_path / name))
    assert verdicts(tmp_path, Policy()) == from_whole_runs(tmp_path, Policy())


def test_a_digest_spares_decoding_and_judging_what_passed(tmp_path):
    for runner in range(2):
        side(tmp_path, "570.1", runner)
    with mock.patch.object(digest, "_take_passes", side_effect=AssertionError):
        runs = [digest.load_digested(tmp_path / name) for name in "01"]
    assert len({id(passes) for each in runs for passes in each.passes}) == 1
    ids, sub_cases = abridged(runs, Policy()).left_out["cuda"]
    assert (len(ids), sub_cases) == (17, 32)


def edited(path):
    stored = path.read_bytes()
    at = stored.index(b'"pass"', stored.index(NAMES[3].encode()))
    path.write_bytes(stored[:at] + b'"fail"' + stored[at + 6 :])


def truncated(path):
    path.write_bytes(path.read_bytes()[:-1])


def replaced(path):
    shutil.copyfile(path.with_name("cuda-l4-1.json"), path)


@pytest.mark.parametrize("damage", [edited, truncated, replaced, Path.unlink])
def test_a_digest_does_not_answer_for_a_changed_report(tmp_path, damage):
    side(tmp_path / "old", "570.1", 0)
    side(tmp_path / "new", "580.1", 0)
    assert {each.decision for each in verdicts(tmp_path, Policy())} == {Decision.GO}
    damage(tmp_path / "new/0/devices/cuda-l4-0.json")
    assert judge_fleet(tmp_path / "old", tmp_path / "new", Policy()).decision is not Decision.GO


@pytest.mark.parametrize(
    "damage", [lambda text: text.replace(b'"fail"', b'"pass"'), lambda text: text[:99], bytes.upper]
)
def test_a_changed_digest_is_passed_over(tmp_path, damage):
    side(tmp_path / "old", "570.1", 0)
    side(tmp_path / "new", "580.1", 0, [("fails", 3, 1, (0,))])
    before, path = verdicts(tmp_path, Policy()), tmp_path / "new/0" / digest.DIGEST
    path.write_bytes(damage(path.read_bytes()))
    assert verdicts(tmp_path, Policy()) == before
    assert before[0].decision is Decision.NO_GO
