import inspect
import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import fields

import pandas as pd
import pytest
from report.tables import page_text
from support import graded_rows

from mprank import RankSVM, save_ranker
from mprank.__main__ import main
from mprank._core.files import package_data_path
from mprank._readers import ReadOptions
from mprank.report import rank_table

QUICK = "--target grade --classes low,mid,high --methods frank_hall --folds 2"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds graded.csv, new.csv, and a report on them."""
    folder = tmp_path_factory.mktemp("command_line")
    X, y = graded_rows(150, n_classes=3)
    table = pd.DataFrame(X.round(2), columns=["debt", "income", "age"])
    table[:120].assign(grade=pd.Series(y).map({0: "low", 1: "mid", 2: "high"})).to_csv(
        folder / "graded.csv", index=False
    )
    table[120:].to_csv(folder / "new.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        main(f"report graded.csv {QUICK} --rank new.csv --out report".split())
    return folder


@pytest.fixture
def mprank(folder, monkeypatch, capsys):
    """Run a command in that folder, and return its status, output and error output."""
    monkeypatch.chdir(folder)

    def run(command):
        try:
            main(shlex.split(command))
        except SystemExit as end:
            return end.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run


@pytest.fixture
def passed(mprank, monkeypatch):
    """The arguments that a command hands to rank_table."""

    def echo(path, **options):
        raise SystemExit({"path": path, **options})

    monkeypatch.setattr("mprank.report.rank_table", echo)
    return lambda command: mprank(command)[0]


def test_the_report_is_that_of_the_function(mprank):
    status, out, err = mprank(f"report graded.csv {QUICK} --seed 3 --out again")
    settings = {"classes": "low,mid,high", "methods": "frank_hall", "folds": 2, "seed": 3}
    report = rank_table("graded.csv", "grade", out=None, **settings)
    assert status == 0 and out.startswith(report.verdict) and "report.html" in out
    assert "100%" in err
    written = pd.read_csv("again/rank_table.csv")["c_index"][0]
    assert written == pytest.approx(report.comparison["c_index"].iloc[0])


@pytest.mark.parametrize("ranker", ["report", "report/ranker.mprank"])
def test_rank_writes_what_the_report_wrote(mprank, folder, tmp_path, ranker):
    status, out, err = mprank(f"rank {ranker} new.csv --out {tmp_path}/ranked.csv")
    assert (status, err) == (0, "") and "30 ranked rows" in out
    assert (tmp_path / "ranked.csv").read_bytes() == (folder / "report/ranked.csv").read_bytes()


def test_rank_takes_the_options_for_reading(mprank, tmp_path):
    rows = pd.read_csv("new.csv").astype(object)
    rows.loc[0, "debt"] = -99
    rows.to_csv(tmp_path / "odd.csv", sep="|", index=False)
    reading = "--separator | --header-row 1 --missing -99,tbc --day-first no --decimal ."
    assert mprank(f"rank report {tmp_path}/odd.csv --out {tmp_path}/a.csv {reading}")[0] == 0
    assert pd.read_csv(tmp_path / "a.csv")["debt"].iloc[-1] != -99  # as a number it would be last


def test_warnings_are_plain_lines(mprank, tmp_path):
    pd.read_csv("new.csv").assign(age=None).to_csv(tmp_path / "empty.csv", index=False)
    status, _, err = mprank(f"rank report {tmp_path}/empty.csv --out {tmp_path}/a.csv")
    assert status == 0 and re.fullmatch(r"(warning: .*'age'.*\n)+", err)
    graded = pd.read_csv("graded.csv")
    graded.assign(fee=graded["grade"].map({"low": 1, "mid": 2, "high": 3})).to_csv(
        tmp_path / "leak.csv", index=False
    )
    status, _, err = mprank(f"report {tmp_path}/leak.csv {QUICK} --quiet --out {tmp_path}/out")
    assert status == 0 and re.fullmatch(r"(warning: .*\n)+", err) and "'fee'" in err


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("", 2, "required: COMMAND"),
        ("report graded.csv", 2, "required: --target"),
        ("report graded.csv --target grade --leave_out age", 2, "nearest is --leave-out"),
        ("report graded.csv --target grade --classes low, mid", 2, "'mid' is left over"),
        ("report graded.csv --target grade --target age", 2, "--target is given twice"),
        ("report graded.csv --target --quiet", 2, "expected one argument"),
        ("report graded.csv \N{EM DASH}target grade", 2, "two hyphens, as in --target"),
        ("report absent.csv --target grade", 1, "absent.csv"),
        ("report graded.csv --target grde", 1, "--target names 'grde'.*Did you mean 'grade'"),
        ("report graded.csv --target grade", 1, "--classes low,medium,high"),
        ("report graded.csv --target age --bins few", 1, "bins.*'few'"),
        (f"report graded.csv {QUICK} --out graded.csv", 1, "no folder"),
        (f"report graded.csv {QUICK} --rank report/ranked.csv --out report", 1, "an input"),
        (f"report graded.csv {QUICK} --out ranked.xlsx", 1, "no folder"),
        ("rank report new.csv", 2, "required: --out"),
        ("rank report new.csv --out new.csv", 1, "new.csv.*overwrit"),
        ("rank report new.csv --out report/ranker.mprank", 1, "overwrit"),
        ("rank report new.csv --out a.ods", 1, "--out must end in .csv or .xlsx"),
        ("rank report new.csv --out a.csv --header-row top", 1, "--header-row.*'top'"),
        ("rank report report/rank_table.csv --out a.csv", 1, "lack the column"),
        ("rank new.csv report --out a.csv", 1, "new.csv"),
        ("rank new.csv report/ranker.mprank --out a.csv", 1, "ranker first"),
        ("rank absent new.csv --out a.csv", 1, "'absent'"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(mprank, folder, command, status, message):
    def files():
        return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}

    before, found = files(), mprank(command)
    assert found[:2] == (status, "") and re.fullmatch(f"error: .*{message}.*\n", found[2])
    assert files() == before


def test_a_ranker_that_is_not_a_reports_is_told(mprank, tmp_path):
    save_ranker(RankSVM().fit([[1], [2]], [0, 1]), tmp_path / "plain.mprank")
    status, _, err = mprank(f"rank {tmp_path}/plain.mprank new.csv --out {tmp_path}/a.csv")
    assert status == 1 and "holds a RankSVM" in err


def test_values_arrive_as_they_were_typed(passed):
    typed = "--target 1.10 --sheet 03 --classes -1,0,1 --leave-out a --leave-out b,c --quiet"
    assert passed(f"report t.xlsx {typed}") == {
        **{"path": "t.xlsx", "target": "1.10", "sheet": "03", "classes": "-1,0,1"},
        **{"leave_out": "a,b,c", "progress": False, "interface": "shell"},
    }


def test_the_command_the_notebook_and_the_function_have_the_same_options(mprank):
    help_text = mprank("report --help")[1]
    command = {flag.replace("-", "_") for flag in re.findall(r"^  --([\w-]+)", help_text, re.M)}
    cells = json.loads(package_data_path("book/experiments/rank_table.ipynb").read_bytes())["cells"]
    (cell,) = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
    notebook = {}
    exec("".join(cell["source"]), {}, notebook)
    notebook.pop("__annotations__", None)
    function = inspect.signature(rank_table).parameters
    reading = {field.name for field in fields(ReadOptions)}
    layout = reading - {"decimal", "day_first", "missing", "text"}
    reading |= {f"{file}_{name}" for file in ("rank", "test") for name in layout}
    assert command - {"quiet"} | {"path"} == set(notebook)
    assert set(notebook) == set(function) - {"progress", "interface", "reading"} | reading
    assert notebook["methods"].split(",") == list(function["methods"].default)
    for name in ("folds", "seed", "out"):
        assert notebook[name] == function[name].default
        assert f"(default: {notebook[name]})" in " ".join(help_text.split())


def test_the_advice_of_the_page_and_the_terminal_runs(mprank, folder, tmp_path):
    graded = pd.read_csv("graded.csv").assign(**{"case no": range(120), "w": [2, 3] * 60})
    os.chdir(tmp_path)
    graded.to_csv("graded.csv", index=False)
    graded.to_csv("more.csv", index=False)
    command = f"report graded.csv {QUICK} --quiet --out 'my report'"
    _, out, err = mprank(command)
    assert "lowest first: 'low', 'mid', 'high'" in out
    page = page_text(tmp_path / "my report")
    assert 'pass --keep "case no".' in err and 'pass --keep "case no".' in page
    assert mprank(re.search(r"mprank (rank .*ranked.csv)", page)[1])[0] == 0
    status, _, err = mprank(f"{command} --weight w")
    assert status == 1 and re.fullmatch(r"error: .*--weight-type frequency.*sampling.*\n", err)


def test_help_runs_as_a_module_and_loads_no_report():
    command = [sys.executable, "-X", "importtime", "-m", "mprank", "report", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target COLUMN" in done.stdout
    assert "matplotlib" not in done.stderr and "mprank.report" not in done.stderr
