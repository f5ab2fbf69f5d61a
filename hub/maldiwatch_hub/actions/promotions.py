"""A person's decisions about models: promotion at a site, rollback and retirement."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row, insert, select, update

from maldiwatch.errors import UsageError
from maldiwatch.isolates.bands import Basis, SiteBand
from maldiwatch.isolates.error_rates import ErrorRates
from maldiwatch.labels import SPECIES
from maldiwatch.senders import NAME
from maldiwatch.store.columns import now
from maldiwatch.store.labels.corrections import corrected_counts
from maldiwatch.store.models import registry
from maldiwatch.store.models.bands import current_band
from maldiwatch.store.models.registry import Registered, identifier, models, promotions
from maldiwatch.store.reporting.performance import performance
from maldiwatch.store.spectra.isolates import AWAITING, isolates, wake
from maldiwatch_hub.actions.acting import Act, state_token
from maldiwatch_hub.actions.effects import without_lis
from maldiwatch_hub.reporting.banding import earned_band, store_band
from maldiwatch_hub.settings import DEFAULT_SITE

MIN_LABELS = 30
"""With no error among 30 isolates, the rate may still be 12%. Fewer say next to nothing."""


def shortfall(connection: Connection, model_hash: str, rates: ErrorRates) -> str | None:
    """Why these local error rates cannot carry a promotion by themselves."""
    card = registry.load_card(connection, model_hash)
    counts = {"labelled": rates.no_call.total}
    if card.positive is not None:
        counts = {card.positive: rates.very_major.total, str(card.negative): rates.major.total}
    for name, count in counts.items():
        if count < MIN_LABELS:
            return f"it has answered {count} {name} isolates here, and {MIN_LABELS} are needed"
    if changed := corrected_counts(connection).get(model_hash):
        return f"the laboratory has changed the labels of {changed} isolates that it was trained on"
    return None


def promotion_token(connection: Connection, model: Registered, site: str) -> str:
    """Of who serves at the site for this model's organism and target."""
    place = select(*promotions.c["id", "ended_at"]).order_by(promotions.c.id.desc()).limit(1)
    place = place.filter_by(site=site, organism=model.organism, target=model.target)
    return state_token(*connection.execute(place).first() or ())


def promote(act: Act, name: str, site: str) -> str:
    """Have a model report to a site's LIS from now on."""
    if not NAME.fullmatch(site):
        raise UsageError(f"{site!r} cannot name a site")
    connection = act.connection
    rates = performance(connection, registry.find_model(connection, name).hash, site)
    model, current = _look(act, name, site)
    if current is not None and current.model_hash == model.hash:
        return f"{identifier(model)} serves at {site} already."
    _check_fit(connection, model)
    card = registry.load_card(connection, model.hash)
    # The hub may not have come round to the latest labels.
    store_band(connection, model.hash, site, earned_band(connection, model.hash, site))
    band = current_band(connection, model.hash, site)
    if band.fails:
        raise UsageError(
            f"{identifier(model)} cannot be promoted at {site}, whose labels show that it cannot "
            f"meet its limits: {band.in_words(card)}"
        )
    if (lack := shortfall(connection, model.hash, rates)) and not (act.reason or "").strip():
        raise UsageError(f"promoting {model.name} at {site} needs a reason (--reason): {lack}")
    if current is not None:
        _end(connection, current)
    _start(connection, model, site, current and current.id)
    replaces = current and current.model_hash
    details = {"replaces": replaces, "rates": rates.to_dict(), "lack": lack, "band": band.version}
    act.note("promote", f"model {model.hash}", site, also=_subjects(replaces), **details)
    instead = f", in place of {registry.identifiers(connection)[replaces]}" if replaces else ""
    return " ".join(
        [f"{identifier(model)} serves at {site}{instead}.", *_cautions(act, model, site, band)]
    )


