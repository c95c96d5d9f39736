"""Sparse encoding of large categories and free text."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from mprank._core.migrations import Migrated
from mprank._core.text import as_text
from mprank._encoding._levels import MISSING_LEVEL, level_codes, warn_if_all_unseen

# Thai, Japanese and Chinese are written without spaces, so each character counts as a word.
_UNSPACED_SCRIPTS = "\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff"
_WORD_PATTERN = rf"[{_UNSPACED_SCRIPTS}]|[^\W{_UNSPACED_SCRIPTS}]+"
_MIN_PHRASE_FRACTION = 0.25  # of the levels that have several words, in a column of free text
_MAX_TERMS = 50_000
# The Euclidean norm of a text's TF-IDF vector. With a norm of 1, the usual regularisation would
# let any categorical column dominate the text.
_TFIDF_NORM = 3


class HighCardinalityEncoder(Migrated):
    """Encode one column by an indicator for each level, plus TF-IDF terms if it is free text.

    Text that occurs in only one training row, whatever that row's weight, is not stored: it may
    be an id, an address or a private note. Such a level is treated like an unseen one, and such a
    phrase is encoded by the words and word pairs that it shares with other phrases.
    """

    def __init__(self, column: pd.Series, levels: pd.Index) -> None:
        texts = pd.Series([as_text(level) for level in levels], dtype=object)
        is_phrase = texts.str.count(_WORD_PATTERN) > 1
        self.vectorizer = _fit_tfidf(texts) if is_phrase.mean() >= _MIN_PHRASE_FRACTION else None
        row_counts = np.bincount(level_codes(column, levels), minlength=len(levels))
        self.levels = levels[row_counts > 1]
        if self.width == 0:  # estimators cannot be fitted on a block without columns
            self.levels = pd.Index([MISSING_LEVEL], dtype=object)

    @property
    def width(self) -> int:
        """The number of encoded columns."""
        n_terms = 0 if self.vectorizer is None else len(self.vectorizer.vocabulary_)
        return len(self.levels) + n_terms

    def transform(self, column: pd.Series, warn: bool) -> sparse.csr_array:
        """Return the indicators, followed by the TF-IDF terms."""
        codes = level_codes(column, self.levels)
        rows = np.flatnonzero(codes >= 0)
        shape = (len(codes), len(self.levels))
        indicators = sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), shape=shape)
        if self.vectorizer is None:
            if warn:
                warn_if_all_unseen(column, codes, self.levels, repeated_only=True)
            return indicators
        inverse, distinct = pd.factorize(column, use_na_sentinel=False)
        terms = _TFIDF_NORM * self.vectorizer.transform(map(as_text, distinct))
        return sparse.hstack([indicators, terms[inverse]], format="csr")

    def feature_names(self, column_name: Hashable) -> list[str]:
        """Return a name for each encoded column."""
        names = [f"{column_name}={level}" for level in self.levels]
        if self.vectorizer is not None:
            terms = self.vectorizer.get_feature_names_out()
            names += [f"{column_name} has {term}" for term in terms]
        return names


def _fit_tfidf(distinct_texts: pd.Series) -> TfidfVectorizer | None:
    """Fit on the distinct texts, so that neither weights nor repeated rows change the result.

    Terms of a single text are dropped. They would disclose it, and through the normalisation they
    would shrink its other terms, which does not happen to a new text.
    """
    vectorizer = TfidfVectorizer(
        token_pattern=_WORD_PATTERN,
        ngram_range=(1, 2),
        min_df=2,
        max_features=_MAX_TERMS,
        sublinear_tf=True,
    )
    try:
        return vectorizer.fit(distinct_texts)
    except ValueError:  # no term occurs in two texts
        return None
