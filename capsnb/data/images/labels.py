"""Work out each image's class, part and group from the names of folders, or from a table beside the images."""

import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from capsnb.data.images.files import Opener, scratch
from capsnb.data.sheets import heading, read_sheet
from capsnb.errors import InputError
from capsnb.evidence import TEST, TRAIN, VALIDATION

PART = re.compile(
    r"(?:\w+[ _-])?(?:(train(?:ing)?)|(val(?:id|idation)?|dev)|(test(?:ing)?))[ _-]?(?:set|data|images|labels)?"
)
IMAGES = re.compile(r"(images?|imgs?)", re.IGNORECASE)
MASKS = re.compile(r"(.*masks?|segmentations?|annotations?|labels?|ground.?truth)", re.IGNORECASE)
# Column names, the likeliest first
FILE = ("file", "filename", "filepath", "path", "image", "imagename", "imagepath", "imageid", "name", "id")
LABEL = ("label", "labels", "class", "classname", "category", "diagnosis", "target", "y")
GROUP = ("group", "groupid", "patient", "patientid", "subject", "subjectid")
SPLIT = ("split", "subset", "partition", "set")


class Label(NamedTuple):
    name: str
    part: int | None = None
    group: str | None = None


def part_named(name: str) -> int | None:
    """The part that a name such as `Train`, `valid` or `test_set` stands for."""
    match = PART.fullmatch(name.lower())
    return (TRAIN, VALIDATION, TEST)[match.lastindex - 1] if match and match.lastindex else None


def masks_among(names: Collection[str]) -> set[str]:
    """The files in a folder such as `masks` that sits beside a folder `images`."""

    def above(name: str, pattern: re.Pattern) -> set[tuple[str, ...]]:
        steps = name.split("/")[:-1]
        return {tuple(steps[:depth]) for depth, step in enumerate(steps) if pattern.fullmatch(step)}

    parents = {parent for name in names for parent in above(name, IMAGES)}
    return {name for name in names if parents and parents & above(name, MASKS)}


def wrapper_of(images: Collection[str]) -> str:
    """The folders that only wrap the data set, such as "download/leaves/"."""
    folders, prefix = {name.rpartition("/")[0] + "/" for name in images if "/" in name}, ""
    while True:
        below = {folder[len(prefix) :].split("/")[0] for folder in folders if folder != prefix}
        if len(below) != 1:
            return prefix
        prefix += below.pop() + "/"
        folders.discard(prefix[: prefix[:-1].rfind("/") + 1])


def from_folders(images: Collection[str], others: Iterable[str], notes: list[str]) -> dict[str, Label]:
    """Labels from `class/`, `part/class/` or `class/part/`. The images decide which, and it holds for `others` too."""
    prefix = wrapper_of(images)
    steps = {name: name[len(prefix) :].split("/")[:-1] for name in (*images, *others) if name.startswith(prefix)}
    paths = {tuple(steps[name]) for name in images if name in steps}

    def parts_at(depth: int) -> bool:
        """A class may be called `train`, but then it has no `test` or `val` beside it."""
        parts = {part_named(path[depth]) for path in paths if len(path) > depth} - {None}
        return TRAIN in parts and len(parts) > 1

    depth = next((depth for depth in (0, 1) if parts_at(depth)), None)
    labels, nested = {}, set()
    for name, path in steps.items():
        part = None
        if depth is not None:
            if len(path) <= depth or (part := part_named(path[depth])) is None:
                continue
            path = [step for step in path if step != path[depth]]  # train/train/ is common
        path = [step for step in path if not IMAGES.fullmatch(step)] or path[: depth is None]
        labels[name] = Label(path[0] if path else "", part)
        if len(path) > 1 and name in images:
            nested.add("/".join(path))
    if nested:
        notes.append(f"Folders inside a class's folder, such as {min(nested)}, were read as part of that class.")
    return labels


