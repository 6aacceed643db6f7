"""What an interval allows us to say. `rules` judges a method's claims, and `networks` words those about several."""

from capsnb.verdicts.rules import Claim, Finding, judge, pick, verdict

__all__ = ["Claim", "Finding", "judge", "pick", "verdict"]
