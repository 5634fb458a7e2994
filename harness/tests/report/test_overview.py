"""A comparison's first screen, and the versions at which things broke."""

import io

import pytest
from rich.console import Console

from gpuconform.compare.comparison import compare_runs
from gpuconform.compare.slowdowns import with_slowdowns
from gpuconform.compare.summing_up import sum_up
from gpuconform.views import publish
from gpuconform.views.content.changes import sides
from gpuconform.views.content.history import history_table
from support.reports import benchmark, check, cpu, gpu, report, run, with_sub_cases
from support.scenes import crowded_run, failure, gemm, hostile_run


def standings(*runs):
    return sum_up(with_slowdowns(compare_runs(list(runs))))


def screen(*runs, width=80):
    console = Console(file=io.StringIO(), width=width, force_terminal=False)
    publish.print_overview(console, with_slowdowns(compare_runs(list(runs))))
    return console.file.getvalue().splitlines()


def card(number, compute=1, launch=1, checks=(), **fields):
    measured = [
        benchmark("benchmarks.arithmetic[fp32]", 1e-3 / compute, noise=0),
        benchmark("benchmarks.launch_latency", 1e-5 / launch, unit="us", work=None, noise=0),
    ]
    return report(gpu(number, **fields), checks, measured)


def version(text, outcome="pass", time=1, revision=1, **fields):
    measured = [benchmark(seconds=time * 1e-3, seed=text, **fields)]
    result = check(outcome=outcome, revision=revision)
    return run(report(gpu(driver_version=text), [result], measured))


def turns(*runs):
    return [(t.kind, t.last_good, t.first_bad, t.fixed_in) for t in standings(*runs).history]


def test_speed_is_summed_up_by_category():
    lines = screen(run(card(0), card(1, compute=8, launch=0.5)))
    assert [line.split() for line in lines[2:5:2]] == [
        ["Device", "overall", "compute", "launch"],
        ["2:", "l4-1", "2.00", "8.00", "0.50"],
    ]
    assert "Fastest overall: 2: l4-1, 2× faster than device 1" in lines


def test_rates_at_other_sizes_are_compared_and_marked():
    small, large = gemm(64, 10, "benchmarks.gemm"), gemm(4096, 500, "benchmarks.gemm")
    built = run(report(cpu(), [], [small]), report(gpu(), [], [large]))
    speed = standings(built).devices[1].categories["gemm"]
    assert (speed.ratio, speed.same_size) == (pytest.approx(50), False)


@pytest.mark.parametrize(
    ("odd", "reason"),
    [
        (card(1, compute=0.5, checks=[check()]), "2× slower in compute"),
        (card(1, checks=[check(outcome="fail")]), "alone fails launch.covers"),
        (card(1, checks=[check()], capabilities=["fp16"]), "alone lacks fp64"),
    ],
)
def test_the_odd_one_out_is_named_with_its_reason(odd, reason):
    found = standings(run(card(0, checks=[check()]), odd, card(2, checks=[check()]))).odd_one_out
    assert (found.device, found.reasons) == (2, [reason])


@pytest.mark.parametrize(
    "cards",
    [
        [card(0), card(1, compute=3)],
        [card(0), card(1, compute=1.1), card(2)],
        [card(0, checks=[check(outcome="skip")]), *(card(n, checks=[check()]) for n in (1, 2))],
    ],
)
def test_two_devices_noise_or_a_skip_make_no_odd_one(cards):
    assert standings(run(*cards)).odd_one_out is None


def test_new_failures_lead_known_ones():
    results = [failure("gemm.old", known_issue="confirmed"), failure("gemm.new")]
    found = standings(run(card(0, checks=results), card(1, checks=[check("gemm.new")]))).failures
    assert [(f.id, f.fails_on, f.passes_on) for f in found] == [
        ("gemm.new", [1], [2]),
        ("gemm.old", [1], []),
    ]


