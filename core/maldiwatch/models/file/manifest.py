"""Everything in a model file besides its graph, and the seal over both."""

import hashlib
import re
from typing import Any, Self

from pydantic import ValidationError, model_validator

from maldiwatch.errors import Refusal
from maldiwatch.models.card import Card, Record
from maldiwatch.models.file.arrays import Packed
from maldiwatch.models.file.clones import CloneTest
from maldiwatch.models.file.drivers import Drivers
from maldiwatch.models.file.novelty import Novelty, cell_count
from maldiwatch.models.recipe import Recipe, faults

FORMATS = "1", "2"
"""A release that knows only the first would misread a marker or a wrapped model."""
FORMAT_KEY, MANIFEST_KEY, SEAL_KEY = "maldiwatch.format", "maldiwatch", "maldiwatch.sha256"
UNSEALED = "0" * 64
NOT_ONNX = (
    "not ONNX. A pickle, joblib or PyTorch file is never loaded, as it can run code: export the "
    "model with skl2onnx.to_onnx or torch.onnx.export, and give that to `maldiwatch models wrap`"
)

# An entry of ONNX's metadata as protobuf writes it: the key, a tag, a length and the value.
_SEAL = re.compile(re.escape(SEAL_KEY.encode()) + rb"\x12\x40([0-9a-f]{64})")


class Manifest(Record):
    card: Card
    recipe: Recipe
    landmarks: dict[str, Any] = {"kinds": []}  # noqa: RUF012
    columns: tuple[str, ...] = ()
    """The names of a table model's features."""
    novelty: Novelty | None
    """A marker has its landmarks instead."""
    clones: CloneTest | None = None
    drivers: tuple[Drivers, ...]
    """One for each class."""
    check_inputs: Packed
    check_probabilities: Packed

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        width, classes, processing = self.width, len(self.card.classes), self.recipe.processing
        cells, features = len(self.columns), len(self.columns)
        if self.card.takes == "spectra":
            cells = cell_count(processing.mass_range)
            features = len(self.recipe.features.mz(processing))
        novelty = self.novelty
        if (
            features != width
            or (novelty is None) == (self.card.marker is None)
            or (novelty and len(novelty.prototypes.places) != cells)
            or self.check_probabilities.matrix.shape != (len(self.check_inputs.matrix), classes)
            or (novelty and max(novelty.starts, default=0) >= novelty.prototypes.width)
            or (self.clones and not self.clones.fits(cells, width, classes))
            or len(self.drivers) != classes
            or any(column >= width for drivers in self.drivers for column in drivers.columns)
        ):
            raise ValueError("its parts differ in size")
        return self

    @property
    def width(self) -> int:
        return self.check_inputs.width

    def to_metadata(self) -> dict[str, str]:
        version = FORMATS[1] if self.card.marker or self.card.wrapped else FORMATS[0]
        return {FORMAT_KEY: version, MANIFEST_KEY: self.model_dump_json(), SEAL_KEY: UNSEALED}

    @classmethod
    def from_metadata(cls, metadata: dict[str, str]) -> Self:
        if metadata.get(FORMAT_KEY) not in FORMATS:
            raise Refusal("newer_format", "the model was made by a newer maldiwatch: upgrade")
        try:
            return cls.model_validate_json(metadata.get(MANIFEST_KEY, ""))
        except ValidationError as error:
            raise Refusal("model", f"the model's metadata are wrong: {faults(error)}") from None


def seal(data: bytes) -> bytes:
    """The file with the SHA-256 of all else in it. That shows damage; it is not a signature."""
    found = _SEAL.search(data)
    if found is None:
        advice = "Another program's ONNX classifier needs `maldiwatch models wrap` first"
        # Protobuf writes an ONNX file's version first, under this tag.
        advice = advice if data.startswith(b"\x08") else f"It is {NOT_ONNX}"
        raise Refusal("model", f"not a maldiwatch model, or one that was cut short. {advice}")
    before, after = data[: found.start(1)], data[found.end(1) :]
    return before + hashlib.sha256(before + after).hexdigest().encode() + after
