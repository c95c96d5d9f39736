"""Any metric as a scorer, for scikit-learn's ``scoring=`` and for the experiment's measures."""

from __future__ import annotations

import inspect
from collections.abc import Callable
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
from mprank.metrics._grades import PROBABILITIES, SCORES, prediction_kind, unwrapped

_GAINS: list[Callable[..., Any]] = [
    *(_concordance.auc, _concordance.c_index, _concordance.u_index, _concordance.w_index),
    *(_top.precision_at, _top.recall_at, _top.f1_at, _top.average_precision),
    *(_top.inverse_rank_sum, _top.reciprocal_rank, _top.dcg, _top.ndcg),
    *(_concordance.somers_d, _grades.weighted_kappa),
]
_LOSSES: list[Callable[..., Any]] = [
    *(_concordance.misranking_loss, _roc.fpr_at_tpr),
    *(_grades.ranked_probability_score, _grades.mae, _grades.macro_mae),
]
_METRICS = {metric.__name__: metric for metric in (*_GAINS, *_LOSSES)}


def scorer(metric: str | Callable[..., Any], **options: Any) -> Scorer:
    """Make a metric usable as ``scoring=`` in scikit-learn, or as a measure of ``run``.

    A ranker or regressor is judged by its ``predict``, and a classifier by its expected class.
    Text grades keep their order: that of ``classes=``, else the estimator's, else an ordered
    Categorical's. As in scikit-learn, higher is better, so our losses are negated.

    "ranked_probability_score" judges a classifier's ``predict_proba`` or a ranker's
    ``class_probabilities``. "mae", "macro_mae" and "weighted_kappa" judge a classifier's
    ``predict`` or a ranker's ``predict_class``, or failing that the median of its chances. Any
    other ranker must be wrapped in a ``ThresholdClassifier`` for these four.

    With metadata routing turned on, the scorer asks for ``groups`` and judges within queries.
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
    if isinstance(metric, str):
        name, at, k = metric.lower().partition("@")
        if at and k.isdecimal():
            options = {"k": int(k)} | options
        known = _METRICS.get(name) or _METRICS.get(f"{name}_at")
        if (at and not k.isdecimal()) or not (known or name in get_scorer_names()):
            raise ValueError(
                f"Unknown metric {metric!r}. Choose from {', '.join(_METRICS)}, with a cut-off "
                "as in 'ndcg@10', or from scikit-learn's get_scorer_names()."
            )
        metric = known or name
    elif not callable(metric):
        raise ValueError(f"metric must be a name or a function; got {metric!r}.")
    return Scorer(metric, options)


class Scorer:
    """What :func:`scorer` returns. ``metric`` is a function, or a name of scikit-learn's."""

    def __init__(self, metric: str | Callable[..., Any], options: dict[str, Any]) -> None:
        self.metric, self.options = metric, dict(options)
        self.classes = self.options.pop("classes", getattr(metric, "keywords", {}).get("classes"))
        self.name = metric if isinstance(metric, str) else getattr(metric, "__name__", "metric")
        self.reads_grades = prediction_kind(metric) != SCORES  # or their chances
        # Scores can be judged without the estimator.
        self.reads_scores = callable(metric) and not self.reads_grades
        self.requests: dict[str, Any] = {"groups": self.takes("groups"), "sample_weight": None}
        try:
            signature = inspect.signature(metric if callable(metric) else lambda y, score: None)
            signature.bind(None, None, **self.options)
        except TypeError as error:
            raise ValueError(f"The options {options} do not fit {self.name}: {error}.") from None

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Judge a fitted estimator on these rows; higher is better."""
        value = self.measure(estimator, X, y, groups=groups, sample_weight=sample_weight)
        return -value if unwrapped(self.metric) in _LOSSES else value

    def measure(self, estimator: Any, X: Any, y: Any, **given: Any) -> float:
        """The metric's own value, so that a loss stays positive."""
        given = {name: value for name, value in given.items() if value is not None}
        if refused := [name for name in given if not self.takes(name)]:
            raise ValueError(f"{self.name} takes no {refused[0]}. Leave it out, or use c_index.")
        orders = self.classes, fitted_class_order(estimator), stated_classes(estimator)
        classes = next((order for order in orders if order is not None), None)
        labels = encode_labels(y, classes)
        if isinstance(self.metric, str):
            return _by_scikit_learn(self.metric, estimator, X, labels, given)
        if self.reads_grades:
            return self.judge_grades(estimator, X, labels, given)
        order = labels.classes if labels.stated else None
        return self.judge(labels, ranking_scores(estimator, X, given.get("groups"), order), given)

    def judge(self, labels: Labels, scores: Any, given: dict[str, Any]) -> float:
        """Take the metric on scores that are already there."""
        assert callable(self.metric)
        y: Any = labels.codes if labels.stated else labels.classes[labels.codes]
        if labels.stated and self.takes("classes"):
            y = pd.Categorical.from_codes(labels.codes, labels.classes, ordered=True)
        return float(self.metric(y, scores, **self.options, **given))

    def judge_grades(
        self, model: Any, X: Any, labels: Labels, given: dict[str, Any], meanings: Any = None
    ) -> float:
        """Take the metric on a model's grades or chances.

        If the model was fitted on class indices, ``meanings`` holds the label of each.
        """
        assert callable(self.metric)
        y, wants_chances = (
            labels.classes[labels.codes],
            prediction_kind(self.metric) == PROBABILITIES,
        )
        classes = self.classes
        if classes is None and labels.stated:
            classes = labels.classes
        answer = _chances if wants_chances else _predicted_grades
        found = answer(model, X, self.name)
        named = np.asarray(last_step(model).classes_ if wants_chances else found)
        named = named if meanings is None else meanings[named]
        if not wants_chances:
            return float(self.metric(y, named, classes=classes, **self.options, **given))
        # Either the rows or the model may lack a class.
        classes = np.union1d(labels.classes, named) if classes is None else classes
        columns = encode_labels(named, classes, "The model's classes_")
        in_order = found @ np.eye(len(columns.classes))[columns.codes]
        table = pd.DataFrame(in_order, columns=columns.classes)
        return float(self.metric(y, table, classes=classes, **self.options, **given))

    def needs_grader(self, model: Any) -> bool:
        """Whether the metric wants grades or chances, and this is a ranker that has none."""
        enough = ["class_probabilities"] + ["predict_class"] * (
            prediction_kind(self.metric) != PROBABILITIES
        )
        has_them = is_classifier(model) or any(hasattr(last_step(model), name) for name in enough)
        return self.reads_grades and not has_them

    def takes(self, name: str) -> bool:
        """Whether the metric has this parameter."""
        if isinstance(self.metric, str):
            return name == "sample_weight"
        return name in inspect.signature(self.metric).parameters

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Say whether ``groups`` and ``sample_weight`` should be routed here."""
        self.requests = self.requests | requests
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Tell scikit-learn what to route here."""
        routing = MetadataRequest(owner=repr(self))
        for name, alias in self.requests.items():
            routing.score.add_request(param=name, alias=alias)
        return routing

    def _accept_sample_weight(self) -> bool:
        """A search asks this of each scorer in a dict, while routing is off."""
        return self.takes("sample_weight")

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self.options.items())
        return f"scorer({self.name!r}{options})"


