"""The registered models, and which of them serve at each site. The others run in shadow."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    ForeignKey,
    Index,
    LargeBinary,
    Row,
    Table,
    Text,
    insert,
    select,
    text,
    update,
)

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.models.card import Card, hash_model, model_identifier
from maldiwatch.store import audit
from maldiwatch.store.columns import Serial, Timestamp, Words, now
from maldiwatch.store.database import metadata, serialise, upsert

MIN_HASH_PREFIX = 6

Registered = Row[Any]
"""A row of `models`."""

models = Table(
    "models",
    metadata,
    Column("hash", Words, primary_key=True),
    Column("name", Words, nullable=False),
    Column("version", Words, nullable=False),
    Column("kind", Text, nullable=False),
    Column("organism", Words, nullable=False),  # With `target`, the card's `purpose`.
    Column("target", Words, nullable=False),
    Column("simulated", Boolean, nullable=False),
    Column("added_at", Timestamp, nullable=False),
    Column("added_by", Words, nullable=False),
    Column("retired_at", Timestamp),
)

model_files = Table(
    "model_files",
    metadata,
    Column("hash", Words, ForeignKey(models.c.hash), primary_key=True),
    Column("card", Text, nullable=False),
    Column("report", Words),
    Column("onnx", LargeBinary, nullable=False),
)

promotions = Table(
    "promotions",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("site", Text, nullable=False),
    Column("organism", Words, nullable=False),
    Column("target", Words, nullable=False),
    Column("model_hash", Words, ForeignKey(models.c.hash), nullable=False),
    Column("previous_id", BigInteger),  # The promotion that a rollback returns to.
    Column("started_at", Timestamp, nullable=False),
    Column("ended_at", Timestamp),
    Index(
        "promotions_serving",
        "site",
        "organism",
        "target",
        unique=True,
        sqlite_where=text("ended_at IS NULL"),
        postgresql_where=text("ended_at IS NULL"),
    ),
)

_cards: dict[str, Card] = {}


def add_model(
    connection: Connection,
    onnx: bytes,
    *,
    actor: str,
    reason: str | None = None,
    report: str | None = None,
) -> Registered:
    """Check a model file and register it in shadow. Adding it again only mends it."""
    from maldiwatch.models.model import Model  # onnxruntime is slow to import.

    model = Model.from_bytes(onnx)
    return register(
        connection, model.hash, model.card, onnx, actor=actor, reason=reason, report=report
    )


def register(
    connection: Connection,
    model_hash: str,
    card: Card,
    onnx: bytes,
    *,
    actor: str,
    reason: str | None = None,
    report: str | None = None,
) -> Registered:
    """Register a model that has been loaded, and so checked."""
    serialise(connection)
    this = select(models).where(models.c.hash == model_hash)
    file = {"hash": model_hash, "card": card.model_dump_json(), "onnx": onnx}
    if connection.execute(this).first() is None:
        applies_to, target = card.purpose
        described = card.model_dump(include={"name", "version", "kind", "simulated"})
        described |= {"hash": model_hash, "organism": applies_to, "target": target}
        connection.execute(insert(models), {**described, "added_at": now(), "added_by": actor})
        connection.execute(insert(model_files), file)
        audit.note(connection, actor, "add", f"model {model_hash}", reason=reason, **described)
    elif is_damaged(connection, model_hash):
        upsert(connection, model_files, [file])
        audit.note(connection, actor, "mend", f"model {model_hash}", reason=reason)
    if report is not None:
        lacking = (model_files.c.hash == model_hash) & model_files.c.report.is_(None)
        connection.execute(update(model_files).where(lacking).values(report=report))
    return connection.execute(this).one()


def list_models(connection: Connection) -> Sequence[Registered]:
    return connection.execute(select(models).order_by(models.c.added_at)).all()


def identifier(model: Registered) -> str:
    return model_identifier(model.name, model.version, model.hash)


def identifiers(connection: Connection) -> dict[str, str]:
    """Each registered model's identifier, by its hash."""
    return {model.hash: identifier(model) for model in list_models(connection)}


