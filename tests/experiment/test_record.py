"""The committed results are what the code computes, and they reproduce the paper."""

import pandas as pd
import pytest
from support import shared_folder

from mprank.datasets import names
from mprank.datasets._registry import REGISTRY
from mprank.experiment import published, recorded, run, summarize
from mprank.experiment._protocol import METHODS, PAPER_METHODS
from mprank.stats import friedman

KEYS = ["dataset", "method", "repeat", "fold"]


def test_the_record_reproduces_table_3():
    differences = []
    for measure in ("c_index", "u_index"):
        ours = summarize(recorded("paper"), measure)
        printed = published().pivot(index="dataset", columns="method", values=measure)
        differences.append((ours - printed).abs().stack())
        assert friedman(ours).ranks.idxmin() == "frank_hall"
    differences = pd.concat(differences)
    assert differences.count() == 200
    assert (
        differences.median() <= 0.001
        and (differences <= 0.005).sum() >= 170
        and differences.max() <= 0.025
    )


@pytest.mark.parametrize(
    "table", ["paper", "classifiers", "bins3", "bins10", "beyond", "kernels", "gaussian_process"]
)
def test_each_record_covers_all_sets_with_their_checksums(table):
    results = recorded(table)
    assert summarize(results).index.tolist() == names()
    assert set(results["method"]) <= set(METHODS)
    for name, about in results.attrs["record"]["datasets"].items():
        assert about["sha256"] == REGISTRY[name]["sha256"]


def test_the_ordinal_record_is_what_the_code_computes():
    results = recorded("ordinal")
    assert summarize(results).index.tolist() == names(suite="ordinal")
    assert results[["c_index", "mae", "ranked_probability_score"]].notna().all(axis=None)
    settings = dict(raw=True, folds=3, repeats=1, n_jobs=1, progress=False)
    live = run("lev", ["expected_class", "stacked"], **settings).set_index(KEYS)
    record = results.set_index(KEYS).loc[live.index]
    assert live["split"].equals(record["split"])
    # Other versions of scikit-learn grow slightly different trees.
    assert live["c_index"].tolist() == pytest.approx(record["c_index"].tolist(), abs=5e-3)


def assert_matches_record(table, datasets, methods):
    live = run(datasets, methods, repeats=1, n_jobs=1, progress=False).set_index(KEYS)
    record = recorded(table).set_index(KEYS).loc[live.index]
    assert live["split"].equals(record["split"])
    for measure in ("c_index", "u_index"):
        # Another BLAS may swap a few nearly tied rows.
        assert live[measure].tolist() == pytest.approx(record[measure].tolist(), abs=5e-4)


def test_bundled_sets_match_the_record():
    assert_matches_record("paper", ["lev"], PAPER_METHODS)


@pytest.mark.parametrize("name", ["bank_8fm", "cpu_small", "delta_ailerons", "kinematics"])
def test_downloaded_sets_match_the_record(name, monkeypatch):
    monkeypatch.setenv("MPRANK_DATA", str(shared_folder("datasets")))
    assert_matches_record("paper", [name], PAPER_METHODS)
