"""Replays of Christner's isolates as a site's arrivals, with an outbreak or a decoy among them."""

import functools
import lzma
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np

from maldiwatch.clusters.cases import Case
from maldiwatch.clusters.surveillance import Surveillance
from maldiwatch.similarity.peak_lists import PeakList

BEFORE, SHARE, CASES = 120, 1 / 6, 7
START = datetime(2026, 1, 5, tzinfo=UTC)
PLATES_A_DAY = 2


@dataclass(frozen=True)
class Arrival:
    peaks: PeakList
    of_outbreak: bool
    at: datetime = START
    patient: object = None
    plate: object = None
    instrument: str = "a"


@functools.cache
def christner(data):
    """The unrelated isolates, and the outbreak's."""
    folder = data / "labelled" / "christner2014-stec"
    with lzma.open(folder / "matrix.tsv.xz") as file:
        mz, *rows = np.loadtxt(file)
    status = np.loadtxt(folder / "labels.csv", str, delimiter=",", skiprows=1, usecols=3)
    return tuple(
        [
            Arrival(PeakList.of_row(rows[at], mz), kind == "orec")
            for at in np.flatnonzero(status == kind)
        ]
        for kind in ("norec", "orec")
    )


def shuffled(arrivals, rng):
    return [arrivals[at] for at in rng.permutation(len(arrivals))]


def dated(arrivals, days, rng):
    """At random times of the working day, 190 in so many days. Each is another patient's."""
    dates = []
    for number, moment in enumerate(rng.exponential(days / 190, len(arrivals)).cumsum()):
        at = START + timedelta(days=int(moment), hours=8 + 10 * (moment % 1))
        dates.append({"at": at, "patient": number, "plate": int(moment * PLATES_A_DAY)})
    return [replace(arrival, **its) for arrival, its in zip(arrivals, dates, strict=True)]


def background(sets, days, rng):
    return dated(shuffled(sets[0], rng), days, rng)


def outbreak(sets, days, rng, before=BEFORE, cases=CASES):
    """After the first isolates, each is the outbreak's with a chance of one in six."""
    unrelated, related = (shuffled(each, rng) for each in sets)
    arrivals, rest, related = unrelated[:before], unrelated[before:], related[:cases]
    while related and (rest or cases == CASES):
        arrivals.append(related.pop() if rng.random() < SHARE or not rest else rest.pop())
    return dated(arrivals, days, rng)


def endemic(sets, days, rng):
    return outbreak(sets, days, rng, before=0, cases=100)[:190]


def one_patient(sets, days, rng):
    return [replace(a, patient="one") if a.of_outbreak else a for a in outbreak(sets, days, rng)]


def contaminated(sets, days, rng, by="plate"):
    """Eight more specimens on one plate, or on two plates of a day, give one strain."""
    arrivals = background(sets, days, rng)
    at = int(rng.integers(BEFORE, 170))
    plates = [arrivals[at].plate, arrivals[at].plate if by == "plate" else "another"]
    arrivals[at:at] = [
        replace(extra, at=arrivals[at].at, patient=-n, plate=plates[n % 2])
        for n, extra in enumerate(shuffled(sets[1], rng)[:8], 1)
    ]
    return arrivals


def changed(sets, days, rng, what, size):
    """From some time on, the response to each mass changes, and a share of peaks is misplaced."""
    arrivals, first = background(sets, days, rng), int(rng.integers(BEFORE, 150))
    masses = np.unique(np.concatenate([arrival.peaks.mz for arrival in arrivals]))
    gains = rng.lognormal(0, 3 * size, len(masses))
    moved = np.where(rng.random(len(masses)) < size, np.roll(masses, 1), masses)

    def distorted(arrival):
        columns = masses.searchsorted(arrival.peaks.mz)
        row = np.bincount(
            masses.searchsorted(moved[columns]), arrival.peaks.height * gains[columns], len(masses)
        )
        return replace(arrival, peaks=PeakList.of_row(row, masses))

    day = arrivals[first].at.date()
    for at, arrival in enumerate(arrivals[first:], first):
        if what == "instrument" and arrival.plate % 2:
            arrivals[at] = replace(distorted(arrival), instrument="b")
        elif what == "calibration" or (what == "days" and (arrival.at.date() - day).days < 3):
            arrivals[at] = distorted(arrival)
    return arrivals


def replay(arrivals, start=0):
    """Look after each arrival, as an idle hub does. Yields its number, and the clusters so far."""
    surveillance, known = Surveillance(), {}
    cases = [
        Case(n, a.patient, a.at, a.plate, a.instrument, lambda a=a: [a.peaks])
        for n, a in enumerate(arrivals)
    ]
    for number, case in enumerate(cases):
        if surveillance.update(cases[: number + 1], case.at) and number >= start:
            review = surveillance.review(known, case.at)
            known = {key: members | review.joining[key] for key, members in known.items()}
            known |= {len(known) + n: members for n, (members, _) in enumerate(review.new)}
            yield number, list(known.values())


def cases_until_signal(arrivals):
    """How many of the outbreak's isolates had come when a cluster was mostly of them, or None."""
    for number, clusters in replay(arrivals, BEFORE):
        if any(np.mean([arrivals[at].of_outbreak for at in members]) > 0.5 for members in clusters):
            return sum(arrival.of_outbreak for arrival in arrivals[: number + 1])
    return None


def signals(arrivals, start=0):
    return any(clusters for _, clusters in replay(arrivals, start))
