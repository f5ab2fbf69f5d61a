"""Compares what the LIS should hold with what it was told. The difference is the next message.

A report is all that is said about an isolate at one time, so it replaces every earlier one.
The messages to one patient are a series, under one report id. When the order names another
patient, that series ends in a retraction and a new one begins.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple, Self

from maldiwatch import __version__
from maldiwatch.isolates.eligibility import Spot
from maldiwatch.isolates.patients import NO_ORDER, Orders
from maldiwatch.isolates.statements import NO_CALL, Statement, says_the_same
from maldiwatch.labels import Order

FORMAT = 1


class Delivery(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    PARKED = "parked"
    """The LIS rejected it, and it waits for a person."""
    SUPERSEDED = "superseded"
    """It was out of date before it had been delivered, and is never sent again."""
    DROPPED = "dropped"
    """A person decided that it need not be sent."""


UNDELIVERED = (Delivery.PENDING, Delivery.PARKED)


class Reached(StrEnum):
    """Whether the LIS has had a message."""

    NO = "no"
    MAYBE = "maybe"
    """It has left us. A LIS can keep a message that it rejects, or never answers."""
    YES = "yes"


@dataclass(frozen=True, kw_only=True)
class Report:
    kind: str
    """A "report", a "correction" or a "retraction"."""
    statements: Sequence[Statement]
    withdrawn: Sequence[Statement]
    """Everything once said and no longer, in case the LIS rejected the first withdrawal."""
    result_ids: Sequence[int]
    acquisitions: Sequence[str]
    instrument: str
    acquired_at: datetime
    test: bool
    """It was written for a test LIS."""
    order: Order = NO_ORDER
    series: int = 0
    software: str = __version__

    def is_for(self, test_lis: bool | None) -> bool:
        """What a test LIS was told is nothing to the real one, nor the reverse. None is either."""
        return test_lis in (None, self.test)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "statements": [vars(statement) for statement in self.statements],
            "withdrawn": [vars(statement) for statement in self.withdrawn],
            "acquired_at": self.acquired_at.isoformat(),
            "order": {name: value for name, value in asdict(self.order).items() if value},
            "format": FORMAT,
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        fields = {name: value for name, value in content.items() if name != "format"}
        for name in ("statements", "withdrawn"):
            fields[name] = [Statement(**statement) for statement in content[name]]
        fields["acquired_at"] = datetime.fromisoformat(content["acquired_at"])
        order = {"sample_id": "", **content.get("order", {})}
        for name in order.keys() & {"collected_at", "sent_at"}:
            order[name] = datetime.fromisoformat(str(order[name]))
        fields["order"] = Order(**order)
        return cls(**fields)


class Told(NamedTuple):
    """One of an isolate's messages."""

    report: Report
    state: Delivery
    reached: Reached

    @property
    def counts(self) -> bool:
        return self.state != Delivery.SUPERSEDED


class Recipient(NamedTuple):
    series: int
    order: Order


class Plan(NamedTuple):
    statements: Sequence[Statement]
    """What the LIS is to hold."""
    superseded: Collection[int] = ()
    """The series whose undelivered messages are out of date."""
    reports: Sequence[Report] = ()


def standing(told: Sequence[Told]) -> Sequence[Statement]:
    """What the LIS is meant to hold, whether or not it has arrived."""
    latest = (_latest(messages) for messages in reversed(_by_series(told).values()))
    return next((m.report.statements for m in latest if m and m.report.statements), ())


def accepted(told: Sequence[Told]) -> Sequence[Statement]:
    """What the LIS is known to hold."""
    had = _by_series([message for message in told if message.reached == Reached.YES])
    latest = (messages[-1].report for messages in reversed(had.values()))
    return next((report.statements for report in latest if report.statements), ())


def perhaps_held(told: Sequence[Told]) -> Sequence[Statement]:
    """What the LIS may hold instead: a later message has left, and has not been accepted."""
    sent = [message for message in told if message.reached != Reached.NO]
    return sent[-1].report.statements if sent and sent[-1].reached == Reached.MAYBE else ()


def told_to(recipient: Recipient | None, told: Sequence[Told]) -> list[Told]:
    return [m for m in told if recipient and m.report.series == recipient.series]


def choose_recipient(
    orders: Orders, told: Sequence[Told], released_at: datetime | None
) -> Recipient | None:
    """Who is to hold the report. Nobody is, while the orders are cancelled or disagree."""
    overruled = released_at and orders.changed_at and released_at > orders.changed_at
    if orders.problem and not overruled:
        return None
    counted = [m for m in told if m.counts or m.reached != Reached.NO]
    addressed = [
        Recipient(series, orders.after_merges(messages[-1].report.order))
        for series, messages in reversed(_by_series(counted).items())
    ]
    if addressed and not (orders.in_force or orders.problem):
        # Orders are pruned in time, and that changes nobody's patient.
        said = (to for to in addressed if standing(told_to(to, told)))
        return next(said, addressed[0])
    newest = orders.in_force[-1] if orders.in_force else NO_ORDER
    for series, was in addressed:
        # The LIS filed a report without a patient by its accession, so under this one if no other.
        late_order = not was.patient_id and len(orders.ever_named) < 2
        if was.patient_id == newest.patient_id or late_order:
            same_test = (order for order in orders.in_force if order.placer == was.placer)
            return Recipient(series, next(same_test, newest))
    return Recipient(max((to.series + 1 for to in addressed), default=0), newest)


