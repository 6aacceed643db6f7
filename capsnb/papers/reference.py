"""The reference study: the papers' experiments on the papers' data, and the verdicts that its evidence gives."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from capsnb import methods
from capsnb.data.named import NAMED
from capsnb.evidence import Probe, Run
from capsnb.metrics.retrained import mean_over_runs
from capsnb.options import CHECKS, EVERY_SECTION
from capsnb.papers import examples, field, leakage
from capsnb.papers.claims import CLAIMS, PaperClaim, combined
from capsnb.runtime.errors import choose
from capsnb.specs import Json, RunSpec
from capsnb.study import Study
from capsnb.study.images import BOOK
from capsnb.training.plans import EXTERNAL, FULL_WIDTH
from capsnb.verdicts import Finding


@dataclass(frozen=True)
class Part:
    dataset: str
    studies: tuple[str, ...]
    split: str = "image"
    models: str | None = None
    seeds: int | None = None
    partial: str = ""  # how the book's copy falls short of the paper's data

    def study(self, **options: Any) -> Study:
        """This part on the user's copy of the data. The options take the place of the part's own settings."""
        own: dict[str, Any] = {"models": self.models, "split": self.split, "seeds": self.seeds}
        return Study(self.dataset, **(own | options))


# In the order of training
PARTS = {
    "tomato": Part("tomato", ("core",), seeds=3),
    "leakage": Part("tomato", (EXTERNAL,), split="group", seeds=3),  # the core runs, with no probes
    "covid": Part("covid", ("core",), models="di,dr", partial="15,936 of the 21,165 X-rays"),
    "cifar10": Part("cifar10", ("core",), models="di,dr", partial="15,000 of the 50,000 training images"),
    "full-ablation": Part("tomato", ("full-ablation",)),
    "full-routing": Part("tomato", ("full-routing",)),
    "routing": Part("tomato", ("routing",)),
    "ablation": Part("tomato", ("ablation",)),
    "capture": Part("mnist", ("capture",)),
    "imbalance": Part("letters", ("imbalance",), partial="enough letters for half the paper's counts"),
}
# Chapters that need images, which the book lacks for tomato. The last two bring their own networks.
ON_DIGITS = dict.fromkeys(("mistakes", "reconstruction", "saliency"), examples.NETWORKS) | {
    "several": "",
    "insides": "",
}
# Test accuracies in Mensah and Ayidzoe 2022
PUBLISHED = {"tomato": {"di": 0.9303, "dr": 0.9055}, "covid": {"di": 0.8917}, "cifar10": {"di": 0.7658, "dr": 0.6721}}

PUBLISHED_ABLATION = {  # by the layers left out
    (): 0.9303,
    ("conv1",): 0.9106,
    ("conv2",): 0.9223,
    ("conv3",): 0.9018,
    ("conv1", "conv2"): 0.9045,
    ("conv1", "conv3"): 0.8987,
    ("conv2", "conv3"): 0.9002,
}


class AtFullWidth(Study):
    """It gives the methods a study's full-width runs in place of its narrow ones. Those have no probes."""

    def runs(self, study: str) -> list[Run]:
        return super().runs(FULL_WIDTH.get(study, study))

    def probes(self, name: str, study: str = "core") -> list[tuple[Run, Probe]]:
        return []


@cache
def book_study(name: str) -> Study:
    """The evidence that the book shows for a part, with as many seeds as it ships."""
    part = PARTS[choose("part", name, PARTS)]
    kind = AtFullWidth if name in FULL_WIDTH.values() else Study
    return kind(BOOK + part.dataset, "reference", models=part.models, split=part.split)


@dataclass(frozen=True)
class Shown:
    """The evidence behind a chapter of the book, and a sentence on what it is."""

    study: Study
    opening: str

    @property
    def parameters(self) -> Json:
        """What a notebook must be given to open the same evidence."""
        return self.study.options.given(*EVERY_SECTION)


def part_of(chapter: str) -> str:
    """The part that a chapter shows, unless it shows the study from the lab to the field."""
    return next((study for study in PARTS if chapter in methods.chapters_of([study])), "tomato")


def shown_in(chapter: str) -> Shown:
    if chapter in examples.CHAPTERS:
        name, options = examples.CHAPTERS[chapter]
        return Shown(examples.study(name, **options), examples.EXAMPLES[name].setting)
    if chapter in ON_DIGITS:
        return Shown(
            Study(), f"Measured on handwritten digits. The data: {NAMED['digits'].credit}. {ON_DIGITS[chapter]}"
        )
    if chapter in field.CHAPTERS:
        return Shown(field.book_study(), field.SETTING)
    study = book_study(part := part_of(chapter))
    models = examples.NETWORKS if PARTS[part].dataset == "tomato" else ""  # the other chapters introduce theirs
    return Shown(study, f"{setting(part)} The data: {study.card.audit['credit']}. {models}".strip())


