"""What would make a report flatter its ranker, or rank new rows wrongly, is noticed."""

import errno
import os
import re

import numpy as np
import pandas as pd
import pytest
from report.tables import counted_c, graded, quick, told, without_figures
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from support import shared_folder

from mprank.datasets import load
from mprank.report import _rank_table, rank_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MEMORY = {"trees": ExtraTreesRegressor(10)}
NO_SIGNAL = "No method is shown to rank better than chance"


def random(seed=1):
    return np.random.default_rng(seed)


def test_the_interval_is_as_wide_as_the_figure_varies_on_noise():
    """The few seeds of a test show the width; benchmarks/report.py counts the coverage."""
    line = {"line": LinearRegression()}
    reports = (quick(graded(100, 0, seed), methods=line) for seed in range(12))
    found = pd.concat([report.comparison for report in reports])
    spread = np.sqrt(((found["c_index"] - 0.5) ** 2).mean())
    assert 0.9 < (found["high"] - found["low"]).mean() / (2 * 1.96 * spread) < 1.6
    assert found.eval("low <= 0.5 <= high").sum() >= 11


def test_the_interval_of_a_picked_winner_reaches_lower():
    several = quick(graded(), methods="proportional_odds,rank_svm,frank_hall")
    picked = several.comparison.iloc[0]
    alone = quick(graded(), methods=picked.name).comparison.iloc[0]
    assert picked.low < alone.low and picked.high == pytest.approx(alone.high)
    assert several.checks.loc["held out", "low"] == picked.low


def entered_twice(kind):
    noise = graded(signal=0)
    if kind == "coarse":
        noise = pd.DataFrame(random().integers(5, size=(300, 4))).assign(grade=noise["grade"])
    table = pd.concat([noise, noise[:90]], ignore_index=True)
    days = pd.Timestamp("2024") + pd.to_timedelta(random().integers(900, size=390), "D")
    own = {"numbered": np.arange(390), "dated": days, "by time": days}
    return table.assign(entry=own[kind]) if kind in own else table


@pytest.mark.parametrize("kind", ["plain", "numbered", "dated", "coarse", "by time"])
def test_copies_are_held_out_together_and_make_no_signal(kind):
    time = "entry" if kind == "by time" else None
    report = quick(entered_twice(kind), methods=MEMORY, folds=4, time=time)
    folds = report.held_out["fold"].reindex(range(1, 391), fill_value=-1).to_numpy()
    assert (folds[:90] == folds[300:]).all()
    assert "taken as copies" in told(report) and report.verdict.startswith(NO_SIGNAL)


