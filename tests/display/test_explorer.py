import json
import math

import ipywidgets
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from capsnb.display import Slider, explore, outputs, say, show, where_possible
from capsnb.display.controls import Control, bounded
from capsnb.drawing.labels import label
from capsnb.drawing.panels import captioned, figure
from capsnb.drawing.tables import number_table
from capsnb.evidence import Choice
from capsnb.metrics import Estimate
from capsnb.runtime import building
from capsnb.runtime.errors import InputError, MissingEvidence
from capsnb.verdicts import Finding

HOSTILE = '<b>x</b> "$a_b$" {{ x }} 番茄'
WIDGET = "application/vnd.jupyter.widget-view+json"


@pytest.fixture
def shown(monkeypatch):
    bundles = []
    monkeypatch.setattr(outputs, "display", lambda bundle, raw: bundles.append(bundle))
    return bundles


def page(bundles):
    return BeautifulSoup("".join(bundle["text/html"] for bundle in bundles), "html.parser")


def draw(name="a", level=1):
    fig, ax = figure(width=4, height=1.5)
    ax.set(title=label(name, 40), xlabel=f"level {1 / level:g}")
    return fig


def test_users_text_stays_text(shown):
    show(draw(HOSTILE.removesuffix("番茄")), HOSTILE)
    show(pd.DataFrame({HOSTILE: [HOSTILE, None], "rate": [0.12345, None]}, index=[HOSTILE, "b"]), HOSTILE)
    say(HOSTILE, warning=True)
    show([Finding("id", "core", "supported", HOSTILE)])
    html = page(shown)
    assert not html.select("b")
    assert html.text.count(HOSTILE) == 7
    assert '<b>x</b> "$a_b$"' in html.img["alt"]
    assert [cell.text for cell in html.select("td")] == [HOSTILE, "0.123", "–", "–"]


def test_a_build_saves_each_figure_beside_the_page_and_as_pdf(shown, monkeypatch, tmp_path):
    monkeypatch.setattr(building, "page", building.Page(2, str(tmp_path / "roc-figures"), str(tmp_path / "roc")))
    show(captioned(draw(HOSTILE), HOSTILE, title=HOSTILE))
    assert (tmp_path / page(shown).img["src"]).is_file()
    assert next(tmp_path.glob("roc-*.pdf")).read_bytes().startswith(b"%PDF")


def test_a_slider_has_its_ends_its_default_and_its_type():
    control = Control.of("t", Slider(0, 0.3, step=0.1, default=0.25))
    assert control.options == [("0", 0), ("0.1", 0.1), ("0.2", 0.2), ("0.25", 0.25), ("0.3", 0.3)]
    assert control.default == 3
    assert all(type(value) is int for _, value in Control.of("n", Slider(1, 9)).options)


@given(
    st.lists(st.tuples(st.integers(1, 70), st.floats(0, 1), st.booleans()), min_size=1, max_size=4), st.integers(4, 40)
)
def test_frames_are_bounded_and_keep_every_default(shapes, frames):
    full = [Control.of("c", Slider(0, n, default=int(at * n)) if slides else range(n)) for n, at, slides in shapes]
    kept = bounded(full, frames)
    assert math.prod(len(control.options) for control in kept) <= max(frames, 2 ** len(full))
    for before, after in zip(full, kept, strict=True):
        assert after.options[after.default] == before.options[before.default]
        assert len(set(after.options)) == len(after.options) >= min(2, len(before.options))
        if before.slides and len(after.options) > 2:
            assert (after.options[0], after.options[-1]) == (before.options[0], before.options[-1])


def test_a_built_page_keeps_the_stops_and_lists_numbers_in_order():
    slider, costs = Control.of("t", Slider(0.1, 3, 0.05, 1, stops=[0.28])), Control.of("cost", [10, 1, 100, 0.1])
    slider, costs = bounded([slider, costs], 9)
    assert [text for text, _ in slider.options] == ["0.1", "0.28", "1"]
    assert ([value for _, value in costs.options], costs.default) == ([1, 10, 100], 1)


def test_a_built_explorer_has_frames_in_order_and_no_widget(shown, monkeypatch, tmp_path):
    monkeypatch.setattr(building, "page", building.Page(6, str(tmp_path / "figures")))
    explore(draw, "Look.", name={HOSTILE: "a", "second": "b"}, level=Slider(1, 10, default=4))
    html = page(shown)
    frames = json.loads(html.select_one(".capsnb-explorer")["data-frames"])
    assert [alt for _, alt in frames] == [f"Figure: {name}; level {x}" for name in "ab" for x in (1, 0.25, 0.1)]
    assert len({(tmp_path / src).read_bytes() for src, _ in frames}) == 6
    assert html.img["src"] == frames[1][0]
    assert [option.text for option in html.select("option")] == [HOSTILE, "second"]
    assert WIDGET not in shown[0]


def test_a_live_explorer_has_the_full_range_and_shows_errors(shown):
    explore(draw, "Look.", level=Slider(0, 100, default=1))
    box = ipywidgets.widget_serialization["from_json"](f"IPY_MODEL_{shown[0][WIDGET]['model_id']}", None)
    (slider,), picture = box.children[0].children, box.children[1]
    assert len(slider.options) == 101
    assert "level 1" in page(shown).img["alt"]
    slider.value = 100
    assert "level 0.01" in picture.value
    with pytest.raises(ZeroDivisionError):
        slider.value = 0
    assert "ZeroDivisionError" in picture.value


def test_errors_fail_the_cell_at_the_default_and_under_check_at_the_ends(shown, monkeypatch):
    with pytest.raises(ZeroDivisionError):
        explore(draw, "Look.", level=[0, 1])
    explore(draw, "Look.", level=[1, 2, 0])
    monkeypatch.setenv("CAPSNB_CHECK", "1")
    with pytest.raises(ZeroDivisionError):
        explore(draw, "Look.", level=[1, 2, 0])


def test_a_method_brings_its_caption_and_warnings_and_a_table_reads_as_text(shown):
    rows = {"a": {"rate": Estimate(0.5, 0.4, 0.625), "rows": 1200}, "b": {"rate": Estimate(math.nan), "rows": 0}}
    show(number_table(rows, "model", "Read it.", formats={"rate": ".1%"}, warnings=["Mind b."]))
    show(captioned(draw(), "Look.", "", "Again.", warnings=["Mind a."]))
    html = page(shown)
    assert [cell.text for cell in html.select("td")] == ["50.0% (40.0–62.5%)", "1,200", "–", "0"]
    assert [caption.text for caption in html.select("figcaption")] == ["Read it.", "Look. Again."]
    assert [warning.text for warning in html.select("p")] == ["Warning. Mind b.", "Warning. Mind a."]


def test_an_explorer_passes_the_study_and_one_choice_can_set_several_arguments(shown):
    def plot(study, name, level):
        return captioned(draw(f"{study['title']} {name}", level), "Its own caption.")

    explore(plot, {"title": "mine"}, pair={"both": Choice(name="b", level=4)})
    assert page(shown).img["alt"] == "Figure: mine b; level 0.25"
    assert page(shown).figcaption.text == "Its own caption."


def test_a_chapter_carries_on_past_missing_evidence_alone(shown):
    with where_possible():
        raise MissingEvidence("This needs the images.")
    assert page(shown).text == "This needs the images."
    with pytest.raises(InputError), where_possible():
        raise InputError("Unknown model.")
