"""`[labels]`: where each site's results come from, and how its systems write them."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, IPvAnyNetwork, model_validator

from maldiwatch.broker.link import is_loopback
from maldiwatch.settings import Address, Seconds, Section
from maldiwatch.tables.dates import DateOrder
from maldiwatch.vocabulary import antibiotic

Columns = tuple[str | Annotated[int, Field(ge=1)], ...]
AccessionField = Literal["OBR-2", "OBR-3", "OBR-18", "OBR-20", "SPM-2"]


def _known_drug(name: str) -> str:
    return antibiotic(name) or name.strip().lower()


class Shape(Section):
    """An export's columns by name or by position from 1, each list in order of preference."""

    needs: tuple[str, ...] = Field(
        default=(), description="The columns that tell this export from others."
    )
    sample: Columns = Field(
        default=(), description="The accession, with or without an isolate number."
    )
    isolate: Columns = Field(default=(), description="The isolate's number within its specimen.")
    patient: Columns = Field(
        default=(), description="Keeps a patient's isolates together in training."
    )
    site: Columns = Field(default=(), description="Tells laboratories apart in training.")
    organism: Columns = Field(default=(), description="The organism that the results are for.")
    identified: Columns = Field(
        default=(), description="The organism that the MALDI software named."
    )
    collected: Columns = Field(default=(), description="The specimen's date.")
    resulted: Columns = Field(default=(), description="When the result was released.")
    status: Columns = Field(default=(), description="Marks the rows that are not final.")
    drug: Columns = Field(default=(), description="In a long table, the drug.")
    value: Columns = Field(default=(), description="In a long table, S, I or R.")
    clones: Columns = Field(
        default=(), description="Columns of clones, each a target named as its column."
    )
    ignore: tuple[str, ...] = Field(default=(), description="Columns that are never drugs.")
    triplets: int | None = Field(
        default=None, ge=1, description="The column from which drug, MIC and interpretation repeat."
    )


class ListenerTls(Section):
    certificate: Path = Field(description="The listener's certificate.")
    key: Path | None = Field(None, description="Its private key, unless it is in the same file.")
    authority: Path | None = Field(
        None, description="If given, the LIS must show a certificate that one of these has signed."
    )


class SiteLabels(Section):
    listen: Address | None = Field(
        default=None, description="Where the LIS sends results and orders."
    )
    peers: tuple[IPvAnyNetwork, ...] = Field(
        default=(),
        description="The addresses or networks of this site's LIS. Without any, loopback.",
    )
    tls: ListenerTls | None = Field(default=None, description="Take only TLS connections.")
    folder: Path | None = Field(default=None, description="A folder to take files of results from.")
    accession: tuple[AccessionField, ...] = Field(
        default=("OBR-3", "SPM-2", "OBR-2", "OBR-20"),
        min_length=1,
        description="The HL7 fields that hold the id typed at the bench. The first filled counts.",
    )
    require_status: bool = Field(
        default=False, description="Leave out a result that has no status in OBX-11 or OBR-25."
    )
    dates: DateOrder | None = Field(default=None, description="How to read a table's 01/02/2026.")
    drugs: dict[str, Annotated[str, AfterValidator(_known_drug), Field(min_length=1)]] = Field(
        default_factory=dict, description="The site's own drug codes, and what they stand for."
    )
    organisms: dict[str, str] = Field(
        default_factory=dict, description="The site's own organism codes, and what they stand for."
    )
    shapes: dict[str, Shape] = Field(default_factory=dict, description="The site's own exports.")

    @model_validator(mode="after")
    def _closed_to_strangers(self) -> Self:
        if self.listen and not self.peers and not is_loopback(self.listen.host):
            raise ValueError("to listen beyond loopback, name the LIS's addresses in peers")
        if self.tls and not self.listen:
            raise ValueError("tls needs listen")
        return self


class LabelSettings(Section):
    sites: dict[str, SiteLabels] = Field(default_factory=dict, description="By the site's name.")
    max_connections: int = Field(default=32, ge=1, description="Open connections to one listener.")
    idle_seconds: Seconds = Field(
        default=3600, description="A silent connection is closed after this."
    )

    @model_validator(mode="after")
    def _one_site_for_each_source(self) -> Self:
        sites = list(self.sites.items())
        for at, (name, site) in enumerate(sites):
            for other_name, other in sites[:at]:
                shared = any(a.overlaps(b) for a in site.peers for b in other.peers)
                told_apart = site.peers and other.peers and not shared
                if site.listen and site.listen == other.listen and not told_apart:
                    raise ValueError(
                        f"{other_name} and {name} share a listener, and need own peers"
                    )
                if site.folder and site.folder == other.folder:
                    raise ValueError(f"{other_name} and {name} share a folder")
        return self
