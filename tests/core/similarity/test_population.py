import json
from dataclasses import replace

import numpy as np
import pytest

from maldiwatch.similarity.metric import Metric
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.similarity.population import Population
from maldiwatch.similarity.species import same_species
from maldiwatch.spectra import process, read_all
from maldiwatch_cli.simulator import SPECIES, culture


def spot(isolate, rng, shift_ppm=0.0):
    """The simulator's ions as a peak list, with a mass error that grows with mass."""
    errors = shift_ppm * isolate.mz / 7000 + rng.normal(0, 80, len(isolate.mz))
    mz = isolate.mz * (1 + errors / 1e6)
    height = isolate.abundance * rng.lognormal(0, 0.2, len(mz))
    return PeakList(np.sort(mz), height[mz.argsort()] / height.max())


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def strains(rng):
    return [culture(str(number), SPECIES[0], rng) for number in range(40)]


@pytest.fixture
def population(strains, rng):
    twice = [strain for strain in strains for _ in range(2)]
    spots = [spot(strain, rng, rng.normal(0, 500)) for strain in twice]
    return Population.fit(spots, [strain.sample_id for strain in twice])


def test_a_strain_is_found_again_on_an_instrument_that_is_far_off(population, strains, rng):
    found = np.array([population.search([spot(strain, rng, 1500)]) for strain in strains])
    assert found.argmax(axis=1).tolist() == list(range(40))
    called = population.metric.indistinguishable(found)
    assert called.diagonal().mean() >= 0.85
    assert called[~np.eye(40, dtype=bool)].mean() < 0.01


def test_every_way_to_compare_gives_the_same_figure(strains, rng):
    spots = [spot(strain, rng) for strain in strains]
    population = Population.fit(spots, [number // 2 for number in range(40)])
    kept = Metric.from_dict(json.loads(json.dumps(population.metric.to_dict())))
    searched = population.search(spots[:2])[3]
    assert population.pairwise([3, 0])[0, 1] == pytest.approx(searched, abs=1e-5)
    assert kept.similarities(spots[:2], [spots[6:8]]) == pytest.approx([searched], abs=1e-5)


@pytest.mark.parametrize("count", [1, 2, 5, 20])
def test_without_replicates_there_is_a_ranking_and_no_call(strains, rng, count):
    population = Population.fit([spot(strain, rng) for strain in strains[:count]])
    index = [spot(strains[0], rng, 800)]
    assert population.search(index).argmax() == 0
    assert not population.metric.indistinguishable(population.search(index)).any()


def test_copies_of_a_file_are_no_replicates(strains, rng):
    spots = [spot(strain, rng) for strain in strains]
    assert Population.fit(spots * 2, [*range(40)] * 2).metric.threshold is None


def test_a_clone_is_counted_and_its_own_peak_is_named(strains, rng):
    first = strains[0]
    clone = replace(first, mz=np.r_[first.mz, 14_000], abundance=np.r_[first.abundance, 2])
    cultures = [clone] * 6 + strains[1:]
    spots = [spot(each, rng) for each in cultures for _ in range(2)]
    population = Population.fit(spots, [number // 2 for number in range(len(spots))])

    called = population.metric.indistinguishable(population.search(spots[:2]))
    assert np.flatnonzero(called).tolist() == [*range(6)]
    marker = population.distinguishing_peaks(range(6))[0]
    assert (marker.mz, marker.first, marker.second) == pytest.approx((14_000, 1, 0), rel=3e-4)
    (only,) = population.metric.differences([spot(first, rng), spot(first, rng)], spots[:2])
    assert (only.mz, only.first, only.second) == pytest.approx((14_000, 0, 1), rel=3e-4)


def test_species_are_told_from_the_spectra_alone(strains, rng):
    others = [spot(culture("", species, rng), rng, 1000) for species in SPECIES]
    assert same_species([spot(strains[0], rng)], others).tolist() == [True, False, False, False]


def test_real_rows_of_one_species_are_seldom_put_in_another(data):
    table = np.loadtxt(data / "labelled/wang2021-mrsa/test.csv.xz", str, delimiter=",", skiprows=1)
    rows = [PeakList.of_row(row) for row in table[:300, :268].astype(float)]
    assert np.mean([same_species([index], rows) for index in rows[:20]]) > 0.9


def test_a_clone_that_fills_the_population_is_still_told_from_the_rest(strains, rng):
    spots = [spot(each, rng) for each in [strains[0]] * 60 + strains[1:9]]
    found = Population.fit(spots).search([spot(strains[0], rng)])
    assert found[:60].min() > found[60:].max() + 0.2


def test_different_real_isolates_under_one_id_set_no_threshold(unpacked):
    spectra = read_all(unpacked("klebsiella-plate"))
    spots = [PeakList.of(process(spectrum)) for spectrum in spectra if not spectrum.flat]
    assert Population.fit(spots, [n // 2 for n in range(len(spots))]).metric.threshold is None


def test_a_root_taken_before_changes_nothing(population, strains, rng):
    peaks = spot(strains[0], rng)
    rooted = replace(peaks, height=np.sqrt(peaks.height))
    assert population.search([rooted]) == pytest.approx(population.search([peaks]), abs=0.02)
