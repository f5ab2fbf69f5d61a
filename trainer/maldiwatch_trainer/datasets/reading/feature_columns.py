"""Which columns of a feature table are measurements."""

import re
from collections.abc import Collection

import numpy as np

from maldiwatch.errors import Refusal
from maldiwatch.models.rows import column_mz, is_number, locate
from maldiwatch.tables import Table
from maldiwatch.vocabulary.missing import is_missing
from maldiwatch_trainer.datasets.columns import describes_row

_THOUSANDS = re.compile(r"(?<=\d)[\s,.'](?=\d{3}\b)")


def find_features(table: Table, unwanted: Collection[str] = ()) -> list[int]:
    """The columns of numbers, less those that describe or identify the row."""
    names = table.columns
    found = [
        index
        for index, name in enumerate(names)
        if name not in unwanted and not describes_row(name) and _measures(table, index)
    ]
    # Among columns named by their m/z, one with any other name is not a peak.
    peaks = np.flatnonzero(~np.isnan(column_mz([names[index] for index in found])))
    found = [found[at] for at in peaks] if 2 * len(peaks) > len(found) else found
    if not found:
        raise Refusal(
            "no_features",
            f"{table.name} has no columns of measurements. If it is a table of labels, "
            "give it as --labels, and the spectra or the feature table as DATA",
        )
    return locate(table, [names[index] for index in found])


def _measures(table: Table, index: int) -> bool:
    """Mostly numbers, and not just the rows counted.

    A number that cannot be read, or is missing, is refused later: its column is never dropped.
    """
    if not np.isnan(column_mz([table.columns[index]])[0]):
        return True
    cells = [row.cells[index] for row in table.rows[:200]]
    filled = [cell for cell in cells if not is_missing(cell)]
    if 2 * sum(is_number(_THOUSANDS.sub("", cell)) for cell in filled) <= len(filled):
        return False
    counted = len(cells) > 5 and all(cell.isdecimal() for cell in cells)
    return not (counted and (np.diff([float(cell) for cell in cells]) == 1).all())
