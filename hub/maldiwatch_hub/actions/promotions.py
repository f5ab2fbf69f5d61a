"""A person's decisions about models: promotion at a site, rollback and retirement."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, insert, update

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.isolates.bands import SiteBand
from maldiwatch.isolates.error_rates import ErrorRates
from maldiwatch.senders import NAME
from maldiwatch.store.columns import now
from maldiwatch.store.models import registry
from maldiwatch.store.models.bands import current_bands
from maldiwatch.store.models.registry import Registered, identifier, models, promotions
from maldiwatch.store.reporting.performance import performance_of_all
from maldiwatch.store.spectra.isolates import AWAITING, isolates, wake
from maldiwatch_hub.actions.acting import Act
from maldiwatch_hub.actions.readiness import Readiness, purpose_of, rivalries
from maldiwatch_hub.reporting.banding import read_band, store_if_current


def promote(act: Act, name: str, site: str) -> str:
    """Have a model report to a site's LIS from now on."""
    return promote_all(act, {name: act.seen}, site)


def promote_all(act: Act, seen: Mapping[str, str | None], site: str) -> str:
    """Promote all of these models or none. Each name has the `seen` that was listed for it."""
    if not NAME.fullmatch(site):
        raise UsageError(f"{site!r} cannot name a site")
    connection = act.connection
    hashes = [model.hash for model in registry.find_models(connection, seen)]
    # The reading comes before the lock, which keeps intake waiting.
    rates = performance_of_all(connection, hashes, site)
    earned = {key: read_band(connection, key, site) for key in hashes}
    tokens = dict(zip(registry.find_models(act.begin(), hashes), seen.values(), strict=True))
    ready = Readiness(connection, act.sites, site)
    new = [model for model in tokens if not ready.serves(model)]
    # The hub may not have come round to the latest labels.
    for model in new:
        store_if_current(connection, earned[model.hash])
    bands = current_bands(connection, site, registry.load_cards(connection))
    faults = [*_stale(act, ready, tokens), *_refusals(act, ready, new, bands, rates)]
    faults += map(UsageError, rivalries(tokens))
    if faults:
        raise faults[0] if len(tokens) == 1 else _all_refused(faults, len(tokens))
    lines = [
        _promote(act, ready, model, bands[model.hash], rates[model.hash])
        if model in new
        else f"{identifier(model)} serves at {site} already."
        for model in tokens
    ]
    return (" " if len(tokens) == 1 else "\n").join([*lines, *ready.site_cautions(new)])


def roll_back(act: Act, name: str, site: str) -> str:
    """Return a serving model to shadow. The one before it serves again."""
    connection = act.begin()
    model, ready = registry.find_model(connection, name), Readiness(connection, act.sites, site)
    _check_seen(act, ready, model)
    if not ready.serves(model):
        raise UsageError(f"{identifier(model)} does not serve at {site}")
    restored, earlier_id = ready.predecessor(model)
    _end(connection, ready.incumbents[purpose_of(model)])
    if restored:
        _start(connection, restored, site, earlier_id)
    restores = restored and restored.hash
    act.note("rollback", f"model {model.hash}", site, also=_subjects(restores), restores=restores)
    successor = identifier(restored) if restored else "No model"
    done = f"{successor} now serves for {_in_words(model)} at {site}."
    return " ".join([done, *ready.rollback_cautions(model, restored)])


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


def _in_words(model: Registered) -> str:
    return f"{model.target} in {model.organism}" if model.organism else str(model.target)


def _check_seen(act: Act, ready: Readiness, model: Registered) -> None:
    act.check_seen(
        f"the choice of model for {_in_words(model)} at {ready.site}", ready.token(model)
    )


def _stale(
    act: Act, ready: Readiness, tokens: Mapping[Registered, str | None]
) -> Iterator[Exception]:
    for model, token in tokens.items():
        try:
            _check_seen(replace(act, seen=token), ready, model)
        except Refusal as refusal:
            yield refusal


def _refusals(
    act: Act,
    ready: Readiness,
    wanted: Sequence[Registered],
    bands: Mapping[str, SiteBand],
    rates: Mapping[str, ErrorRates],
) -> Iterator[Exception]:
    for model in wanted:
        if refusal := ready.refusal(model, bands[model.hash]):
            yield UsageError(refusal)
        elif (lack := ready.shortfall(model, rates[model.hash])) and not (act.reason or "").strip():
            name = identifier(model)
            yield UsageError(f"promoting {name} at {ready.site} needs a reason (--reason): {lack}")


def _all_refused(faults: Sequence[Exception], count: int) -> Exception:
    reason = "\n".join([f"none of the {count} models was promoted:", *map(str, faults)])
    return Refusal("out_of_date", reason) if isinstance(faults[0], Refusal) else UsageError(reason)


def _promote(
    act: Act, ready: Readiness, model: Registered, band: SiteBand, rates: ErrorRates
) -> str:
    connection, site = act.connection, ready.site
    if current := ready.incumbents.get(purpose_of(model)):
        _end(connection, current)
    _start(connection, model, site, current and current.id)
    replaces, lack = current and current.model_hash, ready.shortfall(model, rates)
    details = {"replaces": replaces, "rates": rates.to_dict(), "lack": lack, "band": band.version}
    act.note("promote", f"model {model.hash}", site, also=_subjects(replaces), **details)
    instead = f", in place of {registry.identifiers(connection)[replaces]}" if replaces else ""
    words = [f"{identifier(model)} serves at {site}{instead}."]
    if (card := registry.load_card(connection, model.hash)).thresholds.band:
        words.append(f"Its band here: {band.in_words(card)}.")
    return " ".join([*words, *ready.cautions(model, band)])


def _subjects(model_hash: str | None) -> list[str]:
    return [f"model {model_hash}"] if model_hash else []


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
