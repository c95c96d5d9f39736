from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, GroupKFold
from support import graded_rows, sklearn_checks

from mprank import RankSVM, StructuredRankSVM, load_ranker, save_ranker
from mprank.datasets import load_trec_news
from mprank.experiment import run
from mprank.metrics import average_precision, c_index, scorer

LOSSES = ["average_precision", "auc"]


@sklearn_checks([StructuredRankSVM(), StructuredRankSVM(loss="auc")])
def test_sklearn(estimator, check):
    check(estimator)


def every_constraint(relevant, loss, mass=(1, 1)):
    """The loss and the push of each order of one list. `mass` weighs the two kinds of row."""
    orders = np.array(list(permutations(range(len(relevant)))))
    place, ranked = orders.argsort(axis=1), relevant[orders]
    pairs = relevant[:, None] & ~relevant
    wrong = (pairs & (place[:, :, None] > place[:, None, :])) / pairs.sum()
    hits, misses = mass[1] * ranked.cumsum(axis=1), mass[0] * (~ranked).cumsum(axis=1)
    precision = (ranked * hits / (hits + misses)).sum(axis=1) / relevant.sum()
    losses = wrong.sum(axis=(1, 2)) if loss == "auc" else 1 - precision
    return losses, wrong.sum(axis=2) - wrong.sum(axis=1)


def search(loss, y, weights=None, groups=None):
    weights = np.ones(len(y)) if weights is None else weights
    groups = np.zeros(len(y), int) if groups is None else groups
    return StructuredRankSVM(loss=loss)._constraint_search(y.astype(np.intp), weights, groups)


def slack(worst, scores):
    loss, push = worst(scores)
    return loss - push @ scores


def short_list(random, most=7):
    n = random.integers(2, most + 1)
    scores = random.normal(size=n) * random.choice([0, 0.1, 1, 3])
    scores = scores.round() if random.random() < 0.3 else scores
    return random.permutation(n) < random.integers(1, n), scores


@pytest.mark.parametrize("loss", LOSSES)
def test_the_constraint_is_the_most_violated_of_all_orders(loss):
    random = np.random.default_rng(0)
    for _ in range(150):
        relevant, scores = short_list(random)
        losses, pushes = every_constraint(relevant, loss)
        found = search(loss, relevant)(scores)
        assert found.loss - found.coefficients @ scores == pytest.approx(
            (losses - pushes @ scores).max()
        )
        assert (
            np.isclose(losses, found.loss) & np.isclose(pushes, found.coefficients).all(axis=1)
        ).any()


def test_grades_and_queries_average_over_cuts_and_then_over_queries():
    random = np.random.default_rng(1)
    for _ in range(30):
        groups = random.permutation(np.repeat(np.arange(4), [1, 3, 5, 6]))
        y, scores = random.integers(4, size=15), random.normal(size=15) / 2
        by_query = []
        for own in (groups == query for query in range(4)):
            cuts = [every_constraint(y[own] >= k, LOSSES[0]) for k in np.unique(y[own])[1:]]
            worst = [(losses - pushes @ scores[own]).max() for losses, pushes in cuts]
            by_query += [np.mean(worst)] if worst else []
        assert slack(search(LOSSES[0], y, None, groups), scores) == pytest.approx(np.mean(by_query))


@pytest.mark.parametrize("seed", range(5))
def test_long_lists_against_a_search_of_all_interleavings(seed):
    random = np.random.default_rng(seed)
    relevant = random.random(200) < random.uniform(0.05, 0.9)
    scores = (relevant + random.normal(size=200)) * random.choice([0.1, 1])
    high, low = -np.sort(-scores[relevant]), -np.sort(-scores[~relevant])
    best = np.zeros(len(low) + 1)  # by the number of irrelevant rows above the latest relevant one
    above, totals = np.arange(len(low) + 1), np.append(0, low.cumsum())
    for i, score in enumerate(high, 1):
        own = above / (i + above) - (above * score - totals) / len(low)
        best = np.maximum.accumulate(best) + own / len(high)
    assert slack(search(LOSSES[0], relevant), scores) == pytest.approx(best.max())
    assert best.max() >= 1 - average_precision(relevant, scores)


def test_fractional_weights_of_the_two_kinds_of_row():
    random = np.random.default_rng(2)
    for _ in range(40):
        (relevant, scores), mass = short_list(random, 6), random.uniform(0.05, 1, 2)
        losses, pushes = every_constraint(relevant, LOSSES[0], mass)
        worst = search(LOSSES[0], relevant, mass[relevant.astype(int)])
        assert slack(worst, scores) == pytest.approx((losses - pushes @ scores).max())


@pytest.mark.parametrize("loss", LOSSES)
def test_with_any_weights_each_constraint_lies_under_the_slack(loss):
    random = np.random.default_rng(3)
    y, groups = random.integers(3, size=(2, 40))
    worst = search(loss, y, random.exponential(size=40) ** 3, groups)
    points = random.normal(size=(30, 40)) / 3
    found = [worst(scores) for scores in points]
    planes = np.array([loss - points @ push for loss, push in found])
    assert (planes <= planes.diagonal() + 1e-12).all()


