"""`capsnb.report` from end to end, on one of our networks beside a user's function."""

import json

import numpy as np

import capsnb


def test_a_report_on_two_classes_of_narrow_grey_images(patches, tmp_path):
    def sides(x):
        return np.stack([half.mean((1, 2, 3)) for half in np.split(x, 2, axis=2)], 1)

    data = (*patches(2, 40, (32, 64, 1)), ["<b>x</b>", "$a_b$"])
    models = {"dr": "dr", "{{ mine }}": sides}
    page = capsnb.report(data, models, tmp_path / "out", profile="smoke", store=tmp_path / "store")

    summary = json.loads((page.parent / "summary.json").read_text(encoding="utf-8"))
    assert list(summary["models"]) == list(models)
    assert summary["models"]["{{ mine }}"]["confusion"] == [[8, 0], [0, 8]]
    assert "never saw" in summary["data"]["warnings"][0]
    assert "never saw" in page.read_text(encoding="utf-8")
    assert (page.parent / "saliency.html").is_file()
    assert not (page.parent / "routing.html").exists()
    assert list((page.parent / "paper").glob("confusion-*.pdf"))
    for file in page.parent.glob("*.html"):
        assert "<b>x</b>" not in file.read_text(encoding="utf-8"), file


def test_a_report_without_the_core_study_doesnt_make_it(patches, tmp_path):
    page = capsnb.report(
        patches(), "dr", tmp_path / "out", studies="routing", profile="smoke", store=tmp_path / "store"
    )
    assert [file.name.split("-")[1] for file in tmp_path.glob("store/probes/*")] == ["routing"]
    assert "first runs of the routing study" in (page.parent / "paper" / "methods.txt").read_text(encoding="utf-8")
