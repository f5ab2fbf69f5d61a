"""MaldiAMRKit's side of benchmarks/panel.py, run in an environment of its own."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from peers_maldiamrkit import plain
from xgboost import XGBClassifier


def fitted(matrix, places, labels, splits):
    """The CPU seconds of one fit, and the scores of these splits' test rows."""
    matrix, labels, started = matrix[places], np.array(labels), time.process_time()
    scores = []
    for train, test in splits:
        model = XGBClassifier().fit(matrix[train], labels[train])
        scores += model.predict_proba(matrix[test])[:, 1].tolist()
    return (time.process_time() - started) / len(splits), scores


if __name__ == "__main__":
    asked, started = json.load(sys.stdin), time.process_time()
    matrix = np.array([plain(Path(file)) for file in asked["files"]], np.float32)
    reading = (time.process_time() - started) / len(matrix)
    fits = {drug: fitted(matrix, **task) for drug, task in asked["tasks"].items()}
    json.dump([reading, fits], sys.stdout)
