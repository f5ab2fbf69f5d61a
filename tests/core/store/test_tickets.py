from datetime import timedelta

from sqlalchemy import insert, select

from maldiwatch.store.admin.retention import prune_results
from maldiwatch.store.columns import now
from maldiwatch.store.spectra.tickets import tickets


def test_pruning_takes_the_replies_that_a_killed_command_left(engine):
    left = {
        "just answered": (timedelta(0), b"reply"),
        "in a long queue": (timedelta(hours=1), None),
        "never collected": (timedelta(hours=1), b"reply"),
        "never answered": (timedelta(days=8), None),
    }
    rows = [{"ticket": k, "opened_at": now() - age, "reply": r} for k, (age, r) in left.items()]
    with engine.begin() as connection:
        connection.execute(insert(tickets), rows)
    prune_results(engine, now() - timedelta(days=365))
    with engine.connect() as connection:
        kept = set(connection.scalars(select(tickets.c.ticket)))
    assert kept == {"just answered", "in a long queue"}
