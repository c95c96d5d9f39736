"""Small real data sets that need no download: text grades, queries and stated preferences."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mprank._readers import QueryDataset
from mprank.datasets._ordinal import RECIPES
from mprank.datasets._registry import FILES, Dataset, from_rdatasets, read_queries

_JOURNEY_FEATURES = ["price", "time", "change", "comfort"]


@dataclass(frozen=True, eq=False)
class PreferenceDataset:
    """Rows with no classes, and statements that one row is preferred to another.

    Attributes
    ----------
    X : DataFrame
        The features, with one row for each item.
    pairs : ndarray of shape (n_pairs, 2)
        Positions in ``X``: (preferred row, other row).
    person : ndarray of shape (n_pairs,)
        Who stated each preference. Keep a person's pairs on one side of a split.

    Examples
    --------
    >>> from mprank.datasets import load_train_choices
    >>> data = load_train_choices()
    >>> data.pairs[3], int(data.person[3])
    (array([7, 6]), 1)
    """

    X: pd.DataFrame
    pairs: NDArray[np.intp]
    person: NDArray[np.int64]


def load_trec_news() -> QueryDataset:
    """Load the entity-ranking task of the TREC 2018 News track.

    A query is a news article, and its rows are entities that it mentions, graded from 0 to 4.
    The grades are NIST's and the five features come with John Foley's fastrank, whose training
    file (the first 45 queries) and test file (the last 5) are joined here. It is the
    same as ``load("trec_news")``.

    Returns
    -------
    QueryDataset

    Examples
    --------
    >>> from mprank.datasets import load_trec_news
    >>> data = load_trec_news()
    >>> data.X.shape, len(set(data.groups))
    ((823, 5), 50)
    """
    return read_queries("trec_news")


def load_train_choices() -> PreferenceDataset:
    """Load 2,929 choices that 235 people in the Netherlands made between two train journeys.

    The journeys were hypothetical, and the survey is from 1987 (Ben-Akiva, Bolduc and Bradley,
    1993). Rows ``2 * i`` and ``2 * i + 1`` are the two offered in choice ``i``. A journey has a
    ``price`` in cents of a guilder, a ``time`` in minutes, a number of changes of train
    (``change``) and a ``comfort`` class, from 0 for the most comfortable to 2 for the least.
    The data do not ship with mprank, and are read from the package ``rdatasets``.

    Returns
    -------
    PreferenceDataset

    Raises
    ------
    ImportError
        If ``rdatasets`` is not installed.

    Examples
    --------
    >>> from mprank.datasets import load_train_choices
    >>> data = load_train_choices()
    >>> data.X.iloc[data.pairs[0]]
       price  time  change  comfort
    0   2400   150       0        1
    1   4000   150       0        1
    """
    table = from_rdatasets("Ecdat/Train")
    offers = table[[f"{name}{offer}" for offer in (1, 2) for name in _JOURNEY_FEATURES]]
    X = pd.DataFrame(offers.to_numpy().reshape(2 * len(table), -1), columns=_JOURNEY_FEATURES)
    rows = np.arange(len(X)).reshape(-1, 2)
    chose_second = (table[["choice"]] == "choice2").to_numpy()
    pairs = np.where(chose_second, rows[:, ::-1], rows)
    return PreferenceDataset(X, pairs, person=table["id"].to_numpy(copy=True))


def load_diamonds() -> Dataset:
    """Load 10,000 diamonds, graded by the quality of their cut.

    Returns
    -------
    Dataset
        Seven numeric and two text columns, and five ordered grades.

    Examples
    --------
    >>> from mprank.datasets import load_diamonds
    >>> load_diamonds().y.cat.categories.tolist()
    ['Fair', 'Good', 'Very Good', 'Premium', 'Ideal']
    """
    X = pd.read_csv(FILES / "diamonds.csv.gz")
    y = X.pop("cut").astype(pd.CategoricalDtype(RECIPES["diamonds"].grades, ordered=True))
    return Dataset(X, y)
