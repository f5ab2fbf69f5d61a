"""Writes a report as an HL7 v2.5.1 ORU^R01 that cannot pass for a susceptibility test.

Its codes are local, its results stay preliminary, it has no interpretation flag (OBX-8), and it
names no parent result (OBR-26, OBR-29), under which a LIS would file it as a panel.
"""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import accumulate

from maldiwatch.isolates.reports import Report
from maldiwatch.isolates.statements import NO_CALL, SPECIES, Statement
from maldiwatch.laboratory.character_sets import UNREADABLE, encode, set_for
from maldiwatch.laboratory.hl7.segments import STANDARD
from maldiwatch.models.calls import stated_probability
from maldiwatch.store.spectra.isolates import Isolate
from maldiwatch.vocabulary import organism_code
from maldiwatch_hub.lis.identifiers import control_id
from maldiwatch_hub.settings import SiteSettings

AUTHORITY, CODING_SYSTEM = "MALDIWATCH", "99MW"
MAX_TEXT_LENGTH = 199

WARNING = (
    "WARNING: computer prediction from a MALDI-TOF spectrum. This is not a susceptibility test. "
    "Await AST before relying on it."
)
NOTICES = {
    "correction": "CORRECTION: this replaces the earlier prediction for this isolate.",
    "retraction": "RETRACTED: disregard the earlier prediction for this isolate.",
}
RESULT_STATUS = {frozenset("P"): "P", frozenset("PW"): "M", frozenset("W"): "C"}
"""OBR-25 by the values of OBX-11, under the US laboratory profile's rules LRI-62 to LRI-69."""

_ESCAPES = {char: f"\\{code}\\" for char, code in zip(STANDARD, "FSRET", strict=True)}
_DELIMITER = re.compile(f"[{re.escape(STANDARD)}]")


def compose(
    isolate: Isolate,
    report: Report,
    report_id: str,
    revision: int,
    site: SiteSettings,
    now: datetime,
) -> tuple[str, bytes]:
    """The control id and the message. `revision` counts the isolate's earlier messages."""
    writer = _Writer(isolate, report, site, now)
    body = "".join(f"{line}\r" for line in writer.body(report_id))
    character_set = set_for(writer.header("", "") + body, site.character_set)
    key = control_id(isolate, revision, writer.header("", character_set) + body)
    return key, encode(f"{writer.header(key, character_set)}\r{body}", character_set)


def escape(text: str) -> str:
    """Text for one component, cut to the length that the standard allows."""
    if text.isprintable() and not _DELIMITER.search(text):
        return text[:MAX_TEXT_LENGTH]
    pieces = [
        _ESCAPES.get(char) or (char if char.isprintable() else " ")
        for char in text[:MAX_TEXT_LENGTH]
    ]
    lengths = accumulate(map(len, pieces))
    return "".join(piece for piece, n in zip(pieces, lengths, strict=True) if n <= MAX_TEXT_LENGTH)


def segment(name: str, fields: Mapping[int, str]) -> str:
    first = 2 if name == "MSH" else 1
    every = [""] * (max(fields) + 1)
    for number, text in fields.items():
        every[number] = text
    return "|".join([name, *every[first:]]).rstrip("|")


