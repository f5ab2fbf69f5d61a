"""The name that a species model can defend: a species, its look-alike group, or its genus."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from maldiwatch.models.card import Card
from maldiwatch.results import Rank
from maldiwatch.vocabulary.groups import (
    genus_of,
    includes,
    is_genus,
    look_alike_group,
    members_of,
    species_in,
)
from maldiwatch.vocabulary.organisms import known_organism, organism


class Taxon(NamedTuple):
    name: str
    rank: Rank
    members: tuple[str, ...] = ()


def defensible_taxa(card: Card, name: str) -> tuple[Taxon, ...]:
    """What the model may call a spectrum of this class, narrowest first."""
    return _taxa(card.classes, card.told_apart)[name]


def probability_of(label: str, rank: Rank | None, probabilities: Mapping[str, float]) -> float:
    """Of any model's call. A group or genus has that of all the classes within it."""
    if rank in (None, "species"):
        return probabilities[label]
    return min(sum(p for name, p in probabilities.items() if includes(label, name)), 1.0)


@functools.lru_cache(256)
def _taxa(classes: tuple[str, ...], told_apart: tuple[str, ...]) -> dict[str, tuple[Taxon, ...]]:
    taxa = {}
    for name in classes:
        group = look_alike_group(name)
        names = [group] if group else []
        if not group or (name in told_apart and _knows_all_of(group, classes)):
            names.insert(0, name)
        genus = genus_of(organism(names[-1]))
        if known_organism(genus) == genus and includes(genus, names[-1]):
            names.append(genus)
        taxa[name] = tuple(map(_taxon, dict.fromkeys(names)))
    return taxa


def _knows_all_of(group: str, classes: Sequence[str]) -> bool:
    """A class as wide as the group teaches nothing about its members."""
    within = [name for name in classes if not includes(name, group)]
    return all(any(includes(name, member) for name in within) for member in species_in(group))


def _taxon(name: str) -> Taxon:
    usual = organism(name)
    if is_genus(usual) and (known_organism(usual) or members_of(usual)):
        return Taxon(name, "genus")
    return Taxon(name, "group", species_in(usual)) if members_of(usual) else Taxon(name, "species")
