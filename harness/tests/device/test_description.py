import dataclasses

import pytest

from gpuconform.device import BuilderError, DescriptionBuilder, DeviceDescription, Dim3, pci
from gpuconform.device.description import format_bytes


def test_every_field_has_a_setter():
    setters = {name for name in vars(DescriptionBuilder) if name.startswith("set_")}
    assert setters == {f"set_{field.name}" for field in dataclasses.fields(DeviceDescription)}


def test_the_map_spells_each_sort_of_value():
    builder = DescriptionBuilder().set_thread_dim_limit(Dim3(1024, 1024, 64)).set_ecc_enabled(True)
    builder.set_cuda_compute_capability((9, 0)).set_memory_bandwidth(3 * 2**40)
    readable = builder.set_shared_memory_per_block(49152).set_numa_node(0).build().to_map()
    assert {key: value for key, value in readable.items() if value != "<undefined>"} == {
        "CUDA Compute Capability": "9.0",
        "ECC Enabled": "1",
        "Memory Bandwidth": "3.00T/s",
        "NUMA Node": "0",
        "Shared Memory Per Block": "48.0K",
        "ThreadDim Limit": "1024,1024,64",
    }
    assert list(readable) == sorted(readable)
    assert len(readable) == 21


def test_a_builder_serves_once_and_its_description_is_frozen():
    builder = DescriptionBuilder()
    description = builder.build()
    with pytest.raises(BuilderError, match="already built"):
        builder.set_name("late")
    with pytest.raises(dataclasses.FrozenInstanceError):
        description.name = "late"
    with pytest.raises(BuilderError, match="no field colour"):
        DescriptionBuilder().set(colour="green")


@pytest.mark.parametrize(
    ("count", "shown"),
    [(0, "0B"), (1023, "1023B"), (1024, "1.0K"), (2**20, "1.00M"), (2**64 - 1, "16.00E")],
)
def test_byte_counts(count, shown):
    assert format_bytes(count) == shown


@pytest.mark.parametrize(("text", "node"), [("1\n", 1), ("-1\n", None), ("?", None), (None, None)])
def test_a_numa_node_is_never_invented(tmp_path, text, node):
    folder = tmp_path / "0000:3b:00.0"
    folder.mkdir()
    if text is not None:
        (folder / "numa_node").write_text(text)
    assert pci.numa_node(pci.format_address(0, 0x3B, 0), tmp_path) == node
