import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import graded_rows, sklearn_checks

from mprank import PRank

ORDER_MATTERS = "the check reorders the weighted rows, and an online learner depends on their order"
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": ORDER_MATTERS,
    "check_sample_weight_equivalence_on_sparse_data": ORDER_MATTERS,
}


@sklearn_checks([PRank()], EXCEPTIONS)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def every_model(X, y, n_classes):
    """The update rule, threshold by threshold."""
    w, cuts = np.zeros(X.shape[1]), np.zeros(n_classes - 1)
    for x, true in zip(X, y, strict=True):
        if (x @ w >= cuts).sum() != true:
            side = np.where(true > np.arange(n_classes - 1), 1, -1)
            move = side * (side * (x @ w - cuts) <= 0)
            w, cuts = w + move.sum() * x, cuts - move
        yield np.r_[w, cuts]


def parameters(ranker):
    return np.r_[ranker.coef_, ranker.thresholds_]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(5))
def test_follows_the_update_rule_even_where_scores_land_on_thresholds(seed, container):
    X, y = graded_rows(n_classes=5, seed=seed)
    X = X.round()
    models = np.array(list(every_model(X, y, 5)))
    last = PRank(1, average=False, shuffle=False, standardize=False).fit(container(X), y)
    mean = PRank(1, shuffle=False, standardize=False).fit(container(X), y)
    np.testing.assert_array_equal(parameters(last), models[-1])
    np.testing.assert_allclose(parameters(mean), models.mean(axis=0), atol=1e-12)
    assert (np.diff(models[:, 3:]) >= 0).all()


def test_batches_of_any_size_equal_one_pass():
    X, y = graded_rows()
    online = PRank()
    for rows in np.split(np.arange(len(y)), [1, 2, 50]):
        online.partial_fit(X[rows], y[rows], classes=range(4))
    whole = PRank(1, shuffle=False, standardize=False).fit(X, y)
    np.testing.assert_allclose(parameters(online), parameters(whole))
    assert online.n_mistakes_ == whole.n_mistakes_ > 0


def test_learns_separable_classes_without_error():
    y = np.arange(60) % 3
    X = np.c_[y - 1.0, np.zeros(60)] + np.random.default_rng(0).uniform(-0.2, 0.2, (60, 2))
    labels = 2 * y + 1
    ranker = PRank(50, average=False).fit(X, labels)
    np.testing.assert_array_equal(ranker.predict_class(X), labels)


def test_whole_weights_repeat_rows():
    X, y = graded_rows()
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = PRank().fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(parameters(PRank().fit(X, y, weights)), parameters(repeated))


def test_tiny_fractional_weights_decide_between_contradicting_rows():
    X, y = graded_rows()
    both, labels = np.r_[X, -X], np.r_[y, y]
    weights = np.repeat([1e-3, 1e-4], len(y))
    assert PRank().fit(both, labels, weights).score(X, y) > 0.85
    assert PRank().fit(both, labels, weights[::-1]).score(X, y) < 0.15


def test_streams_a_raw_table_with_text_labels():
    X, y = graded_rows()
    table = pd.DataFrame({"huge": 1e9 * X[:, 0], "kind": np.where(X[:, 1] > 0, "a", "b")})
    table.loc[3, "huge"], table.loc[100, "kind"] = np.nan, "new"
    order = ["poor", "fair", "good", "best"]
    labels = np.array(order)[y]
    ranker = PRank().partial_fit(table[:60], labels[:60], classes=order)
    assert ranker.partial_fit(table[60:], labels[60:]).score(table, labels) > 0.85


def test_bad_input_names_its_cause():
    X, y = graded_rows()
    with pytest.raises(ValueError, match="Name them all with classes"):
        PRank().partial_fit(X[:1], y[:1])
    with pytest.raises(ValueError, match="label 7 in row 0"):
        PRank().fit(X, y).partial_fit(X[:1], [7])
    with pytest.raises(ValueError, match="differs from the first call"):
        PRank().fit(X, y).partial_fit(X, y, classes=range(5))
    with pytest.raises(ValueError, match="Lengths differ"):
        PRank().partial_fit(X[1:], y)
    with pytest.raises(ValueError, match="Divide the weights"):
        PRank().fit(X, y, np.full(len(y), 1e9))
    with pytest.raises(ValueError, match="n_epochs"):
        PRank(0).fit(X, y)
