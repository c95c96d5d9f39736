"""A resumed run gives what a new folder would, and a dying worker costs only its own method."""

import errno
import json
import os
import subprocess
import sys
import time

import filelock
import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import Fatal, graded_rows

from mprank import FrankHallRanker
from mprank.experiment import ExperimentError, Study, _origin, read_results, run, summarize

X, y = graded_rows()
DATA = {"mine": (X, y)}
QUICK = {"repeats": 1, "folds": 3, "n_jobs": 1, "progress": False}
ONE_WORKER = -10_000  # as in joblib, all cores but 9,999 means one process, which is quick to start
SCRIPT = """
import sys
from sklearn.base import BaseEstimator
from mprank.experiment import run

class Plain:
    def apply(self, X):
        import helpers
        return helpers.f(X)

class Mine(BaseEstimator):
    def __init__(self, how=None):
        self.how = how
    def fit(self, X, y):
        return self
    def predict(self, X):
        return self.how.apply(X)

methods = {"mine": Mine(Plain()), "ours": "frank_hall"}
run(["esl", "lev"], methods, repeats=1, folds=2, out="out", n_jobs=int(sys.argv[1]), progress=False)
"""


def test_an_edited_module_is_noticed_even_where_the_cheapest_fold_hides_it(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    found = []
    original = "X.sum(axis=1)"
    edited = "X.sum(axis=1) * (-1 if len(X) == 500 and X[0, 0] > 0 else 1)"
    # In the first run only the worker imports helpers.py.
    for rule, n_jobs in ((original, ONE_WORKER), (edited, 1)):
        (tmp_path / "helpers.py").write_text(f"def f(X):\n    return {rule}\n")
        command = [sys.executable, "script.py", str(n_jobs)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
        found.append(read_results(tmp_path / "out").set_index("method"))
    assert b"helpers.py has changed" in done.stderr
    assert found[0].loc["ours"].equals(found[1].loc["ours"])  # even the times
    before, after = (each.loc["mine", "c_index"].to_numpy() for each in found)
    assert (np.isclose(after, before) | np.isclose(after, 1 - before)).all() and after.min() < 0.5


class Outside(Ridge):
    """Depends on something that is neither a parameter nor a source file."""

    fits = 0

    def fit(self, X, y):
        Outside.fits += 1
        return super().fit(X, y)

    def predict(self, X):
        return float(os.environ["SIGN"]) * super().predict(X)


def test_one_fold_is_rechecked_and_a_hidden_change_recomputes_all(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGN", "1")
    first, fits = run(DATA, {"m": Outside()}, out=tmp_path, **QUICK), Outside.fits
    assert run(DATA, {"m": Outside()}, out=tmp_path, **QUICK).equals(first)
    assert Outside.fits == fits + 1
    monkeypatch.setenv("SIGN", "-1")
    with pytest.warns(UserWarning, match="'m' are computed again: a stored fold"):
        flipped = run(DATA, {"m": Outside()}, out=tmp_path, **QUICK)
    np.testing.assert_allclose(flipped["c_index"], 1 - first["c_index"])


@pytest.mark.filterwarnings("ignore:The stored results")
def test_pieces_of_different_runs_are_each_rechecked(tmp_path, monkeypatch):
    both = {"a": (X, y), "b": (X[::-1], y[::-1])}
    monkeypatch.setenv("SIGN", "1")
    run(both, {"m": Outside()}, out=tmp_path, **QUICK)
    monkeypatch.setenv("SIGN", "-1")
    run({"a": both["a"]}, {"m": Outside()}, out=tmp_path, **QUICK)
    assert run(both, {"m": Outside()}, out=tmp_path, **QUICK)["c_index"].max() < 0.5


@pytest.mark.filterwarnings("ignore:The stored results")
def test_closures_that_look_alike_share_nothing(tmp_path):
    def on_column(k):
        return FrankHallRanker(make_pipeline(FunctionTransformer(lambda X: X[:, [k]]), Ridge()))

    first = summarize(run(DATA, {"a": on_column(0), "b": on_column(2)}, out=tmp_path, **QUICK))
    again = summarize(run(DATA, {"a": on_column(2), "b": on_column(0)}, out=tmp_path, **QUICK))
    assert first.loc["mine", "a"] > first.loc["mine", "b"]
    assert again.loc["mine"].tolist() == first.loc["mine"].tolist()[::-1]


def test_other_source_code_of_the_same_version_recomputes(tmp_path, monkeypatch):
    first = run("lev", "frank_hall", out=tmp_path, **QUICK)
    monkeypatch.setattr("mprank.experiment._origin._source_digest", lambda: "corrected")
    with pytest.warns(UserWarning, match="other source code of this version of mprank"):
        again = run("lev", "frank_hall", out=tmp_path, **QUICK)
    assert (again["fit_seconds"] != first["fit_seconds"]).all()
    assert read_results(tmp_path).attrs["record"]["versions"]["mprank_source"] == "corrected"


def test_source_edited_after_the_import_is_not_taken_for_the_loaded_code(tmp_path, monkeypatch):
    (tmp_path / "module.py").write_text("edited = True")
    edit_time = (tmp_path / "module.py").stat().st_mtime
    monkeypatch.setattr(_origin, "PACKAGE", tmp_path)

    def digest_if_imported_at(seconds):
        monkeypatch.setattr(_origin, "_IMPORT_TIME", edit_time + seconds)
        return _origin._source_digest.__wrapped__()

    assert digest_if_imported_at(1) == digest_if_imported_at(2) != digest_if_imported_at(-1)


def test_a_study_resumes_by_the_same_rule(tmp_path):
    calls = []

    def study(sign):
        def measure(fold, learner):
            calls.append(sign)
            return [{"mean": sign * float(fold.X_test[:, 0].mean())}]

        loop = Study("s", {"folds": 4}, tmp_path, tmp_path / "cache")
        return loop.over_folds(measure, DATA, {"ridge": Ridge()})["mean"]

    first = study(1)
    assert study(1).equals(first) and study(-1).equals(-first)
    assert calls == [1] * 5 + [-1] * 4


def test_a_method_that_kills_its_worker_costs_only_itself(tmp_path):
    methods = {"fatal": Fatal(), "healthy": Ridge()}
    with pytest.raises(ExperimentError, match="fatal on mine, in 3 fold.*worker died") as caught:
        run(DATA, methods, out=tmp_path, **QUICK | {"n_jobs": ONE_WORKER})
    healthy = caught.value.results.query("method == 'healthy'")
    assert healthy["c_index"].tolist() == run(DATA, {"r": Ridge()}, **QUICK)["c_index"].tolist()
    assert [json.loads(p.read_bytes())["method"] for p in tmp_path.glob("pieces/*")] == [
        "healthy"
    ] * 3


def test_workers_end_with_a_killed_run(tmp_path):
    call = f"run('lev', 'frank_hall', repeats=50, n_jobs=2, out={str(tmp_path)!r}, progress=False)"
    code = f"from mprank.experiment import run; {call}"
    process = subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL)
    while process.poll() is None and not any(tmp_path.glob("pieces/*.json")):
        time.sleep(0.05)
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()

    def alive(child):
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(alive, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(children) >= 2 and not any(map(alive, children))


@pytest.mark.parametrize("error", [NotImplementedError(), OSError(errno.ENOLCK, "No locks")])
def test_a_folder_without_locks_works(error, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise error

    monkeypatch.setattr(filelock.BaseFileLock, "acquire", refuse)
    assert len(run("lev", "frank_hall", out=tmp_path, **QUICK)) == len(read_results(tmp_path)) == 3


def test_joined_runs_must_be_of_the_same_classes_and_should_share_folds():
    five = run("esl", "frank_hall", **QUICK)
    assert summarize(pd.concat([five, run("esl", "lpc_u", **QUICK)])).shape == (1, 2)
    with pytest.raises(ValueError, match=r"'esl' join runs with \[3, 5\] classes"):
        summarize(pd.concat([five, run("esl", "lpc_u", bins=3, **QUICK)]))
    with pytest.warns(UserWarning, match="different folds"):
        summarize(pd.concat([five, run("esl", "lpc_u", seed=1, **QUICK)]))
