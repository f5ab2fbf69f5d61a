"""How well `maldiwatch similar` finds a strain, beside plain cosine, and how fast it searches.

    python -m benchmarks.similarity [tables] [instruments] [speed]

The command is given spectra or a bare matrix, and never a label. matchms is installed into an
environment of its own, unless MATCHMS_PYTHON names a Python that has it.
"""

import contextlib
import io
import json
import lzma
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import cosine_similarity
from threadpoolctl import threadpool_limits

from benchmarks.harness import (
    DATA,
    cpu_ms,
    hardware,
    peer_python,
    print_table,
    scratch,
    unpacked,
)
from maldiwatch.files.folders import find
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.similarity.population import Population
from maldiwatch.spectra import Features, Warp, extract, process, read, read_all
from maldiwatch.spectra.readers import read_scans
from maldiwatch_cli import simulator
from maldiwatch_cli.commands.similar import app
from support.samples.distortions import OtherInstrument, drift

LABELLED = DATA / "labelled"
INDEXES = 30
ISOLATES, PEER_SAMPLE = 100_000, 10_000


def similar(index, among):
    """The command's similarities, in the order of the paths and rows. Unusable is lowest."""
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()),
    ):
        app([str(index), "--among", str(among), "--json"], standalone_mode=False)
    lines = sorted(
        map(json.loads, out.getvalue().splitlines()), key=lambda r: (r["path"], r["scan"])
    )
    return np.array([-9 if line["similarity"] is None else line["similarity"] for line in lines])


def from_each_row(file, rows, *, header, separator):
    """For each of these rows as the index: the command's similarities, and plain cosine's."""
    lines, folder = lzma.decompress(file.read_bytes()).decode().splitlines(True), scratch()
    head, body = lines[:header], lines[header:]
    (folder / "data.txt").write_text("".join(lines))
    cosines = cosine_similarity(np.loadtxt(body, delimiter=separator))
    for row in rows:
        (folder / "index.txt").write_text("".join([*head, body[row]]))
        yield row, (similar(folder / "index.txt", folder / "data.txt"), cosines[row])


def outbreak():
    folder = LABELLED / "christner2014-stec"
    labels = pd.read_csv(folder / "labels.csv")
    cases, aucs = np.flatnonzero(labels.outbreak), []
    for row, scores in from_each_row(folder / "matrix.tsv.xz", cases, header=1, separator="\t"):
        others = labels.isolate != labels.isolate[row]
        aucs.append([roc_auc_score(labels.outbreak[others], each[others]) for each in scores])
    return np.array(aucs), cases % 2 == 1


def first_hits():
    folder = LABELLED / "micromass-pure"
    labels = pd.read_csv(folder / "labels.csv")
    rows, hits = np.flatnonzero(labels.strain.duplicated(keep=False)), []
    for row, scores in from_each_row(folder / "matrix.csv.xz", rows, header=0, separator=";"):
        others = labels.strain.drop(row).to_numpy()
        hits.append([others[np.delete(s, row).argmax()] == labels.strain[row] for s in scores])
    unseen = labels.species_code.isin(sorted(set(labels.species_code))[1::2])
    return np.array(hits), unseen.to_numpy()[rows]


def tables():
    """The method was chosen on Christner's even rows and on every second species of MicroMass."""
    rows = []
    for name, (figures, unseen) in (
        ("Christner, mean AUC", outbreak()),
        ("MicroMass, first hit", first_hits()),
    ):
        for part, found in (("all", figures), ("not used to choose", figures[unseen])):
            rows.append([name, part, len(found), *(f"{mean:.4f}" for mean in found.mean(axis=0))])
    print_table("Public tables", ["set", "indexes", "count", "maldiwatch", "plain cosine"], rows)


def moved_spots(name, strain, rng):
    """Each strain's first spot as it is, and its last as some other instrument would record it."""
    labels = pd.read_csv(LABELLED / name / "labels.csv")
    for _, rows in labels.groupby(strain):
        first, last = (read(unpacked(name) / path) for path in rows.path.iloc[[0, -1]])
        if not first.flat:
            yield first, OtherInstrument.random(rng).record(last)


