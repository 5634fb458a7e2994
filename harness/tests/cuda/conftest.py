import inspect
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from support import cuda_standin
from support.commands import Shell

TESTS = Path(__file__).parents[1]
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
