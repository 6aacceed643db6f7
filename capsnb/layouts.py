"""The networks as plain data, so that their shapes and costs are known without starting TensorFlow.

To add a network, add a function from a spec and a class count to its stages, and name it in `NETWORKS`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, count, pairwise
from math import ceil, prod
from typing import Literal

from capsnb.errors import InputError, choose
from capsnb.specs import ModelSpec

DI_LAYERS = ("conv1", "conv2", "conv3")
ABLATIONS = [without for number in range(3) for without in combinations(DI_LAYERS, number)]  # the layers left out
DECODER_UNITS = (512, 1024)


@dataclass(frozen=True)
class Stage:
    name: str
    # A "twin" is a convolution beside the stage before it, joined to it along the height.
    kind: Literal["conv", "twin", "norm", "pool", "dense", "softmax", "primary", "routed", "poses", "em"]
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
    return [
        Stage("conv1", "conv", scaled(64, spec.width), 5, spec.stride),
        Stage("conv2", "conv", scaled(64, spec.width), 5, 2),
        Stage("normalised", "norm"),
        Stage("primary", "poses", scaled(8, spec.width), dims=17),  # a 4×4 pose and an activation
        Stage("hidden1", "em", scaled(16, spec.width), 3, 2, dims=17),
        Stage("hidden2", "em", scaled(16, spec.width), 3, dims=17),
        Stage("classes", "em", classes, 0, dims=17),
    ]


NETWORKS = {
    "di": _di,
    "dr": _vector(0.0),
    "cnnwp": _cnnwp,
    "vcapss": _vector(0.5),
    "vcapsd": _vector(0.5, (32, 12)),
    "vcapst": _vector(0.5, (64, 10), (32, 12)),
    "capsem": _capsem,
}


def routing(name: str) -> str | None:
    """How a network's class capsules are routed: "routed" (dynamically) or "em". None if it has none, or isn't ours."""
    kind = stages(ModelSpec(name), 2)[-1].kind if name in NETWORKS else None
    return kind if kind in ("routed", "em") else None


def learning_rate(name: str) -> float:
    return 0.003 if routing(name) == "em" else 0.001


def stages(spec: ModelSpec, classes: int) -> list[Stage]:
    return NETWORKS[choose("model", spec.name, NETWORKS)](spec, classes)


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
    if not _fits(spec, shape, classes):
        side = next(side for side in count(1) if _fits(spec, (side, side, shape[2]), classes))
        raise InputError(
            f"Images of {shape[0]}×{shape[1]} are too small for the kernels of {spec.name}. "
            f"The smallest size that works is {side}×{side}: use --size {ceil(side * max(shape[:2]) / min(shape[:2]))}."
        )
    return _walk(spec, shape, classes)


def _fits(spec: ModelSpec, shape: tuple[int, ...], classes: int) -> bool:
    return all(min(cost.shape) > 0 for cost in _walk(spec, shape, classes))


def _walk(spec: ModelSpec, image: tuple[int, ...], classes: int) -> list[Cost]:
    found: list[Cost] = []
    layout = stages(spec, classes)
    for stage in layout:
        found.append(_cost(stage, found[-1].shape if found and stage.kind != "twin" else image, spec.routings))
    if layout[-1].kind == "routed":
        sizes = [classes * layout[-1].dims, *(scaled(units, spec.width) for units in DECODER_UNITS), prod(image)]
        weights = sum(a * b for a, b in pairwise(sizes))
        found.append(Cost("decoder", image, weights + sum(sizes[1:]), 2 * weights, prod(image)))
    return found


def _cost(stage: Stage, source: tuple[int, ...], routings: int) -> Cost:
    name, kind, units, dims = stage.name, stage.kind, stage.units, stage.dims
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
