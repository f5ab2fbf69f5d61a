"""Looks for a marker's peak, once its landmarks have shown the organism and the mass error."""

import math
from typing import NamedTuple

import numpy as np

from maldiwatch.models.calls import Decision, no_call, not_applicable
from maldiwatch.models.card import Card, Marker
from maldiwatch.spectra.alignment.landmarks import MIN_SNR
from maldiwatch.spectra.alignment.warps import PPM
from maldiwatch.spectra.peaks import Peaks
from maldiwatch.spectra.spectrum import Floats

NEEDED_SHARE = 2 / 3
"""Of the landmarks. A related genus shares up to half."""
SPREAD_PPM = 500
"""How far a landmark's error may lie from the one that they have in common."""
MAX_ERROR_PPM = 1500
"""An error this large is seldom even, so the landmarks do not show what it is at the marker."""
REACH_PPM = 5000
"""Up to here, a spectrum is still told from another organism's."""


class Finding(NamedTuple):
    objection: Decision | None = None
    """Why the spectrum cannot show whether the peak is there."""
    shift_ppm: float | None = None
    found: bool = False


def find_marker(card: Card, peaks: Peaks) -> Finding:
    marker = card.marker
    assert marker is not None
    met, errors = _meet(np.array(marker.landmarks), peaks.mz[peaks.snr >= MIN_SNR])
    if len(met) < math.ceil(NEEDED_SHARE * len(marker.landmarks)):
        shown = f"{len(met)} of that species' {len(marker.landmarks)} landmark peaks"
        return Finding(not_applicable("novel", f"unlike {card.organism}: it shows {shown}"))
    shift, doubt = _error_at(marker, met, errors)
    if abs(errors).max() > MAX_ERROR_PPM or doubt * PPM * marker.mz > marker.tolerance / 2:
        reason = (
            f"a mass error of {errors.min():.0f} to {errors.max():.0f} ppm is too large to tell "
            "the marker from its neighbours: calibrate, and shoot again"
        )
        return Finding(no_call("mass_error", reason), shift)
    inside = abs(peaks.mz / (1 + shift * PPM) - marker.mz) <= marker.tolerance
    return Finding(None, shift, bool((peaks.snr[inside] >= marker.snr).any()))


def _meet(landmarks: Floats, peaks: Floats) -> tuple[Floats, Floats]:
    """The most landmarks that one shift brings a peak to, and the error of each in ppm."""
    errors = (peaks / landmarks[:, None] - 1) / PPM
    which, peak = np.nonzero(abs(errors) <= REACH_PPM)
    errors = errors[which, peak]
    if not len(errors):
        return errors, errors
    # Each pair's error is tried as the shift. A landmark takes the peak that is nearest to it.
    gaps = np.full((len(landmarks), len(errors)), np.inf)
    np.minimum.at(gaps, which, abs(errors[:, None] - errors))
    votes = (gaps <= SPREAD_PPM).sum(axis=0) - gaps.clip(0, SPREAD_PPM).mean(axis=0) / SPREAD_PPM
    best = int(votes.argmax())
    taken = abs(errors - errors[best]) <= np.minimum(gaps[which, best], SPREAD_PPM)
    return landmarks[which[taken]], errors[taken]


def _error_at(marker: Marker, landmarks: Floats, errors: Floats) -> tuple[float, float]:
    """By a line through the errors, level beyond the outer landmarks, and their scatter on it."""
    offsets = landmarks - landmarks.mean()
    slope = offsets @ errors / (offsets @ offsets)
    at = np.clip(marker.mz, landmarks.min(), landmarks.max()) - landmarks.mean()
    return float(errors.mean() + slope * at), float((errors - slope * offsets).std())
