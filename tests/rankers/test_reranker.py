import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.stats import rankdata
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from support import graded_rows, sklearn_checks

from mprank import ListwiseRanker, RankBoost, Reranker
from mprank.metrics import c_index

EXCEPTIONS = {
    "check_methods_subset_invariance": "a place and a cut-off depend on the rest of the list",
}


@pytest.mark.filterwarnings("ignore:The rows above cutoff")
@sklearn_checks([Reranker(second=RankBoost(10))], EXCEPTIONS)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


class Column(BaseEstimator):
    """Scores by one column, and keeps the rows that it was shown."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y, groups=None):
        self.fitted_on_, self.groups_ = X, groups
        return self

    def predict(self, X):
        self.asked_ = X
        return X[:, self.column]


@pytest.mark.parametrize("cutoff", [2, 5, 1000, 0.3, 1.0])
def test_equals_reranking_each_list_by_hand(cutoff):
    random = np.random.default_rng(0)
    X, y = random.integers(8, size=(150, 2)), random.integers(3, size=150)
    groups = random.geometric(0.2, size=150)
    passed, places = np.zeros(150, bool), np.zeros(150)
    for group in np.unique(groups):
        rows = groups == group
        first, second = X[rows].T
        k = cutoff if isinstance(cutoff, int) else int(np.ceil(round(cutoff * len(first), 9)))
        passed[rows] = first >= np.sort(first)[-k:][0]
        places[rows] = rankdata(-np.where(passed[rows], 100 + second, first), "dense")
    model = Reranker(Column(0), Column(1), cutoff=cutoff).fit(X, y, groups=groups)
    np.testing.assert_array_equal(model.predict(X, groups), -places)
    np.testing.assert_array_equal(model.shortlist(X, groups), passed)
    np.testing.assert_array_equal(model.second_.fitted_on_, X[passed])
    np.testing.assert_array_equal(model.second_.asked_, X[passed])
    assert len(model.second_.groups_) == passed.sum()
    assert model.score(X, y, groups=groups) == c_index(y, -places, groups=groups)
    one = groups == 2
    np.testing.assert_array_equal(model.predict(X[one]), -places[one])


def test_a_share_is_not_rounded_up_by_float_error():
    X = np.arange(100.0)[:, None]
    model = Reranker(Column(), Column(), cutoff=0.07).fit(X, np.arange(100))
    assert model.shortlist(X).sum() == 7


@pytest.mark.parametrize("cutoff", [9, 0.5])
def test_weights_repeat_rows(cutoff):
    X, y = graded_rows(noise=1)
    groups, weights = np.arange(120) % 5, np.random.default_rng(0).integers(3, size=120)
    rows = np.repeat(np.arange(120), weights)
    model = Reranker(second=RankBoost(10), cutoff=cutoff)
    expected = model.fit(X[rows], y[rows], groups=groups[rows]).predict(X, groups)
    np.testing.assert_array_equal(
        model.fit(X, y, groups=groups, sample_weight=weights).predict(X, groups), expected
    )


def test_a_shortlist_of_one_class_leaves_the_first_order():
    X, y = graded_rows(noise=0)
    with pytest.warns(UserWarning, match="Raise cutoff"):
        model = Reranker(cutoff=5).fit(X, y)
    assert model.second_ is None
    np.testing.assert_array_equal(model.predict(X), -rankdata(-model.first_.predict(X)))


@pytest.mark.parametrize("first", [Ridge(), LogisticRegression(), LinearSVC(), Reranker(cutoff=30)])
def test_any_estimator_gives_a_graded_first_pass(first):
    X, y = graded_rows(n_classes=2, noise=1)
    groups = np.arange(120) % 2
    model = Reranker(first, Ridge(), cutoff=25).fit(X, y, groups=groups)
    assert 50 <= model.shortlist(X, groups).sum() <= 55
    assert model.score(X, y, groups=groups) > 0.75


def test_groups_reach_the_end_of_a_pipeline():
    X, y, groups = [[7], [8], [9], [1], [2], [3]], [0, 1, 2, 2, 3, 4], list("aaabbb")
    inner = make_pipeline(StandardScaler(), ListwiseRanker())
    model = Reranker(inner, inner, cutoff=2).fit(X, y, groups=groups, sample_weight=np.ones(6))
    assert model.score(X, y, groups=groups) == 1


def test_cross_validation_by_query_with_metadata_routing():
    X, y = graded_rows(noise=1)
    groups, folds = np.arange(120) % 6, GroupKFold(2)
    model = Reranker(second=RankBoost(5), cutoff=10)
    expected = [
        model.fit(X[a], y[a], groups=groups[a]).score(X[b], y[b], groups=groups[b])
        for a, b in folds.split(X, y, groups)
    ]
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(groups=True).set_score_request(groups=True)
        found = cross_validate(model, X, y, cv=folds, params={"groups": groups})
    assert found["test_score"].tolist() == expected


def test_raw_table_with_stated_classes():
    X = pd.DataFrame({"town": ["a", "b", "c", None] * 3, "size": [1e9, np.nan, 2.0] * 4})
    y, classes = ["top", "low", "mid", "low"] * 3, ["low", "mid", "top"]
    model = Reranker(second=RankBoost(classes=classes), cutoff=6, classes=classes)
    assert model.fit(X.set_axis(range(12, 0, -1)), y).score(X, y) == 1


@pytest.mark.parametrize("cutoff", [0, -1, 1.5, 0.0, True, "10", None, np.nan])
def test_bad_cutoff_is_named(cutoff):
    with pytest.raises(ValueError, match="cutoff must be"):
        Reranker(cutoff=cutoff).fit(*graded_rows())


def test_bad_passes_are_named():
    X, y = graded_rows()
    with pytest.raises(ValueError, match="second must be an estimator object"):
        Reranker(second=RankBoost).fit(X, y)
    X[3, 0] = np.nan
    with pytest.raises(ValueError, match="Column is NaN in row 3"):
        Reranker(Column()).fit(X, y)
