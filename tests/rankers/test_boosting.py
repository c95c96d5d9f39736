import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp
from support import graded_rows, sklearn_checks

from mprank import PNormPush, RankBoost


@sklearn_checks([RankBoost(n_rounds=10), PNormPush(n_rounds=10)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def above(y, groups=None):
    """[k, i] is whether row i belongs above row k."""
    same = True if groups is None else groups[:, None] == groups
    return (y[:, None] < y) & same


def log_objective(scores, higher, p):
    terms = np.where(higher, scores[:, None] - scores, -np.inf)[higher.any(axis=1)]
    return logsumexp(p * logsumexp(terms, axis=1)) / p


def boost_on_explicit_pairs(X, higher, n_rounds):
    low, high = np.nonzero(higher)
    stumps = np.array([x > t for x in X.T for t in np.unique(x)[:-1]], dtype=float)
    votes, scores = stumps[:, high] - stumps[:, low], np.zeros(len(X))
    for _ in range(n_rounds):
        d = np.exp(scores[low] - scores[high])
        best = np.abs(votes @ d).argmax()
        with np.errstate(divide="ignore"):
            step = np.log(d[votes[best] > 0].sum() / d[votes[best] < 0].sum()) / 2
        scores += np.clip(step, -4, 4) * stumps[best]
    return scores


@pytest.mark.parametrize("n_classes", [2, 5, 70])
@pytest.mark.parametrize("n_groups", [1, 9])
def test_rankboost_equals_boosting_on_explicit_pairs(n_classes, n_groups):
    X, y = graded_rows(70, n_classes=n_classes, noise=1.5, seed=n_classes)
    groups = np.random.default_rng(0).geometric(0.3, size=70) % n_groups
    higher = above(y, groups)
    low, high = np.nonzero(higher)
    expected = boost_on_explicit_pairs(X, higher, 12)
    for model in (
        RankBoost(12).fit(X, y, groups=groups),
        RankBoost(12).fit_pairs(X, np.c_[high, low]),
        PNormPush(1, n_rounds=12).fit(X, y, groups=groups),
    ):
        losses = [np.exp(f[low] - f[high]).mean() for f in model.staged_predict(X)]
        np.testing.assert_allclose(model.loss_, losses)
        assert losses[-1] == pytest.approx(np.exp(expected[low] - expected[high]).mean())


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("n_features", [1, 3])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_misranking_is_below_the_loss_and_the_loss_below_its_bound(noise, n_features, n_classes):
    X, y = graded_rows(60, n_features, n_classes, noise)
    low, high = np.nonzero(above(y))
    model = RankBoost(40).fit(X, y)
    misranked = [(f[high] <= f[low]).mean() for f in model.staged_predict(X)]
    assert (misranked <= model.loss_ * (1 + 1e-9)).all()
    assert (model.loss_ <= model.bound_ * (1 + 1e-9)).all()
    assert (np.diff(model.loss_) < 0).all()
    if noise:
        edges = model.stumps_["edge"]
        np.testing.assert_allclose(model.bound_, np.cumprod(np.sqrt(1 - edges**2)))


@pytest.mark.parametrize("p", [1.5, 4, 64])
@pytest.mark.parametrize(("n_classes", "n_groups"), [(2, 1), (4, 1), (4, 5)])
def test_push_takes_the_steepest_stump_and_the_best_step(p, n_classes, n_groups):
    X, y = graded_rows(40, 2, n_classes, noise=1.5)
    groups = np.arange(40) % n_groups
    higher = above(y, groups)
    model = PNormPush(p, n_rounds=6).fit(X, y, groups=groups)
    stages = [np.zeros(40), *model.staged_predict(X)]
    logs = np.array([log_objective(f, higher, p) for f in stages])
    np.testing.assert_allclose(model.loss_, np.exp(logs[1:] - logs[0]))

    def along(step, rule):
        return log_objective(stages[-2] + step * rule, higher, p)

    last = model.stumps_.iloc[-1]
    rules = [x > t for x in X.T for t in x]
    steepest = max(abs(along(1e-6, rule) - along(-1e-6, rule)) / 2e-6 for rule in rules)
    assert abs(last["edge"]) == pytest.approx(steepest, rel=1e-5)
    rule = X[:, last["column"]] > last["threshold"]
    assert logs[-1] <= minimize_scalar(along, args=(rule,), bounds=(-4, 4)).fun + 1e-12


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("p", [1, 64, 1000])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_long_runs_and_large_p_stay_finite(p, noise):
    X, y = graded_rows(80, 1, 3, noise)
    model = PNormPush(p, n_rounds=300).fit(X, y, sample_weight=np.full(80, 1e100))
    assert np.isfinite(model.predict(X)).all()
    assert (np.diff(model.loss_) <= 1e-12).all()
    assert model.score(X, y) > 0.9


def test_push_lowers_the_highest_negative():
    X, y = graded_rows(300, n_classes=2, noise=1.5)
    scores = [PNormPush(p).fit(X, y).predict(X) for p in (1, 16)]
    plain, pushed = [(f[y == 1] > f[y == 0].max()).sum() for f in scores]
    assert pushed > plain


@pytest.mark.parametrize("model", [RankBoost(20, max_bins=8), PNormPush(n_rounds=20, max_bins=8)])
def test_weights_repeat_rows_in_any_order(model):
    X, y = graded_rows(noise=1)
    random = np.random.default_rng(1)
    groups, weights = random.integers(15, size=120), random.integers(3, size=120)
    rows = random.permutation(np.repeat(np.arange(120), weights))
    weighted = model.fit(X, y, groups=groups, sample_weight=weights).predict(X)
    np.testing.assert_allclose(
        model.fit(X[rows], y[rows], groups=groups[rows]).predict(X), weighted
    )


@pytest.mark.parametrize("max_bins", [None, 4])
def test_sparse_rows_give_the_dense_model(max_bins):
    X, y = graded_rows(n_features=6)
    X[:, 1:][np.abs(X[:, 1:]) < 0.8], X[:, 3], X[:, 4] = 0, 0, -np.abs(X[:, 4])
    model = RankBoost(30, max_bins=max_bins)
    expected = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(sparse.coo_array(X), y).predict(X), expected)
    np.testing.assert_allclose(model.predict(sparse.csr_matrix(X)), expected)
    assert model.stumps_.groupby("column")["threshold"].nunique().max() < (max_bins or 120)


@pytest.mark.parametrize("X", [np.ones((4, 2)), sparse.csr_array((4, 2))])
def test_constant_columns_give_no_stump(X):
    model = RankBoost().fit(X, [0, 1, 0, 1])
    assert model.stumps_.empty and len(model.bound_) == 0
    assert model.predict(X).tolist() == [0, 0, 0, 0]


def test_neighbouring_and_huge_floats_are_split():
    X = np.array([[1 + 2.0**-52], [1 + 2.0**-51], [1.6e308], [1.7e308]])
    assert RankBoost().fit(X, [0, 1, 2, 3]).score(X, [0, 1, 2, 3]) == 1


def test_raw_table_with_stated_classes():
    X = pd.DataFrame({"town": ["a", "b", "c", None] * 3, "size": [1e9, np.nan, 2.0] * 4})
    y, classes = ["top", "low", "mid", "low"] * 3, ["low", "mid", "unseen", "top"]
    model = RankBoost(classes=classes).fit(X, y)
    assert model.score(X, y) == 1
    assert model.stumps_["feature"][0] == "town=a"
    assert np.isfinite(model.predict(X.assign(town="new"))).all()
    with pytest.raises(ValueError, match="no stated order"):
        RankBoost().fit(X, y)


def test_only_the_order_of_labels_counts():
    X, y = graded_rows(n_classes=3)
    model = PNormPush(n_rounds=10)
    np.testing.assert_array_equal(model.fit(X, y).predict(X), model.fit(X, 2 * y + 1).predict(X))


def test_cycles_cancel_and_repeats_outvote():
    X, cycle = np.eye(3), [(0, 1), (1, 2), (2, 0)]
    model = RankBoost().fit(X, [0, 1, 2]).fit_pairs(X, cycle)
    assert np.ptp(model.predict(X)) == 0 and not hasattr(model, "classes_")
    repeated = model.fit_pairs(X, [(0, 1)] * 3 + [(1, 0)]).predict(X)
    assert repeated[0] - repeated[1] == pytest.approx(np.log(3) / 2)
    weighted = model.fit_pairs(X, [(0, 1), (1, 0), (2, 0)], [3, 1, 0]).predict(X)
    np.testing.assert_allclose(weighted, repeated)


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda X, y: RankBoost().fit_pairs(X, [(0, 120)]), "out of range"),
        (lambda X, y: RankBoost().fit_pairs(X, [(-1, 0)]), "out of range"),
        (lambda X, y: RankBoost().fit(X, y, groups=y), "no pair"),
        (lambda X, y: RankBoost(0).fit(X, y), "n_rounds"),
        (lambda X, y: RankBoost(max_bins=1).fit(X, y), "max_bins"),
        (lambda X, y: PNormPush(0.5).fit(X, y), "at least 1"),
        (lambda X, y: PNormPush(np.inf).fit(X, y), "p must be"),
    ],
)
def test_bad_input_is_named(fit, message):
    with pytest.raises(ValueError, match=message):
        fit(*graded_rows())
