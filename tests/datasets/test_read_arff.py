import gzip
from datetime import datetime

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy.io import arff
from support import shared_folder

from mprank._readers._arff import parse_arff
from mprank.datasets import read_table

HEADER = "@relation r\n@attribute 'the size' real\n@ATTRIBUTE grade{none, low}\n@data\n"
DATED = "@attribute d date \"{}\"\n@data\n'{}'\n"
SHAPES = {
    "liac_issue69": (4, 4),
    "scipy_iris": (150, 5),
    "scipy_missing": (3, 2),
    "scipy_quoted_nominal": (6, 2),
    "scipy_quoted_nominal_spaces": (6, 2),
    "scipy_test5": (3, 5),
    "scipy_test7": (6, 5),
    "sklearn_292_sparse": (85, 15),
    "weka_labor": (57, 17),
}


@pytest.mark.parametrize(
    "rows",
    [
        "0,low\n2.5,none\n?,?\n",
        "0, low,\r\n2.5, none,\r\n?, ?,\r\n",
        "0 low\r2.5\tnone\r? ?",
        "0,'low' % first\n% a comment\n\n2.5 , \"none\"\n?,?\n",
        "{1 low}\n{0 2.5}\n{0 ?, 1 ?}\n",
    ],
)
def test_every_form_of_row_gives_the_same_table(rows):
    table = parse_arff(HEADER + rows)
    np.testing.assert_array_equal(table["the size"], [0, 2.5, np.nan])
    assert table["grade"].cat.codes.tolist() == [1, 0, -1]
    assert table["grade"].cat.categories.tolist() == ["none", "low"]


def test_strings_and_dates():
    header = "@attribute s string\n@attribute d date\n@attribute e date 'dd/MM/yyyy'\n@data\n"
    row = parse_arff(header + r"'50%, it\'s ?',2024-01-31T09:30:00,01/02/2024").iloc[0]
    assert row.tolist() == ["50%, it's ?", datetime(2024, 1, 31, 9, 30), datetime(2024, 2, 1)]


@pytest.mark.parametrize("rows", ["007 ,2024-01-31,1 \n?,?,?\n8,2024-02-01,2", "?,?,?"])
@pytest.mark.parametrize("kind", ["string", "real", "{8,007}"])
def test_bare_rows_read_as_they_do_with_a_comment(rows, kind):
    header = f"@attribute s {kind}\n@attribute d date\n@attribute n {{2,1}}\n@data\n"
    assert_frame_equal(parse_arff(header + rows), parse_arff(header + rows + " % a comment"))


@pytest.mark.parametrize(
    ("form", "cell"),
    [
        ("d/M/y h:m:s a", "1/2/2024 3:4:5 PM"),
        ("EEE, dd MMM yy'T'HH:mm:ss.SSS", "Thu, 01 Feb 24T15:04:05.000"),
    ],
)
def test_java_date_formats(form, cell):
    assert parse_arff(DATED.format(form, cell)).iloc[0, 0] == datetime(2024, 2, 1, 15, 4, 5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "1,low\n2,high\n", "'high' in line 6.*declared levels"),
        (HEADER + "big,low\n", "'big' in line 5.*a number"),
        (HEADER + "1,low\n2\n", "Line 6 has 1 values"),
        (HEADER + "1,low,3\n", "Line 5 has 3 values"),
        (HEADER + "1,low,{2}\n", "row weight"),
        (HEADER + "{2 1}\n", "indices below 2"),
        (HEADER.replace("@data", ""), "no @data"),
        (DATED.format("yyyy-MM-dd yyyy", "2024-01-31 2024"), "format .* has 'yyyy' twice"),
        (DATED.format("H:m:s.S", "1:2:3.4"), "format .* has 'S', which cannot be read"),
        (HEADER + "1" + " " * 200_000 + "x,'low'\n", "line 5.*a number"),
        (HEADER + "{" + " " * 200_000 + "x}\n", "Line 5 should read"),
        ("@data\n1\n", "no @attribute"),
    ],
    ids=lambda text: text[-20:],
)
def test_faults_are_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_arff(text)


def test_packed_arff_is_known_by_its_content(tmp_path):
    (tmp_path / "rows.gz").write_bytes(gzip.compress((HEADER + "1,none\n").encode("utf-16")))
    assert_frame_equal(read_table(tmp_path / "rows.gz"), parse_arff(HEADER + "1,none\n"))


@pytest.mark.parametrize("name", SHAPES)
def test_public_samples_are_read(name):
    assert read_table(shared_folder("samples/arff") / f"{name}.arff").shape == SHAPES[name]


@pytest.mark.parametrize("name", [name for name in SHAPES if name.startswith("scipy")])
def test_public_samples_agree_with_scipy(name):
    path = shared_folder("samples/arff") / f"{name}.arff"
    theirs = arff.loadarff(path)[0]
    for column, values in read_table(path).items():
        np.testing.assert_array_equal(
            values.to_numpy().astype(theirs[column].dtype), theirs[column]
        )


@pytest.mark.parametrize(("name", "cause"), [("nodata", "no rows"), ("test9", "relational")])
def test_public_samples_are_refused_by_cause(name, cause):
    with pytest.raises(ValueError, match=cause):
        read_table(shared_folder("samples/arff") / f"scipy_{name}.arff")
