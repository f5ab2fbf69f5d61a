from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from maldiwatch.clusters import scan
from support.samples import outbreaks
from support.samples.outbreaks import BEFORE, cases_until_signal, signals


@pytest.fixture
def sets(data):
    return outbreaks.christner(data)


@pytest.fixture
def rng():
    return np.random.default_rng(2000)


@pytest.mark.parametrize("days", [14, 365])
def test_an_outbreak_is_signalled_at_any_workload(sets, days, rng):
    assert 4 <= cases_until_signal(outbreaks.outbreak(sets, days, rng)) <= 7


def test_a_cluster_goes_on_growing_once_its_pattern_is_common(sets, rng):
    arrivals = outbreaks.outbreak(sets, 60, rng, cases=30)
    *_, (_, (members,)) = outbreaks.replay(arrivals, BEFORE)
    related = {number for number, arrival in enumerate(arrivals) if arrival.of_outbreak}
    assert len(members & related) >= 0.8 * len(members | related)


@pytest.mark.parametrize(
    ("decoy", "options"),
    [
        (outbreaks.endemic, ()),
        (outbreaks.one_patient, ()),
        (outbreaks.contaminated, ("plate",)),
        (outbreaks.contaminated, ("day",)),
        (outbreaks.changed, ("calibration", 0.1)),
        (outbreaks.changed, ("instrument", 0.1)),
    ],
)
def test_a_decoy_is_no_cluster(sets, decoy, options, rng):
    assert not signals(decoy(sets, 60, rng, *options)[:165], BEFORE)


def test_nothing_is_rare_in_a_species_that_is_new_to_the_site(sets, rng):
    assert not signals(outbreaks.outbreak(sets, 60, rng, before=20)[:60])


def test_patients_who_are_months_apart_are_no_cluster(sets, rng):
    arrivals = outbreaks.dated([*sets[0][:100], *sets[1][:4]], 60, rng)
    for days, expected in ((7, True), (50, False)):
        later = [
            replace(arrival, at=arrivals[99].at + timedelta(days * n), plate=-n)
            for n, arrival in enumerate(arrivals[100:], 1)
        ]
        assert signals([*arrivals[:100], *later], 100) == expected


def test_history_beyond_the_dendrogram_shows_what_is_common(sets, rng, monkeypatch):
    monkeypatch.setattr(scan, "IN_TREE", 100)
    recent = outbreaks.outbreak(sets, 60, rng)
    assert signals(recent, BEFORE)
    assert not signals(outbreaks.dated([*sets[1][:20], *recent], 60, rng), BEFORE + 20)
