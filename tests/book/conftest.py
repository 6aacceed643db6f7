"""A Chromium that can reach nothing but the pages under test."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from capsnb.reporting import steps

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(autouse=True, scope="session")
def _few_frames():
    """Two choices of each control show that an explorer works, and frames are most of a build's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(steps, "MOST_FRAMES", 2)
        yield


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not path:
        pytest.skip("Chromium is not on the PATH. Install it to run the browser tests.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser):
    """Open an address. The page's `faults` lists script errors, failed files, and requests that go beyond `within`."""
    contexts = []

    def open_page(address, within="file://", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(180_000)  # for a busy machine
        page.faults, page.loaded = [], []

        def screen(route):
            if route.request.url.startswith(within):
                page.loaded.append(route.request.url)
                route.continue_()
            else:
                page.faults.append(f"asked for {route.request.url}")
                route.abort()

        contexts[-1].route("**/*", screen)
        page.on("pageerror", lambda error: page.faults.append(f"script error: {error}"))
        page.on("requestfailed", lambda request: page.faults.append(f"failed to load {request.url}"))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture(scope="session")
def check_explorers():
    """Move each control of each explorer on a built page from the keyboard, and return how many explorers there are."""

    def check(page):
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        explorers = page.locator(".capsnb-explorer").all()
        for explorer in explorers:
            image = explorer.locator("img")
            seen, choices = {image.get_attribute("src")}, 1
            for control in explorer.locator("select, input[type=range]").all():
                assert control.evaluate("control => control.labels[0].textContent")
                choices *= control.evaluate("control => control.length ?? Number(control.max) + 1")
                for key in ("Home", "ArrowDown" if control.evaluate("c => c.length") else "ArrowRight", "End"):
                    control.press(key)
                    image.evaluate("image => image.decode()")  # fails if the frame is missing
                    seen.add(image.get_attribute("src"))
            assert len(seen) > 1 or choices == 1, explorer.locator("figcaption").inner_text()
        return len(explorers)

    return check
