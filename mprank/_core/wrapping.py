"""Using another estimator: copying it, fitting it with weights and queries, and scoring by it."""

from __future__ import annotations

import inspect
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit
from sklearn import config_context
from sklearn.base import clone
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

# How fit takes the queries: ours, XGBoost's (which has "group" too), CatBoost's and LightGBM's.
_QUERY_ARGUMENTS = ("groups", "qid", "group_id", "group")
_MAX_REPEATS = 100_000_000  # rows that weights may add


class Data(NamedTuple):
    """Checked rows, with what is known of each."""

    X: Any
    y: Ints  # class indices, from 0
    weights: Floats | None = None
    groups: Ints | None = None
    clusters: Ints | None = None

    def take(self, rows: Any) -> Data:
        """Pick rows by position."""
        return Data(*(take_rows(part, rows) for part in self))


def clone_estimator(estimator: Any, name: str = "estimator", seed: int | None = None) -> Any:
    """An unfitted copy that takes class indices. A seed fills each ``random_state`` of None."""
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise ValueError(
            f"{name} must be an estimator object with fit and predict, such as RankSVM() or "
            f"LogisticRegression(); got {estimator!r}."
        )
    model = clone(estimator)
    changes: dict[str, Any] = dict.fromkeys(_parameters(model, "classes", given=True))
    if seed is not None:
        changes |= dict.fromkeys(_parameters(model, "random_state", given=False), seed)
    return model.set_params(**changes) if changes else model


def stated_classes(*estimators: Any) -> Any:
    """The first order of classes that these estimators, or any inside them, were given.

    Classes 0, 1, ... do not count: they may name the indices that a wrapped estimator gets.
    """
    stated = (_parameters(model, "classes", given=True).values() for model in estimators)
    orders = (classes for each in stated for classes in each)
    return next((c for c in orders if not np.array_equal(c, np.arange(np.size(c)))), None)


def fitted_class_order(model: Any) -> NDArray[Any] | None:
    """The order that one of our estimators was fitted with, unless plain numbers gave it."""
    last = last_step(model)
    return last.ordered_classes_ if getattr(last, "_order_stated", False) else None


def _parameters(model: Any, name: str, given: bool) -> dict[str, Any]:
    if isinstance(model, type) or not hasattr(model, "get_params"):
        return {}
    return {
        key: value
        for key, value in model.get_params().items()
        if key.split("__")[-1] == name and (value is not None) == given
    }


