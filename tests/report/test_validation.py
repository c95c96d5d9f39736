"""The ways to test a ranker: a second file, time, a baseline, queries, and counts."""

import numpy as np
import pandas as pd
import pytest
from report.tables import counted_c, graded, quick, told
from scipy.stats import spearmanr
from sklearn.linear_model import LinearRegression
from sklearn.metrics import ndcg_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import FunctionTransformer

from mprank import ThresholdRanker

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LINE, COLUMNS = {"line": LinearRegression()}, list("abc")


def by_hand(old, new):
    return LinearRegression().fit(old[COLUMNS], old["grade"]).predict(new[COLUMNS])


def test_a_test_file_evaluates_the_final_ranker_and_chooses_nothing():
    old, new = graded(), graded(200, seed=1)
    alone, report = quick(old, methods=LINE), quick(old, methods=LINE, test=new.iloc[:, ::-1])
    c = counted_c(new["grade"], by_hand(old, new))
    assert report.checks.loc["test", "c_index"] == pytest.approx(c) and not report.warnings
    assert f"200 rows of the test file it has C = {c:.3f}" in report.verdict
    assert report.confusion.sum(axis=1).tolist() == np.bincount(new["grade"])[1:].tolist()
    np.testing.assert_array_equal(report.ranker.predict_proba(new), alone.ranker.predict_proba(new))


def test_a_test_file_that_is_worse_seen_or_graded_otherwise_is_told():
    old, new = graded(), graded(signal=0, seed=1)
    new.loc[:2, "grade"] = 4
    report = quick(old, test=pd.concat([new, old[:20]]))
    assert "lower than luck explains" in report.verdict and len(report.tested) == 297
    assert "20 of its rows are also among" in told(report) and "for having '4'" in told(report)


@pytest.mark.parametrize("role", ["group", "query"])
def test_a_test_file_may_be_of_one_site_or_a_few(role):
    old, new = graded().assign(site=np.arange(300) % 30), graded(90, seed=1)
    one = quick(old, test=new.assign(site=99), **{role: "site"})
    assert f"of one {role}" in told(one)
    c = counted_c(new["grade"], one.ranker.predict(new))
    assert one.checks.loc["test", "c_index"] == pytest.approx(c)
    few = quick(old, test=new.assign(site=[97, 98, 99] * 30), **{role: "site"})
    assert told(few).startswith("The test file: There are only 3")


def test_a_test_file_is_cut_at_the_bins_of_the_first():
    old, new = (graded(90, seed=s).assign(grade=lambda t, s=s: t["a"] + s) for s in (0, 1))
    report = quick(old, bins=3, test=new)
    expected = np.digitize(new["grade"], np.sort(old["grade"])[[30, 60]])
    assert report.tested["grade"].cat.codes.tolist() == expected.tolist()


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%b-%Y", "%Y%m", "%d/%m/%Y"])
def test_time_trains_on_the_past_alone(form):
    month = np.random.default_rng(1).permutation(300) % 3
    days = pd.to_datetime(["2023-11-20", "2023-12-15", "2024-01-13"])
    table = graded().assign(when=days[month].strftime(form))
    report = quick(table, time="when", methods=LINE, folds=5)
    assert (report.held_out.index - 1).tolist() == np.flatnonzero(month).tolist()
    for k in (1, 2):
        scores = report.held_out.query(f"fold == {k - 1}")["score"]
        expected = by_hand(table[month < k], table[month == k])
        assert np.corrcoef(scores, expected)[0, 1] == pytest.approx(1)
    assert "when" not in report.ranker.feature_names_in_


def test_the_lead_over_a_baseline_is_paired():
    old, new = (graded(seed=s).assign(old=lambda t: t["a"] + t["b"] / 2) for s in (0, 1))
    report = quick(old, test=new, baseline="old", methods=LINE)
    found, y = report.checks.loc["test"], new["grade"].to_numpy()
    ours, theirs = by_hand(old, new), new["old"].to_numpy()
    assert found.lead == pytest.approx(counted_c(y, ours) - counted_c(y, theirs))
    draws = np.random.default_rng(0).integers(300, size=(150, 300))
    spread = np.std([counted_c(y[d], ours[d]) - counted_c(y[d], theirs[d]) for d in draws])
    assert found.lead_high - found.lead_low == pytest.approx(2 * 1.96 * spread, rel=0.2)
    assert "old" not in report.ranker.feature_names_in_


