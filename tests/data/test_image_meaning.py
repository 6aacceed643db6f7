"""Folders, tables of labels and image files that could be misread. Each is read rightly, or gets a question."""

import shutil
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image

from capsnb import InputError, load_dataset
from capsnb.data import as_dataset, make_card, save_dataset
from capsnb.data.external import read_external
from capsnb.reporting import folder


def write(root, names, pixels=None):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(zlib.crc32(name.encode())).integers(0, 256, (8, 8), np.uint8)
        Image.fromarray(noise if pixels is None else pixels).save(root / name)
    return names


def table(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)


def labels(data):
    return {name: data.class_names[label] for name, label in zip(data.names, data.y, strict=True)}


FILES = [f"{number}.png" for number in range(1, 13)]
TRUTH = dict(zip(FILES, "aabbaabbaabb", strict=True))
CLASSES = list(TRUTH.values())


@pytest.mark.parametrize("counter", ["id", ""])
def test_a_row_counter_doesnt_name_the_files(tmp_path, counter):
    write(tmp_path, FILES)
    table(tmp_path / "t.csv", **{counter: range(1, 13)}, picture=FILES[::-1], label=CLASSES[::-1])
    assert labels(load_dataset(tmp_path)) == TRUTH


@pytest.mark.parametrize(
    "columns",
    [
        {"target": list("ab" * 6), "Label": CLASSES},
        {"class": CLASSES, "diagnosis": list("xyz" * 4)},
        {"age": [50, 60, 70] * 4, "dx": CLASSES},
    ],
)
def test_an_unclear_truth_is_asked_for(tmp_path, answered, columns):
    table(tmp_path / "t.csv", file=write(tmp_path, FILES), **columns)
    assert labels(answered(load_dataset, tmp_path)) == TRUTH


