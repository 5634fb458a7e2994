import bz2
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpuconform.loader import FrameError, PtxTable, compress_ptx, decompress_ptx, ptx_table

STREAM = bz2.compress(b".version 8.0")


def frame(payload, length=None):
    return struct.pack("<Q", len(payload) if length is None else length) + payload


def test_a_frame_made_elsewhere_is_read():
    assert decompress_ptx(frame(STREAM)) == ".version 8.0"


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"\1\2", "hold no length"),
        (frame(STREAM, 2**64 - 1), "declares 18446744073709551615 bytes"),
        (frame(STREAM[:-4]), "does not end"),
        (frame(b""), "does not end"),
        (frame(b"not bzip2"), "corrupt"),
        (frame(STREAM + b"x"), "bytes follow"),
        (frame(bz2.compress(b"\xff")), "not text"),
        (frame(bz2.compress(bytes(10**6))), "limit of 1000 bytes"),
    ],
    ids=range(8),
)
def test_a_bad_frame_says_what_is_wrong(data, complaint):
    with pytest.raises(FrameError, match=complaint):
        decompress_ptx(data, limit=1000)


def test_an_entry_is_expanded_once_and_only_when_read(monkeypatch):
    expanded = []
    monkeypatch.setattr(
        ptx_table, "decompress_ptx", lambda data: expanded.append(data) or decompress_ptx(data)
    )
    table, wanted = PtxTable(), compress_ptx("ptx" * 10**5)
    table.add(b"corrupt, and never read", (3, 5))
    table.add(wanted, (8, 0))
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: table.text(8, 0), range(16))) == {"ptx" * 10**5}
    assert expanded == [wanted]
    assert table.original_text(8, 0) == wanted
