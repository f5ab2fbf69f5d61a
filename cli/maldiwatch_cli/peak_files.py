"""The peak lists in files: one for each spectrum or table row, and which are of one isolate."""

import re
import statistics
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from maldiwatch.errors import Refusal
from maldiwatch.files.folders import find
from maldiwatch.models.rows import column_mz, read_features, values
from maldiwatch.models.scoring import assess
from maldiwatch.models.scoring.row_scoring import ID_COLUMNS
from maldiwatch.models.views import Sight
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.similarity.replicates import MIN_REPLICATED
from maldiwatch.spectra.processing import standard_processing
from maldiwatch.spectra.quality.measures import MIN_PEAKS
from maldiwatch.spectra.readers import read_file
from maldiwatch.spectra.spectrum import Origin, Spectrum
from maldiwatch.tables import Table
from maldiwatch_cli.parallel import map_files
from maldiwatch_trainer.datasets.columns import names_isolates, spans_isolates
from maldiwatch_trainer.datasets.grouping import (
    Clue,
    Texts,
    column_clues,
    group_rows,
    sample_clue,
)
from maldiwatch_trainer.datasets.reading.feature_columns import find_features
from maldiwatch_trainer.datasets.tasks import Task

MIN_COLUMNS = 20
"""A peak list with all that its software says of each peak has fewer."""
_CELL = re.compile(rb"[^\s,;|]+")
_ONE_CLASS = Task("", "clone", ("",), positive="")


@dataclass(frozen=True, eq=False)
class Entry:
    """A spectrum or a table's row. It has peaks, or else a reason."""

    origin: Origin
    peaks: PeakList | None = None
    reason: str | None = None
    damaged: bool = False
    headings: tuple[str, ...] = ()
    """Of a table's columns of measurements."""
    names: Mapping[str, str] = field(default_factory=dict)
    """The cells of a row that name its isolate."""


def read_entries(paths: Sequence[Path]) -> list[Entry]:
    return list(chain.from_iterable(map_files(_read, find(paths))))


def match_columns(index: Sequence[Entry], entries: Sequence[Entry]) -> list[Entry]:
    """Put the entries on the axis of the index, which is usable, or say why one cannot be."""
    own = index[0].headings
    numbered = _is_numbered(own)
    places = {name: place for place, name in enumerate(own, 1)}
    layouts = {id(entry.headings): entry.headings for entry in entries}
    others = {key: names for key, names in layouts.items() if names != own}
    kinds = {key: _is_numbered(names) for key, names in others.items()}

    def match(entry: Entry) -> Entry:
        if entry.peaks is None or id(entry.headings) not in others:
            return entry
        if not (numbered or kinds[id(entry.headings)]):
            return replace(entry, peaks=replace(entry.peaks, binned=False))
        if set(entry.headings) != set(own):
            reason = "it cannot be compared with the index: they need the same columns, or m/z"
            return replace(entry, peaks=None, reason=reason)
        columns = np.array([places[entry.headings[int(at) - 1]] for at in entry.peaks.mz], float)
        return replace(entry, peaks=PeakList.of_row(entry.peaks.height, columns))

    return [match(entry) for entry in entries]


def group_replicates(entries: Sequence[Entry]) -> list[int]:
    """Each entry's isolate, by the clues that training goes by."""
    if not entries:
        return []
    origins, labels = [entry.origin for entry in entries], np.zeros(len(entries), np.intp)
    clues = [
        Clue(name, _texts([entry.names.get(name) for entry in entries]))
        for name in dict.fromkeys(name for entry in entries for name in entry.names)
    ]
    ids = _texts([origin.sample_id for origin in origins])
    spots = _texts([o.sample_id and o.spot and repr((o.run, o.sample_id, o.spot)) for o in origins])
    if not clues and (samples := sample_clue(ids, spots, labels, _ONE_CLASS)).binding:
        clues.append(samples)
    files = _texts([None if e.headings or e.origin.sample_id else e.origin.path for e in entries])
    if any(files):
        stems = column_clues({"path": files}, labels, _ONE_CLASS)
        clues += [clue for clue in stems if clue.name != "path"]
    return list(group_rows([*clues, Clue("spot", spots)], labels, fewest=0).groups.tolist())


