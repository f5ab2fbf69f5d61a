"""The sites that the database has heard of. They have no table, since the broker names them."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, Table, func, select, union_all

from maldiwatch.store.models.registry import promotions
from maldiwatch.store.spectra.instruments import instruments
from maldiwatch.store.spectra.plates import plates

MOST_PARAMETERS = 1000
"""In one UNION, which keeps its parts within the 500 that SQLite allows."""


def sites_in(connection: Connection, table: Table) -> list[str]:
    """Hops along an index that starts with `site`, where DISTINCT would read all of it."""
    first = select(func.min(table.c.site).label("site"))
    hops = first.cte("hops", recursive=True)
    following = first.where(table.c.site > hops.c.site).correlate(hops).scalar_subquery()
    hops = hops.union_all(select(following).where(hops.c.site.is_not(None)))
    return list(connection.scalars(select(hops).where(hops.c.site.is_not(None))))


def recorded_sites(connection: Connection) -> set[str]:
    tables = instruments, plates, promotions
    return {site for table in tables for site in sites_in(connection, table)}


def read_at_each(
    connection: Connection, query: Select[Any], places: Sequence[ColumnElement[bool]]
) -> Iterator[Row[Any]]:
    """What a query with a limit gives at each of these sites, in few statements."""
    written = query.compile(connection, compile_kwargs={"render_postcompile": True})
    together = max(MOST_PARAMETERS // (len(written.params) + 1), 1)
    parts = [select(query.where(place).subquery()) for place in places]
    for start in range(0, len(parts), together):
        yield from connection.execute(union_all(*parts[start : start + together]))
