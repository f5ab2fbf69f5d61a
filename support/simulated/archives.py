"""A laboratory's archive and its long export, in which half the drugs can be predicted."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np

from maldiwatch_cli.simulator import Instrument, acquire, culture, write
from maldiwatch_cli.simulator.runs import SPOTS

ORGANISMS = (
    *("Escherichia coli", "Klebsiella pneumoniae", "Proteus mirabilis", "Enterobacter cloacae"),
    *("Pseudomonas aeruginosa", "Serratia marcescens", "Citrobacter koseri"),
    *("Morganella morganii", "Klebsiella oxytoca", "Acinetobacter baumannii"),
)
MARKED = {"ciprofloxacin": (4590.0, 0.3), "meropenem": (7705.0, 0.3)}
"""The m/z and abundance of the ion that an isolate has if it is resistant."""
UNMARKED = "gentamicin", "cefepime"
START = datetime(2024, 1, 8, 9, tzinfo=UTC)


def write_archive(folder, organisms, each, drugs=(*MARKED, *UNMARKED), wrong=0.1, marked=MARKED):
    """Write `runs` and `export.csv`: one spot of `each` isolates of every organism, over a year.

    A share of the labels is `wrong`, since trees on clean labels would stop at one split.
    `truth.csv` has the right ones.
    """
    rng, total = np.random.default_rng(0), len(organisms) * each
    instruments = Instrument("a", 200), Instrument("b", -300)
    lines = ["Accession,Patient ID,Collection date,Organism,Antibiotic,Interpretation"]
    truths = ["sample,drug,resistant"]
    for number in range(total):
        name, at = organisms[number % len(organisms)], START + timedelta(365 * number // total)
        isolate = culture(f"B{number:06}", name, rng)
        resistant = {drug: rng.random() < 0.35 for drug in drugs}
        ions = [marked[drug] for drug in drugs if drug in marked and resistant[drug]]
        mz, sizes = np.reshape(ions, (-1, 2)).T
        abundance = np.append(isolate.abundance, sizes * rng.lognormal(0, 0.3, len(ions)))
        isolate = replace(isolate, mz=np.append(isolate.mz, mz), abundance=abundance)
        run, spot = folder / "runs" / f"{at:%Y-%m-%d}", SPOTS[number % len(SPOTS)]
        write(acquire(run, spot, isolate, instruments[rng.integers(2)], rng, at=at))
        for drug in drugs:
            label = "SR"[resistant[drug] != (rng.random() < wrong)]
            lines.append(f"{isolate.sample_id},P{number},{at:%Y-%m-%d},{name},{drug},{label}")
            truths.append(f"{isolate.sample_id},{drug},{resistant[drug]}")
    (folder / "truth.csv").write_text("\n".join(truths) + "\n")
    (folder / "export.csv").write_text("\n".join(lines) + "\n")
    return folder / "runs", folder / "export.csv"
