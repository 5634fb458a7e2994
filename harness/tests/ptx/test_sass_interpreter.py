"""The interpreter of machine code, on short listings."""

import numpy as np
import pytest

from gpuconform.backends.sass.decoding import NotInterpretedError
from gpuconform.backends.sass.machine import FaultError, MachineCode, decode


def run(*lines):
    """Return what one thread stores at R2, a pointer to two words."""
    lines = ["LDC.64 R2, c[0x0][0x210]", *lines, "EXIT"]
    listing = "".join(f"{line}\n" if line[-1] == ":" else f"  /*00*/ {line} ;\n" for line in lines)
    out = np.zeros(2, np.uint32)
    MachineCode("kernel", listing).run(90, 1, [out.data.cast("B")], 0)
    return out.tolist()


@pytest.mark.parametrize(
    "line",
    [
        "SHFL.IDX PT, R0, R1, R2, R3",
        "IADD3.SAT R0, R1, R2, R3",
        "@P0 VIMNMX.RELU.NEW R0, R1, R2, PT",
        "IADD3 R0, R1, R2, R3, R4",
        "IADD3 R0, R1, R2",
        "IADD3 R0, R1.H1, R2, R3",
        "LOP3.LUT R0, -R1, R2, R3, 0xc0, !PT",
        "SHF.U32 R0, R1, R2, R3",
        "MUFU.SIN R0, R1",
        "HFMA2.MMA R0, R1, R2, 0, 0",
        "MOV R0, c[0x4][0x0]",
        "S2R R0, SR_LANEID",
    ],
)
def test_what_is_not_known_is_refused(line):
    with pytest.raises(NotInterpretedError):
        decode(line)


def test_subtracting_zero_carries():
    subtract = "IADD3 R4, P0, R6, -RZ, RZ", "IADD3.X R5, R6, ~RZ, RZ, P0, !PT"
    assert run("MOV R6, 0x7", *subtract, "STG.E.64 desc[UR4][R2.64], R4") == [7, 7]


def test_constant_is_the_high_word_of_a_pair():
    assert run("I2F.F64.U64 R4, 0x1", "STG.E.64 desc[UR4][R2.64], R4") == [0, 0x41F00000]


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        (["STG.E desc[UR4][R2.64+0x8], RZ"], "accesses"),
        (["STG.E desc[UR4][R2.64+0x2], RZ"], "accesses"),
        ([".L_x_0:", "BRA `(.L_x_0)"], "not ended"),
    ],
)
def test_kernel_that_goes_astray_is_stopped(lines, complaint):
    with pytest.raises(FaultError, match=complaint):
        run(*lines)
