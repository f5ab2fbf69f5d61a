"""A site's populations, ready to be searched.

What is stored or remembered only saves work. Each isolate that it lacks, or has in an earlier
state, is embedded afresh, so a search is always of the collection as it stands.
"""

import functools
import io
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from sqlalchemy import Connection, Select, func, select

from maldiwatch.errors import Refusal
from maldiwatch.similarity.metric import Metric
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.similarity.population import Population, fit_metric
from maldiwatch.similarity.replicates import MIN_REPLICATED
from maldiwatch.store.spectra.collection import collection, latest_change
from maldiwatch.store.spectra.peak_lists import peak_lists
from maldiwatch.store.spectra.search_indexes import find_index, indexes, parts
from maldiwatch_hub.collection.census import Census
from maldiwatch_hub.collection.reading import Collected, read_by_id

FITTED_ON = 2000
"""The newest isolates, and as many of those that have replicates."""
PART = 2000
REFIT_SHARE = 0.1
"""A small population's metric is fitted again once so much of it has changed."""
KEPT = 4
"""Populations in memory. One of 100,000 isolates takes about 150 MB."""

Keys = NDArray[np.int64]
"""A row for each isolate: its id and its `change`."""


class Embedded(NamedTuple):
    keys: Keys
    rows: csr_array

    def to_part(self) -> dict[str, bytes]:
        body, rows = io.BytesIO(), self.rows
        for array in (rows.data.astype("<f2"), rows.indices.astype("<u2"), rows.indptr):
            np.save(body, array)
        return {"isolates": self.keys.astype("<i8").tobytes(), "body": body.getvalue()}

    @classmethod
    def from_part(cls, isolates: bytes, body: bytes, metric: Metric) -> Self:
        keys, stream = keys_in(isolates), io.BytesIO(body)
        data, indices, starts = (np.load(stream) for _ in range(3))
        arrays = data.astype(np.float32), indices.astype(np.int32), starts.astype(np.int32)
        return cls(keys, csr_array(arrays, shape=(len(keys), len(metric.centre) + 1)))


class Fit(NamedTuple):
    metric: Metric
    index_id: int | None
    """Null for a population that is too small to be stored."""
    size: int
    change: int


