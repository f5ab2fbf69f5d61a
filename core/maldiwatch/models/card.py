"""What a model says about itself: all that is needed to use its answers, without loading it."""

import hashlib
from bisect import bisect_left
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from maldiwatch import vocabulary
from maldiwatch.labels import SPECIES

Kind = Literal["species", "resistance", "clone", "other"]
Takes = Literal["spectra", "table"]
Intermediate = Literal["R", "S", "exclude"]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Probability = Annotated[float, Field(ge=0, le=1)]
ProteinMz = Annotated[float, Field(gt=2000, lt=20_000)]

MAX_CLASSES = 2000
MIXTURE_PRESET = "lipid-a"
DIGEST_LENGTH = 16
FEWEST_LANDMARKS = 6
TESTS = {
    "across_sites": "At another site",
    "across_instruments": "On another instrument",
    "forward": "Later in time",
    "cv": "Cross-validation",
    "test": "Test",
}
"""The sets of figures that a card's evaluation can hold, and their titles."""


def hash_model(onnx: bytes) -> str:
    return hashlib.sha256(onnx).hexdigest()[:32]


def model_identifier(name: str, version: str, model_hash: str) -> str:
    """What people and the LIS are shown, and commands accept: "ecoli-ceftriaxone f5c4d257"."""
    return f"{name} {version or model_hash[:12]}"


class Record(BaseModel):
    """A piece of a model file's metadata."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, hide_input_in_errors=True)


class Band(Record):
    """Limits on the positive class's probability, with no call between them.

    A probability under `lower` is a negative call, and one over `upper` a positive call.
    """

    lower: Probability
    upper: Probability
    very_major_bound: Probability | None = None
    """The upper confidence bound that the isolates it was set on support."""
    major_bound: Probability | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.lower > self.upper:
            raise ValueError("the band's lower limit is above its upper limit")
        return self


class Thresholds(Record):
    band: Band | None = None
    """Decides for a model with a positive class."""
    confidence: Probability = 0.5
    """What the likeliest class needs in a model without one."""
    organism: Probability = 0.0
    """What a model with a class for other organisms must leave for the rest of its classes."""


class Limits(Record):
    """What the model must keep to at every site. They are its recipe's `calls`."""

    very_major: Probability = 0.03
    major: Probability = 0.03
    """Without a positive class, this limits the wrong calls among those made."""
    confidence: Probability = 0.6

    @property
    def widest(self) -> tuple[float, float]:
        """The lower and upper limit of the band that calls the most."""
        least = max(self.confidence, 0.5)
        return 1 - least, least


class Marker(Record):
    """A single peak that rules its class in. Its absence says nothing."""

    description: str = ""
    source: str = ""
    mz: ProteinMz
    tolerance: Annotated[float, Field(ge=0.5, le=30)]
    """How far from `mz` the peak may lie, in m/z, once the mass error is undone."""
    snr: Annotated[float, Field(ge=4)] = 5
    """How many times the noise it must be. Noise itself reaches 3."""
    landmarks: Annotated[tuple[ProteinMz, ...], Field(max_length=60)] = ()
    """Peaks that all of the organism's spectra have. They show that it is one, and its error."""

    @model_validator(mode="after")
    def _landmarks_fit(self) -> Self:
        if self.landmarks and len(set(self.landmarks)) < max(FEWEST_LANDMARKS, len(self.landmarks)):
            raise ValueError(f"`landmarks` are {FEWEST_LANDMARKS} or more different m/z values")
        if any(abs(mz - self.mz) <= self.tolerance for mz in self.landmarks):
            raise ValueError("`mz` is one of the landmarks, which all the organism's spectra have")
        return self


class Purpose(NamedTuple):
    """Spelt one way. A site has one serving model for each."""

    organism: str
    """Empty for a model that takes any."""
    target: str


@lru_cache(4096)
def _purpose(kind: Kind, organism: str | None, target: str) -> Purpose:
    applies_to = vocabulary.organism(organism) if organism else ""
    if kind == "species":
        return Purpose(applies_to, SPECIES)
    drug = vocabulary.antibiotic(target) if kind == "resistance" else None
    return Purpose(applies_to, drug or target.casefold())


class Card(Record):
    name: Name
    version: str = ""
    """Derived from the training data, recipe, seed and thresholds."""
    preset: str = ""
    software: str = ""

    kind: Kind
    target: Name
    """For a resistance model the antibiotic, by its English name where that is known."""
    organism: str | None = None
    classes: Annotated[tuple[Name, ...], Field(min_length=2, max_length=MAX_CLASSES)]
    positive: str | None = None
    """The class that means resistant, or the clone. Spelt as in the training labels."""
    negative: str | None = None
    other: str | None = None
    """A third class beside those two, for every other organism."""
    intermediate: Intermediate | None = None
    """What an "I" label counted as."""
    thresholds: Thresholds = Thresholds()
    limits: Limits = Limits()
    told_apart: tuple[str, ...] = ()
    """The species that cross-validation showed it to tell from all its other classes."""

    takes: Takes = "spectra"
    polarity: str | None = None
    mode: str | None = None
    mass_range: tuple[float, float] | None = None
    """The m/z range that a spectrum must cover."""
    conditions: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The culture conditions seen in training, such as {"medium": ("blood agar",)}."""
    instruments: tuple[str, ...] = ()
    simulated: bool = False
    marker: Marker | None = None
    wrapped: bool = False
    """It was trained elsewhere or on a table, so only a site's labels can show its calls right."""

    evaluation: dict[str, Any] = Field(default_factory=dict)
    trained_on: tuple[str, ...] = ()
    """The sorted digests of the training spectra or rows."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        roles = [name for name in (self.positive, self.negative, self.other) if name is not None]
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("a class is named twice")
        if roles and sorted(roles) != sorted(self.classes):
            raise ValueError("the positive, negative and other classes are not the model's classes")
        if self.thresholds.band and (self.positive is None or self.negative is None):
            raise ValueError("a band needs a positive and a negative class")
        return self

    def identifier(self, model_hash: str) -> str:
        return model_identifier(self.name, self.version, model_hash)

    @property
    def purpose(self) -> Purpose:
        return _purpose(self.kind, self.organism, self.target)

    @property
    def names_species(self) -> bool:
        """It takes any organism, as opposed to one that splits a species further."""
        return self.kind == "species" and not self.organism

    @property
    def takes_mixtures(self) -> bool:
        """Lipid A, which is shot in negative mode, shows resistance in a mixed culture too."""
        return self.preset == MIXTURE_PRESET or self.polarity == "negative"

    @property
    def detects_mixtures(self) -> bool:
        return self.names_species and not self.takes_mixtures

    def has_seen(self, sha1: str) -> bool:
        """Whether it was trained on the spectrum with this `Result.fid_sha1`."""
        digest = sha1[:DIGEST_LENGTH]
        at = bisect_left(self.trained_on, digest)
        return self.trained_on[at : at + 1] == (digest,)