@pytest.mark.parametrize(
    ("cells", "given", "said"),
    [
        ("b", "old", "really beats it"),
        ("a", "old", "not shown to beat it"),
        ("grade", "old", "really worse"),
        ("-a", "old", "give baseline='old:-1'"),
        ("-a", "old:-1", "not shown to beat it"),
        ("a + 0 * b**0.5", "old", "rows that have one"),
        ("(a * 0) / 0", "old", "empty in too many rows"),
    ],
)
def test_the_verdict_on_a_baseline(cells, given, said):
    table = graded().assign(old=lambda t: pd.eval(cells, resolvers=[t.astype(float)]))
    assert said in repr(quick(table, baseline=given))


def test_queries_are_held_out_whole_and_ranked_apart():
    query = np.arange(300) % 25
    table = graded().assign(q=[f"q{i}" for i in query], b=query + graded()["b"] / 9)
    report = quick(table, query="q", rank=table[:75], methods="rank_svm")
    held, found = report.held_out, report.checks.loc["held out"]
    y, score = held["grade"].cat.codes.to_numpy(), held["score"].to_numpy()
    assert held.groupby(query)["fold"].nunique().max() == 1
    assert found.c_index == pytest.approx(counted_c(y, score, query))
    lists = [each.reshape(12, 25).T for each in (y, score)]
    assert found.ndcg == pytest.approx(ndcg_score(*lists, k=10))
    assert report.ranked["rank"].tolist() == [1, 2, 3] * 25
    assert report.ranked["q"].tolist() == [f"q{i // 3}" for i in range(75)]
    pd.testing.assert_frame_equal(report.ranker.rank_file(table[:75]), report.ranked)


def test_a_table_of_frequencies_is_told_and_counts_like_its_cases():
    cases = graded(2000).drop(columns="c").round().clip(-2, 3)
    counts = cases.value_counts().rename("people").reset_index()
    assert "pass weight='people'" in told(quick(counts))
    weighed = quick(counts, weight="people", weight_type="frequency", folds=5)
    plain = quick(cases, folds=5)
    assert not weighed.warnings and weighed.confusion.sum().sum() == 2000
    figures = ["c_index", "low", "high"]
    np.testing.assert_allclose(weighed.comparison[figures], plain.comparison[figures], atol=0.01)
    X = cases[["a", "b"]]
    expected = ThresholdRanker().fit(X, cases["grade"]).predict(X)
    np.testing.assert_allclose(weighed.ranker.predict(X), expected, atol=1e-3)


def test_monotone_columns_hold_against_the_evidence():
    table = graded(150).assign(b=lambda t: t["b"] + t["grade"])
    report = quick(table, monotone="a:1,B:-1", methods="rank_boost")
    for name, sign in (("a", 1), ("b", -1)):
        sweep = table.iloc[[0] * 150].assign(**{name: np.sort(table[name])})[COLUMNS]
        assert (sign * np.diff(report.ranker.estimator_.predict(sweep)) >= 0).all()
    assert report.comparison["low"].iloc[0] > 0.6


def test_an_own_estimator_gets_numbers_if_it_needs_them():
    table = graded().assign(state=[f"s{i % 50}" for i in range(300)])
    table.loc[::9, "b"] = np.nan
    report = quick(table, methods={"bayes": GaussianNB(), "rank_svm": "rank_svm", **LINE})
    assert set(report.comparison.index) == {"bayes", "rank_svm", "line"}
    assert told(report).count("could not take the table as it is") == 2
    assert spearmanr(report.ranker.predict(table), table["a"])[0] > 0.8


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"weight": "a"}, "number of 0 or more"),
        ({"weight": "a", "query": "site"}, "not both"),
        ({"time": "site"}, "time needs a number, date"),
        ({"baseline": "site"}, "baseline needs numbers"),
        ({"baseline": "grade"}, "is the target"),
        ({"monotone": "a"}, "one sign"),
        ({"monotone": "a:1"}, "cannot keep to monotone"),
        ({"monotone": "site:1", "methods": "rank_boost"}, "holds text"),
        ({"test": graded(9).drop(columns="grade")}, "target names 'grade'"),
        ({"methods": {"mine": LinearRegression}}, "must be an estimator object"),
        ({"methods": {"mine": FunctionTransformer(lambda X: X)}}, "cannot be saved"),
    ],
)
def test_a_wrong_option_is_refused(tmp_path, parameters, message):
    with pytest.raises(ValueError, match=message):
        quick(graded(60).assign(site=["north", "south"] * 30), out=tmp_path, **parameters)
