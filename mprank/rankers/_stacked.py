"""A blend of unlike rankers, weighted for the C-index of held-out training rows."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import check_random_state, gen_batches
from tqdm import tqdm

from mprank._core import Floats, Ints
from mprank._core.copies import merge_copies
from mprank._core.counting import pairs_by_group
from mprank._core.folds import Split, assign_folds, independent_units, one_thread, out_of_fold
from mprank._core.migrations import Migrated
from mprank._core.tables import as_rows, take_rows
from mprank._core.wrapping import Data, fit_model
from mprank._encoding import Condenser
from mprank.metrics import c_index
from mprank.rankers._base import MAX_CLASSES, Ranker, atomic
from mprank.rankers._calibration import Calibration, calibrate
from mprank.rankers._decomposition import FrankHallRanker
from mprank.rankers._extrapolation import TrainingRange
from mprank.rankers._lambdamart import LambdaMART
from mprank.rankers._listwise import ListwiseRanker

MEMBERS = ("linear", "kernel", "trees", "network")
QUERY_MEMBERS = ("listwise", "lambdamart")  # they join the others where there are queries
SMALL = 2_000  # rows; below this, variance costs more than bias
MAX_COLUMNS = 200  # for the non-linear members, which need dense rows


class Members(Migrated):
    """One fit of each member, on rows that are already numbers."""

    def fit(self, data: Data, wide: list[int], n_classes: int, seed: int) -> Self:
        """Fit them all. The weights average about one, and ``wide`` sizes the last blocks of X."""
        X, y, weights, groups, _ = data
        assert weights is not None
        self.by_query: tuple[_OnClassScale, ...] = ()
        self.condenser: Condenser | None = None
        self.linear = _fit_linear(X, y, weights, n_classes)
        if wide:
            self.condenser = Condenser(wide)
            X = self.condenser.fit_transform(data)
        self.view = _View(X, y, weights)
        rows = self.view(X)
        self.kernel = _fit_kernel(rows, y, weights, seed)
        self.trees = _fit_trees(rows, y, weights, seed)
        self.network = _fit_network(rows, y, weights, seed)
        if groups is not None:
            classes = np.arange(n_classes)
            # Half the usual trees at twice the rate: the mean over the rounds smooths them.
            boosted = LambdaMART(100, learning_rate=0.1, classes=classes, random_state=seed)
            rankers = ListwiseRanker(classes=classes, standardize=False), boosted
            self.by_query = tuple(_OnClassScale(r, rows, y, weights, groups) for r in rankers)
        return self

    def scores(self, X: Any) -> Floats:
        """Return one column for each of ``MEMBERS``, and of ``QUERY_MEMBERS`` if fitted."""
        return np.vstack([self._scores(X[batch]) for batch in gen_batches(X.shape[0], 10_000)])

    def _scores(self, X: Any) -> Floats:
        condensed = X if self.condenser is None else self.condenser.transform(X)
        rows = self.view(condensed)
        above = self.network.predict_proba(rows)[:, 1:]
        # A value on a split point must go left on every processor, however it was rounded.
        by_trees = self.trees.predict(rows - 1e-12)
        flexible = self.kernel.predict(rows), by_trees, above.sum(axis=1)
        by_query = [member.predict(rows) for member in self.by_query]
        trend = self.view.trend_beyond(condensed)
        others = [scores + trend for scores in (*flexible, *by_query)]
        return np.column_stack([self.linear.predict(X), *others])


class _OnClassScale:
    """A ranker of lists, stretched so that its differences within a query estimate the classes'."""

    def __init__(self, ranker: Any, X: Floats, y: Ints, weights: Floats, groups: Ints) -> None:
        self.ranker = ranker.fit(X, y, groups=groups, sample_weight=weights)
        scores, ids = ranker.predict(X), pd.factorize(groups)[0]
        within = scores - (np.bincount(ids, weights * scores) / np.bincount(ids, weights))[ids]
        spread = weights @ within**2
        self.stretch = max(weights @ (within * y), 0) / spread if np.ptp(within) > 1e-9 else 0.0
        self.shift = np.average(y - self.stretch * scores, weights=weights)

    def predict(self, X: Floats) -> Floats:
        return self.stretch * self.ranker.predict(X) + self.shift


