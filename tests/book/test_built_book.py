"""The real `capsnb book`, built once and read from disk in Chromium."""

import json
import re
import tempfile
from pathlib import Path
from urllib.parse import unquote, urlparse
from urllib.request import url2pathname

import numpy as np
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect
from typer.testing import CliRunner

from capsnb import methods
from capsnb.cli import app
from capsnb.nets import vectors
from capsnb.reporting import builder
from capsnb.runtime.book import book_folder, pages
from capsnb.training.plans import STUDIES

OTHER_CHAPTERS = ["copies", "field", "reports", "build", "poses", "few", "adversarial"]


@pytest.fixture(scope="session")
def book(tmp_path_factory):
    """The two reports keep their first page alone. `tests/methods` runs every method on their evidence."""
    out = tmp_path_factory.mktemp("book") / "html"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GITHUB_REPOSITORY", "owner/name")
        patch.setattr(builder, "_pages", lambda *_: ["index"])
        done = CliRunner().invoke(app, ["book", "--out", str(out)], catch_exceptions=False)
    assert done.stdout.strip() == str(out / "index.html")
    return out


def read(file):
    return BeautifulSoup(file.read_text(encoding="utf-8"), "html.parser")


def test_the_summary_covers_every_study(book):
    summary = json.loads((book / "summary.json").read_text(encoding="utf-8"))
    assert {finding["study"] for finding in summary["findings"]} == set(STUDIES) - {"corruption"}  # which has a check
    assert list(summary["models"]) == ["di", "dr", "cnnwp"] and sum(summary["data"]["counts"].values()) == 18_160


def test_every_claim_of_the_papers_has_a_verdict(book):
    summary = json.loads((book / "summary.json").read_text(encoding="utf-8"))
    names = [f"{paper}{number}" for paper in "MF" for number in range(1, 12)]
    assert [claim["id"] for claim in summary["claims"]] == names
    verdicts = {finding["id"]: finding["verdict"] for finding in summary["findings"]}
    assert len(verdicts) == len(summary["findings"])
    for claim in summary["claims"]:
        assert claim["verdict"] == verdicts[claim["id"]] != "not assessed"
        for test in claim["findings"]:
            assert "seed" in test["text"] and test["effect"]
            assert test["effect"]["low"] < test["effect"]["high"] or "exact" in test["text"]
        assert ("can't refute" in claim["setting"]) == (
            "of their full width" in claim["setting"] or claim["id"] == "M2"
        )


@pytest.mark.parametrize(("name", "classes"), [("covid", 4), ("cifar10", 10)])
def test_the_two_reports_open_with_their_limits(book, visit, name, classes):
    summary = json.loads((book / name / "summary.json").read_text(encoding="utf-8"))
    assert list(summary["models"]) == ["di", "dr"] and len(summary["data"]["classes"]) == classes
    page = visit((book / "reports.html").as_uri())
    page.locator(f"article a[href='{name}/index.html']").click()
    page.wait_for_url(f"**/{name}/index.html")
    assert "clinical use" in page.get_by_text("Warning.").first.locator("..").inner_text()
    page.get_by_text("Back to the book").click()
    page.wait_for_url("**/reports.html")
    assert not page.faults


def test_every_link_inside_the_book_leads_to_a_file(book):
    for file in set(book.rglob("*.html")) - set(book.glob("*/index.html")):  # the reports here have lost their pages
        for link in re.findall(r'(?:href|src)="([^"#?:{]+)["#?]', file.read_text(encoding="utf-8")):
            assert (file.parent / unquote(link)).exists() or "_static" in file.parts, (file, link)


def test_no_page_holds_this_machines_paths_or_widget_state(book):
    for file in book.rglob("*.html"):
        text = file.read_text(encoding="utf-8")
        for unwanted in (f"{book_folder()}/", f"{tempfile.gettempdir()}/", "jupyter.widget-"):
            assert unwanted not in text, file


