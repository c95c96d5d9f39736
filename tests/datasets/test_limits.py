"""Small files that would take gigabytes are refused by a process that may not use them."""

import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mprank._readers import _files, _limits

# A thread ends the process once it is past the cap. A limit on the address space would not do:
# Arrow's allocator reserves gigabytes that it never touches.
CAPPED = """
import os, sys, threading, time
from mprank import datasets

def check():
    peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
    if int(peak.split()[1]) * 1024 > 500e6:
        print("over the cap", flush=True)
        os._exit(1)

def watch():
    while True:
        check()
        time.sleep(0.01)

threading.Thread(target=watch, daemon=True).start()
for path in sys.argv[1:]:
    try:
        (datasets.read_letor if "letor" in os.path.basename(path) else datasets.read_table)(path)
        print("read", flush=True)
    except (ValueError, ImportError) as error:
        check()
        print(error, flush=True)
"""


def packed(line, n_lines):
    """gzip may have many members, which saves the time of packing them all."""
    return gzip.compress(line * 100_000) * (n_lines // 100_000)


def parquet(column, **options):
    pq.write_table(pa.table({"x": column}), file := io.BytesIO(), compression="zstd", **options)
    return file.getvalue()


def repeated(length, n_rows):
    cells = pa.DictionaryArray.from_arrays(np.zeros(n_rows, np.int8), ["a" * length])
    return parquet(cells, store_schema=False)


def far_cells():
    book = openpyxl.Workbook()
    for row in range(1, 6200):
        book.active.cell(row, 16_384, 1)
    book.save(file := io.BytesIO())
    return file.getvalue()


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


ODS = """<table:table><table:table-row table:number-rows-repeated="1000000">
<table:table-cell table:number-columns-repeated="1000" office:value-type="float"/>"""
BOMBS = {
    "letor feature": lambda: b"1 qid:1 1:1\n0 qid:1 49000000:1\n",
    "letor gzip": lambda: packed(b"#" * 99 + b"\n", 5_100_000),
    "commas": lambda: packed(b"1,2,3,4,5,6,7,8,9,0\n", 10_100_000),
    "spaces": lambda: packed(b"1 2 3 4 5 6 7 8 9 0\r", 10_100_000),
    "wide header": lambda: b"x," * 20_000 + b"\n" + b"1,2\n" * 20_000,
    "short rows": lambda: gzip.compress(b"x," * 20) + packed(b"\n" + b"a" * 60, 6_000_000),
    "wide last row": lambda: b"1,2\n" * 20_000 + b"x," * 20_000,
    "one row": lambda: b"x," * 5_000_000,
    "long text": lambda: repeated(4_000_000, 1024),
    "short text": lambda: repeated(100, 6_000_000),
    "xlsx": far_cells,
    "ods": lambda: zipped("content.xml", ODS),
    "arff": lambda: b"@attribute a real\n" * 2000 + b"@data\n" + b"{}\n" * 60_000,
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the cap reads /proc")
    folder = tmp_path_factory.mktemp("bombs")
    for name, make in BOMBS.items():
        (folder / name).write_bytes(make())
    command = [sys.executable, "-c", CAPPED, *(folder / name for name in BOMBS)]
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    return dict(zip(BOMBS, lines, strict=False))


@pytest.mark.parametrize("name", BOMBS)
def test_refused_within_500_mb(refusals, name):
    assert refusals[name].startswith(name) and " limit of " in refusals[name]


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(_limits.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="size limit of 500 MB"):
        _files.read_bytes(tmp_path / "huge.csv")


def test_the_limits_hold_for_every_format(read, monkeypatch):
    monkeypatch.setattr(_limits, "MAX_BYTES", 20_000)
    texts = ["a" * 100] * 1000
    differences = parquet(texts, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    for content in (zipped("xl/workbook.xml", " " * 50_000), differences, parquet([0.5] * 3000)):
        with pytest.raises(ValueError, match="Unpacked, the file is over the size limit"):
            read(content)
    monkeypatch.setattr(_limits, "MAX_CELLS", 20)
    table = pd.DataFrame(np.ones((3, 7)), columns=list("abcdefg"))
    table.to_excel(book := io.BytesIO())
    for content in (table.to_csv(), table.to_parquet(), book.getvalue()):
        with pytest.raises(ValueError, match="limit of 20 cells"):
            read(content)
    pytest.importorskip("pyreadstat")
    table.to_stata(stata := io.BytesIO())
    with pytest.raises(ValueError, match="3 rows of 8 columns"):
        read(stata.getvalue())
