"""From a raw table to numbers, for the rankers. Nothing here is public."""

from mprank._encoding._encoder import MAX_LEVELS, FeatureEncoder
from mprank._encoding._wide import Condenser

__all__ = ["MAX_LEVELS", "Condenser", "FeatureEncoder"]