def choose_batches(entries: Sequence[Entry], isolates: Sequence[int]) -> Sequence[Hashable]:
    """Days, if enough isolates were measured on several. Else spots, which outrank their shots."""
    origins = [entry.origin for entry in entries]
    days = [(o.instrument, o.acquired_at and o.acquired_at.date()) for o in origins]
    counts = np.bincount([isolate for isolate, _ in set(zip(isolates, days, strict=True))] or [0])
    return days if (counts > 1).sum() >= MIN_REPLICATED else [(o.run, o.spot) for o in origins]


def _texts(cells: Sequence[str | None]) -> Texts:
    return np.array([cell or "" for cell in cells], object)


def _is_numbered(headings: tuple[str, ...]) -> bool:
    return bool(np.isnan(column_mz(headings)).any())


def _read(path: Path) -> list[Entry]:
    name = path.absolute().as_posix()
    if _may_be_table(path):
        try:
            table = read_features(path.absolute())
            if len(features := find_features(table)) >= MIN_COLUMNS and table.rows:
                return list(_rows(table, features, name))
        except Refusal as refusal:
            if refusal.code != "no_features":
                return [_refused(Origin(path=name), refusal)]
    return [
        _refused(Origin(path=name, scan=number), scan)
        if isinstance(scan, Refusal)
        else _of_spectrum(scan, replace(scan.origin, path=name, scan=number))
        for number, scan in enumerate(read_file(path))
    ]


def _may_be_table(path: Path) -> bool:
    """The text reader would take a table's first two columns for m/z and intensity."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return path.suffix.lower() in (".xlsx", ".xz", ".gz")
    try:
        with path.open("rb") as file:
            lines = [line for line in file.read(1 << 16).splitlines()[:21] if line.strip(b"\0")]
    except OSError:
        return False
    widths = [len(_CELL.findall(line)) for line in lines]
    return statistics.median_high(widths or [0]) >= MIN_COLUMNS


def _refused(origin: Origin, refusal: Refusal) -> Entry:
    """A folder often holds a table of labels too, which is no loss."""
    no_data = refusal.code == "unsupported" and str(origin.path).endswith(".csv")
    return Entry(origin, reason=refusal.reason, damaged=not no_data)


def _of_spectrum(spectrum: Spectrum, origin: Origin) -> Entry:
    sight = Sight(spectrum)
    if fault := assess(sight)[1]:
        return Entry(origin, reason=fault.reason)
    return Entry(origin, PeakList.of(sight.processed(standard_processing(spectrum))[0]))


def _rows(table: Table, features: Sequence[int], path: str) -> Iterator[Entry]:
    headings = tuple(table.columns[at] for at in features)
    mz, named = column_mz(headings), table.find(*ID_COLUMNS)
    others = {table.columns[at]: at for at in sorted({*range(len(table.columns))} - {*features})}
    naming = {n: at for n, at in others.items() if names_isolates(n) and not spans_isolates(n)}
    for number, (row, cells) in enumerate(zip(table.rows, _numbers(table, features), strict=True)):
        sample = None if named is None else row.cells[named] or None
        origin = Origin(path=path, scan=number, sample_id=sample)
        if isinstance(cells, Refusal):
            yield _refused(origin, cells)
        elif len(peaks := PeakList.of_row(cells, mz)) < MIN_PEAKS:
            yield Entry(origin, reason=f"the row has only {len(peaks)} peaks")
        else:
            names = {name: row.cells[at] for name, at in naming.items()}
            yield Entry(origin, peaks, headings=headings, names=names)


def _numbers(table: Table, features: Sequence[int]) -> list[np.ndarray | Refusal]:
    """Halve the table until each bad row is alone, so that it costs no other."""
    try:
        return list(values(table, features))
    except Refusal as refusal:
        if len(table.rows) == 1:
            return [refusal]
    half = len(table.rows) // 2
    parts = table.rows[:half], table.rows[half:]
    return [cells for rows in parts for cells in _numbers(replace(table, rows=rows), features)]