@pytest.mark.parametrize("loss", LOSSES)
def test_whole_weights_are_copies(loss):
    random = np.random.default_rng(4)
    (X, y), groups, weights = graded_rows(60), *random.integers(4, size=(2, 60))
    rows = random.permutation(np.repeat(np.arange(60), weights))
    weighted = StructuredRankSVM(loss=loss).fit(X, y, groups=groups, sample_weight=weights)
    copied = StructuredRankSVM(loss=loss).fit(X[rows], y[rows], groups=groups[rows])
    assert weighted.coef_ == pytest.approx(copied.coef_, rel=1e-6)


def test_huge_weights_do_not_fill_the_memory():
    worst = search(LOSSES[0], np.arange(10) % 2, np.full(10, 1e12))
    assert worst.relevant.sizes.sum() <= 100_010
    assert slack(worst, np.zeros(10)) == pytest.approx(np.log(2), abs=1e-4)  # of a reversed list


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("C", [0.01, 3, 300])
def test_against_a_general_solver_that_is_given_every_constraint(loss, C):
    X, relevant = np.random.default_rng(5).normal(size=(6, 2)), np.arange(6) < 2
    losses, pushes = every_constraint(relevant, loss)
    planes = np.unique(np.column_stack([pushes @ X, np.ones(720), losses]).round(12), axis=0)
    kept = {"type": "ineq", "fun": lambda v: planes[:, :3] @ v - planes[:, 3]}
    best = minimize(
        lambda v: v[:2] @ v[:2] / (2 * C) + v[2], [0, 0, 1], constraints=kept, tol=1e-12
    )
    ranker = StructuredRankSVM(C, loss=loss, standardize=False, tol=1e-9).fit(X, relevant)
    assert ranker.coef_ == pytest.approx(best.x[:2], abs=1e-4)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("C", [1e-3, "auto", 1e4])
@pytest.mark.parametrize("n_queries", [1, 6])
def test_the_auc_form_meets_rank_svms_objective(n_classes, C, n_queries):
    (X, y), groups = graded_rows(n_classes=n_classes), np.arange(120) % n_queries
    high, low = np.nonzero((y[:, None] > y) & (groups[:, None] == groups))
    ours = StructuredRankSVM(C, loss="auc", standardize=False, tol=1e-6).fit(X, y, groups=groups)
    theirs = RankSVM(C if C == "auto" else C / len(high), standardize=False, tol=1e-7).fit(
        X, y, groups=groups
    )

    def objective(w):
        return w @ w / 2 + theirs.C_ * np.maximum(1 - (X[high] - X[low]) @ w, 0).sum()

    assert objective(ours.coef_) == pytest.approx(objective(theirs.coef_), rel=2e-6)
    assert ours.coef_ == pytest.approx(theirs.coef_, rel=0.02)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("loss", LOSSES)
def test_awkward_problems_converge(loss):
    X, y = graded_rows(60, noise=0)
    for rows, C in [(X, 1e-9), (X, 1e7), (np.tile(X, 4), 100), (X[:, :1] * 1e4, 1)]:
        ranker = StructuredRankSVM(C, loss=loss, standardize=False).fit(rows, y)
        assert ranker.score(rows, y) > 0.75
    assert not StructuredRankSVM(loss=loss).fit(np.ones((60, 2)), y).coef_.any()
    wide = sparse.random(60, 500, density=0.05, random_state=0)
    assert StructuredRankSVM(1e4, loss=loss).fit(wide, y).score(wide, y) > 0.95


def test_a_raw_table_with_no_arguments(tmp_path):
    X, y = graded_rows()
    table = pd.DataFrame({"a": X[:, 0] * 1e6, "b": np.where(X[:, 1] > 0, "up", "down")})
    table.iloc[::11] = None
    grades = pd.Categorical.from_codes(y, ["poor", "fair", "good", "best"], ordered=True)
    with config_context(transform_output="pandas"):
        ranker = StructuredRankSVM().fit(table, grades)
    save_ranker(ranker, tmp_path / "r.mprank")
    assert c_index(grades, load_ranker(tmp_path / "r.mprank").predict(table)) > 0.85


def test_queries_are_routed_through_a_search():
    news = load_trec_news()
    with config_context(enable_metadata_routing=True):
        ranker = StructuredRankSVM().set_fit_request(groups=True)
        best = GridSearchCV(ranker, {"C": [10]}, cv=GroupKFold(2), scoring=scorer(LOSSES[0]))
        best.fit(news.X, news.y, groups=news.groups)
    alone = StructuredRankSVM(10).fit(news.X, news.y, groups=news.groups)
    assert best.best_estimator_.coef_ == pytest.approx(alone.coef_)


def test_the_named_method():
    results = run(datasets=["esl"], methods=["structured_svm"], repeats=1, folds=2, n_jobs=1)
    assert results["c_index"].min() > 0.9


def test_bad_input():
    X, y = graded_rows(20)
    for settings, message in [
        ({"loss": "ap"}, "loss must"),
        ({"C": 0}, "C, "),
        ({"tol": 0}, "tol"),
    ]:
        with pytest.raises(ValueError, match=message):
            StructuredRankSVM(**settings).fit(X, y)
    with pytest.raises(ValueError, match="No group holds two"):
        StructuredRankSVM().fit(X, y, groups=y)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        StructuredRankSVM(max_iter=2).fit(X, y)
