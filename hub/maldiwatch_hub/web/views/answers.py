"""Models' answers as the page words them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from maldiwatch.isolates.answers import OTHER_SPECIES, Identification, answer_isolate
from maldiwatch.isolates.bands import band_name
from maldiwatch.isolates.combination import Answer as Combined
from maldiwatch.models.card import Card, Kind
from maldiwatch.models.ranks import probability_of
from maldiwatch.results import Prediction, Rank, Status
from maldiwatch.store.models import registry
from maldiwatch.store.models.bands import current_bands
from maldiwatch.store.models.registry import Registered
from maldiwatch.store.reporting.site_calls import Bands
from maldiwatch.vocabulary import organism
from maldiwatch_hub.web.access import Visit
from maldiwatch_hub.web.views import Shown, capitalised, sentence

Standing = Literal["serving", "shadow", "retired"]


class Model(Shown):
    hash: str
    name: str
    version: str
    identifier: str
    """As the LIS is told it."""
    kind: Kind
    organism: str
    """Empty for a model that takes any organism."""
    target: str
    simulated: bool
    standing: Standing
    """At the site in question. Only a serving model's answers go to the LIS."""


class Answer(Shown):
    model: Model
    status: Status
    words: str
    """The answer as the page words it."""
    label: str | None = None
    rank: Rank | None = None
    members: tuple[str, ...] = ()
    """The species of a group."""
    positive: bool = False
    """Whether it calls resistance, or the clone."""
    probability: float | None = None
    """Of resistance or the clone, and for any other model of its call or likeliest class."""
    reason: str | None = None
    reason_code: str | None = None
    band: str | None = None
    """The name of the band that it was given under."""
    peaks: tuple[float, ...] = ()
    """The m/z of the peaks whose presence or absence drove it, strongest first."""
    absent: tuple[float, ...] = ()
    """Those of them that drove it by being weak or absent."""


class Line(NamedTuple):
    """The answers of one spot that have the same words."""

    targets: str
    words: str
    sign: str
    style: str
    reason: str | None


class Peaks(NamedTuple):
    driving: Sequence[float] = ()
    absent: Sequence[float] = ()


class Panel:
    """The registered models as they stand at one site: serving, then shadow, newest first."""

    def __init__(self, visit: Visit, site: str | None) -> None:
        self.cards = registry.load_cards(visit.connection)
        self.bands = current_bands(visit.connection, site or "", self.cards)
        mine = visit.select(registry.promotions).filter_by(site=site, ended_at=None)
        self._serving = serving = {promotion.model_hash for promotion in visit.rows(mine)}
        models = [_model(row, serving) for row in reversed(registry.list_models(visit.connection))]
        models.sort(key=lambda model: ("serving", "shadow", "retired").index(model.standing))
        self.models = {model.hash: model for model in models}
        self._places = {key: place for place, key in enumerate(self.models)}
        self._applying: dict[Identification, frozenset[str]] = {}

    def leading(self, hashes: Collection[str]) -> list[Model]:
        """Of these models, the first for each organism and target."""
        first: dict[tuple[str, str], Model] = {}
        for model in self._in_order(hashes):
            first.setdefault((model.organism, model.target), model)
        return list(first.values())

    @cached_property
    def state(self) -> int:
        """It differs once a model is added, or changes its standing or its band."""
        return hash(tuple((key, m.standing, self.bands.get(key)) for key, m in self.models.items()))

    @cached_property
    def species_models(self) -> frozenset[str]:
        return frozenset(key for key, card in self.cards.items() if card.names_species)

    def could_apply(self, identified: Identification) -> frozenset[str]:
        """All but the models for other organisms."""
        if identified not in self._applying:
            self._applying[identified] = self.species_models.union(
                key for key in self.cards if identified.objection(self.cards[key]) != OTHER_SPECIES
            )
        return self._applying[identified]

    def show(self, answers: Mapping[str, Combined], peaks: Mapping[str, Peaks]) -> list[Answer]:
        """By model hash, what each said."""
        shown = [
            _answer(
                model, self.cards[model.hash], answers[model.hash], peaks.get(model.hash, Peaks())
            )
            for model in self._in_order(answers)
        ]
        return sorted(shown, key=lambda a: (a.model.kind != "species", a.model.target))

    def show_spot(
        self,
        predicted: Sequence[Prediction],
        serial: str | None,
        laboratory: Collection[str],
        kept: Bands,
    ) -> list[Answer]:
        """What this spot would give if it were its isolate's only one, under the `kept` bands."""
        answers, _ = self._answer_alone(predicted, serial, laboratory, kept)
        return self.show(answers, {p.model_hash: Peaks(p.peaks, p.absent) for p in predicted})

    def identify(
        self,
        predicted: Sequence[Prediction],
        serial: str | None,
        laboratory: Collection[str],
        kept: Bands,
    ) -> Identification:
        """The species that those answers would rest on."""
        return self._answer_alone(predicted, serial, laboratory, kept)[1]

    def _answer_alone(
        self,
        predicted: Sequence[Prediction],
        serial: str | None,
        laboratory: Collection[str],
        kept: Bands,
    ) -> tuple[dict[str, Combined], Identification]:
        made = {prediction.model_hash: prediction for prediction in predicted}
        cards = {key: card for key, card in self.cards.items() if key in made}
        bands = {key: kept.get(key, self.bands[key]).on(cards[key], [serial]) for key in cards}
        return answer_isolate(cards, [made], laboratory, self._serving, bands)

    def _in_order(self, hashes: Collection[str]) -> list[Model]:
        known = filter(self.models.__contains__, hashes)
        return [self.models[key] for key in sorted(known, key=self._places.__getitem__)]


