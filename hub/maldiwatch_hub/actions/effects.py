"""Carries an act through to its isolate's answer and message, and says what has come of it."""

from maldiwatch.isolates.lifecycle import AWAITING_MODEL, REASONS
from maldiwatch.isolates.reports import Delivery, accepted
from maldiwatch.store.reporting import outbox
from maldiwatch.store.reporting.outbox import Outgoing
from maldiwatch.store.spectra import isolates
from maldiwatch.store.spectra.isolates import Isolate
from maldiwatch_hub.actions.acting import Act
from maldiwatch_hub.reporting.updating import recount_isolates, update_isolates
from maldiwatch_hub.settings import DEFAULT_SITE


def apply_now(act: Act, isolate_id: int, *, afresh: bool = False) -> Isolate:
    """Do at once what the hub would do next, and return the isolate as it then stands."""
    connection = act.connection
    isolate = isolates.get_isolate(connection, isolate_id)
    if act.sites.get(isolate.site, DEFAULT_SITE).lis:
        update_isolates(connection, act.sites, [isolate], afresh=afresh)
    else:
        # A command may have other settings than the hub, so the hub decides that there is no LIS.
        recount_isolates(connection, act.sites, [isolate])
        isolates.wake(connection, isolates.isolates.c.id == isolate_id)
    return isolates.get_isolate(connection, isolate_id)


def latest_message(act: Act, isolate: Isolate) -> Outgoing | None:
    """Its last message that counts with the site's LIS. None if the site has no LIS."""
    site = act.sites.get(isolate.site, DEFAULT_SITE)
    messages = outbox.messages_of(act.connection, isolate.id) if site.lis else ()
    return outbox.latest_of(messages, site.test_lis)


def without_lis(site: str) -> str:
    return f"These settings give {site} no LIS, and without one nothing is sent."


def in_words(act: Act, isolate: Isolate) -> str:
    """How the isolate stands with the LIS."""
    lis = act.sites.get(isolate.site, DEFAULT_SITE).lis
    if not lis:
        return without_lis(isolate.site)
    if isolate.reason_code == AWAITING_MODEL:
        return (
            "Nothing new is sent until every serving model has scored it. The hub does that, "
            "unless a model is damaged or the original files are missing."
        )
    if (latest := latest_message(act, isolate)) and latest.state != Delivery.DELIVERED:
        fate = {Delivery.PENDING: "is queued for", Delivery.PARKED: "was rejected by"}
        return f"A {latest.kind} {fate.get(latest.state, 'is not being sent to')} the LIS."
    if accepted(outbox.told_about(act.connection, isolate.id, lis.test)):
        return "Nothing is sent: the LIS has its report already."
    why = REASONS.get(isolate.reason_code)
    return f"Nothing is sent: {why}." if why else "Nothing is sent."
