"""Documents as HTML pages, each one file that asks the network for nothing."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gpuconform.report.figures import figures
from gpuconform.report.states import STATES
from gpuconform.report.store import Run
from gpuconform.report.text import printable
from gpuconform.views.content import outcomes
from gpuconform.views.content.charts import Measured, bar_charts
from gpuconform.views.content.document import Document
from gpuconform.views.content.findings import shortlist
from gpuconform.views.content.gemm_sizes import GEMM_TITLE, gemm_charts


def render_page(document: Document) -> str:
    return _render("page.html", document=document)


def render_run_page(document: Document, run: Run) -> str:
    measured = {report.device.id: figures(report) for report in run.devices}
    return _render(
        "run.html",
        document=document,
        run=run,
        matrix=outcomes.area_matrix(run),
        checks=outcomes.check_rows(run),
        states=STATES,
        bar_charts=bar_charts(measured),
        line_charts=gemm_charts(measured),
    )


def render_comparison_page(document: Document, measured: Measured) -> str:
    return _render("compare.html", document=document, line_charts=gemm_charts(measured))


def _render(template: str, **content: object) -> str:
    return _environment().get_template(template).render(content, gemm_title=GEMM_TITLE)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_without_control_characters,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(shortlist=shortlist, percent="{:.1%}".format)
    return environment


def _without_control_characters(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
