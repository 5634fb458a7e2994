"""The table's machinery over the stand-in, which has some functions and checks few arguments."""

from gpuconform.backends import DriverError
from gpuconform.checks import NonconformanceError
from gpuconform.checks.requirements import Lacking
from gpuconform_suite.runtime.cuda_table import calls
from gpuconform_suite.runtime.cuda_table.cases import Case, cases_of
from gpuconform_suite.runtime.cuda_table.scene import Scene

SOUND = "MemAlloc MemcpyHtoD MemcpyDtoDAsync Memcpy2D Memcpy3D MemsetD16 MemsetD2D32Async"
JUDGED = {
    Case("cuMemsetD8", "N = 332"): "wrong-answer",
    Case("cuMemsetD8", "dstDevice = 8"): "CUDA_ERROR_INVALID_VALUE",
    Case("cuMemsetD8", "dstDevice = 8", status="INVALID_VALUE"): "INVALID_VALUE",
    Case("cuMemsetD8", "dstDevice = 8", status="NOT_FOUND"): "wrong-status",
    Case("cuMemsetD8", "dstDevice = 8", status="NOT_FOUND", demand="refused"): "INVALID_VALUE",
    Case("cuMemsetD8", status="INVALID_VALUE", demand="refused"): "accepted",
    Case("cuMemsetD8", status="INVALID_VALUE", demand="open"): "SUCCESS",
    Case("cuMemsetD8", "uc = GRAPH_COND_TYPE_SWITCH"): "too new",
    Case("cuCtxGetCurrent", "without_context = True", "out == 0; CtxGetCurrent() != 0"): "SUCCESS",
    Case("cuCtxSetFlags"): "too new",
}


def outcomes(driver, cases):
    cuda, found = driver.open_device(0), []
    cuda.synchronize()
    with Scene((12, 0), 0) as parent:
        for case in cases:
            try:
                calls.judge(case, status := calls.answer(parent, case))
            except NonconformanceError as error:
                status = error.signature.kind
            except DriverError as error:
                status = error.name
            except Lacking:
                status = "too new"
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
