"""The verdict and the page say what the figures show."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from report.tables import graded, page_text, quick, without_figures
from sklearn.linear_model import LinearRegression

from mprank.report._figures import describe_effect
from mprank.report._wording import format_interval

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def first_line(**options):
    return quick(graded().assign(old=lambda t: t["grade"] + t["b"] / 9), **options).verdict.split(
        "\n"
    )[0]


def test_the_verdict_leads_with_the_worst_news():
    shuffled = graded(seed=1).assign(grade=graded(seed=2)["grade"], old=0)
    assert re.match(
        "The ranker failed the test.*no better than chance",
        first_line(test=shuffled, leave_out="old"),
    )
    weaker = graded(2000, signal=0.3, seed=1)
    assert first_line(test=weaker, leave_out="old").startswith("The ranker did worse in the test")
    assert first_line(baseline="old").startswith("The ranker is really worse than the baseline")
    assert first_line().startswith("The figures in this report may be too good")


def test_the_predicted_grade_is_the_median_of_the_probabilities():
    table = graded(600)
    table["grade"] = np.digitize(table["a"] + table.pop("c"), [-1, 0, 1, 2, 2.4, 2.8])
    new = graded(2000, seed=1).assign(a=np.linspace(-4, 4, 2000))
    report = quick(table, rank=new)
    for rows in (report.ranked, report.held_out):
        cumulative = rows.filter(like="chance_").cumsum(axis=1).to_numpy()
        grade = rows["predicted_grade"].astype(int).to_numpy()
        cumulative = np.column_stack([np.zeros(len(grade)), cumulative])
        at = np.arange(len(grade))
        assert cumulative[at, grade].max() < 0.5005 and cumulative[at, grade + 1].min() > 0.4995


def test_the_page_of_a_reversed_scale_with_a_baseline(tmp_path):
    table = graded(600).assign(old=lambda t: -t["a"] - t["b"])
    table.loc[:15, "grade"] = [4] * 12 + [5] * 4
    report = quick(table, classes="5,4,3,2,1", baseline="old", out=tmp_path)
    text = page_text(tmp_path)
    assert "2 to 1" in text and not re.search("or above|≥|first rows", text)
    assert "lowest first: '5', '4', '3', '2', '1'. Rows most like '1' go to the top" in text
    assert text.count("Probability of 1 ") == 1
    assert re.search(
        r"hardest grades to tell apart, among those with at least 30 rows, are [32] ", text
    )
    assert "Every AUC that involves 5, 4 is rough" in text

    is_top = table.sort_values("old", ascending=False)["grade"].eq(1).to_numpy()
    for share, row in report.gains.loc["1"].iterrows():
        assert row.baseline_recall == pytest.approx(
            is_top[: round(600 * share)].sum() / is_top.sum(), abs=0.003
        )
    found = report.held_out.sort_values("score", ascending=False)["grade"].eq("1").cumsum()
    depth = ((found < 0.8 * found.max()).sum() + 1) / 600
    assert f"To find 80% of them, read the top {depth:.0%}" in text


def test_the_reasons_of_a_held_out_row_come_from_its_own_fit(tmp_path, monkeypatch):
    without_figures(monkeypatch)
    table = graded(60)
    held_out = quick(table, methods={"line": LinearRegression()}, out=tmp_path).held_out
    top = held_out["score"].idxmax()
    seen = table[(held_out["fold"] != held_out["fold"][top]).to_numpy()]
    a = table["a"][top - 1]
    terms = [
        LinearRegression().fit(rows[list("abc")], rows["grade"]).coef_[0] * (a - rows["a"].mean())
        for rows in (seen, table)
    ]
    shown = float(re.search(rf"a = {a} \((.*?)\)", page_text(tmp_path))[1])
    assert abs(shown - terms[0]) < abs(shown - terms[1])


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([10, 7, 9.5, 5, 3, 5.5, 1, 0], "On the whole the score falls"),
        ([0, 4, 1, 6, 8, 5, 10], "On the whole the score rises"),
        ([0, 5, 10, 5, 0], "rises up to about 2, and then falls"),
        ([5, 10, 0, 10, 0, 10, 0, 5], "no clear direction"),
        ([0, 0.1, 0, 0.1], "hardly move"),
    ],
)
def test_an_effect_is_described_as_it_looks(values, words):
    assert words in describe_effect(pd.Series(values, dtype=float), "number", scale=10)


def test_an_interval_that_excludes_zero_is_not_rounded_to_it():
    assert format_interval(0.0003, 0.026) == "0.0003 to 0.0260"
    assert format_interval(0.50002, 0.6, null=0.5) == "0.50002 to 0.60000"
    assert format_interval(0, 0.026) == "0.000 to 0.026"


@pytest.mark.parametrize(
    ("interface", "advice"),
    [("python", "pass keep=['id']."), ("notebook", "keep=['id'] (with papermill, -r keep id).")],
)
def test_the_advice_runs_where_the_report_was_made(tmp_path, monkeypatch, interface, advice):
    without_figures(monkeypatch)
    monkeypatch.chdir(tmp_path)
    table = graded(60).assign(id=range(60))
    table.to_csv("more.csv", index=False)
    quick(table, methods={"line": LinearRegression()}, out="my report", interface=interface)
    assert advice in page_text(tmp_path / "my report")
    page = (tmp_path / "my report" / "report.html").read_text(encoding="utf-8")
    exec(html.unescape(re.search("(?s)<pre>(.*)</pre>", page)[1]), {})
    assert len(pd.read_csv("more_ranked.csv")) == 60
