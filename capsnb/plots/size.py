"""Where a network's parameters and operations lie."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from capsnb.layouts import Cost
from capsnb.plots.style import figure, label

_PARTS = {
    "convolutions": "#332288",
    "primary capsules": "#44aa99",
    "routed or dense layers": "#ddcc77",
    "decoder": "#bbbbbb",
}


def by_part(networks: Mapping[str, Sequence[Cost]], title: str = "") -> Figure:
    """Each network's parameters, and the operations of one prediction, split by the part that they belong to."""
    fig, axes = figure(1, 2, height=1.5 + 0.4 * len(networks), sharey=True)
    for ax, count in zip(axes, ("parameters", "operations"), strict=True):
        for row, costs in enumerate(networks.values()):
            total = 0.0
            for part, tint in _PARTS.items():
                used = (part, count) != ("decoder", "operations")  # a prediction skips the decoder
                millions = used * sum(getattr(cost, count) for cost in costs if _part(cost.name) == part) / 1e6
                ax.barh(row, millions, 0.65, left=total, color=tint, label=None if row else part)
                total += millions
            ax.annotate(
                f"{total:,.{2 * (total < 100)}f}", (total, row), (3, 0), textcoords="offset points", va="center"
            )
        ax.set(xlabel=f"{count.capitalize()}, in millions", xlim=(0, 1.25 * ax.dataLim.x1))
    axes[0].set_yticks(range(len(networks)), map(label, networks))
    axes[0].invert_yaxis()
    fig.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    fig.suptitle(title, size=10.5)
    return fig


def _part(stage: str) -> str:
    if stage.startswith(("hidden", "dense", "classes")):
        return "routed or dense layers"
    return {"primary": "primary capsules", "decoder": "decoder"}.get(stage, "convolutions")
