"""A model that scores several findings is one model of two classes for each."""

from dataclasses import replace

import numpy as np
import pandas as pd

from capsnb.data.names import key
from capsnb.data.scores.model import Model
from capsnb.data.scores.outputs import score_candidates
from capsnb.data.tables import headings
from capsnb.data.tables.contents import are_numbers
from capsnb.data.tables.findings import UNKNOWN
from capsnb.data.tables.rows import Rows
from capsnb.data.tables.schema import Schema
from capsnb.evidence import TEST
from capsnb.options import Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import listed


def with_findings(rows: Rows, options: Options) -> Schema | None:
    """The schema with each finding's score column. None if each row has one class."""
    cells = rows.table.cells
    numeric = [name for name in score_candidates(rows, options) if are_numbers(cells[name])]
    # Later ones win. So scores replace a column of 0 and 1, and a model's own replace the risks that a setup added.
    numeric.sort(key=lambda name: (cells[name].dtype.kind == "f", name.startswith("score_")))
    subjects = headings.by_subject(numeric)
    is_graded = sum(cells[name].dtype.kind == "f" for name in numeric) > 1
    if not (is_graded or rows.schema.has_several or options.multilabel == "yes"):
        return None
    if (marks := rows.findings(options, set(subjects))) is None:
        return None
    scores = {name: subjects[key(name)] for name in marks if key(name) in subjects}
    if not scores:
        raise InputError(
            f"{rows.table.name} has no score column for any of {listed(marks)}. Name each after its finding."
        )
    if unscored := [name for name in marks if name not in scores]:
        rows.table.warnings.append(f"Findings that the model doesn't score are set aside: {listed(unscored)}.")
    roles = {role: name for role, name in rows.schema.roles.items() if role != "prediction"}
    return replace(rows.schema, roles=roles, scores=scores, has_several=True)


def by_finding(model: Model, options: Options) -> dict[str, Model]:
    """Each lacks the rows that say nothing of its finding."""
    table, scores, found = model.rows.table, model.rows.schema.scores, {}
    marks = _marks(model.rows, options)
    elsewhere = {source: (rows, _marks(rows, options)) for source, rows in model.external.items()}
    for name in scores:
        rows = _of_finding(model.rows, marks[name])
        if len(rows) < len(marks):
            table.notes.append(
                f"Rows with no clear label for {name!r} are left out for it alone: {len(marks) - len(rows):,}."
            )
        if rows.of(TEST).frame["label"].nunique() < 2:
            table.warnings.append(f"{name!r} is set aside, since every row has it or none does.")
            continue
        external = {source: _of_finding(other, its[name]) for source, (other, its) in elsewhere.items()}
        found[name] = Model(rows, model.reading, {source: other for source, other in external.items() if len(other)})
    if not found:
        raise InputError(f"{table.name} has no finding that some test rows have and others lack.")
    return found


def _marks(rows: Rows, options: Options) -> pd.DataFrame:
    """Of every finding that is scored. A list that omits one lacks it. A table that omits its column is silent."""
    scores, are_columns = rows.schema.scores, bool(rows.schema.marks)
    marks = rows.findings(replace(options, multilabel="yes"), set(map(key, scores)))
    assert marks is not None, "they were asked for"
    own = {key(name): column for name, column in marks.items()}
    absent = np.where(are_columns | (rows.frame["label"] == ""), UNKNOWN, 0)
    return pd.DataFrame({name: own.get(key(name), absent) for name in scores}, marks.index)


def _of_finding(rows: Rows, marks: pd.Series) -> Rows:
    name, schema = str(marks.name), rows.schema
    others, classes = (
        (*schema.set_aside, *schema.scores.values(), *(f"risk_{one}" for one in schema.scores)),
        (f"no {name}", name),
    )
    schema = replace(schema, classes=classes, scores={name: schema.scores[name]}, set_aside=others, numbering={})
    frame = rows.frame.drop(columns="prediction", errors="ignore").assign(
        label=np.array(classes, object)[1 * (marks == 1)]
    )
    return Rows(rows.table, schema, frame).take(marks != UNKNOWN)
