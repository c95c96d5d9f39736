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
import sklearn
from packaging.version import Version
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from support import graded_rows

import mprank
from mprank import ThresholdClassifier, load_ranker, save_ranker
from mprank._core.files import package_data_path
from mprank._core.migrations import EARLIER_RELEASES, MOVED_MODULES, RENAMED_CLASSES
from mprank.experiment import read_results, run, summarize
from mprank.rankers._unpickling import RestrictedUnpickler

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/public.json"))
SAVED = [path for folder in FOLDERS for path in sorted(folder.glob("**/rankers/*.mprank"))]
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
            papermill.inspect_notebook(package_data_path(f"book/experiments/{name}"))
        )


def skip_if_saved_under_later_libraries(path):
    with zipfile.ZipFile(path) as archive:
        versions = json.loads(archive.read("about.json"))["versions"]
    assert versions["mprank"] in EARLIER_RELEASES
    for name, now in {"pandas": pd.__version__, "scikit-learn": sklearn.__version__}.items():
        if Version(now).release[:2] < Version(versions[name]).release[:2]:
            pytest.skip(f"saved under a later {name}, which nobody promises to read")


@pytest.mark.parametrize("module", [name for name in MOVED_MODULES if name.startswith("mprank")])
def test_each_moved_module_is_needed_by_a_saved_file(module):
    assert any(module.encode() in zipfile.Path(p, "ranker.pickle").read_bytes() for p in SAVED)


@pytest.mark.parametrize(("old", "new"), RENAMED_CLASSES.items())
def test_each_renamed_class_loads_under_its_old_name(old, new):
    found = RestrictedUnpickler(b"", set()).find_class(*old.rsplit(".", 1))
    assert f"{found.__module__}.{found.__name__}" == new


@other_versions
@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def test_a_saved_estimator_gives_its_recorded_predictions(path, tmp_path):
    skip_if_saved_under_later_libraries(path)
    table = pd.read_csv(path.parents[1] / "table.csv")
    expected = pd.read_csv(path.parents[1] / "predictions.csv")[path.stem]
    X = table.drop(columns="grade")
    if "day" in X:
        X["day"] = pd.to_datetime(X["day"])
    model = load_ranker(path)
    save_ranker(model, tmp_path / "again.mprank")
    for each in (model, load_ranker(tmp_path / "again.mprank")):
        found = each.predict(X).reshape(len(X), -1)[:, 0]  # of a label ranker, the first label
        assert list(found) == pytest.approx(expected.tolist(), abs=1e-7)
    if hasattr(model, "fit"):
        assert clone(model).fit(X, table["grade"]).classes_.size == 3


@other_versions
@each_release
@pytest.mark.parametrize("name", ["FrankHallClassifier", "LPCClassifier"])
def test_a_saved_classifier_follows_scikit_learns_class_order(folder, name):
    skip_if_saved_under_later_libraries(path := folder / "rankers" / f"{name}.mprank")
    model, X = load_ranker(path), pd.read_csv(folder / "table.csv").drop(columns="grade")
    assert model.classes_.tolist() == ["high", "low", "mid"]
    assert model.class_probabilities(X).columns.tolist() == ["low", "mid", "high"]
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()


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
    pd.testing.assert_frame_equal(
        old, pd.read_csv(out / "results.csv", dtype={"split": str}), check_dtype=False
    )
    assert summarize(old).shape == (1, 2) and old.attrs["record"]["rows"] == 4
    settings = {"repeats": 1, "folds": 2, "out": out, "n_jobs": 1, "progress": False}
    with pytest.warns(UserWarning, match="computed again"):
        new = run("esl", ["frank_hall", "rank_svm"], **settings)
    np.testing.assert_allclose(new["c_index"], old["c_index"], atol=5e-4)
    (kept,) = (folder / "results" / "runs").glob("*.csv")
    assert read_results(out / "runs" / kept.name).equals(old)
