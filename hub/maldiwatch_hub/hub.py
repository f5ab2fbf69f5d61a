"""The hub's parts, put together: a handler for each lane, and the jobs that run beside them."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Engine

from maldiwatch.broker.messages import Handler
from maldiwatch.broker.topology import ARCHIVE, HEALTH, RECORD, Lane
from maldiwatch.laboratory.settings import LabelSettings
from maldiwatch.runtime.service import Loop
from maldiwatch_hub.clusters.job import Clustering
from maldiwatch_hub.collection.collecting import Collecting
from maldiwatch_hub.collection.filling import Filling
from maldiwatch_hub.collection.indexing import Indexing
from maldiwatch_hub.collection.watching import Watching
from maldiwatch_hub.drift.job import Drift
from maldiwatch_hub.intake.heartbeats import Health
from maldiwatch_hub.intake.recording import Intake
from maldiwatch_hub.labels.folder import Folders
from maldiwatch_hub.labels.listener import Listeners
from maldiwatch_hub.lis.delivery import Dispatcher
from maldiwatch_hub.monitoring.faults import Faults
from maldiwatch_hub.reporting.banding import Banding
from maldiwatch_hub.reporting.completion import Completion
from maldiwatch_hub.reporting.job import Reporting
from maldiwatch_hub.settings import Conditions, Sites
from maldiwatch_hub.watchdog import Watchdog


class Hub:
    def __init__(
        self, engine: Engine, sites: Sites, labels: LabelSettings, conditions: Conditions
    ) -> None:
        intake = Intake(engine, sites)
        self.listeners = Listeners(engine, sites, labels)
        self.faults = Faults(engine, sites, labels)
        self.handlers: Mapping[Lane, Handler] = {
            ARCHIVE: intake.archive,
            RECORD: intake.record,
            HEALTH: Health(engine).record,
        }
        self.loops: Sequence[Loop] = (
            Reporting(engine, sites).run,
            Banding(engine).run,
            Completion(engine, conditions).run,
            Dispatcher(engine, sites).run,
            self.listeners.run,
            Folders(engine, sites, labels).run,
            Drift(engine).run,
            Filling(engine).run,
            Collecting(engine).run,
            Indexing(engine).run,
            Watching(engine).run,
            Clustering(engine, sites).run,
            self.faults.run,
            Watchdog(engine, sites).run,
        )
