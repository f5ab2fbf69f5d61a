"""From all that is known about an isolate to its answers, its state and its next message."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from maldiwatch.isolates.answers import OTHER_SPECIES, Identification, answer_isolate
from maldiwatch.isolates.bands import SiteBand
from maldiwatch.isolates.combination import Answer
from maldiwatch.isolates.eligibility import Selection, Spot, before_the_test, select_spots
from maldiwatch.isolates.lifecycle import AWAITING_MODEL, Event, State, advance
from maldiwatch.isolates.patients import Orders
from maldiwatch.isolates.reports import (
    UNDELIVERED,
    Plan,
    Told,
    accepted,
    choose_recipient,
    plan_messages,
    standing,
    told_to,
)
from maldiwatch.isolates.statements import Statement, only_widens, statements_for
from maldiwatch.models.card import Card

ARCHIVE_DELAY = timedelta(days=1)
"""An original that has not followed its result within this time is taken to be gone."""


class Policy(NamedTuple):
    """A site's rules."""

    max_age: timedelta
    require_order: bool
    test_lis: bool | None
    """Whether its LIS is one for testing. None if it has no LIS."""

    @property
    def has_lis(self) -> bool:
        return self.test_lis is not None


@dataclass(frozen=True, kw_only=True)
class Status:
    state: State
    reason_code: str | None = None
    """Why it, or its latest spot, has not gone to the LIS."""
    held: bool = False
    """It is on the holding list."""
    opened: bool = False
    """A live spot or a release has come, which has yet to be reported by today's models."""
    models: Sequence[str] = ()
    """The hashes of the models that its report is by."""


@dataclass(frozen=True, kw_only=True)
class Facts:
    status: Status
    spots: Sequence[Spot]
    cards: Mapping[str, Card]
    """Of every registered model, by hash, newest first."""
    bands: Mapping[str, SiteBand]
    """Each model's current band at the site."""
    kept_bands: Mapping[str, SiteBand]
    """Those that it was answered under, unless a new spot or a release has reopened it."""
    serving: Sequence[str]
    species: Collection[str]
    """What the LIS and Biotyper call it."""
    tested: Mapping[str, datetime]
    """When the laboratory's own result came, by target."""
    orders: Orders
    released_at: datetime | None
    told: Sequence[Told]


@dataclass(frozen=True)
class Verdict:
    status: Status
    selection: Selection
    answers: Mapping[str, Answer]
    """By model hash. An isolate has none while no spot counts."""
    plan: Plan | None = None
    """None if the LIS was not considered."""
    barred: Collection[str] = ()
    """The models whose call has yet to reach the LIS, from a side that has closed since."""


def review(facts: Facts, policy: Policy, now: datetime, *, afresh: bool = False) -> Verdict:
    """`afresh`: a person wants a message that was rejected or given up to be written anew."""
    verdict = _review(facts, policy, now, afresh)
    if verdict.barred:
        kept = {key: band for key, band in facts.kept_bands.items() if key not in verdict.barred}
        return _review(replace(facts, kept_bands=kept), policy, now, afresh)
    return verdict


def recount(facts: Facts, policy: Policy, now: datetime) -> Verdict:
    """For its answers alone. As nothing will be sent, each keeps its band."""
    return _review(facts, policy, now, afresh=False)


def _review(facts: Facts, policy: Policy, now: datetime, afresh: bool) -> Verdict:
    afresh = afresh and policy.has_lis
    told = [m for m in facts.told if m.report.is_for(policy.test_lis)]
    case = _Case(replace(facts, told=told), policy, now)
    models = case.models()
    answers, identified = case.answer(models)
    if closed := case.closed():
        plan = case.plan((), afresh=True) if afresh else None
        return Verdict(closed, case.selection, answers, plan)
    awaiting = case.awaits(models, identified)
    if awaiting and case.standing:
        models = case.former_models()
        answers, identified = case.answer(models)
    statements, hold, withheld = case.sayable(models, answers, identified, awaiting)
    plan = case.plan(statements, afresh=afresh)
    withheld = "already_tested" if statements else withheld
    status = case.status_after(models, plan, hold, withheld)
    return Verdict(status, case.selection, answers, plan, case.barred(plan, answers))


