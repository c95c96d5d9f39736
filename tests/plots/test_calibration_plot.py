import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve

from mprank.plots import calibration

RANDOM = np.random.default_rng(0)
PROBABILITIES = RANDOM.dirichlet(np.ones(3), 200)
Y = (RANDOM.random((200, 1)) > PROBABILITIES.cumsum(axis=1)).sum(axis=1)


def drawn(*arguments, **options):
    """The points of each curve, and the ends of their intervals."""
    ax = calibration(*arguments, **options)
    plt.close(ax.figure)
    bars = [np.array(bars.get_segments())[:, :, 1] for bars in ax.collections]
    return np.array([line.get_xydata() for line in ax.lines[1:]]), np.array(bars)


def test_each_cut_agrees_with_scikit_learn_and_scipy():
    for cut, (points, bars) in enumerate(zip(*drawn(Y, PROBABILITIES, n_bins=4), strict=True)):
        predicted = PROBABILITIES[:, cut + 1 :].sum(axis=1)
        share, mean = calibration_curve(cut < Y, predicted, n_bins=4, strategy="quantile")
        np.testing.assert_allclose(points, np.c_[mean, share])
        ends = [binomtest(round(50 * s), 50).proportion_ci(method="wilson") for s in share]
        np.testing.assert_allclose(bars, ends)


def test_weights_are_copies_and_copies_in_a_cluster_add_nothing():
    rows = np.repeat(np.arange(200), 3)
    copies = drawn(Y[rows], PROBABILITIES[rows])
    np.testing.assert_allclose(drawn(Y, PROBABILITIES, sample_weight=np.full(200, 3)), copies)
    np.testing.assert_allclose(
        drawn(Y[rows], PROBABILITIES[rows], clusters=rows), drawn(Y, PROBABILITIES)
    )


def test_equal_probabilities_share_a_point_even_where_a_class_has_no_row():
    points, _ = drawn(["a", "b"], [[0.5, 0.5, 0]] * 2, classes=list("abc"), clusters=[0, 1])
    assert points.tolist() == [[[0.5, 0.5]], [[0, 0]]]


def test_scores_are_refused():
    with pytest.raises(ValueError, match="a column for each"):
        calibration(Y, PROBABILITIES[:, 0])
