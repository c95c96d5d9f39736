"""Turning a user's table into numbers, learnt from the training rows alone."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from mprank._core import Floats, Ints
from mprank._core.diagnostics import UnseenLevelsWarning
from mprank._core.migrations import Migrated
from mprank._core.tables import (
    ABSENT,
    NUMBER,
    TEXT,
    UNSEEN,
    as_numbers,
    count_rows,
    kind_of,
    match_levels,
    refuse_nested_cells,
)
from mprank._core.text import MISSING, clean_text, format_list
from mprank._core.wrapping import Data
from mprank._encoding._tails import heavy_tails, pull_in
from mprank._encoding._wide import MISSING_LEVEL, Condenser, WideColumn

MAX_LEVELS = 2_000  # for a plain encoder, where each level becomes a dense column
MANY_LEVELS = 40  # a text column with more is wide
_FEW_LEVELS = 10  # so few values lose little by being levels, even if they are numbers


class FeatureEncoder(Migrated, BaseEstimator):
    """Fill missing numbers with the mean, encode text, pull in heavy tails, and standardise.

    Dates count as days. Each text level gets an indicator: a missing cell is a level of its own,
    and a level that training never saw sets none. Large categories and free text come last, and
    make the output sparse until :meth:`condense` sums each up in one column.

    Tails are pulled in only when standardising. A column that is mostly zero is scaled by the size
    of its other entries, so that rare levels and rare words are not blown up; in sparse input it
    is not centred. A ``plain`` encoder treats large categories like small ones.

    It is no ``TransformerMixin``, so that a global ``transform_output`` cannot change its output.
    """

    def __init__(self, standardize: bool = True, plain: bool = False) -> None:
        self.standardize = standardize
        self.plain = plain

    def fit(self, X: Any, y: Any = None, sample_weight: Floats | None = None) -> Self:
        """Learn levels, means and scales."""
        self.fit_transform(X, sample_weight=sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Floats | None = None) -> Any:
        """Learn levels, means and scales, and return the encoded rows."""
        self.levels_: dict[int, pd.Index] = {}  # by column position, for the small categories
        self.wide_: dict[int, WideColumn] = {}
        self.kinds_: list[str] | None = None
        self.condenser_: Condenser | None = None
        weights = np.ones(count_rows(X)) if sample_weight is None else sample_weight
        if isinstance(X, pd.DataFrame):
            refuse_nested_cells(X)
            self._learn_texts(X[weights > 0])
        numbers = self._to_numbers(X)
        self.tails_ = heavy_tails(numbers, weights) if self.standardize else {}
        numbers = pull_in(numbers, self.tails_)
        self.mean_, self.scale_, filled = _mean_and_scale(numbers, weights / weights.sum())
        self.centred_ = self.standardize and not sparse.issparse(numbers)
        # Centring these at most doubles a sparse matrix, and a column of years needs it.
        self.full_ = np.flatnonzero(filled >= 0.5)
        return self._with_wide(self._finish(numbers), X, warn=False)

    def condense(self, data: Data) -> Any:
        """From now on give one column for each wide one. ``data.X`` is what fitting returned."""
        if not self.wide_:
            return data.X
        self.condenser_ = Condenser(self.wide_widths())
        return self.condenser_.fit_transform(data)

    def transform(self, X: Any) -> Any:
        """Return the rows as a float array, or as a CSR matrix if they were sparse or are wide."""
        if isinstance(X, pd.DataFrame):
            refuse_nested_cells(X)
        numbers = self._finish(pull_in(self._to_numbers(X), self.tails_))
        numbers = self._with_wide(numbers, X, warn=True)
        return numbers if self.condenser_ is None else self.condenser_.transform(numbers)

    def get_feature_names_out(self, input_features: Any) -> NDArray[Any]:
        """Name the encoded columns, given the names of the original ones."""
        given, names = list(input_features), []
        for position in self._narrow():
            name, levels = given[position], self.levels_.get(position)
            names += [str(name)] if levels is None else [f"{name}={level}" for level in levels]
        for position, wide in self.wide_.items():
            name = given[position]
            names += [f"{name} (expected class)"] if self.condenser_ else wide.names(name)
        return np.array(names, dtype=object)

    def sources(self) -> NDArray[np.intp]:
        """For each encoded column, the position of the one original column that it comes from."""
        widths = [len(self.levels_[at]) if at in self.levels_ else 1 for at in self._narrow()]
        widths += [1] * len(self.wide_) if self.condenser_ else self.wide_widths()
        return np.repeat([*self._narrow(), *self.wide_], widths)

    def wide_widths(self) -> list[int]:
        """How many of the last encoded columns each wide column takes, before condensing."""
        return [wide.width for wide in self.wide_.values()]

    def _narrow(self) -> list[int]:
        n_narrow = len(self.mean_) - sum(len(levels) - 1 for levels in self.levels_.values())
        return [at for at in range(n_narrow + len(self.wide_)) if at not in self.wide_]

    def _learn_texts(self, table: pd.DataFrame) -> None:
        self.kinds_ = [_kind_to_encode(column) for _, column in table.items()]
        for position in (at for at, kind in enumerate(self.kinds_) if kind == TEXT):
            column = table.iloc[:, position]
            levels = _levels(column)
            if len(levels) > MANY_LEVELS and not self.plain:
                row_counts = np.bincount(_codes(column, levels), minlength=len(levels))
                self.wide_[position] = WideColumn(levels, row_counts)
            elif len(levels) > MAX_LEVELS:
                raise ValueError(
                    f"Column {column.name!r} has {len(levels):,} different texts; the limit is "
                    f"{MAX_LEVELS:,} where each needs a dense column. Leave it out or merge rare "
                    "levels; in run, pass raw=True."
                )
            else:
                self.levels_[position] = levels

    def _to_numbers(self, X: Any) -> Any:
        """A copy of the narrow columns, which later steps may change."""
        if not isinstance(X, pd.DataFrame) and not self.levels_ and not self.wide_:
            finite = True if sparse.issparse(X) else "allow-nan"
            numbers = check_array(
                X, accept_sparse="csr", dtype=np.float64, copy=True, ensure_all_finite=finite
            )
            if sparse.issparse(numbers):
                numbers.sum_duplicates()
            return numbers
        table = pd.DataFrame(X)
        if 0 in table.shape:
            raise ValueError(f"X is empty: it has {len(table)} rows and {table.shape[1]} columns.")
        blocks = [self._encode(i, column) for i, (_, column) in enumerate(table.items())]
        return np.concatenate(blocks, dtype=np.float64).T

    def _encode(self, position: int, column: pd.Series) -> NDArray[Any]:
        if position in self.wide_:
            return np.empty((0, len(column)))
        if (levels := self.levels_.get(position)) is not None:
            codes = _codes(column, levels)
            if _all_unseen(column, codes):
                _warn_of_unseen_levels(column, levels)
            return np.arange(len(levels))[:, None] == codes
        kind = self.kinds_[position] if self.kinds_ else kind_of(column).replace(TEXT, NUMBER)
        return as_numbers(column, kind)[None]

    def _with_wide(self, numbers: Any, X: Any, warn: bool) -> Any:
        if not self.wide_:
            return numbers
        blocks = [sparse.csr_array(numbers)]
        for position, wide in self.wide_.items():
            column = pd.DataFrame(X).iloc[:, position]
            codes = _codes(column, wide.levels)
            if warn and wide.words is None and _all_unseen(column, codes):
                _warn_of_unseen_levels(column, wide.levels, repeated_only=True)
            blocks.append(wide.encode(column, codes))
        return sparse.hstack(blocks, format="csr")

    def _finish(self, numbers: Any) -> Any:
        if sparse.issparse(numbers) and self.centred_:
            numbers = numbers.toarray()  # as narrow as the dense rows that it was fitted on
        if sparse.issparse(numbers):
            return self._finish_sparse(numbers) if self.standardize else numbers
        np.copyto(numbers, self.mean_, where=np.isnan(numbers))
        if self.centred_:
            numbers -= self.mean_
        elif self.standardize:
            numbers[:, self.full_] -= self.mean_[self.full_]
        if self.standardize:
            numbers /= self.scale_
        return numbers

    def _finish_sparse(self, numbers: Any) -> Any:
        if len(self.full_):
            means = np.zeros((1, numbers.shape[1]))
            means[0, self.full_] = self.mean_[self.full_]
            numbers = numbers - type(numbers)(means)[np.zeros(numbers.shape[0], dtype=int)]
        numbers.data /= self.scale_[numbers.indices]
        return numbers


def _kind_to_encode(column: pd.Series) -> str:
    """The column's kind, where measurements that are stored as text count as numbers.

    One cell such as "?" makes pandas read a whole column as text. Whole numbers with no such cell
    are text by the user's choice, and stay categories, as do codes with leading zeros.
    """
    kind = kind_of(column)
    if kind != TEXT or isinstance(column.dtype, pd.CategoricalDtype):
        return kind
    cells = pd.Series(column.dropna().unique(), dtype=object)
    if len(cells) <= _FEW_LEVELS:
        return TEXT
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    if numbers.isna().mean() > 0.5:
        return TEXT
    texts = cells.map(clean_text)
    is_marker = texts.isin(MISSING)
    words = cells[numbers.isna() & ~is_marker]
    if len(words) > len(cells) / 10 or texts.str.match(r"0\d").any():
        return TEXT
    if len(words):
        raise ValueError(
            f"Column {column.name!r} holds numbers, apart from {format_list(words, 3)}. Correct or "
            "empty those cells; or, if the numbers are codes, make the column a Categorical."
        )
    if is_marker.any() or (numbers % 1).any():
        return NUMBER
    warnings.warn(
        f"Column {column.name!r} holds whole numbers as text, so each value becomes a level. "
        "Convert it with pd.to_numeric if they are quantities, or else to a Categorical.",
        stacklevel=2,
    )
    return TEXT


def _levels(column: pd.Series) -> pd.Index:
    cells = column.astype(object).where(column.notna(), MISSING_LEVEL)
    return pd.Index(sorted(cells.unique(), key=str), dtype=object)


def _codes(column: pd.Series, known: pd.Index) -> Ints:
    """Each cell's position among the training levels, or a negative number."""
    levels = known.tolist()
    codes = match_levels(column, levels)
    if MISSING_LEVEL in levels:
        codes[codes == ABSENT] = levels.index(MISSING_LEVEL)
    return codes


