"""`capsnb lab` on 127.0.0.1: run a chapter, move a widget, and see the figure change."""

import json
import os
import subprocess
import sys
import time

import pytest
from playwright.sync_api import expect

# JupyterLab would otherwise ask the network for news, updates and extensions.
OFFLINE = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


@pytest.fixture
def server(browser, tmp_path):
    folders = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("RUNTIME", "CONFIG", "DATA")}
    command = [
        sys.executable,
        "-m",
        "capsnb",
        "lab",
        tmp_path / "my copy",
        "--no-browser",
        "--allow-root",
        *OFFLINE,
    ]
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen(command, env=os.environ | folders, stdout=log, stderr=log)
    try:
        for _ in range(1200):
            if "is running at" in (tmp_path / "log").read_text() or process.poll() is not None:
                break
            time.sleep(0.1)
        files = list(tmp_path.glob("RUNTIME/jpserver-*.json"))
        assert files, (tmp_path / "log").read_text()
        yield json.loads(files[0].read_text())
    finally:
        process.terminate()
        process.wait()


def test_a_widget_redraws_its_figure(server, visit):
    assert server["url"].startswith("http://127.0.0.1:")
    assert server["token"]
    page = visit(f"{server['url']}?token={server['token']}", server["url"], viewport={"width": 1300, "height": 1000})
    page.get_by_text("Python 3 | Idle").wait_for()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
    image = page.locator(".widget-html img")
    before = image.get_attribute("src")
    page.locator(".widget-dropdown select").first.select_option(index=1)
    expect(image).not_to_have_attribute("src", before, timeout=60_000)
    assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    assert not [fault for fault in page.faults if fault.startswith("asked for")]
