"""The runs that make up each study."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from capsnb import layouts
from capsnb.evidence import TRAIN, Card
from capsnb.options import DEFAULTS, Options
from capsnb.runtime.errors import InputError, choose
from capsnb.specs import AnyModel, DataSpec, Job, ModelSpec, OwnModel, RunSpec, TrainSpec, default_routings
from capsnb.training.profiles import Profile, Recipe
from capsnb.training.sampling import CAPTURE, IMBALANCE, imbalance_counts

_BIAS_MODELS = ("cnnwp", "vcapss", "vcapsd", "vcapst", "capsem")
# Each study, and its models unless the user names others
STUDIES = {
    "core": ("di", "dr", "cnnwp"),
    "routing": ("di", "dr"),
    "ablation": ("di",),
    "capture": _BIAS_MODELS,
    "imbalance": _BIAS_MODELS,
    "corruption": ("di", "dr", "cnnwp"),
}
# Narrow copies of the core models, with three seeds. They have no chapter, and lend their variance to other studies.
REPEATS = "repeats"
EXTERNAL = "external"  # the core runs, scored on any other sources but not probed
# The runs that the first paper's claims about two studies need, under the core study's recipe and with no probes
FULL_WIDTH = {"routing": "full-routing", "ablation": "full-ablation"}
CORE_PROBES = ("reconstruction", "clusters", "layers", "saliency", "size")
WITHOUT_CHAPTERS = (REPEATS, EXTERNAL, *FULL_WIDTH.values())
SMALL_SET = 5000  # training rows
MOST_SHIPPED_SEEDS = 5


def study_names(studies: str | Iterable[str]) -> tuple[str, ...]:
    """Checked names in the book's order, from a list, from "core,routing" or from "all"."""
    names = [name.strip() for name in (studies.split(",") if isinstance(studies, str) else studies)]
    chosen = {choose("study", name, [*STUDIES, "all", *WITHOUT_CHAPTERS]) for name in names}
    chosen |= set(STUDIES) if "all" in chosen else set()
    return tuple(name for name in (*STUDIES, *WITHOUT_CHAPTERS) if name in chosen)


def reported(studies: str | Iterable[str]) -> tuple[str, ...]:
    """`study_names` for a report. Corruptions test the core study's models, so they bring that study with them."""
    names = study_names(studies)
    return study_names([*names, "core"]) if "corruption" in names else names


def network(name: str) -> ModelSpec:
    return ModelSpec(choose("model", name, layouts.MODELS), routings=default_routings(name))


def why_not(study: str, model: AnyModel) -> str | None:
    """Why a study leaves this model out, if it does."""
    if study == "ablation" and not (model.removable or model.own):
        return "the ablation removes the layers of di, and those that an architecture of yours names in `keep`"
    if study in ("imbalance", REPEATS) and model.pretrained:
        return "the study retrains each model, and this one came trained"
    if study in ("routing", "capture") and layouts.backbone(model):
        return "the study trains whole networks, and this one's backbone is frozen"
    if study == "routing":
        routed = model.origin != "built" if isinstance(model, OwnModel) else layouts.routing(model.name)
        return None if routed else "it has no routing iterations"
    return None


