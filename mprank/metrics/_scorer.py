"""Any metric as a scorer, for scikit-learn's ``scoring=`` and for the experiment's measures."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.metaestimators import available_if

from mprank._core import Floats
from mprank._core.labels import Labels, encode_labels
from mprank._core.wrapping import (
    fitted_class_order,
    is_classifier,
    last_step,
    predictions,
    ranking_scores,
    stated_classes,
)
from mprank.metrics import _concordance, _grades, _roc, _top
from mprank.metrics._grades import PROBABILITIES, SCORES, prediction_kind, unwrap_partial

_Metric = Callable[..., Any]  # returns a float, or with per_query=True a Series

_GAINS: list[_Metric] = [
    _concordance.auc,
    _concordance.c_index,
    _concordance.u_index,
    _concordance.w_index,
    _top.precision_at,
    _top.recall_at,
    _top.f1_at,
    _top.average_precision,
    _top.inverse_rank_sum,
    _top.reciprocal_rank,
    _top.dcg,
    _top.ndcg,
    _concordance.somers_d,
    _grades.weighted_kappa,
]
_LOSSES: list[_Metric] = [
    _concordance.misranking_loss,
    _roc.fpr_at_tpr,
    _grades.ranked_probability_score,
    _grades.mae,
    _grades.macro_mae,
]
_METRICS = {metric.__name__: metric for metric in (*_GAINS, *_LOSSES)}


def scorer(metric: str | Callable[..., Any], **options: object) -> Scorer:
    """Make a metric usable as ``scoring=`` in scikit-learn, or as a measure of ``run``.

    A ranker or regressor is evaluated on its ``predict``, and a classifier on its expected class.
    Text grades keep their order: that of ``classes=``, else the estimator's, else an ordered
    Categorical's. As in scikit-learn, higher is better, so losses are negated.

    "ranked_probability_score" evaluates a classifier's ``predict_proba`` or a ranker's
    ``class_probabilities``. "mae", "macro_mae" and "weighted_kappa" evaluate a classifier's
    ``predict`` or a ranker's ``predict_class``, or else the median of its class probabilities. Any
    other ranker must be wrapped in a ``ThresholdClassifier`` for these four.

    With metadata routing turned on, the scorer requests ``groups`` and evaluates within queries.
    If the groups only keep folds apart, call its ``set_score_request(groups=False)``.

    Parameters
    ----------
    metric : str or callable
        The name of a function of :mod:`mprank.metrics`, where "ndcg@10" is short for ``k=10``;
        or a function like them; or one of scikit-learn's names, such as "neg_log_loss", which
        then sees the classes in their order.
    **options
        Passed to the metric, such as ``k``, ``gain`` or ``classes``.

    Returns
    -------
    callable
        Called as ``(estimator, X, y, groups=None, sample_weight=None)``.

    Examples
    --------
    >>> from mprank import RankSVM
    >>> from mprank.metrics import scorer
    >>> X, y, query = [[8], [9], [1], [2]], [0, 1, 1, 2], ["a", "a", "b", "b"]
    >>> scorer("ndcg", k=10)(RankSVM().fit(X, y, groups=query), X, y, groups=query)
    1.0
    """
    if callable(metric):
        return Scorer(metric, options)
    if not isinstance(metric, str):
        raise ValueError(f"metric must be a name or a function; got {metric!r}.")
    name, at_sign, k = metric.lower().partition("@")
    function = _METRICS.get(name) or _METRICS.get(f"{name}_at")
    is_known = function is not None or name in get_scorer_names()
    if not is_known or (at_sign and not k.isdecimal()):
        raise ValueError(
            f"Unknown metric {metric!r}. Choose from {', '.join(_METRICS)}, with a cut-off "
            "as in 'ndcg@10', or from scikit-learn's get_scorer_names()."
        )
    if at_sign:
        options = {"k": int(k)} | options
    return Scorer(function or name, options)


class Scorer:
    """What :func:`scorer` returns. ``metric`` is a function, or a scikit-learn scorer's name."""

    def __init__(self, metric: str | _Metric, options: dict[str, Any]) -> None:
        self.metric = metric
        self.name = metric if isinstance(metric, str) else getattr(metric, "__name__", "metric")
        self.options = dict(options)
        bound_classes = getattr(metric, "keywords", {}).get("classes")  # of a functools.partial
        self.classes = self.options.pop("classes", bound_classes)
        self.reads_grades = prediction_kind(metric) != SCORES  # or class probabilities
        # Such a metric needs only the scores, and not the estimator.
        self.reads_scores = callable(metric) and not self.reads_grades
        self.requests: dict[str, bool | str | None] = {
            "groups": self.takes("groups"),
            "sample_weight": None,
        }
        # A scikit-learn scorer takes no options.
        function = metric if callable(metric) else lambda y, score: None
        try:
            inspect.signature(function).bind(None, None, **self.options)
        except TypeError as error:
            raise ValueError(f"The options {options} do not fit {self.name}: {error}.") from None

    def __call__(
        self,
        estimator: BaseEstimator,
        X: object,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Evaluate a fitted estimator on these rows; higher is better."""
        value = self.measure(estimator, X, y, groups=groups, sample_weight=sample_weight)
        return -value if unwrap_partial(self.metric) in _LOSSES else value

    def measure(
        self, estimator: BaseEstimator, X: object, y: ArrayLike, **per_row: ArrayLike | None
    ) -> float:
        """Return the value of the metric itself, without negating a loss."""
        given = {name: value for name, value in per_row.items() if value is not None}
        for name in given:
            if not self.takes(name):
                raise ValueError(f"{self.name} takes no {name}. Leave it out, or use c_index.")
        orders = [self.classes, fitted_class_order(estimator), stated_classes(estimator)]
        classes = next((order for order in orders if order is not None), None)
        labels = encode_labels(y, classes)
        if isinstance(self.metric, str):
            return _sklearn_score(self.metric, estimator, X, labels, given)
        if self.reads_grades:
            return self.evaluate_grades(estimator, X, labels, given)
        order = labels.classes if labels.stated else None
        scores = ranking_scores(estimator, X, given.get("groups"), order)
        return self.evaluate_scores(labels, scores, given)

    def evaluate_scores(
        self, labels: Labels, scores: ArrayLike, given: Mapping[str, object]
    ) -> float:
        """Evaluate the metric on precomputed scores."""
        assert callable(self.metric)
        y = labels.numeric_values()
        if labels.stated and self.takes("classes"):
            y = pd.Categorical.from_codes(labels.codes, labels.classes, ordered=True)
        return float(self.metric(y, scores, **self.options, **given))

    def evaluate_grades(
        self,
        model: BaseEstimator,
        X: object,
        labels: Labels,
        given: Mapping[str, object],
        index_labels: np.ndarray | None = None,
    ) -> float:
        """Evaluate the metric on a model's predicted grades or class probabilities.

        If the model was fitted on class indices, ``index_labels`` holds the label of each.
        """
        assert callable(self.metric)

        def as_labels(values: ArrayLike) -> np.ndarray:
            array = np.asarray(values)
            return array if index_labels is None else index_labels[array]

        classes = self.classes
        if classes is None and labels.stated:
            classes = labels.classes
        if prediction_kind(self.metric) == PROBABILITIES:
            probabilities = _predict_probabilities(model, X, self.name)
            model_classes = as_labels(last_step(model).classes_)
            if classes is None:  # either the rows or the model may lack a class
                classes = np.union1d(labels.classes, model_classes)
            columns = encode_labels(model_classes, classes, "The model's classes_")
            predicted = pd.DataFrame(_reorder(probabilities, columns), columns=columns.classes)
        else:
            predicted = as_labels(_predict_grades(model, X, self.name))
        y = labels.classes[labels.codes]
        return float(self.metric(y, predicted, classes=classes, **self.options, **given))

    def needs_calibration(self, model: BaseEstimator) -> bool:
        """Whether the metric needs grades or probabilities that this model cannot predict."""
        if not self.reads_grades or is_classifier(model):
            return False
        last = last_step(model)
        if hasattr(last, "class_probabilities"):
            return False
        return prediction_kind(self.metric) == PROBABILITIES or not hasattr(last, "predict_class")

    def takes(self, name: str) -> bool:
        """Whether the metric has this parameter."""
        if isinstance(self.metric, str):
            return name == "sample_weight"
        return name in inspect.signature(self.metric).parameters

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Set whether ``groups`` and ``sample_weight`` are routed to this scorer."""
        self.requests = self.requests | requests
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Return this scorer's metadata requests, for scikit-learn."""
        routing = MetadataRequest(owner=repr(self))
        for name, alias in self.requests.items():
            routing.score.add_request(param=name, alias=alias)
        return routing

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches call this on each scorer in a dict, if routing is off."""
        return self.takes("sample_weight")

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self.options.items())
        return f"scorer({self.name!r}{options})"


def _predict_probabilities(model: BaseEstimator, X: object, metric: str) -> Floats:
    if is_classifier(model) and hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    last = last_step(model)
    if hasattr(last, "class_probabilities"):
        return np.asarray(last.class_probabilities(_transform_for_last_step(model, X)))
    raise ValueError(
        f"{metric} needs class probabilities, and this {type(last).__name__} has no predict_proba "
        "or class_probabilities. Wrap it in ThresholdClassifier."
    )


def _predict_grades(model: BaseEstimator, X: object, metric: str) -> ArrayLike:
    if is_classifier(model):
        return predictions(model, X)
    last = last_step(model)
    if hasattr(last, "predict_class"):
        return last.predict_class(_transform_for_last_step(model, X))
    if hasattr(last, "class_probabilities"):
        cumulative = _predict_probabilities(model, X, metric).cumsum(axis=1)
        median = (cumulative > 0.5).argmax(axis=1)
        return last.classes_[median]
    raise ValueError(
        f"{metric} needs grades, not scores, and this {type(last).__name__} has no predict_class "
        "or class_probabilities. Wrap it in ThresholdClassifier."
    )


def _reorder(probabilities: Floats, columns: Labels) -> Floats:
    """Put the columns in class order, with zeros for the classes that the model lacks."""
    return probabilities @ np.eye(len(columns.classes))[columns.codes]


def _transform_for_last_step(model: BaseEstimator, X: object) -> object:
    """Apply the transformers, since pipelines and searches forward only scikit-learn's methods."""
    if isinstance(model, FrozenEstimator):
        return _transform_for_last_step(model.estimator, X)
    if isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            if step is not None and step != "passthrough":
                X = step.transform(X)
        return _transform_for_last_step(model[-1], X)
    if hasattr(model, "best_estimator_"):
        return _transform_for_last_step(model.best_estimator_, X)
    return X


def _sklearn_score(
    name: str, estimator: BaseEstimator, X: object, labels: Labels, given: Mapping[str, object]
) -> float:
    """Call a scikit-learn scorer. Labels other than increasing numbers become class indices."""
    if labels.classes.dtype.kind in "iufb" and pd.Index(labels.classes).is_monotonic_increasing:
        return float(get_scorer(name)(estimator, X, labels.classes[labels.codes], **given))
    if is_classifier(estimator):
        estimator = _IndexClassifier(estimator, labels.classes)
    return float(get_scorer(name)(estimator, X, labels.codes, **given))


class _IndexClassifier(ClassifierMixin, BaseEstimator):
    """A fitted classifier with its labels replaced by 0, 1, ..., which sort in class order."""

    def __init__(self, model: BaseEstimator, order: np.ndarray) -> None:
        self.model = model
        self.order = order
        self.classes_ = np.arange(len(order))

    def predict(self, X: object) -> np.ndarray:
        return encode_labels(predictions(self.model, X), self.order).codes

    @available_if(lambda self: not hasattr(self.model, "predict_proba") and len(self.order) == 2)
    def decision_function(self, X: object) -> np.ndarray:
        return ranking_scores(self.model, X, classes=self.order)

    def predict_proba(self, X: object) -> Floats:
        columns = encode_labels(self.model.classes_, self.order)
        return _reorder(self.model.predict_proba(X), columns)
