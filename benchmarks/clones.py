"""What a clone model says of strains that it never saw.

    python -m benchmarks.clones [simulated] [micromass] [christner] [--seeds 100 110]

Simulated: 15 isolates of the clone and 5 each of nine other strains, tested on 15 more of the clone
and 5 each of ten new strains, half of them on a new instrument. MicroMass: each strain with five or
more spectra is the clone in turn, against three draws of ten strains of its genus, and is tested on
the rest. Christner names no strains, so each half of its isolates is tested by the other.
"""

import argparse
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.harness import DATA, print_table, scratch
from maldiwatch.models.recipe import load_recipe
from maldiwatch_trainer.datasets.dataset import Request
from maldiwatch_trainer.datasets.reading.loading import load_dataset
from maldiwatch_trainer.evaluation import model_test
from maldiwatch_trainer.training import train
from support.simulated.clones import INSTRUMENTS, write_strains

RECIPE, REQUEST = load_recipe("resistance"), Request("clone")


def simulated(seeds):
    for seed in seeds:
        known, new = (dict.fromkeys(numbers, 5) for numbers in (range(1, 10), range(10, 20)))
        yield (
            write_strains(scratch() / "A", {0: 15} | known, seed=seed),
            write_strains(scratch() / "B", {0: 15} | new, instruments=INSTRUMENTS[:2], seed=seed),
        )


def micromass(seeds):
    folder = DATA / "labelled/micromass-pure"
    peaks = pd.read_csv(folder / "matrix.csv.xz", sep=";", header=None).add_prefix("f").copy()
    labels = pd.read_csv(folder / "labels.csv")
    genera, counts = labels.species_code.str[:3], labels.strain.value_counts().sort_index()
    for strain, seed in product(counts.index[counts >= 5], seeds[:3]):
        strains = labels.strain[genera == genera[labels.strain == strain].iloc[0]]
        table = peaks.loc[strains.index].assign(
            isolate="i" + strains.index.astype(str),
            ST="ST" + strains.astype(str),
            clone=np.where(strains == strain, "yes", "no"),
        )
        others = np.random.default_rng([strain, seed]).permutation(sorted(set(strains) - {strain}))
        yield as_files(table, strains.isin(others[10:]))


def christner(_):
    folder = DATA / "labelled/christner2014-stec"
    labels = pd.read_csv(folder / "labels.csv")
    table = pd.read_csv(folder / "matrix.tsv.xz", sep="\t")
    table = pd.concat([table, labels.isolate, labels.outbreak.rename("clone")], axis=1)
    for half in (0, 1):
        yield as_files(table, pd.factorize(labels.isolate)[0] % 2 == half)


def as_files(table, tested):
    files = scratch() / "train.csv", scratch() / "test.csv"
    for file, rows in zip(files, (~tested, tested), strict=True):
        table[rows].to_csv(file, index=False)
    return files


def measure(trials):
    """Of the spectra of each class, how many were called the clone, each by itself."""
    counts = Counter()
    for known, new in trials:
        trained = train(load_dataset(known, REQUEST, RECIPE), RECIPE, name="clone")
        model = trained.load()
        unseen = load_dataset(new, model_test.request_for(model, REQUEST), RECIPE)
        for key, found in ("cv", trained.run.held_out), ("new", model_test.apply(model, unseen)):
            apart = replace(found.dataset, replicates=np.arange(len(found.dataset)))
            for truth, call in replace(found, dataset=apart).calls():
                counts[key, truth == model.card.positive, call == model.card.positive] += 1
    return [
        f"{counts[key, clone, True]} of {counts[key, clone, True] + counts[key, clone, False]}"
        for clone in (False, True)
        for key in ("cv", "new")
    ]


def main():
    sets = {each.__name__: each for each in (simulated, micromass, christner)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(sets))
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 110))
    options = parser.parse_args()
    header = ["set", "false alarms in the folds", "on new ones", "found in the folds", "new ones"]
    with threadpool_limits(1):
        rows = [[name, *measure(sets[name](range(*options.seeds)))] for name in options.sets]
    print_table("Spectra called the clone", header, rows)


if __name__ == "__main__":
    main()
