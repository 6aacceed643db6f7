"""A table of scores as it stands in the file: its text columns by role, and its numbers."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from capsnb.data.limits import MAX_CLASSES
from capsnb.data.sheets import frame_as_sheet, heading, read_chunks
from capsnb.errors import InputError
from capsnb.evidence import TEST, TRAIN, VALIDATION

# The headings that each role goes by, best first.
ROLES = {
    "label": "truelabel trueclass ytrue groundtruth actuallabel actualclass truth actual label labels target class "
    "classname gt ytest true y",
    "predicted": "predicted predictedlabel predictedclass prediction predictions ypred pred preds predlabel predclass",
    "id": "id imageid sampleid filepath path filename file image",
    "group": "group groupid",
    "split": "split subset partition",
}
PARTS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing"], TEST),
}


@dataclass
class Sheet:
    path: Path
    roles: dict[str, str] = field(default_factory=dict)  # each role's column
    text: pd.DataFrame = field(default_factory=pd.DataFrame)  # a column for each role, indexed by row number
    numbers: dict[str, np.ndarray] = field(default_factory=dict)  # every column, with NaN where a cell isn't a number
    faults: dict[str, tuple[int, str]] = field(default_factory=dict)  # each column's first such row and cell
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def refuse(self, row: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.path}, row {row}, column {column!r}: {problem}")

    def filled(self, role: str) -> pd.Series:
        """A role's cells, none of which may be empty."""
        empty = self.text[role] == ""
        if empty.any():
            raise self.refuse(empty.idxmax(), self.roles[role], "the cell is empty. Fill it in, or remove the row.")
        return self.text[role]

    def scores(self, columns: list[str]) -> np.ndarray:
        """These columns side by side. Every cell must be a finite number."""
        for (row, cell), column in sorted((self.faults[name], name) for name in columns if name in self.faults):
            problem = f"{cell[:40]!r} is not a usable number" if cell else "the score is empty"
            raise self.refuse(row, column, f"{problem}. Write a score such as 0.25, or remove the row.")
        return np.column_stack([self.numbers[name] for name in columns])


def load(path: Path, frame: pd.DataFrame | None = None) -> Sheet:
    """Read the validation and test rows of a file, or of a data frame that messages then call `path`."""
    sheet, texts, numbers, training = Sheet(path), [], dict[str, list](), list[str]()
    chunks = read_chunks(path, ROLES["label"].split()) if frame is None else [frame_as_sheet(path, frame)]
    for chunk in chunks:
        if not sheet.roles:
            sheet.roles, sheet.notes = _roles(path, chunk), list(chunk.attrs["notes"])
        text = pd.DataFrame({role: chunk[name] for role, name in sheet.roles.items()})
        text["part"] = _parts(sheet, text["split"]) if "split" in text else TEST
        kept = text["part"].to_numpy() != TRAIN
        training.extend(text.get("group", text["label"])[~kept])
        texts.append(text[kept].drop(columns="split", errors="ignore"))
        for name, column in chunk[kept].items():
            values = _numbers(column.tolist())
            numbers.setdefault(name, []).append(values)
            if name not in sheet.faults and (bad := np.isnan(values)).any():
                sheet.faults[name] = column.index[bad.argmax()], column.iloc[bad.argmax()]
    first = chunk.iloc[:, 0]
    totals = ["total", "totals", "sum"] + ["mean", "average"] * (first.name != sheet.roles["label"])
    if heading(last := first.iloc[-1]) in totals and (first == last).sum() == 1:
        raise sheet.refuse(first.index[-1], first.name, f"{last!r} looks like a summary. Remove the row.")
    sheet.text = pd.concat(texts)
    sheet.numbers = {name: np.concatenate(numbers.pop(name)) for name in list(numbers)}
    _check_parts(sheet, training)
    return sheet


def _roles(path: Path, chunk: pd.DataFrame) -> dict[str, str]:
    roles = {}
    for role, spellings in ROLES.items():
        found = [name for spelling in spellings.split() for name in chunk if heading(name) == spelling]
        if role != "label":  # fractions are scores, whatever the column is called
            found = [name for name in found if not (_numbers(chunk[name].tolist()) % 1 > 0).any() or role == "id"]
        if found:
            roles[role] = found[0]
    if "label" not in roles:
        raise InputError(
            f"{path} has no column of true classes among {listed(list(chunk))}. Name that column 'label' in the header."
        )
    if len(chunk.columns) > 5 * MAX_CLASSES:
        raise InputError(
            f"{path} has more than {5 * MAX_CLASSES:,} columns, which is the limit. Remove the spare ones."
        )
    return roles


def _parts(sheet: Sheet, cells: pd.Series) -> pd.Series:
    parts = cells.map({cell: PARTS.get(heading(cell), -1) for cell in cells.unique()})
    if parts.min() < 0:
        problem = f"{cells[parts.idxmin()]!r} is not train, validation or test. Correct it, or rename the column."
        raise sheet.refuse(parts.idxmin(), sheet.roles["split"], problem)
    return parts


def _check_parts(sheet: Sheet, training: list[str]) -> None:
    """`training` has an item for each training row: its group, where there are groups."""
    text = sheet.text
    if text.empty:
        raise InputError(f"{sheet.path} has only training rows. Add the scores of images that the model never saw.")
    if training:
        sheet.notes.append(f"Training rows are left out: {len(training):,}.")
    if not (text["part"] == TEST).any():
        text["part"] = TEST
        sheet.warnings.append("There are no test rows, so the validation rows stand in. They may flatter the model.")
    if "group" in text:
        groups, test = sheet.filled("group"), text["part"] == TEST
        if shared := sorted(set(groups[test]) & {*training, *groups[~test]}):
            sheet.warnings.append(f"Some test groups also have training or validation rows: {listed(shared)}.")


def _numbers(cells: list[str]) -> np.ndarray:
    try:
        values = np.array(cells, dtype=float)
    except ValueError:
        text = "".join(cells)
        known = {cell: _number(cell, "." in text) for cell in set(cells)}
        values = np.array([known[cell] for cell in cells])
    return np.where(np.isfinite(values), values, np.nan)


def _number(cell: str, beside_points: bool) -> float:
    """Allow a decimal comma and a per cent sign. Beside decimal points, 1,234 could be either of two numbers."""
    if not (beside_points and "," in cell and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell)):
        with suppress(ValueError):
            cell = unicodedata.normalize("NFKC", cell).replace(",", ".").replace("−", "-")
            return float(cell.removesuffix("%")) / (100 if "%" in cell else 1)
    return np.nan


def key(name: str) -> str:
    """What two spellings of one class share: "Early blight" and "early_blight", or "1.0" and "1", but not "01"."""
    name = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).replace("_", " ")
    return re.sub(r"^(-?\d+)[.,]0+$|(?<=\w)\.$", r"\1", name)


def spellings(sheet: Sheet, role: str) -> Counter[str]:
    """How often each spelling of a class occurs in a column."""
    counts = Counter(sheet.filled(role).tolist())
    if len(counts) > MAX_CLASSES and len({key(name) for name in counts}) > MAX_CLASSES:
        raise InputError(
            f"{sheet.path}: column {sheet.roles[role]!r} has {len(counts):,} different values, and the limit is "
            f"{MAX_CLASSES:,} classes. Check that it holds classes."
        )
    return counts


def listed(names: list[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:6]) + (f" and {len(names) - 6:,} more" if names[6:] else "")
