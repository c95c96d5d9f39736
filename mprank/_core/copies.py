"""Distinguish copies of one observation from independent observations that are equal.

A method that tunes its own hyperparameters needs the true sample size. If each row is entered
three times, a model that memorises the rows predicts every held-out copy. But in a table of a few
discrete columns, equal rows are different cases, and each adds information.

The labels distinguish the two cases: copies always have the same class, while independent rows with
equal features often do not.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mprank._core import Floats, Ints
from mprank._core.tables import TEXT, kind_of
from mprank._core.wrapping import Data

FEW_DISTINCT_ROWS = 20  # a table with at most this many is read as a frequency table


class _Repeats(NamedTuple):
    """The sets of rows that are equal in their features, class, query and cluster."""

    ids: Ints  # the set of each row
    totals: Floats  # the total weight of each set
    single_totals: Floats  # the totals of the sets that are assumed to be one observation


def weight_per_observation(data: Data) -> float:
    """Estimate how much weight, or how many rows, one independent observation has.

    It is 1 for distinct rows with no weights, and 3 if all are entered three times or have
    weight 3. Weights divided by it sum to about the effective sample size.
    """
    if data.weights is None:
        return _typical_weight(_find_repeats(data, np.ones(len(data.y))).single_totals)
    data = data.take(np.flatnonzero(data.weights))
    assert data.weights is not None
    return _typical_weight(_find_repeats(data, data.weights).single_totals)


def observation_ids(data: Data) -> Ints | None:
    """Give the copies of an observation one id, or return None if there are no copies.

    Only repeated rows are counted, since a row is held out whole whatever its weight.
    """
    repeats = _find_repeats(data, np.ones(len(data.y)))
    if repeats.single_totals.max() == 1:
        return None
    # A set that is too large to be one observation is split into several of the usual size.
    position_in_set = pd.Series(repeats.ids).groupby(repeats.ids).cumcount().to_numpy()
    part = position_in_set // round(_typical_weight(repeats.single_totals))
    part[repeats.totals[repeats.ids] <= repeats.single_totals.max()] = 0
    return _pair_ids(repeats.ids, part)


def merge_copies(data: Data) -> Data:
    """Replace the copies of each observation by one row that has their total weight."""
    ids = observation_ids(data)
    if ids is None:
        return data
    first_rows = np.unique(ids, return_index=True)[1]
    weights = np.bincount(ids, data.weights).astype(float)
    return data.take(first_rows)._replace(weights=weights)


def _find_repeats(data: Data, weights: Floats) -> _Repeats:
    feature_ids = _row_ids(data.X)
    n_distinct = feature_ids.max() + 1
    for other_ids in (data.groups, data.clusters):
        if other_ids is not None:
            feature_ids = _pair_ids(feature_ids, other_ids)
    ids = _pair_ids(feature_ids, data.y)
    totals = np.bincount(ids, weights).astype(float)
    if n_distinct <= FEW_DISTINCT_ROWS:
        return _Repeats(ids, totals, np.ones(1))

    # Sets that share their features with a set of another class show how often independent rows
    # coincide. That fraction of the sets, the heaviest, is assumed to hold several observations.
    first_rows = np.unique(ids, return_index=True)[1]
    features_of_set = feature_ids[first_rows]
    n_single = int(np.count_nonzero(np.bincount(features_of_set) == 1))
    if _is_single_text_column(data.X):  # its levels repeat even if each always has the same class
        n_single = 1
    return _Repeats(ids, totals, np.sort(totals)[: max(n_single, 1)])


def _typical_weight(weights: Floats) -> float:
    """The total weight over Kish's effective sample size, robust to a few very heavy rows."""
    cap = np.quantile(weights, 0.95, method="lower")
    relative = np.minimum(weights, cap) / cap
    return float(cap * (relative @ relative) / relative.sum())


def _is_single_text_column(X: object) -> bool:
    return isinstance(X, pd.DataFrame) and X.shape[1] == 1 and kind_of(X.iloc[:, 0]) == TEXT


def _row_ids(X: Any) -> Ints:
    """Number the distinct rows of X from 0, in order of first appearance."""
    if sparse.issparse(X):
        # A random projection serves as a hash of each row.
        keys = X @ np.random.default_rng(0).normal(size=X.shape[1])
        return pd.factorize(keys, use_na_sentinel=False)[0]
    table = pd.DataFrame(X.reshape(len(X), -1) if isinstance(X, np.ndarray) else X)
    if table.shape[1] == 0:
        return np.arange(len(table))
    try:
        return pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    except TypeError:  # unhashable cells such as dicts, which a user's estimator may accept
        return np.arange(len(table))


def _pair_ids(first: Ints, second: Ints) -> Ints:
    """Number the distinct pairs of two ids from 0."""
    return pd.factorize(first.astype(np.int64) * (int(second.max()) + 1) + second)[0]
