"""The models draw only legal sequences, and draw the hard ones."""

from collections import Counter

import numpy as np
from hypothesis import find, given, settings
from hypothesis import strategies as st

from gpuconform_suite.runtime.models import events, lifetimes, storage


@given(lifetimes.histories())
def test_a_history_uses_only_what_it_holds_and_releases_it_all(steps):
    held = Counter()
    for action, name, *needed in steps:
        assert all(held[each] > 0 for each in needed)
        assert (held[name] > 0) == (action != "make")
        held[name] += {"make": 1, "retain": 1, "release": -1}.get(action, 0)
    assert set(held.values()) == {0}


def test_a_history_may_launch_a_kernel_whose_program_is_released():
    def does(steps):
        actions = [(action, name.rstrip("0123456789")) for action, name, *_ in steps]
        launches = [at for at, each in enumerate(actions) if each == ("make", "Event")]
        return bool(launches) and ("release", "Program") in actions[: launches[-1]]

    find(lifetimes.histories(), does, settings=settings(max_examples=2000, derandomize=True))


@given(st.data(), st.sampled_from(list(storage.KINDS)), st.booleans())
def test_a_transfer_stays_in_its_views_and_off_its_own_source(data, kind, in_sub_buffers):
    for step in data.draw(storage.transfers(kind, in_sub_buffers)):
        target = step.target.offsets(step.region)
        assert np.unique(target).size == target.size
        assert target.max() < 1021
        if step.call.startswith("copy"):
            source = step.source.offsets(step.region)
            assert source.max() < 1021
            assert step.source.view != step.target.view or not set(source) & set(target)


def test_an_unordered_queue_is_ordered_by_barriers_and_wait_lists_alone():
    def unordered(kind, after=()):
        return events.Command(2, kind, list(after), [], [])

    kinds = [unordered("copy"), unordered("copy"), unordered("barrier", [0]), unordered("copy")]
    commands = [*kinds, unordered("marker"), events.Command(0, "copy", [3], [], [])]
    assert events.predecessors(commands) == [set(), set(), {0}, {0, 2}, {0, 1, 2, 3}, {0, 2, 3}]
