"""How close features are to the centres of an index's cells."""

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
    """onnxruntime multiplies matrices of bytes four times as fast as NumPy does those of floats."""
    return open_session(PRODUCTS)


class Centres:
    def __init__(self, centres: Ints) -> None:
        self._columns = np.ascontiguousarray(centres.T)
        squares = np.square(self._columns[: BLOCKS * BLOCK_FEATURES], dtype=np.float32)
        self._squares = squares.reshape(BLOCKS, BLOCK_FEATURES, -1).sum(axis=1)

    def closeness(self, features: Ints) -> Ints:
        """[sequence, cell]: in proportion to the cosine over the sequence's blocks.

        The lowest digit, in base MOST_CELLS, is the cell, so that finding the closest is one vectorised maximum.
        """
        rows = (features // np.int8(2) + np.int8(ZERO)).view(np.uint8)
        products: Ints = _products().run(None, {"rows": rows, "columns": self._columns})[0]
        _scale(products, features, self._squares)
        return products


@kernel
def _scale(products: Ints, features: Ints, squares: Floats) -> None:
    scales, scaled_for = np.empty(squares.shape[1], np.float32), -1
    for row in range(len(products)):
        covered = 0
        for block in range(BLOCKS):
            covered |= (features[row, block * BLOCK_FEATURES] != 0) << block
        if covered != scaled_for:
            scaled_for = covered
            for cell in range(len(scales)):
                scales[cell] = 1
            for block in range(BLOCKS):
                for cell in range(len(scales) * (covered >> block & 1)):
                    scales[cell] += squares[block, cell]
            for cell in range(len(scales)):
                scales[cell] = f32(ZERO) / np.sqrt(scales[cell])
        for cell in range(len(scales)):
            products[row, cell] = i32(f32(products[row, cell]) * scales[cell]) * MOST_LISTS + cell
