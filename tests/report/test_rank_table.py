import base64
import contextlib
import csv
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from report.tables import without_figures
from sklearn.metrics import roc_auc_score
from support import graded_rows, run_notebook

from mprank import FrankHallRanker, load_ranker
from mprank.datasets import read_table
from mprank.metrics import c_index
from mprank.rankers._methods import NamedMethod
from mprank.report import _methods, _rank_table, rank_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

GRADES = ["none", "mid", "high"]
QUICK = {"classes": GRADES, "methods": "proportional_odds", "folds": 2, "out": None}
SCRIPT, DOLLARS = "<script>alert(1)</script>", r"$\bad$ & <b>"


def cases(n_rows=90, seed=0):
    X, y = graded_rows(n_rows, 2, 3, noise=0.7, seed=seed)
    random = np.random.default_rng(seed + 100)
    table = pd.DataFrame(X.round(2), columns=["wear", "heat"])
    return table.assign(site=random.choice(["north", "south"], n_rows), risk=np.take(GRADES, y))


@pytest.fixture
def run(tmp_path):
    def run(table, new=None, target="risk", **parameters):
        table.to_csv(tmp_path / "graded.csv", index=False)
        if new is not None:
            parameters["rank"] = tmp_path / "new.csv"
            parameters["rank"].write_text(new, encoding="utf-8")
        return rank_table(tmp_path / "graded.csv", target, **QUICK | parameters)

    return run


NEW_ROWS = [
    ["id", "=note", "Heat", "wear", "site", "score"],
    ["007", "=1+1", "0,50", "-2,50", "NORTH", "-1"],
    ["008", "+44 20", "1,0", "3,00", "south", "-"],
    ["009", "-3", "n/a", "0,1", "east", "2"],
    ["010", "@home", "", "1", "", "3"],
    ["011", f" {SCRIPT} é", "-1", "-1", "south ", "4"],
]


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    table = cases().replace({"high": DOLLARS, "mid": "=mid"})
    table.loc[[3, 5], "risk"] = ["", "n/a"]
    table.loc[table["risk"] == "none", "risk"] = "None "
    table.insert(0, "id", [f"{i:03d}" for i in range(90)])
    table.assign(**{SCRIPT: 1, DOLLARS: table["heat"] ** 2}).to_excel(
        folder / "graded.xlsx", index=False, engine="openpyxl"
    )
    rows = [[*row, cell] for row, cell in zip(NEW_ROWS, [DOLLARS, *"11111"], strict=True)]
    (folder / "new.csv").write_text("\n".join(map(";".join, rows)), encoding="utf-16")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with contextlib.chdir(folder.parent):
        report = rank_table(
            folder / "graded.xlsx",
            "Risk",
            classes=["none", "=mid", DOLLARS],
            methods="frank_hall,rank_svm",
            folds=3,
            rank=folder / "new.csv",
            out=folder,
        )
    assert all(path.read_bytes() == content for path, content in before.items())
    return report, folder


def test_what_was_read_is_accounted_for(full):
    report, folder = full
    assert report.set_aside == [5, 7]
    assert "2 rows were set aside" in (folder / "report.html").read_text(encoding="utf-8")
    assert report.columns["use"].tolist() == [
        *("left out: like an id", "feature", "feature", "feature", "target"),
        *("left out: constant", "feature"),
    ]
    assert report.columns.loc[["wear", "site"], "read as"].tolist() == ["number", "text"]
    assert re.search("'id' looks like an id.*'site' has 'east'", " ".join(report.warnings))
    record = json.loads((folder / "rank_table.json").read_bytes())
    assert all((folder / name).is_file() for name in record["files"]) and len(record["files"]) == 6


def test_the_figures_agree_with_counting_pairs(full):
    report, _ = full
    y, score = report.held_out["grade"].cat.codes.to_numpy(), report.held_out["score"].to_numpy()
    in_order = np.sign(score[:, None] - score)[y[:, None] > y]
    best = report.comparison.iloc[0]
    assert best.low < best.c_index == pytest.approx((in_order.mean() + 1) / 2)
    assert report.comparison["c_index"].is_monotonic_decreasing
    assert report.pair_auc.iloc[0, 1] == pytest.approx(roc_auc_score(y[y < 2], score[y < 2]))
    assert report.importance.index[0] == "wear" and abs(report.importance["site"]) < 0.03


