"""A recording in the making, which takes the place of its folder only once it is whole."""

import hashlib
import shutil
import tempfile
import threading
import zlib
from collections import Counter
from pathlib import Path

import msgspec

from gpuconform.custom.recordings import DATA, INDEX, Index, Omission
from gpuconform.errors import InputError, write_error

OVER_THE_LIMIT = "it does not fit in --max-size"


class Spool:
    def __init__(self, out: Path, most_bytes: int) -> None:
        self.out, self.most_bytes = out.resolve(), most_bytes
        self._lock, self._used = threading.Lock(), 0
        self._left_out: Counter[tuple[str, str]] = Counter()
        try:
            self._require_replaceable()
            self.out.parent.mkdir(parents=True, exist_ok=True)
            self._private = Path(tempfile.mkdtemp(prefix=f".{self.out.name}.", dir=self.out.parent))
        except OSError as error:
            raise write_error(f"cannot write {out}", error) from None
        self.folder = self._private / "new"
        self.folder.mkdir(0o700)
        (self.folder / DATA).mkdir(0o700)

    def store(self, *contents: bytes, share: float = 1) -> list[str] | None:
        """Keep all of these and return their digests, or none past this share of the limit."""
        digests = [hashlib.sha256(each).hexdigest() for each in contents]
        paths = {self.folder / DATA / d: each for d, each in zip(digests, contents, strict=True)}
        new = {path: zlib.compress(each, 1) for path, each in paths.items() if not path.exists()}
        with self._lock:
            if (used := self._used + sum(map(len, new.values()))) > share * self.most_bytes:
                return None
            self._used = used
            for path, packed in new.items():
                path.write_bytes(packed)
        return digests

    def leave_out(self, name: str, reason: str, count: float) -> None:
        self._left_out[name, reason] += round(count)

    def omissions(self) -> list[Omission]:
        found = sorted(self._left_out.items())
        return [Omission(name=name, reason=why, count=count) for (name, why), count in found]

    def publish(self, index: Index) -> int:
        """Put the recording in its place, and return its size."""
        wanted = {digest for launch in index.launches for digest in launch.digests()}
        for path in (self.folder / DATA).iterdir():
            if path.name not in wanted:
                path.unlink()
        (self.folder / INDEX).write_bytes(msgspec.json.encode(index))
        files = [self.folder / INDEX, *(self.folder / DATA).iterdir()]
        for path in files:
            path.chmod(0o600)
        size = sum(path.stat().st_size for path in files)
        self._require_replaceable()
        if self.out.exists():
            self.out.rename(self._private / "old")
        self.folder.rename(self.out)
        return size

    def close(self) -> None:
        shutil.rmtree(self._private)

    def _require_replaceable(self) -> None:
        names = {path.name for path in self.out.iterdir()} if self.out.exists() else set()
        if names and names != {INDEX, DATA}:
            raise InputError(f"{self.out} holds other files than a recording: choose another --out")
