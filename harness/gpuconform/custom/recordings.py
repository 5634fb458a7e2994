"""The stored form of a recorded program: ``recording.json``, and the data that it names."""

import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from gpuconform.custom.manifest import ManifestError

FORMAT = 1
INDEX = "recording.json"
DATA = "data"

Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
Count = Annotated[int, Meta(ge=0)]
Extents = Annotated[list[Count], Meta(min_length=1, max_length=3)]
ElementType = Annotated[str, Meta(pattern=r"^(u?int(8|16|32|64)|float(16|32|64))\Z")]


class Part(Struct, kw_only=True, omit_defaults=True):
    pass


class Origin(Part, kw_only=True):
    """The device that ran a launch while it was recorded."""

    platform: str
    """For CUDA, the architecture."""
    name: str
    driver: str
    kind: str
    extensions: list[str] = []


class Unit(Part, kw_only=True):
    """Source with its headers written in, or IL."""

    data: Digest
    options: str = ""
    is_il: bool = False
    constants: dict[int, str] = {}
    """Specialisation constants, in hexadecimal."""


class Program(Part, kw_only=True):
    units: Annotated[list[Unit], Meta(min_length=1)]
    link_options: str | None = None
    """Without them, the one unit is built in one step."""


class Tolerance(Part, kw_only=True):
    """An element may be off by ``atol``, and by no more than ``rtol`` of its value."""

    atol: float = 0.0
    rtol: float | None = None
    outliers: Count = 0
    """How many elements may be off by more, as where a rounding decides a branch."""
    any_order: bool = False


class Image(Part, kw_only=True):
    type: Count
    channel_order: Count
    channel_type: Count
    width: Count
    height: Count
    depth: Count
    layers: Count

    @property
    def region(self) -> tuple[int, int, int]:
        if self.layers and not self.height:
            return self.width, self.layers, 1
        return self.width, self.height or 1, max(self.depth, self.layers, 1)


class Memory(Part, kw_only=True):
    size: Count
    before: Digest
    after: Digest
    image: Image | None = None
    type: ElementType = "uint8"
    holds_integers_too: bool = False
    tolerance: Tolerance | None = None
    """Without one, it is not judged."""
    symbol: str = ""
    """The variable of a CUDA module that it is."""


class Argument(Part, kw_only=True):
    kind: Literal["value", "local", "memory", "sampler"]
    size: Count = 0
    value: Annotated[str, Meta(pattern=r"^([0-9a-f]{2})*\Z")] = ""
    memory: Count = 0
    offset: Count = 0
    sampler: tuple[Count, Count, Count] = (0, 0, 0)
    name: str = ""
    pointers: list[tuple[Count, Count, Count]] = []
    """Addresses within a CUDA value: where each lies, and its memory and offset."""

    @property
    def memories(self) -> list[int]:
        return [self.memory] if self.kind == "memory" else [each[1] for each in self.pointers]


class Recorded(Part, kw_only=True, tag_field="api"):
    id: Annotated[str, Meta(pattern=r"^[\w.-]+\Z")]
    name: str
    count: float = 1
    """How many of the program's launches it stands for."""
    seconds: float = 0.0
    unjudged: str = ""
    """Why its results cannot be judged."""

    @property
    def revision(self) -> int:
        """A number that changes with its inputs, and with what is expected of it."""
        fields = msgspec.to_builtins(self, str_keys=True)
        kept = {k: v for k, v in fields.items() if k not in ("count", "seconds", "origin")}
        digest = hashlib.sha256(msgspec.json.encode(kept, order="sorted")).digest()
        return int.from_bytes(digest[:6])

    def digests(self) -> set[str]:
        raise NotImplementedError


class Launch(Recorded, kw_only=True):
    origin: Origin
    arguments: list[Argument]
    memories: list[Memory]

    def __post_init__(self) -> None:
        if any(memory >= len(self.memories) for a in self.arguments for memory in a.memories):
            raise ValueError("an argument names memory that the launch does not have")

    def digests(self) -> set[str]:
        contents = {digest for each in self.memories for digest in (each.before, each.after)}
        return contents | set(self.code_digests())

    def code_digests(self) -> list[str]:
        raise NotImplementedError

    def label(self, memory: int) -> str:
        """Name a memory object by the first argument that passes it."""
        for index, each in enumerate(self.arguments):
            if memory in each.memories:
                return f"argument {index}" + f" ({each.name})" * bool(each.name)
        return f"the variable {self.memories[memory].symbol}"


