"""The compressed PTX frame: a little-endian 64-bit length, then that many bytes of bzip2."""

import bz2
import struct

from gpuconform.errors import InputError
from gpuconform.inputs import require_type, whole_number

MAX_PTX_BYTES = 64 * 2**20
_LENGTH = struct.Struct("<Q")


class FrameError(InputError):
    """A compressed PTX frame is truncated, corrupt or too large."""


def compress_ptx(text: str) -> bytes:
    require_type("text", text, str, FrameError)
    payload = bz2.compress(text.encode())
    return _LENGTH.pack(len(payload)) + payload


def decompress_ptx(frame: bytes, limit: int = MAX_PTX_BYTES) -> str:
    """Return the text in a frame, never expanding more than ``limit`` bytes of it."""
    require_type("frame", frame, bytes | bytearray | memoryview, FrameError)
    limit = whole_number("limit", limit, FrameError)
    decompressor = bz2.BZ2Decompressor()
    try:
        data = decompressor.decompress(_payload(frame), max_length=limit + 1)
    except OSError as error:
        raise FrameError(f"the compressed PTX is corrupt: {error}") from None
    if len(data) > limit:
        raise FrameError(f"the compressed PTX expands past the limit of {limit} bytes")
    if not decompressor.eof:
        raise FrameError("the compressed PTX is truncated: its bzip2 stream does not end")
    if decompressor.unused_data:
        raise FrameError("the compressed PTX is corrupt: bytes follow its bzip2 stream")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise FrameError(f"the compressed PTX is not text: {error}") from None


def _payload(frame: bytes) -> bytes:
    if len(frame) < _LENGTH.size:
        raise FrameError(f"the compressed PTX is truncated: {len(frame)} bytes hold no length")
    (length,) = _LENGTH.unpack_from(frame)
    payload = frame[_LENGTH.size :]
    if len(payload) < length:
        raise FrameError(
            f"the compressed PTX is truncated: it declares {length} bytes and has {len(payload)}"
        )
    return payload[:length]
