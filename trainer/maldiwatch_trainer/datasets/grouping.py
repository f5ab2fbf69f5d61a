"""Finds the rows that are replicates of one another, from every clue that the data give."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from maldiwatch.tables.columns import column_words
from maldiwatch.vocabulary.missing import is_missing
from maldiwatch_trainer.datasets.columns import (
    counts_replicates,
    may_hold_strains,
    names_circumstance,
    names_isolates,
    names_types,
    spans_isolates,
)
from maldiwatch_trainer.datasets.examples import Indices
from maldiwatch_trainer.datasets.tasks import NEGATIVE, POSITIVE, Task, is_strain

Texts = NDArray[np.object_]

SAMPLE_ID, ALIKE = "sample id", "likeness of the spectra"
MOST_SPOTS = 4
"""Laboratories spot an isolate up to four times. A name with more may be a whole class's."""
MOST_SHOTS = 3
MISTYPED = 0.1
"""The share of other isolates that may bear a clone's own type."""

_NAMES = frozenset({"path", "file", "filename", "name", "spectrum"})
_EXTENSION = re.compile(r"\.(txt|csv|tsv|mzx?ml)$", re.IGNORECASE)
REPLICATE = re.compile(r"[ _.-]+\(?([a-z]*[ _-]?\d{1,2}|[a-z])\)?$|(?<=\d)[a-z]$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Clue:
    """Rows with the same value are replicates. An empty value says nothing."""

    name: str
    values: Texts
    binding: bool = True
    """If not, it is set aside for a class that it would leave with too few groups."""
    warns: bool = True
    one_isolate: bool = True
    """If not, the rows share a fold and are still counted apart, as a patient's isolates are."""


@dataclass(frozen=True, eq=False)
class Grouping:
    groups: Indices
    by: tuple[str, ...]
    set_aside: tuple[str, ...]


def numbered(values: Texts | Sequence[object]) -> Indices:
    """Equal values get equal numbers, from 0 in order of appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.intp)


def as_texts(numbers: Indices) -> Texts:
    return numbers.astype(str).astype(object)


def groups_per_class(labels: Indices, groups: Indices, classes: int = 0) -> Indices:
    return np.bincount(np.unique(np.stack([labels, groups]), axis=1)[0], minlength=classes)


def column_clues(columns: Mapping[str, Texts], labels: Indices, task: Task) -> list[Clue]:
    """Columns that name an isolate or a patient, or that behave as if they did."""
    clues, strains = [], strain_columns(columns, labels, task)
    columns = {name: values for name, values in columns.items() if name not in strains}
    for name, values in columns.items():
        if names_isolates(name):
            one_a_species = task.positive is None and len(set(values)) <= len(task.classes)
            vague = name.casefold() in ("group", "case")
            clues.append(
                Clue(
                    name, values, not (one_a_species or vague), one_isolate=not spans_isolates(name)
                )
            )
        elif not (names_circumstance(name) or counts_replicates(name)) and _nests(values, labels):
            clues.append(Clue(name, values, binding=False))
        if (names_isolates(name) and not spans_isolates(name)) or not _NAMES.isdisjoint(
            column_words(name)
        ):
            stems = [found for found in _stems(values) if _replicated(found, labels)]
            clues += [Clue(f"the start of {name}", found, binding=False) for found in stems]
    if not name_replicates([clue for clue in clues if clue.one_isolate]):
        clues += _counted_replicates(columns, labels)
    return [replace(clue, warns=False) for clue in clues] if name_replicates(clues) else clues


def strain_columns(columns: Mapping[str, Texts], labels: Indices, task: Task) -> list[str]:
    """For a model of one clone, the columns that say which strain an isolate is of.

    "Strain" may only number the isolates, and "type" be the specimen's. Those count if most of the
    clone share a value that hardly any other has.
    """
    if task.kind != "clone" or task.positive is None:
        return []

    def marks_the_clone(values: Texts) -> bool:
        own, others = values[labels == POSITIVE], values[labels == NEGATIVE]
        return any(
            2 * count > len(own) and (others == value).sum() <= MISTYPED * len(others)
            for value, count in Counter(own).items()
        )

    return [
        name
        for name, values in columns.items()
        if name == task.target
        or names_types(name)
        or (may_hold_strains(name) and marks_the_clone(values))
    ]


def strain_clues(columns: Mapping[str, Texts], labels: Indices, task: Task) -> list[Clue]:
    """Each other strain stays in one fold, so that it is tested as one that was never seen."""
    clues = []
    for name in strain_columns(columns, labels, task):
        known = (labels == NEGATIVE) & np.array([is_strain(value) for value in columns[name]], bool)
        values = np.where(known, columns[name], "")
        clues.append(Clue(name, values, binding=False, warns=False, one_isolate=False))
    return clues


def is_kept_whole(clue: Clue, groups: Indices) -> bool:
    """Whether it has values, and no two groups share one."""
    joined = _joined(groups, clue.values)
    return bool(_known(clue.values).any()) and len(set(joined)) == len(set(groups))


def _counted_replicates(columns: Mapping[str, Texts], labels: Indices) -> list[Clue]:
    """Where replicates are numbered, an isolate ends when its label changes or a number recurs."""
    counters = [name for name in columns if counts_replicates(name)]
    if not counters:
        return []
    numbers = list(zip(*(columns[name] for name in counters), strict=True))
    widest = max(
        counters, key=lambda name: (name.casefold().startswith("bio"), len(set(columns[name])))
    )
    cultures = list(zip(labels, columns[widest], strict=True))
    # A counter that never starts again within a class names the culture.
    unique = len(counters) > 1 and len(set(zip(labels, numbers, strict=True))) == len(labels)
    if unique or len(set(columns[widest])) > MOST_SPOTS * MOST_SHOTS:
        return [Clue(widest, as_texts(numbered(cultures)), binding=False)]
    firsts, seen = [0], {numbers[0]}
    for row in range(1, len(labels)):
        same = labels[row] == labels[row - 1] and numbers[row] not in seen
        firsts.append(firsts[-1] if same else row)
        seen = seen | {numbers[row]} if same else {numbers[row]}
    return [Clue(" and ".join(counters), as_texts(np.array(firsts)), binding=False)]


def name_replicates(clues: Sequence[Clue]) -> bool:
    """Whether the labels name the isolates, so that a clue to a whole class is no surprise."""
    return any(clue.binding and len(set(clue.values)) < len(clue.values) for clue in clues)


def _stems(names: Texts) -> list[Texts]:
    """What K12_rep1.txt shares with K12_rep2.txt, and K12/a.txt with K12/b.txt."""
    paths = [_EXTENSION.sub("", name.replace("\\", "/")) for name in names]
    return [
        np.array([REPLICATE.sub("", path) for path in paths], object),
        np.array([path.rpartition("/")[0] for path in paths], object),
    ]


def _replicated(stems: Texts, labels: Indices) -> bool:
    """A stem with many more rows than an isolate has is a site's or a class's."""
    sizes = np.bincount(numbered(stems))
    return bool(np.median(sizes) <= MOST_SPOTS * MOST_SHOTS) and _nests(stems, labels)


def in_the_gaps(named: Sequence[Clue], found: Sequence[Clue]) -> list[Clue]:
    """What was found, for the values that occur in a row which the named clues leave empty."""
    if not named:
        return list(found)
    gaps = ~np.any([_known(clue.values) for clue in named], axis=0)
    kept = []
    for clue in found if gaps.any() else ():
        wanted = set(clue.values[gaps])
        values = [value if value in wanted else "" for value in clue.values]
        kept.append(replace(clue, values=np.array(values, object)))
    return kept


def within_sites(clues: Sequence[Clue], sites: Texts) -> list[Clue]:
    """Where patients are named, one id at two sites is two specimens.

    Linking those too would chain one site's patients to the other's, until all were one group.
    """
    patients = [c for c in clues if c.binding and names_isolates(c.name) and spans_isolates(c.name)]
    if not any(_known(clue.values).any() for clue in patients):
        return list(clues)
    return [
        clue
        if clue in patients
        else replace(clue, values=np.where(_known(clue.values), clue.values + " at " + sites, ""))
        for clue in clues
    ]


def sample_clue(ids: Texts, spots: Texts, labels: Indices, task: Task) -> Clue:
    """Sample ids come from folder names too, and people also sort spots into a folder a class."""
    numbers = numbered(ids)
    many = np.median(groups_per_class(numbers, numbered(spots))) > MOST_SPOTS
    mixed = groups_per_class(numbers, labels).max() > 1
    one_a_species = task.positive is None and np.median(groups_per_class(labels, numbers)) <= 1
    return Clue(SAMPLE_ID, ids, binding=not (many or mixed or one_a_species))


def group_rows(clues: Sequence[Clue], labels: Indices, fewest: int) -> Grouping:
    """Join rows that any clue links, directly or through others."""
    groups, by, set_aside = np.arange(len(labels)), [], []
    for clue in sorted(clues, key=lambda clue: not clue.binding):
        joined = _joined(groups, clue.values)
        short = groups_per_class(labels, joined) < fewest
        short &= groups_per_class(labels, groups) >= fewest
        if short.any() and not clue.binding:
            joined = _joined(groups, np.where(short[labels], "", clue.values))
            set_aside += [clue.name] * clue.warns
        if joined.max() < groups.max():
            groups = joined
            by.append(clue.name)
    return Grouping(groups, tuple(dict.fromkeys(by)), tuple(set_aside))


def _joined(groups: Indices, values: Texts) -> Indices:
    keys, known = [" ".join(value.casefold().split()) for value in values], _known(values)
    links = groups[known], len(groups) + numbered(keys)[known]
    graph = coo_array((np.ones(known.sum()), links), shape=(2 * len(groups),) * 2)
    return numbered(connected_components(graph, directed=False)[1][groups].tolist())


def _known(values: Texts) -> NDArray[np.bool_]:
    return np.array([not is_missing(v) and v.strip().casefold() != "unknown" for v in values])


def _nests(values: Texts, labels: Indices) -> bool:
    """Many values, mostly repeated, and each with one label: chance does not do that."""
    known = values != ""
    if not known.any():
        return False
    numbers = numbered(values[known])
    repeated = np.bincount(numbers) > 1
    pure = groups_per_class(numbers, labels[known]) == 1
    enough = repeated.sum() >= max(10, 2 * len(np.unique(labels)))
    return bool(enough and pure[repeated].mean() >= 0.95)
