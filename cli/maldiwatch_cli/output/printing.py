"""How commands print: JSON lines for scripts, tables for people, and the rest on standard error."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from maldiwatch.times import time_in_words


def print_json(fields: Mapping[str, object]) -> None:
    print(json.dumps(fields, default=str, allow_nan=False), flush=True)


def print_rows(rows: Iterable[Mapping[str, object]], columns: Sequence[str], as_json: bool) -> None:
    """Print every field of each row as JSON, or the named columns as a table."""
    if as_json:
        for row in rows:
            print_json(row)
        return
    lines = [columns, *([printable(row.get(column)) for column in columns] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def say(text: str) -> None:
    """Tell the person something, leaving standard output to the data."""
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr, flush=True)


def printable(value: object) -> str:
    """Text that a terminal shows and does not obey, whatever a file's author put in it."""
    if value is None:
        return "-"
    if isinstance(value, datetime):
        return time_in_words(value)
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)[1:-1]
