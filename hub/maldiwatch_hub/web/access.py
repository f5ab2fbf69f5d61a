"""What one request may see and do. Views reach a site's rows through a `Visit` and no other way."""

import getpass
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, HTTPException, Path, Query, Request
from pydantic import BeforeValidator, Field
from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Row,
    Select,
    Table,
    desc,
    select,
    true,
    tuple_,
)

from maldiwatch.senders import NAME
from maldiwatch.store.admin.users import ALL_SITES, UserRole, roles_of
from maldiwatch.store.audit import audit
from maldiwatch.store.spectra.instruments import instruments
from maldiwatch.store.spectra.plates import plates
from maldiwatch.store.spectra.sites import read_at_each, sites_in
from maldiwatch_hub.clocks import Clocks
from maldiwatch_hub.settings import DEFAULT_SITE, Sites, SiteSettings

PAGE_LENGTH = 50
LARGEST_ID = 2**63 - 1

Id = Annotated[int, Path(ge=1, le=LARGEST_ID)]
Before = Annotated[
    int | None, Query(ge=1, le=LARGEST_ID, description="The `older` of the previous answer.")
]
Name = Annotated[str | None, Query(pattern=f"^{NAME.pattern}$")]
"""Of a site or an instrument."""
Day = Annotated[
    Annotated[date, Field(ge=date(1970, 1, 2), le=date(9998, 12, 31))] | None,
    # A form sends its empty fields too.
    BeforeValidator(lambda text: text or None),
]
NameInPath = Annotated[str, Path(pattern=f"^{NAME.pattern}$")]


class Newest(NamedTuple):
    rows: list[Row[Any]]
    older: int | None
    """What to pass as `before` for the rows that follow, if there are any."""


def not_found() -> HTTPException:
    """The same answer for what does not exist and for what is another site's."""
    return HTTPException(404, "There is nothing here, or nothing that your sites include.")


@dataclass(frozen=True)
class Visit:
    connection: Connection
    user: str
    roles: Mapping[str, UserRole]
    configured: Sites

    @property
    def sees_everything(self) -> bool:
        return ALL_SITES in self.roles

    @cached_property
    def sites(self) -> list[str]:
        if not self.sees_everything:
            return sorted(self.roles)
        tables = instruments, plates, audit
        seen = (site for table in tables for site in sites_in(self.connection, table))
        return sorted({*self.configured, *seen})

    @property
    def limited_to(self) -> list[str] | None:
        """For the store's queries that take sites, where None means all."""
        return None if self.sees_everything else self.sites

    def site(self, name: str | None, role: UserRole = UserRole.VIEWER) -> str | None:
        """The site that a request names, else the user's first, if there is any yet."""
        if name is None:
            return next(iter(self.sites), None)
        if name not in self.sites:
            raise not_found()
        self.require(role, name)
        return name

    @cached_property
    def clocks(self) -> Clocks:
        return Clocks(self.configured)

    def settings(self, site: str) -> SiteSettings:
        return self.configured.get(site, DEFAULT_SITE)

    def may(self, role: str, site: str) -> bool:
        held = (self.roles.get(where) for where in (site, ALL_SITES))
        return any(mine.includes(UserRole(role)) for mine in held if mine)

    def require(self, role: UserRole, site: str) -> None:
        if not self.may(UserRole.VIEWER, site):
            raise not_found()
        if not self.may(role, site):
            raise HTTPException(403, f"This needs the {role} role at {site}.")

    def require_everything(self, what: str) -> None:
        if not self.sees_everything:
            raise HTTPException(403, f"{what} can cover any site, so it needs a role at all sites.")

    def select(self, table: Table) -> Select[Any]:
        """The rows of a table that this user may see."""
        # The `concat` keeps the planner off an index by site, which would hold most of the table.
        mine = true() if self.sees_everything else table.c.site.concat("").in_(self.sites)
        return select(table).where(mine)

    def rows(self, query: Select[Any]) -> list[Row[Any]]:
        return list(self.connection.execute(query).all())

    def one(
        self, table: Table, *conditions: ColumnElement[bool], role: UserRole = UserRole.VIEWER
    ) -> Row[Any]:
        row = self.connection.execute(self.select(table).where(*conditions).limit(1)).first()
        if row is None:
            raise not_found()
        self.require(role, row.site)
        return row

    def newest(
        self,
        table: Table,
        *conditions: ColumnElement[bool],
        by: str = "id",
        before: int | None = None,
        few: bool = False,
    ) -> Newest:
        """A page of rows. With `few`, an index finds those that match, and they are then sorted."""
        order = [table.c[name] for name in dict.fromkeys((by, "id"))]
        if before:
            last = self.one(table, table.c.id == before)._mapping
            conditions += (tuple_(*order) < tuple(last[column] for column in order),)
        if few:
            query = self.select(table).where(*conditions).order_by(*map(desc, order))
            rows = self.rows(query.limit(PAGE_LENGTH + 1))
        else:
            rows = self.first(table, conditions, order, PAGE_LENGTH + 1, descending=True)
        older = rows[PAGE_LENGTH - 1].id if len(rows) > PAGE_LENGTH else None
        return Newest(rows[:PAGE_LENGTH], older)

    def first(
        self,
        table: Table,
        conditions: Sequence[ColumnElement[bool]],
        order: Sequence[Column[Any]],
        limit: int,
        descending: bool = False,
    ) -> list[Row[Any]]:
        """The first rows of all the user's sites, in an order that an index gives for each."""
        keys = select(*dict.fromkeys((*order, table.c.id))).where(*conditions).limit(limit)
        keys = keys.order_by(*(column.desc() if descending else column for column in order))
        places: list[ColumnElement[bool]] = [table.c.site == site for site in self.sites]
        if self.sees_everything and table.c.site.nullable:
            places.append(table.c.site.is_(None))
        found = sorted(read_at_each(self.connection, keys, places), reverse=descending)
        ids = [row.id for row in found[:limit]]
        rows = {row.id: row for row in self.rows(select(table).where(table.c.id.in_(ids)))}
        return [rows[key] for key in ids if key in rows]


@contextmanager
def open_visit(request: Request) -> Iterator[Visit]:
    """With no sign-on proxy, whoever has the token may do anything, as with the commands."""
    with request.app.state.engine.connect() as connection:
        if request.user is None:
            user, roles = getpass.getuser(), {ALL_SITES: UserRole.APPROVER}
        else:
            user, roles = request.user, roles_of(connection, request.user)
        if not roles:
            raise HTTPException(
                403,
                f"You are signed on as {user}, who has no role, or whose role was revoked. "
                "An administrator gives one with `maldiwatch users add`.",
            )
        yield Visit(connection, user, roles, request.app.state.sites)


def _visit(request: Request) -> Iterator[Visit]:
    with open_visit(request) as visit:
        yield visit


Visitor = Annotated[Visit, Depends(_visit)]
