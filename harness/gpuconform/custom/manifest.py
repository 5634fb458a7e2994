"""A manifest as it is written in TOML. docs/how-to/custom.md explains each key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from gpuconform.device.identity import Backend
from gpuconform.errors import InputError

FORMS: dict[str, Backend] = {"opencl": "opencl", "cuda": "cuda", "ptx": "cuda", "cubin": "cuda"}
"""The keys that name a program, and the backend that runs each."""

Count = Annotated[int, Meta(ge=1, le=2**48)]
Sides = Count | Annotated[list[Count], Meta(min_length=1, max_length=3)]
Tolerance = Annotated[float, Meta(ge=0, le=1e300)]
Name = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_][A-Za-z0-9_.-]*\Z")]
Label = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f]+\Z", max_length=80)]
Word = Annotated[str, Meta(pattern=r"\A[^\x00]*\Z")]
Filled = Annotated[str, Meta(min_length=1)]
TypeName = Literal[
    "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64", "complex64", "complex128",
]  # fmt: skip


class ManifestError(InputError):
    """A manifest, or a file that it names, cannot be used."""


class _Argument(Struct, tag_field="kind", forbid_unknown_fields=True):
    pass


class ScalarEntry(_Argument, tag="scalar"):
    type: TypeName
    value: int | float | Annotated[list[int | float], Meta(min_length=1)]


class InputEntry(_Argument, tag="input"):
    file: str


class OutputEntry(_Argument, tag="output"):
    type: TypeName | None = None
    shape: Count | list[Count] | None = None
    initial: str | None = None
    expected: str | None = None
    rtol: Tolerance = 0.0
    atol: Tolerance = 0.0


class LocalEntry(_Argument, tag="local"):
    bytes: Count


ArgumentEntry = ScalarEntry | InputEntry | OutputEntry | LocalEntry


class KernelEntry(Struct, forbid_unknown_fields=True):
    name: Name
    groups: Sides
    group_size: Sides
    arguments: list[ArgumentEntry]
    symbol: Annotated[str, Meta(pattern=r"\A[^\x00]+\Z")] | None = None
    opencl: str | None = None
    cuda: str | None = None
    ptx: str | None = None
    cubin: str | None = None
    opencl_options: list[str] = field(default_factory=list)
    cuda_options: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    timed: bool = False


class FigureEntry(Struct, kw_only=True, forbid_unknown_fields=True):
    name: Label
    regex: Filled | None = None
    json: Filled | None = None

    @property
    def source(self) -> str:
        return self.regex or self.json or ""


class MetricEntry(FigureEntry, kw_only=True):
    better: Literal["higher", "lower"]
    unit: Annotated[str, Meta(max_length=40)] = ""
    clock: Literal["host", "device"] = "host"


class ResultEntry(FigureEntry, kw_only=True):
    expected: bool | int | float | str | list[float] | None = None
    rtol: Tolerance = 0.0
    atol: Tolerance = 0.0


class CommandEntry(Struct, forbid_unknown_fields=True):
    name: Name
    argv: Annotated[list[Word], Meta(min_length=1)]
    metrics: list[MetricEntry] = field(default_factory=list)
    results: list[ResultEntry] = field(default_factory=list)
    env: dict[Annotated[str, Meta(pattern=r"\A[^=\x00]+\Z")], Word | int] = field(
        default_factory=dict
    )
    folder: Word = "."
    timeout: Annotated[float, Meta(gt=0, le=7 * 24 * 3600)] | None = None
    repeats: Annotated[int, Meta(ge=1, le=1000)] | None = None
    needs: list[str] = field(default_factory=list)
    scope: Literal["device", "machine"] = "device"
    junit: Annotated[str, Meta(pattern=r"\A[^\x00]+\Z")] | None = None
    reader: Literal["dcgmi-diag", "gpu-burn", "nccl-tests"] | None = None


class Manifest(Struct, forbid_unknown_fields=True):
    kernel: list[KernelEntry] = field(default_factory=list)
    command: list[CommandEntry] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not (self.kernel or self.command):
            raise ValueError("it has no [[kernel]] and no [[command]]")
