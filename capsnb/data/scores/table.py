"""One file's classes, labels and scores, with everything that had to be decided said in its notes."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from capsnb.data.scores.columns import SCORE, binary_column, class_columns, class_names, positive_class, tolerance
from capsnb.data.scores.sheet import Sheet, key, listed, load, spellings
from capsnb.data.sheets import MAX_CELLS, heading
from capsnb.errors import InputError
from capsnb.evidence import Kind

ROUNDING = 1e-4  # scores this far outside 0 to 1 still count as inside


@dataclass
class Table:
    sheet: Sheet
    classes: list[str]
    labels: np.ndarray
    scores: np.ndarray
    kind: Kind


def read_table(path: Path, kind: Kind | None, positive: str | None) -> Table:
    sheet = load(path)
    true = spellings(sheet, "label")
    said = Counter(sheet.text["predicted"].tolist() if "predicted" in sheet.roles else ())
    keys, said_keys = {key(name) for name in true}, {key(name) for name in said}
    columns = {} if kind == "labels" and said else class_columns(sheet, keys, said_keys, kind)
    usual = {key(name): name for name, _ in reversed((true + said).most_common())}
    if len(columns) > 1 or (columns and len(usual) > 2):
        table, used = _scored(sheet, columns, true, kind), list(columns.values())
    else:
        if said:
            spellings(sheet, "predicted")
            if not keys & said_keys:
                problem = f"no prediction is one of the labels, {listed(list(true))}. Name classes alike in both."
                raise sheet.refuse(sheet.text.index[0], sheet.roles["predicted"], problem)
        classes = [short if short.lstrip("-").isdigit() else name for short, name in usual.items()]
        if len(classes) < 2:
            raise InputError(f"{path} has only the class {classes[0]!r}. Add rows or score columns for another.")
        lone = len(classes) == 2 and not (kind == "labels" and said)
        column = next(iter(columns.values()), None) or (binary_column(sheet) if lone else None)
        binary = _binary(sheet, classes, column, kind, next(iter(columns), positive)) if column else None
        table, used = (binary, [str(column)]) if binary else (_unscored(sheet, classes), [])
    _describe(table, used, true)
    if kind == "labels" or (kind is None and np.isin(table.scores, (0, 1)).all() and (table.scores.sum(1) == 1).all()):
        table.scores, table.kind = _one_hot(table.scores.argmax(1), len(table.classes)), "labels"
    read_as = {"lengths": "capsule lengths", "labels": "predicted labels alone"}.get(table.kind, table.kind)
    sheet.notes.insert(0, f"Read as {read_as}" + (", as asked." if kind == table.kind else ". Set this with --kind."))
    sheet.numbers.clear()
    return table


def _scored(sheet: Sheet, columns: dict[str, str], true: Counter[str], kind: Kind | None) -> Table:
    classes, names = class_names(list(columns), true), list(columns.values())
    labels = _codes(sheet, "label", classes)
    return Table(sheet, classes, labels, *_decide(sheet, names, kind))


def _unscored(sheet: Sheet, classes: list[str]) -> Table:
    if "predicted" not in sheet.roles:
        for column in (name for name in sheet.numbers if heading(name) and SCORE.fullmatch(heading(name))):
            if column not in sheet.roles.values():
                sheet.scores([column])
                cells = sheet.text["label"]
                odd = cells.value_counts().index[-1]
                problem = f"{column!r} can score only two classes, and {odd!r} is another. Correct it, or score each."
                raise sheet.refuse((cells == odd).idxmax(), sheet.roles["label"], problem)
        raise InputError(
            f"{sheet.path}: no column among {listed(list(sheet.numbers))} is named after a class in "
            f"{sheet.roles['label']!r} ({listed(classes)}). Name each score column after its class, or add 'predicted'."
        )
    if len(sheet.text) * len(classes) > MAX_CELLS:
        raise InputError(f"{sheet.path}: rows times classes is past the limit of {MAX_CELLS:,}. Use a sample of rows.")
    scores = _one_hot(_codes(sheet, "predicted", classes), len(classes))
    return Table(sheet, classes, _codes(sheet, "label", classes), scores, "labels")


def _binary(sheet: Sheet, classes: list[str], column: str, kind: Kind | None, positive: str | None) -> Table | None:
    """Two classes with one score. None if the score turns out to be the confidence in each prediction."""
    labels, keys, at = _codes(sheet, "label", classes), [key(name) for name in classes], None
    if positive is not None:
        if key(positive) not in keys:
            raise InputError(f"{sheet.path} has no class {positive!r}. Give --positive one of {listed(classes)}.")
        at = keys.index(key(positive))
    elif "predicted" in sheet.roles:
        said, score = _codes(sheet, "predicted", classes), sheet.scores([column])[:, 0]
        above = [c for c in (0, 1) if np.ptp(said) and score[said == c].min() >= score[said != c].max()]
        if not above or 0.5 <= score.min() <= score.max() <= 1:
            return None
        at = above[0]
    score, kind = _decide(sheet, [column], kind)
    at = positive_class(sheet, classes, labels, column) if at is None else at
    sheet.notes.append(f"Column {column!r} is the score of class {classes[at]!r}.")
    pair = [-score / 2, score / 2] if kind == "logits" else [1 - score, score]
    return Table(sheet, classes, labels, np.hstack(pair if at else pair[::-1]), kind)


def _decide(sheet: Sheet, columns: list[str], kind: Kind | None) -> tuple[np.ndarray, Kind]:
    """The scores and their kind, which is the same for every row."""
    scores, lone, slack = sheet.scores(columns), len(columns) == 1, tolerance(len(columns))
    if kind == "logits" or (kind in (None, "labels") and all("logit" in name.lower() for name in columns)):
        return scores, "logits"
    if scores.min() >= 0 and 1 + ROUNDING < scores.max() <= 100:
        if lone and kind is None:
            problem = "scores that are never negative but exceed 1 are ambiguous. Give --kind logits, or for "
            raise sheet.refuse(sheet.text.index[scores.argmax()], columns[0], f"{problem}percentages probabilities.")
        if lone or np.all(np.abs(scores.sum(1) / 100 - 1) <= slack):
            scores /= 100
            sheet.notes.append("The scores are percentages, and are divided by 100.")
    outside, whole = (scores < -ROUNDING) | (scores > 1 + ROUNDING), np.abs(scores.sum(1) - 1) <= slack
    if not outside.any():
        guess: Kind = "probabilities" if lone or whole.all() else "lengths"
        if kind is None and guess == "lengths" and whole.mean() > 0.95:
            sheet.warnings.append(f"Nearly all rows sum to 1, but row {sheet.text.index[whole.argmin()]} doesn't.")
        return scores.clip(0, 1, out=scores), kind or guess
    if kind in ("probabilities", "lengths") or (kind is None and outside.any(1).mean() <= 0.05):
        row, column = np.argwhere(outside)[0]
        problem = f"{scores[row, column]:g} is outside 0 to 1. Correct it, or give --kind logits."
        raise sheet.refuse(sheet.text.index[row], columns[column], problem)
    return scores, "logits"


def _codes(sheet: Sheet, role: str, classes: list[str]) -> np.ndarray:
    """Each cell's class, by its exact name or else by its key."""
    cells, exact = sheet.filled(role), {name: at for at, name in enumerate(classes)}
    keys = Counter(map(key, classes))
    loose = {key(name): at for name, at in exact.items() if keys[key(name)] == 1}
    codes = cells.map({cell: exact.get(cell, loose.get(key(cell), -1)) for cell in cells.unique()})
    if codes.min() < 0:
        problem = f"{cells[codes.idxmin()][:60]!r} has no score column among {listed(classes)}. Correct it, or add one."
        raise sheet.refuse(codes.idxmin(), sheet.roles[role], problem)
    return codes.to_numpy(np.int64)


