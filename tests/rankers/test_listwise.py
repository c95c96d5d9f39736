import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from support import graded_rows, sklearn_checks

from mprank import ListwiseRanker


@sklearn_checks([ListwiseRanker()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 4, 40])
def test_minimises_the_stated_objective(n_classes):
    X, y = graded_rows(40, 2, n_classes)
    groups = np.random.default_rng(0).geometric(0.3, size=40)
    pool = (groups[:, None] == groups) & (y[:, None] >= y)
    drawn = (pool & (y[:, None] > y)).any(axis=1)

    def objective(w):
        costs = logsumexp(np.where(pool, X @ w, -np.inf), axis=1) - X @ w
        return w @ w / 2 + 3 * costs[drawn].sum()

    expected = minimize(objective, np.zeros(2)).x
    for rows in (X, sparse.csr_array(X)):
        model = ListwiseRanker(C=3, standardize=False).fit(rows, y, groups=groups)
        np.testing.assert_allclose(model.coef_, expected, atol=1e-4)


@pytest.mark.parametrize("n_groups", [1, 6])
def test_equals_a_stratified_cox_model_with_breslow_ties(n_groups):
    hazards = pytest.importorskip("statsmodels.duration.hazard_regression")
    X, y = graded_rows()
    groups = np.arange(120) % n_groups
    cox = hazards.PHReg(4.0 - y, X, status=y > 0, strata=groups, ties="breslow").fit()
    model = ListwiseRanker(C=1e9, standardize=False).fit(
        X, y, groups=groups if n_groups > 1 else None
    )
    np.testing.assert_allclose(model.coef_, cox.params, atol=1e-4)


def test_lists_of_two_are_logistic_regression_on_differences():
    X, y = graded_rows(100, n_classes=100, noise=1)
    logistic = LogisticRegression(fit_intercept=False, tol=1e-10)
    logistic.fit(X[::2] - X[1::2], y[::2] > y[1::2])
    model = ListwiseRanker(standardize=False).fit(X, y, groups=np.arange(100) // 2)
    np.testing.assert_allclose(model.coef_, logistic.coef_[0], atol=1e-4)


def test_weights_repeat_rows_and_a_shift_of_one_list_changes_nothing():
    X, y = graded_rows()
    random = np.random.default_rng(1)
    groups, weights = random.integers(15, size=120), random.integers(3, size=120)
    rows = random.permutation(np.repeat(np.arange(120), weights))
    weighted = ListwiseRanker(standardize=False).fit(
        X + 1e6 * groups[:, None], y, groups=groups, sample_weight=weights
    )
    repeated = ListwiseRanker(standardize=False).fit(X[rows], y[rows], groups=groups[rows])
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=1e-5)


@pytest.mark.filterwarnings("error")
def test_separable_lists_and_extreme_scales():
    X, y = graded_rows(n_classes=120, noise=0)
    assert ListwiseRanker(C=1e6).fit(X * [1e-2, 1, 1e9], y).score(X * [1e-2, 1, 1e9], y) > 0.999


def test_raw_table_with_ordered_text_labels():
    X = pd.DataFrame({"town": ["a", "b", "c", None] * 3, "size": [1e9, np.nan, 2.0] * 4})
    y = pd.Categorical(["top", "low", "mid", "low"] * 3, ["low", "mid", "top"], ordered=True)
    model = ListwiseRanker().fit(X, y)
    assert model.score(X, y) == 1
    assert np.isfinite(model.predict(X.assign(town="new"))).all()


def test_bad_settings_are_named():
    X, y = graded_rows()
    with pytest.raises(ValueError, match="C must be"):
        ListwiseRanker(C=0).fit(X, y)
    with pytest.raises(ValueError, match="no pair"):
        ListwiseRanker().fit(X, y, groups=np.arange(120))
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        ListwiseRanker(max_iter=1).fit(X, y)
