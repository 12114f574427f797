"""The report in real Chromium."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import fairmiss_stats as fm

INPUTS = Path(__file__).parents[1] / "inputs"
LABELS_OUTSIDE_THEIR_FIGURE = """() => [...document.querySelectorAll('svg text')].filter(text => {
    const own = text.getBoundingClientRect(), all = text.ownerSVGElement.getBoundingClientRect();
    return own.width && (own.left < all.left - 2 || own.right > all.right + 2 || own.bottom > all.bottom + 2);
}).map(text => text.textContent)"""


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens HTML from a file, and afterwards checks that it asked for nothing else and logged no error."""
    page, events, path = browser.new_page(offline=True), [], tmp_path / "report.html"
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))

    def show(html):
        path.write_text(html, "utf-8")
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert events == [path.as_uri()]


def test_the_answer_is_on_the_first_screen_and_the_figures_are_drawn(opened):
    page = opened(fm.audit(INPUTS / "clean.csv", "y", "sex", "yhat").to_html())
    assert "percentage points lower for sex = F than for sex = M" in page.inner_text(".lead")
    sentence = page.locator(".summary li", has_text="unseen values").bounding_box()
    assert sentence["y"] + sentence["height"] < page.viewport_size["height"]
    for name in ("Gaps by estimator", "From the estimate to the worst case", "The gap as Γ grows", "Overlap"):
        assert page.get_by_role("img", name=name).bounding_box()["height"] > 100
    assert page.evaluate(LABELS_OUTSIDE_THEIR_FIGURE) == []
    for link in page.locator("nav a").all():
        assert page.inner_text(link.get_attribute("href")) == link.inner_text()
    assert page.pdf().startswith(b"%PDF")


@pytest.mark.parametrize("form", ["to_html", "_repr_html_"])
def test_markup_and_long_names_stay_text(opened, form):
    frame = pd.read_csv(INPUTS / "markup_in_names.csv")
    name = '</svg></title><img src="x.png"><script>document.title=1</script>' + "W" * 300
    audit = fm.audit(frame.rename(columns={"I(score) + 1": name, "y": "<i>y</i>"}), "<i>y</i>", "sex", "yhat")
    page = opened('<meta charset="utf-8">' * (form != "to_html") + getattr(audit, form)())
    assert page.locator("script, img, b, i").count() == 0
    assert "<b>F</b> $x^$" in page.inner_text(".lead")
    assert "<i>y</i>" in page.inner_text("h1")
    assert name in page.text_content(".fairmiss")
    assert page.evaluate(LABELS_OUTSIDE_THEIR_FIGURE) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(scope="module")
def crowded():
    """It has a baseline, slices that differ, a miscalibrated score, holes, a thin group and a long name."""
    rng, n = np.random.default_rng(0), 3000
    race = rng.choice(["White", "Black", "Asian", "Hispanic", "W" * 60], n, p=[0.4, 0.3, 0.15, 0.143, 0.007])
    x, site = rng.normal(size=n), rng.choice(["North", "South"], n)
    risk = 1 / (1 + np.exp(-x + (race == "Black") * np.where(site == "North", 2, 0)))
    y = np.where(rng.random(n) < 0.2, np.nan, rng.logistic(size=n) < x)
    frame = pd.DataFrame({"race": race, "site": site, "y": y, "risk": risk, "old": 1 / (1 + np.exp(-x))})
    return fm.audit(
        frame, "y", "race", "risk", baseline="old", by="site", estimators="ipw", covariates=["old"]
    ).to_html()


def test_a_crowded_answer_still_fits_one_screen_and_loses_nothing(opened, crowded):
    page = opened(crowded)
    page.set_viewport_size({"width": 1280, "height": 800})
    box = page.locator(".summary").bounding_box()
    assert box["y"] + box["height"] <= 800
    assert "miscalibrated for Black" in page.inner_text(".summary")
    assert "where 1 is right" not in page.inner_text(".summary")
    assert "where 1 is right" in page.inner_text("#behind-the-answer + ul")


def test_on_a_phone_only_boxes_scroll_and_the_verdicts_show(opened, crowded):
    page = opened(crowded)
    page.set_viewport_size({"width": 390, "height": 844})
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".summary .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_in_print_the_details_show_and_nothing_is_cut_off(opened, crowded):
    page = opened(crowded)
    numbers = page.locator("details table").first
    assert not numbers.is_visible()
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, less its margins
    assert numbers.evaluate("table => table.checkVisibility()")
    assert page.evaluate("document.documentElement.scrollWidth") == 688