def test_a_broken_check_has_its_last_good_and_first_bad_version():
    outcomes = {"10": "pass", "9": "crash", "8": "fail", "7": "skip", "6": "pass", "5": "pass"}
    assert turns(*(version(*item) for item in outcomes.items())) == [("check", "6", "8", "10")]


def test_a_sub_case_that_breaks_in_a_failing_check_has_its_own_versions():
    wrong = [(0, 0, 0), (1, 0, 0), (1, 1, 1), (1, 0, 0)]
    results = [with_sub_cases(a=a, b=b, c=c) for a, b, c in wrong]
    runs = [run(report(gpu(driver_version=str(at)), [each])) for at, each in enumerate(results)]
    found = [(t.sub_cases, t.last_good, t.first_bad, t.fixed_in) for t in standings(*runs).history]
    assert found == [([], "0", "1", None), (["b", "c"], "1", "2", "3")]
    assert any("fixed in 3: numerics.exact[frexp] in 2 more sub-cases" in x for x in screen(*runs))
    rows = history_table(compare_runs(runs).columns).rows
    assert [(row[3].text, row[4].text) for row in rows[1:]] == [("1", "0"), ("1", "0"), ("0", "1")]


@pytest.mark.parametrize("before", [with_sub_cases(a=1), check("numerics.exact[frexp]", "fail")])
def test_a_sub_case_that_was_never_seen_to_pass_did_not_break(before):
    results = {"1": before, "2": with_sub_cases(a=1, b=1)}
    assert turns(*(run(report(gpu(driver_version=v), [r])) for v, r in results.items())) == []


def test_a_revised_check_did_not_break():
    assert turns(version("1"), version("2", "fail", revision=2)) == []


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([1, 1, 1.3, 1.3], [("1", "2", None)]),
        ([1, 1.3, 1.15, 1], [("0", "1", "3")]),
        ([1, 1.03, 1.04, 1.08], [("2", "3", None)]),
        ([1, 0.5, 0.7], [("1", "2", None)]),
        ([1, 1.01, 0.99, 1.02], []),
    ],
)
def test_a_slowed_benchmark_has_them_too(times, expected):
    found = turns(*(version(str(at), time=time) for at, time in enumerate(times)))
    assert found == [("benchmark", *each) for each in expected]


def test_one_process_confirms_no_slowdown():
    runs = [version(str(at), time=time, processes=1) for at, time in enumerate([1, 1.4, 3])]
    assert [(t.first_bad, t.confirmed) for t in standings(*runs).history] == [("2", False)]


@pytest.mark.parametrize("width", [60, 80, 200])
def test_a_crowd_fits_one_screen(width):
    after = crowded_run("580.65.06", checks=40, failures=30, slowdown=1.5)
    lines = screen(crowded_run(checks=40), after, width=width)
    assert len(lines) <= 22
    assert max(map(len, lines)) <= width
    text = " ".join(lines)
    for words in ("16 × NVIDIA L4", "570.86.15 → 580.65.06", "slower", "Failures: 30 checks"):
        assert words in text


def test_text_from_a_driver_stays_text():
    text = "".join(screen(hostile_run(broken=False), hostile_run(), width=1000))
    assert "[red]x[/blue]" in text
    assert text.isprintable()


@pytest.mark.parametrize(
    ("name", "before", "after", "shown"),
    [
        ("device_memory_size", str(24 << 30), None, ["24.00G", "absent"]),
        ("MAX_WORK_GROUP_SIZE", "4096", "1024", ["4096", "1024"]),
        ("thread_dim_limit", "64, 64, 1", "64, 64, 2", ["64, 64, 1", "64, 64, 2"]),
        ("ILS_WITH_VERSION", "none", "SPIR-V 4202496", ["none", "SPIR-V 1.2.0"]),
        ("BUILT_IN_KERNELS", "a;b;c;d;e", "a;b;c;d;f;g", ["e", "f, g"]),
    ],
)
def test_a_change_is_shown_as_people_read_it(name, before, after, shown):
    assert [cell.text for cell in sides(name, before, after)] == shown
