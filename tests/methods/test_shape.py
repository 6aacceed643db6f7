"""Every method has the same shape, on any study: `table`, `plot` and `findings`."""

import inspect
import os
import subprocess
import sys
from tempfile import mkdtemp

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import metrics

from capsnb import InputError, MissingEvidence, Study, methods
from capsnb.methods import comparison, confusion, roc
from capsnb.papers import examples, reference
from capsnb.verdicts import Finding

MODULES = methods.by_chapter()
LABELS = np.arange(150) % 3
SCORES = np.random.default_rng(0).normal(np.eye(3)[LABELS] * [[[2]], [[1]]])


@pytest.fixture(scope="module")
def digits():
    return Study()


def arrays(**options):
    return Study.from_arrays(LABELS, {"$a_b$": SCORES[0], "other": SCORES[1]}, ["x", "<b>y</b>", "$z_$"], **options)


def function():
    images = np.random.default_rng(0).integers(255, size=(150, 28, 28, 1), dtype=np.uint8)
    return Study((images, LABELS), "smoke", mkdtemp(), models={"$a_b$": lambda x: x[:, 0, :3, 0]}, unseen="all")


OWN_EVIDENCE = {
    "insides": function,
    "unknown": lambda: examples.study("untaught"),
    "several": lambda: Study.from_arrays(1 * (SCORES[0] > 0.5), SCORES[0] + SCORES[1], ["x", "<b>y</b>", "$z_$"]),
}


def check_shape(module, study):
    table = module.table(study)
    assert len(table) and all(map(pd.api.types.is_numeric_dtype, table.dtypes))
    fig = Figure()
    mine, other = fig.subplots(1, 2)
    assert module.plot(study, ax=mine) is fig
    assert mine.has_data() and not other.has_data()
    assert not fig.legends and not fig.get_suptitle()
    fig.draw_without_rendering()
    assert all(isinstance(finding, Finding) for finding in module.findings(study))


def test_every_module_is_a_chapter():
    assert sorted(MODULES) == sorted(methods.__all__)


@pytest.mark.parametrize("name", MODULES)
def test_a_method_gives_numbers_and_draws_on_the_users_axes(name, digits):
    check_shape(MODULES[name], OWN_EVIDENCE[name]() if name in OWN_EVIDENCE else digits)


@pytest.mark.parametrize("name", MODULES)
def test_arrays_get_the_same_or_one_line_on_what_is_missing(name):
    module = MODULES[name]
    if module.FROM_SCORES:
        return check_shape(module, OWN_EVIDENCE.get(name, arrays)())
    for call in (module.table, module.plot, module.findings):
        with pytest.raises(MissingEvidence, match=r"^[^\n]*needs a model and its images[^\n]*$"):
            call(arrays())


@pytest.mark.parametrize("name", MODULES)
def test_every_figure_takes_axes(name):
    for title, function in inspect.getmembers(MODULES[name], inspect.isfunction):
        assert not title.startswith(("plot", "draw_")) or "ax" in inspect.signature(function).parameters, title


@pytest.mark.parametrize("part", ["covid", "cifar10"])
def test_the_books_two_reports_can_make_their_tables_and_main_figures(part):
    study = reference.book_study(part)
    for name in {"data", *methods.chapters_of(["core"])} - OWN_EVIDENCE.keys():
        assert len(MODULES[name].table(study))
        assert MODULES[name].plot(study.pictured if name == "saliency" else study).caption


def test_tables_hold_scikit_learns_numbers():
    study, predicted = arrays(), SCORES.argmax(2)
    assert list(confusion.table(study)["mcc"]) == pytest.approx(
        [metrics.matthews_corrcoef(LABELS, answers) for answers in predicted]
    )
    assert (confusion.matrix_table(study, "other").to_numpy() == metrics.confusion_matrix(LABELS, predicted[1])).all()
    gap = comparison.table(study).loc["$a_b$", "other"]
    assert gap["difference"] == pytest.approx(np.mean(predicted[0] == LABELS) - np.mean(predicted[1] == LABELS))
    assert gap["difference_low"] < gap["difference"] < gap["difference_high"]


def test_several_models_share_a_roc_panel_whose_areas_are_those_of_the_table():
    study, ax = arrays(), Figure().subplots()
    roc.plot(study, ax)
    areas = [np.trapezoid(*line.get_xydata().T[::-1]) for line in ax.lines[1:]]
    assert areas == pytest.approx(list(roc.table(study)["roc_auc"]), abs=0.003)
    assert [text.get_text() for text in ax.get_legend().texts] == [
        f"{name}: {area:.3f}" for name, area in zip([r"\$a_b\$", "other"], roc.table(study)["roc_auc"], strict=True)
    ]


def test_each_panel_can_have_its_own_axes():
    axes = Figure().subplots(2, 2)
    roc.plot(arrays(), axes[1], model="other")
    assert [ax.get_xlabel() for ax in axes.flat] == ["", "", "False positive rate", "Sensitivity"]
    with pytest.raises(InputError, match="one Matplotlib axes, or 2"):
        roc.plot(arrays(), axes)
    with pytest.raises(InputError, match=r"Unknown model 'mine'.*other"):
        roc.plot(arrays(), model="mine")


def test_a_cell_of_the_matrix_names_its_rows_by_their_ids():
    study = arrays(ids=[f"p{row}.png" for row in range(150)])
    text = confusion.plot_cell(study, true="x", predicted="x").axes[1].texts[0].get_text()
    assert f"p{np.flatnonzero((LABELS == 0) & (SCORES[0].argmax(1) == 0))[0]}.png" in text


def test_five_lines_need_no_tensorflow_no_files_and_change_no_setting(tmp_path):
    script = """
import sys, matplotlib
matplotlib.use("agg")
import matplotlib.pyplot as plt
settings = dict(matplotlib.rcParams)

import capsnb
from capsnb.methods import roc
study = capsnb.Study.from_arrays([0, 1, 1, 0], {"mine": [0.1, 0.8, 0.4, 0.5]})
roc.plot(study, ax=plt.subplots(2, 2)[1][0, 0])
assert roc.table(study).loc["mine", "roc_auc"] == 0.75

assert study.summary()["findings"] and roc.plot(study)._repr_png_().startswith(b"\\x89PNG")
assert dict(matplotlib.rcParams) == settings and plt.get_fignums() == [1]
assert not {"tensorflow", "keras"} & set(sys.modules)
print("reached the end")
"""
    environment = os.environ | {"CAPSNB_CACHE": str(tmp_path / "cache")}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path, env=environment)
    assert (done.stdout, done.stderr) == ("reached the end\n", "")
    assert not list(tmp_path.iterdir())
