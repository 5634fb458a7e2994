"""The shipped manifests, against text in each tool's format. The figures are made up."""

from pathlib import Path

import pytest

from gpuconform.custom import ManifestError, load_commands
from gpuconform.custom.figures import FigureError, metric_value, result_value
from gpuconform.custom.loading import located

NCCL = """\
# nThread 1 nGpus 2 minBytes 8 maxBytes 268435456 step: 2(factor) warmup iters: 5 iters: 20
#       size         count      type   redop    root     time   algbw   busbw #wrong     time
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            (us)
   134217728      33554432     float     sum      -1    701.3  191.38  191.38      0    699.0
   268435456      67108864     float     sum      -1   1342.2  200.00  200.00      0   1340.1
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 51.2044
"""
NVBANDWIDTH = """\
Running host_to_device_memcpy_ce.
memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)
           0
 0     24.61

SUM host_to_device_memcpy_ce 24.61
COEFFICIENT_OF_VARIATION host_to_device_memcpy_ce 0.01

Running device_to_host_memcpy_ce.
memcpy CE CPU(row) <- GPU(column) bandwidth (GB/s)
           0
 0     26.08

SUM device_to_host_memcpy_ce 26.08
"""
NCCL_LOG = "-13fa2c:10:10 [0] NCCL INFO AllReduce: opCount 0\n   1342.2"
BURN = (
    "GPU 0: NVIDIA L4 (UUID: GPU-00000000)\n"
    "\r50.0%  proc'd: 312 (11020 Gflop/s)   errors: 0   temps: 61 C "
    "\r100.0%  proc'd: 624 (10987 Gflop/s)   errors: 0   temps: 70 C \n"
    "Killing processes with SIGTERM (soft kill)\ndone\n\nTested 1 GPUs:\n\tGPU 0: OK\n"
)
CLPEAK = """\
    Global memory bandwidth (GBPS)
      float   : 11.50
      float4  : 14.25
      float16 : 13.00

    Single-precision compute (GFLOPS)
      float   : 3.10
      float4  : 12.75

    Kernel launch latency : 9.50 us
"""


def figures(name, output):
    (command,) = load_commands([located(Path(f"shipped:{name}"))])
    transcript = command.transcript()
    transcript.add(transcript.stdout, output.encode())
    transcript.close()
    found = {metric.name: metric_value(metric, transcript) for metric in command.entry.metrics}
    return found | {each.name: result_value(each, transcript) for each in command.entry.results}


@pytest.mark.parametrize(
    ("name", "output", "expected"),
    [
        ("nccl-tests", NCCL, {"algbw": 200, "wrong": 0}),
        ("nccl-tests", NCCL.replace("0 OK", "16 FAILED"), {"algbw": 200, "wrong": 16}),
        ("nvbandwidth", NVBANDWIDTH, {"to-device": 24.61, "to-host": 26.08}),
        ("nccl-tests", NCCL.replace("-1   1342.2", NCCL_LOG), {"algbw": 200, "wrong": 0}),
        ("gpu-burn", BURN, {"rate": 10987}),
        ("clpeak", CLPEAK, {"bandwidth": 14.25, "compute": 12.75, "latency": 9.5}),
        ("pytorch", '{"device": "cpu", "loss": 1.5, "rate": 900.0}', {"rate": 900, "loss": 1.5}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_the_figures_are_read(name, output, expected):
    assert figures(name, output) == expected


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("clpeak", "clGetPlatformIDs (-1001)\nno platforms found\n"),
        ("clpeak", CLPEAK.replace("float4  : 14.25", "clEnqueueNDRangeKernel (-5)")),
    ],
    ids=["no driver", "one test lost"],
)
def test_a_tool_that_did_not_do_its_work_gives_no_figure(name, output):
    with pytest.raises(FigureError):
        figures(name, output)


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ManifestError, match="choose from clpeak, dcgmi-diag"):
        located(Path("shipped:nccl"))