@dataclass
class _Slot:
    """What is remembered of one population."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    fit: Fit | None = None
    embedded: Embedded | None = None
    version: tuple[int, int] | None = None


class Populations:
    """Threads may share it."""

    def __init__(self) -> None:
        self._fits = functools.lru_cache(256)(lambda site, name: _Slot())
        self._rows = functools.lru_cache(KEPT)(lambda site, name: _Slot())

    def fit(self, connection: Connection, census: Census, name: str) -> Fit:
        slot: _Slot = self._fits(census.site, name)
        with slot.lock:
            index = find_index(connection, census.site, name)
            if index and not (slot.fit and slot.fit.index_id == index.id):
                stored = connection.scalar(select(indexes.c.metric).filter_by(id=index.id))
                slot.fit = stored and Fit(Metric.from_dict(stored), index.id, index.size, 0)
            if not slot.fit or not (index or _serves(connection, slot.fit, census, name)):
                slot.fit = fit_afresh(connection, census, name)
            return slot.fit

    def load(self, connection: Connection, census: Census, name: str) -> tuple[Metric, Embedded]:
        fit = self.fit(connection, census, name)
        version = latest_change(connection, census.site), census.size(name)
        slot: _Slot = self._rows(census.site, name)
        with slot.lock:
            if slot.embedded and slot.fit is fit and slot.version == version:
                return fit.metric, slot.embedded
            wanted = list_keys(connection, census, name)
            known = (
                [slot.embedded] if slot.embedded and slot.fit is fit else _stored(connection, fit)
            )
            known += embed(connection, fit.metric, missing(wanted, [each.keys for each in known]))
            slot.fit, slot.embedded, slot.version = fit, _select(known, wanted), version
            return fit.metric, slot.embedded


def fit_afresh(connection: Connection, census: Census, name: str) -> Fit:
    change, newest = latest_change(connection, census.site), _newest(census, name)
    ids = sorted({*connection.scalars(newest), *connection.scalars(_with_replicates(newest))})
    sample = list(read_by_id(connection, ids).values())
    if not sample:
        raise _changed()
    plates = [plate for isolate in sample for plate in isolate.plate_ids]
    return Fit(fit_metric(*_spots(sample), plates), None, census.size(name), change)


def may_gain_threshold(connection: Connection, census: Census, name: str, fit: Fit) -> bool:
    """Whether a new fit is worth trying for that. Where isolates get one spot each, it never is."""
    if fit.metric.threshold is not None:
        return False
    replicated = _with_replicates(_newest(census, name)).limit(MIN_REPLICATED)
    return len(connection.scalars(replicated).all()) == MIN_REPLICATED


def list_keys(connection: Connection, census: Census, name: str) -> Keys:
    rows = connection.execute(
        select(*collection.c["isolate_id", "change"]).where(census.members(name))
    )
    return np.fromiter(chain.from_iterable(rows.all()), np.int64).reshape(-1, 2)


def keys_in(stored: bytes) -> Keys:
    return np.frombuffer(stored, "<i8").reshape(-1, 2)


def missing(wanted: Keys, known: Sequence[Keys]) -> list[int]:
    """The ids of the isolates that are not known as they now are."""
    ids: list[int] = wanted[_find(wanted, known) < 0, 0].tolist()
    return sorted(ids)


def embed(connection: Connection, metric: Metric, ids: Sequence[int]) -> Iterator[Embedded]:
    for start in range(0, len(ids), PART):
        if found := list(read_by_id(connection, ids[start : start + PART]).values()):
            keys = np.array([(isolate.isolate_id, isolate.change) for isolate in found], np.int64)
            yield Embedded(keys, Population.of(metric, *_spots(found)).rows)


def _newest(census: Census, name: str) -> Select[int]:
    key = collection.c.isolate_id
    return select(key).where(census.members(name)).order_by(key.desc()).limit(FITTED_ON)


def _with_replicates(ids: Select[int]) -> Select[int]:
    key = collection.c.isolate_id
    spots = ids.join_from(collection, peak_lists, peak_lists.c.counts_for == key)
    return spots.group_by(key).having(func.count() > 1)


def _changed() -> Refusal:
    return Refusal("out_of_date", "the isolates changed while they were compared: try again")


def _serves(connection: Connection, fit: Fit, census: Census, name: str) -> bool:
    news = select(func.count()).where(census.members(name), collection.c.change > fit.change)
    changed = max(connection.scalar(news) or 0, abs(census.size(name) - fit.size))
    if changed > REFIT_SHARE * fit.size:
        return False
    return not (changed and may_gain_threshold(connection, census, name, fit))


def _stored(connection: Connection, fit: Fit) -> list[Embedded]:
    query = select(*parts.c["isolates", "body"]).filter_by(index_id=fit.index_id)
    return [Embedded.from_part(p.isolates, p.body, fit.metric) for p in connection.execute(query)]


def _spots(found: Sequence[Collected]) -> tuple[list[PeakList], list[int]]:
    spots = [peaks for isolate in found for peaks in isolate.peak_lists()]
    return spots, [isolate.isolate_id for isolate in found for _ in isolate.stored_peaks]


def _find(wanted: Keys, known: Sequence[Keys]) -> NDArray[np.intp]:
    """Where each wanted isolate is among the known ones, at least as new; or else -1."""
    if not known:
        return np.full(len(wanted), -1)
    keys = np.concatenate(known)
    order = np.lexsort((keys[:, 1], keys[:, 0]))
    places = order[keys[order, 0].searchsorted(wanted[:, 0], side="right") - 1]
    found = (keys[places, 0] == wanted[:, 0]) & (keys[places, 1] >= wanted[:, 1])
    return np.where(found, places, -1)


def _select(known: Sequence[Embedded], wanted: Keys) -> Embedded:
    if not known:
        raise _changed()
    places = _find(wanted, [each.keys for each in known])
    places = np.sort(places[places >= 0])
    keys = np.concatenate([each.keys for each in known])
    rows = vstack([each.rows for each in known], format="csr") if known[1:] else known[0].rows
    return Embedded(keys[places], rows if len(places) == len(keys) else rows[places])
