import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import LinearConstraint, minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from support import graded_rows, sklearn_checks

from mprank import ThresholdRanker

LOSSES = ["proportional_odds", "all_thresholds"]


@sklearn_checks(
    [ThresholdRanker(loss) for loss in LOSSES],
    {"check_sample_weight_equivalence_on_dense_data": "the solver agrees to 1e-6, not to 1e-7"},
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [3, 6])
def test_proportional_odds_agrees_with_statsmodels(n_classes):
    ordinal = pytest.importorskip("statsmodels.miscmodels.ordinal_model")
    X, y = graded_rows(n_classes=n_classes, noise=1)
    X += 3
    model = ordinal.OrderedModel(y, X, distr="logit")
    peer = model.fit(method="newton", disp=False)
    ours = ThresholdRanker(C=1e10, standardize=False).fit(X, y)
    np.testing.assert_allclose(ours.coef_, peer.params[:3], rtol=1e-5)
    cuts = model.transform_threshold_params(peer.params)[1:-1]
    np.testing.assert_allclose(ours.thresholds_, cuts, rtol=1e-5)
    np.testing.assert_allclose(ours.class_probabilities(X), peer.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    ("loss", "peer"),
    [(LOSSES[0], LogisticRegression(tol=1e-10)), (LOSSES[1], SVC(kernel="linear", tol=1e-8))],
)
def test_two_classes_give_the_binary_model(loss, peer):
    X, y = graded_rows(n_classes=2)
    ours = ThresholdRanker(loss, standardize=False).fit(X, y)
    margins = ours.predict(X) - ours.thresholds_
    np.testing.assert_allclose(margins, peer.fit(X, y).decision_function(X), atol=5e-3)


def test_all_thresholds_reaches_the_minimum_of_its_quadratic_programme():
    X, y = graded_rows(n_rows=24, n_features=2, n_classes=3)
    sides = np.where(y[:, None] > np.arange(2), 1, -1).reshape(-1, 1)
    margins = sides * np.c_[X.repeat(2, axis=0), -np.tile(np.eye(2), (24, 1))]
    exact = minimize(
        lambda v: v[:2] @ v[:2] / 2 + v[4:].sum(),
        np.r_[np.zeros(4), np.ones(48)],
        method="SLSQP",
        bounds=[(None, None)] * 4 + [(0, None)] * 48,
        constraints=LinearConstraint(np.c_[margins, np.eye(48)], lb=1),
        tol=1e-10,
    )
    ours = ThresholdRanker("all_thresholds", standardize=False).fit(X, y)
    hinges = np.maximum(0, 1 - margins @ np.r_[ours.coef_, ours.thresholds_])
    assert ours.coef_ @ ours.coef_ / 2 + hinges.sum() == pytest.approx(exact.fun, rel=2e-5)
    assert not hasattr(ours, "class_probabilities")


@pytest.mark.parametrize("loss", LOSSES)
def test_sparse_rows_give_the_same_model(loss):
    X, y = graded_rows()
    X = np.maximum(X, 0)
    dense, thin = (ThresholdRanker(loss).fit(rows, y) for rows in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(thin.coef_, dense.coef_, atol=5e-3)
    np.testing.assert_array_equal(thin.predict_class(X), dense.predict_class(X))


@pytest.mark.parametrize("loss", LOSSES)
def test_stated_classes_without_rows_get_empty_intervals(loss):
    X, y = graded_rows(n_classes=3)
    plain = ThresholdRanker(loss).fit(X, y)
    gappy = ThresholdRanker(loss, classes=range(7)).fit(X, 2 * y + 1)
    low, high = plain.thresholds_
    np.testing.assert_array_equal(gappy.thresholds_, [-np.inf, low, low, high, high, np.inf])
    np.testing.assert_array_equal(gappy.predict_class(X), 2 * plain.predict_class(X) + 1)
    if loss == "proportional_odds":
        probabilities = gappy.class_probabilities(X).to_numpy()
        np.testing.assert_allclose(probabilities[:, 1::2], plain.class_probabilities(X))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("loss", LOSSES)
def test_raw_table_with_separable_classes_and_a_class_of_one_row(loss):
    x = np.arange(40.0)
    table = pd.DataFrame({"huge": 1e12 * x, "kind": ["a", "b"] * 20, "gap": [np.nan, 1] * 20})
    y = pd.cut(x, [-1, 19, 20, 40], labels=["low", "mid", "high"])
    ranker = ThresholdRanker(loss, C=1e6).fit(table, y)
    assert ranker.predict_class(table).tolist() == y.tolist()


def test_bad_parameters_name_their_cause():
    X, y = graded_rows()
    with pytest.raises(ValueError, match="loss must be one of"):
        ThresholdRanker("hinge").fit(X, y)
    with pytest.raises(ValueError, match="C must be a number above zero"):
        ThresholdRanker(C=0).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        ThresholdRanker(max_iter=1).fit(X, y)
