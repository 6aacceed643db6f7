"""A claim, which a method states, and a finding, which says what became of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from math import inf, isfinite
from typing import Literal

from capsnb.evidence import Run
from capsnb.metrics import Estimate
from capsnb.specs import Json

# The last is about data
Verdict = Literal["supported", "contradicted", "not reproduced here", "inconclusive", "not assessed", "warning"]
Status = Literal["problem", "caution", "ok", "not run"]
About = Literal["test", "model", "setting"]
News = Literal["good", "bad", "neutral"]  # for whoever relies on the model
Effect = Estimate | Mapping[str, Estimate]  # by case, if a claim of "above" or "below" must hold in each
POINT = 0.01
NOTHING = "Nothing."  # to do next
NEWS_IN_WORDS = {"good": "good news", "bad": "bad news", "neutral": "found"}


@dataclass(frozen=True)
class Finding:
    """One thing that capsnb says: the answer to a check, the verdict on a claim, or a warning about the data."""

    id: str
    study: str
    verdict: Verdict  #: On the claim. A check's claim is that there is a problem.
    headline: str  #: What was found, in one sentence.
    effect: Estimate | None = None  #: For a check, the gap that decided it, where 1 is serious and more is worse.
    _: KW_ONLY
    question: str = ""  #: That a check answers.
    details: tuple[str, ...] = ()  #: Further sentences.
    basis: str = ""  #: What it rests on, such as the number of comparisons.
    next: str = NOTHING  #: What to do about it.
    status: Status | None = None  #: Of a check.
    model: str | None = None  #: Of a check. None if it is about the data.
    about: About | None = None  #: What a check finds fault with: the test, the model or its setting.
    of_class: str | None = None  #: Where a row can have several findings, the one that a check is about.
    gist: str = ""  #: The same in a few words.
    options: Json = field(default_factory=dict, hash=False)  #: To add to the study, if that is what to do next.
    is_unsettled: bool = False  #: Whether a check lacks only more cases.
    limit: float | None = None  #: For a check to pass, the interval of every gap must lie below this.
    chapter: str = ""  #: Where a check's evidence is.
    claim: str = ""
    claimed: tuple[float, float] = (-inf, inf)  # where the claim says that the effect lies
    unit: str = ""  # of the effect; "points" are shown as hundredths of it
    news: News | None = None  # None if nothing was decided, or if the claim is a paper's
    p_value: float | None = None
    p_holm: float | None = None
    seeds: int | None = None  # of the model that has the fewest
    paper: bool = False  # whether the claim is one that a paper made
    lacks_runs: bool = False  # whether it is about a model that wasn't run

    @property
    def sentences(self) -> list[str]:
        """The headline, the details and the basis."""
        return list(filter(None, [self.headline, *self.details, self.basis]))

    @property
    def text(self) -> str:
        """All of those as one paragraph."""
        return " ".join(self.sentences)

    @property
    def label(self) -> str:
        """The word to show beside the text: what it means for the user, or else the verdict."""
        return self.status or (NEWS_IN_WORDS[self.news] if self.news else self.verdict)

    @property
    def is_an_answer(self) -> bool:
        """A report leaves out what is about a model that wasn't run, and a paper's claim that its data can't test."""
        return not (self.lacks_runs or (self.paper and self.verdict == "not assessed"))

    def to_json(self) -> Json:
        claimed = [end if isfinite(end) else None for end in self.claimed]
        changed = {"effect": self.effect and self.effect.to_json(), "claimed": claimed, "details": list(self.details)}
        return vars(self) | changed | {"text": self.text}

    @staticmethod
    def from_json(stored: Json) -> "Finding":
        """A summary that has only the `text` gives it as the headline."""
        known = {"headline": stored["text"]} | {name: value for name, value in stored.items() if name != "text"}
        low, high = stored["claimed"]
        claimed = (-inf if low is None else low, inf if high is None else high)
        effect = stored["effect"] and Estimate.from_json(stored["effect"])
        known |= {"effect": effect, "claimed": claimed, "details": tuple(stored.get("details", ()))}
        return Finding(**known)


@dataclass(frozen=True)
class Claim:
    """A statement that an effect lies above `bound`, below it, or within `margin` of it ("same")."""

    id: str
    text: str  # with no full stop, and fit to follow "It is unclear whether"
    runs: Mapping[str, Sequence[Run]]  # what it rests on, by name; an empty list is a missing model
    # The effect, or a function that is given each list of `runs` in turn, and is called only if none is empty
    effect: Effect | Callable[..., Effect] | None = None
    expect: Literal["above", "below", "same"] = "above"
    measure: str = "the difference"  # what the effect is, as the subject of a sentence
    unit: str = "points"  # "points" shows a difference of rates in hundredths; any other unit, or "", is only named
    bound: float = 0.0
    margin: float = POINT
    limits: tuple[float, float] = (-inf, inf)  # what the effect can't pass, however wide its interval is made
    architecture: bool = True  # False if training again could not change it, or it is only about the models at hand
    note: str = ""  # sentences to add after the effect
    skip: str = ""  # why it can't be assessed, if the chapter knows a reason
    otherwise: str = ""  # what to say if it is contradicted
    news: News = "neutral"  # if it is supported
    borrowed: str = "other runs"  # where a model with one seed gets its variance between seeds
    paper: bool = False  # someone published it, so contradicting it takes more: see `fairness`
    matters: float = POINT  # for a paper's claim: the effect must be this far from what it says to contradict it
    rivals: bool = False  # for a paper's claim: it supposes that its networks trained equally well

    @property
    def claimed(self) -> tuple[float, float]:
        below, above = {"above": (0, inf), "below": (inf, 0), "same": (self.margin, self.margin)}[self.expect]
        return self.bound - below, self.bound + above


def pick(models: Mapping[str, Sequence[Run]], *names: str) -> dict[str, Sequence[Run]]:
    """The `runs` of a claim about these models, whether or not they were trained."""
    return {name: models.get(name, []) for name in names}
