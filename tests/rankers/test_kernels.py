import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.svm import SVC
from support import graded_rows, sklearn_checks

from mprank import KernelRankSVM, SupportVectorRanker, ThresholdRanker, load_ranker, save_ranker

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
both = pytest.mark.parametrize("kind", [KernelRankSVM, SupportVectorRanker])


def rings(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 2))
    closeness = 0.2 * random.normal(size=n_rows) - np.hypot(*X.T)
    return X, closeness.argsort().argsort() * 4 // n_rows


def squared_norm(ranker):
    return (
        ranker.dual_coef_ @ rbf_kernel(ranker.landmarks_, gamma=ranker.gamma_) @ ranker.dual_coef_
    )


def dual_maximum(Q, costs, balance=None):
    """The most of sum(a) - a Q a / 2 for a in [0, costs], by a general solver."""
    equal = {"type": "eq", "fun": lambda a: balance @ a, "jac": lambda a: balance}
    found = minimize(
        lambda a: (a @ Q @ a / 2 - a.sum(), Q @ a - 1),
        np.zeros(len(Q)),
        jac=True,
        method="SLSQP",
        bounds=[(0, cost) for cost in costs],
        constraints=() if balance is None else equal,
        options={"ftol": 1e-12, "maxiter": 2000},
    )
    return -found.fun


def exceptions(estimator):
    if isinstance(estimator, KernelRankSVM):
        return {}
    reason = "the solver agrees to its tolerance, not to 1e-7; see test_weights_act_like_copies"
    return {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}


