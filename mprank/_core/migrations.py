"""All migrations of stored files: what earlier releases wrote, and how it is read today.

Saved rankers name their classes by module. When such a class moves, add its old module to
``MOVED_MODULES``. When a fitted object gains an attribute, add it to ``ADDED_ATTRIBUTES``, with
the value that keeps an old object's predictions.
"""

from __future__ import annotations

import inspect
import os
from pathlib import Path
from typing import Any

EARLIER_RELEASES = ("0.1.0", "0.2.0")  # each has a folder of stored files under tests/released

MOVED_MODULES = {
    "mprank.rankers._features": "mprank._encoding._encoder",
    "mprank.rankers._frank_hall": "mprank.rankers._decomposition",
    "mprank.rankers._lpc": "mprank.rankers._decomposition",
    "mprank.rankers._stack_members": "mprank.rankers._stacked",
    "mprank.rankers._tails": "mprank._encoding._tails",
    "mprank.rankers._wide": "mprank._encoding._wide",
    "mprank.report._schema": "mprank.report._columns",
    "_loss": "sklearn._loss._loss",  # as older versions of scikit-learn pickle it
}

ADDED_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "FeatureEncoder": {"kinds_": None, "tails_": {}, "wide_": {}, "full_": [], "condenser_": None},
    "GaussianProcessRanker": {"_training_range": None},
    "KernelRankSVM": {"_training_range": None},
    "Members": {"by_query": (), "condenser": None},
    "StackedRanker": {"_calibration": None},
    "SupportVectorRanker": {"_training_range": None},
    "TableRanker": {"_grader": None, "_effects": None, "_query": "", "_missing": {}},
    "ThresholdClassifier": {"_cuts_predictions": True, "_calibration": None},
    "_View": {"training_range": None},
}


class Migrated:
    """Base class of saved objects whose attributes have changed between releases."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _migrate_state(type(self), state)
        if parent_setstate := getattr(super(), "__setstate__", None):
            parent_setstate(state)  # scikit-learn's, which checks its own version
        else:
            self.__dict__.update(state)


def _migrate_state(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    migrated = _parameter_defaults(cls)
    for base in cls.__mro__:
        if base.__module__.startswith("mprank."):
            migrated |= ADDED_ATTRIBUTES.get(base.__name__, {})
    migrated |= state
    # Up to 0.2 the order was stored as classes_, which is now derived from ordered_classes_.
    if "classes_" in migrated and isinstance(getattr(cls, "classes_", None), property):
        migrated["ordered_classes_"] = migrated.pop("classes_")
    return migrated


def _parameter_defaults(cls: type) -> dict[str, Any]:
    """A parameter that was added after an object was saved takes its default."""
    parameters = inspect.signature(cls).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def has_pieces_without_origin(result_folder: Path) -> bool:
    """Whether the folder was last written by 0.1, whose pieces do not say what computed them."""
    newest = max(result_folder.glob("pieces/*.json"), key=os.path.getmtime, default=None)
    if newest is None:
        return False
    content = newest.read_bytes()
    return b'"checksum"' in content and b'"origin"' not in content
