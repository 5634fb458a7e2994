"""The command line, for which a check's time runs out once it has called ``hang``, and no sooner.

A short ``--timeout`` would also end, on a loaded machine, the checks that are meant to finish.
"""

from pathlib import Path

from gpuconform.cli import main
from gpuconform.process.child import Child, TimedOut

PROGRAM = ("-P", __file__)
HANG = """
    def hang():
        Path(f"hanging-{os.getpid()}").touch()
        time.sleep(600)
"""
_receive = Child.receive


def _receive_until_it_hangs(child, seconds, since=None, idle=None):
    if since is None:
        return _receive(child, seconds, since, idle)
    while True:
        hangs = Path(f"hanging-{child.pid}").exists()
        event = _receive(child, 0.1, None, idle)
        if hangs or not isinstance(event, TimedOut):
            return event


if __name__ == "__main__":
    Child.receive = _receive_until_it_hangs
    main()
