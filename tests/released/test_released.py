"""What each release offered and stored still works. Every folder beside this file is one."""

import importlib
import inspect
import json
import pickle
import shutil
import zipfile
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mprank._core.released import MOVED, RELEASES
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from support import graded_rows

import mprank
from mprank import ThresholdClassifier, load_ranker
from mprank._core.files import shipped
from mprank.experiment import read_results, run, summarize

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/public.json"))
SAVED = [path for folder in FOLDERS for path in sorted(folder.glob("rankers/*.mprank"))]
each_release = pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)
other_versions = pytest.mark.filterwarnings("ignore:.*was saved under other versions")


def offered(folder, part):
    return json.loads((folder / "public.json").read_bytes())[part]


@each_release
def test_every_name_takes_its_arguments_in_their_order(folder):
    for address, arguments in offered(folder, "names").items():
        module, name = address.split(":")
        module = importlib.import_module(module)
        assert name.split(".")[0] in module.__all__, address
        item = reduce(getattr, name.split("."), module)
        if arguments:
            now = {k: p for k, p in inspect.signature(item).parameters.items() if k != "self"}
            by_position = [k for k, p in now.items() if p.kind == p.POSITIONAL_OR_KEYWORD]
            assert set(arguments) <= set(now), address
            assert by_position[: len(arguments)] == arguments[: len(by_position)], address
            assert all(now[k].default is not now[k].empty for k in set(now) - set(arguments))


@each_release
def test_every_notebook_parameter_is_still_there(folder):
    papermill = pytest.importorskip("papermill")
    for name, parameters in offered(folder, "notebooks").items():
        assert set(parameters) <= set(
            papermill.inspect_notebook(shipped(f"book/experiments/{name}"))
        )


@each_release
def test_the_private_names_in_its_notebooks_and_chapters_import(folder):
    lines = (folder / "private_imports.txt").read_text().splitlines()
    assert lines
    for _, module, _, *names in (line.replace(",", "").split() for line in lines):
        assert all(hasattr(importlib.import_module(module), name) for name in names), module


@pytest.mark.parametrize("old", MOVED)
def test_a_moved_module_answers_to_its_old_name(old):
    assert importlib.import_module(old).__name__ == old


@other_versions
@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def test_a_saved_estimator_gives_its_recorded_predictions(path):
    with zipfile.ZipFile(path) as archive:
        about = json.loads(archive.read("about.json"))
    assert about["versions"]["mprank"] in RELEASES
    for name, module in {"pandas": pd, "scikit-learn": importlib.import_module("sklearn")}.items():
        then, now = (
            [*map(int, v.split(".")[:2])] for v in (about["versions"][name], module.__version__)
        )
        if now < then:
            pytest.skip(f"saved under a later {name}, which nobody promises to read")
    table = pd.read_csv(path.parents[1] / "table.csv")
    expected = pd.read_csv(path.parents[1] / "predictions.csv")[path.stem]
    model = load_ranker(path)
    for each in (model, pickle.loads(pickle.dumps(model))):
        found = each.predict(table.drop(columns="grade"))
        assert list(found) == pytest.approx(expected.tolist(), abs=1e-7)
    if hasattr(model, "fit"):
        assert clone(model).fit(table.drop(columns="grade"), table["grade"]).classes_.size == 3


@each_release
def test_a_threshold_classifier_fitted_again_cuts_where_it_did(folder):
    table = pd.read_csv(folder / "table.csv")
    model = ThresholdClassifier(classes=["low", "mid", "high"])
    found = model.fit(table.drop(columns="grade"), table["grade"]).predict(
        table.drop(columns="grade")
    )
    assert found.tolist() == pd.read_csv(folder / "predictions.csv")["ThresholdClassifier"].tolist()


def test_a_parameter_that_was_added_later_takes_its_default():
    model = mprank.RankSVM().fit(*graded_rows())
    del model.tol
    assert pickle.loads(pickle.dumps(model)).get_params() == mprank.RankSVM().get_params()


def test_an_old_threshold_classifier_still_cuts_its_classifiers_labels():
    X, y = graded_rows()
    model = ThresholdClassifier(LogisticRegression()).fit(X, y)
    del model._cuts_predictions
    model.thresholds_ = np.array([0.5, 1.5, 2.5])
    old = pickle.loads(pickle.dumps(model))
    assert (old.predict(X) == old.estimator_.predict(X)).all()


@each_release
def test_its_result_folder_opens_whole_and_can_be_run_into(folder, tmp_path):
    out = shutil.copytree(folder / "results", tmp_path / "results")
    old = read_results(out)
    pd.testing.assert_frame_equal(old, pd.read_csv(out / "results.csv"), check_dtype=False)
    assert summarize(old).shape == (1, 2) and old.attrs["record"]["rows"] == 4
    settings = {"repeats": 1, "folds": 2, "out": out, "n_jobs": 1, "progress": False}
    with pytest.warns(UserWarning, match="computed again"):
        new = run("esl", ["frank_hall", "rank_svm"], **settings)
    np.testing.assert_allclose(new["c_index"], old["c_index"], atol=5e-4)
    (kept,) = (folder / "results" / "runs").glob("*.csv")
    assert read_results(out / "runs" / kept.name).equals(old)


@pytest.mark.notebook
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "path",
    [p for folder in FOLDERS for p in sorted(folder.glob("notebooks/*"))],
    ids=lambda p: p.stem,
)
def test_a_notebook_that_was_copied_out_still_runs(path, tmp_path):
    papermill = pytest.importorskip("papermill")
    parameters = {"datasets": "esl", "learners": "logistic", "folds": 2, "out": "out"}
    parameters |= {"bends": "none"} if path.stem == "non_competence" else {}
    papermill.execute_notebook(path, None, parameters, cwd=tmp_path, progress_bar=False)
    results = pd.read_csv(tmp_path / "out" / f"{path.stem}.csv")
    assert results.filter(["c_index", "frank_hall"]).min(axis=None) > 0.9
