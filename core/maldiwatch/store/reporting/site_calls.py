"""The band that each isolate's answers are under, for whatever decides or shows its calls."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection, select

from maldiwatch.isolates.answers import withhold_if_mixed, withhold_if_other_species
from maldiwatch.isolates.bands import BEFORE_BANDS, SiteBand
from maldiwatch.results import Result
from maldiwatch.store.models.bands import bands, current_bands, first_band, to_band
from maldiwatch.store.models.registry import load_card, load_cards, serving
from maldiwatch.store.reporting.answers import answers
from maldiwatch.store.spectra.isolates import isolates

Bands = Mapping[str, SiteBand]
"""By model hash."""


def kept_bands(
    connection: Connection,
    isolate_ids: Collection[int | None],
    models: Collection[str] | None = None,
) -> Mapping[int, Bands]:
    """Those of their stored answers. A new spot or a release frees an isolate of them."""
    kept: dict[int, dict[str, SiteBand]] = defaultdict(dict)
    if not (ids := {*isolate_ids} - {None}):
        return kept
    query = select(*answers.c["isolate_id", "site", "model_hash", "band"]).join(isolates)
    query = query.where(isolates.c.id.in_(ids), isolates.c.opened_at.is_(None))
    if models is not None:
        query = query.where(answers.c.model_hash.in_(models))
    rows = connection.execute(query).all()
    stored: dict[tuple[str, str, int], SiteBand] = {}
    for site in {site for _, site, _, version in rows if version}:
        versions = {(key, version) for _, place, key, version in rows if place == site and version}
        wanted = select(bands).where(
            bands.c.site == site,
            bands.c.model_hash.in_({key for key, _ in versions}),
            bands.c.version.in_({version for _, version in versions}),
        )
        stored |= {row[:3]: to_band(row) for row in connection.execute(wanted)}
    for isolate_id, site, key, version in rows:
        if version == 0:
            kept[isolate_id][key] = first_band(key, load_card(connection, key))
        else:
            kept[isolate_id][key] = stored[site, key, version] if version else BEFORE_BANDS
    return kept


def as_called(connection: Connection, spots: Sequence[tuple[int | None, Result]]) -> list[Result]:
    """Results, each given with its isolate's id, with the calls that their sites' bands allow."""
    cards, kept = load_cards(connection), kept_bands(connection, [key for key, _ in spots])
    sites = {result.site for _, result in spots}
    current = {site: current_bands(connection, site or "", cards) for site in sites}
    promoted = {site: {p.model_hash for p in serving(connection, site or "")} for site in sites}
    called = []
    for isolate_id, result in spots:
        its = {**current[result.site], **kept[isolate_id or 0]}
        predictions = tuple(
            its[p.model_hash].on(card, [result.serial]).call(card, p)
            if p.status != "not_applicable" and (card := cards.get(p.model_hash))
            else p
            for p in result.predictions
        )
        said = withhold_if_mixed(
            replace(result, predictions=predictions), cards, promoted[result.site]
        )
        called.append(withhold_if_other_species(said, cards, promoted[result.site]))
    return called
