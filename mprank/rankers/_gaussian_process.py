"""Chu and Ghahramani's Gaussian process for ordered classes."""

from __future__ import annotations

from typing import Literal, Self, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.special import ndtr
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.extmath import row_norms

from mprank._core import Floats, Ints
from mprank._core.checks import check_count, check_positive
from mprank._encoding import Matrix, MatrixLike, dot_rows, is_sparse, to_dense
from mprank.rankers._base import MAX_CLASSES, ThresholdModel, atomic, weights_or_ones
from mprank.rankers._evidence import EvidenceSearch
from mprank.rankers._extrapolation import TrainingRange
from mprank.rankers._laplace import Sample, fit_posterior, reflect_to_lower_tail
from mprank.rankers._nystrom import NystromPrior, rms_distance

_KERNELS = ("ard", "rbf", "linear")
_MAX_SEARCH_LANDMARKS = 150  # the search fits the model dozens of times, so it uses a smaller one
_MAX_SEARCH_WEIGHT = 3.0  # in observations, or times the median weight if that is larger
_BATCH_ROWS = 2_000  # predicted at once


class GaussianProcessRanker(ThresholdModel):
    """A smooth score with an error bar, and thresholds that cut it into classes.

    The score has a Gaussian process prior, and a row's class is the interval in which its score
    plus standard normal noise falls. Laplace's method approximates the posterior. The kernel's
    hyperparameters and the thresholds maximise the evidence, so no cross-validation is needed.
    ``predict_class`` returns the median class.

    Up to ``n_landmarks`` distinct rows the kernel is exact. With more it is Nyström's approximation
    on ``n_landmarks`` random landmarks, and time and memory grow linearly with the rows. The
    hyperparameters are then chosen with at most 150 landmarks, on about ``search_rows`` rows.

    Parameters
    ----------
    kernel : {"ard", "rbf", "linear"}, default="ard"
        With ``u = x / length_scale``, "rbf" is ``amplitude**2 * exp(-|u - u'|**2 / 2)`` and
        "linear" is ``amplitude**2 * u @ u'``, with dense columns centred. "ard" (automatic
        relevance determination) is "rbf" with a length for each encoded column. So that few rows
        cannot overfit many lengths, their logarithms have a normal prior with standard deviation 1
        about a common value.
    amplitude : float, optional
        The prior standard deviation of the score, in units of the noise. By default the evidence
        chooses it, up to 30.
    length_scale : float, optional
        One length for all encoded columns. By default the evidence chooses; the linear kernel, in
        which it is redundant with the amplitude, uses the rows' typical distance from their mean.
    n_landmarks : int, default=500
        The maximum number of landmarks.
    search_rows : int, default=3000
        The approximate maximum number of distinct rows on which the kernel and the thresholds are
        chosen. The posterior always uses all rows.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing values are imputed and
        text is encoded either way.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    tol : float, default=1e-4
        The search ends when an iteration improves the log evidence by less than this fraction.
    max_iter : int, default=200
        The maximum number of L-BFGS iterations of the search.
    random_state : int, default=0
        Seeds the landmarks and the rows of the search.

    Attributes
    ----------
    amplitude_ : float
    length_scale_ : ndarray of shape (n_encoded_features,)
        The score changes slowly along a column with a large length scale.
    thresholds_ : ndarray of shape (n_classes - 1,)
        In increasing order. A stated class without training rows gets an empty interval.
    log_evidence_ : float
        Laplace's approximation to the log probability of all the training labels.
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    n_iter_ : int
        The number of iterations of the search.

    Notes
    -----
    Copies of a row count as one observation, and only the ratios of the weights matter; otherwise
    the evidence would choose a kernel that memorises the rows. Where equal rows often differ in
    class, as in a table of frequencies, they count as independent observations.

    Beyond a column's training range, the score continues from the edge of that range along its
    linear trend, and its standard deviation grows towards the prior's.

    The search finds a local maximum of the evidence. Fitting needs about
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
    >>> score, std = ranker.predict([[7], [40]], return_std=True)
    >>> bool(std[0] < std[1])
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
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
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
        self._check_parameters()
        data = self._validate_fit_data(X, y, sample_weight, max_classes=MAX_CLASSES)
        data = self._normalize_weights(data)
        weights = weights_or_ones(data)
        features = self._fit_target_encoder(data, self.standardize)
        # Distances are computed from inner products, which lose precision far from the origin.
        self._centre = None if is_sparse(features) else weights @ features / weights.sum()
        used = np.flatnonzero(weights)
        present_classes, codes = np.unique(data.y[used], return_inverse=True)
        sample = Sample(self._centred(features[used]), codes, weights[used])
        sample, distinct = _merge_and_shuffle(sample, check_random_state(self.random_state))

        search = self._make_search(sample, distinct)
        point, self.n_iter_ = search.run(self.max_iter)
        self.amplitude_, self.length_scale_, thresholds = search.hyperparameters(point)
        self._set_thresholds(thresholds, present_classes)

        landmarks = self._landmarks(sample.X, distinct[: self.n_landmarks])
        self._prior = NystromPrior(search.linear, self.amplitude_, self.length_scale_, landmarks)
        basis = self._prior.basis(self._prior.kernel(sample.X))
        initial_scores = search.last_scores(sample.X)
        posterior = fit_posterior(basis, sample, thresholds, initial_scores, self.tol / 100)
        self._dual_coef = self._prior.dual_coef(posterior.coef)
        self._precision_cholesky = posterior.precision_cholesky
        self._training_range: TrainingRange | None = TrainingRange.fit(
            sample.X, posterior.scores, sample.weights
        )
        self.log_evidence_ = posterior.log_evidence
        return self

    @overload
    def predict(self, X: MatrixLike, return_std: Literal[False] = False) -> Floats: ...
    @overload
    def predict(self, X: MatrixLike, return_std: Literal[True]) -> tuple[Floats, Floats]: ...
    def predict(self, X: MatrixLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Return one score per row, the posterior mean; a higher score means a higher class.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        return_std : bool, default=False
            Whether to return the posterior standard deviation of each score too. It leaves out the
            noise, whose standard deviation is 1, and any uncertainty about the kernel and the
            thresholds.

        Returns
        -------
        score : ndarray of shape (n_rows,)
        std : ndarray of shape (n_rows,)
            Only with ``return_std=True``.
        """
        features = self._centred(self._encode(X))
        batches = [features[rows] for rows in gen_batches(features.shape[0], _BATCH_ROWS)]
        scores = np.concatenate([self._posterior_mean(batch) for batch in batches])
        if not return_std:
            return scores
        variances = np.concatenate([self._posterior_variance(batch) for batch in batches])
        return scores, np.sqrt(variances)

    def class_probabilities(self, X: MatrixLike) -> pd.DataFrame:
        """Return the probability of each class in a column named after it, lowest class first.

        The probabilities allow for the uncertainty of the score.
        """
        scores, std = self.predict(X, return_std=True)
        z = (self.thresholds_ - scores[:, None]) / np.hypot(1, std)[:, None]
        edges = np.pad(z, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        lower, upper = reflect_to_lower_tail(edges[:, :-1], edges[:, 1:])
        return self._probability_table(ndtr(upper) - ndtr(lower), X)

    def _check_parameters(self) -> None:
        if self.kernel not in _KERNELS:
            raise ValueError(f"kernel must be one of {_KERNELS}; got {self.kernel!r}.")
        for name in ("amplitude", "length_scale"):
            if getattr(self, name) is not None:
                check_positive(getattr(self, name), name)
        for name in ("n_landmarks", "search_rows", "max_iter"):
            check_count(getattr(self, name), name)
        check_positive(self.tol, "tol")

    def _make_search(self, sample: Sample, distinct: Ints) -> EvidenceSearch:
        landmark_rows = distinct
        if len(distinct) > self.n_landmarks:
            landmark_rows = distinct[: min(self.n_landmarks, _MAX_SEARCH_LANDMARKS)]
        landmarks = self._landmarks(sample.X, landmark_rows)
        subsample = _subsample(_cap_weights(sample, distinct), self.search_rows)
        return EvidenceSearch(
            subsample, landmarks, self.kernel, self.amplitude, self.length_scale, self.tol
        )

    def _centred(self, features: Matrix) -> Matrix:
        """Return the rows sparse if the training rows were, and otherwise dense and centred."""
        if self._centre is None:
            return sparse.csr_array(features)
        return to_dense(features) - self._centre

    def _landmarks(self, X: Matrix, rows: Ints) -> Matrix:
        if self.kernel == "linear" and X.shape[1] <= min(self.n_landmarks, X.shape[0]):
            # The coordinate axes span every row, whereas random rows might miss a rare level.
            axes = rms_distance(X) * sparse.eye_array(X.shape[1], format="csr")
            return axes if is_sparse(X) else axes.toarray()
        return X[rows]

    def _posterior_mean(self, X: Matrix) -> Floats:
        if self._training_range is None or self._prior.linear:
            return self._kernel_scores(X)
        return self._training_range.extrapolate(self._kernel_scores, X)

    def _kernel_scores(self, X: Matrix) -> Floats:
        return dot_rows(self._prior.kernel(X, row_by_row=True), self._dual_coef)

    def _posterior_variance(self, X: Matrix) -> Floats:
        """Add the posterior variance within the basis to the prior variance outside its span."""
        if self._training_range is not None:
            X = self._training_range.reset_constant_columns(X)
        basis = self._prior.basis(self._prior.kernel(X, row_by_row=True))
        outside_span = np.maximum(self._prior.variance(X) - row_norms(basis, squared=True), 0)
        whitened = solve_triangular(self._precision_cholesky, basis.T, lower=True)
        return outside_span + row_norms(whitened.T, squared=True)


def _merge_and_shuffle(sample: Sample, random: np.random.RandomState) -> tuple[Sample, Ints]:
    """Merge repeated rows into weights, and shuffle. Also return one position per distinct X.

    Neither the order of the rows nor whether they came as repeats or weights affects the result.
    Rows with equal features and different classes end up adjacent.
    """
    direction = np.asarray(random.normal(size=sample.X.shape[1]))
    keys = dot_rows(sample.X, direction)  # equal only for equal rows
    distinct_keys, feature_ids = np.unique(keys, return_inverse=True)
    feature_ids = random.permutation(len(distinct_keys))[feature_ids]
    row_ids = feature_ids * MAX_CLASSES + sample.codes
    _, first, inverse = np.unique(row_ids, return_index=True, return_inverse=True)
    weights = np.bincount(inverse, sample.weights).astype(float)
    _, distinct = np.unique(feature_ids[first], return_index=True)
    return Sample(sample.X[first], sample.codes[first], weights), distinct


def _cap_weights(sample: Sample, distinct: Ints) -> Sample:
    """Limit the weight of rows whose features occur in one class only, for the search.

    A few such rows of large weight would look like evidence that the classes have no noise.
    """
    n_classes = np.diff(distinct, append=len(sample.codes))
    in_one_class = np.repeat(n_classes == 1, n_classes)
    cap = _MAX_SEARCH_WEIGHT * np.median(sample.weights).clip(min=1)
    weights = np.where(in_one_class, sample.weights.clip(max=cap), sample.weights)
    return sample._replace(weights=weights)


def _subsample(sample: Sample, n_rows: int) -> Sample:
    """Take about ``n_rows`` of the shuffled rows, keeping each class's fraction of the weight."""
    if len(sample.codes) <= n_rows:
        return sample
    fraction = n_rows / len(sample.codes)
    class_totals = np.bincount(sample.codes, sample.weights)
    rows_by_class = [np.flatnonzero(sample.codes == code) for code in range(len(class_totals))]
    kept = np.concatenate([rows[: int(np.ceil(fraction * len(rows)))] for rows in rows_by_class])
    codes, weights = sample.codes[kept], sample.weights[kept]
    corrections = fraction * class_totals / np.bincount(codes, weights)
    return Sample(sample.X[kept], codes, weights * corrections[codes])
