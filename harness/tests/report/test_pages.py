"""The HTML pages, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from gpuconform import verdict
from gpuconform.views import publish
from support.reports import gpu, report, run
from support.scenes import crowded_run, hostile_run, publish_all, save_fleet

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")

PATIENCE = 180_000
"""In milliseconds. A loaded machine takes long over the crowded pages."""
SHOWN_CHECKS = "#checks [data-item]:not([hidden])"
HEADLINES = {
    "index.html": "FAIL",
    "gate.html": "NO-GO",
    "fleet.html": "NO-GO",
    "compare.html": "32 devices",
}


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Sixteen GPUs with a thousand checks, of which the odd GPUs newly fail thirty."""
    folder, fleets = tmp_path_factory.mktemp("crowded"), tmp_path_factory.mktemp("fleets")
    sides = save_fleet(fleets / "old", "1.0"), save_fleet(fleets / "new", "2.0", slowdown=1.5)
    publish.write_verdict(folder, verdict.judge_fleet(*sides, verdict.load_policy(None)))
    return publish_all(crowded_run(), crowded_run("580.65.06", failures=30, slowdown=1.2), folder)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Open a page offline. It must raise no error or dialog, and ask for no other file."""
    pages, troubles = [], []

    def open_page(path, **options):
        pages.append(page := browser.new_page(offline=True, **options))
        page.set_default_timeout(PATIENCE)
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda trouble: troubles.append(trouble))
        page.on("request", lambda sent: sent.url == path.as_uri() or troubles.append(sent))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert troubles == []


def background_is_dark(page):
    colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
    return int(colour.removeprefix("rgb(").partition(",")[0]) < 128


@pytest.mark.parametrize("name", HEADLINES)
def test_the_verdict_comes_first_even_on_a_phone(visit, crowded, name):
    page = visit(crowded / name, viewport={"width": 400, "height": 700})
    expect(page.locator("h1")).to_contain_text(HEADLINES[name])
    expect(page.locator("h1")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    clipped = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).length"
    assert page.locator(".scroll:has(.list)").evaluate_all(clipped) == 0


def test_no_column_is_clipped_on_a_laptop(visit, tmp_path):
    sides = [run(report(gpu(queries={"BUILT_IN_KERNELS": letter * 300}))) for letter in "ab"]
    page = visit(
        publish_all(*sides, tmp_path) / "gate.html", viewport={"width": 1300, "height": 800}
    )
    table = page.get_by_role("region", name="What changed")
    assert table.evaluate("table => table.scrollWidth <= table.clientWidth")


def test_the_theme_follows_the_system_until_it_is_switched(visit, crowded):
    page = visit(crowded / "gate.html", color_scheme="light")
    assert not background_is_dark(page)
    page.emulate_media(color_scheme="dark")
    assert background_is_dark(page)
    page.press("#theme", "Enter")
    assert not background_is_dark(page)


def test_the_keyboard_alone_finds_a_failure_and_its_replay_command(visit, crowded):
    page = visit(crowded / "index.html")
    page.keyboard.press("/")
    page.keyboard.insert_text("RULE_14[")
    expect(page.locator(SHOWN_CHECKS)).to_have_count(1)
    for key in ["Tab"] * 4 + ["Enter"]:
        page.keyboard.press(key)
    shown = page.locator(SHOWN_CHECKS).inner_text()
    assert "count=1025" in shown
    assert "Thread Hierarchy" in shown
    assert "'launch.rule_14[float]' --device cuda-l4-15" in shown


def test_the_matrix_and_the_filters_narrow_the_checks(visit, crowded):
    page = visit(crowded / "index.html")
    cell = page.locator(".matrix a[data-device='1'][data-area='gemm']")
    expect(cell).to_contain_text("3 failed")
    cell.press("Enter")
    expect(page.locator("#checks output")).to_have_text("83 of 1004")
    page.press("#checks .more", "Enter")
    expect(page.locator(SHOWN_CHECKS)).to_have_count(83)
    page.select_option("[name=state]", "failed")
    expect(page.locator(SHOWN_CHECKS)).to_have_count(3)
    page.select_option("[name=device]", label="cuda-l4-0")
    expect(page.locator(SHOWN_CHECKS)).to_have_count(0)


def test_the_gate_shows_a_slowdown_among_failures_and_beyond_the_threshold(visit, crowded):
    page = visit(crowded / "gate.html")
    expect(page.locator(".rows summary", has_text="slower").first).to_be_visible()
    chart = page.get_by_role("region", name="Speed", exact=True).locator(".bar").first
    parts = [".origin", ".limit", "line:not([class])", "circle"]
    positions = [chart.locator(part).bounding_box()["x"] for part in parts]
    assert positions == sorted(set(positions))


def test_everything_shows_without_scripts(visit, crowded):
    page = visit(crowded / "gate.html", java_script_enabled=False)
    expect(page.locator("[data-item] > summary").last).to_be_visible()


@pytest.mark.parametrize("name", ["index.html", "gate.html", "compare.html"])
def test_hostile_text_stays_text(visit, tmp_path, name):
    page = visit(publish_all(hostile_run(broken=False), hostile_run(), tmp_path) / name)
    assert "<script>alert(1)</script>" in page.inner_text("main")
    assert page.locator("script, img").count() == 1
