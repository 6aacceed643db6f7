import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics

from capsnb import Study
from capsnb.methods import comparison
from capsnb.reporting import manuscript
from capsnb.reporting.exports import write_tables
from capsnb.reporting.result_tables import result_tables

CLASSES = ["=1+1", "[$a_b$ & 5%]", "\\input{x} 猫"]
LABELS = np.arange(300) % 3


def write(study, folder):
    tables = result_tables(study, ["core"])
    write_tables(study.summary(), folder, tables)
    figures = manuscript.draw_curves(study, folder)
    (folder / "results.tex").write_text(manuscript.text("At 28×28, β ≥ 1.", tables, figures), encoding="utf-8")
    return folder


def scores(lead, seed):
    return softmax(np.random.default_rng(seed).normal(size=(300, 3)) + lead * np.eye(3)[LABELS], 1)


def table(lead, seeds):
    return pd.concat(
        pd.DataFrame(scores(lead, seed), columns=list("abc")).assign(label=list("abc") * 100, seed=seed)
        for seed in seeds
    )


@pytest.fixture
def written(tmp_path):
    given = {"@net": [[3, 1, 0], [2, 0, 1], [0, 2, 1], [0, 4, 1]], "b_2": [[3, 1, 0]] * 3 + [[0, 4, 1]]}
    return write(Study.from_arrays([0, 0, 0, 1], given, class_names=CLASSES, kind="logits"), tmp_path)


def test_csv_has_every_digit_and_no_formula(written):
    headline, per_class, confusion = (
        pd.read_csv(written / f"{name}.csv") for name in ("headline", "per-class", "confusion")
    )
    assert headline.loc[0, ["Model", "Accuracy"]].tolist() == ["'@net", 0.75]
    assert headline.loc[0, "Accuracy low"] == pytest.approx(0.19412, abs=1e-5)  # Clopper and Pearson's, for 3 of 4
    assert per_class["Class"].tolist()[:3] == list(confusion)[2:] == ["'=1+1", *CLASSES[1:]]
    assert per_class["Sensitivity"].tolist()[:3] == pytest.approx([2 / 3, 1, float("nan")], nan_ok=True)
    assert confusion.iloc[:3, 2:].to_numpy().tolist() == [[2, 1, 0], [0, 1, 0], [0, 0, 0]]


def test_latex_keeps_names_as_text(written, compile_latex):
    text = {path.name: path.read_text("utf-8") for path in written.glob("*.tex")}
    assert r"@net & \begin{tabular}[t]{@{}r@{}}0.750 \\ \scriptsize (0.194 to 0.994)\end" in text["headline.tex"]
    assert r"@net & {[}\$a\_b\$ \& 5\%{]} & 0 & 1 & 0 \\" in text["confusion.tex"]
    assert r"\textbackslash{}input\{x\} 猫 & 0 & " in text["per-class.tex"]
    compile_latex(written)


def test_the_mean_and_sd_over_seeds_are_scikit_learn_s(tmp_path):
    write(Study(scores={"mine": table(2, range(3)), "rival": table(1, range(3, 6)), "once": table(1, [9])}), tmp_path)
    headline, gaps = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("headline", "differences"))
    expected = {
        "Accuracy": lambda own: metrics.accuracy_score(LABELS, own.argmax(1)),
        "Macro F1": lambda own: metrics.f1_score(LABELS, own.argmax(1), average="macro"),
        "MCC": lambda own: metrics.matthews_corrcoef(LABELS, own.argmax(1)),
        "ROC area": lambda own: metrics.roc_auc_score(LABELS, own, multi_class="ovr"),
        "PR area": lambda own: metrics.average_precision_score(np.eye(3)[LABELS], own),
    }
    for name, measure in expected.items():
        seen = [measure(scores(2, seed)) for seed in range(3)]
        assert headline.loc[0, [name, f"{name} SD"]].tolist() == pytest.approx([np.mean(seen), np.std(seen, ddof=1)])
        assert np.isnan(headline.loc[2, f"{name} SD"])
    assert len(gaps) == 3 * 5 and ((gaps["p"] < 0.01) == (gaps["First"] == "mine")).all()


def test_the_corrected_p_values_are_those_of_the_page():
    study = Study(scores={"a": table(1.3, range(3)), "b": table(1, range(3, 6)), "c": table(1.1, range(6, 9))})
    gaps = study.results(differences=True).query("measure == 'accuracy' and versus.notna()")
    assert gaps["p_holm"].tolist() == pytest.approx([one.p_holm for one in study.findings("comparison")], rel=1e-3)


def test_folds_give_the_sd_where_there_is_one_seed(tmp_path):
    right, folds = scores(1, 0).argmax(1) == LABELS, np.arange(300) // 60
    write(Study(scores=table(1, [0]).assign(fold=folds)), tmp_path)
    expected = pd.Series(right).groupby(folds).mean().std()
    assert pd.read_csv(tmp_path / "headline.csv").loc[0, "Accuracy SD"] == pytest.approx(expected)


def test_long_and_wide_tables_are_split_to_fit(tmp_path, compile_latex):
    labels = np.arange(600) % 60
    given = {name: np.random.default_rng(0).normal(size=(600, 60)) + 3 * np.eye(60)[labels] for name in "abc"}
    names = [f"a class with a name that is far too long, {number}" for number in range(60)]
    write(Study.from_arrays(labels, given, class_names=names), tmp_path)
    assert (tmp_path / "results.tex").read_text("utf-8").count("Continued") == 8
    compile_latex(tmp_path)


def test_what_a_new_version_mends_and_breaks():
    old, new = LABELS.copy(), LABELS.copy()
    old[:30], new[25:300:3] = (old[:30] + 1) % 3, 0
    study = Study.from_arrays(LABELS, {"old": old, "new": new})
    cases, checks = comparison.changed_cases(study), comparison.changed_checks(study).set_index("check")
    assert set(cases.query("change == 'broken'")["id"]) == set(map(str, range(31, 300, 3)))
    assert set(cases.query("change == 'mended'")["id"]) == set(map(str, range(30))) - {"25", "28"}
    assert checks.loc["Does it find every class?", ["before", "after"]].tolist() == ["ok", "problem"]


def test_empty_tables_are_not_written(tmp_path):
    assert write_tables({"data": {"classes": ["a"]}, "models": {}, "findings": []}, tmp_path) == []
