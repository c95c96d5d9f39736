"""What holds for every estimator under its default settings."""

import inspect

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier
from support import graded_rows

import mprank
from mprank import (
    FrankHallRanker,
    GaussianProcessRanker,
    KernelRankSVM,
    LambdaMART,
    PRank,
    RankSVM,
    StackedRanker,
    SupportVectorRanker,
)
from mprank._encoding import FeatureEncoder
from mprank.metrics import c_index

KINDS = [getattr(mprank, name) for name in mprank.__all__ if name[0].isupper()]
KERNELS = [GaussianProcessRanker, KernelRankSVM, SupportVectorRanker, StackedRanker]
each_estimator = pytest.mark.parametrize("kind", KINDS)
(X, y), (X_NEW, Y_NEW) = graded_rows(150, noise=0.7), graded_rows(600, noise=0.7, seed=1)


def quick(kind):
    model = kind()
    return model.set_params(n_rounds=10) if hasattr(model, "n_rounds") else model


@each_estimator
@pytest.mark.parametrize("method", ["fit", "score"])
def test_where_queries_are_taken_all_after_y_is_keyword_only(kind, method):
    parameters = inspect.signature(getattr(kind, method)).parameters
    positional = [name for name, p in parameters.items() if p.kind != p.KEYWORD_ONLY]
    assert "groups" not in parameters or positional == ["self", "X", "y"]


@each_estimator
def test_an_array_and_a_table_give_the_same_scores(kind):
    numbers = np.c_[X * [1e-4, 1, 1e4], np.exp(3 * X[:, 0])]
    table = pd.DataFrame(numbers, columns=list("abcd"))
    expected = quick(kind).fit(table, y).predict(table)
    np.testing.assert_allclose(quick(kind).fit(numbers, y).predict(numbers), expected, atol=1e-4)


@each_estimator
def test_a_column_that_was_constant_or_empty_has_no_effect(kind):
    table = pd.DataFrame(X, columns=list("abc")).assign(price=100, empty=np.nan, site="north")
    model = quick(kind).fit(table, y)
    changed = table.assign(price=120, empty=50 + X[::-1, 0], site="south")
    np.testing.assert_allclose(model.predict(changed), model.predict(table), atol=1e-8)
    if hasattr(model, "class_probabilities"):
        found, expected = model.class_probabilities(changed), model.class_probabilities(table)
        np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("kind", KERNELS)
def test_values_beyond_the_training_range_do_not_flatten_the_scores(kind):
    def dated(rows, start):
        days = pd.to_timedelta(np.arange(len(rows)) % 30, "D")
        return pd.DataFrame(rows, columns=list("abc")).assign(day=pd.Timestamp(start) + days)

    model = kind().fit(dated(X, "2024-01-01"), y)
    usual = model.score(dated(X_NEW, "2024-01-01"), Y_NEW)
    assert model.score(dated(X_NEW, "2024-04-30"), Y_NEW) > usual - 0.03
    far = np.c_[np.linspace(10, 20, 5), np.zeros((5, 2))]
    assert (np.diff(model.predict(dated(far, "2024-01-10").assign(day="2024-01-10"))) > 0).all()


@pytest.mark.parametrize("kind", KERNELS[:3])
def test_sparse_rows_are_extrapolated_like_dense_ones(kind):
    model, far = kind().fit(sparse.csr_array(X), y), X[:20] + [8, 0, 0]
    np.testing.assert_allclose(model.predict(sparse.csr_array(far)), model.predict(far))
    assert c_index(y[:20], model.predict(far)) > 0.7


@pytest.mark.parametrize("shares", [[0.97], [0.03], [0.94, 0.97]])
def test_a_dominant_class_does_not_flatten_the_support_vector_ranker(shares):
    def rows(n_rows, seed):
        X, ranks = graded_rows(n_rows, 4, n_rows, noise=1, seed=seed)
        return X, np.digitize(ranks / n_rows, shares)

    train, test = rows(800, 0), rows(4000, 1)
    ranker = SupportVectorRanker().fit(*train)
    assert ranker.score(*test) > KernelRankSVM().fit(*train).score(*test) - 0.02
    assert (ranker.predict_class(test[0]) == test[1]).mean() > 0.9


@each_estimator
def test_an_interrupted_fit_leaves_the_estimator_as_it_was(kind, monkeypatch):
    fitted, unfitted = quick(kind).fit(X, y), quick(kind)
    expected = fitted.predict(X)
    fit_transform = FeatureEncoder.fit_transform

    def interrupted(*args, **kwargs):
        fit_transform(*args, **kwargs)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(FeatureEncoder, "fit_transform", interrupted)
        for model in (fitted, unfitted):
            with pytest.raises(KeyboardInterrupt):
                model.fit(100 - X[:, :2], y + 5)
    np.testing.assert_array_equal(fitted.predict(X), expected)
    with pytest.raises(NotFittedError):
        unfitted.predict(X)


def test_a_failed_batch_leaves_prank_as_it_was():
    ranker, twin = PRank().partial_fit(X, y), PRank().partial_fit(X, y)
    with pytest.raises(ValueError, match="sample_weight"):
        ranker.partial_fit(X, y, sample_weight=np.full(len(y), 1e19))
    np.testing.assert_array_equal(ranker.partial_fit(X, y).coef_, twin.partial_fit(X, y).coef_)


@each_estimator
@pytest.mark.parametrize("cell", [np.ones(2), [1, 2], {"a": 1}])
def test_a_column_of_vectors_is_named(kind, cell):
    table = pd.DataFrame({"x": X[:, 0], "embedding": [None] + [cell] * (len(y) - 1)})
    with pytest.raises(ValueError, match="Column 'embedding' holds several values"):
        quick(kind).fit(table, y)


def test_weights_too_large_to_repeat_rows_are_named():
    with pytest.raises(ValueError, match="sample_weight sums to"):
        FrankHallRanker(KNeighborsClassifier()).fit(X, y, sample_weight=np.full(len(y), 1e19))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("decimals", "marker"), [(2, None), (2, "n/a"), (0, "?")])
def test_measurements_stored_as_text_are_numbers(decimals, marker):
    numbers = pd.DataFrame({"x": (20 * X[:, 0]).round(decimals)})
    texts = numbers.map(f"{{:.{decimals}f}}".format)
    numbers.loc[3, "x"], texts.loc[3, "x"] = np.nan, marker
    expected = RankSVM().fit(numbers, y).predict(numbers)
    np.testing.assert_allclose(RankSVM().fit(texts, y).predict(texts), expected)


def test_codes_stored_as_text_are_categories():
    codes = pd.DataFrame({"zip": [f"{2100 + row % 20:05}" for row in range(len(y))]})
    assert len(RankSVM().fit(codes, y).coef_) == 20
    with pytest.warns(UserWarning, match="whole numbers as text"):
        assert len(RankSVM().fit(codes.map(lambda code: code[1:]), y).coef_) == 20


def test_lambdamart_keeps_the_distance_of_an_absent_grade():
    grades = np.array([0, 0, 1, 3])[y]
    stated = LambdaMART(10, classes=range(4)).fit(X, grades).predict(X)
    np.testing.assert_allclose(LambdaMART(10).fit(X, grades).predict(X), stated)
    assert not np.allclose(LambdaMART(10, classes=[0, 1, 3]).fit(X, grades).predict(X), stated)
