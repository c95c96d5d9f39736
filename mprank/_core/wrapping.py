"""Cloning a wrapped estimator, fitting it with weights and queries, and getting its scores."""

from __future__ import annotations

import inspect
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from mprank._core import Floats, Ints
from mprank._core.checks import check_scores
from mprank._core.labels import encode_labels
from mprank._core.sorting import stable_order
from mprank._core.tables import count_rows, take_rows

# The query parameter of fit in mprank, XGBoost (which also has "group"), CatBoost and LightGBM.
_QUERY_PARAMS = ("groups", "qid", "group_id", "group")
_MAX_ADDED_ROWS = 100_000_000  # when weights are applied by repeating rows


class Data(NamedTuple):
    """Validated features and labels, with optional weights, queries and clusters."""

    X: Any
    y: Ints  # class indices, from 0
    weights: Floats | None = None
    groups: Ints | None = None
    clusters: Ints | None = None

    def take(self, rows: np.ndarray | slice) -> Data:
        """Select rows by position."""
        return Data(*(take_rows(part, rows) for part in self))


def clone_estimator(
    estimator: BaseEstimator, name: str = "estimator", seed: int | None = None
) -> BaseEstimator:
    """Clone an estimator and reset its ``classes``, so that it can be fitted to class indices.

    Each ``random_state`` that is None is set to ``seed``.
    """
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise ValueError(
            f"{name} must be an estimator object with fit and predict, such as RankSVM() or "
            f"LogisticRegression(); got {estimator!r}."
        )
    model = clone(estimator)
    changes: dict[str, int | None] = {
        key: None for key, value in _nested_params(model, "classes").items() if value is not None
    }
    if seed is not None:
        states = _nested_params(model, "random_state")
        changes |= {key: seed for key, value in states.items() if value is None}
    return model.set_params(**changes) if changes else model


def stated_classes(*estimators: BaseEstimator) -> Any:
    """Return the first ``classes`` parameter that is set in these estimators or nested ones.

    Classes 0, 1, ... are skipped: they may be the class indices that a wrapped estimator receives.
    """
    for model in estimators:
        for classes in _nested_params(model, "classes").values():
            if classes is not None and not np.array_equal(classes, np.arange(np.size(classes))):
                return classes
    return None


def fitted_class_order(model: BaseEstimator) -> np.ndarray | None:
    """Return the stated class order of a fitted mprank estimator, or None if it has none."""
    last = last_step(model)
    return last.ordered_classes_ if getattr(last, "_order_stated", False) else None


def _nested_params(model: BaseEstimator, name: str) -> dict[str, Any]:
    """Return the parameters with this name, in the estimator and in those nested in it."""
    if isinstance(model, type) or not hasattr(model, "get_params"):
        return {}
    return {key: value for key, value in model.get_params().items() if key.split("__")[-1] == name}


def last_step(model: BaseEstimator) -> BaseEstimator:
    """Return the final estimator inside a pipeline, a fitted search or a frozen estimator."""
    if isinstance(model, FrozenEstimator):
        return last_step(model.estimator)
    if isinstance(model, Pipeline):
        return last_step(model[-1])
    if hasattr(model, "best_estimator_"):
        return last_step(model.best_estimator_)
    return model


def is_classifier(model: BaseEstimator) -> bool:
    """Like scikit-learn's ``is_classifier``, but also for estimators that have no tags."""
    last = last_step(model)
    estimator_type = get_tags(last).estimator_type if hasattr(last, "__sklearn_tags__") else None
    return (estimator_type or getattr(last, "_estimator_type", None)) == "classifier"


def intersect_tags(tags: Tags, *models: BaseEstimator) -> Tags:
    """Allow sparse input and missing values only if every wrapped estimator does."""
    for model in models:
        if hasattr(model, "__sklearn_tags__"):
            inner = get_tags(model).input_tags
            tags.input_tags.sparse &= inner.sparse
            tags.input_tags.allow_nan &= inner.allow_nan
    return tags


