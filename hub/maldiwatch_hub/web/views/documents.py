"""Offers the validation packet and the monthly summary, and hands them over."""

import threading
from datetime import date, timedelta
from functools import partial
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from maldiwatch.store.columns import now
from maldiwatch.store.models.registry import identifier, list_models, serving
from maldiwatch_hub.validation.background import make_apart
from maldiwatch_hub.validation.documents import Maker, make_packet, make_summary
from maldiwatch_hub.validation.scope import Scope, days_of
from maldiwatch_hub.web.access import Name, Visit, Visitor
from maldiwatch_hub.web.views import Shown

AT_ONCE = 2
MONTHS_OFFERED = 36

router = APIRouter(prefix="/api/documents")
_places = threading.Semaphore(AT_ONCE)


class Choice(Shown):
    hash: str
    name: str
    state: str
    """serving, in shadow or retired."""


class Documents(Shown):
    site: str | None
    models: list[Choice]
    model: str | None
    """The hash of the one that is chosen at first."""
    today: date
    """By the site's clock."""
    months: list[date]
    """Their first days, newest first."""


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    site: str
    model: str = Field("", max_length=500, description="A name or hash. Empty for the whole panel.")


class PacketRequest(Request):
    first: date
    last: date = Field(description="It is included.")
    breakpoints: str = Field("", max_length=200, description="Printed in the packet.")


class SummaryRequest(Request):
    month: str = Field(max_length=20, description="Such as 2026-03.")


def documents(
    visit: Visitor, site: Name = None, model: Annotated[str | None, Query(max_length=64)] = None
) -> Documents:
    """What a validation packet or a monthly summary can be made of."""
    site = visit.site(site)
    promoted = {p.model_hash for p in serving(visit.connection, site)} if site else set()
    choices = [
        Choice(
            hash=each.hash,
            name=identifier(each),
            state="serving"
            if each.hash in promoted
            else "retired"
            if each.retired_at
            else "in shadow",
        )
        for each in sorted(list_models(visit.connection), key=identifier)
    ]
    today = visit.clocks.local(now(), site).date()
    months = [today.replace(day=1)]
    while len(months) < MONTHS_OFFERED:
        months.append((months[-1] - timedelta(1)).replace(day=1))
    return Documents(site=site, models=choices, model=model, today=today, months=months)


@router.post("/packet", response_class=Response)
def packet(visit: Visitor, form: PacketRequest) -> Response:
    """Make a validation packet, as one HTML file. For viewers, and audited."""
    scope = _scope(visit, form, form.first, form.last)
    return _hand_over(visit, partial(make_packet, scope, breakpoints=form.breakpoints))


@router.post("/summary", response_class=Response)
def summary(visit: Visitor, form: SummaryRequest) -> Response:
    """Make a monthly summary, as one HTML file. For viewers, and audited."""
    return _hand_over(visit, partial(make_summary, _scope(visit, form, *days_of(form.month))))


def _scope(visit: Visit, form: Request, first: date, last: date) -> Scope:
    visit.site(form.site)
    return Scope(form.site, visit.settings(form.site), first, last, form.model or None)


def _hand_over(visit: Visit, make: Maker) -> Response:
    if not _places.acquire(blocking=False):
        raise HTTPException(429, "Other documents are being made. Try again in a minute.")
    try:
        visit.connection.rollback()  # No transaction stays open meanwhile.
        document = make_apart(make, visit.connection.engine, visit.user)
    finally:
        _places.release()
    document.note(visit.connection, visit.user)
    visit.connection.commit()
    headers = {"content-disposition": f'attachment; filename="{document.file_name}"'}
    return Response(document.html, media_type="text/html", headers=headers)
