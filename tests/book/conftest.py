"""A Chromium that can reach nothing but the pages under test, and a Firefox."""

import json
import shutil
import subprocess

import pytest
import websocket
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


class Firefox:
    """Playwright drives only its own build of Firefox, so this speaks WebDriver BiDi to the system's."""

    def __init__(self, address):
        self.socket = websocket.create_connection(f"{address}/session", timeout=180, suppress_origin=True)
        self.script_errors = []
        self.ask("session.new", capabilities={})
        self.ask("session.subscribe", events=["log.entryAdded"])
        self.tab = self.ask("browsingContext.create", type="tab")["context"]

    def ask(self, method, **parameters):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        while (reply := json.loads(self.socket.recv()))["type"] == "event":
            if reply["params"]["type"] == "javascript":
                self.script_errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def evaluate(self, file, script):
        self.ask("browsingContext.navigate", context=self.tab, url=file.as_uri(), wait="complete")
        done = self.ask("script.evaluate", expression=script, target={"context": self.tab}, awaitPromise=True)
        assert done["type"] == "success", (file, done)
        return done["result"]["value"]


@pytest.fixture
def firefox(tmp_path):
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not on the PATH. Install it to run this test.")
    command = [path, "--headless", "--profile", tmp_path, "--remote-debugging-port", "0"]  # on 127.0.0.1
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Firefox(next(line.split()[-1] for line in process.stderr if "BiDi listening" in line))
        finally:
            process.terminate()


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
