"""How models have done against the labels that arrived after their answers, site by site."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from sqlalchemy import (
    Column,
    Connection,
    Executable,
    Row,
    Select,
    Text,
    cast,
    func,
    literal,
    select,
    union_all,
)

from maldiwatch.isolates.band_setting import LONGEST_WINDOW, Labelled, score_of
from maldiwatch.isolates.error_rates import ErrorRates, Rate, error_rates
from maldiwatch.isolates.truth import LabelledCall, is_judged, label_call
from maldiwatch.models.card import DIGEST_LENGTH, Card
from maldiwatch.store.columns import Words
from maldiwatch.store.labels.corrections import digests_of
from maldiwatch.store.labels.findings import labelled_as, labels
from maldiwatch.store.models.bands import current_band
from maldiwatch.store.models.registry import load_card
from maldiwatch.store.reporting.answers import answers

RECENT = 1000
"""Only this many of a site's latest labelled isolates count, so the cost does not grow."""
PAGE = 1250
"""Most bands need one page, even if some of its isolates have no probability."""
MOST_UNIONS, MOST_PARAMETERS = 250, 20_000
"""For one statement. SQLite takes 500 and 32,766."""

_CALL = func.coalesce(answers.c.label, answers.c.overruled).label("call")


def performance(connection: Connection, model_hash: str, site: str) -> ErrorRates:
    return compare(connection, [model_hash], site)[0]


def performance_of_all(
    connection: Connection, model_hashes: Collection[str], site: str
) -> dict[str, ErrorRates]:
    """The `performance` of each, by hash. One statement reads for a whole panel."""
    cards = {key: load_card(connection, key) for key in model_hashes}
    listed = list(cards.items())
    groups = [
        (group, set(map(int, group.isolates.split(","))))
        for start in range(0, len(listed), MOST_UNIONS)
        for group in connection.execute(_alike(listed[start : start + MOST_UNIONS], site))
        if group.model_hash
    ]
    trained_on = _trained_on(connection, cards, set().union(*(its for _, its in groups)))
    counts = {key: Counter[tuple[str, str | None]]() for key in cards}
    for (key, value, named, call, reason_code, _), its in groups:
        card = cards[key]
        if is_judged(card, named, reason_code) and (outcome := label_call(card, value, call)):
            counts[key][outcome] += len(its - trained_on[key])
    return {key: error_rates(counts[key], card.positive) for key, card in cards.items()}


def compare(connection: Connection, model_hashes: Sequence[str], site: str) -> list[ErrorRates]:
    """Each model's rates on the isolates that all have answered and none was trained on."""
    found = [outcomes(connection, model_hash, site) for model_hash in model_hashes]
    shared = set(found[0]).intersection(*found[1:])
    return [
        error_rates((of[key] for key in shared), load_card(connection, model_hash).positive)
        for model_hash, of in zip(model_hashes, found, strict=True)
    ]


def outcomes(connection: Connection, model_hash: str, site: str) -> dict[int, LabelledCall]:
    """By isolate, newest first. Declining an isolate of its own organism counts as a no-call."""
    card = load_card(connection, model_hash)
    rows = _answered(connection, card, model_hash, _latest(card, site).limit(RECENT))
    return {row.isolate_id: outcome for row, outcome in rows}


def labelled_scores(connection: Connection, model_hash: str, site: str) -> Iterator[Labelled]:
    """What a band is set from, newest first. Earlier pages are read only if they are asked for."""
    card = load_card(connection, model_hash)
    # A species model's probabilities are many, and have no part in it.
    columns = [answers.c.probabilities] if card.thresholds.band else []
    for start in range(0, LONGEST_WINDOW, PAGE):
        page = _latest(card, site).offset(start).limit(PAGE)
        if start and connection.execute(page.limit(1)).first() is None:
            return
        for row, outcome in _answered(connection, card, model_hash, page, *columns):
            score = score_of(card, row.reason_code, row.probabilities) if columns else None
            yield Labelled(*outcome, score)


def would_call(connection: Connection, model_hash: str, site: str) -> Rate:
    """How many of the latest labelled isolates lie outside today's band."""
    card = load_card(connection, model_hash)
    band = current_band(connection, model_hash, site).applied_to(card).thresholds.band
    if band is None:
        return Rate(0, 0)
    scores = [p for *_, p in islice(labelled_scores(connection, model_hash, site), RECENT)]
    return Rate(
        sum(p is not None and not band.lower <= p <= band.upper for p in scores), len(scores)
    )


def _latest(card: Card, site: str) -> Select[Any]:
    applies_to, target = card.purpose
    query = select(*labels.c["isolate_id", "value", "organism"]).filter_by(target=target, site=site)
    if applies_to:
        query = query.where(labelled_as(applies_to) | (labels.c.organism == ""))
    return query.order_by(labels.c.isolate_id.desc())


def _alike(cards: Sequence[tuple[str, Card]], site: str) -> Executable:
    """For each of these models, the isolates that share a label and an answer."""
    # Each has its own window, so that an index gives just its latest labels.
    windows = (
        _latest(card, site).add_columns(literal(key, Words).label("model")).limit(RECENT)
        for key, card in cards
    )
    recent = union_all(*(select(window.subquery()) for window in windows)).subquery()
    its = (answers.c.isolate_id == recent.c.isolate_id) & (answers.c.model_hash == recent.c.model)
    same = answers.c.model_hash, recent.c.value, recent.c.organism, _CALL, answers.c.reason_code
    isolates = func.aggregate_strings(cast(recent.c.isolate_id, Text), ",").label("isolates")
    # SQLite keeps an outer join in this order, and might otherwise start from every answer.
    return select(*same, isolates).outerjoin_from(recent, answers, its).group_by(*same)


def _trained_on(
    connection: Connection, cards: Mapping[str, Card], isolate_ids: Collection[int]
) -> dict[str, set[int]]:
    """By model, those of these isolates that have a spectrum which it has seen."""
    ids, owners = sorted(isolate_ids), defaultdict(list)
    for start in range(0, len(ids), MOST_PARAMETERS):
        for key, digests in digests_of(connection, ids[start : start + MOST_PARAMETERS]).items():
            for digest in digests:
                owners[digest[:DIGEST_LENGTH]].append(key)
    return {
        key: {owner for digest in owners.keys() & card.trained_on for owner in owners[digest]}
        for key, card in cards.items()
    }


def _answered(
    connection: Connection, card: Card, model_hash: str, wanted: Select[Any], *more: Column[Any]
) -> list[tuple[Row[Any], LabelledCall]]:
    """Of the `wanted` labels, those that the model is judged on and was not trained on."""
    recent = wanted.subquery()
    answered = (answers.c.isolate_id == recent.c.isolate_id) & (answers.c.model_hash == model_hash)
    query = select(recent, _CALL, answers.c.reason_code, *more).join(answers, answered)
    own = [r for r in connection.execute(query) if is_judged(card, r.organism, r.reason_code)]
    digests = digests_of(connection, [row.isolate_id for row in own])
    labelled = {pair: label_call(card, *pair) for pair in {(row.value, row.call) for row in own}}
    return [
        (row, outcome)
        for row in sorted(own, key=lambda row: -row.isolate_id)
        if (outcome := labelled[row.value, row.call])
        and not any(map(card.has_seen, digests[row.isolate_id]))
    ]
