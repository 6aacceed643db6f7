"""The ways in: a name, a file, a folder or arrays."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from capsnb.data.dataset import Dataset, check_classes, from_arrays, in_order
from capsnb.data.fetch import fetch
from capsnb.data.images.originals import Originals
from capsnb.data.images.pixels import Size, conform, scaled_shape
from capsnb.data.images.scale import UNSETTLED, Scale
from capsnb.data.named import NAMED, MissingData, digits, named_path
from capsnb.data.npz import from_stored, read_arrays
from capsnb.data.tables.schema import names_a_table
from capsnb.options import DEFAULTS, FILES, NONE, Options, takes
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import option, tell

Source = Dataset | str | Path | tuple  # a data set, a name, a path, (x, y) or (x, y, class_names)
Shape = tuple[int, ...] | Callable[[tuple[int, ...]], tuple[int, ...]]


@takes(FILES)
def load_dataset(name_or_path: str | Path, size: int | None = 28, **options: Any) -> Dataset:
    """Read a named set, an `.npz`, a folder, or a zip or tar archive.

    >>> load_dataset("digits", size=14)
    <Dataset 'digits': 5,000 images of 14×14×1 in 10 classes>

    Args:
        name_or_path: A name wins over a folder of that name, which is written `./tomato`.
        size: Images are shrunk or enlarged until this is their longer side, but a narrow image stays large enough for
            the networks. With None they keep their own size.
    """
    return as_dataset(name_or_path, size, Options(**options))


def as_dataset(
    data: Source, size: Size = 28, options: Options = DEFAULTS, scale: Scale = UNSETTLED, is_external: bool = False
) -> Dataset:
    """A data set from a `Dataset`, a name, a path, `(x, y)` or `(x, y, class_names)`.

    Deep images get this `scale`. If it `is_external`, the options were meant for another set, and hold where they can.
    """
    if isinstance(data, str | Path):
        if _is_name(data):
            data = _named(str(data))
        elif (path := _existing(data)).suffix.lower() == ".npz":
            data = from_stored(path, read_arrays(path), scale)
        else:
            from capsnb.data.images.folders import read_dataset

            read = read_dataset(path, size, "", options, scale, is_external)
            return as_dataset(read, size if isinstance(size, tuple) else None, Options(classes=options.classes))
    if (named := names_a_table(options)) and not is_external:
        raise InputError(f"{option(named)} is for a table, and this data has none. Leave it out.")
    if isinstance(data, tuple | list) and len(data) in (2, 3):
        x, y, *class_names = data
        data = from_arrays("arrays", x, y, next(iter(class_names), None), scale=scale)
    if not isinstance(data, Dataset):
        raise InputError(
            f"The data is a {type(data).__name__}. Give a name, a path, (x, y) or (x, y, class_names). "
            "A table of scores goes under scores=."
        )
    data = at_scale(data, scale)
    counts = np.bincount(data.y, minlength=len(data.class_names))
    check_classes(data.name, dict(zip(data.class_names, counts.tolist(), strict=True)))
    data = in_order(replace(data, groups=None) if options.group == NONE else data, options.classes)
    _, height, width, channels = data.x.shape
    x = conform(data.x, size if isinstance(size, tuple) else (*scaled_shape(height, width, size), channels), data.name)
    if x is data.x:
        return data
    if x.shape[1] > height:
        data = replace(
            data, notes=[*data.notes, f"The images were enlarged from {height}×{width}, which adds no detail."]
        )
    originals = data.originals or (Originals((height, width), array=data.x) if x.shape[1] < height else None)
    return replace(data, x=x, originals=originals)


def at_scale(data: Dataset, scale: Scale) -> Dataset:
    """A data set that was read with another scale is read again, so that one scan gives the same pixels everywhere."""
    if all(None in pair or pair[0] == pair[1] for pair in zip(data.scale, scale, strict=True)):
        return data
    if not (data.originals and data.originals.path):
        problem = f"{data.name} was loaded with its own scale, where {' and '.join(data.scale.in_words())}."
        raise InputError(f"{problem} Give its path or its arrays, so that it gets the model's.")
    originals = replace(data.originals, scale=scale.completed_by(data.scale))
    x = originals.read(np.arange(len(data.x)), data.x.shape[1:])
    return replace(data, x=x, originals=originals, scale=originals.scale)


def load_images(
    source: str | Path, shape: Shape, options: Options = DEFAULTS, size: int | None = None, scale: Scale = UNSETTLED
) -> Dataset:
    """Images at a model's height, width and channels. Unless every one has a label, the one class is "".

    The source may also be one image, an unlabelled folder or an `.npz` with no `y`.
    `shape` may be a function of the images' own shape, with this `size` as its longer side.
    """

    def chosen(height: float, width: float) -> tuple[int, ...]:
        return shape((*scaled_shape(height, width, size), 3)) if callable(shape) else shape

    if _is_name(source):
        data = _named(str(source))
    elif (path := _existing(source)).suffix.lower() != ".npz":
        from capsnb.data.images.folders import read_images

        return read_images(path, chosen, options, scale)
    else:
        arrays = read_arrays(path)
        unlabelled = {"y": np.zeros(arrays["x"].shape[:1], int), "class_names": np.array([""])}
        data = at_scale(from_stored(path, arrays if "y" in arrays else arrays | unlabelled, scale), scale)
    originals = data.originals or Originals(data.x.shape[1:3], array=data.x)
    x, groups = conform(data.x, chosen(*data.x.shape[1:3]), data.name), None if options.group == NONE else data.groups
    return replace(data, x=x, groups=groups, originals=None if x is data.x else originals)


def _is_name(source: str | Path) -> bool:
    """A name wins over a folder of that name, which is written `./tomato`."""
    return isinstance(source, str) and source in NAMED


def _named(name: str) -> Dataset:
    if name == "digits":
        return digits()
    path, named = named_path(name), NAMED[name]
    if not path.is_file() and named.is_small and not Path(name).is_dir():
        tell(f"Fetching {name} from {named.address}, into {path.parent}.")
        fetch(name)
    if not path.is_file():
        other = f"For the folder here, write ./{name}" if Path(name).is_dir() else "Or set CAPSNB_DATA to its folder."
        raise MissingData(f"{name}.npz isn't in {path.parent}. Get it with `capsnb data fetch {name}`. {other}")
    data = from_stored(path, read_arrays(path))
    if named.classes and len(named.classes) != len(data.class_names):
        raise InputError(
            f"{path} hasn't the {len(named.classes)} classes of {name}. Get it with `capsnb data fetch {name}`."
        )
    return replace(data, name=name, credit=named.credit, class_names=list(named.classes or data.class_names))


def _existing(source: str | Path) -> Path:
    path = Path(source).expanduser()
    if not str(source) or not path.exists():
        raise InputError(f"No data set, file or folder is called {str(source)!r}. Choose from: {', '.join(NAMED)}.")
    return path
