"""How much work each profile does."""

from dataclasses import dataclass, replace

from capsnb import layouts
from capsnb.options import DEFAULTS, Options
from capsnb.specs import TrainSpec

SHORTEST_EPOCH = 40  # steps, so that batch statistics settle even on a tiny set
LITTLE_DATA = 3000  # training rows


@dataclass(frozen=True)
class Recipe:
    """The size and schedule of one study's runs."""

    width: float
    images: int  # shown in all, or 0 for the published schedule
    epochs: tuple[int, int] = (4, 12)  # the fewest and the most
    batch: int = 32
    learning_rate: float = 0.002
    seeds: int = 1
    stride: int = 1  # of the first convolution
    held_out: int = 0  # the most validation rows, and the most test rows, to score; 0 for all
    enlarged: tuple[str, ...] = ()  # the networks that get their larger sizes
    shift: float = 0.0  # this and the next two are as in `TrainSpec`
    weight_decay: float = 0.0
    keeps_last: bool = False

    def training(self, network: str, rows: int, options: Options = DEFAULTS) -> TrainSpec:
        """The schedule for this many training rows. The learning rate falls to a tenth by the last epoch."""
        schedule = self._schedule(network, rows)
        if options.epochs:
            length = schedule.images and max(rows, SHORTEST_EPOCH * self.batch)
            decay = _decay(options.epochs) if self.images else schedule.decay
            schedule = replace(schedule, epochs=options.epochs, images=length, decay=decay)
        return replace(schedule, augment=options.augment, class_weights=options.class_weights)

    def _schedule(self, network: str, rows: int) -> TrainSpec:
        if not self.images:
            # Only the first paper gives a start, and stacked routing stays at chance from it.
            return TrainSpec(published=network in ("di", "dr"), learning_rate=layouts.learning_rate(network))
        fewest, most = self.epochs
        length = min(max(rows, SHORTEST_EPOCH * self.batch), self.images // fewest)
        epochs = min(most, self.images // length)
        rate = round(self.learning_rate * layouts.learning_rate(network) / layouts.learning_rate("di"), 6)
        schedule = TrainSpec(epochs, length, self.batch, rate, _decay(epochs))
        return replace(schedule, shift=self.shift, weight_decay=self.weight_decay, keeps_last=self.keeps_last)


def _decay(epochs: int) -> float:
    return round(0.1 ** (1 / max(epochs - 1, 1)), 3)


@dataclass(frozen=True)
class Profile:
    name: str
    core: Recipe
    sweeps: Recipe  # routing, ablation and repeats
    capture: Recipe
    imbalance: Recipe
    sample: int  # the most images that a probe looks at
    heads: Recipe  # on a frozen backbone, in any study
    routings: tuple[int, ...] = tuple(range(1, 10))
    repeated_routings: tuple[int, ...] = ()  # the only counts that get more than one seed, unless this is empty
    plain_capture: bool = False  # whether the capture study also trains each network on untransformed images
    small_set_seeds: int = 3  # of the core study, where a small set makes runs both cheap and noisy
    on_little_data: tuple[Recipe, Recipe] | None = None  # in place of `core` and `heads`

    def for_rows(self, training_rows: int) -> "Profile":
        """With the recipes that suit this much data."""
        if not self.on_little_data or training_rows > LITTLE_DATA:
            return self
        core, heads = self.on_little_data
        return replace(self, core=core, heads=heads)


_SMOKE = Recipe(0.05, 320, (2, 2), batch=16, held_out=200)
_PAPER = Recipe(1.0, 0, seeds=3)
_HEADS = Recipe(1.0, 200_000, (10, 20), learning_rate=0.01)
# A few dozen validation images can't tell one epoch from another. So these guard against overfitting in other ways.
_LITTLE = Recipe(0.25, 127_500, (4, 15), learning_rate=0.001, shift=0.07, weight_decay=1.0, keeps_last=True)
_LITTLE_HEADS = replace(_HEADS, learning_rate=0.003, weight_decay=3.0, keeps_last=True)
_PLAIN = Profile(
    "plain",
    core=Recipe(0.25, 68_000, (4, 8)),
    sweeps=Recipe(0.125, 18_000, (3, 3)),
    capture=Recipe(0.125, 24_000, (4, 6), stride=2, held_out=1000),
    imbalance=Recipe(0.125, 32_000, (3, 6)),
    sample=600,
    heads=_HEADS,
)

PROFILES = {
    profile.name: profile
    for profile in (
        Profile("smoke", _SMOKE, _SMOKE, replace(_SMOKE, stride=2), _SMOKE, 40, _SMOKE, (1, 3), small_set_seeds=1),
        replace(_PLAIN, name="quick", on_little_data=(_LITTLE, _LITTLE_HEADS)),
        _PLAIN,
        Profile(
            "reference",
            core=Recipe(1.0, 135_000, (4, 15), batch=50, learning_rate=0.0007),
            sweeps=Recipe(0.25, 80_000, (4, 8), seeds=3),
            capture=Recipe(0.25, 150_000, (10, 15), seeds=3, stride=2, held_out=2000, enlarged=("capsem",)),
            imbalance=Recipe(0.25, 100_000, (6, 12), seeds=3, held_out=4000, enlarged=("capsem",)),
            sample=1500,
            heads=_HEADS,
            repeated_routings=(1, 3, 9),
            plain_capture=True,
        ),
        Profile("paper", _PAPER, _PAPER, _PAPER, _PAPER, sample=1500, heads=_HEADS, plain_capture=True),
    )
}
