"""Which of a recipe's features the columns of a table are."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from maldiwatch.errors import UsageError
from maldiwatch.models.recipe import Recipe
from maldiwatch.models.rows import column_mz
from maldiwatch_trainer.datasets.examples import Indices

ROUNDING = 0.05
"""How far a name may lie from its bin's m/z, as a share of the width."""

Edge = Literal["lower", "upper"]


def locate_bins(names: Sequence[str], recipe: Recipe, named_by: Edge | None) -> Indices:
    """A bin is named by its centre or by an edge. Only a whole set of edges shows which edge."""
    features, mz = recipe.features, column_mz(names)
    ours = features.mz(recipe.processing)
    if np.isnan(mz).any():
        if len(names) == len(ours):
            return np.arange(len(ours))
        raise UsageError(
            f"its {len(names):,} columns, such as {names[0]}, are neither "
            f"named by their m/z nor the {len(ours):,} features of recipe {recipe.name}"
        )
    shares = {"lower": [0.0], "upper": [1.0], None: [0, 0.5, 1]}[named_by]
    order = ours.argsort()
    fits: list[Indices] = []
    for share in [0] if features.kind in ("ions", "grid") else shares:
        starts = mz - share * features.width
        nearest = order[np.interp(starts, ours[order], np.arange(len(ours))).round().astype(int)]
        if (abs(ours[nearest] - starts) <= ROUNDING * features.width).all():
            fits.append(nearest)
    if not fits:
        raise UsageError(
            f"its columns ({', '.join(names[:3])} ...) are not bins of recipe {recipe.name}, which "
            f"are {features.width:g} wide from m/z {ours[0]:g}: give the table's own --recipe, or "
            "--set features.width and processing.mass_range"
        )
    if len(fits) > 1:
        raise UsageError(
            f"{names[0]} could be the bin that starts at m/z {mz[0]:g} or the one that ends there: "
            "give --named-by lower or --named-by upper"
        )
    return fits[0]
