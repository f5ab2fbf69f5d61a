"""A simulated instrument with a technician at it, who fills one target plate after another."""

from datetime import datetime
from pathlib import Path

import numpy as np

from maldiwatch_cli.simulator.cultures import Isolate, calibrant
from maldiwatch_cli.simulator.instruments import Instrument
from maldiwatch_cli.simulator.runs import SPOTS, acquire, write


class Bench:
    def __init__(self, instrument: Instrument, folder: Path, rng: np.random.Generator) -> None:
        self.instrument, self.folder, self._rng = instrument, folder, rng
        self.shots, self._plates = 0, 0
        self._free: list[str] = []
        folder.mkdir(parents=True)

    def change_plate(self) -> None:
        self._free.clear()

    def shoot(self, isolate: Isolate, failed: bool = False, at: datetime | None = None) -> Path:
        """Write the next spot, and return its fid. A plate starts with the calibrant."""
        if not self._free:
            self._plates, self._free = self._plates + 1, list(SPOTS)
            self.shoot(calibrant(self._rng), at=at)
        run, spot = self.folder / f"plate-{self._plates:03}", self._free.pop(0)
        self.shots += 1
        return write(acquire(run, spot, isolate, self.instrument, self._rng, failed=failed, at=at))
