import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.integrate import quad
from scipy.optimize import minimize
from scipy.stats import norm
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF
from support import graded_rows, sklearn_checks

from mprank import GaussianProcessRanker, ThresholdRanker, load_ranker, save_ranker
from mprank.rankers._evidence import EvidenceSearch
from mprank.rankers._laplace import ProbitLikelihood, Sample

KERNELS = ["ard", "rbf", "linear"]


def curved_rows(n_rows, seed=0):
    """The class rises with the square of column 0 and with column 1; column 2 is noise."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    return X, np.digitize(X[:, 0] ** 2 + X[:, 1] + 0.5 * random.normal(size=n_rows), [0, 1, 2])


def probabilities(scores, y, thresholds):
    edges = np.r_[-np.inf, thresholds, np.inf]
    return norm.cdf(edges[y + 1] - scores) - norm.cdf(edges[y] - scores)


def plain_laplace(K, y, thresholds):
    """The mode by a general solver and the curvature by differences: f, W and the log evidence."""
    values, vectors = np.linalg.eigh(K)
    root = vectors * np.sqrt(values.clip(0))

    def log(f):
        return np.log(probabilities(f, y, thresholds).clip(1e-300))

    def loss(w):
        f = root @ w
        return w @ w / 2 - log(f).sum(), w - (log(f + 1e-5) - log(f - 1e-5)) / 2e-5 @ root

    found = minimize(loss, np.zeros(len(y)), jac=True, tol=1e-8)
    f = root @ found.x
    W = (2 * log(f) - log(f + 1e-3) - log(f - 1e-3)) / 1e-6
    return f, W, -found.fun - np.linalg.slogdet(np.eye(len(y)) + K * W)[1] / 2


@sklearn_checks([GaussianProcessRanker(n_landmarks=30)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("n_landmarks", [8, 30])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_the_gradient_of_the_evidence_is_that_of_finite_differences(kernel, n_landmarks, container):
    (X, y), random = curved_rows(30), np.random.default_rng(1)
    rows = Sample(container(X), y, random.uniform(0.5, 2, 30))
    search = EvidenceSearch(rows, container(X[:n_landmarks]), kernel, None, None, tol=1e-9)
    point = 0.4 * random.normal(size=search.is_free.sum())
    steps = 1e-3 * np.eye(len(point))
    differences = [(search.loss(point + h)[0] - search.loss(point - h)[0]) / 2e-3 for h in steps]
    np.testing.assert_allclose(search.loss(point)[1], differences, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_mean_std_and_evidence_are_those_of_the_textbook_formulas(seed):
    (X, y), new = curved_rows(30, seed), curved_rows(10, 9)[0]
    new = new.clip(X.min(axis=0), X.max(axis=0))
    ranker = GaussianProcessRanker(standardize=False).fit(X, y)
    kernel = ranker.amplitude_**2 * RBF(ranker.length_scale_)
    K, cross = kernel(X), kernel(new, X)
    f, W, evidence = plain_laplace(K, y, ranker.thresholds_)
    up, down = (np.log(probabilities(f + h, y, ranker.thresholds_)) for h in (1e-5, -1e-5))
    shrink = np.linalg.solve(np.eye(30) + W[:, None] * K, W[:, None] * cross.T)
    score, deviation = ranker.predict(new, return_std=True)
    assert ranker.log_evidence_ == pytest.approx(evidence, abs=1e-3)
    np.testing.assert_allclose(score, cross @ (up - down) / 2e-5, atol=1e-3)
    np.testing.assert_allclose(
        deviation**2, kernel.diag(new) - (cross * shrink.T).sum(1), atol=1e-3
    )


def test_no_nearby_settings_have_more_evidence():
    X, y = curved_rows(30)
    ranker = GaussianProcessRanker("rbf", standardize=False, tol=1e-8).fit(X, y)
    best = np.r_[ranker.amplitude_, ranker.length_scale_[0], ranker.thresholds_]
    for amplitude, length, *cuts in best + 0.05 * np.r_[np.eye(5), -np.eye(5)]:
        assert plain_laplace(amplitude**2 * RBF(length)(X), y, cuts)[2] < ranker.log_evidence_


def test_a_linear_kernel_with_a_wide_prior_nears_the_ordered_probit():
    models = pytest.importorskip("statsmodels.miscmodels.ordinal_model")
    X, y = graded_rows(1500, noise=1)
    peer = models.OrderedModel(y, X, distr="probit").fit(method="newton", disp=False)
    ranker = GaussianProcessRanker("linear", amplitude=1e3, tol=1e-9).fit(X, y)
    score, deviation = ranker.predict(X.mean(axis=0) + np.eye(3), return_std=True)
    np.testing.assert_allclose(score, peer.params[:3], rtol=5e-3)
    np.testing.assert_allclose(ranker.class_probabilities(X).to_numpy(), peer.predict(X), atol=5e-3)
    # The thresholds count as known, so the error bars are those given the thresholds.
    given = np.linalg.inv(np.linalg.inv(peer.cov_params())[:3, :3])
    np.testing.assert_allclose(deviation, np.sqrt(given.diagonal()), rtol=0.02)


def test_on_a_few_rows_the_posterior_is_near_that_found_by_sampling():
    X, y = np.arange(6.0)[:, None], np.array([0, 1, 2, 2, 1, 0])
    ranker = GaussianProcessRanker(amplitude=1, length_scale=1.5, standardize=False).fit(X, y)
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(6), RBF(1.5)(X), 100_000)
    weights = probabilities(draws, y, ranker.thresholds_).prod(axis=1)
    mean = np.average(draws, axis=0, weights=weights)
    variance = np.average((draws - mean) ** 2, axis=0, weights=weights)
    score, deviation = ranker.predict(X, return_std=True)
    np.testing.assert_allclose(score, mean, atol=0.05)
    np.testing.assert_allclose(deviation, np.sqrt(variance), atol=0.02)
    assert ranker.log_evidence_ == pytest.approx(np.log(weights.mean()), abs=0.03)


def test_probabilities_average_the_likelihood_over_the_posterior():
    X, y = curved_rows(40)
    ranker = GaussianProcessRanker().fit(X, y)
    (score,), (deviation,) = ranker.predict([[2, -2, 0]], return_std=True)

    def density(z, k):
        return probabilities(score + deviation * z, k, ranker.thresholds_) * norm.pdf(z)

    expected = [quad(density, -8, 8, args=(k,))[0] for k in range(4)]
    np.testing.assert_allclose(
        ranker.class_probabilities([[2, -2, 0]]).to_numpy()[0], expected, atol=1e-7
    )
    medians = (ranker.class_probabilities(X).to_numpy().cumsum(axis=1) <= 0.5).sum(axis=1)
    np.testing.assert_array_equal(ranker.predict_class(X), medians)


def test_the_likelihood_keeps_its_digits_in_both_tails():
    scores = np.array([-200.0, -40, 40, 200])
    found = ProbitLikelihood(scores, np.ones(4, dtype=int), np.array([-1.0, 1.0]))
    np.testing.assert_allclose(found.log_probability, norm.logsf(abs(scores) - 1))
    np.testing.assert_allclose(found.gradient, np.sign(scores) - scores, rtol=1e-3)
    np.testing.assert_allclose(found.curvature, 1, atol=1e-3)


def test_the_evidence_finds_the_column_that_does_not_matter():
    (X, y), test = curved_rows(150), curved_rows(500, 1)
    ranker = GaussianProcessRanker().fit(X, y)
    assert ranker.length_scale_[2] > 2 * ranker.length_scale_[0]
    assert ranker.score(*test) > ThresholdRanker().fit(X, y).score(*test) + 0.1


def test_landmarks_and_a_sample_lose_little():
    (X, y), (new, _) = curved_rows(300), curved_rows(500, 1)
    exact = GaussianProcessRanker().fit(X, y)
    rough = GaussianProcessRanker(n_landmarks=40, search_rows=200).fit(X, y)
    assert np.corrcoef(exact.predict(new), rough.predict(new))[0, 1] > 0.99
    gaps = exact.class_probabilities(new) - rough.class_probabilities(new)
    assert gaps.abs().mean(axis=None) < 0.03


@pytest.mark.parametrize("n_landmarks", [10, 500])
def test_far_from_the_data_the_std_is_the_priors(n_landmarks):
    ranker = GaussianProcessRanker(n_landmarks=n_landmarks).fit(*curved_rows(50))
    score, deviation = ranker.predict([[1e4, 0, 0], [1e300, -1e300, 0]], return_std=True)
    assert (abs(score) < 10 * ranker.amplitude_).all()
    np.testing.assert_allclose(deviation, ranker.amplitude_)


@pytest.mark.parametrize("settings", [{}, {"n_landmarks": 15, "search_rows": 30}])
def test_weights_act_like_repeated_rows_in_any_order(settings):
    (X, y), random = curved_rows(60), np.random.default_rng(0)
    weights = random.integers(0, 4, 60)
    repeated = random.permutation(np.repeat(np.arange(60), weights))
    one = GaussianProcessRanker(**settings).fit(X, y, weights)
    other = GaussianProcessRanker(**settings).fit(X[repeated], y[repeated])
    np.testing.assert_allclose(one.predict(X, True), other.predict(X, True), atol=1e-5)
    assert one.log_evidence_ == pytest.approx(other.log_evidence_)


@pytest.mark.parametrize("container", [np.array, np.asfortranarray, sparse.csr_matrix])
def test_a_score_does_not_depend_on_the_other_rows(container):
    X, y = graded_rows(60, 11)
    ranker = GaussianProcessRanker("rbf").fit(container(X), y)
    rows = np.random.default_rng(0).integers(0, 20, 2_111)  # more than one batch
    alone = np.array([ranker.predict(container(X[[row]]))[0] for row in range(20)])
    np.testing.assert_array_equal(ranker.predict(container(X[rows])), alone[rows])


def test_sparse_and_dense_rows_give_one_model():
    X, y = curved_rows(40)
    kinds = [np.array, sparse.csr_matrix]
    rankers = [GaussianProcessRanker(tol=1e-8).fit(kind(X), y) for kind in kinds]
    found = [ranker.predict(kind(X), True) for ranker in rankers for kind in kinds]
    np.testing.assert_allclose(found[1:], [found[0]] * 3, atol=1e-2)


def test_a_raw_table_works_and_is_saved(tmp_path):
    X, y = curved_rows(80)
    table = pd.DataFrame({"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "a", "b"), "same": 1})
    table.loc[::9, ["size", "kind"]] = None
    names = ["poor", "fair", "good", "fine"]
    with config_context(transform_output="pandas", enable_metadata_routing=True):
        ranker = GaussianProcessRanker(classes=names).fit(table, np.array(names)[y])
        assert ranker.score(table, np.array(names)[y]) > 0.8
    save_ranker(ranker, tmp_path / "ranker.mprank")
    loaded = load_ranker(tmp_path / "ranker.mprank")
    np.testing.assert_array_equal(loaded.predict(table, True), ranker.predict(table, True))
    assert set(loaded.predict_class(table)) <= set(names)


def test_a_stated_class_with_no_row_has_no_probability():
    X, y = graded_rows(40, n_classes=2)
    ranker = GaussianProcessRanker(classes=range(5)).fit(X, 2 * y + 1)
    found = ranker.class_probabilities(X).to_numpy()
    assert not found[:, ::2].any()
    np.testing.assert_allclose(found.sum(axis=1), 1)


def test_a_rare_class_stays_in_the_search_with_its_own_share():
    X, y = graded_rows(1_000, 1, n_classes=2)
    y[np.flatnonzero(y)[0]] = 2
    ranker = GaussianProcessRanker(n_landmarks=10, search_rows=100).fit(X, y)
    assert 0 < ranker.class_probabilities(X).to_numpy()[:, 2].mean() < 0.004


def test_the_linear_kernel_keeps_a_column_that_is_rarely_set():
    X, y = graded_rows(300)
    X[:, 2] = np.arange(300) == np.argmin(np.where(y == 3, X[:, 0], np.inf))
    few, many = (GaussianProcessRanker("linear", n_landmarks=n).fit(X, y) for n in (3, 300))
    np.testing.assert_allclose(few.predict(X), many.predict(X), atol=1e-6)


def awkward_cases():
    X, y = graded_rows(40)
    wild, ones = X.copy(), np.ones(40)
    wild[0, 0] = 1e200
    yield from [(X[:2], [0, 1], None), (0 * X, y, None), (wild, y, None), (X + 1e9, y, None)]
    yield from [(X, y, 1e-12 * ones), (X, y, 1e12 * ones), (X, y, np.where(y == 1, 1e-20, 1))]
    yield from [(X, np.arange(40), None), (X[:, :1], X[:, 0] > 0, None)]


@pytest.mark.parametrize("kernel", ["ard", "linear"])
@pytest.mark.parametrize(("X", "y", "weights"), list(awkward_cases()))
def test_awkward_rows_give_finite_answers(kernel, X, y, weights):
    ranker = GaussianProcessRanker(kernel).fit(X, y, weights)
    assert np.isfinite(ranker.predict(X, return_std=True)).all()
    np.testing.assert_allclose(ranker.class_probabilities(X).to_numpy().sum(axis=1), 1)


def test_given_settings_are_kept():
    ranker = GaussianProcessRanker(amplitude=50, length_scale=3).fit(*curved_rows(30))
    np.testing.assert_allclose([ranker.amplitude_, *ranker.length_scale_], [50, 3, 3, 3])


@pytest.mark.parametrize(
    "name", ["kernel", "amplitude", "length_scale", "n_landmarks", "search_rows", "tol", "max_iter"]
)
def test_a_bad_setting_is_named(name):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        GaussianProcessRanker(**{name: 0}).fit(*curved_rows(30))


def test_an_unfinished_search_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        GaussianProcessRanker(max_iter=1).fit(*curved_rows(30))
