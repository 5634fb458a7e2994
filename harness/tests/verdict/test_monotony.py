"""Less evidence, or a worse candidate, never gives a better verdict."""

from copy import deepcopy

from hypothesis import given, settings
from hypothesis import strategies as st

from gpuconform.report.verdict import Decision
from gpuconform.verdict import Policy, gate
from support.reports import benchmark, check, gpu, report, run, with_sub_cases

NAMES = [f"launch.rule_{number}" for number in range(4)]
SEVERITY = [0, 0, 0, 0, 10, 400, None]
"""Wrong elements of a sub-case, best first; a crash is worst."""
RANK = {decision: rank for rank, decision in enumerate(Decision)}
OLD, NEW = "570.86.15", "580.65.06"

severities = st.lists(st.integers(0, len(SEVERITY) - 1), min_size=8, max_size=8)
slowdowns = st.sampled_from([1.0, 1.0, 1.04, 1.3, 3.0])
places = st.integers(0, 7)
many_examples = settings(max_examples=300, deadline=None)


def side(driver, levels, slowdown=1.0, day=1, gpus=1):
    wrong = [SEVERITY[level] for level in levels]
    checks = [
        with_sub_cases(name, a=wrong[2 * n], b=wrong[2 * n + 1]) for n, name in enumerate(NAMES)
    ]
    checks += [check(f"launch.sound_{number}") for number in range(6)]
    measured = [benchmark(seconds=1e-3 * slowdown)]
    reports = [report(gpu(n, driver_version=driver), checks, measured) for n in range(gpus)]
    return run(*reports, started=f"2026-01-0{day}T00:00:00+00:00")


@st.composite
def pairs(draw):
    """The sides mostly agree, or nearly every pair would be NO-GO."""
    old = draw(severities)
    new = list(old)
    for place in draw(st.lists(places, max_size=2)):
        new[place] = draw(st.integers(0, len(SEVERITY) - 1))
    return old, new, draw(slowdowns)


def decision(baselines, candidate):
    return gate(baselines, candidate, Policy()).decision


@many_examples
@given(pair=pairs(), place=places, step=st.integers(0, 6), factor=st.sampled_from([1, 1.1, 2]))
def test_a_worse_candidate_is_never_judged_better(pair, place, step, factor):
    old, new, slowdown = pair
    worse = list(new)
    worse[place] = min(new[place] + step, len(SEVERITY) - 1)
    verdicts = [
        decision([side(OLD, old)], side(NEW, levels, speed, day=5))
        for levels, speed in ((new, slowdown), (worse, slowdown * factor))
    ]
    assert RANK[verdicts[1]] <= RANK[verdicts[0]]


def without_a_result(built, place):
    del built.devices[0].checks[1 + place % len(NAMES)]


def without_a_check(built, place):
    """As if the suite had never had it."""
    built.info.expected_checks["cuda"].remove(NAMES[place % len(NAMES)])
    without_a_result(built, place)


def without_samples(built, place):
    built.devices[0].benchmarks = []


def with_one_process(built, place):
    del built.devices[0].benchmarks[0].samples[1:]


def without_the_device(built, place):
    built.devices = []


def unfinished(built, place):
    built.info.complete = False


LOSSES = [
    without_a_result,
    without_a_check,
    without_samples,
    with_one_process,
    without_the_device,
    unfinished,
]


@many_examples
@given(pair=pairs(), lose=st.sampled_from(LOSSES), place=places, which=st.integers(0, 1))
def test_less_evidence_never_gives_go(pair, lose, place, which):
    """It may leave a NO-GO unproven, and so INCONCLUSIVE."""
    old, new, slowdown = pair
    whole = [side(OLD, old), side(NEW, new, slowdown, day=5)]
    less = deepcopy(whole)
    lose(less[which], place)
    if decision(less[:1], less[1]) is Decision.GO:
        assert decision(whole[:1], whole[1]) is Decision.GO


@many_examples
@given(pair=pairs(), levels=st.none() | severities, day=st.integers(1, 9), gpus=st.integers(1, 2))
def test_a_baseline_on_the_candidates_driver_never_lifts_a_no_go(pair, levels, day, gpus):
    old, new, slowdown = pair
    baseline, candidate = side(OLD, old, day=2), side(NEW, new, slowdown, day=5)
    attempt = side(NEW, levels or new, slowdown, day, gpus)
    if decision([baseline], candidate) is Decision.NO_GO:
        assert decision([baseline, attempt, candidate], candidate) is Decision.NO_GO
