"""What the cells suggest about columns that have no role. That decides nothing: it can only raise a question."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from capsnb.data.names import key, places
from capsnb.data.tables import contents, headings
from capsnb.data.tables.cells import Table
from capsnb.data.tables.contents import has_fractions, say_the_same, values_of
from capsnb.data.tables.rows import Rows, summary_refusal
from capsnb.data.tables.schema import Schema
from capsnb.options import NONE, Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import listed, option
from capsnb.runtime.questions import answer

MANY = 20  # values. A column with more is less likely to hold classes.
TOLD = 0.3  # the correlation from which a risk seems to be of a column
ALIKE = 0.6  # the kappa from which a column of numbers is more than another 0 and 1, such as sex


def truth_question(table: Table, schema: Schema, is_the_answer: Callable[[str], bool] = lambda _: False) -> InputError:
    """For a table whose true classes aren't under a known heading. `is_the_answer` tells the model's own column."""
    if refusal := summary_refusal(table, schema):  # whose sums would hide columns of 0 and 1
        return refusal
    cells = table.cells
    said = set(map(key, values_of(cells[schema.roles["prediction"]]))) if "prediction" in schema.roles else set()
    said |= headings.by_subject(name for name in cells if cells[name].dtype.kind == "f").keys()
    risks = [one for _, one in cells.items() if one.dtype.kind == "f" and 0 <= one.min() < one.max() <= 1]

    def names_classes(name: str) -> bool:
        values = set(map(key, values_of(cells[name])))
        return values <= said and not values <= {"0", "1", "true", "false", "yes", "no"}

    def could_be(name: str) -> bool:
        is_varied = 1 < cells[name].nunique() < len(cells) and not has_fractions(cells[name])
        is_an_output = is_varied and headings.is_of_the_model(name) and not names_classes(name)  # as `correct` may
        return is_varied and not (is_an_output or headings.is_a_cases_id(name) or is_the_answer(name))

    def is_told(name: str) -> bool:
        """Whether it has two values, which go with a column that could be a risk."""
        codes, values = pd.factorize(cells[name])
        return len(values) == 2 and any(abs(risk.corr(pd.Series(codes, cells.index))) > TOLD for risk in risks)

    def unlikeliness(name: str) -> tuple[bool, ...]:
        values, outputs = values_of(cells[name]), filter(headings.is_of_the_model, cells)
        is_scored = set(map(key, values)) <= said
        is_echoed = any(headings.heading(name) in headings.heading(one) for one in outputs)  # by `predicted_NAME`
        is_headed = headings.may_be_the_truth(name) or is_echoed
        is_a_subgroup = headings.is_about_a_person(name) or headings.is_shared(name)
        return (
            follows_its_score(table, name),
            not is_scored,
            not is_told(name),
            not is_headed,
            is_a_subgroup,
            len(values) > MANY,
            contents.are_numbers(cells[name]),
        )

    problem = f"it doesn't say which of {listed(cells)} holds the true classes."
    if choices := sorted(filter(could_be, schema.spare(table)), key=unlikeliness):
        return table.ask(problem, *(answer(label=name) for name in choices))
    return InputError(f"{table.name}: {problem} Add a column `label`, or give a file of them with {option('table')}.")


def follows_its_score(table: Table, name: str) -> bool:
    """Whether it has two values, which the scores that are named after it part perfectly, as `y_a_prob` does `y_a`."""
    cells = table.cells
    scores = (other for other in cells if cells[other].dtype.kind == "f" and headings.is_of_the_model(other))
    for other in (other for other in scores if headings.heading(name) in headings.heading(other)):
        sides = cells[other].groupby(cells[name]).agg(["min", "max"])
        if len(cells) >= MANY and len(sides) == 2 and sides["max"].min() <= sides["min"].max():
            return True
    return False


def check_for_groups(rows: Rows, options: Options) -> None:
    """Where no column is the group, ask about any whose values repeat as an id's do."""
    if "group" in rows.frame:
        for name in (name for name in rows.schema.spare(rows.table) if headings.names(name, "group")):
            patients = rows.cells([name])[name]
            if contents.FEWEST_IDS <= patients.nunique() < rows.frame["group"].nunique() and options.per != "group":
                rows.table.warnings.append(
                    f"Groups that share a {name!r} count as independent, so intervals may be too narrow."
                )
    if "group" in rows.frame or options.group:
        return
    spare = rows.cells([name for name in rows.schema.spare(rows.table) if name not in (options.by or ())])
    if choices := [
        name for name, cells in spare.items() if contents.repeat_as_ids_do(name, cells, rows.frame["label"])
    ]:
        choices.sort(key=lambda name: (not headings.is_personal(name), spare[name].nunique()))
        answers = [*(answer(group=name) for name in choices[:2]), answer("if the rows are independent", group=NONE)]
        raise rows.table.ask(
            f"the values of {listed(choices)} repeat, as the id of a case or a patient does.", *answers
        )


def holding_classes(rows: Rows, classes: list[str]) -> dict[str, np.ndarray]:
    """Each column without a role whose every cell names a class, as indices."""
    found = {}
    for name, cells in rows.cells(rows.schema.spare(rows.table)).items():
        values = () if cells.dtype.kind == "f" else cells.unique()
        if 1 < len(values) <= 3 * len(classes) and places(values, classes).min() >= 0:
            found[str(name)] = places(cells, classes)
    return found


def check_for_a_rival(rows: Rows, options: Options, top: np.ndarray | None = None) -> None:
    """Ask about another column of the same classes, which could as well be the truth. `top` has a model's answers."""
    if options.label or (label := rows.schema.roles.get("label")) is None:
        return
    classes = list(rows.schema.classes) or values_of(rows.classes("label"))
    labels = places(rows.classes("label"), classes)
    is_the_answer = top is not None and np.array_equal(top, labels)
    for name, held in holding_classes(rows, classes).items():
        if name in (options.by or ()) or headings.is_of_the_model(name) or say_the_same(held, labels):
            continue
        if is_the_answer and headings.may_be_the_truth(name):
            problem = f"{label!r} is the prediction in every row, so {name!r} may hold the true classes."
            raise rows.table.ask(problem, answer(label=name), answer(label=label))
        are_numbers = contents.are_numbers(pd.Series(classes, dtype=object))
        could_be_chance = are_numbers and not headings.names(name, "label") and _kappa(held, labels) < ALIKE
        if not (
            headings.rank("label", label) == 0 or could_be_chance or (top is not None and np.array_equal(top, held))
        ):
            problem = f"{name!r} holds the classes too, and differs from {label!r}."
            raise rows.table.ask(problem, answer(label=label), answer(label=name))


def _kappa(first: np.ndarray, second: np.ndarray) -> float:
    by_chance = sum(np.mean(first == one) * np.mean(second == one) for one in np.unique(first))
    return float((np.mean(first == second) - by_chance) / max(1 - by_chance, 1e-9))
