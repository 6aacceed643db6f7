import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from capsnb import InputError
from capsnb.store import Store
from capsnb.training.feed import Feed
from capsnb.training.job import carry_out


def scores(study):
    return study.runs("core")[0].test.scores


def with_schedule(study, **changes):
    job = study.jobs()[0]
    return replace(job, spec=replace(job.spec, training=replace(job.spec.training, **changes)))


def test_a_killed_run_resumes_from_its_last_epoch_to_the_same_scores(open_study, images, tmp_path):
    code = f"""
import os, signal
from capsnb import Study
from capsnb.training.job import carry_out
study = Study({str(images)!r}, "smoke", {str(tmp_path / "killed")!r}, models="cnnwp", size=20)
def kill(share):
    if share > 0.7:
        os.kill(os.getpid(), signal.SIGKILL)
job = study.jobs()[0]
with study.store.lock(job.spec.key):
    carry_out(job, study.data, study.card, study.store, advance=kill)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == -signal.SIGKILL
    study, shares = open_study("killed"), []
    job = study.jobs()[0]
    assert study.pending() == [job]
    with study.store.lock(job.spec.key).acquire(blocking=False):
        carry_out(job, study.data, study.card, study.store, advance=shares.append)
    assert min(shares) > 0.5
    np.testing.assert_allclose(scores(study), scores(open_study("whole")), atol=1e-5)
    assert not list((tmp_path / "killed" / "checkpoints").iterdir())


def test_a_full_disk_loses_only_the_current_epoch(open_study, monkeypatch):
    study, calls, fsync = open_study(), [], os.fsync

    def second_fails(file):
        calls.append(file)
        if len(calls) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(file)

    monkeypatch.setattr(os, "fsync", second_fails)
    with pytest.raises(InputError, match="No space left"):
        study.gather()
    state, _ = study.store.read("checkpoints", study.jobs()[0].spec.key)
    assert len(state["history"]["loss"]) == 1
    assert study.runs("core")[0].history["loss"][:1] == state["history"]["loss"]


def test_two_commands_on_one_store_train_a_run_once(open_study, monkeypatch):
    first, second, calls = open_study(), open_study(), []

    def counted(*arguments):
        calls.append(carry_out(*arguments))

    monkeypatch.setattr("capsnb.training.schedule.carry_out", counted)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(scores, [first, second]))
    np.testing.assert_array_equal(*results)
    assert len(calls) == 1


def test_a_second_study_trains_nothing_and_damage_is_rebuilt(open_study, monkeypatch, capsys):
    study = open_study()
    expected, key = scores(study), study.jobs()[0].spec.key
    with monkeypatch.context() as patch:
        patch.setattr("capsnb.training.fit.fit", lambda *_: pytest.fail("trained again"))
        assert not open_study().pending()
        np.testing.assert_array_equal(scores(open_study()), expected)
    for kind in ("runs", "models"):
        study.store.path(kind, key).write_bytes(b"junk")
    np.testing.assert_allclose(scores(open_study()), expected, atol=1e-5)
    assert f"{key}.npz is damaged" in capsys.readouterr().err
    rows = study.runs("core")[0].test.rows
    np.testing.assert_allclose(study.model("cnnwp").predict_on_batch(study.images(rows) / 255), expected, atol=1e-5)


def test_training_stops_early_and_keeps_the_best_weights(open_study, monkeypatch):
    """Validation labels are swapped, so the more the model learns, the worse it validates."""
    study, batches = open_study(), Feed.fixed_batches
    monkeypatch.setattr(Feed, "fixed_batches", lambda *arguments: ((x, 1 - y) for x, y in batches(*arguments)))
    job = with_schedule(study, epochs=30, patience=2, decay=1.0)
    carry_out(job, study.data, study.card, study.store)
    run = study.store.run(job.spec.key)
    best, losses = run.info["best_epoch"], run.history["val_loss"]
    assert len(losses) == best + 3 < 30
    assert list(run.info["versions"]) == [
        "python",
        "capsnb",
        os.getenv("KERAS_BACKEND", "tensorflow"),
        "keras",
        "numpy",
    ]
    kept = -np.log(run.validation.scores[np.arange(len(run.validation.labels)), 1 - run.validation.labels]).mean()
    assert kept == pytest.approx(losses[best], rel=1e-3)
    assert kept != pytest.approx(losses[-1], rel=1e-3)


def test_a_nan_loss_stops_the_run_and_stores_nothing(open_study):
    study = open_study(models="dr")
    job = with_schedule(study, learning_rate=float("inf"))
    with pytest.raises(InputError, match="loss of dr became NaN in epoch 1"):
        carry_out(job, study.data, study.card, study.store)
    assert Store(study.store.folder).run(job.spec.key) is None
    assert not study.store.path("models", job.spec.key).exists()


def test_epochs_pass_over_every_training_row_alike_and_touch_no_other(open_study):
    study = open_study()
    feed = Feed(with_schedule(study, images=27, batch=9).spec, study.data, study.card)
    row_of = {image.tobytes(): row for row, image in enumerate(study.data.x)}
    batches = [x for epoch in range(2 * len(feed.rows.train) // 27 + 1) for x, _ in feed.training_batches(epoch)]
    rows = [row_of[(255 * image).round().astype("uint8").tobytes()] for image in np.concatenate(batches)]
    first, second = np.split(np.array(rows[: 2 * len(feed.rows.train)]), 2)
    assert sorted(first) == sorted(second) == feed.rows.train.tolist()
    assert (first != second).any()
