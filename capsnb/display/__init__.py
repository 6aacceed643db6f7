"""How notebooks show things: figures, tables, findings, sentences and explorers. Users' text always stays text."""

from capsnb.display.controls import Slider
from capsnb.display.explorer import explore
from capsnb.display.notes import stand_in, where_possible
from capsnb.display.outputs import say, show

__all__ = ["Slider", "explore", "say", "show", "stand_in", "where_possible"]
