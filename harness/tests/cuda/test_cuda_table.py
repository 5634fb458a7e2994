"""The table over the stand-in, which has every function of ten groups and some of the others."""

from cuda_coverage import page
from gpuconform.backends import DriverError
from gpuconform.checks import NonconformanceError
from gpuconform.checks.requirements import Lacking
from gpuconform_suite.runtime.cuda_table import calls
from gpuconform_suite.runtime.cuda_table.cases import Case, cases_of
from gpuconform_suite.runtime.cuda_table.scene import Scene
from support.cuda_standin import claiming

SOUND = "MemAlloc MemcpyHtoD MemcpyDtoDAsync Memcpy2D Memcpy3D MemsetD16 MemsetD2D32Async"
WHOLE_GROUPS = """
    context_management driver_entry_point_access error_handling event_management initialization
    library_management module_management multicast_object_management peer_context_memory_access
    version_management"""
SHAREABLE_MEMORY = "VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED"
JUDGED = {
    Case("cuMemsetD8", "N = 332"): "wrong-answer",
    Case("cuMemsetD8", "dstDevice = 8"): "CUDA_ERROR_INVALID_VALUE",
    Case("cuMemsetD8", "dstDevice = 8", status="INVALID_VALUE"): "INVALID_VALUE",
    Case("cuMemsetD8", "dstDevice = 8", status="NOT_FOUND"): "wrong-status",
    Case("cuMemsetD8", "dstDevice = 8", status="NOT_FOUND", demand="refused"): "INVALID_VALUE",
    Case("cuMemsetD8", status="INVALID_VALUE", demand="refused"): "accepted",
    Case("cuMemsetD8", status="INVALID_VALUE", demand="open"): "SUCCESS",
    Case("cuMemsetD8", "uc = GRAPH_COND_TYPE_SWITCH"): "left out",
    Case("cuCtxGetCurrent", "without_context = True", "out == 0; CtxGetCurrent() != 0"): "SUCCESS",
    Case("cuCtxSetFlags"): "left out",
}


def outcomes(driver, cases, version=(12, 0)):
    cuda, found = driver.open_device(0), []
    cuda.synchronize()
    with Scene(version, 0) as parent:
        for case in cases:
            try:
                calls.judge(case, status := calls.answer(parent, case))
            except NonconformanceError as error:
                status = error.signature.kind
            except DriverError as error:
                status = error.name
            except Lacking:
                status = "left out"
            found.append(status)
    return found


def valid_outcomes(driver):
    before = driver.open_device(0).free_memory()
    cases = [c for name in SOUND.split() for c in cases_of(f"cu{name}") if c.status == "SUCCESS"]
    found = outcomes(driver, cases)
    return found, before - driver.open_device(0).free_memory()


def judged_outcomes(driver):
    return outcomes(driver, JUDGED)


def test_valid_cases_pass_and_leave_nothing(over_standin):
    assert over_standin(valid_outcomes, free_noise_mib=0) == (["SUCCESS"] * 11, 0)


def test_each_demand_is_judged_as_it_says(over_standin):
    assert over_standin(judged_outcomes) == list(JUDGED.values())


def unanswered_outcomes(driver):
    return outcomes(driver, page.unanswered(), (13, 0))


def test_the_stand_in_executes_each_case_that_no_gpu_has_run(over_standin):
    without, with_multicast = (
        over_standin(unanswered_outcomes, **claiming(SHAREABLE_MEMORY + more))
        for more in ("", " MULTICAST_SUPPORTED")
    )
    for case, *found in zip(page.unanswered(), without, with_multicast, strict=True):
        assert case.status in found or (case.demand == "open" and set(found) != {"left out"}), case


def test_whole_groups_pass_through_the_runner_and_their_faults_are_no_go(shell):
    def run(out, chosen, *arguments, **settings):
        settings |= claiming(f"{SHAREABLE_MEMORY} MULTICAST_SUPPORTED")
        variables = {f"STANDIN_{name.upper()}": str(value) for name, value in settings.items()}
        selection = ["--device", "cuda", "--only", "runtime", "-k", chosen, "--out", out]
        return shell("run", *selection, *arguments, **variables)

    def ended(out, outcome):
        return {name: each for name, each in shell.results(out).items() if each.outcome == outcome}

    chosen = "calls_in or before_initialisation"
    assert run("old", chosen).returncode == 0
    passing = {f"{kind}valid_calls_in[{g}]" for g in WHOLE_GROUPS.split() for kind in ("", "in")}
    assert ended("old", "pass").keys() == {*passing, "calls_before_initialisation_are_refused"}

    new = run("new", chosen, "--baseline", "old", limits="lost", destroyed_contexts="work")
    assert (new.returncode, "NO-GO" in new.stdout) == (1, True)
    assert {
        name: {case.name.split()[0] for case in each.sub_cases}
        for name, each in ended("new", "fail").items()
    } == {
        "valid_calls_in[context_management]": {"cuCtxSetLimit"},
        "invalid_calls_in[context_management]": {"cuCtxGetId"},
        "invalid_calls_in[library_management]": {
            "cuLibraryGetModule",
            "cuKernelGetFunction",
            "cuLibraryGetGlobal",
        },
    }
