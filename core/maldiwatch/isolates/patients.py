"""Whose specimen an isolate is, going by the LIS's orders, cancellations and merges of patients."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from maldiwatch.labels import Order

NO_ORDER = Order(sample_id="")
"""A message that names no patient, which the LIS files by its accession."""


class Received(NamedTuple):
    order: Order
    at: datetime


@dataclass(frozen=True, kw_only=True)
class Orders:
    """What the LIS's messages about one specimen come to."""

    in_force: Sequence[Order] = ()
    """Oldest first. They name one patient, or none does."""
    problem: str | None = None
    """Why there are orders, and yet none is in force."""
    ever_named: frozenset[str] = frozenset()
    survivors: Mapping[str, Order] = field(default_factory=dict)
    """By a patient id that is no longer used, the merge that names its successor."""
    changed_at: datetime | None = None
    """When news last came that changed whom the specimen is ordered for."""

    def after_merges(self, order: Order) -> Order:
        return _after_merges(order, self.survivors)


def read_orders(history: Sequence[Received]) -> Orders:
    """`history` is in the order of the times that the messages state."""
    standing: list[Order] = []
    survivors: dict[str, Order] = {}
    named: list[str] = []
    tests: set[str] = set()
    changes: list[datetime] = []
    for sent, received_at in _in_sequence(history):
        order, before = _spelt_as(sent, named), _patients(standing)
        # A change to a test that was never ordered goes by its placer's number alone.
        unknown = (order.cancelled or order.amends) and order.test not in tests
        meant = replace(order, test="") if unknown else order
        if order.merged_from:
            former = [old for old, to in survivors.items() if to.patient_id == order.merged_from]
            survivors |= dict.fromkeys([*former, order.merged_from], order)
            survivors.pop(order.patient_id, None)
            standing = [_after_merges(kept, survivors) for kept in standing]
        elif order.cancelled:
            cancellation = _after_merges(meant, survivors)
            standing = [kept for kept in standing if not _cancels(cancellation, kept)]
        else:
            # A later order under a merged id means that the merge was undone.
            survivors.pop(order.patient_id, None)
            standing = [*(kept for kept in standing if not _replaces(meant, kept)), order]
            tests.add(order.test)
        if not named or _patients(standing) != before:
            changes.append(received_at)
        named.append(order.patient_id)
    in_force = [order for order in standing if order.patient_id] or standing
    problem = "order_cancelled" if named and not in_force else None
    if len(_patients(in_force)) > 1:
        in_force, problem = [], "order_disputed"
    return Orders(
        in_force=in_force,
        problem=problem,
        ever_named=frozenset(named - survivors.keys() - {""}),
        survivors=survivors,
        changed_at=max(changes, default=None),
    )


def patient_key(patient_id: str) -> str:
    """Equal for the ways in which a LIS and a spreadsheet write one id."""
    return patient_id.partition("^")[0].casefold().lstrip("0")


def patient_or_specimen(patient_id: str | None, accession: str) -> str:
    """Equal for one patient's isolates, or if none is named, for one specimen's."""
    return f"patient {patient_key(patient_id)}" if patient_id else f"specimen {accession}"


def _in_sequence(history: Sequence[Received]) -> list[Received]:
    """A cancellation that came after its order follows it, though a clock may date it earlier."""

    def place(index: int) -> tuple[int, bool]:
        news, arrival = history[index]
        meant = (
            (at, placed_at)
            for at, (order, placed_at) in enumerate(history)
            if news.cancelled and not (order.cancelled or order.merged_from)
            if _cancels(news, order)
        )
        first, placed_at = next(meant, (index, arrival))
        return (first, True) if first > index and placed_at < arrival else (index, False)

    return [history[index] for index in sorted(range(len(history)), key=place)]


def _patients(orders: Iterable[Order]) -> set[str]:
    return {order.patient_id for order in orders}


def _spelt_as(order: Order, named: Sequence[str]) -> Order:
    """Not every message says who assigned a patient's number, so its first spelling stands."""

    def first_spelling(patient_id: str) -> str:
        bare = patient_id.partition("^")[0] + "^"
        alike = (old for old in named if old.startswith(bare) and bare in (old, patient_id))
        return next(alike, patient_id)

    patient_id, merged_from = map(first_spelling, (order.patient_id, order.merged_from))
    return replace(order, patient_id=patient_id, merged_from=merged_from)


def _after_merges(order: Order, survivors: Mapping[str, Order]) -> Order:
    merge = survivors.get(order.patient_id)
    return replace(order, patient_id=merge.patient_id, pid=merge.pid) if merge else order


def _agree(one: str, other: str) -> bool:
    """A field that either message leaves out contradicts nothing."""
    return one == other or not (one and other)


def _cancels(cancellation: Order, order: Order) -> bool:
    """A specimen's tests may share a placer's number, and cancelling one leaves the others."""
    same_order = cancellation.placer in ("", order.placer) and _agree(cancellation.test, order.test)
    return same_order and _agree(cancellation.patient_id, order.patient_id)


def _replaces(later: Order, order: Order) -> bool:
    """A new order for another patient contradicts the old one, unless it says that it amends it."""
    if later.placer != order.placer:
        return False
    if later.patient_id == order.patient_id:
        return _agree(later.test, order.test)
    return later.amends and bool(later.patient_id)
