"""How far some runs have come."""

from collections.abc import Mapping

from capsnb.runtime.messages import tell
from capsnb.runtime.progress import Wait
from capsnb.specs import Job
from capsnb.store import Store


class Meter:
    """Moves a bar, and tells a line for each finished run. `weights` are the seconds that each is expected to take."""

    def __init__(self, weights: Mapping[Job, float], store: Store, wait: Wait, has_findings: bool = False) -> None:
        self.has_findings = has_findings  # several in an image, of which one accuracy says nothing
        self.weights, self.store, self.wait = weights, store, wait
        self.shares = dict.fromkeys(weights, 0.0)
        self.finished: set[Job] = set()

    def advance(self, job: Job, share: float) -> None:
        if share > self.shares[job]:
            self.shares[job] = share
            self.wait.update(sum(self.shares[one] * weight for one, weight in self.weights.items()), job.spec.title)

    def finish(self, job: Job) -> None:
        self.advance(job, 1.0)
        self.finished.add(job)
        run = self.store.run(job.spec.key)
        assert run is not None
        outcome = f"validation accuracy {run.validation.correct.mean():.1%}" if run.validation else "scored"
        outcome = "done" if self.has_findings else outcome + (f"; it {run.flag}" if run.flag else "")
        tell(f"[{len(self.finished)}/{len(self.shares)}] {job.spec.title}: {outcome}{self.wait.time_left}")
