"""What each format of capsnb stored must keep opening. The folders beside this file are never changed.

Each was made from its `images.npz`, which is generated, by
`Study(images, "smoke", store, models="di,capsem", size=None)`, with `summary()` saved as JSON.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import capsnb
from capsnb.methods import chapters_of

# Sentences, the ends of intervals and the calibration of unscaled lengths. Values, counts and verdicts never change.
CORRECTED = r"\.(text|notes|warnings|low|high)$|\.calibration\.(ece|brier)\."


@pytest.fixture(
    params=sorted(file.parent for file in Path(__file__).parent.glob("*/summary.json")), ids=lambda p: p.name
)
def old(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "old"))


def open_study(folder):
    return capsnb.Study(folder / "images.npz", "smoke", folder / "store", models="di,capsem", size=None)


def assert_within(then, now, path="summary"):
    """Everything that was there still is. More may have been added, and only what is listed above may differ."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), path
        if then.get("low") is not None:
            assert now["low"] <= now["value"] <= now["high"], path
        for key in then:
            assert_within(then[key], now[key], f"{path}.{key}")
    elif re.search(CORRECTED, path):
        return
    elif isinstance(then, list):
        for before, after in zip(then, now, strict=True):
            assert_within(before, after, path)
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), path


def test_a_store_opens_whole_and_gives_the_same_summary(old):
    study = open_study(old)
    assert not study.pending(weights=True)
    then, now = json.loads((old / "summary.json").read_text()), study.summary()
    then["findings"], now["findings"] = ({found["id"]: found for found in one["findings"]} for one in (then, now))
    are_checks_now = "weak-class|beats-majority|overfits|calibrated"
    then["findings"] = {id: found for id, found in then["findings"].items() if not re.match(are_checks_now, id)}
    untested = {
        one.id: one.to_json()
        for chapter in chapters_of(["core"])
        for one in study.findings(chapter)
        if not one.is_an_answer
    }
    now["findings"] |= untested  # which a summary no longer lists
    assert_within(then, now)


def test_a_saved_model_gives_the_scores_that_it_gave(old):
    study = open_study(old)
    for run in study.runs("core"):
        model = capsnb.load_model(old / "store" / "models" / f"{run.spec.key}.keras")
        np.testing.assert_allclose(
            model.predict_on_batch(study.images(run.test.rows) / 255), run.test.scores, atol=1e-4
        )
