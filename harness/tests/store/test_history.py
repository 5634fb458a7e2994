import math
import random
from datetime import date, timedelta

import numpy as np
import pytest
from rich.console import Console

from gpuconform.cli import accepted
from gpuconform.cli.store import prune
from gpuconform.errors import InputError
from gpuconform.report.history import History
from gpuconform.report.model import Acceptance, RecordedVerdict
from gpuconform.store.entries import entry_for
from gpuconform.store.shelf import Store
from gpuconform.store.trends import change_points, history_of, with_measured_drift
from gpuconform.verdict import Policy, gate
from gpuconform.verdict.policy.rules import SpeedPolicy
from gpuconform.views.content.machines import history_document
from gpuconform.views.formats.terminal import print_tables
from support.reports import benchmark, check, gpu, report, run, save
from support.verdicts import blocking


def night(number, seconds=1e-3, driver="570", checks=(), decision="GO"):
    day = date(2020, 1, 1) + timedelta(number)
    return run(
        report(gpu(driver_version=driver), checks, [benchmark(seconds=seconds, seed=number)]),
        run_id=f"{day:%Y%m%d}-020000-abcdef",
        started=f"{day}T02:00:00+00:00",
        verdict=RecordedVerdict(
            decision=decision, headline="", baselines=["20200101-020000-abcdef"]
        ),
    )


def test_the_history_outlasts_the_runs(tmp_path):
    store = Store(str(tmp_path / "store"))
    for number in range(20):
        flaky = check("gemm.flaky", "pass" if number % 5 != 1 else "fail")
        broken = check("gemm.broken", "fail" if number > 4 else "pass")
        built = night(number, *((1e-3, "570") if number < 10 else (2e-3, "580")), [flaky, broken])
        built.folder = save(built, tmp_path / str(number))
        store.record(built) if number else store.accept(built, Acceptance(by="us", at="2020-01-01"))
    prune(30, False, store.location)
    assert len(list(tmp_path.glob("store/**/run.json"))) == 1
    found = history_of(store, "runner-a")
    came = [(each.driver, each.first_run[:10]) for each in found.drivers]
    assert came == [("570", "2020-01-01"), ("580", "2020-01-11")]
    assert [(f.check, f.failures, f.runs) for f in found.flaky] == [("gemm.flaky", 2, 10)] * 2
    (point,) = found.benchmarks[0].change_points
    assert (point.date, round(point.ratio, 1), point.driver) == ("2020-01-11", 2, "580")
    console = Console(record=True, width=80)
    print_tables(console, history_document(History(store="", machines=[found])))
    assert "▁" * 10 + "█" * 10 in console.export_text()


def test_a_run_that_was_measured_again_counts_once(tmp_path):
    store, first, again = Store(str(tmp_path / "store")), night(1, decision="NO-GO"), night(2)
    again.info.remeasures = first.info.run_id
    for built in (first, again):
        built.folder = save(built, tmp_path / built.info.run_id)
        store.record(built)
    assert history_of(store, "runner-a").drivers[0].decisions == {"GO": 1}


def test_of_two_remeasurements_at_once_one_counts(tmp_path):
    store, first = Store(str(tmp_path)), night(1)
    accepted.require_measured_once(store, first)
    accepted.spend_remeasurement(store, first, night(2))
    with pytest.raises(InputError, match="as run 20200103-020000-abcdef"):
        accepted.spend_remeasurement(store, first, night(3))
    assert store.runners() == []


def test_an_unfinished_no_go_is_kept_and_says_nothing_of_what_it_did_not_reach(tmp_path):
    store, old, new = Store(str(tmp_path / "store")), check("a.old", "fail"), check("a.new", "fail")
    nights = [
        night(1, checks=[old]),
        night(2, checks=[new], decision="NO-GO"),
        night(3, decision="INCONCLUSIVE"),
        night(4, checks=[old]),
    ]
    nights[1].info.complete = nights[2].info.complete = False
    for built in nights:
        built.folder = save(built, tmp_path / built.info.run_id)
        accepted.keep(store, built)
    found = history_of(store, "runner-a")
    assert found.drivers[0].decisions == {"GO": 2, "NO-GO": 1}
    assert [(f.check, f.failures, f.runs) for f in found.flaky] == [("a.new", 1, 3)]
    assert found.benchmarks[0].dates == ["2020-01-02", "2020-01-05"]


def test_noise_and_one_odd_night_are_no_change():
    years = np.random.default_rng(0).normal(0, 0.05, (200, 365))
    years[:, 100] += 1
    assert not any(map(change_points, years))


def test_drift_is_learnt_only_from_passing_nights_of_the_accepted_driver():
    def spread(**fields):
        rng = random.Random(0)
        nights = [night(n, 1e-3 * math.exp(rng.gauss(0, 0.02)), **fields) for n in range(1, 41)]
        entries = list(map(entry_for, nights))
        return with_measured_drift(SpeedPolicy(), night(0), entries).run_spread_device

    assert 0.015 < spread() < 0.03
    assert spread(driver="580") == spread(decision="NO-GO") == SpeedPolicy().run_spread_device


def test_a_slow_decline_is_caught():
    nights = [night(number, 1e-3 * 1.003**number) for number in range(40)]
    speed = with_measured_drift(SpeedPolicy(), nights[0], list(map(entry_for, nights[1:-1])))
    assert blocking(gate(nights[:1], nights[-1], Policy(speed=speed))) == ["slower"]
