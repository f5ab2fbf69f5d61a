"""Where spots lie on a target plate. The files name each spot, but not the plate's format."""

import re
from collections.abc import Collection
from itertools import pairwise, product, starmap
from string import ascii_uppercase
from typing import NamedTuple


class Position(NamedTuple):
    """Counted from 1. A plate's format is its last position."""

    row: int
    column: int

    def __str__(self) -> str:
        return f"{ascii_uppercase[self.row - 1]}{self.column}"


PLATE_48, SLIDE_48 = Position(6, 8), Position(12, 4)
PLATE_96, PLATE_384 = Position(8, 12), Position(16, 24)


def spot_or_none(text: str | None) -> str | None:
    """The spot that a file states, as "B7" or as the folder "0_B7"."""
    match = re.fullmatch(r"(?:\d{1,2}_)?([A-Z]{1,2}\d{1,2})", text or "")
    return match[1] if match else None


def spot_in_path(path: str) -> str | None:
    """The spot of a folder such as "0_B7" or "0_B7_1SLin", or of an export named after one."""
    found = re.findall(r"(?:^|[/_])\d{1,2}_([A-P]\d{1,2})(?=[/_.])", "/".join(path.split("/")[-4:]))
    return found[-1] if found else None


def spots_of(plate: Position) -> list[Position]:
    """Every position, row by row."""
    return list(starmap(Position, product(range(1, plate.row + 1), range(1, plate.column + 1))))


def locate(spot: str | None) -> Position | None:
    """The position that "B7", "b07" or "B7:0" names, if a 384-spot plate has it."""
    match = re.fullmatch(r"([A-Z])0?([1-9][0-9]?)(:[0-9]+)?", (spot or "").strip().upper())
    if match is None:
        return None
    position = Position(ascii_uppercase.index(match[1]) + 1, int(match[2]))
    return position if _holds(PLATE_384, position) else None


def plate_format(shot: Collection[Position]) -> Position:
    """96 spots, unless these, in the order of shooting, show another plate.

    Six rows or one long column show nothing: a larger plate that is filled by columns begins so.
    """
    rows, columns = zip((1, 1), *shot, strict=True)
    reach = Position(max(rows), max(columns))
    turned = any(a.column == PLATE_48.column and b == (a.row + 1, 1) for a, b in pairwise(shot))
    if turned and _holds(PLATE_48, reach):
        return PLATE_48
    if _holds(PLATE_96, reach):
        return PLATE_96
    return SLIDE_48 if reach.column == SLIDE_48.column and _holds(SLIDE_48, reach) else PLATE_384


def _holds(last: Position, position: Position) -> bool:
    return position.row <= last.row and position.column <= last.column