def test_the_ranked_file_keeps_its_cells_and_starts_no_formula(full):
    with open(full[1] / "ranked.csv", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert (
        header[:9] == ["rank", "mprank_score", "predicted_grade", "id", "'=note"] + NEW_ROWS[0][2:]
    )
    assert [row[0] for row in rows] == list("12345")
    assert [row[3] for row in rows] == ["008", "010", "009", "011", "007"]
    assert [rows[i][2] for i in (0, 2, 4)] == [DOLLARS, "'=mid", "none"]
    expected = [[id, "'" * (note[0] in "=+-@") + note, *rest] for id, note, *rest in NEW_ROWS[1:]]
    assert sorted(row[3:9] for row in rows) == expected


def test_the_page_holds_text_as_text_and_needs_no_network(full):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    page = (full[1] / "report.html").read_text(encoding="utf-8")
    parser.feed(page)
    assert not {"script", "link", "a", "b", "iframe"} & {tag for tag, _ in tags}
    assert SCRIPT in texts and DOLLARS in texts
    assert "://" not in page and str(full[1]) not in page
    images = [attributes["src"] for _, attributes in tags if "src" in attributes]
    drawings = [base64.b64decode(i.removeprefix("data:image/svg+xml;base64,")) for i in images]
    named = [DOLLARS in "".join(ElementTree.fromstring(d).itertext()) for d in drawings]
    assert sum(named) == 7  # gains, lift, calibration, pairs, scores, importance and one effect


def test_the_saved_ranker_ranks_the_file_again(full, tmp_path):
    _, folder = full
    ranker = load_ranker(folder / "ranker.mprank")
    with pytest.warns(UserWarning, match="'east'"):
        ranked = ranker.rank_file(folder / "new.csv", tmp_path / "again.csv")
        scores = ranker.predict(read_table(folder / "new.csv"))
    assert (tmp_path / "again.csv").read_bytes() == (folder / "ranked.csv").read_bytes()
    assert sorted(scores, reverse=True) == ranked["mprank_score"].tolist()
    with pytest.raises(FileExistsError):
        ranker.rank_file(folder / "new.csv", folder / "new.csv")
    with pytest.raises(ValueError, match="DataFrame"):
        ranker.predict([[1, 2]])


def test_each_row_is_scored_by_a_fit_that_did_not_see_it(run):
    table = cases()
    report = run(table, methods="frank_hall")
    X, y = table.drop(columns="risk"), table["risk"]
    test = report.held_out["fold"].to_numpy() == 0
    by_hand = FrankHallRanker(classes=GRADES).fit(X[~test], y[~test]).predict(X[test])
    assert np.corrcoef(by_hand, report.held_out["score"][test])[0, 1] == pytest.approx(1, abs=1e-9)
    final = FrankHallRanker(classes=GRADES).fit(X, y)
    np.testing.assert_allclose(report.ranker.predict(X), final.predict(X))
    assert report.warnings == []


def test_the_verdict_tells_a_real_lead_from_luck_and_from_noise(run):
    table = cases(300)
    assert "not shown to be better" in run(table, methods="lpc_u,lpc_w").verdict
    bent = table.assign(wear=(table["wear"] + 4) * np.resize([1, -1], 300))
    report = run(bent, methods="proportional_odds,rank_boost")
    assert re.match("(?s)RankBoost ranks best.*really better than each", report.verdict)
    noise = table.assign(risk=cases(300, seed=1)["risk"])
    assert run(noise).verdict.startswith("No method is shown to rank better than chance")


def test_groups_stay_in_one_fold_and_count_as_one_case(run):
    people = cases(30).assign(patient=[f"p{i}" for i in range(30)])
    visits = people.loc[people.index.repeat(8)]
    visits = visits.assign(heat=visits["heat"] + np.arange(240) / 1e6)
    grouped = run(visits, group="patient", folds=3)
    loose = run(visits, leave_out="patient", keep="patient,wear")
    assert grouped.held_out.groupby(visits["patient"].to_numpy())["fold"].nunique().max() == 1
    assert "patient" not in grouped.ranker.feature_names_in_
    wide, narrow = (r.comparison.eval("high - low").iloc[0] for r in (grouped, loose))
    assert wide > 2 * narrow
    assert not grouped.warnings


def test_ids_are_left_out_and_leaks_lead_the_verdict(run):
    table = cases()
    y = table["risk"].map(GRADES.index)
    random = np.random.default_rng(0)
    table = table.assign(
        line=random.permutation(90),
        customerId=random.integers(40, size=90),
        price=random.choice(10**6, 90, replace=False),
        payout=-y + random.random(90),
        team=y.map({0: 5, 1: 9, 2: 1}),
        label=table["risk"].str[0],
    )
    report = run(table)
    text = " ".join(report.warnings)
    assert re.findall(r"'(\w+)' looks like an id", text) == ["line"]
    assert report.columns.loc[["customerId", "price"], "use"].tolist() == ["group", "feature"]
    assert re.findall(r"'(\w+)' may give the grade away", text) == ["payout", "team", "label"]
    assert "may be too good" in report.verdict.splitlines()[0]


def test_a_numeric_target_is_binned_or_taken_in_its_order(run):
    table = cases().assign(
        risk=lambda table: table["wear"].rank(method="first").mask(table.index < 1)
    )
    binned = run(table, classes=None, bins="3")
    assert binned.set_aside == [2]
    assert binned.held_out["grade"].value_counts().between(29, 30).all()
    assert c_index(binned.held_out["grade"], table["risk"].dropna()) == 1
    halves = cases().assign(risk=lambda t: t["risk"].map({"none": -1, "mid": 2.5, "high": 10}))
    assert run(halves, classes=None).ranker.classes_.tolist() == ["-1", "2.5", "10"]
    assert run(halves, classes="10,2.5,-1").ranker.classes_.tolist() == ["10", "2.5", "-1"]


def test_an_ordered_parquet_column_needs_no_classes(tmp_path):
    table = cases().astype({"risk": pd.CategoricalDtype(GRADES, ordered=True), "site": "category"})
    table.to_parquet(tmp_path / "graded.parquet")
    report = rank_table(tmp_path / "graded.parquet", "risk", **QUICK | {"classes": None})
    assert report.ranker.classes_.tolist() == GRADES


def test_an_order_that_parquet_has_lost_needs_classes(tmp_path):
    table = cases().assign(risk=lambda t: 3 - t["risk"].map(GRADES.index))
    table.astype({"risk": pd.CategoricalDtype([3, 2, 1], ordered=True)}).to_parquet(tmp_path / "a")
    with pytest.raises(ValueError, match="give classes"):
        rank_table(tmp_path / "a", "risk", **QUICK | {"classes": None})
    report = rank_table(tmp_path / "a", "risk", **QUICK | {"classes": "3,2,1"})
    assert report.ranker.classes_.tolist() == ["3", "2", "1"] and not report.warnings


def test_the_second_file_is_read_in_the_light_of_the_first(run):
    table = cases().assign(doors=np.resize(["2", "4", "5+"], 90), ok=np.resize([True, False], 90))
    days = pd.Series(pd.date_range("2024-01-01", periods=90))
    new = "wear,heat,site,doors,ok,day\n0.5,0.5,north,4,TRUE,01/02/2024\n"
    report = run(table.assign(day=days.dt.strftime("%d/%m/%Y")), new, text="doors")
    row = table.iloc[[0]].assign(wear=0.5, heat=0.5, site="north", doors="4", day=days[31])
    assert report.ranked["score"].tolist() == report.ranker.predict(row).tolist()
    assert "read with day_first=True" in report.warnings[-1]


def test_a_method_that_fails_is_named_and_the_others_finish(run, monkeypatch):
    monkeypatch.setitem(
        _methods.METHODS, "lpc_u", NamedMethod("", FrankHallRanker, {"classes": [7, 8]})
    )
    report = run(cases(), methods="lpc_u,proportional_odds")
    assert report.comparison.index.tolist() == ["proportional_odds"]
    assert "lpc_u failed" in report.warnings[0]


def test_every_method_runs_on_a_small_table_with_a_class_of_one_row(run):
    table = cases(24)
    table.loc[0, "risk"] = "top"
    report = run(table, classes=[*GRADES, "top", "unused"], methods=list(_methods.METHODS))
    assert set(report.comparison.index) == set(_methods.METHODS)
    assert "No row has the class 'unused'" in report.warnings[0]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"target": ""}, "target is empty"),
        ({"target": "risc"}, "Did you mean 'risk'"),
        ({"classes": None}, "no stated order"),
        ({"classes": "none,mid"}, "'high', first in row .*not among the classes"),
        ({"classes": "none;mid;high"}, "at least two"),
        ({"classes": "none,mid,high,High"}, "twice"),
        ({"bins": 3}, "not both"),
        ({"classes": None, "bins": 3}, "bins needs numbers"),
        ({"classes": None, "bins": 1}, "bins must be"),
        ({"classes": None, "bins": 1000}, "limited to 256"),
        ({"classes": None, "target": "wear"}, "Give bins=5"),
        ({"leave_out": "nowhere"}, "leave_out names 'nowhere'"),
        ({"leave_out": "risk"}, "is the target"),
        ({"keep": "nowhere"}, "keep names 'nowhere'"),
        ({"keep": "site", "group": "site"}, "keep names 'site', which is the group"),
        ({"label": "nowhere"}, "label names 'nowhere'"),
        ({"weight_type": "sampling"}, "needs a column of weights"),
        ({"weight": "wear", "weight_type": "survey"}, "weight_type is 'survey'"),
        ({"leave_out": "wear,heat,site"}, "No column is left"),
        ({"group": "site", "folds": 3}, "needs as many groups"),
        ({"methods": "forest"}, "methods must be among"),
        ({"folds": "two"}, "folds must be"),
        ({"folds": 31}, "needs two classes of at least 31"),
        ({"seed": -1}, "seed must be"),
        ({"leaveout": "site"}, "no parameter 'leaveout'"),
        ({"day_first": "perhaps"}, "day_first must be"),
        ({"new": "wear,site\n1,north\n"}, r"new.csv: .*lack the column\(s\) 'heat'"),
        ({"new": "wear,heat,site\n1,hot,north\n"}, "needs a finite number but has 'hot' in row 2"),
        ({"new": "wear,heat,site\n1,inf,north\n"}, "needs a finite number"),
        ({"new": "1,2,north\n3,4,south\n"}, "rank_header_row="),
    ],
)
def test_bad_input_is_refused_before_any_work(run, tmp_path, monkeypatch, parameters, message):
    monkeypatch.delattr(_rank_table, "analyse")
    with pytest.raises(ValueError, match=message):
        run(cases(), out=tmp_path / "out", **parameters)
    assert not (tmp_path / "out").exists()


