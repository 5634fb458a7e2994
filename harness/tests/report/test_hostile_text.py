"""Markup, control characters and formulas in names and logs stay text in every format."""

import csv
import io
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from gpuconform import verdict
from gpuconform.compare.comparison import compare_runs
from gpuconform.report.text import one_line
from gpuconform.views import publish
from gpuconform.views.formats.markdown import escape
from support.scenes import HOSTILE, hostile_run, publish_all

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\ufffe]")
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return publish_all(hostile_run(broken=False), hostile_run(), tmp_path_factory.mktemp("hostile"))


def test_no_file_holds_a_control_character(folder):
    views = [path for path in folder.iterdir() if path.suffix in (".html", ".md", ".xml", ".csv")]
    assert len(views) == 9
    assert [path.name for path in views if CONTROL.search(path.read_text())] == []


@pytest.mark.parametrize("name", ["summary.md", "gate.md", "compare.md"])
def test_markdown_gains_no_element(folder, name):
    page = MARKDOWN.render((folder / name).read_text())
    assert "&lt;script&gt;alert(1)&lt;/script&gt;" in page
    assert not re.search("<(script|img|a )|<strong>b<|<code>c<|>next<", page)


@pytest.mark.parametrize(
    "text",
    [HOSTILE, "# h", "- item", "1. item", "---", "> q", "_a_ __b__", "~~s~~", "a\\", "<b>", "a_b"],
)
def test_markdown_renders_as_the_text_it_was_given(text):
    tokens = MARKDOWN.parse(escape(text))
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert [(c.type, c.content) for c in tokens[1].children] == [("text", one_line(text))]


@pytest.mark.parametrize("name", ["junit.xml", "gate.xml"])
def test_junit_parses_and_keeps_the_text(folder, name):
    messages = [f.get("message") for f in ElementTree.parse(folder / name).iter("failure")]
    assert any("<script>alert(1)</script>" in text and r"\x1b[2J" in text for text in messages)


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", 'a,"b"\n=1'])
def test_csv_holds_no_formula(tmp_path, name):
    run = hostile_run()
    run.devices[0].device.name = name
    publish.write_comparison([tmp_path / "out.csv"], compare_runs([run]))
    rows = list(csv.reader(io.StringIO((tmp_path / "out.csv").read_text())))
    assert rows[1][3].lstrip("'") == one_line(name)
    assert {len(row) for row in rows} == {4}
    assert not [field for row in rows for field in row if field.startswith(tuple("=+-@\t\r"))]


def test_terminal_shows_markup_and_escapes_as_text():
    before, after, policy = hostile_run(broken=False), hostile_run(), verdict.load_policy(None)
    for show in [
        lambda console: publish.show(console, verdict.judge_run(after, policy), after),
        lambda console: publish.show(console, verdict.gate([before], after, policy), after),
        lambda console: publish.print_comparison(console, compare_runs([before, after])),
    ]:
        console = Console(file=io.StringIO(), width=1000, force_terminal=False)
        show(console)
        assert "[red]x[/blue]" in console.file.getvalue()
        assert not CONTROL.search(console.file.getvalue())
