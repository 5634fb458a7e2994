"""rocBLAS's bench and profile logs, in lower case. Anything may precede a record on its line."""

import re

import yaml

from gpuconform.gemm.workload.calls import Fields, UnusableError, field_name, integer

_OPTION = re.compile(r"(?<!\S)--?([a-z_]+)(?:[\s=]+(?!--?[a-z])(\S+))?")
_SHORT_OPTIONS = {"r": "precision", "f": "function"}
_GEMM = re.compile(r"(?:rocblas_)?([hsdcz])?gemm(?:_strided)?(?:_batched)?(?:_ex)?(?:_64)?")
_BENCH_DEFAULTS = dict.fromkeys(("m", "n", "k", "lda", "ldb", "ldc", "ldd"), "128") | {
    f"stride_{name}": "16384" for name in "abcd"
}


def bench_fields(line: str) -> Fields:
    """Read a command line for rocblas-bench, which raises a leading dimension that is too small."""
    given = _OPTION.findall(line.partition("rocblas-bench")[2])
    options = {_SHORT_OPTIONS.get(key, key): value.strip("\"'") for key, value in given}
    if not options:
        raise UnusableError("rocblas-bench has no options")
    fields = _known_fields(options.get("function", "gemm"), options)
    if "ldd" not in fields:
        fields |= {f"{key}d": fields[f"{key}c"] for key in ("ld", "stride_") if f"{key}c" in fields}
    fields = _BENCH_DEFAULTS | fields
    rows = {
        "lda": "m" if fields.get("op_a", "n") == "n" else "k",
        "ldb": "k" if fields.get("op_b", "n") == "n" else "n",
        "ldc": "m",
        "ldd": "m",
    }
    raised = {ld: max(integer(fields, ld), integer(fields, size)) for ld, size in rows.items()}
    return fields | {name: str(value) for name, value in raised.items()}


def profile_fields(line: str) -> Fields:
    """Read a YAML row such as ``- { rocblas_function: "rocblas_sgemm", M: 64, … }``."""
    try:
        row = yaml.load(line[line.find("{") : line.rfind("}") + 1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise UnusableError("a rocBLAS profile row is not valid YAML")
    values = {key: str(value) for key, value in row.items()}
    return _known_fields(values.get("rocblas_function", ""), values)


def _known_fields(function: str, values: Fields) -> dict[str, str]:
    if not (match := _GEMM.fullmatch(function)):
        raise UnusableError("the function is not a GEMM", function)
    fields = {name: value for key, value in values.items() if (name := field_name(key))}
    return fields | ({"types": match[1]} if match[1] else {})
