"""What to do: gains, chances, reasons, effects, and a simpler method."""

import re

import numpy as np
import pandas as pd
import pytest
from report.tables import graded, quick, told
from scipy.stats import norm
from sklearn.linear_model import LinearRegression
from sklearn.metrics import confusion_matrix
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from mprank.report._figures import describe_effect
from mprank.report._methods import DESCRIPTIONS, METHODS

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def report():
    return quick(graded(3000), rank=graded(400, seed=1).drop(columns="grade"))


def test_gains_agree_with_reading_the_list(report):
    grades = report.held_out.sort_values("score", ascending=False)["grade"].astype(int)
    assert len(report.gains) == 16 and report.gains.index[-1] == ("2", 1)
    for (grade, top), row in report.gains.iterrows():
        wanted = (grades >= int(grade)).to_numpy()
        read = wanted[: round(top * 3000)]
        expected = read.sum() / wanted.sum(), read.mean(), read.mean() / wanted.mean()
        assert (row.recall, row.precision, row.lift) == pytest.approx(expected)
    assert not report.gains["rough"].any()
    assert quick(graded(400)).gains["rough"].tolist() == ([True] * 2 + [False] * 6) * 2


def test_the_confusion_agrees_with_scikit_learn(report):
    held = report.held_out
    assert (report.confusion == confusion_matrix(held["grade"], held["predicted_grade"])).all(
        axis=None
    )


def test_the_chances_are_near_the_true_ones(report):
    ranked = report.ranked
    assert ranked.columns.tolist() == [
        *("rank", "score", "predicted_grade", "a", "b", "c"),
        *("chance_1", "chance_2", "chance_3", "raised_by", "lowered_by", "reasons"),
    ]
    below = norm.cdf(np.array([-np.inf, -0.5, 0.5, np.inf]) - ranked[["a"]].to_numpy(float))
    chances = ranked.filter(like="chance_")
    assert np.abs(chances - np.diff(below)).mean(axis=None) < 0.02
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=2e-4)


def terms_of(row):
    found = re.findall(r"(\w+) = [^;]* \(([-+][\d.]+)\)", f"{row.raised_by}; {row.lowered_by}")
    return {name: float(term) for name, term in found}


@pytest.mark.parametrize("method", ["proportional_odds", "rank_svm", "rank_boost", "frank_hall"])
def test_a_reason_is_what_the_cell_adds_against_all_graded_cells(method):
    table = graded(200).assign(c=lambda t: np.where(t["grade"] + t["c"] > 2, "late", "early"))
    table.loc[::7, "b"] = np.nan
    report, X = quick(table, methods=method, rank=table[:3]), table[list("abc")]
    exact, score = method != "frank_hall", report.ranker.estimator_.predict
    assert set(report.ranked["reasons"]) == {"exact" if exact else "approximate"}
    for row in report.ranked.itertuples():
        own, terms = X[X["a"] == float(row.a)].iloc[0], terms_of(row)
        assert len(terms) >= 2
        for name, term in terms.items():
            added = score(X.assign(**{name: own[name]})).mean() - score(X).mean()
            assert term == pytest.approx(added, abs=0.006 if exact else 0.1)


def test_the_effects_have_the_true_direction_and_shape():
    table = graded(1000)
    hidden = table["a"] - table["b"] - 2 * table["c"].abs()
    table["grade"] = pd.qcut(hidden, 3, labels=False)
    effects = quick(table, methods="rank_boost").effects
    words = {name: describe_effect(terms, "number", 1) for name, terms in effects.items()}
    assert "rises as it grows" in words["a"] and "falls as it grows" in words["b"]
    assert abs(float(re.search("rises up to about (.*),", words["c"])[1])) < 0.4


def test_a_simple_method_is_offered_unless_it_is_shown_to_be_worse():
    curve = make_pipeline(PolynomialFeatures(2), LinearRegression())
    methods, table = {"curve": curve, "proportional_odds": "proportional_odds"}, graded(200)
    level, bent = (
        quick(
            table.drop(columns="c").assign(
                grade=pd.qcut(table["a"] + bend * table["b"] ** 2 + table["c"], 3, labels=False)
            ),
            methods=methods,
        )
        for bend in (0.3, 2)
    )
    assert level.comparison.index[0] == "curve" and level.simpler == "proportional_odds"
    assert "methods='proportional_odds'" in level.verdict
    assert bent.comparison["really_behind"].iloc[1] and bent.simpler is None


def test_grades_that_are_never_predicted_are_named(report):
    table = graded(1000)
    table.loc[table.index[table["grade"] == 3][:30], "grade"] = [4, 5] * 15
    rare = quick(table, rank=graded(500, seed=1))
    assert rare.confusion.columns[rare.confusion.sum() == 0].tolist() == ["4", "5"]
    assert "held-out rows, the predicted grade is never '4', '5'," in told(rare)
    counts = rare.ranked["predicted_grade"].value_counts()
    assert counts.get("4", 0) + counts.get("5", 0) < 5 and not report.warnings


def test_every_named_method_is_explained():
    assert DESCRIPTIONS.keys() == METHODS.keys()
