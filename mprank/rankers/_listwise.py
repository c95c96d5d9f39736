"""A linear score trained on the likelihood of whole lists."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mprank._core import Floats
from mprank._core.checks import check_positive
from mprank.rankers._base import atomic
from mprank.rankers._cells import Cells
from mprank.rankers._linear import LinearRanker, descend, even_basis


class ListwiseRanker(LinearRanker):
    """A linear score that makes each query's list likely, read from the top down.

    The model (Plackett-Luce; the loss is known as ListMLE) fills a list by drawing rows with
    chances in proportion to ``exp(score)``. Each row above its list's lowest class costs
    ``-log(exp(score) / total)``, where the total is over the list's rows of the same or a lower
    class, so the order within a class never matters. The objective is
    ``|w|**2 / 2 + C * sum(costs)``, and a step takes time linear in the rows.

    Parameters
    ----------
    C : float, default=1.0
        The price of the loss; a smaller C shrinks the weights more.
    standardize : bool or "auto", default=True
        Whether to standardise the columns, after replacing those with heavy tails by their
        quantiles. "auto" does so unless ``X`` is a sparse matrix. Missing cells are filled and
        text is encoded either way.
    classes : array-like, optional
        The classes, lowest first. Needed for text that is not an ordered Categorical.
    tol : float, default=1e-6
        Stop once the gradient of the mean cost, in whitened columns, is this small.
    max_iter : int, default=1000
        The most L-BFGS steps.

    Attributes
    ----------
    coef_ : ndarray of shape (n_encoded_features,)
        The weights ``w`` of the encoded columns.
    classes_ : ndarray of shape (n_classes,)
        Lowest first.
    n_iter_ : int
        The steps taken.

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
        X: Any,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from lists of graded rows.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Ordered labels, of any number of classes. Only their order within a list counts.
        groups : array-like of shape (n_rows,), optional
            One query id a row, in any order. Without it all rows are one list.
        sample_weight : array-like of shape (n_rows,), optional
            Acts like repeating rows.

        Returns
        -------
        self
        """
        X, codes, weights, ids, _ = self._read(X, y, sample_weight, groups)
        cells = Cells(codes, weights, ids)
        features = self._fit_features(X, weights, self.standardize)[cells.rows]
        if not sparse.issparse(features):
            _centre_lists(features, cells)
        return self._solve(features, cells)

    def _solve(self, X: Any, cells: Cells) -> Self:
        total = cells.weights.sum()
        price = check_positive(self.C, "C") * total
        basis = even_basis(X, cells.weights / total, price)

        def objective(v: Floats, _: float) -> tuple[float, Floats, float]:
            w = basis @ v
            loss, by_score = list_loss(X @ w, cells)
            gradient = basis.T @ (w / price + by_score @ X / total)
            return w @ w / (2 * price) + loss / total, gradient, 0.0

        (v,), _, self.n_iter_ = descend(self, objective, np.zeros(X.shape[1]), gtol=1)
        self.coef_ = basis @ v
        return self


def list_loss(scores: Floats, cells: Cells) -> tuple[float, Floats]:
    """Return the lists' negative log-likelihood, and its gradient by each score."""
    drawn = cells.weights * cells.spread(~cells.is_lowest)  # the lowest class is what is left
    log_cell, shares = cells.softmax(np.log(cells.weights) + scores)
    log_pool = np.logaddexp(log_cell, cells.below(log_cell))  # the rows that a draw is made from
    draws = cells.total(drawn)
    with np.errstate(divide="ignore"):
        log_rate = np.log(draws) - log_pool
    expected = np.exp(log_cell + np.logaddexp(log_rate, cells.above(log_rate)))
    return draws @ log_pool - drawn @ scores, shares * cells.spread(expected) - drawn


def _centre_lists(X: Floats, cells: Cells) -> None:
    """The loss ignores a shift of a list's scores, so only the spread within lists should count."""
    starts = cells.starts[cells.is_lowest]
    sizes, totals = np.diff(starts, append=len(X)), np.add.reduceat(cells.weights, starts)
    for column in X.T:
        column -= np.repeat(np.add.reduceat(column * cells.weights, starts) / totals, sizes)
