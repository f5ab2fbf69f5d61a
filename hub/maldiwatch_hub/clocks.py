"""Whose clock a time is told by: its site's, on every page and in every command's output."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo
from typing import Any

from sqlalchemy import ColumnElement, and_, or_

from maldiwatch_hub.settings import DEFAULT_SITE, Sites


@dataclass(frozen=True)
class Clocks:
    sites: Sites

    def zone(self, site: str | None) -> tzinfo | None:
        """None is the server's. What belongs to no site takes the zone that all share, if any."""
        if site:
            return self.sites.get(site, DEFAULT_SITE).timezone
        zones = {each.timezone for each in self.sites.values()}
        return zones.pop() if len(zones) == 1 else None

    def local(self, moment: datetime, site: str | None) -> datetime:
        return moment.astimezone(self.zone(site))

    def localise(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """A row, with its times by the clock of its `site`."""
        return {
            name: self.local(value, row.get("site")) if isinstance(value, datetime) else value
            for name, value in row.items()
        }

    def between(
        self,
        moment: ColumnElement[datetime],
        site: ColumnElement[str],
        since: datetime | None,
        until: datetime | None,
    ) -> list[ColumnElement[bool]]:
        """The conditions for rows from `since` and before `until`, each by its own site's clock."""
        if not (since or until):
            return []

        def within(zone: tzinfo | None) -> ColumnElement[bool]:
            limits = [moment >= since.replace(tzinfo=zone)] if since else []
            return and_(*limits, *([moment < until.replace(tzinfo=zone)] if until else []))

        named = defaultdict(list)
        for name, settings in self.sites.items():
            if settings.timezone:
                named[settings.timezone].append(name)
        if not named:
            return [within(None)]
        others = site.not_in([name for names in named.values() for name in names])
        places = [(site.in_(names), zone) for zone, names in named.items()]
        everywhere = [*places, (others, None), (site.is_(None), self.zone(None))]
        return [or_(*(place & within(zone) for place, zone in everywhere))]

    def on_days(
        self,
        moment: ColumnElement[datetime],
        site: ColumnElement[str],
        first: date | None,
        last: date | None,
    ) -> list[ColumnElement[bool]]:
        """The same for whole days, both included."""
        since = datetime.combine(first, time.min) if first else None
        return self.between(moment, site, since, datetime.combine(last, time.max) if last else None)
