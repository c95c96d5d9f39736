"""A long file is parsed in blocks and converted by Arrow, with the same result as a short one."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mprank.datasets import read_table

pytestmark = pytest.mark.filterwarnings("error")


def as_csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_accents_that_start_late(read, encoding):
    towns = ["Paris"] * 60_000 + ["Köln € é"] * 400
    assert read(as_csv(town=towns, n=1).encode(encoding))["town"].tolist() == towns


def test_windows_1252_is_named_however_late_its_first_accent(read):
    content = as_csv(n=1, town=["Paris"] * 100_000 + ["Bad Köln"]).encode("cp1252")
    with pytest.warns(UserWarning, match="Windows-1252.*'Bad Köln'.*encoding="):
        assert read(content)["town"].iloc[-1] == "Bad Köln"


def test_quoted_line_breaks_survive_the_blocks(read):
    said = [f'said "no, {i}"\nand left' for i in range(40_000)]
    csv.writer(file := io.StringIO()).writerows([("said", "n"), *((text, 1) for text in said)])
    assert read(file.getvalue())["said"].tolist() == [text.replace("\n", " ") for text in said]


@pytest.mark.parametrize("seed", range(8))
def test_a_common_word_does_not_turn_numbers_into_text(read, seed):
    random = np.random.default_rng(seed)
    cells = np.where(random.random(2000) < 0.75, "skip", np.arange(2000).astype(str))
    with pytest.raises(ValueError, match="holds numbers, but 'skip'"):
        read(as_csv(n=np.arange(2000), x=cells))


def test_values_that_come_twice_are_not_taken_for_ids(read):
    towns = [f"town {i // 2}" for i in range(4000)] + ["Town 7", "town 7"]
    with pytest.warns(UserWarning, match="'Town 7' was read as 'town 7'"):
        assert read(as_csv(town=towns, n=1))["town"].nunique() == 2000


def test_reading_in_two_threads_changes_no_global_setting(tmp_path, monkeypatch):
    monkeypatch.delattr(pa, "set_memory_pool")
    (path := tmp_path / "table.csv").write_text(as_csv(x=np.arange(5000) / 4, y="a"))
    with ThreadPoolExecutor(2) as pool:
        for table in pool.map(read_table, [path] * 4):
            assert table["x"].tolist() == (np.arange(5000) / 4).tolist()
