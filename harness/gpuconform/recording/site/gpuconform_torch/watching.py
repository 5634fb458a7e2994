"""Taking down each distinct call of an operator, inside the user's program."""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
import time
import zlib
from collections import Counter
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import calls
from .pacing import Pacer

_SHAPES = 32
"""The most that are recorded of one operator."""
_COMPUTES_NOTHING = re.compile(
    r"(profiler|prim|_?c10d\w*)\..*|aten\.(\w*empty\w*|_unsafe_view|_local_scalar_dense|set_"
    r"|resize_|record_stream|is_\w+|sym_\w+|_?pin_memory|detach_|(un)?squeeze_|t_|transpose_"
    r"|unsafe_(split|chunk)\w*|_linalg_check_errors|_assert\w+)\..*"
)


class Watcher(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._room = int(os.environ["GPUCONFORM_RECORDER_BYTES"])
        self._ignored: dict[Any, bool] = {}
        self._ids: dict[Any, str] = {}
        self._multiplying: set[Any] = set()
        self._first_settings: dict[Any, Any] = {}
        self._shapes: Counter[Any] = Counter()
        self._saved_at = 0.0
        self.pacer = Pacer(self)

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Otherwise ``torch.compile`` would leave the program uncompiled."""
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first call would import the compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func not in self._ignored:
            is_view = getattr(func, "is_view", True)
            self._ignored[func] = is_view or bool(_COMPUTES_NOTHING.fullmatch(str(func)))
            self._multiplying |= {func} if calls.multiplies(str(func)) else set()
        if not self._ignored[func]:
            try:
                self._count(func, args, kwargs)
            except Exception as error:  # Whatever fails here, the program must go on.
                self.pacer.count(f"{func}: it cannot be read ({type(error).__name__})")
        return func(*args, **kwargs)

    def save_counts(self) -> None:
        self._saved_at = time.monotonic()
        if self._folder.exists():
            self._write(f"{os.getpid()}.counts", json.dumps(self.pacer.counts()).encode())

    def _count(self, func: Any, args: Any, kwargs: dict[str, Any]) -> None:
        key: tuple[Any, ...] = func, calls.shape_of(args), calls.shape_of(sorted(kwargs.items()))
        if func in self._multiplying:
            now = tuple(calls.settings().items())
            key += (now,) * (self._first_settings.setdefault(key, now) != now)
        if (name := self._ids.get(key)) is None:
            if self._shapes[func] < _SHAPES:
                self._shapes[func] += 1
                self.pacer.after_new_call()
                name = self._ids[key] = self._take_down(key, args, kwargs)
            else:
                name = f"{func}: it has over {_SHAPES} shapes"
        self.pacer.count(name)
        if time.monotonic() > self._saved_at + 1:
            self.save_counts()

    def _take_down(self, key: Any, args: Any, kwargs: dict[str, Any]) -> str:
        """Return the call's id, or else its name and why it is left out."""
        name, data = str(key[0]), {}

        def store(content: bytes) -> str:
            digest = hashlib.sha256(content).hexdigest()
            data[digest] = content
            return digest

        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            return f"{name}: it was captured in a CUDA graph"
        if name == calls.RNN_BACKWARD:
            args = (*args[:-1], None)
        try:
            call = {
                "arguments": calls.encode(args, store),
                "keywords": {word: calls.encode(value, store) for word, value in kwargs.items()},
                "settings": calls.settings(),
            }
        except calls.UnrecordableError as error:
            return f"{name}: {error}"
        packed = {digest: zlib.compress(content, 1) for digest, content in data.items()}
        if (size := sum(map(len, packed.values()))) > self._room:
            return f"{name}: it does not fit in --max-size"
        self._room -= size
        for digest, content in packed.items():
            self._write(digest, content)
        devices = set(re.findall(r'"(?:on|device)": "(\w+)"', json.dumps(call))) - {"cpu"}
        stem = name.removeprefix("aten.").removesuffix(".default")
        call_id = f"{stem}-{hashlib.sha256(repr((name, key[1:])).encode()).hexdigest()[:8]}"
        device = min(devices, default="cpu")
        fields = {"id": call_id, "name": name, "call": call, "data": sorted(data)}
        fields["device"] = "hip" if device == "cuda" and torch.version.hip else device
        self._write("python", os.fsencode(sys.executable))
        self._write(f"{call_id}.call", json.dumps({"api": "torch", **fields}).encode())
        return call_id

    def _write(self, name: str, content: bytes) -> None:
        partial = self._folder / f".{os.getpid()}-{time.monotonic_ns()}"
        partial.write_bytes(content)
        partial.replace(self._folder / name)


def begin() -> None:
    watcher = Watcher(Path(os.environ["GPUCONFORM_RECORDER"], "torch"))
    watcher.__enter__()
    watcher.pacer.install()
    os.register_at_fork(after_in_child=watcher.pacer.forget_counts)
    Finalize(None, watcher.save_counts, exitpriority=0)
