"""Look at a data set before training on it: counts, duplicates, groups and shortcuts."""

import numpy as np
import pandas as pd

from capsnb.data.dataset import Dataset
from capsnb.data.splits import SEED, default_split, split_rows
from capsnb.evidence import TEST, TRAIN, Card, Scored
from capsnb.runtime.messages import number_of, option, plain_names
from capsnb.specs import Json

PARTS = ("training", "validation", "test")  # by their codes
SHORTCUT_ROWS = 15_000
SHORTCUT_MARGIN = 0.05  # a smaller lead over guessing isn't worth a warning
IMBALANCE = 10
FEW = 5
FEWEST_IN_A_MEAN = 100


def make_card(data: Dataset, by: str | None = None, is_all_tested: bool = False) -> Card:
    """Split and audit a data set, and keep everything about it but the images.

    If it `is_all_tested`, by models that came trained, a split is made only to look for shortcuts.
    """
    from capsnb.data.duplicates import EVERY_KIND, near_sets, same_sets

    by = by or default_split(data)
    halves = split_rows(data, by)
    parts = np.full_like(halves, TEST) if is_all_tested else halves

    search = data.copy_search or {"looked_for": "thumbnails"}
    copies = {"exact": same_sets(data.hashes), "near": near_sets(data.x, data.hashes)}
    if search["looked_for"] == EVERY_KIND:
        copies["changed"] = list(map(np.array, search["sets"]))
    patients = search.get("groups", data.groups)
    leaked = np.zeros(len(parts), bool) if patients is None else np.isin(patients, np.asarray(patients)[parts != TEST])
    for rows in (rows for sets in copies.values() for rows in sets):
        leaked[rows] |= np.any(parts[rows] != TEST)

    def counts(labels: np.ndarray) -> dict[str, int]:
        return dict(zip(data.class_names, np.bincount(labels, minlength=len(data.class_names)).tolist(), strict=True))

    audit: Json = {
        "classes": data.class_names,
        "counts": counts(data.y),
        "parts": {name: counts(data.y[parts == part]) for part, name in enumerate(PARTS)},
        "skipped": data.skipped,
        "credit": data.credit,
        "notes": data.stated,
        "duplicates": {kind: _count_duplicates(data, parts, sets) for kind, sets in copies.items()},
        "copy_search": {key: search[key] for key in ("looked_for", "reason") if key in search},
        "groups": None if patients is None else _groups(np.asarray(patients), parts),
        "shortcut": _shortcut(data, halves, data.groups if by == "group" else None),
    }
    if data.originals:
        audit["original_size"] = list(data.originals.size)
    if data.present is not None:
        audit["findings"] = data.scored
    relabelled = _duplicate_warnings(audit, "labels")
    audit["warnings"] = [*checked_warnings(audit, by), *relabelled, *_count_warnings(audit), *data.notes]
    if data.present is not None:  # the other warnings are about classes
        audit["warnings"] = data.notes
    about = data.fingerprint, data.x.shape[1:], data.hashes, class_means(data)
    return Card(
        data.name,
        tuple(data.class_names),
        data.y,
        parts,
        audit,
        by,
        *about,
        np.flatnonzero(leaked & (parts == TEST)),
        data.present,
    )


def class_means(data: Dataset) -> np.ndarray | None:
    """Each class's mean image, unless one has so few images that its mean could give them away."""
    if np.bincount(data.y, minlength=len(data.class_names)).min() < FEWEST_IN_A_MEAN:
        return None
    return np.array([data.x[data.y == label].mean(0).round() for label in range(len(data.class_names))], np.uint8)


