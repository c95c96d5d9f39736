import tracemalloc
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from support import graded_rows, sklearn_checks

from mprank import LambdaMART, load_ranker, save_ranker
from mprank.metrics import ndcg, scorer
from mprank.rankers import _lambdas
from mprank.rankers._lambdas import Lambdas

pytestmark = pytest.mark.filterwarnings("error")

REASON = "on 15 rows many columns split equally well, and rounding picks one; see the test below"
EXCEPTIONS = {f"check_sample_weight_equivalence_on_{k}_data": REASON for k in ("dense", "sparse")}


@pytest.mark.filterwarnings("default")
@sklearn_checks([LambdaMART(5)], EXCEPTIONS)
def test_estimator_checks(estimator, check):
    check(estimator)


def lambdas(y, scores, weights=None, groups=None, k=None):
    """The library's force and curvature, in the order of the rows."""
    found, lists = np.zeros((2, len(y))), Lambdas(y, 2.0 ** np.arange(9) - 1, weights, groups, k)
    found[:, lists.rows] = lists(scores[lists.rows])
    return found


def by_swapping(y, scores, k):
    """Swap each pair in each order of the ties, and ask the metric what changed."""
    places = [
        np.array(p) for p in permutations(range(len(y))) if (np.diff(scores[[*p]]) >= 0).all()
    ]
    found = np.zeros((2, len(y)))
    for place in map(np.argsort, places):
        for pair in combinations(range(len(y)), 2):
            low, high = sorted(pair, key=y.__getitem__)
            swapped = place.copy()
            swapped[[low, high]] = place[[high, low]]
            before, after = (ndcg(y, p, k=k, gain="exponential") for p in (place, swapped))
            wrong = expit(scores[low] - scores[high])
            found[0, [high, low]] += abs(after - before) * wrong * np.array([1, -1])
            found[1, [high, low]] += abs(after - before) * wrong * (1 - wrong)
    return found / len(places)


@pytest.mark.parametrize("k", [None, 2])
@pytest.mark.parametrize("seed", range(4))
def test_lambdas_are_those_of_swapping_pairs(seed, k):
    random = np.random.default_rng(seed)
    y, groups = random.integers(4, size=10), random.permutation(np.repeat([0, 1, 2], [5, 4, 1]))
    scores = random.integers(3, size=10) * 0.7 if seed else random.normal(size=10)
    found = lambdas(y, scores, groups=groups, k=k)
    for rows in (groups == query for query in range(3)):
        np.testing.assert_allclose(
            found[:, rows], by_swapping(y[rows], scores[rows], k), atol=1e-12
        )


@pytest.mark.parametrize("n_rows", [30, 400])
def test_a_weight_fills_places_like_copies(n_rows):
    random = np.random.default_rng(0)
    y, weights, groups = random.integers([[4], [5], [2]], size=(3, n_rows))
    scores, copies = random.normal(size=n_rows).round(2), np.repeat(np.arange(n_rows), weights)
    np.testing.assert_allclose(
        lambdas(y, scores, weights.astype(float), groups)[:, copies],
        lambdas(y[copies], scores[copies], groups=groups[copies]),
    )


@pytest.mark.parametrize(("n_rows", "error"), [(256, 1e-12), (1_500, 0.02)])
def test_bands_stay_near_the_sum_over_all_pairs(n_rows, error, monkeypatch):
    monkeypatch.setattr(_lambdas, "_PAIRS_AT_ONCE", 5_000)
    X, y = graded_rows(n_rows)
    scores, gains, worth = X[:, 0], 2.0**y - 1, 1 / np.log2(2 + np.arange(n_rows))
    discount = worth[np.argsort(np.argsort(-scores))]
    change = (gains[:, None] - gains).clip(0) * np.abs(discount[:, None] - discount)
    pulls = change * expit(scores - scores[:, None]) / (np.sort(gains)[::-1] @ worth)
    exact = pulls.sum(axis=1) - pulls.sum(axis=0)
    assert np.abs(lambdas(y, scores)[0] - exact).sum() < error * np.abs(exact).sum()


