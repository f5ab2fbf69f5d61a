"""Charts each model's errors on each instrument, as the laboratory's own results arrive."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import Connection, select

from maldiwatch.isolates.band_setting import trained_rate
from maldiwatch.isolates.error_rates import Rate, error_rates
from maldiwatch.isolates.truth import LabelledCall
from maldiwatch.models.card import Card
from maldiwatch.senders import Sender
from maldiwatch.store.columns import now
from maldiwatch.store.reporting.performance import outcomes
from maldiwatch.store.spectra import drift
from maldiwatch.store.spectra.drift import Key, Measure, Move, Point
from maldiwatch.store.spectra.instruments import list_instruments
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.drift.worksheet import plot

WINDOW = 100
"""Each rate is over this many of the latest isolates that could have shown the error."""


def chart_errors(connection: Connection, cards: Mapping[str, Card]) -> None:
    """Rates are counted anew, because a label can come late, be corrected or be withdrawn."""
    senders = {Sender(each.site, each.instrument) for each in list_instruments(connection)}
    before = {
        (Sender(chart.site, chart.instrument), chart.model_hash, chart.measure): chart
        for chart in drift.list_charts(connection)
        if chart.measure in drift.ERRORS
    }
    latest = {
        (sender, model_hash, measure): _point(card, measure, rate)
        for model_hash, card in cards.items()
        for site in {sender.site for sender in senders}
        for sender, its in _outcomes_by_instrument(connection, model_hash, site).items()
        if sender in senders
        for measure, rate in _rates(card, its)
    }
    for sender, model_hash, measure in before.keys() - latest.keys():
        drift.clear_charts(connection, sender, [measure], model_hash)
    moves: dict[Sender, dict[Key, Move]] = defaultdict(dict)
    for (sender, model_hash, measure), new in latest.items():
        old = before.get((sender, model_hash, measure))
        if old is None or (old.readings, old.value) != (new.readings, new.value):
            moves[sender][model_hash, measure] = Move([new], new)
    for sender, its_moves in moves.items():
        plot(connection, sender, its_moves)


def _outcomes_by_instrument(
    connection: Connection, model_hash: str, site: str
) -> Mapping[Sender, Sequence[LabelledCall]]:
    """Newest first. An isolate counts for each instrument whose live spot its answer rests on."""
    found = outcomes(connection, model_hash, site)
    shot = select(results.c.isolate_id, results.c.instrument).distinct()
    shot = shot.where(
        results.c.isolate_id.in_(found), ~results.c.backfill, results.c.set_aside.is_(None)
    )
    by_instrument = defaultdict(list)
    for isolate_id, instrument in connection.execute(shot.order_by(results.c.isolate_id.desc())):
        by_instrument[instrument].append(found[isolate_id])
    return {Sender(site, instrument): its for instrument, its in by_instrument.items()}


def _rates(card: Card, newest_first: Sequence[LabelledCall]) -> Iterator[tuple[Measure, Rate]]:
    if card.positive is None:
        at_risk = {Measure.WRONG: [outcome for outcome in newest_first if outcome.call]}
    else:
        at_risk = {
            Measure.VERY_MAJOR: [o for o in newest_first if o.truth == card.positive],
            Measure.MAJOR: [o for o in newest_first if o.truth != card.positive],
        }
    for measure, isolates in at_risk.items():
        if isolates:
            yield measure, getattr(error_rates(isolates[:WINDOW], card.positive), measure)


def _point(card: Card, measure: Measure, rate: Rate) -> Point:
    """A signal is a rate whose confidence interval lies wholly above the model's limit."""
    trained = trained_rate(card, measure)
    bound = card.limits.very_major if measure == Measure.VERY_MAJOR else card.limits.major
    counts = range(rate.total)
    allowed = next((n for n in counts if Rate(n + 1, rate.total).interval[0] > bound), rate.total)
    return Point(
        at=now(),
        readings=rate.total,
        value=rate.count / rate.total,
        centre=trained.rate,
        low=None,
        high=allowed / rate.total,
        signal=rate.count > allowed,
    )
