"""Does it survive small changes to the images?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from capsnb.checks.errors import at_which_threshold, errors_of
from capsnb.checks.gaps import Gap, excess, judged
from capsnb.checks.record import Check
from capsnb.corruptions import CORRUPTIONS
from capsnb.data.kinds import one_hot
from capsnb.evidence import Evidence, Probe, Run, Scored
from capsnb.metrics import mean_interval
from capsnb.metrics.decision import at_its_decision
from capsnb.metrics.rates import Share
from capsnb.results import unset
from capsnb.runtime.messages import option, percent
from capsnb.specs import OwnModel

# Those variations of the reconstruction probe that leave any image's class as it is
SMALL_VARIATIONS = {"rotated": "a turn of 15°", "zoomed": "an enlargement by a fifth"}


def fragile(study: Evidence, name: str, has_corruptions: bool) -> Check:
    chapter, run = "corruption" if has_corruptions else "reconstruction", study.core()[name][0]
    probes = study.probes(chapter, "corruption" if has_corruptions else "core")
    if (probe := next((probe for own, probe in probes if own.name == name), None)) is None:
        why = "Changing the images needs the model and its images, and there are only scores."
        advice = f"Report on the model itself, with {option('dataset')} and {option('models')}."
        if study.card.shape:
            why, advice = "The images are changed only where each has one class.", "Nothing."
        return Check("fragile", name, "not run", why, advice)
    run = unset.compared(study)[name].whole.runs[0] if "scores" in probe.arrays else run
    clean, changed = _answers(run, probe)
    gaps = [gap for change, scored in changed.items() for gap in losses(study, run, clean, scored, change)]
    more = "" if has_corruptions else f" For more changes, add {option('studies', 'corruption')}."
    check = replace(judged(study, "fragile", name, gaps, f"Nothing.{more}"), chapter=chapter)
    if run.decision.threshold is not None and "scores" not in probe.arrays:
        return check.doubted(
            "These answers are by the highest score.", "For your threshold, train in a new store.", about="test"
        )
    return check


def losses(study: Evidence, run: Run, clean: Scored, changed: Scored, change: str) -> Iterator[Gap]:
    """Each error after a change against that before it, paired on the same images."""
    model = run.spec and run.spec.model
    has_option = bool(run.history) and not (isinstance(model, OwnModel) and model.is_fitted)
    has_option = has_option and not (run.spec and run.spec.training.augment)
    how = option("augment", True) if has_option else "turned, shifted and degraded copies of them"
    remedy = f"Take the images in a fixed way, or train with {how}."
    details, fields = at_which_threshold(study, run), {"options": {"augment": True}} if has_option else {}
    for error in errors_of(study, run):
        before, after = error.made(clean), error.made(changed)
        if count := int(np.sum(~np.isnan(before))):
            usual = float(np.nanmean(before))
            now = mean_interval(after - before, groups=clean.groups).scaled(1, usual).within(0, 1)
            was = 1 - usual if error.kind != "false_alarms" else usual
            headline = f"After {change}, {run.name} {error.in_words(Share(now, count))}, against {percent(was)} before."
            yield Gap(excess(now, usual), headline, remedy, count, error.among, details=details, fields=fields)


def _answers(run: Run, probe: Probe) -> tuple[Scored, dict[str, Scored]]:
    """On the images as they are, and after each change, by its description."""
    arrays, classes = probe.arrays, run.test.scores.shape[1]
    if "doses" in probe.info:
        slight = {name: probe.info["doses"][name][0] for name in CORRUPTIONS}
        places = {CORRUPTIONS[name].wording.format(dose): at for at, (name, dose) in enumerate(slight.items(), 1)}
        predicted = np.array([arrays["clean"], *(arrays[name][0] for name in CORRUPTIONS)])
    else:
        places = {words: probe.info["variations"].index(name) for name, words in SMALL_VARIATIONS.items()}
        predicted = arrays["predicted"][:, np.isfinite(arrays["predicted"][-1])].astype(int)
    first = slice(predicted.shape[1])

    def scored(place: int) -> Scored:
        groups = arrays["groups"][first] if "groups" in arrays else None
        answers = Scored(arrays["rows"][first], arrays["labels"][first], one_hot(predicted[place], classes), groups)
        return at_its_decision(run, replace(answers, scores=arrays["scores"][place])) if "scores" in arrays else answers

    return scored(0), {words: scored(place) for words, place in places.items()}
