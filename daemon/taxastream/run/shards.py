"""A run's shards: one in this process at first, and processes of their own once the input is large.

Most of clustering is Python and spoa, which hold the GIL, so threads would not share it out.
"""

import pickle
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from taxastream.align.profile import Profile
from taxastream.base.errors import TaxastreamError
from taxastream.cluster.clusters import Change
from taxastream.cluster.reads import AlignedReads
from taxastream.cluster.shard import ReadChange, Shard
from taxastream.cluster.storage import ClusterStorage, Edits

MOST_PROCESSES = 8  # each takes 150 MB, and more would wait for the one OTU table


class _InThread:
    """A shard that works in the caller's thread."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard

    def submit(self, method: Any, *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(method(self._shard, *arguments))
        return future

    def close(self) -> None: ...


class _InProcess:
    """A shard in a process of its own. That ends with its input, and so also when this process is killed."""

    def __init__(self, out: Path, profile: Profile, cores: threading.Semaphore) -> None:
        command, pipe = [sys.executable, "-P", "-m", "taxastream.run.shard_process", str(out)], subprocess.PIPE
        self._process: Any = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
        self._cores, self._thread = cores, ThreadPoolExecutor(1, "shard")
        self._thread.submit(self._ask, profile)

    def submit(self, method: Any, *arguments: Any) -> Future[Any]:
        return self._thread.submit(self._ask, (method, arguments))

    def close(self) -> None:
        """It has nothing to save, since it only reads the store."""
        self._process.kill()
        self._thread.shutdown(cancel_futures=True)
        with suppress(OSError):
            self._process.communicate()

    def _ask(self, request: Any) -> Any:
        try:
            with self._cores:
                pickle.dump(request, self._process.stdin, pickle.HIGHEST_PROTOCOL)
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise TaxastreamError(
                f"a process that clusters reads has ended with status {self._process.wait()}. "
                "What was committed is kept, and the same command goes on from there"
            ) from error


class Shards:
    """Deals samples to shards as they come. Each method gives futures at once, and a shard does its calls in order."""

    def __init__(self, out: Path, storage: ClusterStorage, profile: Profile, cores: threading.Semaphore) -> None:
        self._out, self._profile, self._cores = out, profile, cores
        self._shards: list[_InThread | _InProcess] = [_InThread(Shard(storage, profile))]
        self._homes: dict[str, int] = {}  # by sample
        self.processes = 0  # that may be started

    def spread(self, processes: int) -> None:
        """Go on in processes, each started with its first sample. All edits must be committed."""
        self._shards, self._homes, self.processes = [], {}, min(processes, MOST_PROCESSES)

    def add(self, reads: AlignedReads) -> list[Future[list[ReadChange]]]:
        homes = {sample: self._home(sample) for sample in reads.samples()}
        home_of = np.array([homes.get(sample, -1) for sample in reads.batch.samples])[reads.batch.sample_of]
        shards = set(homes.values())
        return [self._shards[at].submit(Shard.add, reads.only((home_of == at) | (len(shards) == 1))) for at in shards]

    def flush(self) -> list[Future[list[Edits]]]:
        return [shard.submit(Shard.flush) for shard in self._shards]

    def finish(self, sample: str) -> Future[list[Change]]:
        home = self._home(sample)
        return self._shards[home].submit(Shard.finish, sample)

    def close(self) -> None:
        for shard in self._shards:
            shard.close()

    def _home(self, sample: str) -> int:
        """Samples are dealt in turn, since files often come one after another, and the next shard is the idle one."""
        home = self._homes.setdefault(sample, len(self._homes) % max(self.processes, 1))
        if home == len(self._shards):
            self._shards.append(_InProcess(self._out, self._profile, self._cores))
        return home
