"""saved_rankers.py save|check FOLDER: do rankers saved here load under other dependencies?"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import mprank

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from saved_models import estimators, table_rankers


def save(folder):
    for name, model, X in [*estimators(), *table_rankers()]:
        mprank.save_ranker(model, folder / f"{name}.mprank")
        (folder / f"{name}.json").write_text(json.dumps(np.ravel(model.predict(X)).tolist()))


def check(folder):
    warnings.filterwarnings("ignore", ".*was saved under other versions")
    models = [*estimators(), *table_rankers()]
    for name, _, X in models:
        loaded = mprank.load_ranker(folder / f"{name}.mprank")
        found = pd.Series(np.ravel(loaded.predict(X)).tolist())
        expected = pd.Series(json.loads((folder / f"{name}.json").read_text()))
        pd.testing.assert_series_equal(found, expected, rtol=0, atol=1e-6, obj=name)
    print(f"== {len(models)} saved estimators give the same predictions")


if __name__ == "__main__":
    {"save": save, "check": check}[sys.argv[1]](Path(sys.argv[2]))
