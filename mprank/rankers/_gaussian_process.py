"""Chu and Ghahramani's Gaussian process for ordered classes, by Laplace's approximation.

The kernel matrix is written as ``basis @ basis.T``, so the scores are ``basis @ w`` with standard
normal ``w``. With every distinct row as a landmark that is the full process, and with fewer it is
Nyström's approximation, so one solver serves both.
"""

from __future__ import annotations

import warnings
from typing import Any, Literal, NamedTuple, Self, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.linalg import blas, cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtr, ndtri
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from mprank._core import Floats, Ints
from mprank._core.checks import check_count, check_positive
from mprank.rankers._base import MAX_CLASSES, Ranker, atomic
from mprank.rankers._extrapolation import TrainingRange

_KERNELS = ("ard", "rbf", "linear")
_SEARCH_LANDMARKS = 150  # the search solves the model dozens of times, so it uses a smaller one
_MAX_FACTOR = 1e3  # by which the search may change the amplitude, a length or a gap
_MAX_AMPLITUDE = 30.0  # beyond it classes are as good as separable, and Newton's method crawls
_MAX_SEARCH_WEIGHT = 3.0  # in observations, or in median rows if those are heavier
_BATCH = 2_000  # rows predicted at once


class GaussianProcessRanker(Ranker):
    """A smooth score with an error bar, and thresholds that cut it into classes.

    The score has a Gaussian process prior, and a row's class is the interval in which its score
    plus standard normal noise falls. Laplace's method approximates the posterior. The kernel's
    settings and the thresholds maximise the evidence, so no cross-validation is needed.

    Up to ``n_landmarks`` distinct rows the kernel is exact. Past that it is Nyström's
    approximation on ``n_landmarks`` random landmarks, and time and memory grow linearly with the
    rows. The settings are then chosen with at most 150 landmarks, on about ``search_rows`` rows.

    Parameters
    ----------
    kernel : {"ard", "rbf", "linear"}, default="ard"
        With ``u = x / length_scale``, "rbf" is ``amplitude**2 * exp(-|u - u'|**2 / 2)`` and
        "linear" is ``amplitude**2 * u @ u'``, with dense columns centred. "ard" (automatic
        relevance determination) is "rbf" with a length for each encoded column. So that few rows
        cannot overfit many lengths, their logarithms have a normal prior of deviation 1 about a
        common value.
    amplitude : float, optional
        The prior deviation of the score, in units of the noise. By default the evidence chooses
        it, up to 30.
    length_scale : float, optional
        One length for all encoded columns. By default the evidence chooses; the linear kernel,
        which has no use for both settings, takes the rows' typical distance from their mean.
    n_landmarks : int, default=500
        The most landmarks.
    search_rows : int, default=3000
        About the most distinct rows on which the kernel and the thresholds are chosen. The
        posterior always uses all rows.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing cells are filled and
        text is encoded either way.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    tol : float, default=1e-4
        The search ends when a step improves the log evidence by less than this share.
    max_iter : int, default=200
        The most L-BFGS steps of the search.
    random_state : int, default=0
        Seeds the landmarks and the rows of the search.

    Attributes
    ----------
    amplitude_ : float
    length_scale_ : ndarray of shape (n_encoded_features,)
        The score changes slowly along a column with a great length.
    thresholds_ : ndarray of shape (n_classes - 1,)
        In rising order. A stated class with no row gets an empty interval.
    log_evidence_ : float
        Laplace's approximation to the log probability of all the training labels.
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    n_iter_ : int
        The steps of the search.

    Notes
    -----
    Copies of a row count as one observation, and only the ratios of the weights matter; otherwise
    the evidence would choose a kernel that memorises the rows. Where equal rows often differ in
    class, as in a table of frequencies, they count as independent observations.

    Beyond a column's training range, the score continues from the edge of that range along its
    linear trend, and its standard deviation grows towards the prior's.

    The search finds a local maximum of the evidence. Fitting holds about
    ``16 * n_rows * n_landmarks`` bytes.

    References
    ----------
    Chu and Ghahramani (2005). Gaussian processes for ordinal regression. Journal of Machine
    Learning Research 6, 1019-1041.

    Examples
    --------
    >>> from mprank import GaussianProcessRanker
    >>> X, y = [[x] for x in range(15)], [0, 0, 0, 1, 1, 1, 2, 2, 2, 1, 1, 1, 0, 0, 0]
    >>> ranker = GaussianProcessRanker().fit(X, y)
    >>> ranker.predict_class([[1], [4], [7], [13]])
    array([0, 1, 2, 0])
    >>> score, deviation = ranker.predict([[7], [40]], return_std=True)
    >>> bool(deviation[0] < deviation[1])
    True
    """

    def __init__(
        self,
        kernel: str = "ard",
        *,
        amplitude: float | None = None,
        length_scale: float | None = None,
        n_landmarks: int = 500,
        search_rows: int = 3_000,
        standardize: bool | str = True,
        classes: ArrayLike | None = None,
        tol: float = 1e-4,
        max_iter: int = 200,
        random_state: int | None = 0,
    ) -> None:
        self.kernel = kernel
        self.amplitude = amplitude
        self.length_scale = length_scale
        self.n_landmarks = n_landmarks
        self.search_rows = search_rows
        self.standardize = standardize
        self.classes = classes
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    @atomic
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the kernel and the thresholds, and find the posterior of the score.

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
        self._check_settings()
        data = self._per_observation(self._read(X, y, sample_weight, max_classes=MAX_CLASSES))
        codes, weights = data.y, data.weights
        assert weights is not None
        features = self._fit_condensed(data, self.standardize)
        # Distances come from inner products, which lose their digits far from the origin.
        self._centre = None if sparse.issparse(features) else weights @ features / weights.sum()
        used = np.flatnonzero(weights)
        present, codes = np.unique(codes[used], return_inverse=True)
        rows = _Sample(self._centred(features[used]), codes, weights[used])
        rows, distinct = _merged(rows, check_random_state(self.random_state))

        exact = len(distinct) <= self.n_landmarks
        few = distinct if exact else distinct[: min(self.n_landmarks, _SEARCH_LANDMARKS)]
        search_sample = _thinned(_capped(rows, distinct), self.search_rows)
        search = _Search(self, search_sample, self._landmarks(rows.X, few))
        point, self.n_iter_ = search.run()
        self.amplitude_, self.length_scale_, thresholds = search.settings(point)

        landmarks = self._landmarks(rows.X, distinct[: self.n_landmarks])
        self._prior = _Prior(search.linear, self.amplitude_, self.length_scale_, landmarks)
        basis = self._prior.basis(self._prior.similarity(rows.X))
        mode = _find_mode(basis, rows, thresholds, search.last_scores(rows.X), self.tol / 100)
        self._dual_coef = self._prior.dual_coef(mode.w)
        self._training_range: TrainingRange | None = TrainingRange.fit(
            rows.X, mode.scores, rows.weights
        )
        self._precision_root, self.log_evidence_ = mode.root, mode.log_evidence
        present_below = np.searchsorted(present, np.arange(1, len(self.classes_)))
        self.thresholds_ = np.r_[-np.inf, thresholds, np.inf][present_below]
        return self

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> Floats: ...
    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> tuple[Floats, Floats]: ...
    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Return one score a row, the posterior mean; a higher score means a higher class.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        return_std : bool, default=False
            Whether to return the posterior deviation of each score too. It leaves out the
            noise, whose deviation is 1, and any doubt about the kernel and the thresholds.

        Returns
        -------
        score : ndarray of shape (n_rows,)
        std : ndarray of shape (n_rows,)
            Only with ``return_std=True``.
        """
        X = self._centred(self._features(X))
        batches = [X[rows] for rows in gen_batches(X.shape[0], _BATCH)]
        score = np.concatenate([self._mean(batch) for batch in batches])
        if not return_std:
            return score
        return score, np.sqrt(np.concatenate([self._variance(batch) for batch in batches]))

    def predict_class(self, X: Any) -> NDArray[Any]:
        """Return each row's median class, as the user's label. A score on a threshold goes up."""
        scores = self.predict(X)
        return self.classes_[np.searchsorted(self.thresholds_, scores, side="right")]

    def class_probabilities(self, X: Any) -> pd.DataFrame:
        """Return the probability of each class in a column named after it, lowest class first.

        The probabilities allow for the uncertainty of the score.
        """
        score, deviation = self.predict(X, return_std=True)
        cuts = (self.thresholds_ - score[:, None]) / np.hypot(1, deviation)[:, None]
        edges = np.pad(cuts, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        near, far = _in_lower_tail(edges[:, :-1], edges[:, 1:])
        return self._probability_table(ndtr(near) - ndtr(far), X)

    def _check_settings(self) -> None:
        if self.kernel not in _KERNELS:
            raise ValueError(f"kernel must be one of {_KERNELS}; got {self.kernel!r}.")
        for name in ("amplitude", "length_scale"):
            if getattr(self, name) is not None:
                check_positive(getattr(self, name), name)
        for name in ("n_landmarks", "search_rows", "max_iter"):
            check_count(getattr(self, name), name)
        check_positive(self.tol, "tol")

    def _centred(self, features: Any) -> Any:
        """Sparse if the training rows were, and else dense and centred."""
        if self._centre is None:
            return sparse.csr_array(features)
        return (features.toarray() if sparse.issparse(features) else features) - self._centre

    def _landmarks(self, X: Any, chosen: Ints) -> Any:
        if self.kernel == "linear" and X.shape[1] <= min(self.n_landmarks, X.shape[0]):
            # The axes span every row, where random rows might miss a rare level.
            axes = _spread(X) * sparse.eye_array(X.shape[1], format="csr")
            return axes if sparse.issparse(X) else axes.toarray()
        return X[chosen]

    def _mean(self, X: Any) -> Floats:
        if self._training_range is None or self._prior.linear:
            return self._kernel_scores(X)
        scores = self._kernel_scores(self._training_range.clip(X))
        return scores + self._training_range.trend_beyond(X)

    def _kernel_scores(self, X: Any) -> Floats:
        # BLAS may round a row differently by its position, which would split true ties.
        similarity = self._prior.similarity(X, row_by_row=True)
        return np.einsum("ij,j->i", similarity, self._dual_coef)

    def _variance(self, X: Any) -> Floats:
        """What the landmarks cannot express keeps its prior variance; the rest has shrunk."""
        if self._training_range is not None:
            X = self._training_range.reset_constant_columns(X)
        basis = self._prior.basis(self._prior.similarity(X, row_by_row=True))
        beyond = np.maximum(self._prior.variance(X) - row_norms(basis, squared=True), 0)
        within = solve_triangular(self._precision_root, basis.T, lower=True)
        return beyond + row_norms(within.T, squared=True)


class _Sample(NamedTuple):
    """Encoded rows, their classes as 0, 1, ... with none absent, and weights above zero."""

    X: Any
    codes: Ints
    weights: Floats


def _merged(rows: _Sample, random: np.random.RandomState) -> tuple[_Sample, Ints]:
    """Merge repeats into weights, and shuffle. Also return one position for each distinct X.

    Neither the order of the rows nor whether they came as repeats or weights affects the result.
    """
    X, direction = rows.X, random.normal(size=rows.X.shape[1])
    key = X @ direction if sparse.issparse(X) else np.einsum("ij,j->i", X, direction)
    place = np.unique(key, return_inverse=True)[1]
    place = random.permutation(place.max() + 1)[place]
    pair = place * MAX_CLASSES + rows.codes
    _, first, copy_of = np.unique(pair, return_index=True, return_inverse=True)
    weights = np.bincount(copy_of, rows.weights).astype(float)
    return _Sample(X[first], rows.codes[first], weights), np.unique(
        place[first], return_index=True
    )[1]


def _capped(rows: _Sample, distinct: Ints) -> _Sample:
    """Limit the weight of rows whose features occur in one class only, for the search.

    A few such heavy rows would look like proof that the classes have no noise.
    """
    n_classes = np.diff(distinct, append=len(rows.codes))  # equal features are adjacent
    in_one_class = np.repeat(n_classes == 1, n_classes)
    cap = _MAX_SEARCH_WEIGHT * np.median(rows.weights).clip(min=1)
    return rows._replace(weights=np.where(in_one_class, rows.weights.clip(max=cap), rows.weights))


def _thinned(rows: _Sample, n_rows: int) -> _Sample:
    """About ``n_rows`` of the shuffled rows, in which each class keeps its share of the weight."""
    if len(rows.codes) <= n_rows:
        return rows
    share, totals = n_rows / len(rows.codes), np.bincount(rows.codes, rows.weights)
    members = (np.flatnonzero(rows.codes == code) for code in range(len(totals)))
    kept = np.concatenate([own[: int(np.ceil(share * len(own)))] for own in members])
    codes, weights = rows.codes[kept], rows.weights[kept]
    weights *= (share * totals / np.bincount(codes, weights))[codes]
    return _Sample(rows.X[kept], codes, weights)


def _spread(X: Any) -> float:
    """The root mean square distance of the rows from their mean, or 1 if they are all equal."""
    mean = X.mean(axis=0)
    return float(np.sqrt(max(row_norms(X, squared=True).mean() - mean @ mean, 0))) or 1.0


class _Prior:
    """A kernel, and the basis that its landmarks give to any rows."""

    def __init__(self, linear: bool, amplitude: float, lengths: Floats, landmarks: Any) -> None:
        self.linear, self.amplitude, self.lengths = linear, amplitude, lengths
        self.landmarks = self.scaled(landmarks)
        among = self.similarity(landmarks)
        # Close landmarks make the matrix singular, and its rounding grows with their norms.
        self.jitter = 1e-8 + 1e-13 * row_norms(self.landmarks, squared=True).max()
        root = cholesky(among + self.jitter * np.eye(len(among)), lower=True)
        self.whitener = lapack.dtrtri(root, lower=True)[0]

    def scaled(self, X: Any) -> Any:
        if sparse.issparse(X):
            return X @ sparse.diags_array(1 / self.lengths)
        return np.clip(X / self.lengths, -1e100, 1e100, order="C")  # a square must not overflow

    def similarity(self, X: Any, row_by_row: bool = False) -> Floats:
        """The kernel between rows and landmarks, at an amplitude of 1."""
        U, V = self.scaled(X), self.landmarks
        if row_by_row and not sparse.issparse(U):
            inner = np.einsum("ik,jk->ij", U, V)
        else:
            inner = safe_sparse_dot(U, V.T, dense_output=True)
        if self.linear:
            return inner
        inner -= row_norms(U, squared=True)[:, None] / 2
        inner -= row_norms(V, squared=True) / 2
        # Products of still smaller numbers would be subnormal, which is very slow.
        return np.exp(inner.clip(-100, 0, out=inner), out=inner)

    def basis(self, similarity: Floats) -> Floats:
        return blas.dtrmm(self.amplitude, self.whitener, similarity.T, lower=True).T

    def dual_coef(self, w: Floats) -> Floats:
        """What to multiply ``similarity`` by, to get ``basis @ w``."""
        return self.amplitude * (w @ self.whitener)

    def variance(self, X: Any) -> Any:
        """Less what the jitter takes from the basis, which a wide prior would show as doubt."""
        own = row_norms(self.scaled(X), squared=True) if self.linear else 1
        return self.amplitude**2 * own / (1 + self.jitter)

    def by_log_lengths(self, X: Any, similarity: Floats, by_basis: Floats, both: Floats) -> Floats:
        """Carry a gradient back from the basis, where ``both`` is ``basis.T @ by_basis``."""
        V, whitener = self.landmarks, self.whitener
        by_rows = blas.dtrmm(self.amplitude, whitener, by_basis.T, lower=True, trans_a=True).T
        by_among = whitener.T @ both @ whitener / -2
        by_rows *= similarity
        by_among *= self.similarity(V * self.lengths)
        return _squared_gaps(self.scaled(X), V, by_rows) + _squared_gaps(V, V, by_among)


def _squared_gaps(U: Any, V: Any, weights: Floats) -> Floats:
    """For each column, the sum of ``weights[i, j] * (U[i] - V[j])**2``."""
    cross = (V * (weights.T @ U)).sum(axis=0)
    return weights.sum(axis=1) @ U**2 + weights.sum(axis=0) @ V**2 - 2 * cross


def _in_lower_tail(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The upper and lower ends of an interval or its mirror image, whichever keeps its digits."""
    return np.minimum(upper, -lower), np.minimum(lower, -upper)


