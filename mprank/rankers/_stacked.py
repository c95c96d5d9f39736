"""A blend of different rankers, weighted to maximise the C-index of held-out training rows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import config_context
from sklearn.utils import check_random_state
from tqdm import tqdm

from mprank._core import Floats, Ints
from mprank._core.copies import merge_copies
from mprank._core.counting import pairs_by_group
from mprank._core.folds import Split, assign_folds, independent_units, one_thread, out_of_fold
from mprank._core.tables import as_rows, take_rows
from mprank._core.wrapping import Data
from mprank._encoding import Matrix, MatrixLike, is_sparse
from mprank.metrics import c_index
from mprank.rankers._base import MAX_CLASSES, NO_PAIR_MESSAGE, Ranker, atomic, weights_or_ones
from mprank.rankers._calibration import Calibration, calibrate
from mprank.rankers._stack_models import MIN_LARGE_SAMPLE, BaseModels

_MAX_EXTRA_VOTES = 46  # in ensemble selection, beyond the first vote of each model


class StackedRanker(Ranker):
    """Blend four different rankers, with weights chosen for C on held-out training rows.

    The base models, or members, are linear F&H, kernel ridge regression, boosted trees and a small
    neural network. Each estimates the expected class index, counted from 0, and so does the blend,
    though it may lie slightly outside that range. There is nothing to tune, and a DataFrame may
    hold categories, free text, dates, missing values and outliers.

    With queries, a :class:`ListwiseRanker` and a :class:`LambdaMART` are added to the four, which
    ignore the queries. The weights are then chosen by C within held-out queries.

    Parameters
    ----------
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    random_state : int, RandomState or None, default=0
        Seeds the held-out rows and the members.
    n_jobs : int, optional
        How many of the rounds to fit in parallel: there are five, or two from 2,000 rows (or
        queries, or clusters). Each uses one thread, and the scores do not depend on ``n_jobs``.
    progress : bool, default=False
        Show a progress bar, and the members' weights at its end.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    weights_ : Series
        The weights of "linear", "kernel", "trees" and "network", and with queries of "listwise"
        and "lambdamart". They sum to 1.
    held_out_c_ : Series
        The C-index of each member, and of the "blend", on the held-out training rows, within
        their queries. The blend's is a little optimistic, since those rows chose its weights.
        Where no pair of rows can be held out, these are NaN and the weights are equal.

    Notes
    -----
    Exact copies of a row are merged into one. Where equal rows often differ in class, as in a
    table of a few discrete columns, they count as independent observations. If different rows
    describe the same thing, such as one patient, pass ``clusters``, or the weights will favour
    members that memorise.

    All members but "linear" get a large category or a text as one target-encoded column. If there
    are more than 200 encoded columns, they use the 200 that correlate most with the class.

    References
    ----------
    Caruana, Niculescu-Mizil, Crew and Ksikes (2004). Ensemble selection from libraries of models.
    ICML.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from mprank import StackedRanker
    >>> X = pd.DataFrame({"dose": np.linspace(-1, 1, 60), "site": ["north", "south"] * 30})
    >>> y = np.digitize(-X["dose"].abs(), [-0.6, -0.3])  # a middling dose is best
    >>> ranker = StackedRanker().fit(X, y)
    >>> ranker.score(X, y) > 0.95
    True
    >>> print(ranker.held_out_c_.idxmin())
    linear
    """

    def __init__(
        self,
        *,
        classes: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.classes = classes
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    @atomic
    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> Self:
        """Fit the members in a few rounds, and choose their weights on the held-out rows.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels.
        sample_weight : array-like of shape (n_rows,), optional
            A row's weight in every loss and in C; zero drops the row. Only the ratios matter. A row
            is held out whole, whatever its weight.
        groups : array-like of shape (n_rows,), optional
            One query id per row, in any order. Queries are held out whole, and only rows of one
            query are compared. A single query is the same as none.
        clusters : array-like of shape (n_rows,), optional
            One id per row, shared by rows that are not independent. Clusters are held out whole.

        Returns
        -------
        self
        """
        data = self._validate_fit_data(
            X, y, sample_weight, groups, clusters, max_classes=MAX_CLASSES
        )
        data = self._prepare_data(data)
        random = check_random_state(self.random_state)
        units = independent_units(data.groups, data.clusters)
        if units is None:
            test_sets = held_out_rows(data.y, random)
        else:
            test_sets = held_out_units(data.y, data.groups, units, random)
        splits = [(np.delete(np.arange(len(data.y)), test), test) for test in test_sets]
        seeds = random.randint(2**31 - 1, size=len(splits))
        block_widths = self.encoder_.high_cardinality_widths()
        fit_round = partial(_fit_round, data, block_widths, len(self.classes_), seeds)

        with tqdm(
            total=len(splits), desc="Stacking", unit="round", disable=not self.progress
        ) as bar:
            self._rounds, rows, scores = out_of_fold(fit_round, splits, self.n_jobs, bar.update)
            held_out = data._replace(X=None).take(rows)
            self._fit_weights(scores, held_out)
            bar.set_postfix(self.weights_.round(2).to_dict())
        self._calibration = self._fit_calibration(scores, held_out, test_sets)
        return self

    def predict(self, X: MatrixLike) -> Floats:
        """Return one score per row; a higher score means a higher class."""
        blend = self.member_scores(X) @ self.weights_.to_numpy()
        # BLAS may round a row differently depending on its position, which would break ties.
        return blend.round(9)

    def class_probabilities(self, X: MatrixLike) -> pd.DataFrame:
        """Return the probability of each class in a column named after it, lowest class first.

        They are calibrated on the held-out training rows, as in :class:`ThresholdClassifier`.
        """
        scores = self.predict(X)
        if self._calibration is None:
            raise ValueError(
                "This StackedRanker has no calibration: it had too few rows to hold any out, or "
                "was saved by mprank 0.1. Fit it again, or wrap it in a ThresholdClassifier."
            )
        return self._probability_table(self._calibration.at(scores), X)

    def member_scores(self, X: MatrixLike) -> Floats:
        """Return each member's score, averaged over the rounds, in the order of ``weights_``."""
        X = as_rows(X)
        features = self._add_missing_indicators(self._encode(X), X)
        with _base_model_context():
            return np.mean([models.predict(features) for models in self._rounds], axis=0)

    def _prepare_data(self, data: Data) -> Data:
        """Drop rows of zero weight, merge copies, encode X, and scale the weights to mean 1."""
        if data.weights is not None:
            data = data.take(np.flatnonzero(data.weights))
        data = merge_copies(data)
        weights = weights_or_ones(data)
        weights = weights / weights.max()
        features = self._fit_encoder(data.X, weights)
        self._columns_with_missing = self._find_columns_with_missing(data.X)
        features = self._add_missing_indicators(features, data.X)
        data = data._replace(X=features, weights=weights / weights.mean())
        if data.groups is not None and np.ptp(data.groups) == 0:
            data = data._replace(groups=None)
        if not _has_pair(data.y, data.groups):
            raise ValueError(NO_PAIR_MESSAGE)
        return data

    def _fit_weights(self, scores: Floats, held_out: Data) -> None:
        names = self._rounds[0].names
        if _has_pair(held_out.y, held_out.groups):
            model_weights = choose_weights(scores, held_out.y, held_out.weights, held_out.groups)
            c_indices = [
                c_index(held_out.y, column, sample_weight=held_out.weights, groups=held_out.groups)
                for column in (*scores.T, scores @ model_weights)
            ]
        else:
            model_weights = np.full(len(names), 1 / len(names))
            c_indices = [np.nan] * (len(names) + 1)
        self.weights_ = pd.Series(model_weights, index=names, name="weight")
        self.held_out_c_ = pd.Series(c_indices, index=[*names, "blend"], name="held-out C")

    def _fit_calibration(
        self, scores: Floats, held_out: Data, test_sets: list[Ints]
    ) -> Calibration | None:
        if not len(scores):
            return None
        blend = scores @ self.weights_.to_numpy()
        folds = np.repeat(np.arange(len(test_sets)), [len(test) for test in test_sets])
        return calibrate(blend, held_out.y, weights_or_ones(held_out), folds, len(self.classes_))

    def _find_columns_with_missing(self, X: MatrixLike) -> list[int]:
        """Return the numeric columns in which some values, but not all, are missing."""
        if is_sparse(X):
            return []
        is_missing = np.asarray(pd.isna(X))
        columns = np.flatnonzero(is_missing.any(axis=0) & ~is_missing.all(axis=0))
        text_columns = {*self.encoder_.levels_, *self.encoder_.high_cardinality_}
        return [int(column) for column in columns if column not in text_columns]

    def _add_missing_indicators(self, features: Matrix, X: MatrixLike) -> Matrix:
        """Add an indicator for each imputed column, since missingness may predict the class."""
        if not self._columns_with_missing:
            return features
        is_missing = np.zeros(X.shape) if is_sparse(X) else np.asarray(pd.isna(X))
        indicators = is_missing[:, self._columns_with_missing]
        if self.encoder_.high_cardinality_:  # their blocks must remain the last columns
            return sparse.hstack([sparse.csr_array(indicators), features], "csr")
        return np.hstack([features, indicators])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")


