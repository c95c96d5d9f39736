"""Monotone constraints: the columns in which a score may only rise, or only fall."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from mprank._core import Ints
from mprank._core.tables import TEXT, as_rows, kind_of, match_levels
from mprank._core.text import find_column
from mprank.rankers._base import Ranker


class MonotoneRanker(Ranker):
    """A ranker with a ``monotone`` parameter.

    ``fit`` encodes ``_with_order(X)`` in place of X, and then obeys ``_signs()``.
    """

    monotone: Mapping[Any, int] | None
    _levels: Mapping[int, list[Any]] = {}  # of the constrained Categoricals, by column position

    def _with_order(self, X: Any) -> Any:
        """Check ``monotone``, and turn the ordered Categoricals that it names into numbers."""
        X = as_rows(X)
        self._stated = _read_signs(self.monotone, X)
        named = self._stated if isinstance(X, pd.DataFrame) else ()
        self._levels = {at: levels for at in named if (levels := _order_of(X.iloc[:, at]))}
        return self._numbered(X)

    def _signs(self) -> Ints | None:
        """The sign of each encoded column, or None if all are free."""
        if not self._stated:
            return None
        return np.array([self._stated.get(at, 0) for at in self.encoder_.sources()], dtype=np.intp)

    def _features(self, X: Any) -> Any:
        if self._levels:
            self._check_columns(X := as_rows(X), reset=False)
        return super()._features(self._numbered(X))

    def _numbered(self, X: Any) -> Any:
        """Replace levels by their positions. One that is not in the order counts as missing."""
        if not self._levels:
            return X
        table = pd.DataFrame(X).copy()
        for at, levels in self._levels.items():
            codes = match_levels(table.iloc[:, at], levels)
            table.isetitem(at, np.where(codes < 0, np.nan, codes))
        return table


def _read_signs(monotone: Any, X: Any) -> dict[int, int]:
    """The sign of each constrained column, by its position."""
    if monotone is None:
        return {}
    if not isinstance(monotone, Mapping):
        raise ValueError(
            "monotone must map columns to signs, such as {'debt': -1, 'income': 1}; "
            f"got {monotone!r}."
        )
    signs: dict[int, int] = {}
    for key, sign in monotone.items():
        if isinstance(sign, bool) or not isinstance(sign, Real) or sign not in (-1, 0, 1):
            raise ValueError(
                f"monotone gives {key!r} the sign {sign!r}. Use 1 if the score may only rise "
                "with the column, -1 if it may only fall, or 0 for no constraint."
            )
        for at in _positions(key, X):
            if signs.setdefault(at, int(float(sign))) != sign:
                raise ValueError(f"monotone gives the column {key!r} two signs. Keep one.")
    return {at: sign for at, sign in signs.items() if sign}


def _positions(key: Any, X: Any) -> list[int]:
    if isinstance(X, pd.DataFrame):
        name = find_column(key, X.columns, "monotone")
        return [at for at, column in enumerate(X.columns) if column == name]
    n_columns = X.shape[1] if X.ndim == 2 else 1
    if isinstance(key, bool) or not isinstance(key, Integral) or int(key) not in range(n_columns):
        raise ValueError(
            f"monotone names {key!r}, but X has no column names. Use a position from 0 to "
            f"{n_columns - 1}, or pass a DataFrame."
        )
    return [int(key)]


def _order_of(column: pd.Series) -> list[Any]:
    """An ordered Categorical's levels. Numbers, flags and dates need none."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return column.dtype.categories.tolist()
    if kind_of(column) == TEXT:
        raise ValueError(
            f"monotone names {column.name!r}, whose texts or categories have no order. Convert "
            "it to numbers or to an ordered Categorical, or leave it out of monotone."
        )
    return []
