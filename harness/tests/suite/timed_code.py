"""A pytest plugin that writes down a digest of what each benchmark runs while it is timed.

Comments, docstrings, annotations and the file that a function lies in make no difference.
`python -m suite.timed_code` stores the digests. It refuses a new digest under an old revision,
unless `--same` says that the benchmark still measures the same.
"""

import ast
import gc
import hashlib
import inspect
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from gpuconform.areas import SUITE_ROOT
from gpuconform.checks import catalog, measure, sampling
from gpuconform.checks.context import current_target
from support import cuda_standin
from support.drivers import POCL

STORED = Path(__file__).with_name("timed_code.txt")
BACKENDS = ("cuda", "opencl", "host")
HARNESS = Path(measure.__file__).parents[1]
CLOCKS = (sampling.Sampler, measure.Measure, measure.control, measure._control_seconds)

digests = {}


def essence(source):
    tree = ast.parse(textwrap.dedent(source))
    for node in ast.walk(tree):
        for name in {"annotation", "returns"} & set(vars(node)):
            setattr(node, name, ast.Constant(None))
        if isinstance(getattr(node, "body", None), list):
            node.body = [each for each in node.body if not _says_nothing(each)]
    return ast.unparse(tree)


def _says_nothing(node):
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Import | ast.ImportFrom)


def code_run_by(operation):
    """Return the source of our named functions that a call runs."""
    seen = set()
    gc.collect()
    sys.setprofile(lambda frame, *_: seen.add(frame.f_code))
    try:
        operation()
    finally:
        sys.setprofile(None)
    ours = [c for c in seen if Path(c.co_filename).is_relative_to(HARNESS.parents[1])]
    return [
        inspect.getsource(code)
        for code in ours
        if code.co_name[0] != "<" and "site-packages" not in code.co_filename
        if code.co_filename != __file__
    ]


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if item.stash[catalog.PLANNED].primary]


def pytest_runtest_setup(item):
    planned, backend = item.stash[catalog.PLANNED], current_target().backend

    def trace(self, operation, *, clock="device", setup=None, **facts):
        sources = [inspect.getsource(each) for each in CLOCKS if each is not measure.Measure]
        for is_traced in (False, clock != "device" or backend == "host"):
            setup and setup()
            sources += code_run_by(operation) if is_traced else [operation()] * 0
        if backend == "host":  # What Numba compiles is no call to Python.
            sources += [path.read_text() for path in HARNESS.glob("rnn/host/*.py")]
        text = "\n".join([clock, facts["unit"], *sorted(set(map(essence, sources)))])
        digest = hashlib.sha256(text.encode()).hexdigest()[:10]
        digests[f"{backend} {planned.id}"] = f"r{planned.revision} {digest}"

    measure.Measure.__call__ = trace


def pytest_unconfigure():
    lines = (f"{name} {value}\n" for name, value in sorted(digests.items()))
    Path(os.environ["TIMED_CODE"]).write_text("".join(lines))


def traced(backend):
    """Return each gating benchmark's revision and digest, by its backend and id."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "digests")
        variables = os.environ | {"OCL_ICD_VENDORS": POCL}
        if backend == "cuda":
            variables = cuda_standin.environment(Path(scratch), small_work=1, devices=1)
        paths = [str(Path(__file__).parents[1]), variables.get("PYTHONPATH", "")]
        variables |= {"TIMED_CODE": str(out), "PYTHONPATH": os.pathsep.join(paths)}
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "suite.timed_code",
            "-c",
            "pytest.ini",
        ]
        command += ["--device", backend, "benchmarks", "runtime/process/test_costs.py"]
        subprocess.run(command, cwd=SUITE_ROOT, env=variables, check=True)
        return parsed(out)


def parsed(path):
    rows = (line.rsplit(" ", 2) for line in path.read_text().splitlines())
    return {name: (revision, digest) for name, revision, digest in rows}


if __name__ == "__main__":
    old = parsed(STORED) if STORED.exists() else {}
    new = {name: value for backend in BACKENDS for name, value in traced(backend).items()}
    unrevised = [n for n in new if n in old and old[n] != new[n] and old[n][0] == new[n][0]]
    if unrevised and "--same" not in sys.argv:
        sys.exit(f"Raise @revision, or give --same, for: {', '.join(unrevised)}")
    STORED.write_text("".join(f"{name} {' '.join(new[name])}\n" for name in sorted(new)))