@pytest.mark.parametrize("name", pages())
def test_a_page_works_from_disk_on_a_phone(book, visit, check_explorers, name):
    page = visit((book / f"{name}.html").as_uri(), viewport={"width": 390, "height": 800})
    if name in set(methods.__all__):
        assert name in ("capsules", "insides", "several") or page.locator(".capsnb-short").bounding_box()["y"] < 450
        assert page.locator("article figure").first.bounding_box()["y"] < 800
    if maths := page.locator(".math").count():
        page.evaluate("MathJax.startup.promise")
        assert page.locator(".math:has(mjx-container)").count() == maths
        assert not page.locator("mjx-merror, mjx-mtext[style*='red']").count()
    assert sum(Path(url2pathname(urlparse(url).path)).stat().st_size for url in set(page.loaded)) < 5e6
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert not page.locator("article img:not([alt]), article img[alt='']").count()
    source = book_folder() / "book" / f"{name}.ipynb"
    is_asked_for = source.exists() and "explore(" in source.read_text(encoding="utf-8")
    assert bool(check_explorers(page)) == is_asked_for
    assert not page.locator(".capsnb-decision[hidden]").count()
    assert not page.get_by_text("Show the code").count() or name == "saliency"  # whose exercise hides its model
    assert "at hand, so" not in page.inner_text("article")
    assert not page.faults
    page.set_viewport_size({"width": 1280, "height": 800})
    expect(page.get_by_text("Scroll sideways").locator("visible=true")).to_have_count(0)


@pytest.mark.parametrize("name", [*sorted(set(methods.__all__) - {"capsules"}), *OTHER_CHAPTERS])
def test_a_chapter_states_its_result_in_plain_names_and_ends_with_what_to_do(book, name):
    article = read(book / f"{name}.html").article
    assert re.search(r"\d", article.select_one(".capsnb-short").text)
    assert article.select("h2")[-1].text.startswith("What to do")
    assert not re.search("Tomato___|nothing to report|p = 1", " ".join(one.text for one in article.select(".capsnb")))


def test_the_build_shows_every_remark(book):
    for name in methods.__all__:
        source = (book_folder() / "book" / f"{name}.ipynb").read_text(encoding="utf-8")
        shown = " ".join(read(book / f"{name}.html").article.text.split())
        for opening in re.findall(r'remark\(f?\\"\\"\\"\\n",\s+" +((?:[A-Za-z]+ ){3})', source):
            assert opening in shown, name


def test_every_page_works_from_disk_in_firefox(book, firefox):
    faults = """(async () => {
      await window.MathJax?.startup?.promise;
      const faults = [...document.querySelectorAll(".math:not(:has(mjx-container)), .capsnb-controls[hidden]")];
      for (const explorer of document.querySelectorAll(".capsnb-explorer")) {
        for (const control of explorer.querySelectorAll("select, input")) {
          control.value = control.max ?? control.length - 1;
          control.dispatchEvent(new Event("input", { bubbles: true }));
        }
        const last = JSON.parse(explorer.dataset.frames).at(-1)[0];
        if (explorer.querySelector("img").getAttribute("src") !== last) faults.push(explorer);
      }
      for (const image of document.querySelectorAll("article img")) {
        if (!image.complete) await new Promise(done => (image.onload = image.onerror = done));
        if (!image.naturalWidth) faults.push(image);
      }
      return faults.map(element => element.outerHTML).join();
    })()"""
    for name in pages():
        assert not firefox.evaluate(book / f"{name}.html", faults), name
        assert not firefox.script_errors, name


def test_the_default_figure_shows_without_scripts_and_in_print(book, visit):
    page = visit((book / "index.html").as_uri(), java_script_enabled=False)
    assert not page.locator(".capsnb-controls").is_visible()
    for media in ("screen", "print"):
        page.emulate_media(media=media)
        assert page.locator(".capsnb-explorer img").is_visible()


def test_a_solution_is_folded_and_a_cell_of_the_matrix_shows_images(book, visit):
    page = visit((book / "confusion.html").as_uri())
    answer = page.get_by_text("Only 8.3% of those")
    assert not answer.is_visible()
    page.get_by_text("Show the solution").click()
    assert answer.is_visible()
    caption = page.locator(".capsnb-explorer figcaption").inner_text()
    assert "images from the outlined cell" in caption or "mean image of each of the two classes" in caption


