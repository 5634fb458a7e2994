import struct

import numpy as np
import pytest

from gpuconform.custom import ManifestError, load_manifests
from gpuconform.device import Dim3, Launch
from gpuconform.kernel import LocalMemory


def edit(manifest, old, new):
    assert old in manifest.read_text()
    manifest.write_text(manifest.read_text().replace(old, new))


def test_each_program_file_is_a_case(manifest):
    cases = load_manifests([manifest, manifest.parent])
    assert [case.id for case in cases] == [
        "saxpy-opencl",
        "saxpy-cuda",
        "group_sums-opencl",
        "group_sums-cuda",
    ]
    assert cases[0].launch == Launch(Dim3(4), Dim3(32))
    assert cases[0].arguments[0] == struct.pack("=f", 2.5)
    assert cases[2].arguments[2] == LocalMemory(100)


def test_byte_order_and_layout_of_an_array_are_normalised(manifest):
    np.save(manifest.parent / "x.npy", np.asfortranarray(np.arange(6, dtype=">f4").reshape(2, 3)))
    array = load_manifests([manifest])[0].arguments[1].array
    assert array.tobytes("A") == np.arange(6, dtype=np.float32).tobytes()


def test_the_revision_follows_the_inputs_and_not_the_wording(manifest):
    before = load_manifests([manifest])[2].revision
    edit(manifest, "# Each group's sum.", "# Sums.")
    assert load_manifests([manifest])[2].revision == before
    np.save(manifest.parent / "x.npy", np.ones(100, np.float32))
    assert load_manifests([manifest])[2].revision != before


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("groups = 4", "groups = ", "not valid TOML"),
        ("groups = 4", "groups = 4\ngrid = 4", "unknown field `grid`"),
        ("groups = 4", "groups = 0", r"kernel\[0\].groups"),
        ("groups = 4", "groups = [1, 1, 1, 1]", "length <= 3"),
        ('kind = "local"', 'kind = "shared"', "'shared'"),
        ('"uint32", value = 100', '"uint8", value = 256', "argument 3: 256 does not fit in uint8"),
        ("value = 100", "value = 1.5", "1.5 is not of type uint32"),
        ("value = 2.5", "value = 1e60", "does not fit in float32"),
        ('"x.npy"', '"absent.npy"', "argument 1: cannot read .*absent.npy"),
        ('"x.npy"', '"example.cl"', "is not a .npy file"),
        ('"example.cu"', '"absent.cu"', "kernel saxpy: cannot read .*absent.cu"),
        ('opencl = "example.cl"\ncuda = "example.cu"', "", "names no program"),
        ('"group_sums"', '"saxpy"', "has a kernel of that name too"),
        ('"group_sums"', '"a[b]"', r"kernel\[1\].name"),
        (", shape = 4", "", "both `type` and `shape`"),
        ("initial =", "shape = 99, initial =", r"cannot be an output of \(99,\)"),
        ("initial =", 'type = "int32", initial =', "`initial` holds float32"),
        ("initial =", "rtol = nan, initial =", "rtol"),
        ('{ kind = "output", type = "float32", shape = 4 },', "", "nothing to check"),
    ],
)
def test_a_fault_is_named_with_its_place(manifest, old, new, complaint):
    edit(manifest, old, new)
    with pytest.raises(ManifestError, match=complaint) as refusal:
        load_manifests([manifest])
    assert str(manifest) in str(refusal.value)


def test_pickled_and_truncated_arrays_are_refused(manifest):
    path = manifest.parent / "x.npy"
    whole = path.read_bytes()
    np.save(path, np.array([{}], object))
    for contents in (path.read_bytes(), whole[:-1], whole[:20], b""):
        path.write_bytes(contents)
        with pytest.raises(ManifestError, match="of plain values"):
            load_manifests([manifest])


def test_a_path_that_adds_nothing_is_refused(tmp_path):
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "kernel.cl").touch()
    for name, complaint in [("", "holds no"), ("x", "not exist"), ("kernel.cl", "not a manifest")]:
        with pytest.raises(ManifestError, match=complaint):
            load_manifests([tmp_path / name])
    (tmp_path / "test_own.py").touch()
    assert load_manifests([tmp_path, tmp_path / "test_own.py"]) == []
