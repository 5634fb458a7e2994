"""Results that one process of a run computes, and the others read.

Nothing that a driver makes belongs here: the driver is the subject.
"""

import fcntl
import hashlib
import os
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

T = TypeVar("T")

MEMO_VARIABLE = "GPUCONFORM_MEMO_FOLDER"
"""It names a folder that only this user can enter, and that ends with the run."""
MOST_BYTES = 2**28


def once_a_run(key: object, compute: Callable[[], T]) -> T:
    """Return ``compute()``, and wait for it if another process is already at work.

    The key holds all that the result depends on. Both are pickled.
    """
    if not (folder := os.environ.get(MEMO_VARIABLE)):
        return compute()
    path = Path(folder, hashlib.sha256(pickle.dumps(key)).hexdigest())
    with Path(folder, "total").open("ab") as total:  # A sparse file, as long as all the others.
        if total.tell() > MOST_BYTES and not path.exists():
            return compute()
        with path.open("a+b", buffering=0) as entry:
            fcntl.flock(entry, fcntl.LOCK_EX)
            with suppress(zlib.error):  # It is empty, or its writer was killed.
                return cast(T, pickle.loads(zlib.decompress(path.read_bytes())))
            result = compute()
            with suppress(OSError):  # On a full disk, each process computes its own.
                entry.truncate(0)
                written = entry.write(zlib.compress(pickle.dumps(result), 1))
                total.truncate(total.seek(0, os.SEEK_END) + written)
            return result
