"""Held-out scores of every method, how they compare, and what the best leans on."""

from __future__ import annotations

from collections.abc import Callable
from math import comb, sqrt
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

from mprank._core import Floats
from mprank._core.folds import Aligned, OutOfFold, cross_fit
from mprank._core.wrapping import Data
from mprank._encoding import FeatureEncoder
from mprank.metrics import c_index
from mprank.rankers import METHODS
from mprank.report._rows import Graded
from mprank.report._training import Training
from mprank.stats import Interval, c_index_interval, compare

ALPHA = 0.05
# Each row is scored once, but also trains the fits that score the others. Where methods are alike,
# or have nothing to learn, every pair of rows thus counts twice, and the variance doubles.
SHARED_TRAINING = sqrt(2)
MOST_SHUFFLED = 30  # columns, since each costs a scoring of all the others
_SHUFFLED_ROWS = 1000, 3000  # the fewest and the most


def cross_validate(
    data: Training, models: dict[str, Any], doubts: list[str], begin: Callable[[str], None]
) -> tuple[pd.DataFrame, Any, list[Aligned]]:
    """Return each method's held-out scores, best first; the best fitted on all rows; its folds."""
    scores, c, failure = {}, {}, None
    held = data.rows.take(np.flatnonzero(data.folds >= 0))
    for name, model in models.items():
        begin(name)
        try:
            final, found = _cross_fit(name, model, data, doubts)
            held_out = found.scores[np.argsort(found.rows)]
            c[name] = c_of(held, held_out)
        except Exception as error:  # a user's estimator may raise anything
            failure = error
            doubts.append(f"The method {name} failed and is not in the comparison: {_brief(error)}")
            continue
        scores[name] = held_out
        if max(c, key=c.__getitem__) == name:
            best = final, found.models
    if failure and not scores:
        raise ValueError(f"Every method failed, the last with {_brief(failure)}") from failure
    order = sorted(c, key=lambda name: -c[name])
    return pd.DataFrame(scores)[order], *best


def _cross_fit(name: str, model: Any, data: Training, doubts: list[str]) -> tuple[Any, OutOfFold]:
    rows = data.rows
    given = Data(rows.X, rows.y, rows.weights, rows.queries, rows.clusters)
    if data.monotone:
        model.set_params(monotone=data.monotone)
    try:
        return cross_fit(model, given, data.splits)
    except (ValueError, TypeError) as error:
        if name in METHODS or not (data.schema.levels or rows.X.isna().any(axis=None)):
            raise
        # Large categories come out sparse unless plain, and not every estimator takes that.
        tagged = hasattr(model, "__sklearn_tags__")
        encoder = FeatureEncoder(plain=not (tagged and get_tags(model).input_tags.sparse))
        found = cross_fit(make_pipeline(encoder, model), given, data.splits)
        doubts.append(
            f"The method {name} could not take the table as it is ({_brief(error)}), so it got "
            "standardised numbers, with text encoded and gaps filled."
        )
        return found


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


def c_of(rows: Graded, score: Floats) -> float:
    """The C-index, within queries if there are any."""
    return c_index(rows.y, score, sample_weight=rows.weights, groups=rows.queries)


def interval(rows: Graded, score: Any, stretch: float, tries: int = 1) -> tuple[float, ...]:
    """C and its interval, whose low end allows for having picked the best of ``tries``."""
    plain = picked = c_index_interval(rows.grades.array, score, **rows.pairing)
    if tries > 1:
        level = 1 - ALPHA / tries
        picked = c_index_interval(rows.grades.array, score, confidence=level, **rows.pairing)
    low, high = (_stretched(c.estimate, c, stretch)[end] for end, c in enumerate((picked, plain)))
    return plain.estimate, max(low, 0), high


def lead(rows: Graded, a: Any, b: Any, stretch: float, tries: int = 1) -> tuple[float, ...]:
    """How far the C of ``a`` is above that of ``b``, and the ends of the paired interval."""
    gap = compare(rows.grades.array, a, b, confidence=1 - ALPHA / tries, **rows.pairing)
    return gap.difference, *_stretched(gap.difference, gap, stretch)


def _stretched(centre: float, ends: Interval | Any, stretch: float) -> tuple[float, float]:
    low, high = (centre + stretch * (end - centre) for end in (ends.low, ends.high))
    return max(low, -1), min(high, 1)


def compare_methods(held: Graded, scores: pd.DataFrame) -> pd.DataFrame:
    """One row a method, best first: C with its interval, and how far it is behind the best."""
    # The best was picked after looking, so any pair of methods could have been the one tested.
    best, tries = scores.iloc[:, 0], max(1, comb(scores.shape[1], 2))
    rows: dict[str, tuple[Any, ...]] = {}
    for name, score in scores.items():
        behind = lead(held, best, score, SHARED_TRAINING, tries) if rows else (0.0, 0.0, 0.0)
        own = interval(held, score, SHARED_TRAINING, 1 if rows else scores.shape[1])
        rows[name] = (*own, *behind, behind[1] > 0)
    columns = ["c_index", "low", "high", "behind", "behind_low", "behind_high", "really_behind"]
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="method"), columns)


def importance(data: Training, fits: list[Aligned], strength: pd.Series, seed: int) -> pd.Series:
    """The fall in held-out C when one column's cells are shuffled among the rows, largest first.

    Only the columns of most ``strength`` are shuffled; the others get NaN.
    """
    random = np.random.default_rng(seed)
    sample = _sample(data, random)
    rows, folds = data.rows.take(sample), np.unique(data.folds[data.folds >= 0])
    names = strength.nlargest(MOST_SHUFFLED).index
    order = random.permutation(len(sample))
    if rows.weights is not None:
        order = random.choice(len(sample), len(sample), p=rows.weights / rows.weights.sum())
    scores = np.empty((len(names) + 1, len(sample)))
    for k, fit in zip(folds, fits, strict=True):
        if not len(own := np.flatnonzero(data.folds[sample] == k)):
            continue
        # One table of the intact rows and of each shuffle, since a call costs more than a row.
        tables = rows.X.iloc[np.tile(own, len(scores))].reset_index(drop=True)
        for i, name in enumerate(names, 1):
            picked = [order[own] if turn == i else own for turn in range(len(scores))]
            tables[name] = rows.X[name].array[np.concatenate(picked)]
        scores[:, own] = fit.scores(tables).reshape(len(scores), -1)
    intact, *shuffled = (c_of(rows, score) for score in scores)
    falls = pd.Series(intact - np.array(shuffled), names, name="fall in C")
    return falls.reindex(strength.index).sort_values(ascending=False, kind="stable")


def _sample(data: Training, random: np.random.Generator) -> Any:
    """Some held-out rows: whole queries, or some of each class so that no rare one is missed."""
    held = np.flatnonzero(data.folds >= 0)
    rows, (fewest, most) = data.rows.take(held), _SHUFFLED_ROWS
    if rows.queries is None:
        turn = pd.Series(random.random(len(held))).groupby(rows.y)
        kept = (turn.rank() <= np.maximum(turn.transform("size") * most / len(held), 20)).to_numpy()
    else:
        mixed = pd.Series(rows.y).groupby(rows.queries).transform("nunique").to_numpy() > 1
        turn = np.where(mixed, random.random(rows.queries.max() + 1)[rows.queries], 2)
        kept = turn <= np.sort(turn[mixed])[:most][-1]
    return np.tile(held[kept], np.clip(fewest // kept.sum(), 1, 10))  # few rows need more shuffles
