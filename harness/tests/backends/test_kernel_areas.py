"""The loading, description, launch and arguments areas can fail, and see real drivers' faults."""

from pathlib import Path

import pytest

from gpuconform.backends import ClStatus, DriverError
from gpuconform.checks import NonconformanceError, evidence
from gpuconform.checks.predictions import as_predicted
from gpuconform.device import Dim3, Launch
from gpuconform.kernel import Fault
from gpuconform.loader import Source
from gpuconform.target import OPENCL_C
from gpuconform_suite.arguments.echo import assert_echoed, echo_source
from gpuconform_suite.arguments.programs import SIGNATURES
from gpuconform_suite.launch.programs import IDS
from gpuconform_suite.launch.recording import Recording
from support.drivers import DEBIAN_POCL, OCLGRIND, RUSTICL

# A probe, and its outcome on PoCL 3.1, Oclgrind 21.10 and rusticl 22.3.
DIFFERENCES = {
    "8_bytes_for_a_typedef_of_float": ("fail", "pass", "pass"),
    "12_bytes_for_float3": ("fail", "pass", "pass"),
    "long_struct": ("fail", "pass", "pass"),
    "null_value_for_a_scalar": ("pass", "crash", "pass"),
    "group_product_above_limit": ("pass", "pass", "fail"),
    "local_size_zero": ("pass", "crash", "pass"),
    "four_times_the_limit": ("crash", "pass", "fail"),
    "local_memory_query_counts_arguments": ("pass", "pass", "fail"),
    "truncated_binary": ("crash", "pass", "crash"),
    "allocation_beyond_the_limit": ("pass", "fail", "pass"),
}
DRIVERS = {DEBIAN_POCL: "3.1", OCLGRIND: "Oclgrind 21.10", RUSTICL: "22.3"}


@pytest.mark.parametrize(("column", "driver"), [*enumerate(DRIVERS)], ids=DRIVERS.values())
def test_real_faults_are_reported_as_known(shell, column, driver):
    if not Path(driver).exists():
        pytest.skip(f"needs {driver}")
    selection = ["--only", "loading,description,launch,arguments", "-k", " or ".join(DIFFERENCES)]
    arguments = ["run", "--device", "opencl", "--profile", "smoke", *selection, "--out", "run"]
    process = shell(*arguments, OCL_ICD_VENDORS=driver, RUSTICL_ENABLE="llvmpipe")
    report = shell.load().devices[0]
    if not report.device.driver_version.startswith(DRIVERS[driver]):
        pytest.skip(f"needs version {DRIVERS[driver]}")
    found = {probe: c for probe in DIFFERENCES for c in report.checks if probe in c.id}
    expected = {probe: outcomes[column] for probe, outcomes in DIFFERENCES.items()}
    assert {probe: check.outcome for probe, check in found.items()} == expected
    assert all(check.clause for check in found.values())
    assert process.returncode == 0, process.stdout


def test_the_host_runs_the_librarys_properties(shell):
    areas = "loading,description,launch,arguments"
    shell("run", "--device", "host", "--profile", "smoke", "--only", areas, "--out", "run")
    checks = shell.load().devices[0].checks
    assert {(c.area, c.outcome) for c in checks} == {(area, "pass") for area in areas.split(",")}
    assert all(check.clause.startswith("gpuconform's own library") for check in checks)


@pytest.mark.parametrize(
    ("launches", "complaint"),
    [
        ([Launch(Dim3(2), Dim3(2))], "runs of each work-item"),
        ([Launch(Dim3(3), Dim3(2))] * 2, "runs of each work-item"),
        ([Launch(Dim3(4), Dim3(2))], "outside the grid"),
        ([Launch(Dim3(2), Dim3(3))], "local id"),
    ],
)
def test_a_wrong_launch_fails(opencl, launches, complaint):
    kernel = opencl.kernel(IDS, "record")
    recording = Recording(kernel, Dim3(6))
    for launch in launches:
        kernel.enqueue(launch)
    with pytest.raises(NonconformanceError, match=complaint):
        recording.assert_right(Dim3(2))


@pytest.mark.parametrize(
    "fault", [("(ulong)(long)(lane)", "(ulong)(uint)(lane)"), ("p0.m1[i0]", "p0.m1[0]")]
)
def test_a_wrong_lane_fails(opencl, fault):
    types = SIGNATURES["nested_struct"]
    text = echo_source(OPENCL_C, {"echo": types}).text
    with pytest.raises(NonconformanceError, match="lanes of argument 1"):
        assert_echoed(opencl.kernel(Source(text.replace(*fault)), "echo"), types, seed=0)


def test_a_prediction_is_enforced_only_where_it_is_mandatory():
    fault = Fault(ClStatus.INVALID_ARG_SIZE, "a reason")
    with pytest.raises(NonconformanceError, match="accepted"), as_predicted([fault]):
        pass
    with pytest.raises(NonconformanceError, match="CL_INVALID_VALUE"), as_predicted([fault]):
        raise DriverError("a call", ClStatus.INVALID_VALUE)
    record = evidence.begin("a check")
    with as_predicted([fault._replace(mandatory=False)]):
        pass
    assert record.observations == {"answer": "accepted"}
