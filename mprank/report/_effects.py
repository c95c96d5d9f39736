"""A score taken apart into one term a column: the columns' effects, and each row's reasons."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import Ridge

from mprank._core import Floats
from mprank._core.folds import finite_scores
from mprank._core.text import as_text, clean_text
from mprank._encoding import FeatureEncoder

MOST_REASONS = 3  # in each direction
_ROWS = 3_000  # that an approximation learns from, and as many again with shuffled columns
_KNOTS = np.linspace(0.005, 0.995, 9)
_LEVELS = 8
_LEAST = 0.02  # of the scores' deviation; a smaller term is no reason


class Effects:
    """What each column adds to a row's score, against the average row of ``X``.

    A linear or stump ranker is such a sum, and its terms are ``exact``. Any other is imitated by
    one curve a column, which explains the share ``fidelity`` of the variance of its scores.
    Shuffling or blanking the columns in turn would cost the square of their number.
    """

    def __init__(self, model: Any, X: pd.DataFrame, weights: Floats | None, seed: int) -> None:
        random = np.random.default_rng(seed)
        if weights is not None:
            X = X.iloc[random.choice(len(X), _ROWS, p=weights / weights.sum())]
        X = X.iloc[random.permutation(len(X))[:_ROWS]]
        scores = finite_scores(model, X)
        self.spread = float(scores.std())
        self._sum: Any = _OwnTerms(model)
        terms = self._sum(X) if _OwnTerms.fits(model) else None
        self.exact = terms is not None and bool(
            np.ptp(scores - terms.sum(axis=1)) <= 1e-9 * np.abs(scores).max()
        )
        if terms is None or not self.exact:
            self._sum = _Imitation(model, X, scores, random)
            terms = self._sum(X)
        self._centre = terms.mean(axis=0)
        missed = (scores - terms.sum(axis=1)).var()
        self.fidelity = float(max(0, 1 - missed / self.spread**2)) if self.spread else 1.0
        self.strength = pd.Series(terms.std(axis=0), X.columns)

    def terms(self, X: pd.DataFrame) -> pd.DataFrame:
        """One term for each cell."""
        return pd.DataFrame(self._sum(X) - self._centre, X.index, X.columns)

    def shapes(self, X: pd.DataFrame, names: Any) -> dict[str, pd.Series]:
        """These columns' terms: along the middle 96% of a number, or for the commonest texts."""
        X = X.iloc[:: 1 + len(X) // _ROWS].reset_index(drop=True)
        terms, found = self.terms(X), {}
        for name in names:
            by_value = terms[name].groupby(X[name], observed=True)
            if X[name].dtype.kind == "f":
                ends = X[name].quantile(0.02, "lower"), X[name].quantile(0.98, "higher")
                middle = by_value.mean().loc[ends[0] : ends[1]]
                found[name] = middle if len(middle) > 1 else by_value.mean()
            else:
                found[name] = by_value.mean()[by_value.size().nlargest(_LEVELS).index].sort_values()
        return found

    def reasons(self, X: pd.DataFrame, cells: pd.DataFrame) -> dict[str, Any]:
        """For each row, the cells that raised and lowered its score most, as text."""
        terms, names = self.terms(X).to_numpy(), cells.columns.tolist()
        written, found = cells.to_numpy(object), {}
        digits = max(2, 1 - int(np.floor(np.log10(self.spread or 1))))
        for title, sign in (("raised_by", 1), ("lowered_by", -1)):
            largest = np.argsort(-sign * terms, axis=1, kind="stable")[:, :MOST_REASONS]
            found[title] = [
                "; ".join(
                    f"{names[at]} = {_short(row[at])} ({own[at]:+.{digits}f})"
                    for at in places
                    if sign * own[at] > _LEAST * self.spread
                )
                for row, own, places in zip(written, terms, largest.tolist(), strict=True)
            ]
        return found | {"reasons": "exact" if self.exact else "approximate"}


def _short(cell: Any) -> str:
    text = f"{cell:.7g}" if isinstance(cell, float) and cell % 1 > 0 else clean_text(as_text(cell))
    return (text if len(text) <= 30 else text[:29] + "…") or "empty"


def _by_source(encoded: Any, weights: Floats, sources: Any, n_columns: int) -> Floats:
    """Weigh the encoded columns, and add up those that come from one column of the table."""
    shape = len(weights), n_columns
    terms = encoded @ sparse.csr_array((weights, (np.arange(len(weights)), sources)), shape=shape)
    return terms.toarray() if sparse.issparse(terms) else terms


class _OwnTerms:
    def __init__(self, model: Any) -> None:
        self.model = model

    @staticmethod
    def fits(model: Any) -> bool:
        is_linear = np.ndim(getattr(model, "coef_", 0)) == 1
        return hasattr(model, "encoder_") and (is_linear or hasattr(model, "stumps_"))

    def __call__(self, X: pd.DataFrame) -> Floats:
        model, sources = self.model, self.model.encoder_.sources()
        if not hasattr(model, "stumps_"):
            return _by_source(model.encoder_.transform(X), model.coef_, sources, X.shape[1])
        terms, before = np.zeros(X.shape, order="F"), 0.0
        for column, scores in zip(model.stumps_["column"], model.staged_predict(X), strict=True):
            terms[:, sources[column]] += scores - before
            before = scores
        return terms


class _Imitation:
    """A ridge regression of the scores on a broken line in each number, and on each text."""

    def __init__(self, model: Any, X: pd.DataFrame, scores: Floats, random: Any) -> None:
        self.numbers = {
            at: np.unique(np.quantile(known, _KNOTS, method="nearest") if len(known) else [0.0])
            for at, (_, column) in enumerate(X.items())
            if column.dtype.kind == "f"
            for known in [column.dropna()]
        }
        self.texts = [at for at in range(X.shape[1]) if at not in self.numbers]
        self.encoder = (
            FeatureEncoder(standardize=False).fit(X.iloc[:, self.texts]) if self.texts else None
        )
        # Real rows alone could not tell which of two like columns the model leans on.
        mixed = pd.DataFrame(
            {name: X[name].array[random.integers(len(X), size=_ROWS)] for name in X}
        )
        rows = sparse.vstack([self._basis(X), self._basis(mixed)], format="csr")
        weights = np.repeat([_ROWS / len(X), 1], [len(X), _ROWS])
        ridge = Ridge(solver="lsqr", tol=1e-5, max_iter=300)
        self.weights = ridge.fit(rows, np.r_[scores, finite_scores(model, mixed)], weights).coef_

    def __call__(self, X: pd.DataFrame) -> Floats:
        sources = [np.full(len(knots) + 1, at) for at, knots in self.numbers.items()]
        sources += [np.take(self.texts, self.encoder.sources())] if self.encoder else []
        return _by_source(self._basis(X), self.weights, np.concatenate(sources), X.shape[1])

    def _basis(self, X: pd.DataFrame) -> Any:
        blocks = [_hats(X.iloc[:, at].to_numpy(), knots) for at, knots in self.numbers.items()]
        if self.encoder:
            blocks.append(sparse.csr_array(self.encoder.transform(X.iloc[:, self.texts])))
        return sparse.hstack(blocks, format="csr")


def _hats(values: Floats, knots: Floats) -> Any:
    """Share each value between the knots beside it. The last column marks a missing one."""
    place = np.where(np.isnan(values), len(knots), np.interp(values, knots, range(len(knots))))
    low, rows = place.astype(int), np.arange(len(values))
    shares = np.r_[1 - (place - low), place - low]
    at = np.tile(rows, 2), np.r_[low, np.minimum(low + 1, len(knots))]
    return sparse.csr_array((shares, at), shape=(len(values), len(knots) + 1))
