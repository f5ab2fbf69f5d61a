"""Bytes in, spectra out: Bruker fid, mzXML, mzML and text."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.files import acqu
from maldiwatch.files.acquisition import Acquisition
from maldiwatch.files.folders import collect, find, format_of, unfinished, unsupported
from maldiwatch.files.sample_ids import exported_sample
from maldiwatch.files.spots import spot_in_path
from maldiwatch.spectra.readers.bruker.fid import origin_of_fid, read_fid
from maldiwatch.spectra.spectrum import Origin, Spectrum

__all__ = ["read", "read_all", "read_file", "read_scans"]


def read_scans(acquisition: Acquisition) -> list[Spectrum | Refusal]:
    """Each scan in the file's order, or why it was refused. A fault of the whole file is raised."""
    if refusal := unsupported(acquisition):
        raise refusal
    if reason := unfinished(acquisition):
        raise Refusal("truncated", reason)
    # A Bruker laboratory never pays for importing the other readers.
    match format_of(acquisition):
        case "fid":
            return [read_fid(acquisition)]
        case "xml":
            from maldiwatch.spectra.readers.xml.exports import read_export

            return read_export(acquisition)
        case "text":
            from maldiwatch.spectra.readers.text.layouts import read_text

            return [read_text(acquisition)]


def origin_of_refused(acquisition: Acquisition) -> Origin:
    """What a whole parameter file and the path still say of a file that cannot be read."""
    path, whole = acquisition.path, acqu.is_whole(acquisition.parameters)
    origin = origin_of_fid(acquisition if whole else replace(acquisition, parameters=b""))
    sample_id = origin.sample_id or exported_sample(path)
    return replace(origin, sample_id=sample_id, spot=origin.spot or spot_in_path(path))


def read(path: str | Path, scan: int | None = None) -> Spectrum:
    """Read one spectrum, with its m/z axis calibrated and its intensities as stored.

    Args:
        path: A Bruker fid, an mzXML, mzML or text file, or a folder that holds just one.
        scan: Which of the file's scans, counted from 0. Needed if it has several.

    Raises:
        Refusal: The file is damaged, unfinished or no spectrum.
        UsageError: The path holds no spectrum, or several and none is named.

    Example:
        >>> spectrum = read("spectra/species1/0_F10/1")
        >>> spectrum.origin.spot
        'F10'
    """
    file = path if os.path.isfile(path) else _only_file(path)  # noqa: PTH113
    scans = read_file(file)
    if scan is None and len(scans) > 1:
        raise UsageError(f"{file} holds {len(scans)} scans: name one")
    if not 0 <= (scan or 0) < len(scans):
        raise UsageError(f"{file} has no scan {scan}: the last is {len(scans) - 1}")
    return _spectrum(file, scans[scan or 0])


def read_all(paths: str | Path | Iterable[str | Path]) -> Iterator[Spectrum]:
    """Read every scan, flat ones included, one file at a time.

    Args:
        paths: One or more files or folders. Folders are searched to any depth.

    Raises:
        Refusal: On reaching the first file or scan that cannot be read.

    Example:
        >>> spectra = [each for each in read_all("spectra") if not each.flat]
    """
    files = find([paths] if isinstance(paths, str | Path) else paths)
    return (_spectrum(file, scan) for file in files for scan in read_file(file))


def read_file(file: str | Path) -> list[Spectrum | Refusal]:
    """As `read_scans`, from disk, and with a fault of the whole file as the only item."""
    try:
        return read_scans(collect(file))
    except Refusal as refusal:
        return [refusal]


def _only_file(path: str | Path) -> Path:
    files = find([path])
    file = next(files, None)
    if file is None or next(files, None):
        raise UsageError(f"{path} holds {'several spectra: name one' if file else 'no spectra'}")
    return file


def _spectrum(file: str | Path, scan: Spectrum | Refusal) -> Spectrum:
    if isinstance(scan, Refusal):
        raise Refusal(scan.code, f"{file}: {scan.reason}")
    return scan
