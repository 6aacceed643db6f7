"""The figures of "How good is it?" show the numbers that they are given."""

import numpy as np
import pytest

from capsnb import Study
from capsnb.display.outputs import caption_of
from capsnb.evidence import Run, Scored
from capsnb.methods import calibration, capsules, comparison, confusion, learning, roc

COUNTS = np.array([[5, 2], [0, 3]])
NAMES = ["$a_{b$", "<b>x</b>"]


def run(classes=2, skill=2.0, n=400, **fields):
    labels = np.arange(n) % classes
    scores = np.random.default_rng(0).normal(np.eye(classes)[labels] * skill)
    return Run(NAMES[0], "logits", Scored(np.arange(n), labels, scores), **fields)


def drawn(fig):
    fig.draw_without_rendering()
    return fig.axes


def test_the_matrix_has_true_classes_in_rows():
    ax = drawn(confusion.draw_matrix(COUNTS, NAMES, NAMES[0]))[0]
    assert {text.get_position(): text.get_text() for text in ax.texts} == {(0, 0): "5", (1, 0): "2", (1, 1): "3"}


@pytest.mark.parametrize("channels", [1, 3])
def test_a_cell_shows_its_images_or_else_its_rows(channels):
    rows, images = np.array([4, 9]), np.zeros((2, 6, 8, channels), np.uint8)
    mosaic = drawn(confusion.draw_cell(COUNTS, NAMES, (0, 1), rows, images))[1].images[0].get_array()
    assert (mosaic == 0).sum() == images.size
    assert "4, 9" in confusion.draw_cell(COUNTS, NAMES, (0, 1), rows, None).axes[1].texts[0].get_text()


def test_learning_curves_mark_the_kept_epoch():
    history = {"accuracy": [0.5, 0.9], "val_accuracy": [0.7, 0.6], "loss": [2, 1], "val_loss": [1, 2]}
    validation = drawn(learning.draw_curves({"m": [run(history=history, info={"best_epoch": 0})]}))[0].lines[1]
    assert validation.get_xydata()[validation.get_markevery()].tolist() == [[1, 0.7]]


def test_accuracy_follows_the_class_share():
    ax = drawn(learning.draw_mix({"m": np.array([0.5, 1, 0.8, np.nan])}, 0, NAMES[0], 0.25))[0]
    assert [line.get_ydata()[1] for line in ax.lines[:2]] == pytest.approx([0.8, 0.25])


def test_only_the_weakest_of_many_classes_are_named():
    many = run(classes=14, skill=5)
    many.test.scores[:, 13] = 0
    [legend] = roc.draw_curves(many, [f"c{i}" for i in range(14)]).legends
    assert len(legend.texts) == roc.MOST_NAMED and legend.texts[-1].get_text() == "c13"


def test_an_operating_point_at_another_prevalence():
    positive, scores = np.array([1, 1, 0, 0, 0, 0], bool), np.array([0.9, 0.2, 0.7, 0.3, 0.1, 0.1])
    on_roc, on_pr, errors = drawn(roc.draw_operating_point(positive, scores, scores > 0.5, "title", prevalence=0.2))
    assert np.allclose([ax.lines[-1].get_xydata()[0] for ax in (on_roc, on_pr)], [[0.25, 0.5], [0.5, 1 / 3]])
    assert [bar.get_height() for bar in errors.patches] == pytest.approx([100, 200])


def test_a_low_temperature_raises_confidence_and_full_coverage_is_accuracy():
    before, after = (ax.patches[0].get_data().values for ax in drawn(calibration.draw_before_and_after(run(), 0.2)))
    assert after[-1] > before[-1] and after.sum() == pytest.approx(1)
    assert calibration.draw_coverage({"m": run()}).axes[0].lines[0].get_xydata()[-1].tolist() == [
        1,
        run().test.correct.mean(),
    ]


def test_more_images_settle_a_comparison():
    small, large = (drawn(comparison.draw_repeats(run(), run(skill=1.7), n))[0].get_title() for n in (30, 30_000))
    assert "wins 40 times" in large and "wins 40 times" not in small


def test_a_figure_names_its_images_on_a_page_and_never_a_file_of_scores():
    assert caption_of(confusion.plot(Study())).startswith("Data: digits. Each cell")
    assert caption_of(confusion.plot(Study.from_arrays([0, 1], [0, 1]))).startswith("Each cell")


def test_a_chapters_answer_has_its_figures():
    study = Study.from_arrays([0, 0, 0, 1], {"a": [0.1, 0.2, 0.7, 0.6], "b": [0.1, 0.2, 0.3, 0.9]})
    assert comparison.answer(study) == "Accuracy is 75.0% for a and 100.0% for b."
    assert roc.answer(study).startswith("The ROC area is 0.667 for a and 1.000 for b.")
    assert "gets 75% right" in learning.answer(study)
    assert [finding.id for finding in capsules.findings(study)] == ["baseline-b", "baseline-a"]  # the best first
