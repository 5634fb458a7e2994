"""Runs first in each process over the stand-in, for what a driver cannot do by itself."""

import os
import re
import sys
from hashlib import sha256
from pathlib import Path
from threading import get_native_id

from cuda.bindings import nvrtc

get_cubin = nvrtc.nvrtcGetCUBIN


def get_and_record_cubin(program, cubin):
    """Keep the PTX behind a cubin, which is what the stand-in runs when it is given the cubin."""
    result = get_cubin(program, cubin)
    ptx = bytearray(nvrtc.nvrtcGetPTXSize(program)[1])
    nvrtc.nvrtcGetPTX(program, ptx)
    record_cubin(ptx.rstrip(b"\0"), cubin)
    return result


def record_cubin(ptx, cubin):
    architecture = re.search(rb"\.target sm_(\d+)", ptx)[1].decode()
    record = Path(os.environ["STANDIN_CUBINS"], f"{architecture}-{sha256(cubin).hexdigest()}")
    partial = record.with_name(f"nvrtc-{get_native_id()}")
    for suffix, content in (".ptx", ptx), (".cubin", cubin):
        partial.write_bytes(content)
        partial.replace(record.with_suffix(suffix))


nvrtc.nvrtcGetCUBIN = get_and_record_cubin

# The CUDA runtime in CuPy starts only on a real driver.
sys.modules["cupy"] = None
if os.environ.get("STANDIN_NCCL"):
    import nccl_standin

    sys.modules["cupy.cuda.nccl"] = nccl_standin

if os.environ.get("STANDIN_SMALL_WORK"):
    from gpuconform.backends.cuda.device import CudaDevice

    CudaDevice.is_simulator = True
