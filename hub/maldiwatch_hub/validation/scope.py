"""What a packet or a summary covers: a site, some of its days, and one model or the panel."""

import calendar
from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import ColumnElement, Connection, select

from maldiwatch.errors import UsageError
from maldiwatch.labels import ANY_TIME
from maldiwatch.models.card import Card
from maldiwatch.store.models.registry import find_model, load_cards, models, promotions, serving
from maldiwatch_hub.clocks import Clocks
from maldiwatch_hub.settings import SiteSettings


@dataclass(frozen=True)
class Scope:
    site: str
    settings: SiteSettings
    first: date
    last: date
    model: str | None = None
    """As a person names it. None is the whole panel."""

    def __post_init__(self) -> None:
        if self.first > self.last:
            raise UsageError(f"the first day, {self.first}, is after the last, {self.last}")
        for day in (self.first, self.last):
            if not ANY_TIME[0].year <= day.year < ANY_TIME[1].year:
                raise UsageError(f"no specimen is from the year {day.year}")

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(self.settings.timezone)

    def covers(
        self, moment: ColumnElement[datetime], site: ColumnElement[str]
    ) -> list[ColumnElement[bool]]:
        clocks = Clocks({self.site: self.settings})
        return [site == self.site, *clocks.on_days(moment, site, self.first, self.last)]

    def overlaps(self, start: datetime, end: datetime | None) -> bool:
        ended_before = end is not None and self.local(end).date() < self.first
        return self.local(start).date() <= self.last and not ended_before

    def load_cards(self, connection: Connection) -> dict[str, Card]:
        """By hash. The panel keeps a retired model that served on any of the days."""
        cards = load_cards(connection)
        if self.model:
            likely = [promotion.model_hash for promotion in serving(connection, self.site)]
            key = find_model(connection, self.model, likely).hash
            return {key: cards[key]}
        wanted = set(connection.scalars(select(models.c.hash).filter_by(retired_at=None)))
        # An isolate of the last day may be reported by a model that is promoted later.
        for served in connection.execute(select(promotions).filter_by(site=self.site)):
            if served.ended_at is None or self.local(served.ended_at).date() >= self.first:
                wanted.add(served.model_hash)
        in_order = sorted(wanted, key=lambda key: (cards[key].purpose, cards[key].identifier(key)))
        return {key: cards[key] for key in in_order}


def days_of(month: str) -> tuple[date, date]:
    """The first and last day of a month that is written as 2026-03."""
    try:
        first = date.fromisoformat(f"{month}-01")
    except ValueError:
        raise UsageError(f"{month!r} is no month: write it as 2026-03") from None
    return first, first.replace(day=calendar.monthrange(first.year, first.month)[1])
