"""The evidence that ships with the book, and what is said about it."""

import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from capsnb import InputError, Study
from capsnb.data import Dataset, make_card
from capsnb.methods import routing
from capsnb.metrics.comparison import accuracy
from capsnb.papers import examples, field, reference
from capsnb.papers.claims import combined
from capsnb.runtime.book import book_folder
from capsnb.store import Store
from capsnb.study.images import matching

EVIDENCE = book_folder() / "book" / "evidence"


@pytest.fixture(scope="module")
def summary():
    return reference.book_study("tomato").summary()


def measured_by_scikit_learn(key):
    with np.load(EVIDENCE / "runs" / f"{key}.npz") as stored:
        labels, scores = stored["test.labels"], stored["test.scores"]
    predicted, hot = scores.argmax(1), np.eye(10)[labels]
    return {
        "accuracy": metrics.accuracy_score(labels, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, predicted),
        "mcc": metrics.matthews_corrcoef(labels, predicted),
        "macro_f1": metrics.f1_score(labels, predicted, average="macro"),
        "roc_auc": metrics.roc_auc_score(hot, scores),
        "average_precision": metrics.average_precision_score(hot, scores),
    }


@pytest.mark.parametrize("name", ["di", "dr", "cnnwp"])
def test_the_headline_figures_follow_from_the_stored_scores(summary, name):
    seeds = [measured_by_scikit_learn(run.spec.key) for run in reference.book_study("tomato").core()[name]]
    expected = {key: np.mean([seed[key] for seed in seeds]) for key in seeds[0]}
    assert len(seeds) == 3
    assert {key: summary["models"][name][key]["value"] for key in expected} == pytest.approx(expected)


def test_the_claims_on_routing_and_layers_rest_on_full_width_runs():
    for part, chapter in (("full-routing", "routing"), ("full-ablation", "ablation")):
        assert {run.spec.model.width for run in reference.book_study(part).runs(chapter)} == {1}
    sweeps = routing.by_iterations(reference.book_study("full-routing"))
    assert [len(seeds) for sweep in sweeps.values() for seeds in sweep.values()] == [3] * 6
    right = {}
    for run in reference.book_study("full-ablation").runs("ablation"):
        right.setdefault(run.spec.model.without, []).append(run.test.correct.mean())
    assert [len(seeds) for seeds in right.values()] == [3] * 4
    found = {finding["id"]: finding for finding in reference.summary()["findings"]}
    loss = np.mean(right[()]) - np.mean(right["conv2",])
    assert found["M5"]["effect"]["value"] == found["M5-retrained"]["effect"]["value"] == pytest.approx(loss)


def test_the_readme_table_equals_the_evidence():
    readme = (book_folder() / "README.md").read_text(encoding="utf-8")
    rows = {name: cells.split(" | ") for name, cells in re.findall(r"^\| `(\w+)` \| (.*) \|$", readme, re.MULTILINE)}
    splits = [reference.book_study(part) for part in ("leakage", "tomato")]
    assert list(rows) == splits[0].models and [study.card.split for study in splits] == ["group", "image"]
    for name, cells in rows.items():
        paper = reference.PUBLISHED["tomato"].get(name)
        ours = [f"{accuracy(study.core()[name]):.1%}" for study in splits]
        assert cells == [*ours, f"{paper:.2%}" if paper else ""]
    assert f"{splits[0].card.audit['shortcut']['accuracy']['value']:.1%}" in readme


def test_the_evidence_holds_every_run_that_the_book_shows_and_no_other():
    wanted = [(reference.book_study(name), part.studies) for name, part in reference.PARTS.items()] + [(Study(), "all")]
    wanted += [(field.book_study(name), "corruption" if name == field.PLAIN else "external") for name in field.VARIANTS]
    jobs = [job for study, names in wanted for job in study.jobs(names)]
    assert {file.stem for file in EVIDENCE.glob("runs/*")} == {job.spec.key for job in jobs}
    assert {file.stem for file in EVIDENCE.glob("probes/*")} == {j.probe_key(name) for j in jobs for name in j.probes}


