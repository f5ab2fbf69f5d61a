"""What became of one scan of one acquisition, with each model's answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from maldiwatch import __version__

Outcome = Literal["read", "flat", "refuse"]
Status = Literal["call", "no_call", "not_applicable"]
Rank = Literal["species", "group", "genus"]


class Prediction(Struct, frozen=True, gc=False):
    """One model's answer. Only a call has a label; anything else has a reason.

    A spectrum has one for each model, and a `Struct` is made in a tenth of a dataclass's time.
    """

    model: str
    model_hash: str
    target: str
    status: Status
    label: str | None = None
    rank: Rank | None = None
    """Of a species model's label. A group or genus is not one of the model's classes."""
    members: tuple[str, ...] = ()
    """The species of a group."""
    probabilities: Mapping[str, float] = {}
    shift_ppm: float | None = None
    """Observed minus the model's landmarks."""
    reason: str | None = None
    reason_code: str | None = None
    peaks: tuple[float, ...] = ()
    """The m/z of the peaks that drove the answer, strongest first."""
    absent: tuple[float, ...] = ()
    """Those of `peaks` that did so by being weak or absent."""


@dataclass(frozen=True, kw_only=True)
class Result:
    id: str
    """The acquisition's id."""
    scan: int = 0
    path: str
    site: str | None = None
    instrument: str | None = None
    outcome: Outcome
    reason: str | None = None
    reason_code: str | None = None
    sample_id: str | None = None
    sample_type: str | None = None
    """What the run's own files call the spot, such as a sample or a calibration standard."""
    run: str | None = None
    """The run, and so the target plate, that the spot belongs to."""
    spot: str | None = None
    serial: str | None = None
    acquired_at: str | None = None
    """ISO 8601, with an offset only where the file states one."""
    fid_sha1: str | None = None
    """Equal for a fid and for an export of it."""
    calibrated_at: str | None = None
    """The instrument's last calibration, in ISO 8601 by its PC's clock, with no offset."""
    calibration_accepted: bool | None = None
    calibration_ppm: float | None = None
    """Whether the instrument's software accepted that calibration, and the error that it left."""
    calibrant_ppm: float | None = None
    """How far the peaks lie from a calibration standard's. It means something for a calibrant."""
    reference: str | None = None
    """The instrument reference that the spectrum was aligned against."""
    quality: Mapping[str, float | None] = field(default_factory=dict)
    peak_list: str | None = field(default=None, repr=False, compare=False)
    """A good spectrum's aligned peaks: the bytes of a `PeakList`, in base64."""
    predictions: tuple[Prediction, ...] = ()
    backfill: bool = False
    written_at: float | None = None
    sent_at: float | None = None
    namings: Sequence[str] = ()
    renamed_from: Sequence[str] = ()
    """These two are the acquisition's, and tell a correction from an old copy."""
    scored_at: float | None = None
    software: str = __version__

    def to_dict(self) -> dict[str, Any]:
        """As it is printed, which is without the peak list."""
        fields = {**vars(self), "predictions": list(map(asdict, self.predictions))}
        del fields["peak_list"]
        return fields
