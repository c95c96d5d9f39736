"""What the report and the command line need from the readers: typed advice and DataFrames."""

import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from mprank._core.diagnostics import InputError, InputWarning, for_shell
from mprank._readers import ReadOptions, Source, is_no_answer_code


@pytest.mark.parametrize(
    ("content", "options", "python", "shell"),
    [
        ("x;y\n1,234;a\n5;b\n", {}, "decimal=','", '--decimal ","'),
        ("x,y\n01/02/2024,a\n", {}, "day_first=True", "--day-first true"),
        ("x,y\n1,a\ntbc,b\n2,c\n", {}, "missing={'x': ['tbc']}", "--missing x:tbc"),
        ("5,a\n7,b\n9,a\n", {}, "header_row=0", "--header-row 0"),
        (
            "x,y\n1,2\n3,4,5\n6,7\n",
            {},
            "separator= or header_row=.",
            "--separator or --header-row.",
        ),
        ("x,y\n1,2\n", {"text": "z"}, "text names 'z'", "--text names 'z'"),
        ("x,y\n1,2\n", {"sheet": "a"}, "sheet='a' was", "--sheet a was"),
        ("x,y\n1,2\n", {"header_row": -1}, "header_row must", "--header-row must"),
        (b"x,y\n\xff,2\n", {"encoding": "utf-8"}, "encoding='cp1251'", "--encoding cp1251"),
    ],
)
def test_errors_carry_their_options(read, content, options, python, shell):
    with pytest.raises(InputError) as caught:
        read(content, **options)
    assert python in str(caught.value)
    assert shell in for_shell(caught.value)


def test_warnings_carry_their_options_and_leave_cells_alone(read):
    with pytest.warns(InputWarning) as caught:
        read("x,n\nsheet=a,1\nsheet=a,2\nSheet=a,3\n")
    message = for_shell(caught[0].message)
    assert message.startswith("table.csv: ")
    assert "'Sheet=a' was read as 'sheet=a'" in message and "--text x " in message


def test_a_dataframe_is_read_like_its_parquet_file(tmp_path):
    price = [decimal.Decimal("1.5"), None, decimal.Decimal("2")]
    table = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], "Int64"),
            "price": pd.array(price, pd.ArrowDtype(pa.decimal128(3, 1))),
            "share": ["5%", "n/a", "7%"],
            " day ": pd.to_datetime(["2024-01-31", None, "2024-02-01"]),
            "grade": pd.Categorical(["low", "high", None], ["low", "mid", "high"], ordered=True),
        },
        index=pd.Index([7, 7, 9], name="id"),
    )
    original = table.copy()
    table.reset_index().to_parquet(tmp_path / "table")
    direct = Source(table, ReadOptions())
    saved = Source(tmp_path / "table", ReadOptions())
    assert_frame_equal(direct.columns(list(direct.cells)), saved.columns(list(saved.cells)))
    assert direct.is_dataframe and not saved.is_dataframe
    assert_frame_equal(table, original)


def test_mixed_cells_and_numeric_categories_become_text():
    grades = pd.Categorical([3, 1, 3], [3, 2, 1], ordered=True)
    cells = Source(pd.DataFrame({0: [1.0, "a", None], "grade": grades}), ReadOptions()).cells
    assert cells["0"].tolist() == ["1", "a", ""]
    assert cells["grade"].cat.ordered and list(cells["grade"].cat.categories) == ["3", "2", "1"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (pd.DataFrame(np.eye(2), columns=[1, "1"]), "'1' twice"),
        (pd.DataFrame({"x": []}), "no rows"),
        (pd.DataFrame({"x": pd.array([[1]], pd.ArrowDtype(pa.list_(pa.int8())))}), "holds list"),
    ],
)
def test_errors_in_a_dataframe_use_its_name(table, cause):
    with pytest.raises(ValueError, match=f"the test table: .*{cause}"):
        Source(table, ReadOptions(), name="the test table")


def test_no_answer_codes():
    assert all(map(is_no_answer_code, [-1, -99.0, 6, 9, 77, 888, 998]))
    assert not any(map(is_no_answer_code, [0, 5, 10, 78, 95, -0.5, np.nan]))
