"""The logs of rocBLAS and hipBLASLt's bench lines, in lower case. Anything may precede a record."""

import re

import yaml

from gpuconform.gemm.workload.calls import Fields, UnusableError, field_name, integer

_OPTION = re.compile(r"(?<!\S)--?([a-z_]+)(?:[\s=]+(?!--?[a-z])(\S+))?")
_SHORT_OPTIONS = {"r": "precision", "f": "function"}
_GEMM = re.compile(r"(?:rocblas_)?([hsdcz])?gemm(?:_strided)?(?:_batched)?(?:_ex)?(?:_64)?|matmul")
_BENCH_DEFAULTS = dict.fromkeys(("lda", "ldb", "ldc", "ldd"), "128") | {
    f"stride_{name}": "16384" for name in "abcd"
}


TRACE = re.compile(r"rocblas_[hsdcz]?gemm\w*,(?=[^,]*,[^,]*,)")
_PARENTHESISED = re.compile(r"\(([^,:()]*)[,:]\s*([^()]*)\)")


def bench_fields(line: str) -> Fields:
    """Read a command line for rocblas-bench, which raises a leading dimension that is too small."""
    options = _options(line, "rocblas-bench")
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


def hipblaslt_bench_fields(line: str) -> Fields:
    """Read a command line for hipblaslt-bench, to which a stride of 0 means a dense batch."""
    options = _options(line, "hipblaslt-bench")
    fields = _known_fields(options.get("function", "matmul"), options)
    if not fields.keys() & {"types", "a_type"}:
        fields["types"] = "f16_r"
    if fields.get("grouped_gemm") == "":
        fields["grouped_gemm"] = "1"
    unset = () if "any_stride" in options else [f"stride_{name}" for name in "abcd"]
    kept = {name: value for name, value in fields.items() if name not in unset or value != "0"}
    return {"compute_type": "i32_r" if fields.get("a_type") == "i8_r" else "f32_r"} | kept


def trace_fields(line: str) -> Fields:
    """Read a trace line, which lists a call's arguments in the order of its prototype."""
    function, *values = (v.strip() for v in _PARENTHESISED.sub(r"\1:\2", line).split(","))
    is_ex, is_strided = "_ex" in function, "strided" in function

    def matrix(name: str) -> list[str]:
        kind, stride = [f"{name}_type"] * is_ex, [f"stride_{name}"] * is_strided
        return ["pointer", *kind, f"ld{name}", *stride]

    names = ["op_a", "op_b", "m", "n", "k", "alpha", *matrix("a"), *matrix("b"), "beta"]
    names += matrix("c") + matrix("d") * is_ex
    names += ["batch"] * ("batched" in function) + ["compute_type"] * is_ex
    fields = _known_fields(function, dict(zip(names, values, strict=False)))
    if len(values) < len(names):
        raise UnusableError("a rocBLAS trace is incomplete", function)
    for name in ("alpha", "beta"):
        if ":" in fields[name]:
            fields[name], fields[f"{name}i"] = fields[name].split(":", 1)
    return fields


def profile_fields(line: str) -> Fields:
    """Read a YAML row such as ``- { rocblas_function: "rocblas_sgemm", M: 64, … }``."""
    try:
        row = yaml.load(line[line.find("{") : line.rfind("}") + 1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise UnusableError("a profile row is not valid YAML")
    values = {key: str(value) for key, value in row.items()}
    function = values.get("rocblas_function") or values.get("function", "")
    return {"beta": "?"} | _known_fields(function, values)


def _options(line: str, program: str) -> dict[str, str]:
    given = _OPTION.findall(line.partition(program)[2])
    if line.endswith("\\"):
        raise UnusableError("a command ends in a backslash, and no line continues it")
    if not given:
        raise UnusableError(f"{program} has no options")
    return {_SHORT_OPTIONS.get(key, key): value.strip("\"'") for key, value in given}


def _known_fields(function: str, values: Fields) -> dict[str, str]:
    if not (match := _GEMM.fullmatch(function)):
        raise UnusableError("the function is not a GEMM", function)
    fields = {name: value for key, value in values.items() if (name := field_name(key))}
    return fields | ({"types": match[1]} if match[1] else {})
