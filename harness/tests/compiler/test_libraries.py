"""Optional libraries are called as they expect, on the device under test."""

import pytest

from gpuconform.backends.optional import MissingLibraryError
from gpuconform_suite.compiler.test_libraries import ROUTINES


@pytest.mark.parametrize(
    ("name", "kind", "shape"),
    [
        ("clblast", "float64", (301,)),
        ("clblast", "float32", (7, 30)),
        ("clblast", "float32", (7, 9, 11)),
        ("tinygrad", "int32", (7, 9, 11)),
    ],
)
def test_a_library_agrees_with_numpy(opencl, name, kind, shape):
    from gpuconform.backends.opencl.libraries import session

    try:
        with session(opencl, name) as library:
            ROUTINES[name].check(library, kind, shape)
    except MissingLibraryError as error:
        pytest.skip(str(error))
