"""The pages in headless Chromium."""

import shutil
import sys
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from command import noisy, save
from PIL import Image

from gpdenoise.report import excerpts

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Open a file. The test fails if the page logs an error or asks for anything else."""
    page, trouble = browser.new_page(viewport={"width": 900, "height": 800}), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda asked: asked.is_navigation_request() or trouble.append(asked.url))

    def visit(name):
        page.goto(Path(name).absolute().as_uri())
        return page

    yield visit
    page.close()
    assert trouble == []


def point(pane, across, down):
    box = pane.bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end)
    page.mouse.up()


def position(page, where):
    page.mouse.move(*where)
    words = page.locator(".position:visible").inner_text()
    x, y = (int(word.split()[1]) for word in words.split(","))
    return y, x


def test_the_slider_and_the_zoom_show_single_pixels_of_each_file(run, visit):
    before = np.tile(noisy(sigma=25), (3, 4)).clip(0, 255).astype(np.uint8)
    save("a.png", before)
    run("a.png", "--report", "--sigma", "25")
    after, page = np.asarray(Image.open("a.denoised.png")), visit("a.denoised.png.html")
    pane, removed = page.locator(".main"), page.locator(".pane").nth(1)
    for _ in range(4):
        page.get_by_label("Zoom in").click()
    assert page.locator(".zoom").inner_text() == "6400%"
    assert position(page, point(pane, 0.55, 0.55)) == (48, 64)
    x, y = point(pane, 0.2, 0.3)
    drag(page, (x, y), (x + 128, y + 64))
    centre = point(pane, 0.55, 0.55)
    assert position(page, centre) == position(page, point(removed, 0.55, 0.55)) == (47, 62)

    def seen(where):
        clip = {"x": where[0] - 4, "y": where[1] - 4, "width": 8, "height": 8}
        return np.unique(Image.open(BytesIO(page.screenshot(clip=clip)))).tolist()

    left, right = ((centre[0] + shift, centre[1]) for shift in (-128, 128))
    assert [seen(left), seen(right)] == [[before[47, 60]], [after[47, 64]]]
    drag(page, point(pane, 0.5, 0.2), point(pane, 0.95, 0.2))
    assert seen(right) == [before[47, 64]] != [after[47, 64]]


def test_tabs_choose_a_plane_and_a_box_opens_its_crop(run, visit, monkeypatch):
    monkeypatch.setattr(excerpts, "_SAMPLES", 2 * 2 * 24 * 32)
    np.save("a.npy", np.tile(noisy(2), (2, 4)))
    run("a.npy", "--report", "--axes", "CYX")
    page = visit("a.denoised.npy.html")
    page.get_by_role("button", name="Channel 2").click()
    assert page.locator("section").nth(1).is_visible()
    box = page.locator(".boxes button:visible").first
    middle = position(page, point(box, 0.5, 0.5))
    box.click(position={"x": 30, "y": 40})
    assert page.locator("[aria-pressed=true]:visible").all_inner_texts() == ["Channel 2", "Detail"]
    found = position(page, point(page.locator(".main:visible"), 0.5, 0.5))
    assert found == pytest.approx(middle, abs=2)


@pytest.mark.skipif(sys.platform == "win32", reason="needs these characters in a name")
def test_names_stay_text_and_the_index_leads_to_each_page(run, visit):
    name = "javascript:<img src=x onerror=alert(1)> \"'&amp; {{ 7 }} #?%20 <!--<script>é.png"
    save(f"in/{name}")
    Path("in/<u>bad.png").write_text("not a picture")
    run("in", "--report", status=1)
    page = visit("in.denoised/index.html")
    assert page.locator("td b, td a").all_inner_texts() == ["<u>bad.png", name]
    page.get_by_role("link").click()
    assert page.locator("h1").inner_text() == name
