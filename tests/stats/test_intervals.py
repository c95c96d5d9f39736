import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.exceptions import UndefinedMetricWarning

from mprank.metrics import auc, c_index, u_index
from mprank.stats import auc_interval, c_index_interval, compare, u_index_interval

BOTH = [(c_index, c_index_interval), (u_index, u_index_interval)]


def rows(seed, n=36, m=5):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.append(np.repeat(range(m), 2), rng.integers(m, size=n - 2 * m)))
    return y, np.round(y + rng.normal(0, m / 2, n), seed % 2), rng


def slopes(metric, y, score, weights):
    """The derivative by each row's weight, from the definition and a complex step."""
    lower, wins = y[:, None] < y, (np.sign(score - score[:, None]) + 1) / 2

    def value(w):
        if metric is u_index:
            w = w / ((y[:, None] == y) @ w)
        return w @ (lower * wins) @ w / (w @ lower @ w)

    return np.array([value(weights + 1e-20j * step).imag * 1e20 for step in np.eye(len(y))])


def test_known_variance():
    y = [0] * 4 + [1] * 6 + [2] * 5
    score = [447, 396, 383, 410, 438, 521, 468, 391, 504, 472, 513, 543, 506, 489, 407]
    result = c_index_interval(y, score)
    assert result.estimate == 59 / 74
    assert result.variance == pytest.approx(0.00833019, abs=5e-9)
    assert u_index_interval(y, score).estimate == pytest.approx(0.811111, abs=1e-6)


@pytest.mark.parametrize(("metric", "interval"), BOTH)
@pytest.mark.parametrize("m", [2, 3, 5, 8, 17])
@pytest.mark.parametrize("seed", range(4))
def test_variance_is_the_sum_of_squared_derivatives(metric, interval, m, seed):
    y, score, rng = rows(seed, m=m)
    weights = None if seed < 2 else rng.uniform(1, 3, len(y))
    w = np.ones(len(y)) if weights is None else weights
    result = interval(y, score, sample_weight=weights, weight_type="frequency")
    assert result.estimate == pytest.approx(metric(y, score, sample_weight=weights))
    assert result.variance == pytest.approx(w @ slopes(metric, y, score, w) ** 2)
    assert 0 <= result.low < result.estimate < result.high <= 1


@pytest.mark.parametrize("n", [20, 63, 64, 127, 128, 300])
def test_all_labels_distinct(n):
    score = np.arange(n) + np.random.default_rng(n).normal(0, 2, n)
    expected = np.sum(slopes(c_index, np.arange(n), score, np.ones(n)) ** 2)
    assert c_index_interval(range(n), score).variance == pytest.approx(expected)


def test_auc_variance_is_delongs_but_for_its_divisors():
    y, score, _ = rows(0, n=80, m=2)
    wins = (np.sign(score[y == 1] - score[y == 0, None]) + 1) / 2
    expected = sum(means.var() / len(means) for means in (wins.mean(0), wins.mean(1)))
    assert auc_interval(y, score).variance == pytest.approx(expected)
    assert u_index_interval(y, score).variance == pytest.approx(expected)


@pytest.mark.parametrize("interval", [c_index_interval, u_index_interval])
def test_weights_act_like_repeated_rows(interval):
    y, score, rng = rows(2, n=90)
    times = rng.integers(4, size=90)
    weighted = interval(y, score, sample_weight=times, weight_type="frequency")
    assert vars(weighted) == pytest.approx(vars(interval(y.repeat(times), score.repeat(times))))


@pytest.mark.parametrize("interval", [c_index_interval, u_index_interval])
def test_copies_in_one_cluster_add_no_certainty(interval):
    y, score, _ = rows(1)
    copied = interval(y.repeat(5), score.repeat(5), clusters=np.arange(36).repeat(5))
    scaled = interval(y, score, sample_weight=np.full(36, 1e-3), clusters=range(36))
    assert [copied.variance, scaled.variance] == pytest.approx([interval(y, score).variance] * 2)


def test_groups_count_pairs_within_and_are_the_units():
    y, score, rng = rows(0, n=100)
    groups = rng.integers(12, size=100)
    result = c_index_interval(y, score, groups=groups)
    moved = [
        c_index(y, score, groups=groups, sample_weight=np.sqrt(1 + 1e-6 * (groups == group)))
        for group in range(12)
    ]
    assert result.estimate == pytest.approx(c_index(y, score, groups=groups))
    expected = np.sum(((np.array(moved) - result.estimate) * 1e6) ** 2)
    assert result.variance == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("interval", [auc_interval, c_index_interval, u_index_interval])
def test_rankings_with_no_variance_get_the_bound(interval):
    y = np.repeat([0, 1], [30, 7])
    perfect, backwards, constant = (interval(y, sign * y) for sign in (1, -1, 0))
    assert (perfect.estimate, perfect.variance, perfect.high, perfect.method) == (1, 0, 1, "bound")
    assert perfect.low == pytest.approx(stats.binomtest(7, 7).proportion_ci().low)
    assert (backwards.estimate, backwards.low) == (0, 0)
    assert backwards.high == pytest.approx(1 - perfect.low)
    assert 0 < constant.low < constant.estimate == 0.5 < constant.high < 1


@pytest.mark.parametrize("interval", [c_index_interval, u_index_interval])
def test_rounding_does_not_hide_a_perfect_ranking(interval):
    y, _, rng = rows(0, n=20_000)
    result = interval(y, y + rng.random(len(y)), sample_weight=rng.uniform(0.5, 2, len(y)))
    assert (result.estimate, result.high, result.method) == (1, 1, "bound")


