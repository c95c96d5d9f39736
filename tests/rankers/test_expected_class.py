import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from support import graded_rows, sklearn_checks

from mprank import ExpectedClassRanker, FrankHallRanker

X, y = graded_rows()


@sklearn_checks([ExpectedClassRanker()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_score_is_the_mean_class_of_the_multiclass_model():
    probabilities = GaussianNB().fit(X, y).predict_proba(X)
    assert ExpectedClassRanker(GaussianNB()).fit(X, y).predict(X) == pytest.approx(
        probabilities @ range(4)
    )


def test_with_two_classes_it_is_frank_and_hall():
    ours, theirs = (kind().fit(X, y > 1) for kind in (ExpectedClassRanker, FrankHallRanker))
    assert ours.predict(X) == pytest.approx(theirs.predict(X))


def test_text_grades_keep_their_order_and_an_empty_class_its_place():
    grades = np.array(["poor", "fair", "none such", "good", "fine"])
    ranker = ExpectedClassRanker(LogisticRegression(), classes=grades).fit(X, grades[y + (y > 1)])
    probabilities = LogisticRegression().fit(X, y).predict_proba(X)
    table = ranker.class_probabilities(X)
    assert table.columns.tolist() == grades.tolist()
    assert table.to_numpy() == pytest.approx(np.insert(probabilities, 2, 0, axis=1))
    assert ranker.predict(X) == pytest.approx(probabilities @ [0, 1, 3, 4])


def test_a_model_with_no_probabilities_is_refused():
    with pytest.raises(ValueError, match="classifier with predict_proba"):
        ExpectedClassRanker(Ridge()).fit(X, y)
