"""Making the call that a case describes, and judging what comes of it."""

import ctypes
import operator
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import reduce
from typing import Any, cast

import numpy as np

from gpuconform.backends import ClStatus, DriverError
from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl import raw
from gpuconform.backends.opencl.api import Handle, address_of, owned, to_c
from gpuconform.backends.opencl.table import FUNCTIONS, GROUPS, VALUES
from gpuconform.checks import (
    NonconformanceError,
    OpenCLDevice,
    assert_equal,
    current_device,
    refused_with,
    sub_case,
)
from gpuconform.checks.isolated import Isolated
from gpuconform.checks.requirements import Lacking
from gpuconform_suite.shared.foreseen import is_loss_foreseen
from gpuconform_suite.shared.opencl import abandon, api_of
from gpuconform_suite.shared.opencl_table.cases import Case, pairs, queries_of
from gpuconform_suite.shared.opencl_table.scene import Scene

Judge = Callable[[OpenCLDevice, Case], None]
_ASKED_BY = {
    query: name
    for name, each in FUNCTIONS.items()
    if each.answers
    for query in GROUPS[each.answers]
}


def claims(device: OpenCLDevice, version: str) -> bool:
    return "{}.{}".format(*device.version) >= version


def require_version(device: OpenCLDevice, version: str) -> None:
    major, minor = map(int, version.split("."))
    api_of(device, (major, minor))


def _word(value: Any) -> Any:
    return np.frombuffer(value.encode() + b"\0", np.uint8) if isinstance(value, str) else value


class Call:
    """A case's arguments, as objects of a scene."""

    def __init__(self, scene: Scene, case: Case) -> None:
        self.scene, self.case, self.function = scene, case, FUNCTIONS[case.function]
        self.arguments: dict[str, Any] = {}
        first_query = {"name": queries_of(self.function)[0]} if self.function.answers else {}
        texts = first_query | case.changes
        self.arguments = {
            name: self.value(texts.get(name, default))
            for _, name, default in self.function.parameters
        }

    def value(self, text: str) -> Any:
        if "," in text:
            return tuple(_word(self.value(part)) for part in text.split(",") if part)
        if text.startswith("'"):
            return text.strip("'")
        if ":" in text:
            return np.array([self.value(part) for part in text.split(":")], np.uint32)
        if "|" in text:
            return reduce(operator.or_, map(self.value, text.split("|")))
        if text in VALUES:
            return VALUES[text].value
        if text.lstrip("-")[0].isdigit():
            return int(text, 0)
        return self.arguments[text] if text in self.arguments else getattr(self.scene, text)

    def make(self) -> Any:
        """Return what the function returns, or raise its error."""
        name, api = self.case.function, self.scene.api
        # The lists live on: a driver that reads one late would harm the cases that follow.
        self._given = given = [to_c(each) for each in self.arguments.values()]
        if not self.function.has_status_parameter:
            return api.call(name, *given)
        if "status" in self.case.changes:
            return api.result(name, *given)
        return api.address(name, *given[:-1])

    def answer(self, subject: Any, query: str) -> bytes:
        name = _ASKED_BY[query]
        others = [self.value(each.default) for each in FUNCTIONS[name].parameters[1:-4]]
        return self.scene.api.query(name, subject, *others, VALUES[query].value)

    def require_answer(self, subject: Any, query: str, text: str) -> None:
        answer, wanted, kind = self.answer(subject, query), self.value(text), VALUES[query].type
        told: object
        if kind == "text":
            told = raw.as_text(answer)
        elif kind.endswith("[]"):
            told = tuple(np.frombuffer(answer, np.uintp).tolist())
            wanted = tuple(map(address_of, wanted or ()))
            if told == (0,) and not wanted and not claims(self.scene.opencl, "3.0"):
                return  # Until then, a list that was not given may be told as its terminator.
        elif query == "IMAGE_FORMAT":
            told, wanted = answer, wanted.tobytes()
        else:
            told = raw.as_number(answer)
            wanted = address_of(wanted) % 256 ** len(answer) if answer else wanted
        if told != wanted:
            # Addresses differ between runs, so no message has one.
            shown = "something else" if kind[0] == "p" and told else repr(told)
            message = f"CL_{query} must be {text}, and is {shown}"
            raise NonconformanceError("wrong-value", message, expected=text, actual=shown)