@dataclass(frozen=True)
class Plan:
    card: Card
    profile: Profile
    models: tuple[AnyModel, ...] = ()
    options: Options = DEFAULTS
    finished: frozenset[str] | None = None  # if given, the keys of the only runs to plan after a first seed
    external: tuple[str, ...] = ()  # the probes that score other sources

    def candidates(self, study: str) -> tuple[AnyModel, ...]:
        """Thumbnails lose most of a large image, so those also get the backbone that searched them for copies."""
        names = STUDIES.get(study, STUDIES["core"])
        is_large = names == STUDIES["core"] and study != REPEATS and "changed" in self.card.audit.get("duplicates", ())
        return self.models or tuple(map(network, (*names, layouts.SEARCHES_FOR_COPIES) if is_large else names))

    def jobs(self, study: str) -> list[Job]:
        """A study's runs. Probes look at the first seed's model, except for the capture study's curves."""
        if self.card.present is not None and study not in ("core", EXTERNAL):
            raise InputError(f"The {study} study needs one class for each image, and these have several findings.")
        make = getattr(self, f"_{choose('study', study, [*STUDIES, *WITHOUT_CHAPTERS])}".replace("-", "_"))
        kind = study.removeprefix("full-")
        jobs = [job for model in self.candidates(kind) if not why_not(kind, model) for job in make(model)]
        for job in jobs:
            if job.spec.model.pretrained and self.options.folds:
                raise InputError(f"Folds retrain each model, and {job.spec.model.name!r} came trained. Leave them out.")
        return jobs

    def merged_jobs(self, studies: str | Iterable[str]) -> list[Job]:
        """The runs that these studies need. One that they share is listed once, with all its probes."""
        merged: dict[str, Job] = {}
        for study in study_names(studies):
            for job in self.jobs(study):
                earlier = merged.get(job.spec.key, job)
                merged[job.spec.key] = replace(job, probes=tuple(dict.fromkeys(earlier.probes + job.probes)))
        return list(merged.values())

    def _core(self, model: AnyModel) -> Iterator[Job]:
        recipe = self.profile.core
        if self._training_rows <= SMALL_SET:
            recipe = replace(recipe, seeds=max(recipe.seeds, self.profile.small_set_seeds))
        for job in self._folded(model, recipe, () if self.card.present is not None else CORE_PROBES):
            yield job if job.spec.data.fold else replace(job, probes=(*job.probes, *self.external))

    def _corruption(self, model: AnyModel) -> Iterator[Job]:
        first, *others = self._external(model)
        yield replace(first, probes=("corruption", *first.probes))
        yield from (job for job in others if job.probes)

    def _external(self, model: AnyModel) -> Iterator[Job]:
        return (replace(job, probes=self.external) for job in self._core(model) if not job.spec.data.fold)

    def _repeats(self, model: AnyModel) -> Iterator[Job]:
        return self._seeded(model, replace(self.profile.sweeps, seeds=3), ())

    def _routing(self, model: AnyModel) -> Iterator[Job]:
        """A model that can't be trained with other numbers of iterations only has its couplings probed."""
        if isinstance(model, OwnModel) and model.origin not in ("routed", "swept"):
            yield replace(next(self._core(model)), probes=("routing",))
            return
        sweeps, repeated = self.profile.sweeps, self.profile.repeated_routings or self.profile.routings
        for routings in self.profile.routings:
            recipe = sweeps if routings in repeated else replace(sweeps, seeds=1)
            yield from self._folded(replace(model, routings=routings), recipe, ("routing",) if routings == 3 else ())

    def _ablation(self, model: AnyModel) -> Iterator[Job]:
        if not model.removable:
            yield replace(next(self._core(model)), probes=("silenced",))
            return
        for without in layouts.ablations(model):
            probes = () if without else ("silenced",)
            yield from self._folded(replace(model, without=without), self.profile.sweeps, probes)

    def _full_routing(self, model: AnyModel) -> Iterator[Job]:
        for routings in (1, 3, 9):
            yield from self._seeded(replace(model, routings=routings), replace(self.profile.core, seeds=3), ())

    def _full_ablation(self, model: AnyModel) -> Iterator[Job]:
        for without in (without for without in layouts.ablations(model) if len(without) < 2):
            yield from self._seeded(replace(model, without=without), replace(self.profile.core, seeds=3), ())

    def _capture(self, model: AnyModel) -> Iterator[Job]:
        recipe = self._sized(model, self.profile.capture)
        for sampling in ("plain",) if model.pretrained else CAPTURE:
            for job in self._seeded(model, recipe, (), sampling):
                yield replace(job, probes=("curves",))
        if self.profile.plain_capture and not model.pretrained:  # with no canvas, there is no need for a stride
            yield from self._seeded(model, replace(recipe, stride=1, held_out=0), ())

    def _imbalance(self, model: AnyModel) -> Iterator[Job]:
        # All three sets get the balanced one's schedule, so that they differ in their images alone.
        rows = int(imbalance_counts(self.card)[1]["balanced"].sum())
        recipe = self._sized(model, self.profile.imbalance)
        for sampling in IMBALANCE:
            yield from self._seeded(model, recipe, (), sampling, rows=rows)

    def _sized(self, model: AnyModel, recipe: Recipe) -> Recipe:
        """A network keeps its ordinary sizes if they are asked for, or if the images are too small for larger ones."""
        ordinary = replace(recipe, enlarged=())
        if isinstance(model, OwnModel) or model.name not in recipe.enlarged:
            return ordinary
        fits = layouts.fits(replace(model, enlarged=True), self.card.shape, len(self.card.classes))
        return recipe if fits and not self.options.ordinary_sizes else ordinary

    @property
    def _training_rows(self) -> int:
        return int((self.card.parts == TRAIN).sum())

    def _folded(self, model: AnyModel, recipe: Recipe, probes: tuple[str, ...]) -> Iterator[Job]:
        """Under cross-validation, in every fold. The probes look at the first."""
        for fold in range(self.options.folds or 1):
            yield from self._seeded(model, recipe, () if fold else probes, fold=fold)

    def _seeded(
        self,
        model: AnyModel,
        recipe: Recipe,
        probes: tuple[str, ...],
        sampling: str = "plain",
        fold: int = 0,
        rows: int = 0,
    ) -> Iterator[Job]:
        data = DataSpec(
            self.card.fingerprint, self.card.split, self.options.folds or 0, fold, sampling, recipe.held_out
        )
        if model.pretrained:
            yield Job(RunSpec(model, TrainSpec(epochs=0), data), probes, self.profile.sample)
            return
        if layouts.backbone(model):
            recipe = replace(self.profile.heads, seeds=recipe.seeds)
            data = replace(data, originals="×".join(map(str, self.card.audit.get("original_size", ()))))
        if isinstance(model, ModelSpec):
            model = replace(model, width=recipe.width, stride=recipe.stride, enlarged=model.name in recipe.enlarged)
        training = recipe.training(model.name, rows or self._training_rows, self.options)
        training = TrainSpec(epochs=0) if model.is_fitted else training
        for seed in range(self.options.seeds or (recipe.seeds if self.finished is None else MOST_SHIPPED_SEEDS)):
            spec = RunSpec(model, training, data, seed)
            if not seed or self.finished is None or spec.key in self.finished:
                yield Job(spec, () if seed else probes, self.profile.sample)
