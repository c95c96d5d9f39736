"""The registry of named methods, shared by the experiment and the report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from sklearn.base import BaseEstimator

from mprank.rankers._boosting import PNormPush, RankBoost
from mprank.rankers._decomposition import (
    FrankHallClassifier,
    FrankHallRanker,
    LPCClassifier,
    LPCRanker,
)
from mprank.rankers._expected_class import ExpectedClassRanker
from mprank.rankers._gaussian_process import GaussianProcessRanker
from mprank.rankers._kernels import KernelRankSVM, SupportVectorRanker
from mprank.rankers._lambdamart import LambdaMART
from mprank.rankers._listwise import ListwiseRanker
from mprank.rankers._prank import PRank
from mprank.rankers._rank_svm import RankSVM
from mprank.rankers._stacked import StackedRanker
from mprank.rankers._structured import StructuredRankSVM
from mprank.rankers._threshold_ranker import ThresholdRanker


@dataclass(frozen=True)
class NamedMethod:
    """An estimator class with its parameters and its display name."""

    label: str
    kind: type
    settings: Mapping[str, object] = field(default_factory=dict)
    in_experiment: Mapping[str, object] = field(default_factory=dict)  # further parameters there
    raw: bool = False  # whether the experiment gives it raw rows, without preprocessing

    def for_table(self, seed: int) -> BaseEstimator:
        """Return the estimator with the library's regularised defaults."""
        model = self.kind(**self.settings)
        return model.set_params(random_state=seed) if hasattr(model, "random_state") else model

    def for_experiment(self, base_learner: BaseEstimator) -> BaseEstimator:
        """Return the estimator as in the paper's protocol. Only wrappers use the base learner."""
        learner = {"estimator": base_learner} if hasattr(self.kind(), "estimator") else {}
        return self.kind(**self.settings, **self.in_experiment, **learner)


# The protocol has standardised the columns already, and applies no quantile transform.
_UNSCALED = {"standardize": False}
_SVMLIGHT = {"C": "svmlight", "random_state": None} | _UNSCALED

METHODS = {
    "lpc_u": NamedMethod("LPC-U", LPCRanker),
    "lpc_w": NamedMethod("LPC-W", LPCRanker, {"aggregation": "weighted"}),
    "lpc_coupled": NamedMethod("LPC, coupled", LPCRanker, {"aggregation": "coupled"}),
    "frank_hall": NamedMethod("F&H", FrankHallRanker),
    "expected_class": NamedMethod("Expected class", ExpectedClassRanker),
    "rank_svm": NamedMethod("RankSVM", RankSVM, in_experiment=_SVMLIGHT),
    "lpc_classifier": NamedMethod("LPC classifier", LPCClassifier),
    "frank_hall_classifier": NamedMethod("F&H classifier", FrankHallClassifier),
    "rank_boost": NamedMethod("RankBoost", RankBoost),
    "p_norm_push": NamedMethod("P-norm push", PNormPush),
    "prank": NamedMethod("PRank", PRank, in_experiment=_UNSCALED),
    "proportional_odds": NamedMethod("Proportional odds", ThresholdRanker, in_experiment=_UNSCALED),
    "all_thresholds": NamedMethod(
        "All thresholds", ThresholdRanker, {"loss": "all_thresholds"}, in_experiment=_UNSCALED
    ),
    "listwise": NamedMethod("Listwise", ListwiseRanker, in_experiment=_UNSCALED),
    "structured_svm": NamedMethod("Structural SVM", StructuredRankSVM, in_experiment=_UNSCALED),
    "kernel_rank_svm": NamedMethod("Kernel RankSVM", KernelRankSVM, in_experiment=_UNSCALED),
    "support_vector": NamedMethod("Support vector", SupportVectorRanker, in_experiment=_UNSCALED),
    "lambdamart": NamedMethod("LambdaMART", LambdaMART, raw=True),
    "stacked": NamedMethod("Stacked", StackedRanker, raw=True),
    "gaussian_process": NamedMethod("Gaussian process", GaussianProcessRanker, raw=True),
}
