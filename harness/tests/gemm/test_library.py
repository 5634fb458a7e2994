from dataclasses import replace

import msgspec
import pytest
import yaml

from gpuconform.gemm import Gemm, GemmProblem, LibraryError, NoSolutionError, Op, types
from gpuconform.gemm.hardware import Hardware
from gpuconform.gemm.library import OVERRIDE_VARIABLE, libraries_for, load_library
from gpuconform.gemm.predicates import Predicate

GPU = Hardware(
    architecture="unknown",
    backend="opencl",
    is_cpu=False,
    cores=8,
    local_memory=32768,
    group_limit=256,
    capabilities=frozenset({"fp64"}),
)
PROBLEM = GemmProblem(types.FLOAT, 12, 10, 8, batch=6, lda=16, ldd=13, beta=1)


def solution(index, **changes):
    tile = {"WorkGroup": [4, 4, 1], "ThreadTile": [1, 1], "DepthU": 4}
    return {"Index": index, "Types": "float", "Style": "LocalTile", **tile, **changes}


def single(index):
    return {"type": "Single", "index": index}


def write(folder, tree, solutions=None):
    document = {"solutions": solutions or [solution(i) for i in range(3)], "library": tree}
    (folder / "TensileLibrary.yaml").write_text(yaml.safe_dump(document))
    return folder


def indices(folder, problem=PROBLEM, steps=None):
    found = load_library(folder).candidates(GPU, problem, [] if steps is None else steps)
    return [each.index for each in found]


def selected(hardware, problem):
    return next(
        (library.name, found)
        for library in libraries_for(hardware)
        for found in library.candidates(hardware, problem, [])
    )


@pytest.mark.parametrize(
    ("name", "true_for", "false_for"),
    [
        ("Architecture", "unknown", "gfx900"),
        ("TypesEqual", "float", "double"),
        ("HighPrecisionAccumulate", False, True),
        ("OperationIdentifierEqual", "Contraction_l_Ailk_Bljk_Cijk_Dijk", "other"),
        ("FreeSizeAMultiple", 6, 5),
        ("FreeSizeBMultiple", 5, 6),
        ("FreeSizeBAtMost", 10, 9),
        ("BoundSizeMultiple", 8, 3),
        ("BatchSizeMultiple", 3, 4),
        ("BatchSizeEqual", 6, 3),
        ("MaxProblemSizeGreaterThan", 11, 12),
        ("LeadingFreeSizesGreaterOrEqual", 10, 11),
        ("StrideAEqual", 16, 12),
        ("StrideBEqual", 8, 10),
        ("And", [{"type": "BetaOne"}], [{"type": "TruePred"}, {"type": "BetaZero"}]),
    ],
)
def test_predicates(name, true_for, false_for):
    assert Predicate(name, true_for, index=1).holds(GPU, PROBLEM)
    assert not Predicate(name, false_for, index=1).holds(GPU, PROBLEM)


@pytest.mark.parametrize("name", ["CDStridesEqual", "LDCEqualsLDD"])
def test_predicates_on_d(name):
    assert Predicate(name).holds(GPU, replace(PROBLEM, ldd=None))
    assert not Predicate(name).holds(GPU, PROBLEM)


@pytest.mark.parametrize(
    ("distance", "order"),
    [("Euclidean", [1, 0, 2]), ("Manhattan", [0, 1, 2]), ("Ratio", [0, 2, 1])],
)
def test_matching_goes_by_distance(tmp_path, distance, order):
    keys = [[21, 10, 6, 8], [6, 4, 6, 8], [36, 10, 6, 8]]
    table = [{"key": key, "value": single(i), "speed": i} for i, key in enumerate(keys)]
    assert (
        indices(write(tmp_path, {"type": "Matching", "distance": distance, "table": table}))
        == order
    )


def test_ties_go_to_the_earlier_row_and_unsuitable_ones_are_explained(tmp_path):
    table = [{"key": [1, 1, 1, 1], "value": single(index)} for index in (0, 2, 1)]
    solutions = [solution(0, ProblemPredicate={"type": "BetaZero"}), solution(1), solution(2)]
    steps = []
    write(tmp_path, {"type": "Matching", "table": table}, solutions)
    assert indices(tmp_path, steps=steps) == [2, 1]
    assert any(step.endswith("needs BetaZero") for step in steps)


