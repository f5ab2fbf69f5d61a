"""A hospital's workload and its panel of 100 resistance models, made from real spectra.

No public set has raw spectra with susceptibilities. So each isolate is a real spot with its own
gain, noise and marker ions, and each of four real species stands for several by a stretch of its
time axis. Training takes minutes: name a folder in MALDIWATCH_PANEL to keep the models there.
"""

import functools
import itertools
import os
import re
import subprocess
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.harness import scratch, unpacked
from maldiwatch.files.folders import collect, find
from maldiwatch_cli import simulator
from maldiwatch_cli.simulator.runs import SPOTS
from support.servers.processes import COMMAND
from support.simulated.archives import ORGANISMS

DRUGS = (
    *("ciprofloxacin", "meropenem", "gentamicin", "cefepime", "ceftazidime"),
    *("levofloxacin", "amikacin", "piperacillin-tazobactam", "doripenem", "norfloxacin"),
)
ISOLATES = np.array([1500, 1000, 600, 400, 300, 300, 300, 300, 300, 300])
"""Of each organism, for training. The workload has the same mix."""
WRONG = 0.12
"""The share of wrong labels, without which a tree would stop at its first split."""
FORESTS_ONLY = "tuning=[]", "validation.folds=2", "validation.transfer=false"


@functools.cache
def real_spots():
    shots = sorted(map(collect, find([unpacked("maldiquant-species")])), key=lambda s: s.path)
    by_species = itertools.groupby(shots, lambda shot: Path(shot.path).parts[-5])
    return [list(spots) for _, spots in by_species]


def shoot(organism, resistant, place, rng):
    """One spot of the organism with this number, in the folder `place`, shot just now."""
    stretch, species = divmod(organism, len(real_spots()))
    shot = real_spots()[species][rng.integers(len(real_spots()[species]))]
    counts = np.frombuffer(shot.data, "<i4")
    time = np.arange(len(counts))
    gain = np.interp(time, np.linspace(0, len(time), 200), rng.lognormal(0, 0.15, 200))
    signal = gain * np.interp(time * (1 + 0.021 * stretch), time, counts)
    for drug in np.flatnonzero(resistant):
        near = np.arange(-40, 41)
        height = 0.08 * counts.max() * rng.lognormal(0, 0.5)
        signal[3000 + 830 * drug + 57 * organism + near] += height * np.exp(-((near / 8) ** 2))
    stated = {
        "AQ_DATE": datetime.now(UTC).isoformat(timespec="microseconds"),
        "PATCHNO": place.name[2:],
        "SPOTNO": place.name[2:],
    }
    parameters = shot.parameters
    for key, value in stated.items():
        line = f"##${key}= <{value}>".encode()
        parameters = re.sub(rb"##\$%b=[^\r\n]*" % key.encode(), line, parameters)
    data = rng.poisson(signal).astype("<i4").tobytes()
    path = f"{place}/1/1SLin/fid"
    return replace(shot, path=path, data=data, parameters=parameters, sidecars={})


def workload(folder, seed):
    """Spots for ever, two to an isolate and 96 to a plate."""
    rng, shares = np.random.default_rng(seed), ISOLATES / ISOLATES.sum()
    for number in itertools.count(step=2):
        organism, resistant = rng.choice(len(shares), p=shares), rng.random(len(DRUGS)) < 0.35
        for plate, spot in (divmod(each, len(SPOTS)) for each in (number, number + 1)):
            place = folder / f"plate{seed}-{plate}" / f"A{seed:02}{number:06}" / f"0_{SPOTS[spot]}"
            yield shoot(organism, resistant, place, rng)


def write_archive(folder):
    rng, lines = np.random.default_rng(0), ["Accession,Organism,Antibiotic,Interpretation"]
    for number, organism in enumerate(np.repeat(range(len(ISOLATES)), ISOLATES)):
        resistant, accession = rng.random(len(DRUGS)) < 0.35, f"B{number:06}"
        simulator.write(shoot(organism, resistant, folder / "runs" / accession / "0_A1", rng))
        for drug, label in zip(DRUGS, resistant != (rng.random(len(DRUGS)) < WRONG), strict=True):
            lines.append(f"{accession},{ORGANISMS[organism]},{drug},{'SR'[int(label)]}")
    (folder / "export.csv").write_text("\n".join(lines) + "\n")
    return folder / "runs", "--labels", folder / "export.csv"


@functools.cache
def panel():
    """The species model, and then a drug at a time, so that any first few span the organisms."""
    out = Path(os.environ.get("MALDIWATCH_PANEL") or scratch())
    if not any(out.glob("*.html")):
        settings = [word for setting in FORESTS_ONLY for word in ("--set", setting)]
        command = [*COMMAND, "train", *write_archive(scratch()), "--panel", "--out", out]
        subprocess.run([*command, *settings], stdout=subprocess.DEVNULL, check=True)
    by_drug = (sorted(out.glob(f"*-{drug}.onnx")) for drug in DRUGS)
    return [out / "species.onnx", *itertools.chain(*by_drug)]
