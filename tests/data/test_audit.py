import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.stats import binomtest

from capsnb.data import Dataset, load_dataset, make_card
from capsnb.data.audit import border_pixels
from capsnb.data.duplicates import near_sets, same_sets
from capsnb.evidence import TEST


@pytest.fixture
def noise():
    x = np.random.default_rng(0).integers(0, 256, (200, 8, 8, 1), np.uint8)
    return Dataset("noise", x, np.repeat([0, 1], [120, 80]), ["a", "b"])


def test_a_clean_set_has_no_warnings(noise):
    audit = json.loads(json.dumps(make_card(noise).audit, allow_nan=False))
    assert audit["counts"] == {"a": 120, "b": 80} and audit["parts"]["test"] == {"a": 24, "b": 16}
    assert audit["warnings"] == [] and audit["duplicates"]["near"]["sets"] == 0 and audit["groups"] is None


def test_border_pixels():
    assert border_pixels(np.arange(15).reshape(1, 3, 5, 1)).tolist() == [[0, 2, 4, 5, 9, 10, 12, 14]]


@pytest.mark.parametrize("place, warned", [((0, 0), True), ((4, 4), False)])
def test_only_a_mark_on_the_border_is_a_shortcut(noise, place, warned):
    noise.x[:, place[0], place[1], 0] = 255 * noise.y
    audit = make_card(noise).audit
    accuracy = audit["shortcut"]["accuracy"]
    exact = tuple(binomtest(round(40 * accuracy["value"]), 40).proportion_ci())
    assert (accuracy["low"], accuracy["high"]) == pytest.approx(exact) and audit["shortcut"]["baseline"] == 0.6
    assert any("border pixels" in warning for warning in audit["warnings"]) == warned


@pytest.mark.parametrize("mark", [255, 0])
def test_a_mark_on_a_rare_class_is_a_shortcut(mark):
    y = np.repeat([0, 1], [970, 30])
    x = np.random.default_rng(0).integers(0, 200, (1000, 8, 8, 1), np.uint8)
    x[y == 1, 0, 0] |= mark
    audit = make_card(Dataset("rare", x, y, ["a", "b"])).audit
    assert any("border pixels" in warning for warning in audit["warnings"]) == bool(mark)


def test_groups_that_cross_the_split(noise):
    data = replace(noise, groups=np.arange(200) // 4)
    assert make_card(data).audit["groups"] == {"count": 50, "across_parts": 0, "test_images": 0}
    card = make_card(data, "image")
    rows = card.parts.reshape(50, 4)
    mixed = rows[np.ptp(rows, axis=1) > 0]
    assert card.audit["groups"] == {"count": 50, "across_parts": len(mixed), "test_images": np.sum(mixed == TEST)}
    assert "Split by group." in " ".join(card.audit["warnings"])


def test_few_groups_and_lopsided_classes(noise):
    data = replace(noise, y=np.repeat([0, 1], [190, 10]), groups=np.arange(200) // 5)
    audit = json.loads(json.dumps(make_card(data).audit, allow_nan=False))
    assert "The class a has 19 times as many images as b" in " ".join(audit["warnings"])


def test_same_sets():
    assert [rows.tolist() for rows in same_sets(np.array([7, 3, 7, 1, 3, 7]))] == [[0, 2, 5], [1, 4]]


def test_a_near_duplicate_under_another_label_is_named(noise):
    noise.x[199] = noise.x[0] * 0.8 + 20
    noise.x[1:3] = np.reshape([0, 255], (2, 1, 1, 1))  # blank images are like nothing
    audit = make_card(noise).audit
    assert [example["rows"] for example in audit["duplicates"]["near"]["examples"]] == [[0, 199]]
    assert "1 set of near duplicates under more than one label: image 0 (a) and image 199 (b)." in audit["warnings"]


def test_saved_copies_are_found_among_digits_with_no_false_alarm():
    def saved(image):
        Image.fromarray(image[..., 0]).save(file := io.BytesIO(), "JPEG", quality=90)
        return np.asarray(Image.open(file))[..., None]

    digits = load_dataset("digits")
    data = replace(digits, x=np.concatenate([digits.x, [saved(image) for image in digits.x[::50]]]))
    found = {tuple(rows) for rows in near_sets(data.x, data.hashes)}
    assert found == {(50 * n, 5000 + n) for n in range(100)}
