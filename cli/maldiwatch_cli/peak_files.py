"""The peak lists in files: one for each spectrum or table row."""

import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from maldiwatch.errors import Refusal
from maldiwatch.files.folders import find
from maldiwatch.models.rows import column_mz, is_headerless, locate, read_features, values
from maldiwatch.models.scoring import assess
from maldiwatch.models.scoring.row_scoring import ID_COLUMNS
from maldiwatch.models.views import Sight
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.spectra.processing import standard_processing
from maldiwatch.spectra.quality.measures import MIN_PEAKS
from maldiwatch.spectra.readers import read_file
from maldiwatch.spectra.spectrum import Origin, Spectrum
from maldiwatch.tables import Table
from maldiwatch_cli.parallel import map_in_order
from maldiwatch_trainer.datasets.columns import names_isolates, spans_isolates
from maldiwatch_trainer.datasets.reading.feature_columns import find_features

MIN_COLUMNS = 20
"""A peak list with all that its software says of each peak has fewer."""
PART_ROWS = 500
_CELL = re.compile(rb"[^\s,;|]+")
_INCOMPARABLE = "it cannot be compared with the index: they need the same columns, or m/z"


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


def read_entries(paths: Sequence[Path], index: Entry | None = None) -> list[Entry]:
    """With a usable index, each entry is on its axis, or has the reason why it cannot be."""
    return list(chain.from_iterable(map_in_order(partial(_read, index=index), find(paths))))


def _is_numbered(headings: tuple[str, ...]) -> bool:
    return bool(np.isnan(column_mz(headings)).any())


def _read(path: Path, index: Entry | None) -> list[Entry]:
    name = path.absolute().as_posix()
    if _may_be_table(path):
        try:
            table = read_features(path.absolute())
            if len(features := find_features(table)) >= MIN_COLUMNS and table.rows:
                return list(_rows(table, features, name, index))
        except Refusal as refusal:
            if refusal.code != "no_features":
                return [_refused(Origin(path=name), refusal)]
    return [
        _refused(Origin(path=name, scan=number), scan)
        if isinstance(scan, Refusal)
        else _of_spectrum(scan, replace(scan.origin, path=name, scan=number), index)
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


def _of_spectrum(spectrum: Spectrum, origin: Origin, index: Entry | None) -> Entry:
    if index and _is_numbered(index.headings):
        return Entry(origin, reason=_INCOMPARABLE)
    sight = Sight(spectrum)
    if fault := assess(sight)[1]:
        return Entry(origin, reason=fault.reason)
    return Entry(origin, PeakList.of(sight.processed(standard_processing(spectrum))[0]))


def _rows(table: Table, features: list[int], path: str, index: Entry | None) -> Iterator[Entry]:
    others = {table.columns[at]: at for at in sorted({*range(len(table.columns))} - {*features})}
    naming = {n: at for n, at in others.items() if names_isolates(n) and not spans_isolates(n)}
    headings = tuple(table.columns[at] for at in features)
    binned = comparable = True
    if index and (matched := _match_columns(table, features, index)):
        features, headings = matched
    elif index:
        binned, comparable = False, not (_is_numbered(headings) or _is_numbered(index.headings))
    mz, named = column_mz(headings), table.find(*ID_COLUMNS)
    numbers = chain.from_iterable(_numbers(part, features) for part in _parts(table))
    for number, (row, cells) in enumerate(zip(table.rows, numbers, strict=True)):
        sample = None if named is None else row.cells[named] or None
        origin = Origin(path=path, scan=number, sample_id=sample)
        if isinstance(cells, Refusal):
            yield _refused(origin, cells)
        elif not comparable:
            yield Entry(origin, reason=_INCOMPARABLE)
        elif len(peaks := PeakList.of_row(cells, mz)) < MIN_PEAKS:
            yield Entry(origin, reason=f"the row has only {len(peaks)} peaks")
        else:
            names = {name: row.cells[at] for name, at in naming.items()}
            peaks = peaks if binned else replace(peaks, binned=False)
            yield Entry(origin, peaks, headings=headings, names=names)


def _match_columns(
    table: Table, features: list[int], index: Entry
) -> tuple[list[int], tuple[str, ...]] | None:
    """The columns to compare, in the index's order, and their headings. None if it has others."""
    own = index.headings
    if not (own and index.peaks):
        return None
    if is_headerless(own) or is_headerless(table.columns):
        return (features, own) if len(features) == len(own) else None
    try:
        shared = locate(table, own)
    except Refusal:
        return None
    rest = sorted({*features} - {*shared})
    every = (*own, *(table.columns[at] for at in rest))
    # An index with no zeros lists its peaks, so it lacks the rest. Otherwise they are unknown.
    if len(index.peaks) == len(own) and _is_numbered(every) == _is_numbered(own):
        return shared + rest, every
    return shared, own


def _parts(table: Table) -> list[Table]:
    """To save memory. A table with commas stays whole, as all its rows say what they mean."""
    if any("," in "".join(row.cells) for row in table.rows):
        return [table]
    starts = range(0, len(table.rows), PART_ROWS)
    return [replace(table, rows=table.rows[at : at + PART_ROWS]) for at in starts]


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
