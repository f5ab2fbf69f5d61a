"""Every band that some models have had at a site."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, select

from maldiwatch.isolates.bands import BEFORE_BANDS, SiteBand
from maldiwatch.models.card import Card
from maldiwatch.store.models.bands import bands, first_band, to_band


class BandHistory:
    def __init__(self, connection: Connection, site: str, cards: Mapping[str, Card]) -> None:
        self._cards = cards
        self._rows: dict[str, list[Row[Any]]] = defaultdict(list)
        query = select(bands).where(bands.c.site == site, bands.c.model_hash.in_(cards))
        for row in connection.execute(query.order_by(bands.c.version)):
            self._rows[row.model_hash].append(row)

    def version(self, key: str, version: int | None) -> SiteBand:
        if version is None:
            return BEFORE_BANDS
        if version == 0:
            return first_band(key, self._cards[key])
        return to_band(self._rows[key][version - 1])

    def at(self, key: str, moment: datetime) -> SiteBand:
        return self.version(key, bisect_right(self._rows[key], moment, key=lambda row: row.set_at))
