"""Everything that a user can tell a study. The flags, the keywords and the notebook parameters all come from here.

To add an option, add a field to `Options`. Then run `make chapters`, which rewrites each chapter's cell of parameters.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from math import isnan
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from capsnb.runtime.errors import InputError, check_counts, checks_keywords, choose
from capsnb.runtime.messages import option
from capsnb.runtime.numbers import as_number

NONE = "none"  # in place of a column or a table: there isn't one
# What a model's scores are. "measurements" only rank the cases, as a blood marker does. With "labels" only the
# predicted class is known, and the scores are one-hot.
Kind = Literal["lengths", "probabilities", "logits", "measurements", "labels"]

# The sections, each with its title
SUBJECT = "What to evaluate"
FILES = "What your files mean"
SCORES = "What your scores mean"
CHECKS = "What to check"
TRAINING = "How to train"

Check = Callable[[str, Any], Any]  # from an option's name and a value as it was given, to the value to use
Function = TypeVar("Function", bound=Callable[..., object])


class _Usual(int):
    """A default, which can be told from the same number when a user gives it."""


@dataclass(frozen=True)
class About:
    """What there is to know about one option."""

    section: str
    text: str
    placeholder: str | None = None  # for its value, in --help
    check: Check | None = None
    typed: Any = str  # on the command line. A list's flag can be repeated.
    default: object = None


def _option(section: str, text: str, placeholder: str | None = None, check: Check | None = None, **more: Any) -> Any:
    about = About(section, text, placeholder, check, **more)
    return field(default=about.default, metadata={"about": about})


def _column(section: str, text: str) -> Any:
    return _option(section, text, "COLUMN", _text)


def _one_of(section: str, text: str, *choices: str, **more: Any) -> Any:
    return _option(section, text, "|".join(choices), partial(choose, valid=choices), **more)


def _count(section: str, text: str, least: int = 1, **more: Any) -> Any:
    def check(name: str, value: int) -> int:
        check_counts(least, **{name: value})
        return value if isinstance(value, _Usual) else int(value)

    return _option(section, text, "N", check, typed=int, **more)


def _switch(section: str, text: str) -> Any:
    def check(name: str, value: object) -> bool:
        """papermill passes `false` as text."""
        word = str(value).strip().lower()
        if word not in ("true", "yes", "1", "false", "no", "0"):
            raise InputError(f"{option(name)} is true or false, and not {value!r}.")
        return word in ("true", "yes", "1")

    return _option(section, text, None, check, typed=bool, default=False)


def _text(_name: str, value: object) -> str:
    return str(value)


def _texts(_name: str, value: object) -> tuple[str, ...]:
    is_several = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(map(str, value)) if is_several else (str(value),)  # type: ignore[call-overload]


def _classes(name: str, value: str | Iterable[object]) -> tuple[str, ...]:
    names = tuple(str(one).strip() for one in (value.split(",") if isinstance(value, str) else value))
    if len(set(names)) < max(len(names), 2) or not all(names):
        raise InputError(f"{option(name)} needs at least two different names, with commas between, not {value!r}.")
    return names


def _share(name: str, value: object, example: str = "0.05", may_be_all: bool = False) -> float:
    if 0 < (share := as_number(str(value))) < 1 or (may_be_all and share == 1):
        return share
    raise InputError(f"{option(name)} takes a share between 0 and 1, such as {example}, and not {value!r}.")


def _number(name: str, value: object) -> float:
    if isnan(number := as_number(str(value))):
        raise InputError(f"{option(name)} takes a number, such as COVID=0.1, and not {value!r}.")
    return number


def _by_class(check: Check, name: str, value: Any) -> dict[str, float]:
    """From "CLASS=0.95", a list of those, {"CLASS": 0.95} or ("CLASS", 0.95). A number alone is under ""."""
    is_list = isinstance(value, Sequence) and not isinstance(value, str)
    if is_list and len(value) == 2 and not isinstance(value[1], str):
        value = dict([value])
    texts = (str(one).rpartition("=")[::2] for one in (value if is_list else [value]))
    pairs = [(str(of), check(name, number)) for of, number in (value.items() if isinstance(value, Mapping) else texts)]
    if len(dict(pairs)) < len(set(pairs)):
        raise InputError(f"{option(name)} has two numbers for the same class. Keep one.")
    return dict(pairs)


def _by_model(check: Check, name: str, value: object) -> dict[str, Any]:
    """From "VALUE", "NAME=VALUE,NAME=VALUE" or a dictionary. The value for every other model is under ""."""
    pairs = (
        value.items() if isinstance(value, Mapping) else (part.rpartition("=")[::2] for part in str(value).split(","))
    )
    return {str(model).strip(): check(name, str(one).strip()) for model, one in pairs}


RANGES = ("0-1", "0-255", "signed", "imagenet", "caffe")
_ranges = partial(_by_model, partial(choose, valid=RANGES))
_thresholds = partial(_by_class, _number)
_targets = partial(_by_class, partial(_share, example="COVID=0.95", may_be_all=True))
_crops = partial(_by_model, partial(_share, example="0.875", may_be_all=True))


@dataclass(frozen=True, eq=False)
class Options:
    """Each value is checked as it is given. None leaves the choice to capsnb.

    >>> Options(classes="cat, dog", max_error="5%").max_error
    0.05
    """

    dataset: Any = _option(SUBJECT, "A named set, or a folder, an archive or an .npz.", "NAME|PATH", default="digits")
    models: Any = _option(SUBJECT, "Our networks or your model files, such as di,resnet18,mine.keras.", "A,B")
    scores: Any = _option(SUBJECT, "In place of images and models: a table for each model.", "FILE", typed=list[Path])
    unseen: Any = _option(
        SUBJECT, "The images that your trained models never saw: all, test, or a file of names.", "all|test|FILE"
    )

    label: str | None = _column(FILES, "The column of true classes.")
    group: str | None = _column(FILES, "The column of patients or the like, or none.")
    id: str | None = _column(FILES, "The column that names each image, or none.")
    part: str | None = _column(FILES, "The column that says train, validation or test, or none.")
    missing: str | None = _option(FILES, "The code for no label, such as 99, or none.", "VALUE", _text)
    multilabel: str | None = _one_of(FILES, "Whether a row can have several findings.", "yes", "no")
    table: str | None = _option(FILES, "The table of labels, for the images or the scores, or none.", "FILE", _text)
    classes: tuple[str, ...] | None = _option(
        FILES, "The order of a model's outputs, or of numbered score columns.", "A,B,C", _classes
    )
    pixels: dict[str, str] | None = _option(
        FILES,
        "The pixel values that your model expects. For one of several, put its name first.",
        "|".join(RANGES),
        _ranges,
    )
    crop: dict[str, float] | None = _option(
        FILES, "Resize the shorter side for your model, and take this share of the middle.", "0.875", _crops
    )

    kind: Kind | None = _one_of(SCORES, "What the scores are, if that can't be told.", *get_args(Kind))
    score_column: tuple[str, ...] | None = _option(
        SCORES, "The column of scores, or each of them in turn, or none.", "COLUMN", _texts, typed=list[str]
    )
    prediction: str | None = _column(SCORES, "The column of the model's own answers, or none.")
    weight: str | None = _column(SCORES, "The column of how many cases each row stands for, or none.")
    fold: str | None = _column(SCORES, "The column that numbers the folds of a cross-validation, or none.")
    repeat: str | None = _column(
        SCORES, "The column that numbers one model's seeds, or files for a file each, or none."
    )
    positive: str | None = _option(
        SCORES, "Of two classes, the one that matters and that a lone score is for.", "CLASS", _text
    )

    by: tuple[str, ...] | None = _option(
        CHECKS, "Columns of subgroups, such as site.", "COLUMN", _texts, typed=list[str]
    )
    external: Any = _option(CHECKS, "Data from other sources to test on too.", "NAME|PATH", typed=list[str])
    unknown: Any = _option(
        CHECKS, "Images, or a table of scores, of nothing that the models were taught.", "PATH", typed=list[str]
    )
    threshold: dict[str, float] | None = _option(
        CHECKS, "Say a class from this score up.", "CLASS=0.1", _thresholds, typed=list[str]
    )
    sensitivity: dict[str, float] | None = _option(
        CHECKS, "Choose the threshold to find this share of a class.", "CLASS=0.95", _targets, typed=list[str]
    )
    per: str | None = _one_of(CHECKS, "One answer for each row, or for each group.", "row", "group")
    ordered: bool = _switch(CHECKS, "The classes are grades, so a further miss is worse.")
    max_error: float | None = _option(
        CHECKS, "Pass doubtful cases to a person, to keep errors within this.", "0.05", _share
    )
    setup: Any = _option(CHECKS, "An earlier report's setup.json, to apply as it is.", "FILE")

    profile: str = _option(TRAINING, "How to train: smoke, quick, plain, reference or paper.", "NAME", default="quick")
    store: str | Path | None = _option(TRAINING, "The folder for evidence and weights, if not your cache.", "DIR")
    seeds: int | None = _count(TRAINING, "How many times to train each model.")
    split: str | None = _one_of(
        TRAINING, "By image, or by group, which is the default if there are any.", "image", "group"
    )
    folds: int | None = _count(TRAINING, "Cross-validate the core study with this many folds.", least=2)
    size: int | None = _count(TRAINING, "The images' longer side, in pixels.", default=_Usual(28))
    epochs: int | None = _count(TRAINING, "Passes over the training images, in place of the profile's.")
    augment: bool = _switch(TRAINING, "Turn, move and relight the training images at random.")
    class_weights: bool = _switch(TRAINING, "Weigh every class equally in training.")
    ordinary_sizes: bool = _switch(TRAINING, "Don't enlarge capsem in the capture and imbalance studies.")

    def __post_init__(self) -> None:
        for name, about in ABOUT.items():
            if about.check and (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, about.check(name, value))

    def refuse(self, reason: str, *wanted: str) -> None:
        """If any of these options or sections was given, where it can't apply."""
        if needless := sorted(self.given(*wanted)):
            raise InputError(f"{reason} Leave out {option(needless[0])}.")

    def given(self, *wanted: str) -> dict[str, Any]:
        """Those of these options or sections that differ from their defaults."""
        values = {name: getattr(self, name) for name in chosen(*wanted)}
        return {name: value for name, value in values.items() if not _is_default(name, value)}


