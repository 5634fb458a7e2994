"""The files of PyTorch's TunableOp, tuned or untuned, in lower case."""

import re

from gpuconform.gemm.workload.calls import Fields, UnusableError

RECORD = re.compile(r"(\w*)tunableop_(\S+?)_[nt]{2}\W+(?=[ntc]{2}_)")
VALIDATOR = re.compile(r"\W?validator\W")

_SIGNATURE = re.compile(
    r"(?P<ops>[ntc]{2})_(?P<m>\d+)_(?P<n>\d+)_(?P<k>\d+)(?:_b_(?P<batch>\d+))?"
    r"(?:_ld_(?P<lda>\d+)_(?P<ldb>\d+)_(?P<ldc>\d+))?(?!\d|_b_|_ld_)"
)
_TYPES = {"half": "fp16", "c10::complex<float>": "complex64", "c10::complex<double>": "complex128"}


def fields(line: str) -> Fields:
    """Read ``GemmTunableOp_Half_TN,tn_M_N_K_ld_A_B_C``. The file counts no calls, and hides β."""
    record = RECORD.search(line)
    signature = record and _SIGNATURE.match(line, record.end())
    if not (record and signature) or ("batched" in record[1]) != bool(signature["batch"]):
        raise UnusableError("a TunableOp record is incomplete")
    given = {name: value for name, value in signature.groupdict().items() if value}
    return given | {"types": _TYPES.get(record[2], record[2]), "beta": "?"}
