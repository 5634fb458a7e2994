"""Workers that are forked from a server are as separate as new interpreters."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from gpuconform.process.child import Child, Exited, InterruptedRunError, Stop
from gpuconform.process.forks import ForkServers
from support.processes import is_gone, wait_until

MODULE = """
import os, sys, tempfile, time
from gpuconform.process.serving import serve
import gpuconform.checks.worker

AT_IMPORT = tempfile.gettempdir()

def work(request, send):
    seen = getattr(sys, "left_behind", None)
    sys.left_behind = request
    loaded = [n for n in ("pyopencl", "cuda", "cupy", "numba", "llvmlite") if n in sys.modules]
    send([seen, os.environ.get("DRIVER"), tempfile.gettempdir(), loaded])
    print(request, file=sys.stderr, flush=True)
    os.abort() if request == "crash" else time.sleep(600)

if __name__ == "__main__":
    serve(str, work)
"""


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forks")
    (folder / "toy_worker.py").write_text(MODULE)
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))

    def start(request, **variables):
        environment = {**os.environ, "PYTHONPATH": path, **variables}
        return Child("toy_worker", request, list, environment, Stop(), forks)

    with ForkServers("toy_worker") as forks:
        start.forks = forks
        yield start


def server_of(child):
    return psutil.Process(child.pid).parent().parent()


def test_each_has_its_own_variables_and_state_and_no_binding(start, tmp_path):
    with start("wait", DRIVER="old") as first, start("wait", TMPDIR=str(tmp_path)) as second:
        assert first.receive(60)[:2] == [None, "old"]
        assert second.receive(60) == [None, None, str(tmp_path), []]
        assert server_of(first) == server_of(second)
    assert is_gone(first.pid)
    assert is_gone(second.pid)


def test_closed_servers_are_gone_and_a_later_worker_gets_a_new_one(start):
    servers = []
    for _ in range(2):
        with start("wait") as child:
            child.receive(60)
            servers.append(server_of(child).pid)
        start.forks.close()
        assert is_gone(servers[-1])
    assert len(set(servers)) == 2


def test_a_crash_is_told_by_its_signal_and_its_last_words(start):
    with start("crash") as child:
        child.receive(60)
        assert child.receive(60) == Exited(-signal.SIGABRT)
        assert child.take_stderr() == "crash"


def test_one_that_cannot_be_killed_is_abandoned_by_its_process_id(start, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "killpg", lambda *_: None)
        patch.setattr("gpuconform.process.child._KILL_SECONDS", 0.05)
        with start("wait") as child:
            child.receive(60)
    assert child.abandoned
    os.kill(child.pid, signal.SIGKILL)


def test_another_library_path_gets_a_new_server_whose_end_is_no_drivers_crash(start, tmp_path):
    with start("wait", LD_LIBRARY_PATH=str(tmp_path)) as child:
        child.receive(60)
        server = server_of(child)
        assert f"LD_LIBRARY_PATH={tmp_path}" in Path(f"/proc/{server.pid}/environ").read_text()
        server.kill()
        with pytest.raises(InterruptedRunError, match="starts workers"):
            child.receive(60)
        wait_until(lambda: is_gone(child.pid))
