import numpy as np
import pytest

from maldiwatch.errors import Refusal
from maldiwatch.similarity.peak_lists import MAX_PEAKS, PeakList
from maldiwatch.spectra import Spectrum, Warp, process
from maldiwatch.spectra.processing import standard_processing


def comb(centres, heights):
    mz = np.linspace(2000, 20000, 60_000)
    signal = sum(
        h * np.exp(-0.5 * ((mz - c) / (c / 2000)) ** 2)
        for c, h in zip(centres, heights, strict=True)
    )
    return process(Spectrum(mz, signal))


def test_heights_are_on_the_detectors_scale_and_masses_follow_the_warp():
    processed = comb([4000, 5000, 6000], [10_000, 2500, 400])
    peaks = PeakList.of(processed, Warp(shifts=np.array([1000.0])))
    assert peaks.mz == pytest.approx(np.array([4000, 5000, 6000]) / 1.001, abs=0.3)
    assert peaks.height == pytest.approx([1, 0.25, 0.04], rel=0.15)


def test_the_tallest_peaks_are_stored_in_600_bytes_and_come_back():
    centres = np.geomspace(2100, 19000, 160)
    listed = Spectrum(centres, np.linspace(9000, 40, 160), centroided=True)
    peaks = PeakList.of(process(listed, standard_processing(listed)))
    stored = peaks.to_bytes()
    back = PeakList.from_bytes(stored)
    assert peaks.mz.tolist() == centres[:MAX_PEAKS].tolist()
    assert len(stored) <= 600
    assert back.mz == pytest.approx(peaks.mz, rel=20e-6)
    assert back.height == pytest.approx(peaks.height, rel=1e-3)


@pytest.mark.parametrize("count", [0, 1])
def test_lists_without_a_span_come_back(count):
    peaks = PeakList(np.full(count, 5000.0), np.ones(count))
    assert PeakList.from_bytes(peaks.to_bytes()).mz.tolist() == [5000] * count


def test_the_first_format_opens_and_a_newer_one_is_refused():
    stored = bytes.fromhex("01 0000fa44 0000fa45 0000003c 00800038 ffff0034")
    peaks = PeakList.from_bytes(stored)
    assert peaks.mz == pytest.approx([2000, 4000, 8000], abs=0.1)
    assert peaks.height.tolist() == [1, 0.5, 0.25]
    with pytest.raises(Refusal, match="upgrade"):
        PeakList.from_bytes(b"\2" + stored[1:])


def test_a_row_keeps_the_columns_that_hold_a_peak():
    named = PeakList.of_row([2, 0, 4], np.array([5000.0, 4000.0, 3000.0]))
    assert (named.mz.tolist(), named.height.tolist()) == ([3000, 5000], [1, 0.5])
    assert PeakList.of_row([2, 0, 4]).mz.tolist() == [1, 3]
