"""`[sites.NAME]`: how a site names its samples, and how its LIS is reached."""

import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from maldiwatch.isolates.controls import CALIBRANT_TOLERANCE_PPM
from maldiwatch.laboratory.samples import Pattern, SampleSettings
from maldiwatch.senders import Sender
from maldiwatch.settings import Address, Seconds, Section
from maldiwatch.vocabulary.organisms import known_organism

LONGEST_HOURS = 1e7
"""What stands for `inf`, which no timedelta holds."""
LEASE_SECONDS = 30.0

AckCode = Literal["AE", "AR", "CE", "CR"]
Designator = Annotated[str, Field(max_length=20)]


def _organism(text: str) -> str:
    if name := known_organism(text):
        return name
    raise ValueError("not the name of an organism")


def _words(*words: str) -> str:
    return rf"(?<![a-z])({'|'.join(words)})(?![a-z])"


CONTROL_PATTERN = _words("bts", "i?qc", "atcc", "nctc", "ctrl") + "|[ck]ontrol|[ck]alib|standard"
BLANK_PATTERN = _words(
    "blank", "blanco?", "matrix", "hcca", "empty", "leer", r"neg(ativ)?e?[ _-]*(ctrl|[ck]ontrol+e?)"
)


class Tls(Section):
    authority: Path | None = Field(
        None, description="The certificates to trust, instead of the system's."
    )
    certificate: Path | None = Field(None, description="Our certificate, if the LIS asks for one.")
    key: Path | None = Field(None, description="Its private key, unless it is in the same file.")


class LisSettings(Section):
    address: Address | None = Field(None, description="The LIS's MLLP listener, as host:port.")
    folder: Path | None = Field(None, description="Instead, a folder to drop messages into.")
    tls: Tls | None = Field(None, description="Connect over TLS, and verify the LIS.")
    test: bool = Field(
        False, description="This is a test LIS: MSH-11 is T, and simulated models may reach it."
    )
    timeout_seconds: Seconds = Field(30, description="How long to wait for an ACK.")
    retry_seconds: Seconds = Field(
        1, description="The first wait before trying again. It doubles, up to 60 times this."
    )
    retry_on: frozenset[AckCode] = Field(
        frozenset[AckCode](["AR", "CE"]),
        description="The rejections that may pass. Any other parks the message at once.",
    )
    retries: int = Field(5, ge=0, description="How often to try again after such a rejection.")
    lease_seconds: Seconds = Field(
        LEASE_SECONDS, ge=1, description="How long a hub may be silent before another takes over."
    )
    sending_application: Designator = Field("MALDIWATCH", description="MSH-3.")
    sending_facility: Designator | None = Field(None, description="MSH-4, else the site's name.")
    receiving_application: Designator = Field("LIS", description="MSH-5.")
    receiving_facility: Designator | None = Field(None, description="MSH-6, else the site's name.")
    order_number: Literal["placer", "accession"] = Field(
        "placer", description="What OBR-2 and ORC-2 hold when there is an order."
    )
    codes: Mapping[str, Annotated[str, Field(min_length=1, max_length=40)]] = Field(
        default_factory=dict, description='The LIS\'s codes for ours: {"MW-PRED-CRO" = "MPCRO"}.'
    )

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.address is None) == (self.folder is None):
            raise ValueError("give either an address or a folder")
        if self.tls and self.folder:
            raise ValueError("tls needs an address")
        return self


class SiteSettings(SampleSettings):
    control_pattern: Pattern = Field(
        re.compile(CONTROL_PATTERN, re.IGNORECASE),
        description="Found in the sample id or type of a calibrant or control strain.",
    )
    blank_pattern: Pattern = Field(
        re.compile(BLANK_PATTERN, re.IGNORECASE),
        description="Found in the sample id or type of a spot of matrix alone.",
    )
    control_strains: Mapping[str, Annotated[str, AfterValidator(_organism)]] = Field(
        default_factory=dict,
        description='More control strains and their organisms: {"QC-SA" = "S. aureus"}.',
    )
    calibrant_tolerance_ppm: float = Field(
        CALIBRANT_TOLERANCE_PPM, gt=0, description="A calibrant that is further off fails."
    )
    settle_seconds: float = Field(
        20, ge=0, le=86400, description="How long to wait for an isolate's next spot."
    )
    max_age_hours: float = Field(
        72, gt=0, description="Spectra acquired longer ago are held for a person."
    )
    require_order: bool = Field(False, description="Hold an isolate until the LIS has ordered it.")
    lis: LisSettings | None = Field(None, description="Without one, nothing is queued.")

    @property
    def test_lis(self) -> bool | None:
        return self.lis.test if self.lis else None

    @property
    def max_age(self) -> timedelta:
        return timedelta(hours=min(self.max_age_hours, LONGEST_HOURS))

    @property
    def own_codes(self) -> frozenset[str]:
        lis = self.lis
        return frozenset([lis.sending_application, *lis.codes.values()] if lis else ())


Sites = Mapping[str, SiteSettings]

Conditions = Callable[[Sender], Mapping[str, str] | None]
"""How an instrument's cultures are grown."""

DEFAULT_SITE = SiteSettings.model_validate({})
"""For a site that the settings do not name."""


def every_site(sites: Sites) -> list[SiteSettings]:
    return [*sites.values(), DEFAULT_SITE]
