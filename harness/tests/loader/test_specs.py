import pytest

from gpuconform.loader import MultiKernelLoaderSpec, PtxTable, SpecError, cuda_candidates


def chosen(spec, capability):
    return [(str(each), each.read()) for each in cuda_candidates(spec, capability)]


def test_the_table_is_ordered_by_number_and_matched_exactly():
    table = PtxTable()
    assert table.default_text() is None
    for key, text in [((10, 0), "new"), ((9, 0), "replaced"), ((9, 0), "old")]:
        table.add(text, key)
    assert (table.default_text(), table.text(10, 0), table.text(9, 5)) == ("old", "new", None)


def test_the_highest_key_not_above_the_device_is_chosen_and_reported():
    spec = MultiKernelLoaderSpec("k").add_cuda_ptx_in_memory([((3, 5), "a"), ((8, 0), "b")])
    assert chosen(spec, (9, 0)) == [("CUDA PTX in memory (compute capability 8.0)", b"b")]
    assert chosen(spec, (3, 0)) == []


def test_capability_zero_takes_no_ptx():
    spec = MultiKernelLoaderSpec("k").add_cuda_ptx_on_disk("k.ptx").add_cuda_ptx_in_memory("a")
    assert chosen(spec, (0, 0)) == []


def test_a_file_for_the_capability_is_preferred(tmp_path):
    spec = MultiKernelLoaderSpec("k").add_cuda_ptx_on_disk(tmp_path / "k.ptx")
    (tmp_path / "k.ptx.cc35.ptx").write_text("specific")
    assert chosen(spec, (3, 5))[0][1] == b"specific"
    with pytest.raises(SpecError, match=r"cannot read .*k\.ptx: No such file"):
        chosen(spec, (5, 0))


def test_plain_and_compressed_ptx_share_a_slot():
    spec = MultiKernelLoaderSpec("k").add_cuda_ptx_in_memory("a")
    with pytest.raises(SpecError, match="already has CUDA PTX in memory"):
        spec.add_cuda_compressed_ptx_in_memory(b"")


@pytest.mark.parametrize(("name", "arity"), [("", 0), ("a\0b", 0), ("k", -1)])
def test_an_impossible_kernel_is_refused(name, arity):
    with pytest.raises(SpecError):
        MultiKernelLoaderSpec(name, arity)
