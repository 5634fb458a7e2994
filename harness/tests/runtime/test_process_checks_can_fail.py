import ctypes
import os
import subprocess
import threading
from contextlib import ExitStack

import pytest

from gpuconform.checks import NonconformanceError
from gpuconform_suite.runtime.process import test_process as process

FLUSHING = "#include <xmmintrin.h>\nvoid set(int bits) { _mm_setcsr(_mm_getcsr() ^ bits); }"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(process, "_SETTLING_SECONDS", 0)


def open_a_file(stack):
    stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))


def start_a_thread(stack):
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    stack.callback(thread.join)
    stack.callback(done.set)


@pytest.mark.parametrize(
    ("leak", "what"), [(open_a_file, "descriptors"), (start_a_thread, "threads")]
)
def test_a_leak_in_each_cycle_fails(leak, what):
    with ExitStack() as stack, pytest.raises(NonconformanceError, match=what):
        process.require_steady_counts(lambda: leak(stack))


def test_a_pool_that_fills_up_is_no_leak():
    room = iter(range(8))
    with ExitStack() as stack:
        process.require_steady_counts(lambda: next(room, None) is None or start_a_thread(stack))
    assert next(room, None) is None


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it sets the bits of MXCSR")
def test_each_change_of_the_floating_point_mode_shows(tmp_path):
    library = tmp_path / "mode.so"
    subprocess.run(
        ["gcc", "-shared", "-xc", "-", "-o", library], input=FLUSHING.encode(), check=True
    )
    toggle, usual = ctypes.CDLL(library).set, process.floating_point_mode()
    changes = {0x8000: "flushes results", 0x40: "flushes operands", 0x6000: "rounding of sums"}
    for bits, name in changes.items():
        toggle(bits)
        try:
            changed = process.floating_point_mode()
        finally:
            toggle(bits)
        assert changed[name] != usual[name]
