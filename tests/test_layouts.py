import pytest

from capsnb import InputError, layouts
from capsnb.specs import ModelSpec


def total(name, what, shape=(28, 28, 3), **options):
    return sum(getattr(cost, what) for cost in layouts.costs(ModelSpec(name, **options), shape, 10))


def test_the_papers_parameter_counts():
    assert total("dr", "parameters") == 9_864_240
    assert total("di", "parameters") == 6_040_844
    assert total("dr", "parameters", (28, 28, 1)) == 8_215_568  # Sabour et al.'s 8.2 million on MNIST


def test_di_has_the_papers_shapes_and_conv3_is_most_of_its_work():
    costs = {cost.name: cost for cost in layouts.costs(ModelSpec("di"), (28, 28, 3), 10)}
    assert [costs[name].shape for name in ("joined", "conv3", "primary")] == [(44, 22, 125), (38, 16, 96), (1632, 8)]
    assert costs["conv3"].operations == 2 * 38 * 16 * 7 * 7 * 125 * 96


def test_width_never_scales_a_capsules_dimensions():
    stages = layouts.stages(ModelSpec("vcapst", width=0.01), 3)
    assert [(stage.units, stage.dims) for stage in stages[1:]] == [(4, 8), (4, 10), (4, 12), (3, 16)]


@pytest.mark.parametrize(("name", "side"), [("di", 17), ("dr", 17), ("cnnwp", 8), ("vcapst", 17), ("capsem", 21)])
def test_small_images_are_refused_with_the_smallest_size_that_works(name, side):
    with pytest.raises(InputError, match=f"smallest size that works is {side}×{side}"):
        total(name, "parameters", (side - 1, side - 1, 1))
    assert total(name, "parameters", (side, side, 1)) > 0
