"""Which of an isolate's spots its answer rests on, and why each of the others is set aside."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from maldiwatch.files.shots import drop_duplicate_shots, is_fid
from maldiwatch.isolates.answers import MIXED_CULTURE
from maldiwatch.models.card import Card
from maldiwatch.results import Prediction

SUBCULTURE_TIME = timedelta(hours=4)
"""A spot that is shot sooner than this after a mixed one is of the same culture."""


@dataclass(frozen=True, kw_only=True)
class Spot:
    id: int
    acquisition: str
    instrument: str
    serial: str | None
    """The instrument's, as the file states it."""
    path: str
    fid_sha1: str | None
    readable: bool
    backfill: bool
    acquired_at: datetime
    received_at: datetime
    written_at: float | None
    plate_held_at: datetime | None
    released_at: datetime | None
    """When a person last accepted it, despite its age or its plate."""
    retracted_at: datetime | None
    """When a person took it back, under this sample id or an earlier one."""
    archived: bool
    """Its original files are stored, so another model can score it."""
    predictions: Mapping[str, Prediction]
    """By model hash."""


@dataclass(frozen=True)
class Selection:
    counted: Sequence[Spot]
    set_aside: Mapping[int, str]
    """A reason code for each spot that does not count, by its id."""
    reportable: bool
    """False if what counts is backfill, or was too old: fit for error rates, not for a patient."""
    hold: str | None
    """Why the latest live spot needs a person. Earlier ones need none, once it has been shot."""


def select_spots(
    spots: Sequence[Spot], max_age: timedelta, serving: Collection[str] = ()
) -> Selection:
    """Live spots outrank backfill, and fresh ones outrank old ones."""
    live = [spot for spot in spots if not spot.backfill]
    objections = objections_to(live or spots, max_age)
    readable = [spot for spot in live or spots if spot.readable]
    usable = [spot for spot in readable if not objections[spot.id]]
    objections |= dict.fromkeys(_before_subculture(usable, serving), "subcultured")
    fresh = [spot for spot in readable if not objections[spot.id]]
    old = [spot for spot in readable if objections[spot.id] == "too_old"]
    counted = drop_duplicate_shots(fresh or old)
    counted_ids = {spot.id for spot in counted}
    set_aside = {
        spot.id: objections.get(spot.id, "backfill") or ("copy" if spot.readable else "unreadable")
        for spot in spots
        if spot.id not in counted_ids
    }
    latest = max(live, key=lambda spot: spot.acquired_at, default=None)
    hold = objections[latest.id] if latest else None
    return Selection(counted, set_aside, bool(live and fresh), hold)


def _before_subculture(spots: Sequence[Spot], serving: Collection[str]) -> list[int]:
    """The spots of a mixed culture, once a subculture of it has been shot."""
    ends = [
        spot.acquired_at + SUBCULTURE_TIME
        for spot in spots
        for key, prediction in spot.predictions.items()
        if prediction.reason_code == MIXED_CULTURE and key in serving
    ]
    passed = [end for end in ends if any(spot.acquired_at > end for spot in spots)]
    return [spot.id for spot in spots if passed and spot.acquired_at <= max(passed)]


def before_the_test(
    counted: Sequence[Spot], cards: Mapping[str, Card], tested: Mapping[str, datetime]
) -> list[dict[str, Prediction]]:
    """Each spot's predictions, less those that would change an answer after the test's result.

    A bench shoots an isolate again when a prediction proves wrong, which must not hide the error.
    """
    first = min((spot.received_at for spot in counted), default=None)
    closed = {
        key: tested[target]
        for key, card in (cards.items() if tested else ())
        if first and (target := card.purpose.target) in tested and first < tested[target]
    }
    return [
        {
            key: prediction
            for key, prediction in spot.predictions.items()
            if spot.backfill or key not in closed or spot.received_at < closed[key]
        }
        for spot in counted
    ]


def objections_to(spots: Sequence[Spot], max_age: timedelta) -> dict[int, str | None]:
    """An export names no plate, so it shares the fate of the fid that it was made from."""
    of_fids = {spot.fid_sha1: _objection(spot, max_age) for spot in spots if is_fid(spot)}
    return {
        spot.id: _objection(spot, max_age) or (None if is_fid(spot) else of_fids.get(spot.fid_sha1))
        for spot in spots
    }


def _objection(spot: Spot, max_age: timedelta) -> str | None:
    if spot.retracted_at:
        return "retracted_spot"
    if spot.plate_held_at and not (spot.released_at and spot.released_at >= spot.plate_held_at):
        return "failed_control"
    if spot.received_at - spot.acquired_at > max_age and not (spot.released_at or spot.backfill):
        return "too_old"
    return None