class _Likelihood:
    """Each row's log probability, and its derivatives by the score and by the class's two edges."""

    def __init__(self, scores: Floats, codes: Ints, thresholds: Floats) -> None:
        edges = np.r_[-np.inf, thresholds, np.inf]
        ends = np.array([edges[codes] - scores, edges[codes + 1] - scores])
        near, far = map(log_ndtr, _in_lower_tail(*ends))
        self.log = near + np.log(-np.expm1(far - near))
        self.by_edges = np.exp(-(ends**2 + np.log(2 * np.pi)) / 2 - self.log) * [[-1], [1]]
        self.ends = np.where(np.isinf(ends), 0, ends)  # where the density is zero in any case
        self.slope = -self.by_edges.sum(axis=0)
        self.moment = (self.ends * self.by_edges).sum(axis=0)
        self.curvature = (self.slope**2 + self.moment).clip(0, 1)  # only rounding leaves the range

    def slope_and_curvature_by_edges(self) -> tuple[Floats, Floats]:
        slope = self.by_edges * (self.ends - self.slope)
        return slope, 2 * self.slope * slope + self.by_edges * (1 - self.ends**2 - self.moment)


class _Mode(NamedTuple):
    """The peak of the posterior, and the Cholesky factor of the precision of ``w`` there."""

    w: Floats
    scores: Floats
    likelihood: _Likelihood
    root: Floats
    log_evidence: float


