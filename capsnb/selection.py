"""Pick the evidence that a method works on, or say in one line what is missing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import wraps
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from capsnb import layouts
from capsnb.data.named import NAMED
from capsnb.data.names import as_spelt
from capsnb.data.tables.subgroups import Subgroups, subgroups
from capsnb.evidence import Evidence, Probe, Run, Scored
from capsnb.metrics.areas import roc_area
from capsnb.metrics.confusion import measure
from capsnb.metrics.curves import ranked
from capsnb.metrics.resampling import average, has_validation, ratio
from capsnb.runtime.errors import MissingEvidence, choose
from capsnb.runtime.files import file_stems
from capsnb.runtime.messages import joined

Found = TypeVar("Found")


def once(function: Callable[[Evidence], Found]) -> Callable[[Evidence], Found]:
    """Compute something once for each study, which keeps it in `computed` under the returned function."""

    @wraps(function)
    def remembered(study: Evidence) -> Found:
        if remembered not in study.computed:
            study.computed[remembered] = function(study)
        return copy(study.computed[remembered])

    return remembered


def require(found: Found, need: str, left_out: Mapping[str, str] | None = None) -> Found:
    """`found`, unless it is empty. `need` is a sentence with no full stop, and `left_out` gives each model's reason."""
    if not found:
        raise MissingEvidence(" ".join([f"{need}.", *left_out_notes(left_out or {})]))
    return found


def require_models(study: Evidence, what: str) -> None:
    """Refuse a study that has scores alone."""
    if not study.card.shape:
        raise MissingEvidence(
            f"{what} needs a model and its images, and this study has only scores. "
            "Give images as `dataset`, in place of the scores."
        )


def require_images(study: Evidence, rows: ArrayLike, side: int | None = None) -> np.ndarray:
    """The images of these rows, as from `Study.images`."""
    if (images := study.images(rows, side) if side else study.images(rows)) is None:
        reason = how_to_get(study.card.name) if study.card.shape else "This study has only scores."
        raise MissingEvidence(f"This needs the images. {reason}".strip())
    return images


def how_to_get(name: str) -> str:
    """The command that downloads a set's images, if there is one."""
    return f"Get them with: capsnb data fetch {name}" if name in NAMED else ""


def pick_model(study: Evidence, found: Mapping[str, object], model: str | None, lacking: str = "") -> str:
    """The name of `model`, or else of the first one in `found`. `lacking` says why some {model} isn't there."""
    if model is None and found:
        return next(iter(found))
    if model in found:
        return str(model)
    name = " or ".join(study.models) if model is None else choose("model", model, {**study.core(), **found})
    raise MissingEvidence(lacking.format(model=name))


@once
def best_model(study: Evidence) -> str:
    """The core model with the highest mean of accuracy and balanced accuracy. A tie goes to the first by name.

    With several findings, it is the one with the highest mean ROC area.
    """
    if len(study.models) == 1:
        return study.models[0]
    on_validation = chooser_of_the_best(study) == "validation"

    def merit(run: Run) -> float:
        part = (run.validation if on_validation else None) or run.test
        return (measure(part) + measure(part, "balanced_accuracy")) / 2

    def area(run: Run) -> float:
        run = ranked(run)
        return roc_area([(run.validation if on_validation else None) or run.test], 1).value

    def mean(name: str) -> float:
        each = [area(run) for own in study.by_finding().values() for run in own.core()[name]]
        return round(float(np.nan_to_num(average(np.array(each or list(map(merit, study.core()[name])))))), 12)

    return max(sorted(study.models), key=mean)


def chooser_of_the_best(study: Evidence) -> str:
    """The validation rows if every model has some, and otherwise the test rows."""
    return "validation" if all(has_validation(runs[0]) for runs in any_finding(study).core().values()) else "test"


def questions(study: Evidence) -> list[Evidence]:
    """The study itself, or with several findings in a row, the study of each."""
    return list(study.by_finding().values()) or [study]


def any_finding(study: Evidence) -> Evidence:
    """The first of those, for what they all share."""
    return questions(study)[0]


def finding_pages(study: Evidence) -> dict[str, str]:
    """The name of each finding's own page in a report."""
    findings = list(study.by_finding())
    stems = file_stems([finding.replace(".", " ") for finding in findings])
    return {finding: f"findings/{stem}" for finding, stem in zip(findings, stems, strict=True)}


@once
def subgroups_of(study: Evidence) -> Subgroups:
    return subgroups(study, study.core()[study.models[0]][0].test)


def has_capsules(run: Run) -> bool:
    return bool(run.info.get("capsules") or (run.spec and layouts.has_capsules(run.spec.model)))


def cases(study: Evidence) -> str:
    """What to call the rows."""
    return "groups" if study.options.per == "group" else "images" if study.card.shape else "cases"


def rule_in_words(study: Evidence, model: str | None = None) -> str:
    """How one model's scores become answers, or every model's."""
    if study.by_finding():
        return _rule_by_finding(study, model or best_model(study))
    texts = {
        name: runs[0].decision.text
        + (" That is the first seed's, and each has its own." if _has_own_thresholds(runs) else "")
        for name, runs in study.core().items()
        if model in (None, name)
    }
    if len(set(texts.values())) == 1:
        return next(iter(texts.values()))
    return " ".join(f"For {name}: {text}" for name, text in texts.items())


