"""The one table of named methods, for the experiment and the report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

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
    """An estimator with its settings and its printed name."""

    label: str
    kind: type
    settings: Mapping[str, Any] = field(default_factory=dict)
    in_experiment: Mapping[str, Any] = field(default_factory=dict)  # further settings there
    raw: bool = False  # the experiment measures it as users call it, on rows left unprepared

    def for_table(self, seed: int) -> Any:
        """With the library's regularised defaults."""
        model = self.kind(**self.settings)
        return model.set_params(random_state=seed) if hasattr(model, "random_state") else model

    def for_experiment(self, base_learner: Any) -> Any:
        """As the paper's protocol sets it up. Only those that wrap a classifier use the learner."""
        learner = {"estimator": base_learner} if hasattr(self.kind(), "estimator") else {}
        return self.kind(**self.settings, **self.in_experiment, **learner)


_AS_PREPARED = {"standardize": False}  # the protocol has standardised, and pulls in no tails
_SVMLIGHT = {"C": "svmlight", "random_state": None} | _AS_PREPARED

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
    "prank": NamedMethod("PRank", PRank, {}, _AS_PREPARED),
    "proportional_odds": NamedMethod("Proportional odds", ThresholdRanker, {}, _AS_PREPARED),
    "all_thresholds": NamedMethod(
        "All thresholds", ThresholdRanker, {"loss": "all_thresholds"}, _AS_PREPARED
    ),
    "listwise": NamedMethod("Listwise", ListwiseRanker, {}, _AS_PREPARED),
    "structured_svm": NamedMethod("Structural SVM", StructuredRankSVM, {}, _AS_PREPARED),
    "kernel_rank_svm": NamedMethod("Kernel RankSVM", KernelRankSVM, {}, _AS_PREPARED),
    "support_vector": NamedMethod("Support vector", SupportVectorRanker, {}, _AS_PREPARED),
    "lambdamart": NamedMethod("LambdaMART", LambdaMART, raw=True),
    "stacked": NamedMethod("Stacked", StackedRanker, raw=True),
    "gaussian_process": NamedMethod("Gaussian process", GaussianProcessRanker, raw=True),
}
