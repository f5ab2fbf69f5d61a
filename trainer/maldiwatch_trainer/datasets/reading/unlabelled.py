"""Spectra without labels, which show a marker or a wrapped model what its organism is like."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from maldiwatch.errors import Refusal
from maldiwatch.files.folders import find
from maldiwatch.spectra.processing import Processing
from maldiwatch.spectra.readers import read_file
from maldiwatch_trainer.datasets.dataset import Dataset, LeftOut
from maldiwatch_trainer.datasets.grouping import numbered
from maldiwatch_trainer.datasets.reading.preparation import prepare
from maldiwatch_trainer.datasets.reading.spectra import Mapper
from maldiwatch_trainer.datasets.spool import Spool
from maldiwatch_trainer.datasets.tasks import Task

FEWEST, MOST = 5, 1000
"""More files would show the same, slowly."""
ONE_CLASS = Task("", "other", ("any",))


def load_unlabelled(paths: Sequence[Path], processing: Processing, mapper: Mapper = map) -> Dataset:
    """All in one class, and grouped by their sample ids if those tell enough of them apart."""
    files = list(find(paths))
    files = files[:: len(files) // (MOST + 1) + 1]
    spool, left_out = Spool(processing), []
    scans = mapper(lambda path: prepare(str(path), read_file(path), processing, False), files)
    for scan in chain.from_iterable(scans):
        if isinstance(scan, LeftOut):
            left_out.append(scan)
        elif scan.digest not in spool.digests:
            spool.add(scan)
    if (count := len(spool.digests)) < FEWEST:
        first = "".join(f" ({path}: {reason})" for path, reason, _ in left_out[:1])
        raise Refusal(
            "no_spectra",
            f"{', '.join(map(str, paths))}: {count} usable spectra, and it takes {FEWEST}{first}",
        )
    places = np.arange(count)
    samples = numbered([origin.sample_id or row for row, origin in enumerate(spool.origins)])
    groups = samples if samples.max() + 1 >= FEWEST else places
    return Dataset(
        source=spool,
        places=places,
        task=ONE_CLASS,
        texts=np.array(ONE_CLASS.classes * count, object),
        groups=groups,
        replicates=groups,
        columns={},
        digests=np.array(spool.digests, object),
        left_out=tuple(left_out),
    )
