"""A report's `data` folder: the split, the copies, each model's scores, the mistakes and the suspect labels."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from capsnb.data.audit import PARTS
from capsnb.data.names import running_numbers
from capsnb.data.scores import write_scores
from capsnb.data.tables import headings
from capsnb.data.tables.cells import as_text
from capsnb.evidence import Evidence, Run, Scored
from capsnb.methods import comparison, mistakes, subgroups
from capsnb.metrics.mending import mapped
from capsnb.runtime.files import file_stems
from capsnb.selection import risk_models, row_names

ROLES = ("label", "prediction", "part", "id", "group")


def write_data(study: Evidence, folder: Path, with_models: bool = True) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = _rows(study, subgroups.columns(study) if with_models else {})
    write_frame(rows, folder / "split.csv")
    if (copies := _copies(study)) is not None:
        write_frame(copies, folder / "copies.csv")
    if not with_models:
        return
    for stem, (name, runs) in zip(file_stems(study.models), study.core().items(), strict=True):
        for seed, run in enumerate(runs):
            elsewhere = {
                source: found.models[name][seed].test
                for source, found in study.external().items()
                if name in found.models
            }
            _write_predictions(
                study, run, rows, elsewhere, folder / f"predictions-{stem}{f'-seed-{seed}' if seed else ''}.csv"
            )
    write_frame(
        _stacked({name: mistakes.mistake_table(study, name) for name in mistakes.best_first(study)}),
        folder / "mistakes.csv",
    )
    if len(study.models) == 2:
        write_frame(comparison.changed_cases(study), folder / "changed.csv")
    suspects = {
        name: mistakes.suspect_table(study, name) for name in mistakes.best_first(study) if name in risk_models(study)
    }
    write_frame(_stacked(suspects), folder / "suspect-labels.csv")


def _rows(study: Evidence, used: Mapping[str, pd.Categorical]) -> pd.DataFrame:
    """Each row's id, label, part, fold, group and subgroups. Patients are numbered, and no other column is copied."""
    card = study.card
    rows = pd.DataFrame({"id": row_names(study, np.arange(len(card.labels)))})
    rows["label"], rows["split"] = np.array(card.classes, object)[card.labels], np.array(PARTS)[card.parts]
    if study.folds is not None:
        rows["fold"] = study.folds
    if study.options.folds:  # every row is tested, in its own fold
        rows["split"] = "test"
    if study.groups is not None:
        rows["group"] = running_numbers(study.groups)
    for name, values in used.items():
        is_taken = headings.names(name, *ROLES) or headings.announces_scores(name)  # it would be misread as a role
        rows[f"{name} (as given)" if is_taken else name] = np.asarray(values, object)
    return rows


def _copies(study: Evidence) -> pd.DataFrame | None:
    """Every image of every set of duplicates. None for a table of scores."""
    if "duplicates" not in study.card.audit:
        return None
    sets = [(kind, one) for kind, found in study.card.audit["duplicates"].items() for one in found["examples"]]
    rows = [
        (number, kind, *row)
        for number, (kind, one) in enumerate(sets, 1)
        for row in zip(one["files"], one["labels"], one["parts"], strict=True)
    ]
    return pd.DataFrame(rows, columns=["set", "kind", "id", "label", "split"])


def _write_predictions(study: Evidence, run: Run, rows: pd.DataFrame, elsewhere: dict[str, Scored], path: Path) -> None:
    """A table that `--scores` reads back to the same results."""
    parts = {"validation": run.validation, "test": run.test}
    known = rows.drop(columns="group", errors="ignore") if run.test.groups is None else rows
    frames = [known.iloc[scored.rows].assign(split=part) for part, scored in parts.items() if scored]
    for source, scored in elsewhere.items():
        ids = [f"{source} {row}" for row in scored.rows]
        frame = pd.DataFrame({"id": ids, "label": np.array(study.classes, object)[scored.labels]})
        frame["split"] = source if source.startswith("external") else f"external {source}"
        if "group" in known:
            frame["group"] = ids if scored.groups is None else [f"{source} {group:07}" for group in scored.groups]
        frames.append(frame)
    cells = pd.concat(frames).fillna("")
    written = [scored for scored in (*parts.values(), *elsewhere.values()) if scored]
    scores = np.concatenate([scored.scores for scored in written])
    if any(np.any(scored.predicted != scored.scores.argmax(1)) for scored in written) or run.test.answers is not None:
        cells["predicted"] = np.array(study.classes, object)[np.concatenate([scored.predicted for scored in written])]
    if risk_map := run.decision.risk_map:
        cells[[f"risk_{name}" for name in study.classes]] = mapped(scores, run.kind, risk_map).round(6)
    write_scores(path, scores, study.classes, cells.pop("id"), cells.pop("label"), dict(cells.items()))


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    frames = [table.assign(model=name) for name, table in tables.items()]
    return pd.concat(frames) if frames else pd.DataFrame(columns=["id", "label", "suggested", "margin", "model"])


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    """As CSV in which no cell is a formula."""
    texts = {cell for _, cells in frame.items() for cell in cells.unique() if isinstance(cell, str)}
    formulas = {cell: safe for cell in texts if (safe := as_text(cell)) != cell}
    (frame.replace(formulas) if formulas else frame).rename(columns=as_text).to_csv(
        path, index=False, encoding="utf-8-sig"
    )
