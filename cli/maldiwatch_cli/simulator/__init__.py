"""Seeded, invented bacteria and instruments that write real-format Bruker runs.

The names are real; the peaks are not. Nothing measured on these spectra says anything about
patients' isolates.
"""

from maldiwatch_cli.simulator.benches import Bench
from maldiwatch_cli.simulator.cultures import (
    ANTIBIOTIC,
    SPECIES,
    Isolate,
    calibrant,
    culture,
    subculture,
)
from maldiwatch_cli.simulator.instruments import Instrument
from maldiwatch_cli.simulator.runs import SPOTS, acquire, write

__all__ = [
    "ANTIBIOTIC",
    "SPECIES",
    "SPOTS",
    "Bench",
    "Instrument",
    "Isolate",
    "acquire",
    "calibrant",
    "culture",
    "subculture",
    "write",
]
