"""Detecting columns that would inflate a held-out figure: ids, subjects, leaks and counts.

A subject is whatever several rows belong to, such as a patient or a firm. The data alone cannot
tell a subject from a large category, such as a job title, so a column's name counts as evidence.
"""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from scipy import special

from mprank._core import Floats, Ints
from mprank._core.tables import NUMBER, TEXT, kind_of
from mprank.metrics import c_index
from mprank.report._copies import cell_hashes, count_repeats
from mprank.report._rows import MIN_UNITS, effective_count

LEAK_C = 0.95  # a column that reaches this C-index alone is reported as a possible leak

_ID_WORDS = {"id", "uuid", "guid", "identifier", "serial", "pid", "uid", "mrn", "ssn"}
_NUMBER_WORDS = {"no", "nr", "number", "num", "key", "ref", "code", "phone"}
_ROW_WORDS = {"index", "row", "case", "obs", "record"}
_CONTACT_WORDS = {"name", "surname", "email", "mail", "address", "phone", "url"}
_NAME_QUALIFIERS = {"first", "last", "full", "e"}
_SUBJECT_WORDS = {
    *("patient", "subject", "subj", "participant", "respondent", "person", "individual", "user"),
    *("customer", "client", "student", "pupil", "employee", "member", "applicant", "borrower"),
    *("household", "firm", "company"),
}
_CATEGORY_WORDS = {
    *("category", "type", "class", "kind", "grade", "level", "status", "segment", "genre"),
    *("job", "title", "occupation", "profession", "industry", "sector", "department", "dept"),
    *("zip", "zipcode", "postcode", "postal", "city", "town", "county", "state", "country"),
    *("region", "district", "area", "zone", "neighbourhood", "neighborhood", "language"),
    *("make", "model", "brand", "manufacturer", "product", "species", "breed", "diagnosis"),
}
_QUANTITY_WORDS = {"age", "year", "month", "week", "day", "time", "rank", "percentile", "score"}
_COUNT_NAMES = {"n", "count", "counts", "freq", "frequency"}
_WORD = r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{2}|\S+"  # some scripts have no spaces
_MAX_ROWS_PER_SUBJECT = 50  # on average, unless the name says that the column holds subjects
_MANY_VALUES = 30  # ordinary categories seldom have this many values with few rows each


def is_id(column: pd.Series) -> bool:
    """Whether the column names the rows or the subjects that they belong to."""
    known = column.dropna()
    is_text = kind_of(column) == TEXT
    if known.nunique() < 8 or not (is_text or _is_whole(known)):
        return False
    if is_text and known.head(100).astype(str).str.fullmatch(r"\S+@\S+\.\w+").mean() > 0.9:
        return True
    if not is_text and _is_numbering(known):
        return True
    if _is_nearly_unique(known):
        return _is_text_id(known) if is_text else _is_numeric_id(known)
    return _is_subject_id(known)


def is_id_of_clusters(column: pd.Series, clusters: Ints) -> bool:
    """Whether the column is text with its own value for each cluster, such as a firm's symbol."""
    if kind_of(column) != TEXT:
        return False
    entries = pd.DataFrame({"cell": column, "cluster": clusters}).dropna().drop_duplicates()
    is_constant = len(entries) <= 1.1 * entries["cluster"].nunique()
    cells = entries["cell"].rename(column.name)
    if not is_constant or is_named_category(column) or not _is_nearly_unique(cells):
        return False
    return _is_text_id(cells)


def may_be_names(column: pd.Series) -> bool:
    """Whether nearly every row has its own few words, as with both job titles and names."""
    if kind_of(column) != TEXT or not _is_nearly_unique(column):
        return False
    return column.dropna().head(1000).astype(str).str.count(_WORD).mean() < 4


def _name_words(column: pd.Series) -> list[str]:
    """The words of a name such as "customerID", "customer_id" or "customerid"."""
    name = re.sub("(?<=[a-z])(?=[A-Z])", " ", str(column.name)).lower()
    words = []
    for word in re.findall(r"[^\W\d_]+", name):
        stem = word.removesuffix("id")
        words += [stem, "id"] if stem != word and stem in _SUBJECT_WORDS | _ROW_WORDS else [word]
    return words or [""]


def _is_named_id(words: list[str]) -> bool:
    return words[0] in _ID_WORDS or words[-1] in _ID_WORDS


