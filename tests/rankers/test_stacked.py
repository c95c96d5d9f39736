import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.neural_network import MLPClassifier
from support import graded_rows, sklearn_checks

from mprank import FrankHallRanker, LambdaMART, StackedRanker, load_ranker, save_ranker
from mprank.metrics import c_index
from mprank.rankers import _stack_models, _stacked
from mprank.rankers._stacked import choose_weights, held_out_rows, held_out_units

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def one_round(monkeypatch):
    """A fifth of the work, through the same code."""
    monkeypatch.setattr(_stacked, "held_out_rows", lambda *args: held_out_rows(*args)[:1])


def rings(n_rows, seed):
    X = np.random.default_rng(seed).normal(size=(n_rows, 2))
    return X, np.digitize(np.hypot(*X.T), [0.9, 1.5])


@pytest.fixture(scope="module")
def fitted():
    return StackedRanker().fit(*rings(100, seed=0))


REASON = "copies of a row fall on both sides of a random split, and one weighted row cannot"
EXCEPTIONS = {f"check_sample_weight_equivalence_on_{k}_data": REASON for k in ("dense", "sparse")}


@pytest.mark.filterwarnings("default")
@sklearn_checks([StackedRanker()], EXCEPTIONS)
def test_estimator_checks(estimator, check, one_round, monkeypatch):
    def three_trees(**settings):  # these checks fit a hundred times and evaluate no ranking
        return HistGradientBoostingRegressor(**settings | {"max_iter": 3})

    monkeypatch.setattr(_stack_models, "HistGradientBoostingRegressor", three_trees)
    check(estimator)


def test_learns_what_no_line_can(fitted):
    X, y = rings(500, seed=1)
    assert fitted.score(X, y) > 0.97
    assert FrankHallRanker().fit(*rings(100, seed=0)).score(X, y) < 0.65
    assert fitted.held_out_c_.idxmin() == "linear"
    assert fitted.weights_["linear"] < 0.25


def test_score_is_the_weighted_mean_of_the_members(fitted):
    X, _ = rings(20, seed=2)
    assert fitted.weights_.index.tolist() == ["linear", "kernel", "trees", "network"]
    assert fitted.weights_.sum() == pytest.approx(1)
    mean = np.average(fitted.member_scores(X), axis=1, weights=fitted.weights_)
    np.testing.assert_allclose(fitted.predict(X), mean, atol=1e-8)


def test_equal_rows_tie_and_survive_pickling(fitted):
    X, _ = rings(7, seed=3)
    scores = pickle.loads(pickle.dumps(fitted)).predict(np.tile(X, (9, 1)))
    np.testing.assert_array_equal(scores, np.tile(fitted.predict(X), 9))
    assert fitted.predict(X[3:4]) == scores[3]


def test_held_out_rows_are_not_learnt():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(120, 10)), np.arange(120) % 3
    ranker = StackedRanker().fit(X, y)
    assert ranker.held_out_c_.max() < 0.62 < 0.8 < ranker.score(X, y)


def test_seeds_and_jobs():
    X, y = graded_rows(20)
    scores = StackedRanker().fit(X, y).predict(X)
    np.testing.assert_array_equal(StackedRanker(n_jobs=2).fit(X, y).predict(X), scores)
    assert not np.allclose(StackedRanker(random_state=1).fit(X, y).predict(X), scores)


def test_silent_unless_asked(capsys, one_round):
    StackedRanker().fit(*graded_rows(12))
    assert capsys.readouterr() == ("", "")
    StackedRanker(progress=True).fit(*graded_rows(12))
    shown = capsys.readouterr().err
    assert "100%" in shown and "network=" in shown