@sklearn_checks([KernelRankSVM(), SupportVectorRanker()], exceptions)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(8))
def test_pair_objective_is_that_of_a_general_solver(seed):
    random = np.random.default_rng(seed)
    X, y = rings(14, seed)
    C, gamma = 10 ** random.uniform(-1.5, 1.5), 10 ** random.uniform(-1, 0.5)
    groups, weights = random.integers(1 + seed % 2, size=14), random.uniform(0.5, 2, 14)
    ranker = KernelRankSVM(C, gamma=gamma, standardize=False, tol=1e-5).fit(
        X, y, groups=groups, sample_weight=weights
    )

    high, low = np.nonzero((y[:, None] > y) & (groups[:, None] == groups))
    costs, differences = C * weights[high] * weights[low], np.eye(14)[high] - np.eye(14)[low]
    value = squared_norm(ranker) / 2 + costs @ np.maximum(0, 1 - differences @ ranker.predict(X))
    Q = differences @ rbf_kernel(X, gamma=gamma) @ differences.T
    assert value == pytest.approx(dual_maximum(Q, costs), rel=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_threshold_objective_is_that_of_a_general_solver(seed):
    random = np.random.default_rng(seed)
    X, y = rings(20, seed)
    C, gamma = 10 ** random.uniform(-2, 2), 10 ** random.uniform(-1.5, 1)
    weights = random.uniform(0.5, 2, 20)
    ranker = SupportVectorRanker(C, balance=False, gamma=gamma, standardize=False).fit(
        X, y, weights
    )

    row, cut = np.indices((20, 3)).reshape(2, -1)
    side, costs = np.where(y[row] > cut, 1, -1), C * weights[row]
    margins = side * (ranker.predict(X)[row] - ranker.thresholds_[cut])
    value = squared_norm(ranker) / 2 + costs @ np.maximum(0, 1 - margins)
    Q = np.outer(side, side) * rbf_kernel(X[row], gamma=gamma)
    best = dual_maximum(Q, costs, balance=np.eye(3)[cut].T * side)
    assert value == pytest.approx(best, rel=2e-5)


def test_two_classes_give_the_ordinary_svm():
    (X, y), new = rings(120), rings(40, 1)[0]
    new = new.clip(X.min(axis=0), X.max(axis=0))
    ours = SupportVectorRanker(3, balance=False, gamma=0.5, standardize=False, tol=1e-9).fit(
        X, y > 1
    )
    peer = SVC(C=3, gamma=0.5, tol=1e-8).fit(X, y > 1)
    margins = ours.predict(new) - ours.thresholds_
    np.testing.assert_allclose(margins, peer.decision_function(new), atol=1e-3)


def test_low_rank_is_the_linear_model_on_nystroem_features():
    X, y = rings(300)
    ours = SupportVectorRanker(gamma=0.5, n_landmarks=12, standardize=False, tol=1e-9).fit(X, y)
    features = Nystroem(gamma=0.5, n_components=12).fit(ours.landmarks_).transform(X)
    linear = ThresholdRanker("all_thresholds", standardize=False, tol=1e-7).fit(features, y)
    np.testing.assert_allclose(ours.predict(X), linear.predict(features), atol=5e-3)


@pytest.mark.parametrize("C", [1e-8, 1e-3, 1e3, 1e8])
@pytest.mark.parametrize("gamma", [1e-4, 1, 1e4])
def test_the_interior_point_solver_converges_over_a_whole_grid(C, gamma):
    X, y = rings(80)
    ranker = SupportVectorRanker(C, gamma=gamma).fit(X.round(), y)  # copies with other classes
    assert ranker.n_iter_ < 50 and np.isfinite(ranker.thresholds_).all()


@pytest.mark.parametrize("C", [1e-3, 1, 1e3])
def test_very_unequal_weights_need_few_steps(C):
    X, y = rings(200)
    for weights in np.where(y == 3, 1000, 1), 10 ** np.random.default_rng(0).uniform(-3, 3, 200):
        assert SupportVectorRanker(C, n_landmarks=30).fit(X, y, weights).n_iter_ < 50


def test_a_threshold_that_is_free_to_slide_stands_in_the_middle():
    X, y = [[0], [1], [3]], [0, 0, 1]
    ranker = SupportVectorRanker(0.01).fit(X, y, sample_weight=[1, 2, 3])
    *low, high = ranker.predict(X)  # all inside the margin, and the two sides weigh the same
    assert ranker.thresholds_ == pytest.approx((min(low) + high) / 2)


@pytest.mark.parametrize("settings", [{"max_iter": 2}, {"tol": 1e-300, "C": 1e14}])
def test_an_unmet_tolerance_warns_and_leaves_a_model(settings):
    X, y = rings(60)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        ranker = SupportVectorRanker(**settings).fit(X.round(), y)
    assert np.isfinite(ranker.predict(X)).all()


@both
@pytest.mark.parametrize("n_landmarks", [15, 500])
def test_weights_act_like_copies(kind, n_landmarks):
    X, y = rings(80)
    random = np.random.default_rng(0)
    weights = random.integers(4, size=80)
    rows = random.permutation(np.repeat(np.arange(80), weights))
    weighted = kind(n_landmarks=n_landmarks, tol=1e-6).fit(X, y, sample_weight=weights)
    copied = kind(n_landmarks=n_landmarks, tol=1e-6).fit(X[rows], y[rows])
    assert len(copied.landmarks_) == min(n_landmarks, np.count_nonzero(weights))
    np.testing.assert_allclose(weighted.predict(X), copied.predict(X), atol=2e-3)
    if kind is SupportVectorRanker:
        np.testing.assert_allclose(weighted.thresholds_, copied.thresholds_, atol=2e-3)


@both
def test_landmarks_follow_the_seed_and_lose_little(kind):
    (X, y), test = rings(400), rings(400, 1)
    first, again, other = (kind(n_landmarks=40, random_state=s).fit(X, y) for s in (0, 0, 1))
    assert np.array_equal(first.predict(X), again.predict(X))
    assert not np.array_equal(first.landmarks_, other.landmarks_)
    assert first.score(*test) > kind().fit(X, y).score(*test) - 0.005 > 0.94


@both
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csr_matrix])
def test_a_score_does_not_depend_on_the_other_rows(kind, form):
    X, y = graded_rows(90, 11)
    ranker = kind().fit(form(X), y)
    rows = np.random.default_rng(0).integers(90, size=2500)  # more than one batch
    alone = np.concatenate([ranker.predict(form(X[[i]])) for i in range(90)])
    assert np.array_equal(ranker.predict(form(X[rows])), alone[rows])


