"""Is the test set kept apart from training?"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from capsnb.checks.record import Check, gravest
from capsnb.data.audit import copies_looked_for
from capsnb.data.preparation import SPLIT_TAKEN_ON_TRUST
from capsnb.data.tables.parts import NO_TEST_ROWS
from capsnb.evidence import TEST, Evidence
from capsnb.runtime.messages import option
from capsnb.selection import cases, has_only_copies_as_groups
from capsnb.verdicts.records import Status

FOLDS = 5  # that the advice suggests
MANY_COPIES = 0.01  # of the rows that are tested


@dataclass(frozen=True)
class Leaks:
    """None where there was no way to look."""

    tested: int
    groups: int | None  # on both sides of the split
    in_groups: int  # test rows
    copies: int | None  # test rows


def leak(study: Evidence) -> Check:
    """Are patients or duplicates on both sides of the split?"""
    found, noun = _in_images(study) if "duplicates" in study.card.audit else _in_a_table(study), cases(study)
    faults, remedies, statuses = [], [], list[Status]()
    if found.groups:
        faults.append(
            f"Patients or other groups lie on both sides of the split: {found.groups:,} of them, "
            f"with {found.in_groups:,} of the {found.tested:,} test {noun}."
        )
        remedies.append("keep each patient in one part")
        statuses.append("problem")
    if found.copies:
        faults.append(
            f"Test {noun} with a copy or near copy in training or validation: {found.copies:,} of {found.tested:,}."
        )
        remedies.append("keep the copies of an image in one part")
        statuses.append(copies_status(found.copies, found.tested))
    if faults:
        advice = f"The figures here may be too good. To mend that, {', '.join(remedies)}, and train again."
        check = Check("leak", None, gravest(statuses), faults[0], advice, details=tuple(faults[1:]))
        if _folds_would_mend_it(study):
            own_split = f"This split came with the data. With {option('folds', FOLDS)}, capsnb makes its own."
            return replace(check, next=f"{advice} {own_split}", options={"folds": FOLDS})
        return check
    if doubt := _doubt(study):
        return Check("leak", None, *doubt)
    counts = {"no patient or other group": found.groups, "no duplicate": found.copies}
    if not (clear := [words for words, count in counts.items() if count is not None]):
        why = "A table shows a leak only if it has the training rows too, with a patient or an id for each."
        return Check("leak", None, "not run", why, "Add the training rows, with a column “split”. They need no scores.")
    advice = "Nothing."
    if found.groups is None:
        advice = f"If several {noun} share a patient, name that column with {option('group')}."
    check = Check("leak", None, "ok", f"{' and '.join(clear).capitalize()} is on both sides of the split.", advice)
    if "duplicates" not in (audit := study.card.audit):
        return check
    status: Status = "caution" if "reason" in audit.get("copy_search", {}) else "ok"
    return check.doubted(copies_looked_for(audit), "Run this again with a network, or set CAPSNB_WEIGHTS.", status)


def copies_status(copies: int, rows: int) -> Status:
    return "problem" if copies >= MANY_COPIES * rows else "caution" if copies else "ok"


def _folds_would_mend_it(study: Evidence) -> bool:
    """Our own splits keep copies together, but for a named set that has its own groups. So the split was given."""
    keeps_copies_together = has_only_copies_as_groups(study) or not study.card.audit.get("credit")
    are_ours = all(runs[0].is_trained_here for runs in study.core().values())
    return study.card.split == "group" and keeps_copies_together and are_ours


def _doubt(study: Evidence) -> tuple[Status, str, str] | None:
    """A status, a reason and a remedy, if the rows that are tested may have had a part in making the model."""
    test_rows, noun = study.card.audit.get("test_rows"), cases(study)
    for name, source in study.external().items():
        if source.copies:
            status = copies_status(source.copies, len(next(iter(source.models.values()))[0].test.rows))
            return (
                status,
                f"Of the {noun} of “{name}”, {source.copies:,} are in the main data too.",
                "Remove them from it.",
            )
    if study.card.shape and (study.card.parts == TEST).all():
        reason = "The images that the models learned from weren't given, so a leak would go unseen."
        return "not run", reason, "Put those in a folder `train`, beside these in a folder `test`."
    if test_rows == "on trust":
        return "caution", SPLIT_TAKEN_ON_TRUST, f"Name the test images from its first report with {option('unseen')}."
    came_trained = not all(run.is_trained_here for run in study.runs("core"))
    if came_trained and test_rows == "validation":
        return "caution", NO_TEST_ROWS, f"Test on {noun} that had no part in training or tuning it."
    return None


def _in_a_table(study: Evidence) -> Leaks:
    shared, tested = study.card.audit.get("leak", {}), int(np.sum(study.card.parts == TEST))
    return Leaks(tested, shared.get("groups"), shared.get("rows_in_those_groups", 0), shared.get("ids"))


def _in_images(study: Evidence) -> Leaks:
    """Under cross-validation every image is tested, and each fold is a side of its own."""
    audit, rows = study.card.audit, len(study.card.parts)
    if study.folds is None:
        tested, groups = sum(audit["parts"]["test"].values()), audit["groups"] or {}
        counts = [found["test_images"] for found in audit["duplicates"].values()]
        copies = min(sum(counts), tested if study.card.leaked is None else len(study.card.leaked))
        return Leaks(tested, groups.get("across_parts"), groups.get("test_images", 0), copies)
    sets = [example["rows"] for found in audit["duplicates"].values() for example in found["examples"]]
    copied = {row for members in sets if np.ptp(study.folds[members]) for row in members}
    if study.groups is None:
        return Leaks(rows, None, 0, len(copied))
    is_divided = pd.Series(study.folds).groupby(study.groups).transform("nunique").to_numpy() > 1
    return Leaks(rows, len(set(study.groups[is_divided])), int(is_divided.sum()), len(copied))
