"""Time mprank beside its peers: speed.py [CASE ...]

With no argument it runs everything and rewrites speed.csv, growth.csv and speed.json in
data/results. With names of cases it replaces only their rows.
"""

import json
import os
import platform
import subprocess
import sys
import warnings
from pathlib import Path

# Both sides get one thread for their arithmetic. This must come before NumPy is loaded.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import numpy as np
import pandas as pd
import psutil
from cases import CASES as COMPUTING
from growth import GROWING, ON_TEXT, measure_growth
from measure import median_seconds, watched
from reading import READING, peak_memory

from mprank._core.files import versions

CASES = COMPUTING | READING
RESULTS = Path(__file__).resolve().parents[1] / "data" / "results"


def race(key):
    case, peer, target, set_up = CASES[key]
    sides = set_up()
    ours, our_first, our_mb, _ = watched(sides.ours)
    theirs, their_first, their_mb, _ = watched(sides.peer)
    gap = sides.gap(ours, theirs)
    if not gap <= sides.tolerance:
        raise SystemExit(f"{case}: the answers differ by {gap}, more than {sides.tolerance}.")
    calls, firsts = [sides.ours, sides.peer], [our_first, their_first]
    if sides.scores is not None:
        calls, firsts = [*calls, lambda: np.sort(sides.scores)], [*firsts, 0]
    (seconds, runs), (peer_seconds, peer_runs), *sort = median_seconds(calls, firsts)
    return {
        "case": case,
        "peer": peer,
        "target": target,
        "ratio": peer_seconds / seconds,
        "seconds": seconds,
        "peer_seconds": peer_seconds,
        "sort_seconds": sort[0][0] if sort else np.nan,
        "runs": runs,
        "peer_runs": peer_runs,
        "mb": our_mb,
        "peer_mb": their_mb,
        "gap": gap,
    } | (peak_memory(key) if key in READING else {})


def in_new_process(key):
    """So that no case inherits another's memory."""
    output = subprocess.check_output([sys.executable, __file__, "--one", key], text=True)
    print(output, end="", flush=True)
    return json.loads(output)


def record(name, keys):
    rows = pd.DataFrame([in_new_process(key) for key in keys])
    path = RESULTS / f"{name}.csv"
    if len(rows) and sys.argv[1:] and path.exists():
        rows = pd.concat([pd.read_csv(path), rows])
        rows = (
            rows.drop_duplicates("case", keep="last").set_index("case").loc[rows["case"].unique()]
        )
        rows = rows.reset_index()
    if len(rows):
        rows.to_csv(path, index=False, float_format="%.5g", lineterminator="\n")


def processor():
    about = Path("/proc/cpuinfo")
    lines = about.read_text().splitlines() if about.exists() else []
    models = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return models[0] if models else platform.processor()


def main(keys):
    known = [*CASES, *GROWING, *ON_TEXT]
    if unknown := [key for key in keys if key not in known]:
        raise SystemExit(f"Unknown case {unknown[0]!r}. Choose from: {known}")
    record("speed", [key for key in keys or known if key in CASES])
    record("growth", [key for key in keys or known if key not in CASES])
    about = {
        "processor": processor(),
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "system": platform.system(),
        "versions": versions(["lifelines", "scikit-survival"]),
    }
    (RESULTS / "speed.json").write_text(json.dumps(about, indent=1) + "\n")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        warnings.simplefilter("ignore")  # the paper's unpenalised members warn by the hundred
        print(
            json.dumps(race(sys.argv[2]) if sys.argv[2] in CASES else measure_growth(sys.argv[2]))
        )
    else:
        main(sys.argv[1:])
