"""Utilities shared by all packages of mprank. Nothing here is public."""

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.intp]  # row positions, or an integer id for each row
