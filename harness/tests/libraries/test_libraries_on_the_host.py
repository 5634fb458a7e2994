"""The checks of CuPy and Numba, with NumPy and Numba's simulator in their place."""

import inspect
import itertools
import sys
from contextlib import nullcontext
from importlib.machinery import ModuleSpec
from types import ModuleType
from types import SimpleNamespace as Namespace

import numba
import numpy as np
import pytest

from gpuconform.backends import DriverError, ToolchainError
from gpuconform.backends.cuda import packages
from gpuconform.backends.optional import MissingLibraryError, array_library
from gpuconform.checks import NonconformanceError
from gpuconform.checks.requirements import Lacking
from gpuconform.target import DeviceClass, backend_named
from gpuconform_suite.libraries import test_arrays, test_cupy, test_numba

GPU = Namespace(
    backend=backend_named("cuda"),
    device_class=DeviceClass.INTERPRETER,
    ordinal=0,
    synchronize=lambda: None,
)


class StatusError(RuntimeError):
    def __init__(self, status):
        self.status = status


class Idle(nullcontext):
    """A device, stream, event, pool or cache, for work that is finished as soon as it is given."""

    def __init__(self, *_, **__):
        super().__init__(self)

    synchronize = wait_event = free_all_blocks = clear = record = lambda self, *_: self


def module_named(monkeypatch, name):
    module = ModuleType(name)
    module.__spec__ = ModuleSpec(name, None)
    monkeypatch.setitem(sys.modules, name, module)
    return module


@pytest.fixture
def cupy(monkeypatch):
    module = module_named(monkeypatch, "cupy")
    module.__getattr__ = lambda name: getattr(np, name)
    module.asarray = module.asnumpy = np.array
    module.get_default_memory_pool = Idle
    module.fft = Namespace(**vars(np.fft), config=Namespace(get_plan_cache=Idle))
    module.cuda = Namespace(
        **dict.fromkeys(("Device", "Stream", "get_current_stream"), Idle),
        runtime=Namespace(CUDARuntimeError=StatusError),
        driver=Namespace(CUDADriverError=StatusError),
        memory=Namespace(OutOfMemoryError=MemoryError),
        compiler=Namespace(CompileException=SyntaxError),
    )
    monkeypatch.setattr(packages, "load", lambda _: None)
    return module


@pytest.fixture
def simulator(monkeypatch):
    from numba.cuda import simulator

    module_named(monkeypatch, "numba_cuda")
    monkeypatch.setattr(numba, "cuda", simulator)
    monkeypatch.setattr(packages, "load", lambda _: None)
    return simulator


def checks_of(*modules):
    """Yield each check with each set of its parameters."""
    functions = [f for m in modules for name, f in vars(m).items() if name.startswith("test_")]
    for check in functions:
        tables = [m.args for m in getattr(check, "pytestmark", ()) if m.name == "parametrize"]
        for rows in itertools.product(*(table for _, table in tables)):
            arguments = {}
            for (names, _), row in zip(tables, rows, strict=True):
                row = row.values[0] if hasattr(row, "values") else row
                arguments |= (
                    {names: row} if isinstance(names, str) else dict(zip(names, row, strict=True))
                )
            yield pytest.param(check, arguments, id=f"{check.__name__}{[*arguments.values()]}")


@pytest.mark.parametrize(("check", "arguments"), list(checks_of(test_arrays, test_cupy)))
def test_check_passes_on_numpy_and_fails_on_one_wrong_element(cupy, check, arguments):
    check(GPU, **arguments)
    reads = itertools.count(1)

    def read_wrongly(array):
        result = np.array(array)
        result.flat[-1] += 512 * next(reads)
        return result

    cupy.asnumpy = read_wrongly
    with pytest.raises(NonconformanceError):
        check(GPU, **arguments)


@pytest.mark.parametrize(("check", "arguments"), list(checks_of(test_numba)))
def test_check_passes_on_the_simulator_and_fails_on_a_lost_copy(
    simulator, monkeypatch, check, arguments
):
    check(GPU, **arguments)
    upload = simulator.to_device
    monkeypatch.setattr(simulator, "to_device", lambda array, **_: upload(np.zeros_like(array)))
    with pytest.raises(NonconformanceError):
        check(GPU, **arguments)


def test_what_the_checks_ask_of_cupy_is_in_the_real_one():
    real = pytest.importorskip("cupy", exc_type=ImportError)
    assert "non_blocking" in real.cuda.Stream.__doc__
    assert all(hasattr(real.cuda.Stream, name) for name in ("record", "wait_event"))
    assert hasattr(real.cuda.MemoryPool, "free_all_blocks")
    assert "minlength" in inspect.signature(real.bincount).parameters
    assert callable(real.fft.config.get_plan_cache)
    assert callable(real.random.RandomState.random_sample)
    assert issubclass(real.cuda.memory.OutOfMemoryError, MemoryError)
    assert issubclass(real.cuda.compiler.CompileException, Exception)
    assert real.cuda.runtime.CUDARuntimeError(2).status == 2


@pytest.mark.parametrize(
    ("raised", "ours", "text"),
    [
        (StatusError(700), DriverError, "ILLEGAL_ADDRESS"),
        (StatusError(35), ToolchainError, "newer driver"),
        (MemoryError(), DriverError, "OUT_OF_MEMORY"),
        (SyntaxError("no header"), ToolchainError, "no header"),
        (type("CuFFTError", (RuntimeError,), {})("CUFFT_EXEC_FAILED"), DriverError, "EXEC_FAILED"),
        (RuntimeError("radix_sort: cudaErrorLaunchFailure"), DriverError, "radix_sort"),
        (RuntimeError("our own slip"), RuntimeError, "slip"),
    ],
)
def test_errors_of_cupy_are_blamed_on_their_source(cupy, raised, ours, text):
    with pytest.raises(ours, match=text), array_library(GPU):
        raise raised


def test_missing_libraries_skip_by_name(cupy, monkeypatch):
    def lack(name):
        raise MissingLibraryError(name)

    monkeypatch.setattr(packages, "load", lack)
    with pytest.raises(Lacking, match="cuFFT"):
        test_cupy.test_fft(GPU, "complex64", (8,))
    for module, name, check in [
        ("cupy", "CuPy", test_cupy.test_views_and_broadcasting),
        ("numba_cuda", "numba-cuda", test_numba.test_numba_transfers),
    ]:
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(Lacking, match=name):
            check(GPU)
