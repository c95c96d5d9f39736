"""What would flatter a held-out figure: ids, leaks, counts and repeated subjects."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from scipy import special

from mprank._core import Floats, Ints
from mprank._core.tables import NUMBER, TEXT, kind_of
from mprank.metrics import c_index
from mprank.report._copies import cell_hashes, repeats

LEAK_C = 0.95  # what one column must reach alone to be suspected
_ID_WORDS = {"id", "uuid", "guid", "serial"}
_WEAK_ID_WORDS = {"no", "nr", "number", "num", "key", "ref", "code", "index", "row", "case"}
_COUNT_NAMES = {"n", "count", "counts", "freq", "frequency"}
_WORD = r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{2}|\S+"  # some scripts have no spaces
_NAME_WORDS = {"name", "surname", "email", "address", "phone", "url"}
_MOST_REPEATS = 50  # rows of one subject, on average


def is_text_id(column: pd.Series) -> bool:
    """Text that hardly ever repeats, and has no words that could carry over to new rows."""
    if kind_of(column) != TEXT or column.nunique() < max(8, 0.9 * column.count()):
        return False
    cells = column.dropna().head(3000).astype(str).str.casefold().reset_index(drop=True)
    words = cells.str.findall(_WORD).explode().dropna()
    length, counts = len(words) / len(cells), words.map(words.value_counts())
    if length < 1.5 or (length < 8 and _name_words(column) & (_ID_WORDS | _NAME_WORDS)):
        return True
    own = counts == 1
    numbered = words.index[own & words.str.contains(r"\d")].nunique() > 0.8 * len(cells)
    return bool(numbered and length < 8) or bool(length < 3 and own.mean() > 0.25)


def may_be_names(column: pd.Series) -> bool:
    """A few words that differ in nearly every row, as both job titles and people's names do."""
    unique = kind_of(column) == TEXT and column.nunique() >= max(8, 0.9 * column.count())
    return unique and column.dropna().head(1000).astype(str).str.count(_WORD).mean() < 4


def _name_words(column: pd.Series) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", str(column.name)).lower()))


def looks_like_id(column: pd.Series) -> bool:
    """A column named as an id, or whole numbers that count the rows."""
    words, known = _name_words(column), column.dropna()
    if kind_of(column) == TEXT:
        return known.nunique() > 10 and bool(words & _ID_WORDS)
    if not _is_whole(known):
        return False
    if words & _ID_WORDS:
        return known.nunique() > 10
    if known.nunique() < max(8, 0.99 * len(known)):
        return False
    dense = float(known.max()) - float(known.min()) < 2 * len(known)
    return dense or known.is_monotonic_increasing or bool(words & _WEAK_ID_WORDS)


def count_columns(X: pd.DataFrame, y: Ints) -> list[str]:
    """Columns of counts, by name, or because the rest is a list of each kind of case by grade."""
    cells, found = cell_hashes(X), []
    keys = cells.sum(axis=1)
    for (name, column), own in zip(X.items(), cells.T, strict=True):
        if column.dtype.kind == "f" and column.min() >= 0 and _is_whole(column):
            crossed = repeats(keys - own) >= max(4, len(y) / 3) and not repeats(keys - own + y)
            found += [name] * (crossed or name.lower() in _COUNT_NAMES)
    return found


def _is_whole(column: pd.Series) -> bool:
    return kind_of(column) == NUMBER and column.dtype.kind != "m" and not (column % 1 > 0).any()


def c_alone(column: pd.Series, y: Ints, fold: Ints, weights: Floats | None) -> float:
    """The C-index of one column: by its own order either way, or by each value's mean class."""
    means = _held_out_means(pd.factorize(column)[0] + 1, y, fold, weights)
    return max(c_index(y, means, sample_weight=weights), _c_by_order(column, y, weights))


def _c_by_order(column: pd.Series, y: Ints, weights: Floats | None) -> float:
    if column.dtype.kind not in "iuf" or not column.count():
        return 0.5
    numbers = column.astype(float)
    rising = c_index(y, numbers.fillna(numbers.median()), sample_weight=weights)
    return max(rising, 1 - rising)


def _held_out_means(value: Ints, y: Ints, fold: Ints, weights: Floats | None) -> Floats:
    """Rows of other folds supply the means, so a value that occurs once tells nothing."""
    weights = np.ones(len(y)) if weights is None else weights
    means = np.full(len(y), np.average(y, weights=weights))
    for k in np.unique(fold):
        rows = np.bincount(value, weights * (fold != k))
        totals = np.bincount(value, weights * y * (fold != k))
        seen = (fold == k) & (rows[value] > 0)
        means[seen] = totals[value[seen]] / rows[value[seen]]
    return means


def marks_subjects(column: pd.Series, y: Ints, fold: Ints, X: pd.DataFrame | None) -> bool:
    """Many values of a few rows each, whose grades go together for no reason of size or order.

    A column that is not learnt from matters only if one of ``X`` gives its values away.
    """
    value = pd.factorize(column, sort=column.dtype.kind in "iuf")[0]
    known, n_values = value >= 0, value.max() + 1
    if not max(10, known.sum() / _MOST_REPEATS) <= n_values <= 0.9 * known.sum():
        return False
    split = pd.Series(fold[known]).groupby(value[known]).transform("nunique") > 1
    if split.sum() < max(20, len(y) / 5) or _likeness(y, value) < 0.25:
        return False
    if X is not None:
        ranks = (pd.factorize(other, sort=True)[0] for _, other in X.items())
        return any(_likeness(rank, value) > 0.7 for rank in ranks)
    if column.dtype.kind not in "iuf":
        return True
    if _c_by_order(column, y, None) > 0.65:
        return False
    # Along a measurement, such as age, the mean grade changes little from one value to the next.
    means = pd.Series(y[known]).groupby(value[known]).transform("mean").to_numpy()
    steps = np.diff(pd.Series(means).groupby(value[known]).first())
    sizes = np.bincount(value[known])
    return bool(np.average(steps**2, weights=np.minimum(sizes[1:], sizes[:-1])) > 1.3 * means.var())


def _likeness(cells: Ints, value: Ints) -> float:
    """The intraclass correlation of rows with one value, or 0 where luck could explain it."""
    numbers, value = pd.Series(cells[value >= 0]), value[value >= 0]
    n_rows, n_values = len(value), value.max() + 1
    means = numbers.groupby(value).transform("mean")
    between = ((means - numbers.mean()) ** 2).sum() / (n_values - 1)
    within = max(((numbers - means) ** 2).sum() / (n_rows - n_values), 1e-12)
    real = special.fdtrc(n_values - 1, n_rows - n_values, between / within) < 1e-4
    return 1 - within / numbers.var() if real else 0.0
