"""Saving processes and contexts when several GPUs run their benchmarks."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from gpuconform.process.child import Child
from gpuconform.runner.job import Job


class Turns:
    """Workers start together, and once all are waiting, each has the machine to itself."""

    def __init__(self, workers: int) -> None:
        self._busy = workers
        self._calm = threading.Condition()
        self._turn = threading.Lock()

    @contextmanager
    def joined(self) -> Iterator[Callable[[], None]]:
        """Yield what waits for this thread's turn, which then lasts to the end of the block."""
        has_turn = False

        def take() -> None:
            nonlocal has_turn
            if not has_turn:
                self._arrive()
                with self._calm:
                    self._calm.wait_for(lambda: not self._busy)
                has_turn = self._turn.acquire()

        try:
            yield take
        finally:
            self._turn.release() if has_turn else self._arrive()

    def _arrive(self) -> None:
        with self._calm:
            self._busy -= 1
            self._calm.notify_all()


class Relay(ExitStack):
    """Hands a worker on from one GPU to the next, with the contexts that it has made."""

    def __init__(self) -> None:
        super().__init__()
        self._kept: tuple[Job, Child] | None = None
        self._last_devices: dict[Child, str] = {}

    def abandoned(self) -> dict[str, Child]:
        """Return the workers that outlived being killed, by the device that each served last."""
        return {name: child for child, name in self._last_devices.items() if child.abandoned}

    def worker_for(self, job: Job, start: Callable[[], Child]) -> Child:
        """Only a worker that has the same driver and has collected the same files can go on."""
        kept, self._kept = self._kept, None
        if kept and _setting(kept[0]) == _setting(job):
            del self._last_devices[kept[1]]
            kept[1].send(job)
            return kept[1]
        self.close()
        return self.enter_context(start())

    def keep(self, job: Job, child: Child, device_id: str) -> None:
        self._kept, self._last_devices[child] = (job, child), device_id


def _setting(job: Job) -> object:
    return job.target.backend, job.target.variables, job.sources
