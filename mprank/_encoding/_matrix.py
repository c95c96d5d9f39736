"""Types and operations for matrices that may be dense or sparse."""

from __future__ import annotations

from typing import TypeAlias, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from mprank._core import Floats

MatrixLike: TypeAlias = ArrayLike | pd.DataFrame | sparse.sparray | sparse.spmatrix  # user input
Matrix: TypeAlias = Floats | sparse.sparray | sparse.spmatrix  # encoded features


def is_sparse(X: object) -> TypeGuard[sparse.csr_array]:
    """``scipy.sparse.issparse``, in a form that narrows the type for mypy."""
    return sparse.issparse(X)


def to_dense(X: Matrix) -> Floats:
    """Return X as a dense array, without copying it if it is one already."""
    return X.toarray() if is_sparse(X) else X


def dot_rows(X: Matrix, vector: Floats) -> Floats:
    """Compute ``X @ vector`` so that equal rows give exactly equal results.

    BLAS may round a row differently depending on its position, which would break ties.
    """
    if is_sparse(X):
        return X @ vector
    return np.einsum("ij,j->i", X, vector)
