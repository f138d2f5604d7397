"""The HTML report in a real Chromium."""

import os
import shutil

import pytest
from msgspec.structs import replace

import onnxlint
from tests.cli.project import DEVICE
from tests.report.samples import MARKUP
from tests.support import parse, profile

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH, and CHROMIUM is unset")
_RELUS = " ".join(f"[relu{n}] r{n + 1} = Relu(r{n})" for n in range(150))
MODEL = f"""
net (float[1,4,8,8] images) => (float[1,4,8,8] y) <float[4,4,1,1] w = {{...}}> {{
    [first] r0 = Conv(images, w)
    {_RELUS}
    [pool] b = MaxPool<kernel_shape = [5, 5], pads = [2, 2, 2, 2]>(r150)
    [last] y = Conv(b, w)
}}"""


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    return profile(tmp_path_factory.mktemp("profile"), DEVICE)


@pytest.fixture(scope="module")
def split(target):
    return onnxlint.lint(parse(MODEL), target)


@pytest.fixture(scope="module")
def probed():
    return onnxlint.lint(parse(MODEL), "generic-fp16")


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. No test may leave a console message, a dialog or a request behind."""
    path, noise, pages = tmp_path / "report.html", [], []

    def open_page(*results, **context):
        path.write_text(onnxlint.render(*results, format="html"), encoding="utf-8")
        pages.append(page := browser.new_page(**context))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: noise.append(what))
        page.on("request", lambda r: noise.append(r.url) if r.url != path.as_uri() else None)
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert noise == []


def names(page):
    return page.locator(".nodes:visible td.name")


def test_the_summary_is_on_the_first_screen_and_needs_no_javascript(show, split):
    page = show(split, java_script_enabled=False)
    for words in ("Runs, in 2 subgraphs", "152 of 153", "2 subgraphs become 1"):
        expect(page.locator(".summary").get_by_text(words).last).to_be_in_viewport()
    expect(page.locator(".finding")).to_contain_text("chain smaller pools")
    expect(page.get_by_role("link", name="Guide")).to_be_visible()
    expect(page.locator(".canvas .bytes")).to_have_text(["1 KiB"] * 4)
    expect(page.get_by_text("budget 4 KiB")).to_be_visible()


def test_the_table_pages_searches_filters_and_sorts(show, split):
    page = show(split)
    expect(names(page)).to_have_count(100)
    page.get_by_role("button", name="Show more").click()
    expect(names(page)).to_have_count(153)
    page.get_by_role("searchbox").fill("KERNEL 5x5")
    expect(names(page)).to_have_text(["pool"])
    page.get_by_role("searchbox").fill("")
    page.get_by_label("Placement").select_option("cpu")
    expect(names(page)).to_have_text(["pool"])
    page.get_by_label("Placement").select_option("")
    page.get_by_role("button", name="MACs").click()
    assert names(page).all_inner_texts()[:2] == ["first", "last"]
    expect(page.locator("th.macs")).to_have_attribute("aria-sort", "descending")
    page.get_by_label("Op", exact=True).select_option("Relu")
    page.locator("[data-sort=name]").dblclick()
    expect(names(page).first).to_have_text("relu149")


def test_a_block_opens_to_its_nodes(show, split):
    page = show(split)
    page.locator(".ribbon > svg .cpu").click()
    expect(page.locator(".opened h3")).to_have_text("CPU island 0")
    page.locator("g.block", has_text="Subgraph 1").click()
    expect(page.locator(".opened")).to_contain_text("1 KiB in from CPU island 0")
    page.get_by_role("button", name="list all 1 in the table").click()
    expect(names(page)).to_have_text(["last"])
    page.locator(".scope").click()
    expect(names(page)).to_have_count(100)


def test_a_finding_leads_to_its_place(show, split):
    page = show(split)
    page.locator(".changes a").click()
    expect(page.locator(".finding")).to_be_focused()
    page.get_by_role("button", name="Show on the map").click()
    expect(page.locator("g.block.marked")).to_contain_text("CPU island 0")
    expect(page.locator("g.block.marked")).to_be_in_viewport()
    expect(page.locator(".opened .marked")).to_contain_text("MaxPool pool")
    page.get_by_role("button", name="List the nodes").click()
    expect(names(page)).to_have_text(["pool"])


def test_the_map_works_by_keyboard(show, split):
    page = show(split)
    for _ in range(3):  # The theme, the one change, the map.
        page.keyboard.press("Tab")
    expect(page.locator("g.block", has_text="Subgraph 0")).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".opened h3")).to_have_text("CPU island 0")


def test_a_plot_names_the_node_under_the_pointer(show, probed):
    page = show(probed)
    expect(page.get_by_text("FP16 limit 65,504")).to_be_visible()
    page.locator(".magnitude .column").first.click()
    expect(page.locator(".magnitude .readout")).to_contain_text("at Conv first")
    expect(names(page)).to_have_text(["first"])


def test_targets_stand_side_by_side_and_all_are_printed(show, split, probed):
    page = show(split, probed)
    expect(page.locator(".matrix thead a")).to_have_text(["npu", "generic-fp16"])
    expect(page.locator("#r1")).to_be_hidden()
    page.get_by_role("navigation").get_by_text("generic-fp16").click()
    expect(page.locator("#r0")).to_be_hidden()
    expect(page.locator("#r1 .count")).to_contain_text("153 of 153 nodes")
    page.emulate_media(media="print")
    expect(page.locator(".result:visible")).to_have_count(2)


def test_several_models_get_an_overview(show, split):
    page = show(split, replace(split, model="other.onnx"))
    page.locator(".overview").get_by_text("other.onnx").click()
    expect(page.locator(".model:visible h1")).to_have_text("other.onnx")
    expect(page.locator("#r1")).to_be_visible()


def test_light_and_dark(show, split):
    def is_dark(page):
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    page = show(split, color_scheme="dark")
    assert is_dark(page)
    page.locator("#theme").click()
    assert not is_dark(page)


def test_a_phone_does_not_scroll_sideways(show, split, probed):
    page = show(split, probed, viewport={"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_markup_in_a_model_stays_text(show, target):
    model = parse(MODEL)
    model.graph.name = model.graph.node[-2].name = MARKUP
    model.graph.node[-2].output[0] = model.graph.node[-1].input[0] = "<!--<script>"
    page = show(onnxlint.lint(model, target))
    page.get_by_role("button", name="Show on the map").click()
    page.get_by_role("button", name="List the nodes").click()
    assert names(page).text_content() == MARKUP
    assert MARKUP in page.locator(".opened").text_content()
    assert page.locator(".finding code", has_text="onerror").text_content() == MARKUP
    assert page.locator("img").count() == 0


def test_a_model_without_nodes_and_a_report_without_results(show, target):
    empty = onnxlint.lint(parse("g (float[1] x) => (float[1] x) {}"), target)
    expect(show(empty).get_by_text("It has no nodes.")).to_be_visible()
    expect(show().get_by_text("Nothing was linted.")).to_be_visible()
