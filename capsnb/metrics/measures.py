"""One model's measures on one set of rows. Each has one method for its interval, and is worked out once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import hypot, nan

import numpy as np

from capsnb.evidence import Run, Scored
from capsnb.metrics.areas import area_size, roc_areas
from capsnb.metrics.calibration import as_stated, calibrated, calibration_estimates, wrong_label_share
from capsnb.metrics.confusion import F_SCORES, Counts, confusion_matrix
from capsnb.metrics.curves import class_area_draws, half_total_error_draws, ranked
from capsnb.metrics.decision import answered, by_top_score
from capsnb.metrics.estimate import Estimate
from capsnb.metrics.grades import by_distance, quadratic_kappa
from capsnb.metrics.intervals import drawn_rate, rate_interval
from capsnb.metrics.mending import Mending, log_loss, mend, with_its_risks
from capsnb.metrics.rates import Errors, balanced_accuracy
from capsnb.metrics.resampling import Size, average
from capsnb.metrics.risks import Risks, benefit_at_the_decision
from capsnb.metrics.sizes import measure_sizes

FROM_COUNTS = ("mcc", "kappa", *(f"macro_{name}" for name in F_SCORES))
OF_ANSWERS = ("accuracy", "error_rate", "balanced_accuracy", *FROM_COUNTS)
RATES = ("precision", "sensitivity", "specificity")
CLASS_ANSWERS = (*RATES, "accuracy", *F_SCORES)
CALIBRATION = ("ece", "brier", "ece_scaled", "brier_scaled")
AS_RISKS = ("observed_to_expected", "calibration_intercept", "calibration_slope")
UNDEFINED = Estimate(nan)


class Measures:
    """`measures["accuracy"]` is of everything, and `measures["sensitivity", 1]` of a class. Each is a mean over seeds.

    With a `mask`, it is a subgroup of the test rows.

    >>> scored = Scored(np.arange(4), np.array([0, 0, 1, 1]), np.eye(2)[[0, 1, 1, 1]])
    >>> measures = Measures([Run("mine", "labels", scored)])
    >>> measures["accuracy"].value, measures["sensitivity", 0].value
    (0.75, 0.5)
    """

    def __init__(self, runs: Sequence[Run], mask: np.ndarray | None = None) -> None:
        self._runs, self._mask = runs, mask
        self._known: dict[tuple[str, int | None], Estimate] = {}
        self.decision, self.kind, self.has_risks = runs[0].decision, runs[0].kind, runs[0].has_risks
        labels = runs[0].test.labels if mask is None else runs[0].test.labels[mask]
        self.rows = len(labels)
        self.support: list[int] = np.bincount(labels, minlength=runs[0].test.scores.shape[1]).tolist()

    def __getitem__(self, key: str | tuple[str, int]) -> Estimate:
        name, index = (key, None) if isinstance(key, str) else key
        if (name, index) not in self._known:
            plain = self._of_everything(name) if index is None else self._of_class(name, index)
            self._known[name, index] = self._with_the_choice(plain, name, index)
        return self._known[name, index]

    def overall(self, *names: str) -> dict[str, Estimate]:
        return {name: self[name] for name in names}

    def of_class(self, index: int, *names: str) -> dict[str, Estimate]:
        return {name: self[name, index] for name in names}

    def by_class(self, *names: str) -> list[dict[str, Estimate]]:
        return [self.of_class(index, *names) for index in range(len(self.support))]

    @property
    def runs(self) -> Sequence[Run]:
        if self._mask is None:
            return self._runs
        return [replace(run, test=run.test.where(self._mask)) for run in self._runs]

    @property
    def tests(self) -> list[Scored]:
        return [run.test for run in self.runs]

    @cached_property
    def errors(self) -> Errors:
        return Errors(self.tests)

    @cached_property
    def confusion(self) -> np.ndarray:
        """With a row for each true class. With several seeds, their mean."""
        matrices = [confusion_matrix(test.labels, test.predicted, len(self.support)) for test in self.tests]
        return matrices[0] if len(matrices) == 1 else np.mean(matrices, 0)

    @cached_property
    def by_distance(self) -> dict[int, Estimate]:
        """Where the classes are grades, the share of answers that are so many too high."""
        return by_distance(self.tests, self.decision.ranks) if self.decision.ranks else {}

    def _of_everything(self, name: str) -> Estimate:
        has_scores, has_risks = self.kind != "labels", self.has_risks
        match name:
            case "error_rate":
                return self.errors.wrong().rate
            case "accuracy":
                return self.errors.wrong().rate.scaled(-1, 1)
            case "balanced_accuracy":
                return balanced_accuracy(self.tests)
            case "quadratic_kappa":
                return quadratic_kappa(self.tests, self.decision.ranks) if self.decision.ranks else UNDEFINED
            case _ if name in FROM_COUNTS:
                return self._from_counts(name)
            case "roc_auc":
                return self._roc_areas[0] if has_scores else UNDEFINED
            case "average_precision" | "equal_error_rate":
                return self._mean_area(name) if has_scores else UNDEFINED
            case "half_total_error_rate":
                return self._half_total_error_rate() if has_scores else UNDEFINED
            case "ece" | "brier":
                return self._calibration[name] if has_risks else UNDEFINED
            case "temperature" | "ece_scaled" | "brier_scaled":
                return self._scaled[name.removesuffix("_scaled")] if has_risks else UNDEFINED
            case "wrong_labels":
                return wrong_label_share(self.judge_of_labels) if has_risks else UNDEFINED
            case "log_loss":
                return log_loss(self.stated) if has_risks else UNDEFINED
        raise KeyError(name)

    def _of_class(self, name: str, index: int) -> Estimate:
        has_scores, has_risks, is_tested = self.kind != "labels", self.has_risks, self.support[index] > 0
        match name:
            case "prevalence":
                test = self.tests[0]
                return rate_interval(test.labels == index, groups=test.groups)
            case "sensitivity":
                return self.errors.missed(index).rate.scaled(-1, 1)
            case "specificity":
                return self.errors.false_alarms(index).rate.scaled(-1, 1)
            case "precision":
                return self.errors.false_answers(index).rate.scaled(-1, 1) if is_tested else UNDEFINED
            case "accuracy":
                return self.errors.either(index).rate.scaled(-1, 1) if is_tested else UNDEFINED
            case _ if name in F_SCORES:
                return drawn_rate(self._f_scores[name][:, index], self._sizes[1][index][name])
            case "roc_auc":
                return self._roc_areas[1][index] if has_scores else UNDEFINED
            case "average_precision" | "equal_error_rate":
                size = self._sizes[1][index][name]
                return _area(name, self._area_draws(name, index), size) if has_scores else UNDEFINED
            case "observed_to_expected":
                return self.risks[index].observed_to_expected() if has_risks else UNDEFINED
            case "calibration_intercept":
                return self.risks[index].intercept() if has_risks else UNDEFINED
            case "calibration_slope":
                return self.risks[index].slope() if has_risks else UNDEFINED
            case "net_benefit":
                return benefit_at_the_decision(self.runs, index)
        raise KeyError(name)

    def _with_the_choice(self, plain: Estimate, name: str, index: int | None) -> Estimate:
        """Other test rows would have chosen another threshold. So add how far that could move a measure.

        The choice fixes how many of its own class are found, so that rate's interval holds its doubt already.
        """
        is_of_answers = name in ((*OF_ANSWERS, "quadratic_kappa") if index is None else CLASS_ANSWERS)
        if not (is_of_answers and self._runs[0].is_tested_where_chosen and self._mask is None):
            return plain
        is_its_class = index == self.decision.index
        if name == ("sensitivity" if is_its_class else "specificity" if len(self.support) == 2 else None):
            return plain
        moves = [other[name if index is None else (name, index)].value - plain.value for other in self._at_the_ends]
        down, up = -np.nanmin([0, *moves]), np.nanmax([0, *moves])

        def ends(alpha: float) -> tuple[float, float]:
            low, high = plain.at(alpha)
            return plain.value - hypot(plain.value - low, down), plain.value + hypot(high - plain.value, up)

        return Estimate.of(plain.value, ends).within(-1 if name.endswith(("mcc", "kappa")) else 0, 1)

    @cached_property
    def _at_the_ends(self) -> list["Measures"]:
        """Of the threshold's interval."""

        def at(run: Run, end: int) -> Run:
            assert run.decision.index is not None, "a threshold has a class"
            test = answered(run.test, run.kind, run.decision.index, run.decision.threshold_range[end])
            return replace(run, test=test, decision=replace(run.decision, chosen_on=None))

        return [Measures([at(run, end) for run in self.runs]) for end in (0, 1)]

    @cached_property
    def _sizes(self) -> tuple[dict[str, Size], list[dict[str, Size]]]:
        return measure_sizes(self.runs)

    @cached_property
    def _counts(self) -> list[Counts]:
        return list(map(Counts.drawn, self.tests))

    @cached_property
    def _f_scores(self) -> dict[str, np.ndarray]:
        return {name: average([seed.f_score(alpha) for seed in self._counts], 0) for name, alpha in F_SCORES.items()}

    @cached_property
    def _overall_draws(self) -> list[dict[str, np.ndarray]]:
        return [seed.overall() for seed in self._counts]

    def _from_counts(self, name: str) -> Estimate:
        draws = average([seed[name] for seed in self._overall_draws], 0)
        all_wrong = -1 / max(sum(map(bool, self.support)) - 1, 1)  # such a model's MCC and kappa, on even classes
        return drawn_rate(draws, self._sizes[0][name], min(all_wrong, draws[0]) if name in ("mcc", "kappa") else 0.0)

    @cached_property
    def _roc_areas(self) -> tuple[Estimate, list[Estimate]]:
        tests = [ranked(run).test for run in self._runs]
        return roc_areas(tests if self._mask is None else [test.where(self._mask) for test in tests])

    def _area_draws(self, name: str, index: int) -> np.ndarray:
        return average([class_area_draws(ranked(run).test, index)[name] for run in self.runs], 0)

    def _mean_area(self, name: str) -> Estimate:
        if name == "average_precision" and len(self.support) == 2 and self.decision.index is not None:
            return self[name, self.decision.index]  # the other's is high whatever the model does
        draws = average([self._area_draws(name, index) for index in range(len(self.support))], 0)
        area = _area(name, draws, self._sizes[0][name])
        return _with_tiny_classes(area, self.support) if name == "average_precision" else area

    def _half_total_error_rate(self) -> Estimate:
        """The mean of the miss rate and the false positive rate, at thresholds that were chosen on other rows."""
        draws = np.mean([half_total_error_draws(run) for run in self.runs], 0)
        return drawn_rate(draws, self._sizes[0]["equal_error_rate"])

    @cached_property
    def _calibration(self) -> dict[str, Estimate]:
        chances = [as_stated(run.test.scores, run.kind) for run in self.stated]
        return calibration_estimates(chances, [run.test for run in self.stated])

    @cached_property
    def _scaled(self) -> dict[str, Estimate]:
        """The same at a temperature that was fitted on other rows."""
        chances, temperatures = zip(*map(calibrated, self.stated), strict=True)
        found = calibration_estimates(chances, [run.test for run in self.stated])
        return found | {"temperature": Estimate(float(np.mean(temperatures)))}

    @cached_property
    def risks(self) -> list[Risks]:
        return Risks.of(self.stated)

    @cached_property
    def stated(self) -> list[Run]:
        """Its seeds, with the risks that they state in place of their scores."""
        return list(map(with_its_risks, self.runs))

    @cached_property
    def mending(self) -> Mending | None:
        """Of the first seed's risks. None if it has none, or if a setup has settled them."""
        return mend(self.runs[0]) if self.has_risks and not self.decision.is_frozen else None

    @cached_property
    def mended(self) -> "Measures | None":
        """Those of the risks that the map gives, whether or not it was kept. Each seed has its own."""
        return Measures([self.mending.tried, *(mend(run).tried for run in self.runs[1:])]) if self.mending else None

    @property
    def judge_of_labels(self) -> Run:
        """Scores for two classes can all lie to one side of 0.5, which casts no doubt on a label."""
        is_mended = len(self.support) == 2 and self.mending and self.mending.risk_map
        return by_top_score(self.mending.tried if self.mending and is_mended else self.stated[0])


def _area(name: str, draws: np.ndarray, size: Size) -> Estimate:
    return drawn_rate(draws, area_size(draws[0], size) if name == "average_precision" else size)


def _with_tiny_classes(area: Estimate, support: list[int]) -> Estimate:
    """The PR area of a class with one or two rows is too high, and resampling those rows can't show it."""
    too_high = area.value * (1 - area.value) * np.mean([1 / rows**2 for rows in support if rows])

    def ends(alpha: float) -> tuple[float, float]:
        low, high = area.at(alpha)
        return low - too_high, high

    return Estimate.of(area.value, ends).within(0, 1)
