"""How run ranks by a classifier, and which packages it records for a method."""

import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge

from mprank import ExpectedClassRanker, FrankHallClassifier
from mprank.experiment import read_results, run, summarize

QUICK = {"repeats": 1, "folds": 2, "n_jobs": 1, "progress": False}


def test_a_classifier_is_ranked_by_its_expected_class_except_the_papers():
    learner = LogisticRegression()
    methods = {
        "plain": learner,
        "wrapped": ExpectedClassRanker(learner),
        "papers": FrankHallClassifier(learner),
    }
    results = run("lev", methods, **QUICK)
    means = summarize(results).loc["lev"]
    assert means["plain"] == pytest.approx(means["wrapped"])
    assert means["papers"] < means["plain"] - 0.03
    assert results.groupby("method")["accuracy"].count().to_dict() == {
        "papers": 2,
        "plain": 2,
        "wrapped": 0,
    }


def expect(value):
    return pytest.approx(value)


class UsesOtherPackages(BaseEstimator):
    def fit(self, X, y):
        import tqdm

        self.extras_ = [expect(row) for row in range(2)], tqdm.__name__
        self.model_ = Ridge().fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


def test_the_record_has_every_package_that_a_users_method_calls(tmp_path):
    run("lev", {"mine": UsesOtherPackages()}, out=tmp_path, **QUICK)
    assert {"pytest", "tqdm"} <= set(read_results(tmp_path).attrs["record"]["versions"])
