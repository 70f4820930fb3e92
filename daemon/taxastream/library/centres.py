"""How close features are to the k-means centres of an index's lists."""

from functools import cache

import numpy as np
import onnxruntime

from taxastream.base.arrays import Floats, Ints
from taxastream.base.jit import f32, i32, kernel
from taxastream.networks.features import BLOCK_FEATURES, BLOCKS
from taxastream.networks.sessions import open_session
from taxastream_models import PRODUCTS

MOST_LISTS = 2**14
ZERO = 64  # features are halved into 7 bits, which no processor's integer products overflow on


@cache
def _products() -> onnxruntime.InferenceSession:
    """A product of byte matrices, which onnxruntime works out four times as fast as NumPy does one of floats."""
    return open_session(PRODUCTS)


class Centres:
    def __init__(self, centres: Ints) -> None:
        self._columns = np.ascontiguousarray(centres.T)
        squares = np.square(self._columns[: BLOCKS * BLOCK_FEATURES], dtype=np.float32)
        self._squares = squares.reshape(BLOCKS, BLOCK_FEATURES, -1).sum(axis=1)

    def closeness(self, features: Ints) -> Ints:
        """[sequence, centre]: in proportion to the cosine over the sequence's blocks.

        The lowest digit, in base MOST_LISTS, is the centre's number, so that one vectorised maximum finds the closest.
        """
        rows = (features // np.int8(2) + np.int8(ZERO)).view(np.uint8)
        products: Ints = _products().run(None, {"rows": rows, "columns": self._columns})[0]
        _scale(products, features, self._squares)
        return products


@kernel
def _scale(products: Ints, features: Ints, squares: Floats) -> None:
    """Turn products into closeness: divide each by the length of its centre within the sequence's blocks."""
    scales, scaled_for = np.empty(squares.shape[1], np.float32), -1
    for row in range(len(products)):
        covered = 0
        for block in range(BLOCKS):
            covered |= (features[row, block * BLOCK_FEATURES] != 0) << block
        if covered != scaled_for:
            scaled_for = covered
            for centre in range(len(scales)):
                scales[centre] = 1
            for block in range(BLOCKS):
                for centre in range(len(scales) * (covered >> block & 1)):
                    scales[centre] += squares[block, centre]
            for centre in range(len(scales)):
                scales[centre] = f32(ZERO) / np.sqrt(scales[centre])
        for centre in range(len(scales)):
            products[row, centre] = i32(f32(products[row, centre]) * scales[centre]) * MOST_LISTS + centre
