"""The stages are the kernels that they are named for, and rewrites keep their meaning."""

import numpy as np
import pytest

from gpuconform_suite.compiler.chains import Chain
from gpuconform_suite.compiler.rewrites import REWRITES
from gpuconform_suite.compiler.stages import OF_POWERS_OF_TWO, STAGES
from gpuconform_suite.shared.random_programs.frame import Limits
from gpuconform_suite.shared.random_programs.verify import fault_in

REFERENCES = {
    **dict.fromkeys(
        ["interleaved-sum", "serial-sum"], lambda x: np.full_like(x, x.sum(dtype="u4"))
    ),
    **dict.fromkeys(["scan", "tree-scan"], lambda x: np.cumsum(x, dtype="u4")),
    **dict.fromkeys(["bitonic-sort", "odd-even-sort", "rank-sort"], np.sort),
    "folded-maximum": lambda x: x.max() - x,
    "histogram": lambda x: np.bincount(x % len(x), minlength=len(x)),
    "reversal": lambda x: x[::-1],
    "power": lambda x: [pow(3, int(n) & 255, 257) for n in x],
}


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_is_defined_in_every_shape_and_agrees_with_numpy(stage):
    for shape in ["even"] if stage in OF_POWERS_OF_TWO else ["even", "odd", "plane", "one"]:
        program = Chain(stage, shape, (stage,), ()).program(Limits(uneven_loops=False))
        size = program.launch.threads.volume
        given, results = program.arguments()["in"][:size], program.expected()["out"][:size]
        if reference := REFERENCES.get(stage):
            assert results.tolist() == list(reference(given))


@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_rewrite_changes_the_text_and_not_the_results(opencl, rewrite):
    plain = Chain("seed", "odd", ("scan", "odd-even-sort"), ())
    before, after = (c.program(Limits()) for c in (plain, plain._replace(rewrites=(rewrite,))))
    assert after.text() != before.text()
    assert np.array_equal(after.expected()["out"], before.expected()["out"])
    assert fault_in(opencl, after) is None
