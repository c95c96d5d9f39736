"""The files of a report hold no private text, keep text as text, and replace no edited file."""

import csv
import json
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from report.tables import graded, page_text, quick, told, without_figures
from sklearn.naive_bayes import GaussianNB

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def with_markers(n_rows=120, seed=0):
    """Every cell that holds "zq" is private."""
    table, rows = graded(n_rows, seed=seed), range(seed * 1000, seed * 1000 + n_rows)
    mood = np.take(["awful", "fair", "superb"], table["grade"] - 1)
    letters = ["".join(chr(97 + int(digit)) for digit in str(i)) for i in rows]
    table.insert(0, "who", [f"Zq{text} Smith" for text in letters])
    return table.assign(
        clinic=[f"zqclinic{i % 3}" for i in rows],
        mail=[f"zq{i}@example.org" for i in rows],
        notes=[f"the visit was {m} said zq{t} today" for m, t in zip(mood, letters, strict=True)],
        small=[f"zqsmall{i}" if i % 10 == 0 else "ab"[i % 2] for i in rows],
        large=[f"zqlarge{i}" if i % 3 else f"shop{i % 30}" for i in rows],
        mixed=[f"zqword{i}" if i % 4 == 0 else str(i % 5) for i in rows],
        w=np.arange(n_rows) % 3 + 2,
    )


@pytest.mark.parametrize(
    "options",
    [
        {"methods": "frank_hall", "weight": "w", "weight_type": "sampling"},
        {"methods": "rank_boost", "rank": with_markers(30, seed=1)},
        {"methods": "kernel_rank_svm", "weight": "w", "weight_type": "frequency"},
        {"methods": {"own": GaussianNB()}, "test": with_markers(60, seed=1)},
        {"methods": "stacked"},
    ],
    ids=lambda options: str(options["methods"]),
)
def test_no_private_text_is_in_the_page_the_record_or_the_ranker(tmp_path, options):
    quick(with_markers(), leave_out="who,clinic", out=tmp_path, **options)
    ranker = zipfile.Path(tmp_path / "ranker.mprank", "ranker.pickle").read_bytes().lower()
    assert "zq" not in page_text(tmp_path).lower()
    assert "zq" not in (tmp_path / "rank_table.json").read_text().lower()
    for marker in (b"smith", b"zqclinic", b"example.org", b"said zq", b"zqsma", b"zqlar", b"zqwor"):
        assert marker not in ranker


def test_the_top_list_names_rows_by_number_and_by_label(tmp_path, monkeypatch):
    without_figures(monkeypatch)
    table = graded(90).assign(who=[f"Person {i}" for i in range(90)])
    table.to_csv(path := tmp_path / "new.csv", index=False)
    report = quick(table, rank=path, label="who", out=tmp_path)
    for rank, name in enumerate(report.ranked["who"][:10], 1):
        row_in_file = int(name.split()[1]) + 2
        assert f" {rank} {row_in_file} {name} " in page_text(tmp_path)
    held_out = quick(table, out=tmp_path).held_out
    assert f"True grade 1 {held_out['score'].idxmax()} " in page_text(tmp_path)
    assert "Person" not in page_text(tmp_path)


TEXTS = ["ok;=1+1;x", "=1+1", "a\t=2", 'say "x", =3', "#N/A", "line\nbreak", "007", "12"]


def test_text_stays_text_in_both_kinds_of_file(tmp_path):
    new = graded(8).drop(columns="grade").assign(note=TEXTS, code=["007", "12"] * 4, count=range(8))
    new = new.assign(day="2024-03-01", long="12345678901234567")
    new.to_csv(path := tmp_path / "new.csv", index=False, float_format="%.4f")
    ranker = quick(graded(90)).ranker
    ranker.rank_file(path, tmp_path / "out.csv")
    assert ',"ok;=1+1;x",' in (tmp_path / "out.csv").read_text()
    with open(tmp_path / "out.csv", newline="") as file:
        assert {row["note"].lstrip("'") for row in csv.DictReader(file)} == set(TEXTS)

    ranker.rank_file(path, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    cells = {column[0].value: column[1:] for column in sheet.columns}
    values = {name: {cell.value for cell in column} for name, column in cells.items()}
    assert sheet.freeze_panes == "A2" and {cell.data_type for cell in cells["note"]} == {"s"}
    assert values["note"] == set(TEXTS) and values["code"] == {"007", "12"}
    assert values["long"] == {"12345678901234567"} and values["day"] == {datetime(2024, 3, 1)}
    assert values["a"] == set(new["a"]) and values["count"] == set(range(8))
    ranker.rank_file(new.assign(odd="bell\a _x0041_"), tmp_path / "odd.xlsx")
    xml = zipfile.ZipFile(tmp_path / "odd.xlsx")
    assert any(b"bell_x0007_ _x005F_x0041_" in xml.read(name) for name in xml.namelist())
    with pytest.raises(ValueError, match="Write a CSV file instead"):
        ranker.rank_file(new.assign(note="x" * 40_000), tmp_path / "long.xlsx")


@pytest.mark.parametrize("name", ["ranked.csv", "ranked.xlsx", "report.html", "rank_table.csv"])
def test_an_edited_file_is_not_overwritten(tmp_path, monkeypatch, name):
    without_figures(monkeypatch)
    graded(9).to_excel(path := tmp_path / "new.xlsx", index=False)
    out = tmp_path / "out"
    quick(graded(60), rank=path, out=out)
    quick(graded(60), out=out)  # the digests of the ranked files must outlast this report
    (out / name).write_bytes(edited := (out / name).read_bytes() + b"checked")
    with pytest.raises(ValueError, match=f"{name} has been edited"):
        quick(graded(60), rank=path, out=out)
    assert (out / name).read_bytes() == edited


def test_a_folder_of_an_earlier_release_is_replaced_and_its_ranked_file_kept(tmp_path, monkeypatch):
    without_figures(monkeypatch)
    files = ["report.html", "ranker.mprank", "rank_table.csv", "rank_table.json", "ranked.csv"]
    for name in files:
        (tmp_path / name).write_text("perhaps edited")
    (tmp_path / "rank_table.json").write_text(json.dumps({"format": 1, "files": files}))
    assert "kept as ranked.earlier1.csv" in told(quick(graded(60), rank=graded(9), out=tmp_path))
    assert not quick(graded(60), rank=graded(9), out=tmp_path).warnings
    assert (tmp_path / "ranked.earlier1.csv").read_text() == "perhaps edited"
    assert len(pd.read_csv(tmp_path / "ranked.csv")) == 9
