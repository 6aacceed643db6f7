"""A table's cells in memory, from a file, a data frame or an array."""

import io
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from capsnb.data import limits
from capsnb.data.tables import headings
from capsnb.data.tables.contents import as_numbers, as_words, has_fractions, values_of
from capsnb.data.tables.files import TOP_LINES, Lines, text_lines, workbook_lines
from capsnb.data.tables.header import find_header, lines_of_types
from capsnb.data.tables.headings import UNNAMED, heading
from capsnb.options import DEFAULTS, Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import option
from capsnb.runtime.questions import Answer, Question, question

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_POINTER = b"version https://git-lfs"
CHUNK_CELLS = 250_000  # so that a long table is never in memory as text
# As pandas, NumPy and PyTorch write a row of scores into one cell
_LIST = re.compile(r"(?:tensor\(|array\()?[\[(]+\s*([-+.\d][-+.\de]*[,\s]+[-+.\d][-+.\de,\s]*)[\])]+")


@dataclass(eq=False)
class Table:
    """Columns with fractions hold numbers, which saves most of the memory. All others hold text, as it was written."""

    name: str  # by which messages call it
    cells: pd.DataFrame  # indexed by the row numbers that a spreadsheet shows
    has_header: bool = True  # or else its columns are "column 1" and so on
    notes: list[str] = field(default_factory=list)  # how it was read
    warnings: list[str] = field(default_factory=list)

    def find(self, name: str) -> str | None:
        """The column that a user means by this name."""
        alike = [name] if name in self.cells else [one for one in self.cells if heading(one) == heading(name)]
        return alike[0] if len(alike) == 1 else None

    def column(self, role: str, name: str) -> str:
        """The same, where the option `role` must name one."""
        if found := self.find(name):
            return found
        choices = ", ".join(list(self.cells)[:30])
        raise InputError(f"{self.name} has no column {name!r}. Give {option(role)} one of: {choices}.")

    def refuse(self, row: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.name}, row {row}, column {column!r}: {problem}")

    def ask(self, problem: str, *answers: Answer) -> Question:
        return question(problem, *answers, place=self.name)


def open_table(path: Path, options: Options = DEFAULTS) -> Table:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the path of a CSV, TSV or .xlsx table.")
    with path.open("rb") as file:
        return read_table(str(path), file, options)


def read_table(name: str, file: IO[bytes], options: Options = DEFAULTS) -> Table:
    """A CSV or TSV file, a workbook, or an array as NumPy, Weka or MATLAB saves it."""
    if file.read(len(_POINTER)) == _POINTER:
        raise InputError(f"{name} is only Git LFS's pointer to a file. Get the file with: git lfs pull")
    file.seek(0)
    if name.lower().endswith((".npy", ".arff", ".mat")):
        return _from_array(name, file)
    table, stated = Table(name, pd.DataFrame()), _stated(options)
    if zipfile.is_zipfile(file):
        separator, lines = "", workbook_lines(name, file, table.notes, table.warnings)
    else:
        separator, lines = text_lines(name, file, table.notes)
    chunks = _chunks(name, *_below_the_header(table, lines, separator, stated))
    table.cells = _typed(chunks, stated)
    return table


def from_frame(name: str, frame: pd.DataFrame, options: Options = DEFAULTS) -> Table:
    """A data frame as it would be read from a file, with its rows counted from 0."""
    if frame.empty:
        raise InputError(f"The data frame {name} is empty. Give one row for each image.")
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    frame = frame.set_axis(_names(name, 0, list(map(str, frame.columns))), axis=1)
    numeric = {one for one, cells in frame.items() if cells.dtype.kind == "f" and np.any(cells % 1 > 0)}
    columns = {one: cells.astype(float) if one in numeric else as_words(cells) for one, cells in frame.items()}
    return Table(name, _typed(iter([pd.DataFrame(columns)]), _stated(options)))


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula. `read_table` takes it off again."""
    return f"'{cell}" if _FORMULA.match(cell) and not re.fullmatch(r"-[\d.]+", cell) else cell


def _stated(options: Options) -> set[str]:
    return set(map(heading, options.given("label", "id", "group", "part", "fold", "prediction").values()))


def _from_array(name: str, file: IO[bytes]) -> Table:
    from scipy.io import arff, loadmat

    try:
        if name.lower().endswith(".arff"):
            records = pd.DataFrame(arff.loadarff(io.TextIOWrapper(file, "utf-8"))[0])
            return from_frame(name, records.map(lambda cell: cell.decode() if isinstance(cell, bytes) else cell))
        if name.lower().endswith(".mat"):
            variables = {key: np.asarray(one) for key, one in loadmat(file, squeeze_me=True).items() if key[0] != "_"}
            columns = {key: one for key, one in variables.items() if one.ndim == 1}
            for key in (key for key, one in variables.items() if one.ndim == 2 and headings.is_of_the_model(key)):
                columns |= {f"{key}_{at + 1}": scores for at, scores in enumerate(variables[key].T)}
            return from_frame(name, pd.DataFrame(columns))
        values = np.load(file, allow_pickle=False)
        frame = pd.DataFrame(values.reshape(len(values), -1))
    except Exception as error:  # the readers share no narrower base
        raise InputError(f"{name} can't be read ({error}). Save it as CSV.") from None
    return Table(name, from_frame(name, frame.rename(columns=lambda at: f"column {at + 1}")).cells, has_header=False)


def _below_the_header(table: Table, lines: Lines, separator: str, stated: Collection[str]) -> tuple[list[str], Lines]:
    """The columns' names, and the lines of data."""
    top = list(islice(lines, TOP_LINES))
    at, table.has_header = find_header([cells for _, cells in top], stated) if top else (0, True)
    if all(cells == top[at][1] for _, cells in top[at + 1 :]) and table.has_header:
        raise InputError(
            f"{table.name} has no rows of data. A table needs a header, and a row for each image below it."
        )
    number, header = top[at]
    if not table.has_header:
        table.notes.append(f"There is no header, so row {number} is the first case.")
        return [f"column {place + 1}" for place in range(len(header))], chain(top[at:], lines)
    if at:
        table.notes.append(f"The header is row {number}, and the rows above it are left out.")
    body = top[at + 1 + lines_of_types([cells for _, cells in top[at + 1 :]]) :]
    # R writes no name above its row names. With commas, the spare cell could be half of a decimal number.
    has_row_names = separator not in (",", "") and all(len(cells) == len(header) + 1 and cells[-1] for _, cells in body)
    names = _names(table.name, number, ["", *header] if has_row_names else list(header))
    return names, (line for line in chain(body, lines) if line[1] != header)  # joined files repeat their header


