"""The worker: a classify agent, and for the survey a cluster agent and a table agent. docs/kafka.md draws the flow."""

import asyncio
import gc
import logging
import signal
import socket
import time
from collections.abc import Awaitable
from contextlib import ExitStack, suppress
from pathlib import Path

from taxastream.base.settings import (
    BrokerSettings,
    ClassifierSettings,
    ServerSettings,
    SheetSettings,
    SurveySettings,
    WorkerSettings,
    as_json,
)
from taxastream.kafka.broker import Broker, Topic
from taxastream.kafka.classify_agent import ClassifyAgent
from taxastream.kafka.cluster_state import ClusterState
from taxastream.kafka.metrics import WorkerMetrics
from taxastream.kafka.reads_format import digest
from taxastream.kafka.reloader import Reloader
from taxastream.kafka.routes import Routes
from taxastream.kafka.runs import Runs
from taxastream.kafka.state import RunState, Setup
from taxastream.kafka.stateful_agent import StatefulAgent
from taxastream.kafka.table_state import TableState
from taxastream.metrics import Metrics
from taxastream.reads.sheets import read_sheets
from taxastream.store.database import open_store
from taxastream.store.identity import claim
from taxastream.web.answers import Answers
from taxastream.web.server import serving

DRAIN_SECONDS = 25  # under the 30 that Kubernetes waits before SIGKILL
CATCH_UP_SECONDS = 8  # of those, for each agent of the survey

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: WorkerSettings, kafka: BrokerSettings, core: ClassifierSettings) -> None:
        self._settings, self._threads = settings, core.threads
        self._metrics = WorkerMetrics(Metrics(), settings.role)
        self._broker = Broker.connect(kafka)
        self._reloader = Reloader(core, self._metrics.metrics)
        self._described = as_json(settings, kafka, core)
        self._runs: dict[str, Runs] = {}  # by consumer group, in the order of the flow

    def run(self, survey: SurveySettings, sheets: SheetSettings, server: ServerSettings) -> int:
        """Until SIGTERM or Ctrl-C. Gives the exit status."""
        routes = Routes(self._broker.topics, read_sheets(sheets.samples))
        out = Answers(self._settings.out) if self._settings.out and self._settings.role != "classify" else None
        with ExitStack() as stack:
            if out:
                surveyed = None if self._settings.calls_only else survey
                described = {**self._described, **as_json(survey, sheets)}
                self._open_runs(stack, Setup(self._reloader, routes, surveyed, described, self._metrics.metrics, out))
            self._metrics.healthy.set_function(lambda: not self.health())
            if server.port is not None:
                web = serving(self._metrics.metrics, server.port, server.host, server.token, self.health, out)
                log.info("Serving %s/", stack.enter_context(web))
            return asyncio.run(self._work(routes))

    def health(self) -> str | None:
        now, limit = time.monotonic(), self._settings.stall_limit
        for consumer in self._metrics.consumers:
            if not consumer.checked:
                return f"not yet in the group for {consumer.source.name}"
            if now - consumer.checked > limit / 2:
                return f"out of touch with the broker or the group for {consumer.source.name}"
            if now - consumer.progressed > limit:
                return f"no progress on {consumer.source.name} for {now - consumer.progressed:.0f} s"
        return None if self._metrics.consumers else "starting"

    def _open_runs(self, stack: ExitStack, setup: Setup) -> None:
        settings, out = self._settings, setup.out.folder
        _ = setup.method().watchlist  # so that a bad one shows now, not with the first reads

        def runs(folder: Path, topic: Topic, kind: type[RunState]) -> Runs:
            store = stack.enter_context(open_store(folder))
            claim(store, folder, {"input": topic.name, "--calls-only": settings.calls_only})
            opened = Runs(folder, store, topic, kind, setup, settings.close_after)
            if not settings.calls_only:  # or else the topics have no sequences to call
                opened.rewind()
            return opened

        tables = runs(out, self._broker.topics["calls"], TableState)
        if not settings.calls_only:
            self._runs["clusters"] = runs(out / "clusters", self._broker.topics["samples"], ClusterState)
        self._runs["tables"] = tables
        setup.metrics.count_statuses(tables.by_status)
        self._metrics.runs.set_function(lambda: len(tables.open))

    async def _work(self, routes: Routes) -> int:
        settings, broker, metrics = self._settings, self._broker, self._metrics
        member = f"taxastream-{digest(socket.gethostname(), settings.out and settings.out.resolve())[:12]}"
        agents: list[ClassifyAgent | StatefulAgent] = []
        if settings.role != "survey":
            sequences = not settings.calls_only
            agents.append(ClassifyAgent(broker, member, self._reloader, routes, metrics, self._threads, sequences))
        upstream = agents[0].consumer if agents else None
        for group, runs in self._runs.items():
            agents.append(StatefulAgent(broker, f"{broker.settings.prefix}.{group}", member, runs, metrics, upstream))
        metrics.consumers = [agent.consumer for agent in agents]

        gc.freeze()  # or each full collection would walk all of numba and Faust
        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        duties = [asyncio.create_task(duty) for agent in agents for duty in (agent.run(), agent.consumer.serve())]
        duties.append(asyncio.create_task(self._keep_house(stopping)))
        try:
            await _beside(duties, stopping.wait())
            log.info("Stopping once the reads in hand are done")
            await asyncio.wait_for(_beside(duties, self._drain(agents)), DRAIN_SECONDS)
        except TimeoutError:
            log.error("error: could not finish in %d s; the next worker does the rest", DRAIN_SECONDS)
            return 1
        finally:
            for duty in duties:
                duty.cancel()
            await asyncio.gather(*(agent.consumer.leave() for agent in agents))
        return 0

    async def _drain(self, agents: list[ClassifyAgent | StatefulAgent]) -> None:
        """Stop the agents in the order of the flow, so that the survey takes in what this worker has just called."""
        for agent in agents:
            if isinstance(agent, StatefulAgent):
                with suppress(TimeoutError):
                    await asyncio.wait_for(agent.catch_up(), CATCH_UP_SECONDS)
            await agent.consumer.shut()
            await agent.drain()
            await agent.consumer.settle()

    async def _keep_house(self, stopping: asyncio.Event) -> None:
        if self._settings.exit:
            for consumer in self._metrics.consumers:
                await consumer.catch_up()
            stopping.set()
        while True:
            await asyncio.sleep(1)
            await asyncio.to_thread(self._reloader.refresh, self._settings.close_after)


async def _beside(duties: list[asyncio.Task[None]], work: Awaitable[object]) -> None:
    """Do the work, unless one of the duties fails first."""
    task = asyncio.ensure_future(work)
    try:
        done, _ = await asyncio.wait([task, *duties], return_when=asyncio.FIRST_COMPLETED)
        for each in done:
            each.result()
    finally:
        task.cancel()