def test_no_field_image_both_trains_and_tests_and_every_variant_has_the_same_tests():
    studies = [field.book_study(name) for name in field.VARIANTS]
    for place in (0, 1):
        tests = [field.both_tests(study)[place]["resnet18"][0].test for study in studies]
        assert all(np.array_equal(test.labels, tests[0].labels) for test in tests)
    lent = len(studies[-1].card.labels) - len(studies[0].card.labels)
    assert lent == field.LENT * len(np.unique(tests[0].labels)) and lent + len(tests[0].labels) == 725


def test_the_evidence_is_small_and_holds_no_weights_and_each_run_says_how_it_was_made(tmp_path):
    files = [file for file in EVIDENCE.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) <= 60e6
    kinds = {(kind, ".npz") for kind in ("cards", "runs", "probes", "rows")}
    assert {(file.parent.name, file.suffix) for file in files} == kinds
    store = Store(tmp_path)
    cards = list(store.cards(shipped=True))
    assert all(card.audit["credit"] for card in cards)
    for file in EVIDENCE.glob("runs/*"):
        run = store.run(file.stem)
        assert run.spec.key == file.stem and run.spec.data.fingerprint in {card.fingerprint for card in cards}
        assert run.info["seconds"] > 0 and run.info["processor"] and "tensorflow" in run.info["versions"]


def test_the_book_shows_the_seeds_that_it_ships_and_the_profile_plans_the_rest():
    shown = {job.spec.key for job in reference.book_study("capture").jobs("capture")}
    planned = {job.spec.key for job in Study("book:mnist", "reference", seeds=3).jobs("capture")}
    assert len(planned) == 5 * 6 * 3 and shown == planned & {file.stem for file in EVIDENCE.glob("runs/*")}


def test_the_book_shows_its_own_runs_whatever_a_store_holds(monkeypatch):
    monkeypatch.setattr(Store, "has_run", lambda *_: True)
    assert Study("book:mnist", "reference").jobs("capture") == reference.book_study("capture").jobs("capture")


def test_the_books_evidence_stays_the_same_beside_another_copy_of_the_data(tmp_path, monkeypatch, patches):
    x, y = patches()
    np.savez(tmp_path / "covid.npz", x=x, y=y)
    monkeypatch.setenv("CAPSNB_DATA", str(tmp_path))
    study = Study("book:covid", "paper", tmp_path / "store")
    assert len(study.card.labels) == 15_936 and study.images([0]) is None
    with pytest.raises(InputError, match="isn't the copy that the book used"):
        study.gather()
    with pytest.raises(InputError, match="no evidence on 'leaves'"):
        Study("book:leaves")


def test_images_are_found_by_their_hashes_in_another_order(patches):
    data = Dataset("set", *patches(), ["a", "b"])
    card, order = make_card(data), np.random.default_rng(0).permutation(len(data.y))
    assert (matching(replace(data, x=data.x[order], y=data.y[order]), card).x == data.x).all()
    assert matching(replace(data, x=data.x[1:], y=data.y[1:]), card) is None


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        (["supported", "supported"], "supported"),
        (["supported", "inconclusive"], "inconclusive"),
        (["inconclusive", "not assessed"], "inconclusive"),
        (["supported", "not assessed"], "not assessed"),
        (["inconclusive", "not reproduced here", "supported"], "not reproduced here"),
        (["not assessed", "contradicted", "supported"], "contradicted"),
    ],
)
def test_a_claim_needs_all_its_parts(verdicts, expected):
    assert combined(verdicts) == expected


@pytest.mark.parametrize(
    ("example", "flaw"), [("brains-by-image", "leak"), ("exposure", "weak-subgroup"), ("untaught", "unknown-input")]
)
def test_each_example_has_the_flaw_that_it_teaches(example, flaw):
    assert examples.study(example).checks(flaw)[0].status == "problem"