def test_a_group_is_found_and_other_columns_are_kept(tmp_path, answered):
    table(tmp_path / "t.csv", file=write(tmp_path, FILES), dx=CLASSES, lesion_id=np.arange(12) // 2, site=FILES)
    data = answered(load_dataset, tmp_path, match="Add --label dx$")
    assert len(set(data.groups)) == 6 and data.metadata["site"].tolist() == data.names
    assert len(set(load_dataset(tmp_path, label="dx").groups)) == 6
    save_dataset(data, tmp_path / "saved.npz")
    assert load_dataset(tmp_path / "saved.npz").metadata.equals(data.metadata)


def test_the_columns_that_were_chosen_are_stated_without_a_warning(tmp_path):
    table(tmp_path / "t.csv", picture=write(tmp_path, FILES), diagnosis=CLASSES)
    data = load_dataset(tmp_path)
    assert not data.notes and make_card(data).audit["notes"] == [
        "t.csv: Column 'picture' names the images.",
        "t.csv: Column 'diagnosis' holds the true classes.",
    ]


def test_a_table_that_disagrees_with_the_folders(tmp_path, answered):
    names = write(tmp_path, [f"{label}/{name}" for name, label in TRUTH.items()])
    table(tmp_path / "fixed.csv", file=names, label=CLASSES[::-1])
    assert labels(answered(load_dataset, tmp_path))["a/1.png"] == "a"
    assert labels(load_dataset(tmp_path, table="fixed.csv"))["a/1.png"] == "b"


def test_a_table_can_lie_elsewhere_and_be_one_hot(tmp_path):
    files = write(tmp_path / "images", FILES)
    table(tmp_path / "truth.csv", image=files, **{name: [int(own == name) for own in CLASSES] for name in "ab"})
    assert labels(load_dataset(tmp_path / "images", table=tmp_path / "truth.csv")) == TRUTH


def test_predictions_placeholders_and_lone_images_are_left_out(tmp_path):
    write(tmp_path, [*FILES, "x.png", "y.png", "z.png"])
    table(tmp_path / "a.csv", file=[*FILES, "x.png", "y.png"], label=[*CLASSES, "TODO", "rare"])
    table(tmp_path / "b.csv", file=["z.png"], y_pred=["a"])
    data = load_dataset(tmp_path)
    assert labels(data) == TRUTH and [item["file"] for item in data.skipped] == ["x.png", "y.png", "z.png"]
    assert "'rare'" in data.skipped[1]["reason"]


def test_masks_beside_their_images_and_a_class_called_train(tmp_path):
    names = write(
        tmp_path, [f"{part}/{label}/{n}.png" for part in ("train", "test") for label in ("car", "train") for n in "12"]
    )
    write(tmp_path, ["train/car/1_mask.png", "train/car/1_mask_1.png"])
    data = load_dataset(tmp_path)
    assert labels(data) == {name: name.split("/")[1] for name in names} and "2 masks" in data.notes[0]


def test_folders_for_training_and_a_table_for_testing(tmp_path):
    write(tmp_path, [*(f"train/{label}/t{name}" for name, label in TRUTH.items()), *(f"test/{name}" for name in FILES)])
    table(tmp_path / "answers.csv", file=FILES, label=CLASSES)
    data = load_dataset(tmp_path)
    assert np.bincount(data.split).tolist() == [12, 0, 12] and np.bincount(data.y).tolist() == [12, 12]


def test_classes_inside_patients_folders(tmp_path, answered):
    write(tmp_path, [f"patient_{n}/{label}/1.png" for n in range(5) for label in ("benign", "tumour")])
    data = answered(load_dataset, tmp_path)
    assert data.class_names == ["benign", "tumour"] and len(set(data.groups)) == 5


def test_a_second_copy_is_named(tmp_path):
    write(tmp_path / "set", [f"{label}/{name}" for name, label in TRUTH.items()])
    shutil.copytree(tmp_path / "set", tmp_path / "backup" / "set")
    with pytest.raises(InputError, match="'backup/set' and 'set' are two copies"):
        load_dataset(tmp_path)


def test_medmnist_and_names_for_its_classes(tmp_path):
    arrays = {"images": np.zeros((6, 28, 28), np.uint8), "labels": np.arange(6)[:, None] % 2}
    np.savez(
        tmp_path / "m.npz", **{f"{part}_{key}": arrays[key] for part in ("train", "val", "test") for key in arrays}
    )
    data = load_dataset(tmp_path / "m.npz", classes="normal,ill")
    assert np.bincount(data.split).tolist() == [6, 6, 6] and data.class_names == ["normal", "ill"]
    with pytest.raises(InputError, match="this data has none"):
        load_dataset(tmp_path / "m.npz", label="dx")


def test_deep_images_share_one_scale(tmp_path):
    for label, value in (("dim", 200), ("bright", 4095)):
        write(tmp_path, [f"{label}/1.png", f"{label}/2.png"], np.full((8, 8), value, np.uint16))
    assert load_dataset(tmp_path).x[:, 0, 0, 0].tolist() == [255, 255, 12, 12]


def test_a_thread_of_an_image_is_refused(tmp_path):
    write(tmp_path, ["a/1.png", "a/2.png", "b/1.png", "b/2.png"], np.zeros((20, 20_000), np.uint8))
    with pytest.raises(InputError, match="20×20,000 are too narrow"):
        load_dataset(tmp_path)


def write_dicom(path, values, photometric="MONOCHROME2", **tags):
    file = pydicom.Dataset()
    file.SOPClassUID, file.PatientName = pydicom.uid.SecondaryCaptureImageStorage, "Secret^Name"
    file.set_pixel_data(np.repeat([values], 4, 0).astype(np.uint16), photometric, 12)
    file.update(tags)
    path.parent.mkdir(exist_ok=True)
    file.save_as(path, enforce_file_format=True)


def test_dicom_is_shown_as_a_viewer_would_and_grouped_by_patient(tmp_path):
    window = {"WindowCenter": 0, "WindowWidth": 401, "RescaleIntercept": -1000, "RescaleSlope": 1}
    for patient in range(6):
        about = {"PatientID": f"SECRET{patient}", **window}
        write_dicom(tmp_path / "a" / f"{patient}.dcm", [0, 900, 1100, 4000], **about)
        write_dicom(tmp_path / "b" / f"{patient}", [0, 900, 1100, 4000], "MONOCHROME1", **about)
    write_dicom(tmp_path / "b" / "plain.dcm", [0, 1024, 2048, 4095], PatientID="SECRET0")
    report = pydicom.dcmread(tmp_path / "a" / "0.dcm")
    del report.Rows, report.PixelData
    report.save_as(tmp_path / "a" / "report.dcm")
    data = load_dataset(tmp_path, size=None)
    assert data.skipped == [{"file": "a/report.dcm", "reason": "a DICOM file with no image"}]
    rows = dict(zip(data.names, data.x[:, 0, :, 0].tolist(), strict=True))
    assert rows["a/0.dcm"] == pytest.approx([0, 64, 191, 255], abs=1) == [255 - value for value in rows["b/0"]]
    assert rows["b/plain.dcm"] == [0, 64, 128, 255] and len(set(data.groups)) == 6
    save_dataset(data, tmp_path / "saved.npz")
    outputs = [make_card(data).audit, *(values.tolist() for values in np.load(tmp_path / "saved.npz").values())]
    assert "secret" not in str(outputs).lower()


def test_heic(tmp_path):
    """The two files are plain red and plain blue, 64×32. They are stored, since capsnb installs no encoder."""
    for name, colour in (("a/1.HEIC", "red"), ("a/2.heic", "red"), ("b/1.heic", "blue"), ("b/2.jpg", "blue")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name(f"{colour}.heic"), tmp_path / name)
    data = load_dataset(tmp_path, size=64)
    assert data.x.shape == (4, 32, 64, 3) and data.x[:, 0, 0].argmax(1).tolist() == [0, 0, 2, 2]


def test_a_column_that_cuts_across_the_class_folders_is_asked_about(tmp_path, answered):
    names = write(tmp_path, [f"{label}/{name}" for name, label in TRUTH.items()])
    table(tmp_path / "t.csv", file=names, category=["phone", "camera"] * 6, patient=np.arange(12) // 2)
    data = answered(load_dataset, tmp_path, match="--label folder1")
    assert data.class_names == ["a", "b"] and len(set(data.groups)) == 6


def test_a_measurement_is_never_the_class(tmp_path, answered):
    spacing = {"OriginalImagePixelSpacing[x": [0.143, 0.168] * 6, "y]": [0.143, 0.168] * 6}
    table(tmp_path / "t.csv", **{"Image Index": write(tmp_path, FILES), "Finding Names": CLASSES}, **spacing)
    assert labels(answered(load_dataset, tmp_path, match="Add --label 'Finding Names'")) == TRUTH


def test_a_code_for_no_label_is_asked_about(tmp_path, answered):
    table(tmp_path / "t.csv", file=write(tmp_path, FILES), label=[0, 1] * 5 + [-1, -1])
    assert len(answered(load_dataset, tmp_path, match="--missing -1").y) == 10


def test_label_studios_prefix_and_a_switch_for_the_split(tmp_path):
    uploaded = [f"/data/upload/3/{number:08x}-{name}" for number, name in enumerate(write(tmp_path, FILES))]
    table(tmp_path / "t.csv", id=range(12, 0, -1), image=uploaded, choice=CLASSES, is_train=[1] * 8 + [0] * 4)
    data = load_dataset(tmp_path)
    assert labels(data) == TRUTH and np.bincount(data.split).tolist() == [8, 0, 4]


def test_a_report_inside_the_data_is_not_read_as_data(tmp_path):
    names = write(tmp_path / "data", [f"{label}/{name}" for name, label in TRUTH.items()])
    write(tmp_path / "built", ["figures/1.png", "figures/2.png"])
    table(tmp_path / "built" / "split.csv", id=names, label=CLASSES, split=["test", "train"] * 6)
    folder.publish(tmp_path / "built", tmp_path / "data" / "my report")
    data = load_dataset(tmp_path / "data")
    assert (data.class_names, data.split, data.skipped, data.notes) == (["a", "b"], None, [], [])


def test_one_scale_serves_every_set_whatever_a_stray_pixel_holds(tmp_path):
    for place, levels in {"here": (1000, 3000), "hot": (1000, 3000), "dim": (500, 1000)}.items():
        for label, level in zip("ab", levels, strict=True):
            write(tmp_path / place, [f"{label}/{n}.tif" for n in range(5)], np.full((28, 28), level, np.uint16))
    write(tmp_path / "hot", ["a/0.tif"], np.pad([[4096]], (0, 27), constant_values=1000).astype(np.uint16))
    here = load_dataset(tmp_path / "here")
    hot, dim = (read_external(tmp_path / place, here) for place in ("hot", "dim"))
    assert here.x[0, 9, 9] == hot.x[0, 9, 9] == dim.x[-1, 9, 9] == 62
    assert "a/0.tif" in " ".join(load_dataset(tmp_path / "hot").notes)


def test_floats_that_overshoot_stay_on_their_scale(tmp_path):
    write(tmp_path, ["a/1.tif", "a/2.tif"], np.full((8, 8), 0.5, np.float32))
    write(tmp_path, ["b/1.tif", "b/2.tif"], np.full((8, 8), 1.02, np.float32))
    assert load_dataset(tmp_path).x[:, 0, 0, 0].tolist() == [128, 128, 255, 255]


def test_external_images_that_copy_the_main_set_are_counted(patches):
    x, y = patches()
    other = np.concatenate([x[:5], x[5:8] + 1, patches(seed=1)[0][8:]])
    assert read_external((other, y), as_dataset((x, y))).copies == 8


def test_every_set_of_copies_is_listed(patches):
    x, y = patches(2, 150)
    exact = make_card(as_dataset((np.concatenate([x, x]), np.r_[y, y]))).audit["duplicates"]["exact"]
    assert exact["sets"] == len(exact["examples"]) == 300


def test_tiny_imagenets_list_of_validation_images(tmp_path):
    write(
        tmp_path,
        [*(f"train/{label}/images/t{name}" for name, label in TRUTH.items()), *(f"val/images/{n}" for n in FILES)],
    )
    (tmp_path / "val/val_annotations.txt").write_text(
        "".join(f"{n}\t{label}\t0\t3\t44\t62\n" for n, label in TRUTH.items())
    )
    data = load_dataset(tmp_path)
    assert len(data.y) == 24 and {name: labels(data)[f"val/images/{name}"] for name in FILES} == TRUTH


def test_one_question_names_every_doubt_about_a_table_of_labels(tmp_path, answered):
    files = write(tmp_path, [f"{number}.png" for number in range(40)])
    patients = [f"RX441{number // 4:04}" for number in range(40)]
    table(tmp_path / "t.csv", file=files, dx=[0, 1] * 19 + [99] * 2, **{"Hospital No": patients})
    data = answered(load_dataset, tmp_path, match="Add --label dx --missing 99 --group 'Hospital No'")
    assert (data.class_names, len(data.y), len(set(data.groups))) == (["0", "1"], 38, 10)


def test_external_images_of_the_same_patients_are_counted(tmp_path):
    for place, patients in {"here": [701, 805, 913], "there": [913, 420, 377]}.items():
        write(tmp_path, [f"{place}/{name}" for name in FILES])
        table(tmp_path / place / "t.csv", file=FILES, label=CLASSES, patient=np.repeat(patients, 4))
    assert read_external(tmp_path / "there", load_dataset(tmp_path / "here")).copies == 4


def test_a_stray_table_of_totals_is_passed_over(tmp_path):
    names = write(tmp_path, [f"{label}/{file}" for file, label in TRUTH.items()])
    table(tmp_path / "sizes.csv", file=[*names, "Total"], width=[8] * 12 + [96], height=[8] * 12 + [96])
    assert labels(load_dataset(tmp_path)) == {name: name[0] for name in names}
