"""Feature tables: a row for each sample, and a column for each peak, bin or compound."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from maldiwatch.errors import Refusal
from maldiwatch.tables import Row, Table, read_table
from maldiwatch.tables.columns import column_key

LOWEST_MZ = 300
"""A smaller number in a column's name counts columns."""
LARGEST_VALUE = 1e18
"""Its square still fits in float32."""

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MZ = re.compile(
    r"(?:[pxm]|m/?z|peak|bin|mass)?[ _.]?(\d+(?:[.,]\d+)?(?:e\+?\d\d?)?)(?: ?da)?", re.IGNORECASE
)


def read_features(path: Path) -> Table:
    """A table that starts with numbers has no header, unless they look like m/z values."""
    table = read_table(path)
    if not all(map(is_number, table.columns)) or _starts_with_mz(table):
        return table
    table = read_table(path, lambda _: False)
    # The width is in each name, so that a model never takes another layout for its own.
    width = len(table.rows[0].cells)
    return replace(table, columns=tuple(f"column {n + 1} of {width}" for n in range(width)))


def is_headerless(names: Sequence[str]) -> bool:
    """Whether `read_features` made these names up."""
    return re.fullmatch(r"column \d+ of \d+", names[0]) is not None


def _starts_with_mz(table: Table) -> bool:
    """They rise or, in any order, are many different masses over mostly zeros and fractions."""
    mz = [float(cell.replace(",", ".")) for cell in table.columns]
    if len(mz) >= 3 and all(low < high for low, high in pairwise(mz)):
        return True
    below = table.rows[0].cells if table.rows else ()
    small = sum(is_number(cell) and float(cell.replace(",", ".")) <= 1 for cell in below)
    return len(set(mz)) == len(mz) >= 10 and min(mz) >= LOWEST_MZ and 2 * small > len(mz)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def column_mz(names: Sequence[str]) -> NDArray[np.float64]:
    """The m/z in names such as P2030 or 2001.37. If the numbers only count, every one is NaN."""
    matches = map(_MZ.fullmatch, names)
    mz = np.array([float(match[1].replace(",", ".")) if match else np.nan for match in matches])
    return np.full(len(mz), np.nan) if (mz < LOWEST_MZ).any() else mz


def mz_columns(table: Table) -> dict[str, float]:
    """The columns that are named by an m/z, and that m/z."""
    named = {name: float(column_mz([name])[0]) for name in table.columns}
    return {name: mz for name, mz in named.items() if not np.isnan(mz)}


def locate(table: Table, names: Sequence[str]) -> list[int]:
    """Where these columns are, in whatever order the table has them."""
    exact, alike = defaultdict(list), defaultdict(list)
    for index, column in enumerate(table.columns):
        exact[column].append(index)
        alike[_spelling(column)].append(index)
    found = [exact[name] or alike[_spelling(name)] for name in names]
    if missing := [name for name, indices in zip(names, found, strict=True) if not indices]:
        raise Refusal(
            "missing_columns",
            f"{table.name} lacks {len(missing)} of the model's {len(names)} columns, "
            f"such as {', '.join(missing[:5])}",
        )
    if twice := [name for name, indices in zip(names, found, strict=True) if len(indices) > 1]:
        raise Refusal("table", f"{table.name} has more than one column named {twice[0]}")
    return [indices[0] for indices in found]


def _spelling(name: str) -> str:
    """Equal for 2001.50, 2001,5 and the X2001.5 that R makes of it."""
    match = _MZ.fullmatch(name)
    mz = float(match[1].replace(",", ".")) if match else 0
    return f"m/z {mz}" if mz >= LOWEST_MZ else column_key(name)


def values(table: Table, columns: Sequence[int]) -> NDArray[np.float32]:
    """The numbers in these columns. An empty cell could mean absent or not measured."""
    matrix = table.numbers(columns)
    if len(faults := np.argwhere(~(abs(matrix) <= LARGEST_VALUE))):
        row: Row = table.rows[faults[0, 0]]
        raise Refusal(
            "missing_value",
            f"{table.name}, line {row.line}, column {table.columns[columns[faults[0, 1]]]}: "
            "a usable number is missing (write 0 for an absent peak)",
        )
    return matrix.astype(np.float32)
