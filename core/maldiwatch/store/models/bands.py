"""Every version of each model's band at each site, and which bands new labels have outdated."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Double,
    ForeignKey,
    Integer,
    Row,
    Table,
    Text,
    delete,
    insert,
    select,
    update,
)

from maldiwatch.isolates.band_setting import set_band
from maldiwatch.isolates.bands import Basis, Side, SiteBand
from maldiwatch.isolates.species import agree
from maldiwatch.models.card import Card
from maldiwatch.store.columns import Timestamp, Words, now
from maldiwatch.store.database import insert_new, metadata, partial_index
from maldiwatch.store.models.registry import load_card, models

bands = Table(
    "bands",
    metadata,
    Column("site", Text, primary_key=True),
    Column("model_hash", Words, ForeignKey(models.c.hash), primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),  # 0 is not stored.
    Column("negative", Text, nullable=False),
    Column("lower", Double),
    Column("positive", Text, nullable=False),
    Column("upper", Double),
    Column("set_at", Timestamp, nullable=False),
    Column("ended_at", Timestamp),
    partial_index("bands_current", "site", "model_hash", where="ended_at IS NULL"),
)

stale_bands = Table(
    "stale_bands",
    metadata,
    Column("site", Text, primary_key=True),
    Column("model_hash", Words, ForeignKey(models.c.hash), primary_key=True),
    Column("since", Timestamp, nullable=False, index=True),
    Column("news_at", Timestamp, nullable=False),  # Tells that more came while it was being set.
)

CURRENT = bands.c.ended_at.is_(None)
_BAD = Basis.FAILING, Basis.UNRELIABLE
MAY_FAIL = bands.c.negative.in_(_BAD) | bands.c.positive.in_(_BAD)
"""Every band that `fails` meets this."""

_first: dict[str, SiteBand] = {}


def first_band(model_hash: str, card: Card) -> SiteBand:
    """Version 0, which every site has until its labels change it."""
    if model_hash not in _first:
        _first[model_hash] = set_band(card, ())
    return _first[model_hash]


def load_bands(
    connection: Connection, *where: ColumnElement[bool]
) -> dict[tuple[str, str], SiteBand]:
    """By site and model, so the conditions must leave one version of each."""
    rows = connection.execute(select(bands).where(*where))
    return {(row.site, row.model_hash): to_band(row) for row in rows}


def to_band(row: Row[Any]) -> SiteBand:
    negative, positive = Side(Basis(row.negative), row.lower), Side(Basis(row.positive), row.upper)
    return SiteBand(negative, positive, row.version)


def current_bands(
    connection: Connection, site: str, cards: Mapping[str, Card]
) -> dict[str, SiteBand]:
    """Of these models, by hash."""
    stored = load_bands(connection, CURRENT, bands.c.site == site, bands.c.model_hash.in_(cards))
    return {key: stored.get((site, key)) or first_band(key, card) for key, card in cards.items()}


def current_band(connection: Connection, model_hash: str, site: str) -> SiteBand:
    cards = {model_hash: load_card(connection, model_hash)}
    return current_bands(connection, site, cards)[model_hash]


def add_band(connection: Connection, model_hash: str, site: str, band: SiteBand) -> None:
    place, moment = {"site": site, "model_hash": model_hash}, now()
    connection.execute(update(bands).filter_by(**place).where(CURRENT).values(ended_at=moment))
    sides = {"negative": band.negative.basis, "positive": band.positive.basis}
    limits = {"lower": band.negative.limit, "upper": band.positive.limit}
    connection.execute(
        insert(bands), {**place, **sides, **limits, "version": band.version, "set_at": moment}
    )


def mark_stale(connection: Connection, labelled: Collection[Sequence[str]]) -> None:
    """Call this with the site, target and organism of labels that came, went or got an answer."""
    if not labelled:
        return
    query = select(*models.c["hash", "target", "organism"]).where(
        models.c.target.in_({target for _, target, _ in labelled}), models.c.retired_at.is_(None)
    )
    concerned = {
        (site, model.hash)
        for model in connection.execute(query)
        for site, target, named in labelled
        if target == model.target
        and (not (named and model.organism) or agree(model.organism, named))
    }
    times = dict.fromkeys(("since", "news_at"), now())
    for site in {site for site, _ in concerned}:
        hashes = [key for place, key in concerned if place == site]
        theirs = update(stale_bands).where(stale_bands.c.model_hash.in_(hashes))
        connection.execute(theirs.filter_by(site=site).values(news_at=times["news_at"]))
        rows = [{"site": site, "model_hash": key, **times} for key in hashes]
        insert_new(connection, stale_bands, rows)


def stalest(connection: Connection) -> Row[Any] | None:
    return connection.execute(select(stale_bands).order_by(stale_bands.c.since).limit(1)).first()


def clear_mark(connection: Connection, mark: Row[Any]) -> None:
    """Unless there has been news since the mark was read."""
    connection.execute(delete(stale_bands).filter_by(**mark._asdict()))
    put_off(connection, mark)


def put_off(connection: Connection, mark: Row[Any]) -> None:
    this = update(stale_bands).filter_by(site=mark.site, model_hash=mark.model_hash)
    connection.execute(this.values(since=now()))
