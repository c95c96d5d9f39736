"""A long file is read in blocks, from samples and in threads. None of that may show."""

import csv
import io
import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mprank.datasets import _columns, _content, _delimited

pytestmark = pytest.mark.filterwarnings("error")


def as_csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("shift", range(3))
def test_accents_that_start_late_and_run_past_the_sample(read, encoding, shift):
    towns = ["x" * (1 + shift)] + ["Paris"] * 60_000 + ["Köln € é"] * 40_000
    assert read(as_csv(town=towns, n=1).encode(encoding))["town"].tolist() == towns


@pytest.mark.parametrize("order", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_two_encodings_in_one_file_are_refused_however_far_apart(read, order):
    first, last = ("Köln,1\n".encode(encoding) for encoding in order)
    with pytest.raises(ValueError, match="is not valid utf-8"):
        read(b"town,n\n" + first + b"Paris,2\n" * 100_000 + last)


def test_the_check_of_quotes_agrees_with_the_grammar_across_blocks(monkeypatch):
    monkeypatch.setattr(_content, "_BLOCK", 3)
    cell = rb'(?:"(?:[^"]|"")*"|[^",\r\n]*)'
    grammar = re.compile(rb"(?:%b[,\r\n])*%b" % (cell, cell))
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list('"""a,,\n'), n % 12)).encode() for n in range(2000)]
    sound = [bool(grammar.fullmatch(text)) for text in texts]
    assert [_delimited._is_standard(text, b",") for text in texts] == sound
    assert 200 < sum(sound) < 1800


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


def test_threads_change_neither_the_table_nor_the_order_of_warnings(read, monkeypatch):
    content = "a;b;c;d;e\n" + "1,234;low;2,5;x;01/02/2024\n7,100;Low;#REF!;X;31/01/2024\n" * 30

    def outcome():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            return read(content).to_csv(), [str(warning.message) for warning in caught]

    in_turn = outcome()
    monkeypatch.setattr(_columns, "_LONG", 0)
    assert outcome() == in_turn and len(in_turn[1]) == 3
    assert in_turn[0].splitlines()[1] == "0,1.234,low,2.5,x,2024-02-01"


def test_threads_name_the_leftmost_fault(read, monkeypatch):
    monkeypatch.setattr(_columns, "_LONG", 0)
    short, long = ([*(f"{i}{zeros}" for i in range(1, 99)), "oops"] for zeros in ("", "0" * 9))
    with pytest.raises(ValueError, match="Column 'a' holds numbers"):
        read(as_csv(a=short, b=long, c=1))


def test_arrow_gets_its_allocator_back_after_a_refusal(read):
    before = pa.default_memory_pool().backend_name
    with pytest.raises(ValueError, match="ambiguous"):
        read("a;b\n1,234;x\n")
    assert pa.default_memory_pool().backend_name == before
