"""Decides what a second copy of a spot means: a correction, an old message, or a doubt.

No clock decides it. The agent gives each name that it knows a spot by a random key, and sends the
keys so far, so a copy whose key is known is old news. Any other corrects the name only if its agent
saw the spot leave the folder that the hub has it in. Else nobody can tell which name is right: the
ledger was lost, say, or the folder was copied. The spot is then held, which withdraws its report.
An archive files its copies under any name, so backfill from another run's folder is only noted.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, Text, select

from maldiwatch.files.sample_ids import filed_under
from maldiwatch.files.shots import is_fid
from maldiwatch.isolates.lifecycle import TWO_SAMPLE_IDS
from maldiwatch.results import Result
from maldiwatch.store import audit
from maldiwatch.store.columns import now
from maldiwatch.store.reporting import outbox
from maldiwatch.store.spectra import records
from maldiwatch.store.spectra.isolates import get_isolate
from maldiwatch.store.spectra.records import Record, Role, results
from maldiwatch_hub.intake import placement
from maldiwatch_hub.intake.identity import Identity, identify
from maldiwatch_hub.reporting.updating import update_isolates
from maldiwatch_hub.settings import SiteSettings

OVERTAKING = timedelta(hours=1)
"""How long after a spot's first result an earlier message about it is still expected."""

# With a limit, PostgreSQL looks each spot up in the audit trail's index, and never reads it whole.
_A_RENAME = (
    select(audit.audit.c.id)
    .filter_by(action="rename", subject="result " + results.c.id.cast(Text))
    .limit(1)
)
_CORRECTED = results.c.assigned_id.is_not(None) | _A_RENAME.scalar_subquery().is_not(None)


def weigh_copy(connection: Connection, site: SiteSettings, result_id: int, copy: Result) -> None:
    record = records.get_record(connection, result_id)
    known = _namings(record)
    if _namings(copy)[-1] in known:
        return
    records.change(connection, record.id, namings=list(dict.fromkeys([*known, *_namings(copy)])))
    if not (copy.sample_id or copy.renamed_from) or _is_nameless_in_place(record, copy):
        return
    sure, differs = _is_correction(record, copy), copy.sample_id != record.sample_id
    if _was_overtaken(record, copy) or (not sure and copy.backfill and copy.run != record.run):
        if differs:
            _note(connection, "other_name", record, after=copy.sample_id, path=copy.path)
    elif sure or differs:
        _rename(connection, site, record, copy, sure)


def follow_twins(
    connection: Connection, site: SiteSettings, new: Sequence[tuple[int, Result]]
) -> None:
    """An export or fid that comes late states the id that its shot had before a correction."""
    late = defaultdict(list)
    for key, result in new:
        if result.outcome == "read":
            late[result.fid_sha1].append(key)
    query = select(results).where(
        results.c.fid_sha1.in_(late), results.c.id.not_in([key for key, _ in new]), _CORRECTED
    )
    for twin in connection.execute(query).all():
        for key in late[twin.fid_sha1]:
            _follow(connection, site, records.get_record(connection, key), twin)


def _follow(connection: Connection, site: SiteSettings, record: Record, twin: Record) -> None:
    is_twin = twin.site == record.site and is_fid(twin) != is_fid(record)
    leads = twin.assigned_id or is_fid(twin)
    if is_twin and leads and twin.isolate_id not in (None, record.isolate_id):
        sample_id = twin.assigned_id or twin.sample_id
        identity = identify(site, records.to_result(record), sample_id)
        joined = placement.move(connection, site, record, identity, assigned_id=sample_id)
        _note(connection, "rename", record, joined, before=record.sample_id, after=sample_id)


def retrace(connection: Connection, site: SiteSettings, result_id: int, result: Result) -> None:
    """For a spot that arrives renamed. A database that was lost may have reported its old names.

    So after a restore it is taken through each, and what that would have said is withdrawn.
    """
    record = records.get_record(connection, result_id)
    _note(connection, "rename", record, before=result.renamed_from[-1], after=result.sample_id)
    named_by_files = is_fid(record) and not (site.path_pattern or record.assigned_id)
    if not (named_by_files and outbox.is_catching_up(connection, record.site)):
        return
    for name in (*result.renamed_from, result.sample_id):
        identity = identify(site, replace(result, sample_id=name))
        joined = placement.move(connection, site, record, identity)
        record = records.get_record(connection, result_id)
        if joined and name != result.sample_id:
            update_isolates(connection, {record.site: site}, [get_isolate(connection, joined)])


