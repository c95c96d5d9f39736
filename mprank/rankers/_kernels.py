"""Large-margin rankers with a Gaussian kernel: one on pairs, one on thresholds.

Both map each row to features whose dot products are the kernel's values, and fit a linear score
to those. The features come from landmark rows (Nyström's method). They are exact if every distinct
training row is a landmark, and a low-rank approximation otherwise.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.extmath import row_norms

from mprank._core import Floats, Ints
from mprank._core.checks import check_count, check_positive
from mprank._core.wrapping import Data
from mprank._encoding import Matrix, MatrixLike, dot_rows, is_sparse, to_dense
from mprank.rankers._base import MAX_CLASSES, Ranker, ThresholdModel, atomic, weights_or_ones
from mprank.rankers._extrapolation import TrainingRange
from mprank.rankers._interior_point import AllThresholdsSolver
from mprank.rankers._pairwise_hinge import ClassPairs, ExplicitPairs
from mprank.rankers._rank_svm import RankSVM

_BATCH_ROWS = 2_048


class _KernelRanker(Ranker):
    """A ranker whose score is a weighted sum of Gaussian kernels, one centred on each landmark."""

    gamma: float | str
    n_landmarks: int
    random_state: int | None
    dual_coef_: Floats
    _training_range: TrainingRange | None

    def predict(self, X: MatrixLike) -> Floats:
        """Return one score per row; a higher score means a higher class."""
        features = self._encode(X)
        if self._training_range is None:
            return self._kernel_scores(features)
        return self._training_range.extrapolate(self._kernel_scores, features)

    def _kernel_scores(self, X: Matrix) -> Floats:
        return np.concatenate([dot_rows(K, self.dual_coef_) for _, K in self._kernel_batches(X)])

    def _fit_kernel(self, X: Matrix, weights: Floats) -> tuple[Floats, Floats]:
        """Return the Nyström features, and the matrix that maps their coef to ``dual_coef_``."""
        n_landmarks = check_count(self.n_landmarks, "n_landmarks")
        random = check_random_state(self.random_state)
        self.gamma_ = self._choose_gamma(X, weights / weights.sum())
        self.landmarks_ = X[_draw_landmarks(X, weights, n_landmarks, random)]
        gram = _gaussian_kernel(self.landmarks_, self.landmarks_, self.gamma_)
        eigenvalues, eigenvectors = np.linalg.eigh(gram)
        kept = eigenvalues > 1e-13 * eigenvalues[-1]  # the rest are rounding error
        projection = eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])
        features = np.empty((X.shape[0], kept.sum()))
        for rows, K in self._kernel_batches(X):
            features[rows] = K @ projection
        return features, projection

    def _choose_gamma(self, X: Matrix, weights: Floats) -> float:
        if self.gamma != "scale":
            return check_positive(self.gamma, "gamma, unless it is 'scale',")
        mean = weights @ X
        if is_sparse(X):
            total_variance = weights @ row_norms(X, squared=True) - np.sum(mean**2)
        else:
            total_variance = weights @ row_norms(X - mean, squared=True)
        return float(1 / total_variance) if total_variance > 0 else 1.0

    def _kernel_batches(self, X: Matrix) -> Iterator[tuple[slice, Floats]]:
        for rows in gen_batches(X.shape[0], _BATCH_ROWS):
            yield rows, _gaussian_kernel(X[rows], self.landmarks_, self.gamma_)


def _gaussian_kernel(X: Matrix, landmarks: Matrix, gamma: float) -> Floats:
    """Unlike in scikit-learn's ``rbf_kernel``, no row's rounding depends on the other rows."""
    if is_sparse(landmarks):
        rows = sparse.csr_array(X)
        norms = row_norms(rows, squared=True)[:, None] + row_norms(landmarks, squared=True)
        squared_distances = np.maximum(norms - 2 * (rows @ landmarks.T).toarray(), 0)
    else:
        squared_distances = cdist(to_dense(X), landmarks, "sqeuclidean")
    # Smaller values would lead to subnormal numbers, which make later products many times slower.
    return np.exp(-np.minimum(gamma * squared_distances, 100))


def _draw_landmarks(X: Matrix, weights: Floats, size: int, random: np.random.RandomState) -> Ints:
    """Draw distinct rows by their total weight, independently of the order of the rows."""
    rows = np.flatnonzero(weights)
    direction = np.asarray(random.normal(size=X.shape[1]))
    keys = dot_rows(X, direction)  # equal only for equal rows
    _, first, inverse = np.unique(keys[rows], return_index=True, return_inverse=True)
    # The smallest exponential variates over the weights are a weighted sample without replacement.
    priorities = random.exponential(size=len(first)) / np.bincount(inverse, weights[rows])
    drawn = np.sort(priorities.argsort()[:size])
    return rows[first[drawn]]


class KernelRankSVM(_KernelRanker, RankSVM):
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
        The kernel is exact for up to this many distinct training rows. With more, this many are
        drawn at random and the kernel has that rank, but every row still counts in the loss.
        Fitting needs about ``16 * n_rows * n_landmarks`` bytes.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing values are imputed and
        text is encoded either way.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    tol : float, default=1e-3
        The smoothing of the hinge is reduced until it accounts for at most this fraction of the
        objective.
    max_iter : int, default=10000
        The maximum total number of L-BFGS iterations.
    n_jobs : int, optional
        Threads for the loss, which has about log2(n_classes) independent parts.
    random_state : int, default=0
        Seeds the draw of the landmarks, and the sample of pairs for ``C="svmlight"``.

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
        The number of iterations run.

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

    def _prepare_data(self, data: Data) -> Data:
        if self.C == "auto":
            data = self._normalize_weights(data)
        data = data._replace(weights=weights_or_ones(data))
        return data._replace(X=self._fit_target_encoder(data, self.standardize))

    def _solve(self, X: Matrix, hinge: ClassPairs | ExplicitPairs, weights: Floats) -> None:
        features, projection = self._fit_kernel(X, weights)
        super()._solve(features, hinge, weights)
        self.dual_coef_ = projection @ self.coef_
        used = np.flatnonzero(weights)
        scores = features @ self.coef_
        self._training_range = TrainingRange.fit(X[used], scores[used], weights[used])
        del self.coef_  # scikit-learn would take it for the coefficients of the input columns


class SupportVectorRanker(_KernelRanker, ThresholdModel):
    """Support vector ordinal regression with Chu and Keerthi's implicit constraints (SVORIM).

    The score is ``f(x) = sum(dual_coef_ * exp(-gamma * |x - landmarks_|**2))``. The objective is
    ``|f|**2 / 2``, in the kernel's own norm, plus ``C`` times a hinge for each row and each
    threshold that its score does not clear by 1 on the correct side. With a linear kernel this is
    ``ThresholdRanker(loss="all_thresholds")``, and with two classes the ordinary SVM, given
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
        The kernel is exact for up to this many distinct training rows. With more, this many are
        drawn at random and the kernel has that rank, but every row still counts in the loss.
        Fitting needs about ``8 * n_rows * (n_landmarks + 25 * n_classes)`` bytes.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing values are imputed and
        text is encoded either way.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    tol : float, default=1e-5
        The tolerance on the duality gap, as a fraction of the objective.
    max_iter : int, default=200
        The maximum number of interior-point iterations.
    random_state : int, default=0
        Seeds the draw of the landmarks.

    Attributes
    ----------
    landmarks_ : ndarray or sparse matrix of shape (n_used_landmarks, n_encoded_features)
        Encoded training rows.
    dual_coef_ : ndarray of shape (n_used_landmarks,)
        The weight of each landmark in the score.
    thresholds_ : ndarray of shape (n_classes - 1,)
        In increasing order. A stated class without training rows gets an empty interval.
    gamma_ : float
        The value that was used.
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    n_iter_ : int
        The number of iterations run.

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
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the score and the thresholds.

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
        data = self._validate_fit_data(X, y, sample_weight, max_classes=MAX_CLASSES)
        if self.C == "auto":
            C = 1.0
            data = self._normalize_weights(data)
        else:
            C = check_positive(self.C, "C, unless it is 'auto',")
        tol = check_positive(self.tol, "tol")
        max_iter = check_count(self.max_iter, "max_iter")
        weights = weights_or_ones(data)
        encoded = self._fit_target_encoder(data._replace(weights=weights), self.standardize)
        used = np.flatnonzero(weights)
        encoded, weights = encoded[used], weights[used]
        present_classes, codes = np.unique(data.y[used], return_inverse=True)

        features, projection = self._fit_kernel(encoded, weights)
        costs = C * (_balance_weights(codes, weights) if self.balance else weights)
        coef, self.n_iter_ = AllThresholdsSolver(features, codes, costs).solve(tol, max_iter)
        self.dual_coef_ = projection @ coef
        scores = features @ coef
        self._training_range = TrainingRange.fit(encoded, scores, weights)

        thresholds = [_best_threshold(scores, codes > cut, weights) for cut in range(codes.max())]
        self._set_thresholds(thresholds, present_classes)
        return self


def _balance_weights(codes: Ints, weights: Floats) -> Floats:
    """Return weights with the same total, of which no class has more than half."""
    in_largest_class = codes == np.bincount(codes, weights).argmax()
    largest = weights[in_largest_class].sum()
    others = weights[~in_largest_class].sum()
    if largest <= others:
        return weights
    half = weights.sum() / 2
    return weights * np.where(in_largest_class, half / largest, half / others)


def _best_threshold(scores: Floats, is_above: NDArray[np.bool_], weights: Floats) -> float:
    """Return the threshold of least hinge loss, or the midpoint of an interval of such."""
    breakpoints = np.where(is_above, scores - 1, scores + 1)
    order = breakpoints.argsort()
    # The loss is piecewise linear in the threshold. Its slope starts at minus the weight of the
    # lower classes, and each breakpoint adds its row's weight.
    slopes = weights[order].cumsum() / weights[~is_above].sum() - 1
    flat_range = slopes.searchsorted([-1e-10, 1e-10])
    return breakpoints[order.take(flat_range, mode="clip")].mean()
