"""Helpers that several test files share."""

import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from mprank._core.files import package_data_path

_CLASSIFIER_EXCEPTIONS = {
    "check_classifiers_classes": "text labels with no stated order are refused, not sorted",
}
_DECLARED = {}
_RANKER_EXCEPTIONS = {
    "check_regressors_no_decision_function": "the roc_auc scorer needs it; it is predict",
}
_ON_A_CONTINUOUS_TARGET = [
    *("check_regressors_train", "check_regressor_data_not_an_array", "check_fit_idempotent"),
    *("check_fit_check_is_fitted", "check_n_features_in"),
]


def shared_folder(relative):
    """A folder of public files that the project may not ship, or skip."""
    root = os.environ.get("MPRANK_SHARED")
    if not root:
        pytest.skip(f"set MPRANK_SHARED to a folder that holds {relative}/")
    return Path(root) / relative


def sklearn_checks(estimators, exceptions=None):
    """Parametrise a test(estimator, check). `exceptions` maps a check's name to its reason."""

    def declared(estimator):
        own = exceptions(estimator) if callable(exceptions) else exceptions
        return _usual_exceptions(estimator) | (own or {})

    return parametrize_with_checks(estimators, expected_failed_checks=declared)


def _usual_exceptions(estimator):
    if is_classifier(estimator):
        return _CLASSIFIER_EXCEPTIONS
    if repr(estimator) not in _DECLARED:
        _DECLARED[repr(estimator)] = declared = dict(_RANKER_EXCEPTIONS)
        try:
            clone(estimator).fit(graded_rows(52)[0], np.linspace(0, 1, 52))
        except ValueError as error:
            if "looks continuous" in str(error):
                reason = "it keeps a model or a threshold a class, and refuses a continuous y"
                declared |= dict.fromkeys(_ON_A_CONTINUOUS_TARGET, reason)
    return _DECLARED[repr(estimator)]


def run_notebook(name, folder, **parameters):
    """Run book/experiments/NAME.ipynb from `folder`, and return the executed notebook."""
    papermill = pytest.importorskip("papermill")
    source = package_data_path(f"book/experiments/{name}.ipynb")
    return papermill.execute_notebook(
        source, Path(folder) / f"{name}.out.ipynb", parameters, cwd=folder, progress_bar=False
    )


def graded_rows(n_rows=120, n_features=3, n_classes=4, noise=0.5, seed=0):
    """Rows whose class rises along one direction, in classes of equal size."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features))
    signal = X @ np.linspace(1, 0.3, n_features) + noise * random.normal(size=n_rows)
    return X, signal.argsort().argsort() * n_classes // n_rows


class Fatal(BaseEstimator):
    """Ends the process that fits it, as a crash in compiled code would."""

    def fit(self, X, y):
        os._exit(1)

    def predict(self, X):
        raise NotImplementedError
