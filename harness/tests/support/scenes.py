"""Synthetic runs for the views: a crowded one, and one whose every text is hostile."""

from gpuconform import verdict
from gpuconform.compare.comparison import compare_runs
from gpuconform.report.model import AREAS, Environment, Note, Telemetry
from gpuconform.views import publish
from support.reports import benchmark, check, gpu, report, run, save

HOSTILE = (
    "=1+1 <script>alert(1)</script><img src=x onerror=alert(1)> [red]x[/blue] **b** `c` | "
    "[link](http://example.invalid) ]]> &lt; \x1b[2J\x00\x08\u202e\ufffe\r\n# next"
)
BROKEN = "launch.covers[3d shape]"


def failure(check_id=BROKEN, outcome="fail", **fields):
    defaults = {
        "counterexample": {"count": 1025},
        "clause": "CUDA Programming Guide, Thread Hierarchy",
        "stderr": "the driver's last words",
    }
    return check(check_id, outcome, **defaults | fields)


def gemm(size, rate=100.0, name=None, **fields):
    """A square GEMM benchmark that runs at about ``rate`` GFLOP/s."""
    work = 2 * size**3 / 1e9
    parameters = {"type": "float", "m": size, "n": size, "k": size}
    name = name or f"benchmarks.gemm[float-{size}]"
    return benchmark(name, work / rate, work=work, parameters=parameters, **fields)


def crowded_run(driver="570.86.15", devices=16, checks=1000, failures=0, slowdown=1.0):
    """Every odd device fails the first ``failures`` checks, each in its own way."""
    names = [f"{AREAS[index % 12]}.rule_{index}[float]" for index in range(checks)]
    reports = []
    for number in range(devices):
        broken = failures if number % 2 else 0
        results = [failure(name, message=f"{name} is off by {number}") for name in names[:broken]]
        results += [check(name, error_shares={"ulp": 0.25}) for name in names[broken:]]
        rates = {size: size / (10 + number) / slowdown for size in (256, 512, 1024)}
        measured = [gemm(size, rate, seed=number) for size, rate in rates.items()]
        reports.append(report(gpu(number, driver_version=driver), results, measured))
    return run(*reports)


def hostile_run(broken=True):
    driver = HOSTILE if broken else "1.0"
    device = gpu(name=HOSTILE, driver_version=driver, readable={HOSTILE: driver})
    texts = dict.fromkeys(("message", "clause", "stderr", "expected", "actual"), HOSTILE)
    check_id = f"custom.kernel[{HOSTILE}]"
    result = failure(check_id, counterexample={HOSTILE: HOSTILE}, **texts)
    results = [result if broken else check(check_id, error_shares={HOSTILE: 0.5})]
    measured = [gemm(size, name=f"benchmarks.gemm{HOSTILE}{size}") for size in (64, 128)]
    return run(
        report(device, results, measured, telemetry=[Telemetry(throttling=[HOSTILE])]),
        runner=HOSTILE,
        notes=[Note(message=HOSTILE, prominent=True)],
        environment=Environment(variables={"POCL_DEBUG": driver}),
    )


def publish_all(baseline, candidate, folder):
    """Write the candidate, its gate and the comparison into ``folder``, and return it."""
    policy = verdict.load_policy(None)
    paths = [folder / f"compare.{suffix}" for suffix in ("html", "md", "csv")]
    publish.write_comparison(paths, compare_runs([baseline, candidate]))
    candidate.folder = save(candidate, folder)
    publish.write_run_views(candidate, verdict.judge_run(candidate, policy))
    publish.write_verdict(folder, verdict.gate([baseline], candidate, policy), candidate)
    return folder


def save_fleet(folder, driver, runners=4, slowdown=1.0):
    """Write a run of one GPU for each runner, and return the folder that holds them."""
    for number in range(runners):
        measured = [gemm(512, 100 / slowdown, seed=number)]
        device = gpu(driver_version=driver, uuid=f"{number + 1:032x}")
        name = f"runner-{number}"
        save(run(report(device, [], measured), runner=name), folder / name)
    return folder
