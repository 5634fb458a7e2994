"""Recording GPUs' errors beside the checks that were running. No driver loads in this process."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from msgspec import convert

from gpuconform.device import Identity
from gpuconform.process.child import Child, InterruptedRunError, Stop
from gpuconform.process.serving import Aborted
from gpuconform.report.identity import by_hardware, has_serial_uuid
from gpuconform.report.model import HardwareEvent, Note
from gpuconform.report.text import listed
from gpuconform.runner.schedule import watcher
from gpuconform.runner.schedule.recorder import Recorder

_START_SECONDS = 30
_FINISH_SECONDS = 10
_MOST_EVENTS = 1000
_SAME_MOMENT_SECONDS = 2


@contextmanager
def watching(recorders: Sequence[Recorder], notes: list[Note]) -> Iterator[None]:
    """Add the errors that GPUs log during the block to their reports, or a note of why not."""
    devices = (recorder.report.device for recorder in recorders)
    gpus = by_hardware([device for device in devices if device.machine or has_serial_uuid(device)])
    if not gpus:
        yield
        return
    request = [convert(gpu[0], Identity, from_attributes=True) for gpu in gpus]
    arrivals: list[tuple[float, HardwareEvent, Recorder]] = []
    users = [[r for r in recorders if r.report.device in gpu] for gpu in gpus]
    own_stop, finishing = Stop(), threading.Event()

    def follow(child: Child, answer: object) -> None:
        with suppress(InterruptedRunError):
            while isinstance(answer, watcher.Watching | watcher.Logged):
                if isinstance(answer, watcher.Logged):
                    recorder = _record(answer.event, users[answer.place])
                    arrivals.append((time.monotonic(), answer.event, recorder))
                answer = child.receive(float("inf"))
        if not finishing.is_set():
            why = answer.message if isinstance(answer, Aborted) else f"its process {answer}"
            notes.append(Note(message=f"The watch for GPU errors ended: {why}.", prominent=True))

    with Child(watcher.__name__, request, watcher.Answer, os.environ, own_stop) as child:
        first = child.receive(_START_SECONDS)
        unwatched = first.unwatched if isinstance(first, watcher.Watching) else {}
        for why in dict.fromkeys(unwatched.values()):
            ids = listed([gpus[place][0].id for place in unwatched if unwatched[place] == why])
            notes.append(
                Note(message=f"Xid errors of {ids} were not watched: {why}.", prominent=True)
            )
        thread = threading.Thread(target=follow, args=[child, first], daemon=True)
        thread.start()
        try:
            yield
        finally:
            finishing.set()
            if thread.is_alive():
                with suppress(ProcessLookupError):
                    os.kill(child.pid, watcher.FINISH)
            thread.join(_FINISH_SECONDS)
            own_stop.request("the run has ended")
            thread.join()
            for moment, event, recorder in arrivals:
                event.check = failure_near(moment, recorder.failures_at) or event.check


def failure_near(moment: float, failures: Sequence[tuple[float, str]]) -> str | None:
    """Name the check that failed at about that time. Several workers may have shared the GPU."""
    gap, check = min(((abs(at - moment), name) for at, name in failures), default=(0, None))
    return check if gap <= _SAME_MOMENT_SECONDS else None


def _record(event: HardwareEvent, users: Sequence[Recorder]) -> Recorder:
    """The drivers of one GPU take turns, so the error belongs to the one that began last."""
    recorder = max(users, key=lambda each: each.last_started_at)
    event.check = recorder.last_started
    if len(recorder.report.events) < _MOST_EVENTS or event.kind != "ecc-corrected":
        recorder.report.events.append(event)
    return recorder
