"""The histogram tree against scikit-learn's exact one."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from mprank.rankers._histogram_tree import TreeGrower


def binned_rows(seed):
    random = np.random.default_rng(seed)
    X = random.integers(-9, 30, size=(400, 5)) * (random.random((400, 5)) < 0.6)
    hessians = random.uniform(0.1, 2, 400)
    target = np.sin(X[:, 0] / 4) + (X[:, 1] > 5) * X[:, 2] / 10 + random.normal(size=400)
    return X, target * hessians, hessians


@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csc_array])
@pytest.mark.parametrize("seed", range(4))
def test_it_grows_scikit_learns_tree(seed, form, monkeypatch):
    monkeypatch.setattr("mprank.rankers._histogram_tree._SMALL", 10**6 * (seed % 2))
    (X, gradients, hessians), new = binned_rows(seed), binned_rows(9)[0]
    grower = TreeGrower(form(X), 12, 0.04, columns_per_split=5, signs=None)
    tree, values = grower.grow(gradients, hessians, np.random.default_rng(0))
    peer = DecisionTreeRegressor(max_leaf_nodes=12, min_weight_fraction_leaf=0.04)
    peer.fit(X, gradients / hessians, hessians)
    np.testing.assert_allclose(values, peer.predict(X))
    np.testing.assert_allclose(tree.predict(form(new)), peer.predict(new))


@pytest.mark.parametrize("seed", range(4))
def test_monotone_constraints_hold_along_every_line(seed):
    X, gradients, hessians = binned_rows(seed)
    grower = TreeGrower(X, 30, 0.01, columns_per_split=3, signs=np.array([1, 0, -1, 0, 1]))
    tree, _ = grower.grow(gradients, hessians, np.random.default_rng(seed))
    for column, sign in [(0, 1), (2, -1), (4, 1)]:
        moved = [np.where(np.arange(5) == column, value, X) for value in range(-10, 31)]
        assert (sign * np.diff([tree.predict(rows) for rows in moved], axis=0) >= 0).all()
