"""What each format of capsnb stored must keep opening. The folders beside this file are never changed.

Each was made from its `images.npz`, which is generated, by
`Study(images, "smoke", store, models="di,capsem", size=None)`, with `summary()` saved as JSON.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import capsnb

# Sentences, intervals, verdicts and the calibration of unscaled lengths. Scores and counts may never change.
CORRECTED = {"text", "notes", "warnings", "low", "high", "verdict", "flag", "ece", "brier"}


@pytest.fixture(
    params=sorted(file.parent for file in Path(__file__).parent.glob("*/summary.json")), ids=lambda p: p.name
)
def old(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "old"))


def open_study(folder):
    return capsnb.Study(folder / "images.npz", "smoke", folder / "store", models="di,capsem", size=None)


def assert_within(then, now):
    """Everything that was there still is. More may have been added, and judgements may have been corrected."""
    if isinstance(then, dict):
        for key in then.keys() - CORRECTED:
            assert_within(then[key], now[key])
    elif isinstance(then, list):
        for before, after in zip(then, now, strict=True):
            assert_within(before, after)
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then)


def test_a_store_opens_whole_and_gives_the_same_summary(old):
    study = open_study(old)
    assert not study.pending(weights=True)
    then, now = json.loads((old / "summary.json").read_text()), study.summary()
    then["findings"], now["findings"] = ({found["id"]: found for found in one["findings"]} for one in (then, now))
    assert_within(then, now)


def test_a_saved_model_gives_the_scores_that_it_gave(old):
    study = open_study(old)
    for run in study.runs("core"):
        model = capsnb.load_model(old / "store" / "models" / f"{run.spec.key}.keras")
        np.testing.assert_allclose(
            model.predict_on_batch(study.images(run.test.rows) / 255), run.test.scores, atol=1e-4
        )
