import numpy as np
import pytest

from gpuconform.kernel import ArgumentError, ArgumentList, LocalMemory, sized_signature
from gpuconform_suite.arguments.declarations import DECLARED, index_of


@pytest.mark.parametrize(
    ("name", "argument", "complaint"),
    [
        ("count", 3, "a Python int has no fixed size"),
        ("count", np.float32(3), "takes no float32"),
        ("count", np.uint64(3), "takes 4 bytes, not 8"),
        ("count", None, "needs a value"),
        ("count", LocalMemory(4), "takes no local memory"),
        ("scale", np.int32(3), "takes no int32"),
        ("out", np.zeros(2, np.float32), "upload the array first"),
        ("scratch", None, "takes LocalMemory"),
        ("scratch", LocalMemory(-1), "cannot have -1 bytes"),
    ],
)
def test_a_refusal_names_the_parameter_and_the_cause(name, argument, complaint):
    with pytest.raises(ArgumentError, match=rf"argument \d \(.* {name}\) of k: .*{complaint}"):
        ArgumentList("k", DECLARED).set(index_of(DECLARED, name), argument)


def test_a_value_is_copied_and_outlasts_an_error():
    arguments, index = ArgumentList("k", DECLARED), index_of(DECLARED, "corners")
    assert arguments.lane(index, 2) == bytes(4)
    value = np.arange(4, dtype=np.int32)
    arguments.set(index, value)
    value[:] = -1
    with pytest.raises(ArgumentError):
        arguments.set(index, value[:3])
    assert arguments.lane(index, 2) == np.int32(2).tobytes()


def test_sizes_alone_still_guard_a_launch():
    arguments = ArgumentList("k", sized_signature([8, 4]))
    for index, argument in [(0, LocalMemory(8)), (1, None), (1, bytes(8)), (-1, bytes(4))]:
        with pytest.raises(ArgumentError):
            arguments.set(index, argument)
    arguments.set(1, LocalMemory(96))
    assert (arguments.has_locals, arguments.local_bytes) == (True, 96)
    with pytest.raises(ArgumentError, match=r"argument 0 .* is not set"):
        arguments.require_specified()
    arguments.set(0, None)
    assert arguments.specified


def test_an_array_of_one_integer_is_no_float():
    index = next(i for i, each in enumerate(DECLARED) if each.kind.name == "FLOAT")
    with pytest.raises(ArgumentError, match="takes no int32"):
        ArgumentList("k", DECLARED).set(index, np.array(1, np.int32))
