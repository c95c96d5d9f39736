"""Copies of a row, and the scale of the weights, do not mislead rankers that tune themselves."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import graded_rows

from mprank import (
    GaussianProcessRanker,
    KernelRankSVM,
    RankBoost,
    StackedRanker,
    SupportVectorRanker,
)
from mprank._core.copies import merge_copies, observation_ids, weight_per_observation
from mprank._core.wrapping import Data
from mprank.datasets import load
from mprank.metrics import ranked_probability_score

(X, y), NEW = graded_rows(200, 5, 3, noise=1), graded_rows(1000, 5, 3, noise=1, seed=1)
RANDOM = np.random.default_rng(0)
COUNTS, SURVEY_WEIGHTS = RANDOM.integers(1, 5, 200), RANDOM.integers(500, 1500, 200)


@pytest.mark.parametrize(
    "kind", [GaussianProcessRanker, KernelRankSVM, SupportVectorRanker, StackedRanker]
)
def test_copies_and_large_weights_cost_nothing(kind):
    plain = kind().fit(X, y).score(*NEW)
    for times in (3, COUNTS):
        copied = kind().fit(X.repeat(times, axis=0), y.repeat(times))
        assert copied.score(*NEW) > plain - (0.002 if np.isscalar(times) else 0.02)
    for weights in (np.full(200, 1000), np.full(200, 1 / 200), SURVEY_WEIGHTS):
        assert kind().fit(X, y, sample_weight=weights).score(*NEW) > plain - 0.01


def test_a_few_heavy_rows_do_not_make_the_gaussian_process_memorise():
    weights = np.where(np.arange(200) < 2, 1000, 1)
    assert GaussianProcessRanker().fit(X, y, weights).score(*NEW) > 0.75


def test_the_stack_holds_copies_out_together():
    rows = RANDOM.permutation(np.repeat(np.arange(200), 3))
    ranker = StackedRanker().fit(X[rows], y[rows])
    assert ranker.held_out_c_["blend"] == pytest.approx(ranker.score(*NEW), abs=0.05)
    base_rates = np.full((1000, 3), 1 / 3)
    found = ranked_probability_score(NEW[1], ranker.class_probabilities(NEW[0]))
    assert found < 0.8 * ranked_probability_score(NEW[1], base_rates)


def test_copies_of_an_id_give_no_class_away():
    table = pd.DataFrame({"id": [f"r{row}" for row in range(200)], "x": X[:, 0]})
    rows = np.repeat(np.arange(200), 3)
    assert set(RankBoost(20).fit(table.iloc[rows], y[rows]).stumps_["feature"]) == {"x"}


def test_one_category_that_decides_the_class_is_still_learnt():
    shop = RANDOM.integers(60, size=400)
    table = pd.DataFrame({"shop": [f"s{number}" for number in shop]})
    assert RankBoost(20).fit(table, shop % 3).score(table, shop % 3) > 0.98


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array])
def test_copies_are_found_in_any_container(form):
    rows = RANDOM.permutation(np.repeat(np.arange(200), COUNTS))
    data = Data(form(X[rows]), y[rows])
    np.testing.assert_array_equal(observation_ids(data), pd.factorize(rows)[0])
    np.testing.assert_array_equal(merge_copies(data).weights, COUNTS[pd.unique(rows)])
    assert observation_ids(Data(form(X), y)) is None
    assert weight_per_observation(Data(form(X), y)) == 1


@pytest.mark.parametrize("name", ["lev", "era", "esl"])
def test_rows_that_repeat_by_nature_are_independent(name):
    loaded = load(name)
    data = Data(loaded.X, pd.factorize(loaded.y)[0])
    assert observation_ids(data) is None and weight_per_observation(data) == 1
    tripled = data.take(np.tile(np.arange(len(data.y)), 3))
    assert weight_per_observation(tripled) == 3
    assert len(merge_copies(tripled).y) == len(data.y)


def test_a_small_table_of_frequencies_is_taken_at_face_value():
    table, grades = np.array([[0], [0], [1], [1]]), np.array([0, 1, 0, 1])
    ranker = GaussianProcessRanker().fit(table, grades, sample_weight=[900, 100, 200, 800])
    np.testing.assert_allclose(ranker.class_probabilities([[0], [1]])[1], [0.1, 0.8], atol=0.01)


def test_equal_rows_of_different_clusters_are_no_copies():
    rows = np.repeat(np.arange(200), 2)
    assert observation_ids(Data(X[rows], y[rows], clusters=np.arange(400))) is None
