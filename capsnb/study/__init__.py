"""The one object that methods read. Its evidence comes from an `Experiment` on images, or from `GivenScores`."""

from capsnb.study.study import Study

__all__ = ["Study"]