def is_shown(study: Study, chapter: str) -> bool:
    """Whether this is the evidence that the book shows in that chapter, so that the book's remarks hold of it."""

    def facts(one: Study) -> tuple[object, ...]:
        asked = one.options.given(CHECKS, "seeds", "folds", "epochs", "augment", "class_weights", "positive")
        asked.pop("external", None)  # a saved study holds its other sources in another form
        return one.card.name, one.card.labels.tobytes(), one.card.parts.tobytes(), one.models, one.profile.name, asked

    return facts(study) == facts(shown_in(chapter).study)


def setting(name: str) -> str:
    """What a part's evidence was measured on, and where that isn't the paper's setting."""
    part, study = PARTS[name], book_study(name)
    specs = [job.spec for job in study.jobs(part.studies[:1])]
    width = specs[0].model.width
    size = "their full size" if width == 1 else f"{width:.0%} of their full width"
    text = (
        f"Measured on {part.dataset}, split by {study.card.split}. "
        f"The networks have {size}, and each was trained {_seeds_in_words(specs)}."
    )
    if gaps := " and ".join(_limits(name).values()):
        text += f" Since {gaps}, a result here can't refute one in the paper's setting."
    return text


def _seeds_in_words(specs: list[RunSpec]) -> str:
    runs_by_seed = Counter(spec.seed for spec in specs)
    if len(runs_by_seed) == 1:
        return "once"
    all_repeated = len(set(runs_by_seed.values())) == 1
    return f"{'' if all_repeated else 'up to '}{len(runs_by_seed)} times, from different random starts"


def _limits(name: str) -> dict[str, str]:
    """How a part falls short of the paper's setting: in two words, and in a clause."""
    part = PARTS[name]
    narrow = any(job.spec.model.width < 1 for job in book_study(name).jobs(part.studies[:1]))
    limits = {"narrow networks": "the networks are narrow"} if narrow else {}
    return limits | ({"partial data": f"our copy has {part.partial}"} if part.partial else {})


def summary() -> Json:
    """The book's summary.json: tomato's core study, every study's findings, the papers' claims and both splits."""
    whole = book_study("tomato").summary("core")
    # Of two findings with one id, the later stands, and that is the one at full width.
    parts = ("cifar10", *FULL_WIDTH, *FULL_WIDTH.values(), "capture", "imbalance")
    found = {name: _findings(name) for name in parts}
    judged = (
        one for chapter in methods.chapters_of(["core"]) for one in methods.findings_of(chapter, book_study("tomato"))
    )
    found["tomato"] = [finding.to_json() for finding in judged if not finding.status]
    claims = [_judged(claim, found) for claim in CLAIMS]
    leaks = [finding.to_json() for finding in leakage.findings(book_study("tomato"), book_study("leakage"))]
    tests = [*found.pop("tomato"), *leaks, *(f for name in found if name != "cifar10" for f in found[name])]
    # Under a claim's own id stands the verdict on all its tests.
    findings = {finding["id"]: finding for finding in tests} | {claim["id"]: _as_finding(claim) for claim in claims}
    return whole | {"findings": list(findings.values()), "claims": claims, "splits": dict(_splits())}


def _findings(name: str) -> list[Json]:
    chapters = ["comparison"] if name == "cifar10" else methods.chapters_of([name.removeprefix("full-")])
    return [finding.to_json() for chapter in chapters for finding in book_study(name).findings(chapter)]


def _judged(claim: PaperClaim, found: dict[str, list[Json]]) -> Json:
    by_id = {(part, finding["id"]): finding for part, findings in found.items() for finding in findings}
    tests = [by_id[test] for test in claim.tests]
    return {
        "id": claim.id,
        "text": claim.text,
        "verdict": combined(test["verdict"] for test in tests),
        "reported": claim.reported,
        "test": claim.test,
        "chapter": claim.chapter,
        "section": claim.section,
        "findings": tests,
        "limits": list(dict.fromkeys(limit for part, _ in claim.tests for limit in _limits(part))),
        "setting": " ".join(dict.fromkeys(setting(part) for part, _ in claim.tests)),
    }


def _as_finding(claim: Json) -> Json:
    """The effect is that of the first test which decides the claim, and the text starts with that test's."""
    deciding = next(test for test in claim["findings"] if test["verdict"] == claim["verdict"])
    others = [test["text"] for test in claim["findings"] if test is not deciding]
    finding, details = Finding.from_json(deciding), (*deciding["details"], *others, claim["setting"])
    return replace(finding, id=claim["id"], claim=claim["text"], details=details).to_json()


def _splits() -> Iterator[tuple[str, Json]]:
    """Under each split of tomato, the accuracy from border pixels and that of the full-width networks."""
    for study in map(book_study, ("tomato", "leakage")):
        shortcut = study.card.audit["shortcut"]
        models = {name: mean_over_runs(runs).to_json() for name, runs in study.core().items()}
        yield study.card.split, {"baseline": shortcut["baseline"], "border": shortcut["accuracy"], "models": models}
