"""What a benchmark measures does not change without its revision."""

import pytest

from suite.timed_code import BACKENDS, STORED, essence, parsed, traced


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_timed_code_is_that_of_the_stored_revision(backend):
    stored = {name: value for name, value in parsed(STORED).items() if name.startswith(backend)}
    found = traced(backend)
    assert len(found) > len(stored) / 2  # A CPU without some feature skips a few.
    assert found == {name: stored.get(name) for name in found}, (
        "If the benchmark now measures something else, raise its @revision. "
        "Then run `python -m suite.timed_code` in harness/tests."
    )


def test_only_what_runs_counts():
    plain = essence("def f(x):\n    return x + 1")
    assert essence('def f(x: int) -> int:\n    """Add."""\n    return x + 1  # One.') == plain
    assert essence("def f(x):\n    return x + 2") != plain