def test_only_an_earlier_report_is_ever_overwritten(run, tmp_path, monkeypatch):
    without_figures(monkeypatch)
    out, new = tmp_path / "out", "wear,heat,site\n1,2,north\n"
    run(cases(), new, out=out)
    ranked = (out / "ranked.csv").read_bytes()
    with pytest.raises(ValueError, match="would overwrite an input"):
        run(cases(), out=out, rank=out / ".." / "out" / "ranked.csv")
    assert "ranked.csv in this folder is from an earlier run" in run(cases(), out=out).warnings[0]
    assert (out / "ranked.csv").read_bytes() == ranked
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(ValueError, match="not from an earlier report"):
        run(cases(), out=tmp_path)
    with pytest.raises(ValueError, match="no folder that can be written"):
        run(cases(), out=tmp_path / "report.html")


@pytest.mark.notebook
@pytest.mark.filterwarnings("default")
def test_the_notebook(tmp_path):
    cases().to_csv(tmp_path / "graded.csv", index=False)
    files = {"path": "graded.csv", "rank": "graded.csv", "out": "report"}
    settings = {"target": "risk", "classes": "[none, mid, high]", "methods": "lpc_u", "folds": 2}
    notebook = run_notebook("rank_table", tmp_path, **files, **settings)
    assert "LPC-U has C = " in notebook.cells[-1].outputs[0].data["text/html"]
    assert len(pd.read_csv(tmp_path / "report" / "ranked.csv")) == 90