def _is_named_subject(known: pd.Series) -> bool:
    """True for "patient" and "customer_no", but not for "patient_age"."""
    words = set(_name_words(known))
    nouns = _SUBJECT_WORDS
    if kind_of(known) == TEXT:
        nouns = nouns | _CONTACT_WORDS
        if words == {"subject"}:  # without digits it is the subject of a message or a lesson
            return known.head(100).astype(str).str.fullmatch(r"\D*\d+").all()
    return bool(words & nouns) and words <= nouns | _ID_WORDS | _NUMBER_WORDS | _NAME_QUALIFIERS


def _is_whole(column: pd.Series) -> bool:
    return kind_of(column) == NUMBER and column.dtype.kind != "m" and not (column % 1 > 0).any()


def _is_nearly_unique(column: pd.Series) -> bool:
    return column.nunique() >= max(8, 0.9 * column.count())


def _is_text_id(known: pd.Series) -> bool:
    """Whether nearly unique text lacks words that could carry over to new rows."""
    cells = known.head(3000).astype(str).str.casefold().reset_index(drop=True)
    words = cells.str.findall(_WORD).explode().dropna()
    mean_length = len(words) / len(cells)
    name = _name_words(known)
    is_named = _is_named_id(name) or _is_named_subject(known) or name[-1] in _CONTACT_WORDS
    occurs_once = ~words.duplicated(keep=False)
    n_numbered = words.index[occurs_once & words.str.contains(r"\d")].nunique()
    if mean_length < 8 and (is_named or n_numbered > 0.8 * len(cells)):
        return True
    return bool(mean_length < 1.5 or (mean_length < 3 and occurs_once.mean() > 0.25))


def _is_numeric_id(known: pd.Series) -> bool:
    """Whether nearly unique whole numbers are named or distributed like ids."""
    words = _name_words(known)
    if _is_named_id(words) or _is_named_subject(known) or set(words) <= _ROW_WORDS:
        return True
    n_repeats = len(known) - known.nunique()
    if n_repeats > 0.01 * len(known) or _QUANTITY_WORDS.intersection(words):
        return False
    if words[-1] in _NUMBER_WORDS:
        return True
    lowest = float(known.min())
    span = float(known.max()) - lowest + 1
    # Measurements in so narrow a range would repeat at least this often (the birthday problem).
    expected_repeats = len(known) ** 2 / (2 * span)
    if expected_repeats >= max(8, 10 * n_repeats):
        return True
    return known.is_monotonic_increasing and lowest >= max(10_000, 2 * span)


def _is_numbering(known: pd.Series) -> bool:
    """Whether the numbers count up from 0 or 1 in the order of the file, as in 1, 1, 2, 3, 3."""
    if (_QUANTITY_WORDS | _CATEGORY_WORDS).intersection(_name_words(known)):
        return False
    values = known.to_numpy(float)
    has_many = known.nunique() >= max(_MANY_VALUES, len(known) / _MAX_ROWS_PER_SUBJECT)
    return has_many and values[0] in (0, 1) and bool(np.isin(np.diff(values), (0, 1)).all())


def _is_subject_id(known: pd.Series) -> bool:
    """Whether a column with repeated values is named as the id of a subject."""
    if effective_count(pd.factorize(known)[0]) < MIN_UNITS:
        return False
    if _is_named_subject(known):
        return True
    words = _name_words(known)
    if not _is_named_id(words) or _CATEGORY_WORDS.intersection(words):
        return False
    return known.nunique() >= min(_MANY_VALUES, len(known) / _MAX_ROWS_PER_SUBJECT)


def is_named_category(column: pd.Series) -> bool:
    """Whether the name is that of a category, whose values new rows will have too."""
    return bool(_CATEGORY_WORDS.intersection(_name_words(column)))


def has_values_like_subjects(column: pd.Series) -> bool:
    """Whether the values are many, or are numbered labels such as "P01" and "P02"."""
    values = pd.Series(column.dropna().unique(), dtype=object)
    if len(values) >= _MANY_VALUES:
        return True
    prefixes = values.astype(str).str.extract(r"^(\D+)\d+$")[0]
    return kind_of(column) == TEXT and prefixes.notna().all() and prefixes.nunique() == 1


