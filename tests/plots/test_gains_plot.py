import matplotlib.pyplot as plt
import numpy as np
import pytest

from mprank.metrics import recall_at
from mprank.plots import gains

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(3, size=200)
SCORE = Y + RANDOM.normal(size=200)


def drawn(*arguments, **options):
    ax = gains(*arguments, **options)
    plt.close(ax.figure)
    return {line.get_label(): line.get_data() for line in ax.lines[1:]}


@pytest.mark.parametrize("share", [0.01, 0.1, 0.5, 1.0])
def test_gains_and_lift_agree_with_reading_the_list(share):
    read = Y[np.argsort(-SCORE)][: round(200 * share)]
    for cut in (1, 2):
        recall = (read >= cut).sum() / (cut <= Y).sum()
        assert np.interp(share, *drawn(Y, SCORE)[f"≥ {cut}"]) == pytest.approx(recall)
        lift = np.interp(share, *drawn(Y, SCORE, lift=True)[f"≥ {cut}"])
        assert lift == pytest.approx(recall / share)
        if share < 1:
            assert recall_at(cut <= Y, SCORE, k=share) == pytest.approx(recall)


def test_weights_count_like_repeated_rows_and_ties_are_read_together():
    counts, grid = RANDOM.integers(4, size=200), np.linspace(0, 1, 50)
    weighed = drawn(Y, SCORE.round(), sample_weight=counts)
    for name, curve in drawn(Y.repeat(counts), SCORE.round().repeat(counts)).items():
        np.testing.assert_allclose(np.interp(grid, *weighed[name]), np.interp(grid, *curve))
    np.testing.assert_allclose(drawn(Y, np.zeros(200))["≥ 2"], [[0, 1], [0, 1]])


def test_two_rankings_share_the_axes_and_one_chance_level_line():
    labels, classes = np.where(Y == 2, "bad", "good"), ["good", "bad"]
    ax = gains(labels, SCORE, classes=classes, label="new")
    gains(labels, -SCORE, classes=classes, label="old", ax=ax)
    plt.close(ax.figure)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["new", "old"]
    assert len(ax.lines) == 3
    assert np.interp(0.3, *ax.lines[1].get_data()) > 0.3 > np.interp(0.3, *ax.lines[2].get_data())
