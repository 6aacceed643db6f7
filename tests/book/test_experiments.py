"""The chapters that hold their own experiment. The book only reads their tables, so their training is tried here."""

import shutil

import numpy as np
import pandas as pd
import pytest

from capsnb import Study, load_dataset
from capsnb.papers.experiments import answers, lead, run_all, share, shipped
from capsnb.reporting import kernels
from capsnb.reporting.workers import Workers
from capsnb.runtime.book import book_folder
from capsnb.runtime.building import Page

BOOK = book_folder() / "book"
TABLES = {"poses": "poses", "few": "few-mnist", "adversarial": "adversarial"}


def test_the_tables_are_small():
    assert sum(file.stat().st_size for file in (BOOK / "results").iterdir()) <= 2e6


def test_an_interrupted_experiment_goes_on_and_says_what_it_reuses(tmp_path, capsys):
    study, made = Study(store=tmp_path), []
    plan = [{"network": "a, b", "seed": seed} for seed in range(3)]

    def run(network, seed):
        made.append(seed)
        if made == [0, 1]:
            raise KeyboardInterrupt
        return {"parameters": 7, "right": np.arange(3) <= seed}

    with pytest.raises(KeyboardInterrupt):
        run_all("trial", study, plan, run)
    runs = run_all("trial", study, plan, run)
    assert made == [0, 1, 1, 2] and "Reusing 1 of 3" in capsys.readouterr().err
    assert np.array_equal(np.stack(runs.right), np.tri(3, dtype=bool)) and list(runs.parameters) == [7] * 3
    assert list(run_all("trial", study, plan[1:], run).seed) == [1, 2] and len(made) == 4

    run_all("trial", Study(store=tmp_path, size=14), plan[:1], run)
    assert len(made) == 5, "other images are another experiment"


def test_a_lead_that_the_seeds_could_explain_is_no_answer():
    def seeds(*rates):
        return pd.Series([np.arange(10_000) < 10_000 * rate for rate in rates])

    steady, wild, behind = seeds(0.8, 0.8, 0.8), seeds(0.6, 0.75, 0.9), seeds(0.55, 0.7, 0.85)
    assert share(wild).low < 0.6 < 0.79 < share(steady).low
    leads = {"a": lead(wild, behind), "b": lead(wild, behind, by_seed=True), "c": lead(seeds(0.7, 0.7, 0.7), steady)}
    assert list(answers(leads).answer) == ["can't tell", "yes", "no"]
    assert list(answers(leads).points) == pytest.approx([5, 5, -10], abs=0.02)


@pytest.mark.parametrize("chapter", TABLES)
def test_a_chapter_trains_on_a_readers_images_and_makes_a_table_like_the_books(chapter, tmp_path):
    digits = load_dataset("digits")
    rows = np.concatenate([np.flatnonzero(digits.y == digit)[:20] for digit in range(3)])
    coloured = np.repeat(digits.x[rows, :, 2:-2], 3, axis=3)
    np.savez(tmp_path / "mine.npz", x=coloured, y=digits.y[rows], class_names=list("abc"), group=np.arange(60) // 2)
    parameters = {"dataset": tmp_path / "mine.npz", "store": tmp_path / "store", "profile": "smoke", "seeds": 1}
    with Workers() as workers:
        notebook = tmp_path / f"{chapter}.ipynb"
        shutil.copy(BOOK / notebook.name, notebook)
        workers.submit(Page(2, str(tmp_path / "figures")), kernels.execute, notebook, parameters).result()
    (table,) = map(pd.read_csv, tmp_path.glob(f"store/experiments/{chapter}-*.csv"))
    ours = shipped(TABLES[chapter])
    assert set(table.columns) == set(ours.columns) and set(table.network) == set(ours.network)
