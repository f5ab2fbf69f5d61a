"""The state of the installation as gauges. No query here reads more as results accumulate."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily, Metric
from sqlalchemy import Connection, Engine, func, select, true

from maldiwatch.broker.link import BrokerSettings
from maldiwatch.broker.queues import depths
from maldiwatch.isolates.reports import UNDELIVERED, Delivery
from maldiwatch.senders import Sender
from maldiwatch.store.columns import now
from maldiwatch.store.models import registry
from maldiwatch.store.models.bands import CURRENT, MAY_FAIL, load_bands
from maldiwatch.store.reporting.backlog import backlogs
from maldiwatch.store.reporting.holding import holding_list
from maldiwatch.store.reporting.outbox import pauses
from maldiwatch.store.spectra import drift
from maldiwatch.store.spectra.clones import UNDECIDED, WATCHED, cases, clones
from maldiwatch.store.spectra.clusters import NEW, clusters
from maldiwatch.store.spectra.drift import Chart, Measure
from maldiwatch.store.spectra.instruments import Instrument, list_instruments
from maldiwatch.store.spectra.isolates import isolates
from maldiwatch.store.spectra.references import current_reference_ids

MAX_HELD = 200
HASH_LENGTH = 12
INSTRUMENT = ("site", "instrument")
CHART = (*INSTRUMENT, "model", "hash", "measure")

Values = Mapping[tuple[str, ...], float | None]


def from_database(engine: Engine) -> list[Metric]:
    with engine.connect() as connection:
        instruments = list_instruments(connection)
        sites = {instrument.site for instrument in instruments}
        return [
            *_instruments(instruments, current_reference_ids(connection)),
            *_outbox(connection, sites),
            *_waiting(connection, sites),
            *_models(connection),
            *_clones(connection),
            _clusters(connection, sites),
            *_drift(drift.list_charts(connection), drift.unread_results(connection)),
        ]


def from_broker(broker: BrokerSettings) -> list[Metric]:
    queues = depths(broker)
    waiting: Values = {(name,): depth.waiting for name, depth in queues.items()}
    consumers: Values = {(name,): depth.consumers for name, depth in queues.items()}
    return [
        _gauge("queue_messages", "Messages that no consumer holds.", ["queue"], waiting),
        _gauge("queue_consumers", "The queue's consumers.", ["queue"], consumers),
    ]


def _instruments(
    instruments: Sequence[Instrument], references: Mapping[Sender, str]
) -> Iterator[Metric]:
    def each(name: str, text: str, value: Callable[[Instrument], float | None]) -> Metric:
        values: Values = {(i.site, i.instrument): value(i) for i in instruments}
        return _gauge(f"instrument_{name}", text, INSTRUMENT, values)

    yield each("heartbeat_age_seconds", "Since its last heartbeat.", lambda i: _age(i.heard_at))
    yield each(
        "result_age_seconds", "Since its last live result.", lambda i: _age(i.last_result_at)
    )
    yield each("clock_offset_seconds", "How far its PC's clock is ahead.", lambda i: i.clock_offset)
    yield each(
        "has_reference",
        "Whether it has a reference to measure drift against.",
        lambda i: Sender(i.site, i.instrument) in references,
    )
    beats = {(i.site, i.instrument): i.heartbeat for i in instruments if i.heartbeat}
    for name, field, text in (
        ("backlog_files", "backlog", "Live files that its agent has yet to send."),
        ("backlog_age_seconds", "backlog_seconds", "How long the oldest of those had waited."),
        ("backfill_files", "backfill", "Old files that its agent has yet to send."),
        ("folder_readable", "folder_ok", "Whether its agent can read the data folder."),
        ("events_working", "events_ok", "0 when its agent finds files by its sweep alone."),
    ):
        values: Values = {key: getattr(beat, field) for key, beat in beats.items()}
        yield _gauge(f"instrument_{name}", text, INSTRUMENT, values)
    versions: Values = {(*key, beat.software): 1 for key, beat in beats.items()}
    yield _gauge(
        "instrument_agent_info", "Its agent's version.", [*INSTRUMENT, "version"], versions
    )


def _outbox(connection: Connection, sites: set[str]) -> Iterator[Metric]:
    rows = backlogs(connection)
    oldest = {row.site: row.created_at for row in rows if row.state == Delivery.PENDING}
    paused = set(connection.scalars(select(pauses.c.site)))
    sites = sites | paused | {row.site for row in rows}
    sizes: Values = {(s, state): 0 for s in sites for state in UNDELIVERED} | {
        (row.site, row.state): row.size for row in rows
    }
    ages: Values = {(s,): _age(oldest.get(s)) or 0 for s in sites}
    stopped: Values = {(s,): s in paused for s in sites}
    yield _gauge("outbox_messages", "Messages that a LIS has not taken.", ["site", "state"], sizes)
    yield _gauge("outbox_age_seconds", "The age of the oldest pending message.", ["site"], ages)
    yield _gauge("outbox_paused", "Whether the site's outbox is paused.", ["site"], stopped)


def _waiting(connection: Connection, sites: set[str]) -> Iterator[Metric]:
    held = Counter[tuple[str, ...]](
        {(site, kind): 0 for site in sites for kind in ("spot", "isolate")}
    )
    for site in sites:
        held.update((site, entry.kind) for entry in holding_list(connection, [site], MAX_HELD))
    text = f"What waits for a person, counted up to {MAX_HELD} of each kind."
    yield _gauge("holding_list_entries", text, ["site", "kind"], held)
    due = isolates.c.due_at
    first = select(due).where(isolates.c.urgent == true(), due.is_not(None)).order_by(due).limit(1)
    lag: Values = {(): _age(connection.scalar(first)) or 0}
    yield _gauge("reporting_lag_seconds", "How long a live isolate has been due.", [], lag)


def _models(connection: Connection) -> Iterator[Metric]:
    names = {
        model.hash: (model.name, model.version, model.hash[:HASH_LENGTH])
        for model in registry.list_models(connection)
        if model.retired_at is None
    }
    labels = ("model", "version", "hash")
    promoted = [p for p in registry.serving(connection) if p.model_hash in names]
    serving: Values = {(p.site, *names[p.model_hash]): 1 for p in promoted}
    registered: Values = dict.fromkeys(names.values(), 1)
    yield _gauge("model_info", "The models that workers should score with.", labels, registered)
    yield _gauge("serving_model_info", "The promoted models.", ["site", *labels], serving)
    doubtful = load_bands(connection, CURRENT, MAY_FAIL)
    failing = {place for place, band in doubtful.items() if band.fails}
    fails: Values = {
        (p.site, *names[p.model_hash]): (p.site, p.model_hash) in failing for p in promoted
    }
    text = "Whether the site's labels have stopped a promoted model's calls."
    yield _gauge("serving_model_failing", text, ["site", *labels], fails)


def _clones(connection: Connection) -> Iterator[Metric]:
    """A clone goes by its number, since its name may be a patient's."""
    new = select(func.count()).where(cases.c.clone_id == clones.c.id, UNDECIDED, cases.c.later)
    query = select(*clones.c["site", "id", "problem"], new.scalar_subquery().label("new"))
    rows = connection.execute(query.where(WATCHED)).all()
    matches: Values = {(row.site, str(row.id)): row.new for row in rows}
    blind: Values = {(row.site, str(row.id)): bool(row.problem) for row in rows}
    labels = ("site", "clone")
    yield _gauge("watched_clone_matches", "New matches that wait for a person.", labels, matches)
    yield _gauge("watched_clone_blind", "Whether nothing can match it.", labels, blind)


