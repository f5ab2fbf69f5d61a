"""What waits for a person, each with the page on which it is dealt with."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Row, func, select

from maldiwatch.isolates.reports import Delivery
from maldiwatch.store.columns import now
from maldiwatch.store.labels.label_files import label_files
from maldiwatch.store.models import registry
from maldiwatch.store.models.bands import CURRENT, MAY_FAIL, load_bands
from maldiwatch.store.models.registry import promotions
from maldiwatch.store.reporting.backlog import backlogs
from maldiwatch.store.reporting.holding import count_held
from maldiwatch.store.spectra.clones import WATCHED, clones
from maldiwatch.store.spectra.clusters import NEW, SUMMARY
from maldiwatch_hub.collection.listing import list_clones
from maldiwatch_hub.web.access import Visit
from maldiwatch_hub.web.formats import ago, counted
from maldiwatch_hub.web.views import Shown, sentence
from maldiwatch_hub.web.views.holding import LONGEST
from maldiwatch_hub.web.views.instruments import Instrument
from maldiwatch_hub.web.views.messages import pauses

STUCK = timedelta(minutes=10)
"""As in the alert MaldiwatchOutboxStuck."""
MOST_SITES = 5
LATELY = timedelta(days=3)
"""How long a refused file of results is listed, so that Friday's is seen on Monday."""


class Task(Shown):
    kind: str
    site: str | None
    """Null where it covers all the sites that are shown."""
    count: int = 1
    words: str
    advice: str = ""
    link: str | None
    """The page on which it is dealt with."""
    urgent: bool = False
    """Reports are not getting through, or may be wrong."""


def list_tasks(visit: Visit, sites: Sequence[str], instruments: Sequence[Instrument]) -> list[Task]:
    tasks = [
        *_outboxes(visit),
        *_agents(instruments),
        *_serving_models(visit, instruments),
        *_holding_list(visit, sites),
        *_watched_clones(visit, sites),
        *_clusters(visit),
        *_label_files(visit),
        *_candidates(visit, sites),
    ]
    return [task for task in tasks if task.site is None or task.site in sites]


def _outboxes(visit: Visit) -> Iterator[Task]:
    paused = {pause.site: pause for pause in pauses(visit)}
    for site, pause in paused.items():
        words = "The outbox is paused, so nothing goes to the LIS."
        advice = f"{sentence(pause.reason)} Resume it once that is safe."
        yield Task(
            kind="paused", site=site, words=words, advice=advice, link="/parked", urgent=True
        )
    for backlog in backlogs(visit.connection):
        if backlog.state == Delivery.PARKED:
            yield Task(
                kind="parked",
                site=backlog.site,
                count=backlog.size,
                words=f"The LIS has rejected {counted(backlog.size, 'message')}.",
                advice="Send again, write afresh or give up.",
                link="/parked",
            )
        elif backlog.site not in paused and (
            backlog.attempts or now() - backlog.created_at > STUCK
        ):
            yield _undelivered(visit, backlog)


def _undelivered(visit: Visit, backlog: Row[Any]) -> Task:
    lis = visit.settings(backlog.site).lis
    if backlog.attempts and lis and lis.folder:
        what, advice = "folder takes no files", "Check the share, its space and its permissions."
    elif backlog.attempts > backlog.refusals:
        what, advice = "does not answer", "Check its listener, the firewall and the certificates."
    elif backlog.attempts:
        what, advice = "turns messages away", "They are tried again, and parked if that fails."
    else:
        what, advice = "is not being sent its messages", "Check the hub's log and settings."
    waiting = f"{counted(backlog.size, 'message')} to go, the oldest from {ago(backlog.created_at)}"
    return Task(
        kind="undelivered",
        site=backlog.site,
        count=backlog.size,
        words=f"The LIS {what}: {waiting}.",
        advice=f"{sentence(backlog.reason)} {advice}" if backlog.reason else advice,
        link=f"/isolates/{backlog.isolate_id}",
        urgent=True,
    )


def _agents(instruments: Sequence[Instrument]) -> Iterator[Task]:
    for it in instruments:
        link = f"/instruments/{it.site}/{it.instrument}"
        doubts = [it.unmeasured] if it.unmeasured else []
        if it.calibration and not it.calibration.good:
            doubts.append("Its last calibration was poor.")
        doubts += [f"{signal.title} has drifted." for signal in it.signals if not signal.model]
        if it.troubles or doubts:
            words = f"{it.instrument}: {' '.join([*it.troubles, *doubts])}"
            yield Task(kind="instrument", site=it.site, words=words, link=link, urgent=it.silent)