def _all_unseen(column: pd.Series, codes: Ints) -> bool:
    return bool((codes == UNSEEN).all()) and column.nunique() > 1


def _warn_of_unseen_levels(
    column: pd.Series, levels: pd.Index, repeated_only: bool = False
) -> None:
    if repeated_only and levels.tolist() == [MISSING_LEVEL]:
        message = (
            f"Column {column.name!r} does not affect these rows: none of its training levels "
            "occurred in more than one row. Leave it out if it is an id."
        )
    else:
        which = " that occurred in more than one row" if repeated_only else ""
        message = (
            f"Column {column.name!r} has {format_list(column.unique(), 3)} and none of its "
            f"training levels{which}, {format_list(levels, 3)}, so it does not affect these rows. "
            "Write it as in training, or leave it out if it is an id."
        )
    warnings.warn(message, UnseenLevelsWarning, stacklevel=3)


def _mean_and_scale(numbers: Any, shares: Floats) -> tuple[Any, Any, Any]:
    """Each column's mean, its deviation over the root of its share of non-zeros, and that share."""
    if sparse.issparse(numbers):
        mean = shares @ numbers
        deviation = np.sqrt(np.maximum(shares @ numbers.power(2) - mean**2, 0))
        filled, noise = shares @ (numbers != 0), 1e-7
    else:
        moments = np.reshape([_moments(column, shares) for column in numbers.T], (-1, 3))
        (mean, deviation, filled), noise = moments.T, 1e-13
    varies = deviation > noise * np.abs(mean)
    scale = np.divide(deviation, np.sqrt(filled), out=np.ones(len(mean)), where=varies)
    return mean, scale, filled


def _moments(column: Floats, shares: Floats) -> tuple[float, ...]:
    column = np.ascontiguousarray(column)
    known = ~np.isnan(column)
    if not known.all():
        column, shares = column[known], shares[known]
    size = np.abs(column).max(initial=0)
    if size == 0 or not shares.any():
        return 0.0, 0.0, 0.0
    column = column / size  # the squares of very large or small numbers would leave the floats
    mean = shares @ column / shares.sum()
    return size * mean, size * np.sqrt(shares @ (column - mean) ** 2), 1 - shares @ (column == 0)
