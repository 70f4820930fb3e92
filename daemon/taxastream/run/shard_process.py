"""The process of a shard, and how it is started. It reads pickles: OUT with the profile, then calls of methods."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, chain
from pathlib import Path

from taxastream.base.process import tune_process

LARGE_INPUT = 4 << 20  # bytes; with less, processes would take longer to start than they save
STARTED_EARLY = 2

Process = subprocess.Popen[bytes]


def start() -> Process:
    """The process also ends with its input, as when this one is killed."""
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)


def stop(process: Process) -> None:
    """It only reads the store, so it has nothing to save."""
    process.kill()
    process.communicate()  # closes the pipes, broken or not


@contextmanager
def started_early(paths: Sequence[Path]) -> Iterator[list[Process]]:
    """Processes for a large input. Each takes half a second to load, which passes while this one loads too."""
    files = filter(Path.is_file, chain(paths, *(path.rglob("*") for path in paths)))
    large = any(size > LARGE_INPUT for size in accumulate(file.stat().st_size for file in files))
    spare = [start() for _ in range(STARTED_EARLY * large)]
    try:
        yield spare  # whoever takes one off the list stops it
    finally:
        for process in spare:
            stop(process)


def _serve() -> None:
    import numpy as np

    from taxastream.cluster.shard import Shard
    from taxastream.sequence.coi import PROFILE_LENGTH
    from taxastream.sequence.planes import pack
    from taxastream.store.clusters import ClusterStore
    from taxastream.store.database import read_store

    pack(np.zeros((1, PROFILE_LENGTH), np.uint8))  # the first kernel takes longest to load
    out, profile = pickle.load(sys.stdin.buffer)
    with read_store(out) as store:
        shard, result = Shard(ClusterStore(store), profile), None
        while True:
            pickle.dump(result, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
            sys.stdout.buffer.flush()
            method, arguments = pickle.load(sys.stdin.buffer)
            result = method(shard, *arguments)


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM):  # a run that is stopped still needs the last edits
        signal.signal(number, signal.SIG_IGN)
    tune_process()
    if sys.platform != "win32":
        os.nice(5)  # the run's own thread is the one stage that no second core can share, so it comes first
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        _serve()