def roll_back(act: Act, name: str, site: str) -> str:
    """Return a serving model to shadow. The one before it serves again."""
    model, current = _look(act, name, site)
    if current is None or current.model_hash != model.hash:
        raise UsageError(f"{identifier(model)} does not serve at {site}")
    connection = act.connection
    _end(connection, current)
    restored, earlier_id = None, current.previous_id
    while earlier_id is not None and restored is None:
        earlier = connection.execute(select(promotions).filter_by(id=earlier_id)).one()
        candidate = registry.find_model(connection, earlier.model_hash)
        earlier_id = earlier.previous_id
        if candidate.retired_at is None and candidate.hash != model.hash:
            restored = candidate
            _start(connection, restored, site, earlier_id)
    restores = restored and restored.hash
    act.note("rollback", f"model {model.hash}", site, also=_subjects(restores), restores=restores)
    successor = identifier(restored) if restored else "No model"
    return f"{successor} now serves for {model.target} at {site}."


def retire(act: Act, name: str) -> str:
    """Stop a shadow model from scoring. Its file stays, so its reports can still be traced."""
    model = registry.find_model(act.begin(), name)
    if sites := [p.site for p in registry.serving(act.connection) if p.model_hash == model.hash]:
        raise UsageError(f"{model.name} serves at {', '.join(sites)}: roll it back first")
    if model.retired_at is None:
        _set_retired(act.connection, model, now())
        act.note("retire", f"model {model.hash}", None)
    return f"{identifier(model)} is retired, and scores nothing."


def reinstate(act: Act, name: str) -> str:
    """Return a retired model to shadow."""
    model = registry.find_model(act.begin(), name)
    if model.retired_at is None:
        raise UsageError(f"{model.name} is not retired")
    _set_retired(act.connection, model, None)
    act.note("reinstate", f"model {model.hash}", None)
    return f"{identifier(model)} scores in shadow again."


def _look(act: Act, name: str, site: str) -> tuple[Registered, Row[Any] | None]:
    """The model, and the promotion in force for its organism and target."""
    model = registry.find_model(act.begin(), name)
    what = f"the choice of model for {model.target} at {site}"
    act.check_seen(what, promotion_token(act.connection, model, site))
    return model, registry.incumbent(act.connection, model, site)


def _subjects(model_hash: str | None) -> list[str]:
    return [f"model {model_hash}"] if model_hash else []


def _cautions(act: Act, model: Registered, site: str, band: SiteBand) -> Iterator[str]:
    card = registry.load_card(act.connection, model.hash)
    if card.thresholds.band:
        yield f"Its band here: {band.in_words(card)}."
        own = Basis.OWN in (band.negative.basis, band.positive.basis)
        if own and not (card.instruments or card.marker):
            yield "Its training files name no instrument, so its calls wait for this site's labels."
    lis = act.sites.get(site, DEFAULT_SITE).lis
    if lis is None:
        yield without_lis(site)
    elif model.simulated and not lis.test:
        yield "It was trained on simulated data, so it is kept from this LIS."
    if model.organism and all(p.target != SPECIES for p in registry.serving(act.connection, site)):
        yield "No species model serves here, so the LIS or Biotyper must name each isolate first."


def _check_fit(connection: Connection, model: Registered) -> None:
    if model.retired_at is not None:
        raise UsageError(f"{model.name} is retired: reinstate it first")
    card = registry.load_card(connection, model.hash)
    if card.takes == "table":
        raise UsageError(
            f"{model.name} was trained on a feature table, so it calls no spectrum: "
            "see `models wrap`"
        )
    if model.kind == "resistance" and not model.organism:
        raise UsageError(f"{model.name} names no organism: train it with --organism")
    # Its classes would reach the LIS as they are, and S, I or R must never.
    if model.kind == "resistance" and card.positive is None:
        raise UsageError(f"{model.name} does not say which of its classes is the resistant one")


def _start(connection: Connection, model: Registered, site: str, previous_id: int | None) -> None:
    place = {"site": site, "organism": model.organism, "target": model.target}
    promotion = {"model_hash": model.hash, "previous_id": previous_id, "started_at": now()}
    connection.execute(insert(promotions), place | promotion)


def _end(connection: Connection, promotion: Row[Any]) -> None:
    connection.execute(
        update(promotions).where(promotions.c.id == promotion.id), {"ended_at": now()}
    )
    wake(connection, AWAITING, isolates.c.site == promotion.site)


def _set_retired(connection: Connection, model: Registered, moment: object) -> None:
    connection.execute(update(models).where(models.c.hash == model.hash), {"retired_at": moment})
