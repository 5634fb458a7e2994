"""Takes the place of pynvml on the search path, and leaves the real one with our answers."""

import os
import runpy
import sys
from importlib import metadata, util
from pathlib import Path

spec = util.spec_from_file_location(
    "pynvml", metadata.distribution("nvidia-ml-py").locate_file("pynvml.py")
)
real = sys.modules["pynvml"] = util.module_from_spec(spec)
spec.loader.exec_module(real)
answers = runpy.run_path(Path(__file__).parents[1] / "answers.py")
answers["install"](real, Path(os.environ["NVML_STANDIN"]), setattr)