def held_out_rows(y: Ints, random: np.random.RandomState) -> list[Ints]:
    """Return the rows that each round holds out: stratified, disjoint, and never a whole class."""
    n_folds, n_rounds = _count_folds_and_rounds(len(y))
    folds = np.full(len(y), -1)
    can_hold_out = np.bincount(y)[y] > 1
    if can_hold_out.any():
        folds[can_hold_out] = assign_folds(y[can_hold_out], n_folds, random)
    return [np.flatnonzero(folds == fold) for fold in range(n_rounds)]


def held_out_units(
    y: Ints, groups: Ints | None, units: Ints, random: np.random.RandomState
) -> list[Ints]:
    """Like :func:`held_out_rows`, for whole queries and clusters, the independent units."""
    n_folds, n_rounds = _count_folds_and_rounds(units.max() + 1)
    folds = assign_folds(y, n_folds, random, units)
    test_sets = []
    for fold in range(n_rounds):
        test = np.flatnonzero(folds == fold)
        train = np.flatnonzero(folds != fold)
        if len(test) and _has_pair(y[train], take_rows(groups, train)):
            test_sets.append(test)
    if len(test_sets) < 2:  # the rows of a single test set would never be trained on
        return [np.empty(0, dtype=np.intp)]
    return test_sets


