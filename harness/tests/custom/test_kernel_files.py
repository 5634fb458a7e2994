"""Users' kernels as they are really written."""

import pytest

from gpuconform.backends.cuda import nvrtc
from gpuconform.loader import Source
from support.drivers import DEBIAN_POCL

OUTPUT = 'groups = 1\ngroup_size = 4\narguments = [{ kind = "output", type = "int32", shape = 4 }]'


def outcomes(shell, device, entries, out="run", **variables):
    tables = (f'[[kernel]]\nname = "{name}"\n{keys}\n{OUTPUT}\n' for name, keys in entries.items())
    (shell.folder / "own.toml").write_text("".join(tables))
    arguments = ["--device", device, "--only", "custom", "--custom", "own.toml", "--out", out]
    shell("run", *arguments, "-k", "kernel[", **variables)
    return [(each.outcome, each.message) for each in shell.load(out).devices[0].checks]


def test_headers_are_found_and_hashed_and_an_unwritten_output_fails(shell):
    (shell.folder / "my src").mkdir()
    source = '#include "step.h"\nkernel void a(global int *o) { o[get_global_id(0)] = STEP; }\n'
    (shell.folder / "my src/k.cl").write_text(source + "kernel void idle(global int *o) {}")
    entries = dict.fromkeys(["a", "idle", "absent"], 'opencl = "my src/k.cl"')
    for out, step in {"old": 3, "new": 4}.items():
        (shell.folder / "my src/step.h").write_text(f"#define STEP {step}")
        assert outcomes(shell, "opencl", entries, out, OCL_ICD_VENDORS=DEBIAN_POCL) == [
            ("pass", ""),
            ("fail", "argument 0 of idle was never written"),
            ("error", "the source of absent has no kernel absent: give `symbol`"),
        ]
    gated = shell("gate", "old", "new")
    assert (gated.returncode, "step.h" in gated.stdout) == (3, True)


@pytest.mark.parametrize(
    ("name", "entry"),
    [("plain", "plain"), ("ops::twice", "_ZN3ops5twiceEPi"), ("times<3>", "_Z5timesILi3EEvPi")],
)
def test_cxx_names_find_their_entries(name, entry):
    source = Source(
        'extern "C" __global__ void plain(int *o) {}\n'
        "namespace ops { __global__ void twice(int *o) {} }\n"
        "template <int N> __global__ void times(int *o) { *o = N; }",
        prelude=False,
    )
    ptx, found = nvrtc.with_entry(source, name, (9, 0))
    assert (found, f".entry {entry}(" in ptx) == (entry, True)
