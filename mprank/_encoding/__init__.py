"""Encoding of raw tables as numeric matrices, for the rankers. Nothing here is public."""

from mprank._encoding._encoder import MAX_LEVELS, FeatureEncoder
from mprank._encoding._matrix import Matrix, MatrixLike, dot_rows, is_sparse, to_dense
from mprank._encoding._target import RidgeTargetEncoder

__all__ = [
    "MAX_LEVELS",
    "FeatureEncoder",
    "Matrix",
    "MatrixLike",
    "RidgeTargetEncoder",
    "dot_rows",
    "is_sparse",
    "to_dense",
]