def each_case(
    device: OpenCLDevice,
    name: str,
    cases: Iterable[Case],
    judge: Judge,
    together_as: str = "",
) -> None:
    """Judge every case that the device's version and features allow, as sub-cases or as one."""
    function = FUNCTIONS[name]
    require_version(device, max(function.since, "1.2"))
    scene = Scene(device)
    try:
        if function.needs:
            getattr(scene, function.needs)
        Call(scene, Case(name, {}, function.since))  # It skips if the defaults need a feature.
    finally:
        scene.close()

    for case in cases:
        if claims(device, case.since):
            label = together_as or case.name
            sub_case(label, _judge_apart if is_loss_foreseen(label) else _judge, judge, case)


def _judge(judge: Judge, case: Case) -> None:
    with suppress(Lacking):
        judge(cast(OpenCLDevice, current_device()), case)


def _judge_apart(judge: Judge, case: Case) -> None:
    """A call that is known to crash may spoil the heap instead, and so end a later one."""
    with Isolated() as process:
        process.call(_judge, judge, case)


def require_success(device: OpenCLDevice, case: Case, asks_all: bool = True) -> None:
    call = Call(scene := Scene(device), case)
    function, api, event = call.function, scene.api, ctypes.c_void_p()
    tells = pairs(function.tells) if asks_all else {}
    tells |= {key: text for key, text in case.changes.items() if key in VALUES}
    has_event = bool(function.command) and "event" not in case.changes
    if has_event:
        call.arguments["event"] = ctypes.byref(event)
    result = call.make()
    subject = next(iter(call.arguments.values()), None)
    if function.makes:
        subject = owned(case.function, result)
    elif function.has_status_parameter:
        assert_equal(bool(result), True, "the mapping has an address")
        api.clFinish(scene.queue)
        api.clEnqueueUnmapMemObject(
            scene.queue, list(call.arguments.values())[1], result, 0, None, None
        )
    if has_event:
        api.wait(subject := owned(case.function, event.value))
        _require_command_type(call, subject)
        tells |= pairs("EVENT_COMMAND_QUEUE=queue EVENT_CONTEXT=context")
    scene.close()
    if "writes" in case.changes:
        written = int(api.read(scene.buffer, np.uint32, 1)[0])
        assert_equal(written, call.value(case.changes["writes"]), "the buffer's first word")
    _require_answers(call, subject, tells)


def _require_answers(call: Call, subject: Any, tells: dict[str, str]) -> None:
    wrong = []
    for query, text in tells.items():
        try:
            if claims(call.scene.opencl, VALUES[query].since):
                call.require_answer(subject, query, text)
        except NonconformanceError as error:
            wrong.append(str(error))
        except DriverError as error:
            wrong.append(f"CL_{query} is refused with {error.name}")
    if wrong:
        raise NonconformanceError("wrong-answer", "; ".join(wrong))


def _require_command_type(call: Call, event: Handle) -> None:
    types = {
        value.value: name
        for name in call.function.command.split()
        if claims(call.scene.opencl, (value := VALUES[f"COMMAND_{name}"]).since)
    }
    told = call.scene.api.number("clGetEventInfo", event, cl.EVENT_COMMAND_TYPE)
    if types and told not in types:
        message = f"the event's type is {told:#x}, and not CL_COMMAND_{next(iter(types.values()))}"
        raise NonconformanceError("wrong-answer", message)


def require_refusal(device: OpenCLDevice, case: Case) -> None:
    """An invalid command goes behind a gate, which stays shut for good if the driver takes it."""
    call = Call(scene := Scene(device, held=bool(FUNCTIONS[case.function].command)), case)
    with refused_with(*(ClStatus[status] for status in case.statuses)):
        try:
            call.make()
        except DriverError:
            scene.close()
            raise
        abandon(call)


def require_refusal_if_lacking(device: OpenCLDevice, case: Case) -> None:
    scene = Scene(device)
    try:
        getattr(scene, FUNCTIONS[case.function].needs)
    except Lacking:
        require_refusal(device, case)
    scene.close()
