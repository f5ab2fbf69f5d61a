"""Real spectra replayed as one instrument's stream, with faults put in, for the drift charts."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d

from maldiwatch.files.folders import collect, find
from maldiwatch.files.last_calibration import calibration_fields
from maldiwatch.models.model import Model
from maldiwatch.models.recipe import load_recipe
from maldiwatch.models.scoring import assess, predict
from maldiwatch.models.views import Sight
from maldiwatch.results import Result
from maldiwatch.spectra.quality.surveys import build_reference
from maldiwatch.spectra.readers import read, read_file
from maldiwatch.store.spectra.drift import Measure
from maldiwatch_hub.drift.masses import Founder
from maldiwatch_hub.drift.tracker import Tracker
from maldiwatch_trainer.datasets.reading.spectra import Labelled, from_acquisitions
from maldiwatch_trainer.training import train
from support.samples.distortions import drifted

FOUNDERS, REFRESH = 50, 200
"""After how many spectra the trainer builds a first reference, and refreshes it."""
FUTURE = datetime(2030, 1, 1, tzinfo=UTC)
RUN = 3
"""So many spectra in the order of shooting do not come of a shuffle."""
RECALIBRATED = {"calibrated_at": "2040-01-01T00:00:00"}


def as_shot(folder):
    """The spectra below a folder, in the order of their acquisition."""
    scans = (scan for path in find([folder]) for scan in read_file(path))
    spectra = (scan for scan in scans if not isinstance(scan, Exception))
    return sorted(spectra, key=lambda spectrum: spectrum.origin.acquired_at)


def halve_resolution(spectrum):
    """Blur by the Gaussian that doubles the width of a Gaussian peak of this spectrum's."""
    quality, _ = assess(Sight(spectrum))
    if quality is None:
        return spectrum
    where = np.log(spectrum.mz)
    grid, step = np.linspace(where[0], where[-1], 2 * len(where), retstep=True)
    sigma = np.sqrt(3) / (2.355 * quality.resolution)
    blurred = gaussian_filter1d(np.interp(grid, where, spectrum.intensity), sigma / step)
    return replace(spectrum, intensity=np.interp(where, grid, blurred))


def weaken(spectrum):
    """A fifth of the signal, as from a worn detector."""
    return replace(spectrum, intensity=spectrum.intensity / 5)


def result_of(spectrum, reference, models=()):
    """What a worker would say, less the names that the charts do not read."""
    quality, fault = assess(Sight(spectrum), reference)
    return Result(
        id="",
        path="",
        outcome="flat" if spectrum.flat else "read",
        reason_code=fault and fault.code,
        spot=spectrum.origin.spot,
        **calibration_fields(spectrum.origin.last_calibration),
        reference=reference.id,
        quality=quality.to_dict() if quality else {},
        predictions=[predict(spectrum, model) for model in models],
    )


def tracker_for(founders):
    origins = [spectrum.origin for spectrum in founders]
    return Tracker.start("", [Founder(o.spot, o.last_calibration.at.isoformat()) for o in origins])


