"""With text grades, scikit-learn's tools give the same figures as with numbered grades."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import graded_rows

import mprank
from mprank import FrankHallClassifier, LPCClassifier, RankSVM, ThresholdClassifier
from mprank.metrics import ranked_probability_score, scorer
from mprank.plots import calibration
from mprank.stats import bootstrap

X, y = graded_rows(90, n_classes=3)
ORDER = ["low", "mid", "high"]
WORDS = np.array(ORDER)[y]
FOLDS = list(StratifiedKFold(3).split(X, y))
each_classifier = pytest.mark.parametrize(
    "kind", [FrankHallClassifier, LPCClassifier, ThresholdClassifier]
)


@each_classifier
@pytest.mark.parametrize("name", ["roc_auc", "roc_auc_ovr", "neg_log_loss", "accuracy"])
@pytest.mark.parametrize("order", [ORDER, [3, 2, 1]])
def test_scikit_learns_scorers_are_right(kind, name, order):
    codes, order = (y // 2, order[::2]) if name == "roc_auc" else (y, order)
    expected = cross_val_score(kind(), X, codes, scoring=name, cv=FOLDS)
    labels = pd.Series(pd.Categorical.from_codes(codes, order, ordered=True))
    for model, given in [(kind(classes=order), labels.to_numpy()), (kind(), labels)]:
        for scoring in (name, scorer(name)):
            found = cross_val_score(model, X, given, scoring=scoring, cv=FOLDS)
            np.testing.assert_allclose(found, expected)


@each_classifier
def test_the_two_orders_hold_the_same_probabilities(kind):
    table = pd.DataFrame(X, index=range(100, 190))
    model, numbered = kind(classes=ORDER).fit(table, WORDS), kind().fit(table, y)
    assert model.classes_.tolist() == ["high", "low", "mid"]
    assert model.ordered_classes_.tolist() == ORDER
    named = model.class_probabilities(table)
    assert named.columns.tolist() == ORDER and named.index.equals(table.index)
    np.testing.assert_array_equal(named, numbered.predict_proba(table))
    np.testing.assert_array_equal(named[model.classes_], model.predict_proba(table))
    assert log_loss(WORDS, model.predict_proba(table)) == pytest.approx(log_loss(y, named))


def test_classes_of_mixed_types_can_be_sorted():
    order = [0, 1, "2 or more"]
    model = FrankHallClassifier(classes=order).fit(X, np.array(order, dtype=object)[y])
    assert model.classes_.tolist() == order


@pytest.mark.parametrize(
    "name", ["ExpectedClassRanker", "GaussianProcessRanker", "StackedRanker", "ThresholdRanker"]
)
def test_a_rankers_probabilities_go_straight_into_the_metrics(name):
    named = getattr(mprank, name)(classes=ORDER).fit(X, WORDS).class_probabilities(X)
    expected = ranked_probability_score(y, named.to_numpy())
    assert ranked_probability_score(WORDS, named, classes=ORDER) == expected
    assert ranked_probability_score(WORDS, named[sorted(ORDER)], classes=ORDER) == expected
    interval = bootstrap(ranked_probability_score, WORDS, named, classes=ORDER, n_resamples=50)
    assert interval.low < expected < interval.high


@pytest.mark.parametrize("measure", [ranked_probability_score, calibration])
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("order", [ORDER, [2, 1, 0]])
def test_unnamed_probabilities_are_refused_where_the_orders_differ(measure, form, order):
    labels = np.array(order)[y]
    unnamed = form(FrankHallClassifier(classes=order).fit(X, labels).predict_proba(X))
    with pytest.raises(ValueError, match="not named after the classes.*class_probabilities"):
        measure(labels, unnamed, classes=order)


def test_a_ranker_has_no_decision_function_that_would_be_read_upside_down():
    words = np.where(y > 1, "high", "low")
    assert not hasattr(RankSVM(classes=["low", "high"]), "decision_function")
    grades = pd.Categorical(words, ["low", "high"], ordered=True)
    model = make_pipeline(StandardScaler(), RankSVM()).fit(X, grades)
    assert not hasattr(model, "decision_function")
    assert scorer("auc")(model, X, grades) > 0.9
    in_order = RankSVM(classes=["bad", "good"]).fit(X, np.where(y > 1, "good", "bad"))
    np.testing.assert_array_equal(in_order.decision_function(X), in_order.predict(X))
