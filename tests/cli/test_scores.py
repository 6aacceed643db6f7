import json
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

from capsnb.data.scores import write_scores
from capsnb.runtime.book import book_folder

CLASSES = ["[bold]x[/bold]", "\x1b[31mred", "猫"]
LABELS = np.arange(150) % 3
NOISE = np.random.default_rng(0).normal(size=(2, 150, 3))
STRONG, WEAK = NOISE[0] + 3 * np.eye(3)[LABELS], NOISE[1] + np.eye(3)[LABELS]


@pytest.fixture
def files(tmp_path):
    write_scores(tmp_path / "strong.csv", STRONG, CLASSES, range(150), LABELS)
    write_scores(tmp_path / "weak.csv", WEAK[::-1], CLASSES, range(149, -1, -1), LABELS[::-1])
    return tmp_path / "strong.csv", tmp_path / "weak.csv"


def test_json_agrees_with_scikit_learn_and_needs_no_tensorflow(cli, files):
    done = cli("evaluate", *files, "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"tensorflow", "keras"}
    summary = json.loads(done.stdout)
    assert summary["data"]["counts"] == dict.fromkeys(CLASSES, 50)
    weak = summary["models"]["weak"]
    assert weak["mcc"]["value"] == pytest.approx(metrics.matthews_corrcoef(LABELS, WEAK.argmax(1)))
    assert weak["roc_auc"]["value"] == pytest.approx(metrics.roc_auc_score(np.eye(3)[LABELS], softmax(WEAK, 1)))
    paired = next(finding for finding in summary["findings"] if finding["id"] == "strong-beats-weak")
    lead = np.mean(STRONG.argmax(1) == LABELS) - np.mean(WEAK.argmax(1) == LABELS)
    assert (paired["verdict"], paired["effect"]["value"]) == ("supported", pytest.approx(lead))


def test_the_summary_keeps_names_as_text_in_any_terminal(cli, files):
    done = cli("evaluate", *files, env=os.environ | {"PYTHONIOENCODING": "ascii", "COLUMNS": "160"})
    accuracy = f"{np.mean(STRONG.argmax(1) == LABELS):.3f} ("
    for text in ["Read as logits", accuracy, "[bold]x[/bold]", r"\x1b[31mred", "strong is more accurate than weak"]:
        assert text in done.stdout
    assert "+" in done.stdout.split("Comparisons, paired")[1]


@pytest.mark.parametrize("has_several", [False, True])
def test_the_terminal_shows_the_figures_of_the_json(cli, tmp_path, has_several):
    names, truth = ["Edema", "Mass", "Nodule"], np.eye(3, dtype=int)[LABELS] | (NOISE[0] > 1)
    for model, scores in (("strong", STRONG), ("weak", WEAK)):
        labels = dict(zip([f"true_{name}" for name in names], truth.T, strict=True))
        table = pd.DataFrame(expit(scores) if has_several else softmax(scores, 1), columns=names)
        table.assign(**labels if has_several else {"label": np.take(names, LABELS)}).to_csv(tmp_path / f"{model}.csv")
    arguments = "evaluate", tmp_path / "strong.csv", tmp_path / "weak.csv"
    lines = [" ".join(line.split()) for line in cli(*arguments, env=os.environ | {"COLUMNS": "160"}).stdout.split("\n")]
    strong, weak = json.loads(cli(*arguments, "--json").stdout)["models"].values()

    def written(estimate, dash=" to "):
        return f"{estimate['value']:.3f} ({estimate['low']:.3f}{dash}{estimate['high']:.3f})"

    assert ("accuracy" not in weak) == has_several
    for title, key in (("ROC area", "roc_auc"), ("PR area", "average_precision")):
        assert f"{title} {written(strong[key])} {written(weak[key])}" in lines
    assert f"The ROC area of strong minus that of weak is {written(strong['roc_auc_minus']['weak'])}." in lines
    for name, row in weak["per_class"].items():
        rates = (written(row[rate], "-") for rate in ("precision", "sensitivity", "specificity"))
        assert " ".join([name, str(row["support"]), *rates]) in lines
        assert not has_several or f"{name} {row['threshold']} {written(row['roc_auc'], '-')}" in lines


def test_an_ambiguous_table_gets_one_line_and_the_options_settle_it(cli, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("label,score\ncat,0.9\ndog,0.2\ncat,0.7\ndog,0.4\n")
    done = cli("evaluate", path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert "--positive" in done.stderr
    model = json.loads(cli("evaluate", path, "--positive", "cat", "--kind", "logits", "--json").stdout)["models"]["t"]
    assert (model["kind"], model["confusion"], model["roc_auc"]["value"]) == ("logits", [[2, 0], [2, 0]], 1)


def test_the_light_install_is_enough_to_evaluate(tmp_path):
    """Every other package that capsnb depends on is made to fail on import."""
    root = book_folder()
    light = set((root / "requirements-scores.txt").read_text().split())
    needed = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    left_out = {re.split("[<>]", line)[0] for line in needed} - light - {"threadpoolctl"}  # which scikit-learn brings
    modules = [
        module
        for module, names in packages_distributions().items()
        if left_out & {n.lower().replace("_", "-") for n in names}
    ]
    assert {"tensorflow", "umap", "papermill"} <= set(modules)
    modules += ["jupyter_client", "jupyter_core", "nbformat", "sphinx.application", "keras"]  # which come with those
    (table := tmp_path / "m.csv").write_text("label,a,b\n" + "a,0.9,0.1\nb,0.2,0.8\nb,0.6,0.4\n" * 10)
    code = f"import sys; sys.modules.update(dict.fromkeys({modules})); from capsnb.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "evaluate", table], capture_output=True, text=True)
    assert done.returncode == 0 and "30 test rows" in done.stdout, done.stderr
    command = [sys.executable, "-c", code, "report", "--scores", table]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2 and "pip install ." in done.stderr and len(done.stderr.splitlines()) == 1
