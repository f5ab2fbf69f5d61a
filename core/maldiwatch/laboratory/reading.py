"""What came of reading one file or message: what it holds, and what was left out and why."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

from maldiwatch.labels import Finding, Order


@dataclass
class Reading:
    findings: list[Finding] = field(default_factory=list)
    orders: list[Order] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    """Rows and messages that should have given labels and could not. They may quote the input."""
    notes: Counter[str] = field(default_factory=Counter)
    """What is no label, or was taken on an assumption, with how often."""
    species_only: bool = False
    """True for a file of identifications, which is not meant to hold drug results."""
    columns: dict[str, str] = field(default_factory=dict)
    """By a table's heading, the role or drug that it was taken for. Empty if it was left out."""

    def add(self, other: "Reading", where: str = "") -> None:
        self.findings += other.findings
        self.orders += other.orders
        self.refused += [where + reason for reason in other.refused]
        self.notes.update(other.notes)
        self.columns |= other.columns
        self.species_only &= other.species_only


def isolate_number(text: str) -> str | None:
    """The 2 of "02", "2.1", "^2^1^Islt-2" and "ISO2". A long number counts something else."""
    text = unicodedata.normalize("NFKC", text)
    match = re.search(r"(?<!\d)0*([1-9]\d?)(?!\d)", text)
    if match and not re.search(r"[1-9]\d\d", text[: match.start()]):
        return match[1]
    return text.upper() if len(text) == 1 and text.isalpha() else None