def _precision_root(basis: Floats, curvature: Floats) -> Floats:
    counted = curvature > 1e-20  # a row deep within its class adds nothing but time
    weighted = basis[counted]
    weighted *= np.sqrt(curvature[counted])[:, None]
    precision = weighted.T @ weighted
    # Beside enormous weights the prior's 1 would be rounded away.
    np.fill_diagonal(precision, precision.diagonal() * (1 + 1e-13) + 1)
    return cholesky(precision, lower=True)


def _find_mode(
    basis: Floats, rows: _Sample, thresholds: Floats, guess: Floats, tol: float
) -> _Mode:
    """Newton's method from a guess at the scores. The log posterior is concave."""

    def at(w: Floats) -> tuple[float, _Likelihood]:
        likelihood = _Likelihood(basis @ w, rows.codes, thresholds)
        return float(rows.weights @ likelihood.log - w @ w / 2), likelihood

    now = _Likelihood(guess, rows.codes, thresholds)
    root = _precision_root(basis, rows.weights * now.curvature)
    w = cho_solve((root, True), (rows.weights * (now.curvature * guess + now.slope)) @ basis)
    value, now = at(w)
    while True:
        root = _precision_root(basis, rows.weights * now.curvature)
        gradient = (rows.weights * now.slope) @ basis - w
        step = cho_solve((root, True), gradient)
        if gradient @ step < tol**2 * (1 - value):  # the determinant's error is about its root
            break
        tries = ((size, *at(w + size * step)) for size in 0.5 ** np.arange(30))
        better = next((found for found in tries if found[1] > value), None)
        if better is None:  # rounding hides any further gain
            break
        size, value, now = better
        w = w + size * step
    return _Mode(w, basis @ w, now, root, value - float(np.log(root.diagonal()).sum()))


