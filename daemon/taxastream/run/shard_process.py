"""The process of a shard. It is given OUT, and reads pickles: the profile, then methods with their arguments."""

import pickle
import signal
import sys
from contextlib import suppress
from pathlib import Path

from taxastream.base.process import tune_process

if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM):  # a run that is stopped still needs the last edits
        signal.signal(number, signal.SIG_IGN)
    tune_process()
    from taxastream.cluster.shard import Shard
    from taxastream.store.clusters import ClusterStore
    from taxastream.store.database import read_store

    with read_store(Path(sys.argv[1])) as store, suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        shard, result = Shard(ClusterStore(store), pickle.load(sys.stdin.buffer)), None
        while True:
            pickle.dump(result, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
            sys.stdout.buffer.flush()
            method, arguments = pickle.load(sys.stdin.buffer)
            result = method(shard, *arguments)