def in_lines(answers: Sequence[Answer]) -> list[Line]:
    """A few lines, however many models apply: the species, then what is likely, then the rest."""
    alike = defaultdict(list)
    for answer in sorted(answers, key=lambda a: (a.model.kind != "species", not a.positive)):
        if answer.status != "not_applicable":
            alike[answer.model.kind == "species", answer.words].append(answer)
    return [_line(same) for same in alike.values()]


def _line(same: Sequence[Answer]) -> Line:
    first, reasons = same[0], {answer.reason for answer in same}
    serving = {answer.model.target for answer in same if answer.model.standing == "serving"}
    targets = ", ".join(
        dict.fromkeys(
            model.target if model.target in serving else f"{model.target} ({model.standing})"
            for model in (answer.model for answer in same)
        )
    )
    return Line(
        targets=capitalised(targets),
        words=first.words,
        sign=("▲" if serving else "△") if first.positive else "",
        style="positive" if first.positive else first.status,
        reason=first.reason if len(reasons) == 1 else None,
    )


def _model(row: Registered, serving: Collection[str]) -> Model:
    standing = "serving" if row.hash in serving else "retired" if row.retired_at else "shadow"
    derived = {"standing": standing, "identifier": registry.identifier(row)}
    return Model.model_validate({**row._mapping, **derived})


def _answer(model: Model, card: Card, combined: Combined, peaks: Peaks) -> Answer:
    status, label, probabilities = combined.status, combined.label, combined.probabilities
    yes_or_no = card.positive is not None and card.kind != "species"
    probability = max(probabilities.values(), default=None)
    if yes_or_no:
        probability = probabilities.get(card.positive or "")
    elif label is not None:
        probability = probability_of(label, combined.rank, probabilities)
    if label is None:
        words = "No call" if status == "no_call" else "Does not apply"
    elif card.kind == "species":
        words = organism(label)
    elif yes_or_no:
        what = "Resistance" if card.kind == "resistance" else card.positive
        words = f"{what} {'likely' if label == card.positive else 'unlikely'}"
    else:
        words = f"Predicted class: {label}"
    return Answer(
        model=model,
        status=status,
        words=words,
        label=label,
        rank=combined.rank,
        members=tuple(combined.members),
        positive=yes_or_no and label == card.positive,
        probability=None if status == "not_applicable" or card.marker else probability,
        reason=combined.reason and sentence(combined.reason),
        reason_code=combined.reason_code,
        band=band_name(combined.band) if card.thresholds.band and status == "call" else None,
        peaks=tuple(peaks.driving) if status == "call" else (),
        absent=tuple(peaks.absent) if status == "call" else (),
    )
