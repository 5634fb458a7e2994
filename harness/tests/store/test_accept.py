"""Accepting a run, and what later runs are gated against."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from msgspec.structs import replace

from gpuconform.cli.store import accept
from gpuconform.errors import GpuconformError, InputError
from gpuconform.report.model import RecordedVerdict, Selection
from gpuconform.store.choice import Wish, choose
from gpuconform.store.files import Files
from gpuconform.store.shelf import Store
from gpuconform.verdict import Policy, gate
from gpuconform.verdict.inherited import faults_in
from support.reports import benchmark, check, gpu, host, report, run, save, with_sub_cases
from support.verdicts import accepting, blocking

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


def test_a_second_fault_of_a_check_does_not_displace_the_first(machine):
    machine.accept(on("570", with_sub_cases(a=0, b=0)))
    machine.accept(on("580", with_sub_cases(a=10, b=0), seconds=2e-3), "First.")
    machine.accept(on("590", with_sub_cases(a=10, b=10), seconds=4e-3), "Second.")
    night = machine.gate(on("595", with_sub_cases(a=10, b=0), seconds=2e-3))
    assert [(r.inherited, r.accepted.rpartition(" ")[2]) for r in night.reasons] == [
        ("check-regressed", "First."),
        ("slower", "First."),
    ]


def test_a_waived_fault_stays_listed_once_its_run_is_accepted(machine):
    old, new = machine.accept(on("570", check())), on("580", check(outcome="fail"))
    waived = gate([machine.store.load(machine.chosen())], new, accepting(machine.gate(new)))
    new.info.verdict = RecordedVerdict(
        decision=waived.decision, headline="", baselines=[old], faults=faults_in(waived.reasons)
    )
    machine.accept(new)
    (fault,) = machine.gate(on("580", check(outcome="fail"))).reasons
    assert fault.accepted.endswith(": We do not use it.")


@pytest.mark.parametrize("other", [{"profile": "full"}, {"selection": Selection(devices=["cuda"])}])
def test_other_settings_are_no_way_round_the_gate(machine, other):
    machine.accept(on("570", check()))
    with pytest.raises(InputError, match=r"only with --reason.*570 → 580"):
        machine.accept(on("580", check(outcome="fail"), **other))
    machine.accept(on("580", check(outcome="fail")), "Known.")
    machine.accept(on("580", check(outcome="fail", known_issue="It is known."), **other))
    (fault,) = machine.store.baselines("runner-a")[-1].accepted.faults
    assert fault.accepted.endswith(": Known.")


def test_a_first_run_on_the_wrong_driver_needs_a_reason(machine):
    with pytest.raises(InputError, match=r"only with --reason.*not 570"):
        machine.accept(on("580", unmet=["the driver is 580, not 570"]))


def test_the_order_of_a_selection_does_not_matter(machine):
    accepted = machine.accept(on("570", selection=Selection(devices=["cuda", "host"])))
    wish = Wish(None, None, Selection(devices=["host", "cuda"]))
    assert machine.chosen(wish).info.run_id == accepted


def test_stray_files_in_the_store_stop_nothing(machine):
    accepted = machine.accept(on("570"))
    for folder in ("", "runner-a/baselines", "runner-a/history"):
        (machine.folder / "store/machines" / folder / "Thumbs.db").touch()
    assert machine.store.runners() == ["runner-a"]
    assert machine.chosen().info.run_id == accepted
    assert [entry.run_id for entry in machine.store.entries("runner-a")] == [accepted]


def test_the_password_in_a_stores_address_is_not_shown(shell):
    said = shell("history", "--store", "unknown://ci:hunter2@store/gpu").stdout
    assert "unknown://ci:***@store/gpu" in said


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