def last_step(model: Any) -> Any:
    """The estimator that answers for a pipeline, a finished search or a frozen estimator."""
    if isinstance(model, FrozenEstimator):
        return last_step(model.estimator)
    if isinstance(model, Pipeline):
        return last_step(model[-1])
    return last_step(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def is_classifier(model: Any) -> bool:
    """Unlike scikit-learn's, this takes estimators that have no tags."""
    last = last_step(model)
    if hasattr(last, "__sklearn_tags__") and (kind := get_tags(last).estimator_type):
        return kind == "classifier"
    return getattr(last, "_estimator_type", None) == "classifier"


def intersect_tags(tags: Tags, *models: Any) -> Tags:
    """A wrapper takes sparse rows and missing cells only if all that it wraps do."""
    for model in models:
        if hasattr(model, "__sklearn_tags__"):
            inner = get_tags(model).input_tags
            tags.input_tags.sparse &= inner.sparse
            tags.input_tags.allow_nan &= inner.allow_nan
    return tags


def takes_queries(model: Any) -> bool:
    """Whether :func:`fit_model` can hand queries to this estimator."""
    return _argument(model, *_QUERY_ARGUMENTS) is not None or _requests_groups(model)


def fit_model(model: Any, data: Data) -> Any:
    """Fit so that weights act like repeated rows, with the queries and clusters that it takes."""
    if isinstance(model, FrozenEstimator):
        return model
    queries = _argument(model, *_QUERY_ARGUMENTS)
    style = queries and queries.split("__")[-1]
    routed = queries is None and data.groups is not None and _wants_routing(model)
    # XGBoost's ranker weighs whole queries, and CatBoost's ignores the weights of rows.
    weighted = [] if routed or style in ("qid", "group_id") else _weight_arguments(model)
    if data.weights is not None and not weighted:
        data = _repeated(data, data.weights, model)
    given: dict[str, Any] = {"groups": data.groups} if routed else {}
    if queries and style != "groups":
        data, ids = _query_by_query(data)
        given[queries] = np.bincount(ids) if style == "group" else ids
    elif queries and data.groups is not None:
        given[queries] = data.groups
    if data.weights is not None:
        given |= dict.fromkeys(weighted, data.weights)
    if data.clusters is not None and not routed and (name := _argument(model, "clusters")):
        given[name] = data.clusters
    # Arguments such as step__sample_weight work only while metadata routing is off.
    with config_context(enable_metadata_routing=routed if given else None):
        model.fit(data.X, data.y, **given)
    return model


def _argument(model: Any, *names: str) -> str | None:
    """The name under which ``fit`` hands the first of these to the last step."""
    if not isinstance(model, Pipeline):
        return next((name for name in names if _fit_takes(model, name)), None)
    step, last = model.steps[-1]
    inner = _argument(last, *names)
    return inner and f"{step}__{inner}"


def _fit_takes(model: Any, name: str) -> bool:
    """A subclass of one of ours may pass ``groups`` on among its ``**kwargs``."""
    if has_fit_parameter(model, name):
        return True
    ours = [kind for kind in type(model).__mro__[1:] if kind.__module__.startswith("mprank.")]
    inherited = any(has_fit_parameter(kind, name) for kind in ours)
    return inherited and inspect.getfullargspec(model.fit).varkw is not None


def _weight_arguments(model: Any) -> list[str]:
    if not _argument(model, "sample_weight"):
        return []
    if not isinstance(model, Pipeline):
        return ["sample_weight"]
    steps = [(name, step) for name, step in model.steps if hasattr(step, "fit")]
    return [f"{name}__{inner}" for name, step in steps for inner in _weight_arguments(step)]


def _requests_groups(model: Any) -> bool:
    try:
        return bool(get_routing_for_object(model).consumes("fit", ["groups"]))
    except NotImplementedError:  # a few of scikit-learn's ensembles have no routing
        return False


def _wants_routing(model: Any) -> bool:
    """A search or an ensemble gets queries through metadata routing alone."""
    if _requests_groups(model):
        return True
    for inner in model.get_params().values():
        takes_them = hasattr(inner, "fit") and _argument(inner, *_QUERY_ARGUMENTS)
        if takes_them and not _declines_groups(inner):
            raise ValueError(
                f"The queries do not reach the {type(inner).__name__} in {type(model).__name__}. "
                "Turn on metadata routing and call its set_fit_request(groups=True), or use it "
                "on its own. To learn from all rows as one list, request groups=False."
            )
    return False


def _declines_groups(model: Any) -> bool:
    routing = get_routing_for_object(last_step(model))
    return hasattr(routing, "fit") and routing.fit.requests.get("groups") is False


def _repeated(data: Data, weights: Floats, model: Any) -> Data:
    if (weights % 1).any():
        raise ValueError(
            f"{type(last_step(model)).__name__} takes no sample_weight for rows. Use whole-number "
            "weights, which are applied by repeating rows, or another estimator."
        )
    if weights.sum() > len(weights) + _MAX_REPEATS:
        raise ValueError(
            f"sample_weight sums to {weights.sum():.3g}, and {type(last_step(model)).__name__} "
            "takes weights only as repeated rows. Use smaller weights, or another estimator."
        )
    return data._replace(weights=None).take(np.repeat(np.arange(len(weights)), weights.astype(int)))


def _query_by_query(data: Data) -> tuple[Data, Ints]:
    """Other libraries need each query's rows together. With no queries, all rows are one."""
    if data.groups is None:
        return data, np.zeros(len(data.y), dtype=np.intp)
    order = stable_order(data.groups)
    return data.take(order), np.unique(data.groups[order], return_inverse=True)[1]


def predictions(model: Any, X: Any, groups: Any = None) -> NDArray[Any]:
    """What ``predict`` gives, one value a row. A ranker of whole lists is told their queries."""
    if groups is not None and getattr(last_step(model), "_scores_whole_lists", False):
        with config_context(enable_metadata_routing=False):
            return getattr(model, "best_estimator_", model).predict(X, groups=groups)
    found = np.asarray(model.predict(X))
    return found[:, 0] if found.ndim == 2 and found.shape[1] == 1 else found


def ranking_scores(
    model: Any, X: Any, groups: Any = None, classes: ArrayLike | None = None
) -> NDArray[Any]:
    """One score a row from a ranker or regressor, or a classifier's expected class.

    ``classes`` gives the order of a classifier's labels, where these are not plain numbers.
    """
    if not is_classifier(model):
        scores = predictions(model, X, groups)
    elif hasattr(model, "predict_proba"):
        scores = (model.predict_proba(X) * _positions(model, model.classes_, classes)).sum(axis=1)
    elif hasattr(model, "decision_function") and len(model.classes_) == 2:
        low, high = _positions(model, model.classes_, classes)
        scores = model.decision_function(X) * (1 if high > low else -1)
    else:
        scores = _positions(model, predictions(model, X), classes)
    return check_scores(scores, count_rows(X), f"The score from {type(model).__name__}")


def _positions(model: Any, labels: Any, classes: ArrayLike | None) -> NDArray[Any]:
    found = encode_labels(
        labels, fitted_class_order(model) if classes is None else classes, "classes_"
    )
    return found.codes if found.stated else found.classes[found.codes]


def decision_values(model: Any, X: Any) -> Floats:
    """The score of a two-class model, in a form that does not round to 0 or 1."""
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    if is_classifier(model) and hasattr(model, "predict_proba"):
        return logit(model.predict_proba(X)[:, 1])
    return predictions(model, X)


def positive_probability(model: Any, X: Any) -> Floats:
    """A two-class model's probability of the higher class, or the nearest thing that it has."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, 1]
    if hasattr(model, "decision_function") or _argument(model, *_QUERY_ARGUMENTS):
        return expit(decision_values(model, X))
    return np.clip(predictions(model, X), 0, 1)  # a regressor on 0 and 1