def _rule_by_finding(study: Evidence, model: str) -> str:
    by_rule: dict[str, list[str]] = {}
    for finding, own in study.by_finding().items():
        decision = own.core()[model][0].decision
        how = "from a threshold that was given"
        how = "where the score is above 0.5, since no threshold was chosen" if decision.threshold is None else how
        if decision.chosen_on and decision.target:
            how = (
                f"from a threshold that was chosen on the {decision.chosen_on} rows to find {100 * decision.target:g}%"
            )
        by_rule.setdefault(how, []).append(finding)
    if len(by_rule) == 1:
        return f"Each finding is reported {next(iter(by_rule))}."
    return " ".join(f"{joined(some)} {'are' if some[1:] else 'is'} reported {how}." for how, some in by_rule.items())


def _has_own_thresholds(runs: Sequence[Run]) -> bool:
    return len({run.decision.threshold for run in runs}) > 1


def counted(study: Evidence, test: Scored) -> str:
    """Such as "54 test images from 35 patients or groups"."""
    units = "originals" if has_only_copies_as_groups(study) else "patients or groups"
    groups = "" if test.groups is None else f" from {len(np.unique(test.groups)):,} {units}"
    return f"{len(test.labels):,} test {cases(study)}{groups}"


def has_only_copies_as_groups(study: Evidence) -> bool:
    """Whether any groups are just the sets of copies that were found, since the data names no patients."""
    return "duplicates" in study.card.audit and not study.card.audit.get("groups")


def row_names(study: Evidence, rows: np.ndarray) -> list[str]:
    """Each row's file or id, or else its number, counting from 0."""
    return list(map(str, (rows if (ids := study.ids) is None else ids[rows]).tolist()))


def pick_classes(classes: Sequence[str], names: str | Sequence[str]) -> list[int]:
    return [pick_class(classes, name) for name in ([names] if isinstance(names, str) else names)]


def pick_class(classes: Sequence[str], name: object) -> int:
    """A class's index, from its name."""
    return list(classes).index(as_spelt("class", str(name), classes))


def class_to_show(study: Evidence, run: Run, name: str | None = None) -> int:
    """The index of this class, or else of the one that matters, or else of the one that is found least often."""
    if name is not None:
        return pick_class(study.classes, name)
    if run.decision.index is not None:
        return run.decision.index
    return int(np.nanargmin(ratio(np.bincount(run.test.labels, run.test.correct), np.bincount(run.test.labels))))


def scored_models(study: Evidence) -> dict[str, list[Run]]:
    """The core study's models that have scores, and not only predicted labels."""
    return {name: runs for name, runs in study.core().items() if runs[0].kind != "labels"}


def risk_models(study: Evidence) -> dict[str, list[Run]]:
    """Those of them whose scores say how likely each class is, and don't only rank the cases."""
    return {name: runs for name, runs in study.core().items() if runs[0].has_risks}


def scored_run(study: Evidence, model: str | None, need: str, best_first: bool = False, risks: bool = False) -> Run:
    """The first seed of this model, or else of the first or the best that has scores, or `risks`.

    `need` is as in `only_labels`.
    """
    scored = risk_models(study) if risks else scored_models(study)
    if best_first and not model and best_model(study) in scored:
        model = best_model(study)
    lacking = only_labels(need, "{model}")
    if risks and scored_models(study).keys() - scored.keys():
        lacking = f"{need} risks, and the scores of {{model}} only rank the cases."
    return scored[pick_model(study, scored, model, lacking)][0]


def only_labels(need: str, model: str) -> str:
    """`need` is such as "Curves need"."""
    return f"{need} scores, and there are only predicted labels for {model}."


def repeats_in_words(study: Evidence) -> str:
    """Where a core model with one seed borrows its variance between seeds."""
    widths = [runs[0].spec.model.width for runs in study.repeats() if runs[0].spec]
    return f"narrow copies of the networks, at width {min(widths):g}" if min(widths, default=1) < 1 else "other runs"


def probes_by_model(study: Evidence, probe: str) -> dict[str, Probe]:
    return {run.name: found for run, found in study.probes(probe)}


def require_probes(study: Evidence, probe: str, what: str, lacking: str) -> dict[str, Probe]:
    """The same, where there must be some. `what` is as in `require_models`, and `lacking` as in `require`."""
    require_models(study, what)
    return require(probes_by_model(study, probe), lacking, study.left_out(probe))


def runs_and_probes(evidence: Evidence, name: str) -> tuple[dict[str, list[Run]], dict[str, Probe]]:
    """The one run that each model's probe of this name looked at, as a claim wants it, and those probes."""
    return {run.name: [run] for run, _ in evidence.probes(name)}, probes_by_model(evidence, name)


def left_out_notes(reasons: Mapping[str, str], of: str = "") -> list[str]:
    """Sentences from `Study.left_out`. `of` names the method, if the rest of the chapter still applies."""
    where = f" of {of}" if of else ""
    names = {reason: [name for name in reasons if reasons[name] == reason] for reason in reasons.values()}
    return [f"{joined(some)} {'are' if some[1:] else 'is'} left out{where}: {why}." for why, some in names.items()]


def failure_warnings(runs: Iterable[Run]) -> list[str]:
    """A sentence for each way in which runs failed to learn."""
    titles: dict[str, list[str]] = {}
    for run in runs:
        if run.flag:
            titles.setdefault(run.flag, []).append(f"“{run.spec.title if run.spec else run.name}”")
    return [
        f"{'Each of the runs' if len(names) > 1 else 'The run'} {', '.join(names)} {flag}, so it supports no finding."
        for flag, names in titles.items()
    ]
