import shutil

import pytest

import gpuconform_fixtures


@pytest.fixture
def manifest(tmp_path):
    """A copy of the shipped example, to be edited."""
    folder = shutil.copytree(gpuconform_fixtures.ROOT / "kernels" / "custom", tmp_path / "own")
    return folder / "example.toml"
