"""The encoder that turns a user's table into a numeric matrix."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from mprank._core import Floats, Ints
from mprank._core.migrations import Migrated
from mprank._core.tables import (
    NUMBER,
    TEXT,
    as_numbers,
    check_no_nested_cells,
    count_rows,
    kind_of,
    take_rows,
)
from mprank._core.wrapping import Data
from mprank._encoding._high_cardinality import HighCardinalityEncoder
from mprank._encoding._levels import find_levels, infer_kind, level_codes, warn_if_all_unseen
from mprank._encoding._matrix import Matrix, MatrixLike, is_sparse
from mprank._encoding._quantiles import apply_quantile_transforms, fit_quantile_transforms
from mprank._encoding._target import RidgeTargetEncoder

MAX_LEVELS = 2_000  # for a plain encoder, where each level becomes a dense column
MAX_SMALL_CATEGORY = 40  # levels; a text column with more has high cardinality


class FeatureEncoder(Migrated, BaseEstimator):
    """Impute missing numbers by the mean, encode text, transform heavy tails, and standardise.

    Dates are converted to days. Text is one-hot encoded: missing values form a level of their own,
    and an unseen level sets no indicator. High-cardinality columns (large categories and free
    text) come last, and make the output sparse until :meth:`condense` target-encodes them.

    This is not a ``TransformerMixin``, so a global ``transform_output`` cannot change its output.

    Parameters
    ----------
    standardize : bool, default=True
        Whether to replace heavy-tailed columns by their quantiles, and to centre and scale. A
        column that is mostly zero is scaled by the size of its other entries, so that rare levels
        and rare words are not inflated; in sparse input it is not centred.
    plain : bool, default=False
        Whether to encode high-cardinality columns like small categories, with dense indicators.
    """

    def __init__(self, standardize: bool = True, plain: bool = False) -> None:
        self.standardize = standardize
        self.plain = plain

    def fit(self, X: MatrixLike, y: object = None, sample_weight: Floats | None = None) -> Self:
        """Learn the levels, means and scales."""
        self.fit_transform(X, sample_weight=sample_weight)
        return self

    def fit_transform(
        self, X: MatrixLike, y: object = None, sample_weight: Floats | None = None
    ) -> Matrix:
        """Learn the levels, means and scales, and return the encoded rows."""
        # The dictionaries are keyed by the column's position in X.
        self.levels_: dict[int, pd.Index] = {}
        self.high_cardinality_: dict[int, HighCardinalityEncoder] = {}
        self.kinds_: list[str] | None = None
        self.target_encoder_: RidgeTargetEncoder | None = None
        weights = np.ones(count_rows(X)) if sample_weight is None else sample_weight
        if isinstance(X, pd.DataFrame):
            check_no_nested_cells(X)
            self._fit_text_columns(take_rows(X, weights > 0))

        features = self._encode_low_cardinality(X)
        self.quantile_transforms_ = {}
        if self.standardize:
            self.quantile_transforms_ = fit_quantile_transforms(features, weights)
        features = apply_quantile_transforms(features, self.quantile_transforms_)
        self.mean_, self.scale_, density = _column_statistics(features, weights / weights.sum())
        self.centred_ = self.standardize and not is_sparse(features)
        # These are centred in sparse input too. That at most doubles the stored entries, and a
        # column such as a year needs it.
        self.dense_columns_ = np.flatnonzero(density >= 0.5)
        features = self._impute_and_scale(features)
        return self._append_high_cardinality(features, X, warn=False)

    def condense(self, data: Data) -> Matrix:
        """Target-encode each high-cardinality column, here and in later calls of ``transform``.

        ``data.X`` must be the output of ``fit_transform``.
        """
        if not self.high_cardinality_:
            return data.X
        self.target_encoder_ = RidgeTargetEncoder(self.high_cardinality_widths())
        return self.target_encoder_.fit_transform(data)

    def transform(self, X: MatrixLike) -> Matrix:
        """Return a float array, or a CSR matrix for sparse or high-cardinality input."""
        if isinstance(X, pd.DataFrame):
            check_no_nested_cells(X)
        features = self._encode_low_cardinality(X)
        features = apply_quantile_transforms(features, self.quantile_transforms_)
        features = self._impute_and_scale(features)
        features = self._append_high_cardinality(features, X, warn=True)
        if self.target_encoder_ is None:
            return features
        return self.target_encoder_.transform(features)

    def get_feature_names_out(self, input_features: Iterable[Hashable]) -> NDArray[np.object_]:
        """Name the encoded columns, given the names of the original ones."""
        input_names = list(input_features)
        names = []
        for position in self._low_cardinality_positions():
            name = input_names[position]
            if position in self.levels_:
                names += [f"{name}={level}" for level in self.levels_[position]]
            else:
                names.append(str(name))
        for position, encoder in self.high_cardinality_.items():
            name = input_names[position]
            if self.target_encoder_ is None:
                names += encoder.feature_names(name)
            else:
                names.append(f"{name} (expected class)")
        return np.array(names, dtype=object)

    def sources(self) -> Ints:
        """For each encoded column, return the position of the original column."""
        positions = self._low_cardinality_positions()
        widths = [len(self.levels_[i]) if i in self.levels_ else 1 for i in positions]
        if self.target_encoder_ is None:
            widths += self.high_cardinality_widths()
        else:
            widths += [1] * len(self.high_cardinality_)
        return np.repeat([*positions, *self.high_cardinality_], widths)

    def high_cardinality_widths(self) -> list[int]:
        """Return the number of sparse columns that encode each high-cardinality column."""
        return [encoder.width for encoder in self.high_cardinality_.values()]

    def _low_cardinality_positions(self) -> list[int]:
        n_extra_indicators = sum(len(levels) - 1 for levels in self.levels_.values())
        n_columns = len(self.mean_) - n_extra_indicators + len(self.high_cardinality_)
        return [i for i in range(n_columns) if i not in self.high_cardinality_]

    def _fit_text_columns(self, table: pd.DataFrame) -> None:
        self.kinds_ = [infer_kind(column) for _, column in table.items()]
        for position, kind in enumerate(self.kinds_):
            if kind != TEXT:
                continue
            column = table.iloc[:, position]
            levels = find_levels(column)
            if len(levels) > MAX_SMALL_CATEGORY and not self.plain:
                self.high_cardinality_[position] = HighCardinalityEncoder(column, levels)
            elif len(levels) > MAX_LEVELS:
                raise ValueError(
                    f"Column {column.name!r} has {len(levels):,} different texts; the limit is "
                    f"{MAX_LEVELS:,} where each needs a dense column. Leave it out or merge rare "
                    "levels; in run, pass raw=True."
                )
            else:
                self.levels_[position] = levels

    def _encode_low_cardinality(self, X: MatrixLike) -> Matrix:
        """Encode the numbers and small categories as a new matrix, which later steps may modify."""
        if not isinstance(X, pd.DataFrame) and not self.levels_ and not self.high_cardinality_:
            finite = True if is_sparse(X) else "allow-nan"
            features = check_array(
                X, accept_sparse="csr", dtype=np.float64, copy=True, ensure_all_finite=finite
            )
            if is_sparse(features):
                features.sum_duplicates()
            return features
        table = pd.DataFrame(X)
        if table.empty:
            raise ValueError(f"X is empty: it has {len(table)} rows and {table.shape[1]} columns.")
        blocks = [self._encode_column(i, column) for i, (_, column) in enumerate(table.items())]
        return np.concatenate(blocks, dtype=np.float64).T

    def _encode_column(self, position: int, column: pd.Series) -> Floats | NDArray[np.bool_]:
        """Return an array of shape (n_encoded_columns, n_rows)."""
        if position in self.high_cardinality_:
            return np.empty((0, len(column)))
        if position in self.levels_:
            levels = self.levels_[position]
            codes = level_codes(column, levels)
            warn_if_all_unseen(column, codes, levels)
            return np.arange(len(levels))[:, None] == codes
        # Without recorded kinds, every column that has no levels was numeric in training.
        kind = self.kinds_[position] if self.kinds_ else kind_of(column)
        return as_numbers(column, NUMBER if kind == TEXT else kind)[None]

    def _append_high_cardinality(self, features: Matrix, X: MatrixLike, warn: bool) -> Matrix:
        if not self.high_cardinality_:
            return features
        table = pd.DataFrame(X)
        blocks = [sparse.csr_array(features)]
        for position, encoder in self.high_cardinality_.items():
            blocks.append(encoder.transform(table.iloc[:, position], warn))
        return sparse.hstack(blocks, format="csr")

    def _impute_and_scale(self, features: Matrix) -> Matrix:
        if is_sparse(features):
            if not self.centred_:
                return self._scale_sparse(features) if self.standardize else features
            features = features.toarray()  # affordable, since the training rows were dense
        np.copyto(features, self.mean_, where=np.isnan(features))
        if not self.standardize:
            return features
        if self.centred_:
            features -= self.mean_
        else:
            features[:, self.dense_columns_] -= self.mean_[self.dense_columns_]
        features /= self.scale_
        return features

    def _scale_sparse(self, features: sparse.csr_array) -> sparse.csr_array:
        if len(self.dense_columns_):
            means = np.zeros((1, features.shape[1]))
            means[0, self.dense_columns_] = self.mean_[self.dense_columns_]
            sparse_means = type(features)(means)
            repeated_means = sparse_means[np.zeros(features.shape[0], dtype=int)]
            features = features - repeated_means
        features.data /= self.scale_[features.indices]
        return features


def _column_statistics(X: Matrix, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each column's mean, scale and density (fraction of non-zeros). Weights sum to 1.

    The scale is the standard deviation over the root of the density, or 1 for a constant column.
    """
    if is_sparse(X):
        mean = weights @ X
        std = np.sqrt(np.maximum(weights @ X.power(2) - mean**2, 0))
        density = weights @ (X != 0)
        rounding_error = 1e-7
    else:
        moments = [_dense_moments(column, weights) for column in X.T]
        mean, std, density = np.reshape(moments, (-1, 3)).T
        rounding_error = 1e-13
    varies = std > rounding_error * np.abs(mean)
    scale = np.divide(std, np.sqrt(density), out=np.ones(len(mean)), where=varies)
    return mean, scale, density


def _dense_moments(column: Floats, weights: Floats) -> tuple[float, float, float]:
    """Return the mean, standard deviation and density of a column that may have missing values."""
    column = np.ascontiguousarray(column)
    known = ~np.isnan(column)
    if not known.all():
        column, weights = column[known], weights[known]
    largest = np.abs(column).max(initial=0)
    if largest == 0 or not weights.any():
        return 0.0, 0.0, 0.0
    column = column / largest  # so that squares neither overflow nor underflow
    mean = weights @ column / weights.sum()
    std = np.sqrt(weights @ (column - mean) ** 2)
    density = 1 - weights @ (column == 0)
    return largest * mean, largest * std, float(density)
