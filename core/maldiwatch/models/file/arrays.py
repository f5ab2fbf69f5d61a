"""Matrices inside a model file's JSON metadata."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, PlainSerializer, PlainValidator, PositiveInt, model_validator

from maldiwatch.models.card import Record


class Packed(Record):
    """Little-endian float32, row by row."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    width: PositiveInt
    data: bytes

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> Self:
        return cls(width=matrix.shape[1], data=matrix.astype("<f4").tobytes())

    @cached_property
    def matrix(self) -> NDArray[np.float32]:
        return np.frombuffer(self.data, "<f4").reshape(-1, self.width)

    @model_validator(mode="after")
    def _finite(self) -> Self:
        if not self.data or not np.isfinite(self.matrix).all():
            raise ValueError("a matrix is empty or not finite")
        return self


@dataclass(frozen=True, eq=False)
class Sparse:
    """A matrix whose rows of zeros, which are most of it, share their memory."""

    rows: NDArray[np.float32]
    places: NDArray[np.int32]
    """Where in `rows` each of the matrix's rows is."""

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> Self:
        used = matrix.any(axis=1)
        rows = np.vstack([np.zeros(matrix.shape[1]), matrix[used]]).astype(np.float32)
        return cls(rows, (used.cumsum() * used).astype(np.int32))

    @property
    def width(self) -> int:
        return int(self.rows.shape[1])

    @property
    def matrix(self) -> NDArray[np.float32]:
        return self.rows[self.places]

    def take(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        return self.rows.take(self.places.take(rows), axis=0)


def _unpack(stored: Any) -> Sparse:
    return stored if isinstance(stored, Sparse) else Sparse.of(Packed.model_validate(stored).matrix)


PackedSparse = Annotated[
    Sparse,
    PlainValidator(_unpack),
    PlainSerializer(lambda sparse: Packed.of(sparse.matrix), return_type=Packed),
]
"""`Packed` in the file, and `Sparse` in memory."""