def _names(table: str, number: int, header: list[str]) -> list[str]:
    if len(header) > limits.MAX_COLUMNS:
        raise InputError(f"{table} has more than {limits.MAX_COLUMNS:,} columns, which is the limit. Remove some.")
    header[0] = header[0].removeprefix("# ")  # as NumPy writes it
    names = [_clean(name) or f"{UNNAMED}{place}" for place, name in enumerate(header)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{table}, row {number}: {count} columns are named {name!r}. Give each its own name.")
    return names


def _chunks(table: str, names: list[str], lines: Lines) -> Iterator[pd.DataFrame]:
    """The cells as text, a few rows at a time."""
    width = len(names)
    while chunk := list(islice(lines, max(1, CHUNK_CELLS // width))):
        for number, cells in chunk:
            if len(cells) > width and "".join(cells[width:]).strip():
                raise InputError(
                    f"{table}, row {number} has {len(cells)} cells, but the header has {width}. "
                    "Name every column, and put quotes round any value that holds the separator."
                )
        even = [cells if len(cells) == width else [*cells, *[""] * width][:width] for _, cells in chunk]
        yield pd.DataFrame(np.array(even, object), [number for number, _ in chunk], names, object, copy=False)


def _typed(chunks: Iterator[pd.DataFrame], stated: Collection[str]) -> pd.DataFrame:
    """The first rows tell which columns hold lists, and which numbers. One with no heading and no cells is dropped."""
    first = next(chunks)
    lists = [name for name, cell in first.iloc[0].items() if _LIST.match(str(cell)) and headings.is_of_the_model(name)]
    first = _spread(first, lists)
    is_named = {name: heading(name) in stated or headings.names(name, "id", "group") for name in first}
    numeric = {name for name in first if has_fractions(first[name]) and not is_named[name]}  # ids such as 1.10 are text

    def compact(chunk: pd.DataFrame) -> pd.DataFrame:
        is_numeric = chunk.columns.isin(numeric)
        words = {name: _text(cells) for name, cells in chunk.loc[:, ~is_numeric].items()}
        numbers = _numbers(chunk.loc[:, is_numeric].to_numpy())
        return pd.concat(
            [pd.DataFrame(numbers, chunk.index, chunk.columns[is_numeric]), pd.DataFrame(words, chunk.index)], axis=1
        )

    cells = pd.concat([compact(first), *(compact(_spread(chunk, lists)) for chunk in chunks)])[first.columns]
    return cells.drop(columns=[name for name in cells if name.startswith(UNNAMED) and not values_of(cells[name])])


def _spread(chunk: pd.DataFrame, lists: list[str]) -> pd.DataFrame:
    """A column of lists such as [0.7, 0.2, 0.1] becomes a numbered column for each place."""
    for name in lists:
        places = chunk[name].str.extract(_LIST)[0].str.strip().str.split(r"[,\s]+", expand=True).fillna("")
        chunk = chunk.drop(columns=name).assign(**places.astype(object).add_prefix(f"{name}_"))
    return chunk


def _numbers(cells: np.ndarray) -> np.ndarray:
    """All at once, or else each column by itself."""
    try:
        numbers = cells.astype(float)
    except ValueError:
        return as_numbers(cells) if cells.ndim == 1 else np.column_stack(list(map(_numbers, cells.T)))
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _text(cells: pd.Series) -> pd.Series:
    """Equal cells share one string."""
    codes, distinct = pd.factorize((as_words(cells) if cells.dtype.kind == "f" else cells).to_numpy())
    joined = "".join(distinct)
    is_plain = joined.isascii() and "'" not in joined
    return pd.Series(
        np.array(list(map(str.strip if is_plain else _clean, distinct)), object)[codes], cells.index, object
    )


def _clean(cell: str) -> str:
    cell = unicodedata.normalize("NFC", re.sub("[\0\u200b\ufeff]", "", cell)).strip()
    return cell[1:] if re.match(r"'+\s*[=+\-@]", cell) else cell
