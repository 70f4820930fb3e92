"""The first run after installing compiles the kernels. A second process takes those of the search meanwhile."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from taxastream.classify.classifier import Classifier
from taxastream.classify.differences import differences
from taxastream.classify.placement import FRAME_LENGTH, Placement
from taxastream.kernel import is_compiled
from taxastream.reads.batch import ReadBatch


@contextmanager
def compiling_alongside() -> Iterator[None]:
    """Whatever becomes of that process, the run compiles what it still lacks."""
    if is_compiled(differences):
        yield
        return
    quiet = subprocess.DEVNULL
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.kill()


if __name__ == "__main__":
    spans, measures = np.zeros((2, 1, 2), np.int32), np.zeros((4, 1), np.float32)
    placement = Placement(np.ones(1, bool), np.zeros((1, FRAME_LENGTH), np.uint8), np.zeros(1, bool), *spans, *measures)
    Classifier.open(device="cpu").call(ReadBatch.of("sample", ["read"], ["A"]), placement)
