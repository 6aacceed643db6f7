"""A report on two tables of scores whose names would be markup, maths or templates if they weren't kept as text."""

import json
import os
import re
import sys

import numpy as np
import pandas as pd
import pytest

import capsnb
from capsnb import InputError, Study
from capsnb.checks.record import QUESTIONS
from capsnb.reporting import pages
from capsnb.reporting.builder import build

CLASSES = ["<b>x</b>", "$a_b$", "{{ x }}", "a|b", "\\(番茄\\)"]
PAGES = ["index", "data", "confusion", "learning", "roc", "calibration", "comparison"]
PAGES += ["subgroups", "operating", "mending", "mistakes", "checklist"]
ASKED = ["--by", "<b>site</b>", "--sensitivity", "$a_b$=0.9", "--max-error", "0.2"]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("tables"), np.random.default_rng(0)
    labels = np.arange(200) % len(CLASSES)
    for name, skill in [("$a_b$ <b>", 3), ("{{ y }}", 2)]:
        odds = np.exp(rng.normal(size=(200, len(CLASSES))) + skill * np.eye(len(CLASSES))[labels])
        frame = pd.DataFrame(odds / odds.sum(1, keepdims=True), columns=CLASSES)
        frame["<b>site</b>"] = rng.choice(CLASSES[:3], 200) if skill == 3 else "other"
        frame.assign(label=np.array(CLASSES)[labels]).to_csv(folder / f"{name}.csv", index=False)
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def report(cli, tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    for name in ("tensorflow", "keras"):  # these shadow the real ones, in the workers too
        (folder / f"{name}.py").write_text("raise SystemExit('A table of scores needs no TensorFlow.')")
    options = [word for table in tables for word in ("--scores", os.path.relpath(table, folder))]
    path = os.pathsep.join([str(folder), *sys.path])
    done = cli(
        "report",
        *options,
        *ASKED,
        "--profile",
        "smoke",
        "--out",
        "my réport",
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path},
    )
    assert done.returncode == 0, done.stderr
    return folder / "my réport"


def test_a_report_has_the_chapters_that_apply_and_files_for_a_paper(report, tables):
    assert {file.stem for file in report.glob("*.html")} == {*PAGES, "summary", "search", "genindex"}
    assert set(json.loads((report / "summary.json").read_text(encoding="utf-8"))["data"]["classes"]) == set(CLASSES)
    files = list((report / "paper").iterdir())
    assert {file.suffix for file in files} == {".pdf", ".csv", ".tex", ".txt"}
    assert all(f'href="paper/{file.name}"' in (report / "index.html").read_text(encoding="utf-8") for file in files)
    for file in report.rglob("*"):
        assert file.is_dir() or bytes(tables[0].parent.parent) not in file.read_bytes(), file


def test_a_report_and_both_kinds_of_evaluate_agree(report, tables, cli):
    reported = json.loads((report / "summary.json").read_text(encoding="utf-8"))
    assert json.loads(cli("evaluate", *tables, *ASKED, "--json").stdout) == reported
    frame = pd.read_csv(tables[0], keep_default_na=False, float_precision="round_trip")
    frame.pop("<b>site</b>")
    direct, model = (
        capsnb.evaluate(frame.pop("label"), frame, reported["data"]["classes"], sensitivity=ASKED[3]),
        reported["models"]["$a_b$ <b>"],
    )
    assert direct.keys() < model.keys()
    for name in ("accuracy", "roc_auc", "half_total_error_rate"):
        assert direct[name] == pytest.approx(model[name])
    assert direct["calibration"]["ece_scaled"] == pytest.approx(model["calibration"]["ece_scaled"], abs=1e-4)


def test_the_first_page_is_the_checks_and_each_leads_to_a_page(report, visit):
    summary = json.loads((report / "summary.json").read_text(encoding="utf-8"))
    page = visit((report / "index.html").as_uri(), viewport={"width": 390, "height": 800})
    assert summary["answer"]["verdict"] in page.locator(".capsnb-answer").inner_text()
    assert summary["answer"]["text"] in page.locator("article").inner_text()
    assert "$a_b$" in page.locator(".capsnb-answer").inner_text() and not page.locator("article b").count()
    shown = page.locator("article [data-check]")
    assert set(shown.evaluate_all("items => items.map(item => item.dataset.check)")) == set(QUESTIONS)
    assert all((report / check["page"]).is_file() for check in summary["checks"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 390 and not page.faults


def test_the_summary_is_one_file_that_prints_every_check_on_a_few_pages(report, visit):
    page = visit((report / "summary.html").as_uri())
    page.emulate_media(media="print")
    summary, printed = json.loads((report / "summary.json").read_text(encoding="utf-8")), page.inner_text("html")
    settled = [check for check in summary["checks"] if check["status"] in ("ok", "not run")]
    assert all(QUESTIONS[one["id"]] in printed for one in settled if one["model"] in (None, summary["answer"]["model"]))
    assert summary["answer"]["causes"] and all(cause["next"] in printed for cause in summary["answer"]["causes"])
    assert len(page.loaded) == 1 and not page.faults and not page.locator("b").count()
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 3


def test_figures_are_named_and_captioned_and_none_is_a_lessons(report):
    figures = {file.name for file in report.glob("paper/*.pdf")}
    assert "confusion-matrix-of-a_b-b.pdf" in figures and any("by-subgroup" in name for name in figures)
    assert not [name for name in figures if name.endswith("model.pdf")]  # as the lessons call theirs
    assert figures <= set((report / "paper" / "captions.txt").read_text(encoding="utf-8").splitlines())


def test_every_item_of_the_checklist_is_filled_in(report, visit):
    items = visit((report / "checklist.html").as_uri()).locator("article li").all_inner_texts()
    assert len(items) == 27 and all(re.search("Answered:|Yours to do:|apply to these", item) for item in items)
    assert "Answered:" in items[18] and "Yours to do:" in items[19]


@pytest.mark.parametrize("name", PAGES[1:-1])
def test_names_stay_text_and_lessons_are_left_out_and_explorers_work(report, visit, check_explorers, name):
    page = visit((report / f"{name}.html").as_uri())
    page.evaluate("window.MathJax?.startup?.promise")
    assert not page.locator("#by-hand, #exercise, .cell_input:visible").count()
    assert not page.locator("article b, .cell_output mjx-container").count()
    assert page.locator(".capsnb-short").count() == 1
    if name == "subgroups":
        assert set(page.get_by_label("Model").locator("option").all_text_contents()) == {"$a_b$ <b>", "{{ y }}"}
    assert page.locator(".capsnb-decision:visible").count() == (name == "operating")
    assert check_explorers(page) == (name == "subgroups")
    assert not page.faults


def test_a_failed_build_leaves_the_last_report_whole(report, tables, monkeypatch):
    def fail(*_arguments):
        raise InputError("One line.")

    before = {file: file.read_bytes() for file in report.rglob("*") if file.is_file()}
    monkeypatch.setattr(pages, "tidy", fail)
    with pytest.raises(InputError, match="One line"):
        build(Study(scores=tables, label="label"), "core", report)
    assert {file: file.read_bytes() for file in report.rglob("*") if file.is_file()} == before


def test_a_bad_folder_or_study_is_refused_before_any_training(tmp_path, monkeypatch):
    monkeypatch.setattr(Study, "gather", lambda *_arguments, **_options: pytest.fail("It began to train."))
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match=r"index\.html"):
        build(Study(), "core", tmp_path)
    with pytest.raises(InputError, match="core, routing, ablation, capture, imbalance, corruption, all"):
        build(Study(), "core,ruoting", tmp_path / "new")
