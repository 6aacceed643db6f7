"""One class against the rest: ROC and PR curves, their areas, and thresholds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import logsumexp

from capsnb.evidence import Run, Scored
from capsnb.metrics.resampling import average, bootstrap, folds, ratio
from capsnb.options import Kind

AREAS = ("roc_auc", "average_precision", "equal_error_rate")
EVEN_PRECISION = "even_precision"  # the PR area that a class would have if all classes were one size
_drawn: WeakKeyDictionary[Scored, dict[int, dict[str, np.ndarray]]] = WeakKeyDictionary()
_ranked: WeakKeyDictionary[Run, Run] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Curve:
    """What is accepted (score >= threshold) as the threshold falls from infinity, along the last axis."""

    thresholds: np.ndarray
    hits: np.ndarray
    false_alarms: np.ndarray

    @property
    def sensitivity(self) -> np.ndarray:
        return ratio(self.hits, self.hits[..., -1:])

    @property
    def false_positive_rate(self) -> np.ndarray:
        return ratio(self.false_alarms, self.false_alarms[..., -1:])

    @property
    def precision(self) -> np.ndarray:
        return ratio(self.hits, self.hits + self.false_alarms)

    @property
    def defined(self) -> bool:
        return bool(self.hits[-1] and self.false_alarms[-1])

    def areas(self) -> np.ndarray:
        """The values of `AREAS`, along the first axis."""
        x, y = self.false_positive_rate, self.sensitivity
        roc = np.trapezoid(y, x)
        precision = (np.diff(y) * np.nan_to_num(self.precision[..., 1:])).sum(-1)
        # The two error rates are equal where x + y = 1, somewhere on the first segment that reaches it.
        ends = np.argmax(x + y >= 1, -1)[..., None] + np.array([-1, 0])
        (x0, x1), (y0, y1) = (np.take_along_axis(a, ends, -1).T for a in (x, y))
        equal = x0 + (x1 - x0) * ratio(1 - x0 - y0, x1 + y1 - x0 - y0)
        return np.where(np.isnan(roc), np.nan, np.clip([roc, precision, equal], 0, 1))

    def precision_area(self, prevalence: float) -> np.ndarray:
        """The PR area if the class made up this share of the images."""
        found, false = prevalence * self.sensitivity, (1 - prevalence) * self.false_positive_rate
        return (np.diff(self.sensitivity) * np.nan_to_num(ratio(found, found + false)[..., 1:])).sum(-1)

    def threshold(self, cost: float | None = None) -> float:
        """Where the two error rates are closest or, if a miss costs `cost` false alarms, where the bill is lowest."""
        if not self.defined:
            return np.nan
        if cost is None:
            best = np.argmin(np.abs(self.false_positive_rate + self.sensitivity - 1))
        else:
            best = np.argmin(self.false_alarms - cost * self.hits)
        return float(self.thresholds[best : best + 2].mean())  # halfway to the next score, to leave a margin


def curve(positive: np.ndarray, scores: np.ndarray) -> Curve:
    """The curve of one class's scores, where `positive` marks its images."""
    values, place = np.unique(-np.asarray(scores, float), return_inverse=True)
    hits, false_alarms = (np.bincount(place[side] + 1, minlength=len(values) + 1) for side in (positive, ~positive))
    return Curve(np.r_[np.inf, -values], hits.cumsum(), false_alarms.cumsum())


def ranked(run: Run) -> Run:
    """The run with scores that can be compared from row to row, as curves compare them.

    A row of logits can be shifted without changing its meaning, so each becomes its class's log odds. Those rank the
    rows as the probabilities do, and don't round to a tie near 1.
    """
    if run.kind != "logits" and not _has_rounded_away(run):
        return run
    if run not in _ranked:
        test, validation = (part and _log_odds(part, run.kind) for part in (run.test, run.validation))
        _ranked[run] = replace(run, kind="logits", test=test or run.test, validation=validation)
    return _ranked[run]


