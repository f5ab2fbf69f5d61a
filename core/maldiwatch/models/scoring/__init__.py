"""From an acquisition's bytes to every model's answer. Bad input is a result, not an error."""

import base64
import contextlib
import hashlib
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from maldiwatch.errors import Refusal
from maldiwatch.files.acquisition import Acquisition
from maldiwatch.files.last_calibration import calibration_fields
from maldiwatch.models.model import Model
from maldiwatch.models.scoring.answering import FLAT, Case, answer
from maldiwatch.models.views import Sight, View
from maldiwatch.results import Prediction, Result
from maldiwatch.senders import LOCAL, Sender
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.spectra.alignment.landmarks import Landmarks
from maldiwatch.spectra.alignment.warps import Warp
from maldiwatch.spectra.features import Features
from maldiwatch.spectra.processing import PROTEINS, standard_processing
from maldiwatch.spectra.quality.calibrants import calibrant_error
from maldiwatch.spectra.quality.measures import Quality, compare, measure, poor
from maldiwatch.spectra.readers import origin_of_refused, read_scans
from maldiwatch.spectra.spectrum import Origin, Spectrum

if TYPE_CHECKING:
    from maldiwatch.spectra.quality.references import Reference


def score(
    acquisition: Acquisition,
    models: Sequence[Model],
    sender: Sender | None = None,
    reference: "Reference | None" = None,
    conditions: Mapping[str, str] | None = None,
    others: Mapping[Sender, "Reference | None"] | None = None,
) -> list[Result]:
    """A result for each scan. Without a sender, the instrument is the file's serial number.

    The reference measures the instrument's drift and quality. Each model undoes the whole mass
    error by its own landmarks, so that no reference can change a probability. A file from
    a second instrument of this sender takes that one's reference, if it is among the `others`.
    """
    try:
        scans = read_scans(acquisition)
    except Refusal as refusal:
        return [refused(acquisition, refusal, sender)]
    common, results = _provenance(acquisition, sender), []
    for number, scan in enumerate(scans):
        if isinstance(scan, Refusal):
            fields = _refusal(acquisition, scan)
        else:
            serial = scan.origin.instrument
            own = others.get(sender.with_serial(serial)) if others and sender and serial else None
            fields = _scored(scan, models, own or reference, conditions)
            fields["instrument"] = common["instrument"] or serial
        results.append(Result(**common | fields, scan=number, scored_at=time.time()))
    return results


def refused(acquisition: Acquisition, refusal: Refusal, sender: Sender | None = None) -> Result:
    """The result for a whole acquisition that cannot be read."""
    fields = _provenance(acquisition, sender) | _refusal(acquisition, refusal)
    return Result(**fields, scored_at=time.time())


def predict(
    spectrum: Spectrum, model: Model, conditions: Mapping[str, str] | None = None
) -> Prediction:
    """Give one model's answer, after the same quality, scope and novelty checks as a worker.

    Args:
        spectrum: As it was read. The model processes and aligns it by its own recipe.
        model: From `Model.load`.
        conditions: How it was cultured, such as `{"medium": "blood agar"}`. A model that was
            trained under others does not apply.

    Returns:
        A prediction whose `status` is "call", with a `label` and `probabilities` from 0 to 1, or
        else "no_call" or "not_applicable", with a `reason`.

    Example:
        >>> prediction = predict(spectrum, Model.load("species.onnx"))
        >>> said = prediction.label or prediction.reason
    """
    sight = Sight(spectrum)
    return answer(Case(sight, assess(sight)[1], conditions), [model])[0]


def predict_all(
    spectra: Iterable[Spectrum], model: Model, conditions: Mapping[str, str] | None = None
) -> list[Prediction]:
    """Give `predict`'s answer for each of many spectra, in their order.

    Example:
        >>> labels = [each.label for each in predict_all([spectrum], Model.load("species.onnx"))]
    """
    return [predict(spectrum, model, conditions) for spectrum in spectra]


