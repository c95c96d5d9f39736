"""Large-margin rankers with a Gaussian kernel: one on pairs, one on thresholds.

Both turn each row into features whose dot products are the kernel's values, and fit a linear
score to those. The features come from landmark rows (Nyström's method). They are exact while
every distinct training row is a landmark, and of low rank beyond that.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.extmath import row_norms

from mprank._core import Floats, Ints
from mprank._core.checks import check_count, check_positive
from mprank._core.wrapping import Data
from mprank.rankers._base import MAX_CLASSES, Ranker, atomic
from mprank.rankers._extrapolation import TrainingRange
from mprank.rankers._rank_svm import ClassPairs, RankSVM, StatedPairs
from mprank.rankers._threshold_ranker import ThresholdModel

_BATCH = 2_048  # rows


class _KernelScore(Ranker):
    """A ranker whose score is a weighted sum of Gaussian bumps, one on each landmark."""

    gamma: float | str
    n_landmarks: int
    random_state: int | None
    dual_coef_: Floats
    _training_range: TrainingRange | None

    def predict(self, X: Any) -> Floats:
        """Return one score a row; a higher score means a higher class."""
        X = self._features(X)
        if self._training_range is None:
            return self._kernel_scores(X)
        scores = self._kernel_scores(self._training_range.clip(X))
        return scores + self._training_range.trend_beyond(X)

    def _kernel_scores(self, X: Any) -> Floats:
        # BLAS may round a row differently by its position, which would split true ties.
        batches = self._similarities(X)
        return np.concatenate([np.einsum("ij,j->i", K, self.dual_coef_) for _, K in batches])

    def _fit_kernel(self, X: Any, weights: Floats) -> tuple[Floats, Floats]:
        """Return the rows' features, and the matrix that turns their weights into dual_coef_."""
        count = check_count(self.n_landmarks, "n_landmarks")
        self.gamma_ = self._choose_gamma(X, weights / weights.sum())
        self.landmarks_ = X[_landmarks(X, weights, count, check_random_state(self.random_state))]
        values, vectors = np.linalg.eigh(_gaussian(self.landmarks_, self.landmarks_, self.gamma_))
        kept = values > 1e-13 * values[-1]  # the rest are rounding error
        projection = vectors[:, kept] / np.sqrt(values[kept])
        features = np.empty((X.shape[0], kept.sum()))
        for rows, K in self._similarities(X):
            features[rows] = K @ projection
        return features, projection

    def _choose_gamma(self, X: Any, shares: Floats) -> float:
        if self.gamma != "scale":
            return check_positive(self.gamma, "gamma, unless it is 'scale',")
        if sparse.issparse(X):
            spread = shares @ row_norms(X, squared=True) - np.sum((shares @ X) ** 2)
        else:
            spread = shares @ row_norms(X - shares @ X, squared=True)
        return float(1 / spread) if spread > 0 else 1.0

    def _similarities(self, X: Any) -> Iterator[tuple[slice, Floats]]:
        for rows in gen_batches(X.shape[0], _BATCH):
            yield rows, _gaussian(X[rows], self.landmarks_, self.gamma_)


def _gaussian(X: Any, landmarks: Any, gamma: float) -> Floats:
    """The kernel's values. Unlike in scikit-learn's, no row's rounding depends on the others."""
    if sparse.issparse(landmarks):
        X = sparse.csr_array(X)
        lengths = row_norms(X, squared=True)[:, None] + row_norms(landmarks, squared=True)
        squares = np.maximum(lengths - 2 * (X @ landmarks.T).toarray(), 0)
    else:
        squares = cdist(X.toarray() if sparse.issparse(X) else X, landmarks, "sqeuclidean")
    # Values near the end of the floats' range would slow every later product many times over.
    return np.exp(-np.minimum(gamma * squares, 100))


