"""Tells a clone from a plate, a day, an instrument or a recalibration.

Those change every isolate that they touch. So the test is on the bystanders: other patients'
isolates that were shot beside the group's.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from maldiwatch.clusters.cases import Case
from maldiwatch.similarity.population import Population
from maldiwatch.spectra.spectrum import Floats

MIN_BYSTANDERS = 3
RELATIVES = 5
MAX_SHARED = 0.25
"""How much of what is new in a group its bystanders may have too."""
COMPARED_WITH = 200


def is_spread(group: Sequence[Case]) -> bool:
    """Whether a third of them are off any one plate, and off any one day."""
    batches = Counter(case.plate for case in group), Counter(case.at.date() for case in group)
    return all(3 * max(sizes.values()) <= 2 * len(group) for sizes in batches)


def find_bystanders(cases: Sequence[Case], group: Sequence[int]) -> list[int]:
    """On the group's instruments since it began: on its own days, if those have enough."""
    patients = {cases[at].patient for at in group}
    instruments = {cases[at].instrument for at in group}
    days = {(cases[at].instrument, cases[at].at.date()) for at in group}
    since = [
        at
        for at in range(group[0], len(cases))
        if cases[at].instrument in instruments and cases[at].patient not in patients
    ]
    beside = [at for at in since if (cases[at].instrument, cases[at].at.date()) in days]
    return beside if len(beside) >= MIN_BYSTANDERS else since


def comparable_share(similarities: Floats, began: int, bystanders: Sequence[int]) -> float:
    """How much of the time before a group can show that its pattern was rare.

    After a recalibration, older isolates are further from it than any bystander is.
    """
    if len(bystanders) < MIN_BYSTANDERS:
        return 1.0
    share = float((similarities[:began] >= similarities[bystanders].min()).mean())
    return share if share < 0.5 else 1.0


def is_artefact(
    population: Population, similarities: Floats, group: Sequence[int], bystanders: Sequence[int]
) -> bool:
    """Whether the bystanders share what parts the group from its nearest earlier relatives."""
    if len(bystanders) < MIN_BYSTANDERS:
        return not _agree_with_each_other(population, group)
    relatives = similarities[: group[0]].argsort()[-RELATIVES:]
    novelty = similarities - population.similarities_to([population.isolates[r] for r in relatives])
    shared = np.median(novelty[bystanders]) - np.median(novelty[: group[0]])
    return bool(shared > MAX_SHARED * (novelty[group].mean() - novelty[relatives].mean()))


def _agree_with_each_other(population: Population, group: Sequence[int]) -> bool:
    """A run of unrelated isolates still differs as the species does, whatever changed them all."""
    earlier = population.isolates[: group[0]][-COMPARED_WITH:]
    usual = population.plain_pairwise(earlier)
    np.fill_diagonal(usual, 0)
    nearest, unrelated = np.median(usual.max(axis=1)), np.quantile(usual, 0.25)
    within = population.plain_pairwise([population.isolates[at] for at in group])
    return bool(within[np.triu_indices(len(group), 1)].mean() >= (4 * nearest + unrelated) / 5)