def test_raw_table(one_round):
    random = np.random.default_rng(0)
    size, shop = random.normal(size=150), random.choice(["a", "b", None], 150)
    unanswered = random.random(150) < 0.3
    X = pd.DataFrame(
        {
            "size": 1e12 * np.exp(3 * size),
            "shop": shop,
            "answer": pd.array(np.where(unanswered, None, 1), dtype="Int64"),
            "day": pd.date_range("2020-01-01", periods=150),
            "empty": np.nan,
        }
    )
    grades = ["poor", "fair", "good", "best"]
    y = np.take(grades, 1 * (size > 0) + (shop == "a") + unanswered)
    ranker = StackedRanker(classes=grades).fit(X[:110], y[:110])
    assert ranker.score(X[110:], y[110:]) > 0.97  # "answer" tells only by being missing
    assert np.isfinite(ranker.predict(X.assign(shop="new", size=np.nan))).all()
    with pytest.raises(ValueError, match="no stated order"):
        StackedRanker().fit(X, y)


def test_labels_count_by_order_alone(one_round):
    X, y = graded_rows(30, n_classes=3)
    scores = [StackedRanker().fit(X, labels).predict(X) for labels in (y, 2.5 * y**2 - 1)]
    np.testing.assert_array_equal(*scores)


def test_rare_and_absent_classes():
    X, y = np.arange(20.0)[:, None], np.repeat([1, 2, 4, 5], [1, 9, 8, 2])
    ranker = StackedRanker(classes=range(7)).fit(X, y)
    assert ranker.score(X, y) == 1
    assert ranker.held_out_c_.notna().all()


@pytest.mark.parametrize("y", [[0, 1], [0, 1, 2], [0, 0, 0, 1]])
def test_too_few_rows_to_weigh_the_members(y):
    X = np.arange(len(y))[:, None]
    ranker = StackedRanker().fit(X, y)
    assert ranker.score(X, y) == 1
    assert (ranker.weights_ == 0.25).all() and ranker.held_out_c_.isna().all()


def test_constant_columns_tie_every_row(one_round):
    X, y = np.ones((12, 2)), np.arange(12) % 3
    assert StackedRanker().fit(X, y).score(X, y) == 0.5


def test_wide_sparse_rows_keep_their_telling_column(one_round):
    y = np.arange(90) % 3
    X = sparse.hstack([sparse.random(90, 3_000, density=0.003, random_state=0), y[:, None]]).tocsr()
    ranker = StackedRanker().fit(X[:60], y[:60])
    assert min(c_index(y[60:], scores) for scores in ranker.member_scores(X[60:]).T) > 0.9
    np.testing.assert_allclose(ranker.predict(X.toarray()), ranker.predict(X), atol=1e-8)


def test_zero_weight_drops_a_row_and_only_ratios_matter(one_round):
    X, y = graded_rows(40)
    weights = np.arange(40) % 4
    kept = weights > 0
    ranker = StackedRanker().fit(X, y, sample_weight=weights)
    without = StackedRanker().fit(X[kept], y[kept], sample_weight=1e-6 * weights[kept])
    np.testing.assert_allclose(ranker.predict(X), without.predict(X), atol=1e-4)


def test_every_member_follows_the_heavy_rows(one_round):
    X, y = graded_rows(50, noise=0.1)
    ranker = StackedRanker().fit(
        np.tile(X, (2, 1)), np.r_[y, 3 - y], sample_weight=np.repeat([1, 50], 50)
    )
    assert min(c_index(3 - y, scores) for scores in ranker.member_scores(X).T) > 0.85


def test_rules_for_large_tables(one_round):
    ranker = StackedRanker().fit(*rings(2_300, seed=0))
    assert ranker.held_out_c_.drop("linear").min() > 0.99


@pytest.mark.parametrize("n_rows", [12, 503, 2_500])
def test_held_out_rows_are_stratified_and_leave_every_class(n_rows):
    y = np.r_[0, 1, 1, np.random.default_rng(0).integers(2, 4, n_rows - 3)]
    parts = held_out_rows(y, np.random.RandomState(0))
    rows = np.concatenate(parts)
    assert len(rows) == len(set(rows)) == (n_rows - 1 if n_rows < 2_000 else n_rows // 5)
    assert np.ptp([np.bincount(y[part], minlength=4) for part in parts], axis=0).max() <= 1
    assert all(set(np.delete(y, part)) == set(y) for part in parts)


@pytest.mark.parametrize("seed", range(3))
def test_votes_come_near_the_best_weights_of_a_grid(seed):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=600)
    scores = y[:, None] + random.normal(size=(600, 2)) * [1, 2]
    best = max(c_index(y, scores @ [w, 1 - w]) for w in np.linspace(0, 1, 41))
    assert c_index(y, scores @ choose_weights(scores, y)) > best - 0.002


