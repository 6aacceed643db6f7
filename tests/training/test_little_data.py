"""The recipe for little data, and the plain one that opens earlier runs."""

from dataclasses import replace

import numpy as np
import pytest

from capsnb import Study, methods
from capsnb.corruptions import shifted
from capsnb.evidence import Card
from capsnb.reporting.methods import methods_paragraph
from capsnb.training.job import carry_out, stored_model
from capsnb.training.plans import Plan, network
from capsnb.training.profiles import LITTLE_DATA, PROFILES


def test_the_plain_profile_plans_the_runs_that_the_first_release_made_by_default():
    labels, parts = np.arange(700) % 2, np.repeat([0, 1, 2], [500, 50, 150])
    card = Card("set", ("a", "b"), labels, parts, {}, "image", "f", (28, 28, 3))
    jobs = Plan(card, PROFILES["plain"].for_rows(500), (network("di"), network("resnet18"))).jobs("core")
    assert [job.spec.key for job in jobs if not job.spec.seed] == ["6b24f128370c0e0c", "a9c37c266f105b66"]


@pytest.mark.parametrize("rows", [10, 500, 1281, LITTLE_DATA])
def test_little_data_gets_less_than_twice_the_steps(rows):
    new, old = (PROFILES[name].for_rows(rows).core.training("di", rows) for name in ("quick", "plain"))
    assert new.keeps_last and old.epochs * old.images < new.epochs * new.images < 2 * old.epochs * old.images


def test_more_data_and_other_profiles_keep_their_recipes():
    assert PROFILES["quick"].for_rows(LITTLE_DATA + 1).core == PROFILES["plain"].core
    assert all(PROFILES[name].for_rows(100) == PROFILES[name] for name in ("reference", "paper", "plain"))


def test_a_shift_is_a_window_on_the_image_with_its_edge_repeated():
    image = np.random.default_rng(0).integers(0, 256, (28, 14, 3), np.uint8)
    rimmed = np.pad(image, [(2, 2), (1, 1), (0, 0)], "edge")
    windows = {rimmed[top : top + 28, left : left + 14].tobytes() for top in range(5) for left in range(3)}
    moved = shifted(np.repeat(image[None], 300, 0), 0.07, np.random.default_rng(0))
    assert {one.tobytes() for one in moved} == windows


def test_the_last_epoch_is_kept_and_only_matrices_decay(open_study):
    study = open_study()

    def trained(**changes):
        job = study.jobs()[0]
        job = replace(job, spec=replace(job.spec, training=replace(job.spec.training, **changes)))
        carry_out(job, study.data, study.card, study.store)
        return study.store.run(job.spec.key), stored_model(job.spec, study.store).trainable_weights

    # So slowly that only the decay can move a weight far: by a tenth at each of 30 steps
    slowly = {"learning_rate": 1e-7, "decay": 1.0, "epochs": 3, "patience": 1, "keeps_last": True}
    (_, usual), (run, decayed) = trained(**slowly), trained(**slowly, weight_decay=1e6)
    assert run.info["best_epoch"] == 2
    for before, after in zip(usual, decayed, strict=True):
        assert np.allclose(after, before * (0.9**30 if len(before.shape) > 1 else 1), atol=1e-5)


def test_a_small_set_trains_by_it_and_the_methods_say_so(images, tmp_path):
    study = Study(images, store=tmp_path, models="cnnwp", size=20, seeds=1, epochs=2)
    text = methods_paragraph(study)
    assert study.runs("core")[0].test.correct.mean() > 0.9
    assert "by up to 7% of the side" in text and "last epoch's weights" in text and "AdamW) of 1." in text
    assert "No augmentation" not in text and "best validation" not in text


def test_a_report_on_a_published_split_links_only_its_own_pages_and_gives_advice_that_works(patches, tmp_path):
    x, y = patches(2, 40, (20, 20, 1))
    split = 1 * (np.arange(80) % 4 == 0)
    np.savez(
        path := tmp_path / "set.npz", x=np.r_[x, x[split == 1]], y=np.r_[y, y[split == 1]], split=np.r_[split, [0] * 20]
    )
    study = Study(path, "smoke", tmp_path, models="cnnwp", size=20, augment=True)
    checks = {check["id"]: check for check in study.summary()["checks"]}
    pages = {f"{page}.html" for page in (*methods.chapters_for(study, ["core"]), "reference/checks")}
    assert {check["page"] for check in checks.values()} <= pages and "reconstruction.html" not in pages
    assert "augment" not in checks["fragile"]["next"] and "originals, with their copies" in methods_paragraph(study)

    (leak,) = study.checks("leak")
    assert leak.status == "problem" and leak.options == {"folds": 5}
    assert Study(path, "smoke", tmp_path, models="cnnwp", size=20, folds=2).checks("leak")[0].status != "problem"