class _Case:
    def __init__(self, facts: Facts, policy: Policy, now: datetime) -> None:
        self.facts, self.policy, self.now, self.status = facts, policy, now, facts.status
        spots = facts.spots
        if self.status.state == State.RETRACTED:
            spots = [replace(spot, retracted_at=spot.retracted_at or now) for spot in spots]
        self.selection = select_spots(spots, policy.max_age, {*facts.serving, *self.status.models})
        self.standing = standing(facts.told)
        self.recipient = choose_recipient(facts.orders, facts.told, facts.released_at)
        serials = {
            spot.serial
            for spot in self.selection.counted
            if any(prediction.probabilities for prediction in spot.predictions.values())
        }
        self.bands = {
            key: facts.kept_bands.get(key, band).on(facts.cards[key], serials)
            for key, band in facts.bands.items()
        }

    def closed(self) -> Status | None:
        """The status of an isolate about which this LIS can be told nothing."""
        status = replace(self.status, opened=False)
        dormant = status.state in (State.NEW, State.UNREPORTED) and not self.status.opened
        elsewhere = status.state == State.REPORTED and not (self.standing or self.status.opened)
        if self.policy.has_lis and not (dormant or elsewhere):
            return None
        if status.state in (State.REPORTED, State.RETRACTED):
            return status
        if dormant and status.state == State.UNREPORTED:
            return status
        reason_code = "no_live_spot" if dormant else "no_lis"
        return Status(state=advance(status.state, Event.CLOSE), reason_code=reason_code)

    def models(self) -> list[str]:
        """Those serving now. Without a new spot or a release, a report keeps the models it had."""
        if self.standing and not self.status.opened:
            return self.former_models()
        real_lis = self.policy.has_lis and not self.policy.test_lis
        cards = self.facts.cards
        return [key for key in self.facts.serving if not (real_lis and cards[key].simulated)]

    def former_models(self) -> list[str]:
        """One that has left service may put its own statement right, but make no new one."""
        cards = self.facts.cards
        said = {cards[statement.model_hash].purpose for statement in self.standing}
        return [
            key
            for key in self.status.models
            if key in self.facts.serving or cards[key].purpose in said
        ]

    def answer(self, models: Sequence[str]) -> tuple[dict[str, Answer], Identification]:
        facts = self.facts
        spots = before_the_test(self.selection.counted, facts.cards, facts.tested)
        return answer_isolate(facts.cards, spots, facts.species, models, self.bands)

    def awaits(self, models: Sequence[str], identified: Identification) -> bool:
        """Whether a model that could apply has missed a spot."""
        if not self.selection.reportable or self._is_stale():
            return False
        cards, counted = self.facts.cards, self.selection.counted
        scorable = [s for s in counted if s.archived or self.now - s.received_at < ARCHIVE_DELAY]
        return any(
            key not in spot.predictions
            for key in models
            if identified.objection(cards[key]) != OTHER_SPECIES
            for spot in scorable
        )

    def sayable(
        self,
        models: Sequence[str],
        answers: Mapping[str, Answer],
        identified: Identification,
        awaiting: bool,
    ) -> tuple[list[Statement], str | None, str | None]:
        """The statements, why a person is needed, and why a model's answer is withheld."""
        facts, hold = self.facts, self.selection.hold
        if not self.selection.reportable:
            live = any(not spot.backfill for spot in facts.spots)
            return [], hold, None if live else "no_live_spot"
        cards = {key: facts.cards[key] for key in models}
        scored = [key for key in cards.keys() & answers.keys() if answers[key].probabilities]
        cards |= {key: self.bands[key].applied_to(cards[key]) for key in scored}
        statements, withheld = statements_for(cards, answers, identified)
        if only_widens(self.standing, statements, facts.species):
            statements = list(self.standing)
        # What was said may always be put right, even when nothing new may be said.
        said = {statement.code for statement in standing(told_to(self.recipient, facts.told))}
        corrections = [statement for statement in statements if statement.code in said]
        cleared = facts.orders.in_force or facts.released_at or said
        unordered = self.policy.require_order and not cleared
        if awaiting:
            return corrections, AWAITING_MODEL, withheld
        if statements and self.recipient is None:
            return [], facts.orders.problem, withheld
        if statements and self._is_stale():
            return corrections, hold if said else "too_old", withheld
        if statements and unordered:
            return [], "no_order", withheld
        return statements, hold, withheld

    def plan(self, statements: Sequence[Statement], *, afresh: bool) -> Plan:
        facts = self.facts
        return plan_messages(
            statements,
            self.selection.counted,
            facts.told,
            facts.tested,
            self.recipient,
            facts.orders,
            test=bool(self.policy.test_lis),
            afresh=afresh,
        )

    def barred(self, plan: Plan, answers: Mapping[str, Answer]) -> set[str]:
        facts, told = self.facts, told_to(self.recipient, self.facts.told)
        if not (plan.reports or any(message.state in UNDELIVERED for message in told)):
            return set()
        held = {statement.gist for statement in accepted(told)}
        new = {statement.model_hash for statement in plan.statements if statement.gist not in held}
        return {
            key
            for key in new & facts.kept_bands.keys()
            if (label := answers[key].label)
            and not facts.bands[key].side_of(facts.cards[key], label).open
        }

    def status_after(
        self, models: Sequence[str], plan: Plan, hold: str | None, withheld: str | None
    ) -> Status:
        before = self.status
        if before.state == State.RETRACTED:
            held = before.opened or before.held
            return replace(before, reason_code="retracted", held=held, opened=False)
        if not models:
            reason_code = "simulated_model" if self.facts.serving else "no_model"
            return Status(state=advance(before.state, Event.CLOSE), reason_code=reason_code)
        return Status(
            state=advance(before.state, Event.REPORT if plan.statements else Event.WITHHOLD),
            reason_code=hold or (None if plan.statements else withheld or "not_scored"),
            held=hold is not None,
            opened=before.opened and hold == AWAITING_MODEL,
            models=models,
        )

    def _is_stale(self) -> bool:
        latest = max(spot.acquired_at for spot in self.selection.counted)
        return self.now - max(latest, self.facts.released_at or latest) > self.policy.max_age
