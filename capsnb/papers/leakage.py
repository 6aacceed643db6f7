"""How much does a split by image flatter a model, where the images come in groups?"""

from collections.abc import Sequence

import numpy as np

from capsnb.evidence import Evidence, Run
from capsnb.metrics import Estimate, add_seeds, bootstrap, interval
from capsnb.verdicts import Claim, Finding, judge


def findings(by_image: Evidence, by_group: Evidence) -> list[Finding]:
    """From the narrow repeats of one data set under both splits. A side with one seed borrows the other's variance."""
    grouped = by_group.runs("repeats")
    claims = [
        Claim(
            f"split-flatters-{name}",
            f"The narrow {name} scores higher when the split is by image than when it is by group",
            {f"{name} split by image": runs, f"{name} split by group": [r for r in grouped if r.name == name]},
            _flattery,
            note="The two splits have different test images, so this comparison is not paired.",
        )
        for runs in by_image.repeats()
        for name in [runs[0].name]
    ]
    return judge(by_image, "core", claims)


def _flattery(first: Sequence[Run], second: Sequence[Run]) -> Estimate:
    a, b = (
        np.array([bootstrap(run.test.labels, run.test.groups).mean(1.0 * run.test.correct) for run in runs])
        for runs in (first, second)
    )
    # Every bootstrap starts from the same seed, so one side's resamples are reversed to keep the two independent.
    apart = np.r_[b.mean(0)[0], b.mean(0)[:0:-1]]
    return add_seeds(interval(a.mean(0) - apart), a[:, 0].tolist(), b[:, 0].tolist())
