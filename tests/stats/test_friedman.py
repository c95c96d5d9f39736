from itertools import permutations, product

import numpy as np
import pytest
from scipy.stats import friedmanchisquare, rankdata

from mprank.experiment import published
from mprank.plots import critical_difference
from mprank.stats import friedman

TABLE_3 = published().pivot(index="dataset", columns="method", values="c_index")


def test_the_papers_table():
    result = friedman(TABLE_3)
    expected = {"lpc_u": 2.96, "lpc_w": 2.72, "frank_hall": 1.68, "rank_svm": 2.64}
    assert result.ranks.to_dict() == pytest.approx(expected)
    assert result.statistic == pytest.approx(friedmanchisquare(*TABLE_3.to_numpy().T).statistic)
    assert result.method == "asymptotic" and result.pvalue < 0.002
    assert result.critical_difference == pytest.approx(0.938, abs=5e-4)


def test_without_ties_it_is_scipys():
    scores = np.random.default_rng(0).normal(size=(12, 5))
    assert friedman(scores).statistic == pytest.approx(friedmanchisquare(*scores.T).statistic)


def test_full_agreement_of_two_sets_is_no_proof():
    assert friedman([[2, 1], [2, 1]]).pvalue == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("scores", "pvalue"),
    [
        ([[1, 0]] * 6 + [[0, 1]], 0.125),
        ([[1, 0]] * 7 + [[1, 1]], 2 / 2**7),
        ([[1, 0]] * 8, 2 / 2**8),
        ([[1, 1, 1]] * 5, 1),
    ],
)
def test_two_methods_get_the_sign_test(scores, pvalue):
    assert friedman(scores).pvalue == pytest.approx(pvalue)


def test_the_statistic_is_corrected_for_ties():
    result = friedman([[4, 4, 3]] * 3 + [[5, 4, 4]] * 3 + [[3, 3, 3]] * 6)
    assert (result.statistic, result.pvalue) == pytest.approx((9, 6 / 3**6))


@pytest.mark.parametrize("shape", [(5, 3), (3, 4)])
@pytest.mark.parametrize("levels", [3, 1000])
def test_exact_and_random_permutations_agree_with_enumeration(shape, levels, monkeypatch):
    scores = np.random.default_rng(1).integers(levels, size=shape)
    tables = np.array(list(product(*map(permutations, rankdata(scores, axis=1)))))
    spread = (tables.sum(axis=1) ** 2).sum(axis=1)
    expected = np.mean(spread >= spread[0])
    assert friedman(scores).pvalue == pytest.approx(expected)
    monkeypatch.setattr("mprank.stats._friedman.MAX_STATES", 0)
    result = friedman(scores)
    assert (result.method, result.pvalue) == ("permutation", pytest.approx(expected, abs=0.015))


def test_a_tie_never_makes_the_evidence_stronger_than_full_agreement():
    agreed = [[3, 2, 1]] * 20
    assert friedman([*agreed, [2, 2, 1]]).pvalue >= friedman([*agreed, [3, 2, 1]]).pvalue > 0


def test_a_missing_score_is_refused():
    with pytest.raises(ValueError, match="no score"):
        friedman([[1, 2], [1, np.nan]])


@pytest.mark.parametrize(("scores", "bars"), [([[3, 2, 1]] * 20, 0), (TABLE_3, 1)])
def test_the_diagram_joins_only_what_the_test_cannot_separate(scores, bars):
    from matplotlib.figure import Figure

    ax = Figure().subplots()
    assert critical_difference(scores, ax=ax) is ax
    assert sum(line.get_gid() == "clique" for line in ax.lines) == bars