def takes_queries(model: BaseEstimator) -> bool:
    """Whether :func:`fit_model` can pass queries to this estimator."""
    return _fit_param_name(model, *_QUERY_PARAMS) is not None or _requests_groups(model)


def fit_model(model: BaseEstimator, data: Data) -> BaseEstimator:
    """Fit with weights that act like repeated rows, passing queries and clusters if accepted."""
    if isinstance(model, FrozenEstimator):
        return model
    query_param = _fit_param_name(model, *_QUERY_PARAMS)
    query_style = query_param.split("__")[-1] if query_param else None
    use_routing = query_param is None and data.groups is not None and _needs_routing(model)

    # XGBoost's ranker weights whole queries, and CatBoost's ignores row weights.
    must_repeat_rows = use_routing or query_style in ("qid", "group_id")
    weight_params = [] if must_repeat_rows else _weight_params(model)
    if data.weights is not None and not weight_params:
        data = _repeat_rows(data, data.weights, model)

    fit_params: dict[str, np.ndarray | None] = {}
    if use_routing:
        fit_params["groups"] = data.groups
    elif query_param and query_style != "groups":
        data, query_ids = _sort_by_query(data)
        # LightGBM takes the size of each query, and the others an id for each row.
        fit_params[query_param] = np.bincount(query_ids) if query_style == "group" else query_ids
    elif query_param and data.groups is not None:
        fit_params[query_param] = data.groups
    if data.weights is not None:
        fit_params |= dict.fromkeys(weight_params, data.weights)
    if data.clusters is not None and not use_routing:
        cluster_param = _fit_param_name(model, "clusters")
        if cluster_param:
            fit_params[cluster_param] = data.clusters

    # Parameters such as step__sample_weight work only while metadata routing is off.
    with config_context(enable_metadata_routing=use_routing if fit_params else None):
        model.fit(data.X, data.y, **fit_params)
    return model


def _fit_param_name(model: BaseEstimator, *names: str) -> str | None:
    """Return the first of these names that ``fit`` accepts, with its prefix in a pipeline."""
    if not isinstance(model, Pipeline):
        return next((name for name in names if _fit_accepts(model, name)), None)
    step_name, step = model.steps[-1]
    param = _fit_param_name(step, *names)
    return f"{step_name}__{param}" if param else None


def _fit_accepts(model: BaseEstimator, name: str) -> bool:
    if has_fit_parameter(model, name):
        return True
    # A subclass of an mprank estimator may forward the parameter through **kwargs.
    bases = [base for base in type(model).__mro__[1:] if base.__module__.startswith("mprank.")]
    inherited = any(has_fit_parameter(base, name) for base in bases)
    return inherited and inspect.getfullargspec(model.fit).varkw is not None


def _weight_params(model: BaseEstimator) -> list[str]:
    """Return the weight parameters of all steps, or none if the last step takes no weights."""
    if not _fit_param_name(model, "sample_weight"):
        return []
    if not isinstance(model, Pipeline):
        return ["sample_weight"]
    steps = [(name, step) for name, step in model.steps if hasattr(step, "fit")]
    return [f"{name}__{inner}" for name, step in steps for inner in _weight_params(step)]


def _requests_groups(model: BaseEstimator) -> bool:
    try:
        return bool(get_routing_for_object(model).consumes("fit", ["groups"]))
    except NotImplementedError:  # a few of scikit-learn's ensembles have no routing
        return False


def _needs_routing(model: BaseEstimator) -> bool:
    """Whether a meta-estimator requests the queries through metadata routing.

    Raise if a nested estimator could use them, but has neither requested nor declined them.
    """
    if _requests_groups(model):
        return True
    for inner in model.get_params().values():
        accepts_queries = hasattr(inner, "fit") and _fit_param_name(inner, *_QUERY_PARAMS)
        if accepts_queries and not _declines_groups(inner):
            raise ValueError(
                f"The queries do not reach the {type(inner).__name__} in {type(model).__name__}. "
                "Turn on metadata routing and call its set_fit_request(groups=True), or use it "
                "on its own. To learn from all rows as one list, request groups=False."
            )
    return False


