import warnings

import pytest
from capsnb.plots.style import class_colours, class_labels, class_ticks, colour, figure, label
from hypothesis import given
from hypothesis import strategies as st

OURS = ["di", "dr", "cnnwp", "vcapss", "vcapsd", "vcapst", "capsem"]


def test_models_keep_distinct_colours():
    names = [*OURS, "mine", "yours", "<b>x</b>"]
    colours = [colour(name) for name in names]
    assert len(set(colours[:7])) == 7
    assert not set(colours[:7]) & set(colours[7:])
    assert [colour(name) for name in reversed(names)] == colours[::-1]


@pytest.mark.parametrize("n", [2, 10, 11, 68])
def test_each_class_has_its_own_colour(n):
    assert len(set(class_colours(n))) == n


@given(st.text() | st.text("$_\\{}^a番 \n"))
def test_any_text_is_drawn_as_text_without_warnings(text):
    fig, ax = figure(width=3, height=1)
    ax.set_axis_off()
    drawn = ax.text(0, 0, label(text), in_layout=False)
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
        "Yellow_Leaf_Curl_Virus",
        "healthy",
    ]
    assert class_labels(["class 1", "class 2"]) == ["class 1", "class 2"]
    assert len(set(class_labels([f"{'a' * 30}{i}{'b' * 30}" for i in range(3)]))) == 3


@pytest.mark.parametrize("n", [2, 68])
def test_class_ticks_fit_without_overlapping(n):
    fig, ax = figure(height=6)
    classes = [f"{i} has a name that goes on and on" for i in range(n)]
    for axis in "xy":
        class_ticks(ax, classes, axis)
    fig.canvas.draw()
    for labels in (ax.get_xticklabels(), ax.get_yticklabels()):
        boxes = [text.get_window_extent() for text in labels]
        assert len(boxes) >= n / 2
        assert all(fig.bbox.contains(*box.min) and fig.bbox.contains(*box.max) for box in boxes)
        assert all(box.padded(-1).count_overlaps(boxes) == 1 for box in boxes)
