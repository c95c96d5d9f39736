"""The base models of :class:`StackedRanker`, each of which estimates the expected class index."""

from __future__ import annotations

import warnings
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import gen_batches

from mprank._core import Floats, Ints
from mprank._core.migrations import Migrated
from mprank._core.wrapping import Data, fit_model
from mprank._encoding import Matrix, RidgeTargetEncoder, is_sparse, to_dense
from mprank.rankers._base import Ranker, weights_or_ones
from mprank.rankers._decomposition import FrankHallRanker
from mprank.rankers._extrapolation import TrainingRange
from mprank.rankers._lambdamart import LambdaMART
from mprank.rankers._listwise import ListwiseRanker

MIN_LARGE_SAMPLE = 2_000  # rows; below this, variance costs more than bias
_MAX_COLUMNS = 200  # for the non-linear models, which need dense rows
_MAX_KERNEL_ROWS = 2_500
_MAX_KERNEL_LANDMARKS = 300
_BATCH_ROWS = 10_000  # predicted at once
# The network's stages: the fraction of all steps, and the learning rate.
_LEARNING_SCHEDULE = ((0.6, 0.01), (0.25, 0.003), (0.15, 0.0005))


class BaseModels(Migrated):
    """One fit of each base model, on encoded rows."""

    def fit(self, data: Data, block_widths: list[int], n_classes: int, seed: int) -> Self:
        """Fit all the models. The weights should average about 1.

        ``block_widths`` are those of the high-cardinality blocks, which are the last columns of X.
        """
        X, y, weights = data.X, data.y, weights_or_ones(data)
        self.linear = _fit_linear(X, y, weights, n_classes)

        self.target_encoder: RidgeTargetEncoder | None = None
        if block_widths:
            self.target_encoder = RidgeTargetEncoder(block_widths)
            X = self.target_encoder.fit_transform(data)
        self.preprocessor = DensePreprocessor(X, y, weights)
        features = self.preprocessor.transform(X)
        self.kernel = _fit_kernel(features, y, weights, seed)
        self.trees = _fit_trees(features, y, weights, seed)
        self.network = _fit_network(features, y, weights, seed)

        self.query_rankers: tuple[RescaledRanker, ...] = ()
        if data.groups is not None:
            classes = np.arange(n_classes)
            listwise = ListwiseRanker(classes=classes, standardize=False)
            # Half the usual trees at twice the rate suffice, since the rounds are averaged.
            boosted = LambdaMART(100, learning_rate=0.1, classes=classes, random_state=seed)
            self.query_rankers = (
                RescaledRanker(listwise, features, y, weights, data.groups),
                RescaledRanker(boosted, features, y, weights, data.groups),
            )
        return self

    @property
    def names(self) -> list[str]:
        """The name of each column of :meth:`predict`."""
        names = ["linear", "kernel", "trees", "network"]
        return [*names, "listwise", "lambdamart"] if self.query_rankers else names

    def predict(self, X: Matrix) -> Floats:
        """Return the scores, with one column for each model."""
        batches = gen_batches(X.shape[0], _BATCH_ROWS)
        return np.vstack([self._predict_batch(X[rows]) for rows in batches])

    def _predict_batch(self, X: Matrix) -> Floats:
        encoded = X if self.target_encoder is None else self.target_encoder.transform(X)
        features = self.preprocessor.transform(encoded)
        columns = [
            self.kernel.predict(features),
            # A value on a split point must go left on every processor, however it was rounded.
            self.trees.predict(features - 1e-12),
            self.network.predict_proba(features)[:, 1:].sum(axis=1),
            *(ranker.predict(features) for ranker in self.query_rankers),
        ]
        trend = self.preprocessor.trend_beyond(encoded)
        return np.column_stack([self.linear.predict(X), *(scores + trend for scores in columns)])


class RescaledRanker(Migrated):
    """A ranker whose scores are mapped to class indices by least squares within the queries."""

    def __init__(self, ranker: Ranker, X: Floats, y: Ints, weights: Floats, groups: Ints) -> None:
        self.ranker = ranker.fit(X, y, groups=groups, sample_weight=weights)
        scores = ranker.predict(X)
        query, _ = pd.factorize(groups)
        query_means = np.bincount(query, weights * scores) / np.bincount(query, weights)
        centred = scores - query_means[query]
        self.slope = 0.0
        if np.ptp(centred) > 1e-9:
            self.slope = max(weights @ (centred * y), 0) / (weights @ centred**2)
        self.intercept = np.average(y - self.slope * scores, weights=weights)

    def predict(self, X: Floats) -> Floats:
        """Return the rescaled scores."""
        return self.slope * self.ranker.predict(X) + self.intercept


class DensePreprocessor(Migrated):
    """The input of the non-linear models: a few dense columns, with long tails compressed."""

    def __init__(self, X: Matrix, y: Ints, weights: Floats) -> None:
        self.columns = _most_correlated_columns(X, y, weights)
        selected = self._select(X)
        self.training_range: TrainingRange | None = TrainingRange.fit(selected, y, weights)
        low, self.median, high = np.quantile(selected, [0.1, 0.5, 0.9], axis=0)
        # Indicators and nearly constant columns keep their scale, or rare values would dominate.
        is_extreme = (selected == selected.min(axis=0)) | (selected == selected.max(axis=0))
        self.is_continuous = (high > low) & ~is_extreme.all(axis=0)
        self.half_range = np.where(self.is_continuous, (high - low) / 2, 1)
        compressed = self._compress(selected)
        self.mean = compressed.mean(axis=0)
        self.scale = np.where(self.is_continuous, compressed.std(axis=0), 1)

    def transform(self, X: Matrix) -> Floats:
        """Select the columns, clip them to the training range, compress and standardise them."""
        selected = self._select(X)
        if self.training_range is not None:
            selected = self.training_range.clip(selected)
        return (self._compress(selected) - self.mean) / self.scale

    def trend_beyond(self, X: Matrix) -> Floats:
        """Return the part of each row's expected class that the clipping removes."""
        if self.training_range is None:
            return np.zeros(X.shape[0])
        return self.training_range.trend_beyond(self._select(X))

    def _select(self, X: Matrix) -> Floats:
        return to_dense(X[:, self.columns])

    def _compress(self, X: Floats) -> Floats:
        return np.arcsinh((X - self.median) / self.half_range)