def test_a_problem_map_has_no_fallback(tmp_path):
    operations = {PROBLEM.contraction.identifier: single(1)}
    write(tmp_path, {"type": "ProblemMap", "property": "OperationIdentifier", "map": operations})
    assert indices(tmp_path) == [1]
    assert indices(tmp_path, replace(PROBLEM, op_b=Op.T)) == []


def rows(predicate):
    return {"type": "Problem", "rows": [{"predicate": predicate, "library": single(0)}]}


@pytest.mark.parametrize(
    ("tree", "solutions", "cause"),
    [
        (single(9), None, "no solution with Index 9"),
        (single(0), [solution(0), solution(0)], "same Index"),
        ({"type": "Forest"}, None, "Forest"),
        (rows({"type": "Lucky"}), None, "unknown predicate 'Lucky'"),
        (rows({"type": "BoundSizeMultiple", "value": 0}), None, "BoundSizeMultiple"),
        ({"type": "Matching", "table": [{"key": [1], "value": single(0)}]}, None, "4 sizes"),
        (single(0), [solution(0, VectorWidth=2)], "divides ThreadTile"),
        (single(0), [solution(0, Types="quad")], "quad"),
        (single(0), [solution(0, Depth=4)], "unknown field `Depth`"),
        (single(0), [solution(0, Types="half", GlobalSplitU=2)], "16-bit output"),
    ],
)
def test_a_malformed_library_names_the_cause(tmp_path, tree, solutions, cause):
    with pytest.raises(LibraryError, match=cause):
        load_library(write(tmp_path, tree, solutions))


@pytest.mark.parametrize("text", [None, b"", b"a: [", b"\xff\x00", b"library: &a {rows: [*a]}"])
def test_an_unreadable_library_names_the_file(tmp_path, text):
    if text is not None:
        (tmp_path / "TensileLibrary.yaml").write_bytes(text)
    with pytest.raises(LibraryError, match=r"TensileLibrary\.yaml"):
        load_library(tmp_path)


@pytest.mark.parametrize("kind", types.ALL, ids=lambda kind: kind.name)
def test_every_device_gets_a_solution(kind):
    large = GemmProblem(kind, 4096, 4096, 4096, Op.C)
    assert selected(GPU, large)[0] == "generic"
    assert selected(replace(GPU, group_limit=32), replace(large, m=1))[1].threads <= 32
    for bits in (128, 256, 512):
        cpu = replace(GPU, architecture=f"cpu{bits}", is_cpu=True, local_memory=2**18)
        name, found = selected(cpu, large)
        assert name == f"cpu{bits}"
        assert 8 * found.vector_width * kind.scalar.size // kind.parts == bits


@pytest.mark.parametrize(
    ("capability", "style"),
    [((7, 5), "LocalTile"), ((8, 0), "TensorCore"), ((12, 0), "TensorCore")],
)
def test_bfloat16_gets_tensor_cores_where_they_have_it(capability, style):
    cuda = replace(GPU, backend="cuda", local_memory=49152, compute_capability=capability)
    assert selected(cuda, GemmProblem(types.BFLOAT16, 999, 999, 999))[1].style == style


def test_the_override_comes_first_and_the_choice_is_explained(opencl, tmp_path, monkeypatch):
    monkeypatch.setenv(OVERRIDE_VARIABLE, str(write(tmp_path, rows({"type": "BetaOne"}))))
    selection = Gemm(opencl).plan(PROBLEM).selection
    assert selection.library == "override"
    assert selection.steps[1] == "BetaOne holds"
    assert msgspec.to_builtins(selection.solution)["DepthU"] == 4
    with pytest.raises(NoSolutionError, match="do not hold: BetaOne"):
        Gemm(opencl, [load_library(tmp_path)]).plan(replace(PROBLEM, beta=0))


def test_prediction_sees_whole_waves(tmp_path):
    """A tile twice as tall costs a little less than two, until it leaves cores idle."""
    table = [
        {"index": 0, "microseconds": [1, 0, 0, 1, 0]},
        {"index": 1, "microseconds": [1, 0, 0, 1.8, 0]},
    ]
    solutions = [solution(0), solution(1, ThreadTile=[2, 1])]
    folder = write(tmp_path, {"type": "Prediction", "table": table}, solutions)
    orders = [indices(folder, GemmProblem(types.FLOAT, m, 4, 400)) for m in (32, 64, 68, 128)]
    assert orders == [[0, 1], [1, 0], [0, 1], [1, 0]]
