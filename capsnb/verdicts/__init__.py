"""What an interval allows us to say. `rules` judges a method's claims, and `networks` makes those about several."""

from capsnb.verdicts.records import Claim, Finding, pick
from capsnb.verdicts.rules import judge, verdict

__all__ = ["Claim", "Finding", "judge", "pick", "verdict"]
