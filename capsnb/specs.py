"""What to run: frozen records, and the keys made from them."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, Literal

Json = dict[str, Any]  # an object in summary.json, or in a stored record
Origin = Literal["trained", "built", "routed", "fitted", "swept"]
DI_LAYERS = ("conv1", "conv2", "conv3")
# Raise this when the same spec would train a different model. Stored runs stay readable under their old keys.
RECIPE = 1
# Each module of `capsnb.probes`. Raise its number when it would store something else.
PROBES = {
    "reconstruction": 1,
    "clusters": 1,
    "layers": 1,
    "saliency": 1,
    "size": 1,
    "routing": 1,
    "silenced": 1,
    "curves": 1,
    "corruption": 1,
    "external": 1,  # named "external-TAG", for each other source
}


@dataclass(frozen=True)
class ModelSpec:
    """One of our networks."""

    name: str
    width: float = 1.0
    routings: int = 3
    without: tuple[str, ...] = ()  # the ones of conv1, conv2 and conv3 that `di` is built without
    stride: int = 1  # of the first convolution
    enlarged: bool = False  # `capsem` with the larger sizes that let it keep up with the other networks
    own: ClassVar[bool] = False
    pretrained: ClassVar[bool] = False
    is_fitted: ClassVar[bool] = False

    @property
    def removable(self) -> tuple[str, ...]:
        """The layers that the ablation takes out."""
        return DI_LAYERS if self.name == "di" else ()

    @classmethod
    def from_json(cls, stored: Json) -> "ModelSpec":
        stated = {one.name: stored[one.name] for one in fields(cls) if one.name in stored}
        stated["without"] = tuple(stated["without"])
        return cls(**stated)

    def to_json(self) -> Json:
        return asdict(self) | {"own": ""}


@dataclass(frozen=True)
class OwnModel:
    """A user's model, or their function that builds one. The store keeps evidence and weights, and never code."""

    name: str
    # It came "trained", or capsnb trains what is "built" by a function, which is "routed" if it has such layers.
    # Or the user's own code has it "fitted", and "swept" if that takes a number of routing iterations.
    origin: Origin
    fingerprint: str  # changes whenever the model does
    routings: int = 3
    without: tuple[str, ...] = ()  # those of `removable` that it is built without
    removable: tuple[str, ...] = field(default=(), compare=False)  # the layers in its `keep`, or else its variants
    own: ClassVar[bool] = True
    width: ClassVar[float] = 1.0  # it is never narrowed

    @property
    def pretrained(self) -> bool:
        return self.origin == "trained"

    @property
    def is_fitted(self) -> bool:
        return self.origin in ("fitted", "swept")

    @property
    def tag(self) -> str:
        """How files refer to it."""
        return f"{self.origin}-{self.fingerprint}"

    @classmethod
    def from_json(cls, stored: Json) -> "OwnModel":
        (origin, fingerprint), layers = stored["own"].split("-"), (stored["without"], stored.get("removable", ()))
        return cls(stored["name"], origin, fingerprint, stored["routings"], *map(tuple, layers))

    def to_json(self) -> Json:
        network = ModelSpec(self.name, routings=self.routings, without=self.without)
        return network.to_json() | {"own": self.tag, "removable": self.removable}


AnyModel = ModelSpec | OwnModel


@dataclass(frozen=True)
class TrainSpec:
    epochs: int = 100
    images: int = 0  # an epoch's length, or 0 for one pass over the training rows
    batch: int = 100
    learning_rate: float = 0.001
    decay: float = 0.9  # the learning rate's factor from one epoch to the next
    patience: int = 10
    published: bool = False  # the first paper's start: inputs in 0..1 and small routing weights
    augment: bool = False
    class_weights: bool = False
    shift: float = 0.0  # the most that a training image is moved, as a share of its side, unless it is augmented
    weight_decay: float = 0.0  # at each step, the matrices lose this times the learning rate, as a share
    keeps_last: bool = False  # the last epoch's weights, and not those that did best on the validation rows


@dataclass(frozen=True)
class DataSpec:
    fingerprint: str
    split: str = "image"
    folds: int = 0
    fold: int = 0
    # "plain"; for capture bias "uniform" or "sparse-NAME"; for imbalance "balanced", "imbalanced" or "control"
    sampling: str = "plain"
    held_out: int = 0  # the most validation rows, and the most test rows, to score; 0 for all
    originals: str = ""  # their size, such as "256×256", for a network that reads the images at more than the card's


@dataclass(frozen=True)
class RunSpec:
    model: AnyModel
    training: TrainSpec
    data: DataSpec
    seed: int = 0

    @property
    def key(self) -> str:
        return digest([RECIPE, _stated(self)])

    @property
    def title(self) -> str:
        """What tells this run from the others of its study."""
        model, data = self.model, self.data
        parts = [
            model.name,
            model.without and ("" if model.is_fitted else "without ") + " and ".join(model.without),
            model.routings != default_routings(model.name) and f"routings {model.routings}",
            data.sampling != "plain" and data.sampling,
            data.folds and f"fold {data.fold + 1}",
            self.seed and f"seed {self.seed}",
        ]
        return ", ".join(str(part) for part in parts if part)

    @classmethod
    def from_json(cls, stored: Json) -> "RunSpec":
        model = (OwnModel if stored["model"]["own"] else ModelSpec).from_json(stored["model"])
        return cls(model, TrainSpec(**stored["training"]), DataSpec(**stored["data"]), stored["seed"])

    def to_json(self) -> Json:
        return asdict(self) | {"model": self.model.to_json()}


@dataclass(frozen=True)
class Job:
    """A run, and the probes to make on its model."""

    spec: RunSpec
    probes: tuple[str, ...] = ()
    sample: int = 0  # the most images that a probe looks at

    def probe_key(self, name: str) -> str:
        version = PROBES[name.partition("-")[0]]
        return f"{self.spec.key}-{name}-{digest([version, self.sample])[:6]}"


def default_routings(network: str) -> int:
    return 2 if network == "capsem" else 3


def digest(value: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _stated(spec: Any) -> Any:
    """The fields that differ from their defaults, so that adding a field changes no existing key."""
    if isinstance(spec, OwnModel):
        return _stated(ModelSpec(spec.name, routings=spec.routings, without=spec.without)) | {"own": spec.tag}
    if not is_dataclass(spec):
        return spec
    return {f.name: _stated(getattr(spec, f.name)) for f in fields(spec) if getattr(spec, f.name) != f.default}
