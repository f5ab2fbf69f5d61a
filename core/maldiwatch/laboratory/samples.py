"""How a site names its samples, and the accession and isolate number in a sample id."""

import re
from typing import Annotated, NamedTuple
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

from maldiwatch.files.sample_ids import UUID
from maldiwatch.laboratory.character_sets import UTF_8, known_set
from maldiwatch.settings import Section

MAX_KEY_LENGTH = 255
MAX_SAMPLE_ID_LENGTH = 64

# One word with a digit in it. A last digit after a separator numbers the isolate, if what comes
# before it is long enough to be an accession: "2026-1" is not isolate 1 of "2026".
SAMPLE_PATTERN = (
    r"(?=.*\d)(?P<accession>[a-z0-9][a-z0-9._/-]*?)((?<=.{5})(?<=\d)[-_./](?P<isolate>[1-9]))?"
)


def _compile(pattern: object) -> object:
    try:
        return re.compile(pattern, re.IGNORECASE) if isinstance(pattern, str) else pattern
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None


def _with_group(name: str) -> AfterValidator:
    def check(pattern: re.Pattern[str]) -> re.Pattern[str]:
        if name not in pattern.groupindex:
            raise ValueError(f"the pattern needs a group (?P<{name}>...)")
        return pattern

    return AfterValidator(check)


Pattern = Annotated[re.Pattern[str], BeforeValidator(_compile)]


class SampleSettings(Section):
    """The part of `[sites.NAME]` that is needed to match a result with a spectrum."""

    sample_pattern: Annotated[Pattern, _with_group("accession")] = Field(
        re.compile(SAMPLE_PATTERN, re.IGNORECASE),
        description="A whole sample id, with the groups `accession` and optionally `isolate`.",
    )
    path_pattern: Annotated[Pattern, _with_group("sample")] | None = Field(
        None, description="Finds the sample id, as the group `sample`, in a file's path."
    )
    timezone: ZoneInfo | None = Field(
        None, description="For times that are shown, or state no zone. Else the server's."
    )
    character_set: Annotated[str, AfterValidator(known_set)] = Field(
        UTF_8, description="Of the messages to the LIS, and of those from it that name none."
    )
    isolate_days: float = Field(
        28, gt=0, le=3650, description="Spots further from an isolate's first are a new isolate."
    )

    @property
    def own_codes(self) -> frozenset[str]:
        """What our predictions, and we, are called in this site's LIS."""
        return frozenset()


class Name(NamedTuple):
    typed_accession: str
    number: str
    """Empty where the sample id states none."""

    @property
    def accession(self) -> str:
        return fold(self.typed_accession)


def split_sample_id(site: SampleSettings, sample_id: str) -> Name | None:
    """The accession and isolate number, or None if the id does not fit the site's pattern."""
    sample_id = sample_id.strip()
    if len(sample_id) > MAX_SAMPLE_ID_LENGTH or not sample_id.isprintable():
        return None
    match = None if UUID.search(sample_id) else site.sample_pattern.fullmatch(sample_id)
    if match is None or not (match["accession"] or "").strip():
        return None
    number = fold(match.groupdict().get("isolate") or "")
    return Name(match["accession"].strip(), str(int(number)) if number.isdecimal() else number)


def fold(identifier: str) -> str:
    """The form in which accessions and sample ids are compared."""
    return identifier.strip().upper()[:MAX_KEY_LENGTH]
