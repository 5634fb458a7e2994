"""A check outlives the processes that it starts."""

CHECKS = """
    from gpuconform.checks.isolated import Isolated

    def test_calls():
        with Isolated() as process:
            first = process.call(os.getpid)
            sub_case("crash", process.call, os.abort)
            sub_case("hang", process.call, time.sleep, 600, seconds=0.2)
            sub_case("wrong", process.call, assert_equal, 1, 2, "one")
            sub_case("again", assert_equal, process.call(os.getpid) == first, False, "the same")
            sub_case("exit", process.exit)
"""


def test_a_crash_or_a_hang_costs_one_call(shell):
    assert shell(*shell.own_checks(CHECKS)).returncode == 1
    result = shell.results()["calls"]
    assert [(case.outcome, case.signature.kind) for case in result.sub_cases] == [
        ("crash", "signal"),
        ("timeout", "timeout"),
        ("fail", "wrong-value"),
    ]
    assert result.passed_sub_cases == ["again", "exit"]