def _clusters(connection: Connection, sites: set[str]) -> Metric:
    new = Counter(connection.scalars(select(clusters.c.site).where(NEW)))
    counts: Values = {(site,): new[site] for site in sites | new.keys()}
    return _gauge("new_clusters", "Clusters that wait for a person.", ["site"], counts)


def _drift(charts: Sequence[Chart], unread: int) -> Iterator[Metric]:
    named = {
        (c.site, c.instrument, c.model or "", c.model_hash[:HASH_LENGTH], c.measure): c
        for c in charts
    }
    for name, field, text in (
        ("value_ratio", "value", "Where the control chart stands."),
        ("baseline_ratio", "centre", "What its baseline leads one to expect."),
        ("lower_limit_ratio", "low", "Its lower control limit."),
        ("upper_limit_ratio", "high", "Its upper control limit."),
    ):
        values: Values = {key: _ratio(c, getattr(c, field)) for key, c in named.items()}
        yield _gauge(f"drift_{name}", text, CHART, values)
    raised: Values = {key: chart.signal for key, chart in named.items()}
    yield _gauge("drift_signal", "Whether the chart is out of control.", CHART, raised)
    yield _gauge("drift_unread_results", "Results that the charts lack.", [], {(): unread})


def _ratio(chart: Chart, value: float | None) -> float | None:
    """One metric has one unit, so a mass shift is given as a share of the mass."""
    return value / 1e6 if value and chart.measure == Measure.MASS_SHIFT else value


def _age(moment: datetime | None) -> float | None:
    return None if moment is None else max((now() - moment).total_seconds(), 0)


def _gauge(name: str, text: str, labels: Iterable[str], values: Values) -> Metric:
    family = GaugeMetricFamily(f"maldiwatch_{name}", text, labels=list(labels))
    for key, value in values.items():
        if value is not None:
            family.add_metric(key, float(value))
    return family
