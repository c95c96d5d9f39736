"""Checks of scores, weights, groups and counts, with errors that name the row and the mend."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mprank._core import Floats, Ints
from mprank._core.tables import as_pandas


def as_vector(values: Any, name: str, n_rows: int | None = None) -> NDArray[Any]:
    """Return one value a row as an array; a single column counts as such."""
    array = np.asarray(values := as_pandas(values))
    if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
        array = np.asarray(values, dtype=object)  # keeps a NaN among text from becoming "nan"
    elif (
        isinstance(values, list | tuple) and array.dtype.kind == "f" and (abs(array) >= 2**53).any()
    ):
        array = np.asarray(values, dtype=object)  # keeps large integers among floats exact
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} should be a 1d array, one value a row; got shape {array.shape}.")
    if n_rows is not None and len(array) != n_rows:
        raise ValueError(f"Lengths differ: {name} has {len(array)} rows, the labels {n_rows}.")
    if len(array) == 0:
        raise ValueError(f"{name} is empty: there are no rows.")
    return array


def check_scores(y_score: ArrayLike, n_rows: int | None, name: str = "y_score") -> NDArray[Any]:
    """Return scores as numbers. Those that floats would round stay exact, so they do not tie."""
    dtype = getattr(y_score := as_pandas(y_score), "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        y_score = pd.Series(pd.Categorical(y_score).codes).replace(-1, np.nan)
    score = _numbers(as_vector(y_score, name, n_rows), name)
    if score.dtype.kind == "f" and np.isnan(score.min()):
        raise ValueError(
            f"{name} is NaN in row {np.argmax(np.isnan(score))}. Drop the row or give it a score."
        )
    return score


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    """Return finite, non-negative weights, or None where none were given."""
    if sample_weight is None:
        return None
    weights = _numbers(as_vector(sample_weight, "sample_weight", n_rows), "sample_weight")
    weights = weights.astype(np.float64)
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        raise ValueError(
            f"sample_weight is {weights[bad][0]} in row {np.argmax(bad)}; "
            "weights must be finite and not negative."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero in every row; some weights must be above zero.")
    return weights


def check_groups(groups: ArrayLike | None, n_rows: int, name: str = "groups") -> Ints | None:
    """Return query or cluster ids as 0, 1, ... in order of first appearance, or None."""
    if groups is None:
        return None
    # Without the hint, pandas sizes its table for as many groups as there are rows.
    ids = pd.factorize(as_vector(groups, name, n_rows), size_hint=1024)[0]
    if ids.min() < 0:
        raise ValueError(
            f"{name} is missing in row {np.argmin(ids)}; every row needs a {name[:-1]}."
        )
    return ids


def check_row_order(**arguments: Any) -> None:
    """Refuse pandas objects whose rows pair up differently by position and by index."""
    indexes = [
        (k, v.index) for k, v in arguments.items() if isinstance(v, pd.Series | pd.DataFrame)
    ]
    for name, index in indexes[1:]:
        first, own = indexes[0]
        alike = len(own) == len(index) and own.nlevels == index.nlevels
        if alike and not own.equals(index) and index.isin(own).all() and own.isin(index).all():
            raise ValueError(
                f"{first} and {name} have the same index in different orders, so it is not clear "
                f"which rows belong together. To match by index, pass {name}.loc[{first}.index]; "
                f"to match by position, pass {name}.to_numpy()."
            )


def check_pairs(pairs: ArrayLike, n_rows: int) -> Ints:
    """Return (preferred row, other row) pairs as an integer array of shape (n_pairs, 2)."""
    array = np.asarray(pairs)
    if array.ndim != 2 or array.shape[1] != 2 or len(array) == 0:
        raise ValueError(
            "pairs must be a non-empty list of (preferred row, other row); "
            f"got shape {array.shape}."
        )
    if array.dtype.kind not in "iu":
        raise ValueError(f"pairs must hold row positions as integers; got {array.dtype}.")
    outside = ((array < 0) | (array >= n_rows)).any(axis=1)
    if outside.any():
        raise ValueError(
            f"Pair {np.argmax(outside)} is {tuple(array[outside][0].tolist())}: an index is out "
            f"of range, since the rows run from 0 to {n_rows - 1}."
        )
    same = array[:, 0] == array[:, 1]
    if same.any():
        raise ValueError(
            f"Pair {np.argmax(same)} prefers row {array[same][0, 0]} to itself; drop that pair."
        )
    return array.astype(np.intp)


def check_count(value: Any, name: str, least: int = 1) -> int:
    """Return a whole number that is at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def check_positive(value: Any, name: str) -> float:
    """Return a finite number above zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a number above zero; got {value!r}.")
    return float(value)


def check_seed(seed: Any) -> int:
    """Return a seed that NumPy and scikit-learn both take."""
    if check_count(seed, "seed", least=0) >= 2**32:
        raise ValueError(f"seed must be below 2**32; got {seed}.")
    return int(seed)


def _numbers(values: NDArray[Any], name: str) -> NDArray[Any]:
    if values.dtype.kind in "iufb":
        return values
    if values.dtype.kind == "O":
        missing = pd.isna(values)
        if pd.api.types.infer_dtype(values[~missing]) not in ("string", "mixed", "mixed-integer"):
            values = np.array([v.item() if isinstance(v, np.number) else v for v in values], object)
            rounded = np.where(missing, np.nan, values).astype(float)
            return rounded if missing.any() or (rounded.astype(object) == values).all() else values
    raise ValueError(f"{name} must hold real numbers; it starts {values[:3].tolist()}.")
