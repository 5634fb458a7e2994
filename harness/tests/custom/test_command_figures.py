"""Reading commands from manifests, and figures from their output."""

import pytest

from gpuconform.custom import ManifestError, load_commands
from gpuconform.custom.figures import FigureError, metric_value, result_value
from gpuconform.custom.manifest import MetricEntry, ResultEntry
from gpuconform.custom.output import Transcript
from gpuconform.report.results import disagreement

MANIFEST = """
[[command]]
name = "train"
argv = ["true"]
env = { BATCH = 8, HF_TOKEN = "hf_first_token" }
metrics = [{ name = "rate", regex = 'rate (.+)', unit = "samples/s", better = "higher" }]
results = [{ name = "loss", json = "runs[-1].loss", rtol = 1e-3 }]
"""


def transcript_of(figure, stdout, stderr=""):
    transcript = Transcript(filter(None, [figure.regex]))
    transcript.add(transcript.stdout, stdout.encode())
    transcript.add(transcript.stderr, stderr.encode())
    transcript.close()
    return transcript


def rate(*output):
    metric = MetricEntry(name="rate", regex=r"rate (\S+)", better="higher")
    return metric_value(metric, transcript_of(metric, *output))


def result(output, **fields):
    entry = ResultEntry(name="loss", **fields)
    return result_value(entry, transcript_of(entry, output))


@pytest.mark.parametrize(
    ("output", "value"),
    [
        (["rate 1\nrate 1,234.5\n"], 1234.5),
        (["rate 1\rrate 2e3, loss 4\r\n"], 2000),
        (["rate \x1b[32m12.\x1b[0m"], 12),
        (["", "rate 7"], 7),
        (["rate 3", "rate 7"], 3),
    ],
)
def test_the_last_match_is_the_figure(output, value):
    assert rate(*output) == value


@pytest.mark.parametrize(
    ("output", "complaint"),
    [
        ("speed 4", "missing from the output"),
        ("rate 12,5", "not a number"),
        ("rate 0,125", "not a number"),
        ("rate 0", "above zero"),
        ("rate inf", "finite"),
    ],
)
def test_a_doubtful_figure_is_refused(output, complaint):
    with pytest.raises(FigureError, match=complaint):
        rate(output)


def test_a_figure_is_found_before_a_flood():
    transcript = Transcript([r"rate (\d+)"])
    for data in [b"rate 5\n", *[b"noise\n" * 500_000] * 7, b"the end"]:
        transcript.add(transcript.stdout, data)
    transcript.close()
    assert list(transcript.stdout.matches.values()) == ["5"]
    assert transcript.tail.endswith("the end")
    assert len(transcript.tail) <= 3000


@pytest.mark.parametrize(
    ("output", "path"),
    [
        ('[INFO] start\n{"a": {"b": 1}}\n{"a": {"b": 2}}\n{"done": true}', "a.b"),
        ('{"cut": \n[1/2] step\n{\n  "runs": [\n    {"b": 1},\n    {"b": 2}\n  ]\n}', "runs[-1].b"),
        ('{"pad": "' + "x" * 9000 + '", "a.b": [2]}', '$["a.b"].0'),
    ],
    ids=["lines", "indented", "long"],
)
def test_json_is_found_among_other_output(output, path):
    assert result(output, json=path) == 2


def test_a_result_is_a_number_or_text_and_never_nan():
    for checksum in ("41e7730", "9" * 40, "ab12"):
        assert result(f"sum {checksum}", regex=r"sum (\S+)") == checksum
    with pytest.raises(FigureError, match="loss is nan"):
        result("loss nan", regex=r"loss (\S+)")
    with pytest.raises(FigureError, match="not a number"):
        result("loss tensor(0.5)", regex=r"loss (\S+)", rtol=0.1)


@pytest.mark.parametrize(
    ("expected", "actual", "rtol", "kind"),
    [
        (2.0, 2.001, 1e-3, None),
        (2.0, 2.003, 1e-3, "inaccurate"),
        ({"a": [1, 2.0]}, {"a": [1, 2.001]}, 1e-3, None),
        ([1, 2], [1], 1, "wrong-value"),
        ([1.0, 1.0], [1.0, float("nan")], 1, "wrong-value"),
        (2**63, 2**63 + 1, 0, "wrong-value"),
        ("OK", "FAULTY", 0, "wrong-value"),
    ],
)
def test_results_agree_within_their_tolerance(expected, actual, rtol, kind):
    found = disagreement(expected, actual, rtol, 0)
    assert (found and found[1].kind) == kind


def loaded(folder, old="", new=""):
    (folder / "own.toml").write_text(MANIFEST.replace(old, new))
    return load_commands([folder])[0]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('["true"]', '"true --fast"', "Expected `array`"),
        ('"true"', '"no-such-program"', "no program no-such-program on the PATH"),
        ('"true"', '"own.toml"', "write ./own.toml"),
        ('"true"', '"./own.toml"', "not executable"),
        ("(.+)", "(.+", "rate has a bad regex"),
        ("'rate (.+)'", '"\\brate"', "single quotes"),
        ("regex =", 'json = "a", regex =', "either `regex` or `json`"),
        ("[-1]", "[last]", "not a path"),
        ('"loss"', '"rate"', "two of its metrics and results"),
        ("rtol", 'expected = "1", rtol', "must be a number"),
        ("env =", "repeats = 0\nenv =", "repeats"),
        ("env =", 'folder = "nowhere"\nenv =', "nowhere is not a folder"),
        ("[[command]]", "[[commands]]", "unknown field `commands`"),
        (MANIFEST, "", r"no \[\[kernel\]\] and no \[\[command\]\]"),
    ],
)
def test_a_fault_is_named(tmp_path, old, new, complaint):
    with pytest.raises(ManifestError, match=complaint):
        loaded(tmp_path, old, new)


def test_a_misspelt_manifest_beside_python_files_is_not_passed_over(tmp_path):
    (tmp_path / "test_own.py").touch()
    with pytest.raises(ManifestError, match="unknown field `comand`"):
        loaded(tmp_path, "[[command]]", "[[comand]]")


def test_the_revision_follows_what_is_run(tmp_path):
    revision = loaded(tmp_path).revision
    assert loaded(tmp_path, "first", "other").revision == revision
    assert loaded(tmp_path, "1e-3", "1e-2").revision == revision
    assert loaded(tmp_path, "BATCH = 8", "BATCH = 9").revision != revision
