"""A crash or a hang costs one check."""

import pytest

from gpuconform.report.values import decode
from support import hangs
from support.commands import Shell

MISBEHAVING = """
    def test_before(): pass

    @given(size=st.just(41), data=st.data())
    def test_crashes(size, data):
        data.draw(st.just(-0.0))
        print("the driver's last words", file=sys.stderr, flush=True)
        os.abort()

    def test_hangs(): hang()

    def test_exits(): os._exit(7)

    @given(n=st.integers(0, 10**6))
    @examples(smoke=50, standard=50, full=50)
    def test_hangs_while_shrinking(n):
        if Path("failed-once").exists():
            hang()
        if n > 10:
            Path("failed-once").touch()
            assert_equal(n, 10, "n")

    @given(n=st.integers(0, 10**6))
    @examples(smoke=50, standard=50, full=50)
    def test_is_wrong(n): assert n < 100

    @given(n=st.integers())
    def test_is_wrong_once(n):
        first = not Path("was-wrong").exists()
        Path("was-wrong").touch()
        assert not first

    def test_has_a_bug(): {}["key"]

    @needs("time travel")
    def test_needs_more(): pass

    def test_after(): observe("colour", "green")
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("isolation"), hangs.PROGRAM)
    return shell, shell(*shell.own_checks(hangs.HANG + MISBEHAVING))


@pytest.fixture
def results(finished):
    return finished[0].results()


def test_the_remaining_checks_still_run(finished, results):
    shell, process = finished
    assert process.returncode == 1
    assert shell.load().complete
    assert results["before"].outcome == results["after"].outcome == "pass"
    assert results["after"].observations == {"colour": "green"}
    assert len(results) == len(shell.load().info.expected_checks["host"])


def test_a_crash_keeps_its_signal_stderr_and_input(results):
    crash = results["crashes"]
    assert (crash.outcome, crash.signature.status) == ("crash", "SIGABRT")
    assert "the driver's last words" in crash.stderr
    assert crash.counterexample["size"] == 41
    assert str(decode(crash.counterexample["data"]["items"])) == "[-0.0]"
    assert crash.recurrence == "steady"


def test_a_hang_is_a_timeout_and_an_exit_is_a_crash(results):
    assert results["hangs"].outcome == "timeout"
    assert (results["exits"].outcome, results["exits"].signature.status) == ("crash", "7")


def test_a_timeout_while_shrinking_keeps_the_failure(results):
    result = results["hangs_while_shrinking"]
    assert result.outcome == "fail"
    assert result.actual == str(result.counterexample["n"])


def test_a_failure_is_shrunk_and_tried_again(results):
    assert results["is_wrong"].counterexample == {"n": 100}
    assert results["is_wrong"].recurrence == "steady"


def test_an_intermittent_failure_is_still_the_devices(results):
    result = results["is_wrong_once"]
    assert (result.outcome, result.recurrence) == ("fail", "intermittent")


def test_any_exception_fails_a_users_test_and_a_skip_names_what_is_missing(results):
    assert (results["has_a_bug"].outcome, results["has_a_bug"].signature.status) == (
        "fail",
        "KeyError",
    )
    assert (results["needs_more"].outcome, results["needs_more"].missing) == ("skip", "time travel")


def test_a_device_that_keeps_hanging_is_given_up_on(shell):
    checks = """
        @pytest.mark.parametrize("n", range(50))
        def test_hangs(n): time.sleep(600)
    """
    assert shell(*shell.own_checks(checks), "--timeout", 0.5).returncode == 1
    (report,) = shell.load().devices
    assert "in a row" in report.died
    assert len(report.checks) == 3


def test_an_error_alone_is_inconclusive(shell):
    checks = "def test_passes(): pass\n@pytest.mark.library\ndef test_has_a_bug(): 1 / 0"
    assert shell(*shell.own_checks(checks)).returncode == 3


def test_a_drivers_litter_stays_out_of_the_users_folder(shell):
    """PoCL writes broken.dot where it fails to build this kernel."""
    shell("run", "--device", "opencl", "--only", "compiler", "-k", "usual", "--out", "run")
    assert {path.name for path in shell.folder.iterdir()} == {"locks", "run"}
