import subprocess
import sys
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capsnb.drawing.labels import class_labels, class_ticks, label
from capsnb.drawing.panels import figure
from capsnb.drawing.style import class_colours, colour, colours, styled
from capsnb.layouts import MODELS

OURS = ["di", "dr", "cnnwp", "vcapss", "vcapsd", "vcapst", "capsem"]


def test_the_models_of_one_figure_have_distinct_colours():
    names = [*OURS, "<b>x</b>", *(f"model {number}" for number in range(7))]
    assert len({colour(name) for name in names}) < len(names)  # some pick the same when they are alone
    assert len(set(colours(names).values())) == len(names)
    assert colours(names) == colours(reversed(names))


def test_a_colour_doesnt_depend_on_what_was_drawn_before():
    names = [f"model {number}" for number in range(20)]
    script = f"from capsnb.drawing.style import colour; print(*map(colour, {names[::-1]}))"
    backwards = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert backwards.stdout.split()[::-1] == [colour(name) for name in names]


@pytest.mark.parametrize("n", [2, 10, 11, 68])
def test_each_class_has_its_own_colour(n):
    assert len(set(class_colours(n))) == n


@given(st.text() | st.text("$_\\{}^a番 \n"))
def test_any_text_is_drawn_as_text_without_warnings(text):
    fig, ax = figure(width=3, height=1)
    ax.set_axis_off()
    drawn = styled(ax.text)(0, 0, label(text), in_layout=False)
    with warnings.catch_warnings(action="error"):
        fig.canvas.draw()
    assert not drawn._preprocess_math(drawn.get_text())[1]
    assert len(drawn.get_text().replace(r"\$", "$").lstrip("\u200b")) <= 24


def test_a_leading_underscore_stays_in_the_legend():
    _, ax = figure()
    ax.plot([0, 1], label=label("_mine"))
    assert len(ax.legend().get_texts()) == 1


def test_long_names_lose_what_they_share_and_stay_distinct():
    assert class_labels(["Tomato___Yellow_Leaf_Curl_Virus", "Tomato___healthy"]) == [
        "Yellow Leaf Curl Virus",
        "healthy",
    ]
    assert class_labels(["class 1", "class 2"]) == ["class 1", "class 2"]
    assert len(set(class_labels([f"{'a' * 30}{i}{'b' * 30}" for i in range(3)]))) == 3


@pytest.mark.parametrize("n", [2, 68])
def test_class_ticks_fit_without_overlapping(n):
    fig, ax = figure(height=6)
    classes = [f"{i} has a name that goes on and on" for i in range(n)]
    for axis in "xy":
        styled(class_ticks)(ax, classes, axis)
    fig.canvas.draw()
    for labels in (ax.get_xticklabels(), ax.get_yticklabels()):
        boxes = [text.get_window_extent() for text in labels]
        assert len(boxes) >= n / 2
        assert all(fig.bbox.contains(*box.min) and fig.bbox.contains(*box.max) for box in boxes)
        assert all(box.padded(-1).count_overlaps(boxes) == 1 for box in boxes)


def test_each_of_our_networks_has_its_own_colour():
    assert len({colour(name) for name in MODELS}) == len(MODELS)
