"""Ranking with ordered classes."""

from mprank import rankers
from mprank._version import __version__
from mprank.rankers import *  # noqa: F403

__all__ = ["__version__"]
__all__ += rankers.__all__
