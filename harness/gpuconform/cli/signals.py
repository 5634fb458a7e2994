"""Turning Ctrl-C and termination into an orderly stop."""

import signal

from gpuconform.runner.process import Stop


def stop_on_signals() -> Stop:
    stop = Stop()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hang-up is meant to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda n, _: stop.request(f"stopped by {signal.Signals(n).name}"))
    return stop