def test_the_votes_are_those_of_a_plain_greedy_search():
    random = np.random.default_rng(0)
    y = random.integers(3, size=90)
    scores = y[:, None] + random.normal(size=(90, 2)) * [1, 2]
    votes = np.ones(2)
    for _ in range(int(np.sqrt(len(y) - np.bincount(y).max()))):
        votes[np.argmax([c_index(y, scores @ votes + column) for column in scores.T])] += 1
    np.testing.assert_allclose(choose_weights(scores, y), votes / votes.sum())


def test_network_draws_rows_in_proportion_to_their_weights():
    rows = _stack_models._draw_rows(np.array([1.0, 2, 5]), 8_000, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(rows), [1_000, 2_000, 5_000], rtol=0.06)


def test_ctrl_c_in_the_network_stops_the_fit(monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    model = MLPClassifier(verbose=True)  # it prints from inside its training loop
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("builtins.print", interrupt)
        _stack_models._fit_one_epoch(model, np.eye(2), np.eye(2, dtype=bool))


def test_errors_name_the_cause():
    X, y = graded_rows(12)
    with pytest.raises(NotFittedError):
        StackedRanker().predict(X)
    with pytest.raises(ValueError, match="only one class"):
        StackedRanker().fit(X, y, sample_weight=y == 0)
    with pytest.raises(ValueError, match="bin it"):
        StackedRanker().fit(np.zeros((300, 1)), np.arange(300) / 7)


@pytest.fixture
def few_trees(monkeypatch):
    """Less work, through the same code."""
    monkeypatch.setattr(
        _stack_models, "LambdaMART", lambda _, **settings: LambdaMART(10, **settings)
    )

    def ten_trees(**settings):
        return HistGradientBoostingRegressor(**settings | {"max_iter": 10})

    monkeypatch.setattr(_stack_models, "HistGradientBoostingRegressor", ten_trees)


def misleading_queries(n_queries, seed):
    """The grade rises with the one column inside a query, and falls with it across queries."""
    random = np.random.default_rng(seed)
    query = random.permutation(np.repeat(np.arange(n_queries), 8))
    level, merit = random.uniform(0, 6, n_queries)[query], random.uniform(0, 2, len(query))
    return (merit + 2 * level)[:, None], (merit + 6 - level).astype(int), query


def test_members_that_use_queries_win_where_pooling_misleads(few_trees, tmp_path):
    (X, y, query), new = misleading_queries(30, seed=0), misleading_queries(100, seed=1)
    with config_context(transform_output="pandas", enable_metadata_routing=True):
        ranker = StackedRanker().fit(X, y, groups=[f"q{q}" for q in query])
    assert ranker.weights_.index[4:].tolist() == ["listwise", "lambdamart"]
    assert ranker.held_out_c_[["linear", "listwise"]].round(2).tolist() == [0, 1]
    assert ranker.weights_[4:].sum() > 0.5 and ranker.score(*new[:2], groups=new[2]) > 0.9
    save_ranker(ranker, tmp_path / "ranker.mprank")
    assert load_ranker(tmp_path / "ranker.mprank").predict(X[:1]) == ranker.predict(X)[0]


def test_a_ranker_of_lists_is_rescaled_by_least_squares_within_queries():
    X, y, query = misleading_queries(6, seed=0)
    weights = 1.0 + np.arange(len(y)) % 3
    member = _stack_models.RescaledRanker(LambdaMART(5), X, y, weights, 7 * query)
    design = np.column_stack([member.ranker.predict(X), np.eye(6)[query]])
    slope = np.linalg.lstsq(design * np.sqrt(weights)[:, None], y * np.sqrt(weights))[0][0]
    assert member.slope == pytest.approx(slope)
    assert np.average(member.predict(X) - y, weights=weights) == pytest.approx(0)


def test_clusters_keep_twins_from_flattering_the_members(few_trees):
    patient = np.repeat(np.arange(30), 4)
    X, y = np.random.default_rng(0).normal(size=(30, 6))[patient], patient % 3
    X = X + np.random.default_rng(1).normal(0, 1e-3, X.shape)
    assert StackedRanker().fit(X, y).held_out_c_["blend"] > 0.95
    ranker = StackedRanker().fit(X, y, clusters=patient)
    assert ranker.held_out_c_["blend"] < 0.7 and len(ranker.weights_) == 4


def test_no_round_splits_a_query_or_a_cluster(few_trees, monkeypatch):
    def noting(fit_round, splits, *others):
        seen.extend(splits)
        return out_of_fold(fit_round, splits, *others)

    seen, out_of_fold = [], _stacked.out_of_fold
    monkeypatch.setattr(_stacked, "out_of_fold", noting)
    X, y = graded_rows(60)
    query, weights = np.arange(60) % 12, np.arange(60) % 7
    cluster = np.where(np.arange(60) < 6, 99 + np.arange(60) // 2, np.arange(60))  # links queries
    StackedRanker().fit(X, y, sample_weight=weights, groups=query, clusters=cluster)
    assert sorted(np.concatenate([test for _, test in seen])) == list(range(51))
    for ids in (query[weights > 0], cluster[weights > 0]):
        assert not any(set(ids[train]) & set(ids[test]) for train, test in seen)


@pytest.mark.parametrize(("n_units", "n_rounds"), [(1, 1), (2, 2), (3, 3), (40, 5), (2_000, 2)])
def test_the_rounds_follow_the_number_of_units(n_units, n_rounds):
    units = np.arange(6_000) // 3 % n_units
    parts = held_out_units(np.arange(6_000) % 3, units, units, np.random.RandomState(0))
    assert len(parts) == n_rounds


@pytest.mark.parametrize(
    ("y", "ids", "can_hold_out"),
    [
        ([0, 1, 0, 1], {"groups": [0, 0, 1, 1]}, True),
        ([0, 1, 1, 2], {"groups": [0, 0, 1, 1]}, True),  # each round lacks a class
        ([0, 1, 0, 0], {"groups": [0, 0, 1, 1]}, False),  # one query has all the pairs
        ([0, 1, 0, 0], {"groups": [0, 0, 1, 2]}, False),
        ([0, 1, 0, 1], {"groups": [0, 0, 1, 1], "clusters": [0, 1, 1, 2]}, False),  # all linked
        ([0, 1, 0, 1], {"clusters": [0, 0, 0, 0]}, False),
        ([0, 1, 0, 1], {"clusters": [0, 1, 0, 1]}, False),  # a class a cluster
    ],
)
def test_very_few_queries_or_clusters(y, ids, can_hold_out, few_trees):
    X = np.array(y)[:, None] + 0.1 * np.arange(4)[:, None]
    ranker = StackedRanker().fit(X, y, **ids)
    assert ranker.score(X, y, groups=ids.get("groups")) == 1
    assert ranker.held_out_c_.notna().all() == can_hold_out
    assert can_hold_out or ranker.weights_.nunique() == 1


def test_one_query_is_no_query_and_no_pair_is_an_error(one_round):
    X, y = graded_rows(20)
    alone = StackedRanker().fit(X, y, groups=["a"] * 20)
    np.testing.assert_array_equal(alone.predict(X), StackedRanker().fit(X, y).predict(X))
    with pytest.raises(ValueError, match="No group holds two"):
        StackedRanker().fit(X, y, groups=y)


def test_a_stack_that_version_0_1_saved_keeps_its_scores():
    folder = Path(__file__).parents[1] / "released" / "edcf97a"
    try:
        ranker = load_ranker(folder / "rankers" / "StackedRanker.mprank")
    except UserWarning as warning:
        pytest.skip(str(warning))  # other versions of the libraries
    scores = ranker.predict(pd.read_csv(folder / "table.csv").drop(columns="grade"))
    expected = pd.read_csv(folder / "predictions.csv")["StackedRanker"]
    np.testing.assert_allclose(scores, expected, atol=1e-8)
