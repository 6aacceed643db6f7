"""How notebooks show things: figures, tables, findings, sentences and explorers. Users' text always stays text."""

from capsnb.display.controls import Slider
from capsnb.display.decision import explore_decision
from capsnb.display.explorer import explore
from capsnb.display.house import house_and_boat
from capsnb.display.notes import show_each, stand_in, where_possible
from capsnb.display.outputs import in_short, remark, say, show

__all__ = [
    "Slider",
    "explore",
    "explore_decision",
    "house_and_boat",
    "in_short",
    "remark",
    "say",
    "show",
    "show_each",
    "stand_in",
    "where_possible",
]
