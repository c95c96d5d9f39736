"""StackedRanker beside LightGBM, XGBoost and mord at their defaults, on the experiment's folds.

    python benchmarks/peers.py --out data/results

Needs the bench extra. It writes, each as .csv and .json:

peers           the peers on the first repeat's ten folds of the 25 sets
peers_time      one thread's fit times of StackedRanker and LightGBM on the largest sets
peers_diamonds  StackedRanker, the paper's four and the peers on the diamonds
"""

import argparse
import json
import platform
from pathlib import Path
from time import process_time

import lightgbm
import mord
import numpy as np
import pandas as pd
import xgboost
from sklearn.base import BaseEstimator, clone
from threadpoolctl import threadpool_limits

from mprank import StackedRanker
from mprank._core.files import versions
from mprank.datasets import load, load_diamonds, names
from mprank.experiment import iter_folds, read_results, run
from mprank.experiment._protocol import PAPER_METHODS


class XGBoostPairwise(BaseEstimator):
    """``rank:pairwise`` on a table that has no queries, whose rows are put into random queries.

    By default XGBoost trains only on pairs that touch a query's 32 top-scored rows. In queries
    of 32 that is every pair, and random queries make them an unbiased sample of the pairs in C.
    ``query_size=None`` makes the table one query, of which most rows are then ignored.
    """

    def __init__(self, query_size=32, random_state=None):
        self.query_size = query_size
        self.random_state = random_state

    def fit(self, X, y):
        rows = np.random.default_rng(self.random_state).permutation(len(y))
        queries = np.arange(len(y)) // (self.query_size or len(y))
        self.model_ = xgboost.XGBRanker(objective="rank:pairwise", n_jobs=1)
        self.model_.fit(X[rows], y[rows], qid=queries)
        return self

    def predict(self, X):
        return self.model_.predict(X)


class MordScore(BaseEstimator):
    """``LogisticAT``, ranking by its linear score: its predicted classes would mostly tie."""

    def fit(self, X, y):
        self.model_ = mord.LogisticAT().fit(X, y)
        return self

    def predict(self, X):
        return np.einsum("ij,j->i", X, self.model_.coef_)  # equal rows must tie exactly


PEERS = {
    "lightgbm": lightgbm.LGBMRegressor(n_jobs=1, verbose=-1),
    "xgboost": XGBoostPairwise(),
    "mord": MordScore(),
}


def cross_validated(datasets, methods, args):
    run(datasets, methods, repeats=1, out=args.pieces, n_jobs=args.jobs)
    results = read_results(args.pieces)
    return results, results.attrs["record"]


def on_benchmark(args):
    return cross_validated(args.datasets, PEERS, args)


def on_diamonds(args):
    ours = {name: name for name in ("stacked", *PAPER_METHODS)}
    naive = {"xgboost_one_query": XGBoostPairwise(query_size=None)}
    return cross_validated({"diamonds": load_diamonds()}, ours | PEERS | naive, args)


def fit_times(args):
    """Time both methods alternately on one training fold, so that load affects them alike."""
    sizes = {name: len(load(name).y) for name in args.datasets}
    rows = []
    largest = [name for name, size in sizes.items() if size == max(sizes.values())]
    for name in largest:
        fold = next(iter_folds(name))
        for turn in range(3):
            for method, model, X in (
                ("lightgbm", PEERS["lightgbm"], fold.X_train),
                ("stacked", StackedRanker(), fold.raw_train),
            ):
                with threadpool_limits(1):
                    start = process_time()
                    clone(model).fit(X, fold.y_train)
                    rows.append((name, len(X), method, turn, process_time() - start))
    table = pd.DataFrame(rows, columns=["dataset", "rows", "method", "turn", "fit_seconds"])
    return table, {"clock": "CPU time", "threads": 1, "machine": platform.machine()}


PARTS = {"peers": on_benchmark, "peers_time": fit_times, "peers_diamonds": on_diamonds}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--datasets", nargs="+", choices=names(), default=names(), metavar="NAME")
    parser.add_argument("--out", type=Path, default=Path("_runs/peers"), help="for the tables")
    parser.add_argument("--pieces", default="_runs/peers/store", help="to resume from")
    parser.add_argument("--jobs", type=int, help="worker processes; by default one for each core")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    used = versions(["lightgbm", "mord"]) | {"xgboost": xgboost.__version__}
    for part in args.parts:
        table, record = PARTS[part](args)
        record["versions"] = record.get("versions", {}) | used
        table.to_csv(args.out / f"{part}.csv", index=False, lineterminator="\n")
        (args.out / f"{part}.json").write_text(json.dumps(record, indent=1) + "\n")
        shown = table.filter(["method", "c_index", "fit_seconds"])
        print(shown.groupby("method").mean())


if __name__ == "__main__":
    main()