@pytest.mark.parametrize("interval", [auc_interval, c_index_interval, u_index_interval])
def test_a_class_of_one_row_gets_the_bound(interval):
    result = interval(["well"] * 50 + ["ill"], [*range(50), 40.5], classes=["well", "ill"])
    assert result.method == "bound" and result.low < 0.1 and result.high > 0.99


def test_one_rare_class_troubles_u_and_not_c():
    y, score, _ = rows(1, n=100)
    y[0] = 9
    assert c_index_interval(y, score).method == "jackknife"
    assert u_index_interval(y, score).method == "bound"


@pytest.mark.parametrize("interval", [auc_interval, c_index_interval, u_index_interval])
@pytest.mark.parametrize("clusters", [None, range(30)])
def test_two_classes_get_delongs_variance_and_welchs_df(interval, clusters):
    y = np.repeat([0, 1], [24, 6])
    score = y + np.random.default_rng(0).normal(size=30)
    wins = score[y == 1] > score[y == 0, None]
    error = np.sqrt(sum(means.var(ddof=1) / len(means) for means in (wins.mean(0), wins.mean(1))))
    df = (1 / 24 + 1 / 6) ** 2 / (1 / (24**2 * 23) + 1 / (6**2 * 5))
    area = wins.mean()
    ends = stats.t.interval(0.95, df, special.logit(area), error / (area * (1 - area)))
    result = interval(y, score, clusters=clusters)
    assert (result.low, result.high) == pytest.approx(special.expit(ends))


def test_u_covers_with_a_class_of_five_rows():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [5, 100, 100])
    truth = np.mean(stats.norm.cdf(np.array([1, 1, 2]) / np.sqrt(2)))
    found = [u_index_interval(y, y + rng.normal(size=205)) for _ in range(4000)]
    assert np.mean([one.low <= truth <= one.high for one in found]) >= 0.92


def test_stated_order_and_absent_classes():
    y, score, _ = rows(1, m=3)
    text, order = np.array(["low", "mid", "high"])[y], ["low", "mid", "none", "high"]
    assert c_index_interval(text, score, classes=order) == c_index_interval(y, score)
    with pytest.warns(UndefinedMetricWarning, match="none"):
        result = u_index_interval(pd.Categorical(text, order, ordered=True), score)
    assert vars(result) == pytest.approx(vars(u_index_interval(y, score)))


def test_many_rows_do_not_overflow():
    result = c_index_interval(np.repeat([0, 1], 50_000), np.zeros(100_000))
    assert (result.estimate, result.variance) == (0.5, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence": 95}, "between 0 and 1"),
        ({"clusters": [1] * 36}, "at least two clusters"),
        ({"clusters": [1, 2]}, "clusters has 2 rows"),
        ({"groups": range(36)}, "No group holds two"),
        ({"groups": range(36), "clusters": range(36)}, "not both"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        c_index_interval(*rows(0)[:2], **options)


def test_auc_refuses_three_classes():
    y, score, _ = rows(0, m=3)
    with pytest.raises(ValueError, match="two classes"):
        auc_interval(y, score)
    with pytest.raises(ValueError, match="two classes"):
        compare(y, score, -score, metric=auc)


def test_coverage_and_level_at_200_rows():
    rng = np.random.default_rng(0)
    truth = np.mean(stats.norm.cdf(np.array([1, 1, 2]) / np.sqrt(2)))
    covered = rejected = 0
    for _ in range(1000):
        y = rng.integers(3, size=200)
        a, b = y + rng.normal(size=(2, 200))
        result = c_index_interval(y, a)
        covered += result.low <= truth <= result.high
        rejected += compare(y, a, b).pvalue < 0.05
    assert 930 <= covered <= 970 and 30 <= rejected <= 70


@pytest.mark.parametrize("metric", [c_index, u_index])
def test_compare_uses_the_differences_of_the_derivatives(metric):
    y, a, rng = rows(3)
    b, ones = a + rng.normal(size=36), np.ones(36)
    result = compare(y, a, b, metric=metric)
    error = np.linalg.norm(slopes(metric, y, a, ones) - slopes(metric, y, b, ones))
    assert result.difference == pytest.approx(metric(y, a) - metric(y, b))
    assert result.statistic == pytest.approx(result.difference / error)
    assert 2 * stats.norm.sf(abs(result.statistic)) < result.pvalue
    assert compare(y, b, a, metric=metric).high == pytest.approx(-result.low)
    assert compare(y, a, b, metric=metric, confidence=1 - result.pvalue).low * result.high < 1e-9


def test_compare_without_variance():
    y, score, _ = rows(1, n=100)
    same = compare(y, score, np.exp(score))
    assert (same.difference, same.statistic, same.pvalue) == (0, 0, 1)
    opposite = compare(y, y, -y)
    assert (opposite.difference, opposite.high, opposite.method) == (1, 1, "bound")
    assert 0 < opposite.pvalue < 1e-6
    assert compare([0, 0, 1, 1], [1, 2, 3, 4], [4, 3, 2, 1]).pvalue > 0.05


def test_compare_names_the_bad_score():
    with pytest.raises(ValueError, match="score_b is NaN in row 1"):
        compare([0, 1], [1, 2], [1, np.nan])
