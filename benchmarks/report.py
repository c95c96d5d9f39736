"""How often the report's interval covers the truth, and how its time grows with the table.

python benchmarks/report.py coverage    # writes data/results/report_coverage.csv
python benchmarks/report.py time        # writes data/results/report_time.csv
"""

import argparse
import os
import tempfile
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from speed import RESULTS, processor
from tqdm import tqdm

from mprank._core.files import as_json, versions
from mprank.metrics import c_index
from mprank.report import rank_table

# The default methods but the stack, which takes ten times as long as these together.
QUICK = "frank_hall,lpc_u,rank_svm,proportional_odds,rank_boost"
SIGNALS = {"noise": 0.0, "signal": 0.5}
SHAPES = [(200, 50), (200, 150), (200, 500), (2_500, 45), (5_000, 45), (10_000, 45)]


def graded_table(n_rows, n_columns, signal, random):
    """Normal columns, and three grades cut from a noisy sum with one non-linear term."""
    X = random.normal(size=(n_rows, n_columns))
    latent = signal * (X[:, 0] + X[:, 1] / 2 + np.abs(X[:, 2]) - 0.8) + random.normal(size=n_rows)
    return pd.DataFrame(X).add_prefix("x").assign(grade=np.digitize(latent, [-0.5, 0.5]))


def one_interval(signal, seed, methods):
    """The best method's interval on 200 rows, and the true C of the ranker that is returned."""
    random = np.random.default_rng(seed)
    options = {} if methods == "default" else {"methods": methods}
    report = rank_table(graded_table(200, 5, signal, random), "grade", out=None, **options)
    truth = 0.5
    if signal:
        new = graded_table(10_000, 5, signal, random)
        truth = c_index(new["grade"], report.ranker.estimator_.predict(new.drop(columns="grade")))
    best = report.comparison.iloc[0]
    return {
        "covered": best.low <= truth <= best.high,
        "claims_signal": not report.verdict.startswith("No method"),
        "c_index": best.c_index,
        "true_c": truth,
        "width": best.high - best.low,
    }


def coverage(options):
    """One row for each strength of signal, with the means over the seeds."""
    for name in options.signals:
        seeds = tqdm(range(options.seeds), name, mininterval=10)
        found = pd.DataFrame([one_interval(SIGNALS[name], s, options.methods) for s in seeds])
        yield {"signal": name, "methods": options.methods, "seeds": len(found), **found.mean()}


def time(_):
    """The default report from a CSV file to its folder, with as many rows again to rank."""
    for n_rows, n_columns in tqdm(SHAPES):
        table = graded_table(n_rows, n_columns, 1.0, np.random.default_rng(0)).round(4)
        # As in a real table, a fifth of the columns are categories, and one has missing values.
        for name in table.columns[4:-1:5]:
            table[name] = np.take(list("abcde"), np.digitize(table[name], [-1, -0.3, 0.3, 1]))
        table.loc[::10, "x3"] = np.nan
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "graded.csv")
            table.to_csv(path, index=False)
            start = process_time()
            report = rank_table(path, "grade", rank=path, out=Path(folder, "report"))
            seconds = process_time() - start
        best = report.comparison.index[0]
        yield {"rows": n_rows, "columns": n_columns, "cpu_seconds": seconds, "best": best}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=["coverage", "time"])
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--signals", nargs="+", choices=SIGNALS, default=list(SIGNALS))
    parser.add_argument("--methods", default=QUICK, help="names with commas, or 'default'")
    parser.add_argument("--out", type=Path, default=RESULTS)
    options = parser.parse_args()
    study = coverage if options.study == "coverage" else time
    results = pd.DataFrame(study(options))
    print(results.to_string(index=False))
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.out / f"report_{options.study}.csv"
    results.to_csv(path, index=False, float_format="%.4g", lineterminator="\n")
    about = {"processor": processor(), "cores": os.cpu_count(), "versions": versions()}
    path.with_suffix(".json").write_text(as_json(about), encoding="utf-8")


if __name__ == "__main__":
    main()
