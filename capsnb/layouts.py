"""The networks as plain data, so that their shapes and costs are known without starting TensorFlow.

To add a network, add a function from a spec and a class count to its stages, and name it in `NETWORKS`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, count, pairwise
from math import ceil, prod
from typing import Literal

from capsnb.runtime.errors import InputError, choose
from capsnb.runtime.messages import option
from capsnb.specs import DI_LAYERS, AnyModel, ModelSpec

DECODER_UNITS = (512, 1024)
PRETRAINED_SHAPE = (224, 224, 3)
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
StageKind = Literal[
    "conv", "twin", "norm", "pool", "dense", "softmax", "flat", "backbone", "mean",
    "primary", "routed", "poses", "em", "depthwise", "attention",
]  # fmt: skip


@dataclass(frozen=True)
class Backbone:
    """Someone else's trained network, without its classifier."""

    hub_name: str  # on Hugging Face
    revision: str  # the commit there
    sha256: str  # the start of its weights' hash
    grid: tuple[int, int, int]  # its output
    parameters: int
    operations: int
    seconds: float  # for one image, on two cores


BACKBONES = {
    "resnet18": Backbone(
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c",
        (7, 7, 512),
        11_176_512,
        3_627_122_688,
        0.02,
    ),
    "dinov2": Backbone(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed",
        (16, 16, 768),
        22_056_576,
        12_247_123_968,
        0.16,
    ),
}
SEARCHES_FOR_COPIES = "resnet18"


@dataclass(frozen=True)
class Stage:
    name: str
    # A "twin" is a convolution beside the stage before it, joined to it along the height.
    kind: StageKind
    units: int = 0  # filters, dense units, capsule types or capsules
    kernel: int = 1  # 0 for "em" capsules that see every position
    stride: int = 1
    padding: str = "valid"
    dims: int = 1  # of one capsule
    # The starting scale: of the batch normalisation in primary capsules (0 for none), or of the routing weights
    gain: float = 0.0


def scaled(units: int, width: float) -> int:
    """A count of filters, capsule types or dense units at this width."""
    return max(4, round(units * width))


def _di(spec: ModelSpec, classes: int) -> list[Stage]:
    twins = [name for name in DI_LAYERS[:2] if name not in spec.without]
    stages = [
        Stage(name, "twin" if place else "conv", scaled(125, spec.width), 7, spec.stride)
        for place, name in enumerate(twins)
    ]
    if twins:
        stages.append(Stage("joined", "norm"))
    if "conv3" not in spec.without:
        stages += [Stage("conv3", "conv", scaled(96, spec.width), 7), Stage("normalised", "norm")]
    return [
        *stages,
        Stage("primary", "primary", scaled(16, spec.width), 5, 2, dims=8, gain=0.5),
        Stage("classes", "routed", classes, dims=16, gain=0.45),
    ]


def _vector(gain: float, *hidden: tuple[int, int]) -> Callable[[ModelSpec, int], list[Stage]]:
    """Sabour's layout, with hidden routed layers of (capsules, dimensions)."""
    return lambda spec, classes: [
        Stage("conv1", "conv", scaled(256, spec.width), 9, spec.stride),
        Stage("primary", "primary", scaled(32, spec.width), 9, 2, dims=8, gain=gain),
        *(
            Stage(f"hidden{place}", "routed", scaled(units, spec.width), dims=dims, gain=1.5)
            for place, (units, dims) in enumerate(hidden, 1)
        ),
        Stage("classes", "routed", classes, dims=16, gain=0.75),
    ]


def _cnnwp(spec: ModelSpec, classes: int) -> list[Stage]:
    stages = []
    for place, filters in enumerate((256, 256, 128), 1):
        stride = spec.stride if place == 1 else 1
        stages.append(Stage(f"conv{place}", "conv", scaled(filters, spec.width), 5, stride, "same"))
        stages.append(Stage(f"pool{place}", "pool", kernel=2, stride=2))
    return [
        *stages,
        Stage("dense1", "dense", scaled(328, spec.width)),
        Stage("dense2", "dense", scaled(192, spec.width)),
        Stage("classes", "softmax", classes),
    ]


