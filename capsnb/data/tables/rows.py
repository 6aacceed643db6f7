"""One kind of rows, whatever the table, with the guards that all of them pass."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from capsnb.data import limits
from capsnb.data.names import identities, key, one_spelling_each
from capsnb.data.tables import contents, findings, headings
from capsnb.data.tables.cells import Table
from capsnb.data.tables.contents import as_numbers, lies_within, values_of
from capsnb.data.tables.parts import EXTERNAL, parts_in
from capsnb.data.tables.schema import Schema
from capsnb.evidence import TEST, TRAIN
from capsnb.options import NONE, Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.questions import answer

_EMPTY = {"NA", "N/A", "#N/A", "nan", "NaN", "NULL", "null"}


@dataclass(frozen=True, eq=False)
class Rows:
    """Some of a table's rows. What is noted of them is noted of the table."""

    table: Table
    schema: Schema
    # By row number: `label`, `part` (TRAIN, VALIDATION, TEST or EXTERNAL), and each other role that the table has
    frame: pd.DataFrame

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, chosen: np.ndarray | pd.Series) -> "Rows":
        """By a mask or by their places."""
        chosen = np.asarray(chosen)
        return self if chosen.dtype == bool and chosen.all() else replace(self, frame=self.frame.iloc[chosen])

    def of(self, *parts: int) -> "Rows":
        return self.take(self.frame["part"].isin(parts))

    def cells(self, columns: list[str]) -> pd.DataFrame:
        chosen = self.table.cells[columns]
        return chosen if chosen.index.equals(self.frame.index) else chosen.loc[self.frame.index]

    def numbers(self, columns: list[str]) -> np.ndarray:
        """These columns side by side, with NaN where a cell isn't a number."""
        return np.column_stack([as_numbers(cells) for _, cells in self.cells(columns).items()])

    def scores(self, columns: list[str]) -> np.ndarray:
        """The same, where every cell must be a number."""
        numbers = self.numbers(columns)
        for place, column in np.argwhere(np.isnan(numbers))[:1]:
            raise self.refuse(place, columns[column], "the score is empty, or is no number. Write one such as 0.25.")
        return numbers

    def classes(self, role: str) -> pd.Series:
        """The labels or the answers, with names for any numbers that stand for classes."""
        cells, names = self.frame[role], self.schema.numbering.get(role)
        return (
            cells.map({cell: names.get(key(cell), cell) for cell in cells.unique()}).astype(object) if names else cells
        )

    def findings(self, options: Options, scored: set[str]) -> pd.DataFrame | None:
        """A column of marks for each, if a row can have several. `scored` is as in `findings.from_lists`."""
        if not (self.schema.marks and self.schema.has_several):
            return findings.from_lists(self.table.name, self.frame["label"], options, scored)
        marks = {name: column for name, column in self.schema.marks.items() if not findings.is_none(name)}
        return findings.from_columns(self.cells(list(marks.values()))).set_axis(list(marks), axis=1)

    def check_filled(self, role: str) -> None:
        if role in self.schema.roles and (is_empty := self.frame[role] == "").any():
            problem = "the cell is empty. Fill it in, or remove the row."
            raise self.refuse(is_empty.argmax(), self.schema.roles[role], problem)

    def refuse(self, place: int | np.integer, column: str, problem: str) -> InputError:
        return self.table.refuse(self.frame.index[place], column, problem)


def rows_of(table: Table, schema: Schema) -> Rows:
    """Every row. With no column for the split, all are test rows."""
    if refusal := summary_refusal(table, schema):
        raise refusal
    frame = pd.DataFrame({role: table.cells[name] for role, name in schema.roles.items()}, table.cells.index)
    if "label" not in frame:
        frame["label"] = _marked_classes(table, schema)
    frame["part"] = _parts(table, schema.roles["part"]) if "part" in frame else np.int8(TEST)
    if "prediction" in frame:  # as R, pandas and databases write that there is none
        frame["prediction"] = frame["prediction"].mask(
            frame["prediction"].isin(_EMPTY - set(frame["label"].unique())), ""
        )
    if "group" in frame:
        _check_filled_down(table, schema.roles["group"])
        frame["group"] = one_spelling_each(frame["group"], table.notes)
    return Rows(table, schema, frame)


def unlabelled(rows: Rows, options: Options, are_scored: bool) -> pd.Series:
    """A mask of those whose label is the code for none. One that looks like such a code is asked about."""
    labels, missing = rows.frame["label"], options.missing
    if missing is None:
        scored = [words[-1] for name in rows.table.cells if (words := re.findall(r"-?\d+|[^\W\d_]+", name))]
        said = values_of(rows.frame["prediction"]) if "prediction" in rows.frame else []
        judged = values_of(labels[(rows.frame["part"] != TRAIN) | (not are_scored)])
        if code := contents.missing_code(judged, [*scored, *rows.table.cells, *said], words_too=are_scored):
            problem = f"the label {code!r} may be a code for no label, and not a class."
            raise rows.table.ask(problem, answer(missing=code), answer("if it is a class", missing=NONE))
    return labels.isin([name for name in labels.unique() if missing not in (None, NONE) and key(name) == key(missing)])


