"""How chapters show things: figures, tables, sentences, verdicts and explorers. Users' text always stays text."""

from capsnb.explorers import notes
from capsnb.explorers.controls import Slider
from capsnb.explorers.explorer import explore
from capsnb.explorers.outputs import claim_cards, say, show, table, verdicts

__all__ = ["Slider", "claim_cards", "explore", "notes", "say", "show", "table", "verdicts"]
