"""The protocol of sizes that every ``clGet…Info`` follows."""

import numpy as np

from gpuconform.backends import ClStatus, DriverError
from gpuconform.backends.opencl.table import GROUPS, VALUES
from gpuconform.checks import NonconformanceError, OpenCLDevice, assert_equal, refused_with
from gpuconform_suite.shared.opencl_table.calls import Call
from gpuconform_suite.shared.opencl_table.cases import Case
from gpuconform_suite.shared.opencl_table.scene import Scene

_SIZES = {"text": 1, "b": 1, "i": 4, "u": 4, "q": 8, "z": 8, "p": 8, "n": 68}
_SPARE, _UNTOLD = 64, 2**40


def _ask(call: Call, room: int, filler: int | None) -> tuple[int, bytes]:
    """Return the size that the driver tells, and the room that it was given with what follows."""
    size = np.full(1, _UNTOLD, np.uintp)
    memory = np.full(room + 2 * _SPARE, filler or 0, np.uint8)
    call.arguments |= {"room": room, "answer": None if filler is None else memory}
    call.arguments["answer_size"] = size
    call.make()
    return int(size[0]), memory.tobytes()


def require_whole_answer(device: OpenCLDevice, case: Case) -> None:
    call, query = Call(Scene(device), case), VALUES[case.changes["name"]]
    size, unit = _ask(call, 0, None)[0], _SIZES[query.type.removesuffix("[]")]
    is_list = query.type.endswith("[]")
    if size == _UNTOLD or (size % unit if is_list else size < 1 if unit == 1 else size != unit):
        told = "no size" if size == _UNTOLD else f"a size of {size}"
        raise NonconformanceError("wrong-size", f"{told} is told, for a type of {unit} bytes")
    answers = []
    for room, filler in ((size or _SPARE, 0x55), (size + _SPARE, 0xAA)):
        told_size, memory = _ask(call, room, filler)
        assert_equal(told_size, size, "the size that comes with the answer")
        assert_equal(set(memory[room:]), {filler}, "the bytes after the room")
        answers.append(memory[:size])
    if query.type == "text":
        assert_equal([b"\0" in each for each in answers], [True, True], "the text ends in a null")
    elif query.type != "n[]":  # What follows the null of a name is not specified.
        ends = [each[-2:] for each in answers]
        assert_equal(ends == [b"\x55\x55", b"\xaa\xaa"], False, "its end is left unwritten")
    if query.among:
        told_value = int.from_bytes(answers[0], "little", signed=query.type == "i")
        allowed = [each.value for each in GROUPS[query.among].values()]
        assert_equal(told_value in allowed, True, f"{told_value:#x} is a cl_{query.among}")
    call.scene.close()


def require_room_to_be_ignored(device: OpenCLDevice, case: Case) -> None:
    """With no address for the answer, the room does not count."""
    call = Call(Scene(device), case)
    try:
        size = _ask(call, 0, None)[0]
    except DriverError:
        return  # That is another sub-case's failure.
    assert_equal(_ask(call, 1, None)[0], size, f"the size of {case.changes['name']}")
    call.scene.close()


def require_room(device: OpenCLDevice, case: Case) -> None:
    call = Call(Scene(device), case)
    try:
        size = _ask(call, 0, None)[0]
    except DriverError:
        return  # That is the other check's failure.
    if 1 < size < _UNTOLD:
        with refused_with(ClStatus.INVALID_VALUE):
            _ask(call, size - 1, 0x55)
    call.scene.close()
