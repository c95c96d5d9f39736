"""One table in several dresses gives one set of scores, in the rankers and in the report."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import graded_rows

import mprank
from mprank import FrankHallRanker, RankSVM
from mprank._core.tables import ABSENT, UNSEEN, match_levels
from mprank.metrics import c_index, ndcg, roc_curve, w_index
from mprank.report import rank_table
from mprank.stats import c_index_interval, compare

GRADES = ["low", "mid", "high"]


@pytest.fixture(scope="module")
def table():
    X, y = graded_rows(90, n_classes=3)
    return pd.DataFrame(
        {
            "size": 1000 * X[:, 0],
            "rooms": np.array(["1", "2", "3+"])[np.digitize(X[:, 1], [-0.5, 0.5])],
            "day": pd.Timestamp("2020-06-01") + pd.to_timedelta((30 * X[:, 2]).round(), "D"),
            "new": X[:, 0] + X[:, 2] > 0,
            "grade": pd.Categorical.from_codes(y, GRADES, ordered=True),
        }
    )


def in_polars(table):
    pl = pytest.importorskip("polars")
    return pl.from_pandas(table).with_columns(pl.col("grade").cast(pl.String).cast(pl.Enum(GRADES)))


@pytest.mark.parametrize("convert", [in_polars, pa.Table.from_pandas])
@pytest.mark.parametrize("name", ["FrankHallRanker", "PRank", "RankSVM", "RankBoost", "Reranker"])
def test_polars_and_pyarrow_give_what_pandas_gives(table, convert, name):
    kind, columns, other = getattr(mprank, name), list(table)[:-1], convert(table)
    expected = kind().fit(table[columns], table["grade"]).predict(table[columns])
    model = kind().fit(other.select(columns), other["grade"])
    np.testing.assert_allclose(model.predict(other.select(columns)), expected)
    assert model.classes_.tolist() == GRADES
    assert c_index(other["grade"], expected) == c_index(table["grade"], expected)
    with pytest.raises(ValueError, match="same order"):
        model.predict(other.select(columns[::-1]))


@pytest.fixture(scope="module", params=["ranker", "report"])
def fitted(request, table, tmp_path_factory):
    if request.param == "ranker":
        return FrankHallRanker().fit(table.drop(columns="grade"), table["grade"])
    table.to_csv(path := tmp_path_factory.mktemp("table") / "t.csv", index=False)
    settings = {"classes": GRADES, "methods": "lpc_coupled", "text": "rooms", "out": None}
    return rank_table(path, "grade", **settings).ranker


@pytest.mark.parametrize(
    ("column", "dress"),
    [
        ("rooms", lambda column: column.astype(int)),
        ("rooms", lambda column: column.astype(float)),
        ("rooms", lambda column: column.astype(int).astype("category")),
        ("rooms", lambda column: " " + column + ".0"),
        ("day", lambda column: column.dt.strftime("%Y-%m-%d")),
        ("day", lambda column: column.dt.date),
        ("day", lambda column: column.dt.tz_localize("UTC")),
        ("size", lambda column: column.map(repr)),
        ("new", lambda column: column.map({True: "TRUE", False: "false"})),
        ("new", lambda column: column.astype(int)),
    ],
)
def test_a_column_of_another_type_scores_the_same(table, fitted, column, dress):
    rows = table[table["rooms"] != "3+"].drop(columns="grade")
    dressed = rows.assign(**{column: dress(rows[column])})
    np.testing.assert_allclose(fitted.predict(dressed), fitted.predict(rows))


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("day", 18000, "'day' needs a date"),
        ("day", "01/02/2020", "'day' needs a date"),
        ("size", pd.Timestamp("2020-01-01"), "'size' needs a finite number"),
        ("size", "big", "'size' needs a finite number but has 'big' in row 0"),
    ],
)
def test_a_column_of_another_kind_is_refused(table, fitted, column, value, message):
    with pytest.raises(ValueError, match=message):
        fitted.predict(table.drop(columns="grade").assign(**{column: value}))


def test_a_column_with_no_known_level_is_told(table, fitted):
    with pytest.warns(UserWarning, match="'rooms' has 'one', 'two'"):
        fitted.predict(table[:2].drop(columns="grade").assign(rooms=["one", "two"]))


@pytest.mark.parametrize(
    ("levels", "cells", "expected"),
    [
        ([1, 2, 3], ["2", "1.0", "3+"], [1, 0, UNSEEN]),
        (["01", "1.50"], [1, 1.5], [0, 1]),
        (["1.1"], ["1.10"], [UNSEEN]),
        (["a", "A"], ["A", "a ", "a."], [1, 0, UNSEEN]),
        (["North", "NA"], ["NORTH", "NA", "n/a", None], [0, 1, ABSENT, ABSENT]),
        ([False, True], ["True", "FALSE"], [1, 0]),
    ],
)
def test_levels_match_by_meaning_where_that_is_clear(levels, cells, expected):
    assert match_levels(pd.Series(cells, dtype=object), levels).tolist() == expected


@pytest.mark.parametrize(
    "scores",
    [
        pd.Series([0, 2**62, 2**62 + 1], dtype=object),
        pd.Series([np.int64(0), np.int64(2**62), np.int64(2**62 + 1)], dtype=object),
        [0, 2**70, 2**70 + 1],
        [0.5, 2**62, 2**62 + 1],
        [Decimal(0), Decimal("0.1"), Decimal("0.10000000000000000001")],
    ],
)
def test_scores_that_floats_would_tie_do_not(scores):
    y = [0, 1, 2]
    assert c_index(y, scores) == w_index(y, scores) == ndcg(y, scores) == 1
    assert c_index(y[::-1], scores, groups=[0, 0, 0]) == 0
    assert roc_curve([0, 0, 1], scores).tpr.tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize(
    "call",
    [
        c_index,
        ndcg,
        lambda y, s: c_index_interval(y, s).estimate,
        lambda y, s: compare(y, np.arange(len(y)), s).difference,
        lambda y, s: RankSVM().fit(s.to_frame(), y).coef_[0],
    ],
)
def test_one_index_in_two_orders_is_refused(call, recwarn):
    X, y = graded_rows(40)
    y, scores = pd.Series(y), pd.Series(X[:, 0])[::-1]
    expected = call(y, scores.reset_index(drop=True))
    assert call(y, scores.set_axis(range(100, 140))) == expected and not recwarn
    with pytest.raises(ValueError, match="same index in different orders"):
        call(y, scores)
