"""Monotone constraints: columns in which the score may only increase, or only decrease."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from numbers import Integral, Real

import numpy as np
import pandas as pd

from mprank._core import Ints
from mprank._core.tables import TEXT, as_rows, kind_of, match_levels
from mprank._core.text import find_column
from mprank._encoding import Matrix, MatrixLike
from mprank.rankers._base import Ranker


class MonotoneRanker(Ranker):
    """A ranker with a ``monotone`` parameter.

    A subclass's ``fit`` encodes the output of ``_fit_monotone(X)`` instead of X, and must then
    respect ``_monotone_signs()``.
    """

    monotone: Mapping[Hashable, int] | None
    # The levels of each constrained Categorical, by column position.
    _ordered_levels: Mapping[int, list[Hashable]] = {}

    def _fit_monotone(self, X: MatrixLike) -> MatrixLike:
        """Check ``monotone``, and convert the ordered Categoricals that it names to numbers."""
        rows = as_rows(X)
        self._column_signs = _check_monotone(self.monotone, rows)
        ordered_levels = {}
        if isinstance(rows, pd.DataFrame):
            for position in self._column_signs:
                levels = _levels_in_order(rows.iloc[:, position])
                if levels:
                    ordered_levels[position] = levels
        self._ordered_levels = ordered_levels
        return self._levels_to_codes(rows)

    def _monotone_signs(self) -> Ints | None:
        """Return the sign of each encoded column, or None if no column is constrained."""
        if not self._column_signs:
            return None
        signs = [self._column_signs.get(position, 0) for position in self.encoder_.sources()]
        return np.array(signs, dtype=np.intp)

    def _encode(self, X: MatrixLike) -> Matrix:
        X = self._validate_X(X, reset=False)
        return self.encoder_.transform(self._levels_to_codes(X))

    def _levels_to_codes(self, X: MatrixLike) -> MatrixLike:
        """Replace ordered levels by their positions. An unseen level becomes a missing value."""
        if not self._ordered_levels:
            return X
        table = pd.DataFrame(X).copy()
        for position, levels in self._ordered_levels.items():
            codes = match_levels(table.iloc[:, position], levels)
            table.isetitem(position, np.where(codes < 0, np.nan, codes))
        return table


def _check_monotone(monotone: object, X: Matrix | pd.DataFrame) -> dict[int, int]:
    """Return the sign of each constrained column, by its position."""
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
        for position in _column_positions(key, X):
            if position in signs and signs[position] != sign:
                raise ValueError(f"monotone gives the column {key!r} two signs. Keep one.")
            signs[position] = int(float(sign))
    return {position: sign for position, sign in signs.items() if sign != 0}


def _column_positions(key: Hashable, X: pd.DataFrame) -> list[int]:
    if isinstance(X, pd.DataFrame):
        name = find_column(key, X.columns, "monotone")
        return [position for position, column in enumerate(X.columns) if column == name]
    n_columns = X.shape[1] if X.ndim == 2 else 1
    if isinstance(key, bool) or not isinstance(key, Integral) or int(key) not in range(n_columns):
        raise ValueError(
            f"monotone names {key!r}, but X has no column names. Use a position from 0 to "
            f"{n_columns - 1}, or pass a DataFrame."
        )
    return [int(key)]


def _levels_in_order(column: pd.Series) -> list[Hashable]:
    """Return an ordered Categorical's levels, or an empty list for numbers, flags and dates."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return column.dtype.categories.tolist()
    if kind_of(column) == TEXT:
        raise ValueError(
            f"monotone names {column.name!r}, whose texts or categories have no order. Convert "
            "it to numbers or to an ordered Categorical, or leave it out of monotone."
        )
    return []