def is_in_doubt(connection: Connection, record: Record) -> bool:
    """Whether the id that its files now state is only one of two."""
    renames = [e for e in audit.history(connection, f"result {record.id}") if e.action == "rename"]
    return bool(renames) and renames[-1].details.get("held") == TWO_SAMPLE_IDS


def _namings(copy: Result | Record) -> Sequence[str]:
    """An agent of version 0.1 sends none, but the time of sending is unlike any other."""
    return copy.namings or [repr(copy.sent_at)]


def _is_nameless_in_place(record: Record, copy: Result) -> bool:
    """Its run file could not be read just then."""
    return not copy.sample_id and filed_under(copy.path) == filed_under(record.path)


def _was_overtaken(record: Record, copy: Result) -> bool:
    """Whether an agent of version 0.1 sent this before the stored one, by a clock that held."""
    in_order = (copy.written_at or 0) <= (copy.sent_at or 0) < (record.sent_at or 0)
    recent = now() - record.received_at < OVERTAKING
    return not copy.namings and in_order and recent and record.search_key is not None


def _is_correction(record: Record, copy: Result) -> bool:
    if record.backfill or filed_under(record.path) in copy.renamed_from:
        return True
    later = not copy.namings and (copy.sent_at or 0) > (record.sent_at or 0)
    return not copy.backfill and (later or record.search_key is None)


def _rename(
    connection: Connection, site: SiteSettings, record: Record, copy: Result, sure: bool
) -> None:
    # A run's own files may name it late. A folder that is moved or copied stays on its plate.
    if copy.run != record.run and copy.path == record.path:
        record = placement.change_run(connection, record, copy.run)
    names = {name: getattr(copy, name) for name in ("path", "sample_id", "sample_type", "sent_at")}
    before = records.to_result(record)
    after = replace(before, **names)
    old, new = identify(site, before), identify(site, after)
    if old == new or (not sure and old.name and _meaning(old) == _meaning(new)):
        records.change(connection, record.id, **names)
        return
    if record.assigned_id:
        assigned = identify(site, after, record.assigned_id)
        if new.hold or _meaning(new) == _meaning(assigned):
            new = assigned
        else:
            new = Identity(new.role, new.sample_id, hold="disputed_sample_id")
    elif not sure and Role.SAMPLE in (old.role, new.role):
        new = Identity(old.role, new.sample_id, hold=TWO_SAMPLE_IDS)
    for export in _exports_of(connection, record):
        placement.move(connection, site, export, new, sample_id=copy.sample_id)
    joined = placement.move(connection, site, record, new, **names)
    change = {"before": old.sample_id, "after": new.sample_id, "held": new.hold}
    _note(connection, "rename", record, joined, **change)


def _meaning(identity: Identity) -> tuple[Role, tuple[str, str] | None]:
    return identity.role, identity.name and (identity.name.accession, identity.name.number)


def _exports_of(connection: Connection, record: Record) -> list[Record]:
    """An export states the id that its fid had, and would keep that id's report standing."""
    if not (record.isolate_id and record.fid_sha1 and record.outcome == "read" and is_fid(record)):
        return []
    twins = select(results).filter_by(isolate_id=record.isolate_id, fid_sha1=record.fid_sha1)
    return [twin for twin in connection.execute(twins) if not is_fid(twin)]


def _note(
    connection: Connection,
    action: str,
    record: Record,
    joined: int | None = None,
    **details: Any,
) -> None:
    audit.note(
        connection,
        audit.SYSTEM,
        action,
        f"result {record.id}",
        site=record.site,
        also=[f"isolate {key}" for key in (record.isolate_id, joined) if key],
        acquisition=record.acquisition,
        **details,
    )
