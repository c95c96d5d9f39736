"""The structural SVM for ranking, which optimises average precision or AUC."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from mprank._core import Floats, Ints
from mprank._core.checks import check_count, check_positive
from mprank._core.counting import pairs_by_group
from mprank._encoding import MatrixLike, is_sparse
from mprank.rankers._base import MAX_CLASSES, NO_PAIR_MESSAGE, atomic, weights_or_ones
from mprank.rankers._constraints import Constraint, MostViolatedForPrecision, most_violated_for_auc
from mprank.rankers._cutting_planes import cutting_planes
from mprank.rankers._linear import LinearRanker
from mprank.rankers._pairwise_hinge import ClassPairs

_LOSSES = ("average_precision", "auc")


class StructuredRankSVM(LinearRanker):
    """A linear score that minimises a convex bound on the loss of whole lists.

    The objective is ``|w|**2 / 2 + C * slack``. The slack is the largest violation among
    exponentially many constraints, one for each order of the lists, and is never below the training
    loss. The cutting-plane method visits few of them, at O(n log n) each. It keeps a dense vector
    for each, so on very many columns :class:`RankSVM` needs less memory.

    Parameters
    ----------
    C : float or "auto", default="auto"
        The penalty on the slack, which is a mean and not a sum. "auto" is the number of rows.
    loss : {"average_precision", "auc"}, default="average_precision"
        "average_precision" is one minus the mean AP of the queries. With more than two classes,
        a query's AP is the mean over the cuts between its classes, taking the rows above a cut as
        relevant; for one cut alone, pass a ``y`` such as ``grades >= 3``. "auc" is one minus the
        C-index, in which all pairs weigh the same. Its objective is that of :class:`RankSVM`
        with ``C / n_pairs``, and "auto" means the same in both.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing values are imputed and
        text is encoded either way.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    tol : float, default=1e-3
        Stop once the duality gap is at most this fraction both of the objective and of the largest
        possible improvement over ``w = 0``.
    max_iter : int, default=5000
        The maximum number of rounds, each of which finds one constraint.

    Attributes
    ----------
    coef_ : ndarray of shape (n_encoded_features,)
        The weights ``w`` of the encoded columns.
    C_ : float
        The value of C that was used.
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    n_iter_ : int
        The number of rounds run.

    References
    ----------
    Joachims (2006). Training linear SVMs in linear time. KDD, 217-226.

    Yue, Finley, Radlinski and Joachims (2007). A support vector method for optimizing average
    precision. SIGIR, 271-278.

    Mohapatra, Rolínek, Jawahar, Kolmogorov and Kumar (2018). Efficient optimization for rank-based
    loss functions. CVPR.

    Examples
    --------
    >>> from mprank import StructuredRankSVM
    >>> from mprank.metrics import average_precision
    >>> X, y, query = [[7], [8], [9], [1], [2], [3]], [0, 0, 1, 0, 1, 2], list("aaabbb")
    >>> ranker = StructuredRankSVM().fit(X, y, groups=query)
    >>> average_precision(y, ranker.predict(X), groups=query)
    1.0
    """

    def __init__(
        self,
        C: float | str = "auto",
        *,
        loss: str = "average_precision",
        standardize: bool | str = True,
        classes: ArrayLike | None = None,
        tol: float = 1e-3,
        max_iter: int = 5_000,
    ) -> None:
        self.C = C
        self.loss = loss
        self.standardize = standardize
        self.classes = classes
        self.tol = tol
        self.max_iter = max_iter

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
            Ordered labels. For average precision, time and memory grow with their number.
        groups : array-like of shape (n_rows,), optional
            One query id per row, in any order; without it all rows are one list. A query with only
            one class is left out of the loss.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows within their query. For average precision, weights that add up
            to more than 100,000 and more than ten per row do so only approximately.

        Returns
        -------
        self
        """
        if self.loss not in _LOSSES:
            raise ValueError(f"loss must be one of {_LOSSES}; got {self.loss!r}.")
        tol = check_positive(self.tol, "tol")
        max_iter = check_count(self.max_iter, "max_iter")
        max_classes = None if self.loss == "auc" else MAX_CLASSES
        data = self._validate_fit_data(X, y, sample_weight, groups, max_classes=max_classes)
        weights = weights_or_ones(data)
        C = weights.sum() if self.C == "auto" else self.C
        self.C_ = check_positive(C, "C, unless it is 'auto',")
        most_violated = self._constraint_search(data.y, weights, data.groups)

        features = self._fit_encoder(data.X, weights, self.standardize)
        if not is_sparse(features):
            features -= weights @ features / weights.sum()  # centring reduces rounding error
        self.coef_, self.n_iter_, converged = cutting_planes(
            features, most_violated, self.C_, tol, max_iter
        )
        if not converged:
            warnings.warn(
                f"StructuredRankSVM stopped after max_iter={max_iter} rounds. Raise it, lower C, "
                "or standardise the columns.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _constraint_search(
        self, codes: Ints, weights: Floats, groups: Ints | None
    ) -> Callable[[Floats], Constraint]:
        """Return a function from scores to their most violated constraint."""
        if groups is None:
            groups = np.zeros_like(codes)
        if not pairs_by_group(codes, weights, groups).any():
            raise ValueError(NO_PAIR_MESSAGE)
        if self.loss == "auc":
            return partial(most_violated_for_auc, ClassPairs(codes, weights, groups))
        return MostViolatedForPrecision(codes, weights, groups)
