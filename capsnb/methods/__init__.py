"""The ways of evaluating a model: one module for each chapter, and named as that chapter is.

Every module offers:

- `table(study)`: its main numbers, as a data frame. An interval's ends are in the columns NAME_low and NAME_high.
- `plot(study, ax=None)`: its main figure, which it returns. `ax` is one axes for the main panel, or one for each panel.
- `findings(study)`: its claims, each with a verdict.

Many have `answer(study)` too, which states their result in a sentence or two. Other figures are `plot_…(study)` and
other tables `…_table(study)`. A `draw_…` function takes arrays or runs in place of a study.
Whatever lacks the evidence that it needs raises `MissingEvidence`, with one line that says so.

A module's `STUDY` names the study whose reports and summaries include it, and `FROM_SCORES` says that it needs no
images and no network. A report leaves a chapter out if its module has `applies(study)`, and that is false.
"""

from collections.abc import Collection
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

import lazy_loader

from capsnb.evidence import Evidence
from capsnb.runtime import book
from capsnb.runtime.errors import MissingEvidence, choose
from capsnb.verdicts import Finding

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, [module.name for module in iter_modules(__path__)])


@cache
def by_chapter() -> dict[str, ModuleType]:
    """Every method's module, in the book's order."""
    return {page: import_module(f".{page}", __name__) for page in book.pages() if page in __all__}


def chapters_of(studies: Collection[str], from_scores: bool = False) -> list[str]:
    """The chapters about these studies, or with `from_scores` those among them that scores alone allow."""
    modules = {chapter: module for chapter, module in by_chapter().items() if module.STUDY in studies}
    return [chapter for chapter, module in modules.items() if module.FROM_SCORES or not from_scores]


def chapters_for(study: Evidence, studies: Collection[str]) -> list[str]:
    """Those that have something to show about this evidence."""
    if study.by_finding():
        return ["several"]
    chapters = chapters_of(studies, from_scores=not study.card.shape)
    return ["data", *(one for one in chapters if getattr(by_chapter()[one], "applies", lambda _: True)(study))]


def findings_of(chapter: str, study: Evidence) -> list[Finding]:
    """A chapter's findings, or none if the study lacks what it needs."""
    try:
        return by_chapter()[choose("chapter", chapter, by_chapter())].findings(study)
    except MissingEvidence:
        return []
