"""One model is one ONNX file, which is checked each time that it is loaded."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.models.calls import Decision, decide, leaning_class
from maldiwatch.models.card import Card, hash_model
from maldiwatch.models.file.manifest import Manifest, seal
from maldiwatch.models.file.metadata import split_metadata
from maldiwatch.models.file.mixtures import MIXED, MixtureTest
from maldiwatch.models.file.novelty import Fingerprint
from maldiwatch.models.file.runtime import Runtime
from maldiwatch.models.views import View
from maldiwatch.results import Prediction
from maldiwatch.spectra.alignment.landmarks import Landmarks

MAX_BYTES = 256 << 20
TOLERANCE = 1e-3
"""How far onnxruntime's probabilities may lie from those that the trainer computed."""


@dataclass(frozen=True, eq=False)
class Model:
    hash: str
    manifest: Manifest
    view: View
    runtime: Runtime

    @classmethod
    def load(cls, path: str | Path) -> "Model":
        """Load a model, and check its checksum and its answers to the examples saved in it.

        Args:
            path: An ONNX file that `maldiwatch train` wrote.

        Raises:
            Refusal: The file is damaged, unreadable or not a maldiwatch model.
            UsageError: There is no such file.

        Example:
            >>> Model.load("species.onnx").card.kind
            'species'
        """
        return read_model(Path(path))[0]

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        check_size(len(data))
        if seal(data) != data:
            raise Refusal("model", "the model file is damaged: it does not match its checksum")
        graph, metadata = split_metadata(data)
        runtime = Runtime(graph)
        try:
            manifest = Manifest.from_metadata(metadata)
            landmarks = Landmarks.from_dict(manifest.landmarks)
        except (LookupError, TypeError, ValueError, UsageError) as error:
            raise Refusal("model", f"the model's metadata are wrong: {error}") from None
        expected = manifest.check_probabilities.matrix
        answers = np.asarray(runtime.probabilities(manifest.check_inputs.matrix))
        if answers.shape != expected.shape or not abs(answers - expected).max() <= TOLERANCE:
            raise Refusal(
                "model", "the model does not give the probabilities that it was saved with"
            )
        view = View(manifest.recipe.processing, manifest.recipe.features, landmarks)
        return cls(hash_model(data), manifest, view, runtime)

    def __repr__(self) -> str:
        return f"<Model {self.identifier}: {' '.join(filter(None, self.card.purpose))}>"

    @cached_property
    def card(self) -> Card:
        # The first release's files state their limits only in the recipe.
        return self.manifest.card.model_copy(update={"limits": self.manifest.recipe.calls.limits})

    @property
    def identifier(self) -> str:
        return self.card.identifier(self.hash)

    def objection(self, fingerprint: Fingerprint) -> Decision | None:
        """Mixed comes before novel: a mixture is often unlike any pure culture too."""
        if self._mixtures and self._mixtures.is_mixed(fingerprint):
            return MIXED
        novelty = self.manifest.novelty
        return novelty.objection(fingerprint) if novelty else None

    @cached_property
    def _mixtures(self) -> MixtureTest | None:
        if not (self.card.detects_mixtures and self.manifest.novelty):
            return None
        return MixtureTest(self.manifest.novelty.class_means(), self.card.takes)

    def predict(
        self,
        vector: NDArray[np.float32],
        shift_ppm: float | None = None,
        fingerprint: Fingerprint | None = None,
    ) -> Prediction:
        """The answer for one feature vector, which has passed the novelty test.

        The fingerprint is that of the spectrum, if the vector is a spectrum's.
        """
        card, values = self.card, self.runtime.probabilities(vector[None])[0].tolist()
        if not abs(sum(values) - 1) <= TOLERANCE:
            raise Refusal("model", "the model's graph gave no probabilities")
        probabilities = dict(zip(card.classes, values, strict=True))
        decision = decide(card, probabilities)
        if clones := self.manifest.clones:
            decision = clones.objection(card, vector, fingerprint, values) or decision
        drivers = self.manifest.drivers[leaning_class(card, values)]
        peaks = drivers.peaks(vector)
        absent = tuple([mz for mz in peaks if mz in drivers.by_absence])
        return self.answer(decision, shift_ppm, probabilities, peaks, absent)

    def answer(
        self,
        decision: Decision,
        shift_ppm: float | None = None,
        probabilities: dict[str, float] | None = None,
        peaks: tuple[float, ...] = (),
        absent: tuple[float, ...] = (),
    ) -> Prediction:
        return Prediction(
            model=self.card.name,
            model_hash=self.hash,
            target=self.card.target,
            status=decision.status,
            label=decision.label,
            rank=decision.rank,
            members=decision.members,
            probabilities=probabilities or {},
            shift_ppm=None if shift_ppm is None else round(shift_ppm, 1),
            reason=decision.reason,
            reason_code=decision.reason_code,
            peaks=peaks,
            absent=absent,
        )


def read_model(path: Path) -> tuple[Model, bytes]:
    """The model, and the very bytes that were checked."""
    if not path.is_file():
        raise UsageError(f"{path}: no such model file")
    try:
        check_size(path.stat().st_size)
        data = path.read_bytes()
        return Model.from_bytes(data), data
    except OSError as error:
        raise Refusal("unreadable", f"{path}: {error.strerror}") from None
    except Refusal as refusal:
        raise Refusal(refusal.code, f"{path}: {refusal.reason}") from None


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise Refusal("too_large", f"the model is larger than the limit of {MAX_BYTES >> 20} MiB")