class _View(Migrated):
    """What the non-linear members see: a few dense columns, with long tails pulled in."""

    def __init__(self, X: Any, y: Ints, weights: Floats) -> None:
        self.columns = _most_correlated(X, y, weights)
        rows = self._dense(X)
        self.training_range: TrainingRange | None = TrainingRange.fit(rows, y, weights)
        low, self.median, high = np.quantile(rows, [0.1, 0.5, 0.9], axis=0)
        # Indicators and nearly constant columns keep their scale, or rare values would dominate.
        two_values = ((rows == rows.min(axis=0)) | (rows == rows.max(axis=0))).all(axis=0)
        self.graded = (high > low) & ~two_values
        self.width = np.where(self.graded, (high - low) / 2, 1)
        squashed = self._squash(rows)
        self.mean = squashed.mean(axis=0)
        self.scale = np.where(self.graded, squashed.std(axis=0), 1)

    def __call__(self, X: Any) -> Floats:
        rows = self._dense(X)
        if self.training_range is not None:
            rows = self.training_range.clip(rows)
        return (self._squash(rows) - self.mean) / self.scale

    def trend_beyond(self, X: Any) -> Floats:
        """What clipping to the training range takes from each row's expected class."""
        if self.training_range is None:
            return np.zeros(X.shape[0])
        return self.training_range.trend_beyond(self._dense(X))

    def _dense(self, X: Any) -> Floats:
        return X[:, self.columns].toarray() if sparse.issparse(X) else X[:, self.columns]

    def _squash(self, rows: Floats) -> Floats:
        return np.arcsinh((rows - self.median) / self.width)


def _most_correlated(X: Any, y: Ints, weights: Floats) -> Ints:
    if X.shape[1] <= MAX_COLUMNS:
        return np.arange(X.shape[1])
    shares = weights / weights.sum()
    variance = shares @ (X.power(2) if sparse.issparse(X) else X**2) - (shares @ X) ** 2
    strength = ((shares * (y - shares @ y)) @ X) ** 2 / np.maximum(variance, 1e-12)
    return np.sort(np.argsort(-strength, kind="stable")[:MAX_COLUMNS])


def _fit_linear(X: Any, y: Ints, weights: Floats, n_classes: int) -> FrankHallRanker:
    solver = "newton-cholesky" if X.shape[1] <= MAX_COLUMNS else "lbfgs"
    learner = LogisticRegression(solver=solver, max_iter=1000)
    return FrankHallRanker(learner, classes=np.arange(n_classes)).fit(X, y, weights)


def _fit_kernel(X: Floats, y: Ints, weights: Floats, seed: int) -> Pipeline:
    """Kernel ridge regression on 300 landmarks, its penalty chosen by leaving one row out."""
    rows = np.random.default_rng(seed).permutation(len(y))[:2_500]
    distance = np.sqrt(2 * X.var(axis=0).sum()) or 1.0  # between two typical rows
    kernel = Matern(length_scale=np.sqrt(3) * distance, nu=1.5)
    features = Nystroem(kernel, n_components=min(len(y), 300), random_state=seed)
    model = make_pipeline(features, RidgeCV(alphas=np.logspace(-4, 2, 13)))
    return fit_model(model, Data(X, y, weights).take(rows))


