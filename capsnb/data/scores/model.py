"""One model's table, read by its schema. How its test rows are read holds for all its other rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from capsnb.data.kinds import FEWEST_TO_TELL, IN_WORDS, ITS_ROW, Doubt, Reading, interpret, one_hot
from capsnb.data.names import marked_class, places
from capsnb.data.tables import headings
from capsnb.data.tables.rows import Rows
from capsnb.evidence import TEST, USUAL_TARGET, VALIDATION, Scored
from capsnb.options import Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import listed, option
from capsnb.runtime.questions import answer

NO_ANSWER = "(no answer)"  # in place of a class, for a row whose answer is empty. It is never right.
NEVER, FAR_BELOW = -1e30, 30  # a logit that stands for no chance at all, and how far under the rest it is then put


@dataclass(frozen=True, eq=False)
class Model:
    rows: Rows  # its training, validation and test rows
    reading: Reading
    external: dict[str, Rows] = field(default_factory=dict)  # by their sources
    unknown: dict[str, Rows] = field(default_factory=dict)  # of nothing that it was taught

    @property
    def judged(self) -> Rows:
        return self.rows.of(VALIDATION, TEST)

    @property
    def classes(self) -> list[str]:
        frames = (rows.frame for rows in (self.judged, *self.external.values()))
        is_silent = any("prediction" in frame and (frame["prediction"] == "").any() for frame in frames)
        return [*self.rows.schema.classes, *([NO_ANSWER] if is_silent else [])]

    def scored(self, rows: Rows, classes: list[str]) -> Scored:
        """With scores in the order of `classes`. A label that is none of them is -1."""
        labels, answers = places(rows.classes("label"), classes), None
        if "prediction" in rows.frame:
            answers = places(rows.classes("prediction").replace("", NO_ANSWER), classes)
            if (is_strange := (answers < 0) & (labels >= 0)).any():
                problem = f"the prediction isn't one of {listed(classes)}. Name classes alike in every row."
                raise rows.refuse(is_strange.argmax(), rows.schema.roles["prediction"], problem)
        groups = pd.factorize(rows.frame["group"], sort=True)[0] if "group" in rows.frame else None
        if answers is not None and not rows.schema.scores:
            return Scored(np.arange(len(rows)), labels, one_hot(answers, len(classes)), groups)
        scores, order = self._scores(rows, classes)
        return Scored(np.arange(len(rows)), labels, scores, groups, answers, precedence=order)

    def _scores(self, rows: Rows, classes: list[str]) -> tuple[np.ndarray, np.ndarray | None]:
        """And the classes in the order of the table's columns, if that is another."""
        columns = rows.schema.scores
        values = rows.scores(list(columns.values()))
        is_another_set = rows.table is not self.rows.table or rows.frame["part"].iloc[0] not in (VALIDATION, TEST)
        if is_another_set and (doubt := self.reading.misfit(values)):
            raise rows.refuse(doubt.row, list(columns.values())[doubt.column], doubt.problem)
        if (is_never := values < NEVER).any():
            values[is_never] = values[~is_never].min() - FAR_BELOW
        own = self.reading.scores(values)
        order = places([*(name for name in rows.schema.classes if name not in columns), *columns], classes)
        if np.array_equal(order, range(len(classes))):
            return own, None
        lowest = own.min() - FAR_BELOW if self.reading.kind in ("logits", "measurements") else 0
        scores = np.full((len(own), len(classes)), lowest, own.dtype)
        scores[:, order] = own
        return scores, order


def reading_of(rows: Rows, options: Options, has_several: bool = False) -> Reading:
    """From the rows that are judged, and for all findings at once. What is decided is noted."""
    table, columns, stated = rows.table, list(rows.schema.scores.values()), options.kind
    reading = Reading("labels")
    if columns:
        values = rows.scores(columns)
        stated = stated or ("logits" if all("logit" in name.lower() for name in columns) else None)
        if stated == "logits" and len(columns) == 1 and len(values) >= FEWEST_TO_TELL and values.min() >= 0:
            stated = "measurements"  # a cut at 0 would give every case one answer
        if stated == "measurements" and len(columns) > 1 and not has_several:
            raise InputError(
                f"{table.name}: a measurement is one column for two classes. Name it with {option('score_column')}."
            )
        reading = interpret(values, stated)
        if reading.doubt:
            raise _kind_question(rows, columns, reading.doubt, options)
        if has_several and reading.kind in ("lengths", "probabilities"):  # each is a chance of its own
            is_hard = not stated and np.isin(values, (0, 1)).all()
            reading = Reading("labels" if is_hard else "probabilities", reading.out_of)
        _note_oddities(rows, columns, values, reading)
    elif stated not in (None, "labels"):
        raise InputError(f"{table.name} has only answers, and no {stated}. Name them with {option('score_column')}.")
    ending = ", as asked." if options.kind == reading.kind else f". Set this with {option('kind')}."
    table.notes.insert(0, f"Read as {IN_WORDS[reading.kind]}{ending}")
    return reading


def _kind_question(rows: Rows, columns: list[str], doubt: Doubt, options: Options) -> InputError:
    classes = rows.schema.classes
    ill = marked_class(classes) if len(classes) == 2 else None  # which is to be found, even if its scores are the lower
    share = USUAL_TARGET if ill is None or classes[ill] in rows.schema.scores else f"{classes[ill]}={USUAL_TARGET}"
    target: dict[str, Any] = {} if options.threshold or options.sensitivity else {"sensitivity": share}
    kinds = doubt.kinds if len(columns) > 1 or headings.is_of_the_model(columns[0]) else doubt.kinds[::-1]
    answers = [answer(kind=kind, **(target if kind == "measurements" else {})) for kind in kinds]
    place = f"in row {rows.frame.index[doubt.row]}, column {columns[doubt.column]!r}"
    return rows.table.ask(f"{place}: {doubt.problem}", *answers)


def _note_oddities(rows: Rows, columns: list[str], values: np.ndarray, reading: Reading) -> None:
    table = rows.table
    if reading.out_of == ITS_ROW:
        table.notes.append("The scores are likelihoods or votes, and each row is divided by its sum.")
    elif reading.out_of != 1:
        unit = "percentages" if reading.out_of == 100 else "bytes"
        table.notes.append(f"The scores are {unit}, and are divided by {reading.out_of}.")
    if reading.odd_row is not None:
        table.warnings.append(f"Nearly all rows sum to 1, but row {rows.frame.index[reading.odd_row]} doesn't.")
    for column in np.flatnonzero(values.min(0) < NEVER):
        is_never = values[:, column] < NEVER
        folds = f" of the fold {listed(rows.frame['fold'][is_never].unique())}" if "fold" in rows.frame else ""
        table.warnings.append(
            f"In {is_never.sum():,} rows{folds}, {columns[column]!r} is the lowest possible number, so the model can't "
            "give that answer there. It was likely trained without that class."
        )