@both
@pytest.mark.parametrize("standardize", [True, False])
def test_sparse_and_dense_rows_agree(kind, standardize):
    X, y = rings(60)
    forms = X, sparse.csr_array(X)
    fits = [kind(standardize=standardize, tol=1e-6).fit(rows, y) for rows in forms]
    for ranker in fits:
        for rows in forms:
            np.testing.assert_allclose(ranker.predict(rows), fits[0].predict(X), atol=2e-3)


@both
def test_a_raw_table_is_learnt_and_saved(kind, tmp_path):
    X, codes = rings(200)
    table = pd.DataFrame({"a": 1e9 + 1e6 * X[:, 0], "b": 1e-6 * X[:, 1], "same": 3})
    table["kind"] = np.where(X[:, 0] > 0, "east", "west")
    table.loc[::17, ["a", "kind"]] = None
    names = ["poor", "fair", "good", "best"]
    y = np.array(names)[codes]
    with config_context(transform_output="pandas"):
        ranker = kind(classes=names).fit(table[:140], y[:140])
    assert ranker.score(table[140:], y[140:]) > 0.88
    save_ranker(ranker, tmp_path / "ranker.mprank")
    loaded = load_ranker(tmp_path / "ranker.mprank")
    assert np.array_equal(loaded.predict(table), ranker.predict(table))


@both
def test_equal_rows_tie(kind):
    ranker = kind().fit(np.full((6, 2), 0.1), [0, 1, 2, 0, 1, 2])
    assert np.ptp(ranker.predict(np.full((3, 2), 0.1))) == 0


def test_a_stated_class_with_no_row_is_never_predicted():
    X, y = rings(80)
    ranker = SupportVectorRanker(classes=range(-1, 8)).fit(X, 2 * y)
    assert np.array_equal(
        ranker.predict_class(X), 2 * SupportVectorRanker().fit(X, y).predict_class(X)
    )


def test_stated_pairs_give_the_same_score_as_classes():
    X, y = rings(40)
    by_pairs = KernelRankSVM().fit_pairs(X, np.argwhere(y[:, None] > y))
    np.testing.assert_allclose(by_pairs.predict(X), KernelRankSVM().fit(X, y).predict(X), atol=1e-3)


def test_queries_reach_it_through_a_search():
    random = np.random.default_rng(0)
    query, x = np.arange(120) // 10, random.uniform(size=120)
    X, y = (query - x)[:, None], 10 * query + (3 * x).astype(int)  # x falls within, rises across
    with config_context(enable_metadata_routing=True):
        ranker = KernelRankSVM().set_fit_request(groups=True).set_score_request(groups=True)
        search = GridSearchCV(ranker, {"gamma": [0.1]}, cv=GroupKFold(3)).fit(X, y, groups=query)
    assert search.best_score_ > 0.95
    assert KernelRankSVM(gamma=0.1).fit(X, y).score(X, y, groups=query) < 0.05


@both
def test_memory_grows_with_the_rows_and_not_with_the_pairs(kind):
    X, y = rings(8_000)
    tracemalloc.start()
    kind(n_landmarks=30).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000 * len(y)  # a row of the full kernel matrix would take 64,000 bytes


@both
@pytest.mark.parametrize(
    "settings",
    [{"gamma": "auto"}, {"gamma": 0}, {"n_landmarks": 0}, {"n_landmarks": 2.5}, {"C": -1}],
)
def test_a_bad_setting_is_named(kind, settings):
    with pytest.raises(ValueError, match=f"^{next(iter(settings))}"):
        kind(**settings).fit(*rings(20))
