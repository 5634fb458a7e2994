"""Graphs of commands over several queues, held by user events and watched by callbacks.

Each command copies to a buffer of its own from that of a command which it must follow, so a word
reaches the end of a chain only if all of the chain ran in order.
"""

import ctypes
import itertools
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from gpuconform.backends import ClStatus, DriverError
from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import NO_OP, Api, Handle
from gpuconform.checks import NonconformanceError, assert_equal, refused_with
from gpuconform.checks.export import is_exporting
from gpuconform_suite.shared.opencl_work import Callback, complete, user_event

_QUEUES, _GATES, _WORDS = 3, 3, 1024
_UNORDERED = _QUEUES - 1
_SETTLING_SECONDS = 0.2
_OVERTAKING_SECONDS = 0.001


@dataclass(frozen=True)
class Command:
    queue: int
    kind: str
    after: list[int]
    gates: list[int]
    calls: list[str]
    """What its callback does."""


@dataclass(frozen=True)
class Graph:
    commands: list[Command]
    opening: list[int]
    """The order in which the user events complete."""
    early: int
    """How many of them complete before anything waits for them."""


def _ask_status(api: Api, event: Handle) -> None:
    assert_equal(api.status(event), cl.COMPLETE, "the status that its callback is told")


def _retain(api: Api, event: Handle) -> None:
    api.clRetainEvent(event)
    api.clReleaseEvent(event)


def _ask_time(api: Api, event: Handle) -> None:
    api.number("clGetEventProfilingInfo", event, cl.PROFILING_COMMAND_END)


def _enqueue(api: Api, event: Handle) -> None:
    api.enqueue("clEnqueueMarkerWithWaitList", after=[event])


# The standard forbids a callback only to block, and to make contexts and queues.
_CALLS: dict[str, Callable[[Api, Handle], object]] = {
    "ask its status": _ask_status,
    "retain it": _retain,
    "ask its time": _ask_time,
    "enqueue after it": _enqueue,
    "complete a user event": lambda api, _: complete(api, user_event(api)),
    "make a buffer": lambda api, _: api.buffer(np.zeros(4)),
    "watch it again": lambda api, event: api.clSetEventCallback(event, cl.COMPLETE, NO_OP, None),
}
NESTING = ("watch it again",)
PLAIN_CALLS = tuple(name for name in _CALLS if name not in NESTING)
"""A driver may fail either kind alone, so each is a check of its own."""


@st.composite
def graphs(draw: st.DrawFn, in_callbacks: Sequence[str] = (), has_unordered: bool = False) -> Graph:
    def some(count: int) -> list[int]:
        return draw(st.lists(st.integers(0, count - 1), max_size=2, unique=True)) if count else []

    calls = st.lists(st.sampled_from(in_callbacks), min_size=1, max_size=3)
    commands = [
        Command(
            draw(st.integers(0, _UNORDERED - (not has_unordered))),
            draw(st.sampled_from(["copy", "copy", "marker", "barrier"])),
            some(at),
            some(_GATES) if at else [_GATES - 1],
            draw(calls) if in_callbacks else [],
        )
        for at in range(draw(st.integers(1, 12)))
    ]
    return Graph(commands, list(draw(st.permutations(range(_GATES)))), draw(st.integers(0, 2)))


def pairs() -> dict[str, Graph]:
    """Every two commands on the out-of-order queue, of which a user event holds the first.

    The second waits for nothing, for the first, or for a user event that is complete.
    """
    kinds = "copy", "marker", "barrier"
    waits: dict[str, tuple[list[int], list[int]]]
    waits = {"": ([], []), " after it": ([0], []), " after a user event": ([], [0])}
    return {
        f"a held {first}, then a {second}{wait}": Graph(
            [Command(_UNORDERED, first, [], [2], []), Command(_UNORDERED, second, *lists, [])],
            opening=[0, 1, 2],
            early=1,
        )
        for first, second, (wait, lists) in itertools.product(kinds, kinds, waits.items())
    }


def predecessors(commands: list[Command]) -> list[set[int]]:
    """Return the commands that each must follow, directly or not."""
    found: list[set[int]] = []
    for at, command in enumerate(commands):
        earlier = [each for each in range(at) if commands[each].queue == command.queue]
        awaits_all = command.kind != "copy" and not (command.after or command.gates)
        if command.queue == _UNORDERED and not awaits_all:
            earlier = [each for each in earlier if commands[each].kind == "barrier"]
        direct = {*earlier, *command.after}
        found.append(direct.union(*(found[each] for each in direct)))
    return found


