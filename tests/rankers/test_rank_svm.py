import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC
from support import graded_rows

from mprank import RankSVM
from mprank.rankers._pairwise_hinge import ClassPairs, ExplicitPairs

X, y = graded_rows(60)


def all_pairs(labels, groups=None):
    same_group = True if groups is None else groups[:, None] == groups
    return np.argwhere((labels[:, None] > labels) & same_group)


def excess_over_linear_svc(coef, differences, C):
    signs = np.resize([1, -1], len(differences))
    peer = LinearSVC(
        loss="hinge", fit_intercept=False, C=C, tol=1e-7, max_iter=10**6, random_state=0
    ).fit(differences * signs[:, None], signs)
    ours, theirs = (
        w @ w / 2 + C * np.maximum(0, 1 - differences @ w).sum() for w in (coef, peer.coef_[0])
    )
    return ours / theirs - 1


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("C", "n_classes", "n_features", "noise"),
    [(1e-3, 4, 3, 1), (1, 2, 3, 1), (1, 5, 8, 0.5), (0.1, 60, 3, 0.5), (100, 3, 10, 0)],
)
def test_the_objective_is_that_of_linear_svc_on_pairs(C, n_classes, n_features, noise, grouped):
    rows, labels = graded_rows(60, n_features, n_classes, noise)
    groups = np.arange(60) % 7 if grouped else None
    high, low = all_pairs(labels, groups).T
    coef = RankSVM(C, standardize=False).fit(rows, labels, groups=groups).coef_
    assert abs(excess_over_linear_svc(coef, rows[high] - rows[low], C)) < 1e-4


def test_stated_pairs_may_cycle_and_repeat():
    pairs = np.vstack([all_pairs(y)[::9], [[0, 1], [1, 2], [2, 0], [0, 1]]])
    coef = RankSVM(1, standardize=False).fit_pairs(X, pairs).coef_
    assert abs(excess_over_linear_svc(coef, X[pairs[:, 0]] - X[pairs[:, 1]], 1)) < 1e-4


@pytest.mark.parametrize("seed", range(10))
def test_sorting_gives_the_loss_and_gradient_of_explicit_pairs(seed, monkeypatch):
    monkeypatch.setattr("mprank.rankers._pairwise_hinge._BATCH_ROWS", 1 + seed**2)
    monkeypatch.setattr("mprank.rankers._pairwise_hinge._SHARD_ROWS", 1 + 7 * seed)
    random = np.random.default_rng(seed)
    labels, groups = random.integers(0, 2 + seed, 50), random.integers(0, 3, 50)
    scores, weights = random.normal(size=50).round(1), random.integers(0, 3, 50) / 2
    pairs = all_pairs(labels, groups)
    explicit = ExplicitPairs(pairs, weights[pairs].prod(axis=1))(scores, 0.3)
    for ours, theirs in zip(
        ClassPairs(labels, weights, groups)(scores, 0.3), explicit, strict=True
    ):
        assert ours == pytest.approx(theirs, abs=1e-9)


def test_hundreds_of_groups():
    rows, labels = graded_rows(1200)
    groups = np.arange(1200) % 400
    stated = RankSVM(0.1).fit_pairs(rows, all_pairs(labels, groups)).coef_
    assert RankSVM(0.1).fit(rows, labels, groups=groups).coef_ == pytest.approx(stated, abs=1e-3)


def test_weights_sparse_input_and_jobs():
    counts = np.arange(60) % 3
    repeated = RankSVM().fit(X.repeat(counts, axis=0), y.repeat(counts)).coef_
    dense = RankSVM().fit(X, y, sample_weight=counts).coef_
    thin = RankSVM().fit(sparse.csr_matrix(X), y, sample_weight=counts).coef_
    assert dense == pytest.approx(repeated, abs=1e-3) and thin == pytest.approx(repeated, abs=1e-3)
    assert (RankSVM(n_jobs=2).fit(X, y, sample_weight=counts).coef_ == dense).all()


def test_svmlights_c_is_estimated_from_pairs_of_different_classes(monkeypatch):
    monkeypatch.setattr("mprank.rankers._pairwise_hinge._SHARD_ROWS", 20)
    groups = np.arange(60) % 4
    high, low = all_pairs(y, groups).T
    exact = np.linalg.norm(X[high] - X[low], axis=1).mean() ** -2
    assert (
        pytest.approx(exact, rel=0.02)
        == RankSVM("svmlight", standardize=False).fit(X, y, groups=groups).C_
    )


def test_bad_input_names_its_cause():
    for pairs, cause in [([[0, 60]], "out of range"), ([[-1, 2]], "out of range"), ([], "empty")]:
        with pytest.raises(ValueError, match=cause):
            RankSVM().fit_pairs(X, pairs)
    with pytest.raises(ValueError, match="No group"):
        RankSVM().fit(X, y, groups=y)
    with pytest.raises(ValueError, match="above zero"):
        RankSVM(C=0).fit(X, y)
    with pytest.warns(ConvergenceWarning):
        RankSVM(max_iter=1).fit(X, y)