def _fit_trees(X: Floats, y: Ints, weights: Floats, seed: int) -> HistGradientBoostingRegressor:
    small = len(y) < SMALL
    model = HistGradientBoostingRegressor(
        max_iter=min(60, len(y)) if small else 120,
        max_leaf_nodes=8 if small else 31,
        min_samples_leaf=int(np.clip(len(y) // 50, 2, 20)),
        max_features=0.5,
        early_stopping=False,
        random_state=seed,
    )
    return model.fit(X, y, sample_weight=None if np.ptp(weights) == 0 else weights)


def _fit_network(X: Floats, y: Ints, weights: Floats, seed: int) -> MLPClassifier:
    """F&H with shared hidden layers: one output for each cut, and a falling learning rate."""
    # The first output, always true, keeps the task multi-label even with two classes.
    at_least = y[:, None] >= np.arange(y.max() + 1)
    shares = np.average(at_least, axis=0, weights=weights)
    penalty = (6 if len(y) < SMALL else 12) * np.maximum(shares @ (1 - shares), 0)
    batch, steps = min(len(y), 128), 11 * np.sqrt(len(y))
    model = MLPClassifier(
        hidden_layer_sizes=(64, 64),
        alpha=penalty * batch / len(y),  # scikit-learn charges the penalty once a batch
        batch_size=batch,
        max_iter=1,
        shuffle=False,
        warm_start=True,
        random_state=seed,
    )
    X, random = X.astype(np.float32), np.random.default_rng(seed)
    for share, rate in ((0.6, 0.01), (0.25, 0.003), (0.15, 0.0005)):
        rows = _draw_rows(weights, batch * int(share * steps), random)
        _one_pass(model.set_params(learning_rate_init=rate), X[rows], at_least[rows])
    return model


def _draw_rows(weights: Floats, size: int, random: np.random.Generator) -> Ints:
    """Shuffled passes over the rows, in which each turns up in proportion to its weight."""
    n_rows, edges = len(weights), np.cumsum(weights)
    points = (np.arange(n_rows) + random.random((size // n_rows + 1, 1))) * edges[-1] / n_rows
    return random.permuted(np.searchsorted(edges[:-1], points), axis=1).ravel()[:size]


def _one_pass(model: MLPClassifier, X: NDArray[Any], targets: NDArray[np.bool_]) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # one pass is all that was asked for
        # scikit-learn turns Ctrl-C into a warning, which would leave a half-trained member.
        warnings.filterwarnings("error", "Training interrupted")
        try:
            model.fit(X, targets)
        except UserWarning as warning:
            if "interrupted" in str(warning):
                raise KeyboardInterrupt from None
            raise


class StackedRanker(Ranker):
    """Blend four unlike rankers, with weights chosen for C on held-out training rows.

    The members are linear F&H, kernel ridge regression, boosted trees and a small neural
    network. Each estimates the expected class index, counted from 0, and so does the blend,
    though it may stray a little outside that range. There is nothing to tune, and a DataFrame
    may hold categories, free text, dates, missing cells and wild values.

    With queries, a :class:`ListwiseRanker` and a :class:`LambdaMART` join the four, which go on
    ignoring them. C within held-out queries then decides how far to trust each kind.

    Parameters
    ----------
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    random_state : int, RandomState or None, default=0
        Seeds the held-out rows and the members.
    n_jobs : int, optional
        How many of the rounds to fit at once: there are five, or two from 2,000 rows (or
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

    All members but "linear" see a large category or a text as one number, the class that it leads
    one to expect, and of more than 200 encoded columns the 200 that correlate most with the class.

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
        random_state: Any = 0,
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
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> Self:
        """Fit the members in a few rounds, each without some rows, and weigh them on those rows.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels.
        sample_weight : array-like of shape (n_rows,), optional
            A row's share in every loss and in C; zero drops the row. Only the ratios matter.
            A row is held out whole, whatever its weight.
        groups : array-like of shape (n_rows,), optional
            One query id a row, in any order. Queries are held out whole, and only rows of one
            query are compared. A single query is the same as none.
        clusters : array-like of shape (n_rows,), optional
            One id a row, shared by rows that are not independent. Clusters are held out whole.

        Returns
        -------
        self
        """
        data = self._read(X, y, sample_weight, groups, clusters, max_classes=MAX_CLASSES)
        if data.weights is not None:
            data = data.take(np.flatnonzero(data.weights))
        data = merge_copies(data)
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        weights = weights / weights.max()
        numbers = self._fit_features(data.X, weights)
        self._flagged = self._columns_with_gaps(data.X)
        data = data._replace(X=self._add_flags(numbers, data.X), weights=weights / weights.mean())
        if data.groups is not None and np.ptp(data.groups) == 0:
            data = data._replace(groups=None)
        if not _has_pair(data.y, data.groups):
            raise ValueError("No group holds two different classes, so there is no pair.")

        random = check_random_state(self.random_state)
        units = independent_units(data.groups, data.clusters)
        if units is None:
            parts = held_out_rows(data.y, random)
        else:
            parts = held_out_units(data.y, data.groups, units, random)
        splits = [(np.delete(np.arange(len(data.y)), part), part) for part in parts]
        seeds = random.randint(2**31 - 1, size=len(splits))
        fit_round = partial(
            _fit_round, data, self.encoder_.wide_widths(), len(self.classes_), seeds
        )
        with tqdm(
            total=len(splits), desc="Stacking", unit="round", disable=not self.progress
        ) as bar:
            self._rounds, rows, scores = out_of_fold(fit_round, splits, self.n_jobs, bar.update)
            self._weigh(scores, data._replace(X=None).take(rows))
            bar.set_postfix(self.weights_.round(2).to_dict())
        self._calibration = self._calibrate(scores, data._replace(X=None), parts)
        return self

    def predict(self, X: Any) -> Floats:
        """Return one score a row; a higher score means a higher class."""
        blend = self.member_scores(X) @ self.weights_.to_numpy()
        # BLAS may round a row differently by its position, which would split true ties.
        return blend.round(9)

    def class_probabilities(self, X: Any) -> pd.DataFrame:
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

    def member_scores(self, X: Any) -> Floats:
        """Return each member's score, averaged over the rounds, in the order of ``weights_``."""
        X = as_rows(X)
        X = self._add_flags(self._features(X), X)
        with _plain_settings():
            return np.mean([members.scores(X) for members in self._rounds], axis=0)

    def _weigh(self, scores: Floats, held_out: Data) -> None:
        _, y, weights, groups, _ = held_out
        n_members = scores.shape[1]
        shares, each = np.full(n_members, 1 / n_members), [np.nan]
        if _has_pair(y, groups):
            shares = choose_weights(scores, y, weights, groups)
            judge = partial(c_index, y, sample_weight=weights, groups=groups)
            each = [judge(s) for s in (*scores.T, scores @ shares)]
        names = [*(MEMBERS + QUERY_MEMBERS)[:n_members], "blend"]
        self.weights_ = pd.Series(shares, index=names[:-1], name="weight")
        self.held_out_c_ = pd.Series(np.resize(each, len(names)), index=names, name="held-out C")

    def _calibrate(self, scores: Floats, data: Data, parts: list[Ints]) -> Calibration | None:
        if not len(scores):
            return None
        _, y, weights, *_ = data.take(np.concatenate(parts))
        assert weights is not None
        rounds = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return calibrate(scores @ self.weights_.to_numpy(), y, weights, rounds, len(self.classes_))

    def _columns_with_gaps(self, X: Any) -> list[int]:
        if sparse.issparse(X):
            return []
        missing = np.asarray(pd.isna(X))
        gaps = np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))
        texts = self.encoder_.levels_ | self.encoder_.wide_
        return [int(column) for column in gaps if column not in texts]

    def _add_flags(self, numbers: Any, X: Any) -> Any:
        """Mark the numbers that were filled in, since a gap may itself tell the class."""
        if not self._flagged:
            return numbers
        missing = np.zeros(X.shape) if sparse.issparse(X) else np.asarray(pd.isna(X))
        if self.encoder_.wide_:  # the wide blocks must stay last
            return sparse.hstack([sparse.csr_array(missing[:, self._flagged]), numbers], "csr")
        return np.hstack([numbers, missing[:, self._flagged]])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")


def held_out_rows(y: Ints, random: np.random.RandomState) -> list[Ints]:
    """The rows that each round holds out: stratified, disjoint, and never a whole class."""
    n_parts, n_rounds = (5, 5) if len(y) < SMALL else (10, 2)
    folds, spare = np.full(len(y), -1), np.bincount(y)[y] > 1
    if spare.any():
        folds[spare] = assign_folds(y[spare], n_parts, random)
    return [np.flatnonzero(folds == part) for part in range(n_rounds)]


def held_out_units(
    y: Ints, groups: Ints | None, units: Ints, random: np.random.RandomState
) -> list[Ints]:
    """The same in whole queries and clusters. They, not the rows, are the independent evidence."""
    n_parts, n_rounds = (5, 5) if units.max() + 1 < SMALL else (10, 2)
    folds = assign_folds(y, n_parts, random, units)
    parts = [
        np.flatnonzero(held)
        for held in (folds == part for part in range(n_rounds))
        if held.any() and _has_pair(y[~held], take_rows(groups, np.flatnonzero(~held)))
    ]
    # The rows of a lone part would never be learnt from.
    return parts if len(parts) > 1 else [np.empty(0, dtype=np.intp)]


def choose_weights(
    scores: Floats, y: Ints, weights: Floats | None = None, groups: Ints | None = None
) -> Floats:
    """Give each member one vote, then each further vote to the member that leaves C highest."""
    votes = np.ones(scores.shape[1])
    # Few rows buy few votes, so the weights stay near equal where C is mostly noise.
    sizes = pd.DataFrame({"query": 0 if groups is None else groups, "class": y}).value_counts()
    evidence = len(y) - sizes.groupby("query").max().sum()
    for _ in range(min(int(np.sqrt(evidence)), 46)):
        trials = votes + np.eye(len(votes))
        each = [c_index(y, scores @ t, sample_weight=weights, groups=groups) for t in trials]
        votes = trials[np.argmax(each)]
    return votes / votes.sum()


def _has_pair(y: Ints, groups: Ints | None) -> bool:
    """Whether two rows of different classes share a query."""
    ids = np.zeros_like(y) if groups is None else groups
    return len(y) > 1 and bool(pairs_by_group(y, np.ones(len(y)), ids).any())


def _fit_round(
    data: Data, wide: list[int], n_classes: int, seeds: Ints, number: int, split: Split
) -> tuple[Members, Floats]:
    train, held_out = split
    with _plain_settings():
        members = Members().fit(data.take(train), wide, n_classes, int(seeds[number]))
        if not len(held_out):
            return members, np.empty((0, len(MEMBERS) + len(members.by_query)))
        return members, members.scores(data.X[held_out])


@contextmanager
def _plain_settings() -> Iterator[None]:
    """The members pass arrays, and their steps are too small to share out among threads."""
    with one_thread(), config_context(transform_output="default"):
        yield
