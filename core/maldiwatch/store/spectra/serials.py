"""Which instrument each serial number is, since one account can send the files of several."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import asdict

from sqlalchemy import Column, Connection, Table, Text, insert, select

from maldiwatch.senders import Sender
from maldiwatch.store.columns import Words
from maldiwatch.store.database import metadata

serials = Table(
    "serials",
    metadata,
    Column("site", Text, primary_key=True),
    Column("sender", Text, primary_key=True),  # The instrument that the account is named for.
    Column("serial", Words, primary_key=True),
    Column("instrument", Text, nullable=False),
)


def instruments_by_serial(
    connection: Connection, senders: Collection[Sender]
) -> Mapping[Sender, dict[str, str]]:
    found: dict[Sender, dict[str, str]] = defaultdict(dict)
    query = select(serials).where(serials.c.site.in_({sender.site for sender in senders}))
    for row in connection.execute(query):
        found[Sender(row.site, row.sender)][row.serial] = row.instrument
    return found


def instruments_of(connection: Connection, senders: Collection[Sender]) -> dict[Sender, Sender]:
    """These senders and every other instrument whose files they have sent, each with its sender."""
    known = instruments_by_serial(connection, senders)
    return {
        Sender(sender.site, name): sender
        for sender in senders
        for name in (sender.instrument, *known[sender].values())
    }


def add_serial(connection: Connection, sender: Sender, serial: str, instrument: Sender) -> None:
    row = {**asdict(instrument), "sender": sender.instrument, "serial": serial}
    connection.execute(insert(serials), row)
