"""Short digests, by which libraries, models and settings are told apart."""

import hashlib

import numpy as np


def digest(*parts: bytes | np.ndarray, digits: int = 12) -> str:
    summed = hashlib.sha256()
    for part in parts:
        summed.update(part if isinstance(part, bytes) else part.tobytes())
    return summed.hexdigest()[:digits]
