"""Names for the array types that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Words = NDArray[np.unsignedinteger[Any]]
Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
