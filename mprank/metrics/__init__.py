"""Metrics for rankings, predicted grades and class probabilities."""

from mprank.metrics._concordance import (
    auc,
    c_index,
    misranking_loss,
    pairwise_auc,
    preference_loss,
    somers_d,
    u_index,
    w_index,
)
from mprank.metrics._grades import macro_mae, mae, ranked_probability_score, weighted_kappa
from mprank.metrics._roc import RocCurve, fpr_at_tpr, roc_curve
from mprank.metrics._scorer import scorer
from mprank.metrics._top import (
    average_precision,
    dcg,
    f1_at,
    inverse_rank_sum,
    ndcg,
    precision_at,
    recall_at,
    reciprocal_rank,
)

# isort: split
# For mprank's other packages; not public.
from mprank.metrics._grades import GRADES as GRADES
from mprank.metrics._grades import PROBABILITIES as PROBABILITIES
from mprank.metrics._grades import check_forecast as check_forecast
from mprank.metrics._grades import check_probabilities as check_probabilities
from mprank.metrics._grades import grade_values as grade_values
from mprank.metrics._grades import prediction_kind as prediction_kind
from mprank.metrics._grades import unwrap_partial as unwrap_partial
from mprank.metrics._scorer import Scorer as Scorer

__all__ = [
    "RocCurve",
    "auc",
    "average_precision",
    "c_index",
    "dcg",
    "f1_at",
    "fpr_at_tpr",
    "inverse_rank_sum",
    "macro_mae",
    "mae",
    "misranking_loss",
    "ndcg",
    "pairwise_auc",
    "precision_at",
    "preference_loss",
    "ranked_probability_score",
    "recall_at",
    "reciprocal_rank",
    "roc_curve",
    "scorer",
    "somers_d",
    "u_index",
    "w_index",
    "weighted_kappa",
]
