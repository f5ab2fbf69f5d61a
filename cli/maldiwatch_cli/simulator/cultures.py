"""Isolates as lists of protein ions: their species' own, a few of the strain's, and markers."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from maldiwatch.spectra.quality.calibrants import BTS
from maldiwatch.spectra.spectrum import Floats

SPECIES = (
    "Escherichia coli",
    "Klebsiella pneumoniae",
    "Staphylococcus aureus",
    "Pseudomonas aeruginosa",
)
ANTIBIOTIC = "ceftriaxone"
MARKERS = (4590.0, 7705.0, 11109.0)
"""The m/z of the ions that resistant isolates have and susceptible ones lack."""


@dataclass(frozen=True, eq=False)
class Isolate:
    sample_id: str
    species: str
    resistant: bool
    mz: Floats
    abundance: Floats


def culture(
    sample_id: str, species: str, rng: np.random.Generator, *, resistant: bool = False
) -> Isolate:
    """A new strain of a species. Any name makes a species, and always the same one."""
    lineage = np.random.default_rng(zlib.crc32(species.encode()))
    core, accessory = _proteins(lineage, 45, 1.0), _proteins(lineage, 20, 0.4)
    proteins = np.vstack([core, accessory[rng.random(len(accessory)) < 0.4]])
    doubly_charged = proteins[proteins[:, 0] > 5000] * (0.5, 0.35) + (0.5, 0)
    markers = np.array([(mz, 0.5) for mz in MARKERS if resistant]).reshape(-1, 2)
    mz, abundance = np.vstack([proteins, doubly_charged, markers]).T
    return Isolate(sample_id, species, resistant, mz, abundance * rng.lognormal(0, 0.3, len(mz)))


def subculture(strain: Isolate, sample_id: str, rng: np.random.Generator) -> Isolate:
    """The same strain, grown from another specimen."""
    abundance = strain.abundance * rng.lognormal(0, 0.05, len(strain.mz))
    return replace(strain, sample_id=sample_id, abundance=abundance)


def calibrant(rng: np.random.Generator) -> Isolate:
    """The real standard's masses, among the invented ones of the E. coli that it is made from."""
    extract = culture("BTS", SPECIES[0], rng)
    apart = abs(extract.mz[:, None] / BTS - 1).min(axis=1) > 0.005
    mz, abundance = (
        np.r_[BTS, extract.mz[apart]],
        np.r_[np.ones(len(BTS)), extract.abundance[apart]],
    )
    return replace(extract, mz=mz, abundance=abundance)


def _proteins(rng: np.random.Generator, count: int, abundance: float) -> Floats:
    mz = rng.triangular(2300, 5500, 13000, count)
    return np.column_stack([mz, abundance * rng.lognormal(-0.5, 0.8, count)])
