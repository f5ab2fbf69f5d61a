"""Models, and how they have done against one site's own results."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from maldiwatch.isolates.bands import Basis
from maldiwatch.isolates.error_rates import ErrorRates
from maldiwatch.models.card import TESTS, Intermediate, Limits, Marker, Takes, Thresholds
from maldiwatch.store.audit import audit
from maldiwatch.store.models import registry
from maldiwatch.store.reporting.performance import (
    compare,
    performance,
    performance_of_all,
    would_call,
)
from maldiwatch_hub.actions.readiness import Readiness, labels_lacking, purpose_of
from maldiwatch_hub.web.access import Name, Visit, Visitor, not_found
from maldiwatch_hub.web.views import Shown, sentence
from maldiwatch_hub.web.views.answers import Model, Panel
from maldiwatch_hub.web.views.audit import Entry, history
from maldiwatch_hub.web.views.instruments import Reading, describe_chart

BANDS_SHOWN = 5


class Rate(Shown):
    count: int
    total: int
    rate: float | None
    low: float
    """This and `high` are the exact 95% confidence interval."""
    high: float


class Rates(Shown):
    """On the site's latest labelled isolates, without those that the model was trained on."""

    very_major: Rate
    """Resistant isolates called not resistant, of all resistant isolates."""
    major: Rate
    """Susceptible isolates called resistant, of all susceptible isolates."""
    no_call: Rate
    wrong: Rate
    """Wrong calls of any kind, of the calls made."""
    very_major_of_called: Rate
    """Very major errors, of the resistant isolates that got a call."""
    major_of_called: Rate
    positive_predictive: Rate
    """Right "likely" calls, of all such calls."""
    negative_predictive: Rate


class Band(Shown):
    """The site's current band. No call is made from `lower` to `upper`."""

    version: int
    lower: float | None
    upper: float | None
    negative: Basis
    positive: Basis
    fails: bool
    """The site's labels show that it cannot meet its limits."""
    words: str


class Rated(Shown):
    model: Model
    target: str
    """As its training labels spell it."""
    yes_or_no: bool
    """Whether it has a positive class, and so very major and major errors."""
    marker: Marker | None
    """The one peak that it rules in by, if it is a marker."""
    rates: Rates | None
    band: Band
    corrected: int
    """How many of its training isolates the laboratory has since labelled otherwise."""
    refusal: str | None
    """Why no reason can promote it here."""
    shortfall: str | None
    """Why promoting it here needs a reason."""
    cautions: list[str]
    """What keeps its calls from the LIS, or should give an approver pause."""
    waits_for: list[str]
    """In brief, what it lacks to make every call here, and to serve."""
    signals: list[Reading]
    """Its charts that are outside their limits, on any of the site's instruments."""
    seen: str
    """Names the site's choice of model, for a promotion or rollback."""


class Rollback(Shown):
    restores: Model | None
    """What would serve next."""
    cautions: list[str]


class Models(Shown):
    site: str | None
    purposes: list[list[Rated]]
    """For each organism and target its serving model, then its candidates."""
    retired: list[Model]


class Figures(Shown):
    title: str
    n: int | None = None
    """How many spectra, or rows of a table."""
    isolates: int | None = None
    auc: float | None = None
    accuracy: float | None = None
    mcc: float | None = None


class ModelPage(Shown):
    site: str | None
    this: Rated
    seen: str | None
    """Names the site's choice of model, for a promotion or rollback."""
    added_at: datetime
    preset: str
    takes: Takes
    classes: tuple[str, ...]
    intermediate: Intermediate | None
    thresholds: Thresholds
    wrapped: bool
    limits: Limits
    instruments: tuple[str, ...]
    """The serial numbers of those that it was trained on, for a user with a role at all sites."""
    evaluation: dict[str, Figures]
    """From training: `cv`, and `test` if there was a test set."""
    has_report: bool
    comparison: list[Rated]
    """The serving model and this candidate, on the isolates that both have answered."""
    shortfall: str | None
    """Why promoting it here needs a reason."""
    would_call: Rate
    """The latest labelled isolates that lie outside the site's current band."""
    cautions: list[str]
    """What the site lacks for its predictions to reach a LIS."""
    rollback: Rollback | None
    history: list[Entry]


