"""Whether a model ranks isolates better than chance, when it is one of many that were tried."""

from typing import Any

import numpy as np
from scipy.special import ndtr
from scipy.stats import rankdata

from maldiwatch.errors import Refusal
from maldiwatch.spectra.spectrum import Floats
from maldiwatch_trainer.calibration.isolate_calls import rows_of_each
from maldiwatch_trainer.datasets.dataset import Dataset
from maldiwatch_trainer.datasets.examples import Indices
from maldiwatch_trainer.datasets.grouping import numbered
from maldiwatch_trainer.datasets.reading.circumstances import days
from maldiwatch_trainer.datasets.tasks import POSITIVE
from maldiwatch_trainer.evaluation.confounding import confounders
from maldiwatch_trainer.evaluation.transfer import place_column
from maldiwatch_trainer.metrics import means_by

SIGNIFICANCE = 0.05
FEWEST_PERIODS, ISOLATES_A_PERIOD = 4, 16
"""Periods are whole days. Shorter ones would cost the test its power."""


class NoBetterThanChance(Refusal):
    def __init__(self, p_value: float, tried: int, look: int, figures: dict[str, Any]) -> None:
        when = f", at this one's attempt {look}," if look else ""
        super().__init__(
            "chance",
            f"no better than chance: p is {p_value:.2g} among isolates of one place and period, "
            f"and with {tried} models tried{when} it must be under {level(tried, look):.2g}",
        )
        self.figures = figures


def level(tried: int, look: int) -> float:
    """Bonferroni's share of the significance for one of the models tried.

    One that is tried again as labels arrive spends a half, a sixth, a twelfth and so on of that
    share, which never add up to all of it. `look` counts from 1, and is 0 for a single try.
    """
    return SIGNIFICANCE / tried / (look * (look + 1) or 1)


def chance_p_value(dataset: Dataset, scores: Floats) -> float:
    """A one-sided rank-sum test in strata, for the positive class or else the commonest.

    Resistance is commoner in some hospitals, weeks and plates, and a spectrum betrays them. So only
    isolates that share a place, a period and whatever else the label follows are compared. A
    patient counts once for each class.
    """
    sought = POSITIVE if dataset.task.positive else int(np.bincount(dataset.labels).argmax())
    is_sought = dataset.labels == sought
    _, firsts, units = np.unique(2 * dataset.groups + is_sought, True, True)
    means, is_sought = means_by(units, scores[:, [sought]])[:, 0], is_sought[firsts]
    excess = variance = 0.0
    for rows in rows_of_each(_strata(dataset)[firsts]):
        size, ours = len(rows), is_sought[rows].sum()
        excess += (rankdata(means[rows])[is_sought[rows]] / (size + 1) - 0.5).sum()
        variance += ours * (size - ours) / (12 * (size + 1))
    return float(ndtr(-excess / variance**0.5)) if variance else 1.0


def _strata(dataset: Dataset) -> Indices:
    if dataset.task.kind == "species":  # A collection is often measured species by species.
        return np.zeros(len(dataset), np.intp)
    dated, column = days(dataset.columns, dataset.origins), place_column(dataset)
    count = max(FEWEST_PERIODS, len(set(dataset.groups)) // ISOLATES_A_PERIOD)
    periods = np.sort(dated).searchsorted(dated) * count // len(dated)
    shared = [dataset.columns[name] for name in (column, *confounders(dataset)) if name]
    return numbered(list(zip(periods.tolist(), *shared, strict=True)))
