"""An outbreak clone among other strains of its species, each shot on several instruments."""

from dataclasses import replace

import numpy as np
import pandas as pd

from maldiwatch_cli.simulator import Instrument, acquire, culture, write

SPECIES = "Candida parapsilosis"
VARIANT_SHIFT = 14.0
"""One amino acid's difference, such as glycine to alanine."""
INSTRUMENTS = (
    Instrument("a"),
    Instrument("b", shift_ppm=1500, resolution=550, gain=0.6),
    Instrument("c", shift_ppm=-400, resolution=800, gain=1.3),
    Instrument("d", shift_ppm=-1500, resolution=600),
)


def write_outbreak(
    folder, *, isolates=96, instruments=INSTRUMENTS, markers=(), variants=0, size=0.5, seed=0
):
    """Two in five isolates are of the clone.

    Those have further ions at `markers`, of relative abundance `size`, and the first `variants`
    proteins of the species are heavier in them.
    """
    rng, rows = np.random.default_rng(seed), []
    for number in range(isolates):
        isolate, clone = culture(f"C{number:03}", SPECIES, rng), number % 5 < 2
        if clone:
            mz = isolate.mz + VARIANT_SHIFT * (np.arange(len(isolate.mz)) < variants)
            sizes = size * rng.lognormal(0, 0.3, len(markers))
            isolate = replace(
                isolate, mz=np.append(mz, markers), abundance=np.append(isolate.abundance, sizes)
            )
        for instrument in instruments:
            write(acquire(folder / instrument.name, "A1", isolate, instrument, rng))
            rows.append(
                {
                    "path": f"{instrument.name}/{isolate.sample_id}",
                    "isolate": isolate.sample_id,
                    "clone": "yes" if clone else "no",
                    "medium": "Sabouraud",
                    "culture_age": "24 h",
                }
            )
    pd.DataFrame(rows).to_csv(folder / "labels.csv", index=False)
    return folder


def write_strains(folder, counts, *, instruments=INSTRUMENTS[:1], seed=0):
    """So many isolates of each strain, which `counts` gives by its number. Strain 0 is the clone.

    No strain has a marker of its own: each has its own choice among the species' rarer proteins.
    """
    rng, rows = np.random.default_rng([seed, *counts]), []
    for strain, count in counts.items():
        founder = culture("", SPECIES, np.random.default_rng([seed, strain]))
        for _ in range(count):
            abundance = founder.abundance * rng.lognormal(0, 0.3, len(founder.mz))
            name = f"{folder.name}{len(rows):03}"
            isolate = replace(founder, sample_id=name, abundance=abundance)
            write(acquire(folder, "A1", isolate, instruments[len(rows) % len(instruments)], rng))
            rows.append((name, name, "no" if strain else "yes", f"ST{strain}"))
    pd.DataFrame(rows, columns=["path", "isolate", "clone", "ST"]).to_csv(
        folder / "labels.csv", index=False
    )
    return folder