class _Run:
    def __init__(self, api: Api, graph: Graph) -> None:
        self.api, self.graph, self.before = api, graph, predecessors(graph.commands)
        unordered = api.limit(cl.DEVICE_QUEUE_PROPERTIES) & cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
        self.queues = [
            api.with_new_queue(cl.QUEUE_PROFILING_ENABLE | unordered * (at == _UNORDERED))
            for at in range(_QUEUES)
        ]
        self.gates = [user_event(api) for _ in range(_GATES)]
        self.origin = api.buffer(np.full(_WORDS, 1, np.uint32))
        self.cells = {
            at: api.buffer(np.zeros(_WORDS, np.uint32))
            for at, command in enumerate(graph.commands)
            if command.kind == "copy"
        }
        self.events: list[Handle] = []
        self.callbacks: list[Callback] = []
        self._flushes: list[threading.Thread] = []

    def start(self, may_flush: bool) -> None:
        for gate in self.graph.opening[: self.graph.early]:
            complete(self.api, self.gates[gate])
        for at, command in enumerate(self.graph.commands):
            self.events.append(self._enqueue(at, command))
            if command.calls:
                self._watch(command)
        for queue in self.queues if may_flush else ():  # Nothing forbids clFlush to wait.
            flush = threading.Thread(target=queue.result, args=("clFlush", queue.queue))
            self._flushes.append(flush)
            flush.start()

    def _enqueue(self, at: int, command: Command) -> Handle:
        api = self.queues[command.queue]
        after = [*(self.events[n] for n in command.after), *(self.gates[n] for n in command.gates)]
        if command.kind != "copy":
            return api.enqueue(f"clEnqueue{command.kind.title()}WithWaitList", after=after)
        source = self.cells.get(max(self.before[at] & self.cells.keys(), default=-1), self.origin)
        return api.enqueue(
            "clEnqueueCopyBuffer", source, self.cells[at], 0, 0, 4 * _WORDS, after=after
        )

    def _watch(self, command: Command) -> None:
        def act(event: int, status: int, _: int) -> Exception | None:
            try:
                assert_equal(status, cl.COMPLETE, "the status that a callback is given")
                for name in command.calls:
                    if name != "ask its time" or command.kind == "copy":
                        _CALLS[name](self.api, Handle(event))
            except (NonconformanceError, DriverError) as error:
                return error
            return None

        self.callbacks.append(Callback(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p, look=act))
        self.api.clSetEventCallback(self.events[-1], cl.COMPLETE, self.callbacks[-1], None)

    def open(self, gates: list[int], seconds: float = _OVERTAKING_SECONDS) -> None:
        """Complete user events in turn. Before each, nothing that it holds may have ended."""
        commands, early = self.graph.commands, []
        for gate in gates:
            time.sleep(seconds)
            for at, event in enumerate(self.events):
                is_held = any(gate in commands[each].gates for each in (at, *self.before[at]))
                if is_held and (status := self.api.status(event)) <= cl.COMPLETE:
                    message = f"command {at} ended before a user event that holds it"
                    early.append(NonconformanceError("early", message, actual=status))
            if early and is_exporting():  # The script ends with that query.
                break
            complete(self.api, self.gates[gate])
        if early:
            raise early[0]

    def settle(self, commands: list[int]) -> None:
        """Give commands a moment to end. A driver may hold them with the rest of their batch."""
        deadline = time.monotonic() + _SETTLING_SECONDS
        for at in commands:
            while self.api.status(self.events[at]) > cl.COMPLETE and time.monotonic() < deadline:
                time.sleep(0.001)

    def ending(self, at: int) -> int:
        """Return a command's last status. A call that blocks might wait for other commands too."""
        while (status := self.api.status(self.events[at])) > cl.COMPLETE:
            self.flush()
            time.sleep(0.002)
        return status

    def flush(self) -> None:
        for flush in self._flushes:
            flush.join()
        for queue in self.queues:
            queue.result("clFlush", queue.queue)


def complete_all(
    api: Api, graph: Graph, may_flush: bool, seconds: float = _OVERTAKING_SECONDS
) -> None:
    """A command gets ``seconds`` to overtake each user event."""
    run = _Run(api.with_new_queue(), graph)
    run.start(may_flush)
    run.open(graph.opening[graph.early :], seconds)
    run.flush()
    api.clWaitForEvents(len(run.events), run.events)
    for callback in run.callbacks:
        if error := callback.calls.get():
            raise error
    for queue in (*run.queues, run.api):
        api.clFinish(queue.queue)
    assert_equal(set(map(api.status, run.events)), {cl.COMPLETE}, "the statuses")
    stale = [at for at, cell in run.cells.items() if not api.read(cell, np.uint32, _WORDS).all()]
    assert_equal(stale, [], "the copies that ran before a command that they must follow")
    for callback in run.callbacks:
        callback.require_silent("a callback ran twice")


def fail_last(api: Api, graph: Graph, may_flush: bool) -> None:
    """Once the last user event fails, the standard says only what becomes of its waiters."""
    run = _Run(api.with_new_context(), graph)
    run.start(may_flush)
    *others, last = graph.opening[graph.early :]
    run.open(others)
    waiters = {at for at, command in enumerate(graph.commands) if last in command.gates}
    free = [at for at, before in enumerate(run.before) if not waiters & {at, *before}]
    run.settle(free if may_flush else [])  # Or the outcome would be that of a race.
    complete(api, run.gates[last], -1)
    run.flush()
    for at in sorted(waiters):
        if not run.before[at] & waiters and run.ending(at) == cl.COMPLETE:
            message = f"command {at} waits for a failed event, and ends as CL_COMPLETE"
            raise NonconformanceError("wrong-value", message, actual=cl.COMPLETE)


def fail_first(api: Api, graph: Graph, may_flush: bool, call: str) -> None:
    """A blocking command joins the graph, and waits also for a user event that has failed."""
    run = _Run(api.with_new_context(), graph)
    complete(api, failed := user_event(run.api), -1)
    run.start(may_flush)
    run.open(graph.opening[graph.early :])
    run.flush()
    queue, host = run.queues[graph.commands[-1].queue], np.zeros(1, np.uint32)
    buffer, waits = run.api.buffer(host), (2, [run.events[-1], failed], None)
    with refused_with(ClStatus.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST):
        if call == "clEnqueueMapBuffer":
            queue.address(call, queue.queue, buffer, True, cl.MAP_READ, 0, 4, *waits)
        else:
            queue.call(call, queue.queue, buffer, True, 0, 4, host, *waits)
