"""`capsnb.report` from end to end, on one of our networks beside a user's function."""

import json

import numpy as np
import pandas as pd

import capsnb
from capsnb.methods import roc
from capsnb.verdicts import Finding


def test_a_report_on_two_classes_of_narrow_grey_images(patches, tmp_path, compile_latex):
    def sides(x):
        return np.stack([half.mean((1, 2, 3)) for half in np.split(x, 2, axis=2)], 1)

    data = (*patches(2, 40, (32, 64, 1)), ["<b>x</b>", "$a_b$"])
    models = {"dr": "dr", "{{ mine }}": sides}
    page = capsnb.report(data, models, tmp_path / "out", profile="smoke", store=tmp_path / "store", unseen="test")

    summary = json.loads((page.parent / "summary.json").read_text(encoding="utf-8"))
    assert list(summary["models"]) == list(models)
    assert summary["models"]["{{ mine }}"]["confusion"] == [[8, 0], [0, 8]]
    assert (page.parent / "saliency.html").is_file()
    assert not (page.parent / "routing.html").exists()
    assert "Hypotheses about capsule networks" in (page.parent / "claims.html").read_text(encoding="utf-8")
    assert list((page.parent / "paper").glob("confusion-*.pdf"))
    for file in page.parent.glob("*.html"):
        assert "<b>x</b>" not in file.read_text(encoding="utf-8"), file
    assert not [finding for finding in summary["findings"] if "there is no run of" in finding["text"]]
    compile_latex(page.parent / "paper")


def test_a_report_without_the_core_study_doesnt_make_it(patches, tmp_path):
    page = capsnb.report(
        patches(), "dr", tmp_path / "out", studies="routing", profile="smoke", store=tmp_path / "store"
    )
    assert [file.name.split("-")[1] for file in tmp_path.glob("store/probes/*")] == ["routing"]
    assert "first runs of the routing study" in (page.parent / "paper" / "methods.txt").read_text(encoding="utf-8")


def test_findings_are_judged_once_for_the_page_and_the_summary(tmp_path, monkeypatch):
    judged = []
    monkeypatch.setattr(roc, "judge", lambda *_: judged.append(1) or [Finding("id", "core", "supported", "Planted.")])
    frame = pd.DataFrame({"label": list("abab"), "a": [0.9, 0.4, 0.3, 0.2], "b": [0.1, 0.6, 0.7, 0.8]})
    out = capsnb.report(None, out=tmp_path / "out", scores={"mine": frame}, profile="smoke").parent
    assert len(judged) == 1
    assert "Planted." in (out / "roc.html").read_text(encoding="utf-8")  # so the page's worker judged nothing
    assert "Planted." in (out / "summary.json").read_text(encoding="utf-8")
