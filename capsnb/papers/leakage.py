"""How much does a split by image flatter a model, where the images come in groups?"""

from collections.abc import Sequence

from capsnb.evidence import Evidence, Run
from capsnb.metrics import Estimate, add_seeds, rate_interval
from capsnb.metrics.estimate import minus
from capsnb.verdicts import Claim, Finding, judge


def findings(by_image: Evidence, by_group: Evidence) -> list[Finding]:
    """From the core models of one data set under both splits. A side with one seed borrows the other's variance."""
    claims = [
        Claim(
            f"split-flatters-{name}",
            f"{name} scores higher when the split is by image than when it is by group",
            {f"{name} split by image": runs, f"{name} split by group": by_group.core()[name]},
            _flattery,
            note="The two splits have different test images, so this comparison is not paired.",
            news="bad",
            borrowed="the other split",
        )
        for name, runs in by_image.core().items()
    ]
    return judge(by_image, "core", claims)


def _flattery(first: Sequence[Run], second: Sequence[Run]) -> Estimate:
    a, b = (rate_interval([run.test.correct for run in runs], groups=runs[0].test.groups) for runs in (first, second))
    return add_seeds(minus(a, b), *([run.test.correct.mean() for run in runs] for runs in (first, second)))
