import bz2
import gzip
import lzma

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

from mprank.datasets import read_letor

pytestmark = pytest.mark.filterwarnings("error")

TEXT = "# café\n2 qid:7 1:0.5 3:1 # docid = a\n0 qid:9 2:4\n\n1 qid:7 1:-1e-3\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "rows.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_letor(path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace(" ", "\t"),
        TEXT.replace(" ", "\xa0"),
        TEXT.strip(),
        *(TEXT.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-32")),
        *(module.compress(TEXT.encode()) for module in (gzip, bz2, lzma)),
    ],
    ids=range(12),
)
def test_reads_the_same_rows_however_the_file_was_saved(read, content):
    data = read(content)
    assert data.X.to_dict("list") == {"f1": [0.5, 0, -0.001], "f2": [0, 4, 0], "f3": [1, 0, 0]}
    assert (data.y.tolist(), data.groups.tolist()) == ([2, 0, 1], [7, 9, 7])


@pytest.mark.parametrize("zero_based", [True, False])
def test_reads_back_what_scikit_learn_writes(tmp_path, zero_based):
    random = np.random.default_rng(0)
    X = random.integers(-1, 2, (50, 6)) / 4
    y, groups = random.integers(0, 9, 50) / 2, random.integers(0, 5, 50)
    dump_svmlight_file(X, y, str(tmp_path / "f"), query_id=groups, zero_based=zero_based)
    data = read_letor(tmp_path / "f")
    assert_array_equal(data.X, X)
    assert_array_equal(data.y, y)
    assert_array_equal(data.groups, groups)
    assert_array_equal(read_letor(tmp_path / "f", sparse=True).X.toarray(), X)


def test_text_queries_missing_features_and_no_queries(read):
    data = read("1 qid:cats 1:NULL\n0 qid:12 1:2")
    assert data.groups.tolist() == ["cats", "12"]
    assert_array_equal(data.X, [[np.nan], [2]])
    assert read("+1 1:2\n-1 1:3").groups is None


def test_a_test_file_can_be_given_the_columns_of_its_training_file(read):
    assert read("1 qid:1 2:5", n_features=3, zero_based=False).X.iloc[0].tolist() == [0, 5, 0]
    assert read("1 qid:1 3:5", n_features=3).X.iloc[0].tolist() == [0, 0, 5]
    assert read("1 qid:1 2:5", zero_based=True).X.columns.tolist() == ["f0", "f1", "f2"]
    assert read("1 qid:1 0:0 1:5").X.columns.tolist() == ["f0", "f1"]


def test_a_test_file_that_may_count_from_zero_is_refused(read):
    with pytest.raises(ValueError, match="zero_based=True or False"):
        read("1 qid:2 1:5 2:7", n_features=3, sparse=True)
    data = read("1 qid:2 1:5 2:7", n_features=3, sparse=True, zero_based=True)
    assert data.X.toarray().tolist() == [[0, 5, 7]]


def test_query_ids_in_another_encoding(read):
    assert read("1 qid:Омск 1:2".encode("cp1251"), encoding="cp1251").groups.tolist() == ["Омск"]


@pytest.mark.parametrize(
    "line",
    ["high qid:1 1:2", "nan qid:1 1:2", "1 qid:1 1:0,5", "1 qid:1 2:1 1:1", "1 qid:1 1:1 1:1"]
    + ["1 qid:1 1:", "qid:1 1:2", "1 qid: 1:2", "1 1:2", "1 qid:1 qid:2 1:1", "1,1,0.5"],
)
def test_names_the_bad_line(read, line):
    with pytest.raises(ValueError, match="[Ll]ine 6 of rows.txt"):
        read(TEXT + line + "\n" + TEXT)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("# nothing\n", {}, "no rows"),
        ("1\n2\n", {}, "no features"),
        (TEXT, {"n_features": 2}, "n_features=3"),
        ("1 0:1", {"zero_based": False}, "zero_based=True"),
        ("1 900000000:1", {}, "sparse=True"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-9], {}, "damaged"),
    ],
    ids=range(6),
)
def test_errors_name_the_fix(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


@pytest.mark.parametrize("sizes", ["2\n1\n", "2\r\n\r\n1", "\ufeff2.0\n1.0\n"])
def test_lightgbms_query_file_gives_the_queries(read, tmp_path, sizes):
    rows = "1 1:2\n0 1:1\n# a comment\n2 1:5\n"
    (tmp_path / "sizes").write_bytes(sizes.encode())
    assert read(rows, query_file=tmp_path / "sizes").groups.tolist() == [0, 0, 1]
    (tmp_path / "sizes").rename(tmp_path / "rows.txt.query")
    assert read(rows).groups.tolist() == [0, 0, 1]
    (tmp_path / "rows.txt.gz").write_bytes(gzip.compress(rows.encode()))
    assert read_letor(tmp_path / "rows.txt.gz").groups.tolist() == [0, 0, 1]
    assert read(TEXT).groups.tolist() == [7, 9, 7]


@pytest.mark.parametrize(("sizes", "cause"), [("2\n2", "add up to 4.*2 rows"), ("1\nx", "Line 2")])
def test_a_query_file_that_does_not_fit_is_refused(read, tmp_path, sizes, cause):
    (tmp_path / "rows.txt.query").write_text(sizes)
    with pytest.raises(ValueError, match=f"rows.txt.query: .*{cause}"):
        read("1 1:2\n0 1:1\n")