def border_pixels(x: np.ndarray) -> np.ndarray:
    """The four corners and the middles of the four edges, as one row for each image."""
    height, width = x.shape[1:3]
    grid = x[:, [0, height // 2, -1]][:, :, [0, width // 2, -1]].reshape(len(x), 9, -1)
    return np.delete(grid, 4, axis=1).reshape(len(x), -1)


def _shortcut(data: Dataset, parts: np.ndarray, groups: np.ndarray | None) -> Json:
    """Noyan's (2022) test: how well a random forest tells the classes apart from eight border pixels."""
    from sklearn.ensemble import RandomForestClassifier

    from capsnb.data.cues import file_cues
    from capsnb.metrics import rate_interval
    from capsnb.metrics.rates import balanced_accuracy

    shuffled = np.random.RandomState(SEED).permutation(len(parts))
    train, test = (shuffled[parts[shuffled] == part][:SHORTCUT_ROWS] for part in (TRAIN, TEST))
    # Each leaf holds a count for each class, so with many classes the leaves must be fewer.
    forest = RandomForestClassifier(50, max_leaf_nodes=250_000 // len(data.class_names), random_state=SEED, n_jobs=-1)
    features, labels = border_pixels(data.x), data.y[test]
    votes = np.zeros((len(test), len(data.class_names)))
    forest.fit(features[train], data.y[train]).set_params(n_jobs=1)
    votes[:, forest.classes_] = forest.predict_proba(features[test])
    shares = np.maximum(np.bincount(data.y[train], minlength=votes.shape[1]), 1)

    # Dividing by the classes' shares keeps the forest from hiding a rare class's mark behind the largest class.
    evenly = Scored(test, labels, votes / shares, None if groups is None else groups[test])
    facts = pd.DataFrame() if data.facts is None else data.facts
    cues = file_cues(facts, data.y, train, test, groups)
    return {
        "accuracy": rate_interval(votes.argmax(1) == labels, groups=evenly.groups).to_json(),
        "baseline": float(np.bincount(labels).max() / len(test)),
        "balanced_accuracy": balanced_accuracy([evenly]).to_json(),
        "guessing": 1 / len(np.unique(labels)),
        "test_images": len(test),
        "files": {name: score.to_json() for name, score in cues.items()},
    }


def _groups(groups: np.ndarray, parts: np.ndarray) -> dict[str, int]:
    spans = np.unique(np.unique(groups * len(PARTS) + parts) // len(PARTS), return_counts=True)[1]
    seen = np.isin(groups[parts == TEST], groups[parts != TEST])
    return {"count": len(spans), "across_parts": int(np.sum(spans > 1)), "test_images": int(seen.sum())}


def _count_duplicates(data: Dataset, parts: np.ndarray, sets: list[np.ndarray]) -> Json:
    """Count sets of duplicates, and name them all: first those under several labels, then those in several parts."""

    def example(rows: np.ndarray) -> dict[str, list]:
        # One row of each label and part comes first, so that a short list still shows the fault.
        first = np.unique(data.y[rows] * len(PARTS) + parts[rows], return_index=True)[1]
        rows = np.r_[rows[first], np.delete(rows, first)]
        return {
            "rows": rows.tolist(),
            "files": [data.names[row] if data.names else f"image {row}" for row in rows],
            "labels": [data.class_names[label] for label in data.y[rows]],
            "parts": [PARTS[part] for part in parts[rows]],
        }

    relabelled = np.array([np.ptp(data.y[rows]) > 0 for rows in sets], bool)
    crossing = np.array([np.ptp(parts[rows]) > 0 for rows in sets], bool)
    return {
        "sets": len(sets),
        "across_labels": int(relabelled.sum()),
        "across_parts": int(crossing.sum()),
        "test_images": sum(int(np.sum(parts[sets[i]] == TEST)) for i in np.flatnonzero(crossing)),
        "examples": [example(sets[i]) for i in np.lexsort([~crossing & ~relabelled, ~relabelled])],
    }


def copies_looked_for(audit: Json) -> str:
    search = audit.get("copy_search", {})
    if "changed" in audit["duplicates"]:
        return "The search covered turned, flipped, cropped and relit copies."
    if "reason" in search:
        return "The search for turned, flipped and cropped copies couldn't run, for want of the weights of resnet18."
    return "In thumbnails, only exact, resaved and brightened copies can be found, and not turned or cropped ones."


def checked_warnings(audit: Json, by: str) -> list[str]:
    """The warnings of a shortcut or a leak, which a report gives as checks."""
    warnings, tested = [], sum(audit["parts"]["test"].values())
    shortcut = audit["shortcut"]
    balanced, guessing = shortcut["balanced_accuracy"], shortcut["guessing"]
    if (balanced["low"] or 0) > guessing and balanced["value"] >= guessing + SHORTCUT_MARGIN:
        warnings.append(
            f"Eight border pixels alone classify {shortcut['accuracy']['value']:.1%} of the test images, where the "
            f"largest class is {shortcut['baseline']:.1%}. With every class counted equally they reach "
            f"{balanced['value']:.1%}, where guessing gives {guessing:.1%}. "
            "A model can score well here without looking at the subject."
        )
    if (groups := audit["groups"]) and groups["across_parts"]:
        warnings.append(
            f"The split divides {groups['across_parts']:,} of the {groups['count']:,} groups, so "
            f"{groups['test_images']:,} of the {tested:,} test images share a group with an image used in training. "
            + ("Split by group." if by == "image" else "Keep each group in one part.")
        )
    return warnings + _duplicate_warnings(audit, "parts")


def _duplicate_warnings(audit: Json, across: str) -> list[str]:
    warnings = []
    for kind, found in audit["duplicates"].items():
        if count := found[f"across_{across}"]:
            leak = f"in more than one part, with {number_of(found['test_images'], 'test image')}"
            fault = leak if across == "parts" else "under more than one label"
            pairs = [pair for example in found["examples"] if (pair := _differing(example, across))]
            warnings.append(f"{number_of(count, 'set')} of {kind} duplicates {fault}: {_some(pairs[:2], count, '; ')}.")
    return warnings


def _differing(example: dict[str, list], across: str) -> str:
    """Two of a set's files that differ in their parts or labels."""
    files = dict(zip(example[across][::-1], example["files"][::-1], strict=True))
    return " and ".join(f"{files[key]} ({key})" for key in sorted(files)[:2]) if len(files) > 1 else ""


def _count_warnings(audit: Json) -> list[str]:
    counts, training, test = audit["counts"], audit["parts"]["training"], audit["parts"]["test"]
    is_trained_on = any(training.values())
    faults = {
        "no training images, so no model can learn them": [
            name for name in counts if is_trained_on and not training[name]
        ],
        "no test images, so their rates are undefined": [name for name in counts if not test[name]],
        f"fewer than {FEW} test images, so their rates are rough": [name for name in counts if 0 < test[name] < FEW],
    }
    warnings = [f"Classes with {fault}: {_some(names, len(names))}." for fault, names in faults.items() if names]
    if min(test.values()) < FEW:
        warnings[-1] += f" For models that capsnb trains, cross-validation with {option('folds', 5)} tests every image."
    present = sorted(filter(counts.get, counts), key=counts.get)
    if counts[present[-1]] >= IMBALANCE * counts[present[0]]:
        smallest, *_, largest = plain_names(present)
        warnings.append(
            f"The class {largest} has {counts[present[-1]] / counts[present[0]]:.0f} times as many images as "
            f"{smallest}. Read balanced accuracy beside accuracy."
        )
    if skipped := [item["file"] for item in audit["skipped"]]:
        warnings.append(f"Skipped {number_of(len(skipped), 'file')}: {_some(skipped, len(skipped))}.")
    return warnings


def _some(names: list[str], total: int, between: str = ", ") -> str:
    shown = names[:8]
    return between.join([*shown, f"and {total - len(shown):,} more"] if total > len(shown) else shown)
