"""A folder or a bucket of files, each of which appears whole and is never replaced."""

import hashlib
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem
from platformdirs import user_cache_path

from gpuconform.errors import GpuconformError, InputError
from gpuconform.masking import masked, remember_arguments
from gpuconform.report.store import write_atomically


class Files:
    """Paths are relative to the root, with ``/`` between their parts."""

    def __init__(self, location: str) -> None:
        remember_arguments(["--store", location])
        self.location = masked(location, compared=True)
        try:
            self._system, self._root = url_to_fs(location, use_listings_cache=False)
        except Exception as error:  # Some clients connect at once.
            message = f"cannot open the store {location}: {error}"
            raise InputError(masked(message, compared=True)) from None
        self.is_local = isinstance(self._system, LocalFileSystem)
        mirror = hashlib.sha256(location.encode()).hexdigest()[:16]
        self._local = Path(self._root) if self.is_local else user_cache_path("gpuconform") / mirror
        if self.is_local and self._local.is_file():
            raise InputError(f"the store {self.location} is a file, and not a folder")

    def names(self, folder: str, kind: Literal["file", "directory"] = "directory") -> list[str]:
        with self._trying("list", folder):
            try:
                found = self._system.ls(f"{self._root}/{folder}", detail=True)
            except FileNotFoundError:
                return []
        names = (Path(each["name"]).name for each in found if each["type"] == kind)
        return sorted(name for name in names if not name.startswith("."))

    def holds_files(self, folder: str) -> bool:
        """Some object stores go on listing a folder that has been emptied."""
        with self._trying("list", folder):
            found = self._system.find(f"{self._root}/{folder}", detail=True)
        return any(each["size"] for each in found.values())

    def read(self, paths: Sequence[str]) -> dict[str, bytes]:
        """Return those that exist. An object store fetches them side by side."""
        whole = [f"{self._root}/{path}" for path in paths]
        with self._trying("read", paths[0] if paths else ""):
            found = self._system.cat_ranges(whole, None, None) if whole else []
            for data in found:
                if isinstance(data, Exception) and not isinstance(data, FileNotFoundError):
                    raise data
        return {p: data for p, data in zip(paths, found, strict=True) if isinstance(data, bytes)}

    def add(self, path: str, data: bytes) -> None:
        """Write a new file. The same bytes may be added again, by any number of writers."""
        with self._trying("write", path):
            try:
                self._create(path, data)
            except FileExistsError:
                if self.read([path]).get(path) != data:
                    raise GpuconformError(
                        f"the store {self.location} has another {path}, which is never replaced"
                    ) from None

    def remove(self, path: str) -> None:
        with self._trying("remove", path):
            self._system.rm(f"{self._root}/{path}", recursive=True)

    def folder(self, path: str) -> Path:
        """Return a folder as a local one: an object store's is copied into the user's cache."""
        with self._trying("fetch", path):
            for name in () if self.is_local else self._system.find(f"{self._root}/{path}"):
                relative = Path(name).relative_to(self._root)
                if ".." not in relative.parts and not (self._local / relative).exists():
                    write_atomically(self._local / relative, self._system.cat_file(name))
        return self._local / path

    def _create(self, path: str, data: bytes) -> None:
        if not self.is_local:
            self._system.pipe_file(f"{self._root}/{path}", data, mode="create")
            return
        # Process ids repeat between the machines of a shared file system.
        target = self._local / path
        draft = target.with_name(f".{secrets.token_hex(8)}.partial")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            target.hardlink_to(draft)
        finally:
            draft.unlink(missing_ok=True)

    @contextmanager
    def _trying(self, verb: str, path: str) -> Iterator[None]:
        try:
            yield
        except GpuconformError:
            raise
        except Exception as error:  # Each object store's client has exceptions of its own.
            message = f"cannot {verb} {path} in the store {self.location}: {error}"
            raise GpuconformError(masked(message, compared=True)) from None
