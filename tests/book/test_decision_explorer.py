"""The explorer counts in the page. Its figures must be the package's."""

import numpy as np
import pytest
from scipy.special import expit

from capsnb import Study
from capsnb.display import decision

RNG = np.random.default_rng(0)
SICK, SITE = 1 * (RNG.random(900) < 0.2), RNG.choice(["<b>north</b>", "south"], 900)
SCORES = expit(RNG.normal(size=900) + 2 * SICK - 4).round(4)


def study(threshold):
    return Study.from_arrays(SICK, SCORES, metadata={"site": SITE}, threshold=threshold)


@pytest.fixture
def page(visit, tmp_path, monkeypatch):
    file = tmp_path / "explorer.html"
    monkeypatch.setattr(decision, "emit", lambda html, _: file.write_text(f"<meta charset=utf-8>{html}", "utf-8"))
    decision.explore_decision(study(0.0131))
    return visit(file.as_uri(), has_touch=True)


def shown(page, part):
    return float(page.locator(f"[data-part={part}]").inner_text().strip("%").replace(",", ""))


@pytest.mark.parametrize("threshold", [0.0131, 0.002, float(SCORES[5]), 0.2])
def test_its_figures_are_the_packages(page, threshold):
    if threshold != 0.0131:  # at which it opens
        page.get_by_label("Threshold", exact=True).fill(str(threshold))
        page.get_by_label("False alarms that one case is worth").fill(str((1 - threshold) / threshold))
    if threshold == 0.2:  # the others leave it at the test's own
        page.get_by_label("Prevalence").fill(str(100 * SICK.mean()))
    model = study(threshold).summary()["models"]["model"]
    counts = [shown(page, part) for part in ("cleared", "falseAlarms", "missed", "found")]
    assert counts == np.ravel(model["confusion"]).tolist()
    for rate in ("sensitivity", "specificity", "precision"):
        assert shown(page, rate) == pytest.approx(100 * model["per_class"]["1"][rate]["value"], abs=0.051)
    assert shown(page, "benefit") == pytest.approx(1000 * model["per_class"]["1"]["net_benefit"]["value"], abs=0.051)
    north = page.locator("[data-part=subgroups] tr", has_text="<b>north</b>").locator("td").nth(1).inner_text()
    expected = model["subgroups"]["site"]["<b>north</b>"]["per_class"]["1"]["sensitivity"]["value"]
    assert float(north.strip("%")) == pytest.approx(100 * expected, abs=0.051) and not page.faults


def test_it_follows_a_finger_and_the_keyboard(page):
    first = shown(page, "found")
    page.locator("[data-part=scores]").tap(position={"x": 500, "y": 50})
    assert shown(page, "found") < first
    page.get_by_label("Move the threshold").press("Home")
    assert shown(page, "found") == SICK.sum()


def test_no_key_drag_or_typed_number_gives_nonsense(page):
    threshold, opening = page.get_by_label("Threshold", exact=True), shown(page, "found")
    for typed in ("50", "-1", ""):
        threshold.fill(typed)
        assert shown(page, "found") == opening and "from 0 to 1" in page.locator("[data-part=refusal]").inner_text()
    moves = [
        lambda: threshold.press("ArrowUp"),
        lambda: threshold.fill("1"),
        lambda: page.get_by_label("Move the threshold").press("End"),
        lambda: page.get_by_label("Prevalence").fill("150"),
        lambda: page.get_by_label("False alarms that one case is worth").fill("1e-9"),
    ]
    for move in moves:
        move()
        assert not any(word in page.locator(".capsnb-decision").inner_text() for word in ("NaN", "Infinity"))
        assert abs(shown(page, "benefit")) <= 1000 and 0 < float(threshold.input_value()) <= 1
    assert shown(page, "othersTallest") > shown(page, "casesTallest") and not page.faults
