"""What stands between a model and a site's LIS. The page shows it first, and the act goes by it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Row, func, select

from maldiwatch.isolates.bands import Basis, SiteBand
from maldiwatch.isolates.error_rates import ErrorRates
from maldiwatch.labels import SPECIES
from maldiwatch.models.card import Card, Purpose
from maldiwatch.store.labels.corrections import corrected_counts
from maldiwatch.store.models import registry
from maldiwatch.store.models.bands import current_band
from maldiwatch.store.models.registry import Registered, identifier, promotions
from maldiwatch.store.spectra import drift
from maldiwatch.store.spectra.records import latest_serials
from maldiwatch_hub.actions.acting import state_token
from maldiwatch_hub.actions.effects import without_lis
from maldiwatch_hub.settings import DEFAULT_SITE, Sites

MIN_LABELS = 30
"""With no error among 30 isolates, the rate may still be 12%. Fewer say next to nothing."""
NAMING = Purpose("", SPECIES)
"""Of the model that tells the others whether an isolate is theirs."""
NO_SPECIES_MODEL = (
    "No species model serves here, so the LIS or Biotyper must name each isolate first."
)


def purpose_of(model: Registered) -> Purpose:
    return Purpose(model.organism, model.target)


def rivalries(models: Iterable[Registered]) -> Iterator[str]:
    """Why these cannot serve together."""
    first: dict[Purpose, Registered] = {}
    for model in models:
        if (rival := first.setdefault(purpose_of(model), model)) is not model:
            yield (
                f"{identifier(rival)} and {identifier(model)} are for the same organism "
                "and target: promote one of them"
            )


def labels_lacking(card: Card, rates: ErrorRates) -> dict[str, int]:
    """By class, how many more labelled isolates a promotion without a reason needs."""
    counts = {"labelled": rates.no_call.total}
    if card.positive is not None:
        counts = {card.positive: rates.very_major.total, str(card.negative): rates.major.total}
    return {name: MIN_LABELS - count for name, count in counts.items() if count < MIN_LABELS}


class Readiness:
    """One site's state. Each part is read once, however many models there are."""

    def __init__(self, connection: Connection, sites: Sites, site: str) -> None:
        self._connection, self.site = connection, site
        self._lis = sites.get(site, DEFAULT_SITE).lis

    @cached_property
    def _latest(self) -> Mapping[Purpose, Row[Any]]:
        newest = select(func.max(promotions.c.id)).filter_by(site=self.site)
        newest = newest.group_by(*promotions.c["organism", "target"])
        rows = self._connection.execute(select(promotions).where(promotions.c.id.in_(newest)))
        return {purpose_of(row): row for row in rows}

    @cached_property
    def incumbents(self) -> Mapping[Purpose, Row[Any]]:
        """The promotions in force."""
        return {purpose_of(row): row for row in registry.serving(self._connection, self.site)}

    @cached_property
    def corrected(self) -> Mapping[str, int]:
        return corrected_counts(self._connection)

    @cached_property
    def serials(self) -> Mapping[str, str | None]:
        """By instrument."""
        return latest_serials(self._connection, self.site)

    @cached_property
    def signals(self) -> list[drift.Chart]:
        return drift.signals(self._connection, [self.site])

    def token(self, model: Registered) -> str:
        """Of who serves for this model's organism and target."""
        last = self._latest.get(purpose_of(model))
        return state_token(*((last.id, last.ended_at) if last else ()))

    def serves(self, model: Registered) -> bool:
        current = self.incumbents.get(purpose_of(model))
        return current is not None and current.model_hash == model.hash

    def refusal(self, model: Registered, band: SiteBand) -> str | None:
        """Why no reason can promote it."""
        card, name = self._card(model), identifier(model)
        if model.retired_at is not None:
            return f"{name} is retired: reinstate it first"
        if card.takes == "table":
            return (
                f"{name} was trained on a feature table, so it calls no spectrum: see `models wrap`"
            )
        if model.kind == "resistance" and not model.organism:
            return f"{name} names no organism: train it with --organism"
        # Its classes would reach the LIS as they are, and S, I or R must never.
        if model.kind == "resistance" and card.positive is None:
            return f"{name} does not say which of its classes is the resistant one"
        if band.fails:
            return (
                f"{name} cannot be promoted at {self.site}, whose labels show that it cannot "
                f"meet its limits: {band.in_words(card)}"
            )
        return None

    def shortfall(self, model: Registered, rates: ErrorRates) -> str | None:
        """Why these local error rates cannot carry a promotion by themselves."""
        if silenced := self._silenced_by(model):
            return f"it only rules in, and would end the calls of {identifier(silenced)}"
        for name, lacking in labels_lacking(self._card(model), rates).items():
            count = MIN_LABELS - lacking
            return f"it has answered {count} {name} isolates here, and {MIN_LABELS} are needed"
        if count := self.corrected.get(model.hash, 0):
            return (
                f"the laboratory has changed the labels of {count} isolates that it was trained on"
            )
        return None

    def unknown_instruments(self, model: Registered, band: SiteBand) -> list[str]:
        """Those on which it calls less than its band says, as it was not trained on them."""
        card = self._card(model)
        return [name for name, serial in self.serials.items() if band.on(card, [serial]) != band]

    def errs_on(self, model: Registered) -> list[str]:
        """The instruments on which it has an error signal."""
        its = (chart for chart in self.signals if chart.model_hash == model.hash)
        return sorted({chart.instrument for chart in its if chart.measure in drift.ERRORS})

    def cautions(self, model: Registered, band: SiteBand) -> Iterator[str]:
        """What keeps this model's calls from the LIS, or should give an approver pause."""
        card = self._card(model)
        rests_on_own = Basis.OWN in (band.negative.basis, band.positive.basis)
        if card.thresholds.band and rests_on_own and not (card.instruments or card.marker):
            yield "Its training files name no instrument, so its calls wait for this site's labels."
        elif unknown := ", ".join(self.unknown_instruments(model, band)):
            yield f"It was not trained on {unknown}, so calls there wait for this site's labels."
        if silenced := self._silenced_by(model):
            yield (
                f"In place of {identifier(silenced)}, it leaves every isolate without its peak "
                "with no prediction."
            )
        if self._lis and model.simulated and not self._lis.test:
            yield "It was trained on simulated data, so it is kept from this LIS."
        if instruments := ", ".join(self.errs_on(model)):
            yield f"It errs more often than its limits allow on {instruments}."

    def site_cautions(
        self, starting: Collection[Registered] = (), ending: Collection[Registered] = ()
    ) -> Iterator[str]:
        """What the site lacks, once some models have started to serve and others have ended."""
        if self._lis is None:
            yield without_lis(self.site)
        served = self.incumbents.keys() - set(map(purpose_of, ending))
        served |= set(map(purpose_of, starting))
        if NAMING not in served and any(purpose.organism for purpose in served):
            yield NO_SPECIES_MODEL

    def rollback_cautions(self, model: Registered, restored: Registered | None) -> list[str]:
        if restored is None:
            return list(self.site_cautions(ending=[model]))
        band = current_band(self._connection, restored.hash, self.site)
        fails = f"{identifier(restored)} fails here: {band.in_words(self._card(restored))}."
        own = [*self.cautions(restored, band), *self.site_cautions()]
        return [fails, *own] if band.fails else own

    def predecessor(self, model: Registered) -> tuple[Registered | None, int | None]:
        """What serves if this one is rolled back, and the promotion before that one's."""
        connection = self._connection
        earlier_id = self.incumbents[purpose_of(model)].previous_id
        while earlier_id is not None:
            earlier = connection.execute(select(promotions).filter_by(id=earlier_id)).one()
            candidate = registry.find_model(connection, earlier.model_hash)
            earlier_id = earlier.previous_id
            if candidate.retired_at is None and candidate.hash != model.hash:
                return candidate, earlier_id
        return None, None

    def _silenced_by(self, model: Registered) -> Registered | None:
        """The serving model whose place a marker would take, unless that is a marker too."""
        current = self.incumbents.get(purpose_of(model))
        if current is None or not self._card(model).marker:
            return None
        serving = registry.find_model(self._connection, current.model_hash)
        return None if self._card(serving).marker else serving

    def _card(self, model: Registered) -> Card:
        return registry.load_card(self._connection, model.hash)