def _serving_models(visit: Visit, instruments: Sequence[Instrument]) -> Iterator[Task]:
    troubles = {
        (it.site, signal.model_hash): f"errs too often on {it.instrument}"
        for it in instruments
        for signal in it.signals
        if signal.against_labels
    }
    for place, band in load_bands(visit.connection, CURRENT, MAY_FAIL).items():
        if band.fails:
            troubles[place] = "cannot meet its limits, so calls have stopped"
    if not troubles:
        return
    serving = {(p.site, p.model_hash) for p in registry.serving(visit.connection)}
    names = registry.identifiers(visit.connection)
    for site, key in sorted(troubles.keys() & serving):
        yield Task(
            kind="model",
            site=site,
            words=f"The serving model {names[key]} {troubles[site, key]}.",
            advice="Check the laboratory's results, and if they are right, roll it back.",
            link=f"/models/{key}?site={site}",
            urgent=True,
        )


def _holding_list(visit: Visit, sites: Sequence[str]) -> Iterator[Task]:
    counts = count_held(visit.connection, sites, LONGEST)
    advice = {"spot": "Assign a sample id, or dismiss.", "isolate": "Release or retract."}
    for kind, count in sorted(counts.items()):
        if not count:
            continue
        amount = f"{'At least ' if count == LONGEST else ''}{counted(count, kind)}"
        yield Task(
            kind=f"held_{kind}s",
            site=None,
            count=count,
            words=f"{amount} on the holding list.",
            advice=advice[kind],
            link="/holding",
        )


def _watched_clones(visit: Visit, sites: Sequence[str]) -> Iterator[Task]:
    for clone in list_clones(visit.connection, WATCHED, clones.c.site.in_(sites), limit=LONGEST):
        about = {"site": clone["site"], "link": f"/clones/{clone['id']}"}
        if count := clone["undecided"]:
            words = (
                f"The watched clone {clone['name']} is matched by {counted(count, 'new isolate')}."
            )
            advice = "Have each typed, then confirm or reject it."
            yield Task(kind="clone_match", count=count, words=words, advice=advice, **about)
        if clone["problem"]:
            words = f"Nothing can match the watched clone {clone['name']}."
            yield Task(kind="clone_blind", words=words, advice=sentence(clone["problem"]), **about)


def _clusters(visit: Visit) -> Iterator[Task]:
    for cluster in visit.rows(select(*SUMMARY).where(NEW)):
        yield Task(
            kind="cluster",
            site=cluster.site,
            words=f"A cluster of {cluster.species} in {cluster.patients} patients.",
            advice="Tell infection control, then acknowledge or dismiss it.",
            link=f"/clusters/{cluster.id}",
        )


def _label_files(visit: Visit) -> Iterator[Task]:
    refused = label_files.c.outcome != "imported", label_files.c.imported_at > now() - LATELY
    query = select(label_files.c.site, func.count()).where(*refused).group_by(label_files.c.site)
    for site, count in visit.connection.execute(query):
        yield Task(
            kind="label_files",
            site=site,
            count=count,
            words=f"{counted(count, 'file')} of results refused, in whole or in part.",
            advice="The command “maldiwatch labels files” says why.",
            link=None,
        )


def _candidates(visit: Visit, sites: Sequence[str]) -> Iterator[Task]:
    """Shadow models that are newer than the site's last choice for their organism and target."""
    place = promotions.c["site", "organism", "target"]
    chosen = select(*place, func.max(promotions.c.started_at)).where(place.site.in_(sites))
    decided = {row[:3]: row[3] for row in visit.connection.execute(chosen.group_by(*place))}
    active = [
        (model.organism, model.target, model.added_at)
        for model in registry.list_models(visit.connection)
        if model.retired_at is None
    ]
    undecided = Counter(
        site
        for site in sites
        for organism, target, added_at in active
        if (last := decided.get((site, organism, target))) is None or added_at > last
    )
    if len(undecided) > MOST_SITES:
        words = f"Models in shadow at {len(undecided)} sites, with no decision yet."
        yield Task(kind="candidates", site=None, count=len(undecided), words=words, link="/panel")
        return
    for site, count in undecided.items():
        words = f"{counted(count, 'model')} in shadow, with no decision yet."
        yield Task(
            kind="candidates", site=site, count=count, words=words, link=f"/panel?site={site}"
        )
