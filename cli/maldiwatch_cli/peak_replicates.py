"""Which spectra or table rows are replicates of one isolate, and of which batch each is."""

from collections.abc import Hashable, Sequence

import numpy as np

from maldiwatch.similarity.replicates import MIN_REPLICATED
from maldiwatch_cli.peak_files import Entry
from maldiwatch_trainer.datasets.grouping import (
    Clue,
    Texts,
    column_clues,
    group_rows,
    sample_clue,
)
from maldiwatch_trainer.datasets.tasks import Task

_ONE_CLASS = Task("", "clone", ("",), positive="")


def group_replicates(entries: Sequence[Entry]) -> list[int]:
    """Each entry's isolate, by the clues that training goes by."""
    if not entries:
        return []
    origins, labels = [entry.origin for entry in entries], np.zeros(len(entries), np.intp)
    clues = [
        Clue(name, _texts([entry.names.get(name) for entry in entries]))
        for name in dict.fromkeys(name for entry in entries for name in entry.names)
    ]
    ids = _texts([origin.sample_id for origin in origins])
    spots = _texts([o.sample_id and o.spot and repr((o.run, o.sample_id, o.spot)) for o in origins])
    if not clues and (samples := sample_clue(ids, spots, labels, _ONE_CLASS)).binding:
        clues.append(samples)
    files = _texts([None if e.headings or e.origin.sample_id else e.origin.path for e in entries])
    if any(files):
        stems = column_clues({"path": files}, labels, _ONE_CLASS)
        clues += [clue for clue in stems if clue.name != "path"]
    return list(group_rows([*clues, Clue("spot", spots)], labels, fewest=0).groups.tolist())


def choose_batches(entries: Sequence[Entry], isolates: Sequence[int]) -> Sequence[Hashable]:
    """Days, if enough isolates were measured on several. Else spots, which outrank their shots."""
    origins = [entry.origin for entry in entries]
    days = [(o.instrument, o.acquired_at and o.acquired_at.date()) for o in origins]
    counts = np.bincount([isolate for isolate, _ in set(zip(isolates, days, strict=True))] or [0])
    return days if (counts > 1).sum() >= MIN_REPLICATED else [(o.run, o.spot) for o in origins]


def _texts(cells: Sequence[str | None]) -> Texts:
    return np.array([cell or "" for cell in cells], object)
