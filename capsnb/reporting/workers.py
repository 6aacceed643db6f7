"""Processes that make a build's pages side by side. Each makes several, since imports take longer than most pages."""

import gc
import os
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from capsnb.reporting.site import Renderer
from capsnb.runtime import building
from capsnb.runtime.files import absolute_folders
from capsnb.runtime.processes import Pool, can_fork
from capsnb.specs import Json

if TYPE_CHECKING:
    from capsnb.study import Study


class Workers(ExitStack):
    """Use it in a `with` block, whose end stops any work that is left.

    Workers `for_scores` are forks where that is safe. Others start afresh, and open a saved copy of each study.
    """

    def __init__(self, for_scores: bool = False) -> None:
        super().__init__()
        self._renderers = [self.enter_context(Renderer())]
        self._pool = None if for_scores and can_fork() else self.enter_context(Pool(forks=False, prepare=_prepare))

    def share(self, studies: Collection["Study"]) -> dict["Study", Json]:
        """For each, the notebook parameters under which a worker finds it. Forks are made now, so that they have it."""
        if self._pool:
            return {study: self.enter_context(study.parameters()) for study in studies}
        _import_what_pages_need()
        named = {f"inherited {place}": study for place, study in enumerate(studies)}
        self._pool = self.enter_context(Pool(forks=True, prepare=partial(_prepare, named)))
        return {study: {"dataset": name} for name, study in named.items()}

    def submit(self, page: building.Page, function: Callable[..., Any], *arguments: Any) -> Future:
        """Have a worker call a function that makes this page."""
        assert self._pool, "`share` comes first"
        return self._pool.submit(_make, page, function, *arguments)

    def renderer(self) -> Renderer:
        """A Jupyter Book for one build. The first has been importing since the workers began."""
        return self._renderers.pop() if self._renderers else self.enter_context(Renderer())


def opened(parameters: Json) -> "Study":
    """In a worker, the study that was shared. All the pages that it makes use the same one."""
    from capsnb.study import Study

    if (name := parameters["dataset"]) not in building.studies:
        building.studies[name] = Study(**parameters)
    return building.studies[name]


def _prepare(inherited: Mapping[str, "Study"] | None = None) -> None:
    building.studies.update(inherited or {})
    os.environ.update(absolute_folders())
    gc.set_threshold(100_000)  # figures are many small objects
    _import_what_pages_need()
    import_module("matplotlib").rc_file_defaults()  # a fork would draw in its script's style
    gc.freeze()


def _import_what_pages_need() -> None:
    for module in ("capsnb.reporting.steps", "matplotlib.backends.backend_pdf"):
        import_module(module)


def _make(page: building.Page, function: Callable[..., Any], *arguments: Any) -> Any:
    building.page = page
    return function(*arguments)
