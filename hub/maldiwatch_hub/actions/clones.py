"""Watching a clone: naming its members, deciding on its matches, and ending the watch."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, delete, func, insert, select

from maldiwatch.errors import UsageError
from maldiwatch.isolates.species import narrowest
from maldiwatch.store.columns import now
from maldiwatch.store.database import upsert
from maldiwatch.store.labels.findings import label_cases
from maldiwatch.store.spectra import clones
from maldiwatch.store.spectra.clones import WATCHED, Clone, Standing, cases
from maldiwatch.store.spectra.collection import collection, why_not_collected
from maldiwatch.store.spectra.isolates import Isolate, get_isolate, isolates, sample_id_of
from maldiwatch_hub.actions.acting import Act, state_token
from maldiwatch_hub.actions.isolates import isolate_token

LONGEST_NAME = 80

Case = Row[Any]


def clone_token(clone: Clone) -> str:
    return state_token("clone", clone.id, clone.changes)


def case_token(case: Case | None) -> str:
    """Of an isolate's standing with one clone, which other isolates' news leaves as it is."""
    return state_token(case and (case.isolate_id, case.standing, case.decided_at, case.basis))


def watch(act: Act, isolate_ids: Sequence[int], name: str, species: str | None = None) -> str:
    """Start watching for isolates like these. `seen` is the first one's."""
    members = [get_isolate(act.begin(), key) for key in dict.fromkeys(isolate_ids)]
    act.check_seen(f"isolate {members[0].id}", isolate_token(members[0]))
    name, site = " ".join(name.split()), members[0].site
    if not 0 < len(name) <= LONGEST_NAME:
        raise UsageError(f"a clone needs a name of at most {LONGEST_NAME} characters")
    for other in act.connection.execute(select(clones.clones).filter_by(site=site).where(WATCHED)):
        if other.name.casefold() == name.casefold():
            raise UsageError(f"{_name(other)} has that name: add the isolates to it")
    for member in members:
        _check_member(act, site, member)
    row = {"site": site, "name": name, "started_at": now()}
    row["species"] = _one_species(act, [member.id for member in members], species)
    row["newest_isolate"] = act.connection.scalar(select(func.max(isolates.c.id)))
    clone = act.connection.execute(insert(clones.clones).returning(clones.clones), row).one()
    for member in members:
        _set_standing(act, clone, member, Standing.MEMBER)
    _note(act, "watch", clone, members, name=name)
    return f"Watching {_name(clone)} at {site}, from {', '.join(map(sample_id_of, members))}."


def add_member(act: Act, clone_id: int, isolate_id: int) -> str:
    """Make an isolate a member, so that others are compared with it too."""
    clone, isolate, _ = _look(act, clone_id, isolate_id)
    _need_watched(clone)
    _check_member(act, clone.site, isolate)
    species = _one_species(
        act, [*clones.member_ids(act.connection, clone_id), isolate_id], clone.species
    )
    clones.change(act.connection, clone_id, species=clone.species or species, checked=0)
    _set_standing(act, clone, isolate, Standing.MEMBER)
    _note(act, "add member", clone, [isolate])
    return f"{sample_id_of(isolate)} is now a member of {_name(clone)}."


def remove_member(act: Act, clone_id: int, isolate_id: int) -> str:
    """Take a member out. The undecided matches that rested on it lapse."""
    clone, isolate, case = _look(act, clone_id, isolate_id)
    if not case or case.standing != Standing.MEMBER:
        raise UsageError(f"{sample_id_of(isolate)} is no member of {_name(clone)}")
    if not clone.ended_at and len(clones.member_ids(act.connection, clone_id)) == 1:
        raise UsageError(f"{sample_id_of(isolate)} is its last member: end the watch instead")
    _take_back(act, clone, isolate, case)
    _note(act, "remove member", clone, [isolate])
    return f"{sample_id_of(isolate)} is no longer a member of {_name(clone)}."


def confirm(act: Act, clone_id: int, isolate_id: int) -> str:
    """Say that an isolate is of the clone, which labels it for training."""
    return _decide(act, clone_id, isolate_id, "confirm", Standing.CONFIRMED)


def reject(act: Act, clone_id: int, isolate_id: int) -> str:
    """Say that an isolate is not of the clone, which labels it for training."""
    return _decide(act, clone_id, isolate_id, "reject", Standing.REJECTED)


def undo(act: Act, clone_id: int, isolate_id: int) -> str:
    """Take back a confirmation or rejection, and its label."""
    clone, isolate, case = _look(act, clone_id, isolate_id)
    if not case or case.standing not in (Standing.CONFIRMED, Standing.REJECTED):
        raise UsageError(f"{sample_id_of(isolate)} was neither confirmed nor rejected")
    _take_back(act, clone, isolate, case)
    _note(act, "undo", clone, [isolate], was=case.standing)
    return f"{sample_id_of(isolate)} is no longer {case.standing} as {_name(clone)}."


