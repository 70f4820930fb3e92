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

from taxastream.base.settings import ClassifierSettings, ServerSettings, SheetSettings, SurveySettings, as_json
from taxastream.kafka.broker import Broker, Topic
from taxastream.kafka.classify_agent import Classifying
from taxastream.kafka.cluster_state import HeldSamples
from taxastream.kafka.metrics import Meters
from taxastream.kafka.reads_format import digest
from taxastream.kafka.reloader import Core
from taxastream.kafka.routes import Routes
from taxastream.kafka.runs import Runs
from taxastream.kafka.settings import BrokerSettings, WorkerSettings
from taxastream.kafka.state import Held, Setup
from taxastream.kafka.stateful_agent import Surveying
from taxastream.kafka.table_state import HeldRun
from taxastream.metrics import Metrics
from taxastream.reads.sheets import read_sheets
from taxastream.run.surveying import read_watchlist
from taxastream.store.database import open_store
from taxastream.web.server import serving

DRAIN_SECONDS = 25  # under the 30 that Kubernetes waits before SIGKILL
CATCH_UP_SECONDS = 8  # of those, for each agent of the survey

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: WorkerSettings, kafka: BrokerSettings, core: ClassifierSettings) -> None:
        self._settings, self._threads = settings, core.threads
        self._meters = Meters(Metrics(), settings.role)
        self._broker = Broker.connect(kafka)
        self._core = Core(core, self._meters.metrics)
        self._described = as_json(settings, kafka, core)
        self._runs: dict[str, Runs] = {}  # by consumer group, in the order of the flow

    def run(self, survey: SurveySettings, sheets: SheetSettings, server: ServerSettings) -> int:
        """Until SIGTERM or Ctrl-C. Gives the exit status."""
        routes = Routes(self._broker.topics, read_sheets(sheets.samples))
        with ExitStack() as stack:
            if self._settings.role != "classify":
                read_watchlist(survey, self._core.classifier)  # so that a bad one shows now, not with the first reads
                surveyed = None if self._settings.calls_only else survey
                described = {**self._described, **as_json(survey, sheets)}
                self._open_runs(stack, Setup(self._core, routes, surveyed, described, self._meters.metrics))
            self._meters.healthy.set_function(lambda: not self.health())
            if server.port is not None:
                out = self._settings.out if self._runs else None
                web = serving(self._meters.metrics, server.port, server.host, server.token, self.health, out)
                log.info("Serving %s/", stack.enter_context(web))
            return asyncio.run(self._work(routes))

    def health(self) -> str | None:
        now, limit = time.monotonic(), self._settings.stall_limit
        for intake in self._meters.intakes:
            if not intake.checked:
                return f"not yet in the group for {intake.source.name}"
            if now - intake.checked > limit / 2:
                return f"out of touch with the broker or the group for {intake.source.name}"
            if now - intake.progressed > limit:
                return f"no progress on {intake.source.name} for {now - intake.progressed:.0f} s"
        return None if self._meters.intakes else "starting"

    def _open_runs(self, stack: ExitStack, setup: Setup) -> None:
        settings, out = self._settings, self._settings.out
        assert out

        def runs(folder: Path, topic: Topic, kind: type[Held]) -> Runs:
            store = stack.enter_context(open_store(folder, {"input": topic.name, "--calls-only": settings.calls_only}))
            return Runs(folder, store, topic, kind, setup, settings.close_after)

        tables = runs(out, self._broker.topics["calls"], HeldRun)
        if not settings.calls_only:
            self._runs["clusters"] = runs(out / "clusters", self._broker.topics["samples"], HeldSamples)
        self._runs["tables"] = tables
        setup.metrics.resume(tables.by_status)
        self._meters.runs.set_function(lambda: len(tables.open))

    async def _work(self, routes: Routes) -> int:
        settings, broker, meters = self._settings, self._broker, self._meters
        member = f"taxastream-{digest(socket.gethostname(), settings.out and settings.out.resolve())[:12]}"
        agents: list[Classifying | Surveying] = []
        if settings.role != "survey":
            sequences = not settings.calls_only
            agents.append(Classifying(broker, member, self._core, routes, meters, self._threads, sequences))
        upstream = agents[0].intake if agents else None
        for group, runs in self._runs.items():
            agents.append(Surveying(broker, f"{broker.settings.prefix}.{group}", member, runs, meters, upstream))
        meters.intakes = [agent.intake for agent in agents]

        gc.freeze()  # or each full collection would walk all of numba and Faust
        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        duties = [asyncio.create_task(duty) for agent in agents for duty in (agent.run(), agent.intake.serve())]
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
            await asyncio.gather(*(agent.intake.leave() for agent in agents))
        return 0

    async def _drain(self, agents: list[Classifying | Surveying]) -> None:
        """In the order of the flow, so that the survey takes in what this worker has just called."""
        for agent in agents:
            if isinstance(agent, Surveying):
                with suppress(TimeoutError):
                    await asyncio.wait_for(agent.catch_up(), CATCH_UP_SECONDS)
            await agent.intake.shut()
            await agent.drain()
            await agent.intake.settle()

    async def _keep_house(self, stopping: asyncio.Event) -> None:
        if self._settings.exit:
            for intake in self._meters.intakes:
                await intake.catch_up()
            stopping.set()
        while True:
            await asyncio.sleep(1)
            await asyncio.to_thread(self._core.refresh, self._settings.close_after)


async def _beside(duties: list[asyncio.Task[None]], work: Awaitable[object]) -> None:
    """Do the work, unless one of the duties fails first."""
    task = asyncio.ensure_future(work)
    try:
        done, _ = await asyncio.wait([task, *duties], return_when=asyncio.FIRST_COMPLETED)
        for each in done:
            each.result()
    finally:
        task.cancel()
