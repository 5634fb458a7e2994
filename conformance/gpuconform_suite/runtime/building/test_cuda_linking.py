"""The driver's linker joins code that was compiled apart, and refuses what is incomplete."""

from pathlib import Path

import numpy as np
import pytest

from gpuconform.backends import DriverError
from gpuconform.backends.cuda import nvrtc
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    Guarded,
    assert_exact,
    clause,
    invalid_input,
    made_of,
    observe,
    refused_with,
    skip_for,
)
from gpuconform.loader import Format
from gpuconform_suite.runtime.cuda_linking import add, complete, linker, own_cubin, ptx_image
from gpuconform_suite.runtime.programs import CALLEE, CALLER

pytestmark = [STANDARD, clause("CUDA Driver API, cuLinkComplete"), made_of(CALLER, CALLEE)]


@pytest.mark.parametrize("callee", ["ptx", "ptx_file", "cubin"])
def test_linked_module_calls_across_its_inputs(
    cuda: CudaDevice, callee: str, tmp_path: Path
) -> None:
    with linker(cuda) as link:
        add(cuda, link, "PTX", ptx_image(cuda, CALLER))
        if callee == "ptx":
            add(cuda, link, "PTX", ptx_image(cuda, CALLEE))
        elif callee == "ptx_file":
            path = tmp_path / "callee.ptx"
            path.write_text(cuda.ptx_for(CALLEE), encoding="utf-8")
            cuda.api.cuLinkAddFile(link, "CU_JIT_INPUT_PTX", bytes(path), 0, [], [])
        else:
            if nvrtc.version() > cuda.version:
                skip_for("a linker as new as NVRTC")  # It need not read a later one's objects.
            add(cuda, link, "CUBIN", own_cubin(cuda, CALLEE))
        cubin = complete(cuda, link)
    out, ids = Guarded(cuda, np.uint32, 32), np.arange(32, dtype=np.uint32)
    cuda.build(Format.CUBIN, cubin).kernel("call_across").launch_over(32, out.buffer, group=32)
    table = np.array([11, 2200, 330000, 44000000], np.uint32)
    expected = (ids * np.uint32(2654435761) ^ table[3]) + table[ids % 4]
    assert_exact(out.read(), expected, "the linked kernel's output")


@invalid_input()
def test_linker_refuses_an_undefined_symbol(cuda: CudaDevice) -> None:
    """NVIDIA documents neither the status nor the log, so those are observations."""
    with refused_with():
        try:
            with linker(cuda) as link:
                add(cuda, link, "PTX", ptx_image(cuda, CALLER))
                complete(cuda, link)
        except DriverError as error:
            observe("status", error.name)
            observe("log names a symbol", "twist" in error.log or "linked_table" in error.log)
            raise
