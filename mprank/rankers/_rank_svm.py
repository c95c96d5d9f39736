"""RankSVM: a linear score that minimises the hinge loss over pairs."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.extmath import row_norms

from mprank._core import Floats, Ints
from mprank._core.checks import check_positive
from mprank._core.wrapping import Data
from mprank._encoding import Matrix, MatrixLike, is_sparse
from mprank.rankers._base import NO_PAIR_MESSAGE, atomic, weights_or_ones
from mprank.rankers._linear import LinearRanker, minimize_lbfgs, preconditioner
from mprank.rankers._pairwise_hinge import UNSMOOTHED, ClassPairs, ExplicitPairs

_SMOOTHING_WIDTHS = 10.0 ** -np.arange(0, 7)  # tried in turn
_N_SAMPLED_PAIRS = 20_000  # to estimate SVMlight's C; the loss itself uses every pair


class RankSVM(LinearRanker):
    """A linear score that minimises the hinge loss over all pairs of different classes.

    The objective is ``|w|**2 / 2 + C * sum(max(0, 1 - w @ (x_high - x_low)))``, with each pair
    once and no intercept. The pairs are neither formed nor sampled: a step costs O(n log n).

    Parameters
    ----------
    C : float, "auto" or "svmlight", default="auto"
        The inverse strength of the regularisation. "auto" is rows / pairs, so the loss grows with
        the rows as in an ordinary SVM. "svmlight" is ``1 / mean(|x_high - x_low|)**2``, the paper's
        setting, with the mean estimated from a sample of pairs.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing values are imputed and
        text is encoded either way.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    tol : float, default=1e-5
        The smoothing of the hinge is reduced until it accounts for at most this fraction of the
        objective.
    max_iter : int, default=10000
        The maximum total number of L-BFGS iterations.
    n_jobs : int, optional
        Threads for the loss, which has about log2(n_classes) independent parts.
    random_state : int, default=0
        Seeds the sample of pairs for ``C="svmlight"``.

    Attributes
    ----------
    coef_ : ndarray of shape (n_encoded_features,)
        The weights ``w`` of the encoded columns.
    C_ : float
        The value of C that was used.
    classes_ : ndarray of shape (n_classes,)
        Lowest first. Not set by ``fit_pairs``.
    n_iter_ : int
        The number of iterations run.

    Notes
    -----
    On separable classes a very large ``C`` needs thousands of steps, and rounding can leave the
    objective up to a percent above its minimum.

    References
    ----------
    Herbrich, Graepel and Obermayer (2000). Large margin rank boundaries for ordinal regression.
    Advances in Large Margin Classifiers, 115-132.

    Joachims (2002). Optimizing search engines using clickthrough data. KDD, 133-142.

    Examples
    --------
    >>> from mprank import RankSVM
    >>> X = [[1, 0], [2, 1], [3, 0], [4, 1]]
    >>> RankSVM().fit(X, [0, 0, 1, 2]).score(X, [0, 0, 1, 2])
    1.0
    >>> RankSVM().fit_pairs(X, [(0, 1), (1, 2), (2, 3)]).predict(X).argsort()
    array([3, 2, 1, 0])
    """

    def __init__(
        self,
        C: float | str = "auto",
        *,
        standardize: bool | str = True,
        classes: ArrayLike | None = None,
        tol: float = 1e-5,
        max_iter: int = 10_000,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.C = C
        self.standardize = standardize
        self.classes = classes
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    @atomic
    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit on ordered classes.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels, of any number of classes.
        groups : array-like of shape (n_rows,), optional
            One query id per row, in any order. Only pairs within a group count.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows.

        Returns
        -------
        self
        """
        data = self._validate_fit_data(X, y, sample_weight, groups)
        data = self._prepare_data(data)
        weights = weights_or_ones(data)
        with ClassPairs(data.y, weights, data.groups, self.n_jobs) as hinge:
            if not hinge.total_weight:
                raise ValueError(NO_PAIR_MESSAGE)
            self._solve(data.X, hinge, weights)
        return self

    @atomic
    def fit_pairs(
        self, X: MatrixLike, pairs: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit on explicit pairwise preferences, without classes.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        pairs : array-like of shape (n_pairs, 2)
            Positions of (preferred row, other row). Cycles and repeats are allowed.
        sample_weight : array-like of shape (n_pairs,), optional
            Acts like repeating pairs.

        Returns
        -------
        self
        """
        pairs, weights = self._validate_pairs(X, pairs, sample_weight)
        features = self._fit_encoder(X, standardize=self.standardize)
        self._solve(features, ExplicitPairs(pairs, weights), np.ones(features.shape[0]))
        return self

    def _prepare_data(self, data: Data) -> Data:
        """Return the encoded rows, with the weights that they have in the loss."""
        return data._replace(X=self._fit_encoder(data.X, data.weights, self.standardize))

    def _solve(self, X: Matrix, hinge: ClassPairs | ExplicitPairs, weights: Floats) -> None:
        C = self._choose_C(X, hinge, weights)
        weights = weights / weights.sum()
        if not is_sparse(X):
            X -= weights @ X  # leaves differences unchanged, and reduces rounding error
        basis = preconditioner(X, weights, C * hinge.total_weight)

        def objective(point: Floats, width: float) -> tuple[float, Floats, float]:
            coef = basis @ point
            loss, score_gradient, duality_gap = hinge(X @ coef, width)
            value = float(coef @ coef) / 2 + C * loss
            gradient = basis.T @ (coef + C * (score_gradient @ X))
            # The logarithm makes L-BFGS's stopping rule relative, however small the objective.
            return np.log(value), gradient / value, C * duality_gap / value

        start = np.zeros(X.shape[1])
        result = minimize_lbfgs(self, objective, start, widths=_SMOOTHING_WIDTHS, ftol=1e-5)
        solutions = [basis @ point for point in result.solutions]
        if result.last_width > 1e-4:
            self.coef_ = solutions[-1]
        else:
            self.coef_ = _best_rescaled_solution(solutions, X, hinge, C)
        self.C_ = C
        self.n_iter_ = result.n_iter

    def _choose_C(self, X: Matrix, hinge: ClassPairs | ExplicitPairs, weights: Floats) -> float:
        if self.C == "auto":
            return float(weights.sum() / hinge.total_weight)
        if self.C == "svmlight":
            high, low = hinge.sample(_N_SAMPLED_PAIRS, check_random_state(self.random_state))
            distance = _mean_distance(X, high, low)
            return 1 / distance**2 if distance else 1.0
        return check_positive(self.C, "C, unless it is 'auto' or 'svmlight',")


def _best_rescaled_solution(
    solutions: list[Floats], X: Matrix, hinge: ClassPairs | ExplicitPairs, C: float
) -> Floats:
    """Choose, by the exact objective, among the solutions and slightly scaled-up copies of them.

    On separable classes the smoothed optimum leaves pairs just inside the margin, which a large C
    makes costly, and with very small widths rounding error dominates.
    """

    def exact_objective(coef: Floats) -> float:
        return float(coef @ coef) / 2 + C * hinge(X @ coef, UNSMOOTHED).loss

    factors = [1, *(1 + 10.0 ** -np.arange(3, 8.5, 0.5))]
    candidates = (coef * factor for coef in solutions for factor in factors)
    return min(candidates, key=exact_objective)


def _mean_distance(X: Matrix, high: Ints, low: Ints) -> float:
    """Return the mean distance within the pairs, in batches to limit the memory."""
    distances = [
        row_norms(X[high[batch]] - X[low[batch]]) for batch in gen_batches(len(high), 1000)
    ]
    return float(np.concatenate(distances).mean())
