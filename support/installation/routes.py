"""Every route of the page, and something to find at each. A new route is tested unasked."""

from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

from support.installation.laboratory import COLI
from support.installation.wards import Ward
from support.installation.web import grant


def routes():
    """The paths that read, and those that write. Making a document is neither."""
    from fastapi.routing import iter_route_contexts

    from maldiwatch_hub.web.app import create_app

    found = [
        r
        for r in iter_route_contexts(create_app(None, {}, (), tuple).routes)
        if r.path != "/static" and not r.path.startswith("/api/documents/")
    ]
    return (
        [route.path for route in found if "GET" in route.methods],
        [route.path for route in found if route.methods - {"GET", "HEAD"}],
    )


def populate(lab, site, mark):
    """Give a site one of everything, with `mark` in each sample id, run, reason and name.

    Returns `.address(route)` and `.body(route)` for what it made, and their ids as `.cursors`.
    """
    import numpy as np

    from maldiwatch.broker.envelope import pack
    from maldiwatch.broker.heartbeat import Heartbeat
    from maldiwatch.broker.messages import Kind, Message
    from maldiwatch.senders import Sender
    from maldiwatch.store.models import registry
    from maldiwatch.store.reporting import outbox
    from maldiwatch_cli import simulator
    from maldiwatch_hub.actions import promotions
    from maldiwatch_hub.actions.messages import pause
    from maldiwatch_hub.drift.job import Drift
    from maldiwatch_hub.intake.heartbeats import Health
    from maldiwatch_hub.intake.recording import Intake

    sender, rng = Sender(site, "bench"), np.random.default_rng(0)
    lab.configure(site, sample_pattern="(?P<accession>[^?]+)")
    lab.add_usual_models(promote=[site])
    candidate = lab.add("candidate", "resistance", promote=())
    grant(lab, f"{mark} person", **{site: "viewer"})
    culture, instrument = simulator.culture(mark, COLI, rng), simulator.Instrument(mark)
    original = simulator.acquire(Path("/data"), "A1", culture, instrument, rng)
    Intake(lab.engine, lab.sites).archive([Message(Kind.LIVE, sender, pack(original))])
    drifted = {"run": f"{mark} good", "quality": {"shift_ppm": 900}}
    lab.record(*(lab.result(f"A1{mark}1", **drifted) for _ in range(15)), site=site)
    lab.identify(f"A1{mark}1", COLI, site=site)
    lab.shoot(f"A1{mark}2", site=site, run=f"{mark} old", age=timedelta(days=9))
    lab.shoot(f"{mark} BTS", site=site, run=f"{mark} failed", flat=True)
    lab.shoot(f"A1 {mark}?", site=site, run=f"{mark} failed", id=original.id(sender), spot="A1")
    (message,) = lab.report(deliver=False)
    Drift(lab.engine).chart_results()
    Health(lab.engine).record(
        [Message(Kind.HEARTBEAT, sender, Heartbeat(sent_at=0, software=mark).encode())]
    )
    with lab.engine.begin() as connection:
        outbox.change(connection, message.id, state="parked", ack_code="AE", reason=mark)
    lab.act(pause, site, reason=mark)
    with lab.engine.begin() as connection:
        card, report = lab.cards[candidate], f"<p>Trained at north and south. {mark}</p>"
        registry.register(connection, candidate, card, b"", actor="ada", report=report)
    lab.act(promotions.promote, candidate, site, reason=mark)
    tables = {"plates": "plates", "spots": "results", "isolates": "isolates", "messages": "outbox"}
    ids = {kind: lab.rows(table)[-1].id for kind, table in tables.items()}

    subjects = _watch_a_clone(Ward(lab), site, mark)
    ids["clones"] = lab.rows("clones")[-1].id
    ids["clusters"] = _add_a_cluster(lab, site, mark, [subjects["confirm"], subjects["add"]])

    def address(route):
        kind = route.removeprefix("/api").strip("/").partition("/")[0]
        if kind == "isolates" and route.endswith(("/similar", "/watch")):
            return route.format(id=subjects["add"])
        named = {"hash": candidate, "site": site, "instrument": "bench"}
        return route.format(**named, **({"id": ids[kind]} if "{id}" in route else {}))

    def body(route):
        assignment = {"sample_id": "B12345"} if route.endswith("/assign") else {}
        assignment |= {"models": {candidate: None}} if route == "/api/models/promote" else {}
        verb = route.rpartition("/")[2]
        if "/clones/" in route and verb in subjects:
            return {"reason": "a test", "isolate_id": subjects[verb]}
        if verb == "watch":
            return {"reason": "a test", "name": "another"}
        return {"reason": "a test", **assignment, **({} if "{id}" in route else {"site": site})}

    cursors = [*ids.values(), lab.rows("audit")[-1].id]
    return SimpleNamespace(address=address, body=body, cursors=cursors)


def _watch_a_clone(ward, site, mark):
    """Return an isolate for each act on a clone."""
    from maldiwatch_hub.actions import clones

    old = {"site": site, "run": f"{mark} archive", "backfill": True}
    ids = [ward.shoot(f"C1{mark}{n}", strain, **old) for n, strain in enumerate((1, 1, 1, 1, 2))]
    ward.settle(deliver=False)
    ward.lab.act(clones.watch, ids[:2], f"{mark} strain")
    ward.lab.act(clones.reject, ward.lab.rows("clones")[-1].id, ids[3])
    ward.settle(deliver=False)
    return {"remove": ids[1], "confirm": ids[2], "reject": ids[2], "undo": ids[3], "add": ids[4]}


def _add_a_cluster(lab, site, mark, ids):
    """Stored as the hub would, which would need a history of forty isolates to find one."""
    from maldiwatch.store.columns import now
    from maldiwatch.store.spectra.clusters import clusters, members

    portrait = {"isolates": ids, "similarities": [[1, 0.9], [0.9, 1]], "threshold": 0.8}
    portrait |= {"indistinguishable": ids, "peaks": [{"mz": 6711, "first": 1, "second": 0}]}
    row = {"site": site, "species": f"{mark} coli", "state": "new", "portrait": portrait}
    row |= dict.fromkeys(("found_at", "first_at", "last_at"), now())
    with lab.engine.begin() as connection:
        adding = clusters.insert().values(earlier=0, among=40, patients=4, **row)
        number = connection.scalar(adding.returning(clusters.c.id))
        connection.execute(
            members.insert(), [{"isolate_id": i, "cluster_id": number, "checksum": 0} for i in ids]
        )
    return number
