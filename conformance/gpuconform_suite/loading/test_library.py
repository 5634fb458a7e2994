"""Properties of gpuconform's own loader specs. No driver takes part."""

from collections.abc import Callable

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.checks import assert_equal, examples, library
from gpuconform.checks.predictions import refused_by_library
from gpuconform.loader import (
    FrameError,
    MultiKernelLoaderSpec,
    Slot,
    SpecError,
    compress_ptx,
    cuda_candidates,
    decompress_ptx,
    opencl_candidates,
)

pytestmark = [*library("loader specs"), examples(smoke=15, standard=100, full=1000)]

CHARACTERS = st.characters(exclude_categories=["Cs"])
"""All of UTF-8, as by default, but Hypothesis need not try to encode each character first."""
capabilities = st.tuples(st.integers(1, 12), st.integers(0, 9))
ADDERS: dict[Slot, Callable[[MultiKernelLoaderSpec], object]] = {
    Slot.CUDA_CUBIN_IN_MEMORY: lambda spec: spec.add_cuda_cubin_in_memory(b"cubin"),
    Slot.CUDA_PTX_IN_MEMORY: lambda spec: spec.add_cuda_ptx_in_memory("ptx"),
    Slot.CUDA_CUBIN_ON_DISK: lambda spec: spec.add_cuda_cubin_on_disk("k.cubin"),
    Slot.CUDA_PTX_ON_DISK: lambda spec: spec.add_cuda_ptx_on_disk("k.ptx"),
    Slot.OPENCL_TEXT_IN_MEMORY: lambda spec: spec.add_opencl_text_in_memory("text"),
    Slot.OPENCL_TEXT_ON_DISK: lambda spec: spec.add_opencl_text_on_disk("k.ocl"),
    Slot.OPENCL_BINARY_ON_DISK: lambda spec: spec.add_opencl_binary_on_disk("k.aocx"),
}
"""In the order of preference."""


@given(text=st.text(CHARACTERS))
def test_library_compressed_ptx_round_trips(text: str) -> None:
    frame = compress_ptx(text)
    assert_equal(int.from_bytes(frame[:8], "little"), len(frame) - 8, "the frame's length")
    assert_equal(decompress_ptx(frame), text, "the expanded text")


@given(text=st.text(CHARACTERS), missing=st.integers(1, 200))
def test_library_truncated_frame_is_refused(text: str, missing: int) -> None:
    with refused_by_library(FrameError):
        decompress_ptx(compress_ptx(text)[:-missing])


@given(text=st.text(CHARACTERS, min_size=1), place=st.integers(0, 3), mask=st.integers(1, 255))
def test_library_corrupt_frame_is_refused(text: str, place: int, mask: int) -> None:
    checksum = 8 + 4 + 6  # After the length, the stream's header and the block's.
    frame = bytearray(compress_ptx(text))
    frame[checksum + place] ^= mask
    with refused_by_library(FrameError):
        decompress_ptx(bytes(frame))


@given(limit=st.integers(0, 5000))
def test_library_oversized_frame_is_refused(limit: int) -> None:
    assert_equal(len(decompress_ptx(compress_ptx("x" * limit), limit)), limit, "the length")
    with refused_by_library(FrameError):
        decompress_ptx(compress_ptx("x" * (limit + 1)), limit)


@given(keys=st.lists(capabilities, min_size=1), gpu=capabilities)
def test_library_ptx_table_chooses_by_capability(
    keys: list[tuple[int, int]], gpu: tuple[int, int]
) -> None:
    frames = [(key, compress_ptx(str(key))) for key in keys]
    spec = MultiKernelLoaderSpec("k").add_cuda_compressed_ptx_in_memory(frames)
    usable = [str(key).encode() for key in sorted(keys) if key <= gpu]
    assert_equal([c.read() for c in cuda_candidates(spec, gpu)], usable[-1:], "the chosen entry")
    assert_equal(spec.cuda_ptx_in_memory.default_text(), str(min(keys)), "the default entry")


@given(slots=st.lists(st.sampled_from(Slot), unique=True))
def test_library_slots_are_tried_in_order(slots: list[Slot]) -> None:
    spec = MultiKernelLoaderSpec("k")
    for slot in slots:
        ADDERS[slot](spec)
    tried = [c.slot for c in (*cuda_candidates(spec, (9, 0)), *opencl_candidates(spec))]
    assert_equal(tried, [slot for slot in ADDERS if slot in slots], "the order of the slots")


@pytest.mark.parametrize("slot", Slot, ids=lambda slot: slot.name.lower())
def test_library_slot_is_filled_once(slot: Slot) -> None:
    spec = MultiKernelLoaderSpec("k")
    with refused_by_library(SpecError):
        getattr(spec, slot.name.lower())
    ADDERS[slot](spec)
    with refused_by_library(SpecError):
        ADDERS[slot](spec)
