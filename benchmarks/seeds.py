"""How often two architectures are told apart from tables of three seeds each, beside a t-test of their seeds."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special, stats

from capsnb import Study
from capsnb.results.models import area_differences

ROWS, SEEDS, TRIALS = 600, 3, 1000
SKILL = 1.5  # how far the true class's log odds lie above 0, on average
# The first model's lead in skill, and the standard deviation of skill between seeds
SETTINGS = {
    "Equal, with a small spread": (0.0, 0.02),
    "Equal, with a large spread": (0.0, 0.4),
    "One better, with a large spread": (1.2, 0.4),
}


def table(rng: np.random.Generator, labels: np.ndarray, ease: np.ndarray, skills: np.ndarray) -> pd.DataFrame:
    """An image is easy or hard for every model, and each architecture has its own strengths too."""
    margins = skills[:, None] + ease + rng.normal(0, 0.5, ROWS) + rng.normal(0, 0.7, (SEEDS, ROWS))
    scores = special.expit(margins * (2 * labels - 1)).ravel()
    return pd.DataFrame({"label": np.tile(labels, SEEDS), "score": scores, "seed": np.repeat(range(SEEDS), ROWS)})


def trial(number: int, lead: float, spread: float) -> tuple[bool, bool, bool]:
    """Whether the accuracies differ, whether the ROC areas do, and whether the t-test says that the accuracies do."""
    rng = np.random.default_rng(number)
    labels, ease = rng.integers(0, 2, ROWS), rng.normal(0, 1.2, ROWS)
    skills = {"a": SKILL + lead / 2, "b": SKILL - lead / 2}
    tables = {name: table(rng, labels, ease, rng.normal(skill, spread, SEEDS)) for name, skill in skills.items()}
    study = Study(scores=tables, positive="1")
    (finding,) = study.findings("comparison")
    (area,) = area_differences(study).values()
    by_seed = ([run.test.correct.mean() for run in runs] for runs in study.core().values())
    by_t = stats.ttest_ind(*by_seed, equal_var=False).pvalue < 0.05
    return finding.verdict != "inconclusive", not area.low <= 0 <= area.high, by_t


if __name__ == "__main__":
    print("| Told apart | By accuracy | By ROC area | By Welch's t-test |")
    for title, setting in SETTINGS.items():
        found = Parallel(-1)(delayed(trial)(number, *setting) for number in range(TRIALS))
        print(f"| {title} |", *(f"{share:.1%} |" for share in np.mean(found, 0)), flush=True)
