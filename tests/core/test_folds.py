import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_predict
from support import graded_rows

from mprank._core.folds import assign_folds, cross_fit, independent_units, splits_from_folds
from mprank._core.wrapping import Data


@pytest.mark.parametrize("seed", range(5))
def test_plain_folds_are_scikit_learns(seed):
    y, random = np.random.default_rng(seed).integers(4, size=83), np.random.RandomState(seed)
    ours = [split for _ in range(2) for split in splits_from_folds(assign_folds(y, 5, random))]
    peer = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=seed).split(y, y)
    assert [test.tolist() for _, test in ours] == [test.tolist() for _, test in peer]


@pytest.mark.parametrize("seed", range(5))
def test_units_stay_whole_in_balanced_folds_that_the_seed_changes(seed):
    random = np.random.default_rng(seed)
    units = np.repeat(np.arange(100), random.integers(1, 12, 100))
    y = random.integers(3, size=100)[units]
    folds = assign_folds(y, 5, seed, units)
    assert len(set(zip(units, folds, strict=True))) == 100
    counts = np.array([np.bincount(y[folds == k]) for k in range(5)])
    assert np.ptp(counts, axis=0).max() <= 11
    other = assign_folds(y, 5, seed + 1, units)
    assert len(set(zip(folds, other, strict=True))) > 15


def test_as_many_units_as_folds_leave_no_fold_empty():
    units = np.repeat(range(4), [50, 1, 1, 1])
    assert set(assign_folds(np.arange(53) % 2, 4, 0, units)) == {0, 1, 2, 3}


def test_queries_and_clusters_that_overlap_make_one_unit():
    groups, clusters = np.array([0, 0, 1, 1, 2, 3]), np.array([0, 1, 1, 2, 3, 3])
    assert independent_units(groups, clusters).tolist() == [0, 0, 0, 0, 1, 1]


def test_out_of_fold_scores_are_scikit_learns_on_a_common_scale():
    X, y = graded_rows()
    splits = splits_from_folds(assign_folds(y, 4, 0))
    final, found = cross_fit(Ridge(), Data(X, y), splits)
    peer = cross_val_predict(Ridge(), X, y, cv=splits)
    for (train, test), model in zip(splits, found.models, strict=True):
        ours = found.scores[np.isin(found.rows, test)]
        np.testing.assert_allclose(ours, model.scale * peer[test] + model.shift)
        assert model.scores(X[train]).std() == pytest.approx(final.predict(X[train]).std())