def test_copies_in_other_queries_are_told():
    report = quick(entered_twice("plain").assign(q=np.arange(390) // 10), query="q")
    assert "repeat a row of another query" in told(report)


@pytest.mark.parametrize("name", ["lev", "esl", "era"])
def test_rows_that_repeat_by_nature_keep_their_c(name):
    data = load(name)
    report = quick(data.X.assign(grade=data.y))
    assert "copies" not in told(report) and "group" not in told(report)
    fitted = LinearRegression().fit(data.X, y := report.held_out["grade"].cat.codes)
    assert report.comparison["c_index"].iloc[0] > counted_c(y, fitted.predict(data.X)) - 0.02


@pytest.mark.parametrize(("n_items", "likeness"), [(3, 1.3), (8, 1.3), (10, 2)])
def test_like_answers_to_a_survey_are_no_copies(n_items, likeness):
    mood = likeness * random().normal(size=(600, 1))
    answers = (3 + (mood + random(2).normal(size=(600, n_items))) * 0.8).round().clip(1, 5)
    grade = np.digitize(answers.mean(axis=1) + random(3).normal(0, 0.4, 600), [2.5, 3.5])
    table = pd.DataFrame(answers).assign(grade=grade)
    assert table.duplicated().sum() > 5 and "copies" not in told(quick(table))


def firms(n_firms, n_rows, changed=0.0):
    firm, table = np.arange(n_firms).repeat(n_rows), graded(n_firms * n_rows, 0)
    own = random().integers(1, 4, n_firms)[firm]
    table["grade"] = table["grade"].where(random(2).random(len(firm)) < changed, own)
    return table, firm


@pytest.mark.parametrize(
    ("shape", "names"),
    [
        ((60, 4), [f"Firm {i}" for i in range(60)]),
        ((60, 4, 0.3), [f"F{i}" for i in range(60)]),
        ((120, 2), random().permutation(9000)),
        ((60, 4), random().random(60)),
    ],
)
def test_repeated_subjects_are_grouped(shape, names):
    table, firm = firms(*shape)
    table["firm"] = np.take(names, firm)
    found = quick(table, folds=4, methods=MEMORY)
    assert "'firm' marks rows" in told(found) and found.verdict.startswith(NO_SIGNAL)
    assert found.held_out.groupby(firm)["fold"].nunique().max() == 1
    grouped = quick(table, group="firm", methods=MEMORY)
    assert grouped.verdict.startswith(NO_SIGNAL) and not grouped.warnings


def test_a_left_out_column_groups_the_folds_if_the_other_columns_reveal_it():
    table, firm = firms(60, 4)
    table["k"] = [f"K{i}" for i in firm]
    assert not quick(table, leave_out="k").warnings
    table["a"] = table["a"] / 20 + random(3).normal(size=60)[firm]
    assert "'k' marks rows" in told(quick(table, leave_out="k"))


def test_a_measurement_with_a_bent_effect_marks_no_subjects():
    age = random().integers(20, 70, 300)
    grade = np.digitize(np.abs(age - 45) + random(2).normal(0, 3, 300), [8, 16])
    assert "marks rows" not in told(quick(graded().assign(age=age, grade=grade)))


WEIGHED = graded().assign(a=lambda table: (45 + 10 * table["a"]).round())


@pytest.mark.parametrize(
    ("then", "now"),
    [("{:g}%", "{:g}"), ("{:g} kg", "{:g}000 g"), ("${:g}", "€{:g}"), ("{:g}000", "{:g}")],
)
def test_a_changed_unit_is_named_even_in_one_row(then, now):
    first, second = (WEIGHED.assign(a=WEIGHED["a"].map(form.format)) for form in (then, now))
    report = quick(first, rank=second[:1], test=second.assign(b=graded(seed=1)["b"]))
    assert re.findall(r"(\w+ \w+): Column '(\w)'", told(report)) == [
        ("test table", "a"),
        ("to rank", "a"),
    ]


def test_a_drifted_column_is_named_and_a_fresh_sample_is_not():
    def with_site(table):
        return table.assign(site=random(len(table)).choice(["north", "south"], len(table)))

    ranker, new = quick(with_site(graded())).ranker, with_site(graded(200, seed=1))
    for n_rows in (1, 3, 8, 200):
        ranker.rank_file(new[:n_rows])
    drifted = [
        ("a", new.assign(a=new["a"] / 1000)[:8]),
        ("a", new.assign(a=new["a"].mask(new.index % 10 == 0, new["a"] * 1000))),
        ("b", new.assign(b=new["b"] + 1.5)),
        ("c", new.assign(c=new["c"].mask(new.index < 120))),
        ("site", new.assign(site="south")),
    ]
    for name, table in drifted:
        for use in (ranker.rank_file, ranker.predict):
            with pytest.warns(UserWarning, match=f"Column '{name}' has shifted") as caught:
                use(table)
            assert len(caught) == 1
    with pytest.warns(
        UserWarning, match=r"'a' has 1 outlier\(s\), such as 5,000 in row 8"
    ) as caught:
        ranker.rank_file(new.assign(a=new["a"].mask(new.index == 7, 5000)))
    assert len(caught) == 1


def test_a_row_to_rank_that_says_nothing_is_told(tmp_path):
    (path := tmp_path / "new.csv").write_text("a,b,c,note\n1,0,0,x\n-,,-,y\n")
    assert "row 3, are empty in every column" in told(quick(graded(90), rank=path))


@pytest.mark.parametrize("code", [-99, 9])
def test_a_code_for_no_grade_is_told(code):
    table = graded(90)
    table.loc[::15, "grade"] = code
    assert f"missing={{'grade': ['{code}']}}" in told(quick(table))
    corrected = quick(table, missing=f"grade:{code}")
    assert corrected.ranker.classes_.tolist() == ["1", "2", "3"] and len(corrected.set_aside) == 6


def test_classes_that_hold_commas_are_matched_to_the_column():
    bands = ["$0 - $24,999", "$25,000 - $49,999", "$50,000 - $1,000,000"]
    table = graded(90).assign(grade=lambda table: np.take(bands, table["grade"] - 1))
    assert quick(table, classes=",".join(bands)).ranker.classes_.tolist() == bands


def test_too_few_groups_are_told():
    table = graded(1500).assign(site=np.arange(1500) % 3)
    report = quick(table, group="site", folds=3)
    assert report.verdict.startswith("There are only 3 groups") and len(report.warnings) == 1
    with pytest.raises(ValueError, match="there are 3, too few"):
        quick(table, group="site", folds=5)
    with pytest.raises(ValueError, match="all of one group"):
        quick(table.assign(site=1), group="site", time="c")


@pytest.mark.parametrize("fault", ["full disk", "open file"])
def test_a_failed_report_leaves_the_old_one_whole(tmp_path, monkeypatch, fault):
    without_figures(monkeypatch)
    quick(graded(60), rank=graded(5), out=tmp_path)
    before, replace = {path: path.read_bytes() for path in tmp_path.iterdir()}, os.replace

    def fill(ranker, path):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    def refuse(source, target):
        if tmp_path / "ranked.csv" in (source, target):
            raise PermissionError(errno.EACCES, "In use", str(source))
        replace(source, target)

    patches = {
        "full disk": (_rank_table, "save_ranker", fill),
        "open file": (os, "replace", refuse),
    }
    monkeypatch.setattr(*patches[fault])
    with pytest.raises(OSError, match="(No space|ranked.csv).*The folder is as it was"):
        quick(graded(60, seed=1), rank=graded(6), out=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_table_and_its_file_give_one_report_and_dates_may_be_text(tmp_path):
    table = graded(90).assign(day=pd.date_range("2020-01-01", periods=90))
    table.to_csv(path := tmp_path / "graded.csv", index=False)
    of_table, of_file = quick(table), quick(path)
    pd.testing.assert_frame_equal(of_table.comparison, of_file.comparison)
    np.testing.assert_allclose(
        of_file.ranker.predict(pd.read_csv(path)), of_table.ranker.predict(table)
    )


def test_three_thousand_job_titles_are_used():
    job = random().integers(3000, size=9000)
    hidden = random(2).normal(size=3000)[job] + random(3).normal(0, 0.5, 9000)
    table = graded(9000).assign(job=[f"job{i}" for i in job], grade=np.digitize(hidden, [-1, 1]))
    report = quick(table[:8900], rank=table[8900:], folds=3)
    assert report.importance.index[0] == "job" and "has 'job" not in told(report)
    assert counted_c(report.ranked["grade"], report.ranked["score"]) > 0.8


def test_text_that_never_repeats_is_used_by_its_words_unless_it_is_an_id():
    table, words = graded(200), [a + b for a in "bcdfghjklm" for b in ("ax", "ex", "ix", "ox")]
    pairs = [f"{words[i // 40]} {words[i % 40]}" for i in random().permutation(1600)[:200]]
    mood = np.take(["awful", "fair", "superb"], table["grade"] - 1)
    table = table.assign(
        review=[f"The {pair} was {m}" for pair, m in zip(pairs, mood, strict=True)],
        title=pairs,
        fullName=[f"Dr {pair}" for pair in pairs],
        entry=[f"Loan no {i}" for i in range(200)],
        mail=[f"{pair.replace(' ', '.')}@example.org" for pair in pairs],
    )
    report = quick(table, rank=table.assign(review="A superb thing", title="new")[:3])
    assert re.findall(r"'(\w+)' looks like an id", told(report)) == ["fullName", "entry", "mail"]
    assert re.findall(r"'(\w+)' differs in nearly every row", told(report)) == ["title"]
    assert report.importance.index[0] == "review" and report.comparison["low"].iloc[0] > 0.9
    assert report.ranked["raised_by"].str.contains("review = A superb thing").all()


def test_real_reviews_are_ranked_by_their_text():
    table = pd.read_csv(shared_folder("samples/reviews") / "amazon_alexa.tsv", sep="\t")
    table = table.drop(columns="feedback").drop_duplicates("verified_reviews")
    report = rank_table(table, "rating", methods="frank_hall", folds=3, out=None)
    assert report.comparison["c_index"].iloc[0] > 0.81
    assert report.importance.index[0] == "verified_reviews"
