"""The report, opened from disk in a real browser that has no network."""

import os
import shutil

import numpy as np
import pytest
from report.tables import graded, quick

pytestmark = pytest.mark.site

HOSTILE = "<img src=x onerror=document.title=1>"
LONG_NAME = "total_instalment_credit_limit_on_all_open_accounts_in_the_last_twelve_months"
WORDED = ["Very dissatisfied", "Somewhat dissatisfied", "Neither satisfied nor dissatisfied"]
WORDED += ["Somewhat satisfied", "Extraordinarily satisfied"]
A4_WIDTH = 680  # pixels between margins of 15 mm
CUT_OFF = """() => [document.documentElement, ...document.querySelectorAll('pre, .wide, th, td')]
    .filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText.trim().split(/\\s/)[0])"""
BAD_IMAGES = "() => [...document.images].filter(e => !e.naturalWidth || !e.alt).length"


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("no Chromium on PATH or in CHROMIUM")
    with playwright.sync_playwright() as driver:
        quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        browser = driver.chromium.launch(executable_path=program, args=quiet)
        yield browser.new_context(offline=True).new_page()


def test_the_page_fits_a_desktop_and_a_phone(tmp_path, page):
    table = graded(700).rename(columns={"a": HOSTILE, "b": "total_instalment_credit_limit"})
    table["grade"] = np.digitize(table[HOSTILE] + table.pop("c"), np.linspace(-2, 2, 6))
    quick(table, methods="frank_hall,proportional_odds", out=tmp_path)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(address := (tmp_path / "report.html").as_uri())
    # Only the two widest tables may need scrolling, and only on a phone.
    for width, may_scroll in ((1280, set()), (390, {"Column", "Grades"})):
        page.set_viewport_size({"width": width, "height": 800})
        assert set(page.evaluate(CUT_OFF)) <= may_scroll
        assert page.locator(".box").first.bounding_box()["y"] < 150
    assert page.evaluate(BAD_IMAGES) == 0 and page.locator("img").count() == 9
    assert HOSTILE in page.inner_text("body") and page.title().startswith("Ranking by grade")
    assert [url for url in requested if not url.startswith("data:")] == [address]


def test_worded_grades_and_long_names_fit_two_screens_and_print_whole(tmp_path, page):
    table = graded(700).assign(old=lambda t: t["a"] + t["b"])
    table["grade"] = np.take(WORDED, np.digitize(table["a"] + table.pop("c"), [-1.5, -0.5, 0.5, 2]))
    table = table.rename(columns={"a": LONG_NAME})
    quick(table, classes=WORDED, baseline="old", out=tmp_path)
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("tr.row").nth(9).bounding_box()["y"] < 1600
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_WIDTH, "height": 1000})
    assert page.evaluate(CUT_OFF) == []
    assert page.locator("table").count() == page.locator("table > thead").count() == 6
