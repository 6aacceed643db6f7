"""Several seeds of one model, in a table's column or in a file each."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, roc_auc_score

from capsnb import InputError, Study
from capsnb.reporting.data_files import write_data

ROWS = 200
LABELS = np.random.default_rng(0).integers(0, 2, ROWS)


def seeds(skills=(1.0, 1.5, 2.0), column="seed", start=0):
    rng, frames = np.random.default_rng(start), []
    for seed, skill in enumerate(skills):
        score = 1 / (1 + np.exp(-rng.normal(skill * (LABELS - 0.5))))
        frames.append(
            pd.DataFrame({"id": [f"i{n}" for n in range(ROWS)], "label": LABELS, "score": score, column: seed})
        )
    return pd.concat(frames, ignore_index=True)


def overall(study, measure):
    return (
        study.results().query("measure == @measure and `class`.isna() and column.isna() and source == 'test'").iloc[0]
    )


def assert_three_seeds(study, table=None):
    table = seeds() if table is None else table
    areas = [roc_auc_score(own["label"], own["score"]) for _, own in table.groupby("seed")]
    assert [len(runs) for runs in study.core().values()] == [3]
    assert overall(study, "roc_auc")[["value", "n"]].tolist() == [pytest.approx(np.mean(areas)), ROWS]


@pytest.mark.parametrize("column", ["seed", "Random Seed", "repeat", "run"])
def test_a_column_of_seeds_is_found_in_any_order_of_rows(column):
    study = Study(scores=seeds(column=column).sample(frac=1, random_state=0))
    assert_three_seeds(study)
    assert not study.summary()["models"]["model"]["subgroups"]


def test_any_column_can_be_named_and_none_counts_every_row():
    assert_three_seeds(Study(scores=seeds(column="attempt"), repeat="attempt"))
    assert_three_seeds(Study(scores=seeds().drop(columns="id")))
    assert overall(Study(scores=seeds().drop(columns="id"), repeat="none"), "accuracy")["n"] == 3 * ROWS
    with pytest.raises(InputError, match="has no column 'sead'"):
        Study(scores=seeds(), repeat="sead")


def test_what_may_not_be_seeds_is_asked_about():
    with pytest.raises(InputError, match="--repeat run"):
        Study(scores=seeds(column="run").drop(columns="id"))
    own_splits = seeds().groupby("seed").sample(150, random_state=0).reset_index(drop=True)
    with pytest.raises(InputError, match="--fold seed --repeat none --group id if each has its own split"):
        Study(scores=own_splits)
    assert (
        Study(scores=own_splits, fold="seed", repeat="none", group="id").summary()["models"]["model"]["folds"]["folds"]
        == 3
    )
    with pytest.raises(InputError, match=r"seed \d, row .*has no match"):
        Study(scores=own_splits, repeat="seed")


def test_seeds_work_with_folds_and_other_sources_and_can_be_saved(tmp_path):
    table = seeds().assign(fold=np.tile(np.arange(ROWS) % 4, 3))
    elsewhere = seeds(start=1).assign(id=lambda own: "e" + own["id"]).sample(frac=1, random_state=0)
    for name, frame in {"mine": table, "leeds": elsewhere}.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    study = Study.open(Study(scores=tmp_path / "mine.csv", external=tmp_path / "leeds.csv").save(tmp_path / "saved"))
    assert_three_seeds(study)
    found = study.summary()["models"]["mine"]
    assert found["folds"]["folds"] == 4
    right = np.mean((elsewhere["score"] > 0.5) == elsewhere["label"])
    assert found["external"]["leeds"]["accuracy"]["value"] == pytest.approx(right)


@pytest.mark.parametrize("pattern", ["mine_seed{}.csv", "seed-{}/mine.csv", "mine run {}.csv"])
def test_files_that_differ_by_a_seed_are_asked_about(pattern, tmp_path):
    files = [tmp_path / pattern.format(seed) for seed in range(3)]
    for file, (_, own) in zip(files, seeds().groupby("seed"), strict=True):
        file.parent.mkdir(exist_ok=True)
        own.drop(columns="seed").to_csv(file, index=False)
    with pytest.raises(InputError, match="--repeat files to take them as seeds"):
        Study(scores=files)
    assert_three_seeds(study := Study(scores=files, repeat="files"))
    assert study.models == ["mine"] and len(Study(scores=files, repeat="none").models) == 3


def test_a_number_alone_is_no_seed_unless_it_is_said_to_be():
    tables = {
        f"resnet{depth}": own.drop(columns="seed")
        for depth, (_, own) in zip((18, 34, 50), seeds().groupby("seed"), strict=True)
    }
    assert len(Study(scores=tables).models) == 3
    assert_three_seeds(Study(scores=tables, repeat="files"))
    with pytest.raises(InputError, match="differ only by a number"):
        Study(scores={"a": tables["resnet18"], "b": tables["resnet34"]}, repeat="files")


def test_a_report_s_own_files_read_back_as_seeds(tmp_path):
    write_data(Study(scores=seeds()), tmp_path)
    assert_three_seeds(Study(scores=sorted(tmp_path.glob("predictions-*.csv")), repeat="files"))


def test_a_lucky_seed_doesn_t_make_an_architecture_better():
    tables = {"a": seeds((1.0, 1.0, 4.5)), "b": seeds((1.0, 1.0, 1.0), start=1)}
    gaps = Study(scores=tables).results(differences=True).dropna(subset="versus")
    assert len(gaps) == 5 and (gaps["value"] > 0.03).all() and (gaps["p_holm"] > 0.2).all()


def test_each_model_s_folder_keeps_its_seeds_apart(tmp_path):
    for name, count in {"caps": 3, "resnet": 2}.items():
        for seed, own in seeds((1.0,) * count).groupby("seed"):
            (folder := tmp_path / name / f"seed_{seed}").mkdir(parents=True)
            own.drop(columns="seed").to_csv(folder / "preds.csv", index=False)
    seeds().to_csv(tmp_path / "rival.csv", index=False)
    study = Study(scores=sorted(tmp_path.rglob("*.csv")), repeat="files")
    assert {name: len(runs) for name, runs in study.core().items()} == {"caps/preds": 3, "resnet/preds": 2, "rival": 3}


def test_validation_rows_that_differ_are_left_out_and_a_column_of_models_is_refused():
    own_rows = seeds(start=1).assign(id=range(3 * ROWS), split="validation")
    assert_three_seeds(study := Study(scores=pd.concat([seeds().assign(split="test"), own_rows], ignore_index=True)))
    assert "different validation rows" in " ".join(study.card.audit["warnings"])
    with pytest.raises(InputError, match="'model' holds several models"):
        Study(scores=pd.concat([seeds().assign(model="a"), seeds(start=1).assign(model="b")], ignore_index=True))


def test_precision_is_the_mean_over_seeds():
    table = seeds().assign(score=lambda own: own["score"] ** (1 + 2 * own["seed"]))
    each = [precision_score(own["label"], own["score"] > 0.5) for _, own in table.groupby("seed")]
    found = Study(scores=table).summary()["models"]["model"]["per_class"]["1"]["precision"]
    assert found["low"] < found["value"] == pytest.approx(np.mean(each))