def find_model(connection: Connection, name: str, likely: Collection[str] = ()) -> Registered:
    """The model meant by its identifier, either half of that, "NAME@VERSION" or a hash's start.

    Among several of one name, the `likely` hashes go first, then those that are not retired.
    """
    return _find(list_models(connection), name, likely)


def find_models(connection: Connection, names: Iterable[str]) -> list[Registered]:
    everything = list_models(connection)
    by_hash = {model.hash: model for model in everything}
    return [by_hash.get(name) or _find(everything, name, ()) for name in names]


def _find(everything: Sequence[Registered], name: str, likely: Collection[str]) -> Registered:
    found = [
        model
        for model in everything
        if name in (identifier(model), model.name, f"{model.name}@{model.version}")
        or (model.version and name.lower() == model.version)
    ] or [
        model
        for model in everything
        if len(name) >= MIN_HASH_PREFIX and model.hash.startswith(name.lower())
    ]
    found = [model for model in found if model.hash in likely] or found
    found = [model for model in found if model.retired_at is None] or found
    if not found:
        raise UsageError(f"no registered model is called {name!r}: see `maldiwatch models list`")
    if len(found) > 1:
        choices = ", ".join(f"{identifier(model)} (hash {model.hash[:12]})" for model in found)
        raise UsageError(f"{name!r} could mean {choices}")
    return found[0]


def active_model_hashes(connection: Connection) -> list[str]:
    """The models that score every spectrum: all but the retired, oldest first."""
    query = select(models.c.hash).where(models.c.retired_at.is_(None)).order_by(models.c.added_at)
    return list(connection.scalars(query))


def load_model_bytes(connection: Connection, model_hash: str) -> bytes:
    query = select(model_files.c.onnx).where(model_files.c.hash == model_hash)
    onnx = connection.scalar(query)
    if not isinstance(onnx, bytes) or hash_model(onnx) != model_hash:
        raise Refusal("damaged", "a stored model is damaged: give its file to `models add` again")
    return onnx


def is_damaged(connection: Connection, model_hash: str) -> bool:
    try:
        load_model_bytes(connection, model_hash)
        _read_card(connection, model_hash)
    except (Refusal, ValueError):
        return True
    return False


def load_report(connection: Connection, model_hash: str) -> str | None:
    query = select(model_files.c.report).where(model_files.c.hash == model_hash)
    report: str | None = connection.scalar(query)
    return report


def load_card(connection: Connection, model_hash: str) -> Card:
    if model_hash not in _cards:
        _cards[model_hash] = _read_card(connection, model_hash)
    return _cards[model_hash]


def _read_card(connection: Connection, model_hash: str) -> Card:
    query = select(model_files.c.card).where(model_files.c.hash == model_hash)
    return Card.model_validate_json(connection.execute(query).scalar_one())


def load_cards(connection: Connection) -> dict[str, Card]:
    """Of every registered model, by hash, newest first."""
    hashes = connection.scalars(select(models.c.hash).order_by(models.c.added_at.desc())).all()
    if unread := set(hashes) - _cards.keys():
        query = select(*model_files.c["hash", "card"]).where(model_files.c.hash.in_(unread))
        _cards.update(
            (key, Card.model_validate_json(card)) for key, card in connection.execute(query)
        )
    return {key: _cards[key] for key in hashes}


def serving(connection: Connection, site: str | None = None) -> Sequence[Row[Any]]:
    """The promotions in force, at one site or at all."""
    query = select(promotions).where(promotions.c.ended_at.is_(None)).order_by(promotions.c.id)
    return connection.execute(query.where(promotions.c.site == site) if site else query).all()


def incumbent(connection: Connection, model: Registered, site: str) -> Row[Any] | None:
    """The promotion in force at a site for this model's organism and target."""
    place = select(promotions).filter_by(site=site, organism=model.organism, target=model.target)
    return connection.execute(place.where(promotions.c.ended_at.is_(None))).first()