def _chances(model: Any, X: Any, metric: str) -> Floats:
    if is_classifier(model) and hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    if hasattr(last_step(model), "class_probabilities"):
        return np.asarray(last_step(model).class_probabilities(_rows_for_last_step(model, X)))
    raise _lacks(model, metric, "the chance of each class", "predict_proba or class_probabilities")


def _predicted_grades(model: Any, X: Any, metric: str) -> Any:
    last = last_step(model)
    if is_classifier(model):
        return predictions(model, X)
    if hasattr(last, "predict_class"):
        return last.predict_class(_rows_for_last_step(model, X))
    if hasattr(last, "class_probabilities"):
        return last.classes_[(_chances(model, X, metric).cumsum(axis=1) > 0.5).argmax(axis=1)]
    raise _lacks(model, metric, "grades, not scores", "predict_class or class_probabilities")


def _lacks(model: Any, metric: str, needs: str, methods: str) -> ValueError:
    name = type(last_step(model)).__name__
    return ValueError(
        f"{metric} judges {needs}, and this {name} has no {methods}. "
        "Wrap it in ThresholdClassifier."
    )


def _rows_for_last_step(model: Any, X: Any) -> Any:
    """Pipelines and searches pass on only scikit-learn's own methods."""
    if isinstance(model, FrozenEstimator):
        return _rows_for_last_step(model.estimator, X)
    if isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            X = X if step is None or step == "passthrough" else step.transform(X)
        return _rows_for_last_step(model[-1], X)
    return X if last_step(model) is model else _rows_for_last_step(model.best_estimator_, X)


def _by_scikit_learn(name: str, estimator: Any, X: Any, labels: Labels, given: Any) -> float:
    """Numbers in rising order stay as they are. Other grades become their positions."""
    if labels.classes.dtype.kind in "iufb" and pd.Index(labels.classes).is_monotonic_increasing:
        return float(get_scorer(name)(estimator, X, labels.classes[labels.codes], **given))
    if is_classifier(estimator):
        estimator = _ByPosition(estimator, labels.classes)
    return float(get_scorer(name)(estimator, X, labels.codes, **given))


class _ByPosition(ClassifierMixin, BaseEstimator):
    """A fitted classifier whose labels read 0, 1, ..., so that sorting them keeps their order."""

    def __init__(self, model: Any, order: Any) -> None:
        self.model, self.order = model, order
        self.classes_ = np.arange(len(order))

    def predict(self, X: Any) -> Any:
        return encode_labels(predictions(self.model, X), self.order).codes

    @available_if(lambda self: not hasattr(self.model, "predict_proba") and len(self.order) == 2)
    def decision_function(self, X: Any) -> Any:
        return ranking_scores(self.model, X, classes=self.order)

    def predict_proba(self, X: Any) -> Any:
        positions = encode_labels(self.model.classes_, self.order).codes
        return self.model.predict_proba(X) @ np.eye(len(self.order))[positions]