def _declines_groups(model: BaseEstimator) -> bool:
    routing = get_routing_for_object(last_step(model))
    return hasattr(routing, "fit") and routing.fit.requests.get("groups") is False


def _repeat_rows(data: Data, weights: Floats, model: BaseEstimator) -> Data:
    if (weights % 1).any():
        raise ValueError(
            f"{type(last_step(model)).__name__} takes no sample_weight for rows. Use whole-number "
            "weights, which are applied by repeating rows, or another estimator."
        )
    if weights.sum() > len(weights) + _MAX_ADDED_ROWS:
        raise ValueError(
            f"sample_weight sums to {weights.sum():.3g}, and {type(last_step(model)).__name__} "
            "takes weights only as repeated rows. Use smaller weights, or another estimator."
        )
    rows = np.repeat(np.arange(len(weights)), weights.astype(int))
    return data._replace(weights=None).take(rows)


def _sort_by_query(data: Data) -> tuple[Data, Ints]:
    """Sort the rows by query, as other libraries require. Without queries, all rows form one."""
    if data.groups is None:
        return data, np.zeros(len(data.y), dtype=np.intp)
    order = stable_order(data.groups)
    _, query_ids = np.unique(data.groups[order], return_inverse=True)
    return data.take(order), query_ids


def predictions(model: BaseEstimator, X: Any, groups: ArrayLike | None = None) -> np.ndarray:
    """Call ``predict`` and flatten a single column. A ranker of whole lists gets the queries."""
    if groups is not None and getattr(last_step(model), "_scores_whole_lists", False):
        with config_context(enable_metadata_routing=False):
            return getattr(model, "best_estimator_", model).predict(X, groups=groups)
    predicted = np.asarray(model.predict(X))
    is_column = predicted.ndim == 2 and predicted.shape[1] == 1
    return predicted[:, 0] if is_column else predicted


def ranking_scores(
    model: BaseEstimator, X: Any, groups: ArrayLike | None = None, classes: ArrayLike | None = None
) -> np.ndarray:
    """Return one score per row from a ranker or regressor, or a classifier's expected class.

    ``classes`` gives the order of a classifier's labels, where these are not plain numbers.
    """
    if not is_classifier(model):
        scores = predictions(model, X, groups)
    elif hasattr(model, "predict_proba"):
        class_values = _class_values(model, model.classes_, classes)
        scores = (model.predict_proba(X) * class_values).sum(axis=1)
    elif hasattr(model, "decision_function") and len(model.classes_) == 2:
        negative, positive = _class_values(model, model.classes_, classes)
        sign = 1 if positive > negative else -1
        scores = sign * model.decision_function(X)
    else:
        scores = _class_values(model, predictions(model, X), classes)
    return check_scores(scores, count_rows(X), f"The score from {type(model).__name__}")


def _class_values(model: BaseEstimator, labels: ArrayLike, classes: ArrayLike | None) -> np.ndarray:
    """Convert a classifier's labels to numbers that increase with the class."""
    if classes is None:
        classes = fitted_class_order(model)
    return encode_labels(labels, classes, "classes_").numeric_values()


def decision_values(model: BaseEstimator, X: Any) -> Floats:
    """Return a binary model's score, in a form that does not saturate at 0 or 1."""
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    if is_classifier(model) and hasattr(model, "predict_proba"):
        return logit(model.predict_proba(X)[:, 1])
    return predictions(model, X)


def positive_probability(model: BaseEstimator, X: Any) -> Floats:
    """Return a binary model's probability of the higher class, or a substitute in [0, 1]."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, 1]
    if hasattr(model, "decision_function") or _fit_param_name(model, *_QUERY_PARAMS):
        return expit(decision_values(model, X))
    return np.clip(predictions(model, X), 0, 1)  # a regressor fitted to labels 0 and 1
