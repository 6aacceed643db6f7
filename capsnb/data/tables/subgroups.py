"""From the other columns of a table, such as site, sex and age, to subgroups."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from natsort import natsorted

from capsnb.data.names import key, places, usual_spellings
from capsnb.data.tables import contents, headings
from capsnb.data.tables.contents import as_numbers, as_words
from capsnb.evidence import Evidence, Scored
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import option

FEWEST_PATIENTS = 5  # among the test rows. A smaller subgroup could pick someone out, and is never named.
MOST_NUMBERS = 12  # different values of a measurement, before it is cut into bands
BANDS = 4
LONGEST_NAME = 100  # characters
BLANK, RARE = "(blank)", "(all others)"


@dataclass(frozen=True)
class Subgroups:
    columns: dict[str, pd.Categorical]  # each row's subgroup
    left_out: dict[str, str]  # the other columns, and why


def subgroups(evidence: Evidence, test: Scored) -> Subgroups:
    """From the columns of the option `by`, or else from every column that was known of the cases beforehand."""
    found, asked = Subgroups({}, {}), evidence.options.by
    given = {} if evidence.metadata is None else {str(name): cells for name, cells in evidence.metadata.items()}
    patients = test.rows if evidence.groups is None else pd.factorize(evidence.groups[test.rows])[0]
    for name in asked or given:
        words = _renamed(as_words(given[name]).astype("category"), lambda word: word[:LONGEST_NAME])
        if asked and _picks_out_a_person(name, words):
            raise InputError(
                f"{name!r} picks out a person, so it can't be a subgroup. Give {option('by')} another column."
            )
        if not asked and (reason := _why_not(name, words, evidence, test)):
            found.left_out[name] = reason
        elif evidence.options.per == "group" and not contents.lies_within(pd.Series(evidence.groups), words):
            found.left_out[name] = "it differs within a group"
        elif len((values := _divided(name, words, test.rows, patients)).categories) > 1 or asked:
            found.columns[name] = values
        elif words.nunique() > 1:
            found.left_out[name] = f"no two of its values have {FEWEST_PATIENTS} test patients or cases each"
    return found


def _picks_out_a_person(name: str, words: pd.Series) -> bool:
    """A name, a record number, a path, a date of birth or the like."""
    are_many = words.nunique() >= contents.FEWEST_UNNAMED_IDS
    return headings.is_personal(name) or (are_many and (contents.are_long_codes(words) or contents.are_dates(words)))


def _why_not(name: str, words: pd.Series, evidence: Evidence, test: Scored) -> str | None:
    labels, is_numeric = evidence.card.labels, _numbers(words) is not None
    is_counter = headings.is_a_counter(name) or bool(np.all(np.diff(as_numbers(words)) > 0))
    is_an_id = headings.names(name, "id") or (words.is_unique and headings.heading(name).endswith("id"))
    if is_counter or is_an_id or (not is_numeric and words.nunique() > len(words) / 2):
        return "it names each row"
    is_a_score = "score" in headings.words_of(name) and contents.has_fractions(words) and as_numbers(words).max() <= 1
    is_a_score = is_a_score or (contents.has_fractions(words) and _follows_the_scores(as_numbers(words), test))
    is_a_score = is_a_score or (name.startswith("risk_") and name.removeprefix("risk_") in evidence.classes)
    tells_the_errors = 0 < test.correct.mean() < 1 and contents.say_the_same(words.iloc[test.rows], test.correct)
    if headings.is_of_the_model(name) or is_a_score or (tells_the_errors and not headings.is_shared(name)):
        return "it comes from the model"
    if _tells_the_class(name, words, evidence.classes, labels, is_numeric):
        return "it holds the class"
    if (
        _picks_out_a_person(name, words)
        or contents.are_long_codes(words)
        or contents.repeat_as_ids_do(name, words, labels)
    ):
        return "it could pick out a person"
    if contents.are_folds(name, words) or (headings.heading(name) != "weight" and contents.are_weights(name, words)):
        return "it is about the evaluation, and not the case"
    return None


def _follows_the_scores(numbers: np.ndarray, test: Scored) -> bool:
    """As another model's risks do."""
    own = pd.Series(numbers[test.rows])
    are_risks = len(own) >= 100 and 0 <= own.min() < own.max() <= 1 and np.ptp(test.scores[:, -1]) > 0
    return are_risks and abs(own.corr(pd.Series(test.scores[:, -1]))) > 0.9


def _tells_the_class(name: str, words: pd.Series, classes: Sequence[str], labels: np.ndarray, is_numeric: bool) -> bool:
    """The class under another name, a second opinion on it, or a path that has it in it."""
    if headings.may_be_the_truth(name) and contents.lies_within(words, labels):
        return True
    if is_numeric:
        return False
    pairs = list(pd.DataFrame({"word": words.array, "label": labels}).drop_duplicates().itertuples(index=False))
    is_path = all(key(classes[label]) in map(key, re.split(r"[/\\]", word)) for word, label in pairs)
    are_answers = {key(word) for word, _ in pairs} <= {"yes", "no", "true", "false", "y", "n", ""}
    return is_path or (not are_answers and places({word for word, _ in pairs if word}, classes).min(initial=0) >= 0)


def _divided(name: str, words: pd.Series, tested: np.ndarray, patients: np.ndarray) -> pd.Categorical:
    numbers = _numbers(words)
    if numbers is not None and len(np.unique(numbers[~np.isnan(numbers)])) > MOST_NUMBERS:
        are_codes = not contents.has_fractions(words) and (headings.is_shared(name) or "code" in name.lower())
        words = words if are_codes else _in_bands(numbers)
    cells = _renamed(words, lambda word: word or BLANK)
    cells = _renamed(cells, usual_spellings(cells.value_counts().to_dict()).__getitem__)
    sizes = pd.Series(patients).groupby(cells.array[tested], observed=False).nunique()
    cells = _renamed(cells, lambda word: word if sizes[word] >= FEWEST_PATIENTS else RARE)
    order = sorted(natsorted(cells.unique()), key=lambda word: word in (BLANK, RARE))
    return cells.array.set_categories(order)


def _renamed(words: pd.Series, name_of: Callable[[str], str]) -> pd.Series:
    """A categorical column, in which each different word is looked at once. Several may get one name."""
    codes, names = pd.factorize(np.array(list(map(name_of, words.cat.categories)), object))
    return pd.Series(pd.Categorical.from_codes(codes[words.cat.codes], pd.Index(names, object)), words.index)


def _numbers(words: pd.Series) -> np.ndarray | None:
    """None unless nearly every filled cell is a number."""
    numbers = as_numbers(words)
    return numbers if np.isfinite(numbers).sum() > 0.8 * np.sum(words != "") else None


def _in_bands(numbers: np.ndarray) -> pd.Series:
    """Bands of about equal size, named by their least and greatest values."""
    known = ~np.isnan(numbers)
    edges = np.nanquantile(numbers, np.arange(1, BANDS) / BANDS, method="lower")
    band = np.where(known, np.searchsorted(edges, numbers), BANDS)
    names = np.full(BANDS + 1, BLANK, object)
    for place in np.unique(band[known]):
        ends = dict.fromkeys(f"{end:g}" for end in (numbers[band == place].min(), numbers[band == place].max()))
        names[place] = " to ".join(ends)
    return pd.Series(names[band], dtype="category")
