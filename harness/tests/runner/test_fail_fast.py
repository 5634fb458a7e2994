"""A verdict before the end of a run."""

from gpuconform.store.shelf import Store

CHECKS = """
    def test_first(): assert not os.environ.get("BROKEN")
    def test_second(): time.sleep(float(os.environ.get("SLEEP", 0)))
"""


def test_a_certain_no_go_is_printed_and_fail_fast_ends_the_run(shell):
    assert shell(*shell.own_checks(CHECKS, out="old")).returncode == 0
    gated = ["--baseline", "old", "--trust"]

    whole = shell(*shell.own_checks(CHECKS, out="whole"), *gated, BROKEN="1")
    assert whole.returncode == 1
    assert whole.stdout.count("NO-GO is certain: host: custom.first passed, and now") == 1
    assert shell.load("whole").complete

    assert shell("accept", "old").returncode == 0
    cut = shell(*shell.own_checks(CHECKS, out="cut"), "--fail-fast", BROKEN="1", SLEEP="600")
    assert cut.returncode == 1
    assert list(shell.results("cut")) == ["first"]
    assert "--fail-fast" in shell.load("cut").info.interruption
    kept = Store(str(shell.folder / "store")).entries(shell.load("cut").info.runner)[-1]
    assert (kept.decision, kept.devices[0].failing) == ("NO-GO", ["custom.first"])
