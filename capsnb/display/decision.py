"""The explorer of a decision. It computes in the page, so it is the same under a kernel and on disk."""

import base64
import json
from html import escape
from string import Template

import numpy as np
import pandas as pd

from capsnb.display.outputs import emit, over_caption
from capsnb.evidence import Evidence
from capsnb.metrics.decision import from_zero_to_one
from capsnb.metrics.order import sample
from capsnb.results import measured
from capsnb.runtime.book import book_folder
from capsnb.selection import best_model, class_to_show, questions, require, scored_run, subgroups_of
from capsnb.specs import Json

MOST_ROWS, MOST_SCORES, MOST_SUBGROUPS = 50_000, 400_000, 40


def explore_decision(study: Evidence, model: str | None = None) -> None:
    """Let the reader drag a threshold over the test scores of this model, or else of the best."""
    offered, best = [], best_model(study) if study.by_finding() else None
    for own in questions(study):
        run = scored_run(own, model or best, "Moving a threshold needs", best_first=True, risks=True)
        first = class_to_show(own, run)
        others = [] if len(own.classes) == 2 else [index for index in range(len(own.classes)) if index != first]
        kept = [first, *others][: max(MOST_SCORES // min(len(run.test.labels), MOST_ROWS), 1)]
        offered += [_question(own, run.name, index) for index in kept if 0 < np.mean(run.test.labels == index) < 1]
    require(offered, "Moving a threshold needs test rows of at least two classes")
    folder = book_folder() / "book" / "_static"
    html = Template((folder / "decision.html").read_text(encoding="utf-8")).substitute(
        questions=escape(json.dumps(offered)),
        choices="".join(f'<option value="{at}">{escape(one["name"])}</option>' for at, one in enumerate(offered)),
        one_question="hidden" if len(offered) == 1 else "",
        script=(folder / "decision.js").read_text(encoding="utf-8"),
    )
    rows = f"a random {MOST_ROWS:,} of the test rows" if len(run.test.labels) > MOST_ROWS else "the test rows"
    seed = "the first seed of " if len(own.core()[run.name]) > 1 else ""
    caption = f"It opens on the answers of {seed}{run.name}, as they are counted everywhere else. Moving the threshold "
    caption += f"counts {rows} again, and a threshold that you pick here flatters them a little."
    emit(over_caption(html, caption), caption)


def _question(study: Evidence, model: str, index: int) -> Json:
    run = study.core()[model][0]
    test, threshold = sample(run.test, MOST_ROWS), run.decision.threshold if run.decision.index == index else None
    cells = 2 * (run.test.labels == index) + (run.test.predicted == index)

    def counts(rows: np.ndarray | slice) -> list[int]:
        """Cleared, false alarms, missed and found."""
        return np.bincount(cells[rows], minlength=4).tolist()

    def column(name: str, values: pd.Categorical) -> Json:
        tested = values[run.test.rows].remove_unused_categories()
        codes = values[test.rows].set_categories(tested.categories).codes
        opening = [counts(tested.codes == code) for code in range(len(tested.categories))]
        return {"name": name, "values": list(tested.categories), "codes": _packed(codes, "u1"), "opening": opening}

    columns = [column(name, values) for name, values in subgroups_of(study).columns.items()]
    return {
        "name": study.titles[index],
        "threshold": 0.5 if threshold is None else threshold,
        "opening": counts(slice(None)),
        "isRisk": bool(np.isfinite(measured(study)[model]["net_benefit", index].value)),
        "scores": _packed(from_zero_to_one(test.scores, run.kind)[:, index], "<f4"),
        "truth": _packed(test.labels == index, "u1"),
        "columns": [one for one in columns if len(one["values"]) <= MOST_SUBGROUPS],
    }


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(np.asarray(values).astype(dtype).tobytes()).decode()
