"""A linear score trained on the likelihood of whole lists."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mprank._core import Floats
from mprank._core.checks import check_positive
from mprank._encoding import Matrix, MatrixLike, is_sparse
from mprank.rankers._base import atomic
from mprank.rankers._cells import Cells
from mprank.rankers._linear import LinearRanker, minimize_lbfgs, preconditioner


class ListwiseRanker(LinearRanker):
    """A linear score that maximises the Plackett-Luce likelihood of each query's list.

    The model, whose loss is known as ListMLE, fills a list from the top by drawing rows with
    probabilities proportional to ``exp(score)``. Each row above its list's lowest class has the
    loss ``-log(exp(score) / total)``, where the total is over the list's rows of the same or a
    lower class, so the order within a class never matters. The objective is
    ``|w|**2 / 2 + C * sum(loss)``, and an iteration takes time linear in the rows.

    Parameters
    ----------
    C : float, default=1.0
        The inverse strength of the regularisation; a smaller C shrinks the weights more.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing values are imputed and
        text is encoded either way.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    tol : float, default=1e-6
        Stop once the gradient of the mean loss, in whitened columns, is this small.
    max_iter : int, default=1000
        The maximum number of L-BFGS iterations.

    Attributes
    ----------
    coef_ : ndarray of shape (n_encoded_features,)
        The weights ``w`` of the encoded columns.
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    n_iter_ : int
        The number of iterations run.

    References
    ----------
    Plackett (1975). The analysis of permutations. Applied Statistics 24(2), 193-202.

    Xia, Liu, Wang, Zhang and Li (2008). Listwise approach to learning to rank: theory and
    algorithm. ICML, 1192-1199.

    Examples
    --------
    >>> from mprank import ListwiseRanker
    >>> X, y, query = [[8], [9], [1], [2]], [0, 1, 1, 2], ["a", "a", "b", "b"]
    >>> ListwiseRanker().fit(X, y, groups=query).score(X, y, groups=query)
    1.0
    >>> ListwiseRanker().fit(X, y).score(X, y, groups=query)  # taken as one list
    0.0
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        standardize: bool | str = True,
        classes: ArrayLike | None = None,
        tol: float = 1e-6,
        max_iter: int = 1000,
    ) -> None:
        self.C = C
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
        """Fit on lists of graded rows.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels, of any number of classes. Only their order within a list counts.
        groups : array-like of shape (n_rows,), optional
            One query id per row, in any order. Without it all rows are one list.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows.

        Returns
        -------
        self
        """
        data = self._validate_fit_data(X, y, sample_weight, groups)
        cells = Cells(data.y, data.weights, data.groups)
        features = self._fit_encoder(data.X, data.weights, self.standardize)[cells.rows]
        if not is_sparse(features):
            _centre_within_lists(features, cells)
        self._solve(features, cells)
        return self

    def _solve(self, X: Matrix, cells: Cells) -> None:
        total_weight = cells.weights.sum()
        total_C = check_positive(self.C, "C") * total_weight
        basis = preconditioner(X, cells.weights / total_weight, total_C)

        def objective(point: Floats, width: float) -> tuple[float, Floats, float]:
            coef = basis @ point
            loss, score_gradient = _plackett_luce_loss(X @ coef, cells)
            value = coef @ coef / (2 * total_C) + loss / total_weight
            gradient = basis.T @ (coef / total_C + score_gradient @ X / total_weight)
            return value, gradient, 0.0  # the loss is smooth, so the width plays no part

        result = minimize_lbfgs(self, objective, np.zeros(X.shape[1]), gtol=1)
        self.coef_ = basis @ result.solutions[-1]
        self.n_iter_ = result.n_iter


def _plackett_luce_loss(scores: Floats, cells: Cells) -> tuple[float, Floats]:
    """Return the lists' negative log-likelihood, and its gradient with respect to the scores."""
    # Rows of a list's lowest class are never drawn: they are what remains.
    drawn = cells.weights * cells.repeat_per_row(~cells.is_lowest)
    n_draws = cells.sum_per_cell(drawn)
    log_cell_sums, softmax = cells.softmax(np.log(cells.weights) + scores)
    # A row is drawn from among the rows of its own and the lower classes.
    log_denominators = np.logaddexp(log_cell_sums, cells.logsumexp_below(log_cell_sums))
    loss = n_draws @ log_denominators - drawn @ scores

    with np.errstate(divide="ignore"):
        log_rates = np.log(n_draws) - log_denominators
    log_total_rates = np.logaddexp(log_rates, cells.logsumexp_above(log_rates))
    expected_draws = np.exp(log_cell_sums + log_total_rates)
    return loss, softmax * cells.repeat_per_row(expected_draws) - drawn


def _centre_within_lists(X: Floats, cells: Cells) -> None:
    """Subtract each list's mean in place. The loss depends only on differences within a list."""
    starts = cells.starts[cells.is_lowest]
    sizes = np.diff(starts, append=len(X))
    total_weights = np.add.reduceat(cells.weights, starts)
    for column in X.T:
        means = np.add.reduceat(column * cells.weights, starts) / total_weights
        column -= np.repeat(means, sizes)
