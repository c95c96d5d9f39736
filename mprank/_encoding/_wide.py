"""Large categories and free text: sparse for a linear score, and one number each for the rest."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

from mprank._core import Floats, Ints
from mprank._core.folds import assign_folds, independent_units, splits_from_folds
from mprank._core.text import as_text
from mprank._core.wrapping import Data

MISSING_LEVEL = "(missing)"
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff"  # Thai, Japanese, Chinese: a sign is a word
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+"
_MAX_TERMS = 50_000
# A text's terms share one length. At 1, the usual penalty would let any category drown them out.
_TEXT_LENGTH = 3
_PENALTIES = (2.0, 8.0, 32.0)  # the rows that it takes to move a level halfway to its own mean


class WideColumn:
    """An indicator for each level and, if the cells are phrases, TF-IDF of words and word pairs.

    Text that occurs in only one training row, whatever that row's weight, is not stored: it may
    be an id, an address or a private note. Such a level is treated like an unseen one, and such a
    phrase is encoded by the terms that it shares with other phrases.
    """

    def __init__(self, levels: pd.Index, row_counts: Ints) -> None:
        texts = pd.Series([as_text(level) for level in levels], dtype=object)
        self.words = None
        if (texts.str.count(_WORD) > 1).mean() >= 0.25:
            self.words = _shared_terms(texts)
        self.levels = levels[row_counts > 1]
        if self.width == 0:  # estimators cannot be fitted on a block without columns
            self.levels = pd.Index([MISSING_LEVEL], dtype=object)

    def encode(self, column: pd.Series, codes: Ints) -> Any:
        """``codes`` are the cells' positions in ``levels``, or negative."""
        rows = np.flatnonzero(codes >= 0)
        shape = len(codes), len(self.levels)
        block = sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), shape=shape)
        if self.words is None:
            return block
        at, cells = pd.factorize(column, use_na_sentinel=False)
        terms = _TEXT_LENGTH * self.words.transform(map(as_text, cells))
        return sparse.hstack([block, terms[at]], format="csr")

    def names(self, name: Any) -> list[str]:
        """One for each encoded column."""
        terms = [] if self.words is None else self.words.get_feature_names_out()
        return [f"{name}={level}" for level in self.levels] + [f"{name} has {t}" for t in terms]

    @property
    def width(self) -> int:
        """The number of encoded columns."""
        return len(self.levels) + (0 if self.words is None else len(self.words.vocabulary_))


def _shared_terms(texts: pd.Series) -> TfidfVectorizer | None:
    """Fitted on the distinct texts, so that weights act like repeated rows.

    A term of one text alone would shrink that text's other terms, as no new text's are shrunk.
    """
    settings = {"ngram_range": (1, 2), "min_df": 2, "max_features": _MAX_TERMS}
    try:
        return TfidfVectorizer(token_pattern=_WORD, sublinear_tf=True, **settings).fit(texts)
    except ValueError:  # no term is shared
        return None


class Condenser:
    """Replace each wide block by the class that a ridge regression on it expects, standardised.

    For a category this is target encoding: its level's mean class, shrunk to the overall mean.
    A training row gets its value from the other folds, or it would give its own class away.
    scikit-learn's ``TargetEncoder`` takes no weights, clusters or words.
    """

    def __init__(self, widths: list[int]) -> None:
        self.widths = widths  # of the blocks, which are the last columns

    def fit_transform(self, data: Data) -> Floats:
        """Return the training rows, dense."""
        narrow, blocks = self._parts(data.X)
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        weights = weights / min(1, weights[weights > 0].mean())
        y = data.y - np.average(data.y, weights=weights)
        folds, used = np.full(len(y), -1), np.flatnonzero(weights)
        kept = data._replace(X=None).take(used)
        units = independent_units(kept.groups, kept.clusters)
        units = units if units is not None and units.any() else None  # one alone cannot be split
        folds[used] = assign_folds(kept.y, 5, 0, units)
        self.coefs, columns = [], []
        for block in blocks:
            trials = [_out_of_fold(block, y, weights, folds, alpha) for alpha in _PENALTIES]
            best = int(np.argmin([weights @ (trial - y) ** 2 for trial in trials]))
            scale = np.sqrt(np.average(trials[best] ** 2, weights=weights))
            # Where held-out rows share no level with the rest, as with ids, nothing was learnt.
            stretch = 1 / scale if scale > 1e-9 else 0.0
            self.coefs.append(stretch * _ridge(block, y, weights, _PENALTIES[best]))
            columns.append(stretch * trials[best])
        return np.column_stack([narrow, *columns])

    def transform(self, X: Any) -> Floats:
        """Return new rows, dense."""
        narrow, blocks = self._parts(X)
        return np.column_stack([narrow, *(b @ c for b, c in zip(blocks, self.coefs, strict=True))])

    def _parts(self, X: Any) -> tuple[Floats, list[Any]]:
        edges = X.shape[1] - np.cumsum([0, *self.widths[::-1]])[::-1]
        blocks = [X[:, start:end] for start, end in zip(edges, edges[1:], strict=False)]
        return X[:, : edges[0]].toarray(), blocks


def _out_of_fold(block: Any, y: Floats, weights: Floats, folds: Ints, alpha: float) -> Floats:
    values = np.zeros(len(y))
    for train, test in splits_from_folds(folds):
        values[test] = block[test] @ _ridge(block[train], y[train], weights[train], alpha)
    return values


def _ridge(block: Any, y: Floats, weights: Floats, alpha: float) -> Floats:
    return Ridge(alpha, fit_intercept=False, solver="lsqr").fit(block, y, weights).coef_
