"""Frozen backbones with their makers' weights, and the features that they give."""

from capsnb.nets.pretrained.backbone import Frozen
from capsnb.nets.pretrained.features import features

__all__ = ["Frozen", "features"]
