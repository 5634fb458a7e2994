"""A verdict before the end of a run."""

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

    cut = shell(*shell.own_checks(CHECKS, out="cut"), *gated, "--fail-fast", BROKEN="1", SLEEP="50")
    assert cut.returncode == 1
    assert list(shell.results("cut")) == ["first"]
    assert "--fail-fast" in shell.load("cut").info.interruption
