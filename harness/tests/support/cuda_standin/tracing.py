"""A pytest plugin that runs the suite over the stand-in, and records outcomes and driver calls.

It writes them to the file that STANDIN_TRACE names.
"""

import json
import os
import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from gpuconform.backends.cuda import libcuda, raw
from gpuconform.backends.cuda.device import CudaDevice

SOFTWARE = Path(__file__).with_name("software_textures.cuh").read_text()
BUILT_IN = re.compile(r"\b(?=(tex|surf)[123]D)")

calls, outcomes = set(), {}


def pytest_configure():
    invoke, c_function, ptx_for = raw._invoke, libcuda._function, CudaDevice.ptx_for

    def without_special_hardware(device, source):
        if BUILT_IN.search(source.text) or "__cluster" in source.text:
            source = replace(source, text=SOFTWARE + BUILT_IN.sub("soft_", source.text))
        return ptx_for(device, source)

    raw._invoke = lambda name, *arguments: calls.add(name) or invoke(name, *arguments)
    libcuda._function = lambda where, name: calls.add(name) or c_function(where, name)
    CudaDevice.ptx_for = without_special_hardware
    if find_spec("numba_cuda"):
        record_cubins_of_numba()


def record_cubins_of_numba():
    from numba.cuda.codegen import CUDACodeLibrary
    from sitecustomize import record_cubin

    get_cubin = CUDACodeLibrary.get_cubin

    def get_and_record(self, cc=None):
        cubin = get_cubin(self, cc)
        record_cubin(self.get_asm_str(cc).encode(), bytes(cubin.code))
        return cubin

    CUDACodeLibrary.get_cubin = get_and_record


def pytest_runtest_logreport(report):
    has_failed = outcomes.get(report.nodeid, [""])[0] == "failed"  # In a sub-case.
    if (report.when == "call" or not report.passed) and not has_failed:
        message = getattr(getattr(report.longrepr, "reprcrash", None), "message", "")
        outcomes[report.nodeid] = [report.outcome, message or report.longreprtext]


def pytest_unconfigure():
    trace = {"calls": sorted(calls), "outcomes": outcomes}
    Path(os.environ["STANDIN_TRACE"]).write_text(json.dumps(trace))
