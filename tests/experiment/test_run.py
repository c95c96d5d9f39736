import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import graded_rows

from mprank import FrankHallRanker
from mprank.experiment import (
    ExperimentError,
    iter_folds,
    read_results,
    run,
    summarize,
    summarize_members,
)
from mprank.experiment.parameters import as_flag, as_list
from mprank.metrics import c_index
from mprank.rankers import logistic_regression

X, y = graded_rows()
QUICK = {"repeats": 1, "folds": 3, "n_jobs": 1, "progress": False}


def untimed(results):
    return results.drop(columns="fit_seconds")


def test_it_equals_scikit_learns_cross_validation_with_preprocessing_in_the_fold():
    with_nans = np.where(np.arange(X.size).reshape(X.shape) % 7, X * [1, 100, 0.01], np.nan)
    ranker = FrankHallRanker(logistic_regression(C=0.05))
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), ranker)
    folds = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=4)
    results = run({"mine": (with_nans, y)}, {"ranker": ranker}, **QUICK | {"repeats": 2, "seed": 4})
    assert results["c_index"].tolist() == pytest.approx(
        cross_val_score(pipeline, with_nans, y, cv=folds)
    )
    by_hand = [
        ranker.fit(fold.X_train, fold.y_train).score(fold.X_test, fold.y_test)
        for fold in iter_folds((with_nans, y), folds=3, seed=4)
    ]
    assert results["c_index"][:3].tolist() == pytest.approx(by_hand)


def test_sharing_members_changes_no_result_and_fits_them_once(monkeypatch):
    methods = ["lpc_u", "lpc_w", "lpc_classifier", "frank_hall", "frank_hall_classifier"]
    alone = pd.concat([run("lev", method, **QUICK) for method in methods], ignore_index=True)
    fits, fit = [], LogisticRegression.fit
    monkeypatch.setattr(LogisticRegression, "fit", lambda *a: fits.append(1) or fit(*a))
    pd.testing.assert_frame_equal(untimed(run("lev", methods, **QUICK)), untimed(alone))
    assert len(fits) == 3 * (10 + 4)


def test_members_are_averaged_over_the_folds_before_the_best_is_picked():
    each = np.mean(
        [
            [
                c_index(
                    fold.y_test,
                    member.fit(fold.X_train, fold.y_train > k).decision_function(fold.X_test),
                )
                for k, member in enumerate([LogisticRegression()] * 3)
            ]
            for fold in iter_folds((X, y), folds=3)
        ],
        axis=0,
    )
    results = run({"mine": (X, y)}, "frank_hall", base_learner=LogisticRegression(), **QUICK)
    expected = [each.min(), each.mean(), np.median(each), each.max(), results["c_index"].mean()]
    assert summarize_members(results, "frank_hall").iloc[0].tolist() == pytest.approx(
        expected, abs=1e-5
    )


def test_results_do_not_depend_on_the_jobs():
    one, two = (run("esl", ["rank_svm", "lpc_u"], **QUICK | {"n_jobs": n}) for n in (1, 2))
    pd.testing.assert_frame_equal(untimed(one), untimed(two))


def test_a_ranker_may_state_the_order_that_the_data_state():
    words = ["none", "low", "good", "best"]
    data = {"numbers": (X, y), "words": (X, pd.Categorical.from_codes(y, words, ordered=True))}
    means = summarize(run(data, {"mine": FrankHallRanker(classes=words)}, **QUICK))["mine"]
    assert means["words"] == means["numbers"] > 0.8


class NeedsColumnNames(BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return X["length"]


def test_raw_rows_on_request():
    assert run("abalone", {"a": NeedsColumnNames()}, prepare=False, **QUICK).c_index.min() > 0.7


class FailsOnThreeColumns(Ridge):
    def fit(self, X, y):
        if X.shape[1] == 3:
            raise RuntimeError("too narrow")
        return super().fit(X, y)


def test_a_failure_is_named_the_rest_finishes_and_no_summary_hides_it(tmp_path):
    data, methods = {"mine": (X, y), "lev": "lev"}, {"odd": FailsOnThreeColumns(), "fine": Ridge()}
    with pytest.raises(ExperimentError, match=r"odd on mine, in 3 fold\(s\).*too narrow"):
        run(data, methods, out=tmp_path, **QUICK)
    results = read_results(tmp_path)
    assert results["c_index"].count() == 9
    for rows in (results, results.dropna(subset="c_index")):
        with pytest.raises(ValueError, match="missing for odd on mine"):
            summarize(rows)
    assert summarize(results[results["method"] == "fine"]).shape == (2, 1)


def test_a_rare_class_is_announced_and_leaves_w_undefined():
    with pytest.warns(UserWarning, match="a class of 1 row"):
        results = run({"mine": (X, np.r_[9, y[1:]])}, "frank_hall", **QUICK)
    assert results["u_index"].count() == 3 and results["w_index"].count() == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"datasets": ["lev", "iris"]}, "Unknown data set 'iris'"),
        ({"datasets": ["lev", "lev"]}, "twice"),
        ({"datasets": []}, "empty"),
        ({"datasets": {"mine": X}}, r"\(X, y\)"),
        ({"datasets": {"mine": (X, y[1:])}}, "119"),
        ({"datasets": {"mine": (X, y.astype(str))}}, "no stated order"),
        ({"methods": ["lpc"]}, "Unknown method 'lpc'"),
        ({"methods": {"class": Ridge}}, "estimator object"),
        ({"base_learner": "forest"}, "Unknown base learner"),
        ({"repeats": 0}, "repeats"),
        ({"folds": 1}, "folds"),
        ({"folds": 500}, "fewer folds"),
        ({"seed": "a"}, "seed"),
        ({"bins": 2.5}, "bins"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_parameters_are_refused_before_any_work(change, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        run(**{"datasets": "lev", "methods": "lpc_u", "out": tmp_path / "out"} | QUICK | change)
    assert not (tmp_path / "out").exists()


def test_parameters_that_arrive_as_text():
    for text in ("era,esl", "[era, esl]", "['era', \"esl\"]", " era , esl,", ["era", "esl"]):
        assert as_list(text) == ["era", "esl"]
    assert as_list("'a, b', c") == ["a, b", "c"] and as_list("") == []
    assert as_flag("false") is False and as_flag(True) is True
    with pytest.raises(ValueError, match="true or false"):
        as_flag("maybe")
