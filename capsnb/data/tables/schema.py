"""Which column has which role. Options decide, and then headings, with the few rules by content in `columns.md`."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from capsnb.data.names import key
from capsnb.data.tables import contents, findings, headings
from capsnb.data.tables.cells import Table
from capsnb.data.tables.contents import has_fractions, lies_within, say_the_same, values_of
from capsnb.data.tables.parts import may_be_the_split
from capsnb.options import NONE, Options
from capsnb.runtime.messages import listed
from capsnb.runtime.questions import answer

# The roles, in the order in which they are settled. Each has the name of its option.
MEANING = {
    "label": "the true classes",
    "prediction": "the model's answers",
    "part": "the split",
    "fold": "the folds",
    "id": "the ids",
    "group": "the groups",
    "weight": "how many cases each row stands for",
}
MOST_ARMS = 3  # a column `group` with so few words, such as treated and control, is a subgroup


@dataclass(frozen=True)
class Schema:
    roles: dict[str, str]  # each role's column
    marks: dict[str, str] = field(default_factory=dict)  # in place of a label: the column that marks each class
    has_several: bool = False  # findings in a row, in `marks` or as lists in the label
    numbering: dict[str, dict[str, str]] = field(default_factory=dict)  # for a role: the class behind each number
    classes: tuple[str, ...] = ()  # of a model
    scores: dict[str, str] = field(default_factory=dict)  # each class's column. Of two classes, one may lack it.
    tests_on_validation: bool = False  # since the split marks no test rows
    set_aside: tuple[str, ...] = ()  # columns that repeat the truth or the answers, or are of other findings

    @property
    def has_truth(self) -> bool:
        return "label" in self.roles or bool(self.marks)

    def spare(self, table: Table) -> list[str]:
        """The columns that it gives no use."""
        used = {*self.roles.values(), *self.marks.values(), *self.scores.values(), *self.set_aside}
        return [name for name in table.cells if name not in used and not name.startswith(headings.UNNAMED)]


def find_schema(table: Table, options: Options, found: dict[str, str] | None = None) -> Schema:
    """Every role but the scores, beside those `found` already. Several candidates for one are a question."""
    stated = options.given(*MEANING)
    roles = {role: table.column(role, name) for role, name in stated.items() if name != NONE} | (found or {})
    scores = {table.find(name) for name in options.score_column or ()}
    for role in (role for role in MEANING if role not in stated | roles):
        free = table.cells[[name for name in Schema(roles).spare(table) if name not in scores]]
        choices = _distinct(free, _candidates(role, free, table.cells.get(roles.get("label"))))
        if len(choices) > 1 and role not in ("id", "fold"):
            answers = (answer(**{role: name}) for name in choices)
            raise table.ask(f"any of {listed(choices)} could hold {MEANING[role]}.", *answers)
        if choices:
            roles[role] = choices[0]
    if "label" in roles:
        return _with_names(table, Schema(roles), options)
    return Schema(roles) if options.label == NONE else _with_marks(table, Schema(roles), options)


def names_a_table(options: Options) -> str | None:
    """The first option that names a table or one of its columns, if any does."""
    return next((name for name, value in options.given("table", *MEANING).items() if value != NONE), None)


def statements(schema: Schema, options: Options) -> list[str]:
    """Notes on the columns that were chosen under another name than their role's."""
    said = [
        f"Column {name!r} holds {MEANING[role]}."
        for role, name in schema.roles.items()
        if role != "id" and headings.heading(name) not in (role, "split", "predicted") and not getattr(options, role)
    ]
    return said + ([f"A column marks the truth for each of {listed(schema.marks)}."] if schema.marks else [])


def _candidates(role: str, cells: pd.DataFrame, labels: pd.Series | None) -> list[str]:
    """The columns of the best rank that has any that fit."""
    ranked = {name: _rank(role, name, column, labels) for name, column in cells.items()}
    fitting = {name: rank for name, rank in ranked.items() if rank is not None}
    best = [name for name, rank in fitting.items() if rank == min(fitting.values())]
    if role == "id":
        return sorted(best, key=lambda name: -cells[name].nunique())[:1]
    if role == "group":
        return _coarsest(cells, best)
    return sorted(best, key=lambda name: contents.are_numbers(cells[name]))  # names before their numbers


def _rank(role: str, name: str, cells: pd.Series, labels: pd.Series | None) -> int | None:
    """How well a column fits a role, where 0 is best. None if it doesn't."""
    rank = headings.rank(role, name)
    if cells.dtype.kind == "f":  # scores or measurements, whatever the column is called
        return None
    if role == "fold":
        return 0 if contents.are_folds(name, cells) else None
    if role == "part":
        if rank is not None:
            return None if contents.are_folds(name, cells) else rank
        return 1 if may_be_the_split(name, cells, [] if labels is None else labels.unique()) else None
    if role == "group":
        return _rank_as_group(name, cells, labels)
    if role == "prediction":
        return _rank_as_prediction(name, cells, labels)
    if rank is None or role == "weight":  # which changes every count, so a heading is not enough
        return None
    if role == "id":
        return None if contents.are_folds(name, cells) else rank
    is_plausible = not headings.only_suggests_the_truth(name) or cells.nunique() <= max(len(cells) / 2, 10)
    return rank if is_plausible and not has_fractions(cells) else None


