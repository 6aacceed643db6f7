"""The long table, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn import metrics

from capsnb import Study, load_dataset

RNG = np.random.default_rng(0)
HAS = 1 * (RNG.random((600, 2)) < 0.3)
NAMES, SITE = ["Edema", "Mass"], np.resize(["north", "south", "south"], 600)
RISKS = {name: expit(RNG.normal(size=HAS.shape) + lead * HAS - 1) for name, lead in (("weak", 1), ("strong", 2))}
KEYS = ["model", "source", "column", "subgroup", "class", "measure"]


def test_each_measure_has_one_row():
    tables = {
        name: pd.DataFrame({"label": HAS[:, 0], "score": risk[:, 0], "site": SITE, "fold": np.arange(600) % 5})
        for name, risk in RISKS.items()
    }
    study = Study(scores=tables)
    table = study.results()
    assert list(table) == [*KEYS, "value", "low", "high", "n"] and not table.duplicated(KEYS).any()
    row = table.query("model == 'weak' and subgroup == 'north' and `class` == '1' and measure == 'roc_auc'").iloc[0]
    assert row.value == pytest.approx(metrics.roc_auc_score(HAS[::3, 0], RISKS["weak"][::3, 0]))
    assert (row.source, row.column, row.n) == ("test", "site", HAS[::3, 0].sum())

    right = {name: (risk[:, 0] > 0.5) == HAS[:, 0] for name, risk in RISKS.items()}
    more = study.results(folds=True, differences=True).query("model == 'weak' and measure == 'accuracy'")
    more = more[more["class"].isna()]
    assert more.dropna(subset="fold").value.tolist() == pytest.approx([right["weak"][at::5].mean() for at in range(5)])
    (gap,) = more.dropna(subset="versus").itertuples()
    wins, losses = np.sum(right["weak"] > right["strong"]), np.sum(right["weak"] < right["strong"])
    assert gap.value == pytest.approx((wins - losses) / 600)
    assert gap.p == pytest.approx(binomtest(wins, wins + losses).pvalue, rel=0.01)


def test_the_mean_is_that_of_the_seeds():
    table = Study("book:leaves-lab", models="di", seeds=3, epochs=25).results(repeats=True)
    own = table.query("measure == 'accuracy' and `class`.isna() and column.isna()")
    assert own.repeat.tolist()[1:] == [0, 1, 2] and own.value.iloc[0] == pytest.approx(own.value.iloc[1:].mean())


def test_a_finding_is_a_class_with_other_sources_and_a_limit_on_errors():
    about = pd.DataFrame(HAS, columns=[f"true_{name}" for name in NAMES]).assign(
        split=np.repeat(["test", "external"], 300)
    )
    study = Study(
        scores={name: pd.DataFrame(risk, columns=NAMES).join(about) for name, risk in RISKS.items()}, max_error=0.2
    )
    table = study.results().query("model == 'strong'")
    areas = table.query("measure == 'roc_auc' and source == 'external'")
    expected = metrics.roc_auc_score(HAS[300:], RISKS["strong"][300:], average=None)
    assert areas["class"].fillna("mean").tolist() == ["mean", *NAMES]
    assert areas.value.tolist() == pytest.approx([expected.mean(), *expected])
    assert table.query("measure == 'error' and source == 'test'").value.between(0.1, 0.2).tolist() == [True, True]
    assert study.summary()["answer"]["model"] == "strong"


def test_images_of_several_findings_are_tested_elsewhere_by_name(tmp_path):
    def images(marks):
        return np.repeat(np.repeat(marks[:, None, :] * 150, 14, 2), 28, 1) + RNG.integers(
            100, size=(len(marks), 28, 28)
        )

    def halves(x):
        return x[..., 0].reshape(len(x), 28, 2, 14).mean((1, 3))

    main = load_dataset((images(HAS[:100]).astype(np.uint8), HAS[:100], NAMES))
    other = load_dataset((images(HAS[100:160]).astype(np.uint8), HAS[100:160, ::-1], NAMES[::-1]))
    study = Study(main, store=tmp_path, models={"mine": halves}, unseen="all", external={"there": other})
    there = study.results().query("source == 'there' and measure == 'sensitivity'").dropna(subset="class")
    assert there.value.tolist() == [1, 1] and there.n.tolist() == HAS[100:160].sum(0).tolist()


def test_the_answer_about_findings_gives_other_sources_and_referrals():
    about = pd.DataFrame(HAS, columns=[f"true_{name}" for name in NAMES]).assign(
        split=np.repeat(["test", "external"], 300)
    )
    table = pd.DataFrame(RISKS["strong"], columns=NAMES).join(about)
    said = Study(scores={"m": table}, max_error=0.2, sensitivity="Mass=0.8").summary()["answer"]
    assert f"In “external” that is {metrics.roc_auc_score(HAS[300:], RISKS['strong'][300:]):.2f}" in said["text"]
    assert [name in line for name, line in zip(NAMES, said["operating_points"], strict=True)] == [True, True]
    assert said["decision"].startswith(
        "Edema is reported where the score is above 0.5, since no threshold was chosen. Mass"
    )