def simulated_strains(rng):
    here = simulator.Instrument("here")
    there = simulator.Instrument("there", shift_ppm=900, resolution=550, gain=0.5)
    for number in range(60):
        strain = simulator.culture(str(number), simulator.SPECIES[0], rng)
        shots = (simulator.acquire(Path("run"), "A1", strain, each, rng) for each in (here, there))
        yield tuple(read_scans(shot)[0] for shot in shots)


def across_instruments(pairs):
    """How often a strain on the other instrument outranks every stranger on either."""
    spectra, folder = [spectrum for pair in pairs for spectrum in pair], scratch()
    for number, spectrum in enumerate(spectra):
        points = np.column_stack([spectrum.mz, spectrum.intensity])
        np.savetxt(folder / f"{number:04}.txt", points, "%.3f")
    cosines = cosine_similarity([extract(process(each), Warp(), Features()) for each in spectra])
    hits = [
        [
            np.delete(scores, at).argmax() == at
            for scores in (similar(folder / f"{at:04}.txt", folder), cosines[at])
        ]
        for at in range(0, len(spectra), 2)[:INDEXES]
    ]
    return len(spectra) // 2, *(f"{count} of {len(hits)}" for count in np.sum(hits, axis=0))


def instruments():
    rng = np.random.default_rng(0)
    sets = {
        "maldiquant-species: another spot": moved_spots("maldiquant-species", "species", rng),
        "vinchucas-drift: another spot": moved_spots("vinchucas-drift", "insect", rng),
        "klebsiella-plate: the same spectrum": moved_spots("klebsiella-plate", "isolate", rng),
        "simulated strains": simulated_strains(rng),
    }
    rows = [[name, *across_instruments(pairs)] for name, pairs in sets.items()]
    columns = ["set", "strains", "maldiwatch", "plain cosine"]
    print_table("The first hit is the strain, on a simulated second instrument", columns, rows)


def varied(peaks, rng):
    mz = drift(peaks.mz, rng.normal(0, 300) + rng.normal(0, 50, len(peaks)))
    height = peaks.height * rng.lognormal(0, 0.3, len(peaks))
    return replace(peaks, mz=np.sort(mz), height=height / height.max())


def speed():
    rng = np.random.default_rng(0)
    spectra = read_all(find([unpacked("klebsiella-plate")]))
    real = [PeakList.of(process(each)) for each in spectra if not each.flat]
    lists = [varied(real[number % len(real)], rng) for number in range(ISOLATES)]
    Population.fit(real)
    started = time.process_time()
    population = Population.fit(lists)
    build = time.process_time() - started
    search = cpu_ms(lambda peaks: population.search([peaks]), lists[:10]) / 1000

    sample, file = lists[:PEER_SAMPLE], scratch() / "peaks.npz"
    arrays = {name: np.concatenate([getattr(p, name) for p in sample]) for name in ("mz", "height")}
    np.savez(file, ends=np.cumsum([len(peaks) for peaks in sample]), **arrays)
    python = os.environ.get("MATCHMS_PYTHON") or peer_python("matchms==1.0.0")
    command = [python, Path(__file__).with_name("peers_matchms.py"), file]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1]
    peer = {name: each * ISOLATES / 1e6 for name, each in json.loads(printed).items()}
    rows = [
        ["maldiwatch", build, search, None],
        ["matchms CosineGreedy", None, peer["greedy"], peer["greedy"] / search],
        ["matchms Cosine, indexed", peer["build"], peer["indexed"], peer["indexed"] / search],
    ]
    title = f"CPU seconds for {ISOLATES:,} isolates; matchms scaled up from {PEER_SAMPLE:,}"
    print_table(title, ["tool", "to prepare, once", "a search", "times ours"], rows)


def main():
    print(hardware())
    with threadpool_limits(1):
        for part in (tables, instruments, speed):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part()


if __name__ == "__main__":
    main()
