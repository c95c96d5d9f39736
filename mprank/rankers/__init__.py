"""Rankers and ordinal classifiers, as scikit-learn estimators."""

from mprank.rankers._boosting import PNormPush, RankBoost
from mprank.rankers._coupling import couple
from mprank.rankers._decomposition import (
    FrankHallClassifier,
    FrankHallRanker,
    LPCClassifier,
    LPCRanker,
)
from mprank.rankers._expected_class import ExpectedClassRanker
from mprank.rankers._gaussian_process import GaussianProcessRanker
from mprank.rankers._kernels import KernelRankSVM, SupportVectorRanker
from mprank.rankers._label_ranker import LabelRanker
from mprank.rankers._lambdamart import LambdaMART
from mprank.rankers._listwise import ListwiseRanker
from mprank.rankers._prank import PRank
from mprank.rankers._rank_svm import RankSVM
from mprank.rankers._reranker import Reranker
from mprank.rankers._saving import load_ranker, save_ranker
from mprank.rankers._stacked import StackedRanker
from mprank.rankers._structured import StructuredRankSVM
from mprank.rankers._threshold_classifier import ThresholdClassifier
from mprank.rankers._threshold_ranker import ThresholdRanker

# isort: split
# For mprank's other packages; not public.
from mprank._encoding import MAX_LEVELS as MAX_LEVELS
from mprank.rankers._base import MAX_CLASSES as MAX_CLASSES
from mprank.rankers._calibration import calibrate as calibrate
from mprank.rankers._linear import logistic_regression as logistic_regression
from mprank.rankers._methods import METHODS as METHODS
from mprank.rankers._threshold_classifier import calibrate_fitted_ranker as calibrate_fitted_ranker
from mprank.rankers._unpickling import UntrustedNamesError as UntrustedNamesError

__all__ = [
    "ExpectedClassRanker",
    "FrankHallClassifier",
    "FrankHallRanker",
    "GaussianProcessRanker",
    "KernelRankSVM",
    "LPCClassifier",
    "LPCRanker",
    "LabelRanker",
    "LambdaMART",
    "ListwiseRanker",
    "PNormPush",
    "PRank",
    "RankBoost",
    "RankSVM",
    "Reranker",
    "StackedRanker",
    "StructuredRankSVM",
    "SupportVectorRanker",
    "ThresholdClassifier",
    "ThresholdRanker",
    "couple",
    "load_ranker",
    "save_ranker",
]
