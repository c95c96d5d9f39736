"""Decomposing a score into one term a column, for the columns' effects and each row's reasons."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge

from mprank._core import Floats, Ints
from mprank._core.folds import finite_scores
from mprank._core.migrations import Migrated
from mprank._core.text import clean_text
from mprank._encoding import FeatureEncoder
from mprank.report._columns import pool_rare_levels

_MAX_REASONS = 3  # in each direction
_N_ROWS = 3_000  # that an approximation is fitted on, and as many again with shuffled columns
_KNOT_QUANTILES = np.linspace(0.005, 0.995, 9)
_MAX_LEVELS_SHOWN = 8
_MIN_REASON = 0.02  # in standard deviations of the scores


class Effects(Migrated):
    """What each column adds to a row's score, relative to the average row of ``X``.

    The score of a linear ranker or a sum of stumps is already additive, and its terms are
    ``exact``. Any other score is approximated by an additive model, which explains the share
    ``fidelity`` of its variance. Shuffling or blanking the columns in turn would take time
    quadratic in their number.
    """

    def __init__(
        self, model: BaseEstimator, X: pd.DataFrame, weights: Floats | None, seed: int
    ) -> None:
        random = np.random.default_rng(seed)
        sample = X
        if weights is not None:
            sample = X.iloc[random.choice(len(X), _N_ROWS, p=weights / weights.sum())]
        sample = sample.iloc[random.permutation(len(sample))[:_N_ROWS]]
        scores = finite_scores(model, sample)
        self.score_std = float(scores.std())

        self._terms: _ExactTerms | _ApproximateTerms = _ExactTerms(model)
        self.exact = False
        if _may_be_additive(model):
            terms = self._terms(sample)
            residuals = scores - terms.sum(axis=1)
            self.exact = bool(np.ptp(residuals) <= 1e-9 * np.abs(scores).max())
        if not self.exact:
            # The encoder needs each row once, or it would store a text that was sampled twice.
            distinct = X.loc[~X.index.duplicated() & X.index.isin(sample.index)]
            self._terms = _ApproximateTerms(model, sample, scores, distinct, random)
            terms = self._terms(sample)
        self._centre = terms.mean(axis=0)
        unexplained = (scores - terms.sum(axis=1)).var()
        self.fidelity = float(max(0, 1 - unexplained / scores.var())) if self.score_std else 1.0
        self.strength = pd.Series(terms.std(axis=0), X.columns)

    def terms(self, X: pd.DataFrame) -> pd.DataFrame:
        """One term for each cell."""
        return pd.DataFrame(self._terms(X) - self._centre, X.index, X.columns)

    def curves(self, X: pd.DataFrame, names: Iterable[str]) -> dict[str, pd.Series]:
        """These columns' terms, along the middle 96% of a number or for the commonest texts."""
        X = X.iloc[:: 1 + len(X) // _N_ROWS].reset_index(drop=True)
        terms = self.terms(X)
        curves = {}
        for name in names:
            by_value = terms[name].groupby(X[name], observed=True)
            means = by_value.mean()
            if X[name].dtype.kind == "f":
                low, high = X[name].quantile(0.02, "lower"), X[name].quantile(0.98, "higher")
                middle = means.loc[low:high]
                curves[name] = middle if len(middle) > 1 else means
            else:
                sizes = by_value.size()
                commonest = sizes[sizes > 1].nlargest(_MAX_LEVELS_SHOWN).index
                curves[name] = means[commonest].sort_values()
        return curves

    def reasons(self, X: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
        """For each row, the ``cells`` that raised and lowered its score most, as text."""
        terms = self.terms(X).to_numpy()
        names, written = cells.columns.tolist(), cells.to_numpy(object)
        digits = max(2, 1 - int(np.floor(np.log10(self.score_std or 1))))
        reasons = {}
        for title, sign in (("raised_by", 1), ("lowered_by", -1)):
            largest = np.argsort(-sign * terms, axis=1, kind="stable")[:, :_MAX_REASONS]
            reasons[title] = [
                "; ".join(
                    f"{names[i]} = {_short_text(row_cells[i])} ({row_terms[i]:+.{digits}f})"
                    for i in positions
                    if sign * row_terms[i] > _MIN_REASON * self.score_std
                )
                for row_cells, row_terms, positions in zip(
                    written, terms, largest.tolist(), strict=True
                )
            ]
        return pd.DataFrame(reasons, X.index).assign(
            reasons="exact" if self.exact else "approximate"
        )


def _short_text(cell: object) -> str:
    is_fraction = isinstance(cell, float) and cell % 1 > 0
    text = f"{cell:.7g}" if is_fraction else clean_text(cell)
    if len(text) > 30:
        return text[:29] + "…"
    return text or "empty"


def _may_be_additive(model: BaseEstimator) -> bool:
    is_linear = np.ndim(getattr(model, "coef_", 0)) == 1
    return hasattr(model, "encoder_") and (is_linear or hasattr(model, "stumps_"))


def _sum_by_source(
    encoded: Floats | sparse.csr_array, weights: Floats, sources: Ints, n_columns: int
) -> Floats:
    """Weight the encoded columns, and add up those that come from one column of the table."""
    positions = np.arange(len(weights)), sources
    terms = encoded @ sparse.csr_array((weights, positions), shape=(len(weights), n_columns))
    return terms.toarray() if sparse.issparse(terms) else terms


class _ExactTerms:
    """The terms of a linear ranker or a sum of stumps."""

    def __init__(self, model: BaseEstimator) -> None:
        self.model = model

    def __call__(self, X: pd.DataFrame) -> Floats:
        model = self.model
        sources = model.encoder_.sources()
        if not hasattr(model, "stumps_"):
            return _sum_by_source(model.encoder_.transform(X), model.coef_, sources, X.shape[1])
        terms = np.zeros(X.shape, order="F")
        previous = 0.0
        for column, scores in zip(model.stumps_["column"], model.staged_predict(X), strict=True):
            terms[:, sources[column]] += scores - previous
            previous = scores
        return terms


class _ApproximateTerms:
    """A ridge regression of the scores on a linear spline of each number, and on each text."""

    def __init__(
        self,
        model: BaseEstimator,
        X: pd.DataFrame,
        scores: Floats,
        distinct_rows: pd.DataFrame,
        random: np.random.Generator,
    ) -> None:
        self.numbers = {  # the knots of each numeric column, by position
            position: _knots(column)
            for position, (_, column) in enumerate(X.items())
            if column.dtype.kind == "f"
        }
        self.texts = [position for position in range(X.shape[1]) if position not in self.numbers]
        self.encoder = None
        if self.texts:
            texts = distinct_rows.iloc[:, self.texts]
            self.encoder = FeatureEncoder(standardize=False).fit(pool_rare_levels(texts))
        # Real rows alone could not show which of two correlated columns the model uses.
        shuffled = pd.DataFrame(
            {name: X[name].array[random.integers(len(X), size=_N_ROWS)] for name in X}
        )
        basis = sparse.vstack([self._basis(X), self._basis(shuffled)], format="csr")
        targets = np.r_[scores, finite_scores(model, shuffled)]
        row_weights = np.repeat([_N_ROWS / len(X), 1], [len(X), _N_ROWS])
        ridge = Ridge(solver="lsqr", tol=1e-5, max_iter=300)
        self.weights = ridge.fit(basis, targets, row_weights).coef_

    def __call__(self, X: pd.DataFrame) -> Floats:
        sources = [np.full(len(knots) + 1, position) for position, knots in self.numbers.items()]
        if self.encoder:
            sources.append(np.take(self.texts, self.encoder.sources()))
        return _sum_by_source(self._basis(X), self.weights, np.concatenate(sources), X.shape[1])

    def _basis(self, X: pd.DataFrame) -> sparse.csr_array:
        blocks = [
            _hat_basis(X.iloc[:, position].to_numpy(), knots)
            for position, knots in self.numbers.items()
        ]
        if self.encoder:
            blocks.append(sparse.csr_array(self.encoder.transform(X.iloc[:, self.texts])))
        return sparse.hstack(blocks, format="csr")


def _knots(column: pd.Series) -> Floats:
    known = column.dropna()
    if known.empty:
        return np.zeros(1)
    return np.unique(np.quantile(known, _KNOT_QUANTILES, method="nearest"))


def _hat_basis(values: Floats, knots: Floats) -> sparse.csr_array:
    """Divide each value between its two neighbouring knots. The last column marks a missing one."""
    position = np.where(np.isnan(values), len(knots), np.interp(values, knots, range(len(knots))))
    left = position.astype(int)
    right = np.minimum(left + 1, len(knots))
    shares = np.r_[1 - (position - left), position - left]
    rows = np.tile(np.arange(len(values)), 2)
    return sparse.csr_array((shares, (rows, np.r_[left, right])), (len(values), len(knots) + 1))
