from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from mprank.stats import jonckheere_terpstra

ALTERNATIVES = ["two-sided", "greater", "less"]


def test_known_exact_case():
    y = [0] * 4 + [1] * 6 + [2] * 5
    score = [447, 396, 383, 410, 438, 521, 468, 391, 504, 472, 513, 543, 506, 489, 407]
    result = jonckheere_terpstra(y, score, alternative="greater")
    assert (result.statistic, result.method) == (59, "exact")
    assert result.pvalue == pytest.approx(0.00986632, abs=5e-9)


def test_known_tied_case():
    y, score = np.repeat([0, 1, 2], 3), [0, 0, 1, 0, 1, 1, 1, 1, 1]
    result = jonckheere_terpstra(y, score, method="asymptotic")
    assert (result.statistic, result.variance) == (19.5, pytest.approx(13.5))
    assert result.pvalue == pytest.approx(0.10247, abs=5e-6)


@pytest.mark.parametrize("y", [[0, 0, 1, 1, 1, 2, 3], [0, 1, 1, 1, 1, 1], [0, 1], range(5)])
@pytest.mark.parametrize("levels", [1, 2, 4, 10**6])
def test_exact_agrees_with_every_permutation(y, levels):
    score = np.random.default_rng(levels).integers(levels, size=len(y))
    wins = (np.sign(score - score[:, None]) + 1) / 2
    dealt = np.array(list(permutations(y)))
    null = ((dealt[:, :, None] < dealt[:, None, :]) * wins).sum(axis=(1, 2))
    distance = np.abs(null - null.mean())
    expected = [distance >= distance[0] - 1e-9, null >= null[0], null <= null[0]]
    for alternative, beyond in zip(ALTERNATIVES, expected, strict=True):
        result = jonckheere_terpstra(y, score, alternative=alternative, method="exact")
        assert result.pvalue == pytest.approx(beyond.mean())
    assert (result.mean, result.variance) == pytest.approx((null.mean(), null.var()))


@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_agrees_with_scipy(alternative):
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=90)
    score = y / 4 + rng.normal(size=90)
    tied = jonckheere_terpstra(y, score.round(), alternative=alternative)
    kendall = stats.kendalltau(y, score.round(), alternative=alternative)
    assert tied.pvalue == pytest.approx(kendall.pvalue)
    two = jonckheere_terpstra(y > 1, score, alternative=alternative)
    mann = stats.mannwhitneyu(score[y > 1], score[y <= 1], alternative=alternative, method="exact")
    assert (two.statistic, two.pvalue) == pytest.approx((mann.statistic, mann.pvalue))


def test_weights_act_like_repeated_rows():
    y, score, times = np.array([0, 0, 1, 2, 2]), np.array([1, 3, 2, 5, 4]), [2, 1, 3, 0, 2]
    repeated = jonckheere_terpstra(y.repeat(times), score.repeat(times))
    assert jonckheere_terpstra(y, score, sample_weight=times, weight_type="frequency") == repeated


def test_a_small_tied_sample_gets_fishers_exact_pvalue():
    result = jonckheere_terpstra([0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, 1])
    assert result.pvalue == pytest.approx(stats.fisher_exact([[3, 0], [0, 3]]).pvalue)


def test_a_constant_score_is_no_evidence():
    assert jonckheere_terpstra(np.arange(100_000) % 2, np.ones(100_000)).pvalue == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alternative": "up"}, "alternative must be one of"),
        ({"method": "exact"}, "too many"),
        ({"sample_weight": np.full(100, 0.5), "weight_type": "frequency"}, "whole numbers"),
        ({"sample_weight": np.linspace(1, 2, 100), "method": "exact"}, "no exact test"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        jonckheere_terpstra(np.arange(100) % 5, np.arange(100) % 7, **options)
