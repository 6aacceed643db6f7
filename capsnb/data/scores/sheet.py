"""A table of scores as it stands in the file: its text columns by role, and its numbers."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from capsnb.data import columns
from capsnb.data.limits import MAX_CLASSES
from capsnb.data.sheets import frame_as_sheet, heading, read_chunks
from capsnb.errors import InputError
from capsnb.evidence import TEST, TRAIN
from capsnb.told import NONE, NOTHING, Told, listed, option, question

# A heading, or the part of one round a class's name, that announces scores
SCORE = re.compile(
    r"(y|pred|predicted|prediction|model|class|positive|pos)?"
    r"(p|prob|proba|probability|probabilitie|score|logit|length|softmax|sigmoid|output|conf|confidence|pred|"
    r"prediction|predicted|class|)s?"
)
_LIST = re.compile(r"[\[(]\s*[-+.\d][-+.\de,\s]*[\])]")  # as pandas and NumPy write a row of scores into one cell


@dataclass
class Sheet:
    path: Path
    told: Told = NOTHING
    roles: dict[str, str] = field(default_factory=dict)  # each role's column
    text: pd.DataFrame = field(default_factory=pd.DataFrame)  # a column for each role, indexed by row number
    numbers: dict[str, np.ndarray] = field(default_factory=dict)  # every column, with NaN where a cell isn't a number
    words: pd.DataFrame = field(default_factory=pd.DataFrame)  # the columns with no role that aren't numbers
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

    def scores(self, names: list[str]) -> np.ndarray:
        """These columns side by side. Every cell must be a finite number."""
        for (row, cell), column in sorted((self.faults[name], name) for name in names if name in self.faults):
            problem = f"{cell[:40]!r} is not a usable number" if cell else "the score is empty"
            raise self.refuse(row, column, f"{problem}. Write a score such as 0.25, or remove the row.")
        return np.column_stack([self.numbers[name] for name in names])


def load(path: Path, told: Told, frame: pd.DataFrame | None = None) -> Sheet:
    """Read the validation and test rows of a file, or of a data frame that messages then call `path`."""
    sheet, texts, words, numbers, training = Sheet(path, told), [], [], dict[str, list](), list[str]()
    expected = [*columns.KNOWN["label"], heading(told.label or "label")]
    for chunk in map(
        _with_lists_spread, read_chunks(path, expected) if frame is None else [frame_as_sheet(path, frame)]
    ):
        if not sheet.roles:
            is_one_hot = _find_roles(sheet, chunk)
            spare = [name for name in chunk if name not in sheet.roles.values()]
            worded = [name for name in spare if not is_numeric(_numbers(chunk[name].tolist()))]
        if is_one_hot and (chunk := columns.with_one_hot_label(chunk, sheet.roles)) is None:
            raise InputError(f"{path}: some rows mark no true class, or several. Give one in a column 'label'.")
        text = pd.DataFrame({role: chunk[name] for role, name in sheet.roles.items()})
        text["part"] = _parts(sheet, text["split"]) if "split" in text else TEST
        kept = text["part"].to_numpy() != TRAIN
        training.extend(text.get("group", text["label"])[~kept])
        texts.append(text[kept].drop(columns="split", errors="ignore"))
        words.append(chunk.loc[kept, worded])
        for name, column in chunk[kept].items():
            values = _numbers(column.tolist())
            numbers.setdefault(name, []).append(values)
            if name not in sheet.faults and (bad := np.isnan(values)).any():
                sheet.faults[name] = column.index[bad.argmax()], column.iloc[bad.argmax()]
    first = chunk.iloc[:, 0]
    totals = ["total", "totals", "sum"] + ["mean", "average"] * (first.name != sheet.roles["label"])
    if heading(last := first.iloc[-1]) in totals and (first == last).sum() == 1:
        raise sheet.refuse(first.index[-1], first.name, f"{last!r} looks like a summary. Remove the row.")
    sheet.text, sheet.words = pd.concat(texts), pd.concat(words)
    sheet.numbers = {name: np.concatenate(numbers.pop(name)) for name in list(numbers)}
    _check_parts(sheet, training)
    _check_ids(sheet)
    return sheet


def _with_lists_spread(chunk: pd.DataFrame) -> pd.DataFrame:
    """A column of lists such as [0.7, 0.2, 0.1] becomes a numbered column for each place."""
    for name in [name for name in chunk if _LIST.fullmatch(chunk[name].iloc[0]) and SCORE.fullmatch(heading(name))]:
        places = chunk[name].str.strip("[]() ").str.split(r"[,\s]+", expand=True, regex=True).fillna("")
        chunk = chunk.drop(columns=name).assign(**places.add_prefix(f"{name}_"))
    return chunk


def _find_roles(sheet: Sheet, chunk: pd.DataFrame) -> bool:
    """Set the roles from the first rows, and say whether the truth is a column of 0 and 1 for each class."""
    if len(chunk.columns) > 5 * MAX_CLASSES:
        raise InputError(f"{sheet.path} has more than {5 * MAX_CLASSES:,} columns, which is the limit. Remove some.")
    sheet.roles = columns.resolve(str(sheet.path), chunk, sheet.told)
    is_one_hot = "label" not in sheet.roles
    if is_one_hot and columns.with_one_hot_label(chunk, sheet.roles) is None:
        raise columns.label_question(str(sheet.path), chunk, sheet.roles)
    notes, warnings = columns.statements(chunk, sheet.roles, sheet.told)
    sheet.notes += [*chunk.attrs["notes"], *notes, *["The columns of 0 and 1 mark the true classes."] * is_one_hot]
    sheet.warnings += warnings
    sheet.roles.setdefault("label", "label")
    return is_one_hot


def _parts(sheet: Sheet, cells: pd.Series) -> pd.Series:
    parts = cells.map({cell: columns.part_named(cell) for cell in cells.unique()})
    if (unknown := parts.isna()).any():
        problem = f"{cells[unknown.idxmax()]!r} is not train, validation or test. Correct it, or rename the column."
        raise sheet.refuse(unknown.idxmax(), sheet.roles["split"], problem)
    return parts.astype(int)


def _check_ids(sheet: Sheet) -> None:
    """Counting an image twice would narrow every interval. Exact copies of a row are left out."""
    if "id" not in sheet.text or not (again := sheet.text.duplicated(["part", "label", "id"])).any():
        return
    copies = (
        pd.concat([sheet.text, pd.DataFrame(sheet.numbers, sheet.text.index)], axis=1, ignore_index=True)
        .duplicated()
        .to_numpy()
    )
    if (differing := again & ~copies & (sheet.text["id"] != "")).any():
        row, column = differing.idxmax(), sheet.roles["id"]
        raise question(
            f"{sheet.path}, row {row}: the id {sheet.text['id'][row]!r} is repeated with other values. "
            "If these are several models, give each its own file.",
            f"{option('group', column)} if it names a patient",
            f"{option('id', NONE)} to count every row",
        )
    sheet.warnings += [f"Rows that repeat an earlier one exactly are left out: {copies.sum():,}."] * bool(copies.any())
    sheet.text, sheet.words = sheet.text[~copies], sheet.words[~copies]
    sheet.numbers = {name: values[~copies] for name, values in sheet.numbers.items()}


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


def is_numeric(values: np.ndarray) -> bool:
    return bool(np.isnan(values).mean() <= 0.5)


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
    """What two spellings of one class share: "Early blight" and "early.blight", or "1.0" and "1", but not "01"."""
    name = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    name = re.sub(r"_|(?<=[^\W\d])\.(?=\w)", " ", name)  # R writes a full stop for a space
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
