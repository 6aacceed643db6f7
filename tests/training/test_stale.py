"""Evidence is reused only where the model, its code and its weights are known to be the same."""

import importlib
import json
import subprocess
import sys
import time

import keras
import numpy as np
import pandas as pd
import psutil
import pytest

from capsnb import Study
from capsnb.evidence import Probe
from capsnb.reporting.data_files import write_data
from capsnb.specs import DataSpec, OwnModel, RunSpec, TrainSpec
from capsnb.training.identity import identify

IMAGES = np.zeros((4, 8, 8, 1), np.uint8)
BUILDER = """
import keras
import helpers

SCALES = {{"first": {scale}}}


class Mine(keras.Layer):
    def call(self, x):
        return helpers.change(x) * SCALES["first"]


def build(input_shape, n_classes):
    return keras.Sequential([keras.Input(input_shape), Mine(), keras.layers.Flatten(), keras.layers.Dense(n_classes)])
"""


def test_a_model_file_goes_by_its_weights_and_not_by_its_test_scores(tmp_path):
    """Both give the very same scores here, and opposite answers on mid-grey images."""

    def greys(dark, light):
        return np.repeat(np.uint8([dark, light] * 20), 64).reshape(40, 8, 8), [0, 1] * 20

    def external_accuracy(cut, seen=greys(0, 255), elsewhere=greys(100, 140)):  # noqa: B008
        layers = [keras.Input((8, 8, 1)), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(1, "sigmoid")]
        (model := keras.Sequential(layers)).set_weights([np.float32([[999]]), np.float32([-999 * cut])])
        model.save(tmp_path / "mine.keras")
        study = Study(
            seen, "smoke", tmp_path, models=str(tmp_path / "mine.keras"), unseen="all", external={"e": elsewhere}
        )
        was_stored = not study.pending("external")
        study.gather("external")
        (job,) = study.jobs("external")
        return was_stored, np.mean(
            study.store.probe(job.probe_key(job.probes[0])).arrays["scores"].argmax(1) == elsewhere[1]
        )

    assert [external_accuracy(cut) for cut in (0.47, 0.47, 0.8)] == [(False, 1), (True, 1), (False, 0.5)]


def test_an_architecture_goes_by_all_the_code_that_it_runs(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def key(inner="2 * x", scale="1"):
        (tmp_path / "helpers.py").write_text(
            f"def inner(x):\n    return {inner}\n\ndef change(x):\n    return inner(x)\n"
        )
        (tmp_path / "mine.py").write_text(BUILDER.format(scale=scale))
        for name in ("helpers", "mine"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        return identify("m", importlib.import_module("mine").build, IMAGES, 2).fingerprint

    assert key() == key()
    assert len({key(), key(inner="3 * x"), key(scale="2")}) == 3
    unknowable = '1, "file": __import__("pathlib").Path("weights")'
    assert key(scale=unknowable) != key(scale=unknowable)


def test_a_function_is_scored_afresh_and_a_plain_architecture_keeps_its_key_of_format_1():
    def mine(x):
        return x[:, 0, :2, 0]

    def plain(input_shape, n_classes):
        return keras.Sequential([keras.Input(input_shape), keras.layers.Flatten(), keras.layers.Dense(n_classes)])

    assert identify("m", mine, IMAGES, 2) != identify("m", mine, IMAGES, 2)
    assert identify("m", plain, IMAGES, 2).fingerprint == "f0fd3d72fbbebd84"
    spec = RunSpec(OwnModel("m", "trained", "db8a8150dc7b4fd6"), TrainSpec(), DataSpec("f"))
    assert spec.key == "94d92424add4b4bd" and RunSpec.from_json(json.loads(json.dumps(spec.to_json()))) == spec


def test_no_probe_outlives_the_weights_that_it_saw(open_study, monkeypatch):
    (study := open_study()).gather()
    (job,) = study.jobs()
    other = f"{job.spec.key}-corruption-000000"

    def survives_training_again():
        study.store.put_probe(other, Probe({}))
        study.store.path("models", job.spec.key).unlink()
        study.gather(weights=True)
        return study.store.probe(other) is not None

    assert survives_training_again()  # to the very same weights
    monkeypatch.setattr("capsnb.training.fit._starting_seed", lambda *_: 7)  # as on another machine
    assert not survives_training_again()


def test_the_books_probes_dont_describe_weights_that_were_trained_here(tmp_path):
    study = Study(store=tmp_path, models="di")
    job = study.jobs()[0]
    assert study.store.probe(job.probe_key("saliency"))
    study.store.put_run(study.store.run(job.spec.key))
    assert study.store.probe(job.probe_key("saliency")) is None


def test_the_split_file_gives_each_rows_fold(open_study, tmp_path):
    write_data(study := open_study(folds=2), tmp_path / "data")
    split = pd.read_csv(tmp_path / "data" / "split.csv")
    assert set(split.split) == {"test"}
    for job in study.jobs():
        assert (
            split.index[split.fold == job.spec.data.fold + 1].tolist()
            == study.store.run(job.spec.key).test.rows.tolist()
        )


@pytest.mark.skipif(sys.platform == "win32", reason="a killed command's children are ended in another way there")
def test_a_killed_command_leaves_no_worker_and_no_copy_of_the_data(images, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    flags = f"--data {images} --profile smoke --size 20 --models cnnwp --seeds 2 --epochs 9999 --workers 2"
    command = psutil.Popen(
        [sys.executable, "-m", "capsnb", "train", *flags.split(), "--store", tmp_path], stderr=subprocess.DEVNULL
    )

    def until(holds):
        for _ in range(1200):
            if holds():
                return True
            time.sleep(0.1)

    try:
        assert until(lambda: list(tmp_path.glob("locks/*")))
        children = command.children(recursive=True)
        assert len(children) > 2 and list(temporary.glob("capsnb-*/data"))
    finally:
        command.kill()
        command.wait()
    assert until(lambda: not [one for one in children if one.is_running() and one.status() != psutil.STATUS_ZOMBIE])
    assert not [path for path in temporary.glob("capsnb-*") if path.is_dir() or path.stat().st_size]  # a lock is empty
