import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from support import graded_rows

from mprank import FrankHallClassifier, FrankHallRanker, LabelRanker, LPCClassifier, LPCRanker
from mprank.metrics import c_index

RANKERS = [FrankHallRanker, LPCRanker]
CLASSIFIERS = [FrankHallClassifier, LPCClassifier]
X, y = graded_rows()


def output(model, rows=X):
    return np.asarray(getattr(model, "class_probabilities", model.predict)(rows))


def test_frank_hall_is_equation_7():
    members = [LogisticRegression().fit(X, y > k) for k in range(3)]
    expected = sum(member.predict_proba(X)[:, 1] for member in members)
    ranker = FrankHallRanker(LogisticRegression()).fit(X, y)
    assert ranker.predict(X) == pytest.approx(expected)
    assert ranker.member_scores(X)[:, 1] == pytest.approx(members[1].decision_function(X))


def test_lpc_is_equations_8_and_9_and_weighted_voting():
    uneven = np.minimum(y, 2)
    shares = np.bincount(uneven) / len(y)
    plain, weighted, votes = 0, 0, np.zeros((len(y), 3))
    for i, j in itertools.combinations(range(3), 2):
        rows = np.isin(uneven, [i, j])
        vote = LogisticRegression().fit(X[rows], uneven[rows]).predict_proba(X)
        plain, weighted = plain + vote[:, 1], weighted + shares[i] * shares[j] * vote[:, 1]
        votes[:, [i, j]] += vote
    learner = LogisticRegression()
    assert output(LPCRanker(learner).fit(X, uneven)) == pytest.approx(plain)
    assert output(LPCRanker(learner, aggregation="weighted").fit(X, uneven)) == pytest.approx(
        weighted
    )
    assert (LPCClassifier(learner).fit(X, uneven).predict(X) == votes.argmax(axis=1)).all()


class Contradicting(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.chance_ = 0.3 if y.mean() > 0.5 else 0.6
        return self

    def predict_proba(self, X):
        return np.tile([1 - self.chance_, self.chance_], (len(X), 1))


def test_members_that_contradict_each_other():
    rows, labels = [[0], [1], [2]], [0, 1, 2]
    assert FrankHallRanker(Contradicting()).fit(rows, labels).predict([[0]]) == pytest.approx(0.9)
    probabilities = FrankHallClassifier(Contradicting()).fit(rows, labels).predict_proba([[0]])
    assert probabilities[0] == pytest.approx(np.array([0.7, 0, 0.6]) / 1.3)


@pytest.mark.parametrize("kind", RANKERS + CLASSIFIERS)
def test_only_the_order_of_labels_matters(kind):
    expected = output(kind().fit(X, y))
    words = np.array(["none", "low", "good", "best"])
    for labels, classes in [
        (2 * y + 1, None),
        (y / 2, None),
        (words[y], list(words)),
        (pd.Categorical(words[y], words, ordered=True), None),
    ]:
        model = kind(classes=classes).fit(X, labels)
        assert output(model) == pytest.approx(expected)
        assert model.score(X, np.asarray(labels)) > 0.5
        if kind in CLASSIFIERS:
            assert set(model.predict(X)) == set(labels)
    with pytest.raises(ValueError, match="no stated order"):
        kind().fit(X, words[y])


@pytest.mark.parametrize("absent", [[0], [2], [3], [0, 1]])
def test_a_stated_class_that_training_lacks(absent):
    rows = ~np.isin(y, absent)
    for kind in RANKERS:
        assert kind(classes=range(4)).fit(X[rows], y[rows]).score(X, y) > 0.8
    for kind in CLASSIFIERS:
        probabilities = kind(classes=range(4)).fit(X[rows], y[rows]).predict_proba(X)
        assert probabilities.shape == (len(y), 4) and not probabilities[:, absent].any()
        assert probabilities.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("kind", RANKERS)
@pytest.mark.parametrize(
    "learner",
    [
        None,
        LinearSVC(tol=1e-9),
        LinearRegression(),
        KNeighborsClassifier(),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
)
def test_any_base_learner_with_weights_like_repeated_rows(kind, learner):
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = kind(learner).fit(X, y, sample_weight=counts)
    repeated = kind(learner).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.predict(X) == pytest.approx(repeated.predict(X), abs=1e-4)
    assert weighted.score(X, y) > 0.8


@pytest.mark.parametrize("kind", RANKERS + CLASSIFIERS)
def test_sparse_input_and_jobs_change_nothing(kind):
    expected = output(kind().fit(X, y))
    thin = sparse.csc_array(X)
    assert output(kind().fit(thin, y), thin) == pytest.approx(expected, abs=2e-3)
    assert output(kind(n_jobs=2).fit(X, y)) == pytest.approx(expected)


def test_a_base_learner_gets_x_untouched():
    texts, stars = ["awful", "awful dull", "dull", "dull fine", "fine", "fine"], [1, 1, 2, 2, 3, 3]
    learner = make_pipeline(CountVectorizer(), LogisticRegression())
    assert LPCRanker(learner).fit(texts, stars).score(texts, stars) == 1


def test_grid_search_maximises_the_c_index():
    grid = {"estimator__fit_intercept": [True, False]}
    search = GridSearchCV(FrankHallRanker(LogisticRegression()), grid, cv=3).fit(X, y)
    assert search.score(X, y) == c_index(y, search.predict(X))


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="aggregation"):
        LPCRanker(aggregation="borda").fit(X, y)
    with pytest.raises(ValueError, match="equal_frequency"):
        LPCRanker().fit(np.zeros((300, 1)), np.arange(300))
    with pytest.raises(ValueError, match="takes no sample_weight"):
        LPCRanker(KNeighborsClassifier()).fit(X, y, sample_weight=np.full(len(y), 0.5))
    with pytest.raises(ValueError, match="estimator object"):
        FrankHallRanker("logistic").fit(X, y)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (FrankHallRanker(), FrankHallClassifier()),
        (LPCClassifier(), LPCRanker(aggregation="coupled")),
        (LPCRanker(LinearSVC()), LPCRanker(LinearSVC(), aggregation="weighted")),
    ],
)
def test_reused_members_predict_like_a_new_fit(source, target):
    reused = clone(target).reuse_members(source.fit(X, y))
    assert reused.estimators_ is source.estimators_
    assert repr(reused) == repr(target)
    assert (output(reused) == output(target.fit(X, y))).all()


def test_members_of_another_kind_are_not_reused():
    with pytest.raises(NotFittedError):
        LPCRanker().reuse_members(LPCRanker())
    for other in (FrankHallRanker(), LabelRanker(), LogisticRegression()):
        with pytest.raises(ValueError, match="other binary problems"):
            LPCRanker().reuse_members(other.fit(X, y))
    with pytest.raises(ValueError, match="same base learner"):
        LPCRanker(LinearSVC()).reuse_members(LPCRanker().fit(X, y))