def plan_messages(
    statements: Sequence[Statement],
    spots: Sequence[Spot],
    told: Sequence[Told],
    tested: Collection[str],
    recipient: Recipient | None,
    orders: Orders,
    *,
    test: bool,
    afresh: bool,
) -> Plan:
    """The recipient is to hold the statements, and everybody else nothing. Retractions come first.

    `tested` are the targets that the laboratory has its own result for. `afresh` writes a message
    that was rejected or given up anew, even if it would say the same.
    """
    plans = [
        _Series(Recipient(series, NO_ORDER), messages, orders, test).plan((), (), (), afresh)
        for series, messages in _by_series(told).items()
        if recipient is None or series != recipient.series
    ]
    if recipient:
        theirs = _Series(recipient, told_to(recipient, told), orders, test)
        plans.append(theirs.plan(statements, spots, tested, afresh))
    return Plan(
        plans[-1].statements if recipient else (),
        [series for plan in plans for series in plan.superseded],
        [report for plan in plans for report in plan.reports],
    )


class _Series:
    def __init__(self, to: Recipient, told: Sequence[Told], orders: Orders, test: bool) -> None:
        self.to, self.told, self.orders, self.test = to, told, orders, test
        self.sent = [message for message in told if message.reached != Reached.NO]

    def plan(
        self,
        statements: Sequence[Statement],
        spots: Sequence[Spot],
        tested: Collection[str],
        afresh: bool,
    ) -> Plan:
        latest, told = _latest(self.told), self.told
        state = latest.state if latest else None
        afresh = afresh and state in (Delivery.PARKED, Delivery.DROPPED)
        if state == Delivery.DROPPED and not afresh and says_the_same(standing(told), statements):
            return Plan(statements)
        statements = [s for s in statements if not _is_late(s, accepted(told), tested)]
        rewrite = afresh or (latest is not None and _has_lost_a_spot(latest, spots))
        if not rewrite and self._says(latest, statements):
            return Plan(statements)
        last = self.sent[-1] if self.sent else None
        if (last is None or last.state == Delivery.DELIVERED) and self._says(last, statements):
            return Plan(statements, [self.to.series])
        report = _compose(statements, spots, [m.report for m in self.sent], self.test)
        report = replace(report, order=self._order_for(statements), series=self.to.series)
        return Plan(statements, [self.to.series], [report])

    def _order_for(self, statements: Sequence[Statement]) -> Order:
        """A retraction goes to whoever got what it takes back."""
        if statements or not self.sent:
            return self.to.order
        return self.orders.after_merges(self.sent[-1].report.order)

    def _says(self, message: Told | None, statements: Sequence[Statement]) -> bool:
        """Whether the message says this, to the right patient and under an order in force."""
        if message is None:
            return not statements
        was, order = message.report.order, self._order_for(statements)
        if message.state not in UNDELIVERED:
            was = self.orders.after_merges(was)  # The LIS has moved what it holds.
        addressed = was.patient_id == order.patient_id and was.placer in ("", order.placer)
        return addressed and says_the_same(message.report.statements, statements)


def _by_series(told: Sequence[Told]) -> dict[int, list[Told]]:
    found = defaultdict(list)
    for message in told:
        found[message.report.series].append(message)
    return found


def _latest(told: Sequence[Told]) -> Told | None:
    return next((message for message in reversed(told) if message.counts), None)


def _has_lost_a_spot(message: Told, spots: Sequence[Spot]) -> bool:
    """What has yet to arrive must not rest on a spot that has been set aside or moved since."""
    on_its_way = message.state == Delivery.PENDING and message.reached != Reached.YES
    return on_its_way and not set(message.report.result_ids) <= {spot.id for spot in spots}


def _is_late(statement: Statement, held: Sequence[Statement], tested: Collection[str]) -> bool:
    """After the test itself, a prediction may stay or become a no-call. None is made."""
    if statement.kind == "species" or statement.target.casefold() not in tested:
        return False
    if statement.value == NO_CALL:
        return all(other.code != statement.code for other in held)
    return all(other.gist != statement.gist for other in held)


def _compose(
    statements: Sequence[Statement], spots: Sequence[Spot], sent: Sequence[Report], test: bool
) -> Report:
    previous = sent[-1] if sent else None
    earlier = [*previous.withdrawn, *previous.statements] if previous else []
    said = {statement.code for statement in statements}
    spots = spots if said else ()
    source = max(spots, key=lambda spot: spot.acquired_at, default=None) or previous
    assert source is not None, "only what has been reported can be retracted"
    return Report(
        kind="retraction" if not said else "correction" if previous else "report",
        statements=statements,
        withdrawn=[statement for statement in earlier if statement.code not in said],
        result_ids=[spot.id for spot in spots],
        acquisitions=[spot.acquisition for spot in spots],
        instrument=source.instrument,
        acquired_at=source.acquired_at,
        test=test,
    )
