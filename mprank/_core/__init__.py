"""What every package of mprank may use. Nothing here is public."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]  # positions of rows, or one small whole number for each row
