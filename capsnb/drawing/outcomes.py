"""What becomes of a thousand cases, as a dot for each."""

import numpy as np
from matplotlib.figure import Figure

from capsnb.drawing.panels import Where, one_panel
from capsnb.drawing.style import styled

DOTS, ACROSS = 1000, 50
_LOOKS = {  # a colour, and whether the dot is filled
    "have it, and are found": ("#0072b2", True),
    "have it, and are missed": ("#b3261e", False),
    "don't, and get a false alarm": ("#e69f00", True),
    "don't, and are cleared": ("#cccccc", True),
}


def per_thousand(counts: np.ndarray) -> np.ndarray:
    """Whole numbers that add up, by the largest remainders.

    >>> per_thousand(np.array([1, 1, 1, 0])).tolist()
    [334, 333, 333, 0]
    """
    exact = DOTS * counts / counts.sum()
    whole = exact.astype(int)
    whole[np.argsort(whole - exact, kind="stable")[: DOTS - whole.sum()]] += 1
    return whole


@styled
def draw_outcomes(counts: np.ndarray, title: str, ax: Where = None) -> Figure:
    """`counts` are of those found, missed, falsely reported and cleared."""
    panels, panel = one_panel(ax, height=3.1)
    shares = per_thousand(counts)
    places = np.split(np.arange(DOTS), shares.cumsum()[:-1])
    for (words, (tint, is_filled)), own, count in zip(_LOOKS.items(), places, counts, strict=True):
        number = "under 1" if count and not len(own) else len(own)
        across, down = np.divmod(own, DOTS // ACROSS)
        face = tint if is_filled else "white"
        panel.plot(across, -down, "o", color=tint, mfc=face, markersize=5.5, mew=1.4, label=f"{number} {words}")
    panel.set_axis_off()
    panel.set_title(title, size=12)
    panel.margins(0.015, 0.04)
    panels.legend("outside lower center", ncols=2, fontsize=12, markerscale=1.6, handletextpad=0.1)
    return panels.figure
