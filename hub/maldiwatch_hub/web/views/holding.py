"""What waits for a person."""

from datetime import datetime
from typing import Literal, NamedTuple

from sqlalchemy import select

from maldiwatch.isolates.reports import Delivery
from maldiwatch.store.reporting.holding import count_held, holding_list
from maldiwatch.store.reporting.outbox import outbox
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.actions.holding import with_tokens
from maldiwatch_hub.web.access import Visit, Visitor
from maldiwatch_hub.web.views import Shown

LONGEST = 100


class Held(Shown):
    kind: Literal["spot", "isolate"]
    """A spot is assigned or dismissed. An isolate is released or retracted."""
    id: int
    site: str
    sample_id: str | None
    acquired_at: datetime
    reason_code: str
    reason: str
    path: str | None
    seen: str
    instrument: str | None = None
    """This and the rest say where a spot lies, so that its id can be looked up."""
    plate_id: int | None = None
    spot: str | None = None


class Holding(Shown):
    held: list[Held]
    complete: bool
    """False if older ones wait behind these."""


class Waiting(NamedTuple):
    """Counted at least as far as LONGEST."""

    held: int
    parked: int


def holding(visit: Visitor) -> Holding:
    """The latest 100 spots and isolates that wait for a person."""
    held = holding_list(visit.connection, visit.limited_to, LONGEST + 1)
    spots = results.c.id.in_([entry.id for entry in held[:LONGEST] if entry.kind == "spot"])
    places = {
        ("spot", row.id): row._mapping for row in visit.rows(visit.select(results).where(spots))
    }
    shown = [
        Held.model_validate({**places.get((entry["kind"], entry["id"]), {}), **entry})
        for entry in with_tokens(visit.connection, held[:LONGEST])
    ]
    return Holding(held=shown, complete=len(held) <= LONGEST)


def waiting(visit: Visit) -> Waiting:
    parked = select(outbox.c.id).filter_by(state=Delivery.PARKED).limit(LONGEST)
    return Waiting(
        held=sum(count_held(visit.connection, visit.limited_to, LONGEST).values()),
        parked=len(visit.rows(parked.where(outbox.c.site.in_(visit.sites)))),
    )