def _most_correlated_columns(X: Matrix, y: Ints, weights: Floats) -> Ints:
    if X.shape[1] <= _MAX_COLUMNS:
        return np.arange(X.shape[1])
    weights = weights / weights.sum()
    squares = X.power(2) if is_sparse(X) else X**2
    variance = weights @ squares - (weights @ X) ** 2
    covariance = (weights * (y - weights @ y)) @ X
    explained_variance = covariance**2 / np.maximum(variance, 1e-12)
    return np.sort(np.argsort(-explained_variance, kind="stable")[:_MAX_COLUMNS])


def _fit_linear(X: Matrix, y: Ints, weights: Floats, n_classes: int) -> FrankHallRanker:
    solver = "newton-cholesky" if X.shape[1] <= _MAX_COLUMNS else "lbfgs"
    learner = LogisticRegression(solver=solver, max_iter=1000)
    return FrankHallRanker(learner, classes=np.arange(n_classes)).fit(X, y, weights)


def _fit_kernel(X: Floats, y: Ints, weights: Floats, seed: int) -> Pipeline:
    """Fit a kernel ridge regression, with its penalty chosen by leave-one-out validation."""
    rows = np.random.default_rng(seed).permutation(len(y))[:_MAX_KERNEL_ROWS]
    typical_distance = np.sqrt(2 * X.var(axis=0).sum()) or 1.0
    kernel = Matern(length_scale=np.sqrt(3) * typical_distance, nu=1.5)
    n_landmarks = min(len(y), _MAX_KERNEL_LANDMARKS)
    feature_map = Nystroem(kernel, n_components=n_landmarks, random_state=seed)
    model = make_pipeline(feature_map, RidgeCV(alphas=np.logspace(-4, 2, 13)))
    return fit_model(model, Data(X, y, weights).take(rows))


def _fit_trees(X: Floats, y: Ints, weights: Floats, seed: int) -> HistGradientBoostingRegressor:
    is_small = len(y) < MIN_LARGE_SAMPLE
    model = HistGradientBoostingRegressor(
        max_iter=min(60, len(y)) if is_small else 120,
        max_leaf_nodes=8 if is_small else 31,
        min_samples_leaf=int(np.clip(len(y) // 50, 2, 20)),
        max_features=0.5,
        early_stopping=False,
        random_state=seed,
    )
    return model.fit(X, y, sample_weight=None if np.ptp(weights) == 0 else weights)


def _fit_network(X: Floats, y: Ints, weights: Floats, seed: int) -> MLPClassifier:
    """Fit F&H with shared hidden layers: one output per cut, and a decreasing learning rate."""
    # The first output, always true, keeps the task multi-label even with two classes.
    targets = y[:, None] >= np.arange(y.max() + 1)
    means = np.average(targets, axis=0, weights=weights)
    total_variance = np.maximum(means @ (1 - means), 0)
    penalty = (6 if len(y) < MIN_LARGE_SAMPLE else 12) * total_variance
    batch_size = min(len(y), 128)
    n_steps = 11 * np.sqrt(len(y))
    model = MLPClassifier(
        hidden_layer_sizes=(64, 64),
        alpha=penalty * batch_size / len(y),  # scikit-learn applies the penalty once per batch
        batch_size=batch_size,
        max_iter=1,
        shuffle=False,
        warm_start=True,
        random_state=seed,
    )
    features = X.astype(np.float32)
    random = np.random.default_rng(seed)
    for fraction, learning_rate in _LEARNING_SCHEDULE:
        rows = _draw_rows(weights, batch_size * int(fraction * n_steps), random)
        model.set_params(learning_rate_init=learning_rate)
        _fit_one_epoch(model, features[rows], targets[rows])
    return model


def _draw_rows(weights: Floats, size: int, random: np.random.Generator) -> Ints:
    """Draw rows in proportion to their weights, as shuffled passes of systematic sampling."""
    n_rows = len(weights)
    cumulative = np.cumsum(weights)
    offsets = random.random((size // n_rows + 1, 1))  # one for each pass
    points = (np.arange(n_rows) + offsets) * cumulative[-1] / n_rows
    passes = np.searchsorted(cumulative[:-1], points)
    return random.permuted(passes, axis=1).ravel()[:size]


def _fit_one_epoch(
    model: MLPClassifier, X: NDArray[np.float32], targets: NDArray[np.bool_]
) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # expected after a single epoch
        # scikit-learn turns Ctrl-C into an untyped warning, and would return a half-trained model.
        warnings.filterwarnings("error", "Training interrupted")
        try:
            model.fit(X, targets)
        except UserWarning as warning:
            if "interrupted" in str(warning):
                raise KeyboardInterrupt from None
            raise
