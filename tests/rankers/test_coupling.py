import tracemalloc

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier
from support import graded_rows, sklearn_checks

from mprank import FrankHallRanker, LPCClassifier, LPCRanker, couple


@sklearn_checks([LPCRanker(aggregation="coupled")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("n_rows", "n_classes"), [(1, 2), (20, 5), (450, 100)])
def test_consistent_votes_give_back_their_probabilities(n_rows, n_classes):
    probabilities = np.random.default_rng(0).dirichlet(np.ones(n_classes), n_rows)
    low, high = (probabilities[:, side] for side in np.triu_indices(n_classes, k=1))
    pairs = np.transpose(np.triu_indices(n_classes, k=1))
    np.testing.assert_allclose(couple(high / (low + high), pairs), probabilities, atol=1e-12)


@pytest.mark.parametrize("votes", [[0.9, 0.2, 0.6, 0.7, 0.1, 0.5], [1, 0, 1, 1, 0, 1]])
def test_contradictory_votes_agree_with_a_constrained_search(votes):
    votes, (low, high) = np.array(votes, dtype=float), np.triu_indices(4, k=1)
    found = minimize(
        lambda p: np.sum((votes * p[low] - (1 - votes) * p[high]) ** 2),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
        tol=1e-14,
    )
    np.testing.assert_allclose(couple(votes[None], np.c_[low, high])[0], found.x, atol=1e-6)


def test_two_classes_give_the_one_members_probability():
    X, y = graded_rows(n_classes=2)
    coupled = LPCRanker(aggregation="coupled").fit(X, y)
    np.testing.assert_allclose(coupled.predict(X), FrankHallRanker().fit(X, y).predict(X))


def test_stated_classes_without_rows_get_no_probability():
    X, y = graded_rows(n_classes=3)
    plain = LPCRanker(aggregation="coupled").fit(X, y)
    gappy = LPCRanker(aggregation="coupled", classes=range(7)).fit(X, 2 * y + 1)
    np.testing.assert_allclose(gappy.predict(X), 2 * plain.predict(X) + 1)


def test_a_class_that_wins_all_its_votes_outright_decides_the_score():
    X, y = graded_rows(noise=5)
    memory = LPCRanker(KNeighborsClassifier(1), aggregation="coupled").fit(X, y)
    np.testing.assert_allclose(memory.predict(X), y, atol=1e-12)


@pytest.mark.parametrize("kind", [LPCRanker, LPCClassifier])
def test_scoring_never_holds_all_votes_of_all_rows(kind, monkeypatch):
    X, y = graded_rows(20_500, n_features=1, n_classes=20)
    model = kind(DummyClassifier()).fit(X[:300], y[:300])
    whole = model.predict(X)
    monkeypatch.setattr("mprank.rankers._decomposition._MAX_BATCH_VOTES", 1)
    monkeypatch.setattr("mprank.rankers._coupling._MAX_BATCH_ENTRIES", 1)
    tracemalloc.start()
    batched = model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(batched, whole) and peak < len(X) * len(model.pairs_) * 8 / 2
