"""From a user's table to a comparison of methods, a ranked file and a saved ranker."""

from mprank.report._rank_table import rank_table
from mprank.report._report import Report
from mprank.report._table_ranker import TableRanker

# isort: split
# For the book's reference pages; not public.
from mprank.report._grades import MAX_UNSTATED_CLASSES as MAX_UNSTATED_CLASSES

__all__ = ["Report", "TableRanker", "rank_table"]
