"""`train --panel` on a simulated archive, beside MaldiAMRKit's preprocessing with XGBoost.

    python -m benchmarks.panel [--organisms 10] [--each 2000] [--peer-folds 1] [--auc]

Each organism has two drugs with a marker and two without. The peer is run on the first organism's
spectra, and on some folds of one drug of each sort. Its total is extrapolated from those, as one
reading of each spectrum and six fits for each pair: five folds and the final model.

`--auc` compares the two on eight drugs of one organism. Wrong labels move a pair's AUC by more than
the learners differ, so it is also taken against the truth, and half of the markers are faint.
"""

import argparse
import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.commands import measured
from benchmarks.harness import hardware, print_table, scratch
from benchmarks.peers import ONE_THREAD, maldiamrkit_python
from maldiwatch.models.recipe import load_recipe
from maldiwatch_trainer.datasets.dataset import EVERY_TARGET, Request
from maldiwatch_trainer.datasets.reading.spectra import load_archive
from maldiwatch_trainer.fitting.cross_validation import plan, predict_splits
from maldiwatch_trainer.panel.shared_features import SharedFeatures
from maldiwatch_trainer.panel.training import shared_view
from maldiwatch_trainer.progress import silently
from support.simulated.archives import MARKED, ORGANISMS, UNMARKED, write_archive

FITS = 6
PLAIN = MARKED | {"amikacin": (3320.0, 0.3), "aztreonam": (11109.0, 0.3)}
FAINT = {
    "ceftazidime": (5210.0, 0.04),
    "ertapenem": (6480.0, 0.02),
    "tobramycin": (8840.0, 0.04),
    "colistin": (9930.0, 0.02),
}
COMPARED = PLAIN | FAINT


def run_panel(runs, export):
    """Its cost, and the models that it wrote for drugs with a marker and without."""
    out = scratch()
    cost = measured("train", runs, "--labels", export, "--panel", "--out", out)
    written = [file.stem.rpartition("-")[2] for file in out.glob("*.onnx")]
    return cost, *(sum(drug in drugs for drug in written) for drugs in (MARKED, UNMARKED))


def run_ours(runs, export, drugs, folds):
    """On the first organism: its files, and for each drug the rows, their folds and our scores."""
    recipe, request = load_recipe("resistance"), Request(EVERY_TARGET, export)
    archive = load_archive(runs, replace(request, where={"species": ORGANISMS[0]}), recipe)
    source = SharedFeatures(archive.source, shared_view(archive, recipe), silently)
    fids = {fid.parents[3].name: fid for fid in runs.rglob("fid")}
    tasks, ours = {}, {}
    for drug in drugs:
        dataset = replace(archive.dataset(Request(drug), recipe), source=source)
        splits = plan(dataset, recipe.validation, 0)[1][:folds]
        found = predict_splits(dataset, recipe, "", splits, 0)
        tested = dataset.subset(found.rows)
        samples = [origin.sample_id for origin in tested.origins]
        ours[drug] = samples, tested.labels, found.probabilities[:, 1]
        tasks[drug] = {
            "places": dataset.places.tolist(),
            "labels": dataset.labels.tolist(),
            "splits": [[side.tolist() for side in split] for split in splits],
        }
    return [fids[origin.sample_id] for origin in source.origins], tasks, ours


def run_peer(files, tasks):
    """CPU seconds for a spectrum, and for each drug those for a fit, with its scores."""
    for fid in files:
        fid.with_name("acqus").write_bytes(fid.with_name("acqu").read_bytes())
    answer = subprocess.run(
        [maldiamrkit_python(), Path(__file__).with_name("peers_panel.py")],
        input=json.dumps({"files": list(map(str, files)), "tasks": tasks}).encode(),
        stdout=subprocess.PIPE,
        env=os.environ | ONE_THREAD,
        check=True,
    )
    return json.loads(answer.stdout)


def print_aucs(truth, ours, fits):
    truths = pd.read_csv(truth, index_col=["drug", "sample"]).resistant.sort_index()
    aucs = {}
    for drug, (samples, labels, scores) in ours.items():
        answers = labels, truths[drug][samples]
        aucs[drug] = [roc_auc_score(a, s) for a in answers for s in (scores, fits[drug][1])]
    header = ["drug", "marker", "ours, by the labels", "peer", "ours, by the truth", "peer"]
    rows = [[drug, COMPARED[drug][1], *(f"{a:.4f}" for a in aucs[drug])] for drug in aucs]
    print_table("AUC on the same isolates and folds", header, rows)
    rows = []
    for name, drugs in ("the panel's", PLAIN), ("faint", FAINT), ("all", COMPARED):
        found = np.array([aucs[drug] for drug in drugs])
        rows.append([name, len(drugs), *map(mean_and_interval, (found[:, ::2] - found[:, 1::2]).T)])
    print_table("Ours less the peer's", ["markers", "pairs", "by the labels", "by the truth"], rows)


def mean_and_interval(values):
    """Student's, at 95%."""
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{values.mean():+.4f} ({values.mean() - half:+.4f} to {values.mean() + half:+.4f})"


def compare_aucs(each, folds):
    runs, export = write_archive(scratch(), ORGANISMS[:1], each, COMPARED, marked=COMPARED)
    with threadpool_limits(1):
        files, tasks, ours = run_ours(runs, export, COMPARED, folds)
    print_aucs(export.with_name("truth.csv"), ours, run_peer(files, tasks)[1])


def compare_costs(organisms, each, folds):
    runs, export = write_archive(scratch(), ORGANISMS[:organisms], each)
    spectra, pairs = organisms * each, 4 * organisms
    cost, marked, unmarked = run_panel(runs, export)
    print_table(
        hardware(),
        ["spectra", "pairs", "models with a marker", "without", "CPU s", "peak MB"],
        [[spectra, pairs, marked, unmarked, cost.cpu_seconds, cost.peak_mb]],
    )
    if folds:
        with threadpool_limits(1):
            files, tasks, _ = run_ours(runs, export, (next(iter(MARKED)), UNMARKED[0]), folds)
        reading, fits = run_peer(files, tasks)
        fit = np.mean([seconds for seconds, _ in fits.values()])
        total = spectra * reading + pairs * FITS * fit
        header = ["peer's ms a spectrum", "its s a fit", "its s, extrapolated", "ours, as a share"]
        print_table("CPU", header, [[1000 * reading, fit, total, cost.cpu_seconds / total]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--organisms", type=int, default=10)
    parser.add_argument("--each", type=int, default=2000, help="spectra of each organism")
    parser.add_argument("--peer-folds", type=int, default=1, help="0 leaves the peer out")
    parser.add_argument("--auc", action="store_true", help="compare AUCs in place of costs")
    options = parser.parse_args()
    if options.auc:
        compare_aucs(options.each, options.peer_folds or 1)
    else:
        compare_costs(options.organisms, options.each, options.peer_folds)


if __name__ == "__main__":
    main()
