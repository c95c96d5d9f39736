from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from mprank.metrics import (
    average_precision,
    c_index,
    macro_mae,
    mae,
    ndcg,
    ranked_probability_score,
    u_index,
    w_index,
    weighted_kappa,
)
from mprank.stats import bootstrap, c_index_interval, compare, u_index_interval

RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=150)
A, B = Y + RNG.normal(size=(2, 150))
quick = partial(bootstrap, n_resamples=300)


def test_agrees_with_the_jackknife():
    result, expected = quick(u_index, Y, A), u_index_interval(Y, A)
    assert result.variance == pytest.approx(expected.variance, rel=0.25)
    assert (result.low, result.high) == pytest.approx((expected.low, expected.high), abs=0.015)


def test_agrees_with_scipy():
    result = bootstrap(lambda y, s: s.mean(), Y, A, stratify=False, n_resamples=3000)
    expected = stats.bootstrap([A], np.mean, method="percentile", random_state=0)
    assert (result.low, result.high) == pytest.approx(expected.confidence_interval, abs=0.02)


def test_the_seed_decides():
    few = partial(bootstrap, w_index, Y, A, n_resamples=20)
    assert few() == few(seed=0) != few(seed=1)


def test_text_labels_reach_any_metric_in_order():
    text, order = np.where(Y > 0, "high", "low"), ["low", "high"]
    for metric in (w_index, roc_auc_score):
        stated = bootstrap(metric, text, A, classes=order, n_resamples=10)
        assert stated == bootstrap(metric, Y > 0, A, n_resamples=10)


def test_weights_act_like_repeated_rows():
    times = np.arange(150) % 7
    expected = u_index_interval(Y.repeat(times), A.repeat(times))
    result = quick(u_index, Y, A, sample_weight=times, weight_type="frequency")
    assert result.estimate == pytest.approx(expected.estimate)
    assert result.variance == pytest.approx(expected.variance, rel=0.25)


@pytest.mark.parametrize(("metric", "name"), [(c_index, "clusters"), (u_index, "groups")])
def test_copies_in_one_cluster_add_no_certainty(metric, name):
    ids = np.tile(np.arange(150), 4)
    result = quick(metric, Y[ids], A[ids], **{name: ids})
    assert result.variance == pytest.approx(u_index_interval(Y, A).variance, rel=0.3)


def test_a_group_drawn_twice_is_two_groups():
    groups = np.arange(150) % 15
    result = quick(c_index, Y, A, groups=groups)
    expected = c_index_interval(Y, A, groups=groups)
    assert result.estimate == pytest.approx(expected.estimate)
    assert result.variance == pytest.approx(expected.variance, rel=0.25)
    each = [ndcg(Y[groups == group], A[groups == group], k=3) for group in range(15)]
    result = quick(partial(ndcg, k=3), Y, A, groups=groups)
    assert result.variance == pytest.approx(np.var(each) / 15, rel=0.25)


def test_a_partial_metric_with_its_own_classes_gets_the_labels():
    text, order = np.array(["low", "mid", "high"])[Y], ["low", "mid", "high"]
    result = bootstrap(partial(w_index, classes=order), text, A, classes=order, n_resamples=10)
    assert result.estimate == w_index(Y, A)


def test_resamples_that_lack_a_class_are_left_out():
    y = np.append(Y[:-1], 3)
    y[-2] = 3
    seen = set()

    def metric(labels, score):
        seen.add(len(set(labels)))
        return w_index(labels, score)

    quick(metric, y, A + y, clusters=np.arange(150) % 30, stratify=True)
    assert seen == {4}
    with pytest.raises(ValueError, match="stratify=False"):
        quick(u_index, np.arange(150), A, clusters=np.arange(150) % 30)


def test_c_needs_no_option_when_all_labels_are_distinct():
    result, expected = quick(c_index, A, B), c_index_interval(A, B)
    assert result.variance == pytest.approx(expected.variance, rel=0.25)


def test_says_what_it_cannot_see():
    with pytest.warns(UserWarning, match="Every resample gave 1"):
        assert np.isnan(bootstrap(w_index, Y, Y, n_resamples=10).low)
    with pytest.warns(UserWarning, match="Class 3 has only one row"):
        assert np.isnan(bootstrap(u_index, np.append(Y[:-1], 3), A, n_resamples=10).high)
    with pytest.warns(UserWarning, match="no p-value"):
        assert np.isnan(compare(Y, Y, -Y, metric=w_index, n_resamples=10).pvalue)


def test_compare_resamples_any_other_metric_in_pairs():
    result = compare(Y, A, A + B / 4, metric=partial(u_index), n_resamples=300)
    expected = compare(Y, A, A + B / 4, metric=u_index)
    assert (result.method, expected.method) == ("bootstrap", "jackknife")
    assert result.statistic == pytest.approx(expected.statistic, rel=0.2)
    assert compare(Y, A, 2 * A, metric=w_index, n_resamples=10).pvalue == 1


