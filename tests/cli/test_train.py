import json

import numpy as np
import pytest
from PIL import Image


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "--data", "tomatoe"], "digits, tomato, covid"),
        (["report", "--models", "di,rd"], "di, dr, cnnwp"),
        (["train", "--profile", "quik"], "smoke, quick, plain, reference, paper"),
        (["train", "--studies", "cor"], "core, routing"),
        (["train", "--seeds", "0"], "at least 1"),
        (["train", "--run", "0123"], "--dry-run"),
        (["train", "--size", "12"], "17×17"),
        (["report", "--data", "digits", "--scores", "a.csv"], "not both"),
    ],
)
def test_bad_input_gets_one_line(cli, tmp_path, arguments, message):
    done = cli(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert message in done.stderr


def test_a_dry_run_lists_the_published_study_and_trains_nothing(cli, tmp_path):
    lines = cli("train", "--profile", "paper", "--dry-run", "--store", tmp_path).stdout.splitlines()
    assert sum(line.endswith("to do") for line in lines) == 3 * (3 + 2 + 2 + 16 + 6 + 30 + 15)
    assert {line.split(",")[0] for line in lines if "split by" in line} == {
        "tomato",
        "covid",
        "cifar10",
        "mnist",
        "letters",
    }
    assert not (tmp_path / "runs").exists()


def test_one_run_is_made_again_by_its_key(cli, tmp_path):
    options = ["train", "--profile", "smoke", "--studies", "ablation", "--store", tmp_path]
    key = cli(*options, "--dry-run").stdout.splitlines()[3].split()[0]
    assert cli(*options, "--run", key).returncode == 0
    (tmp_path / "models" / f"{key}.keras").unlink()
    assert "the same on 100.00% of the images" in cli(*options, "--run", key).stdout
    assert [file.stem for file in tmp_path.glob("runs/*")] == [key]


def test_from_a_folder_to_a_model_to_a_table_to_metrics(cli, tmp_path, patches):
    for row, (image, label) in enumerate(zip(*patches(2, 40), strict=True)):
        (folder := tmp_path / "my images" / ["=1+1", "é"][label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[..., 0]).save(folder / f"{row}.png")
    options = ["--data", "my images", "--models", "dr", "--profile", "smoke", "--store", "store", "--out", "models"]
    trained = cli("train", *options, cwd=tmp_path)
    assert trained.returncode == 0, trained.stderr
    assert len(trained.stderr.splitlines()) == 4, trained.stderr  # the plan, UMAP, the device and the run
    assert cli("train", *options, cwd=tmp_path).stderr == ""
    (tmp_path / "dr.csv").write_text(cli("predict", "models/dr.keras", "my images", cwd=tmp_path).stdout)
    model = json.loads(cli("evaluate", "dr.csv", "--json", cwd=tmp_path).stdout)["models"]["dr"]
    assert list(model["per_class"]) == ["=1+1", "é"]
    assert np.sum(model["confusion"]) == 16  # the model knows the other 64 as its training and validation images
    assert model["accuracy"]["value"] > 0.9
