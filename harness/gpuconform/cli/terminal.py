"""Standard output and error that outlast their reader: ``gate | head`` must change no verdict."""

import io
import signal
import sys
from typing import Any, TextIO

from gpuconform.process.child import Stop


class _Unfailing(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def outlast_readers() -> None:
    sys.stdout, sys.stderr = _unfailing(sys.stdout), _unfailing(sys.stderr)


def _unfailing(stream: TextIO) -> TextIO:
    if stream not in (sys.__stdout__, sys.__stderr__) or stream is None:
        return stream
    buffer = io.BufferedWriter(_Unfailing(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True)


def stop_on_signals(minutes: float | None = None) -> Stop:
    """Return a stop that a signal requests, or the end of a time limit."""
    stop = Stop()
    if minutes:
        reason = f"stopped at the time limit of {minutes:g} minutes"
        signal.signal(signal.SIGALRM, lambda *_: stop.request(reason))
        signal.setitimer(signal.ITIMER_REAL, minutes * 60)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hang-up is meant to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda n, _: stop.request(f"stopped by {signal.Signals(n).name}"))
    return stop