def test_lambdas_are_lightgbms():
    lightgbm = pytest.importorskip("lightgbm")
    X, y = graded_rows(60)
    side, start = X[:, :1] > 0, X[:, 1].copy()  # LightGBM breaks ties by row, so start with none
    plain = {"lambdarank_norm": False, "learning_rate": 1, "min_child_samples": 1, "verbose": -1}
    peer = lightgbm.LGBMRanker(n_estimators=1, n_jobs=1, **plain)
    peer.fit(1.0 * side, y, group=[20] * 3, init_score=start)
    force, curvature = lambdas(y, start, groups=np.arange(60) // 20)
    steps = np.bincount(side[:, 0], force) / np.bincount(side[:, 0], curvature)
    np.testing.assert_allclose(peer.booster_.predict([[0.0], [1.0]]), steps, rtol=1e-3)


def test_a_leaf_takes_a_share_of_newtons_step():
    X, y = graded_rows(60)
    side, expected = (X[:, 0] > 0).astype(int), np.zeros(60)
    ranker = LambdaMART(3, learning_rate=0.3).fit(side[:, None], y)
    for scores in ranker.staged_predict(side[:, None]):
        force, curvature = lambdas(y, expected)
        expected += 0.3 * (np.bincount(side, force) / np.bincount(side, curvature))[side]
        np.testing.assert_allclose(scores, expected)
    np.testing.assert_array_equal(ranker.predict(side[:, None]), scores)


def test_a_query_of_100_000_rows_takes_linear_memory():
    X, y = graded_rows(100_000, n_features=2, noise=0.1)
    tracemalloc.start()
    ranker = LambdaMART(4, max_features=1).fit(X, y, groups=np.zeros(len(y)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * len(y) and ranker.score(X, y) > 0.95


def test_queries_reverse_what_is_learnt():
    X = np.array([0, 1] * 12 + [0] * 20 + [1] * 20)[:, None]
    y = np.array([1, 2] * 12 + [3] * 20 + [0] * 20)  # the last two queries hold no pair
    query = np.repeat(["a", "b", "c"], [24, 20, 20])
    assert LambdaMART(10).fit(X, y, groups=query).score(X, y, groups=query) == 1
    assert LambdaMART(10).fit(X, y).score(X, y, groups=query) == 0


def test_row_order_query_names_weights_and_sparsity():
    X, y = graded_rows(300)
    X[np.abs(X) < 0.4] = 0
    query, weights = np.arange(300) % 7, np.arange(300) % 4
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(300), weights))
    scores = LambdaMART(10).fit(X, y, groups=query, sample_weight=weights).predict(X)
    copies = LambdaMART(10).fit(X[rows], y[rows], groups=[f"q{q}" for q in query[rows]])
    thin = LambdaMART(10).fit(sparse.csr_array(X), y, groups=query, sample_weight=weights)
    for other in (copies.predict(X), copies.predict(sparse.csr_array(X)), thin.predict(X)):
        np.testing.assert_allclose(other, scores, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-12, 0.5, 1e9])
def test_weights_of_any_size(scale):
    X, y = graded_rows(80, noise=0.1)
    weights = scale * np.random.default_rng(0).uniform(0.1, 1, 80)
    assert LambdaMART(30).fit(X, y, sample_weight=weights).score(X, y) > 0.9


def test_raw_table_survives_saving(tmp_path):
    random = np.random.default_rng(0)
    size, shop = random.normal(size=200), random.choice(["a", "b", None], 200)
    X = pd.DataFrame({"size": 1e200 * np.exp(9 * size), "shop": shop, "empty": np.nan})
    grades = ["poor", "fair", "good"]
    y, query = np.take(grades, 1 * (size > 0) + (shop == "a")), np.arange(200) % 9
    with config_context(transform_output="pandas"):
        ranker = LambdaMART(40, classes=grades).fit(X[:150], y[:150], groups=query[:150])
    assert ranker.score(X[150:], y[150:]) > 0.97
    save_ranker(ranker, tmp_path / "ranker.mprank")
    scores = load_ranker(tmp_path / "ranker.mprank").predict(X)
    np.testing.assert_array_equal(scores, ranker.predict(X))
    assert ranker.predict(X[7:8]) == scores[7]


def test_a_search_routes_the_queries():
    X, y = graded_rows(90)
    with config_context(enable_metadata_routing=True):
        ranker = LambdaMART().set_fit_request(groups=True)
        search = GridSearchCV(
            ranker, {"n_rounds": [1, 20]}, scoring=scorer("ndcg"), cv=GroupKFold(3)
        )
        assert search.fit(X, y, groups=np.arange(90) % 6).best_params_ == {"n_rounds": 20}


def test_each_setting_counts():
    X, y = graded_rows()
    scores = LambdaMART(5).fit(X, y).predict(X)
    np.testing.assert_array_equal(LambdaMART(5).fit(X, 3.5 * y**2 - 9).predict(X), scores)
    changes = {"k": 3, "gain": "linear", "random_state": 1, "max_leaves": 2, "min_leaf_rows": 1}
    for name, value in (changes | {"max_features": 1}).items():
        assert not np.allclose(LambdaMART(5, **{name: value}).fit(X, y).predict(X), scores), name


def test_edges():
    assert LambdaMART().fit([[1], [2]], [0, 1]).score([[1], [2]], [0, 1]) == 1
    X, y = graded_rows(30)
    assert np.ptp(LambdaMART(3).fit(0 * X, y).predict(X)) == 0
    assert np.isfinite(LambdaMART(20, learning_rate=1e3, k=1).fit(X, y).predict(X)).all()


def test_errors_name_the_cause():
    X, y = graded_rows(12)
    with pytest.raises(NotFittedError):
        LambdaMART().predict(X)
    with pytest.raises(ValueError, match="No group holds two"):
        LambdaMART().fit(X, y, groups=y)
    bad = {"n_rounds": 0, "learning_rate": -1, "max_leaves": 1, "min_leaf_rows": 0}
    for name, value in (bad | {"max_features": 3, "k": 2.5, "gain": "log"}).items():
        with pytest.raises(ValueError, match=f"^{name} "):
            LambdaMART(**{name: value}).fit(X, y)
