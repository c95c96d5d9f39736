import ast
import json
import re
import subprocess
import sys

import pandas as pd
import pytest
from support import run_notebook

from mprank.__main__ import main
from mprank._core.files import package_data_path
from mprank.experiment import read_results
from mprank.experiment.parameters import as_typed

pytestmark = pytest.mark.notebook
NOTEBOOKS = sorted(package_data_path("book/experiments").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_help_explains_every_parameter_and_no_output_is_kept(path):
    cells = json.loads(path.read_bytes())["cells"]
    assert not any(cell.get("outputs") for cell in cells)
    (cell,) = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
    defined = [line.target.id for line in ast.parse("".join(cell["source"])).body]
    explained = pytest.importorskip("papermill").inspect_notebook(path)
    assert [name for name, about in explained.items() if about["help"]] == defined


def test_one_notebook_runs_and_the_other_reports(tmp_path):
    settings = {"datasets": "[era, esl]", "methods": "lpc_u,frank_hall", "out": "mine"}
    run_notebook("run_experiment", tmp_path, **settings, repeats=1, folds=2, bins=3, n_jobs=1)
    results = read_results(tmp_path / "mine")
    assert len(results) == 8 and len(results.attrs["record"]["datasets"]["era"]["class_sizes"]) == 3
    report = json.dumps(run_notebook("report_results", tmp_path, results="mine", beside_paper="no"))
    assert "image/png" in report and "beside_paper: False" in report
    assert r"LPC-U & F\&H" in (tmp_path / "mine/tables/c_index.tex").read_text()
    assert "±" in (tmp_path / "mine/tables/u_index.md").read_text(encoding="utf-8")
    assert "hold no parameters chosen" in "".join(map(str, outputs_of(json.loads(report))))


def outputs_of(notebook):
    return [output for cell in notebook["cells"] for output in cell.get("outputs", [])]


def test_the_report_shows_what_a_search_of_ones_own_module_chose(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from sklearn.linear_model import Ridge\n"
        "from sklearn.model_selection import GridSearchCV\n"
        "tuned = GridSearchCV(Ridge(), {'alpha': [1.25e-07, 1e6]})\n"
    )
    settings = {"datasets": "esl", "methods": "frank_hall,mine:tuned", "repeats": 1, "folds": 2}
    run_notebook("run_experiment", tmp_path, **settings, n_jobs=1, raw="true", max_rows=200)
    shown = outputs_of(run_notebook("report_results", tmp_path))[-1]["data"]["text/html"]
    assert re.findall(r">([^<>]*)</td>", shown) == ["esl", "alpha", "1.25e-07", "2"]


def test_notebooks_are_copied_out_without_overwriting_edits(tmp_path, capsys):
    for _ in range(2):
        main(["notebooks", str(tmp_path)])
    assert sorted(path.name for path in tmp_path.iterdir()) == [path.name for path in NOTEBOOKS]
    (tmp_path / "run_experiment.ipynb").write_text("edited")
    with pytest.raises(SystemExit):
        main(["notebooks", str(tmp_path)])
    assert "run_experiment.ipynb is there and differs" in capsys.readouterr().err
    assert (tmp_path / "run_experiment.ipynb").read_text() == "edited"


@pytest.mark.notebook
def test_text_that_looks_like_a_number_can_be_passed_raw(tmp_path):
    right = pd.DataFrame(
        {"x": [*range(20)] * 2, "1.1": [0, 1] * 20, "1.10": ([0] * 10 + [1] * 10) * 2}
    )
    with pd.ExcelWriter(tmp_path / "t.xlsx") as workbook:
        for name in ("03", "01", "02"):
            (right if name == "03" else right[["1.1", "x"]]).to_excel(
                workbook, sheet_name=name, index=False
            )
    typed = "-p path t.xlsx -r sheet 03 -r target 1.10 -r out 2024_03 -p methods frank_hall"
    notebook = str(package_data_path("book/experiments/rank_table.ipynb"))
    command = [sys.executable, "-m", "papermill", notebook, "out.ipynb", *typed.split()]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert pd.read_csv(tmp_path / "2024_03" / "rank_table.csv")["c_index"][0] > 0.95


@pytest.mark.parametrize("number", [3, 0, 202403, 1.1, -1.5, 1000.0])
def test_a_number_whose_spelling_is_lost_is_refused(number):
    with pytest.raises(ValueError, match="-r sheet"):
        as_typed(number, "sheet")


def test_a_value_with_one_spelling_is_accepted():
    values = ["03", True, -999, None, [1, 2]]
    assert [as_typed(value, "x") for value in values] == ["03", "True", "-999", None, [1, 2]]
