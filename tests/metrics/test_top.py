from itertools import chain, permutations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.metrics import average_precision_score, dcg_score, ndcg_score
from support import shared_folder

from mprank import metrics
from mprank.metrics import (
    auc,
    average_precision,
    dcg,
    f1_at,
    inverse_rank_sum,
    ndcg,
    precision_at,
    recall_at,
    reciprocal_rank,
)

MEASURES = [
    precision_at,
    recall_at,
    f1_at,
    average_precision,
    inverse_rank_sum,
    reciprocal_rank,
    dcg,
    ndcg,
]


def by_definition(listed, judged, k):
    """All of MEASURES for grades in a fixed order."""
    ranks = [rank for rank, grade in enumerate(listed[:k], 1) if grade > 0]
    if not ranks:
        return [0] * len(MEASURES)
    relevant = sum(grade > 0 for grade in judged)
    precision, recall = len(ranks) / (k or len(listed)), len(ranks) / relevant
    gain, best = (
        sum(grade / np.log2(1 + rank) for rank, grade in enumerate(grades[:k], 1))
        for grades in (listed, sorted(judged, reverse=True))
    )
    average = sum(found / rank for found, rank in enumerate(ranks, 1)) / relevant
    f1 = 2 * precision * recall / (precision + recall)
    return [
        precision,
        recall,
        f1,
        average,
        sum(1 / r for r in ranks),
        1 / ranks[0],
        gain,
        gain / best,
    ]


def over_all_orders(y, score, retrieved, k):
    blocks = [y[retrieved & (score == value)] for value in np.unique(score)[::-1]]
    orders = product(*map(permutations, blocks))
    return np.mean([by_definition(list(chain(*order)), y, k) for order in orders], axis=0)


@pytest.mark.parametrize("k", [None, 1, 2, 4, 9])
def test_each_query_gets_the_mean_over_all_orders_of_its_ties(k):
    random = np.random.default_rng(k or 0)
    groups = random.permutation(np.repeat(np.arange(80), random.integers(1, 8, 80)))
    y = random.choice([0, 0, 0.5, 3], len(groups))
    score, retrieved = random.integers(0, 3, len(y)), random.random(len(y)) < 0.85
    own = [groups == query for query in range(80)]
    expected = np.transpose([over_all_orders(y[i], score[i], retrieved[i], k) for i in own])
    options = {"k": k, "groups": groups, "retrieved": retrieved}
    for measure, values in zip(MEASURES, expected, strict=True):
        assert_allclose(measure(y, score, per_query=True, **options).sort_index(), values)
        assert measure(y, score, **options) == pytest.approx(values.mean())


@pytest.mark.parametrize("k", [1, 3, 7])
def test_long_lists_lose_nothing_when_only_their_tops_are_sorted(k):
    random = np.random.default_rng(k)
    groups = random.permutation(np.repeat(range(6), [2, 5, 90, 200, 300, 400]))
    y, score = random.integers(0, 3, len(groups)), random.integers(-300, 300, len(groups)) / 2
    score[:4] = -np.inf, np.inf, -np.inf, np.inf
    retrieved = random.random(len(y)) < 0.9
    own = [groups == query for query in range(6)]
    expected = []
    for i in own:
        lowest = np.sort(score[i & retrieved])[-k:].min(initial=np.inf)
        expected.append(over_all_orders(y[i], score[i], (retrieved & (score >= lowest))[i], k))
    for measure, values in zip(MEASURES, np.transpose(expected), strict=True):
        found = measure(y, score, k=k, groups=groups, retrieved=retrieved, per_query=True)
        assert_allclose(found.sort_index(), values)


@pytest.mark.parametrize("measure", MEASURES)
def test_row_order_changes_not_even_the_last_digit(measure):
    random = np.random.default_rng(0)
    y, score, groups = random.integers(0, [[4], [5], [20]], (3, 900))
    mixed = random.permutation(900)
    before = measure(y / 7, score, k=6, groups=groups)
    assert measure(y[mixed] / 7, score[mixed], k=6, groups=groups[mixed]) == before


@pytest.mark.parametrize("k", [None, 5])
def test_agrees_with_scikit_learn(k):
    random = np.random.default_rng(0)
    y, untied = (
        random.choice([0, 1, 4], (40, 30), p=[0.9, 0.05, 0.05]),
        random.normal(size=(40, 30)),
    )
    tied, options = untied.round(), {"k": k, "groups": np.repeat(range(40), 30)}
    rows = y.ravel(), tied.ravel()
    assert ndcg(*rows, **options) == pytest.approx(ndcg_score(y, tied, k=k))
    assert ndcg(*rows, gain="exponential", base=3, **options) == pytest.approx(
        ndcg_score(2**y - 1, tied, k=k)
    )
    assert dcg(*rows, base=10, **options) == pytest.approx(dcg_score(y, tied, k=k, log_base=10))
    expected = average_precision_score(y.ravel() > 0, untied.ravel())
    assert average_precision(y.ravel(), untied.ravel()) == pytest.approx(expected)


def test_agrees_with_trec_eval():
    folder = shared_folder("samples/trec")

    def read(name, columns):
        return pd.read_csv(folder / name, sep=r"\s+", names=columns.split())

    run = read("results.test", "query q0 document rank score run")
    run["score"] = run.sort_values(["score", "document"]).assign(score=range(len(run)))["score"]
    rows = run.merge(read("qrels.test", "query round document grade"), how="outer")
    printed = read("out.test.a", "measure query value").set_index("measure")["value"]
    cases = {"map": (average_precision, None), "recip_rank": (reciprocal_rank, None)}
    cases |= {"ndcg": (ndcg, None), "set_P": (precision_at, None), "set_F": (f1_at, None)}
    at_k = {"P": precision_at, "recall": recall_at, "ndcg_cut": ndcg, "map_cut": average_precision}
    for name, k in product(at_k, [5, 10, 15, 20, 30, 100, 200, 500, 1000]):
        cases[f"{name}_{k}"] = at_k[name], k
    options = {"groups": rows["query"], "retrieved": rows["score"].notna()}
    for name, (measure, k) in cases.items():
        assert (
            f"{measure(rows['grade'].fillna(0), rows['score'], k=k, **options):.4f}"
            == printed[name]
        )


