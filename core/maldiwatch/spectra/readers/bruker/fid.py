"""Bruker flex: a `fid` of 32-bit counts, described by the `acqu` beside it."""

import hashlib
from typing import Literal

import numpy as np

from maldiwatch.errors import Refusal
from maldiwatch.files import acqu
from maldiwatch.files.acquisition import Acquisition
from maldiwatch.files.last_calibration import last_calibration
from maldiwatch.files.sample_ids import identify, name_or_none
from maldiwatch.spectra.readers.bruker.calibration import calibration_of, mass_axis
from maldiwatch.spectra.readers.limits import check_points
from maldiwatch.spectra.readers.metadata import time_or_none
from maldiwatch.spectra.spectrum import Origin, Spectrum

_COUNT_TYPES: dict[str | None, str] = {"0": "<i4", "1": ">i4"}
_POLARITIES: dict[str | None, Literal["positive", "negative"]] = {"1": "positive", "0": "negative"}
_MODES: dict[str | None, Literal["linear", "reflector"]] = {"0": "linear", "1": "reflector"}


def read_fid(acquisition: Acquisition) -> Spectrum:
    data, parameters = acquisition.data, acquisition.parameters
    if (kind := acqu.text(parameters, "SPType")) not in (None, "0"):
        what = "a LIFT (MS/MS) fragment spectrum" if kind == "2" else "not an ordinary spectrum"
        raise Refusal("unsupported", f"this is {what} (SPType {kind:.20})")
    points = acqu.number(parameters, "TD")
    check_points(points)
    if len(data) != 4 * points or len(data) % 4:
        raise Refusal(
            "corrupt",
            f"the fid has {len(data)} bytes, which is not 4 for each of {points:.15g} points",
        )
    count_type = _COUNT_TYPES.get(acqu.text(parameters, "BYTORDA"))
    if count_type is None:
        raise Refusal("corrupt", "the byte order is unknown: BYTORDA is neither 0 nor 1")
    return Spectrum(
        mass_axis(calibration_of(parameters), int(points)),
        np.frombuffer(data, count_type).astype(np.float64),
        origin=origin_of_fid(acquisition),
    )


def origin_of_fid(acquisition: Acquisition) -> Origin:
    parameters, sample = acquisition.parameters, identify(acquisition)
    serial = acqu.text(parameters, "InstrID")
    return Origin(
        path=acquisition.path,
        instrument=None if serial == "0" else name_or_none(serial),
        acquired_at=time_or_none(acqu.text(parameters, "AQ_DATE")),
        sample_id=sample.id,
        sample_type=sample.type,
        run=sample.run,
        spot=name_or_none(acqu.text(parameters, "SPOTNO") or acqu.text(parameters, "PATCHNO")),
        polarity=_POLARITIES.get(acqu.text(parameters, "POLARI")),
        mode=_MODES.get(acqu.text(parameters, "AQOP_m")),
        fid_sha1=hashlib.sha1(acquisition.data, usedforsecurity=False).hexdigest(),
        last_calibration=last_calibration(parameters),
    )