def warm_up(models: Sequence[Model]) -> None:
    """Load the compiled loops that these models need, so that no real spectrum waits for them."""
    views = [model.view for model in models if model.card.takes == "spectra"]
    for view in [View(PROTEINS, Features(), Landmarks()), *views]:
        mz = np.linspace(*view.processing.mass_range, 20_000)
        comb = 1 + 1000 * np.sin(np.linspace(0, 60, len(mz))) ** 200
        sight = Sight(Spectrum(mz, comb, view.processing.peak_lists))
        with contextlib.suppress(Refusal):
            assess(sight)
            sight.vector(view)
            pattern = sight.processed(view.processing)[1]
            Landmarks([pattern]).match(pattern)


def content_sha1(spectrum: Spectrum) -> str:
    """That of its fid, if the file names one. Else it is equal for copies of this scan."""
    return spectrum.origin.fid_sha1 or hashlib.sha1(spectrum.intensity.tobytes()).hexdigest()


def assess(
    sight: Sight, reference: "Reference | None" = None
) -> tuple[Quality | None, Refusal | None]:
    """The spectrum's quality, and why no call may rest on it, if none may."""
    return _assess(sight, reference)[:2]


def _assess(
    sight: Sight, reference: "Reference | None"
) -> tuple[Quality | None, Refusal | None, Warp | None]:
    """The same, with its warp onto the reference."""
    if sight.spectrum.flat:
        return None, FLAT, None
    try:
        processed, pattern = sight.processed(standard_processing(sight.spectrum))
    except Refusal as refusal:
        return None, refusal, None
    quality, warp = measure(processed), None
    if reference is not None:
        warp = reference.landmarks.match(pattern)
        quality = compare(quality, warp, reference)
    return quality, poor(quality), warp


def _provenance(acquisition: Acquisition, sender: Sender | None) -> dict[str, Any]:
    return {
        "id": acquisition.id(sender or LOCAL),
        "path": acquisition.path,
        "site": sender and sender.site,
        "instrument": sender and sender.instrument,
        "written_at": acquisition.written_at,
        "sent_at": acquisition.sent_at,
        "namings": acquisition.namings,
        "renamed_from": acquisition.renamed_from,
    }


def _refusal(acquisition: Acquisition, refusal: Refusal) -> dict[str, Any]:
    """Its sample and its place are still named, so that someone can shoot it again."""
    return {
        "outcome": "refuse",
        "reason": refusal.reason,
        "reason_code": refusal.code,
        **_stated(origin_of_refused(acquisition)),
    }


def _stated(origin: Origin) -> dict[str, Any]:
    return {
        "sample_id": origin.sample_id,
        "sample_type": origin.sample_type,
        "run": origin.run,
        "spot": origin.spot,
        "serial": origin.instrument,
        "acquired_at": origin.acquired_at and origin.acquired_at.isoformat(),
    }


def _scored(
    spectrum: Spectrum,
    models: Sequence[Model],
    reference: "Reference | None",
    conditions: Mapping[str, str] | None,
) -> dict[str, Any]:
    sight, origin = Sight(spectrum), spectrum.origin
    quality, fault, warp = _assess(sight, reference)
    processed = None if fault else sight.processed(standard_processing(spectrum))[0]
    return {
        "outcome": "flat" if fault is FLAT else "read",
        "reason": fault and fault.reason,
        "reason_code": fault and fault.code,
        **_stated(origin),
        "fid_sha1": content_sha1(spectrum),
        **calibration_fields(origin.last_calibration),
        "calibrant_ppm": processed and calibrant_error(processed),
        "reference": reference and reference.id,
        "quality": quality.to_dict() if quality else {},
        "peak_list": processed
        and base64.b64encode(PeakList.of(processed, warp).to_bytes()).decode(),
        "predictions": answer(Case(sight, fault, conditions), models),
    }