class Survey:
    """Judges models at one site, with no more queries for a hundred than for one."""

    def __init__(self, visit: Visit, site: str | None) -> None:
        self._connection, self.site = visit.connection, site
        self.rows = {row.hash: row for row in registry.list_models(visit.connection)}
        self.panel = Panel(visit, site)
        self.ready = Readiness(visit.connection, visit.configured, site or "")
        # One that was registered between the two readings waits for the next look.
        self.models = {key: model for key, model in self.panel.models.items() if key in self.rows}

    def by_purpose(self) -> list[list[Rated]]:
        """Species first. For each purpose the serving model, then the newest in shadow."""
        active = [key for key, model in self.models.items() if model.standing != "retired"]
        purposes = defaultdict(list)
        for rated in self.rate_all(active):
            model = rated.model
            purposes[model.kind != "species", model.organism, model.target].append(rated)
        return [purposes[purpose] for purpose in sorted(purposes)]

    def rate_all(self, hashes: list[str]) -> list[Rated]:
        rates = performance_of_all(self._connection, hashes, self.site or "")
        return [self.rate(key, rates[key]) for key in hashes]

    def rate(self, key: str, rates: ErrorRates) -> Rated:
        ready, row = self.ready, self.rows[key]
        card, band = self.panel.cards[key], self.panel.bands[key]
        refusal, lack = ready.refusal(row, band), ready.shortfall(row, rates)
        return Rated(
            model=self.models[key],
            target=card.target,
            yes_or_no=card.positive is not None,
            marker=card.marker,
            band=Band.model_validate(band.describe(card)),
            rates=Rates.model_validate(rates.to_dict()) if self.site else None,
            corrected=ready.corrected.get(key, 0),
            refusal=refusal and f"{refusal}.",
            shortfall=lack and sentence(lack),
            cautions=list(ready.cautions(row, band)),
            waits_for=list(self._waits_for(key, rates, refusal)),
            signals=[describe_chart(chart) for chart in ready.signals if chart.model_hash == key],
            seen=ready.token(row),
        )

    def incumbent(self, key: str) -> Model | None:
        """The other model that serves for this one's purpose."""
        current = self.ready.incumbents.get(purpose_of(self.rows[key]))
        return (
            self.models.get(current.model_hash) if current and current.model_hash != key else None
        )

    def _waits_for(self, key: str, rates: ErrorRates, refusal: str | None) -> Iterator[str]:
        card, band = self.panel.cards[key], self.panel.bands[key]
        if refusal:
            yield "labels within its limits, or retraining" if band.fails else "retraining"
            return
        sides = (card.negative, band.negative), (card.positive, band.positive)
        closed = [label for label, side in sides if not side.open and side.basis != Basis.NEVER]
        if closed:
            yield f"labels, to call {' or '.join(filter(None, closed))}".strip()
        if unknown := self.ready.unknown_instruments(self.rows[key], band):
            yield f"labels, to call on {', '.join(unknown)}"
        if self.ready.corrected.get(key):
            yield "retraining on corrected labels"
        if self.ready.errs_on(self.rows[key]):
            yield "a check of its errors"
        elif self.models[key].standing == "shadow":
            lacking = [
                f"{count} more {name}" for name, count in labels_lacking(card, rates).items()
            ]
            yield f"{' and '.join(lacking)} isolates" if lacking else "approval"


def model_list(visit: Visitor, site: Name = None) -> Models:
    """Every model's standing and error rates at a site: by default the user's first."""
    survey = Survey(visit, visit.site(site))
    return Models(
        site=survey.site,
        purposes=survey.by_purpose(),
        retired=[model for model in survey.models.values() if model.standing == "retired"],
    )


def model(visit: Visitor, hash: str, site: Name = None) -> ModelPage:
    """One model at one site, beside the model that serves there."""
    site, connection = visit.site(site), visit.connection
    survey = Survey(visit, site)
    if hash not in survey.models:
        raise not_found()
    card, row = survey.panel.cards[hash], survey.rows[hash]
    this = survey.rate(hash, performance(connection, hash, site or ""))
    leading = card.evaluation.get("headline", {}).get("set")
    return ModelPage(
        site=site,
        this=this,
        seen=site and this.seen,
        added_at=row.added_at,
        takes=card.takes,
        wrapped=card.wrapped,
        **card.model_dump(include={"preset", "classes", "intermediate", "thresholds", "limits"}),
        instruments=card.instruments if visit.sees_everything else (),
        # The rest of an evaluation can be split by site or instrument.
        evaluation={
            name: Figures.model_validate(card.evaluation[name] | {"title": TESTS[name]})
            for name in sorted(TESTS, key=lambda name: name != leading)
            if card.evaluation.get(name)
        },
        has_report=registry.load_report(connection, hash) is not None,
        comparison=_compare(visit, survey, hash),
        shortfall=site and this.shortfall,
        would_call=Rate.model_validate(would_call(connection, hash, site or "").to_dict()),
        cautions=list(survey.ready.site_cautions([row])) if site else [],
        rollback=_rollback(survey, hash) if survey.ready.serves(row) else None,
        history=_history(visit, hash, site),
    )


def _rollback(survey: Survey, key: str) -> Rollback:
    restored, _ = survey.ready.predecessor(survey.rows[key])
    return Rollback(
        restores=survey.models[restored.hash] if restored else None,
        cautions=survey.ready.rollback_cautions(survey.rows[key], restored),
    )


def _history(visit: Visit, model_hash: str, site: str | None) -> list[Entry]:
    """A band changes often, and must not crowd out what people decided."""
    subject, is_band = [f"model {model_hash}"], audit.c.action == "band"
    bands = history(visit, subject, is_band, audit.c.site == site, most=BANDS_SHOWN)
    acts = history(visit, subject, ~is_band, (audit.c.site == site) | audit.c.site.is_(None))
    return sorted([*bands, *acts], key=lambda entry: entry.id, reverse=True)


def _compare(visit: Visit, survey: Survey, key: str) -> list[Rated]:
    if (incumbent := survey.incumbent(key)) is None:
        return []
    pair = [incumbent.hash, key]
    return list(map(survey.rate, pair, compare(visit.connection, pair, survey.ready.site)))