def _one_hot(codes: np.ndarray, classes: int) -> np.ndarray:
    return np.eye(classes, dtype=np.float32)[codes]


def _describe(table: Table, used: list[str], true: Counter[str]) -> None:
    sheet, classes = table.sheet, table.classes
    sheet.roles = {role: name for role, name in sheet.roles.items() if name not in used}
    if heading(sheet.roles["label"]) != "label":
        sheet.notes.append(f"Column {sheet.roles['label']!r} holds the true classes.")
    if len(used) > 1 and {key(name) for name in used} != {key(name) for name in classes}:
        sheet.notes.append(f"The scores are in {listed(used)}.")
    if respelt := [name for name in true if name not in classes]:
        sheet.notes.append(f"Labels matched to a class with another spelling: {listed(respelt)}.")
    spare = [name for name in sheet.numbers if name not in {*used, *sheet.roles.values()}]
    if spare := [name for name in spare if not name.startswith("Unnamed: ")]:
        sheet.notes.append(f"Columns that aren't used: {listed(spare)}.")
    if len(used) > 1 and (unseen := [used[at] for at in np.setdiff1d(range(len(used)), table.labels)]):
        sheet.warnings.append(f"Taken as classes, though no label names them: {listed(unseen)}. Remove any that isn't.")
    if not used:
        once = np.bincount(np.r_[table.labels, table.scores.argmax(1)], minlength=len(classes)) == 1
        if rare := [classes[at] for at in np.flatnonzero(once)]:
            sheet.warnings.append(f"Named only once in the table, so perhaps misspelt: {listed(rare)}.")
    elif "predicted" in sheet.roles:
        cells, at = sheet.text["predicted"], {key(name): at for at, name in enumerate(classes)}
        said = cells.map({cell: at.get(key(cell), -1) for cell in cells.unique()}).to_numpy()
        if differ := np.sum((said < 0) | (table.scores[np.arange(len(said)), said] < table.scores.max(1))):
            column = sheet.roles["predicted"]
            sheet.warnings.append(
                f"Column {column!r} isn't the class with the highest score in {differ:,} of {len(said):,} rows. "
                "The scores are used. Give --kind labels to use that column instead."
            )
