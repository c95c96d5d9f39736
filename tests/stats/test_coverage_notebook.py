import pandas as pd
import pytest
from scipy.stats import norm
from support import run_notebook


@pytest.mark.notebook
def test_coverage_notebook(tmp_path):
    sizes = {"repeats": 5, "bootstrap_repeats": 2, "regression_repeats": 2, "resamples": 5}
    scenarios = "3 classes,oversampling,20 queries,a table of counts,4 methods on 5 sets"
    run_notebook("coverage", tmp_path, scenarios=scenarios, out="o", **sizes)
    results = pd.read_csv(tmp_path / "o" / "coverage.csv")
    assert results["metric"].tolist() == [*"CUWCU", "reciprocal rank", "odds ratio", "Friedman"]
    aucs = norm.cdf([0.5**0.5, 0.5**0.5, 2**0.5])
    assert results["truth"][0] == pytest.approx(aucs.mean(), abs=1e-4)
