"""A report's `data` folder: the split, the copies, each model's scores, the mistakes and the suspect labels."""

from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from capsnb.data.audit import PARTS
from capsnb.data.names import running_numbers
from capsnb.data.scores import write_scores
from capsnb.data.tables import headings
from capsnb.data.tables.cells import as_text
from capsnb.evidence import Evidence
from capsnb.methods import comparison, mistakes, subgroups
from capsnb.metrics.mending import mapped
from capsnb.runtime.files import file_stems
from capsnb.selection import risk_models, row_names

ROLES = ("label", "prediction", "part", "id", "group")


def write_data(study: Evidence, folder: Path, with_models: bool = True) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, write in _files(study, with_models).items():
        write(folder / name)


def listed_data(study: Evidence, with_models: bool = True) -> list[str]:
    """Every file of a report's `data` folder, ahead of its writing."""
    each = study.by_finding()
    inner = (f"{folder}/{name}" for finding, folder in finding_folders(study).items() for name in _files(each[finding]))
    return list(inner if each else _files(study, with_models))


def finding_folders(study: Evidence) -> dict[str, str]:
    """Each finding has its rows in a folder of its own."""
    return dict(zip(study.by_finding(), file_stems(list(study.by_finding())), strict=True))


def _files(study: Evidence, with_models: bool = True) -> dict[str, Callable[[Path], None]]:
    """Each one's name, and what writes it."""
    rows = cache(lambda: _rows(study, subgroups.columns(study) if with_models else {}))
    files: dict[str, Callable[[Path], None]] = {"split.csv": lambda path: write_frame(rows(), path)}
    if "duplicates" in study.card.audit:
        files["copies.csv"] = lambda path: write_frame(_copies(study), path)
    if not with_models:
        return files
    for stem, (name, runs) in zip(file_stems(study.models), study.core().items(), strict=True):
        for seed in range(len(runs)):
            file = f"predictions-{stem}-seed-{seed}.csv" if seed else f"predictions-{stem}.csv"
            files[file] = partial(_write_predictions, study, name, seed, rows)
    if len(study.models) == 2:
        files["changed.csv"] = lambda path: write_frame(comparison.changed_cases(study), path)
    return files | {
        "mistakes.csv": partial(_write_by_model, study, mistakes.mistake_table, study.models),
        "suspect-labels.csv": partial(_write_by_model, study, mistakes.suspect_table, risk_models(study)),
    }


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


def _copies(study: Evidence) -> pd.DataFrame:
    """Every image of every set of duplicates."""
    sets = [(kind, one) for kind, found in study.card.audit["duplicates"].items() for one in found["examples"]]
    rows = [
        (number, kind, *row)
        for number, (kind, one) in enumerate(sets, 1)
        for row in zip(one["files"], one["labels"], one["parts"], strict=True)
    ]
    return pd.DataFrame(rows, columns=["set", "kind", "id", "label", "split"])


def _write_predictions(study: Evidence, model: str, seed: int, rows: Callable[[], pd.DataFrame], path: Path) -> None:
    """A table that `--scores` reads back to the same results."""
    run, sources = study.core()[model][seed], study.external().items()
    elsewhere = {source: found.models[model][seed].test for source, found in sources if model in found.models}
    parts = {"validation": run.validation, "test": run.test}
    known = rows().drop(columns="group", errors="ignore") if run.test.groups is None else rows()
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
    columns = {str(name): column.tolist() for name, column in cells.items()}
    write_scores(path, scores, study.classes, columns.pop("id"), columns.pop("label"), columns)


def _write_by_model(
    study: Evidence, table: Callable[[Evidence, str], pd.DataFrame], models: Collection[str], path: Path
) -> None:
    """These models' tables, from the best model down."""
    frames = [table(study, name).assign(model=name) for name in mistakes.best_first(study) if name in models]
    empty = pd.DataFrame(columns=["id", "label", "suggested", "margin", "model"])
    write_frame(pd.concat(frames) if frames else empty, path)


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    """As CSV in which no cell is a formula."""
    texts = {cell for _, cells in frame.items() for cell in cells.unique().tolist() if isinstance(cell, str)}
    formulas = {cell: safe for cell in texts if (safe := as_text(cell)) != cell}
    (frame.replace(formulas) if formulas else frame).rename(columns=as_text).to_csv(
        path, index=False, encoding="utf-8-sig"
    )
