"""load_ranker runs only allowed or trusted names, and loads all that mprank saves."""

import pickle
import pickletools
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import saved_models
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor
from support import graded_rows

from mprank import FrankHallRanker, RankSVM, load_ranker, save_ranker
from mprank.__main__ import main
from mprank.rankers import UntrustedNamesError
from mprank.rankers._unpickling import RestrictedUnpickler
from mprank.report import rank_table

X, y = graded_rows(60)


class TouchesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def file_with(content, folder):
    """A saved ranker whose pickle has been replaced."""
    save_ranker(RankSVM().fit(X, y), folder / "real.mprank")
    with zipfile.ZipFile(folder / "changed.mprank", "w") as archive:
        archive.writestr(
            "about.json", zipfile.Path(folder / "real.mprank", "about.json").read_text()
        )
        archive.writestr("ranker.pickle", content)
    return folder / "changed.mprank"


@pytest.mark.parametrize(
    "models", [saved_models.estimators, saved_models.with_base_learners, saved_models.table_rankers]
)
def test_everything_that_mprank_saves_loads_by_default(models, tmp_path):
    for name, model, rows in models():
        save_ranker(model, tmp_path / "model.mprank")
        loaded = load_ranker(tmp_path / "model.mprank")
        np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows), err_msg=name)


@pytest.mark.parametrize("protocol", range(6))
def test_a_pickle_that_writes_a_file_is_refused_before_it_runs(protocol, tmp_path):
    marker = tmp_path / "marker"
    content = pickle.dumps([TouchesAFile(marker)], protocol)
    with pytest.raises(ValueError, match=r"not loaded.*trusted=\['_?io.open'\]"):
        load_ranker(file_with(content, tmp_path))
    with pytest.raises(pickle.UnpicklingError, match="not trusted"):
        RestrictedUnpickler(content, set()).load()
    assert not marker.exists()


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("builtins", "getattr"),
        ("numpy", "load"),
        ("pandas", "DataFrame.to_csv"),
        ("mprank.rankers._rank_svm", "np.save"),
        ("mprank.rankers._saving", "write_atomically"),
    ],
)
def test_the_list_is_exact(module, name, tmp_path):
    content = b"\x80\x04c" + f"{module}\n{name}\n.".encode()
    assert list(pickletools.genops(content))
    with pytest.raises(UntrustedNamesError) as refusal:
        load_ranker(file_with(content, tmp_path))
    assert refusal.value.names == [f"{module}.{name}"]


def test_one_refusal_names_all_that_a_users_learner_needs(tmp_path):
    model, path = FrankHallRanker(RandomForestClassifier(3)).fit(X, y), tmp_path / "forest.mprank"
    save_ranker(model, path)
    with pytest.raises(UntrustedNamesError, match="trusted=.*RandomForestClassifier") as refusal:
        load_ranker(path)
    others = [name for name in refusal.value.names if "Forest" not in name]
    with pytest.raises(UntrustedNamesError):
        load_ranker(path, trusted=others)
    loaded = load_ranker(path, trusted=[RandomForestClassifier, *others])
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="trusted must be a list"):
        load_ranker(path, trusted=True)


def test_the_command_names_the_option_that_admits_a_learner(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, columns=list("abc")).assign(grade=y).to_csv("rows.csv", index=False)
    rank_table("rows.csv", "grade", methods={"tree": DecisionTreeRegressor()}, folds=2, out="out")
    command = ["rank", "out", "rows.csv", "--out", "ranked.csv"]
    with pytest.raises(SystemExit):
        main(command)
    advice = capsys.readouterr().err.partition("pass ")[2].strip().removesuffix(".").split()
    assert advice[0] == "--trust" and not Path("ranked.csv").exists()
    main(command + advice)
    assert len(pd.read_csv("ranked.csv")) == len(y)
