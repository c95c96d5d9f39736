import json
import shutil
import subprocess
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mprank.experiment import paper_table, read_results, run
from mprank.metrics._scorer import _GAINS, _LOSSES

AWKWARD = ["[F&H]_1 100%", r"*a\b {c} #$~^", "<b>x</b> | `y` -- Müller\nagain"]


def results(levels, datasets=("one", "two"), measure="c_index", repeats=2, folds=5, seed=0):
    """Folds whose measure is the method's level, plus the fold's difficulty, plus noise."""
    rng = np.random.default_rng(seed)
    rows = [
        (dataset, method, repeat, fold, level + 0.01 * fold + rng.normal(scale=0.01))
        for dataset in datasets
        for method, level in levels.items()
        for repeat, fold in np.ndindex(repeats, folds)
    ]
    return pd.DataFrame(rows, columns=["dataset", "method", "repeat", "fold", measure])


def cells(table, row=2):
    return table.markdown.splitlines()[row].strip("| ").split(" | ")


@pytest.mark.parametrize("reference", [None, "b"])
@pytest.mark.parametrize("seed", range(3))
def test_pvalues_are_scipys_t_rescaled_and_statsmodels_holm(reference, seed):
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    rows = results({"a": 0.8, "b": 0.81, "c": 0.83, "d": 0.79}, ["one"], seed=seed)
    by_method = {name: part["c_index"].to_numpy() for name, part in rows.groupby("method")}
    pairs = [pair for pair in combinations("abcd", 2) if not reference or reference in pair]
    plain = np.array([stats.ttest_rel(by_method[a], by_method[b]).statistic for a, b in pairs])
    raw = 2 * stats.t.sf(np.abs(plain) / np.sqrt(1 + 2 * 5 / 4), 9)  # 1 + repeats k / (k - 1)
    expected = dict(zip(pairs, multitest.multipletests(raw, method="holm")[1], strict=True))
    found = paper_table(rows.sample(frac=1, random_state=0), reference=reference).pvalues.loc["one"]
    anchor = reference or "c"
    assert np.isnan(found[anchor])
    for method, p in found.drop(anchor).items():
        assert p == pytest.approx(expected[tuple(sorted([method, anchor]))])


def test_cells_hold_mean_std_bold_and_marks():
    rows = results({"poor": 0.6, "fair": 0.7, "good": 0.8})
    twin = rows[rows["method"] == "good"].assign(method="twin")
    rows = pd.concat([rows, twin])
    first = rows.query("dataset == 'one' and method == 'poor'")["c_index"]
    table = paper_table(rows)
    _, poor, _, good, same = cells(table)
    assert poor == f"{first.mean():.3f} ± {first.std():.3f} •"
    assert good == same and good.startswith("**") and "•" not in good
    assert cells(table, 4) == ["Average rank", "4.00", "3.00", "1.50", "1.50"]
    assert "5-fold cross-validation repeated 2 times" in table.latex
    against = cells(paper_table(rows, reference="fair", digits=1))
    assert against[1:4] == ["0.6 ± 0.0 •", "0.7 ± 0.0", "**0.8** ± 0.0 ◦"]


def test_a_loss_is_best_when_lowest():
    table = paper_table(results({"a": 0.2, "b": 0.5}, measure="mae"), "mae")
    assert cells(table)[1].startswith("**") and cells(table)[2].endswith("•")
    assert "lower is better" in table.markdown and cells(table, 4)[1] == "1.00"


def test_the_direction_of_every_metric_is_known_and_a_strange_one_is_refused():
    for metric in (*_GAINS, *_LOSSES):
        rows = results({"a": 0.2}, ["one"], "mine", repeats=1, folds=2)
        rows.attrs["record"] = {"metrics": {"mine": metric.__name__}}
        assert paper_table(rows, "mine").higher_is_better == (metric in _GAINS)
    rows.attrs.clear()
    with pytest.raises(ValueError, match="higher_is_better"):
        paper_table(rows, "mine")
    assert not paper_table(rows, "mine", higher_is_better=False).higher_is_better


def test_a_stored_run_records_the_metric_behind_a_column(tmp_path):
    settings = {"repeats": 1, "folds": 2, "n_jobs": 1, "progress": False}
    run("lev", "frank_hall", measures={"miss": "mae", "top": "ndcg@5"}, out=tmp_path, **settings)
    assert not paper_table(read_results(tmp_path), "miss").higher_is_better
    assert paper_table(read_results(tmp_path), "top").higher_is_better
    record = read_results(tmp_path).attrs["record"]
    del record["metrics"]  # as in 0.2
    (tmp_path / "results.json").write_text(json.dumps(record))
    assert not paper_table(read_results(tmp_path), "miss").higher_is_better


def test_names_stay_text_in_markdown():
    parser = pytest.importorskip("markdown_it").MarkdownIt().enable("table")
    table = paper_table(results(dict.fromkeys(AWKWARD, 0.5), AWKWARD))
    inline = [token.children for token in parser.parse(table.markdown) if token.type == "inline"]
    read = ["".join(part.content for part in parts if part.type == "text") for parts in inline]
    assert read[1:4] == read[4:16:4] == [" ".join(name.split()) for name in AWKWARD]


def test_names_stay_text_in_latex():
    lines = paper_table(results({"a": 0.5, AWKWARD[0]: 0.5}, AWKWARD[1:2])).latex.splitlines()
    assert r"Data set & a & {[}F\&H]\_1 100\% \\" in lines
    assert any(line.startswith(r"{*}a\textbackslash{}b \{c\} \#\$\text") for line in lines)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_and_fits_the_page(tmp_path):
    wide = results(dict.fromkeys([*AWKWARD, *"abcde"], -0.5), AWKWARD)
    tables = paper_table(wide, reference=AWKWARD[1]), paper_table(results({"a": 1}, ["one"]))
    (tmp_path / "paper.tex").write_text(
        "\\documentclass{article}\\usepackage{booktabs,graphicx}\\begin{document}\n"
        + "".join(table.latex for table in tables)
        + "\\end{document}",
        encoding="utf-8",
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout


@pytest.mark.parametrize(
    ("query", "settings", "message"),
    [
        ("fold >= 0", {"reference": "c"}, "none of the methods: 'a', 'b'"),
        ("fold >= 0", {"alpha": 5}, "between 0 and 1"),
        ("fold == 0", {}, "one fold of 'one'"),
        ("fold > 0 or method == 'a'", {}, "missing for b"),
    ],
)
def test_mistakes_are_named(query, settings, message):
    with pytest.raises(ValueError, match=message):
        paper_table(results({"a": 0.5, "b": 0.6}).query(query), **settings)
