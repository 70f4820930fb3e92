"""The first run after installing compiles the kernels. A second process takes those of the search meanwhile."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from taxastream.align.alignment import ProfileAlignment
from taxastream.base.jit import is_compiled
from taxastream.classify.classifier import Classifier
from taxastream.classify.differences import differences
from taxastream.sequence.batch import batch_of
from taxastream.sequence.coi import PROFILE_LENGTH


@contextmanager
def compiling_alongside() -> Iterator[None]:
    """Start that process if need be. Whatever becomes of it, the run compiles what it still lacks."""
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
    classifier, yes, none = Classifier.open(device="cpu"), np.ones(1, bool), np.zeros(1, np.float32)
    codes, span = np.zeros((1, PROFILE_LENGTH), np.uint8), np.zeros((1, 2), np.int32)
    classifier.call(batch_of(["A"]), ProfileAlignment(yes, codes, yes, span, span, none, none, none, none))