def from_tables(
    where: str, tables: dict[str, Opener], images: Collection[str], folders: dict[str, Label], notes: list[str]
) -> tuple[dict[str, Label], dict[str, str]]:
    """Labels from the tables that list the images, and why each listed file that is missing was skipped."""
    index = _index(images) if tables else {}
    classed = len({label.name for label in folders.values()} - {""}) > 1
    labels, missing = dict[str, Label](), {}
    for table, opener in sorted(tables.items()):
        try:
            rows = _rows(table, opener, index, classed, notes)
        except InputError as error:
            notes.append(f"A table was not used. {error}")
            continue
        for number, row in rows.items():
            place = f"{where}: {table}, row {number}"
            found = _find(row["file"], table, index)
            if not found:
                missing[row["file"] or f"row {number}"] = f"listed in {table}, row {number}, but not found"
                continue
            if len(found) > 1:
                raise InputError(f"{place}: {row['file']!r} may be {found[0]} or {found[1]}. Give its whole path.")
            if empty := [column for column, cell in row.items() if not cell]:
                raise InputError(f"{place}: the {empty[0]} is empty. Fill it in, or remove the row.")
            folder = folders.get(found[0], Label(""))
            part = part_named(row.get("split", PurePosixPath(table).stem))
            if part is None and "split" in row:
                raise InputError(f"{place}: the split is {row['split']!r}. Write train, validation or test.")
            part = folder.part if part is None else part
            label = Label(row.get("label", folder.name), part, row["group"].casefold() if "group" in row else None)
            if labels.setdefault(found[0], label) != label:
                raise InputError(f"{place}: {row['file']!r} is listed earlier with other values. Keep one row for it.")
    return labels, missing


def _index(images: Iterable[str]) -> dict[str, list[str]]:
    """The images that each ending of a path may mean, with or without its case and suffix."""
    index = defaultdict(list)
    for name in sorted(images):
        steps = f"/{name}".split("/")
        for ending in ("/".join(steps[depth:]) for depth in range(len(steps))):
            for key in {ending, "?" + ending.casefold(), "?" + ending.casefold().rsplit(".", 1)[0]}:
                index[key].append(name)
    return dict(index)


def _find(cell: str, table: str, index: dict[str, list[str]]) -> list[str]:
    """Look beside the table, then in a folder named like it, then for ever shorter endings of the path."""
    steps, path = re.split(r"[/\\]+", cell), PurePosixPath("/", table)
    endings = ["/".join(steps[depth:]) for depth in range(len(steps))]
    tries = [f"{str(path.parent).rstrip('/')}/{endings[0]}", f"{path.stem}/{endings[0]}", *endings]
    return next((index[key] for text in tries for key in (text, "?" + text.casefold()) if key in index), [])


def _rows(
    table: str, opener: Opener, index: dict[str, list[str]], classed: bool, notes: list[str]
) -> dict[int, dict[str, str]]:
    """A table's rows by number, each with its file and whichever of label, group and split there are."""
    if "submission" in PurePosixPath(table).stem.lower():
        raise InputError(
            f"{table} looks like a competition's form, whose labels are made up. Rename it if they aren't."
        )
    with scratch() as folder, opener() as source:
        with (folder / "table").open("wb") as copy:
            shutil.copyfileobj(source, copy)
        try:
            sheet = read_sheet(folder / "table", FILE + LABEL)
        except InputError as error:
            raise InputError(str(error).replace(str(folder / "table"), table)) from None
    headings = {heading(column): column for column in sheet}
    matches = {column: sum(bool(_find(cell, table, index)) for cell in set(sheet[column])) for column in sheet}
    chosen = {
        "file": max(matches, key=lambda column: (heading(column) in FILE and matches[column] > 0, matches[column]))
    }
    if not matches[chosen["file"]]:
        raise InputError(f"{table} has no column that names the images. Put their file names in a column `file`.")
    for role, names in (("label", LABEL), ("group", GROUP), ("split", SPLIT)):
        if known := [headings[name] for name in names if name in headings]:
            chosen[role] = known[0]
    spare = [column for column in sheet if column not in chosen.values() and not column.startswith("Unnamed: ")]
    if "label" not in chosen and not classed and len(spare) == 1:
        chosen["label"] = spare[0]
    if "label" not in chosen and not (classed and len(chosen) > 1):
        raise InputError(f"{table} has no column `label` among: {', '.join(sheet)}. Rename the one with the classes.")
    rows = sheet[list(chosen.values())].set_axis(list(chosen), axis=1).to_dict("index")
    notes.extend(f"{table}: {note}" for note in sheet.attrs.get("notes", []))
    # With no header, the first row has been taken for one.
    return {min(rows) - 1: chosen} | rows if _find(chosen["file"], table, index) else rows


def one_spelling(labels: dict[str, Label], notes: list[str]) -> dict[str, Label]:
    """Join classes such as `Cat` and `cat`, or `1` and `1.0`, under the commoner name. `A` and `a` stay apart."""

    def key(name: str) -> str:
        return re.sub(r"^(\d+)\.0$", r"\1", " ".join(name.split()).casefold()) if len(name) > 1 else name

    usual: dict[str, str] = {}
    for name, _ in Counter(sorted(label.name for label in labels.values())).most_common():
        if usual.setdefault(key(name), name) != name:
            notes.append(f"The class {name!r} was read as {usual[key(name)]!r}.")
    return {file: label._replace(name=usual[key(label.name)]) for file, label in labels.items()}
