"""Each download is a small archive with the real layout, served on 127.0.0.1."""

import gzip
import hashlib
import io
import shutil
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from capsnb.data import NAMED, load_dataset
from capsnb.data.fetch import fetch
from capsnb.data.named import Named
from capsnb.evidence import TEST, TRAIN
from capsnb.runtime.errors import InputError

COLOUR = np.random.default_rng(0).integers(0, 256, (6, 32, 32, 3), np.uint8)
GREY = COLOUR[:, :28, :28, 0]
Y = np.array([0, 1, 0, 1, 0, 1], np.uint8)
SPLIT = [TRAIN] * 4 + [TEST] * 2


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPSNB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))  # between its tries


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, content in files.items():
            (path := tmp_path / "files" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return tmp_path / "files"

    return write


@pytest.fixture
def serve(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def offer(name, path, packing=None):
        path = Path(shutil.make_archive(path, packing, path)) if packing else path
        address, digest = f"http://127.0.0.1:{server.server_port}/{path.name}", hashlib.sha256(path.read_bytes())
        monkeypatch.setitem(NAMED, name, replace(NAMED[name], address=address, checksum=digest.hexdigest()))

    yield offer
    server.shutdown()
    server.server_close()


def pictures(pattern, images, classes):
    files = {}
    for n, image in enumerate(images):
        Image.fromarray(image).save(file := io.BytesIO(), "PNG")
        files[pattern.format(classes[n // 2], n)] = file.getvalue()
    return files


def fetched(name, **options):
    fetch(name, **options)
    return load_dataset(name, None)


def test_mnist(serve, tmp_path):
    np.savez(tmp_path / "m.npz", x_train=GREY[:4], y_train=Y[:4], x_test=GREY[4:], y_test=Y[4:])
    serve("mnist", tmp_path / "m.npz")
    data = fetched("mnist")
    assert np.array_equal(data.x[..., 0], GREY) and np.array_equal(data.y, Y) and data.split.tolist() == SPLIT


def test_a_download_outlasts_a_server_that_is_silent_once(serve, tmp_path, monkeypatch):
    np.savez(tmp_path / "m.npz", x_train=GREY[:4], y_train=Y[:4], x_test=GREY[4:], y_test=Y[4:])
    serve("mnist", tmp_path / "m.npz")
    answer, asked = SimpleHTTPRequestHandler.do_GET, []

    def silent_at_first(handler):
        asked.append(handler.path)
        return answer(handler) if len(asked) > 1 else threading.Event().wait(2)

    monkeypatch.setattr(SimpleHTTPRequestHandler, "do_GET", silent_at_first)
    monkeypatch.setattr("capsnb.data.fetch.TIME_OUT", 0.5)
    assert np.array_equal(fetched("mnist").y, Y) and len(asked) > 1


def test_cifar10(serve, folder):
    records = [bytes([y]) + b"".join(x[..., c].tobytes() for c in range(3)) for x, y in zip(COLOUR, Y, strict=True)]
    files = {"data_batch_1.bin": records[:2], "data_batch_2.bin": records[2:4], "test_batch.bin": records[4:]}
    files["batches.meta.txt"] = [b"airplane\nautomobile\n\n"]
    serve("cifar10", folder({f"cifar-10-batches-bin/{name}": b"".join(rows) for name, rows in files.items()}), "gztar")
    data = fetched("cifar10")
    assert np.array_equal(data.x, COLOUR) and data.split.tolist() == SPLIT
    assert np.array_equal(data.y, Y) and data.class_names == ["airplane", "automobile"]


def test_letters(serve, folder):
    files = {}
    for part, rows in (("train", slice(4)), ("test", slice(4, 6))):
        files[f"{part}-images-idx3"] = bytes(16) + b"".join(image.T.tobytes() for image in GREY[rows])
        files[f"{part}-labels-idx1"] = bytes(8) + (1 + 25 * Y[rows]).tobytes()
    packed = {f"gzip/emnist-letters-{name}-ubyte.gz": gzip.compress(content) for name, content in files.items()}
    serve("letters", folder(packed), "zip")
    data = fetched("letters")
    assert np.array_equal(data.x[..., 0], GREY) and data.split.tolist() == SPLIT
    assert [data.class_names[label] for label in data.y] == list("AZAZAZ")


def test_tomato(serve, folder):
    classes = ["Tomato___Early_blight", "Tomato___healthy", "Apple___healthy"]
    files = pictures("Plant_leave_diseases_dataset_without_augmentation/{}/image ({}).JPG", COLOUR, classes)
    serve("tomato", folder(files), "zip")
    data = fetched("tomato", size=32)
    assert np.array_equal(data.x, COLOUR[:4]) and data.class_names == ["Early_blight", "healthy"]


def test_a_new_set_of_class_folders_needs_only_its_entry(serve, folder, monkeypatch):
    monkeypatch.setitem(NAMED, "pets", Named("cats and dogs", "its makers"))
    serve("pets", folder(pictures("pets/{}/{}.png", COLOUR[:4], ["cat", "dog"])), "zip")
    data = fetched("pets", size=32)
    assert np.array_equal(data.x, COLOUR[:4]) and (data.class_names, data.credit) == (["cat", "dog"], "its makers")


def test_covid(folder, monkeypatch):
    classes = ["COVID", "Normal", "Viral Pneumonia"]
    files = pictures("COVID-19_Radiography_Dataset/{}/images/{}.png", GREY, classes)
    files |= pictures("COVID-19_Radiography_Dataset/{}/masks/{}.png", 0 * GREY, classes)
    download = {NAMED["covid"].address: str(folder(files | {"COVID-19_Radiography_Dataset/COVID.metadata.xlsx": b""}))}
    monkeypatch.setitem(sys.modules, "kagglehub", SimpleNamespace(dataset_download=download.get))
    data = fetched("covid")
    assert np.array_equal(data.x[..., 0], GREY) and data.class_names == classes and not data.notes


@pytest.mark.parametrize("fault, message", [("changed", "SHA256"), ("gone", "404")])
def test_a_failed_download_leaves_nothing(serve, tmp_path, fault, message):
    (path := tmp_path / "m.npz").write_bytes(b"the whole file")
    serve("mnist", path)
    path.write_bytes(b"the wh") if fault == "changed" else path.unlink()
    with pytest.raises(InputError, match=message):
        fetch("mnist")
    assert not [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]


def test_a_medmnist_set_is_fetched_when_it_is_named_and_gets_its_classes(serve, tmp_path, monkeypatch):
    labels = np.array([[0], [1]] * 3)
    parts = {"train": slice(2), "val": slice(2, 4), "test": slice(4, 6)}
    arrays = {
        f"{part}_{kind}": given[some]
        for part, some in parts.items()
        for kind, given in (("images", GREY), ("labels", labels))
    }
    np.savez(tmp_path / "b.npz", **arrays)
    serve("breastmnist", tmp_path / "b.npz")
    md5 = hashlib.md5((tmp_path / "b.npz").read_bytes()).hexdigest()
    monkeypatch.setitem(NAMED, "breastmnist", replace(NAMED["breastmnist"], checksum=f"md5:{md5}"))
    data = load_dataset("breastmnist", None)
    assert [data.class_names[label] for label in data.y[:2]] == ["malignant", "normal or benign"]
    assert np.bincount(data.split).tolist() == [2, 2, 2]