def _count_folds_and_rounds(sample_size: int) -> tuple[int, int]:
    return (5, 5) if sample_size < MIN_LARGE_SAMPLE else (10, 2)


def choose_weights(
    scores: Floats, y: Ints, weights: Floats | None = None, groups: Ints | None = None
) -> Floats:
    """Give each model one vote, then each further vote to the model that makes C highest."""
    # A small sample gets few votes, so the weights stay near equal where C is mostly noise. The
    # largest class of each query does not count towards the sample size.
    labels = pd.DataFrame({"query": 0 if groups is None else groups, "class": y})
    largest_classes = labels.value_counts().groupby("query").max()
    sample_size = len(y) - largest_classes.sum()
    votes = np.ones(scores.shape[1])
    for _ in range(min(int(np.sqrt(sample_size)), _MAX_EXTRA_VOTES)):
        candidates = votes + np.eye(len(votes))
        c_indices = [
            c_index(y, scores @ candidate, sample_weight=weights, groups=groups)
            for candidate in candidates
        ]
        votes = candidates[np.argmax(c_indices)]
    return votes / votes.sum()


def _has_pair(y: Ints, groups: Ints | None) -> bool:
    """Whether two rows of different classes share a query."""
    group_ids = np.zeros_like(y) if groups is None else groups
    return len(y) > 1 and bool(pairs_by_group(y, np.ones(len(y)), group_ids).any())


def _fit_round(
    data: Data, block_widths: list[int], n_classes: int, seeds: Ints, number: int, split: Split
) -> tuple[BaseModels, Floats]:
    train, test = split
    with _base_model_context():
        models = BaseModels().fit(data.take(train), block_widths, n_classes, int(seeds[number]))
        if not len(test):
            return models, np.empty((0, len(models.names)))
        return models, models.predict(data.X[test])


@contextmanager
def _base_model_context() -> Iterator[None]:
    """Make transformers return arrays, and use one thread, since the base models are small."""
    with one_thread(), config_context(transform_output="default"):
        yield
