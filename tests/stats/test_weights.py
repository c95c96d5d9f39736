import pickle
from functools import partial

import numpy as np
import pytest

from mprank._core.weights import WeightTypeError
from mprank.metrics import u_index, w_index
from mprank.stats import (
    auc_interval,
    bootstrap,
    c_index_interval,
    compare,
    jonckheere_terpstra,
    odds_ratios,
    proportional_odds_test,
    u_index_interval,
)

RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=120)
A, B = Y / 2 + RNG.normal(size=(2, 120))
WEIGHTS = RNG.integers(100, 1500, size=120)
CALLS = {
    "auc": lambda y, a, b, **options: auc_interval(y > 0, a, **options),
    "c": lambda y, a, b, **options: c_index_interval(y, a, **options),
    "u": lambda y, a, b, **options: u_index_interval(y, a, **options),
    "bootstrap": lambda y, a, b, **options: bootstrap(w_index, y, a, n_resamples=20, **options),
    "compare": compare,
    "compare u": partial(compare, metric=u_index),
    "compare w": partial(compare, metric=w_index, n_resamples=20),
    "trend": lambda y, a, b, **options: jonckheere_terpstra(y, a, **options),
    "odds": lambda y, a, b, **options: odds_ratios(a, y, **options),
    "brant": lambda y, a, b, **options: proportional_odds_test(a, y, **options),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def numbers(result):
    if hasattr(result, "to_numpy"):
        return result.to_numpy().ravel()
    return np.array([value for value in vars(result).values() if not isinstance(value, str)])


@each_call
def test_whole_weights_need_a_type(call):
    with pytest.raises(WeightTypeError, match="(?s)'frequency'.*'sampling'") as caught:
        call(Y, A, B, sample_weight=WEIGHTS)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.option, error.values) == ("weight_type", ("frequency", "sampling"))
    with pytest.raises(WeightTypeError, match="weight_type is 'survey'"):
        call(Y, A, B, weight_type="survey")


@each_call
@pytest.mark.parametrize("scale", [1e-9, 1 / 7, np.pi * 1e6])
def test_fractions_are_sampling_weights_of_any_scale(call, scale):
    expected = numbers(call(Y, A, B, sample_weight=WEIGHTS, weight_type="sampling"))
    found = numbers(call(Y, A, B, sample_weight=WEIGHTS * scale))
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@each_call
def test_equal_sampling_weights_change_nothing(call):
    found = call(Y, A, B, sample_weight=np.full(120, 10), weight_type="sampling")
    np.testing.assert_allclose(numbers(found), numbers(call(Y, A, B)), rtol=1e-5)


@each_call
def test_a_sampling_weight_of_zero_drops_its_row(call):
    found = call(Y, A, B, sample_weight=np.r_[np.zeros(20), WEIGHTS[20:] / 7])
    expected = call(Y[20:], A[20:], B[20:], sample_weight=WEIGHTS[20:] / 7)
    np.testing.assert_allclose(numbers(found), numbers(expected), rtol=1e-5)


@each_call
@pytest.mark.parametrize("weight", [1e15, 1e19, 1e308])
def test_frequencies_too_large_to_count_are_refused(call, weight):
    with pytest.raises(ValueError, match="sample_weight sums to more than"):
        call(Y, A, B, sample_weight=np.full(120, weight), weight_type="frequency")


def test_the_largest_frequencies_are_resampled():
    weights = np.full(120, 2**53 // 120)
    found = CALLS["bootstrap"](Y, A, B, sample_weight=weights, weight_type="frequency")
    assert 0 < found.high - found.low < 1e-6


def test_huge_sampling_weights_are_resampled():
    found = CALLS["bootstrap"](Y, A, B, sample_weight=WEIGHTS * 1e19, weight_type="sampling")
    expected = CALLS["bootstrap"](Y, A, B, sample_weight=WEIGHTS, weight_type="sampling")
    np.testing.assert_allclose(numbers(found), numbers(expected))


def test_survey_weights_on_noise():
    rng = np.random.default_rng(0)
    rejected = []
    for _ in range(600):
        y, (a, b) = rng.integers(3, size=200), rng.normal(size=(2, 200))
        options = {"sample_weight": np.ceil(rng.lognormal(7, 1, 200)), "weight_type": "sampling"}
        found = c_index_interval(y, a, **options)
        trend = jonckheere_terpstra(y, a, **options)
        assert (trend.pvalue < 0.05) != (found.low <= 0.5 <= found.high)
        pvalues = trend.pvalue, compare(y, a, b, **options).pvalue
        rejected.append(np.less([*pvalues, odds_ratios(a, y, **options)["pvalue"].iloc[0]], 0.05))
    assert (abs(np.mean(rejected, axis=0) - 0.05) <= 0.02).all()