def test_bad_input():
    with pytest.raises(ValueError, match="must be a function"):
        bootstrap("w_index", Y, A)
    with pytest.raises(ValueError, match="n_resamples"):
        bootstrap(w_index, Y, A, n_resamples=1)
    with pytest.raises(ValueError, match="takes no sample_weight"):
        bootstrap(lambda y, s: 0, Y, A, sample_weight=np.ones(150))


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("metric", [mae, ranked_probability_score])
def test_a_mean_loss_gets_the_variance_of_a_mean(metric, clustered):
    """The loss depends on the class alone, so resampling within classes would show no spread."""
    order, copies = np.array(["low", "mid", "high"]), np.repeat(np.arange(150), 1 + 2 * clustered)
    lowest = pd.DataFrame(np.eye(3)[0 * copies], columns=order)
    given = order[0 * copies] if metric is mae else lowest
    losses = Y if metric is mae else Y / 2
    clusters = copies if clustered else None
    result = quick(metric, order[Y][copies], given, classes=order, clusters=clusters)
    assert result.estimate == pytest.approx(losses.mean())
    assert result.variance == pytest.approx(losses.var() / 150, rel=0.25)


def test_kappa_agrees_with_the_variance_of_statsmodels():
    inter_rater = pytest.importorskip("statsmodels.stats.inter_rater")
    order, given = np.array(["low", "mid", "high"]), np.digitize(A, [0.5, 1.5])
    expected = inter_rater.cohens_kappa(np.bincount(3 * Y + given).reshape(3, 3), wt="linear")
    linear = partial(weighted_kappa, weights="linear", classes=order)
    result = quick(linear, order[Y], order[given])
    assert result.estimate == pytest.approx(expected.kappa)
    assert result.variance == pytest.approx(expected.var_kappa, rel=0.25)


def test_grades_and_probabilities_can_be_compared():
    few = partial(compare, n_resamples=50, sample_weight=Y + 1, weight_type="frequency")
    assert few(Y * 5, np.digitize(A, [0.5, 1.5]) * 5, Y * 0, metric=macro_mae).high < 0
    sharp, flat = 0.1 + 0.7 * np.eye(3)[Y], np.full((150, 3), 1 / 3)
    assert few(Y, sharp, flat, metric=ranked_probability_score).high < 0


@pytest.mark.filterwarnings("error")
def test_a_resample_that_lacks_a_class_keeps_its_column_of_probabilities():
    y, chances = np.r_[Y[:30] % 2, 2], np.full((31, 3), 1 / 3)
    assert bootstrap(ranked_probability_score, y, chances, n_resamples=30).variance > 0


QUERY = np.arange(150) % 15
FOUND_A, FOUND_B = A > 0.5, B > 0
RUN_A, RUN_B = np.where(FOUND_A, A, np.nan), np.where(FOUND_B, B, np.nan)


def per_query(score, retrieved):
    return average_precision(Y, score, groups=QUERY, retrieved=retrieved, per_query=True)


@pytest.mark.parametrize("container", [np.array, list, pd.Series])
def test_a_bound_mask_is_resampled_with_its_rows(container):
    metric = partial(average_precision, retrieved=container(FOUND_A))
    result, each = quick(metric, Y, RUN_A, groups=QUERY), per_query(RUN_A, FOUND_A)
    expected = stats.ttest_1samp(each, 0).confidence_interval()
    assert result.estimate == pytest.approx(each.mean())
    assert (result.low, result.high) == pytest.approx(expected, abs=0.02)


def test_every_bound_argument_with_one_value_a_row_follows_its_row():
    def metric(first, y, score, table, options):
        assert np.array_equal(first, score) and np.array_equal(table["a"], score)
        assert options == [1, 2]
        return score.mean()

    bound = partial(metric, A, table=pd.DataFrame({"a": A, "b": B}), options=[1, 2])
    assert bootstrap(bound, Y, A, n_resamples=5).variance > 0


@pytest.mark.parametrize("given", [{"groups": QUERY}, {"sample_weight": np.exp(B)}])
def test_bound_groups_and_weights_count_as_passed(given):
    few = partial(bootstrap, y_true=Y, y_score=A, n_resamples=20)
    assert few(partial(c_index, **given)) == few(c_index, **given)


def test_an_array_inside_a_lambda_is_refused():
    with pytest.raises(ValueError, match="functools.partial"):
        bootstrap(lambda y, s: average_precision(y, s, retrieved=FOUND_A), Y, A)


def test_each_run_has_its_own_retrieved():
    test = partial(compare, Y, RUN_A, RUN_B, metric=average_precision, groups=QUERY)
    result = test(retrieved=(FOUND_A, FOUND_B), n_resamples=500)
    leads = per_query(RUN_A, FOUND_A) - per_query(RUN_B, FOUND_B)
    expected = stats.ttest_1samp(leads, 0).confidence_interval()
    assert result.difference == pytest.approx(leads.mean())
    assert (result.low, result.high) == pytest.approx(expected, abs=0.01)
    masks = pd.DataFrame({"a": FOUND_A, "b": FOUND_B})
    assert test(retrieved=masks, n_resamples=500) == result
    with pytest.raises(ValueError, match="score_a is NaN in row .* retrieved="):
        test()
    with pytest.raises(ValueError, match="score_a is NaN"):
        test(retrieved=(FOUND_B, FOUND_A))
    with pytest.raises(ValueError, match="takes no retrieved"):
        test(retrieved=masks, metric=c_index)