def _capsem(spec: ModelSpec, classes: int) -> list[Stage]:
    kernel, conv1, conv2, hidden2 = (7, 128, 256, 64) if spec.enlarged else (5, 64, 64, 16)
    return [
        Stage("conv1", "conv", scaled(conv1, spec.width), kernel, spec.stride),
        Stage("conv2", "conv", scaled(conv2, spec.width), 5, 2),
        Stage("normalised", "norm"),
        Stage("primary", "poses", scaled(8, spec.width), dims=17),  # a 4×4 pose and an activation
        Stage("hidden1", "em", scaled(16, spec.width), 3, 2, dims=17),
        Stage("hidden2", "em", scaled(hidden2, spec.width), 3, dims=17),
        Stage("classes", "em", classes, 0, dims=17),
    ]


def _efficient(spec: ModelSpec, classes: int) -> list[Stage]:
    """Its last convolution is never narrowed, since that holds the 16 capsules."""
    filters = [*(scaled(units, spec.width) for units in (32, 64, 64)), 128]
    stages = []
    for place, (units, kernel, stride) in enumerate(zip(filters, (5, 3, 3, 3), (spec.stride, 1, 1, 2), strict=True), 1):
        stages += [Stage(f"conv{place}", "conv", units, kernel, stride), Stage(f"normalised{place}", "norm")]
    return [*stages, Stage("primary", "depthwise", 16, dims=8), Stage("classes", "attention", classes, dims=16)]


def _head(spec: ModelSpec, classes: int) -> list[Stage]:
    """A linear layer or routed capsules, on the same features."""
    stride = PRETRAINED_SHAPE[0] // BACKBONES[spec.name.removesuffix("-caps")].grid[0]
    features = [Stage("backbone", "backbone", stride=stride), Stage("features", "mean"), Stage("normalised", "norm")]
    if not spec.name.endswith("-caps"):
        return [*features, Stage("flat", "flat"), Stage("classes", "softmax", classes)]
    primary = Stage("primary", "primary", scaled(32, spec.width), dims=8, gain=0.5)
    return [*features, primary, Stage("classes", "routed", classes, dims=16, gain=0.75)]


NETWORKS = {  # trained from nothing
    "di": _di,
    "dr": _vector(0.0),
    "cnnwp": _cnnwp,
    "vcapss": _vector(0.5),
    "vcapsd": _vector(0.5, (32, 12)),
    "vcapst": _vector(0.5, (64, 10), (32, 12)),
    "capsem": _capsem,
    "efficient": _efficient,
}
MODELS = NETWORKS | {f"{name}{head}": _head for name in BACKBONES for head in ("", "-caps")}


def backbone(model: AnyModel) -> str | None:
    """The frozen network under this one, if there is one."""
    name = model.name.removesuffix("-caps")
    return name if name in BACKBONES and not model.own else None


def has_capsules(model: AnyModel) -> bool:
    """Whether it is one of our capsule networks."""
    return isinstance(model, ModelSpec) and stages(model, 2)[-1].kind != "softmax"


def ablations(model: AnyModel) -> list[tuple[str, ...]]:
    """The sets of layers to leave out: none, each one and, where that leaves a third, each pair."""
    return [
        without
        for number in range(2 + (len(model.removable) == 3 and not model.is_fitted))
        for without in combinations(model.removable, number)
    ]


def has_decoder(layout: list[Stage]) -> bool:
    return layout[-1].kind in ("routed", "attention") and layout[0].kind != "backbone"


def routing(name: str) -> str | None:
    """How a network's class capsules are routed: "routed" (dynamically) or "em". None if it has none, or isn't ours."""
    kind = stages(ModelSpec(name), 2)[-1].kind if name in MODELS else None
    return kind if kind in ("routed", "em") else None


def learning_rate(name: str) -> float:
    return 0.003 if routing(name) == "em" else 0.001


def stages(spec: ModelSpec, classes: int) -> list[Stage]:
    return MODELS[choose("model", spec.name, MODELS)](spec, classes)


