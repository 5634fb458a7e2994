"""Running the real command line, as a user would."""

import os
import subprocess
import sys
import textwrap

from gpuconform.report.store import load_run
from support.drivers import POCL

PREAMBLE = """\
import os, sys, time
from pathlib import Path
import numpy as np
import pytest
from hypothesis import given, strategies as st
from gpuconform.checks import *
from gpuconform.loader import Source
"""


class Shell:
    """A scratch folder in which commands see one OpenCL driver, and their own store and locks."""

    def __init__(self, folder, program=("-m", "gpuconform")):
        self.folder, self._program = folder, program
        self.variables = {
            "OCL_ICD_VENDORS": POCL,
            "GPUCONFORM_LOCK_DIR": str(folder / "locks"),
            "GPUCONFORM_STORE": str(folder / "store"),
        }

    def start(self, *arguments, **variables):
        return subprocess.Popen(
            [sys.executable, *self._program, *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, **self.variables, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def __call__(self, *arguments, **variables):
        process = self.start(*arguments, **variables)
        output, _ = process.communicate(timeout=900)
        assert "Traceback" not in output, output
        return subprocess.CompletedProcess(arguments, process.returncode, output)

    def own_checks(self, source, device="host", out="run"):
        """Write a user's test file, and return the arguments that run it alone."""
        path = self.folder / "test_own.py"
        path.write_text(PREAMBLE + textwrap.dedent(source))
        selection = ["--device", device, "--only", "custom", "--custom", path, "-k", "test_own.py"]
        return ["run", "--profile", "smoke", *selection, "--out", out]

    def load(self, out="run"):
        return load_run(self.folder / out)

    def results(self, out="run"):
        """Return the first device's results by check name."""
        return {check.id.partition(".")[2]: check for check in self.load(out).devices[0].checks}
