"""What a user can change about a figure."""

import matplotlib as mpl
import numpy as np
import pytest

from capsnb import Study
from capsnb.methods import comparison, confusion, roc

LABELS = np.arange(90) % 3
SCORES = {name: np.random.default_rng(seed).normal(size=(90, 3)) + np.eye(3)[LABELS] for seed, name in enumerate("ab")}
STUDY = Study.from_arrays(LABELS, SCORES, class_names=["cat", "dog", "emu"])


@pytest.mark.parametrize("plot", [confusion.plot_rates, roc.plot_areas])
def test_only_the_classes_that_are_asked_for(plot):
    assert [one.get_text() for one in plot(STUDY, classes=["emu", "cat"]).axes[0].get_yticklabels()] == ["emu", "cat"]


def test_a_measure_can_be_chosen():
    assert "MCC" in comparison.plot(STUDY, measure="mcc").axes[0].get_xlabel()
    assert len(roc.plot_areas(STUDY, measure="roc_auc").axes) == 1


def test_the_user_s_colours_and_settings_are_followed():
    with mpl.rc_context({"axes.prop_cycle": "cycler(color=['#112233', '#445566'])", "font.size": 14}):
        (ax,) = roc.plot_models(STUDY).axes
    assert [line.get_color() for line in ax.get_legend_handles_labels()[0]] == ["#112233", "#445566"]
    assert ax.xaxis.label.get_size() == 14