class _Writer:
    def __init__(self, isolate: Isolate, report: Report, site: SiteSettings, now: datetime) -> None:
        assert site.lis is not None
        self.isolate, self.report, self.lis, self.zone = isolate, report, site.lis, site.timezone
        self.now, self.acquired_at = self.time(now), self.time(report.acquired_at)
        self.statuses: list[str] = []

    def header(self, key: str, character_set: str) -> str:
        names = {
            3: escape(self.lis.sending_application),
            4: escape(self.lis.sending_facility or self.isolate.site[:20].upper()),
            5: escape(self.lis.receiving_application),
            6: escape(self.lis.receiving_facility or self.isolate.site[:20].upper()),
        }
        kind = {9: "ORU^R01^ORU_R01", 11: "T" if self.report.test else "P", 12: "2.5.1"}
        return segment(
            "MSH", {2: STANDARD[1:], 7: self.now, 10: key, 18: character_set} | names | kind
        )

    def body(self, report_id: str) -> Iterator[str]:
        order, lis = self.report.order, escape(self.lis.receiving_application)
        accession = escape(self.isolate.typed_accession)
        placer, provider = f"{accession}^{lis}", _copied(order.provider)
        if order.placer and self.lis.order_number == "placer":
            placer = f"{escape(order.placer)}^{_copied(order.placer_authority) or lis}"
        numbers = {2: placer, 3: f"{report_id}^{AUTHORITY}"}
        results = [
            *(line for said in self.report.statements for line in self.observations(said, "P")),
            *(line for said in self.report.withdrawn for line in self.observations(said, "W")),
        ]
        if order.pid:
            yield "|".join(["PID", "1", *map(_copied, order.pid.split("|")[2:])])
        yield segment("ORC", {1: "RE", **numbers, 12: provider})
        yield segment(
            "OBR",
            {1: "1", **numbers, 4: self.coded("PANEL", "MALDI-TOF prediction (not AST)")}
            | {7: self.time(order.collected_at) if order.collected_at else self.acquired_at}
            | {16: provider, 18: accession, 22: self.now, 24: "MB"}
            | {25: RESULT_STATUS[frozenset(self.statuses)]},
        )
        yield _note(WARNING)
        if notice := NOTICES.get(self.report.kind):
            yield _note(notice, 2)
        yield from results
        specimen = escape(order.specimen_id) or accession
        identifiers = f"{specimen}&{lis}^{report_id}&{AUTHORITY}"
        yield segment(
            "SPM", {1: "1", 2: identifiers, 4: "119303007^Microbial isolate specimen^SCT"}
        )

    def observations(self, statement: Statement, status: str) -> Iterator[str]:
        title = f"{statement.target[:1].upper()}{statement.target[1:]}"
        call = statement.value != NO_CALL
        code = statement.code if statement.kind == "species" else f"PRED-{statement.code}"
        what = "resistance prediction (not AST)" if statement.kind == "resistance" else "prediction"
        yield self.obx("CE", self.coded(code, f"{title} {what}"), self.value(statement), status)
        if status == "W":
            yield _note("Withdrawn. Disregard this prediction.")
        elif not call:
            why = statement.reason or "the spectrum gives no answer"
            yield _note(f"No prediction: {why[:130]}. This says nothing about susceptibility.")
        elif statement.kind == "resistance":
            yield _note("Prediction only. Not a susceptibility result.")
            yield _note(f"It holds only if the isolate is {statement.organism}.", 2)
        elif statement.rank in ("group", "genus"):
            yield _note(f"The spectrum does not show which species of this {statement.rank} it is.")
        if call and statement.marker_mz and status != "W":
            number = 3 if statement.kind == "resistance" else 1
            yield _note(f"It rests on a marker peak at m/z {statement.marker_mz:g}.", number)
        # After a call, a no-call or a marker must clear the probability that the LIS still shows.
        stated = call and not statement.marker_mz
        if stated or self.report.kind != "report":
            about = f"Predicted probability of {_event(statement)} (0 to 1)"
            figure = f"{stated_probability(statement.probability or 0):.2f}" if stated else ""
            name = self.coded(f"PROB-{statement.code}", about)
            yield self.obx("NM", name, figure, status if stated else "W")
        name = self.coded(f"MODEL-{statement.code}", f"{title} model and version")
        yield self.obx("ST", name, escape(statement.model), status)
        if statement.band:
            yield _note(f"Answered under {statement.band}.")

    def value(self, statement: Statement) -> str:
        """A species goes by its SNOMED CT code, unless the site has a code of its own for it."""
        snomed = statement.code == SPECIES and organism_code(statement.label or "")
        if snomed and f"MW-{statement.value}" not in self.lis.codes:
            return f"{snomed}^{escape(statement.words)}^SCT"
        return self.coded(statement.value, statement.words)

    def obx(self, kind: str, name: str, value: str, status: str) -> str:
        self.statuses.append(status)
        what = {1: str(len(self.statuses)), 2: kind, 3: name, 4: escape(self.isolate.number[:20])}
        how = {11: status, 18: escape(self.report.instrument), 19: self.acquired_at}
        return segment("OBX", {**what, 5: value, **how})

    def coded(self, code: str, text: str) -> str:
        identifier = self.lis.codes.get(f"MW-{code}", f"MW-{code}")
        return f"{escape(identifier)}^{escape(text)}^{CODING_SYSTEM}"

    def time(self, moment: datetime) -> str:
        return moment.astimezone(self.zone).strftime("%Y%m%d%H%M%S%z")[:19]


def _copied(field: str) -> str:
    """One of the order's fields. A name that could not be read must not overwrite the LIS's."""
    return "" if UNREADABLE in field else "".join(c if c.isprintable() else " " for c in field)


def _note(text: str, number: int = 1) -> str:
    return segment("NTE", {1: str(number), 2: "L", 3: escape(text)})


def _event(statement: Statement) -> str:
    """What the probability is of."""
    if statement.kind == "resistance":
        return f"{statement.target} resistance"
    if statement.kind == "species":
        return f"this {statement.rank or 'species'}"
    return f"{statement.target} {statement.label or ''}".strip()
