"""A run's shards: one in this process at first, and processes of their own once the input is large.

Most of clustering is Python and spoa, which hold the GIL, so threads would not share it out.
"""

import pickle
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from taxastream.align.profile import Profile
from taxastream.base.errors import TaxastreamError
from taxastream.cluster.clusters import Change
from taxastream.cluster.reads import AlignedReads
from taxastream.cluster.shard import ReadChange, Shard
from taxastream.cluster.storage import ClusterStorage, Edits
from taxastream.run.shard_process import Process, start, stop

MOST_PROCESSES = 8  # each takes 140 MB, and more would wait for the one OTU table


class Cores:
    """The cores that a run may use. The shards' processes come first, or reads would pile up ahead of them."""

    def __init__(self, count: int) -> None:
        self.count, self._free, self._changed = count, count, threading.Condition()

    @contextmanager
    def taken(self, wait: bool) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._free > 0 or not wait)
            self._free -= 1
        try:
            yield
        finally:
            with self._changed:
                self._free += 1
                self._changed.notify()


class Shards(ExitStack):
    """Deals samples to shards as they come. Each method gives futures at once, and a shard does its calls in order."""

    def __init__(
        self, out: Path, storage: ClusterStorage, profile: Profile, cores: Cores, spare: list[Process]
    ) -> None:
        """`spare` are processes that were started early."""
        super().__init__()
        self._out, self._profile, self._cores, self._spare = out, profile, cores, spare
        self._shards: list[Callable[..., Future[Any]]] = [partial(_at_once, Shard(storage, profile))]
        self._homes: dict[str, int] = {}  # by sample
        self.processes = 0  # that it may use

    def spread(self) -> None:
        """Go on in processes, each started with its first sample. All edits must be committed."""
        self._shards, self._homes, self.processes = [], {}, min(self._cores.count, MOST_PROCESSES)

    def add(self, reads: AlignedReads) -> list[Future[list[ReadChange]]]:
        homes = {sample: self._home(sample) for sample in reads.samples()}
        home_of = np.array([homes.get(sample, -1) for sample in reads.names])[reads.sample_of]
        shards = set(homes.values())
        return [self._shards[at](Shard.add, reads if len(shards) == 1 else reads.only(home_of == at)) for at in shards]

    def flush(self) -> list[Future[list[Edits]]]:
        return [submit(Shard.flush) for submit in self._shards]

    def finish(self, sample: str) -> Future[list[Change]]:
        return self._shards[self._home(sample)](Shard.finish, sample)

    def _home(self, sample: str) -> int:
        """Samples are dealt in turn, since files often come one after another, and the next shard is the idle one."""
        home = self._homes.setdefault(sample, len(self._homes) % max(self.processes, 1))
        if home == len(self._shards):
            process, thread = self._spare.pop() if self._spare else start(), ThreadPoolExecutor(1)
            self.callback(stop, process)  # before the store closes, which tidies its log away only if it is alone
            self.callback(thread.shutdown, cancel_futures=True)
            thread.submit(self._ask, process, self._out, self._profile)
            self._shards.append(lambda method, *arguments: thread.submit(self._ask, process, method, arguments))
        return home

    def _ask(self, process: Any, *request: Any) -> Any:
        try:
            with self._cores.taken(wait=False):
                pickle.dump(request, process.stdin, pickle.HIGHEST_PROTOCOL)
                process.stdin.flush()
                return pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise TaxastreamError(
                f"a process that clusters reads has ended with status {process.wait()}. "
                "What was committed is kept, and the same command goes on from there"
            ) from error


def _at_once(shard: Shard, method: Callable[..., Any], *arguments: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(method(shard, *arguments))
    return future
