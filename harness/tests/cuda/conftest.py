import inspect
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from gpuconform.areas import SUITE_ROOT
from support import cuda_standin
from support.commands import Shell

TESTS = Path(__file__).parents[1]
FEATURES = """
    CAN_USE_64_BIT_STREAM_MEM_OPS CLUSTER_LAUNCH COOPERATIVE_LAUNCH HOST_REGISTER_SUPPORTED
    GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED
    IPC_EVENT_SUPPORTED MAXIMUM_SURFACE2D_WIDTH MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH
    MAXIMUM_TEXTURE2D_WIDTH VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
"""
CHILD = """
import pickle, runpy, sys
from gpuconform.backends import load_driver
path, name, result = sys.argv[1:]
scenario = runpy.run_path(path)[name]
with open(result, "wb") as file:
    pickle.dump(scenario(load_driver("cuda")), file)
"""


@pytest.fixture(scope="session")
def standin(tmp_path_factory):
    """Return the variables that put a process over the stand-in, with the given settings."""
    folder = tmp_path_factory.mktemp("standin")
    return lambda **settings: cuda_standin.environment(folder, **settings)


@pytest.fixture
def over_standin(standin, tmp_path):
    """Call a function of the test's module with the CUDA driver, in a process of its own."""

    def call(scenario, **settings):
        result = tmp_path / "result"
        arguments = [inspect.getfile(scenario), scenario.__name__, result]
        command = [sys.executable, "-c", CHILD, *arguments]
        variables = standin(**settings)
        child = subprocess.run(command, cwd=TESTS, env=variables, capture_output=True, text=True)
        assert child.returncode == 0, child.stderr
        return pickle.loads(result.read_bytes())

    return call


@pytest.fixture
def shell(standin, tmp_path):
    """The command line on a machine with the stand-in."""
    shell = Shell(tmp_path)
    shell.variables |= dict(standin().items() - os.environ.items())
    return shell


@pytest.fixture(scope="session")
def traced(standin, tmp_path_factory):
    """Run checks on a GPU with every feature, and return the trace."""
    features = cuda_standin.claiming(FEATURES)

    def run(*arguments, **variables):
        trace = tmp_path_factory.mktemp("trace") / "trace.json"
        variables |= standin(small_work=1, trace=trace, **features)
        variables["PYTHONPATH"] += f"{os.pathsep}{TESTS}"
        command = [sys.executable, "-m", "pytest", "-p", "support.cuda_standin.tracing"]
        command += ["-c", "pytest.ini", "--device", "cuda", *arguments]
        subprocess.run(command, cwd=SUITE_ROOT, env=variables, check=False)
        return json.loads(trace.read_text())

    return run