def _rank_as_group(name: str, cells: pd.Series, labels: pd.Series | None) -> int | None:
    if not (headings.names(name, "group") or headings.is_a_cases_id(name)) or has_fractions(cells):
        return None
    values = values_of(cells)
    if headings.names(name, "group"):
        are_arms = len(values) <= MOST_ARMS and len(cells) >= 20 and not any(map(str.isdigit, "".join(values)))
        return None if are_arms and headings.heading(name) == "group" else 0
    repeats = contents.FEWEST_IDS <= len(values) < np.sum(cells != "")
    return 1 if repeats and not (labels is not None and say_the_same(cells, labels)) else None


def _rank_as_prediction(name: str, cells: pd.Series, labels: pd.Series | None) -> int | None:
    """One that names the classes as the labels do comes first, and may have any heading that says it is predicted."""
    rank = headings.rank("prediction", name)
    if (rank is None and not headings.may_hold_answers(name)) or has_fractions(cells):
        return None
    said, known = set(map(key, values_of(cells))), set(map(key, () if labels is None else labels.unique()))
    if 2 * len(said & known) > min(len(said), len(known)):
        return 2 if rank is None else rank
    return None if rank is None else 3 + rank


def _distinct(cells: pd.DataFrame, names: Collection[str]) -> list[str]:
    """Columns that say the same count once."""
    distinct: list[str] = []
    for name in names:
        if not any(say_the_same(cells[name], cells[other]) for other in distinct):
            distinct.append(name)
    return distinct


def _coarsest(cells: pd.DataFrame, names: list[str]) -> list[str]:
    """Keeping each patient whole keeps each of their lesions whole too. A few large sets aren't meant."""
    names = [name for name in names if cells[name].nunique() >= contents.FEWEST_IDS] or names
    holding_all = [
        outer for outer in names if all(lies_within(cells[one], cells[outer]) for one in names if one != outer)
    ]
    return holding_all[:1] or names


def _with_names(table: Table, schema: Schema, options: Options) -> Schema:
    """Where one column has the true classes' names and another their numbers, the classes get the names."""
    cells, label = table.cells, schema.roles["label"]
    texts = [name for name in schema.spare(table) if cells[name].dtype.kind != "f"]
    alike = [name for name in texts if headings.may_be_the_truth(name) or headings.start_alike(name, label)]
    twins = [name for name in alike if cells[label].nunique() > 1 and say_the_same(cells[name], cells[label])]
    numbers = [name for name in (label, *twins) if contents.are_numbers(cells[name])]
    words = [name for name in (label, *twins) if name not in numbers and values_of(cells[name])]
    if not (numbers and words) or (options.label and label in numbers) or (options.classes and label in numbers):
        return replace(schema, set_aside=tuple(twins))
    pairs = cells[[numbers[0], words[0]]].drop_duplicates().itertuples(index=False)
    names = {key(number): name for number, name in pairs if number and name}
    return replace(schema, numbering={"label": names, "prediction": names}, set_aside=tuple(twins))


def _with_marks(table: Table, schema: Schema, options: Options) -> Schema:
    """A column for each class or finding: those headed like `true_cat`, or else any that hold only 0 and 1."""
    asked = {table.find(name) for name in (*(options.by or ()), *(options.score_column or ()))}
    spare = [name for name in schema.spare(table) if name not in asked and not headings.is_of_the_model(name)]
    affixed = {headings.without_truth_affix(name): name for name in spare if headings.without_truth_affix(name) != name}
    if len(affixed) > 1 and options.multilabel != "yes" and _mark_one_class(table.cells[list(affixed.values())]):
        return replace(schema, marks=affixed)
    marks = findings.from_columns(table.cells[[name for name in spare if not headings.is_about_a_person(name)]])
    affixed = {subject: name for subject, name in affixed.items() if name in marks}
    found = affixed if len(affixed) > 1 else {name: name for name in marks}
    scored = headings.by_subject(name for name in table.cells if name not in found.values())
    of_scored = {subject: name for subject, name in found.items() if key(subject) in scored}
    for some in (found, of_scored) if options.multilabel != "yes" else ():
        if len(some) > 1 and _mark_one_class(marks[list(some.values())]):
            return replace(schema, marks=some)
    has_a_rival = any(
        headings.may_be_the_truth(name) and not has_fractions(table.cells[name]) for name in spare if name not in marks
    )
    is_meant = options.multilabel == "yes" or len(affixed) > 1 or len(of_scored) > 1 or not has_a_rival
    if len(found) < 2 or options.multilabel == "no" or not is_meant:
        return schema
    return replace(schema, marks=found, has_several=True)


def _mark_one_class(cells: pd.DataFrame) -> bool:
    """Whether each row is one-hot, or was before it was smoothed."""
    shares = np.column_stack([findings.as_shares(column) for _, column in cells.items()])
    return bool(shares.min() >= 0 and np.allclose(shares.sum(1), 1, atol=0.02) and shares.max(1).min() > 0.5)
