"""Run a command over the stand-in: ``python -m support.cuda_standin gpuconform devices``."""

import subprocess
import sys
import tempfile
from pathlib import Path

from support.cuda_standin import environment

with tempfile.TemporaryDirectory() as folder:
    sys.exit(subprocess.run(sys.argv[1:], env=environment(Path(folder))).returncode)