def value_codes(column: pd.Series) -> Ints:
    """Number the values, in rising order if they are numbers. A missing value is -1."""
    return pd.factorize(column, sort=column.dtype.kind in "iuf")[0]


def can_group(column: pd.Series, units: Ints) -> bool:
    """Whether enough values occur in several of the ``units``, which are held out together."""
    codes = value_codes(column)
    known = codes >= 0
    if not known.any() or effective_count(codes[known]) < MIN_UNITS:
        return False
    n_links = len(np.unique(codes[known] * len(units) + units[known])) - (codes.max() + 1)
    return bool(n_links >= max(2, 0.01 * len(column)))


def marks_subjects(column: pd.Series, y: Ints, units: Ints) -> bool:
    """Whether many values have a few rows each, whose grades are alike but follow no trend."""
    codes = value_codes(column)
    known = codes >= 0
    n_values = codes.max() + 1
    if not max(MIN_UNITS, known.sum() / _MAX_ROWS_PER_SUBJECT) <= n_values <= 0.9 * known.sum():
        return False
    is_split = pd.Series(units[known]).groupby(codes[known]).transform("nunique") > 1
    if is_split.sum() < max(20, len(y) / 5) or intraclass_correlation(y, codes) < 0.25:
        return False
    if kind_of(column) == TEXT:
        return True
    if column.dtype.kind not in "iuf" or _c_by_order(column, y, None) > 0.65:
        return False
    # Subjects have similar numbers of rows. Measurements are mostly unique, or are heaped.
    sizes = np.bincount(codes[known])
    if np.median(sizes) < 2 or effective_count(codes[known]) < 0.6 * n_values:
        return False
    # Along a measurement, such as age, the mean grade changes little from one value to the next.
    means = pd.Series(y[known]).groupby(codes[known]).mean().to_numpy()
    mean_squared_step = np.average(np.diff(means) ** 2, weights=np.minimum(sizes[1:], sizes[:-1]))
    return bool(mean_squared_step > 1.3 * means[codes[known]].var())


def is_revealed_by(column: pd.Series, X: pd.DataFrame) -> bool:
    """Whether some feature is nearly constant within each value, so that it identifies them."""
    codes = value_codes(column)
    ranks = (pd.factorize(feature, sort=True)[0] for _, feature in X.items())
    return any(intraclass_correlation(rank, codes) > 0.7 for rank in ranks)


def intraclass_correlation(values: Ints, codes: Ints, alpha: float = 1e-4) -> float:
    """The correlation of values with one code, or 0 if the F test is not significant."""
    known = codes >= 0
    numbers = pd.Series(values[known])
    n_rows, n_codes = len(numbers), codes.max() + 1
    if not 1 < n_codes < n_rows:
        return 0.0
    means = numbers.groupby(codes[known]).transform("mean")
    between = ((means - numbers.mean()) ** 2).sum() / (n_codes - 1)
    within = max(((numbers - means) ** 2).sum() / (n_rows - n_codes), 1e-12)
    pvalue = special.fdtrc(n_codes - 1, n_rows - n_codes, between / within)
    return 1 - within / numbers.var() if pvalue < alpha else 0.0


def count_columns(X: pd.DataFrame, y: Ints) -> list[str]:
    """Columns of counts: by name, or because the other columns and the grade are fully crossed."""
    cells = cell_hashes(X)
    keys = cells.sum(axis=1)
    names = []
    for (name, column), hashes in zip(X.items(), cells.T, strict=True):
        if column.dtype.kind != "f" or not column.min() >= 0 or not _is_whole(column):
            continue
        others_repeat = count_repeats(keys - hashes) >= max(4, len(y) / 3)
        is_crossed = others_repeat and count_repeats(keys - hashes + y) == 0
        if is_crossed or name.lower() in _COUNT_NAMES:
            names.append(name)
    return names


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


def _held_out_means(codes: Ints, y: Ints, fold: Ints, weights: Floats | None) -> Floats:
    """The mean class of each row's code in the other folds, or else the overall mean."""
    weights = np.ones(len(y)) if weights is None else weights
    means = np.full(len(y), np.average(y, weights=weights))
    for k in np.unique(fold):
        sizes = np.bincount(codes, weights * (fold != k))
        totals = np.bincount(codes, weights * y * (fold != k))
        seen = (fold == k) & (sizes[codes] > 0)
        means[seen] = totals[codes[seen]] / sizes[codes[seen]]
    return means
