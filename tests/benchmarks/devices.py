"""The core on the CPU and on CUDA, in reads a second of wall time, on all cores.

usage: devices.py [LIBRARY]
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np

from support.barcodes import ANIMALS, barcode_of, batch_of, calls_of
from taxastream.base.errors import SettingError
from taxastream.classify.classifier import Classifier
from taxastream.references.simulate import Noise, sequence_reads

if __name__ == "__main__":
    templates = batch_of([barcode_of(ANIMALS[number % len(ANIMALS)]) for number in range(1024)])
    batches = [sequence_reads(templates, Noise.even(1024, 0.02), np.random.default_rng(seed)) for seed in range(100)]
    for device in ("cpu", "cuda"):
        try:
            call = partial(calls_of, classifier=Classifier.open(*map(Path, sys.argv[1:2]), device=device))
        except SettingError as error:
            print(f"{device}: not measured ({error})")
            continue
        call(batches[0])
        with ThreadPoolExecutor(max(2, os.cpu_count())) as pool:
            start = time.monotonic()
            reads = sum(map(len, pool.map(call, batches)))
        print(f"{device}: {reads / (time.monotonic() - start):,.0f} reads a second")