@dataclass(frozen=True)
class Cost:
    """One stage's size. Operations are for one image in the plain formulation, and a multiply-add counts as two."""

    name: str
    shape: tuple[int, ...]
    parameters: int
    operations: int
    floats: int  # in the largest tensor that one image needs

    @property
    def shape_text(self) -> str:
        return "×".join(map(str, self.shape))


def costs(spec: ModelSpec, shape: tuple[int, ...], classes: int) -> list[Cost]:
    """Each stage's cost, the decoder's last. Images too small for the kernels are refused."""
    if not fits(spec, shape, classes):
        side = next(side for side in count(1) if fits(spec, (side, side, shape[2]), classes))
        longer = ceil(side * max(shape[:2]) / min(shape[:2]))
        raise InputError(
            f"Images of {shape[0]}×{shape[1]} are too small for the kernels of {spec.name}. "
            f"The smallest size that works is {side}×{side}: use {option('size', longer)}."
        )
    return _walk(spec, shape, classes)


def fits(spec: ModelSpec, shape: tuple[int, ...], classes: int) -> bool:
    return all(min(cost.shape) > 0 for cost in _walk(spec, shape, classes))


def _walk(spec: ModelSpec, image: tuple[int, ...], classes: int) -> list[Cost]:
    found: list[Cost] = []
    layout = stages(spec, classes)
    for stage in layout:
        found.append(_cost(stage, found[-1].shape if found and stage.kind != "twin" else image, spec))
    if has_decoder(layout):
        sizes = [classes * layout[-1].dims, *(scaled(units, spec.width) for units in DECODER_UNITS), prod(image)]
        weights = sum(a * b for a, b in pairwise(sizes))
        found.append(Cost("decoder", image, weights + sum(sizes[1:]), 2 * weights, prod(image)))
    return found


def _cost(stage: Stage, source: tuple[int, ...], spec: ModelSpec) -> Cost:
    name, kind, units, dims, routings = stage.name, stage.kind, stage.units, stage.dims, spec.routings
    if kind == "backbone":
        frozen = BACKBONES[str(backbone(spec))]
        return Cost(name, frozen.grid, frozen.parameters, frozen.operations, prod(frozen.grid))
    if kind in ("mean", "flat"):
        return Cost(name, (1, 1, source[2]) if kind == "mean" else source[2:], 0, 0, source[2])
    if kind == "depthwise":
        return Cost(name, (units, dims), prod(source) + source[2], 2 * prod(source), prod(source))
    if kind == "attention":
        votes = source[0] * units * dims
        return Cost(name, (units, dims), votes * source[1] + source[0] * units, 2 * votes * (source[1] + 2), votes)
    if kind == "norm":
        return Cost(name, source, 4 * source[-1], 0, prod(source))
    if kind in ("dense", "softmax"):
        return Cost(name, (units,), (prod(source) + 1) * units, 2 * prod(source) * units, units)
    if kind == "routed":
        votes = source[0] * units * dims
        return Cost(name, (units, dims), votes * source[1], 2 * votes * (source[1] + 2 * routings - 1), votes)

    reach = stage.kernel - 1 if stage.padding == "valid" else 0
    height, width = (max(0, ceil((side - reach) / stage.stride)) if stage.kernel else 1 for side in source[:2])
    if kind == "pool":
        return Cost(name, (height, width, source[2]), 0, 0, height * width * source[2])
    if kind == "em":
        votes = height * width * (stage.kernel**2 or source[0] * source[1]) * source[2] * units * 16
        parameters = max(1, stage.kernel**2) * source[2] * units * 16 + 2 * units
        return Cost(name, (height, width, units, dims), parameters, votes * (8 + 8 * routings), 4 * votes)

    filters = units * dims
    weights = stage.kernel**2 * source[2] * filters
    shape = {
        "conv": (height, width, units),
        "twin": (2 * height, width, units),
        "primary": (height * width * units, dims),
        "poses": (height, width, units, dims),
    }[kind]
    parameters = weights + filters + (4 * dims if stage.gain else 0)
    return Cost(name, shape, parameters, 2 * height * width * weights, prod(shape))
