"""What a column's cells are like."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from capsnb.data.names import key
from capsnb.data.tables import headings
from capsnb.runtime.numbers import as_number

FEWEST_IDS, FEWEST_UNNAMED_IDS = 5, 10  # different values: under a heading that says "id", and under any other
MOST_ROWS_OF_A_SHORT_CODE = 100  # on average. With more, codes such as A1 are of sites or batches.
MOST_FOLDS = 200
_FOLD = re.compile(r"((fold|rep|repeat|resample|bootstrap)[\W_]?\d+[\W_]?)+", re.IGNORECASE)
_SHORT_CODE = re.compile(r"[^\W\d_].*\d.*")
# A record number, a hash, a path or a file's name
_LONG_CODE = re.compile(r".*[^\W\d_].*\d{4}.*|.*\d{5}.*|[\da-f-]{8,}|.+[/\\].+[/\\].+|.+\.[a-z]{3,4}", re.IGNORECASE)
_DATE = re.compile(r"(19|20)\d\d[-/.]?\d\d[-/.]?\d\d.*|\d\d?[-/.]\d\d?[-/.]\d{2,4}")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_NO_LABEL = re.compile(r"unknown|missing|n/?a|nan|null|not known|todo|tbd|unlabell?ed|\?+|-")


def as_numbers(cells: pd.Series | Sequence[str] | np.ndarray) -> np.ndarray:
    """NaN where a cell isn't a finite number. Beside decimal points, 1,234 could be either of two, and is neither."""
    if isinstance(cells, pd.Series) and cells.dtype.kind == "f":
        return cells.to_numpy()
    codes, distinct = pd.factorize(cells if isinstance(cells, pd.Series) else np.asarray(cells, object))
    has_points = any("." in cell for cell in distinct)
    return np.array([np.nan if has_points and _THOUSANDS.fullmatch(one) else as_number(one) for one in distinct])[codes]


def as_words(cells: pd.Series) -> pd.Series:
    """Any column as text, with nothing for a missing value and no ".0" on a whole number."""
    codes, distinct = pd.factorize(cells.map(str, na_action="ignore") if cells.dtype == object else cells)
    words = [re.sub(r"^(-?\d+)\.0+$", r"\1", str(cell).strip()) for cell in distinct]
    return pd.Series(np.array([*words, ""], object)[codes], cells.index, dtype=object)


def values_of(cells: pd.Series) -> list[str]:
    """The different things that its filled cells hold."""
    return [cell for cell in cells.unique().tolist() if cell != ""]


def are_numbers(cells: pd.Series) -> bool:
    """Whether most of its filled cells are."""
    return cells.dtype.kind == "f" or 2 * np.isfinite(as_numbers(some := values_of(cells)[:1000])).sum() > len(some)


def has_fractions(cells: pd.Series) -> bool:
    if cells.dtype.kind == "f":
        return True
    numbers = as_numbers(values_of(cells)[:1000])
    return 2 * np.isfinite(numbers).sum() > len(numbers) and bool(np.any(numbers % 1 > 0))


def lies_within(inner: Iterable[object], outer: Iterable[object]) -> bool:
    """Whether each value of one column goes with one value of the other, as a lesion does with its patient."""
    pairs = pd.DataFrame({"inner": pd.Series(inner).array, "outer": pd.Series(outer).array}).drop_duplicates()
    return pairs["inner"][(pairs != "").all(axis=1)].is_unique


def say_the_same(first: Iterable[object], second: Iterable[object]) -> bool:
    """As a label and its number do."""
    return lies_within(first, second) and lies_within(second, first)


def are_folds(name: str, cells: pd.Series) -> bool:
    """Whether it numbers a few folds or repeats. So does a column `split` that holds only numbers."""
    if cells.dtype.kind == "f" or not 1 < len(values := cells.unique()) <= MOST_FOLDS:
        return False
    is_numbered_split = headings.names(name, "part") and all(map(str.isdigit, values))
    return headings.names(name, "fold") or is_numbered_split or all(map(_FOLD.fullmatch, values))


def are_weights(name: str, cells: pd.Series) -> bool:
    """Whether it is headed as a count or a weight, and holds one."""
    return headings.names(name, "weight") and bool((numbers := as_numbers(cells)).min() >= 0 and np.any(numbers != 1))


def count_the_rows(cells: pd.Series) -> bool:
    """Whether most cells are one more than the last, though they may start again."""
    return are_numbers(cells) and len(cells) > 2 and np.mean(np.diff(as_numbers(cells)) == 1) > 0.75


def are_long_codes(cells: pd.Series) -> bool:
    """As record numbers and paths are, and dates and measurements are not."""
    values = [] if has_fractions(cells) else values_of(cells)[:1000]
    if all(map(str.isdigit, values)) and len(set(map(len, values))) > 1:  # amounts, such as incomes
        return False
    return 2 * sum(bool(_LONG_CODE.fullmatch(one) and not _DATE.fullmatch(one)) for one in values) > len(values)


def are_dates(cells: pd.Series) -> bool:
    return all(map(_DATE.fullmatch, values_of(cells)))


def repeat_as_ids_do(name: str, cells: pd.Series, labels: pd.Series | np.ndarray) -> bool:
    """Whether it could name patients, whatever its heading: it holds codes, or each value keeps to one class."""
    if cells.dtype.kind == "f" or headings.is_of_the_model(name):
        return False
    values, filled = values_of(cells), int(np.sum(cells != ""))
    if not FEWEST_IDS <= len(values) <= 0.9 * filled or has_fractions(cells) or are_folds(name, cells):
        return False
    if (headings.is_a_counter(name) or headings.is_shared(name)) and count_the_rows(cells):
        return False
    shares = pd.Series(labels).value_counts(normalize=True)
    keeps_to_a_class = len(shares) > 1 and lies_within(cells, labels)
    if keeps_to_a_class and len(values) == len(shares):  # it is the class under other names
        return False
    if are_long_codes(cells) or headings.is_personal(name):
        return True
    if len(values) < FEWEST_UNNAMED_IDS:
        return False
    has_few_rows = filled / len(values) <= MOST_ROWS_OF_A_SHORT_CODE
    if has_few_rows and not headings.is_shared(name) and all(map(_SHORT_CODE.fullmatch, values)):
        return True
    return keeps_to_a_class and len(values) > 3 * len(shares) and shares.max() ** (filled - len(values)) < 1e-4


def missing_code(labels: Iterable[str], answers: Iterable[str], words_too: bool) -> str | None:
    """A label such as 99 or -1 that stands apart from the others, and is never among the `answers`."""
    keys, said = {key(label): label for label in labels}, set(map(key, answers))
    numbers = {name: int(name) for name in keys if re.fullmatch(r"-?\d+", name)}
    for name in sorted(keys.keys() - said) if len(keys) > 2 else ():
        others = [number for other, number in numbers.items() if other != name]
        is_negative = name in numbers and numbers[name] < 0 <= min(others, default=0)
        is_far = re.fullmatch(r"9+[789]|9|8{2,}|7{2,}", name) and numbers[name] > 2 * max(others, default=0)
        if is_negative or is_far or (words_too and _NO_LABEL.fullmatch(name)):
            return keys[name]
    return None
