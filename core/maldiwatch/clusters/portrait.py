"""What a person is shown of a cluster's spectra."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from maldiwatch.clusters.cases import Case
from maldiwatch.similarity.population import Population

MEMBERS, OTHERS, PEAKS = 20, 5, 10


def portray(
    cases: Sequence[Case], population: Population, members: Collection[int]
) -> dict[str, Any] | None:
    """As JSON takes it. The heat map has the latest members, and then the nearest other isolates.

    `indistinguishable` lists the members that are so from another patient's. It is None while
    the site's replicates give no threshold. There is no portrait of fewer than two members.
    """
    own = [case for case in cases if case.isolate in members]
    if len(own) < 2:
        return None
    keys, metric = [case.isolate for case in own], population.metric
    square = population.pairwise(keys)
    patients = np.array([hash(case.patient) for case in own])
    alike = metric.indistinguishable(square.astype(np.float64)) & (patients[:, None] != patients)
    tree = linkage(squareform(1 - square[-MEMBERS:, -MEMBERS:], checks=False), "average")
    nearest = (cases[at].isolate for at in (-population.similarities_to(keys)).argsort())
    shown = [keys[-MEMBERS:][leaf] for leaf in leaves_list(tree)]
    shown += [key for key in nearest if key not in members][:OTHERS]
    matched = [key for key, row in zip(keys, alike, strict=True) if row.any()]
    return {
        "isolates": shown,
        "similarities": population.pairwise(shown).astype(np.float64).round(3).tolist(),
        "threshold": metric.threshold,
        "indistinguishable": None if metric.threshold is None else matched,
        "peaks": [asdict(peak) for peak in population.distinguishing_peaks(keys)[:PEAKS]],
    }