CASE_ACTS = {
    "add": add_member,
    "remove": remove_member,
    "confirm": confirm,
    "reject": reject,
    "undo": undo,
}


def end_watch(act: Act, clone_id: int) -> str:
    clone = clones.get_clone(act.begin(), clone_id)
    act.check_seen(f"clone {clone_id}", clone_token(clone))
    _need_watched(clone)
    act.need_reason("end a watch")
    clones.change(act.connection, clone_id, ended_at=now())
    _note(act, "end watch", clone, [])
    return f"The watch for {_name(clone)} has ended. Its labels stay."


def _decide(act: Act, clone_id: int, isolate_id: int, action: str, standing: Standing) -> str:
    """Typing may also speak for an isolate that never matched, or come after the watch."""
    clone, isolate, case = _look(act, clone_id, isolate_id)
    if case and case.standing != Standing.UNDECIDED:
        was = "a member" if case.standing == Standing.MEMBER else case.standing
        raise UsageError(f"{sample_id_of(isolate)} is already {was}, so nothing was done")
    if standing == Standing.CONFIRMED:
        _one_species(act, [isolate_id], clone.species)
    clones.change(act.connection, clone_id)
    _set_standing(act, clone, isolate, standing)
    _note(act, action, clone, [isolate], similarity=case and case.similarity)
    return f"{sample_id_of(isolate)} is {standing} as {_name(clone)}, and labelled so for training."


def _look(act: Act, clone_id: int, isolate_id: int) -> tuple[Clone, Isolate, Case | None]:
    clone, isolate = (
        clones.get_clone(act.begin(), clone_id),
        get_isolate(act.connection, isolate_id),
    )
    _need_site(clone.site, isolate)
    query = select(cases).filter_by(clone_id=clone_id, isolate_id=isolate_id)
    case = act.connection.execute(query).first()
    act.check_seen(f"the standing of {sample_id_of(isolate)}", case_token(case))
    return clone, isolate, case


def _need_watched(clone: Clone) -> None:
    if clone.ended_at:
        raise UsageError(f"the watch for {_name(clone)} has ended")


def _need_site(site: str, isolate: Isolate) -> None:
    if isolate.site != site:
        raise UsageError(
            f"a clone is watched at one site, and isolate {isolate.id} is not {site}'s"
        )


def _check_member(act: Act, site: str, isolate: Isolate) -> None:
    _need_site(site, isolate)
    if why := why_not_collected(act.connection, isolate):
        raise UsageError(f"{sample_id_of(isolate)} cannot be a member: {why}")
    for case in clones.cases_of(act.connection, [isolate.id]):
        if case.standing == Standing.MEMBER and not case.ended_at:
            raise UsageError(
                f"{sample_id_of(isolate)} is a member of clone {case.clone_id} already"
            )


def _one_species(act: Act, isolate_ids: Sequence[int], stated: str | None) -> str | None:
    query = select(collection.c.species).where(collection.c.isolate_id.in_(isolate_ids))
    names = narrowest([stated, *act.connection.scalars(query)])
    if len(names) > 1:
        raise UsageError(f"a clone is of one species, not {' and '.join(names)}")
    return next(iter(names), None)


def _set_standing(act: Act, clone: Clone, isolate: Isolate, standing: Standing) -> None:
    decided_at = None if standing == Standing.UNDECIDED else now()
    row = {"clone_id": clone.id, "isolate_id": isolate.id, "standing": standing}
    upsert(act.connection, cases, [row | {"decided_at": decided_at}])
    label_cases(act.connection, clone.site, [isolate.id])


def _take_back(act: Act, clone: Clone, isolate: Isolate, case: Case) -> None:
    """What had matched is undecided again, and the hub checks whether it still does."""
    if case.basis:
        _set_standing(act, clone, isolate, Standing.UNDECIDED)
    else:
        act.connection.execute(delete(cases).filter_by(clone_id=clone.id, isolate_id=isolate.id))
        label_cases(act.connection, clone.site, [isolate.id])
    clones.change(act.connection, clone.id, checked=0)


def _name(clone: Clone) -> str:
    return f"clone {clone.id} ({clone.name})"


def _note(act: Act, action: str, clone: Clone, about: Sequence[Isolate], **details: Any) -> None:
    also = [f"isolate {isolate.id}" for isolate in about]
    named = {"isolates": [sample_id_of(isolate) for isolate in about], **details}
    act.note(action, f"clone {clone.id}", clone.site, also=also, **named)