def without_copies(rows: Rows, options: Options) -> Rows:
    """Counting an image twice would narrow every interval. Exact copies of a row are left out."""
    if "id" not in rows.frame:
        return rows
    column, frame = rows.schema.roles["id"], rows.frame.assign(id=identities(rows.frame["id"]))
    sides = (
        rows.cells([rows.schema.roles["part"]]).iloc[:, 0] if EXTERNAL in frame["part"].to_numpy() else frame["part"]
    )
    again = (
        frame.assign(part=sides).duplicated(["part", "label", "id"]) & (frame["part"] != TRAIN) & (frame["id"] != "")
    )
    if not again.any():
        return rows
    cells = rows.cells([name for name in rows.table.cells if not headings.is_a_counter(name)])
    copies = again & cells.assign(**{column: frame["id"]}).duplicated()
    is_held = "group" in frame and lies_within(frame["id"], frame["group"])
    if (differing := again & ~copies).any() and not (is_held and "fold" in frame) and options.group != column:
        for name in (name for name in cells if headings.names_a_model(name) and cells[name].nunique() > 1):
            raise InputError(f"{rows.table.name}: {name!r} holds several models. Give each model a file of its own.")
        row = differing.idxmax()
        problem = f"the id {rows.frame['id'][row]!r} is repeated with other values, in row {row}. "
        answers = [answer("to count every row", id=NONE)]
        if "group" not in frame and (
            lies_within(frame["id"], frame["label"]) or not contents.count_the_rows(frame["id"])
        ):
            answers.insert(0, answer("if it names a patient or a case", group=column))
        raise rows.table.ask(f"{problem}If these are several models, give each its own file.", *answers)
    if copies.any():
        rows.table.warnings.append(f"Rows that repeat an earlier one exactly are left out: {copies.sum():,}.")
    return rows.take(~copies)


def times_counted(rows: Rows, classes: int) -> np.ndarray:
    """How many cases each row stands for."""
    if "weight" not in rows.frame:
        return np.ones(len(rows), int)
    times, most = as_numbers(rows.frame["weight"]), min(limits.MAX_ROWS, limits.MAX_CELLS // classes)
    if (unusable := ~((times % 1 == 0) & (times >= 0))).any() or not 0 < times.sum() <= most:
        problem = f"{rows.schema.roles['weight']!r} can be applied only as whole numbers, which total at most {most:,}."
        problem += f" See row {rows.frame.index[unusable.argmax()]}." if unusable.any() else ""
        raise rows.table.ask(f"{problem} Scale and round them.", answer("to count each row once", weight=NONE))
    return times.astype(int)


def _marked_classes(table: Table, schema: Schema) -> pd.Series:
    """Empty where the table has no truth, or several findings in a row."""
    if schema.has_several or not schema.marks:
        return pd.Series("", table.cells.index, object)
    shares = np.column_stack([findings.as_shares(table.cells[name]) for name in schema.marks.values()])
    return pd.Series(np.array(list(schema.marks), object)[shares.argmax(1)], table.cells.index, object)


def summary_refusal(table: Table, schema: Schema) -> InputError | None:
    """If its last row holds totals."""
    column, row = table.cells.columns[0], table.cells.index[-1]
    totals = ["total", "totals", "sum", *(["mean", "average"] if column != schema.roles.get("label") else [])]
    if headings.heading(str(last := table.cells[column][row])) in totals and (table.cells[column] == last).sum() == 1:
        return table.refuse(row, column, f"{last!r} looks like a summary. Remove the row.")
    return None


def _check_filled_down(table: Table, column: str) -> None:
    """Merged cells that are saved as CSV keep their value in the first row alone."""
    is_filled = table.cells[column] != ""
    if is_filled.iloc[0] and 1 < is_filled.sum() <= len(is_filled) / 2 and table.cells[column][is_filled].is_unique:
        problem = "the cell is empty, as it is below most values here. If the cells were merged, fill each value down."
        raise table.refuse(is_filled.idxmin(), column, problem)


def _parts(table: Table, column: str) -> pd.Series:
    cells = table.cells[column]
    parts = cells.map(parts_in(column, cells.unique()))
    if (unclear := parts.isna()).any():
        row = unclear.idxmax()
        problem = f"{cells[row]!r}, in row {row} of {column!r}, is not train, validation, test or external. Correct it."
        raise table.ask(problem, answer("if this isn't the split", part=NONE))
    return parts.astype(np.int8)
