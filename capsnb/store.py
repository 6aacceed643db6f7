"""Evidence on disk: one `.npz` for each record, written atomically and never pickled."""

import json
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from capsnb.evidence import Card, Probe, Run, Scored
from capsnb.runtime.book import book_folder
from capsnb.runtime.errors import InputError
from capsnb.runtime.files import cache_folder, write_whole
from capsnb.runtime.messages import tell
from capsnb.specs import Json, RunSpec

FORMAT = 1
Arrays = dict[str, np.ndarray]
Record = tuple[Json, Arrays]


class Store:
    """A folder of evidence. What it lacks is looked for in the evidence that ships with the book."""

    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = Path(folder or cache_folder() / "store").expanduser().resolve()
        self.shipped = book_folder() / "book" / "evidence"
        if self.folder.is_file():
            raise InputError(f"The store {self.folder} is a file. Name a folder.")

    def run(self, key: str) -> Run | None:
        if (record := self.read("runs", key)) is None:
            return None
        about, arrays = record
        parts = {part: _scored(part, arrays) for part in ("test", "validation", "training") if f"{part}.rows" in arrays}
        return Run(**{**about, **parts, "spec": about["spec"] and RunSpec.from_json(about["spec"])})

    def put_run(self, run: Run, key: str = "") -> None:
        """Under this `key`, or else that of its spec."""
        spec = run.spec and run.spec.to_json()
        about = {"name": run.name, "kind": run.kind, "spec": spec, "history": run.history, "info": run.info}
        parts = {"test": run.test, "validation": run.validation, "training": run.training}
        arrays = {
            f"{part}.{name}": values for part, rows in parts.items() if rows for name, values in rows.arrays.items()
        }
        self.write("runs", key or (run.spec.key if run.spec else ""), about, arrays)

    def probe(self, key: str) -> Probe | None:
        record = self.read("probes", key)
        return record and Probe(record[1], record[0]["info"])

    def put_probe(self, key: str, probe: Probe) -> None:
        self.write("probes", key, {"info": probe.info}, probe.arrays)

    def card(self, key: str) -> Card | None:
        if (record := self.read("cards", key)) is None:
            return None
        about, arrays = record
        return Card(**{**about, **arrays, "classes": tuple(about["classes"]), "shape": tuple(about["shape"])})

    def put_card(self, key: str, card: Card) -> None:
        arrays = {name: value for name, value in vars(card).items() if isinstance(value, np.ndarray)}
        self.write("cards", key, {name: value for name, value in vars(card).items() if name not in arrays}, arrays)

    def cards(self, shipped: bool = False) -> Iterator[Card]:
        """The cards in this folder, or else those that ship with the book."""
        keys = {path.stem for path in (self.shipped if shipped else self.folder).glob("cards/[!.]*.npz")}
        return filter(None, map(self.card, sorted(keys)))

    def shipped_runs(self) -> frozenset[str]:
        """The keys of the runs that ship with the book."""
        return frozenset(path.stem for path in self.shipped.glob("runs/*.npz"))

    def path(self, kind: str, key: str) -> Path:
        return self.folder / kind / f"{key}.{'keras' if kind == 'models' else 'npz'}"

    def lock(self, key: str) -> FileLock:
        """Held while a run is made. The system frees it if the process dies."""
        (self.folder / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "locks" / key)

    def read(self, kind: str, key: str) -> Record | None:
        own = self.path(kind, key)
        is_trained_here = kind == "probes" and self.has_run(key.partition("-")[0])  # the book's saw other weights
        for path in [own] if is_trained_here else [own, self.shipped / kind / own.name]:
            try:
                with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                    arrays = dict(stored)
                about = json.loads(arrays.pop("capsnb").tobytes())
                version = about.pop("format")
            except (FileNotFoundError, NotADirectoryError):
                continue
            except PermissionError:
                raise
            except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
                self.set_aside(path)
                continue
            if version > FORMAT:
                raise InputError(f"{path} was written by a newer capsnb. Upgrade, or use another store.")
            return _up_to_date(kind, about, arrays)
        return None

    def write(self, kind: str, key: str, about: Json, arrays: Mapping[str, np.ndarray | None]) -> None:
        text = json.dumps({"format": FORMAT, **about}, default=lambda value: value.tolist())
        kept: dict[str, Any] = {name: values for name, values in arrays.items() if values is not None}
        if pickled := [name for name, values in kept.items() if np.asarray(values).dtype.hasobject]:
            raise ValueError(f"{pickled[0]} holds objects, which could only be pickled.")
        kept["capsnb"] = np.frombuffer(text.encode(), np.uint8)
        save = np.savez if kind == "checkpoints" else np.savez_compressed
        self.put_file(kind, key, lambda path: save(path, **kept))

    def put_file(self, kind: str, key: str, save: Callable[[Path], object]) -> None:
        """Have `save` write a file that then appears whole, or not at all."""
        path = self.path(kind, key)
        try:
            write_whole(path, save)
        except OSError as error:
            remedy = "Free some space or choose another store, then run the command again to carry on."
            raise InputError(f"Can't write {path}: {error.strerror or error}. {remedy}") from error

    def forget(self, key: str) -> None:
        """Drop a run and all that its weights showed, before other weights take their place. Needs its lock."""
        for path in (
            *self.folder.glob(f"probes/{key}-*"),
            *(self.path(kind, key) for kind in ("runs", "models", "weights")),
        ):
            path.unlink(missing_ok=True)

    def finish(self, key: str) -> None:
        """Drop a finished run's checkpoint, and whatever a killed process left half written. Needs its lock."""
        for path in (self.path("checkpoints", key), *self.folder.glob(f"*/.{key}*")):
            path.unlink(missing_ok=True)

    def has_run(self, key: str) -> bool:
        """Whether this folder holds it, whatever ships with the book."""
        return self.path("runs", key).is_file()

    def has_model(self, key: str) -> bool:
        """Whether a run's weights are here and whole, beside its evidence."""
        path = next(filter(Path.is_file, (self.path(kind, key) for kind in ("models", "weights"))), None)
        if not path or not self.has_run(key):
            return False
        with suppress(zipfile.BadZipFile, zlib.error, EOFError), zipfile.ZipFile(path) as archive:
            if archive.testzip() is None:
                return True
        self.set_aside(path)
        return False

    def set_aside(self, path: Path) -> None:
        tell(f"{path} is damaged, and will be rebuilt.")
        if self.folder in path.parents:
            with suppress(OSError):
                path.replace(path.with_suffix(".damaged"))


def _up_to_date(kind: str, about: Json, arrays: Arrays) -> Record:
    """A record from any release, as this one would have written it. Nothing else knows of older ones."""
    arrays.pop("allow_pickle", None)  # which NumPy 2.0 and 2.1 took for an array
    if kind == "cards":
        about["audit"] = {"notes": [], "skipped": [], "warnings": []} | about["audit"]
        if "duplicates" in about["audit"]:
            _complete_the_audit(about["audit"])
    return about, arrays


def _complete_the_audit(audit: Json) -> None:
    """One that lacks the balanced shortcut, or names only some duplicates, is made again when its images are read."""
    names_all = all(len(found["examples"]) == found["sets"] for found in audit["duplicates"].values())
    if "balanced_accuracy" not in audit["shortcut"] or not names_all:
        unknown = {"balanced_accuracy": dict.fromkeys(("value", "low", "high")), "guessing": 1 / len(audit["classes"])}
        audit |= {"is_partial": True, "shortcut": unknown | audit["shortcut"]}


def _scored(part: str, arrays: Arrays) -> Scored:
    return Scored(**{name.removeprefix(f"{part}."): arrays[name] for name in arrays if name.startswith(f"{part}.")})