@pytest.mark.parametrize("negative", [0, -1])
def test_the_lectures_example(negative):
    y, score = np.where(np.isin(range(1, 10), [1, 3, 4, 7]), 1, negative), range(9, 0, -1)
    found = [measure(y, score) for measure in (average_precision, dcg, ndcg, inverse_rank_sum, auc)]
    assert_allclose(found, [0.747024, 2.264010, 0.883824, 1.726190, 0.75], atol=1e-6)


def test_known_values_of_ndcg():
    assert ndcg([1, 0], [1, 1]) == ndcg([0, 1], [1, 1]) == pytest.approx(0.81546, abs=1e-5)
    assert ndcg([1, 3, 0], [3, 2, 1]) == pytest.approx(0.79671, abs=1e-5)
    assert ndcg([1, 3, 0], [3, 2, 1], gain="exponential") == pytest.approx(0.70981, abs=1e-5)


@pytest.mark.parametrize("measure", MEASURES)
def test_a_query_with_nothing_relevant_follows_the_policy(measure):
    rows, options = ([1, 0, 0, 0], [2, 1, 2, 1]), {"k": 1, "groups": list("aabb")}
    assert [measure(*rows, empty=e, **options) for e in ("skip", "zero", "one")] == [1, 0.5, 1]
    assert np.isnan(measure(*rows, empty="skip", per_query=True, **options)["b"])
    with pytest.raises(ValueError, match="Query 'b' has no relevant row"):
        measure(*rows, empty="error", **options)
    with pytest.raises(ValueError, match="every query was skipped"):
        measure([0, 0], [1, 2], empty="skip")


@pytest.mark.parametrize("measure", MEASURES)
def test_a_relevant_row_that_was_not_retrieved_earns_nothing(measure):
    assert measure([1, 1], [np.nan, 1], retrieved=[False, False], empty="one") == 0


def test_grades_come_from_the_stated_order():
    y, order, score = ["fair", "bad", "good"], ["bad", "fair", "good"], [3, 2, 1]
    assert dcg(y, score, classes=order) == dcg(pd.Categorical(y, order, True), score) == 2
    assert reciprocal_rank(y, score, classes=order, relevant_from="good") == 1 / 3
    assert reciprocal_rank([1, 5, 2], score, relevant_from=4) == 1 / 2


def test_one_huge_tie_and_large_integer_scores():
    n = 100_000
    y, constant = np.arange(n) == 7, np.zeros(n)
    assert reciprocal_rank(y, constant) == pytest.approx(np.mean(1 / np.arange(1, n + 1)))
    assert precision_at(y, constant, k=10) == pytest.approx(1 / n)
    assert precision_at(y[:20], 2**60 + y[:20].astype(int), k=1) == 1


@pytest.mark.parametrize(
    ("measure", "change", "message"),
    [
        (ndcg, {"y_true": ["a", "b"]}, "no stated order"),
        (ndcg, {"y_true": [1, np.nan]}, "row 1"),
        (ndcg, {"y_true": [], "y_score": []}, "no rows"),
        (ndcg, {"y_score": [1, np.nan]}, "NaN in row 1"),
        (ndcg, {"y_score": [1, np.nan], "retrieved": [False, True]}, "NaN in row 1"),
        (ndcg, {"y_score": [1, 2, 3]}, "Lengths differ"),
        (ndcg, {"groups": ["a", None]}, "missing in row 1"),
        (ndcg, {"retrieved": [True, np.nan]}, "row 1; use True or False"),
        (ndcg, {"gain": "square"}, "gain must be"),
        (ndcg, {"y_true": [0, 2000], "gain": "exponential"}, "too large"),
        (ndcg, {"empty": "drop"}, "empty must be"),
        (dcg, {"base": 1}, "above 1"),
        (f1_at, {"k": 0}, "k must be"),
        (precision_at, {"k": 1.5}, "k must be"),
        (recall_at, {"relevant_from": "good"}, "lowest label"),
        (recall_at, {"relevant_from": 5, "classes": [0, 1]}, "lowest label"),
    ],
)
def test_bad_input_is_named(measure, change, message):
    with pytest.raises(ValueError, match=message):
        measure(**{"y_true": [0, 1], "y_score": [1, 2]} | change)


@pytest.mark.parametrize(
    "name",
    [
        "precision_at",
        "recall_at",
        "f1_at",
        "average_precision",
        "inverse_rank_sum",
        "reciprocal_rank",
    ],
)
def test_ratings_that_are_all_relevant_need_relevant_from(name):
    metric, ratings, worst_first = getattr(metrics, name), [1, 2, 3, 4, 5], [5, 4, 3, 2, 1]
    with pytest.raises(ValueError, match="relevant_from=5"):
        metric(ratings, worst_first, k=2)
    with pytest.raises(ValueError, match="relevant_from"):
        metrics.scorer(name)(DummyRegressor().fit(ratings, ratings), ratings, ratings)
    assert metric(ratings, worst_first, k=2, relevant_from=4) == 0
    assert metric([1, 1], [2, 1]) >= 1  # a binary list may be all relevant