ABOUT: dict[str, About] = {one.name: one.metadata["about"] for one in fields(Options)}
DEFAULTS = Options()
EVERY_SECTION = tuple(dict.fromkeys(about.section for about in ABOUT.values()))


def _is_default(name: str, value: object) -> bool:
    default = ABOUT[name].default
    return value is None if default is None else type(value) is type(default) and value == default


def chosen(*wanted: str) -> dict[str, About]:
    """The options that have one of these names, or are in one of these sections."""
    return {name: about for name, about in ABOUT.items() if {name, about.section} & set(wanted)}


def takes(*wanted: str) -> Callable[[Function], Function]:
    """Spell out a function's `**options`, in its signature and under `Args:`, which must end its docstring."""

    def spelt_out(function: Any) -> Any:
        signature, keyword = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
        *own, _ = signature.parameters.values()
        added = {name: about for name, about in chosen(*wanted).items() if name not in signature.parameters}
        keywords = [inspect.Parameter(name, keyword, default=about.default) for name, about in added.items()]
        function.__signature__ = signature.replace(parameters=[*own, *keywords])
        lines = [f"    {name}: {about.text}" for name, about in added.items()]
        function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), *lines])
        return checks_keywords(function)

    return spelt_out


def parameter_cell() -> str:
    """The source of the cell that every chapter starts with."""
    blocks = []
    for section in EVERY_SECTION:
        lines = [f"{name} = {about.default!r}  # {about.text}" for name, about in chosen(section).items()]
        blocks.append("\n".join([f"# {section}", *lines]).replace("= '", '= "').replace("'  #", '"  #'))
    return "\n\n".join(blocks)