class KernelLaunch(Launch, kw_only=True, tag="opencl"):
    program: Program
    global_size: Extents
    local_size: Extents | None = None
    offset: Extents | None = None

    def code_digests(self) -> list[str]:
        return [unit.data for unit in self.program.units]


class CudaLaunch(Launch, kw_only=True, tag="cuda"):
    code: Digest
    """The PTX, cubin or fat binary that the program gave the driver."""
    symbol: str
    grid: tuple[Count, Count, Count]
    block: tuple[Count, Count, Count]
    shared_bytes: Count = 0
    is_cooperative: bool = False

    def code_digests(self) -> list[str]:
        return [self.code]


AnyLaunch = KernelLaunch | CudaLaunch


class OperatorCall(Recorded, kw_only=True, tag="torch"):
    device: str
    call: dict[str, Any]
    """Arguments and settings, which only the user's own Python interprets."""
    outputs: list[dict[str, Any] | None] = []
    data: list[Digest] = []

    def digests(self) -> set[str]:
        return set(self.data)


class Omission(Part, kw_only=True):
    name: str
    reason: str
    count: Count


class Versioned(Struct):
    format: int


class Index(Versioned, kw_only=True):
    launches: list[AnyLaunch | OperatorCall]
    left_out: list[Omission] = []
    python: str = ""
    """The interpreter that ran the operators."""
    exit_status: int = 0


@dataclass(frozen=True, eq=False)
class Recording:
    folder: Path
    index: Index

    def read(self, digest: str) -> bytes:
        return read_data(self.folder, digest)

    def shares(self) -> dict[str, float]:
        """Return each launch's share of the time that all of them took."""
        seconds = {each.id: each.count * each.seconds for each in self.index.launches}
        total = sum(seconds.values()) or 1
        return {name: own / total for name, own in seconds.items()}


def launch_id(name: str, shape: object) -> str:
    digest = hashlib.sha256(msgspec.json.encode(shape)).hexdigest()
    return f"{re.sub(r'[^A-Za-z0-9_]', '_', name)[:60]}-{digest[:8]}"


def read_data(folder: Path, digest: str) -> bytes:
    try:
        data = zlib.decompress((folder / DATA / digest).read_bytes())
    except (OSError, zlib.error) as error:
        raise ManifestError(f"the recording {folder} is damaged: {error}") from None
    if hashlib.sha256(data).hexdigest() != digest:
        raise ManifestError(f"the recording {folder} is damaged: {DATA}/{digest} was altered")
    return data


def write_data(folder: Path, data: bytes) -> str:
    digest = hashlib.sha256(data).hexdigest()
    (folder / DATA / digest).write_bytes(zlib.compress(data, 1))
    return digest


def recordings_in(path: Path) -> Iterator[Path]:
    """Yield the folder if it is a recording, and those directly inside it that are."""
    found = [*path.glob(INDEX), *sorted(path.glob(f"[!.]*/{INDEX}"))]
    return (file.parent for file in found if (file.parent / DATA).is_dir())


def by_check_id(recordings: Sequence[Recording]) -> dict[str, tuple[Recording, Recorded]]:
    """An id names its recording only if another one has that launch too."""
    pairs = [(each, launch) for each in recordings for launch in each.index.launches]
    uses = Counter(launch.id for _, launch in pairs)
    return {
        f"{recording.folder.name}-" * (uses[launch.id] > 1) + launch.id: (recording, launch)
        for recording, launch in pairs
    }


def load_recordings(paths: Iterable[str | Path]) -> list[Recording]:
    """Return the recordings among ``--custom`` paths."""
    folders = (found.resolve() for path in paths for found in recordings_in(Path(path)))
    return [_load(folder) for folder in dict.fromkeys(folders)]


@cache
def _load(folder: Path) -> Recording:
    path = folder / INDEX
    try:
        text = path.read_bytes()
        if (version := msgspec.json.decode(text, type=Versioned).format) != FORMAT:
            raise ManifestError(f"{path} has format {version}; this gpuconform reads {FORMAT}")
        index = msgspec.json.decode(text, type=Index)
    except (OSError, msgspec.DecodeError) as error:
        raise ManifestError(f"cannot read {path}: {error}") from None
    if not index.launches:
        raise ManifestError(f"{path} holds no launch")
    for digest in {digest for launch in index.launches for digest in launch.digests()}:
        if not (folder / DATA / digest).is_file():
            raise ManifestError(f"the recording {folder} is damaged: it lacks {DATA}/{digest}")
    return Recording(folder, index)
