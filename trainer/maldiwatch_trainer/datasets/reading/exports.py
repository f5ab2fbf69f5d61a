"""A laboratory's export as labels for an archive, read and linked by the service's own rules."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.labels import ANY_TIME, SPECIES, Finding, in_utc
from maldiwatch.laboratory.files import read_file
from maldiwatch.laboratory.linking import Report, known_about, reports_about
from maldiwatch.laboratory.reading import Reading
from maldiwatch.laboratory.reports import merged, name_of, report_of, why_unmatched
from maldiwatch.laboratory.summary import Summary, some
from maldiwatch.models.recipe import Recipe
from maldiwatch.spectra.spectrum import Origin
from maldiwatch.tables.columns import column_key
from maldiwatch_trainer.datasets.columns import STRAIN_HEADINGS, may_hold_strains, site_column
from maldiwatch_trainer.datasets.dataset import Request
from maldiwatch_trainer.datasets.reading.label_tables import FileLabels, agreed
from maldiwatch_trainer.datasets.reading.sample_names import name_files
from maldiwatch_trainer.datasets.tasks import names_clone

_COLUMN_OF_ROLE = {
    "sample": "specimen",
    "isolate": "isolate",
    "patient": "patient",
    "organism": SPECIES,
    "collected": "date",
    "site": "site",
}
_NO_TIME = ANY_TIME[0]


@dataclass(frozen=True, eq=False)
class Export:
    file: Path
    findings: Mapping[str, Mapping[str, list[Finding]]]
    """By accession, and then by site."""
    patients: Mapping[str, set[str]]
    """By accession, those that its orders name."""
    headings: Mapping[str, str]
    """The column that each of its own becomes, if not one of the same name."""
    summary: Summary


@dataclass(eq=False)
class _Isolate:
    number: str
    first_at: datetime
    files: list[Path] = field(default_factory=list)
    episode: int = 0
    """How often its accession had been used before."""


def export_in(path: Path, request: Request, recipe: Recipe) -> Export:
    """From one file, or from all those in a folder."""
    files = sorted(path.rglob("[!.~]*")) if path.is_dir() else [path]
    return read_export(path, {file: "" for file in files if not file.is_dir()}, request, recipe)


def read_export(path: Path, files: Mapping[Path, str], request: Request, recipe: Recipe) -> Export:
    """`files` has the site of each, if that is known. A file that is refused costs no other."""
    if not path.exists():
        raise UsageError(f"{path}: no such file")
    keep = [request.target, *request.group, *request.where, "instrument"]
    keep += [*recipe.conditions, *filter(None, [recipe.validation.leave_out])]
    target, kinds = request.target, (request.kind, recipe.kind)
    if "clone" in kinds or names_clone(target) or may_hold_strains(target):
        keep += STRAIN_HEADINGS  # For other models they say nothing, and "ST" can be a drug.
    whole, spellings = Reading(), dict[str, str]()
    findings: dict[str, dict[str, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    for file, site in files.items():
        try:
            reading = read_file(file, request.site, keep)
        except Refusal as refusal:
            if len(files) == 1:
                raise
            reading = Reading(refused=[refusal.reason])
        whole.add(reading)
        cells = defaultdict(set)
        for name, cell in (pair for finding in reading.findings for pair in finding.details):
            cells[name].add(cell)
        if column := site_column(cells) or "":
            whole.columns[column] = "site"
        for finding in reading.findings:
            accession = report_of(finding, request.site, _NO_TIME, True).accession
            named = site or dict(finding.details).get(column, "")
            findings[accession][spellings.setdefault(column_key(named), named)].append(finding)
    patients = defaultdict(set)
    for order in whole.orders:
        patients[name_of(order.sample_id, request.site).accession].add(order.patient_id)
    summary = Summary()
    summary.add(whole)
    if not findings:
        raise Refusal("no_labels", f"{path}: " + "\n".join(summary.lines()))
    given = {label.target for finding in whole.findings for label in finding.labels}
    renamed = {target: target for target in given} | _COLUMN_OF_ROLE
    headings = {name: renamed[use] for name, use in whole.columns.items() if use in renamed}
    return Export(path, dict(findings), patients, headings, summary)


def labels_by_id(
    export: Export, folder: Path, origins: Mapping[Path, Origin], request: Request
) -> FileLabels:
    """A row for each isolate that has both spectra and labels."""
    isolates = _isolates(export, folder, origins, request)
    rows: list[dict[str, str]] = []
    files: dict[Path, list[int]] = {}
    targets: dict[str, None] = {}
    for accession, sites in export.findings.items():
        for site, findings in sites.items():
            shot = isolates.get((accession, site), [])
            each = _reports(findings, shot, request)
            reports = merged(each)
            doubts = {one: _doubt(one, each, folder, origins, request) for one in shot}
            for report in reports:
                doubt = next((doubts[one] for one in shot if report.covers(one)), None)
                reason = doubt or _why_unmatched(report, shot, reports, len(sites))
                export.summary.add_isolate(report.name, reason)
            for isolate in (one for one in shot if not doubts[one]):
                subjects = {report.subject for report in reports_about(isolate, shot, reports)}
                about = [f for f, r in zip(findings, each, strict=True) if r.subject in subjects]
                known = known_about(isolate, shot, reports)
                if known.labels or (not known.species and any(f.details for f in about)):
                    row = _describe(isolate, accession, about, export, request)
                    files |= {file: [len(rows)] for file in isolate.files}
                    rows.append(row | ({"site": site} if site else {}) | dict(known.labels))
                    targets |= dict.fromkeys(known.labels)

    counts, *lines = export.summary.lines()
    matching = [f"{export.file}: {counts}", *lines]
    if others := [str(file.relative_to(folder)) for file in origins if file not in files]:
        listed = ", ".join(some(others[:3], len(others)))
        matching.append(f"  {len(others):,} of {len(origins):,} files have no label: {listed}")
    if not rows:
        raise Refusal("no_match", "\n".join([f"no spectrum in {folder} has a label", *matching]))
    names = dict.fromkeys(name for row in rows for name, cell in row.items() if cell)
    return FileLabels(
        file=export.file,
        columns={name: np.array([row.get(name, "") for row in rows], object) for name in names},
        rows={file: files[file] for file in origins if file in files},
        targets=tuple(targets),
        by_isolate=True,
        headings=export.headings,
        matching=tuple(matching),
    )


def _isolates(
    export: Export, folder: Path, origins: Mapping[Path, Origin], request: Request
) -> dict[tuple[str, str], list[_Isolate]]:
    """By accession and site. An id that several sites have needs a folder named after its site."""
    settings, spots = request.site.settings, defaultdict(list)
    every_site = {column_key(site) for sites in export.findings.values() for site in sites}
    for file, name in name_files(origins, folder, export.findings, request.site).items():
        sites = list(export.findings[name.accession])
        above = (column_key(parent.name) for parent in file.absolute().parents)
        if nearest := next((key for key in above if key in every_site), None):
            sites = [site for site in sites if column_key(site) == nearest]
        if len(sites) == 1:
            time = None if request.unique_ids else origins[file].acquired_at
            shot_at = in_utc(time, settings.timezone) if time and time.year < 2200 else _NO_TIME
            spots[name.accession, sites[0]].append((shot_at, name.number, file))
    span = timedelta(days=settings.isolate_days)
    return {key: list(_in_time(found, span)) for key, found in spots.items()}


def _in_time(spots: Sequence[tuple[datetime, str, Path]], span: timedelta) -> Iterator[_Isolate]:
    """As in the service, a spot long after an isolate's first is another isolate's."""
    earliest = min((time for time, _, _ in spots if time != _NO_TIME), default=_NO_TIME)
    latest: dict[str, _Isolate] = {}
    for time, number, file in sorted(spots):
        time = max(time, earliest)
        if number not in latest or time - latest[number].first_at > span:
            yield (isolate := _Isolate(number, time, episode=(time - earliest) // span))
            latest[number] = isolate
        latest[number].files.append(file)


def _reports(
    findings: Sequence[Finding], shot: Sequence[_Isolate], request: Request
) -> list[Report]:
    """Where either side has no date, a report fits any time, unless its id was plainly reused."""
    reports = [report_of(f, request.site, _NO_TIME, request.unique_ids) for f in findings]
    windows = {(report.opens_at, report.closes_at) for report in reports if report.dated}
    used_once = len(windows) < 2 or max(w[0] for w in windows) <= min(w[1] for w in windows)
    timeless = used_once and all(isolate.first_at == _NO_TIME for isolate in shot)
    return [
        replace(report, opens_at=ANY_TIME[0], closes_at=ANY_TIME[1])
        if timeless or not report.dated
        else report
        for report in reports
    ]


def _doubt(
    isolate: _Isolate,
    reports: Sequence[Report],
    folder: Path,
    origins: Mapping[Path, Origin],
    request: Request,
) -> str | None:
    """Why its spots may be of two specimens: numbers start again each day, and at each site."""
    patients = {r.patient_id.partition("^")[0].casefold() for r in reports if r.covers(isolate)}
    if len(patients - {""}) > 1:
        return "several patients had this id at about that time (see isolate_days)"
    instruments = {origins[file].instrument for file in isolate.files} - {None}
    tops = {file.relative_to(folder).parent.parts[:1] for file in isolate.files}
    if len(instruments) > 1 and len(tops) > 1 and not request.unique_ids:
        return "two instruments have this id, in two folders (if it is one sample: --unique-ids)"
    return None


def _why_unmatched(
    report: Report, shot: Sequence[_Isolate], reports: Sequence[Report], sites: int
) -> str | None:
    if not shot and sites > 1:
        return "several sites have this id, and no folder named after its site has the spectrum"
    return why_unmatched(report, shot, reports)


def _describe(
    isolate: _Isolate, accession: str, findings: Sequence[Finding], export: Export, request: Request
) -> dict[str, str]:
    zone = request.site.settings.timezone
    specimen = f"{accession} ({isolate.episode + 1})" if isolate.episode else accession
    patients = [finding.patient_id for finding in findings if finding.patient_id]
    dates = [f.collected[0] for f in findings if f.collected and len(set(f.collected)) == 1]
    details = [dict(finding.details) for finding in findings]
    others = [name for each in details for name in each if name not in export.headings]
    return {
        **{name: agreed(each.get(name, "") for each in details) for name in others},
        "isolate": "-".join(filter(None, (specimen, isolate.number))),
        "specimen": specimen,
        # By the bare id, because a table does not say who assigned it.
        "patient": min(patients or export.patients.get(accession, [""])).partition("^")[0],
        "date": f"{min(dates).astimezone(zone):%Y-%m-%d}" if dates else "",
    }
