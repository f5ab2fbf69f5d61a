"""Who a spectrum comes from: an instrument at a site."""

import re
import zlib
from dataclasses import dataclass
from typing import Self

from maldiwatch.errors import UsageError

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
NAME_RULE = "use up to 40 lower-case letters, digits, '-' and '_'"


@dataclass(frozen=True, slots=True)
class Sender:
    """One instrument at one site."""

    site: str
    instrument: str

    def __post_init__(self) -> None:
        for name in (self.site, self.instrument):
            if not NAME.fullmatch(name):
                raise UsageError(f"{name!r} cannot name a site or an instrument: {NAME_RULE}")

    @classmethod
    def from_account(cls, account: str) -> Self:
        site, _, instrument = account.partition(".")
        return cls(site, instrument)

    @property
    def account(self) -> str:
        """The instrument's user name on the broker."""
        return f"{self.site}.{self.instrument}"

    def with_serial(self, serial: str) -> Self:
        """A second instrument whose files this one sends: "bench-sn8604832-05252"."""
        name = f"{self.instrument}-sn{serial.replace('.', '-')}"
        if not NAME.fullmatch(name):
            name = f"{self.instrument[:29]}-sn{zlib.crc32(name.encode(errors='replace')):08x}"
        return type(self)(self.site, name)


LOCAL = Sender("local", "bench")
"""The instrument of a one-PC installation that has not been given a name."""
