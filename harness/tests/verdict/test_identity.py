import pytest

from gpuconform.report.identity import count_distinct
from gpuconform.report.model import Environment, Selection
from gpuconform.verdict import Policy, gate, pair_devices
from support.reports import benchmark, check, cpu, gpu, host, report, run
from support.verdicts import blocking, findings, gate_reports, warnings


def paired_ids(old, new):
    return {before.id: after.id for before, after in pair_devices(old, new)}


@pytest.mark.parametrize("without", [{}, {"uuid": None}], ids=["by-uuid", "by-slot"])
def test_eight_identical_gpus_reordered_keep_their_own_results(without):
    def side(order):
        devices = [(n, gpu(n, id=f"cuda-{p}", position=p, **without)) for p, n in enumerate(order)]
        return run(*(report(d, [check(outcome="fail" if n == 2 else "pass")]) for n, d in devices))

    order = (5, 0, 7, 1, 6, 3, 2, 4)
    verdict = gate([side(range(8))], side(order), Policy())
    assert verdict.decision == "GO"
    assert [device.baseline_id for device in verdict.devices] == [f"cuda-{n}" for n in order]


def test_one_of_eight_gpus_vanishing_is_named():
    old = run(*(report(gpu(n)) for n in range(8)))
    verdict = gate([old], run(*(report(gpu(n)) for n in range(8) if n != 3)), Policy())
    assert [(r.code, r.device) for r in findings(verdict)] == [("device-vanished", "cuda-l4-3")]


def slices(profiles, first_number):
    return [
        gpu(first_number + n, partition=profile, pci_address="0000:01:00.0", position=n)
        for n, profile in enumerate(profiles)
    ]


def test_recreated_mig_slices_pair_by_profile():
    old = slices(["1g.10gb", "1g.10gb", "3g.40gb"], 0)
    new = slices(["3g.40gb", "1g.10gb", "1g.10gb"], 10)
    assert paired_ids(old, new) == {
        "cuda-l4-2": "cuda-l4-10",
        "cuda-l4-0": "cuda-l4-11",
        "cuda-l4-1": "cuda-l4-12",
    }


@pytest.mark.parametrize(
    "other",
    [gpu(partition="1g.10gb"), gpu(uuid="f" * 32, name="NVIDIA T4", model="NVIDIA T4")],
    ids=["partition", "model"],
)
def test_other_hardware_in_the_same_slot_does_not_pair(other):
    assert pair_devices([gpu()], [other]) == []


def test_gpu_renamed_by_its_driver_pairs_by_uuid():
    early = gpu(name="Graphics Device", model="Graphics Device")
    assert pair_devices([early], [gpu()]) == [(early, gpu())]


def test_one_gpu_through_both_apis_is_two_devices():
    through_opencl = gpu(id="opencl-l4-0", backend="opencl")
    both = [gpu(), through_opencl]
    assert paired_ids(both, both[::-1]) == {device.id: device.id for device in both}
    verdict = gate([run(*map(report, both))], run(report(through_opencl)), Policy())
    assert [(r.code, r.device) for r in findings(verdict)] == [("device-vanished", "cuda-l4-0")]


def test_cpu_survives_a_new_name_and_id():
    new = cpu(id="opencl-other", name="cpu-haswell-AMD EPYC", driver_version="5.0")
    verdict = gate_reports(report(cpu()), report(new))
    assert verdict.headline == "GO: pocl 3.1+debian → 5.0; no GPU tested"


def test_embedded_pocl_does_not_stand_in_for_a_vanished_driver():
    embedded = cpu(id="opencl-embedded", family="pocl-embedded", driver_version="3.0-rc2")
    assert blocking(gate_reports(report(cpu()), report(embedded)))[0] == "device-vanished"
    assert gate_reports(report(embedded), report(cpu())).decision == "GO"
    assert blocking(gate_reports(report(embedded), report(gpu())))[0] == "no-baseline"


@pytest.mark.parametrize(
    ("visible", "found", "code"),
    [("0,1", 2, "fewer-devices"), ("", 0, "fewer-devices"), ("0,1", 1, "device-vanished")],
)
def test_fewer_allotted_gpus_are_told_from_vanished_ones(visible, found, code):
    old = run(report(host()), *(report(gpu(n)) for n in range(4)))
    environment = Environment(variables={"CUDA_VISIBLE_DEVICES": visible})
    new = run(report(host()), *(report(gpu(n)) for n in range(found)), environment=environment)
    assert set(blocking(gate([old], new, Policy()))) == {code}


def test_deselected_device_has_not_vanished():
    new = run(report(host()), selection=Selection(devices=["host"]))
    verdict = gate([run(report(host()), report(gpu()))], new, Policy())
    assert set(blocking(verdict)) == {"settings-differ"}


def test_new_device_is_pointed_out():
    verdict = gate([run(report(gpu(0)))], run(report(gpu(0)), report(gpu(1))), Policy())
    assert (verdict.decision, warnings(verdict)) == ("GO", ["new-device"])


def intel(name="Graphics [0x1234]", uuid="8680" + "0" * 28, cores=96, **fields):
    facts = {"name": name, "model": name, "uuid": uuid, "description": {"core_count": cores}}
    return gpu(backend="opencl", family="intel", **facts | fields)


@pytest.mark.parametrize(
    ("new", "runner", "found"),
    [
        pytest.param(intel(uuid="1" * 32), "runner-a", [], id="new layout of the UUID"),
        pytest.param(intel(), "runner-b", [], id="same UUID, other runner"),
        pytest.param(intel("Arc X100", "1" * 32), "runner-a", ["device-renamed"], id="renamed"),
    ],
)
def test_uuid_of_other_vendors_is_no_serial_number(new, runner, found):
    old, new = (report(device, benchmarks=[benchmark()]) for device in (intel(), new))
    verdict = gate([run(old)], run(new, runner=runner), Policy())
    assert (verdict.decision, warnings(verdict)) == ("GO", found)


def test_other_card_in_the_slot_is_not_taken_for_a_renamed_one():
    assert pair_devices([intel()], [intel("Arc X200", "1" * 32, cores=512)]) == []


@pytest.mark.parametrize("rocm_address", ["0000:01:00.0", None])
def test_card_counts_once_under_two_drivers(rocm_address):
    def card(family, number, address):
        facts = {"uuid": None, "pci_address": address, "queries": {"VENDOR_ID": 0x1002}}
        return gpu(id=f"{family}-{number}", backend="opencl", family=family, **facts)

    rocm = [card("amd", number, rocm_address) for number in range(4)]
    mesa = [card("rusticl", number, f"000{number}:01:00.0") for number in range(4)]
    assert count_distinct(rocm) == count_distinct(rocm + mesa) == 4
    assert count_distinct([*mesa, *rocm, gpu(7), cpu()]) == 6
