"""Benchmarks of several stand-in GPUs, in real workers that wait for a turn or are handed on."""

from itertools import pairwise

from gpuconform.report.peers import PEER

BENCHMARKS = """
    def logged(name, measure, clock):
        began = time.monotonic()
        measure(lambda: time.sleep(0.05) or 1e-3, unit="ms", clock=clock, parameters={},
                reading=True)
        with open("log", "a") as log:
            print(began, time.monotonic(), name, os.getpid(), file=log)

    def test_by_host(device, measure):
        assert sys.stdin.read() == ""
        logged("host", measure, "host")

    def test_by_device(device, measure):
        if device.identity.pci_address == "0000:1d:00.0":
            os.abort()
        logged("device", measure, "device")
"""
SETTINGS = {"STANDIN_SMALL_WORK": "1", "STANDIN_DEVICES": "4", "GPUCONFORM_WORKERS": "4"}


def test_one_worker_times_by_both_clocks_and_has_the_machine_for_the_hosts(shell):
    assert shell(*shell.own_checks(BENCHMARKS, device="cuda"), **SETTINGS).returncode == 1
    rows = map(str.split, (shell.folder / "log").read_text().splitlines())
    rows = sorted((float(began), float(ended), *rest) for began, ended, *rest in rows)
    assert [row[2] for row in rows] == ["host", *["device"] * 3, *["host"] * 3]
    assert all(first[1] <= second[0] for first, second in pairwise(rows[-4:]))
    assert len({row[3] for row in rows}) == 4
    outcomes = [[check.outcome for check in report.checks] for report in shell.load().devices]
    assert outcomes == [["pass", "pass"]] * 3 + [["pass", "crash"]]


def test_a_worker_that_is_handed_on_times_each_gpus_own_link(shell):
    selection = ["--device", "cuda", "--only", "interconnect", "-k", "bandwidth and next1"]
    settings = SETTINGS | {"STANDIN_LINK_1_2": "corrupt"}
    assert (
        shell("run", "--profile", "smoke", *selection, "--out", "run", **settings).returncode == 1
    )
    results = [report.checks[0] for report in shell.load().devices]
    assert [result.outcome == "pass" for result in results] == [True, False, True, True]
    peers = [results[gpu].details[PEER] for gpu in (0, 2, 3)]
    assert peers == ["0000:1b:00.0", "0000:1d:00.0", "0000:1a:00.0"]