def _has_rounded_away(run: Run) -> bool:
    """Whether one of two probabilities is 1 where the other is tiny, and so has lost that one's order."""
    scores = run.test.scores
    return run.kind == "probabilities" and scores.shape[1] == 2 and bool(np.any((scores == 1) & (scores[:, ::-1] > 0)))


def _log_odds(scored: Scored, kind: Kind) -> Scored:
    logits, top = scored.scores.astype(float), (np.arange(len(scored.labels)), scored.scores.argmax(1))
    if kind != "logits":
        logits = np.log(np.maximum(logits, np.finfo(float).tiny))
    logits -= logits.max(1, keepdims=True)
    rivals = logits.copy()
    rivals[top] = -np.inf
    with np.errstate(divide="ignore"):  # the top class's rivals can round to nothing, so they are summed apart
        odds = logits - np.log(np.exp(logits).sum(1, keepdims=True) - np.exp(logits))
    odds[top] = -logsumexp(rivals, 1)
    return replace(scored, scores=odds.round(12))  # so that rows which tie still do


def area_draws(scored: Scored, name: str) -> np.ndarray:
    """Draws of one of `AREAS` or of `EVEN_PRECISION`, with a column for each class."""
    return np.column_stack([class_area_draws(scored, index)[name] for index in range(scored.scores.shape[1])])


def class_area_draws(scored: Scored, index: int) -> dict[str, np.ndarray]:
    """Draws of each of those, for one class."""
    if index not in (known := _drawn.setdefault(scored, {})):
        known[index] = dict(zip((*AREAS, EVEN_PRECISION), _class_draws(scored, index), strict=True))
    return known[index]


def _class_draws(scored: Scored, index: int) -> np.ndarray:
    """Reweight an outline of the curve, a few hundred of its corners, and centre the result on the exact areas."""

    def areas(line: Curve) -> np.ndarray:
        return np.array([*line.areas(), line.precision_area(1 / scored.scores.shape[1])])

    positive, scores = scored.labels == index, scored.scores[:, index].astype(float)
    exact = curve(positive, scores)
    rises, runs = np.diff(exact.hits) > 0, np.diff(exact.false_alarms) > 0
    corners = 1 + np.flatnonzero((rises[1:] | rises[:-1]) & (runs[1:] | runs[:-1]))
    even = np.searchsorted(exact.hits, np.linspace(0, exact.hits[-1], 40))
    kept = exact.thresholds[np.unique(np.r_[0, corners[:: len(corners) // 200 + 1], even, len(rises)])]
    cells = np.searchsorted(-kept, -scores) + len(kept) * positive
    totals = bootstrap(scored).counts(cells, 2 * len(kept))
    false_alarms, hits = (side.cumsum(1) for side in np.split(totals, 2, axis=1))
    draws = areas(Curve(kept, hits, false_alarms))
    return np.clip(draws - draws[..., :1] + np.expand_dims(areas(exact), -1), 0, 1)


def _accepted(test: Scored, parts: Iterable[tuple[Scored, np.ndarray]], index: int) -> np.ndarray:
    """1 for each test image that passes a class's threshold, chosen on other rows. NaN where none could be chosen."""
    passed = np.empty(len(test.labels))
    for chooser, mask in parts:
        threshold = curve(chooser.labels == index, chooser.scores[:, index]).threshold()
        passed[mask] = np.nan if np.isnan(threshold) else test.scores[mask, index].astype(float) >= threshold
    return passed


def half_total_error_draws(run: Run) -> np.ndarray:
    """Draws of the mean of the miss rate and the false positive rate, averaged over classes."""
    run = ranked(run)
    test, parts, by_class = run.test, folds(run), []
    for index in range(test.scores.shape[1]):
        passed = _accepted(test, parts, index)
        cells = np.where(np.isnan(passed), 4, 2 * (test.labels == index) + passed).astype(int)
        rejected, false_alarms, misses, hits, _ = bootstrap(test).counts(cells, 5).T
        by_class.append((ratio(false_alarms, false_alarms + rejected) + ratio(misses, misses + hits)) / 2)
    return average(by_class, 0)
