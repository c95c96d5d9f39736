"""The studies of other aggregations and better members: their methods, reruns and tables."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC
from support import graded_rows, run_notebook

from mprank import FrankHallRanker, LPCRanker
from mprank._core.files import package_data_path
from mprank.datasets import names
from mprank.experiment import recorded, run

PAIRS = np.column_stack(np.triu_indices(4, k=1))


def defined_by(notebook, *tags):
    scope = {"__name__": __name__}
    for cell in json.loads(package_data_path(f"book/experiments/{notebook}.ipynb").read_bytes())[
        "cells"
    ]:
        if set(tags) & set(cell["metadata"].get("tags", [])):
            exec("".join(cell["source"]), scope)
    return scope


@pytest.fixture(scope="module")
def rules():
    return defined_by("aggregation", "rules")


@pytest.fixture(scope="module")
def members():
    return defined_by("better_members", "imports", "calibrated", "one-vs-rest")


@pytest.mark.parametrize(
    ("study", "tags"),
    [
        ("aggregation", {"coupling", "competence", "borda", "all-rules"}),
        ("better_members", {"calibrated", "one-vs-rest"}),
    ],
)
def test_a_chapter_shows_the_code_that_its_study_ran(study, tags):
    chapter = package_data_path(f"book/{study.replace('_', '-')}.md").read_text(encoding="utf-8")
    cells = json.loads(package_data_path(f"book/experiments/{study}.ipynb").read_bytes())["cells"]
    shown = [
        "".join(cell["source"]) for cell in cells if tags & {*cell["metadata"].get("tags", [])}
    ]
    assert len(shown) == len(tags)
    assert all(code.replace("\n\n\n", "\n\n") in chapter for code in shown)


def test_consistent_votes_give_back_the_probabilities_and_the_expected_class(rules):
    chances = np.random.default_rng(0).dirichlet(np.ones(4), 50)
    votes = chances[:, PAIRS[:, 1]] / chances[:, PAIRS].sum(axis=2)
    np.testing.assert_allclose(rules["couple"](votes, PAIRS), chances)
    np.testing.assert_allclose(rules["by_competence"](votes, PAIRS), chances @ range(4))


@pytest.mark.parametrize("ranker", [FrankHallRanker, LPCRanker])
def test_no_rule_lets_a_score_depend_on_other_rows(rules, ranker):
    X, y = graded_rows()
    X = X.round()  # so that rows repeat, and ranks tie
    model = ranker().fit(X, y)
    for name, rule in rules["fit_rules"](model, X, y).items():
        alone = [rule(model.member_scores(row[None]))[0] for row in X[:20]]
        np.testing.assert_allclose(alone, rule(model.member_scores(X))[:20], err_msg=name)


def test_calibration_agrees_with_scikit_learn(members):
    X, y = graded_rows(n_classes=2)
    svm = LinearSVC().fit(X, y)
    peer = CalibratedClassifierCV(FrozenEstimator(svm)).fit(X, y)
    margins = svm.decision_function(X)[:, None]
    ours = FrankHallRanker(members["Calibrated"](members["RankSVM"]())).fit(margins, y)
    np.testing.assert_allclose(ours.predict(margins), peer.predict_proba(X)[:, 1], atol=2e-3)


def test_one_vs_rest_agrees_with_scikit_learn(members):
    X, y = graded_rows()
    peer = OneVsRestClassifier(LogisticRegression()).fit(X, y)
    ours = members["OneVsRest"](LogisticRegression()).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), peer.predict_proba(X) @ range(4))


@pytest.mark.parametrize(
    ("study", "method"), [("aggregation", "lpc_sum"), ("better_members", "lpc_u")]
)
def test_recorded_tables_cover_all_sets_on_the_folds_of_the_experiment(study, method):
    table = recorded(study)
    assert set(table["dataset"]) == set(names())
    assert table.groupby(["dataset", "fold"]).size().nunique() == 1
    stored = table[table["method"] == method].query("dataset == 'lev' and learner == 'logistic'")
    live = run("lev", "lpc_u", repeats=1, n_jobs=1, progress=False)
    np.testing.assert_allclose(stored["c_index"], live["c_index"][: len(stored)], atol=1e-3)


@pytest.mark.notebook
@pytest.mark.parametrize(
    ("study", "extra", "n_rows"),
    [("aggregation", {}, 2 * 12), ("better_members", {"test_rows": 1}, 6)],
)
def test_notebook_runs_from_any_folder(tmp_path, study, extra, n_rows):
    run_notebook(study, tmp_path, datasets="[esl]", learners="logistic", folds=2, **extra)
    folder = tmp_path / f"{study}_results"
    results = pd.read_csv(folder / f"{study}.csv")
    assert list(results) == list(recorded(study))
    assert len(results) == n_rows
    assert results["c_index"].min() > 0.9
    assert json.loads((folder / f"{study}.json").read_text())["parameters"]["datasets"] == ["esl"]