def _evidence_gradient(basis: Floats, rows: _Sample, mode: _Mode) -> tuple[Floats, Floats, Floats]:
    """The log evidence's gradient by the basis, ``basis.T`` times that, and that by thresholds."""
    w, now, weights = mode.w, mode.likelihood, rows.weights
    covariance = cho_solve((mode.root, True), np.eye(len(w)))
    by_basis = basis @ covariance
    by_curvature = -weights * np.einsum("ij,ij->i", by_basis, basis) / 2
    slope_by_edges, curvature_by_edges = now.slope_and_curvature_by_edges()
    # The mode moves with the settings. The posterior is flat there, but the determinant is not.
    by_scores = -by_curvature * curvature_by_edges.sum(axis=0)
    drift = by_scores @ by_basis
    moved = weights * (basis @ drift)
    slope = weights * now.slope
    by_basis *= -(weights * now.curvature)[:, None]
    by_basis += np.c_[slope + by_scores - moved * now.curvature, slope] @ np.array([w, drift])
    both = np.outer(w + drift, w) + np.outer(w, drift) + covariance - np.eye(len(w))
    lower, upper = (
        weights * now.by_edges + by_curvature * curvature_by_edges + moved * slope_by_edges
    )
    by_cuts = np.bincount(rows.codes, lower)[1:] + np.bincount(rows.codes, upper)[:-1]
    return by_basis, both, by_cuts.astype(float)


