"""Copy a finished run into data/results: publish_results.py FOLDER NAME [METHOD,METHOD...]"""

import json
import sys
from pathlib import Path

from mprank.experiment import read_results, summarize

RESULTS = Path(__file__).resolve().parents[1] / "data" / "results"


def publish(folder: str, name: str, methods: str = "") -> None:
    results = read_results(folder)
    record = results.attrs["record"]
    if methods:
        record["methods"] = {method: record["methods"][method] for method in methods.split(",")}
        results = results[results["method"].isin(record["methods"])]
    summarize(results)  # raises if a fold is missing
    results = results.round(7).round({"fit_seconds": 4}).astype({"solver_warnings": int})
    results.to_csv(RESULTS / f"{name}.csv", index=False, lineterminator="\n")
    record_text = json.dumps(record | {"rows": len(results)}, indent=1)
    (RESULTS / f"{name}.json").write_text(record_text + "\n", encoding="utf-8")


if __name__ == "__main__":
    publish(*sys.argv[1:])
