"""Headless Chromium, for the explorer's tests and its benchmark."""

import shutil
from contextlib import contextmanager

import numpy as np

NAMES = "chromium", "chromium-browser", "google-chrome"
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)


@contextmanager
def tab():
    """A tab of a projector's size, in a browser that looks up no host."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield browser.new_page(viewport={"width": 1280, "height": 720})


def scores(page):
    """The page's scores in percent, once they are all in."""
    page.wait_for_selector("#scores[aria-busy=false]")
    shown = page.locator("#scores b").all()
    return {x.get_attribute("id").removeprefix("score-"): int(x.inner_text()[:-1]) for x in shown}


def written(page):
    return page.locator("#written").text_content()


def shares(page, selector):
    """The numbers behind bars and shades."""
    each = "all => all.map((x) => +x.style.getPropertyValue('--share'))"
    return np.array(page.locator(selector).evaluate_all(each))
