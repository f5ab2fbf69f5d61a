"""Which instrument shot a spot, and when, where its sender and its files leave that open.

One folder can hold the runs of several instruments. The first serial number keeps the sender's
name and each other is an instrument of its own, so no plate, control or chart is shared.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime

from sqlalchemy import Connection, select

from maldiwatch.results import Result
from maldiwatch.senders import Sender
from maldiwatch.store import audit
from maldiwatch.store.spectra.plates import WINDOW, plates
from maldiwatch.store.spectra.records import Record, results
from maldiwatch.store.spectra.references import references
from maldiwatch.store.spectra.serials import add_serial, instruments_by_serial

_OF_THE_SPECTRUM_ALONE = ("peak_count", "snr", "resolution", "height", "saturation")


def assign_instruments(connection: Connection, new: Sequence[Result]) -> list[Result]:
    """The results, each under the instrument that its serial number or its neighbours name."""
    senders = [Sender(result.site or "", result.instrument or "") for result in new]
    known = instruments_by_serial(connection, set(senders))
    for sender, result in zip(senders, new, strict=True):
        if result.serial and result.serial not in known[sender]:
            _add_instrument(connection, sender, result.serial, known[sender])
    assigned = []
    for sender, result in zip(senders, new, strict=True):
        serial = result.serial
        if not serial and len(known[sender]) > 1:
            serial = _serial_of_neighbours(connection, result, new, known[sender])
            serial = serial or _serial_in_use(connection, sender, known[sender])
        name = known[sender].get(serial or "", sender.instrument)
        assigned.append(result if name == sender.instrument else _moved(connection, result, name))
    return assigned


def time_of_its_run(connection: Connection, result: Result, written_at: datetime) -> datetime:
    """For a damaged file that states no time. In an old run that is copied in, it is as old."""
    neighbour = _neighbour(connection, result, [result.instrument or ""])
    if neighbour and abs(neighbour.acquired_at - written_at) > WINDOW:
        shot_at: datetime = neighbour.acquired_at
        return shot_at
    return written_at


def _add_instrument(
    connection: Connection, sender: Sender, serial: str, known: dict[str, str]
) -> None:
    if not known:
        # Results may be stored from before serial numbers were told apart.
        stored = select(results.c.serial).filter_by(**asdict(sender))
        latest = stored.where(results.c.serial.is_not(None)).order_by(results.c.id.desc()).limit(1)
        first = connection.scalar(latest.filter_by(backfill=False)) or serial
        add_serial(connection, sender, first, sender)
        known[first] = sender.instrument
    if serial not in known:
        other = sender.with_serial(serial)
        add_serial(connection, sender, serial, other)
        known[serial] = other.instrument
        reason = f"{sender.account} has sent files with another serial number"
        subject = f"instrument {other.account}"
        audit.note(
            connection, audit.SYSTEM, "add", subject, site=other.site, reason=reason, serial=serial
        )


def _serial_of_neighbours(
    connection: Connection, result: Result, batch: Sequence[Result], known: Mapping[str, str]
) -> str | None:
    """That of the fid that an export was made from, or else of the file's run."""
    sha1 = result.fid_sha1 if result.outcome == "read" else None
    for other in batch:
        related = (sha1 and other.fid_sha1 == sha1) or (result.run and other.run == result.run)
        if related and other.instrument == result.instrument and other.serial:
            return other.serial
    fid = select(results.c.serial).where(results.c.fid_sha1 == sha1, results.c.serial.in_(known))
    if sha1 and (serial := connection.scalar(fid.limit(1))):
        return str(serial)
    neighbour = _neighbour(connection, result, list(known.values()))
    return neighbour.serial if neighbour else None


def _serial_in_use(connection: Connection, sender: Sender, known: Mapping[str, str]) -> str | None:
    """That of the latest live plate. The first may be of an instrument that has been replaced."""
    live = select(plates.c.instrument).filter_by(site=sender.site, backfill=False)
    theirs = live.where(plates.c.instrument.in_(known.values()))
    name = connection.scalar(theirs.order_by(plates.c.last_at.desc()).limit(1))
    return next((serial for serial, its in known.items() if its == name), None)


def _neighbour(connection: Connection, result: Result, instruments: Sequence[str]) -> Record | None:
    """The latest spot that states its time, of those written to this run within a day of it."""
    if not (result.run and result.written_at):
        return None
    of_run = select(plates.c.id).filter_by(run=result.run, site=result.site)
    query = select(results).where(
        results.c.plate_id.in_(of_run.where(plates.c.instrument.in_(instruments))),
        results.c.stated_time.is_not(None),
        results.c.written_at.between(
            result.written_at - WINDOW.total_seconds(), result.written_at + WINDOW.total_seconds()
        ),
    )
    return connection.execute(query.order_by(results.c.id.desc()).limit(1)).first()


def _moved(connection: Connection, result: Result, instrument: str) -> Result:
    """Until it has a reference of its own, a worker measures it against its sender's."""
    own = select(references.c.id).filter_by(id=result.reference, instrument=instrument)
    if result.reference and not connection.scalar(own.limit(1)):
        quality = {name: result.quality.get(name) for name in _OF_THE_SPECTRUM_ALONE}
        result = replace(result, reference=None, quality=quality)
    return replace(result, instrument=instrument)
