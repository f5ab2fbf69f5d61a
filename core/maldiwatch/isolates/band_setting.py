"""Sets a model's band from a site's labelled isolates. The hub and `evaluate` both call this.

Each limit is an order statistic of one class's probabilities, so it assumes nothing about their
distribution or calibration.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from maldiwatch.isolates.bands import Basis, Side, SiteBand
from maldiwatch.isolates.error_rates import CERTAINTY, Rate, errors_allowed, labels_needed
from maldiwatch.models.calls import UNLIKE_CLONE
from maldiwatch.models.card import Card

WRONG_CALLS = 0.2
"""The share of a side's calls that may be wrong: "likely" means four in five."""
CALLS_CERTAINTY = 0.9
"""How sure that must be. It is high, because the limit is the best of many that are tried."""
WINDOW, OF_EACH_CLASS, LONGEST_WINDOW = 1000, 100, 10_000
"""The latest isolates count, and earlier ones too while a class is scarce."""
REFUTED = 1e-3
"""Errors that would be this unlikely within a limit show that it is not kept."""
CHANGED = 1e-5
"""The same for a run of bad scores, which is looked for at every length after every label."""
WORST_SHARE, WORST_AT_LEAST = 0.1, 10
"""How many of a class's scores such a run is made of."""
CALL_WINDOWS = (20, 100, WINDOW)
"""Without a positive class, a sudden failure shows in a short window and a slight one in a long."""

DELAY = 20
"""In a replay, an isolate's label arrives this many isolates after it."""


class Labelled(NamedTuple):
    truth: str
    call: str | None
    probability: float | None
    """Of the positive class. None where no band could have given a call."""


def score_of(
    card: Card, reason_code: str | None, probabilities: Mapping[str, float]
) -> float | None:
    """An answer's `Labelled.probability`."""
    if card.positive is None or reason_code in ("novel", "other_organism", "mixed", UNLIKE_CLONE):
        return None
    return probabilities.get(card.positive)


class _Half(NamedTuple):
    """One side, turned so that it calls the scores under its limit."""

    sign: int
    wrong: Sequence[float]
    """The sorted scores of the class that it must not call."""
    right: Sequence[float]
    rate: float
    """The share of `wrong` that it may call."""
    widest: float
    own: float
    trained: Rate
    """The errors of its own limit, when that was set."""
    unproven: bool
    """It is a wrapped model's, and no labels have set its own limit."""


def set_band(
    card: Card, newest_first: Iterable[Labelled], certainty: float = CERTAINTY
) -> SiteBand:
    """From isolates that the model was not trained on. It reads no more of them than it needs.

    A band that will never be set again needs a higher `certainty`.
    """
    if card.thresholds.band is None:
        side = _judge_calls(card, islice(newest_first, WINDOW))
        return SiteBand(side, side)
    window = _window(card, newest_first)
    current = _since_change(card, window)
    negative, positive = _halves(card, current)
    changed = len(current) < len(window)
    if card.marker:
        # It has no limit to move: the published rule stands until the site's labels refute it.
        return SiteBand(
            Side(Basis.NEVER), Side(Basis.FAILING if changed else _judge_own_limit(positive))
        )
    return SiteBand(
        _set_side(negative, labels_needed(positive.rate), changed, certainty),
        _set_side(positive, labels_needed(negative.rate), changed, certainty),
    )


def replayed_band(card: Card, oldest_first: Sequence[Labelled]) -> SiteBand:
    """The band under which a new site would call the isolate that follows these."""
    return set_band(card, reversed(oldest_first[:-DELAY]))


def reliable_limit(
    wrong: Sequence[float], right: Sequence[float], widest: float, allowed: Callable[[int], float]
) -> float | None:
    """The highest limit up to `widest` with no more `wrong` scores under it than are `allowed`.

    That is given the number of calls. Both classes' scores are sorted.
    """
    for limit in [widest, *reversed(wrong[: bisect_left(wrong, widest)])]:
        errors, correct = bisect_left(wrong, limit), bisect_left(right, limit)
        if correct and errors <= allowed(errors + correct):
            return limit
    return None


def _set_side(half: _Half, others_needed: int, changed: bool, certainty: float) -> Side:
    if len(half.wrong) >= labels_needed(half.rate):
        allowed = max(errors_allowed(len(half.wrong), half.rate, certainty), 0)
        widest = min(half.widest, half.wrong[allowed])
        limit = reliable_limit(
            half.wrong,
            half.right,
            widest,
            lambda calls: errors_allowed(calls, WRONG_CALLS, CALLS_CERTAINTY),
        )
        if limit is not None:
            return Side(Basis.LOCAL, half.sign * limit)
        if len(half.right) >= others_needed:
            return Side(_judge_unreliable(half, widest))
    return Side(Basis.FAILING if changed else _judge_own_limit(half))


