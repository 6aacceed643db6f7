"""The one object that chapters open."""

from capsnb.study.study import Study

__all__ = ["Study"]
