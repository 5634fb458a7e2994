"""The logs of cuBLAS, cuBLASLt and hipBLASLt, in lower case. Anything may precede a record."""

import re

from gpuconform.gemm.workload.calls import Fields, UnusableError, field_name

RECORD_START = re.compile(r"i! cublas \(v[^)]*\) function .*?(cublas\w+)\(")
RECORD_LINE = re.compile(r"i!\s+(\w+): type=[^;]*; val=(\S*)")
MATMUL = re.compile(r"\[(cu|hip)blaslt\]\[[^]]*\]\[trace\]\[(cu|hip|roc)blaslt[a-z]*_?matmul\]")

_GEMM = re.compile(r"cublas([hsdcz])?gemm(?:3m)?(?:strided)?(?:batched)?(?:ex)?(?:_v2)?(?:_64)?")
_DESCRIPTOR = re.compile(r"(\w+)desc=\[([^]]*)\]")
_PAIR = re.compile(r"(\w+)=([^\s\]]+)")
_TYPE = re.compile(
    r"(?:cuda_|cublas_)?(r|c|compute)_(\d+)x?(bf|f|i)(?:_fast\w*|_pedantic|_emul\w*)?"
)


class Record:
    """A cuBLAS call, whose arguments arrive one to a line."""

    def __init__(self, function: str, line_number: int) -> None:
        self.function = function
        self.line_number = line_number
        self._values: dict[str, str] = {}

    def add(self, argument: str, value: str) -> None:
        if argument != "b" and (name := field_name(argument)):  # B is a matrix here, and no batch.
            self._values[name] = value.partition("(")[0]

    def fields(self) -> Fields:
        if not (match := _GEMM.fullmatch(self.function)):
            raise UnusableError("the function is not a GEMM", self.function)
        if "ldc" not in self._values or ("batched" in self.function) != ("batch" in self._values):
            raise UnusableError("a cuBLAS record is incomplete", self.function)
        fields = {name: _plain(value) for name, value in self._values.items()}
        return _with_compute_type(fields | ({"types": match[1]} if match[1] else {}))


def matmul_fields(line: str) -> Fields:
    """Read a cuBLASLt or hipBLASLt trace line: m and n are D's, and k is A's."""
    described = {
        name: {key.replace("_", ""): value for key, value in _PAIR.findall(text)}
        for name, text in _DESCRIPTOR.findall(line)
    }
    try:
        fields = _described_fields(described)
    except KeyError:
        raise UnusableError("a matmul trace is incomplete") from None
    orders = {matrix.get("order", "order_col") for matrix in described.values()} - {"order_col"}
    fields |= {"order": min(orders)} if orders else {}
    scalars = dict(re.findall(r"\b(alpha|beta)=(\S+)", line))
    return _with_compute_type({name: _plain(value) for name, value in (fields | scalars).items()})


def _described_fields(described: dict[str, dict[str, str]]) -> dict[str, str]:
    compute = described["compute"]
    fields = {
        "op_a": compute.get("transa", "op_n"),
        "op_b": compute.get("transb", "op_n"),
        "compute_type": compute["computetype"],
        "m": described["d"]["rows"],
        "n": described["d"]["cols"],
        "batch": described["d"].get("batchcount", "1"),
    }
    fields["k"] = described["a"]["cols" if fields["op_a"] == "op_n" else "rows"]
    for name in "abcd":
        matrix = described[name]
        fields |= {f"{name}_type": matrix["type"], f"ld{name}": matrix["ld"]}
        if stride := matrix.get("stridedbatchoffset", matrix.get("batchstride")):
            fields[f"stride_{name}"] = stride
    return fields


def _plain(value: str) -> str:
    """Turn ``cublas_op_t`` into ``t``, and ``cuda_r_16bf`` into ``bf16_r``."""
    if match := _TYPE.fullmatch(value):
        return f"{match[3]}{match[2]}_{'c' if match[1] == 'c' else 'r'}"
    return value.removeprefix("cublas_").removeprefix("op_")


def _with_compute_type(fields: dict[str, str]) -> Fields:
    """NVIDIA's compute types give the precision alone, also for complex matrices."""
    if "compute_type" in fields and fields.get("a_type", "").endswith("_c"):
        fields["compute_type"] = fields["compute_type"].replace("_r", "_c")
    return fields
