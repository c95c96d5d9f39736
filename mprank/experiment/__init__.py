"""The paper's protocol for any methods and data sets, with stored results and summaries."""

from mprank.experiment._folds import Fold, iter_folds
from mprank.experiment._paper_table import PaperTable, paper_table
from mprank.experiment._protocol import base_learners
from mprank.experiment._run import ExperimentError, run
from mprank.experiment._store import published, read_results, recorded
from mprank.experiment._study import Study
from mprank.experiment._summary import summarize, summarize_members, summarize_searches

__all__ = [
    "ExperimentError",
    "Fold",
    "PaperTable",
    "Study",
    "base_learners",
    "iter_folds",
    "paper_table",
    "published",
    "read_results",
    "recorded",
    "run",
    "summarize",
    "summarize_members",
    "summarize_searches",
]