def test_the_house_and_the_boat_are_routed_as_the_package_routes(book, visit):
    page = visit((book / "capsules.html").as_uri(), viewport={"width": 390, "height": 800}, has_touch=True)
    seen = set()

    def answer():
        state = json.loads(page.locator(".capsnb-house").get_attribute("data-state"))
        parents, couplings = vectors.route(np.array([state["votes"]], "float32"), state["iterations"])
        assert np.allclose(state["couplings"], couplings[-1][0], atol=1e-5)
        assert np.allclose(state["lengths"], vectors.length(parents)[0], atol=1e-5)
        assert str(state) not in seen
        seen.add(str(state))
        return page.locator("[data-part=answer]").inner_text()

    assert "house" in answer()
    for keys in ["Shift+ArrowRight"] * 6 + ["ArrowUp"] * 5 + ["ArrowRight"]:
        page.get_by_role("application", name="The triangle").press(keys)
    assert "boat" in answer() and page.url.endswith("capsules.html")
    box, finger = (
        page.get_by_role("application", name="The rectangle").bounding_box(),
        page.context.new_cdp_session(page),
    )
    for kind, moved in (("touchStart", 10), ("touchMove", 50), ("touchMove", 120)):
        points = [{"x": box["x"] + moved, "y": box["y"] + 10}]
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.locator("[data-part=answer]")).to_contain_text("neither")
    answer()
    page.get_by_label("Iterations").fill("9")
    assert "neither" in answer() and not page.faults


def test_the_half_hour_route_stays_free_of_code(book, visit):
    page = visit((book / "route.html").as_uri())
    for link in ("article a[href^='mistakes.html'], article a[href*='/mistakes.html']", ".prev-next-area a.right-next"):
        page.locator(link).first.click()
        page.wait_for_selector("body.capsnb-plain")
        assert page.locator(".cell_input").count() and not page.locator(".cell_input:visible").count()
    page.wait_for_url("**/corruption.html?plain")


def test_the_first_page_s_figures_are_on_the_pages_that_it_links_to(book):
    for item in read(book / "index.html").select(".capsnb li:has(a)")[:2]:
        figures, linked = re.findall(r"[\d.]+%", item.text), read(book / item.a["href"]).article.text
        assert figures and all(figure in linked for figure in figures[:1]), item.text


def test_the_contents_open_on_a_phone(book, visit):
    page = visit((book / "index.html").as_uri(), viewport={"width": 390, "height": 800})
    page.locator(".primary-toggle:visible").click()
    page.locator(".bd-links a[href='roc.html']").click()
    page.wait_for_url("**/roc.html")


def test_a_search_leads_to_the_term_and_the_term_to_its_section(book, visit):
    page = visit((book / "search.html").as_uri() + "?q=specificity")
    page.locator("#search-results a[href$='#term-specificity']").click()
    assert page.locator("#term-specificity a").get_attribute("href") == "confusion.html#misses-and-false-alarms"
    assert not page.faults


def test_every_claim_leads_to_its_own_evidence(book):
    links = read(book / "claims.html").select(".capsnb-claim summary a")
    assert len(links) == 22
    for page, anchor in {tuple(link["href"].split("#")) for link in links}:
        assert read(book / page).find(id=anchor).select("img, table"), (page, anchor)
    for claim in json.loads((book / "summary.json").read_text(encoding="utf-8"))["claims"]:
        (link,) = (link for link in links if re.search(rf"\b{claim['id']}\b", link.parent.text))
        shown = read(book / link["href"].partition("#")[0]).get_text()
        assert all(test["text"] in shown for test in claim["findings"]), claim["id"]


def test_a_chapter_offers_its_notebook_its_source_and_colab(book, visit):
    page = visit((book / "roc.html").as_uri())
    with page.expect_download() as download:
        page.get_by_text("Download this notebook").click()
    notebook = download.value.path().read_text(encoding="utf-8")
    assert "pip install --quiet git+https://github.com/owner/name" in notebook and "book:tomato" in notebook
    _, colab, _, source = (link["href"] for link in read(book / "roc.html").select(".capsnb-links a"))
    assert (book / colab.partition("/github/owner/name/blob/gh-pages/")[2]).is_file()
    assert "def plot_costs" in (book / source).read_text(encoding="utf-8")


def test_on_a_phone_a_figure_enlarges_and_a_wide_table_says_so(book, visit):
    page = visit((book / "confusion.html").as_uri(), viewport={"width": 390, "height": 800})
    page.get_by_role("button", name="Enlarge").first.click()
    assert page.locator("dialog.capsnb-enlarged img").bounding_box()["width"] > 800
    page.get_by_role("button", name="Close").click()
    assert page.get_by_text("Scroll sideways").locator("visible=true").count()