def _judge_unreliable(half: _Half, limit: float) -> Basis:
    """A rare class is no fault of the model's. It fails if equal classes would not help it."""
    found = bisect_left(half.right, limit) / len(half.right)
    hopeless = half.rate > WRONG_CALLS * (half.rate + found)
    fails = hopeless and _judge_own_limit(half) == Basis.FAILING
    return Basis.FAILING if fails else Basis.UNRELIABLE


def _judge_own_limit(half: _Half) -> Basis:
    errors, correct = bisect_left(half.wrong, half.own), bisect_left(half.right, half.own)
    if half.unproven or half.trained.chance_at(half.rate) < REFUTED:
        return Basis.WAITING
    if Rate(errors, len(half.wrong)).chance_at(half.rate) < REFUTED:
        return Basis.FAILING
    doubtful = Rate(errors, errors + correct).chance_at(WRONG_CALLS) < 1 - CALLS_CERTAINTY
    return Basis.WAITING if doubtful else Basis.OWN


def _judge_calls(card: Card, newest_first: Iterable[Labelled]) -> Side:
    wrong = [isolate.call != isolate.truth for isolate in newest_first if isolate.call]
    rates = (Rate(sum(wrong[:size]), len(wrong[:size])) for size in CALL_WINDOWS)
    fails = any(rate.chance_at(card.limits.major) < REFUTED for rate in rates)
    if fails:
        return Side(Basis.FAILING)
    unproven = card.wrapped and sum(wrong) > errors_allowed(
        len(wrong), card.limits.major, CERTAINTY
    )
    return Side(Basis.WAITING if unproven else Basis.OWN)


_Scores = Sequence[tuple[bool, float]]
"""Whether each isolate is positive, and its probability. Newest first."""


def _window(card: Card, newest_first: Iterable[Labelled]) -> _Scores:
    window, counts = [], Counter[bool]()
    for truth, _, probability in islice(newest_first, LONGEST_WINDOW):
        if probability is not None:
            window.append((truth == card.positive, probability))
            counts[truth == card.positive] += 1
            if len(window) >= WINDOW and min(counts[True], counts[False]) >= OF_EACH_CLASS:
                break
    return window


def _halves(card: Card, scores: _Scores) -> tuple[_Half, _Half]:
    own, limits, (lower, upper) = card.thresholds.band, card.limits, card.limits.widest
    assert own is not None
    positives = sorted(p for positive, p in scores if positive)
    negatives = sorted(p for positive, p in scores if not positive)
    turned = [[-p for p in reversed(each)] for each in (negatives, positives)]
    missed, false_alarms = trained_rate(card, "very_major"), trained_rate(card, "major")
    unproven = card.wrapped and "local" not in card.evaluation
    return (
        _Half(1, positives, negatives, limits.very_major, lower, own.lower, missed, unproven),
        _Half(-1, turned[0], turned[1], limits.major, -upper, -own.upper, false_alarms, unproven),
    )


def trained_rate(card: Card, error: str) -> Rate:
    """An error rate under the model's own band, on isolates held out where that was set."""
    figures = card.evaluation.get("local") or card.evaluation.get("cv") or {}
    stated = figures.get("errors", {}).get(error, {})
    return Rate(stated.get("count", 0), stated.get("total", 0))


def _since_change(card: Card, window: _Scores) -> _Scores:
    """If a class's worst scores crowd among its latest, what came before them no longer holds."""
    runs = []
    for half, positive in zip(_halves(card, window), (True, False), strict=True):
        count = max(int(WORST_SHARE * len(half.wrong)), WORST_AT_LEAST)
        # A score that no band would call wrongly does no harm, however unusual it is.
        worst = half.wrong[: min(count, bisect_left(half.wrong, half.widest))]
        if not worst:
            continue
        usual = max(bisect_right(half.wrong, worst[-1]) / len(half.wrong), half.rate)
        of_class = (at for at, (truth, _) in enumerate(window) if truth == positive)
        found = 0
        for seen, at in enumerate(of_class, 1):
            if half.sign * window[at][1] <= worst[-1]:
                found += 1
                runs.append((Rate(found, seen).chance_at(usual), at + 1))
    chance, length = min(runs, default=(1, 0))
    return window[:length] if chance < CHANGED else window
