"""Accepting a run, and what later runs are gated against."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from msgspec.structs import replace

from gpuconform.cli.store import accept
from gpuconform.errors import GpuconformError, InputError
from gpuconform.report.model import Selection
from gpuconform.store.choice import Wish, choose
from gpuconform.store.files import Files
from gpuconform.store.shelf import Store
from gpuconform.verdict import Policy, gate
from support.reports import benchmark, check, gpu, host, report, run, save, with_sub_cases
from support.verdicts import blocking

PLAIN = Wish(None, None, Selection())
_days = count(1)


def on(driver, *checks, seconds=1e-3, device=0, **fields):
    built = report(gpu(device, driver_version=driver), checks, [benchmark(seconds=seconds)])
    return run(built, started=f"{2000 + next(_days)}-01-05T10:00:00+00:00", **fields)


class Machine:
    def __init__(self, folder):
        self.folder, self.store = folder, Store(str(folder / "store"))

    def accept(self, built, reason=""):
        folder = save(built, self.folder / built.info.run_id)
        accept(folder, reason, "the operator", None, self.store.location)
        return built.info.run_id

    def chosen(self, wish=PLAIN, serials=()):
        return choose(self.store.baselines("runner-a"), wish, lambda: serials)

    def gate(self, built):
        return gate([self.store.load(self.chosen())], built, Policy())


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_a_no_go_needs_a_reason_and_its_faults_stay_listed_until_mended(machine):
    machine.accept(on("570", with_sub_cases(a=0)))
    with pytest.raises(InputError, match="only with --reason"):
        machine.accept(on("580", with_sub_cases(a=10)), " ")
    machine.accept(on("580", with_sub_cases(a=10)), "We use no frexp.")
    machine.accept(on("581", with_sub_cases(a=10)))
    night = machine.gate(on("581", with_sub_cases(a=10)))
    (fault,) = night.reasons
    assert (night.decision, fault.bounds) == ("GO", {"wrong_share": 0.02})
    assert "1 accepted fault" in night.headline
    assert fault.accepted.endswith("We use no frexp.")
    assert blocking(machine.gate(on("581", with_sub_cases(a=500)))) == ["check-worsened"]
    assert machine.gate(on("590", with_sub_cases(a=0))).reasons == []


def test_an_accepted_fault_is_mended_although_its_check_has_an_older_one(machine):
    machine.accept(on("570", with_sub_cases(a=0, b=10)))
    machine.accept(on("580", with_sub_cases(a=10, b=10)), "We use no frexp.")
    faults = machine.chosen().accepted.faults
    assert [fault.sub_cases for fault in faults] == [["b"], ["a"]]
    night = machine.gate(on("590", with_sub_cases(a=0, b=10)))
    assert [r.sub_cases for cause in night.accepted for r in cause.reasons] == [["b"]]


def test_accepting_tells_of_what_will_keep_later_gates_from_go(machine, capsys):
    machine.accept(on("570", check(outcome="error")))
    said = capsys.readouterr().out
    assert "No gate against it can be GO" in said
    assert "--runner runner-a" in said


def test_an_accepted_slowdown_bounds_the_next(machine):
    machine.accept(on("570"))
    machine.accept(on("580", seconds=2e-3), "It is worth it.")
    assert [r.code for r in machine.gate(on("580", seconds=2e-3)).reasons] == ["fault-accepted"]
    assert blocking(machine.gate(on("580", seconds=3e-3))) == ["slower"]
    assert machine.gate(on("590")).reasons == []


def test_a_first_run_may_fail_but_must_be_evidence(machine):
    with pytest.raises(InputError, match="did not finish"):
        machine.accept(on("570", complete=False), "Please.")
    machine.accept(on("570", check(outcome="fail")))
    assert [fault.subject for fault in machine.chosen().accepted.faults] == ["launch.covers"]


def test_a_selection_may_hold_nothing_for_one_device(machine):
    def narrow():
        built = on("570")
        return run(*built.devices, replace(report(host()), checks=[]), started=built.info.started)

    machine.accept(narrow())
    assert machine.gate(narrow()).decision == "GO"


def test_a_narrow_or_smoke_run_displaces_no_wider_one(machine):
    whole, gemm = machine.accept(on("570")), Selection(areas=["gemm"])
    narrow = machine.accept(on("570", selection=gemm))
    smoke = machine.accept(on("570", profile="smoke"))
    wishes = PLAIN, Wish(None, None, gemm), Wish("smoke", None, Selection())
    assert [machine.chosen(wish).info.run_id for wish in wishes] == [whole, narrow, smoke]
    assert machine.chosen(Wish(None, None, Selection(areas=["rnn"]))) is None


def test_machines_that_share_a_name_keep_their_own_baselines(machine):
    ids = [machine.accept(on("570", device=number), "Another machine.") for number in (0, 1)]
    assert [machine.chosen(serials=[gpu(n).uuid]).info.run_id for n in (0, 1)] == ids


@pytest.mark.parametrize("name", ["..", "a/../../b", "gpu [1]*", "%2E"])
def test_any_runner_name_stays_inside_the_store(machine, name):
    machine.accept(on("570", runner=name))
    assert machine.store.runners() == [name]
    assert len(machine.store.baselines(name)) == 1


def test_a_file_is_never_replaced(tmp_path):
    files = Files(str(tmp_path))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(files.add, ["a/b"] * 8, [b"same"] * 8))
    with pytest.raises(GpuconformError, match="never replaced"):
        files.add("a/b", b"other")
    assert [path.read_bytes() for path in (tmp_path / "a").iterdir()] == [b"same"]


def test_plain_runs_are_gated_against_the_accepted_one(shell):
    source = """
        def test_sum(): assert "BROKEN" not in os.environ
    """
    first = shell.own_checks(source)
    assert shell(*first[:-1], "none", "--gate").returncode == 3
    assert "Not gated" in shell(*first).stdout
    assert shell("accept", "run").returncode == 0
    shell.own_checks(source + "    def test_added(): pass")
    night = shell("run", "--out", "night")
    assert (night.returncode, "Gating against" in night.stdout) == (0, True), night.stdout
    broken = shell("run", "--out", "broken", BROKEN="1")
    assert (broken.returncode, "NO-GO" in broken.stdout) == (1, True)
    (machine,) = json.loads(shell("history", "--json").stdout)["machines"]
    assert machine["drivers"][0]["decisions"] == {"GO": 1, "NO-GO": 1}
    assert "Removed 0 runs" in shell("prune", "--older-than", 1).stdout


def test_a_run_stops_at_its_time_limit(shell):
    stopped = shell(*shell.own_checks("def test_long(): time.sleep(50)"), "--time-limit", 0.02)
    assert (stopped.returncode, "time limit" in stopped.stdout) == (3, True)