def _landmarks(X: Any, weights: Floats, count: int, random: np.random.RandomState) -> Ints:
    """Draw distinct rows by their total weight, whatever their order and however they repeat."""
    rows, direction = np.flatnonzero(weights), random.normal(size=X.shape[1])
    keys = X @ direction if sparse.issparse(X) else np.einsum("ij,j->i", X, direction)
    _, first, copies = np.unique(keys[rows], return_index=True, return_inverse=True)
    waits = random.exponential(size=len(first)) / np.bincount(copies, weights[rows])
    return rows[first[np.sort(waits.argsort()[:count])]]


class KernelRankSVM(_KernelScore, RankSVM):
    """RankSVM with a Gaussian kernel: Herbrich, Graepel and Obermayer's rank boundaries.

    The score is ``f(x) = sum(dual_coef_ * exp(-gamma * |x - landmarks_|**2))``, and the objective
    is ``|f|**2 / 2 + C * sum(max(0, 1 - f(x_high) + f(x_low)))``, with each pair once and the
    kernel's own norm. The pairs are neither formed nor sampled. Beyond a column's training
    range, the score continues from the edge of that range along its linear trend.

    Parameters
    ----------
    C : float, "auto" or "svmlight", default="auto"
        The regularisation parameter, as in :class:`RankSVM`. "auto" is rows / pairs, where
        copies of a row count once and only the ratios of the weights matter. The larger it is,
        the more steps the solver needs.
    gamma : float or "scale", default="scale"
        The larger, the narrower the kernel. "scale" is 1 over the sum of the variances of the
        encoded columns.
    n_landmarks : int, default=500
        Up to this many distinct training rows the kernel is exact. Beyond, so many are drawn at
        random and the kernel has that rank, but every row still counts in the loss. Fitting
        holds about ``16 * n_rows * n_landmarks`` bytes.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing cells are filled and
        text is encoded either way.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    tol : float, default=1e-3
        The hinge is smoothed less and less, until smoothing accounts for at most this share of
        the objective.
    max_iter : int, default=10000
        The most L-BFGS steps in all.
    n_jobs : int, optional
        Threads for the loss, which has about log2(n_classes) independent parts.
    random_state : int, default=0
        Seeds the draw of the landmarks, and the sample behind ``C="svmlight"``.

    Attributes
    ----------
    landmarks_ : ndarray or sparse matrix of shape (n_used_landmarks, n_encoded_features)
        Encoded training rows.
    dual_coef_ : ndarray of shape (n_used_landmarks,)
        The weight of each landmark in the score.
    C_, gamma_ : float
        The values that were used.
    classes_ : ndarray of shape (n_classes,)
        Lowest first. Not set by ``fit_pairs``.
    n_iter_ : int
        The steps taken.

    References
    ----------
    Herbrich, Graepel and Obermayer (2000). Large margin rank boundaries for ordinal regression.
    Advances in Large Margin Classifiers, 115-132.

    Williams and Seeger (2001). Using the Nyström method to speed up kernel machines. NIPS 13.

    Examples
    --------
    The best dose is in the middle, where no linear score can put it.

    >>> from mprank import KernelRankSVM
    >>> dose, effect = [[1], [2], [3], [4], [5]], [0, 1, 2, 1, 0]
    >>> KernelRankSVM().fit(dose, effect).score(dose, effect)
    1.0
    """

    def __init__(
        self,
        C: float | str = "auto",
        *,
        gamma: float | str = "scale",
        n_landmarks: int = 500,
        standardize: bool | str = True,
        classes: ArrayLike | None = None,
        tol: float = 1e-3,
        max_iter: int = 10_000,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.n_landmarks = n_landmarks
        self.standardize = standardize
        self.classes = classes
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _weighted(self, data: Data) -> Data:
        return self._per_observation(data) if self.C == "auto" else data

    def _encode(self, data: Data) -> Any:
        return self._fit_condensed(data, self.standardize)

    def _solve(self, X: Any, hinge: ClassPairs | StatedPairs, weights: Floats) -> Self:
        features, projection = self._fit_kernel(X, weights)
        super()._solve(features, hinge, weights)
        self.dual_coef_ = projection @ self.coef_
        used = np.flatnonzero(weights)
        scores = features @ self.coef_
        self._training_range = TrainingRange.fit(X[used], scores[used], weights[used])
        del self.coef_  # scikit-learn would take it for the weights of the columns
        return self


class SupportVectorRanker(_KernelScore, ThresholdModel):
    """Support vector ordinal regression with Chu and Keerthi's implicit constraints (SVORIM).

    The score is ``f(x) = sum(dual_coef_ * exp(-gamma * |x - landmarks_|**2))``. The objective is
    ``|f|**2 / 2``, in the kernel's own norm, plus ``C`` times a hinge for each row and each
    threshold that its score does not clear by 1 on the proper side. With a linear kernel this
    is ``ThresholdRanker(loss="all_thresholds")``, and with two classes the ordinary SVM, given
    ``balance=False``. Beyond a column's training range, the score continues from the edge of that
    range along its linear trend.

    Parameters
    ----------
    C : float or "auto", default="auto"
        The regularisation parameter: the larger, the closer the fit to the training rows. "auto"
        is 1 for each independent observation, so that copies of a row count once and only the
        ratios of the weights matter.
    balance : bool, default=True
        If one class has more than half of the weight, reweight the rows so that it has half.
        Otherwise a rare class can leave the score almost constant. The thresholds are chosen
        under the original weights either way.
    gamma : float or "scale", default="scale"
        The larger, the narrower the kernel. "scale" is 1 over the sum of the variances of the
        encoded columns.
    n_landmarks : int, default=500
        Up to this many distinct training rows the kernel is exact. Beyond, so many are drawn at
        random and the kernel has that rank, but every row still counts in the loss. Fitting
        holds about ``8 * n_rows * (n_landmarks + 25 * n_classes)`` bytes.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing cells are filled and
        text is encoded either way.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    tol : float, default=1e-5
        The share by which the objective may exceed its minimum, proved by the duality gap.
    max_iter : int, default=200
        The most steps of the interior-point solver.
    random_state : int, default=0
        Seeds the draw of the landmarks.

    Attributes
    ----------
    landmarks_ : ndarray or sparse matrix of shape (n_used_landmarks, n_encoded_features)
        Encoded training rows.
    dual_coef_ : ndarray of shape (n_used_landmarks,)
        The weight of each landmark in the score.
    thresholds_ : ndarray of shape (n_classes - 1,)
        In rising order. A stated class with no row gets an empty interval.
    gamma_ : float
        The value that was used.
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    n_iter_ : int
        The steps taken.

    References
    ----------
    Chu and Keerthi (2005). New approaches to support vector ordinal regression. ICML, 145-152.

    Williams and Seeger (2001). Using the Nyström method to speed up kernel machines. NIPS 13.

    Examples
    --------
    >>> from mprank import SupportVectorRanker
    >>> dose, effect = [[1], [2], [3], [4], [5]], ["none", "some", "full", "some", "none"]
    >>> ranker = SupportVectorRanker(C=10, classes=["none", "some", "full"]).fit(dose, effect)
    >>> ranker.predict_class([[1.2], [2.9], [4.1]]).tolist()
    ['none', 'full', 'some']
    """

    def __init__(
        self,
        C: float | str = "auto",
        *,
        balance: bool = True,
        gamma: float | str = "scale",
        n_landmarks: int = 500,
        standardize: bool | str = True,
        classes: ArrayLike | None = None,
        tol: float = 1e-5,
        max_iter: int = 200,
        random_state: int | None = 0,
    ) -> None:
        self.C = C
        self.balance = balance
        self.gamma = gamma
        self.n_landmarks = n_landmarks
        self.standardize = standardize
        self.classes = classes
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    @atomic
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the score and the thresholds.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows.

        Returns
        -------
        self
        """
        data = self._read(X, y, sample_weight, max_classes=MAX_CLASSES)
        if self.C == "auto":
            C, data = 1.0, self._per_observation(data)
        else:
            C = check_positive(self.C, "C, unless it is 'auto',")
        tol, max_iter = check_positive(self.tol, "tol"), check_count(self.max_iter, "max_iter")
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        X = self._fit_condensed(data._replace(weights=weights), self.standardize)
        used = np.flatnonzero(weights)
        X, weights = X[used], weights[used]
        present, codes = np.unique(data.y[used], return_inverse=True)

        features, projection = self._fit_kernel(X, weights)
        costs = C * (_balanced(codes, weights) if self.balance else weights)
        w, self.n_iter_ = _Margins(features, codes, costs).solve(tol, max_iter)
        self.dual_coef_ = projection @ w
        scores = features @ w
        self._training_range = TrainingRange.fit(X, scores, weights)

        found = [_best_threshold(scores, codes > cut, weights) for cut in range(codes.max())]
        present_below = np.searchsorted(present, np.arange(1, len(self.classes_)))
        self.thresholds_ = np.r_[-np.inf, found, np.inf][present_below]
        return self


def _balanced(codes: Ints, weights: Floats) -> Floats:
    """Weights with the same total, of which no class has more than half."""
    totals = np.bincount(codes, weights)
    in_largest = codes == totals.argmax()
    largest, others = weights[in_largest].sum(), weights[~in_largest].sum()
    if largest <= others:
        return weights
    half = weights.sum() / 2
    return weights * np.where(in_largest, half / largest, half / others)


def _best_threshold(scores: Floats, is_above: NDArray[np.bool_], weights: Floats) -> float:
    """The threshold of least hinge loss. Where an interval is equally good, its middle."""
    corners = np.where(is_above, scores - 1, scores + 1)
    order = corners.argsort()
    # The loss falls at first by the weight of the rows below. Each corner adds its row's weight.
    slopes = weights[order].cumsum() / weights[~is_above].sum() - 1
    return corners[order.take(slopes.searchsorted([-1e-10, 1e-10]), mode="clip")].mean()


class _Point(NamedTuple):
    """Where the solver is, or a step from there. The last four have a cell for each hinge."""

    z: Floats  # the features' weights, then the thresholds
    pull: Floats  # the Lagrange multiplier, as a share of the row's cost
    rest: Floats  # 1 - pull, which subtraction would lose as it nears 0
    room: Floats  # by how much the margin is cleared; pull * room is 0 at the minimum
    shortfall: Floats  # the hinge; rest * shortfall is 0 at the minimum

    def moved(self, step: _Point, length: float) -> _Point:
        return _Point(*(here + length * change for here, change in zip(self, step, strict=True)))

    def reach(self, step: _Point) -> float:
        """How much of a step can be taken, at most all, while what is positive stays so."""
        falls = ((-change / here).max() for here, change in zip(self[1:], step[1:], strict=True))
        return 0.995 / max(0.995, *falls)


class _Margins:
    """The all-thresholds quadratic programme, by a predictor-corrector interior-point method.

    A kernel machine is tuned over many powers of C. Where ``descend`` then needs a thousand
    steps, this needs a few dozen, and the features are few enough to afford Newton's equations.
    """

    def __init__(self, features: Floats, codes: Ints, costs: Floats) -> None:
        self.features, self.costs, self.rank = features, costs, features.shape[1]
        self.sides = np.where(codes > np.arange(codes.max())[:, None], 1.0, -1.0)
        # Aiming at equal products of cost keeps light rows from blocking the steps of heavy ones.
        relative = costs / costs.max()
        self.evenly = relative.mean() / relative

    def solve(self, tol: float, max_iter: int) -> tuple[Floats, int]:
        """Return the features' weights and the number of steps."""
        point, n_iter = self._start(), 0
        while (gap := self._gap(point)) > tol and n_iter < max_iter:
            if self._product(point) < 1e-30:  # only rounding error is left
                break
            point, n_iter = self._advance(point), n_iter + 1
        if gap > tol:
            warnings.warn(
                f"SupportVectorRanker stopped after {n_iter} steps with a duality gap of "
                f"{gap:.1g}. Raise max_iter or tol, or lower C.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return point.z[: self.rank], n_iter

    def _start(self) -> _Point:
        """Each threshold is pulled equally both ways, as the dual demands. Steps keep it so."""
        above, below = ((self.sides == side) @ self.costs[:, None] for side in (1, -1))
        pull = np.minimum(above, below) / np.where(self.sides > 0, above, below) / 2
        ones = np.ones_like(pull)
        return _Point(np.zeros(self.rank + len(pull)), pull, 1 - pull, ones, 2 * ones)

    def _margins(self, z: Floats) -> Floats:
        return self.sides * (self.features @ z[: self.rank] - z[self.rank :, None])

    def _forces(self, pull: Floats) -> Floats:
        """What these pulls add up to, on each weight and each threshold."""
        signed = self.sides * self.costs * pull
        return np.concatenate([signed.sum(axis=0) @ self.features, -signed.sum(axis=1)])

    def _gap(self, point: _Point) -> float:
        """The objective less the dual's lower bound on it, as a share of the objective."""
        w, dual_w = point.z[: self.rank], self._forces(point.pull)[: self.rank]
        primal = w @ w / 2 + np.maximum(1 - self._margins(point.z), 0).sum(axis=0) @ self.costs
        return 1 - (point.pull.sum(axis=0) @ self.costs - dual_w @ dual_w / 2) / primal

    def _product(self, point: _Point) -> float:
        """The mean of the products that must reach 0, each weighted by its row's cost."""
        products = point.pull * point.room + point.rest * point.shortfall
        return products.mean(axis=0) @ self.costs / (2 * self.costs.sum())

    def _advance(self, point: _Point) -> _Point:
        z, pull, rest, room, shortfall = point
        stiffness = 1 / (room / pull + shortfall / rest)
        factor = cho_factor(self._curvature(stiffness * self.costs), check_finite=False)
        penalty = np.where(np.arange(len(z)) < self.rank, z, 0)
        wanting = 1 - self._margins(z)

        def newton(for_room: Any, for_shortfall: Any) -> _Point:
            """The step that aims the two products at these values."""
            aim_room, aim_shortfall = for_room / pull, for_shortfall / rest
            push = stiffness * (wanting + aim_room - aim_shortfall)
            by_z = cho_solve(factor, self._forces(pull + push) - penalty, check_finite=False)
            by_pull = push - stiffness * self._margins(by_z)
            by_room = aim_room - room * (1 + by_pull / pull)
            by_shortfall = aim_shortfall - shortfall * (1 - by_pull / rest)
            return _Point(by_z, by_pull, -by_pull, by_room, by_shortfall)

        # A trial aimed at 0 shows how far the products can fall, and what Newton's line misses.
        trial, now = newton(0, 0), self._product(point)
        aim = now * (self._product(point.moved(trial, point.reach(trial))) / now) ** 3
        aim = aim * self.evenly
        step = newton(aim - trial.pull * trial.room, aim - trial.rest * trial.shortfall)
        return point.moved(step, point.reach(step))

    def _curvature(self, stiffness: Floats) -> Floats:
        """The upper triangle of the matrix of Newton's equations."""
        r, root = self.rank, np.sqrt(stiffness.sum(axis=0))[:, None]
        matrix = np.diag(np.concatenate([np.ones(r), stiffness.sum(axis=1)]))
        for rows in gen_batches(len(root), _BATCH):
            scaled = root[rows] * self.features[rows]
            matrix[:r, :r] += scaled.T @ scaled
        matrix[:r, r:] = -(stiffness @ self.features).T
        matrix.flat[:: len(matrix) + 1] *= 1 + 1e-13  # stays positive definite despite rounding
        return matrix