class _Search:
    """The log evidence as a function of free numbers, in units in which it curves about equally.

    They are the log amplitude, the common log length, each column's departure from that, the
    thresholds' mean, and the logarithms of their gaps.
    """

    def __init__(self, ranker: GaussianProcessRanker, rows: _Sample, landmarks: Any) -> None:
        self.rows, self.landmarks, self.linear = rows, landmarks, ranker.kernel == "linear"
        self.tol, self.max_iter = ranker.tol, ranker.max_iter
        totals, n_columns = np.bincount(rows.codes, rows.weights), rows.X.shape[1]
        amplitude, length = ranker.amplitude or 1.0, ranker.length_scale or _spread(rows.X)
        cuts = ndtri((totals.cumsum()[:-1] / totals.sum()).clip(1e-12, 1 - 1e-12))
        gaps = np.log((np.sqrt(2) * np.diff(cuts)).clip(1e-4))
        self.sections = np.cumsum([1, 1, n_columns, 1])
        self.start = np.r_[np.log([amplitude, length]), np.zeros(n_columns), cuts.mean(), gaps]
        self.units = np.r_[np.ones(n_columns + 3), np.sqrt(10 / (10 + totals[1:-1]))]
        self.fits_lengths = ranker.length_scale is None and not self.linear
        each = self.fits_lengths and ranker.kernel == "ard" and n_columns > 1
        free = [ranker.amplitude is None, self.fits_lengths, *[each] * n_columns]
        self.free = np.r_[free, np.ones(len(cuts), dtype=bool)]
        self.scores = np.zeros(len(rows.codes))

    def _numbers(self, point: Floats) -> list[Floats]:
        numbers = self.start.copy()
        numbers[self.free] += self.units[self.free] * point
        return np.split(numbers, self.sections)

    def _reach(self, amplitude: float) -> float:
        """The unit of the thresholds' mean. Only a curved score can follow a shift of them all."""
        return 1.0 if self.linear else float(np.hypot(1, amplitude))

    def settings(self, point: Floats) -> tuple[float, Floats, Floats]:
        """The amplitude, the lengths and the thresholds."""
        log_amplitude, common, own, centre, log_gaps = self._numbers(point)
        amplitude, steps = float(np.exp(log_amplitude[0])), np.r_[0, np.exp(log_gaps).cumsum()]
        thresholds = steps - steps.mean() + centre * self._reach(amplitude)
        return amplitude, np.exp(common + own), thresholds

    def loss(self, point: Floats) -> tuple[float, Floats]:
        """Minus the log evidence and the log prior of the lengths, and its gradient."""
        _, _, own, centre, log_gaps = self._numbers(point)
        amplitude, lengths, thresholds = self.settings(point)
        prior = _Prior(self.linear, amplitude, lengths, self.landmarks)
        similarity = prior.similarity(self.rows.X)
        basis = prior.basis(similarity)
        mode = _find_mode(basis, self.rows, thresholds, self.scores, self.tol)
        self.scores = mode.scores  # the next point is near, and so is its mode
        self._last = prior, prior.dual_coef(mode.w)
        by_basis, both, by_cuts = _evidence_gradient(basis, self.rows, mode)
        by_lengths = np.zeros(len(lengths))
        if self.fits_lengths:
            by_lengths = prior.by_log_lengths(self.rows.X, similarity, by_basis, both)
        by_shift, reach = by_cuts.sum(), self._reach(amplitude)
        gradient = np.r_[
            both.trace() + by_shift * centre * (reach - 1 / reach),
            by_lengths.sum(),
            by_lengths - own,
            by_shift * reach,
            -np.exp(log_gaps) * (by_cuts - by_cuts.mean()).cumsum()[:-1],
        ]
        return float(own @ own) / 2 - mode.log_evidence, -(self.units * gradient)[self.free]

    def last_scores(self, X: Any) -> Floats:
        """The scores of any rows under the model that was tried last."""
        prior, dual_coef = self._last
        return prior.similarity(X) @ dual_coef

    def run(self) -> tuple[Floats, int]:
        """The best point, and the steps taken."""
        start = np.zeros(self.free.sum())
        # Within bounds L-BFGS-B's first step is the whole gradient, so give that a length of 1.
        self.units /= np.sqrt(np.linalg.norm(self.loss(start)[1])) or 1
        bounds = np.tile(np.log([1 / _MAX_FACTOR, _MAX_FACTOR]), (len(self.free), 1))
        bounds[0, 1], bounds[self.sections[2]] = np.log(_MAX_AMPLITUDE), (-100, 100)
        bounds = (bounds / self.units[:, None])[self.free]
        options = {"ftol": self.tol, "gtol": 0, "maxiter": self.max_iter, "maxcor": 30}
        found = minimize(self.loss, start, (), "L-BFGS-B", True, bounds=bounds, options=options)
        if found.nit >= self.max_iter:
            message = f"GaussianProcessRanker stopped after max_iter={self.max_iter} steps."
            warnings.warn(f"{message} Raise it.", ConvergenceWarning, stacklevel=3)
        return found.x, int(found.nit)