class Replay:
    """A set of spectra, with a reference built from the first and refreshed with them all."""

    def __init__(self, spectra, founders=None, models=()):
        self.spectra, self.models = spectra, models
        self.founders = founders or spectra[:FOUNDERS]
        self.reference = build_reference(spectra, build_reference(self.founders))
        self.cards = {model.hash: model.card for model in models}
        self.stable = self.results(lambda spectrum: spectrum)

    def results(self, fault):
        return [result_of(fault(each), self.reference, self.models) for each in self.spectra]

    def tracker(self):
        return tracker_for(self.founders)

    def in_order(self, rng):
        """Round and round as they were shot, from anywhere."""
        start = rng.integers(len(self.spectra))
        return itertools.islice(itertools.cycle(range(len(self.spectra))), start, None)

    def shuffled(self, rng):
        while True:
            yield rng.integers(len(self.spectra))

    def stream(self, order, count, dates):
        """Stable results. Where a set runs on into another calibration, that is made anew.

        `dates` keeps the date that each real calibration was last given.
        """
        last, run = None, 0
        for step, number in enumerate(itertools.islice(order, count)):
            result = self.stable[number]
            real = result.calibrated_at
            if run >= RUN and real != self.stable[last].calibrated_at:
                dates[real] = (FUTURE + timedelta(hours=step)).isoformat()
            run = run + 1 if last is not None and number == (last + 1) % len(self.stable) else 0
            last = number
            yield replace(result, calibrated_at=dates.get(real, real))

    def delay(self, order, stable, faulty, measure, patience=200, **calibration):
        """How many faulty spectra raise the signal, after so many stable ones. None if none do.

        `calibration` holds the fields of a calibration that comes with the fault.
        """
        tracker, dates = self.tracker(), {}
        for result in self.stream(order, stable, dates):
            tracker.take(result, self.cards)
        for count, number in enumerate(itertools.islice(order, patience), 1):
            real = faulty[number].calibrated_at
            result = replace(
                faulty[number], **{"calibrated_at": dates.get(real, real)} | calibration
            )
            level = tracker.take(result, self.cards).get(("", measure))
            if level and level.signal:
                return count
        return None

    def false_signals(self, order, count):
        """The charts that signal at any time in a stable stream, and the tracker at its end."""
        tracker, raised = self.tracker(), set()
        for result in self.stream(order, count, {}):
            moved = tracker.take(result, self.cards)
            raised.update(key for key, level in moved.items() if level.signal)
        return raised, tracker


def mixture(folders, rng):
    """A replay of several species, and each one's numbers in it, from a folder for each species.

    Every other spot trains a species model and founds the reference. The rest are replayed.
    """
    taught, spectra, groups = [], [], []
    for number, folder in enumerate(folders):
        species = f"species {number}"
        shots = [(collect(path), read(path)) for path in find([folder])]
        spots = sorted({spectrum.origin.spot for _, spectrum in shots})
        teaching, first = set(rng.permutation(spots)[::2]), len(spectra)
        for acquisition, spectrum in shots:
            if (spot := spectrum.origin.spot) in teaching:
                taught.append((Labelled(acquisition, species, f"{species} {spot}"), spectrum))
            else:
                spectra.append(spectrum)
        groups.append(range(first, len(spectra)))
    recipe, (labelled, founders) = load_recipe("species"), zip(*taught, strict=True)
    trained = train(from_acquisitions(labelled, "species", recipe), recipe, name="species")
    return Replay(spectra, founders, [Model.from_bytes(trained.model)]), groups


def changing_mix(groups, rng, spell=250):
    """Numbers drawn from the groups in shares that change at each spell, often to nearly one."""
    while True:
        shares = rng.dirichlet([0.3] * len(groups))
        for group in rng.choice(len(groups), spell, p=shares):
            yield rng.choice(groups[group])


def ramp(early, late, rng, ppm_per_spectrum, count, afresh=False):
    """The drift in ppm at the first signal, or None, and how many kinds refreshes had added.

    The `late` spectra join the `early` ones bit by bit, and in the end replace them.
    """
    founders = [early[number] for number in rng.permutation(len(early))[:FOUNDERS]]
    first = reference = build_reference(founders)
    tracker, recent = tracker_for(founders), []
    for number in range(count):
        pool = late if rng.random() < 2 * number / count else early
        recent.append(drifted(pool[rng.integers(len(pool))], ppm_per_spectrum * number))
        level = tracker.take(result_of(recent[-1], reference), {}).get(("", "mass_shift"))
        if level and level.signal:
            return ppm_per_spectrum * number, len(reference.landmarks) - len(first.landmarks)
        if len(recent) == REFRESH:
            reference = build_reference(recent, None if afresh else reference)
            tracker, recent = tracker_for(recent) if afresh else tracker, []
    return None, len(reference.landmarks) - len(first.landmarks)


FAULTS = {
    "+300 ppm": (Measure.MASS_SHIFT, partial(drifted, ppm=300)),
    "-300 ppm": (Measure.MASS_SHIFT, partial(drifted, ppm=-300)),
    "half the resolution": (Measure.RESOLUTION, halve_resolution),
    "a fifth of the signal": (Measure.SIGNAL, weaken),
}
